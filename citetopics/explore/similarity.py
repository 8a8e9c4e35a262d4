"""Similar documents, by their topics and, given the corpus, by their words."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from citetopics.corpus import graph
from citetopics.corpus.corpus import Corpus
from citetopics.errors import CitetopicsError, warn, whole_number
from citetopics.explore.own_words import own_words
from citetopics.fitting.using.result import Fit, require_fit
from citetopics.utils.isolation import isolated
from citetopics.utils.progress import tracked

_CELLS, _DENSE_WORDS = 2**22, 200
#: The topics' part in a similarity that has the words too. Cosines of words vary far less than
#: those of topics, so a small part is enough to decide between close matches.
_TOPICS_PART = 0.04


@dataclass(frozen=True)
class Points:
    """Documents as vectors whose inner products are their similarities, from 0 to 1."""

    roots: np.ndarray  #: of the topic proportions
    words: sparse.csr_array | None  #: TF-IDF, of unit length
    works: np.ndarray  #: the same number for a document and its copy

    def __getitem__(self, rows: np.ndarray) -> "Points":
        words = None if self.words is None else self.words[rows]
        return Points(self.roots[rows], words, self.works[rows])


def similar_documents(
    fit: Fit,
    documents: str | Iterable[str] | Corpus | None = None,
    number: int = 10,
    *,
    corpus: Corpus | None = None,
) -> pd.DataFrame:
    """The training documents nearest to each of some others, never itself or its copy.

    By topics alone, the distance is sum_k (sqrt(theta_ik) - sqrt(theta_jk))^2 for the fit's
    `proportions`. Where those are the posterior's own, it is the expectation of that, which is
    2 - 2 sum_k E[sqrt(theta_ik)] E[sqrt(theta_jk)]. A document without words has no neighbours,
    and is nobody's.

    Args:
        documents: ids of training documents, or a corpus of new ones. By default, all in training.
        corpus: the one that was fitted. Most of the distance is then 2 - 2 times the cosine of the
            documents' TF-IDF vectors, which finds far closer neighbours.

    Returns:
        The `document`, and its neighbour's `rank`, `id`, `title` and `distance`.
    """
    require_fit(fit)
    training, number, every = fit.training, whole_number("number", number), np.arange(len(fit.ids))
    counts = None if corpus is None else own_words(training, corpus, every).counts
    points = points_of(fit, every, counts)
    if isinstance(documents, Corpus):
        ids, (queries, lengths) = documents.ids, _new_points(fit, documents, counts)
    else:
        chosen = fit.ids if documents is None else documents
        several = isinstance(chosen, Iterable) and not isinstance(chosen, str)
        ids = [str(name) for name in (chosen if several else [chosen])]
        rows = pd.Index(fit.ids).get_indexer(ids)
        if (rows < 0).any():
            raise CitetopicsError(f"the fit has no document {ids[rows.argmin()]!r}")
        queries, lengths = points[rows], training.lengths[rows]
    asked, worded = np.flatnonzero(lengths), np.flatnonzero(training.lengths)
    if len(asked) < len(ids):
        warn(f"{len(ids) - len(asked):,} documents have no words, and so no similar documents")
    nearest, distances = nearest_rows(queries[asked], points[worded], number)
    query, rank = np.isfinite(distances).nonzero()
    found = worded[nearest[query, rank]]
    return pd.DataFrame(
        {
            "document": [ids[row] for row in asked[query]],
            "rank": rank + 1,
            "id": [fit.ids[row] for row in found],
            "title": [(fit.titles or fit.ids)[row] for row in found],
            "distance": distances[query, rank],
        }
    )


def points_of(fit: Fit, rows: np.ndarray, counts: sparse.csr_array | None) -> Points:
    """Of these rows of the fit, whose counts may be given."""
    if fit.left_out is None:
        roots = fit.by_document(fit.theta.mean_root(), np.sqrt(fit.cited_proportions))
    else:
        roots = np.sqrt(fit.left_out)
    words = None if counts is None else _tf_idf(counts, counts)
    return Points(roots[rows], words, fit.training.original_numbers[rows])


def _new_points(fit: Fit, new: Corpus, known: sparse.csr_array | None) -> tuple[Points, np.ndarray]:
    """Also the new documents' lengths."""
    with isolated():
        theta = fit.posterior_of(new, warns=True).theta().take(slice(len(new)))
        roots = theta.mean_root() if fit.left_out is None else np.sqrt(theta.mean())
    counts = fit.training.matched_counts(new)
    copies = fit.training.copies(new, counts)
    works = np.where(copies >= 0, fit.training.original_numbers[copies], -1)
    return Points(roots, None if known is None else _tf_idf(counts, known), works), counts.sum(1)


def _tf_idf(counts: sparse.csr_array, known: sparse.csr_array) -> sparse.csr_array:
    """(1 + log count) times the word's smoothed rarity among the `known` documents."""
    documents = np.count_nonzero(np.diff(known.indptr))
    rarity = 1 + np.log((1 + documents) / (1 + np.bincount(known.indices, None, known.shape[1])))
    values, rows = (1 + np.log(counts.data)) * rarity[counts.indices], graph.entry_rows(counts)
    norms = np.sqrt(np.bincount(rows, values**2, counts.shape[0]))
    return graph.with_values(counts, (values / norms[rows]).astype(np.float32))


def nearest_rows(queries: Points, points: Points, number: int) -> tuple[np.ndarray, np.ndarray]:
    """A block of queries at a time, so that no documents x documents matrix is ever held."""
    size, number = len(queries.works), min(number, len(points.works))
    nearest, distances = np.empty((size, number), int), np.empty((size, number))
    frequent = _frequent_words(points)
    (dense, rare), (dense_points, rare_points) = _split(queries, frequent), _split(points, frequent)
    by_word = None if rare_points is None else rare_points.T.tocsr()
    blocks = graph.row_blocks(size if number else 0, len(points.works), _CELLS)
    for rows in tracked(blocks, "similar documents"):
        block = dense[rows] @ dense_points.T
        if rare is not None:
            block += (rare[rows] @ by_word).toarray()
        block = 2 - 2 * block
        block[queries.works[rows, None] == points.works] = np.inf
        best = np.sort(block.argpartition(number - 1, axis=1)[:, :number])
        order = np.take_along_axis(block, best, 1).argsort(axis=1, kind="stable")
        nearest[rows] = np.take_along_axis(best, order, 1)
        distances[rows] = np.take_along_axis(block, nearest[rows], 1).clip(0)
    return nearest, distances


def _frequent_words(points: Points) -> np.ndarray:
    """A sparse product costs the square of a word's documents, so these are multiplied densely."""
    if points.words is None:
        return np.zeros(0, dtype=int)
    documents = np.bincount(points.words.indices, minlength=points.words.shape[1])
    return np.argsort(-documents, kind="stable")[:_DENSE_WORDS]


def _split(points: Points, frequent: np.ndarray) -> tuple[np.ndarray, sparse.csr_array | None]:
    """A dense and a sparse part, weighted so that their inner products add up to the similarity."""
    if points.words is None:
        return points.roots, None
    words = points.words * (1 - _TOPICS_PART) ** 0.5
    dense = np.hstack([points.roots * _TOPICS_PART**0.5, words[:, frequent].toarray()])
    return dense, graph.with_values(words, words.data * ~np.isin(words.indices, frequent))
