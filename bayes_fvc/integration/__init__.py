"""Speakers' own values integrated out: quadrature, normal algebra and the general route."""
