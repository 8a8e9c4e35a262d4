"""BibTeX, as Scopus, Web of Science and reference managers write it."""

import logging
import re
from collections.abc import Iterator
from typing import Any

from citetopics.errors import CitetopicsError
from citetopics.readers import databases, latex, tables
from citetopics.readers.formats import files, scopus
from citetopics.readers.formats.files import Reading

START = re.compile(
    r"\s*(Scopus\s+EXPORT DATE.*\s+)?(%.*\s+)*"
    r"@(?:(?:string|comment|preamble)\s*\{|[a-z ]+\{[^=\r\n]*,\s*[\w -]+=)",
    re.IGNORECASE,
)
#: Values in which a backslash or a tilde is not LaTeX.
_VERBATIM = ("doi", "url", "unique-id", "references", "cited-references")
_NAME = r"[ \t]*[\w-]{3,40}(?: [0-9]+)?[ \t]*=[ \t]*\{"
#: An entry's first line, the end of a line before another field, or before the entry's last line.
_BOUNDARY = re.compile(rf"(?m)(^@.*\n|(?<=\}}),[ \t]*\n+(?={_NAME})|\n(?=\}}$))")
_FIELD = re.compile(rf"({_NAME})(.*)(\}},?\s*)", re.DOTALL)
#: Web of Science may wrap a line between a backslash and the brace that it escapes.
_WRAPPED_ESCAPE = re.compile(r"(?<!\\)\\(\n {3})([{}])")
_BRACE = re.compile(r"(?<!\\)[{}]")


def read(name: str, reading: Reading) -> tables.Table:
    return tables.from_tags(name, _records(name, reading), databases.BIBTEX)


def _records(name: str, reading: Reading) -> Iterator[tuple[int, dict[str, Any]]]:
    from bibtexparser import model
    from bibtexparser.splitter import Splitter

    logging.getLogger("bibtexparser").setLevel(logging.ERROR)  # Its complaints are raised below.
    text = "".join(line.rstrip("\r\n") + "\n" for line in files.lines(name, reading))
    # Scopus names some types of entry in two words, which the parser would take for a comment.
    text = re.sub(r"(?m)^@([A-Za-z]+) [A-Za-z ]+\{", r"@\1{", text)
    # It also makes keys of pages, such as `104,106`. No key is used.
    text = re.sub(r"(?m)^(@[A-Za-z]+\{[^,={}\n]*,)[^={}\n]*,[ \t]*$", r"\1", text)
    text = _balanced(_WRAPPED_ESCAPE.sub(r"\1\\\2", text))
    macros: dict[str, str] = {}
    block: Any
    for block in Splitter(text).split().blocks:
        line = (block.start_line or 0) + 1
        # Scopus repeats keys and fields.
        while isinstance(block, model.DuplicateBlockKeyBlock | model.DuplicateFieldKeyBlock):
            block = block.ignore_error_block
        lost = isinstance(block, model.ImplicitComment) and re.search(
            r"(?m)^\s*\w+\s*=\s*\{", block.comment
        )
        if lost or isinstance(block, model.ParsingFailedBlock):
            raise CitetopicsError(
                f"{name}, line {line}: this entry does not end properly: check that the file is "
                "whole, and that its braces are balanced"
            )
        if isinstance(block, model.String):
            macros[block.key.lower()] = block.value
        elif isinstance(block, model.Entry):
            fields = {field.key.lower(): field.value for field in reversed(block.fields)}
            yield line, _record({key: macros.get(v.lower(), v) for key, v in fields.items()})


def _balanced(text: str) -> str:
    """Scopus does not escape a stray brace in an abstract or a reference."""
    parts = _BOUNDARY.split(text)
    for at in range(0, len(parts) - 1, 2):
        # Just before the next entry, a spare brace is this entry's end.
        if parts[at + 1][0] != "@" and (field := _FIELD.fullmatch(parts[at])):
            braces = _BRACE.findall(field[2])
            if 2 * braces.count("{") != len(braces):
                parts[at] = field[1] + _BRACE.sub("", field[2]) + field[3]
    return "".join(parts)


def _record(fields: dict[str, str]) -> dict[str, Any]:
    record: dict[str, Any] = {}
    for key, value in fields.items():
        value = value[1:-1] if value[:1] + value[-1:] in ("{}", '""') else value
        if key in _VERBATIM:
            record[key] = re.sub(r"\\(?=[_&%#$])|[{}]", "", value)
        elif databases.BIBTEX.reads(key):
            record[key] = latex.plain(value)
    if "cited-references" in record:  # Each ends in a full stop, and may be wrapped.
        lines = re.split(r"\.[ \t]*\n", record["cited-references"].removesuffix("."))
        record["cited-references"] = [" ".join(line.split()) for line in lines]
    if "references" in record:
        record["references"] = " ".join(record["references"].split())
    names = scopus.ids(record.get("url", ""))
    authors = re.split(" and ", record.get("author", ""), flags=re.IGNORECASE)
    return record | {"id": record.get("unique-id") or names[:1], "author": authors}
