"""The tables that more than one document may read, each with its own M-step."""

from abc import ABC, abstractmethod

import numpy as np
import torch
from scipy import special
from torch import Tensor

from citetopics.data.entries import Values
from citetopics.inference.cavi.factors.dirichlet import log_beta
from citetopics.inference.compiled.kernels import cells
from citetopics.inference.compiled.part import Part
from citetopics.inference.compiled.table import Table, aligned_zeros
from citetopics.inference.compiled.workers import Workers
from citetopics.inference.exact.program import Program
from citetopics.inference.graph.expressions import evaluate
from citetopics.inference.graph.statements import Statement
from citetopics.utils.processes import ProcessGroup


class Shared(Part, ABC):
    """Its rows are `storage`'s columns."""

    def __init__(
        self, table: Tensor, dtype: np.dtype, workers: Workers, group: ProcessGroup
    ) -> None:
        self.shape, self.group = table.shape, group
        self.storage = Table(table.reshape(-1, table.shape[-1]), dtype, workers)
        self.rows = self.storage.num_topics

    def cells(self, flat: np.ndarray) -> np.ndarray:
        """Where these cells of the flattened table are stored. It is linear, as `Cells` needs."""
        row, value = np.divmod(flat, self.storage.size)
        return (value * self.storage.width + row).astype(np.uint32)

    def complete(self) -> None:
        """Finish the counts across threads and processes."""
        self.totals = self.group.total(self.storage.complete())
        self.group.total(self.storage.counts)

    def maximise(self) -> float:
        """Update from the counts, where that needs no autograd. Returns what the lookups gain."""
        return 0.0

    def start_average(self, tokens: float) -> None:
        """Prepare to follow a running average of minibatches' counts, from where it is now."""
        storage = self.storage
        self.average = aligned_zeros(storage.size, storage.width, storage.dtype)
        np.multiply(storage.values, tokens / self.rows, out=self.average, casting="same_kind")

    @abstractmethod
    def blend(self, keep: float, add: float) -> None:
        """Move to `keep` of the average plus `add` of the counts."""

    def as_given(self, stored: np.ndarray) -> np.ndarray:
        return stored[:, : self.rows].T.reshape(self.shape, copy=False)

    def _weighted_logs(self) -> float:
        flat = self.storage.counts.reshape(-1), self.storage.values.reshape(-1)
        return cells.weighted_logs(*flat) / self.group.size


class Point(Shared):
    def __init__(
        self, name: str, program: Program, values: Values, dtype: np.dtype, workers: Workers
    ) -> None:
        super().__init__(values[name], dtype, workers, program.data.layout.group)
        self.name, priors = name, program.priors
        self.pseudo_count = priors.pseudo_count * (name in (priors.on or {}))

    def maximise(self) -> float:
        return self.storage.maximise(self.pseudo_count, self.totals) / self.group.size

    def start_average(self, tokens: float) -> None:
        super().start_average(tokens)
        self.average_totals = self.average.sum(0, dtype=np.float64)

    def blend(self, keep: float, add: float) -> None:
        self.average_totals[:] = keep * self.average_totals + add * self.totals
        self.storage.blend(self.average, keep, add, self.pseudo_count, self.average_totals)

    def log_prior(self) -> float:
        return self.storage.log_prior(self.pseudo_count) / self.group.size

    def export(self) -> Values:
        return {self.name: self.storage.export().reshape(self.shape)}

    def state(self) -> dict[str, np.ndarray]:
        names = [name for name in ("average", "average_totals") if hasattr(self, name)]
        online = {f"{name}/{self.name}": getattr(self, name) for name in names}
        return online | {self.name: self.as_given(self.storage.values)}

    def restored(self) -> None:
        values = self.as_given(self.storage.values)
        np.maximum(values, self.storage.floor, out=values)


def concentration_of(values: list[Tensor]) -> Tensor:
    """A Beta's two parameters are one Dirichlet's."""
    return values[0] if len(values) == 1 else torch.stack(values, -1)


def as_parameters(names: tuple[str, ...], concentration: np.ndarray) -> dict[str, np.ndarray]:
    if len(names) == 1:
        return {names[0]: concentration}
    return {name: concentration[..., side] for side, name in enumerate(names)}


def prior_of(site: Statement, values: Values) -> Tensor:
    """The concentration of a Dirichlet or a Beta site's prior, in the shape of its guide's."""
    parts = [evaluate(part, values).detach() for part in site.arguments.values()][::-1]
    prior = concentration_of(list(torch.broadcast_tensors(*map(_compact, parts))))
    return prior.double().expand(*site.shape, *[2] * (len(parts) - 1))


def distinct_rows(prior: Tensor) -> np.ndarray:
    """One row if all documents have the same."""
    return prior[: None if prior.stride(0) else 1].detach().double().numpy().copy(order="C")


def _compact(prior: Tensor) -> Tensor:
    """Without the copies that broadcasting made."""
    return prior[tuple(slice(None if step else 1) for step in prior.stride())].detach()


def normalisers(prior: Tensor) -> float:
    distinct = _compact(prior)
    distinct = distinct.expand(*distinct.shape[:-1], prior.shape[-1])
    return log_beta(distinct).sum().item() * prior.numel() / distinct.numel()


class SharedDirichlet(Shared):
    """The kernel reads exp E[log table]. Rows beyond the `free` ones are training documents'."""

    def __init__(
        self, name: str, program: Program, values: Values, dtype: np.dtype, workers: Workers
    ) -> None:
        self.site, self.names = program.story.model[name], program.graph.tables[name].parameters
        start, layout = concentration_of([values[n] for n in self.names]), program.data.layout
        by_document = self.names[0] in program.local
        super().__init__(start, dtype, workers, ProcessGroup() if by_document else layout.group)
        self.free = self.rows - by_document * layout.num_context * (self.rows // len(start))
        self.concentration = np.ones(self.storage.values.shape)
        self.as_given(self.concentration)[...] = start.numpy()
        self.set_prior(values)
        self.restored()

    def set_prior(self, values: Values) -> float:
        prior = prior_of(self.site, values)
        self.normalisers = normalisers(prior) / self.group.size
        rows = prior.reshape(self.rows, -1)
        rows = rows[:, :1] if (rows == rows[:, :1]).all() else rows
        self.prior = np.ascontiguousarray(rows.T.numpy())
        return 0.0

    def maximise(self) -> float:
        before = self._weighted_logs()
        self.blend(0.0, 1.0, clears=False)
        gain = self._weighted_logs() - before
        self.storage.discard()
        return gain

    def start_average(self, tokens: float) -> None:
        """The average is the concentration less the prior."""

    def blend(self, keep: float, add: float, clears: bool = True) -> None:
        """Hoffman et al.'s natural-gradient step, or with nothing kept, coordinate ascent."""
        counts, prior = self.storage.counts[:, : self.free], self.prior[:, : self.free]
        cells.step_towards(self.concentration, prior, counts, keep, add)
        self.restored()
        if clears:
            self.storage.discard()

    def restored(self) -> None:
        self.sums = self.concentration[:, : self.rows].sum(0)
        totals = np.full(self.storage.width, np.inf)
        totals[: self.rows] = special.digamma(self.sums)
        cells.geometric_means(self.concentration, totals, self.storage.floor, self.storage.values)

    def bound(self) -> float:
        terms = cells.dirichlet_terms(self.concentration, self.prior, special.digamma(self.sums))
        return (terms - special.gammaln(self.sums).sum()) / self.group.size - self.normalisers

    def export(self) -> Values:
        return {name: torch.from_numpy(part.copy()) for name, part in self.state().items()}

    def state(self) -> dict[str, np.ndarray]:
        return as_parameters(self.names, self.as_given(self.concentration))


class Computed(Shared):
    """A table that the model computes. Autograd carries its counts back to the parameters, so each
    process keeps its own counts, and their gradients are summed."""

    def __init__(self, name: str, logs: Tensor, dtype: np.dtype, workers: Workers) -> None:
        super().__init__(logs.exp(), dtype, workers, ProcessGroup())
        self.name = name

    def complete(self) -> None:
        super().complete()
        self.counts = torch.from_numpy(
            self.as_given(self.storage.counts).astype(np.float64, order="C")
        )

    def set_logs(self, logs: Tensor) -> float:
        """Returns what the lookups gain."""
        before = self._weighted_logs()
        np.maximum(
            logs.exp().numpy(),
            self.storage.floor,
            out=self.as_given(self.storage.values),
            casting="same_kind",
        )
        return self._weighted_logs() - before

    def blend(self, keep: float, add: float) -> None:
        average = self.as_given(self.average)
        average[...] = keep * average + add * self.counts.numpy()
        self.counts = torch.from_numpy(average.astype(np.float64, order="C"))

    def state(self) -> dict[str, np.ndarray]:
        return {f"average/{self.name}": self.average} if hasattr(self, "average") else {}

    def export(self) -> Values:
        return {}


class Message(Computed):
    """What the sites that read mean assignments say to each document's words.

    Its logs follow the gradient of their terms. That gradient moves with the assignments, so a
    document whose message swings to and fro takes shorter steps.
    """

    def __init__(self, name: str, like: Tensor, dtype: np.dtype, workers: Workers) -> None:
        self.logs, self.last_move = np.zeros((2, *like.shape))
        self.steps, self.shares = np.ones((len(like), 1)), like.numpy().copy()
        super().__init__(name, torch.from_numpy(self.logs), dtype, workers)

    def follow(self, gradient: Tensor) -> None:
        move = gradient.numpy() - self.logs
        move -= move.mean(1, keepdims=True)
        swings = (move * self.last_move).sum(1, keepdims=True) < 0
        self.steps[:] = np.where(swings, self.steps / 2, self.steps * 1.2).clip(1e-3, 1.0)
        self.logs += self.steps * move
        self.last_move[:] = move
        self.restored()

    def restored(self) -> None:
        self.set_logs(torch.from_numpy(self.logs - self.logs.max(1, keepdims=True)))

    def by_document(self) -> np.ndarray:
        """What it adds to the kernel's sums, where it is no part of the bound."""
        return (self.counts.numpy() * np.log(self.as_given(self.storage.values), dtype=float)).sum(
            1
        )

    def state(self) -> dict[str, np.ndarray]:
        return {
            f"{n}/{self.name}": getattr(self, n) for n in ("logs", "last_move", "steps", "shares")
        }

    def export(self) -> Values:
        return {self.name: torch.from_numpy(self.shares)}
