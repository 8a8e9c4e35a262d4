"""The twin of the CTM's Newton steps. Arrays are padded to whole vectors."""

import numpy as np

from citetopics.inference.cavi.factors.logistic_normal import HALVINGS
from citetopics.inference.compiled.kernels import kernel, special
from citetopics.inference.compiled.kernels.multinomial import Array


@kernel
def _dot(a: Array, b: Array, size: int) -> float:
    """Rounds `size` up to whole vectors, so one side must be zero beyond it."""
    result = 0.0
    for k in range((size + 7) & -8):
        result += a[k] * b[k]
    return result


@kernel
def log_zeta(lam: Array, nu2: Array, size: int, p: Array) -> float:
    """log sum_k exp(lambda_k + nu2_k / 2), leaving the softmax in `p`."""
    top = lam[0] + nu2[0] / 2
    for k in range(1, size):
        top = max(top, lam[k] + nu2[k] / 2)
    for k in range(len(p)):
        shifted = lam[k] + nu2[k] / 2 - top if k < size else 0.0
        p[k] = special.exp(shifted if shifted > -600.0 else -600.0) * (k < size)
    mass = p.sum()
    for k in range(len(p)):
        p[k] *= 1 / mass
    return top + special.log(mass)


@kernel
def _newton_step(
    precision: Array, p: Array, length: float, gradient: Array, factor: Array, step: Array
) -> None:
    """Solve (precision + N (diag p - p p^T)) step = gradient, by Cholesky's factorisation.

    `factor` holds the part below the diagonal, and in its last row 1 / the diagonal.
    """
    size = len(precision)
    factor[:] = 0.0
    step[:] = 0.0
    for j in range(size):
        pivot = precision[j, j] + length * p[j] * (1 - p[j])
        factor[size, j] = inverse = 1 / np.sqrt(pivot - _dot(factor[j], factor[j], j))
        for i in range(j + 1, size):
            cell = precision[j, i] - length * p[j] * p[i]
            factor[i, j] = (cell - _dot(factor[i], factor[j], j)) * inverse
        step[j] = (gradient[j] - _dot(factor[j], step, j)) * inverse
    for j in range(size - 1, -1, -1):
        step[j] = solved = step[j] * factor[size, j]
        for i in range(j):
            step[i] -= factor[j, i] * solved


@kernel
def ascend(
    lam: Array, nu2: Array, counts: Array, mu: Array, precision: Array, work: Array, factor: Array
) -> None:
    """`update_lambda` and then `update_nu2`, for one document."""
    size, width = precision.shape
    p, pull, step, trial, trial_p = work[0], work[1], work[2], work[3], work[4]
    length = counts.sum()
    before = log_zeta(lam, nu2, size, p)
    rounding = 1e-13 * (length * (1 + abs(before)) + size)

    for k in range(width):
        trial[k] = lam[k] - mu[k]
    for k in range(size):
        pull[k] = counts[k] - _dot(precision[k], trial, size)
    for k in range(width):
        trial[k] = pull[k] - length * p[k]
    _newton_step(precision, p, length, trial, factor, step)
    slope, curve = _dot(pull, step, size), 0.0
    for k in range(size):
        curve += step[k] * _dot(precision[k], step, size)
    for halving in range(HALVINGS):
        t = 0.5**halving
        for k in range(width):
            trial[k] = lam[k] + t * step[k]
        moved = log_zeta(trial, nu2, size, trial_p)
        if t * slope - t * t * curve / 2 - length * (moved - before) >= -rounding:
            for k in range(width):
                lam[k], p[k] = trial[k], trial_p[k]
            before = moved
            break

    for k in range(size):
        pull[k] = precision[k, k]
    for k in range(size):
        curvature = pull[k] + length * p[k]
        step[k] = -special.log(nu2[k] * curvature) / (1 + length * p[k] * nu2[k] / (2 * curvature))
    for halving in range(HALVINGS):
        t, gain = 0.5**halving, 0.0
        for k in range(width):
            trial[k] = nu2[k] * special.exp(t * step[k])
        for k in range(width):
            gain += (t * step[k] - pull[k] * (trial[k] - nu2[k])) / 2
        if gain - length * (log_zeta(lam, trial, size, trial_p) - before) >= -rounding:
            for k in range(width):
                nu2[k] = trial[k]
            break


@kernel
def expected_exponent(lam: Array, nu2: Array, mu: Array, precision: Array, spare: Array) -> float:
    """E[log p(logits)] without its normaliser."""
    total = 0.0
    for k in range(len(lam)):
        spare[k] = lam[k] - mu[k]
    for k in range(len(precision)):
        total -= spare[k] * _dot(precision[k], spare, len(precision)) + precision[k, k] * nu2[k]
    return total / 2
