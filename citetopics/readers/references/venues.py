"""When two names may be one venue's, and when they show two versions of a paper.

A journal has one name, which is only abbreviated. A conference has many: `CHI '19`, `Proceedings of
the 2019 CHI Conference` and `Conference on Human Factors in Computing Systems`.
"""

import re
from functools import lru_cache

from citetopics.readers.references import works

PREPRINT, MEETING, JOURNAL = "preprint", "meeting", "journal"
#: In order, since `Journal of Physics: Conference Series` prints meetings.
_KINDS = {
    PREPRINT: r"\w*rxiv\w*|corr|ssrn|preprints?|thesis|dissertation|working paper|tech\w* rep\w*",
    MEETING: r"proc|proceedings|procedia|conf|conference|congress|symp|symposium|workshops?|meeting"
    r"|colloquium|digests?|presented|lect\w* notes?|advances in|(?:19|20)[0-9]{2}",
    JOURNAL: r"j|journal|trans|transactions|lett|letters|rev|review|magazine",
}
_KIND_PATTERNS = {kind: re.compile(rf"\b(?:{words})\b") for kind, words in _KINDS.items()}
#: Such words are in the names of too many venues to tell which is meant.
_GENERIC = re.compile(
    r"proc|proceedings|conf|conference|congress|symp|symposium|workshops?|meeting|int|international"
    r"|annu?|annual|acm|ieee|journal|lett|letters|rev|review|series|vol|[0-9].*|.{1,2}"
)
_ACRONYM = re.compile(r"\b[A-Z][A-Za-z]*[A-Z]\b")


@lru_cache(2**14)
def kind_of(venue: str) -> str:
    """Empty where the name does not tell."""
    text = " ".join(works.words(venue))
    return next((kind for kind, pattern in _KIND_PATTERNS.items() if pattern.search(text)), "")


@lru_cache(2**14)
def are_related(one: str, other: str) -> bool:
    """Whether they share an acronym, or two telling words, which may be abbreviated."""
    first, second = _telling_words(one), _telling_words(other)
    named = (name for name in (one, other) if not name.isupper())
    acronyms = {found.lower() for name in named for found in _ACRONYM.findall(name)}
    if acronyms & first & second:
        return True
    return sum(any(works.same_word(a, b) for b in second) for a in first) > 1


def _telling_words(venue: str) -> set[str]:
    return {word for word in works.words(venue)[:30] if not _GENERIC.fullmatch(word)}


def are_two_versions(one: str, volume: str, other: str, other_volume: str) -> bool:
    """Whether the venues show, say, a conference paper and the article that it became."""
    kinds = kind_of(one), kind_of(other)
    if not one or not other:
        return False
    if kinds[0] == kinds[1]:
        return kinds[0] == JOURNAL and not are_related(one, other)
    if all(kinds) or PREPRINT in kinds:
        return True
    # Many journals are called by their subject alone, but they have volumes.
    unnamed_has_volume = other_volume if kinds[0] else volume
    return MEETING in kinds and bool(unnamed_has_volume) and not are_related(one, other)
