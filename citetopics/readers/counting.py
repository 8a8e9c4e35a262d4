"""Count words, by way of a stream of numbered tokens.

Nearly every piece of text between two spaces has been met before, so each distinct piece is
analysed once. Accents, stop words and stemming then cost next to nothing.
"""

import itertools
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

_BLOCK_PIECES = 2**18
_REMEMBERED_PIECES = 2**20
_LISTED = 100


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
            bounds = itertools.pairwise(block.starts.tolist())
            yield from (tokens[start:end] for start, end in bounds)


def numbering() -> dict[Any, int]:
    """A dictionary that gives each new key the next number, with no call into Python."""
    return defaultdict(itertools.count().__next__)


class _Pieces:
    """The distinct pieces met so far, and the tokens of each. Piece 0 closes a document."""

    def __init__(
        self, analyse: Callable[[str], list[str]], ending: Sequence[str], tokens: dict[str, int]
    ) -> None:
        self._analyse, self._numbers_of_tokens = analyse, tokens
        self.numbers = numbering()
        self.numbers[object()]
        self._tokens = array("i", map(tokens.__getitem__, ending))
        self._starts = array("i", [0, len(ending)])

    def block(self, pieces: list[int], starts: list[int]) -> Block:
        """From the numbers of some documents' pieces to those of their tokens."""
        self._analyse_new()
        numbers = np.fromiter(pieces, dtype=np.int32, count=len(pieces))
        places = np.asarray(self._starts)
        firsts = places[numbers]
        sizes = places[numbers + 1] - firsts
        ends = np.append(0, sizes.cumsum())
        taken = np.repeat(firsts - ends[:-1], sizes) + np.arange(ends[-1])
        return Block(np.asarray(self._tokens)[taken], ends[starts])

    def _analyse_new(self) -> None:
        new = itertools.islice(reversed(self.numbers), len(self.numbers) + 1 - len(self._starts))
        found: list[str] = []
        ends = []
        for tokens in map(self._analyse, reversed(list(new))):
            found += tokens
            ends.append(len(found))
        self._starts.extend(map(len(self._tokens).__add__, ends))
        self._tokens.extend(map(self._numbers_of_tokens.__getitem__, found))


def stream(
    documents: Iterable[Iterable[str]],
    analyse: Callable[[str], list[str]],
    ending: Sequence[str] = (),
) -> Stream:
    """`analyse` gives the tokens of a piece, and `ending` those that close every document."""
    tokens, blocks = numbering(), []
    known = _Pieces(analyse, ending, tokens)
    pieces: list[int] = []
    starts = [0]
    for document in documents:
        if len(pieces) >= _BLOCK_PIECES:
            blocks.append(known.block(pieces, starts))
            pieces, starts = [], [0]
            if len(known.numbers) >= _REMEMBERED_PIECES:
                known = _Pieces(analyse, ending, tokens)
        pieces += map(known.numbers.__getitem__, document)
        pieces.append(0)
        starts.append(len(pieces))
    blocks.append(known.block(pieces, starts))
    return Stream(list(tokens), blocks)


def count(source: Stream, min_documents: int) -> tuple[sparse.csr_array, list[str], dict[str, int]]:
    """Documents x words, the words in alphabetical order, and the commonest of those too rare.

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
    rare = commonest(words, totals * (places < 0))
    return sparse.vstack(blocks, format="csr"), [words[column] for column in kept], rare


def commonest(words: Sequence[str], totals: np.ndarray) -> dict[str, int]:
    """The first hundred by total, and then by the alphabet."""
    least = np.sort(totals)[-_LISTED:].min(initial=np.iinfo(np.int64).max)
    places = np.flatnonzero(totals >= max(1, least)).tolist()
    places.sort(key=words.__getitem__)
    order = np.argsort(-totals[places], kind="stable")[:_LISTED]
    return {words[places[at]]: int(totals[places[at]]) for at in order}


def _starts(stays: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Where the documents start among the tokens that stay."""
    return np.searchsorted(np.flatnonzero(stays), starts).astype(np.int32)
