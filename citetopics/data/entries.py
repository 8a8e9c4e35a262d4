"""Flat tables of observations, one row for each element of a plate."""

from dataclasses import dataclass, field, fields, replace
from typing import Self

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from citetopics.corpus.graph import entry_rows

#: Parameters by name: point estimates and variational parameters alike.
Values = dict[str, Tensor]


@dataclass(frozen=True)
class Entries:
    """N observations: document `doc[n]` shows `value[n]`, one of `num_values`, `count[n]` times.

    Pyro refuses an empty plate, so a table without observations holds one row with count 0.
    """

    doc: Tensor
    value: Tensor
    count: Tensor
    num_values: int
    #: How many times over they count, as those of a minibatch do.
    scale: float = field(default=1.0, kw_only=True)

    @staticmethod
    def of(matrix: sparse.csr_array, device: str = "cpu") -> "Entries":
        return Entries(
            torch.as_tensor(entry_rows(matrix), device=device),
            torch.as_tensor(matrix.indices.astype(np.int64), device=device),
            torch.as_tensor(matrix.data.astype(np.float64), device=device),
            matrix.shape[1],
        ).never_empty()

    @property
    def size(self) -> int:
        return len(self.doc)

    def __len__(self) -> int:
        return self.size

    def take(self, rows: Tensor, scale: float = 1.0) -> Self:
        taken = replace(self, **{name: column[rows] for name, column in self.columns().items()})
        return replace(taken, scale=self.scale * scale).never_empty()

    def never_empty(self) -> Self:
        if len(self):
            return self
        return replace(self, **{name: part.new_zeros(1) for name, part in self.columns().items()})

    def columns(self) -> dict:
        columns = {part.name: getattr(self, part.name) for part in fields(self)}
        return {name: column for name, column in columns.items() if isinstance(column, Tensor)}


@dataclass(frozen=True)
class PairEntries(Entries):
    """Ordered pairs: `value[n]` is 1.0 if document `doc[n]` cites document `cited[n]`, else 0.0.

    `number[n]` is the pair's place among all pairs, where the links come first.
    """

    cited: Tensor
    number: Tensor


@dataclass(frozen=True)
class Hollow(PairEntries):
    """A plate's true length, with one element in the place of them all. It serves a story that
    treats every element alike, however large the corpus."""

    length: int
    #: Gains an item whenever the story asks for the length.
    measured: list[bool] = field(default_factory=list)

    @staticmethod
    def of_plate(name: str, length: int, num_values: int, device: str) -> "Hollow":
        doc, value, cited, number = (torch.zeros(1, device=device).long() for _ in range(4))
        count = torch.ones(1, dtype=torch.float64, device=device)
        value = count.clone() if name == "pairs" else value
        return Hollow(doc, value, count, num_values, cited, number, max(length, 1))

    @property
    def size(self) -> int:
        return self.length

    def __len__(self) -> int:
        self.measured.append(True)
        return self.length
