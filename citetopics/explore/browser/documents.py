"""What the page says about each document, as columns, since there may be tens of thousands."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from citetopics.corpus.corpus import Corpus
from citetopics.explore.browser.metadata import describe_metadata
from citetopics.explore.browser.suggestions import suggestions
from citetopics.explore.browser.texts import describe_texts
from citetopics.explore.own_words import OwnWords, own_words
from citetopics.explore.similarity import nearest_rows, points_of
from citetopics.fitting.using.citations import citations
from citetopics.fitting.using.result import Fit
from citetopics.utils.display import truncated

#: A tie lists the documents that are a tenth about a topic, and no more than ten can be.
_SIMILAR, _TOPICS, _LEADING = 8, 10, 10
#: No real title is so long, but a column of texts may have been taken for the titles.
_TITLE = 1_000


def is_outside(fit: Fit) -> np.ndarray:
    """Which rows are works that the collection only cites."""
    return np.array([name in fit.training.corpus.outside for name in fit.ids])


def choose(fit: Fit, topics: list[dict[str, Any]], limit: int) -> np.ndarray:
    """Each topic's leading documents, then the most cited up to half the page, then at random,
    where the collection's own documents come before outside works."""
    size = len(fit.ids)
    if size <= limit:
        return np.arange(size)
    lists = [[row for row, _ in topic["cited"]] for topic in topics]
    lists += [topic["documents"][:_LEADING] for topic in topics]
    leading = sorted((rank, row) for listed in lists for rank, row in enumerate(listed))
    cited = citations(fit.training).sum(0)
    most = np.argsort(-cited, kind="stable")[: min(limit // 2, np.count_nonzero(cited))]
    first = np.array([row for _, row in leading], dtype=int)
    rest = np.random.default_rng(0).permutation(size)
    order = np.concatenate([first, most, rest[np.argsort(is_outside(fit)[rest], kind="stable")]])
    return np.sort(pd.unique(order)[:limit])


def describe_documents(fit: Fit, rows: np.ndarray, corpus: Corpus | None) -> dict[str, Any]:
    """Other documents appear by their place among `rows`."""
    ids, lengths = [fit.ids[row] for row in rows], fit.training.lengths[rows]
    own = None if corpus is None else own_words(fit.training, corpus, rows)
    outside = is_outside(fit)
    titles = [truncated(fit.titles[row], _TITLE) for row in rows] if fit.titles else None
    columns = describe_metadata(fit.metadata.iloc[rows], ids, titles) | {
        "ids": ids,
        "titles": titles,
        "outside": np.flatnonzero(outside[rows]).tolist(),
        "lengths": lengths.astype(int).tolist(),
        "mixtures": _mixtures(fit.proportions.to_numpy()[rows], lengths > 0),
        "similar": _similar(fit, rows, own),
        "similarByWords": own is not None,
    }
    if own is not None:
        columns |= describe_texts(fit, rows, own)
    if (links := citations(fit.training)).nnz:
        shown = links[rows][:, rows].sorted_indices()
        columns |= {
            "cites": [cited.tolist() for cited in np.split(shown.indices, shown.indptr[1:-1])],
            "numCites": (links.sign() @ (~outside).astype(int))[rows].tolist(),
            "numCitesOutside": (links.sign() @ outside.astype(int))[rows].tolist(),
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


def _similar(fit: Fit, rows: np.ndarray, own: OwnWords | None) -> list[list[int]]:
    worded = np.flatnonzero(fit.training.lengths[rows])
    points = points_of(fit, rows, None if own is None else own.counts)[worded]
    points = replace(points, roots=points.roots.astype(np.float32))
    found: list[list[int]] = [[] for _ in rows]
    for place, others, apart in zip(worded, *nearest_rows(points, points, _SIMILAR), strict=True):
        found[place] = worded[others[np.isfinite(apart)]].tolist()
    return found
