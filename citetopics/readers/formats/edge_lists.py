"""Lists of links as SNAP writes them."""

import re
from collections.abc import Iterator
from itertools import takewhile

from citetopics.readers import headers, tables
from citetopics.readers.formats import files
from citetopics.readers.formats.files import Reading

Rows = Iterator[tuple[int, list[str]]]


def snap_header(name: str, reading: Reading) -> list[str] | None:
    """The last of the comments at the top, if it names the two columns."""
    lines = filter(str.strip, files.first_text(name, reading).splitlines())
    for comment in reversed(list(takewhile(lambda line: line.startswith("#"), lines))):
        header = comment.lstrip("#").split()
        named = all(headers.matches(header, role, reading.chosen) for role in tables.LINK_ROLES)
        return header if named and len(header) <= 4 and "," not in comment else None
    return None


def read_snap(name: str, header: list[str], reading: Reading) -> tables.Table:
    def rows() -> Rows:
        for number, line in enumerate(files.lines(name, reading), 1):
            if not line.startswith("#"):
                yield number, [cell.strip() for cell in line.split("\t" if "\t" in line else None)]

    return tables.from_rows(name, header, rows(), [], reading.notes)


def unpadded(name: str) -> str:
    """An old arXiv id as SNAP spells it: `hep-th/0001001` is `1001`. Empty for any other id."""
    found = re.fullmatch(r"(?:[a-z-]+/)?(?=[0-9]{7}$)0*([0-9]+)", name)
    return found[1] if found else ""
