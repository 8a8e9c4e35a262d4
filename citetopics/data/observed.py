"""A corpus as a model sees it. Tensors are built on first use: the kernels need none of them."""

import copy
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import wraps
from typing import Any, Self, TypeVar

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from citetopics.corpus.graph import row_sums
from citetopics.corpus.timeline import dates_as_numbers
from citetopics.data.entries import Entries
from citetopics.data.layout import Layout
from citetopics.data.pairs import Pairs
from citetopics.errors import CitetopicsError

#: The Dirichlet prior on theta: one value for all topics, or one for each.
Alpha = float | list[float]
Built = TypeVar("Built")


def _built_once(build: Callable[["Observed"], Built]) -> Callable[["Observed"], Built]:
    """Unlike `cached_property`, the result is shared with shallow copies, such as minibatches."""

    @wraps(build)
    def get(self: "Observed") -> Built:
        if build.__name__ not in self._built:
            self._built[build.__name__] = build(self)
        self.note("whole", build.__name__, self._built[build.__name__])
        return self._built[build.__name__]

    return get


class DocumentCount(int):
    """D, of a type that shows which tensors were sized by it."""


def _ignore(kind: str, name: str, value: Any) -> None:
    pass


class Observed:
    def __init__(
        self, layout: Layout, num_topics: int, alpha: Alpha, seed: int = 0, device: str = "cpu"
    ) -> None:
        self.layout, self.seed, self.device = layout, seed, device
        self._built: dict[Any, Any] = {}
        #: Told the kind, name and value of each part that is handed out, while a story is read.
        self.note: Callable[[str, str, Any], None] = _ignore
        self.num_topics, self.given_alpha = num_topics, alpha
        self.num_documents: int = len(layout.rows)
        self.num_words, self.vocabulary = layout.counts.shape[1], layout.vocabulary
        self.num_targets = layout.links.shape[1]
        #: A guide's `alpha` is zero while alpha is estimated, but its start stays the same.
        self.alpha = self.initial_alpha = self.tensor(np.full(num_topics, alpha))

    @property
    @_built_once
    def corpus_size(self) -> float:
        """The documents that have a theta, in all processes."""
        return self.layout.group.sum(self.num_documents)

    def with_whole(self, plates: dict[str, Entries]) -> Self:
        """A copy in which these entries are all that their plates have."""
        changed = copy.copy(self)
        changed._built = self._built | plates
        return changed

    def of_rows(self, rows: np.ndarray) -> Self:
        """A copy whose documents are these rows of the corpus."""
        part = copy.copy(self)
        part.layout, part.num_documents = replace(self.layout, rows=rows), len(rows)
        # What goes by a name was built from the documents. A derived guide's plan was not.
        part._built = {key: x for key, x in self._built.items() if not isinstance(key, str)}
        return part

    def remembered(self, key: Hashable, compute: Callable[[], Any]) -> Any:
        """Computed once for this corpus and all of its minibatches."""
        if key not in self._built:
            self._built[key] = compute()
        return self._built[key]

    def tensor(self, array: np.ndarray) -> Tensor:
        """A copy of the array, on the data's `device`."""
        return torch.tensor(array, device=self.device)

    @property
    @_built_once
    def documents(self) -> Entries:
        rows = self.tensor(np.arange(self.num_documents))
        free = rows < self.num_documents - self.layout.num_context
        return Entries(rows, rows, free.double(), self.num_documents)

    @property
    @_built_once
    def words(self) -> Entries:
        return Entries.of(self.layout.counts[self.layout.rows], self.device)

    @property
    @_built_once
    def links(self) -> Entries:
        return Entries.of(self.layout.links[self.layout.rows], self.device)

    @property
    @_built_once
    def cited_words(self) -> Entries:
        return Entries.of(self.layout.counts[self.layout.cited_rows], self.device)

    @property
    @_built_once
    def pairs(self) -> Pairs:
        layout, size = self.layout, self.num_documents
        links = layout.links[layout.rows].tocoo()
        cited = layout.target_documents[links.col]
        if (cited < 0).any():
            raise CitetopicsError("pairs need a theta for every document: drop cited_text=True")
        by_row = layout.citing, layout.citable, dates_as_numbers(layout.metadata), layout.originals
        square = sparse.csr_array((links.data, (links.row, cited)), shape=(size, size))
        citing, citable, dates, originals = (column[layout.rows] for column in by_row)
        return Pairs(square, citing & layout.absent_pairs, citable, dates, originals, self.device)

    @property
    @_built_once
    def target_documents(self) -> Tensor:
        return self.tensor(self.layout.target_documents)

    @property
    @_built_once
    def lengths(self) -> Tensor:
        """N_d, the number of words in each document. (D,)."""
        return self.tensor(row_sums(self.layout.counts)[self.layout.rows])
