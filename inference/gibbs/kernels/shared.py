"""Draw a site that many tokens share, and those tokens' own sites. The shared one is the inner."""

import math
from typing import NamedTuple

import numpy as np
from numba import uint64

from citetopics.inference.compiled.kernels import special
from citetopics.inference.compiled.kernels.runs import inlined, kernel
from citetopics.inference.gibbs.kernels.assignments import Places, State, log_rising, pick

_TINY = 1e-300


class Readers(NamedTuple):
    """Draw j is read by the tokens `order[starts[j] : starts[j + 1]]` of one plate."""

    places: Places
    tokens: np.ndarray
    order: np.ndarray
    starts: np.ndarray


@inlined
def _count(state: State, readers: Readers, draw: int, low: int, high: int, sign: float) -> None:
    """Add the draw's tokens at each of these values. What does not vary with it stays as it is."""
    places = readers.places
    for token in readers.order[readers.starts[draw] : readers.starts[draw + 1]]:
        element, outer = places.elements[token], readers.tokens[token, 0]
        for factor in range(places.first.shape[2]):
            first, stride = (
                uint64(places.first[element, outer, factor]),
                places.strides[outer, factor],
            )
            counts, gain = (
                state.totals if factor % 2 else state.store,
                sign * places.gains[outer, factor],
            )
            for k in range(uint64(low), uint64(high if stride else low)):
                counts[first + k * stride] += gain


@inlined
def _score(state: State, readers: Readers, draw: int, logs: np.ndarray) -> None:
    """Each token meets the counts of those before it, so it is added at every value at once."""
    places = readers.places
    for token in readers.order[readers.starts[draw] : readers.starts[draw + 1]]:
        element, outer = places.elements[token], readers.tokens[token, 0]
        for factor in range(places.first.shape[2]):
            first, stride = (
                uint64(places.first[element, outer, factor]),
                places.strides[outer, factor],
            )
            counts, sign = (state.totals, -1.0) if factor % 2 else (state.store, 1.0)
            gain, size = places.gains[outer, factor], uint64(len(logs) if stride else 0)
            for k in range(size):
                state.sums[k] = max(counts[first + k * stride], _TINY)
                counts[first + k * stride] += gain
            if gain in (0, 1):
                power = sign if gain else places.powers[outer, factor]
                for k in range(size):
                    logs[k] += power * special.log(state.sums[k])
            else:
                for k in range(size):
                    logs[k] += sign * log_rising(state.sums[k], gain)


@kernel
def sweep_draws(state: State, plates: tuple, chances: np.ndarray) -> None:
    """Each draw in turn, with its conditional left in its row of `chances`. The last of the
    `plates` is the site's own prior. The rows' totals are left for the caller to invert."""
    size = chances.shape[1]
    for draw in range(len(chances)):
        present, own = plates[len(plates) - 1].tokens[draw, 1], chances[draw]
        for k in range(size):
            own[k] = 0.0
        for number in range(len(plates)):
            _count(state, plates[number], draw, present, present + 1, -1.0)
        for number in range(len(plates)):
            _score(state, plates[number], draw, own)
        largest, total = -math.inf, 0.0
        for k in range(size):
            largest = max(largest, own[k])
        for k in range(size):
            own[k] = math.exp(own[k] - largest)
            total += own[k]
        for k in range(size):
            own[k] /= total
        chosen = pick(own, size, state.uniforms[draw], present)
        for number in range(len(plates)):
            readers = plates[number]
            _count(state, readers, draw, 0, chosen, -1.0)
            _count(state, readers, draw, chosen + 1, size, -1.0)
            for token in readers.order[readers.starts[draw] : readers.starts[draw + 1]]:
                readers.tokens[token, 1] = chosen
