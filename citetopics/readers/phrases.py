"""Collocations, such as `neural_network`, counted as one word.

gensim finds them. Joining them in a text needs only their list, which is saved with a fit.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import Any

from citetopics.readers.formats.files import optional

_MIN_COUNT, _MIN_NPMI = 5, 0.5


def learn(documents: Sequence[list[str]], min_documents: int) -> list[list[str]]:
    """The phrases of two to four words, each in at least `min_documents` documents, and in two.

    An empty string in a document is a gap, across which no phrase reaches.
    """
    gensim = optional("gensim.models.phrases", "phrases", "finding phrases")
    found: list[list[str]] = []
    for _ in range(2):  # The second round joins a pair to a word, or to another pair.
        join = joiner(found, "\0")
        runs = (
            list(run) for words in documents for kept, run in groupby(join(words), bool) if kept
        )
        model = gensim.Phrases(runs, _MIN_COUNT, _MIN_NPMI, delimiter="\1", scoring="npmi")
        found += [re.split("[\0\1]", pair) for pair in _scored(model)]
    # A phrase that was cut for being rare would take its words with it.
    while found:
        join = joiner(found, "\0")
        used = Counter(word for words in documents for word in set(join(words)))
        kept = [phrase for phrase in found if used["\0".join(phrase)] >= max(2, min_documents)]
        if len(kept) == len(found):
            break
        found = kept
    return sorted(map(list, set(map(tuple, found))))


def _scored(model: Any) -> Iterator[str]:
    for pair, count in model.vocab.items():
        if count >= _MIN_COUNT and "\1" in pair:
            first, second = pair.split("\1", 1)
            if model.score_candidate(first, second, [])[0]:
                yield pair


def joiner(phrases: Iterable[Sequence[str]], glue: str = "_") -> Callable[[list[str]], list[str]]:
    """From left to right, the longest phrase first."""
    known = {tuple(phrase): glue.join(phrase) for phrase in phrases}
    starts = {phrase[:2] for phrase in known}
    sizes = sorted(set(map(len, known)), reverse=True)

    def join(words: list[str]) -> list[str]:
        joined, end = [], 0
        for at, pair in enumerate(pairwise(words)):
            if pair in starts and at >= end:
                runs = (tuple(words[at : at + size]) for size in sizes)
                if phrase := next((run for run in runs if run in known), None):
                    joined += [*words[end:at], known[phrase]]
                    end = at + len(phrase)
        return joined + words[end:]

    return join
