"""Join the spellings of an outside work that share no key, since some of them say less.

`Aa B, 2010, J PEAT, P5` is `Aa B, 2010, J PEAT, V84, P5`, unless that author has another work that
it fits as well. `MOSSES NO BOGS` is how Web of Science writes the book `Mosses of Northern Bogs`.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from citetopics.readers.references import venues, works
from citetopics.readers.references.matching import has_title
from citetopics.readers.references.works import Work, same

#: A work cited by one of these alone cannot be told from its author's others.
UNSPECIFIC = (b"arxiv", b"preprint", b"communication", b"unpub", b"inpress", b"notitlecaptured")
#: The fewest letters by which a title tells a work from its author's others.
TELLING_TITLE = 12


class Summary(NamedTuple):
    """What a group of references says of its work."""

    times: int  #: how often it is cited
    is_named: bool  #: by a DOI or an id
    author: str
    volume: str
    page: str
    title: str
    #: Its sources. A book's title is one too, as that is where Web of Science puts it.
    sources: tuple[str, ...]


def own_title(work: Work) -> str:
    """Up to its source, or all of it if it is a book's."""
    return work.title.rpartition(f", {work.source}")[0] or work.title


def summary(described: Sequence[Work], times: int, is_named: bool) -> Summary:
    """`described` are its spellings, the commonest first."""
    sources = [work.source for work in described]
    sources += [work.title for work in described if not work.volume and not work.page]
    return Summary(
        times,
        is_named,
        described[0].author,
        next((work.volume for work in described if work.volume), ""),
        next((work.page for work in described if work.page not in ("", "1")), ""),
        next((own_title(work) for work in described if has_title(work)), ""),
        tuple(one for one in dict.fromkeys(sources) if works.letters(one) not in UNSPECIFIC),
    )


def joined(groups: Sequence[Summary]) -> Iterator[tuple[int, int]]:
    """Of one author's groups in one year, the most cited first: each with the one that it joins."""
    fitting: list[set[int]] = [{number} for number in range(len(groups))]
    every = combinations(range(len(groups)), 2)
    pairs = [(one, other) for one, other in every if not _differ(groups[one], groups[other])]
    for one, other in pairs:
        fitting[one].add(other)
        fitting[other].add(one)

    def is_clear(one: int, other: int) -> bool:
        """Whether `other` has nine in ten of the citations of the works that `one` may be."""
        rivals = fitting[one] - fitting[other]
        return 9 * sum(groups[rival].times for rival in rivals) <= groups[other].times

    members = {number: {number} for number in range(len(groups))}
    for host, guest in pairs:
        if host not in members or guest not in members or not members[host] <= fitting[guest]:
            continue
        if is_clear(guest, host) and is_clear(host, guest):
            members[host] |= members.pop(guest)
            yield guest, host


def _differ(one: Summary, other: Summary) -> bool:
    if one.is_named and other.is_named:
        return True
    if same(one.volume, other.volume) is False or same(one.page, other.page) is False:
        return True
    if one.title and other.title:
        return not _same_title(one.title, other.title)
    if works.same_initials(one.author, other.author) is False:
        return True
    return not any(_same_source(a, b, one, other) for a in one.sources for b in other.sources)


def _same_title(one: str, other: str) -> bool:
    """One may have a slip, or the subtitle too."""
    shorter, longer = sorted((one, other), key=len)
    return len(shorter) > TELLING_TITLE and works.title_share(shorter, longer) > 0.8


def _same_source(source: str, other_source: str, one: Summary, other: Summary) -> bool:
    if same(one.page, other.page) and venues.are_related(source, other_source):
        return True
    if one.volume or other.volume:  # `PHYS REV` is the start of `PHYS REV LETT`.
        return bool(works.same_source(source, other_source))
    first, second = (
        [word for word in works.words(name) if len(word) > 1 and word not in ("an", "la", "with")]
        for name in (source, other_source)
    )
    return min(len(first), len(second)) > 1 and all(map(works.same_word, first, second))
