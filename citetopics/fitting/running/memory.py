"""Estimate a fit's peak memory from its sizes, and refuse one that the machine cannot hold.

The costs are measured, and `experiments/memory.py` compares the estimate with real peaks.
"""

from dataclasses import dataclass
from typing import NamedTuple

from citetopics.errors import CitetopicsError
from citetopics.utils.free_memory import free_memory


@dataclass(frozen=True)
class Sizes:
    """What a fit's memory grows with.

    Attributes:
        entries: the counts that are not zero, over all plates.
        tables: the cells of each table that all documents share, such as topics x words.
        local: the cells of all parameters that have a row for each document.
        assignments: entries x the joint values of their discrete sites, whether stored or not.
        pairs: the cells of the pairs' lambdas, which every method stores.
        squares: the cells of the topics x topics parameters, such as eta or sigma.
        remainder: the cells that autograd has beside the kernels.
        chains: the bytes of a sampler's chains and of the draws that they keep.
        leaves_out: whether the documents are inferred again at the end.
    """

    topics: int
    documents: int
    words: int
    entries: int
    tables: tuple[int, ...]
    local: int
    assignments: int
    pairs: int = 0
    squares: int = 0
    remainder: int = 0
    chains: int = 0
    leaves_out: bool = False


class Cost(NamedTuple):
    """The float64 numbers that a method holds at its peak, for each cell or entry of `Sizes`."""

    tables: float
    local: float
    assignments: float
    entries: float
    pairs: float
    #: The megabytes of code and working space that it loads whatever the sizes.
    fixed: float


#: Coordinate ascent costs about the same online as in batches.
COSTS = {
    "kernels": Cost(3.0, 1.0, 0, 0, 2.6, 100),
    "torch": Cost(5.2, 2.3, 4.4, 10, 2.6, 20),
    "autograd": Cost(11.0, 3.4, 5, 38, 15, 70),
    "compiled svi": Cost(13.5, 12, 4.6, 12, 12, 120),
    "compiled hybrid svi": Cost(13.5, 12, 0, 12, 12, 120),
    "svi": Cost(13.5, 10, 13.5, 22, 13.5, 100),
    "minibatch svi": Cost(13.5, 9.5, 10.5, 36, 10.5, 100),
    "stock svi": Cost(13.5, 10, 23, 36, 23, 100),
}
_NUMBER, _SQUARES, _REMAINDER = 8, 12, 14
#: Leaving out holds so many copies of the tables and of the documents' parameters.
_LEAVING_OUT = 4.2
#: Each thread has its own counts for a table of up to so many bytes.
_LARGEST_COPY = 2**27


def estimate(
    sizes: Sizes, method: str, *, spectral: bool = True, threads: int = 1, starts: int = 1
) -> dict[str, float]:
    """The bytes that a fit adds to its process at its peak, by what they hold.

    Args:
        method: a key of `COSTS`.
        spectral: whether the fit has the spectral start.
    """
    cost, topics = COSTS[method], sizes.topics
    results = 1.5 if starts > 1 else 0  # The best fit so far, and often the latest too.
    tables = (cost.tables + results) * sum(sizes.tables)
    if method == "kernels":
        copied = (cells for cells in sizes.tables if _NUMBER * cells <= _LARGEST_COPY)
        tables += (threads - 1) * sum(copied)
    if spectral:  # Its topics are kept until the fit ends.
        tables += topics * sizes.words
    numbers = {
        f"tables such as {topics:,} topics x {sizes.words:,} words": tables,
        f"{sizes.documents:,} documents x {topics:,} topics": (cost.local + results) * sizes.local,
        f"the assignments of {sizes.entries:,} entries to {topics:,} topics": (
            cost.assignments * sizes.assignments + cost.entries * sizes.entries
        ),
        f"pairs of documents x {topics:,} topics": cost.pairs * sizes.pairs,
        f"{topics:,} x {topics:,} pairs of topics": _SQUARES * sizes.squares,
        "what the kernels leave to autograd": _REMAINDER * sizes.remainder,
        "the chains and their draws": sizes.chains / _NUMBER,
    }
    if sizes.leaves_out:  # The method is over by then, so the larger of the two counts.
        copies, kept = _LEAVING_OUT + results, spectral * topics * sizes.words
        last = copies * sum(sizes.tables) + kept, copies * sizes.local
        if sum(last) > sum(numbers.values()):
            numbers = dict(zip(numbers, last, strict=False))
    if spectral:  # It is over before the method begins, so only its excess counts.
        excess = max(_spectral(sizes) - sum(numbers.values()), 0)
        numbers[f"the spectral start of {topics:,} topics x {sizes.words:,} words"] = excess
    parts = {name: _NUMBER * float(number) for name, number in numbers.items()}
    return parts | {"the library's own code": 1e6 * cost.fixed}


def _spectral(sizes: Sizes) -> float:
    """It works on a sample, of at most these many documents and entries."""
    documents = min(sizes.documents, max(10_000, 25 * sizes.topics))
    entries = min(sizes.entries, max(500_000, 40_000 * sizes.topics))
    return sizes.topics * (4.6 * sizes.words + 8 * documents) + 7 * entries


def check_memory(
    sizes: Sizes, method: str, *, spectral: bool = True, threads: int = 1, starts: int = 1
) -> None:
    """Raise if the `estimate` is more than this process may still take."""
    parts = estimate(sizes, method, spectral=spectral, threads=threads, starts=starts)
    needed, free = sum(parts.values()), free_memory()
    if needed <= free.bytes:
        return
    remedy = "use fewer topics, or fewer words (min_documents when reading)"
    if COSTS[method].assignments:
        remedy += ', or method="online", which keeps no assignments'
    if sizes.chains:
        remedy += ", or fewer starts or draws"
    raise CitetopicsError(
        f"this fit needs about {needed / 1e9:,.2f} GB, most of it for "
        f"{max(parts, key=parts.__getitem__)}, and {free.bytes / 1e9:,.2f} GB are free "
        f"{free.limit}: {remedy}"
    )
