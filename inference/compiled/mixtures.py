"""A plate's sites that read draws which all of a document's elements share.

Their terms are linear in those draws' probabilities. A visit leaves the slopes, as `messages`, from
which autograd updates the draws. Only then are the expected counts collected.
"""

import math
from collections.abc import Callable, Collection, Mapping

import numpy as np
import torch
from torch import Tensor

from citetopics.data.entries import Entries, Values
from citetopics.inference.compiled.kernels import cells, mixtures
from citetopics.inference.compiled.layout import KernelLayout
from citetopics.inference.compiled.shared import Shared
from citetopics.inference.compiled.table import aligned_zeros
from citetopics.inference.compiled.workers import Workers
from citetopics.inference.exact.program import Program
from citetopics.inference.graph.cells import outside_table
from citetopics.inference.graph.expressions import COLUMN, evaluate
from citetopics.inference.graph.picks import Pick
from citetopics.inference.graph.structure import Mixture


def probabilities(value: Tensor) -> Tensor:
    """A row for each draw, of a categorical's parameter or a Bernoulli's."""
    return value if value.dim() == 2 else torch.stack([1 - value, value], -1)


class MixtureLayout(KernelLayout):
    """
    Attributes:
        q, messages: documents x the joint values of their shared draws.
        phi, sums: each element's probabilities of its own sites, and each document's sum of them.
    """

    group: Mixture

    def __init__(
        self,
        group: Mixture,
        program: Program,
        values: Values,
        tables: Mapping[str, Shared],
        kinds: tuple[np.ndarray, np.ndarray],
        workers: Workers,
    ) -> None:
        super().__init__(group, program, values, tables, {}, kinds, workers)
        self.workers, self.table.steady = workers, False
        shared = math.prod(pick.size for pick in group.picks)
        own, documents = group.size // shared, len(self.rows)
        self.phi = np.ones((self.firsts[-1] if own > 1 else 0, own))
        if self.phi.size:
            self.phi[:] = next(iter(self.assignments.values()))
        self.messages, self.sums = np.zeros((documents, shared)), np.zeros((documents, own))
        pairs = zip(group.picks, group.shared, strict=True)
        self._places = [self._places_of(pick, len(values[name])) for pick, name in pairs]
        self._visited: list[np.ndarray] = []
        self.q = self._joint(values).numpy()
        self._key_logs = aligned_zeros(self.table.size, self.table.width, np.dtype(np.float64))
        self._is_stale = True

    def _places_of(self, pick: Pick, size: int) -> Tensor | slice:
        """Each document's draw. One without elements may have none."""
        if pick.index.leaf(COLUMN) and size == len(self.rows):
            return slice(None)
        doc = torch.from_numpy(np.diff(self.firsts).nonzero()[0])
        places = torch.zeros(len(self.rows), dtype=torch.long)
        places[doc] = evaluate(pick.index, {}, entries=Entries(doc, doc, doc.double(), 0))
        if places.min() < 0 or places.max() >= size:
            raise outside_table(pick.site, (size,))
        return places

    def _joint(self, values: Values) -> Tensor:
        pairs = zip(self.group.shared, self._places, strict=True)
        joint, *others = (probabilities(values[name])[places] for name, places in pairs)
        for q in others:
            joint = (joint[:, :, None] * q[:, None]).flatten(1)
        return joint.contiguous()

    def term(self, values: Values) -> Tensor:
        """Its part of the bound that varies with the shared draws."""
        return self._joint(values).reshape(-1) @ torch.from_numpy(self.messages).reshape(-1)

    def take(self, values: Values) -> float:
        """The shared draws have moved. Returns what that adds to its terms."""
        old, self.q = self.q, self._joint(values).numpy()
        return float(np.vdot(self.q - old, self.messages))

    def gather(self) -> None:
        super().gather()
        self._is_stale = True

    def logs(self) -> np.ndarray:
        if self._is_stale:
            mixtures.take_logs(self.table.values, self.table.floor, self._key_logs)
        self._is_stale = False
        return self._key_logs

    def visit(self, documents: np.ndarray, held: bool) -> np.ndarray:
        """Update these documents' elements, and return each document's terms."""
        q, size, own = self.q[documents], len(documents), self.sums.shape[1]
        side, prior = self._document_logs(documents), np.zeros((size, own))
        if side is not None:
            prior = np.einsum("djc,dc->dj", side, q)
        found = messages, sums, entropy = np.zeros_like(q), np.zeros((size, own)), np.zeros(size)
        arguments = self.matrix, self._rows_of(documents), self.logs(), q, prior, self.phi, held
        self._share(lambda _, *span: mixtures.assign(*arguments, found, *span), documents)
        if side is not None:
            messages += np.einsum("djc,dj->dc", side, sums)
        self.messages[documents], self.sums[documents] = self.group.scale * messages, sums
        self._visited.append(documents)
        return self.group.scale * (entropy + np.einsum("dc,dc->d", q, messages))

    def count(self, collected: Collection[str]) -> None:
        """Add the expected counts of the documents visited since the last call to these tables."""
        while self._visited:
            documents = self._visited.pop(0)
            q = self.group.scale * self.q[documents]
            if not self.keyed.isdisjoint(collected):
                self._scatter(documents, q)
            for name, storage, places, power in self.by_document:
                if name in collected:
                    states = (self.sums[documents][:, :, None] * q[:, None]).reshape(len(q), -1)
                    counts = storage.counts.reshape(-1)
                    cells.credit(documents, places, storage.divisors, power, states, counts)

    def _scatter(self, documents: np.ndarray, q: np.ndarray) -> None:
        arguments = self.matrix, self._rows_of(documents), q, self.phi

        def job(thread: int, low: int, high: int) -> None:
            mixtures.scatter(*arguments, self.table.counts_of(thread), low, high)

        if self.table.threaded:
            self._share(job, documents)
        else:
            job(0, 0, len(documents))

    def _document_logs(self, documents: np.ndarray) -> np.ndarray | None:
        """Of the lookups on the document's side, if any. -> (documents, own, shared)."""
        if not self.by_document:
            return None
        product = np.ones((len(documents), self.group.size))
        for _, storage, places, power in self.by_document:
            cells.look_up(documents, places, storage.values.reshape(-1), power, product)
        return np.log(product.clip(1e-300)).reshape(
            len(documents), self.sums.shape[1], self.q.shape[1]
        )

    def _rows_of(self, documents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.rows[documents], self.firsts[documents]

    def _share(self, job: Callable[[int, int, int], None], documents: np.ndarray) -> None:
        load = np.append(0, np.cumsum(self.firsts[documents + 1] - self.firsts[documents]))
        self.workers.each(job, self.workers.balanced(load), int(load[-1]) * self.group.size)
