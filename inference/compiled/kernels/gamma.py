"""Tables of Gamma draws that documents share. Only the first `size` columns are not padding."""

import numpy as np

from citetopics.inference.compiled.kernels import kernel, special
from citetopics.inference.compiled.kernels.multinomial import Array


@kernel
def geometric_means(
    shape: Array, rate: Array, size: int, floor: float, logs: Array, values: Array
) -> None:
    """E[log x], and its exponential."""
    least = np.log(floor)
    for v in range(len(values)):
        for k in range(values.shape[1]):
            logs[v, k] = special.digamma(shape[v, k]) - special.log(rate[v, k])
        for k in range(values.shape[1]):
            values[v, k] = special.exp(logs[v, k] if logs[v, k] > least else least) * (k < size)


@kernel
def terms(shape: Array, rate: Array, logs: Array, prior_shape: Array, prior_rate: Array) -> float:
    """Minus the KL divergence from the prior, but for its normaliser. A prior may have one row."""
    total = 0.0
    for v in range(len(shape)):
        a = prior_shape[v if len(prior_shape) > 1 else 0]
        b = prior_rate[v if len(prior_rate) > 1 else 0]
        for k in range(shape.shape[1]):
            s, r = shape[v, k], rate[v, k]
            total += special.lgamma(s) + (a[k] - s) * logs[v, k]
            total += s * (1 - special.log(r) - b[k] / r)
    return total
