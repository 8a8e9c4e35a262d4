"""Count words, by way of a stream of numbered tokens.

Nearly every piece of text between two spaces has been met before, so each distinct piece is
analysed once. Accents, stop words and stemming then cost next to nothing.
"""

from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np
from scipy import sparse

_BLOCK_TOKENS = 2**18
_REMEMBERED_PIECES = 2**20


@dataclass
class Block:
    """Some whole documents, one after another."""

    tokens: np.ndarray
    starts: np.ndarray  #: where each document starts, and where the last ends


@dataclass
class Stream:
    """A corpus in the order of its text. An empty token is a gap, and is never counted."""

    tokens: list[str]  #: what the numbers in the blocks stand for
    blocks: list[Block]

    def documents(self) -> Iterator[list[str]]:
        for block in self.blocks:
            tokens = list(map(self.tokens.__getitem__, block.tokens.tolist()))
            yield from (tokens[start:end] for start, end in pairwise(block.starts.tolist()))


class _Numbers(dict[str, tuple[int, ...]]):
    """The numbers of the tokens in each piece."""

    def __init__(self, analyse: Callable[[str], list[str]], first: Sequence[str]) -> None:
        self._analyse = analyse
        self.tokens = {token: number for number, token in enumerate(first)}

    def __missing__(self, piece: str) -> tuple[int, ...]:
        if len(self) >= _REMEMBERED_PIECES:
            self.clear()
        known = self.tokens
        found = self[piece] = tuple([known.setdefault(t, len(known)) for t in self._analyse(piece)])
        return found


def stream(
    documents: Iterable[Iterable[str]],
    analyse: Callable[[str], list[str]],
    ending: Sequence[str] = (),
) -> Stream:
    """`analyse` gives the tokens of a piece, and `ending` those that close every document."""
    numbers, blocks = _Numbers(analyse, ending), []
    tokens, starts = array("i"), array("i", [0])
    for pieces in documents:
        if len(tokens) >= _BLOCK_TOKENS:
            blocks.append(Block(np.array(tokens), np.array(starts)))
            del tokens[:], starts[1:]
        tokens.fromlist(
            [*chain.from_iterable(map(numbers.__getitem__, pieces)), *range(len(ending))]
        )
        starts.append(len(tokens))
    return Stream(list(numbers.tokens), [*blocks, Block(np.array(tokens), np.array(starts))])


def count(source: Stream, min_documents: int) -> tuple[sparse.csr_array, list[str], dict[str, int]]:
    """Documents x words, the words in alphabetical order, and the totals of those too rare.

    It empties the stream, so that the text is never in memory twice.
    """
    words = source.tokens
    is_word = np.fromiter(map(bool, words), dtype=bool, count=len(words))
    frequencies, totals = np.zeros((2, len(words)), dtype=np.int64)
    blocks = []
    while source.blocks:
        block = source.blocks.pop(0)
        stays = is_word[block.tokens]
        tokens = block.tokens[stays]
        totals += np.bincount(tokens, minlength=len(words))
        parts = np.ones(len(tokens), dtype=np.int32), tokens, _starts(stays, block.starts)
        counts = sparse.csr_array(parts, shape=(len(block.starts) - 1, len(words)))
        counts.sum_duplicates()
        frequencies += np.bincount(counts.indices, minlength=len(words))
        blocks.append(counts.copy())  # Or it would keep room for every token.
    kept = sorted(np.flatnonzero(frequencies >= min_documents).tolist(), key=words.__getitem__)
    places = np.full(len(words), -1, dtype=np.int32)
    places[kept] = np.arange(len(kept))
    for number, counts in enumerate(blocks):
        moved = places[counts.indices]
        stays = moved >= 0
        parts = counts.data[stays], moved[stays], _starts(stays, counts.indptr)
        blocks[number] = sparse.csr_array(parts, shape=(counts.shape[0], len(kept)))
        blocks[number].sort_indices()
    rare = np.flatnonzero((places < 0) & (totals > 0))
    return (
        sparse.vstack(blocks, format="csr"),
        [words[column] for column in kept],
        dict(zip(map(words.__getitem__, rare.tolist()), totals[rare].tolist(), strict=True)),
    )


def _starts(stays: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Where the documents start among the tokens that stay."""
    return np.searchsorted(np.flatnonzero(stays), starts).astype(np.int32)
