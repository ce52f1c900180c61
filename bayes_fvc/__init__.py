"""Bayesian forensic voice comparison: likelihood ratios from filled pauses and long-term F0."""

import lazy_loader

from bayes_fvc.caches import keep_caches_writable

keep_caches_writable()

# The names are listed in __init__.pyi, and each is imported on first use, so `--help` is instant.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
