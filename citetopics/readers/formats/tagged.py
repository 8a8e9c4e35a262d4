"""Exports with a tag at the start of each line: Web of Science, RIS, PubMed and others."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import product
from string import ascii_uppercase, digits
from typing import Any

from citetopics.errors import CitetopicsError
from citetopics.readers import databases, tables
from citetopics.readers.formats import files, scopus
from citetopics.readers.formats.files import Reading

WEB_OF_SCIENCE_START = re.compile(r"\s*(FN\s.*\s+VR\s|FN\s.*Web of|PT[ \t]+[A-Z][ \t]*[\r\n])")
#: Some programs leave out the TY.
RIS_START = re.compile(r"\s*(TY[ \t]{1,2}-\s|([A-Z][A-Z0-9]  -.*+\n++){3,999}?ER  -)")
PUBMED_START = re.compile(r"\s*PMID- ?[0-9]")
AMINER_START = re.compile(r"\s*([0-9]+\s+)?(#index.*\s+)?#\*.*\s+#(@|t|year)")

_WEB_OF_SCIENCE_TAG = re.compile(r"([A-Z][A-Z0-9]{1,2})(?:\s(.*))?")
#: Under these tags each line is an item. Under any other, a line goes on from the last.
_ONE_A_LINE = ("AU", "CR")
# Where one file ends without a line break, pasting puts the next one's start on its last line.
_SEAM = re.compile("EF\ufeff?FN ")
_RIS_TAGS = {
    "".join(tag): "".join(tag) for tag in product(ascii_uppercase, ascii_uppercase + digits)
}
_RIS_LINE = re.compile(r"([A-Z][A-Z0-9])(\s{1,2})[-\u2013](.*)")
_PUBMED_TAG = re.compile(r"([A-Z]{2,4}) {0,2}-(?: (.*))?")
_AMINER_TAG = re.compile(r"#(index|year|conf|citation|arnetid|[*@%!a-z])(.*)")
_AMINER_NAMES = {"*": "title", "@": "authors", "%": "references", "!": "abstract"}

Lines = Iterable[tuple[int, str]]
Records = Iterator[tuple[int, dict[str, Any]]]


def _lines(name: str, start: re.Pattern[str], reading: Reading) -> Lines:
    """The filled lines, from where the export starts."""
    above = files.lines_above(files.first_text(name, reading), start) or []
    if any(map(str.strip, above)):
        reading.notes.append(f"{name}: skipped {len(above):,} lines above the first record")
    ends_in_feeds = is_cut = False
    for number, line in enumerate(files.lines(name, reading), 1):
        if number > len(above) and (filled := line.rstrip()):
            yield number, f" {filled}" if is_cut else filled
        # Among line feeds, a lone carriage return was pasted into a value, which goes on.
        is_cut = ends_in_feeds and line.endswith("\r") and not line.isspace()
        ends_in_feeds = ends_in_feeds or line.endswith("\n")


def _untagged(name: str, number: int, line: str) -> CitetopicsError:
    return CitetopicsError(
        f"{name}, line {number}: {line[:40]!r} has neither a tag nor an indent within a record: "
        "export the file again, and do not edit it or change its letter case"
    )


def _unended(name: str, number: int, start: int) -> CitetopicsError:
    return CitetopicsError(
        f"{name}, line {number}: the record from line {start} has no ER, so it is truncated: "
        "export it again"
    )


def read_web_of_science(name: str, reading: Reading) -> tables.Table:
    records = _web_of_science(name, _lines(name, WEB_OF_SCIENCE_START, reading))
    return tables.from_tags(name, records, databases.WEB_OF_SCIENCE)


def _web_of_science(name: str, lines: Lines) -> Records:
    tags: dict[str, list[str]] = {}
    values: list[str] = []
    start = number = 0
    ended, tag, last_tag = False, "", "EF"
    for number, line in lines:
        if tags and line[0].isspace():
            # Older files wrap a reference before its DOI.
            if tag in _ONE_A_LINE and not values[-1].endswith(" DOI"):
                values.append(line.strip())
            else:
                values[-1] += f" {line.strip()}"
            continue
        found = _WEB_OF_SCIENCE_TAG.fullmatch(
            line[2:].lstrip("\ufeff") if _SEAM.match(line) else line
        )
        if not found:
            raise _untagged(name, number, line)
        tag = found[1]
        if tags and (tag in ("FN", "EF") or (tag in tags and tag in ("PT", "UT"))):
            raise _unended(name, number, start)
        if tag == "FN":  # OpenAlex writes this format without the EF.
            last_tag = "ER" if "openalex" in line.lower() else "EF"
        ended = tag in ("EF", last_tag)
        if tag == "ER" and tags:
            yield start, tags
            tags = {}
        elif tags or tag not in ("FN", "VR", "EF", "ER"):
            start = start if tags else number
            values = tags.setdefault(tag, [])
            values.append((found[2] or "").strip())
    if not ended:
        raise CitetopicsError(
            f"{name}, line {number}: the file ends without {last_tag}, so it is truncated: export "
            f"it again or, if it is whole, add a last line {last_tag}"
        )


def read_ris(name: str, reading: Reading) -> tables.Table:
    return tables.from_tags(name, _ris(name, reading), databases.RIS)


def _ris(name: str, reading: Reading) -> Records:
    """rispy gets a record at a time, since it would silently drop one that lacks TY or ER."""
    import rispy

    parser = rispy.RisParser(mapping=_RIS_TAGS, list_tags=set(_RIS_TAGS), delimiter_tags_mapping={})
    for start, lines in _ris_lines(name, reading):
        (tags,) = parser.parse_lines(iter(lines))
        notes = (note for note in tags.get("N1", ()) if note[:11].lower() == "references:")
        tags["references"] = "; ".join(note.partition(":")[2].strip() for note in notes)
        # An accession number means nothing without its database, unless it says which.
        names = scopus.ids(" ".join(tags.get("UR", ())))
        names += [one for one in tags.get("AN", ()) if one.startswith("WOS:")]
        if names and names[0].startswith("WOS:") and "C6" in tags:  # the date of early access
            tags.setdefault("PY", tags["C6"])
        yield start, {tag: tags[tag] for tag in tags if tag != "ID"} | {"id": names[:1]}


def _ris_lines(name: str, reading: Reading) -> Iterator[tuple[int, list[str]]]:
    """Each record from its TY to its ER, with a line for each tag."""
    lines: list[str] = []
    start = number = gap = 0
    has_begun = False  # Some databases number their records, and Ovid writes tags after the ER.
    for number, line in _lines(name, RIS_START, reading):
        found = _RIS_LINE.fullmatch(line)
        gap = gap or len(found[2] if found else "")
        # Where tags are followed by two spaces, a wrapped line may start with "UV - ".
        if not found or len(found[2]) < gap:
            if lines and lines[-1].startswith("KW") and ";" not in lines[-1] + line:
                lines.append(f"KW  - {line.strip()}")  # EndNote writes them all under one tag.
            elif lines:
                lines[-1] += f" {line.strip()}"
            continue
        tag = found[1]
        if tag == "TY" and has_begun and any(one.startswith("TY") for one in lines):
            raise _unended(name, number, start)
        if tag == "TY" and not has_begun:
            lines = []
        start = start if lines else number
        has_begun = has_begun or tag in ("TY", "TI", "T1", "AU", "A1", "AB")
        lines.append(f"{tag}  - {found[3].strip()}")
        if tag == "ER":
            if has_begun:
                yield start, ["TY  - GEN", *(one for one in lines if not one.startswith("TY"))]
            lines, has_begun = [], False
    if has_begun:
        raise _unended(name, number, start)


def read_pubmed(name: str, reading: Reading) -> tables.Table:
    def records() -> Records:
        for start, tags in _records(name, _lines(name, PUBMED_START, reading), _PUBMED_TAG):
            names = (one for tag in ("LID", "AID") for one in tags.get(tag, ()))
            dois = [one[:-5] for one in names if one[-5:].lower() == "[doi]"]
            yield start, tags | {"doi": dois[:1]}

    return tables.from_tags(name, records(), databases.PUBMED)


def read_aminer(name: str, reading: Reading) -> tables.Table:
    def records() -> Records:
        lines = _lines(name, AMINER_START, reading)
        filled = ((number, line) for number, line in lines if not line.isdecimal())  # their number
        for start, tags in _records(name, filled, _AMINER_TAG):
            record = {_AMINER_NAMES.get(tag, tag): values for tag, values in tags.items()}
            record["authors"] = re.split(r"\s*[,;]\s*", "".join(record.get("authors", ())))
            yield start, record

    return tables.from_tags(name, records(), databases.AMINER)


@dataclass(frozen=True)
class Layout:
    """A format whose lines are a tag and a value, and whose text runs on without an indent."""

    database: databases.Database
    start: re.Pattern[str]
    line: re.Pattern[str]  #: gives the tag and the value

    def read(self, name: str, reading: Reading) -> tables.Table:
        records = _records(name, _lines(name, self.start, reading), self.line, runs_on=True)
        return tables.from_tags(name, records, self.database)


LAYOUTS = (
    Layout(
        databases.COCHRANE,
        re.compile(r"\s*(?i:Record #[0-9]+ of) [0-9]+\s+[A-Z]{2}: "),
        re.compile(r"((?i:Record(?= #[0-9]+ of))|(?:[A-Z]{2}|DOI)(?=:)):?(?:\s(.*))?"),
    ),
    Layout(
        databases.ENDNOTE,
        re.compile(r"\s*(%[A-Z] .*+\s++)?%0 [A-Z]"),
        re.compile(r"%([A-Z0-9]|[^\w\s])(?:\s(.*))?"),
    ),
    Layout(
        databases.REFWORKS,
        re.compile(r"\s*RT [A-Z].*+\s++(SR|ID|A1|T1)\s"),
        re.compile(r"([A-Z][A-Z0-9])(?:\s(.*))?"),
    ),
)


def _records(name: str, lines: Lines, pattern: re.Pattern[str], runs_on: bool = False) -> Records:
    """Where nothing ends a record, each starts with the tag that the first one starts with."""
    tags: dict[str, list[str]] = {}
    values: list[str] = []
    start = 0
    for number, line in lines:
        found = pattern.fullmatch(line)
        if values and (line[0].isspace() or (runs_on and not found)):
            values[-1] += f" {line.strip()}"
            continue
        if not found:
            raise _untagged(name, number, line)
        if tags and found[1] == next(iter(tags)):
            yield start, tags
            tags = {}
        start = start if tags else number
        values = tags.setdefault(found[1], [])
        values.append((found[2] or "").strip())
    if tags:
        yield start, tags
