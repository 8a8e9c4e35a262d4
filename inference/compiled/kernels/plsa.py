"""The twin of equation 9, for the cited documents' words."""

import numpy as np

from citetopics.inference.compiled.kernels import kernel
from citetopics.inference.compiled.kernels.multinomial import (
    Array,
    Sparse,
    accumulate,
    log_normalisers,
)


@kernel
def visit(
    targets: Array,
    rows: Array,
    words: tuple[Sparse, Array, Array, Array],
    pi: Array,
    omega: Array,
    omega_counts: Array,
    link_counts: Array,
    pseudo_count: float,
    scale: Array,
    sweeps: int,
    scored: bool,
    weights: Array,
    topic_counts: Array,
    first: int,
    last: int,
) -> float:
    """Equation 9 for `targets[first:last]`. Their sums of xi go to `topic_counts`, and with
    `sweeps` above 0 to `omega_counts` too. If `scored`, returns their bound.

    `words` is the matrix, beta, where each document's ratios start, and the ratios.

    Between sweeps, a document's own column of Omega follows equation 12, from its words and the
    `link_counts` of the last pass, with each topic's normaliser held at 1 / `scale`.
    """
    width = weights.shape[1]
    sums = np.zeros(width, weights.dtype)
    bound = 0.0
    for j in range(first, last):
        d, row, weight, ratios = targets[j], rows[j], weights[j], words[3][words[2][j] :]
        for sweep in range(max(sweeps, 1)):
            if sweep:
                for k in range(width):
                    count = topic_counts[j, k] + max(link_counts[d, k], 0.0) + pseudo_count
                    omega[d, k] = count * scale[k] + (1e-25 if scale[k] > 0 else 0.0)
            mass = 0.0
            for k in range(width):
                mass += pi[k] * omega[d, k]
            for k in range(width):  # Normalised, since pi Omega beta can underflow in float32.
                weight[k] = pi[k] * omega[d, k] * (1 / mass)
                sums[k] = 0.0
            accumulate(words[0], row, words[1], weight, ratios, sums, sweep == 0)
            for k in range(width):
                topic_counts[j, k] = weight[k] * sums[k]
        if sweeps:
            for k in range(width):
                omega_counts[d, k] += topic_counts[j, k]
        if sweeps > 1:  # Adding the pass's counts of Omega to this leaves those of the links.
            for k in range(width):
                link_counts[d, k] = -topic_counts[j, k]
        if scored:
            bound += log_normalisers(words[0], row, ratios) + topic_counts[j].sum() * np.log(mass)
    return bound
