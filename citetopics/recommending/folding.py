"""New texts' topic proportions. A few are found in less time than torch takes to load."""

import numpy as np
from scipy import sparse, special

from citetopics.corpus import graph
from citetopics.corpus.corpus import Corpus
from citetopics.fitting.using.result import Fit
from citetopics.utils.isolation import isolated

#: Up to so many distinct words, over all the texts, need no kernel.
_FEW_ENTRIES = 1000
_SWEEPS, _MOVEMENT = 500, 1e-6


def proportions(fit: Fit, new: Corpus, counts: sparse.csr_array) -> np.ndarray:
    """`counts` are the new ones in the fit's vocabulary. -> (D, K)."""
    if not fit.is_hand_written or counts.nnz > _FEW_ENTRIES:
        with isolated():
            return fit.posterior_of(new).proportions()
    alpha = np.broadcast_to(fit.settings["alpha"], fit.num_topics)
    texts = (graph.row_range(counts, row, row + 1) for row in range(len(new)))
    return np.array([_one(fit.params["beta"][:, t.indices], t.data, alpha) for t in texts])


def _one(beta: np.ndarray, counts: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """Equations 6 and 8 without links, in turn. A test holds this equal to `Fit.infer`."""
    gamma = np.full(len(alpha), alpha.max() + max(counts.sum(), 1) / len(alpha))
    for _ in range(_SWEEPS):
        weights = np.exp(special.digamma(gamma))
        earlier, gamma = gamma, alpha + weights * (beta @ (counts / (weights @ beta)))
        if np.abs(gamma - earlier).sum() < _MOVEMENT:
            break
    return gamma / gamma.sum()
