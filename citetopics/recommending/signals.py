"""The evidence that a new document cites a target: a few numbers for each pair.

Saved weights mean what they do only with these definitions, so a change here needs a new version
of the saved file.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from citetopics.corpus.corpus import Corpus
from citetopics.corpus.graph import row_blocks
from citetopics.fitting.using.result import Fit
from citetopics.recommending.dates import is_later
from citetopics.recommending.folding import proportions
from citetopics.recommending.index import Index
from citetopics.utils.progress import tracked

#: docs/results/recommender.md defines them.
SIGNALS = (
    *("topics", "text", "neighbours", "walk", "profile", "expanded"),
    *("times_cited", "never_cited", "references", "length"),
    *(
        "text_rank",
        "rare_words",
        "nearby",
        "field",
        "speciality",
        "subject_walk",
        "speciality_walk",
    ),
    *("cited_once", "profile_length", "crowding", "age", "recent"),
)
_CELLS = 2**19
_STEPS = 3
#: As a share of the average target's score. No one signal can then rule a target out.
_FLOOR = 0.1
#: Brings cosines to about the range of the logs, so that one prior suits every weight.
_COSINE_SCALE, _LATENT_SCALE = 10, 4


class Block(NamedTuple):
    """Some of the new documents."""

    rows: np.ndarray
    #: rows x words, weighted as the index's are.
    texts: sparse.csr_array
    #: rows x the first model's topics.
    theta: np.ndarray
    #: rows x training documents; 0 against itself.
    cosines: np.ndarray
    #: rows x targets: whether the target is the document itself.
    own: np.ndarray
    #: rows x targets: whether the target came out after the document.
    later: np.ndarray
    #: rows x targets x signals.
    signals: np.ndarray

    @property
    def wordless(self) -> np.ndarray:
        return np.diff(self.texts.indptr) == 0


def blocks(
    index: Index, fits: list[Fit], new: Corpus, dates: np.ndarray | None, *, by_text: bool = False
) -> Iterator[Block]:
    """Only the new documents' ids and words are read, never their links.

    Args:
        dates: of the new documents, in years. For a NaN, that of its copy in training serves.
        by_text: whether a training document with exactly the same words is the same document.
    """
    training = fits[0].training
    counts, targets = training.matched_counts(new), training.targets
    copies, originals = training.copies(new, counts), training.original_numbers
    thetas = [proportions(fit, new, counts) for fit in fits]
    for rows in tracked(row_blocks(len(new), max(index.texts.shape), _CELLS), "ranking"):
        texts = index.weighted(counts[rows])
        cosines = index.texts @ texts.T.toarray()
        same = originals[:, None] == np.where(copies[rows] >= 0, originals[copies[rows]], -1)
        if by_text:
            same |= (cosines > 1 - 1e-12) & (index.lengths[:, None] == counts[rows].sum(1))
        # A really new text has no place in the graph, so the weights must not come to rely on one.
        cosines[same] = 0
        found = _from_the_words(index, texts, cosines, same, targets)
        found |= _from_latent_spaces(index, texts, same, targets)
        written = np.full(len(rows), np.nan)
        if dates is not None:
            of_copy = np.where(same.any(0), index.dates[same.argmax(0)], np.nan)
            written = np.where(np.isnan(dates[rows]), of_copy, dates[rows])
        found |= _from_the_dates(index.dates[targets], written)
        tables = (f.topic_link_scores().T @ t[rows].T for f, t in zip(fits, thetas, strict=True))
        found["topics"] = np.mean([_log_ratio(table) for table in tables], axis=0)
        signals = np.stack(np.broadcast_arrays(*(found[name].T for name in SIGNALS)), -1)
        later = is_later(written, index.dates[targets])
        yield Block(rows, texts, thetas[0][rows], cosines.T, same[targets].T, later, signals)


def _from_the_words(
    index: Index,
    texts: sparse.csr_array,
    cosines: np.ndarray,
    same: np.ndarray,
    targets: np.ndarray,
) -> dict[str, np.ndarray]:
    """From training documents x new ones to targets x new ones, through sparse products alone."""
    near = cosines * cosines * cosines
    lengths = index.profile_lengths[:, None]
    profile = index.circle @ cosines / lengths
    # Relevance feedback: the best profiles lend the words that a short text happened not to use.
    best = np.where(same, 0, profile / profile.max(0).clip(1e-12)) ** 6
    query = index.texts.T @ (index.circle @ (best / lengths))
    query /= np.linalg.norm(query, axis=0).clip(1e-12)
    expanded = index.circle @ np.where(same, 0, index.texts @ query) / lengths
    return {
        "text": _COSINE_SCALE * cosines[targets],
        "neighbours": _log_ratio((near + index.links.T @ near)[targets]),
        "walk": _log_ratio(_walk(index, near)[targets]),
        "profile": _COSINE_SCALE * profile[targets],
        "expanded": _COSINE_SCALE * expanded[targets],
        "times_cited": np.log1p(index.times_cited[targets, None]),
        "never_cited": index.times_cited[targets, None] == 0,
        "references": np.log1p(index.references[targets, None]),
        "length": np.log1p(index.lengths[targets, None]),
        "text_rank": -np.log(
            pd.DataFrame(-cosines[targets].round(12)).rank(method="max").to_numpy()
        ),
        "rare_words": _COSINE_SCALE * index.rare_cosines(texts, same)[targets],
        "nearby": _COSINE_SCALE * (index.nearby(cosines) / index.nearby_lengths[:, None])[targets],
        "cited_once": index.times_cited[targets, None] == 1,
        "profile_length": np.log(lengths[targets].clip(1)),
    }


def _from_latent_spaces(
    index: Index, texts: sparse.csr_array, same: np.ndarray, targets: np.ndarray
) -> dict[str, np.ndarray]:
    field, subject, speciality = (space.cosines(texts, same) for space in index.spaces)
    return {
        "field": _LATENT_SCALE * field[1][targets],
        "speciality": _LATENT_SCALE * speciality[1][targets],
        "subject_walk": _log_ratio(_walk(index, subject[0].clip(0) ** 6)[targets]),
        "speciality_walk": _log_ratio(_walk(index, speciality[0].clip(0) ** 4)[targets]),
        "crowding": _LATENT_SCALE * index.crowding[targets, None],
    }


def _from_the_dates(cited: np.ndarray, citing: np.ndarray) -> dict[str, np.ndarray]:
    """An undated text is taken to be as new as the newest target, and an undated target usual."""
    known = cited[np.isfinite(cited)] if np.isfinite(cited).any() else np.zeros(1)
    age = (
        np.nan_to_num(citing, nan=known.max()) - np.nan_to_num(cited, nan=np.median(known))[:, None]
    )
    return {"age": np.log1p(age.clip(0)), "recent": np.exp(-age.clip(0))}


def _walk(index: Index, start: np.ndarray) -> np.ndarray:
    total = moved = start
    for _ in range(_STEPS):
        moved = index.step @ moved
        total = total + moved
    return total


def _log_ratio(scores: np.ndarray) -> np.ndarray:
    return np.log(scores / scores.mean(0).clip(1e-300) + _FLOOR)
