"""What is particular to Scopus's exports."""

import re
from collections.abc import Iterable, Iterator

from citetopics.readers import databases

_IN_ADDRESS = re.compile(r"(?:eid=2-s2\.0-|scopus\.com/pages/publications/)([0-9]+)", re.IGNORECASE)
#: The last two columns, by which a row's shift is seen.
_LANDMARKS = {"eid": re.compile(r"2-s2\.0-[0-9]+", re.I), "source": re.compile("scopus", re.I)}

Row = tuple[int, list[str]]


def ids(addresses: str) -> list[str]:
    """In RIS and BibTeX, only the address of a record's page gives its EID."""
    return [f"2-s2.0-{number}" for number in _IN_ADDRESS.findall(addresses)]


def realigned(header: list[str], rows: Iterable[Row]) -> Iterator[Row]:
    """The header has as many `Funding Text` columns as the first rows need. Later rows may have
    more or fewer, which shifts all that follows them."""
    keys = [databases.key(cell) for cell in header]
    funding = [place for place, name in enumerate(keys) if name.startswith("funding")]
    landmark = next((name for name in _LANDMARKS if funding and name in keys[funding[-1] :]), None)
    if landmark is None or databases.of_header(header) is not databases.SCOPUS:
        yield from rows
        return
    end, usual, is_landmark = funding[-1] + 1, keys.index(landmark), _LANDMARKS[landmark].fullmatch
    for line, cells in rows:
        places = range(len(cells) - 1, usual - len(funding), -1)
        shift = next((place for place in places if is_landmark(cells[place])), usual) - usual
        if shift > 0:
            cells[end - 1 : end + shift] = [" ".join(filter(None, cells[end - 1 : end + shift]))]
        elif shift < 0:
            cells[end + shift : end + shift] = [""] * -shift
        yield line, cells
