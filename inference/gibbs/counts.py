"""How often each cell of a table is looked up, in one state of a chain."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from citetopics.inference.gibbs.layout import Region


class Counts(NamedTuple):
    """The cells that are not zero, by their index on each axis, and each row's total, (..., 1)."""

    cells: tuple[np.ndarray, ...]
    values: np.ndarray
    totals: np.ndarray

    @staticmethod
    def of(tally: np.ndarray, region: Region) -> "Counts":
        flat = tally[region.start : region.stop]
        (places,) = (flat != 0).nonzero()
        cells = list(np.unravel_index(places, region.stored_shape))
        cells.insert(region.axis, cells.pop())
        shape, values = (*region.shape[:-1], 1), flat[places]
        return Counts(tuple(cells), values, summed_to(shape, tuple(cells), values))

    def renamed(self, labels: Mapping[int, np.ndarray]) -> "Counts":
        """With index k of each of these axes as `labels[axis][k]`."""
        cells = tuple(labels[n][x] if n in labels else x for n, x in enumerate(self.cells))
        return Counts(cells, self.values, renamed(self.totals, labels))


def renamed(array: np.ndarray, labels: Mapping[int, np.ndarray]) -> np.ndarray:
    for axis, new in labels.items():
        if array.shape[axis] > 1:
            array = array.take(new.argsort(), axis)
    return array


def places_in(shape: tuple[int, ...], cells: tuple[np.ndarray, ...]) -> np.ndarray:
    """Each cell's place in a flattened array that is broadcast to its table."""
    places = np.zeros(len(cells[0]), dtype=np.int64)
    for size, index in zip(shape, cells, strict=True):
        if size > 1:
            places = places * size + index
    return places


def summed_to(
    shape: tuple[int, ...], cells: tuple[np.ndarray, ...], values: np.ndarray
) -> np.ndarray:
    return np.bincount(places_in(shape, cells), values, np.prod(shape)).reshape(shape)
