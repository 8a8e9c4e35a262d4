"""The file formats, and how each is recognised by its content."""

import re
from collections.abc import Sequence

from citetopics.errors import CitetopicsError
from citetopics.readers import databases, tables
from citetopics.readers.formats import (
    bibtex,
    delimited,
    files,
    frames,
    json_records,
    matrices,
    tagged,
    workbooks,
)
from citetopics.readers.formats.files import Reading

_SIGNATURES = {b"PAR1": "parquet", b"PK\x03\x04": "xlsx", b"\xd0\xcf\x11\xe0": "xls"}
_UNREAD = {
    b"<?xm": "XML: export the records as RIS, CSV or in PubMed's own format",
    b"%PDF": "a PDF file: extract its text first",
    b"\xfd7zX": "compressed with xz: unpack it, or use gzip",
    b"BZh9": "compressed with bzip2: unpack it, or use gzip",
    b"\x28\xb5\x2f\xfd": "compressed with zstd: unpack it, or use gzip",
}
#: The exports that are not tables: how each starts, and its reader.
_TAGGED = {
    "web of science": (tagged.WEB_OF_SCIENCE_START, tagged.read_web_of_science),
    "ris": (tagged.RIS_START, tagged.read_ris),
    "pubmed": (tagged.PUBMED_START, tagged.read_pubmed),
    "aminer": (tagged.AMINER_START, tagged.read_aminer),
    "bibtex": (bibtex.START, bibtex.read),
} | {layout.database.name: (layout.start, layout.read) for layout in tagged.LAYOUTS}
#: The text that is known and not read: how it starts, and what to export instead.
_UNREAD_TEXT = {
    r"(?i:<!doctype html|<html)": "a web page: export the records as RIS or CSV",
    r"<[A-Za-z?!][^<>\t]*>\s*<": "XML: export the records as RIS, CSV or in PubMed's own format",
    r"\{\\rtf": "rich text: export the records as RIS or CSV",
    r"Scopus\s+EXPORT DATE": "Scopus's plain text: export the records as CSV, RIS or BibTeX",
    r"<1>\s|Database: .*+\s++Search Strategy": "Ovid's plain text: export the records as RIS",
    r"\{Reference Type\}:|SrcDatabase-": "for NoteExpress or CNKI: export for RefWorks or EndNote",
    r"1[.:] (?s:.{0,6000}?)\sPMID: [0-9]": "PubMed's summary: save in the format 'PubMed'",
}
#: Ovid numbers its records, and other hosts put their name above them.
_NUMBERED_RIS = re.compile(r"(?:[^\r\n]{0,200}+[\r\n]++){1,6}TY  - ")
_STARTS = {
    "json": json_records.START,
    "matrix market": matrices.MARKET_START,
    "lda-c": matrices.LDA_C_START,
    "uci": matrices.UCI_START,
    "linqs": matrices.LINQS_START,
}
MATRICES = {
    "matrix market": matrices.read_market,
    "uci": matrices.read_uci,
    "lda-c": matrices.read_lda_c,
}


def kind_of(name: str, reading: Reading) -> str:
    with files.opened(name, reading, whole=False) as (stream, _):
        signature = stream.read(4)
    if signature in _UNREAD:
        raise CitetopicsError(f"{name} is {_UNREAD[signature]}")
    if signature in _SIGNATURES:
        return _SIGNATURES[signature]
    start = files.first_text(name, reading)
    # Only its name tells that a list of pairs is in LINQS's order.
    suffix = files.without_gz(name).lower().rpartition(".")[2]
    if suffix in ("cites", "content"):
        return "cites" if suffix == "cites" else "linqs"
    for kind, form in _STARTS.items():
        if form.match(start):
            return kind
    for kind, (form, _) in _TAGGED.items():
        if files.lines_above(start, form) is not None:
            return kind
    if what := _unread(start):
        raise CitetopicsError(f"{name} is {what}")
    for form, _ in _TAGGED.values():
        if files.lines_above(start, re.compile(form.pattern, re.IGNORECASE)) is not None:
            raise CitetopicsError(
                f"{name} is an export whose tags have changed their letter case: export it again"
            )
    return "delimited"


def _unread(start: str) -> str:
    return next((what for form, what in _UNREAD_TEXT.items() if re.match(form, start.lstrip())), "")


def is_export(name: str, reading: Reading) -> bool:
    """Whether a file that could be one plain text starts as a file of many documents does."""
    start = files.first_text(name, reading)
    forms = json_records.START, _NUMBERED_RIS, *(form for form, _ in _TAGGED.values())
    if any(form.match(start) for form in forms) or "plain text" in _unread(start):
        return True
    cells = re.split(r'[\t,;]|" "', start[:4096].lstrip().partition("\n")[0])
    return databases.of_header(cells) is not None


def read_table(name: str, kind: str, roles: Sequence[str], reading: Reading) -> tables.Table:
    if kind == "delimited":
        return delimited.read(name, roles, reading)
    if kind in ("xlsx", "xls"):
        return workbooks.read(name, kind, roles, reading)
    if kind == "parquet":
        return frames.read_parquet(name, reading)
    if kind == "json":
        return json_records.read(name, reading)
    if roles != tables.DOCUMENT_ROLES:
        raise CitetopicsError(f"{name} holds documents, not links: give citing and cited ids")
    if kind in _TAGGED:
        return _TAGGED[kind][1](name, reading)
    raise CitetopicsError(f"{name} holds links: give it as the links, beside the documents")
