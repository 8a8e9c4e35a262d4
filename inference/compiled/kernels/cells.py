"""Moving numbers between a model's tables and the documents' kernel's rows of states.

A table's `counts` hold its expected counts over its `divisors`, if it has any, until
`tables.complete` multiplies.
"""

import numpy as np

from citetopics.inference.compiled.kernels import kernel, special
from citetopics.inference.compiled.kernels.multinomial import Array

#: `rows`, `column` and `offset`: document d in state j reads `rows[d, column[j]] + offset[j]`.
Places = tuple[Array, Array, Array]


@kernel
def look_up(documents: Array, places: Places, values: Array, power: float, product: Array) -> None:
    """Multiply each document's row by the cells that it reads."""
    rows, column, offset = places
    for j in range(len(documents)):
        row = rows[documents[j] if len(rows) > 1 else 0]
        for s in range(len(offset)):
            value = values[row[column[s]] + offset[s]]
            product[j, s] *= value if power == 1 else value**power


@kernel
def credit(
    documents: Array, places: Places, divisors: Array, power: float, states: Array, counts: Array
) -> None:
    """Add each document's expected counts to the cells that it read."""
    rows, column, offset = places
    for j in range(len(documents)):
        row = rows[documents[j] if len(rows) > 1 else 0]
        for s in range(len(offset)):
            cell = row[column[s]] + offset[s]
            counts[cell] += power * states[j, s] / (divisors[cell] if len(divisors) else 1)


@kernel
def gather(targets: Array, sources: Array, values: Array, power: float, product: Array) -> None:
    for n in range(len(targets)):
        value = values[sources[n]]
        product[targets[n]] *= value if power == 1 else value**power


@kernel
def fold(
    targets: Array, sources: Array, divisors: Array, power: float, gathered: Array, counts: Array
) -> None:
    """`gather` backwards, for the expected counts."""
    for n in range(len(targets)):
        cell = sources[n]
        counts[cell] += power * gathered[targets[n]] / (divisors[cell] if len(divisors) else 1)


@kernel
def weighted_logs(counts: Array, values: Array) -> float:
    """sum counts log values, over flat arrays whose padding holds zeros."""
    total = 0.0
    for c in range(len(values)):
        total += counts[c] * special.log(np.float64(values[c]) if values[c] > 0 else 1.0)
    return total


@kernel
def step_towards(
    concentration: Array, prior: Array, counts: Array, keep: float, add: float
) -> None:
    """For as many columns as `counts` has."""
    for v in range(len(counts)):
        base = prior[v if len(prior) > 1 else 0]
        for k in range(counts.shape[1]):
            concentration[v, k] = (
                keep * concentration[v, k] + (1 - keep) * base[k] + add * counts[v, k]
            )


@kernel
def geometric_means(concentration: Array, totals: Array, floor: float, values: Array) -> None:
    """exp E[log x] under Dirichlets, each a column. `totals` are the digammas of their sums."""
    least = np.log(floor)
    for v in range(len(values)):
        for k in range(values.shape[1]):
            log = special.digamma(concentration[v, k]) - totals[k]
            values[v, k] = special.exp(log if log > least else least) * (totals[k] < np.inf)


@kernel
def dirichlet_terms(concentration: Array, prior: Array, totals: Array) -> float:
    """Minus the KL divergence from the prior, but for the columns' and the prior's normalisers."""
    total = 0.0
    for v in range(len(concentration)):
        base = prior[v if len(prior) > 1 else 0]
        for k in range(len(totals)):
            log = special.digamma(concentration[v, k]) - totals[k]
            total += special.lgamma(concentration[v, k]) + (base[k] - concentration[v, k]) * log
    return total
