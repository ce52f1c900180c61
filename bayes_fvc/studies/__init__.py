"""Validation of a grid of systems, and its results."""
