"""Match a table of citing and cited ids to documents."""

import re
from collections import Counter

import numpy as np
from scipy import sparse

from citetopics.corpus.tables import Table
from citetopics.errors import CitetopicsError

_WHOLE_AS_DECIMAL = re.compile(r"^([0-9]+)[.,]0+$")


def link_matrix(
    table: Table, ids: list[str], targets: list[str], notes: list[str]
) -> sparse.csr_array:
    """`ids` x `targets`, with a one for each distinct link. `targets` starts with `ids`."""
    citing, cited = (table.columns[table.roles[role][0]] for role in ("citing", "cited"))
    if table.roles["citing"] == table.roles["cited"]:
        raise CitetopicsError(f"{table.name}: the citing and cited columns must differ")
    rows, columns = _positions(citing, targets), _positions(cited, targets)
    matched = (rows >= 0) & (rows < len(ids)) & (columns >= 0)
    if not matched.any():
        raise table.error(
            0,
            f"no link joins two known ids, starting with {citing[0]!r} to {cited[0]!r}: "
            f"use the ids of the documents, such as {ids[0]!r}",
        )
    cells = (rows[matched], columns[matched])
    links = sparse.csr_array((np.ones(matched.sum()), cells), shape=(len(ids), len(targets)))
    links.data[:] = 1

    account = []
    if not matched.all():
        first = int(matched.argmin())
        account.append(
            f"{(~matched).sum():,} dangling and left out (such as {citing[first]!r} to "
            f"{cited[first]!r} on line {table.lines[first]})"
        )
    if repeated := matched.sum() - links.nnz:
        account.append(f"{repeated:,} repeated and counted once")
    if to_itself := np.count_nonzero(links.diagonal()):
        account.append(f"{to_itself:,} from a document to itself and kept")
    if account:
        notes.append(f"{table.name}: of {len(citing):,} links, {', '.join(account)}")
    return links


def _positions(names: list[str], ids: list[str]) -> np.ndarray:
    """Where each name is among `ids`, or -1. Failing an exact match, 12.0 matches 12."""
    exact = {name: place for place, name in enumerate(ids)}
    wholes = [_whole(name) for name in ids]
    times = Counter(wholes)
    loose = {whole: place for place, whole in enumerate(wholes) if times[whole] == 1}
    return np.array(
        [exact[name] if name in exact else loose.get(_whole(name), -1) for name in names]
    )


def _whole(name: str) -> str:
    return _WHOLE_AS_DECIMAL.sub(r"\1", name)
