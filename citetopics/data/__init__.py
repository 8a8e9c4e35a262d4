"""What a model receives: a corpus laid out as tensors and plates."""

from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from citetopics.data.plates import Data as Data

# `Data` loads on first use, since reading a saved fit needs no torch.
__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, submod_attrs={"plates": ["Data"]})
