"""The E-step of a document: the twin of equations 6 to 8, for any model of table lookups.

In joint state j of its discrete sites, an element's probability is the product of its document's
weight for j and its key's row of a table. `records.py` says what the kernel is told.
"""

from typing import Any

import numpy as np
from numba import carray

from citetopics.inference.compiled.kernels import (
    factorised,
    inlined,
    kernel,
    special,
)
from citetopics.inference.compiled.kernels.logistic_normal import (
    ascend,
    expected_exponent,
    log_zeta,
)
from citetopics.inference.compiled.kernels.multinomial import (
    Array,
    accumulate,
    exponentiate,
    log_normalisers,
)
from citetopics.inference.compiled.kernels.records import (
    InnerLoop,
    cells_of,
    copy,
    integer,
    matrix_of,
    part,
    pointer,
    reals,
    table_of,
)

#: The rows of `work`. For each local cell: its parameters, its prior's, the log that the elements
#: see and their expected counts. For each state: its log weight, that as it was used, the elements'
#: sums, and their expected counts.
FIRST, SECOND, PRIOR, PRIOR_RATE, LOG, ADDED, WEIGHT, USED, SUMS, STATES, ROWS = range(11)


@kernel
def visit(
    documents: Array,
    groups: Array,
    sites: Array,
    inner: InnerLoop,
    kinds: tuple[Array, Array],
    work: Array,
    newton: Array | None,
    products: Array | None,
    bounds: Array,
    first: int,
    last: int,
) -> None:
    """Update `documents[first:last]`.

    Args:
        kinds: arrays of the types of the tables, and of the matrices' indices.
        newton, products: work space for logistic normals, and for guides of several factors. The
            code for one is not compiled if it is None.
        bounds: if scored, it gets each document's terms: a row for each group, and a last for its
            local sites, without what `Local.bound` adds.
    """
    added = _row(work, ADDED, 0, work.shape[1])
    for site in sites:  # Padding adds nothing to a bound, and has no part in a Newton step.
        for row in (FIRST, SECOND, PRIOR, PRIOR_RATE):
            _cells(work, row, site)[:] = 0.0 if site.precision and row != SECOND else 1.0
    for j in range(first, last):
        for site in sites:
            _load(site, documents[j], work)
        whole = np.nan
        for sweep in range(max(inner.sweeps, 1)):
            final = sweep >= inner.sweeps - 1
            scored = inner.gain > 0 or (final and inner.scored)
            for site in sites:
                if site.exposure:
                    _gamma_logs(site, work)
                elif not site.precision:
                    _dirichlet_logs(site, work, inner.sweeps == 0)
                elif newton is not None:
                    _normal_logs(site, work, newton, inner.sweeps == 0)
            added[:] = 0.0
            previous, whole, moved = whole, 0.0, 0.0
            for g in range(len(groups)):
                known = _weights_before(groups, g, j)
                moments = sweep == 0, final, scored, known
                bounds[g, j] = _elements(groups[g], j, inner, moments, kinds, work, products)
                whole += bounds[g, j]
            bounds[-1, j] = 0.0
            for site in sites:
                change = bound = rest = 0.0
                if site.exposure:
                    change, bound = _gamma(site, work, inner, scored)
                elif not site.precision:
                    change, bound = _dirichlet(site, work, inner, scored)
                elif newton is not None:
                    change, bound, rest = _normal(site, documents[j], work, newton, inner, scored)
                bounds[-1, j] += bound
                moved, whole = moved + change, whole + bound + rest + site.constant
            if moved < inner.movement or abs(whole - previous) <= inner.gain * abs(previous) != 0:
                break
        for site in sites:
            _store(site, documents[j], work)


@inlined
def _row(work: Array, row: int, start: int, size: int) -> Array:
    return reals(work.ctypes.data, row * work.shape[1] + start, size)


@inlined
def _cells(work: Array, row: int, site: Any) -> Array:
    """A local site's, padded to whole vectors."""
    return _row(work, row, site.start, (site.rows * site.size + 7) & -8)


@inlined
def _load(site: Any, d: int, work: Array) -> None:
    size, prior = site.rows * site.size, _cells(work, PRIOR, site)
    copy(reals(site.first, d * size, size), _cells(work, FIRST, site))
    copy(reals(site.prior, d * site.prior_step, size), prior)
    if site.second:
        copy(reals(site.second, d * size, size), _cells(work, SECOND, site))
    if site.exposure:
        copy(reals(site.prior_rate, d * site.prior_step, size), _cells(work, PRIOR_RATE, site))
    if site.offsets:
        offsets = reals(site.offsets, d * size, size)
        for c in range(size):
            prior[c] += offsets[c]


@inlined
def _store(site: Any, d: int, work: Array) -> None:
    size = site.rows * site.size
    copy(_row(work, FIRST, site.start, size), reals(site.first, d * size, size))
    if site.second:
        copy(_row(work, SECOND, site.start, size), reals(site.second, d * size, size))


@inlined
def _weights_before(groups: Array, g: int, j: int) -> int:
    """The address of the last group's weights if they are this one's too, as words' are links'."""
    last, group = groups[max(g - 1, 0)], groups[g]
    is_same = g > 0 and last.run == group.run >= 0 and last.size == group.size
    is_plain = not (last.shared or group.shared or last.even or last.num_factors)
    has_elements = integer(last.starts, j) < integer(last.starts, j + 1)
    return last.weights if is_same and is_plain and has_elements else 0


@inlined
def _elements(
    group: Any,
    j: int,
    inner: InnerLoop,
    moments: tuple[bool, bool, bool, int],
    kinds: tuple[Array, Array],
    work: Array,
    products: Array | None,
) -> float:
    """Add the expected counts of a document's elements to its cells, and return their bound."""
    (cold, final, scored, known), (like, index_like) = moments, kinds
    start, stop, width = integer(group.starts, j), integer(group.starts, j + 1), group.width
    if start == stop:
        return 0.0
    row, table, bound = integer(group.rows, j), table_of(group, like), 0.0
    matrix, logs = matrix_of(group, row, index_like), _state_logs(group, j, work)
    states = _row(work, STATES, 0, width)
    if group.even:
        bound = _held(group, matrix, row, logs, states)
    elif not group.num_factors:
        used, sums = (
            _row(work, USED, 0, width),
            part(_row(work, SUMS, 0, 0).ctypes.data, 0, width, like),
        )
        weights = part(group.weights, j * width, width, like)
        ratios = part(group.ratios, start, stop - start, like)
        if known:
            before = part(known, j * width, width, like)
            for s in range(width):
                weights[s], sums[s] = before[s], 0.0
        else:
            for s in range(width):
                used[s], sums[s] = logs[s], 0.0
            exponentiate(used, group.size, weights)
        accumulate(matrix, row, table, weights, ratios, sums, cold)
        for s in range(width):
            states[s] = np.float64(weights[s]) * sums[s]
        if scored:
            bound = log_normalisers(matrix, row, ratios)
            for s in range(width):
                bound += states[s] * (logs[s] - used[s])
    elif products is not None:
        modes = inner.held, inner.sweeps > 0, final and group.table_counts != 0, scored
        element = integer(group.firsts, j)
        bound = factorised.visit(group, matrix, row, element, table, logs, states, products, modes)
    _credit(group, j, states, work)
    return group.scale * bound


@inlined
def _state_logs(group: Any, j: int, work: Array) -> Array:
    """The log of the product of the document's lookups, in each state."""
    if group.run >= 0 and not group.shared:
        return _row(work, LOG, group.run, group.width)
    logs, cell_logs = _row(work, WEIGHT, 0, group.width), _row(work, LOG, 0, work.shape[1])
    logs[:] = 0.0
    if group.shared:
        shared = reals(group.shared, j * group.width, group.width)
        for s in range(group.width):
            logs[s] = special.log(shared[s] if shared[s] > 1e-300 else 1e-300)
    cells, powers = cells_of(group), reals(group.powers, 0, group.lookups)
    for lookup in range(group.lookups):
        for s in range(group.size):
            logs[s] += powers[lookup] * cell_logs[cells[lookup, s]]
    return logs


@inlined
def _credit(group: Any, j: int, states: Array, work: Array) -> None:
    if group.shared:
        copy(states, reals(group.states, j * group.width, group.width))
    if group.run >= 0:
        added = _row(work, ADDED, group.run, group.width)
        for s in range(group.width):
            added[s] += group.scale * states[s]
        return
    added = _row(work, ADDED, 0, work.shape[1])
    cells, powers = cells_of(group), reals(group.powers, 0, group.lookups)
    for lookup in range(group.lookups):
        for s in range(group.size):
            added[cells[lookup, s]] += group.scale * powers[lookup] * states[s]


@inlined
def _held(group: Any, matrix: tuple, row: int, logs: Array, states: Array) -> float:
    (indptr, indices, counts), q = matrix, reals(group.even, 0, group.size)
    key_bounds, length, bound = reals(group.key_bounds, 0, group.keys), 0.0, 0.0
    for n in range(indptr[row], indptr[row + 1]):
        length += counts[n]
        bound += counts[n] * key_bounds[indices[n]]
    states[:] = 0.0
    for s in range(group.size):
        states[s] = length * q[s]
    for s in range(group.size):
        bound += states[s] * logs[s]
    return bound


@inlined
def _dirichlet_logs(site: Any, work: Array, exact: bool) -> None:
    """E[log theta]. After an update a single row's normaliser cancels, so it may be left out."""
    gamma, logs = _cells(work, FIRST, site), _cells(work, LOG, site)
    for c in range(len(gamma)):
        logs[c] = special.digamma(gamma[c])
    for row in range(site.rows if exact or site.rows > 1 else 0):
        start = site.start + row * site.size
        shift = special.digamma(_row(work, FIRST, start, site.size).sum())
        own = _row(work, LOG, start, site.size)
        for c in range(site.size):
            own[c] -= shift


@inlined
def _dirichlet(site: Any, work: Array, inner: InnerLoop, scored: bool) -> tuple[float, float]:
    """Equation 8. Returns how far gamma moved, and the site's bound."""
    gamma, prior = _cells(work, FIRST, site), _cells(work, PRIOR, site)
    logs, added = _cells(work, LOG, site), _cells(work, ADDED, site)
    moved = bound = 0.0
    if inner.movement:
        for c in range(len(gamma)):
            moved += abs(prior[c] + added[c] - gamma[c])
    if inner.sweeps:
        for c in range(len(gamma)):
            gamma[c] = prior[c] + added[c]
    if scored:  # The logs are those that the elements saw. After an update, their terms cancel.
        for c in range(len(gamma)):
            bound += special.lgamma(gamma[c]) + (prior[c] - gamma[c]) * logs[c]
        for row in range(site.rows):
            bound -= special.lgamma(
                _row(work, FIRST, site.start + row * site.size, site.size).sum()
            )
    return moved, bound


@inlined
def _gamma_logs(site: Any, work: Array) -> None:
    shape, rate = _cells(work, FIRST, site), _cells(work, SECOND, site)
    logs = _cells(work, LOG, site)
    for c in range(len(shape)):
        logs[c] = special.digamma(shape[c]) - special.log(rate[c])


@inlined
def _gamma(site: Any, work: Array, inner: InnerLoop, scored: bool) -> tuple[float, float]:
    """As `_dirichlet`. The bound leaves out the Poisson's total rate, which `Rates` has."""
    shape, rate = _cells(work, FIRST, site), _cells(work, SECOND, site)
    a, b = _cells(work, PRIOR, site), _cells(work, PRIOR_RATE, site)
    logs, added = _cells(work, LOG, site), _cells(work, ADDED, site)
    exposure, moved, bound = reals(site.exposure, 0, len(shape)), 0.0, 0.0
    if inner.movement:
        for c in range(len(shape)):
            moved += abs(a[c] + added[c] - shape[c]) + abs((b[c] + exposure[c]) / rate[c] - 1)
    if inner.sweeps:
        for c in range(len(shape)):
            shape[c], rate[c] = a[c] + added[c], b[c] + exposure[c]
    if scored:
        for c in range(len(shape)):
            bound += special.lgamma(shape[c]) + (a[c] - shape[c]) * logs[c]
            bound += shape[c] * (1 - special.log(rate[c]) - b[c] / rate[c])
    return moved, bound


@inlined
def _normal_logs(site: Any, work: Array, newton: Array, exact: bool) -> None:
    lam, nu2, logs = _cells(work, FIRST, site), _cells(work, SECOND, site), _cells(work, LOG, site)
    spare = reals(newton.ctypes.data, site.scratch, len(lam))
    shift = log_zeta(lam, nu2, site.size, spare) if exact else 0.0
    for k in range(len(lam)):
        logs[k] = lam[k] - shift


@inlined
def _normal(
    site: Any, d: int, work: Array, newton: Array, inner: InnerLoop, scored: bool
) -> tuple[float, float, float]:
    """Newton steps. Returns how far they moved, the site's bound without E[log p(logits)], which
    needs only the documents' moments, and that term too if the stopping rule wants it."""
    lam, nu2, mu = _cells(work, FIRST, site), _cells(work, SECOND, site), _cells(work, PRIOR, site)
    logs, counts, size, width = (
        _cells(work, LOG, site),
        _cells(work, ADDED, site),
        site.size,
        len(lam),
    )
    precision = carray(pointer(site.precision), (size, width), np.float64)
    scratch = carray(pointer(newton.ctypes.data + 8 * site.scratch), (size + 6, width), np.float64)
    moved = bound = rest = 0.0
    if inner.sweeps:
        ascend(lam, nu2, counts, mu, precision, scratch[:5], scratch[5:])
    if inner.movement:
        old_lam, old_nu2 = reals(site.first, d * size, size), reals(site.second, d * size, size)
        for k in range(size):
            moved += abs(lam[k] - old_lam[k]) + abs(nu2[k] - old_nu2[k])
        _store(site, d, work)
    if scored:
        shift = log_zeta(lam, nu2, size, scratch[0])
        for k in range(width):
            bound += counts[k] * (lam[k] - shift - logs[k]) + special.log(nu2[k]) / 2
    if inner.gain:
        rest = expected_exponent(lam, nu2, mu, precision, scratch[3])
    return moved, bound, rest
