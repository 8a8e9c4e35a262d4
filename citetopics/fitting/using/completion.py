"""Document completion: see a share of each document's words, and predict the rest."""

import copy
import zlib

import numpy as np
from scipy import sparse

from citetopics.corpus import graph
from citetopics.corpus.corpus import Corpus
from citetopics.data.entries import Entries
from citetopics.fitting.using.result import Fit

#: NumPy draws without replacement only from fewer than so many.
_URN = 10**9


def split_words(
    counts: sparse.csr_array, share: float, seed: int
) -> tuple[sparse.csr_array, sparse.csr_array]:
    """The observed words and the others. A document's split depends only on it and the seed."""
    observed = np.zeros_like(counts.data)
    for low, high in zip(counts.indptr, counts.indptr[1:], strict=False):
        words, times = (part[low:high].astype(np.int64) for part in (counts.indices, counts.data))
        if high > low:
            generator = np.random.default_rng([seed, zlib.crc32(words.tobytes() + times.tobytes())])
            number = min(round(share * times.sum()), times.sum() - 1)
            if times.sum() < _URN:
                observed[low:high] = generator.multivariate_hypergeometric(times, number)
            else:  # Among so many, a coin for each word shows all but the same share.
                observed[low:high] = generator.binomial(times, share)
    return graph.with_values(counts, observed), graph.with_values(counts, counts.data - observed)


def completion_terms(
    fit: Fit, test: Corpus, share: float, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each document, the log probability of its hidden words, and their number."""
    observed, hidden = split_words(fit.training.matched_counts(test), share, seed)
    partial = copy.copy(test)
    partial.counts, partial.vocabulary = observed, None
    words = Entries.of(hidden)
    logs = (words.count * fit.posterior_of(partial).log_words(words)).where(words.count > 0, 0.0)
    return np.bincount(words.doc.numpy(), logs.numpy(), len(test)), hidden.sum(1)


def unigram_terms(fit: Fit, test: Corpus, share: float, seed: int) -> np.ndarray:
    """The same hidden words under their frequencies in training, each with half a use added."""
    hidden = split_words(fit.training.matched_counts(test), share, seed)[1]
    frequencies = fit.training.frequencies + 0.5
    return hidden @ np.log(frequencies / frequencies.sum())
