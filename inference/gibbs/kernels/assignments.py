"""Draw each token's discrete sites given all the others. `gibbs/layout.py` describes the arrays.

Without the token's own counts, a lookup has the probability (count + prior) / (the row's total),
and the chance of a state is the product over its lookups.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from citetopics.inference.compiled.kernels.runs import (
    inlined,
    kernel,
    prefetch_run,
    sum_of_products,
)

#: A search passes over so many values at once.
_STRETCH = 16
_TINY, _CANCELLED = 1e-300, 1e-6


class Places(NamedTuple):
    """A factor is a lookup's cell or its row. With the inner site at k, it is at
    `first[element, outer, factor] + k * strides[outer, factor]`.

    For `sweep_any`, each lookup's cell is followed by its row. The other kernels have the factors
    that vary with k first, as n cells and n - 1 rows, and then as many other cells as other rows.

    Attributes:
        gains: what a token adds to each factor's count; 0 where the table is not integrated out.
        powers: the weight of each cell's lookup, and 0 for a row.
        elements: each token's.
        size: the inner site's number of values.
        runs: an item for each factor that varies. A kernel is compiled for its length.
    """

    first: np.ndarray
    strides: np.ndarray
    gains: np.ndarray
    powers: np.ndarray
    elements: np.ndarray
    size: int
    runs: tuple[int, ...]


class State(NamedTuple):
    """`tokens` has each one's outer and inner value, and `uniforms` one or two numbers for each."""

    store: np.ndarray
    totals: np.ndarray
    tokens: np.ndarray
    uniforms: np.ndarray
    #: Room for two numbers for each joint state.
    weights: np.ndarray
    sums: np.ndarray


@inlined
def _add_to_row(state: State, place: int, change: float) -> None:
    state.totals[place] += change
    state.store[place] = 1.0 / max(state.totals[place], _TINY)


@inlined
def _add_to_runs(
    state: State, first: np.ndarray, gains: np.ndarray, runs: tuple, k: int, sign: float
) -> None:
    for factor in range(len(runs)):
        place = uint64(first[factor]) + uint64(k)
        if factor <= len(runs) // 2:
            state.store[place] += sign * gains[factor]
        else:
            _add_to_row(state, place, sign * gains[factor])


@inlined
def _add_to_others(
    state: State, first: np.ndarray, gains: np.ndarray, runs: tuple, sign: float
) -> None:
    number = uint64((len(first) - len(runs)) // 2)
    for cell in range(uint64(len(runs)), uint64(len(runs)) + number):
        state.store[first[cell]] += sign * gains[cell]
        _add_to_row(state, first[cell + number], sign * gains[cell + number])


@inlined
def _product(store: np.ndarray, first: np.ndarray, runs: tuple, k: int) -> float:
    product = 1.0
    for factor in range(len(runs)):
        product *= store[uint64(first[factor]) + uint64(k)]
    return product


@inlined
def _without_itself(
    state: State, first: np.ndarray, gains: np.ndarray, runs: tuple, k: int
) -> float:
    """What `_product` would be at a token's own value, were its counts taken out."""
    above, below = 1.0, 1.0
    for factor in range(len(runs)):
        place = uint64(first[factor]) + uint64(k)
        if factor <= len(runs) // 2:
            above *= state.store[place] - gains[factor]
        else:
            below *= state.totals[place] - gains[factor]
    return above / max(below, _TINY)


@inlined
def _other(
    store: np.ndarray, first: np.ndarray, runs: tuple, size: int, left: float, present: int
) -> int:
    """The value at which the weights of all but the present one add up to `left`."""
    low, own = 0, _product(store, first, runs, present)
    while low + 2 * _STRETCH <= size:
        stretch = sum_of_products(store, first, runs, low, _STRETCH)
        stretch -= own * (uint64(present - low) < uint64(_STRETCH))
        if left < stretch:
            break
        left, low = left - stretch, low + _STRETCH
    for k in range(low, size):
        left -= _product(store, first, runs, k) * (k != present)
        if left < 0:
            return k
    return present


@inlined
def pick(weights: np.ndarray, size: int, uniform: float, otherwise: int) -> int:
    left = 0.0
    for number in range(size):
        left += weights[number]
    left *= uniform
    for number in range(size):
        left -= weights[number]
        if left < 0:
            return number
    return otherwise


@kernel
def sweep_one_site(state: State, places: Places) -> None:
    """Plain products, and no outer site. A token mostly keeps its value, so that is tried first,
    and the tables are written only if it moves."""
    store, size, runs, gains = state.store, places.size, places.runs, places.gains[0]
    for token in range(uint64(len(places.elements))):
        element, k = places.elements[token], int64(state.tokens[token, 1])
        ahead = places.first[min(element + uint64(4), uint64(len(places.first) - 1)), 0]
        prefetch_run(store, ahead[len(runs) // 2], size)
        first = places.first[element, 0]
        own, counted = (
            _without_itself(state, first, gains, runs, k),
            _product(store, first, runs, k),
        )
        total = sum_of_products(store, first, runs, 0, size) - counted + own
        is_exact = total > _CANCELLED * counted
        if not is_exact or state.uniforms[token] * total >= own:
            _add_to_runs(state, first, gains, runs, k, -1.0)
            if not is_exact:
                total = sum_of_products(store, first, runs, 0, size)
            left = state.uniforms[token] * total - own
            if left >= 0:
                k = _other(store, first, runs, size, left, k)
            _add_to_runs(state, first, gains, runs, k, 1.0)
            state.tokens[token, 1] = k


@kernel
def sweep_products(state: State, places: Places) -> None:
    """Plain products. The outer sites are drawn with the inner one summed out, and then that."""
    store, size, runs, (_, outers, factors) = (
        state.store,
        places.size,
        places.runs,
        places.first.shape,
    )
    for token in range(len(places.elements)):
        first = places.first[places.elements[token]]
        outer, k = int64(state.tokens[token, 0]), int64(state.tokens[token, 1])
        _add_to_runs(state, first[outer], places.gains[outer], runs, k, -1.0)
        _add_to_others(state, first[outer], places.gains[outer], runs, -1.0)
        for value in range(uint64(outers)):
            weight = 1.0
            for factor in range(uint64(len(runs)), uint64(factors)):
                weight *= store[first[value, factor]]
            state.sums[value] = (
                sum_of_products(store, first[value], runs, 0, size) if weight else 0.0
            )
            state.weights[value] = weight * state.sums[value]
        outer = pick(state.weights, outers, state.uniforms[2 * token], outer)
        left = state.uniforms[2 * token + 1] * state.sums[outer]
        left -= _product(store, first[outer], runs, k)
        if left >= 0:
            k = _other(store, first[outer], runs, size, left, k)
        _add_to_runs(state, first[outer], places.gains[outer], runs, k, 1.0)
        _add_to_others(state, first[outer], places.gains[outer], runs, 1.0)
        state.tokens[token, 0], state.tokens[token, 1] = outer, k


@inlined
def _place(places: Places, element: int, outer: int, k: int, factor: int) -> int:
    o, f = uint64(outer), uint64(factor)
    return uint64(places.first[element, o, f]) + uint64(k) * places.strides[o, f]


@inlined
def _add_to_lookups(
    state: State, places: Places, element: int, outer: int, k: int, sign: float
) -> None:
    for cell in range(0, places.first.shape[2], 2):
        change = sign * places.gains[outer, cell]
        state.store[_place(places, element, outer, k, cell)] += change
        _add_to_row(state, _place(places, element, outer, k, cell + 1), change)


@inlined
def log_rising(start: float, power: float) -> float:
    """The log of Gamma(start + power) / Gamma(start)."""
    start = max(start, _TINY)
    return math.lgamma(start + power) - math.lgamma(start)


@inlined
def _weight(state: State, places: Places, element: int, outer: int, k: int) -> tuple[float, float]:
    """The product of the plain lookups, and the log of the weighted ones', which might overflow.
    Each lookup sees the counts of those before it."""
    plain, logs = 1.0, 0.0
    for factor in range(0, places.first.shape[2], 2):
        cell, row = (
            _place(places, element, outer, k, factor),
            _place(places, element, outer, k, factor + 1),
        )
        count, total, power = state.store[cell], state.totals[row], places.powers[outer, factor]
        for earlier in range(0, factor, 2):
            added = places.gains[outer, earlier]
            count += added * (_place(places, element, outer, k, earlier) == cell)
            total += added * (_place(places, element, outer, k, earlier + 1) == row)
        if power == 1:
            plain *= max(count, 0.0) / max(total, _TINY)
        elif places.gains[outer, factor]:
            logs += log_rising(count, power) - log_rising(total, power)
        else:
            logs += power * math.log(max(count, _TINY))
    return plain, logs if plain else -math.inf


@kernel
def sweep_any(state: State, places: Places) -> None:
    """For lookups that are weighted, or may meet in one row: each joint state by itself. An inner
    site of size 1 keeps its value, which is how one that tokens share stays as it is."""
    outers, size = places.first.shape[1], places.size
    for token in range(len(places.elements)):
        element, outer, k = places.elements[token], state.tokens[token, 0], state.tokens[token, 1]
        _add_to_lookups(state, places, element, outer, k, -1.0)
        largest, kept = -math.inf, k if size == 1 else 0
        for value in range(outers):
            for inner in range(size):
                plain, logs = _weight(state, places, element, value, kept + inner)
                state.weights[value * size + inner], state.sums[value * size + inner] = plain, logs
                largest = max(largest, logs)
        for joint in range(outers * size):
            if state.sums[joint] < largest:
                state.weights[joint] *= math.exp(state.sums[joint] - largest)
        joint = pick(state.weights, outers * size, state.uniforms[token], outer * size + k - kept)
        state.tokens[token, 0], state.tokens[token, 1] = joint // size, kept + joint % size
        _add_to_lookups(state, places, element, joint // size, kept + joint % size, 1.0)


@kernel
def tally(counts: np.ndarray, places: Places, tokens: np.ndarray) -> None:
    """Add every token's lookups to their cells."""
    for factor in range(places.first.shape[2]):
        is_cell = False
        for outer in range(places.first.shape[1]):
            is_cell |= places.powers[outer, factor] > 0
        for token in range(uint64(len(places.elements) * is_cell)):
            own, k = uint64(tokens[token, 0]), tokens[token, 1]
            counts[_place(places, places.elements[token], own, k, factor)] += places.powers[
                own, factor
            ]
