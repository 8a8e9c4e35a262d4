"""Documents go by their key words in the results, which hold none of a corpus's own text."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfTransformer

import citetopics as ct


def key_words(corpus: ct.Corpus, ids: Iterable[str], number: int = 5) -> list[str]:
    """Each document's words with the highest TF-IDF."""
    weights = TfidfTransformer().fit_transform(corpus.counts)[pd.Index(corpus.ids).get_indexer(ids)]
    best = np.argsort(-weights.toarray(), axis=1, kind="stable")[:, :number]
    return [" ".join(words) for words in np.array(corpus.vocabulary)[best]]
