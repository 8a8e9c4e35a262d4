"""The twin of equations 6 to 8, for words and links together."""

import numpy as np

from citetopics.inference.kernels import special
from citetopics.inference.kernels.multinomial import (
    Array,
    Sparse,
    accumulate,
    exponentiate,
    log_normalisers,
)
from citetopics.inference.kernels.simd import kernel

#: A matrix, its table, where each visited row's ratios start, and the ratios.
Factor = tuple[Sparse, Array, Array, Array]


@kernel
def visit(
    documents: Array,
    rows: Array,
    words: Factor,
    links: Factor,
    alpha: float,
    gamma: Array,
    offsets: Array,
    sweeps: int,
    tolerance: float,
    scored: bool,
    weights: Array,
    first: int,
    last: int,
) -> float:
    """Update gamma for `documents[first:last]`, whose rows in the matrices are `rows`.

    `offsets` holds other factors' topic counts, or has no rows. A document stops early once a sweep
    moves its gamma by less than `tolerance` in all. If `scored`, returns the documents' bound
    without alpha's normaliser; with `sweeps` 0, gamma stays and phi is taken at its optimum.
    """
    size, width = gamma.shape[1], weights.shape[1]
    current, base, logs = np.ones(width), np.ones(width), np.zeros(width)
    sums = np.zeros(width, weights.dtype)
    bound = 0.0
    for j in range(first, last):
        d, row, weight = documents[j], rows[j], weights[j]
        word_ratios, link_ratios = words[3][words[2][j] :], links[3][links[2][j] :]
        for k in range(size):
            current[k] = gamma[d, k]
            base[k] = alpha + offsets[d, k] if len(offsets) else alpha
        for _ in range(max(sweeps, 1)):
            for k in range(width):
                logs[k] = special.digamma(current[k])
                sums[k] = 0.0
            exponentiate(logs, size, weight)
            accumulate(words[0], row, words[1], weight, word_ratios, sums)
            accumulate(links[0], row, links[1], weight, link_ratios, sums)
            if sweeps == 0:
                break
            moved = 0.0
            for k in range(width):
                moved += abs(base[k] + np.float64(weight[k]) * sums[k] - current[k])
            for k in range(width):
                current[k] = base[k] + np.float64(weight[k]) * sums[k]
            if moved < tolerance:
                break
        for k in range(size):
            gamma[d, k] = current[k]
        if not scored:
            continue

        bound += log_normalisers(words[0], row, word_ratios)
        bound += log_normalisers(links[0], row, link_ratios)
        concentration = current[:size].sum()
        bound -= special.lgamma(concentration)
        for k in range(width):  # Padding holds gamma = 1 and no counts, so it adds nothing.
            bound += special.lgamma(current[k]) - np.float64(weight[k]) * sums[k] * logs[k]
        if sweeps == 0:  # Otherwise gamma = base + counts, and the E[log theta] terms cancel.
            shift = special.digamma(concentration)
            for k in range(width):
                excess = base[k] + np.float64(weight[k]) * sums[k] - current[k]
                bound += excess * (special.digamma(current[k]) - shift)
    return bound


@kernel
def expected_log_theta(gamma: Array, out: Array) -> None:
    for d in range(len(gamma)):
        shift = special.digamma(gamma[d].sum())
        for k in range(gamma.shape[1]):
            out[d, k] = special.digamma(gamma[d, k]) - shift
