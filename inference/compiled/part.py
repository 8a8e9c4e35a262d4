"""What the engine asks of each thing that it holds."""

from collections.abc import Mapping

import numpy as np
import torch

from citetopics.data.entries import Values


class Part:
    """What it adds to the bound is this process's share: a table that all processes hold counts
    for a part in each."""

    def bound(self) -> float:
        """Its terms that the kernels leave out."""
        return 0.0

    def log_prior(self) -> float:
        return 0.0

    def state(self) -> dict[str, np.ndarray]:
        """Views of all that the next step depends on, with parameters under their own names."""
        return {}

    def restore(self, saved: Mapping[str, np.ndarray]) -> None:
        for name, array in self.state().items():
            array[...] = saved[name]
        self.restored()

    def restored(self) -> None:
        """The arrays of `state` have been overwritten."""

    def export(self) -> Values:
        """Its parameters."""
        return {name: torch.from_numpy(array) for name, array in self.state().items()}
