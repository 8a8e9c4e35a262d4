"""Which records describe one work. The answer does not depend on their order.

Records that share a DOI, a title or a place in a volume are compared in pairs. The best supported
pairs are joined first, and a record that fits two different works equally well joins neither.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import combinations, groupby, product
from typing import NamedTuple

from scipy.cluster.hierarchy import DisjointSet

from citetopics.readers.references import venues, works
from citetopics.readers.references.works import Work, same

#: More records than this under one key are different works, such as a book's chapters.
_CROWD = 20


class Record(NamedTuple):
    id: str
    #: Who gave the id. Empty if that may have given one work several, as a reference manager does.
    issuer: str
    work: Work | None  #: None if it goes by its id alone


class Likeness(NamedTuple):
    """What two records agree in, the most telling first."""

    doi: bool
    page: bool
    title: bool
    year: bool
    source: bool


def groups(records: Sequence[Record]) -> list[list[int]]:
    """The rows of each work, in order of appearance."""
    joined = DisjointSet(range(len(records)))
    first_rows: dict[Hashable, int] = {}
    distinct: dict[Record, int] = {}
    for row, record in enumerate(records):
        if record.id:
            joined.merge(row, first_rows.setdefault(record.id, row))
        # Copies are compared once, so that they make no crowd.
        copy = record if record.issuer else record._replace(id="")
        if copy.work and distinct.setdefault(copy, row) != row and _likeness(copy, copy):
            joined.merge(row, distinct[copy])

    def differ(one: int, other: int, likeness: Likeness) -> bool:
        pairs = product(_distinct(records, joined, one), _distinct(records, joined, other))
        by_title_alone = not likeness.doi and not likeness.page
        return any(_differ(first, second, by_title_alone) for first, second in pairs)

    for likeness, alike in groupby(_alike(distinct), key=lambda pair: pair[0]):
        pairs = [(one, other) for _, one, other in alike if not joined.connected(one, other)]
        pairs = [pair for pair in pairs if not differ(*pair, likeness)]
        partners = defaultdict(list)
        for one, other in pairs:
            partners[one].append(other)
            partners[other].append(one)
        torn = {
            row
            for row, rows in partners.items()
            if not likeness.doi
            and any(
                joined[a] != joined[b] and differ(a, b, likeness) for a, b in combinations(rows, 2)
            )
        }
        for one, other in pairs:
            if torn.isdisjoint((one, other)) and not differ(one, other, likeness):
                joined.merge(one, other)
    rows = defaultdict(list)
    for row in range(len(records)):
        rows[joined[row]].append(row)
    return list(rows.values())


def _distinct(records: Sequence[Record], joined: DisjointSet, row: int) -> list[Record]:
    found = {records[one] for one in joined.subset(row) if records[one].work}
    return list(found) if len(found) <= _CROWD else sorted(found)[:_CROWD]


def _alike(rows: dict[Record, int]) -> list[tuple[Likeness, int, int]]:
    """The pairs of rows that may be one work: the likeliest first, and then by their content."""
    index = defaultdict(list)
    for record in rows:
        for key in _keys(record.work) if record.work else ():
            index[key].append(record)
    shared = (sorted(found) for found in index.values() if 1 < len(found) <= _CROWD)
    pairs = {pair for found in shared for pair in combinations(found, 2)}
    scored = [(likeness, *pair) for pair in pairs if (likeness := _likeness(*pair))]
    return [(likeness, rows[a], rows[b]) for likeness, a, b in sorted(scored, reverse=True)]


def _keys(work: Work) -> Iterator[Hashable]:
    """The longer keys tell apart what crowds under the shorter ones."""
    title, surname = works.letters(work.title), works.name_of(work.author).surnames[:1]
    yield from work.dois
    if title:
        yield title
        yield title, work.dois or (surname, work.year)
    if work.volume and work.page:
        yield work.year, work.volume, work.page, surname


def _likeness(first: Record, second: Record) -> Likeness | None:
    one, other = first.work, second.work
    assert one and other
    author, page = works.same_author(one.author, other.author), _same_page(one, other)
    title = works.letters(one.title) == works.letters(other.title)
    year, source = same(one.year, other.year), _same_source(one, other)
    volume = same(one.volume, other.volume)
    likeness = Likeness(bool(one.dois and other.dois), bool(page), title, bool(year), bool(source))
    nearly_title = title or works.title_overlap(one.title, other.title) > 0.7
    if one.dois and other.dois:
        # The chapters of a book, or a meeting's abstracts, may share a DOI.
        agree = nearly_title or not (one.title and other.title) or (author and page)
        return likeness if one.dois == other.dois and agree else None
    if _contradict(one, other) or (year is False and abs(one.year - other.year) > 1):
        return None
    if _have_two_ids(first, second):
        agree = title and author and year and len(works.letters(one.title)) >= works.LONG_TITLE
    elif volume and same(one.page, other.page):
        agree = nearly_title
    elif not title:
        agree = False
    elif len(works.letters(one.title)) < works.LONG_TITLE:  # such as "Editorial"
        agree = author and year and (source or page)
    elif year:
        agree = author or source is not False or page or volume
    else:
        agree = author and (source or page)
    return likeness if agree else None


def _have_two_ids(one: Record, other: Record) -> bool:
    return bool(one.issuer) and one.issuer == other.issuer and one.id != other.id


def _differ(first: Record, second: Record, by_title_alone: bool) -> bool:
    """Whether no third record can make these two one work."""
    one, other = first.work, second.work
    assert one and other
    if same(one.dois, other.dois) is False:
        return True
    # A database that gives two ids has said that they differ, unless it lacked one's DOI.
    if _have_two_ids(first, second) and bool(one.dois) == bool(other.dois):
        return True
    return by_title_alone and not same(one.dois, other.dois) and _contradict(one, other)


def _contradict(one: Work, other: Work) -> bool:
    page = _same_page(one, other)
    if works.is_notice(one.title) != works.is_notice(other.title):
        return True
    if works.same_author(one.author, other.author) is False:
        return True
    volume, source = same(one.volume, other.volume), _same_source(one, other)
    # In one volume, other pages are a meeting's abstract or a sequel. Else they may be a draft's.
    if volume is False or (page is False and (volume or not source)):
        return True
    if page or volume or source:
        return False
    return venues.are_two_versions(works.venue(one), one.volume, works.venue(other), other.volume)


def _same_page(one: Work, other: Work) -> bool | None:
    """A paper has a page 1 until it is in an issue, and some have a number in place of pages."""
    first, second = (
        {work.page.lstrip("es"), work.article_number.lstrip("e")} - {"", "1"}
        for work in (one, other)
    )
    if first & second:
        return True
    return False if {one.page, other.page}.isdisjoint(("", "1")) else None


def _same_source(one: Work, other: Work) -> bool | None:
    return works.same_source(works.venue(one), works.venue(other))
