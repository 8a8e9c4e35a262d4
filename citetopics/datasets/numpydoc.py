"""Take the prose and the "See Also" names out of a docstring in the numpydoc style."""

import inspect
import re
import textwrap
from collections.abc import Iterator
from typing import NamedTuple

_HEADING = re.compile(r"^ *([A-Z][A-Za-z ]+?) *\n *[-=]{3,} *$", re.MULTILINE)
_PROSE_SECTIONS = ("", "notes")
_FIELD_SECTIONS = ("parameters", "returns")

_ROLE = re.compile(r":[\w:]+:(?=`)")
_NAME = r"[`~.]*[A-Za-z_][\w.]*(?:\(\))?`*"
_ENTRY = re.compile(rf"({_NAME}(?:\s*,\s*{_NAME})*)[\s,]*(?::|$)")

_NOT_PROSE = re.compile(
    r"""
      (?::[\w:]+:)?(`+)[^`]*\1_{0,2}   # code, formulas and cross-references
    | \[[\w-]+\]_                      # citations
    | https?://\S+
    | \\[A-Za-z]+                      # LaTeX outside a formula
    | (?<![\w.])\w+(?:[._]\w+)+        # dotted and underscored names
    """,
    re.VERBOSE,
)
# A paragraph that is an example, a signature, a table or a formula.
_CODE = re.compile(r"^\s*(>>>|[\w.]+\(.*\)( ->.*)?$|={3,}|\+-{3,})|\w\(.*=", re.MULTILINE)


class Docstring(NamedTuple):
    paragraphs: list[str]
    see_also: list[str]


def parse(docstring: str) -> Docstring:
    parts = ["", *_HEADING.split(inspect.cleandoc(docstring))]
    paragraphs: list[str] = []
    see_also: list[str] = []
    for heading, body in zip(parts[::2], parts[1::2], strict=True):
        heading, body = heading.lower(), textwrap.dedent(body)
        if heading == "see also":
            see_also += _names(body)
        elif heading in _PROSE_SECTIONS:
            paragraphs += _prose(body)
        elif heading in _FIELD_SECTIONS:
            # The lines at the margin hold names and types; the descriptions are indented.
            paragraphs += _prose(re.sub(r"^\S.*$", "", body, flags=re.MULTILINE))
    return Docstring(paragraphs, see_also)


def _names(section: str) -> Iterator[str]:
    for line in _ROLE.sub("", section).splitlines():
        if entry := _ENTRY.match(line):
            yield from (name.strip(" `~.()") for name in entry[1].split(","))


def _prose(section: str) -> Iterator[str]:
    for paragraph in re.split(r"\n\s*\n", _without_blocks(section)):
        if not _CODE.search(paragraph):
            yield " ".join(_NOT_PROSE.sub(" ", paragraph).split())


def _without_blocks(section: str) -> str:
    """Leave out directives such as `.. math::`, and what is indented under them or under `::`."""
    kept: list[str] = []
    block: int | None = None
    for line in section.splitlines():
        content = line.strip()
        indent = len(line) - len(line.lstrip())
        if block is not None and (not content or indent > block):
            kept.append("")
            continue
        directive = content.startswith(".. ")
        block = indent if directive or content.endswith("::") else None
        if not directive:
            kept.append(line)
    return "\n".join(kept)
