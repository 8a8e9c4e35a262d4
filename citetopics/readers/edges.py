"""Links as they were given, in a file or in the documents' references, before they are matched."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd

from citetopics.corpus import foreign
from citetopics.errors import CitetopicsError
from citetopics.readers import formats, headers, tables
from citetopics.readers.documents import Documents, Reference, read_ids
from citetopics.readers.formats import edge_lists, frames, matrices
from citetopics.readers.formats.files import Reading
from citetopics.readers.references.works import Work
from citetopics.readers.tables import LINK_ROLES, Place


@dataclass(frozen=True)
class Edges:
    """An entry is a row of a file of links, or a document with all its references."""

    name: str
    citing: list[str]
    cited: Sequence[str | list[Reference]]
    place: Callable[[int], Place]
    #: From the documents' own references, which may well all point outside the file.
    are_references: bool = False
    #: Whether ids are numbers that have lost their leading zeros.
    are_unpadded: bool = False
    #: By entry, how each record of a merged document describes it. A reference may follow any.
    descriptions: Mapping[int, list[Work]] = field(default_factory=dict)

    def each(self) -> Iterator[tuple[int, str, bool]]:
        """Every link: its entry, what it cites, and whether that is in words rather than an id."""
        for entry, cited in enumerate(self.cited):
            for one in [cited] if isinstance(cited, str) else cited:
                if isinstance(one, str):
                    yield entry, one, False
                else:
                    yield from ((entry, text, True) for text in one.split())


def of_references(documents: Documents) -> Edges:
    assert documents.ids is not None and documents.references is not None
    return Edges(
        documents.name,
        documents.ids,
        documents.references,
        documents.places.__getitem__,
        are_references=True,
        descriptions=documents.descriptions,
    )


def read_edges(source: Any, reading: Reading) -> Edges:
    """From a file, a DataFrame, a networkx graph or pairs."""
    snap = None
    if isinstance(source, str):
        kind = formats.kind_of(source, reading)
        if kind == "cites":
            table = matrices.read_cites(source, reading)
        elif kind == "delimited" and (snap := edge_lists.snap_header(source, reading)):
            table = edge_lists.read_snap(source, snap, reading)
        else:
            table = formats.read_table(source, kind, LINK_ROLES, reading)
    elif isinstance(source, pd.DataFrame):
        table = frames.from_frame(source, "links")
    else:
        pairs = foreign.graph_edges(source) if foreign.is_graph(source) else source
        if not pairs or not all(isinstance(p, tuple | list) and len(p) == 2 for p in pairs):
            raise CitetopicsError("links must hold (citing, cited) pairs, and at least one")
        records = enumerate((dict(zip(LINK_ROLES, pair, strict=True)) for pair in pairs), 1)
        table = tables.from_records("links", records, "pair")
        table.roles = {role: [role] for role in LINK_ROLES}
    if not table.roles:
        table.roles = headers.find_roles(table.name, [*table.columns], LINK_ROLES, reading.chosen)
    if table.roles["citing"] == table.roles["cited"]:
        raise CitetopicsError(f"{table.name}: the citing and cited columns must differ")
    citing, cited = (read_ids(table, role, reading.notes) for role in LINK_ROLES)
    # An id in another encoding than the documents' dangles, and the warning should show why.
    is_decoded = isinstance(source, str) and reading.encoding != Reading.encoding
    name = f"{table.name} (read as {reading.encoding})" if is_decoded else table.name
    return Edges(name, citing, cited, table.place, are_unpadded=bool(snap))


def joined(parts: list[Edges]) -> Edges:
    if len(parts) == 1:
        return parts[0]
    starts = [0, *accumulate(len(part.citing) for part in parts)]

    def place(at: int) -> Place:
        number = int(np.searchsorted(starts, at, side="right")) - 1
        return parts[number].place(at - starts[number])

    return Edges(
        f"{parts[0].name} and {len(parts) - 1:,} more",
        [name for part in parts for name in part.citing],
        [name for part in parts for name in part.cited],
        place,
        are_unpadded=any(part.are_unpadded for part in parts),
    )
