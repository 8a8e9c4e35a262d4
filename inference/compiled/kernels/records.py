"""What the documents' kernel is told of a model.

It interprets these records, so it is compiled once for all models. A model has any number of
arrays, which numba's types cannot express, so the records hold their addresses. Each function here
gives one of those back as a typed array.
"""

from collections.abc import Mapping
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
from numba import carray
from numba.core import cgutils, types
from numba.extending import intrinsic

from citetopics.inference.compiled.kernels import inlined
from citetopics.inference.compiled.kernels.multinomial import Array, Sparse


class InnerLoop(NamedTuple):
    """How long a document's E-step goes on. With no sweeps, its parameters stay as they are."""

    sweeps: int
    #: Whether the bound is wanted.
    scored: bool = True
    #: Stop once a sweep moves the parameters by less than this in all,
    movement: float = 0.0
    #: or, as in section 4.3, changes the document's bound by less than this share.
    gain: float = 0.0
    #: Whether the assignments stay at their start, and are not put at their best.
    held: bool = False


def _record(integers: str, *reals: str) -> np.dtype:
    return np.dtype([(name, "i8") for name in integers.split()] + [(name, "f8") for name in reals])


#: A site that only its own document reads: `rows` x `size` cells for each document, which lie from
#: `start` among all such cells.
#:     first, second: gamma; or lambda and nu2; or a Gamma's shape and rate
#:     prior, prior_step: alpha, mu or the prior's shape, with a step of 0 if all documents have one
#:     prior_rate, exposure: a Gamma's, and what its Poisson counts add to that; otherwise 0
#:     offsets: the counts that pairs give a Dirichlet, or 0
#:     precision, scratch: a normal's, and where its work space begins; 0 for a Dirichlet
#:     constant: the normaliser of a document's prior
LOCAL = _record(
    "first second prior prior_step prior_rate exposure offsets precision scratch rows size start",
    "constant",
)
#: A plate's tied sites, whose J joint states are to the kernel what topics are to LDA.
#:     indptr, indices, counts, entries: the matrix of documents x keys, and its number of entries
#:     table, keys, size, width: keys x states; it holds logs if there are `factors`
#:     cells, powers, lookups: which of the document's local cells each lookup reads in each state
#:     run: if one lookup reads consecutive cells, as of theta, the first of them; otherwise -1
#:     factors, num_factors: `FACTOR`s, or none for one joint factor that need not be kept
#:     table_counts, firsts: with factors, where counts go (or 0), and each document's first element
#:     even, key_bounds: if all elements are held at one q, that, and each key's bound under it
#:     rows, starts, ratios, weights: as `multinomial.scatter` takes them
#:     shared, states: the product of each document's other lookups (or 0), and its expected counts
GROUP = _record(
    "indptr indices counts entries table keys size width cells powers lookups run factors "
    "num_factors table_counts firsts even key_bounds rows starts ratios weights shared states",
    "scale",
)
#: In the order of nesting. `step` is 0 if the elements' probabilities are not kept, and `turn` is
#: the place of the factor's update.
FACTOR = _record("size values step turn")


def addressed(**fields: Any) -> dict[str, Any]:
    """With each array's address in its place. The arrays must outlive the result."""
    return {name: x.ctypes.data if isinstance(x, np.ndarray) else x for name, x in fields.items()}


def filled(kind: np.dtype, known: Mapping[str, Any] = {}, **fields: Any) -> tuple:
    """A record of fields, some `addressed` already. Those that are not given are 0."""
    return tuple(map({**known, **addressed(**fields)}.get, kind.names or (), repeat(0)))


@intrinsic
def pointer(_: Any, address: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], cgutils.voidptr_t)

    return types.voidptr(address), build


@inlined
def reals(address: int, first: int, size: int) -> Array:
    """Unlike a slice, it has no count of references to keep."""
    return carray(pointer(address + 8 * first), size, np.float64)


@inlined
def integer(address: int, place: int) -> int:
    return carray(pointer(address + 8 * place), 1, np.int64)[0]


@inlined
def part(address: int, first: int, size: int, like: Array) -> Array:
    return carray(pointer(address + like.itemsize * first), size, like.dtype)


@inlined
def table_of(group: Any, like: Array) -> Array:
    return carray(pointer(group.table), (group.keys, group.width), like.dtype)


@inlined
def matrix_of(group: Any, row: int, index_like: Array) -> Sparse:
    return (
        carray(pointer(group.indptr), row + 2, np.int64),
        carray(pointer(group.indices), group.entries, index_like.dtype),
        carray(pointer(group.counts), group.entries, np.int32),
    )


@inlined
def cells_of(group: Any) -> Array:
    return carray(pointer(group.cells), (group.lookups, group.size), np.uint32)


@inlined
def copy(source: Array, target: Array) -> None:
    for cell in range(len(source)):
        target[cell] = source[cell]
