"""Ways to look into a fit."""

import lazy_loader

# The names in __init__.pyi load on first use, so that only a plot waits for matplotlib.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
