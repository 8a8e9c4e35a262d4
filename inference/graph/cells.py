"""Where a lookup lands in its table, for given elements in each state of the sites it reads."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from citetopics.data.entries import Entries
from citetopics.errors import CitetopicsError
from citetopics.inference.graph.expressions import COLUMN, DRAW, evaluate
from citetopics.inference.graph.structure import Lookup


def states(sizes: Mapping[str, int]) -> dict[str, np.ndarray]:
    """Each site's value in each of their joint states, with the last site changing fastest."""
    shape = tuple(sizes.values())
    return dict(zip(sizes, np.indices(shape).reshape(len(shape), math.prod(shape)), strict=True))


def steps(lookup: Lookup, axis: int, sizes: Mapping[str, int], entries: Entries | None) -> Tensor:
    """One index's share of the place in the flattened table. -> (states or 1, elements or 1)."""
    index, values = lookup.indices[axis], states(sizes)
    rows = math.prod(sizes.values()) if index.reads(DRAW) else 1
    columns, device = 1, "cpu" if entries is None else entries.doc.device
    if entries is not None and index.reads(COLUMN):
        columns = entries.size
        if rows > 1:  # Each state's elements after the last's, so the story's code sees one plate.
            entries = replace(entries, **{n: x.repeat(rows) for n, x in entries.columns().items()})
    draws = {}
    for node in (node for node in index.walk(set()) if node.operation == DRAW):
        site = min(node.reads(DRAW))
        own = torch.as_tensor(values[site], device=device)
        draws[site] = own.to(node.dtype).repeat_interleave(columns)
    found = evaluate(index, {}, draws, entries).long().reshape(rows, columns)
    if found.numel() and (found.min() < 0 or found.max() >= lookup.shape[axis]):
        raise outside_table(lookup.site, lookup.shape)  # A kernel checks no bounds.
    return found * math.prod(lookup.shape[axis + 1 :])


def outside_table(site: str, shape: tuple[int, ...]) -> CitetopicsError:
    return CitetopicsError(
        f"site {site!r} has an index or value outside its table of shape {shape}: "
        "check the table's size, and mask out any -1"
    )
