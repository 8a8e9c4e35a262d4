"""Run a slow pattern only near the plain strings that each of its matches must hold."""

import re
from collections.abc import Iterable, Iterator

#: The furthest that a match starts before its hint, and the room that it needs from there on.
BEFORE, _AFTER = 30, 80


def places(text: str, hints: Iterable[str]) -> list[int]:
    """Where the hints stand, in order. They are in lower case, and are found in any."""
    lowered = text.replace("İ", "I").lower()  # Or it would be longer than the text.
    found = []
    for hint in filter(lowered.__contains__, hints):
        at = -1
        while (at := lowered.find(hint, at + 1)) >= 0:
            found.append(at)
    return sorted(found)


def matches(pattern: re.Pattern[str], text: str, near: Iterable[int]) -> Iterator[re.Match[str]]:
    done = 0
    for place in near:
        guess = pattern.search(text, max(done, place - BEFORE), place + _AFTER)
        # Again without the limit, which may have cut a word short.
        if guess and (found := pattern.match(text, guess.start())):
            done = found.end()
            yield found
