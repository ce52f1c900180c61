"""Models that are a plain PyMC function: their columns, their sampling, and their LRs."""

import lazy_loader

# These load PyMC, which the other models' commands have no time for.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
