"""The twin of equation 2's normalisation. Its matrix products go to BLAS."""

import numpy as np

from citetopics.inference.compiled.kernels import kernel, special
from citetopics.inference.compiled.kernels.multinomial import Array, exponentiate


@kernel
def normalise(
    lambdas: Array, documents: Array, numbers: Array, log_theta: Array, topic_counts: Array
) -> float:
    """Turn each row from the link's evidence into softmax(evidence + E[log theta]).

    Row n belongs to `documents[n]` and stands for `numbers[n]` pairs. Adds it to that document's
    topic counts as many times, and returns the entropy of all those pairs' sides.
    """
    size = lambdas.shape[1]
    logs, weights = np.zeros(size + -size % 8), np.zeros(size + -size % 8)
    entropy = 0.0
    for n in range(len(lambdas)):
        d = documents[n]
        for k in range(size):
            logs[k] = lambdas[n, k] + log_theta[d, k]
        exponentiate(logs, size, weights)
        mass, mean_log = 0.0, 0.0
        for k in range(size):
            mass += weights[k]
            mean_log += weights[k] * logs[k]
        entropy += numbers[n] * (special.log(mass) - mean_log / mass)
        for k in range(size):
            lambdas[n, k] = weights[k] * (1 / mass)
            topic_counts[d, k] += numbers[n] * lambdas[n, k]
    return entropy


@kernel
def expected_log_theta(gamma: Array, out: Array) -> None:
    for d in range(len(gamma)):
        shift = special.digamma(gamma[d].sum())
        for k in range(gamma.shape[1]):
            out[d, k] = special.digamma(gamma[d, k]) - shift
