"""A probability table in the kernels' layout, with its expected counts."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from citetopics.inference.compiled.kernels import VECTOR_BYTES, tables
from citetopics.inference.compiled.workers import Workers

_CHUNK, _LARGEST_COPY = 2**22, 2**27


def aligned_zeros(rows: int, width: int, dtype: np.dtype) -> np.ndarray:
    """Aligned to cache lines, so that no vector straddles two."""
    raw = np.zeros(rows * width * dtype.itemsize + VECTOR_BYTES, dtype=np.uint8)
    skip = -raw.ctypes.data % VECTOR_BYTES
    return raw[skip : skip - VECTOR_BYTES].view(dtype).reshape(rows, width)


def padded(values: np.ndarray, width: int) -> np.ndarray:
    result = np.zeros((*values.shape[:-1], width))
    result[..., : values.shape[-1]] = values
    return result


def as_arrays(matrix: sparse.csr_array, index_type: np.dtype) -> tuple[np.ndarray, ...]:
    """One type for every corpus, mapped from disk or not, so that a kernel compiles once."""
    arrays: tuple[np.ndarray, ...] = (
        np.ascontiguousarray(matrix.indptr, np.int64).view(),
        np.ascontiguousarray(matrix.indices, index_type).view(),
        np.ascontiguousarray(matrix.data, np.int32).view(),
    )
    for array in arrays:
        array.flags.writeable = False
    return arrays


class Scratch:
    """Uninitialised memory that lasts until the next call by the same name. Fresh pages for each
    block would cost a third as much again as the kernels."""

    def __init__(self, dtype: np.dtype) -> None:
        self.dtype, self._held = dtype, dict[str, np.ndarray]()

    def __call__(self, name: str, rows: int, width: int) -> np.ndarray:
        if name not in self._held or len(self._held[name]) < rows * width:
            self._held[name] = aligned_zeros(1, rows * width * 5 // 4, self.dtype)[0]
        return self._held[name][: rows * width].reshape(rows, width)


class Table:
    """`values[v, k]` is the table's entry (k, v), and `counts` its expected counts so far."""

    def __init__(self, table: Tensor, dtype: np.dtype, workers: Workers) -> None:
        self.num_topics, self.size = table.shape
        self.width = self.num_topics + -self.num_topics % (VECTOR_BYTES // dtype.itemsize)
        self.dtype, self.workers = dtype, workers
        #: Whether the values stay put while counts are collected, and nothing else adds any.
        self.steady = True
        # Without a pseudo-count entries reach zero; the floor keeps every ratio finite.
        self.floor = 1e-25 if dtype.itemsize == 4 else 1e-250
        self.values = aligned_zeros(self.size, self.width, dtype)
        np.maximum(table.numpy().T, self.floor, out=self.values[:, : self.num_topics])
        self.counts = aligned_zeros(self.size, self.width, dtype)
        #: Whether each thread has counts of its own. Sharing rows between cores costs more than
        #: it saves, so a table too large to copy is collected by one thread.
        self.threaded = self.counts.nbytes <= _LARGEST_COPY
        copies = (workers.threads - 1) * self.threaded
        self._spares = [aligned_zeros(self.size, self.width, dtype) for _ in range(copies)]

    @property
    def divisors(self) -> np.ndarray:
        """What counts are divided by as they are collected, if anything. Flat."""
        return self.values.reshape(-1)[: None if self.steady else 0]

    def counts_of(self, thread: int) -> np.ndarray:
        return self._spares[thread - 1] if thread else self.counts

    def discard(self) -> None:
        for counts in (self.counts, *self._spares):
            counts[:] = 0.0

    def complete(self) -> np.ndarray:
        """Finish the counts, once all have been collected. Returns each topic's sum of them."""

        def finish(rows: slice) -> np.ndarray:
            for spare in self._spares:
                self.counts[rows] += spare[rows]
                spare[rows] = 0.0
            if self.steady:
                return tables.complete(self.counts[rows], self.values[rows])
            return self.counts[rows].sum(0, dtype=np.float64)

        return np.sum(self._by_rows(finish), axis=0)

    def scale(self, totals: np.ndarray, pseudo_count: float) -> np.ndarray:
        normaliser = totals[: self.num_topics] + pseudo_count * self.size
        return padded(1 / normaliser, self.width)

    def maximise(self, pseudo_count: float, totals: np.ndarray) -> float:
        """The M-step. Returns what it adds to the bound."""
        # The floor stands in for no pseudo-count, so that an unused topic becomes uniform.
        pseudo_count = max(pseudo_count, self.floor**2 if self.floor > 1e-100 else self.floor)
        scale = self.scale(totals, pseudo_count)
        return sum(
            self._by_rows(
                lambda rows: tables.maximise(
                    self.values[rows], self.counts[rows], pseudo_count, scale, self.floor
                )
            )
        )

    def blend(
        self, average: np.ndarray, keep: float, add: float, pseudo_count: float, totals: np.ndarray
    ) -> None:
        """Stepwise EM's M-step. `totals` are those of the average once it has moved."""
        scale = self.scale(totals, pseudo_count + 1e-20).astype(self.dtype)
        offset = (pseudo_count * scale + self.floor * (scale > 0)).astype(self.dtype)
        self._by_rows(
            lambda rows: tables.blend(
                self.values[rows], average[rows], self.counts[rows], keep, add, offset, scale
            )
        )

    def log_prior(self, pseudo_count: float) -> float:
        """The twin of `priors.pseudo_count`."""
        if pseudo_count < 1e-60:
            return 0.0
        sums = self._by_rows(lambda rows: tables.log_sum(self.values[rows], self.num_topics))
        return pseudo_count * sum(sums)

    def export(self) -> Tensor:
        """Topics x values in float64."""
        table = np.empty((self.num_topics, self.size))
        for rows in np.array_split(np.arange(self.size), self.values.size // _CHUNK + 1):
            span = slice(rows[0], rows[-1] + 1) if len(rows) else slice(0)
            block = self.values[span, : self.num_topics].T
            np.multiply(block, block > 2 * self.floor, out=table[:, span])
        if self.dtype.itemsize == 4:
            table /= table.sum(1, keepdims=True)
        return torch.from_numpy(table)

    def _by_rows(self, job: Callable[[slice], Any]) -> list:
        cuts = self.workers.even(self.size)
        return self.workers.each(lambda _, low, high: job(slice(low, high)), cuts, self.values.size)
