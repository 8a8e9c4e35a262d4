"""Threads for the kernels, which release the GIL."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import TypeVar

import numpy as np

Result = TypeVar("Result")

#: Below this many multiplications, waking a thread costs more than it saves.
_WORTH_A_THREAD = 400_000


class Workers:
    def __init__(self, threads: int) -> None:
        self.threads = threads
        self._pool = ThreadPoolExecutor(max(threads - 1, 1))

    def each(self, job: Callable[..., Result], cuts: list[int], work: int) -> list[Result]:
        """`job(thread, low, high)` between neighbouring cuts. A fixed split repeats its sums."""
        if work < _WORTH_A_THREAD:
            return [job(0, cuts[0], cuts[-1])]
        first, *others = ((thread, *span) for thread, span in enumerate(pairwise(cuts)))
        futures = [self._pool.submit(job, *share) for share in others]
        return [job(*first)] + [future.result() for future in futures]

    def even(self, size: int) -> list[int]:
        return [size * part // self.threads for part in range(self.threads + 1)]

    def balanced(self, running_total: np.ndarray) -> list[int]:
        """Cuts that share a load evenly. `running_total` starts at 0, with one more than items."""
        shares = running_total[-1] * np.arange(1, self.threads) / self.threads
        return [0, *np.searchsorted(running_total, shares).tolist(), len(running_total) - 1]
