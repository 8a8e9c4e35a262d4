"""The table of an observed number's densities, by state and by document or value."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from citetopics.corpus.graph import spans
from citetopics.data.entries import Values
from citetopics.inference.compiled.shared import Computed, Shared
from citetopics.inference.compiled.workers import Workers
from citetopics.inference.exact.program import Program
from citetopics.inference.graph.observations import Density

#: A state keeps its parameters while it has less than this weight.
_UNUSED = 1e-100


class Densities(Computed):
    """To autograd, its `counts` are the statistics' sums and its logs the natural parameters.

    The kernel reads each column over its largest cell, which keeps the densities within range.
    """

    def __init__(
        self, lookup: Density, program: Program, natural: Tensor, dtype: np.dtype, workers: Workers
    ) -> None:
        super().__init__(lookup.site, torch.zeros(()).expand(lookup.shape), dtype, workers)
        group = next(group for group in program.graph.all_groups if lookup in group.lookups)
        self.lookup, self.plate, self.scale = lookup, group.plate, group.scale * lookup.power
        self.matrix, self.documents = program.data.matrix(group.plate)
        self.uses = self._by_document(None) if lookup.column == "doc" else self._by_value()
        (keys,) = self.uses.nonzero()
        found = lookup.statistics(torch.from_numpy(keys))
        self._shape = found.shape[1:]
        self.statistics = np.zeros((len(self.uses), self._shape.numel()))
        self.statistics[keys] = found.flatten(1).numpy()
        self.logs = np.zeros((len(self.uses), self.rows))
        self.set_logs(natural)

    def _by_document(self, weights: np.ndarray | None) -> np.ndarray:
        """Each one's sum of its elements' counts, times these weights of their values."""
        weights = np.ones(self.matrix.shape[1]) if weights is None else weights
        return np.hstack([block @ weights for block in self._blocks()])

    def _by_value(self) -> np.ndarray:
        return np.sum([np.ones(block.shape[0]) @ block for block in self._blocks()], 0)

    def _blocks(self) -> Iterator[sparse.csr_array]:
        starts = np.append(0, np.cumsum(np.diff(self.matrix.indptr)[self.documents]))
        return (self.matrix[self.documents[low:high]] for low, high in spans(starts))

    def complete(self) -> None:
        Shared.complete(self)
        sums = self.statistics.T @ self.storage.counts[:, : self.rows]
        self.counts = torch.from_numpy(sums).reshape(*self._shape, -1).mT.contiguous()

    def set_logs(self, logs: Tensor) -> float:
        new = self.statistics @ logs.mT.reshape(-1, self.rows).numpy()
        self.shifts = new.max(1)
        new -= self.shifts[:, None]
        np.maximum(new, np.log(self.storage.floor), out=new)
        self.storage.values[:, : self.rows] = np.exp(new)
        old, self.logs = self.logs, new
        return float(np.einsum("uj,uj->", self.storage.counts[:, : self.rows], new - old))

    def bound(self) -> float:
        return self.scale * float(self.uses @ self.shifts)

    def by_document(self) -> np.ndarray:
        """Each one's part of `bound`."""
        is_own = self.lookup.column == "doc"
        return self.scale * (self.uses * self.shifts if is_own else self._by_document(self.shifts))

    def start_average(self, tokens: float) -> None:
        self.average = np.zeros((self._shape[0], self.rows, self._shape[1]))

    def blend(self, keep: float, add: float) -> None:
        self.average[...] = keep * self.average + add * self.counts.numpy()
        self.counts = torch.from_numpy(self.average.copy())


class Estimated(Densities):
    """Its arguments are point estimates, one for each state, which have a closed form."""

    def __init__(
        self, lookup: Density, program: Program, values: Values, dtype: np.dtype, workers: Workers
    ) -> None:
        super().__init__(lookup, program, lookup.logs(values, {}), dtype, workers)
        names, self.ranks = program.graph.tables[lookup.site].parameters, program.data.layout.group
        self.estimates = {name: values[name].double().numpy().copy() for name in names}

    def _natural(self, arguments: Sequence[Tensor]) -> Tensor:
        return self.lookup.natural([x.reshape(self.rows, *self.lookup.event) for x in arguments])

    def _arguments(self) -> list[Tensor]:
        return [torch.from_numpy(x).reshape(self.rows, -1) for x in self.estimates.values()]

    def maximise(self) -> float:
        sums, now = (
            torch.from_numpy(self.ranks.total(self.counts.numpy().copy())),
            self._arguments(),
        )
        is_used = sums[0] > _UNUSED
        best = self.lookup.likelihood.best(sums.where(is_used, sums.sum(1, keepdim=True)), *now)
        gains = (sums * (self._natural(best) - self._natural(now))).sum(0)
        # The step of an estimate that is held back from a single value may lose.
        is_better = is_used & (gains >= -1e-9 * sums[0])
        for old, new in zip(now, best, strict=True):
            old.copy_(new.where(is_better, old))
        gain = self.set_logs(self._natural(now))
        self.storage.discard()
        return gain

    def blend(self, keep: float, add: float) -> None:
        super().blend(keep, add)
        self.maximise()

    def state(self) -> dict[str, np.ndarray]:
        return super().state() | self.estimates

    def restored(self) -> None:
        self.set_logs(self._natural(self._arguments()))

    def export(self) -> Values:
        return {name: torch.from_numpy(x.copy()) for name, x in self.estimates.items()}
