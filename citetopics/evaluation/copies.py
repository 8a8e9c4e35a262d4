"""Which test documents' texts a fit was trained on."""

import numpy as np
import pandas as pd
from scipy import sparse

from citetopics.corpus.corpus import Corpus
from citetopics.data.training import Training, summarise

#: Two texts with fewer distinct words may be alike by chance, as two titles often are.
_TELLING_WORDS = 10


def has_copy(training: Training, test: Corpus, counts: sparse.csr_array) -> np.ndarray:
    """The same document, or the same words under another id, as a duplicate record has.

    `counts` are the test's, in the training vocabulary.
    """
    lengths, fingerprints, _, digests = summarise(counts)
    known, new = [training.lengths, training.fingerprints], [lengths, fingerprints]
    if training.digests is not None:
        known, new = [*known, training.digests], [*new, digests]
    alike = pd.MultiIndex.from_arrays(new).isin(pd.MultiIndex.from_arrays(known))
    alike &= np.diff(counts.indptr) >= _TELLING_WORDS
    rows = training.copies(test, counts)
    # A document that training knew only as a target, without its text, has taught it no words.
    return alike | ((rows >= 0) & ((training.lengths[rows] > 0) | (lengths == 0)))
