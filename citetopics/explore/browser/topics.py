"""What the page says about each topic. Documents appear as rows of the fit."""

from typing import Any

import numpy as np
import pandas as pd

from citetopics.fitting.using.result import Fit
from citetopics.fitting.using.topic_words import Names

_WORDS, _DOCUMENTS, _RELATED = 15, 10, 5
#: The share of a document that puts it on a topic's list, and the least citations worth listing.
_LISTED_SHARE, _LEAST_CITATIONS = 0.25, 0.5


def describe_topics(fit: Fit, names: Names) -> list[dict[str, Any]]:
    worded = fit.training.lengths > 0
    theta, weights = fit.proportions.to_numpy() * worded[:, None], fit.topic_weights()
    columns = {
        "label": fit.topic_labels(names),
        "weight": map(rounded, weights.weight),
        "likely": _words(fit, "probability", "probability"),
        "distinctive": _words(fit, "distinctive", "relevance"),
        "cited": _most_cited(fit),
        "documents": _reading_lists(theta, fit.training.lengths),
        "related": _related(theta),
    }
    if "stability" in weights:
        columns["stability"] = map(rounded, weights.stability)
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def rounded(value: float) -> float:
    return float(f"{value:.3g}")


def _words(fit: Fit, by: str, measure: str) -> list[list]:
    """Each word with what it is ranked by, so that the bars fall in order."""
    found: list[list] = [[] for _ in range(fit.num_topics)]
    if fit.has_topics:
        table = fit.top_words(_WORDS, by)
        table = table[table[measure] > 0]
        for topic, word, value in zip(table.topic, table.word, table[measure], strict=True):
            found[topic].append([word if fit.vocabulary else f"word {word}", rounded(value)])
    return found


def _most_cited(fit: Fit) -> list[list]:
    found: list[list] = [[] for _ in range(fit.num_topics)]
    if fit.settings["links"]:
        table = fit.most_cited(_DOCUMENTS)
        table = table[table.citations >= _LEAST_CITATIONS]
        rows = pd.Index(fit.ids).get_indexer(table.id).tolist()
        for topic, row, count in zip(table.topic, rows, table.citations, strict=True):
            found[topic].append([row, round(count, 1)])
    return found


def _reading_lists(theta: np.ndarray, lengths: np.ndarray) -> list[list[int]]:
    """The documents that are mainly about each topic, or at least a quarter, the most so first."""
    # A very short document is all one topic by chance, so it comes after the rest.
    is_short = lengths < (np.median(lengths[lengths > 0]) if lengths.any() else 0) / 4
    main, lists = theta.argmax(1), []
    for topic, share in enumerate(theta.T):
        rows = np.flatnonzero(((main == topic) | (share >= _LISTED_SHARE)) & (lengths > 0))
        percent = np.rint(100 * share[rows])
        lists.append(rows[np.lexsort((-lengths[rows], -percent, is_short[rows]))].tolist())
    return lists


def _related(theta: np.ndarray) -> list[list]:
    """The other topics' mean shares of the documents, each weighted by this topic's share of it."""
    overlap = theta.T @ theta
    shares = overlap / overlap.sum(1, keepdims=True).clip(1e-300) * (1 - np.eye(len(overlap)))
    best = np.argsort(-shares, axis=1, kind="stable")[:, :_RELATED].tolist()
    return [
        [[k, rounded(row[k])] for k in ks if row[k] > 0]
        for row, ks in zip(shares, best, strict=True)
    ]
