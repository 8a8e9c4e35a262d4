"""What a Pyro model and guide receive: a corpus as tensors, and plates over it."""

import copy
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyro
import torch
from pyro import poutine
from pyro.poutine.runtime import effectful
from scipy import sparse, special
from torch import Tensor

from citetopics.corpus import graph
from citetopics.data.entries import Entries, Hollow
from citetopics.data.layout import Layout
from citetopics.data.metadata import Categories
from citetopics.data.observed import Alpha, Observed
from citetopics.data.sites import InPlate
from citetopics.data.start import Start
from citetopics.errors import CitetopicsError

_CORPUS_PLATES = ("documents", "words", "links", "cited_words")
#: Those that may be too large to list.
LARGE_PLATES = frozenset({"words", "links", "cited_words", "pairs"})
#: Listing the pairs costs K numbers for each, several times over.
MAX_PAIR_CELLS = 2 * 10**8
#: The name under which a fit keeps what `Data.mean_assignment` gave.
MEAN_ASSIGNMENT = "mean_assignment"


class Data(Observed):
    """The argument of every model and guide; `Model.prepare` makes it. All floats are float64.

    Attributes:
        num_topics, num_words, num_targets, num_documents: K, V, M and D. Targets are the documents
            that can be cited; D counts those that have a theta.
        vocabulary: the V words, or None if the corpus has only numbers for them.
        alpha: the Dirichlet prior, (K,).
        lengths: the number of words in each document, (D,).
        documents, words, links, cited_words: the whole of each plate, even within a minibatch.
        target_documents: each target's place among the D documents, (M,), or -1 if it has none.
        pairs: `len(pairs)`, `pairs.num_links` and `pairs.density` describe the pairs plate.
        start, seed: initial values for `pyro.param`, and the seed that sets them.
    """

    def __init__(
        self, layout: Layout, num_topics: int, alpha: Alpha, seed: int = 0, device: str = "cpu"
    ) -> None:
        super().__init__(layout, num_topics, alpha, seed, device)
        self._whole: dict[str, Entries] = {}
        self._chosen: dict[str, Entries] = {}
        #: The covariates that `column` has given so far.
        self.columns: dict[str, Tensor] = {}
        self._categories = Categories(layout)
        self._one_token_each = False
        self._hollow: frozenset[str] = frozenset()
        self._assignments: Tensor | None = None
        #: The plates whose sites the exact bound passes over, since a kernel has them.
        self.unread: frozenset[str] = frozenset()
        #: Whether a plate weights its elements by their counts.
        self.weighted = True
        #: Whether to say what is odd about the metadata.
        self.warns = True
        #: For new documents, what each batch norm saw of the training corpus.
        self.statistics: dict[str, Tensor] | None = None
        #: For new documents, each site's scale in the fit, if that was one number but not 1.
        self.scales: dict[str, float] = {}

    @property
    def start(self) -> Start:
        return Start(self)

    @contextmanager
    def plate(self, name: str) -> Iterator[Any]:
        """A `pyro.plate` whose elements are weighted by their counts. It yields its `entries`.

        `name` is "documents", "words", "links", "cited_words", "pairs" or a metadata column.
        """
        entries = self.entries(name)
        if name in self.unread:  # Nothing reads its sites' shapes or weights.
            with InPlate(self.layout.hidden_sites, 1.0, False, entries):
                yield entries
            return
        every = self.initial_alpha[:1].expand(entries.size)  # Or Pyro would list their numbers.
        with poutine.block():  # A traced plate could not be entered a second time.
            plate = pyro.plate(name, entries.size, subsample=every, dim=-1)
        with ExitStack() as stack:
            stack.enter_context(plate)
            weights: Tensor | float = 1.0
            if self.weighted and name not in self.unread:
                counted = entries.count > 0
                if (entries.count != 1).any() or entries.scale != 1:
                    weights = entries.count.where(counted, 1.0) * entries.scale
                if not counted.all():
                    stack.enter_context(poutine.mask(mask=counted))
            has_repeats = name != "documents" and self.weighted and bool((entries.count > 1).any())
            unread = entries if name in self.unread else None
            stack.enter_context(InPlate(self.layout.hidden_sites, weights, has_repeats, unread))
            yield entries

    def entries(self, name: str) -> Entries:
        """A plate's elements: tensors `doc`, `value` and `count`, and the integer `num_values`.

        A metadata column gives an element for each of a document's values: one for a label, several
        for a list of authors or text such as "Ng, A.; Li, B.", none where it is missing or blank.
        Pairs also have `cited` and `number`.
        """
        if name in self._hollow and name not in self._chosen:
            self._chosen[name] = Hollow.of_plate(name, *self._shape(name), self.device)
        entries = self._chosen[name] if name in self._chosen else self._all(name)
        self.note("entries", name, entries)
        return entries

    def _shape(self, name: str) -> tuple[int, int]:
        """A plate's number of elements, and of values."""
        if name == "pairs":
            return len(self.pairs), 2
        if self._one_token_each:
            entries = self.remembered(name, lambda: getattr(self, name))
            return entries.size, entries.num_values
        matrix, rows = self.matrix(name)
        return int(np.diff(matrix.indptr)[rows].sum()), matrix.shape[1]

    def _all(self, name: str) -> Entries:
        if name in _CORPUS_PLATES:
            return getattr(self, name)
        if name not in self._whole:
            if name == "pairs":
                entries: Entries = self._all_pairs()
            else:
                counts = self._categories.counts(self.layout, name, self.warns)
                entries = Entries.of(counts, self.device)
            self._whole[name] = tokens(entries) if self._one_token_each else entries
        return self._whole[name]

    def categories(self, name: str) -> pd.Index:
        """What each number of a metadata plate or column stands for: the training corpus's
        values, sorted."""
        return self._categories.of(name)

    def column(self, name: str) -> Tensor:
        """A metadata column as a covariate, (D,): numbers as floats with NaN where missing, and
        anything else as its place among the `categories`, or -1.

        Text that holds numbers counts as numbers, unless the column has the dtype "category". Text
        is not split at semicolons.
        """
        if name not in self.columns:
            values = self._categories.covariate(self.layout, name, self.warns)
            self.columns[name] = self.tensor(values)
        self.note("metadata", name, self.columns[name])
        return self.columns[name]

    def mean_assignment(self, z: Tensor) -> Tensor:
        """The share of each document's words that have each topic, (D, K). `z` is the draw of the
        words' topics. A document without words has even shares."""
        return _mean_assignment(self, z)

    @property
    def counts(self) -> Tensor:
        """Documents x words. Under `Poisson(theta @ beta)`, a fit never builds it."""
        return _matrix(self, "words")

    @property
    def citations(self) -> Tensor:
        """Documents x targets, as `counts` is for words."""
        return _matrix(self, "links")

    # What follows is for the library's other modules.

    def dense(self, plate: str) -> Tensor:
        def build() -> Tensor:
            matrix, rows = self.matrix(plate)
            return torch.as_tensor(matrix[rows].astype(np.float64).toarray(), device=self.device)

        self.note("dense", plate, counts := self.remembered(f"dense {plate}", build))
        return counts

    def log_factorials(self, plate: str) -> Tensor:
        """Their sum over each document's counts. (D,)."""

        def build() -> Tensor:
            matrix, sums = self.layout.links if plate == "links" else self.layout.counts, []
            for span in graph.spans(matrix.indptr):
                block = graph.row_range(matrix, *span)
                logs = special.gammaln(block.data + 1.0)
                sums.append(np.bincount(graph.entry_rows(block), logs, block.shape[0]))
            return self.tensor(np.concatenate(sums)[self.layout.rows].astype(np.float64))

        return self.remembered(f"log factorials of {plate}", build)

    def known_assignments(self) -> Tensor:
        """The part of the mean assignments that the words plate does not give."""
        if self._assignments is not None:
            return self._assignments
        return (self.lengths == 0)[:, None].expand(-1, self.num_topics).double() / self.num_topics

    def with_assignments(self, known: Tensor) -> "Data":
        changed = copy.copy(self)
        changed._assignments = known
        return changed

    def hiding(self, sites: Collection[str]) -> "Data":
        """The same tensors, with these sites left out and no others."""
        changed = copy.copy(self)
        changed.layout = replace(self.layout, hidden_sites=frozenset(sites))
        return changed

    @property
    def renumbered(self) -> int:
        """How often a column's categories have changed since they were handed out."""
        return self._categories.renumbered

    def numbering(self) -> dict[str, list]:
        """The categories that have been asked for."""
        return {name: values.tolist() for name, values in self._categories.known.items()}

    def matrix(self, plate: str) -> tuple[sparse.csr_array, np.ndarray]:
        """A plate's elements as a matrix of counts, and each document's row of it. The corpus's
        own matrices are not copied, so they may stay on disk."""
        layout = self.layout
        rows = layout.cited_rows if plate == "cited_words" else layout.rows
        if plate in _CORPUS_PLATES and not self._one_token_each:
            return layout.links if plate == "links" else layout.counts, rows
        entries = self._all(plate)
        columns = entries.doc, entries.value, entries.count
        doc, value, count = (column[entries.count > 0].cpu().numpy() for column in columns)
        parts = count.astype(np.int32), value, np.searchsorted(doc, np.arange(len(rows) + 1))
        return sparse.csr_array(parts, (len(rows), entries.num_values)), np.arange(len(rows))

    def hollow(self, plates: Collection[str], unread: Collection[str] = ()) -> "Data":
        """The whole corpus, with `Hollow` entries in these plates if they are large ones."""
        changed = copy.copy(self)
        changed._chosen, changed._hollow = {}, LARGE_PLATES.intersection(plates)
        changed.unread = frozenset(unread)
        return changed

    def first(self, plate: str, size: int) -> Entries:
        """A few of a plate's elements, with none of the others read."""
        if plate == "pairs":
            return self.pairs.entries(0, size)
        matrix, rows = self.matrix(plate)
        (documents,) = np.diff(matrix.indptr)[rows].nonzero()
        few = Entries.of(matrix[rows[documents[:size]]], self.device)
        doc = self.tensor(np.append(documents[:size], 0))[few.doc]
        return replace(few, doc=doc).take(slice(size))  # type: ignore[arg-type]

    def sample_pairs(self, size: int) -> "Data":
        """The same data with every link but only `size` absent pairs, weighted to be unbiased."""
        return self.with_entries({"pairs": self.pairs.sample(size)})

    def with_entries(self, chosen: dict[str, Entries]) -> "Data":
        """The same data with only these elements in their plates, as in a minibatch."""
        changed = copy.copy(self)
        changed._chosen = self._chosen | chosen
        return changed

    def reading(self, plate: str) -> "Data":
        """The same data, in which the story does not pass over this plate."""
        changed = copy.copy(self)
        changed.unread = self.unread - {plate}
        return changed

    def is_whole(self, plate: str) -> bool:
        """Whether a plate has all of its elements, and not a minibatch or a sample of them."""
        return plate not in self._chosen

    def of_documents(self, documents: Tensor) -> "Data":
        """Only these documents, as a corpus of their own."""
        part = self.of_rows(self.layout.rows[documents.cpu().numpy()])
        part.warns = False
        part._whole, part._chosen, part.columns, part._one_token_each = {}, {}, {}, False
        return part.by_token() if self._one_token_each else part

    def by_token(self) -> "Data":
        """The same data with an element for each token, so that none shares another's draw."""
        changed = self.with_whole({n: tokens(getattr(self, n)) for n in _CORPUS_PLATES[1:]})
        changed._whole, changed._one_token_each = {}, True
        return changed

    def _all_pairs(self) -> Entries:
        if len(self.pairs) * self.num_topics > MAX_PAIR_CELLS:
            raise CitetopicsError(
                f"{len(self.pairs):,} pairs are too many to list at {self.num_topics} topics: "
                'use method="svi", which samples them, or data.sample_pairs'
            )
        return self.pairs.entries()


@effectful(type="matrix")
def _matrix(data: Data, plate: str) -> Tensor:
    return data.dense(plate)


@effectful(type=MEAN_ASSIGNMENT)
def _mean_assignment(data: Data, z: Tensor) -> Tensor:
    words = data.entries("words")
    if z.shape != words.doc.shape:
        raise CitetopicsError(
            "data.mean_assignment needs one draw for each element of the words plate, "
            "which Pyro's own enumeration does not give"
        )
    counts = words.count.new_zeros(data.num_documents, data.num_topics)
    counts.index_put_((words.doc, z.long()), words.count, accumulate=True)
    return data.known_assignments() + counts / data.lengths.clamp_min(1)[:, None]


def tokens(entries: Entries) -> Entries:
    """Each element as many times as its count."""
    rows = torch.arange(len(entries), device=entries.count.device)
    repeated = entries.take(rows.repeat_interleave(entries.count.long()))
    return replace(repeated, count=repeated.count.clamp_max(1.0))
