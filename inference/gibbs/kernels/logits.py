"""Draw each document's logits given its topic counts, under a normal prior."""

import math

import numpy as np

from citetopics.inference.compiled.kernels import kernel

#: Of a random walk, in standard deviations: the best in one dimension.
_STEP = 2.4


@kernel
def redraw(
    logits: np.ndarray,
    counts: np.ndarray,
    means: np.ndarray,
    precision: np.ndarray,
    generator: np.random.Generator,
) -> None:
    """A Metropolis step for each logit. Its size follows only the counts, so it is symmetric.

    Then a Gibbs step for a shift of them all, of which the counts say nothing.
    """
    size = logits.shape[1]
    pull, shares, sums = np.empty(size), np.empty(size), precision.sum(1)
    for document in range(len(logits)):
        own, seen = logits[document], counts[document]
        length, top = seen.sum(), own.max()
        for k in range(size):
            shares[k], pull[k] = math.exp(own[k] - top), 0.0
        for k in range(size):
            _add(pull, precision[k], own[k] - means[document, k])
        for k in range(size):
            curvature = precision[k, k] + seen[k] * (1 - seen[k] / max(length, 1e-300))
            step = _STEP * generator.standard_normal() / math.sqrt(curvature)
            before, shares[k] = shares[k], 0.0
            others, after = shares.sum(), math.exp(own[k] + step - top)
            gain = step * (seen[k] - pull[k] - step * precision[k, k] / 2)
            gain -= length * math.log((others + after) / (others + before))
            shares[k] = before
            if gain > -generator.standard_exponential():
                own[k], shares[k] = own[k] + step, after
                _add(pull, precision[k], step)
        own += (generator.standard_normal() * math.sqrt(sums.sum()) - pull.sum()) / sums.sum()


@kernel
def _add(total: np.ndarray, row: np.ndarray, times: float) -> None:
    for k in range(len(total)):
        total[k] += times * row[k]
