"""The minibatches of the online schedule, and their weights."""

from collections.abc import Iterator

import numpy as np

from citetopics.corpus.graph import row_sums
from citetopics.data.layout import Layout

#: Batch t has weight (t + DELAY) ** -DECAY.
DELAY, DECAY = 2.0, 0.5
MIN_BATCH, MIN_BATCHES, ENTRIES_A_WORD = 128, 10, 4


class Minibatches:
    """Passes over the corpus, each in a fresh order that is the same however ranks have cut it.

    Args:
        rewritten: the rows of tables that each batch rewrites. It should have several times as
            many entries.
    """

    def __init__(self, layout: Layout, rewritten: int, size: int | None) -> None:
        rows, group = np.append(layout.rows, layout.cited_rows), layout.group
        self.lengths = row_sums(layout.counts)[rows]
        entries = np.diff(layout.counts.indptr)[rows].sum()
        sums = np.array([np.count_nonzero(self.lengths), entries, self.lengths.sum()], dtype=float)
        documents, entries, self.tokens = group.total(sums)
        enough = min(ENTRIES_A_WORD * rewritten * documents / entries, documents / MIN_BATCHES)
        self.size = size or max(MIN_BATCH, int(enough))
        self.number = int(np.ceil(documents / self.size))
        firsts = np.cumsum([0, *group.gather(len(layout.rows))])
        self._firsts = firsts[[group.rank, group.rank + 1, -1]]
        self._total = self._firsts[-1] + len(layout.cited_rows)

    def of(
        self, seed: int, iteration: int
    ) -> Iterator[tuple[np.ndarray, np.ndarray, float, float]]:
        """This rank's citing and cited documents, and the batch's weight and share of the whole."""
        order = np.random.default_rng([seed, iteration]).permutation(self._total)
        for number, batch in enumerate(np.array_split(order, self.number)):
            batch.sort()
            low, high, cited = np.searchsorted(batch, self._firsts)
            rate = ((iteration - 1) * self.number + number + DELAY) ** -DECAY
            own = batch[low:high] - self._firsts[0], batch[cited:] - self._firsts[-1]
            yield *own, rate, len(batch) / self._total
