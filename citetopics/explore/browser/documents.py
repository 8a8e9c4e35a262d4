"""What the page says about each document, as columns, since there may be tens of thousands."""

from typing import Any

import numpy as np
import pandas as pd

from citetopics.explore.browser.metadata import describe_metadata
from citetopics.explore.browser.suggestions import suggestions
from citetopics.explore.similarity import nearest_rows
from citetopics.fitting.using.citations import citations
from citetopics.fitting.using.result import Fit
from citetopics.utils.display import truncated

_SIMILAR, _TOPICS = 8, 6
#: No real title is so long, but a column of texts may have been taken for the titles.
_TITLE = 1_000


def choose(fit: Fit, topics: list[dict[str, Any]], limit: int) -> np.ndarray:
    """Each topic's leading documents, then the most cited up to half the page, then at random."""
    size = len(fit.ids)
    if size <= limit:
        return np.arange(size)
    lists = [topic[kind] for topic in topics for kind in ("cited", "typical")]
    leading = sorted((rank, row) for listed in lists for rank, (row, _) in enumerate(listed))
    cited = citations(fit.training).sum(0)
    most = np.argsort(-cited, kind="stable")[: min(limit // 2, np.count_nonzero(cited))]
    first = np.array([row for _, row in leading], dtype=int)
    order = np.concatenate([first, most, np.random.default_rng(0).permutation(size)])
    return np.sort(pd.unique(order)[:limit])


def describe_documents(fit: Fit, rows: np.ndarray) -> dict[str, Any]:
    """Other documents appear by their place among `rows`."""
    ids, lengths = [fit.ids[row] for row in rows], fit.training.lengths[rows]
    columns = describe_metadata(fit.metadata.iloc[rows], ids) | {
        "ids": ids,
        "titles": [truncated(fit.titles[row], _TITLE) for row in rows] if fit.titles else None,
        "lengths": lengths.astype(int).tolist(),
        "mixtures": _mixtures(fit.proportions.to_numpy()[rows], lengths > 0),
        "similar": _similar(fit, rows),
    }
    if (links := citations(fit.training)).nnz:
        shown = links[rows][:, rows].sorted_indices()
        columns |= {
            "cites": [cited.tolist() for cited in np.split(shown.indices, shown.indptr[1:-1])],
            "numCites": np.diff(links.indptr)[rows].tolist(),
            "numCitedBy": np.bincount(links.indices, minlength=len(fit.ids))[rows].tolist(),
        }
    if fit.settings["links"]:
        columns["suggested"] = suggestions(fit, rows)
    return columns


def _mixtures(theta: np.ndarray, has_words: np.ndarray) -> list[list[int]]:
    """Topic, percentage, topic, percentage and so on."""
    main = np.argsort(-theta, axis=1, kind="stable")[:, :_TOPICS]
    percent = np.rint(100 * np.take_along_axis(theta, main, 1)).astype(int)
    shown = percent >= 2
    shown[:, 0] = True
    pairs = zip(np.stack([main, percent], -1), shown & has_words[:, None], strict=True)
    return [row[kept].ravel().tolist() for row, kept in pairs]


def _similar(fit: Fit, rows: np.ndarray) -> list[list[int]]:
    worded = np.flatnonzero(fit.training.lengths[rows])
    roots = fit.by_document(fit.theta.mean_root(), np.sqrt(fit.cited_proportions))
    roots = roots[rows[worded]].astype(np.float32)
    originals = fit.training.original_numbers[rows[worded]]
    found: list[list[int]] = [[] for _ in rows]
    nearest, distances = nearest_rows(roots, roots, originals, originals, _SIMILAR)
    for place, others, apart in zip(worded, nearest, distances, strict=True):
        found[place] = worded[others[np.isfinite(apart)]].tolist()
    return found
