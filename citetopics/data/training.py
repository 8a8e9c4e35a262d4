"""A corpus laid out for fitting, and new documents laid out against what was fitted."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from citetopics.corpus import graph
from citetopics.corpus.corpus import Corpus
from citetopics.data.layout import Layout
from citetopics.errors import CitetopicsError


@dataclass(frozen=True, eq=False)
class Training:
    """All that a fit keeps of its corpus, which is everything but the counts.

    Attributes:
        corpus: the training corpus with its counts emptied.
        rows: the documents that have a theta.
        targets: the documents that can be cited.
        lengths, fingerprints: each document's number of words, and a checksum of them.
        frequencies: each word's number of uses.
        digests: a second checksum, strong enough to seek a text among all of them. Files before
            version 3 have none.
    """

    corpus: Corpus
    rows: np.ndarray
    targets: np.ndarray
    lengths: np.ndarray
    fingerprints: np.ndarray
    frequencies: np.ndarray
    digests: np.ndarray | None = None

    @staticmethod
    def of(corpus: Corpus, rows: np.ndarray, targets: np.ndarray) -> "Training":
        return Training(corpus.without_counts(), rows, targets, *summarise(corpus.counts))

    @cached_property
    def target_ids(self) -> list[str]:
        return [self.corpus.ids[row] for row in self.targets]

    @cached_property
    def target_documents(self) -> np.ndarray:
        place = np.full(len(self.corpus), -1)
        place[self.rows] = np.arange(len(self.rows))
        return place[self.targets]

    def layout(self, corpus: Corpus, cited_text: bool, all_pairs: bool) -> Layout:
        links, everyone = corpus.links_to(corpus.ids), np.ones(len(corpus), dtype=bool)
        if not np.array_equal(self.targets, np.arange(len(corpus))):
            links = links[:, self.targets].sorted_indices()
        return Layout(
            counts=corpus.counts,
            links=links,
            rows=self.rows,
            cited_rows=self.targets if cited_text else self.targets[:0],
            target_documents=self.target_documents,
            num_context=0,
            citing=everyone if all_pairs else corpus.citing,
            citable=everyone if all_pairs else corpus.citable,
            originals=self.original_numbers,
            metadata=corpus.metadata,
            training_metadata=corpus.metadata,
            vocabulary=corpus.vocabulary,
        )

    def new_layout(self, new: Corpus, *, hidden: frozenset[str], context: bool) -> Layout:
        """With `context`, the targets follow the new documents, so a model can read their theta.
        `hidden` names the plates whose observations are not to be seen."""
        unlinked = bool(hidden & {"links", "pairs"})
        counts = self.matched_counts(new)
        context_rows = self.targets if context else self.targets[:0]
        size, extra = len(new), len(context_rows)
        links = sparse.csr_array((size, len(self.targets)), dtype=np.int32)
        is_new = np.arange(size + extra) < size
        fresh = len(self.corpus) + np.arange(size)
        copies = self.copies(new, counts)
        metadata = [new.metadata, self.corpus.metadata.iloc[context_rows]]
        return Layout(
            counts=graph.with_empty_rows(counts, extra),
            links=graph.with_empty_rows(
                links if unlinked else new.links_to(self.target_ids), extra
            ),
            rows=np.arange(size + extra),
            cited_rows=self.targets[:0],
            target_documents=size + np.arange(extra) if context else np.full(len(self.targets), -1),
            num_context=extra,
            citing=is_new & (not unlinked),
            citable=~is_new,
            originals=np.append(
                np.where(copies >= 0, self.original_numbers[copies], fresh),
                self.original_numbers[context_rows],
            ),
            metadata=pd.concat(metadata, ignore_index=True),
            training_metadata=self.corpus.metadata,
            hidden=hidden,
            vocabulary=self.corpus.vocabulary,
        )

    def matched_counts(self, new: Corpus) -> sparse.csr_array:
        """The new counts in the training vocabulary: by word, or by column where one has none."""
        if not isinstance(new, Corpus):
            raise CitetopicsError(
                f"new documents must be a Corpus, not a {type(new).__name__}: read them from a "
                "file or a DataFrame with read_corpus(..., like=fit)"
            )
        have, want = new.vocabulary, self.corpus.vocabulary
        if have is not None and want is not None:
            return graph.match_columns(new.counts, have, want)
        if new.counts.shape[1] != self.corpus.counts.shape[1]:
            raise CitetopicsError(
                f"the new corpus has {new.counts.shape[1]} words and the fit has "
                f"{self.corpus.counts.shape[1]}: give both a vocabulary, or the same columns"
            )
        return new.counts

    def copies(self, new: Corpus, counts: sparse.csr_array) -> np.ndarray:
        """For each new document, the training row that is the same document, or -1.

        That goes by id. Row numbers are not ids, so there the text must match too.
        """
        originals = pd.Series(np.arange(len(self.corpus)), self.corpus.originals)
        # Of a document's two rows, the first is the one that can be cited.
        originals = originals[~originals.index.duplicated()]
        rows = originals.reindex(new.originals, fill_value=-1).to_numpy()
        if new.has_ids and self.corpus.has_ids:
            return rows
        return np.where(self.fingerprints[rows] == summarise(counts)[1], rows, -1)

    def own_targets(self, new: Corpus) -> np.ndarray:
        """For each new document, the target that is its own copy, or -1."""
        place = np.full(len(self.corpus) + 1, -1)
        place[self.targets] = np.arange(len(self.targets))
        return place[self.copies(new, self.matched_counts(new))]

    @cached_property
    def original_numbers(self) -> np.ndarray:
        if self.corpus.originals is self.corpus.ids:
            return np.arange(len(self.corpus))
        return pd.factorize(np.array(self.corpus.originals, dtype=object))[0]


def summarise(counts: sparse.csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Lengths, fingerprints, word frequencies and digests, a block of documents at a time."""
    num_words = counts.shape[1]
    # Whole numbers this small add up exactly, on any machine and in any order.
    marks = (np.arange(1, num_words + 1) * 2_654_435_761 % 16_777_213) ** 2 % 16_777_213
    mixed = marks.astype(np.uint64)  # Sums of squares often coincide, and sums of these do not.
    for odd in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        mixed *= np.uint64(odd)
        mixed ^= mixed >> np.uint64(31)
    sums, frequencies = np.empty((counts.shape[0], 3)), np.zeros(num_words)
    weights = np.column_stack([np.ones(num_words), marks, mixed >> np.uint64(36)])
    for start, stop in graph.spans(counts.indptr):
        block = graph.row_range(counts, start, stop)
        sums[start:stop] = block @ weights
        frequencies += np.ones(stop - start) @ block
    return sums[:, 0].copy(), sums[:, 1].copy(), frequencies, sums[:, 2].copy()
