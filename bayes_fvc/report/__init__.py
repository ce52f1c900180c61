"""Plots and pages, drawn from plain data. Each module loads Matplotlib, so it waits for its use."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
