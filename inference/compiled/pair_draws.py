"""Pairs whose link depends on a draw of each document, in time linear in the links."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from citetopics.data.entries import Values
from citetopics.data.pairs import Pairs
from citetopics.inference.compiled.mixtures import probabilities
from citetopics.inference.compiled.shared import Shared
from citetopics.inference.graph.expressions import DRAW
from citetopics.inference.graph.structure import Mixture


class _OverAbsent(torch.autograd.Function):
    """`Pairs.sum_over_cited`, with its gradient."""

    @staticmethod
    def forward(context: Any, rows: Tensor, pairs: Pairs) -> Tensor:
        context.pairs = pairs
        return pairs.sum_over_cited(rows)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return context.pairs.sum_over_citing(gradient), None


class PairDraws:
    """To the engine it is a `MixtureLayout` with no sites of its own, and with no kernel.

    Attributes:
        citing: each document's probabilities, as the citing side.
        cited: for each document, their sums over the other sides of its absent pairs and its links.
    """

    def __init__(
        self, group: Mixture, pairs: Pairs, values: Values, tables: Mapping[str, Shared]
    ) -> None:
        (lookup,), self.group, self.pairs = group.lookups, group, pairs
        self.name, self.scale = lookup.tables[0], group.scale * lookup.power
        self.table = tables[self.name]
        self.table.storage.steady = False
        sides = {
            x.name: (min(x.columns), n) for x, n in zip(group.picks, group.shared, strict=True)
        }
        first, second = (sides[str(index.leaf(DRAW))] for index in lookup.indices[:2])
        self._is_reversed = first[0] == "cited"
        self.parameters = (second[1], first[1]) if self._is_reversed else (first[1], second[1])
        self._visited: list[np.ndarray] = []
        self.citing, self.cited = self._sides(values)

    def _sides(self, values: Values) -> tuple[Tensor, Tensor]:
        (citing, cited), pairs = (probabilities(values[n]) for n in self.parameters), self.pairs
        linked = torch.zeros_like(cited).index_add(0, pairs.citing, cited[pairs.cited])
        return citing, torch.hstack([_OverAbsent.apply(cited, pairs), linked])

    def _terms(self, citing: Tensor, cited: Tensor) -> Tensor:
        stored = self.table.storage.values[:, : self.table.rows].astype(np.float64)
        logs = torch.from_numpy(stored).log().reshape(2, *self.table.shape[:2])
        logs = logs if self._is_reversed else logs.mT  # Link, cited side, citing side.
        return self.scale * ((cited @ logs.flatten(0, 1)) * citing).sum(1)

    def term(self, values: Values) -> Tensor:
        return self._terms(*self._sides(values)).sum()

    def take(self, values: Values) -> float:
        before = self._terms(self.citing, self.cited).sum()
        self.citing, self.cited = self._sides(values)
        return (self._terms(self.citing, self.cited).sum() - before).item()

    def visit(self, documents: np.ndarray, held: bool) -> np.ndarray:
        self._visited.append(documents)
        return self._terms(self.citing[documents], self.cited[documents]).numpy()

    def count(self, collected: Collection[str]) -> None:
        visited, self._visited = self._visited, []
        for documents in visited if self.name in collected else ():
            counts = (self.cited[documents].T @ self.citing[documents]).unflatten(0, (2, -1))
            counts = (counts if self._is_reversed else counts.mT).clamp_min(0).flatten(1)
            self.table.storage.counts[:, : self.table.rows] += self.scale * counts.numpy()
