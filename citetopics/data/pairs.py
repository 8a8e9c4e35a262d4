"""The ordered pairs of documents that may be linked, without listing them."""

from functools import cached_property

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from citetopics.data.entries import PairEntries


class Pairs:
    """The L links, and the A pairs that could be links but are not.

    Document d could cite d' if d is `citing`, d' is `citable`, d' is not newer than d and is not
    d itself or its copy. A missing date rules nothing out. A link counts whatever its dates.

    With the citable documents sorted by date, each citing document reaches a prefix of them. That
    gives every sum over absent pairs in O((D + L) K), and any absent pair from its number.

    Args:
        links: documents x documents.
        citing, citable: a mask over the documents.
        dates: a number for each document, NaN where it is unknown.
        originals: an integer for each document, equal for copies of one document.

    Attributes:
        num_documents, num_links, num_absent: D, L and A. `len(pairs)` is L + A.
        citing, cited: the two ends of each link.
    """

    def __init__(
        self,
        links: sparse.csr_array,
        citing: np.ndarray,
        citable: np.ndarray,
        dates: np.ndarray,
        originals: np.ndarray,
        device: str = "cpu",
    ) -> None:
        size = self.num_documents = len(citing)
        source, target = (part.astype(np.int64) for part in links.nonzero())
        distinct = originals[source] != originals[target]
        source, target = source[distinct], target[distinct]

        oldest = np.where(np.isnan(dates), -np.inf, dates)
        by_date = np.flatnonzero(citable)[np.argsort(oldest[citable], kind="stable")]
        place = np.full(size, size)
        place[by_date] = np.arange(len(by_date))
        newest = np.where(np.isnan(dates), np.inf, dates)
        reach = np.searchsorted(oldest[by_date], newest, side="right") * citing
        first = np.cumsum(reach) - reach

        # The pairs within reach that are not absent: the links, and a document with its copies.
        original = sparse.csr_array((np.ones(size), (np.arange(size), originals)))
        row, column = np.hstack([(source, target), (original @ original.T).nonzero()])
        within = place[column] < reach[row]
        row, column = row[within], column[within]
        skipped = np.sort(first[row] + place[column])

        self.num_links = len(source)
        self.num_absent = int(reach.sum()) - len(skipped)
        dated = not np.isnan(dates).all()
        #: What the dates and the one-link-a-pair rule met, for the fit's notes.
        self.account = {
            "links from a document to itself, left out": int((~distinct).sum()),
            "repeated links, counted once": int(links.sum() - links.nnz),
            "links to a newer document, kept": int((dates[source] < dates[target]).sum()),
            "links between documents of one date, which may cite each other": int(
                (dates[source] == dates[target]).sum()
            ),
            "documents without a date, which pair with all": dated * int(np.isnan(dates).sum()),
        }

        def tensor(array: np.ndarray) -> Tensor:
            return torch.as_tensor(array, device=device)

        self.citing, self.cited = tensor(source), tensor(target)
        self._by_date, self._reach, self._first = tensor(by_date), tensor(reach), tensor(first)
        self._absent_before_skipped = tensor(skipped - np.arange(len(skipped)))
        self._skipped = sparse.csr_array((np.ones(len(row)), (row, column)), shape=(size, size))

    def __len__(self) -> int:
        return self.num_links + self.num_absent

    @property
    def density(self) -> float:
        """The prior probability of a link: the share of pairs that are links."""
        return self.num_links / max(len(self), 1)

    def sum_over_cited(self, rows: Tensor) -> Tensor:
        """For each d, the sum of `rows[d']` over its absent pairs (d, d'). (D, K) -> (D, K)."""
        running = torch.cat([rows.new_zeros(1, rows.shape[1]), rows[self._by_date].cumsum(0)])
        return running[self._reach] - _product(self._skipped, rows)

    def sum_over_citing(self, rows: Tensor) -> Tensor:
        """For each d', the sum of `rows[d]` over its absent pairs (d, d'). (D, K) -> (D, K)."""
        by_reach = rows.new_zeros(len(self._by_date) + 1, rows.shape[1])
        reaching = by_reach.index_add_(0, self._reach, rows).flip(0).cumsum(0).flip(0)[1:]
        total = torch.zeros_like(rows).index_copy_(0, self._by_date, reaching)
        return total - _product(self._skipped.T, rows)

    @cached_property
    def absent_as_citing(self) -> Tensor:
        """How many absent pairs each document is the citing side of. (D, 1)."""
        return self.sum_over_cited(self._ones(self.num_documents)[:, None])

    @cached_property
    def absent_as_cited(self) -> Tensor:
        """How many absent pairs each document is the cited side of. (D, 1)."""
        return self.sum_over_citing(self._ones(self.num_documents)[:, None])

    def entries(self, start: int = 0, stop: int | None = None) -> PairEntries:
        """The pairs numbered from `start` up to `stop`."""
        stop = len(self) if stop is None else min(stop, len(self))
        return self._numbered(torch.arange(start, stop, device=self.citing.device), 1.0)

    def sample(self, size: int) -> PairEntries:
        """Every link, and `size` random absent pairs weighted to stand for all of them."""
        if size >= self.num_absent:
            return self.entries()
        device = self.citing.device
        # One draw from each of `size` equal strata gives every citing document its due share.
        strata = torch.arange(size, device=device) + torch.rand_like(self._ones(size))
        absent = (strata * (self.num_absent / size)).long().clamp_max(self.num_absent - 1)
        numbers = torch.cat([torch.arange(self.num_links, device=device), self.num_links + absent])
        return self._numbered(numbers, self.num_absent / size)

    def _numbered(self, numbers: Tensor, absent_weight: float) -> PairEntries:
        is_link = numbers < self.num_links
        link, absent = numbers[is_link], numbers[~is_link] - self.num_links
        slot = absent + torch.searchsorted(self._absent_before_skipped, absent, right=True)
        citing = torch.searchsorted(self._first + self._reach, slot, right=True)
        cited = self._by_date[slot - self._first[citing]]
        return PairEntries(
            doc=torch.cat([self.citing[link], citing]),
            cited=torch.cat([self.cited[link], cited]),
            value=is_link.double(),
            count=self._ones(len(numbers)).masked_fill(~is_link, absent_weight),
            num_values=2,
            number=numbers,
        ).never_empty()

    def _ones(self, size: int) -> Tensor:
        return torch.ones(size, dtype=torch.float64, device=self.citing.device)


def _product(matrix: sparse.sparray, rows: Tensor) -> Tensor:
    return torch.from_numpy(matrix @ rows.cpu().numpy()).to(rows)
