"""Gamma tables, and the total rate of the Poisson counts that read them.

A Gamma's shape gains the expected counts, as a Dirichlet's concentration does. Its rate gains its
*exposure*, which is what multiplies it in the total rate.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import partial

import numpy as np
import torch
from torch import Tensor

from citetopics.data.entries import Values
from citetopics.inference.compiled.kernels import cells, gamma
from citetopics.inference.compiled.local import Local
from citetopics.inference.compiled.part import Part
from citetopics.inference.compiled.shared import Shared
from citetopics.inference.compiled.workers import Workers
from citetopics.inference.exact.program import Program
from citetopics.inference.graph.expressions import evaluate
from citetopics.inference.graph.statements import Statement


def _prior_of(site: Statement, values: Values, axis: int) -> tuple[np.ndarray, np.ndarray, float]:
    """Its shape and rate, with one slice along `axis` if all are the same, and its normaliser."""
    parts = [evaluate(part, values).detach().expand(site.shape) for part in site.arguments.values()]
    if not any(part.stride(axis) for part in parts):
        parts = [part.narrow(axis, 0, 1) for part in parts]
    a, b = (part.double().contiguous() for part in parts)
    normaliser: Tensor = (a * b.log() - a.lgamma()).mean() * site.shape.numel()
    return a.numpy(), b.numpy(), normaliser.item()


class LocalGamma(Local):
    """`first` and `second` are its shape and rate."""

    def __init__(self, name: str, program: Program, values: Values) -> None:
        super().__init__(name, program)
        self.first, self.second = (values[name].numpy().copy(order="C") for name in self.names)
        self.exposure = np.zeros(self.cells + -self.cells % 8)
        self.prior, self.prior_rate, self.normaliser = _prior_of(self.site, values, 0)

    def fields(self) -> dict:
        own = {name: getattr(self, name) for name in ("second", "prior_rate", "exposure")}
        return own | {"constant": self.normaliser / len(self.first)}

    def totals(self, documents: np.ndarray | slice) -> np.ndarray:
        """The sum of these documents' means."""
        return (self.first[documents] / self.second[documents]).sum(0)

    def set_prior(self, values: Values) -> float:
        old = self.prior, self.prior_rate
        self.prior, self.prior_rate, self.normaliser = _prior_of(self.site, values, 0)
        shape, rate = torch.from_numpy(self.first), torch.from_numpy(self.second)
        logs, means = (shape.digamma() - rate.log()).numpy(), self.first / self.second
        return float(((self.prior - old[0]) * logs - (self.prior_rate - old[1]) * means).sum())

    def maximise(self, values: Values, names: Collection[str]) -> float:
        return 0.0

    def bound(self) -> float:
        return self.normaliser

    def state(self) -> dict[str, np.ndarray]:
        return dict(zip(self.names, (self.first, self.second), strict=True))


class SharedGamma(Shared):
    """The kernel reads exp E[log table]. `exposure` gives each cell's, in the story's layout."""

    exposure: Callable[[], np.ndarray]

    def __init__(
        self, name: str, program: Program, values: Values, dtype: np.dtype, workers: Workers
    ) -> None:
        self.site, self.names = program.story.model[name], program.graph.tables[name].parameters
        super().__init__(values[self.names[0]], dtype, workers, program.data.layout.group)
        self.concentration, self.rate, self.logs = np.ones((3, *self.storage.values.shape))
        for name, array in self.state().items():
            array[...] = values[name].numpy()
        self.set_prior(values)
        self.restored()

    def set_prior(self, values: Values) -> float:
        shape, rate, self.normaliser = _prior_of(self.site, values, 1)
        # Ones in the padding add nothing to the bound.
        self.prior, self.prior_rate = self._stored(shape, 1.0), self._stored(rate, 1.0)
        return 0.0

    def _stored(self, part: np.ndarray, padding: float) -> np.ndarray:
        stored = np.full((part.shape[1], self.storage.width), padding)
        stored[:, : self.rows] = part.T
        return stored

    def totals_along(self, axis: int) -> np.ndarray:
        """The sums of its means."""
        if axis not in self._sums:
            self._sums[axis] = self.as_given(self.concentration / self.rate).sum(axis)
        return self._sums[axis]

    def maximise(self) -> float:
        counts = self.storage.counts
        before = np.vdot(counts, self.logs)
        self.blend(0.0, 1.0, clears=False)
        gain = np.vdot(counts, self.logs) - before
        self.storage.discard()
        return float(gain) / self.group.size

    def start_average(self, tokens: float) -> None:
        """The average is the parameters less the prior's."""

    def blend(self, keep: float, add: float, clears: bool = True) -> None:
        cells.step_towards(self.concentration, self.prior, self.storage.counts, keep, add)
        self.rate *= keep
        self.rate += (1 - keep) * self.prior_rate + add * self._stored(self.exposure(), 0.0)
        self.restored()
        if clears:
            self.storage.discard()

    def restored(self) -> None:
        storage, self._sums = self.storage, dict[int, np.ndarray]()
        parameters = self.concentration, self.rate
        gamma.geometric_means(*parameters, self.rows, storage.floor, self.logs, storage.values)

    def bound(self) -> float:
        terms = gamma.terms(self.concentration, self.rate, self.logs, self.prior, self.prior_rate)
        return (terms + self.normaliser) / self.group.size

    def export(self) -> Values:
        return {name: torch.from_numpy(part.copy()) for name, part in self.state().items()}

    def state(self) -> dict[str, np.ndarray]:
        parameters = map(self.as_given, (self.concentration, self.rate))
        return dict(zip(self.names, parameters, strict=True))


class TotalRates(Part):
    """All of a graph's `rates`."""

    def __init__(self, program: Program, local: Mapping[str, Local], tables: Mapping) -> None:
        rates, data = program.graph.rates, program.data
        self.group = data.layout.group
        self._documents: np.ndarray | slice = slice(None)
        self.terms = [(rate.scale, *term) for rate in rates for term in rate.terms]
        self.local = {n: x for n, x in local.items() if isinstance(x, LocalGamma)}
        self.shared = {n: x for n, x in tables.items() if isinstance(x, SharedGamma)}
        for name, table in self.shared.items():
            table.exposure = partial(self._exposure, name)
        self.factorials = sum(x.scale * data.log_factorials(x.plate).sum().item() for x in rates)
        self.expose()

    @contextmanager
    def among(self, documents: np.ndarray) -> Iterator[None]:
        """Expose the shared tables to a minibatch alone."""
        self._documents = documents
        try:
            yield
        finally:
            self._documents = slice(None)

    def expose(self) -> None:
        """Tell the documents' tables what the shared ones now add to their rates."""
        for table in self.local.values():
            table.exposure[:] = 0.0
        for scale, left, right, axis in self.terms:
            totals = self.shared[right].totals_along(axis)
            self.local[left].exposure[: len(totals)] += scale * totals

    def restored(self) -> None:
        self.expose()

    def _exposure(self, name: str) -> np.ndarray:
        own = ((scale, left, axis) for scale, left, right, axis in self.terms if right == name)
        parts = (
            scale * np.expand_dims(self.local[x].totals(self._documents), axis)
            for scale, x, axis in own
        )
        return self.group.total(np.asarray(sum(parts)))

    def bound(self) -> float:
        tables = self.local.values()
        total = sum(table.totals(slice(None)) @ table.exposure[: table.cells] for table in tables)
        return -total - self.factorials
