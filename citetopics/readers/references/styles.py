"""The ways in which databases write a list of references, and one reference.

Web of Science   Surname I, 2018, SOURCE, V4, P11, DOI 10.5555/x
Scopus           Surname I., Title, Source, 4, 2, pp. 11-19, (2018)
Scopus, older    Surname, I., Title (2018) Source, 4 (2), pp. 11-19
Dimensions       [Surname, Given]|[ids]|Source|2018|4|2|11-19|10.5555/x|pub.1|citations

Each reference shows its own style, since a merged table has several.
"""

import re
from typing import NamedTuple

from citetopics.readers import cleaning
from citetopics.readers.references.works import Work, bare_doi, number

_LONGEST = 2000  # characters of a reference that are read
_YEAR = "(?:1[5-9]|20)[0-9]{2}"
# Not the semicolon of an entity, or of a DOI that ends in ;2-X.
_SEMICOLON = re.compile(r";(?<!&amp;)(?<!&[lg]t;)(?![0-9](?![0-9]{3}\b))\s*", re.IGNORECASE)
_BETWEEN_BARS = re.compile(r";\s*(?=(?:\[[^|]{0,9999}\])?\|)")
_BARS = re.compile(r"(?:\[[^|]*\])?(?:\|[^|]*){7}")
_SHORT = re.compile(rf"(?:([^,]*+(?:, ?[^,0-9]{{1,30}}+)?), ?)?({_YEAR})(?:, ?(.*))?", re.DOTALL)
_SHORT_DOIS = re.compile(r"(?:^|, ?)DOI (.*)", re.IGNORECASE)
_SHORT_PART = re.compile(r"(V|P|ARTN |UNSP )([A-Z]{0,4}[0-9]\S*)", re.IGNORECASE)
_PROSE_YEAR = re.compile(rf"\(({_YEAR})\)(?=\.?$| )")
_INITIAL = r"[A-ZÀ-ÞĀ-ſ]"  # noqa: RUF001
_ET_AL = r"(?:,? (?i:et al)\.?)?"
_AUTHOR = (
    rf"[^ ,;:()]++(?: [^ ,;:().]++(?=[ ,])){{0,3}},? -?{_INITIAL}\.(?:[ -]{{0,2}}{_INITIAL}\.)*+"
    r"(?:,? (?:Jr\.?|JR\.?|III?))?"
)
_UNDOTTED = rf"[^ ,;:().]++(?: [^ ,;:().]{{2,}}+){{0,2}} {_INITIAL}(?:[ -]{_INITIAL}){{0,2}}"
#: Each gives the first author and the second.
_AUTHORS, _UNDOTTED_AUTHORS = (
    re.compile(rf"({one})(?:[,;] ({one})(?=[,;]))?+(?:[,;] {one}(?=[,;]))*+{_ET_AL},\s*")
    for one in (_AUTHOR, _UNDOTTED)
)
_ONLY_AUTHOR = re.compile(_AUTHOR)
_GIVEN = rf"{_INITIAL}[^ ,:0-9]*+"
#: The latest exports name only the first author, in full.
_FULL_NAME = re.compile(
    rf"((?:[^ ,:]++ ){{0,2}}(?:[a-z]{{1,2}}[-'])?{_GIVEN}, {_GIVEN}(?: {_GIVEN}){{0,3}}), "
    r"(?!pp?\. |[0-9]+(?:,|$))"
)
_PAGES = re.compile(r", pp?\. ?([^\s,]+)", re.IGNORECASE)
_COUNTED = re.compile(r"[A-Za-z]{0,2}[0-9]+[A-Za-z]?(?:[-/ (].{0,14})?|(?i:suppl|part|spec).{0,14}")
_OLDER_VOLUME = re.compile(r", ([A-Z]?[0-9]+)[A-Z]?(?:-[0-9]+)?(?= \(|[,.]|$)")
_PROSE_DOI = re.compile(r"10\.[0-9]{4,9}/\S*[^\s.,;]")


class Citations(NamedTuple):
    """A document's references in words. They are split when needed, to halve the memory."""

    text: str
    on_lines: bool = False

    def split(self) -> list[str]:
        text = self.text.replace("\xa0", " ").replace("\u202f", " ")  # no-break spaces
        if self.on_lines:
            return [line for line in text.split("\n") if line]
        if _BARS.match(text):
            return _BETWEEN_BARS.split(text)
        references: list[str] = []
        for part in filter(None, _SEMICOLON.split(text)):
            if references and len(references[-1]) < _LONGEST and _goes_on(references[-1], part):
                references[-1] += f"; {part}"
            else:
                references.append(part)
        return references


def _goes_on(start: str, part: str) -> bool:
    """Whether the semicolon between them was within a title, or between two authors."""
    if (
        start[-1] == ")"
        or _PROSE_YEAR.search(start)
        or _SHORT.fullmatch(part)
        or _SHORT.fullmatch(start)
    ):
        return False
    start, part = _with_capitals(start), _with_capitals(part)
    if _ONLY_AUTHOR.fullmatch(start.rpartition("; ")[2]):
        return True
    if _PAGES.search(start):
        return False
    begins = _AUTHORS.match(part) or _FULL_NAME.match(part) or _ONLY_AUTHOR.fullmatch(part)
    return "," in start and not begins and _PROSE_YEAR.search(part) is not None


def _with_capitals(text: str) -> str:
    """Initials are told by their capitals, which a table in lower case has lost."""
    return text.upper() if text.islower() else text


def is_citation(text: str) -> bool:
    return bool(_BARS.match(text)) or (text.count(",") > 1 and parse(text).year > 0)


def parse(reference: str) -> Work:
    """What cannot be told is left empty."""
    text = reference[:_LONGEST].strip()
    if "|" in text and _BARS.match(text):
        return _between_bars(text)
    text = _with_capitals(text)
    years = list(_PROSE_YEAR.finditer(text))
    # A source in Web of Science's style may itself hold a year in brackets.
    may_be_short = not years or (text[-1] != ")" and (", V" in text or "DOI " in text))
    if may_be_short and (short := _SHORT.fullmatch(text)):
        return _short(short[1] or "", int(short[2]), short[3] or "")
    if not years:
        return Work(dois=_listed_dois(text) or _prose_dois(text))
    before, after = text[: years[-1].start()], text[years[-1].end() :].lstrip(". ")
    if "<" in before or "&" in before:
        before = cleaning.without_markup(before)
    listed = _AUTHORS.match(before) or _UNDOTTED_AUTHORS.match(before)
    authors, second = listed or _FULL_NAME.match(before), listed[2] or "" if listed else ""
    author, title = (authors[1], before[authors.end() :]) if authors else ("", before)
    title = title.rstrip(", ")
    source, volume, page = _older(after) if after else _newer(title)
    year, dois = int(years[-1][1]), _prose_dois(text)
    return Work(author, year, source, volume, page, title or after, dois, second_author=second)


def _short(author: str, year: int, rest: str) -> Work:
    given = _SHORT_DOIS.search(rest)
    source, *parts = (rest[: given.start()] if given else rest).split(",")
    volume = page = ""
    for part in parts:
        if found := _SHORT_PART.fullmatch(part.strip()):
            if found[1] in "Vv":
                volume = number(found[2])
            else:
                page = page or number(found[2])
    return Work(author, year, source.strip(), volume, page, "", _listed_dois(rest) if given else ())


def _listed_dois(text: str) -> tuple[str, ...]:
    """Of `DOI x`, `DOI DOI x` or `DOI [x, y]`."""
    found = _SHORT_DOIS.search(text)
    given = found[1].strip() if found else ""
    # A DOI may itself hold brackets and commas, but no space.
    names = re.split(r",? +", given[1:].removesuffix("]")) if given[:1] == "[" else given.split()
    return tuple(dict.fromkeys(filter(None, map(bare_doi, names))))


def _prose_dois(text: str) -> tuple[str, ...]:
    return tuple(map(bare_doi, _PROSE_DOI.findall(text))) if "/" in text else ()


def _newer(text: str) -> tuple[str, str, str]:
    parts = text.split(", ")
    page = volume = ""
    if len(parts) > 1 and parts[-1][:3].lower() in ("pp.", "p. "):
        page = number(parts.pop()[3:].partition("-")[0].strip())
    for _ in ("issue", "volume"):
        if len(parts) > 1 and (parts[-1].isdecimal() or _COUNTED.fullmatch(parts[-1])):
            volume = parts.pop()
    return parts[-1], number(volume), page


def _older(text: str) -> tuple[str, str, str]:
    pages = _PAGES.search(text)
    volume = _OLDER_VOLUME.search(text, 0, pages.start() + 1 if pages else len(text))
    source = text[: volume.start()] if volume else text.partition(",")[0]
    return source, number(volume[1]) if volume else "", number(pages[1]) if pages else ""


def _between_bars(text: str) -> Work:
    authors, _, source, year, volume, _, pages, doi, *rest = text.split("|")
    return Work(
        authors.strip("[]").partition(";")[0],
        int(year) if re.fullmatch(_YEAR, year) else 0,
        source,
        number(volume),
        number(pages),
        dois=(bare,) if (bare := bare_doi(doi)) else (),
        id=rest[0] if rest else "",
    )
