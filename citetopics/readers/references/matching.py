"""Find the document that a reference names.

Every step is a look-up in a hash table, followed by a check of a few candidates. A wrong link is
worse than a missing one, so a reference that fits two documents matches neither.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import accumulate

import pandas as pd

from citetopics.readers.databases import key
from citetopics.readers.references import styles, venues, works
from citetopics.readers.references.works import Work, same

#: How a reference was matched. `citation` is by author, year, source, volume and page.
WAYS = ("id", "doi", "citation", "title", "ambiguous")
BY_ID, BY_DOI, BY_CITATION, BY_TITLE, AMBIGUOUS = range(5)
UNMATCHED = (-1, -1)

_WHOLE_AS_DECIMAL = re.compile(r"([0-9]+)[.,]0+")
_OPENALEX = re.compile(r"https?://openalex\.org/(W[0-9]+)")
#: So many documents under one key cannot be told apart, and checking them would not be linear.
_CROWD = 100
_SHORT_TITLE = 8  # letters in the shortest that is matched

Found = tuple[int, int]  # the document, or -1, and the way


def loose(name: str) -> str:
    """One spelling for 12 and a spreadsheet's 12.0, for a DOI, and for an OpenAlex id."""
    found = _WHOLE_AS_DECIMAL.fullmatch(name) or _OPENALEX.fullmatch(name)
    return found[1] if found else works.bare_doi(name) or name


class Matcher:
    """The documents that may be cited, in `ids`, and their indexes."""

    def __init__(self, ids_only: bool, descriptions: Mapping[int, list[Work]]) -> None:
        """`descriptions` are those of each merged document's records, by its place."""
        self.ids_only = ids_only
        self._descriptions = descriptions
        self.ids: list[str] = []
        #: The documents whose author, by the references so far, has another work in their volume.
        self.with_siblings: set[int] = set()
        self._exact: dict[str, int] = {}
        self._loose: dict[str, int] = {}
        self._parts: list[tuple[list[int], Sequence[str] | None, pd.DataFrame]] = []

    def __contains__(self, name: str) -> bool:
        return name in self._exact

    def add(self, ids: Sequence[str], titles: Sequence[str] | None, metadata: pd.DataFrame) -> None:
        for name in ids:
            if self._exact.setdefault(name, len(self.ids)) == len(self.ids):
                self.ids.append(name)
        places = [self._exact[name] for name in ids]
        self._parts.append((places, titles, metadata))
        self.also_called(zip(ids, places, strict=True))
        for header, column in metadata.items():
            if (kind := key(header)) in ("doi", "file", "otherids"):
                for cell, place in zip(column, places, strict=True):
                    if isinstance(cell, str) and cell:
                        names = cell.split("; ") if kind == "otherids" else [cell]
                        self.also_called((name, place) for name in names)

    def also_called(self, names: Iterable[tuple[str, int]]) -> None:
        for name, place in names:
            if self._loose.setdefault(spelling := loose(name), place) != place:
                self._loose[spelling] = -1

    def by_name(self, name: str) -> Found:
        if name in self._exact:
            return self._exact[name], BY_DOI if works.bare_doi(name) else BY_ID
        place = self._loose.get(spelling := loose(name))
        if place is None:
            return UNMATCHED
        return place, AMBIGUOUS if place < 0 else BY_DOI if works.bare_doi(spelling) else BY_ID

    def by_description(self, cited: Work) -> Found:
        if cited.id and (found := self.by_name(cited.id))[0] >= 0:
            return found
        named = {self._loose[doi] for doi in cited.dois if doi in self._loose}
        if len(named) == 1 and -1 not in named:
            return named.pop(), BY_DOI
        way = AMBIGUOUS if named else -1
        if self.ids_only or not cited.year:
            return -1, way
        titled = self._candidates(_title_keys(cited)) if cited.title else ()
        numbered = self._candidates(_citation_keys(cited))
        if not titled and not numbered:
            return -1, way

        def fitting(places: Iterable[int], fits: Callable[[Work, Work], bool]) -> list[int]:
            return [one for one in places if any(fits(cited, work) for work in self.works[one])]

        places = fitting(titled, _fits_by_title)
        if len(places) > 1:
            places = fitting(places, _is_in_its_place) or places
        if len(places) == 1:
            return places[0], BY_TITLE
        way = AMBIGUOUS if places else way
        places = fitting(places or numbered, _fits_by_citation)
        if len(places) > 1:
            places = fitting(places, _is_exact) or places
        if len(places) == 1:
            return places[0], BY_CITATION
        if cited.dois:
            self.with_siblings.update(fitting(numbered, _is_sibling))
        return -1, AMBIGUOUS if places else way

    @cached_property
    def works(self) -> list[list[Work]]:
        """Each document's descriptions."""
        found: dict[int, list[Work]] = {}
        for places, titles, metadata in self._parts:
            for place, work in zip(places, works.works_of(titles, metadata), strict=True):
                if not work.author:  # A fit's outside work has only its title and its year.
                    work = styles.parse(work.title) if styles.is_citation(work.title) else work
                # A record that lacks the DOI must not attract references that give another.
                others = [one._replace(dois=work.dois) for one in self._descriptions.get(place, ())]
                found.setdefault(place, others or [work])
        return list(found.values())

    @cached_property
    def _index(self) -> dict[Hashable, list[int]]:
        index = defaultdict(list)
        for place, described in enumerate(self.works):
            for one in set().union(*(_keys(work) for work in described if work.year)):
                index[one].append(place)
        return {one: places for one, places in index.items() if len(places) <= _CROWD}

    def _candidates(self, keys: Iterable[Hashable]) -> set[int]:
        return set().union(*filter(None, map(self._index.get, keys)))


def _keys(work: Work) -> list[Hashable]:
    titles = map(works.letters, _title_forms(work.title))
    return [*(title for title in titles if len(title) >= _SHORT_TITLE), *_citation_keys(work)]


def _title_forms(title: str) -> list[str]:
    """Scopus gives a translated title as `English [Original]` or `English; Original`."""
    return [title, *re.split(r" \[|\.; |; \[", title, maxsplit=1)]


def _title_keys(cited: Work) -> list[bytes]:
    """The title ends at one of the commas. After an organisation, it starts at one too."""
    parts = works.letters_between_commas(cited.title)[:8]
    return [*accumulate(parts), *(() if cited.author else accumulate(parts[1:]))]


def _citation_keys(work: Work) -> list[Hashable]:
    """Any two of year, volume and page find a work, so one may be missing or wrong."""
    keys: list[Hashable] = []
    year, volume = work.year, work.volume
    for surname in works.name_of(work.author).surnames:
        keys.append((surname, year, volume, ""))
        for page in (work.page, work.article_number):
            if page:
                keys += (surname, volume, page), (surname, year, page)
    return keys


def _same_source(cited: Work, work: Work) -> bool | None:
    return works.same_source(cited.source, work.short_source) or works.same_source(
        cited.source, work.source
    )


def _same_page(cited: Work, work: Work) -> bool | None:
    if work.page:
        return same(cited.page, work.article_number) or same(cited.page, work.page)
    found = same(cited.page, work.article_number)
    return None if cited.page == "1" and not found else found  # Each article has a page 1.


def _other_doi(cited: Work, work: Work) -> bool:
    return bool(cited.dois and work.dois and work.dois[0] not in cited.dois)


def has_title(cited: Work) -> bool:
    """Without a title of its own, a reference's `title` starts with its source."""
    return bool(cited.title) and not cited.title.startswith(cited.source)


def is_vague(cited: Work) -> bool:
    """Whether it says no more than an author's volume. Each article has a page 1."""
    return cited.page in ("", "1") and not has_title(cited)


def _is_sibling(cited: Work, work: Work) -> bool:
    alike = _other_doi(cited, work) and (cited.year, cited.volume) == (work.year, work.volume)
    return alike and _fits_by_citation(cited._replace(dois=()), work)


def _is_exact(cited: Work, work: Work) -> bool:
    return cited.year == work.year and cited.volume == work.volume and bool(_same_page(cited, work))


def _fits_by_title(cited: Work, work: Work) -> bool:
    return _is_in_its_place(cited, work) or _is_placed_otherwise(cited, work)


def _is_placed_otherwise(cited: Work, work: Work) -> bool:
    """A title, its first author and its year name a work, unless the venue shows another version.
    People call a conference by many names, and copy volumes and pages wrongly."""
    if cited.year != work.year or len(works.letters(work.title)) < works.LONG_TITLE:
        return False
    if _other_doi(cited, work) or not works.same_author(cited.author, work.author):
        return False
    if _same_source(cited, work):
        return _has_whole_title(cited, work)
    page = None if "1" in (cited.page, work.page) else _same_page(cited, work)
    volume = same(cited.volume, work.volume)
    if page or volume:
        return True
    # A venue's name may hold commas, so it is all that follows the title.
    named, own = f"{cited.title[len(work.title) :]} {cited.source}", works.venue(work)
    if venues.are_two_versions(named, cited.volume, own, work.volume):
        return False
    return False not in (page, volume) or venues.are_related(named, own)


def _has_whole_title(cited: Work, work: Work) -> bool:
    """`Title, part 2` is another paper in that journal."""
    rest = works.letters(cited.title).removeprefix(works.letters(work.title))
    return not rest or rest.startswith(works.letters(cited.source))


def _is_in_its_place(cited: Work, work: Work) -> bool:
    """The same title may be that of a conference version, a reply or next year's report."""
    author, volume = works.same_author(cited.author, work.author), same(cited.volume, work.volume)
    page, years = _same_page(cited, work), abs(cited.year - work.year)
    is_book = works.letters(cited.title) == works.letters(work.title) and not cited.volume
    source = None if is_book and cited.title.endswith(cited.source) else _same_source(cited, work)
    if years > 1 or (source is False and (years or volume is False)):
        return False
    if volume and page:
        return True
    if _other_doi(cited, work) or author is False or (volume is False and not page):
        return False
    if page is False and not _has_whole_title(cited, work):
        return False
    if author is None and len(works.letters(work.title)) < works.LONG_TITLE:
        return False
    if years:  # A paper is often cited by the year in which it came out online.
        return bool(author and (volume or source)) and False not in (volume, page)
    return bool(source or page) or (page is None and (source is None or bool(volume)))


def _fits_by_citation(cited: Work, work: Work) -> bool:
    """The less that a reference says, the more of it must agree."""
    volume, page = same(cited.volume, work.volume), _same_page(cited, work)
    years = abs(cited.year - work.year)
    numbers_agree = volume and page and years <= 1
    # First, since in a large corpus most candidates are namesakes that fail here.
    if not numbers_agree and (years or volume is False or page is False or _other_doi(cited, work)):
        return False
    if not works.same_author(cited.author, work.author):
        return False
    initials, source = works.same_initials(cited.author, work.author), _same_source(cited, work)
    titled = has_title(cited) and work.title
    share = works.title_share(work.title, cited.title) if titled else None
    if is_vague(cited) and _other_doi(cited, work):
        return False
    if numbers_agree:
        if source:
            return not years or (initials is not False and not _other_doi(cited, work))
        if share is not None:
            return share > 0.7
        return not years and bool(initials) and _may_be_renamed(cited, work)
    if works.is_notice(work.title) != works.is_notice(cited.title):
        return False
    if share is not None:
        return share > 0.8 and bool(source or page)
    if page and initials and not source:
        return _is_at_the_meeting(cited, work)
    if not source or initials is False:
        return False
    if page:
        return True
    # Without a page, it takes the initials, and a second author or a source that has no pages.
    second = works.same_author(cited.second_author, work.second_author)
    has_pages = work.page and work.page != work.article_number and work.page[0] != "e"
    same_place = cited.volume == work.volume and (cited.volume or not cited.page)
    return bool(same_place and initials and (not has_pages if second is None else second))


def _is_at_the_meeting(cited: Work, work: Work) -> bool:
    """Proceedings have no one name. But in many of them every paper starts on page 1."""
    own = works.venue(work)
    is_meeting = venues.kind_of(own) == venues.MEETING
    return is_meeting and cited.page != "1" and venues.are_related(cited.source, own)


def _may_be_renamed(cited: Work, work: Work) -> bool:
    """`BRIT MED J` is `BMJ`. But on page 1 every source starts a paper."""
    one, other = works.source_words(cited.source), works.source_words(work.source)
    alike = not one or not other or one[0][0] == other[0][0]
    return alike and cited.page != "1" and not _other_doi(cited, work)
