"""A document's elements under a guide with several factors, each updated given the rest."""

from typing import Any

from numba import carray

from citetopics.inference.compiled.kernels import kernel, special
from citetopics.inference.compiled.kernels.multinomial import Array
from citetopics.inference.compiled.kernels.records import FACTOR, copy, part, pointer, reals

_SMALLEST_LOG = -120.0


@kernel
def visit(
    group: Any,
    matrix: tuple,
    row: int,
    element: int,
    table: Array,
    logs: Array,
    states: Array,
    work: Array,
    modes: tuple[bool, bool, bool, bool],
) -> float:
    """Returns their bound, and leaves their expected counts in `states`."""
    (held, keeps, collects, scored), (indptr, indices, counts) = modes, matrix
    factors = carray(pointer(group.factors), group.num_factors, FACTOR)
    size, bound = group.size, 0.0
    joint, q, before, after, spare, product = work[0], work[1], work[2], work[3], work[4], work[5]
    states[:] = 0.0
    for n in range(indptr[row + 1] - indptr[row]):
        key, count, low = indices[indptr[row] + n], counts[indptr[row] + n], 0
        key_logs = table[key]
        for s in range(size):
            joint[s] = logs[s] + key_logs[s]
        for factor in factors:
            copy(reals(factor.values, (element + n) * factor.step, factor.size), q[low:])
            low += factor.size
        for turn in range(0 if held else len(factors)):
            f, low = 0, 0
            while factors[f].turn != turn:
                f, low = f + 1, low + factors[f].size
            own = q[low : low + factors[f].size]
            outer = _outer_product(factors[:f], q, before, spare)
            inner = _outer_product(factors[f + 1 :], q[low + len(own) :], after, spare)
            _update(joint, before[:outer], after[:inner], own)
            if keeps and factors[f].step:
                copy(own, reals(factors[f].values, (element + n) * len(own), len(own)))
        _outer_product(factors, q, product, spare)
        for s in range(size):
            states[s] += count * product[s]
        if collects:
            key_counts = part(group.table_counts, key * group.width, size, table)
            for s in range(size):
                key_counts[s] += group.scale * count * product[s]
        if scored:
            term, low = 0.0, 0
            for factor in factors:
                low += factor.size
            for s in range(size):
                term += product[s] * joint[s]
            for c in range(low):
                term -= q[c] * special.log(q[c] if q[c] > 1e-300 else 1e-300)
            bound += count * term
    return bound


@kernel
def _outer_product(factors: Array, q: Array, out: Array, spare: Array) -> int:
    """Of these factors, whose probabilities lie end to end in `q`. Returns its size."""
    size, low, out[0] = 1, 0, 1.0
    for factor in factors:
        own = q[low : low + factor.size]
        copy(out[:size], spare)
        for a in range(size):
            row, weight = out[a * len(own) :], spare[a]
            for b in range(len(own)):
                row[b] = weight * own[b]
        size, low = size * len(own), low + len(own)
    return size


@kernel
def _update(joint: Array, before: Array, after: Array, own: Array) -> None:
    """own = the softmax of the joint logs, averaged over the factors before and after it."""
    own[:] = 0.0
    for a in range(len(before)):
        row, weight = joint[a * len(own) * len(after) :], before[a]
        if len(after) == 1:
            for b in range(len(own)):
                own[b] += weight * row[b]
            continue
        for b in range(len(own)):
            total, cells = 0.0, row[b * len(after) :]
            for c in range(len(after)):
                total += cells[c] * after[c]
            own[b] += weight * total
    top = own[0]
    for b in range(len(own)):
        top = own[b] if own[b] > top else top
    for b in range(len(own)):
        own[b] = special.exp(own[b] - top if own[b] - top > _SMALLEST_LOG else _SMALLEST_LOG)
    scale = 1 / own.sum()
    for b in range(len(own)):
        own[b] *= scale
