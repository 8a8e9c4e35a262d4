"""A fit keeps neither counts nor text. This finds its documents again in their corpus."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from citetopics.corpus import graph
from citetopics.corpus.corpus import Corpus
from citetopics.data.training import Training, summarise
from citetopics.errors import CitetopicsError, warn


@dataclass(frozen=True)
class OwnWords:
    """With a row for each row of the fit that was asked for; empty where the corpus lacks it."""

    counts: sparse.csr_array  #: in the fit's vocabulary
    texts: list[str] | None


def own_words(training: Training, corpus: Corpus, rows: np.ndarray) -> OwnWords:
    """A document is found by its id, and must have the words that it was fitted with. The corpus
    may hold more, as when the fit is of a pruned or split part of it."""
    if not isinstance(corpus, Corpus):
        raise CitetopicsError(
            f"corpus must be the Corpus that was fitted, not a {type(corpus).__name__}: "
            "read its files again with read_corpus"
        )
    places = pd.Series(np.arange(len(corpus)), corpus.originals)
    names = [training.corpus.originals[row] for row in rows]
    places = places[~places.index.duplicated()].reindex(names, fill_value=-1).to_numpy()
    part = corpus.without_links().take(places.clip(0), names)
    counts = training.matched_counts(part)
    lengths, fingerprints, *_ = summarise(counts)
    is_same = (lengths == training.lengths[rows]) & (fingerprints == training.fingerprints[rows])
    found, worded = (places >= 0) & is_same, training.lengths[rows] > 0
    if (lost := worded & ~found).any():
        first = int(lost.argmax())
        fault = f"{names[first]!r} {'has other words' if places[first] >= 0 else 'is missing'}"
        if lost.sum() == worded.sum():
            raise CitetopicsError(
                f"the corpus is not the one that was fitted ({fault}, and so on): "
                "read the same files in the same way"
            )
        warn(
            f"the corpus lacks {lost.sum():,} of {worded.sum():,} fitted documents, or has them "
            f"with other words ({fault}), so these go by their topics alone"
        )
    texts = part.texts and [text * bool(has) for text, has in zip(part.texts, found, strict=True)]
    return OwnWords(graph.keep_rows(counts, found), texts)
