"""Sampling, diagnostics, LRs from draws, and leaving speakers out."""
