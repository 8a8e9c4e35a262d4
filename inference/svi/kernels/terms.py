"""A group's term of the bound and its gradients, one element at a time.

`logs` has every table's E[log], end to end, and `first` and `strides` are as `compiled/places.py`
has them, with the lookups that vary along the inner site first. A state's score is the sum of its
lookups' logs, and an element adds

    weight * (sum over states of q * score, plus the entropy of q).

The gradient for a cell of `logs` is thus its expected count. These give the gradients of the loss,
which is minus the term.
"""

import math
from typing import Any

import numpy as np
from numba import uint64

from citetopics.inference.compiled.kernels import compiler, special
from citetopics.inference.compiled.kernels import runs as lanes
from citetopics.inference.compiled.kernels.runs import LANES, first_of, load, prefetch_run

# They allocate nothing, and would spend much of their time counting references to arrays.
_OPTIONS = {"nogil": True, "_nrt": False, "fastmath": {"reassoc", "contract", "nsz"}}
_kernel, _inlined = compiler(**_OPTIONS), compiler(**_OPTIONS, forceinline=True)
_LEAST_LOG, _LEAST_SUM = -700.0, 1e-250
#: The elements whose exponentials are taken in one loop.
BLOCK = 32


@_inlined
def _fetch(table: np.ndarray, first: np.ndarray, element: int, lookup: int, size: int) -> None:
    prefetch_run(table, uint64(first[min(element + 2, len(first) - 1), 0, lookup]), size)


@_inlined
def _scores(
    logs: np.ndarray, first: np.ndarray, strides: np.ndarray, size: int, out: np.ndarray
) -> None:
    for outer in range(len(first)):
        at, fixed = uint64(outer * size), 0.0
        for lookup in range(first.shape[1]):
            fixed += 0.0 if strides[outer, lookup] else logs[first[outer, lookup]]
        for k in range(uint64(size)):
            out[at + k] = fixed
        for lookup in range(first.shape[1]):
            start = uint64(first[outer, lookup])
            for k in range(uint64(size * strides[outer, lookup])):
                out[at + k] += logs[start + k]


@_inlined
def _subtract(
    gradient: np.ndarray,
    first: np.ndarray,
    strides: np.ndarray,
    size: int,
    q: np.ndarray,
    weight: float,
) -> None:
    for outer in range(len(first)):
        at = uint64(outer * size)
        for lookup in range(first.shape[1]):
            start = uint64(first[outer, lookup])
            if strides[outer, lookup]:
                for k in range(uint64(size)):
                    gradient[start + k] -= weight * q[at + k]
            else:
                gradient[start] -= weight * _sum(q, at, size)


@_inlined
def _sum(values: np.ndarray, at: int, size: int) -> float:
    total = 0.0
    for k in range(uint64(size)):
        total += values[uint64(at) + k]
    return total


@_inlined
def _softmax(logits: np.ndarray, size: int, out: np.ndarray) -> float:
    """Returns the log of the normaliser."""
    largest = np.int64(-(2**63))
    for k in range(uint64(size)):  # As ordered integers, since a maximum of floats stays scalar.
        bits = np.float64(logits[k]).view(np.int64)
        largest = max(largest, bits ^ ((bits >> 63) & (2**63 - 1)))
    top = np.int64(largest ^ ((largest >> 63) & (2**63 - 1))).view(np.float64)
    for k in range(uint64(size)):
        shifted = logits[k] - top
        out[k] = special.exp(_LEAST_LOG if shifted < _LEAST_LOG else shifted)
    total = _sum(out, 0, size)
    for k in range(uint64(size)):
        out[k] *= 1 / total
    return top + math.log(total)


@_kernel
def best_by_products(
    tables: np.ndarray,
    first: np.ndarray,
    strides: np.ndarray,
    weights: np.ndarray,
    size: int,
    gradient: np.ndarray,
    room: np.ndarray,
    runs: tuple,
) -> float:
    """With q at its optimum, from `tables`, the exponentials of the logs. NaN if those underflow.

    `runs` has an item for each lookup that varies along the inner site.
    """
    total, fixed, sums = 0.0, room[0], room[1]
    for element in range(len(weights)):
        _fetch(tables, first, element, len(runs) - 1, size)
        _fetch(gradient, first, element, len(runs) - 1, size)
        own, normaliser = first[element], 0.0
        for outer in range(len(own)):
            fixed[outer] = 1.0
            for lookup in range(len(runs), own.shape[1]):
                fixed[outer] *= tables[own[outer, lookup]]
            sums[outer] = fixed[outer] * lanes.sum_of_products(tables, own[outer], runs, 0, size)
            normaliser += sums[outer]
        if not _LEAST_SUM < normaliser < math.inf:
            return math.nan
        total += weights[element] * special.log(normaliser)
        ratio = -weights[element] / normaliser
        for outer in range(len(own)):
            for k in range(0, size, LANES):
                products = first_of(lanes.product_at(tables, own[outer], runs, k), size - k)
                lanes.add_to_runs(gradient, own[outer], runs, k, products * (ratio * fixed[outer]))
            for lookup in range(len(runs), own.shape[1]):
                gradient[own[outer, lookup]] += ratio * sums[outer]
    return total


@_kernel
def best_by_logs(
    logs: np.ndarray,
    first: np.ndarray,
    strides: np.ndarray,
    weights: np.ndarray,
    size: int,
    gradient: np.ndarray,
    room: np.ndarray,
) -> float:
    """The same from the logs, which is slower and cannot underflow."""
    total, scores, q = 0.0, room[0], room[1]
    for element in range(len(weights)):
        _scores(logs, first[element], strides, size, scores)
        total += weights[element] * _softmax(scores, first.shape[1] * size, q)
        _subtract(gradient, first[element], strides, size, q, weights[element])
    return total


@_inlined
def _gains(
    logs: np.ndarray, first: np.ndarray, runs: tuple, k: int, logits: np.ndarray, at: int
) -> Any:
    """A vector of states' scores less their logits, without the lookups that do not vary."""
    gains = load(logs, first[0] + uint64(k)) - load(logits, at + k)
    for run in range(1, len(runs)):
        gains = gains + load(logs, first[run] + uint64(k))
    return gains


@_kernel
def at_joint_logits(
    logs: np.ndarray,
    first: np.ndarray,
    strides: np.ndarray,
    weights: np.ndarray,
    size: int,
    gradient: np.ndarray,
    room: np.ndarray,
    logits: tuple,
    slopes: tuple,
    runs: tuple,
) -> float:
    """As `at_logits`, in the usual case of one factor with a row for each element.

    NaN if a row's exponentials are out of range, since it does not subtract their largest.
    """
    total, states, fixed, shares = 0.0, first.shape[1] * size, room[0], room[1]
    raw, exponentials, slope = room[2], room[3], room[4]
    for low in range(0, len(weights), BLOCK):
        number = min(BLOCK, len(weights) - low)
        given = logits[0][low : low + number].flat
        for cell in range(uint64(number * states)):
            raw[cell] = given[cell]
        for cell in range(uint64(number * states)):
            exponentials[cell] = special.exp(min(max(raw[cell], _LEAST_LOG), -_LEAST_LOG))
        for element in range(low, low + number):
            _fetch(logs, first, element, len(runs) - 1, size)
            _fetch(gradient, first, element, len(runs) - 1, size)
            own, normaliser, mean = first[element], 0.0, 0.0
            for outer in range(len(own)):
                at, fixed[outer] = (element - low) * states + outer * size, 0.0
                for lookup in range(len(runs), own.shape[1]):
                    fixed[outer] += logs[own[outer, lookup]]
                sums = gains = first_of(load(raw, 0), 0)
                for k in range(0, size, LANES):
                    some = first_of(load(exponentials, at + k), size - k)
                    sums = sums + some
                    gains = gains + first_of(
                        some * _gains(logs, own[outer], runs, k, raw, at), size - k
                    )
                shares[outer] = lanes.total(sums)
                normaliser += shares[outer]
                mean += lanes.total(gains) + shares[outer] * fixed[outer]
            if not _LEAST_SUM < normaliser < 1 / _LEAST_SUM:
                return math.nan
            mean, ratio = mean / normaliser, -weights[element] / normaliser
            total += weights[element] * (mean + special.log(normaliser))
            for outer in range(len(own)):
                at = (element - low) * states + outer * size
                for k in range(0, size, LANES):
                    counts = first_of(load(exponentials, at + k), size - k) * ratio
                    gains = _gains(logs, own[outer], runs, k, raw, at) + (fixed[outer] - mean)
                    lanes.store(slope, at + k, counts * gains)
                    lanes.add_to_runs(gradient, own[outer], runs, k, counts)
                for lookup in range(len(runs), own.shape[1]):
                    gradient[own[outer, lookup]] += ratio * shares[outer]
        if len(slopes[0]) == len(weights):
            wanted = slopes[0][low : low + number].flat
            for cell in range(uint64(number * states)):
                wanted[cell] = slope[cell]
    return total


@_inlined
def _joint(factors: np.ndarray, logits: tuple, q: np.ndarray) -> None:
    """The outer product of the factors, built from the last and largest backwards."""
    length = uint64(logits[len(logits) - 1].shape[1])
    for state in range(length):
        q[state] = factors[len(logits) - 1, state]
    for number in range(len(logits) - 2, -1, -1):
        for value in range(logits[number].shape[1] - 1, -1, -1):
            for state in range(length):
                q[uint64(value) * length + state] = factors[number, value] * q[state]
        length *= uint64(logits[number].shape[1])


@_kernel
def at_logits(
    logs: np.ndarray,
    first: np.ndarray,
    strides: np.ndarray,
    weights: np.ndarray,
    size: int,
    gradient: np.ndarray,
    room: np.ndarray,
    logits: tuple,
    slopes: tuple,
) -> float:
    """With q as the product of the softmaxes of `logits`, whose gradients go into `slopes`.

    Any of those may have a single row, which serves every element.
    """
    total, states, last = 0.0, first.shape[1] * size, 0
    for lookup in range(first.shape[2]):
        last = lookup if strides[0, lookup] else last
    scores, q, shares, normalisers, factors = room[0], room[1], room[2], room[3], room[4:]
    for element in range(len(weights)):
        _fetch(logs, first, element, last, size)
        _fetch(gradient, first, element, last, size)
        for number in range(len(logits)):
            own = logits[number][min(element, len(logits[number]) - 1)]
            normalisers[number] = _softmax(own, len(own), factors[number])
        _joint(factors, logits, q)
        _subtract(gradient, first[element], strides, size, q, weights[element])
        _scores(logs, first[element], strides, size, scores)
        for state in range(uint64(states)):
            scores[state] *= q[state]
        expected, after = _sum(scores, 0, states), states
        total += weights[element] * expected
        for number in range(len(logits)):
            own, factor = logits[number][min(element, len(logits[number]) - 1)], factors[number]
            values, normaliser, entropy = uint64(len(own)), normalisers[number], 0.0
            after //= len(own)
            for value in range(values):
                entropy += factor[value] * (normaliser - own[value])
            total += weights[element] * entropy
            for value in range(values):
                shares[value] = factor[value] * (expected + entropy + own[value] - normaliser)
            for start in range(0, states, len(own) * after):
                if after == 1:
                    for value in range(values):
                        shares[value] -= scores[uint64(start) + value]
                else:
                    for value in range(len(own)):
                        shares[value] -= _sum(scores, start + value * after, after)
            slope = slopes[number][min(element, len(slopes[number]) - 1)]
            for value in range(values):
                slope[value] = weights[element] * shares[value]
    return total
