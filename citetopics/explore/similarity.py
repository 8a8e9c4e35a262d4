"""Similar documents, by the expected Hellinger distance between their topic proportions."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from citetopics.corpus.corpus import Corpus
from citetopics.corpus.graph import row_blocks
from citetopics.errors import CitetopicsError, warn, whole_number
from citetopics.fitting.using.result import Fit, require_fit
from citetopics.utils.isolation import isolated
from citetopics.utils.progress import tracked

_CELLS = 2**22


def similar_documents(
    fit: Fit, documents: str | Iterable[str] | Corpus | None = None, number: int = 10
) -> pd.DataFrame:
    """The training documents nearest to each of some others, never itself or its copy.

    The distance is E[sum_k (sqrt(theta_ik) - sqrt(theta_jk))^2], which is
    2 - 2 sum_k E[sqrt(theta_ik)] E[sqrt(theta_jk)]. A document without words has no neighbours,
    and is nobody's.

    Args:
        documents: ids of training documents, or a corpus of new ones. By default, all in training.

    Returns:
        The `document`, and its neighbour's `rank`, `id`, `title` and `distance`.
    """
    require_fit(fit)
    training = fit.training
    roots = fit.by_document(fit.theta.mean_root(), np.sqrt(fit.cited_proportions))
    if isinstance(documents, Corpus):
        with isolated():
            theta = fit.posterior_of(documents, warns=True).theta()
            queries = theta.take(slice(len(documents))).mean_root()
        counts = training.matched_counts(documents)
        ids, rows, lengths = documents.ids, training.copies(documents, counts), counts.sum(1)
    else:
        chosen = fit.ids if documents is None else documents
        several = isinstance(chosen, Iterable) and not isinstance(chosen, str)
        ids = [str(name) for name in (chosen if several else [chosen])]
        rows = pd.Index(fit.ids).get_indexer(ids)
        if (rows < 0).any():
            raise CitetopicsError(f"the fit has no document {ids[rows.argmin()]!r}")
        queries, lengths = roots[rows], training.lengths[rows]
    originals, number = training.original_numbers, whole_number("number", number)
    asked, worded = np.flatnonzero(lengths), np.flatnonzero(training.lengths)
    if len(asked) < len(ids):
        warn(f"{len(ids) - len(asked):,} documents have no words, and so no similar documents")
    own = np.where(rows >= 0, originals[rows], -1)[asked]
    nearest, distances = nearest_rows(queries[asked], roots[worded], own, originals[worded], number)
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


def nearest_rows(
    queries: np.ndarray, roots: np.ndarray, own: np.ndarray, originals: np.ndarray, number: int
) -> tuple[np.ndarray, np.ndarray]:
    """A block of queries at a time, so that no documents x documents matrix is ever held."""
    number = min(number, len(roots))
    nearest, distances = np.empty((len(queries), number), int), np.empty((len(queries), number))
    blocks = row_blocks(len(queries) if number else 0, len(roots), _CELLS)
    for rows in tracked(blocks, "similar documents"):
        block = 2 - 2 * queries[rows] @ roots.T
        block[own[rows, None] == originals] = np.inf
        best = np.sort(block.argpartition(number - 1, axis=1)[:, :number])
        order = np.take_along_axis(block, best, 1).argsort(axis=1, kind="stable")
        nearest[rows] = np.take_along_axis(best, order, 1)
        distances[rows] = np.take_along_axis(block, nearest[rows], 1).clip(0)
    return nearest, distances
