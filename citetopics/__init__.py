"""Topic models for text and citations, written in Pyro."""

import os

import lazy_loader

from citetopics.version import __version__ as __version__

# Where git makes no symbolic links, as on Windows, the links to the mathematics are plain files.
if os.path.isfile(os.path.join(__path__[0], "models")):
    __path__.append(os.path.dirname(__path__[0]))

# The names in __init__.pyi load on first use, so that `citetopics --help` does not wait for torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
