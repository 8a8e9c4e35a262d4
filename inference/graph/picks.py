"""Discrete draws that many elements share, as a document's words share `topic[words.doc]`."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import torch

from citetopics.inference.graph.expressions import (
    COLUMN,
    DRAW,
    MEAN,
    PARAMETER,
    PICKED,
    Expression,
    Source,
)
from citetopics.inference.graph.rules import mapped

if TYPE_CHECKING:
    from citetopics.inference.graph.statements import Statement


@dataclass(frozen=True, eq=False)
class Pick:
    """One element's draw of a shared site, which is number `index` of them and has `size` values.

    Attributes:
        name: what a lookup calls it: the site's name, with a prime if the plate has an earlier one.
    """

    name: str
    site: str
    index: Expression
    size: int

    @property
    def columns(self) -> set[str]:
        return self.index.reads(COLUMN)


def picked_site(node: Expression) -> str | None:
    """If it is a row of draws, or some of those, indexed by a column from the data: their site."""
    if node.operation != "getitem" or len(node.operands) != 2:
        return None
    table, index = node.call[0]
    is_column = isinstance(index, Expression) and index.dtype == torch.long
    if not is_column or index.reads(DRAW, PARAMETER, MEAN):
        return None
    if len(table.shape) != 1 or len(index.shape) != 1:
        return None
    return table.leaf(DRAW) or picked_site(table.plain)


def _is_pick(node: Expression) -> bool:
    return picked_site(node) in node.reads(PICKED)


def _index_of(node: Expression) -> Expression:
    """That of `topic[author][words.doc]` is `author[words.doc]`."""
    table, index = node.call[0]
    if table.leaf(DRAW):
        return index
    inner = _index_of(table.plain)
    sources = inner.sources | index.sources
    return replace(node, dtype=torch.long, sources=sources, call=((inner, index), {}))


def _reads(node: Expression) -> Iterator[Expression]:
    """The picks in it, and the draws that it reads otherwise."""
    if _is_pick(node) or node.operation == DRAW:
        yield node
    else:
        for operand in (operand for operand in node.operands if operand.reads(DRAW)):
            yield from _reads(operand)


def _picks_in(site: "Statement") -> dict[tuple, Expression]:
    """By the site that is picked, and what the index is computed from."""
    parts = (part for part in (*site.inputs, site.value) if part.reads(PICKED))
    nodes = (node for part in parts for node in _reads(part) if _is_pick(node))
    return {(picked_site(node), _index_of(node).signature()): node for node in nodes}


def picks_of(model: Mapping[str, "Statement"], plate: str | None) -> list[Pick]:
    """Those of a plate's sites."""
    found: dict[tuple, Pick] = {}
    for site in (site for site in model.values() if site.plate == plate):
        for key, node in _picks_in(site).items():
            name = key[0] + "'" * sum(pick.site == key[0] for pick in found.values())
            found.setdefault(key, Pick(name, key[0], _index_of(node), model[key[0]].size))
    return list(found.values())


def is_read_twice(site: "Statement", name: str) -> bool:
    """Whether one element's density reads two draws of a shared site."""
    if name not in site.reads(PICKED):
        return False
    nodes = (node for part in (*site.inputs, site.value) for node in _reads(part))
    is_direct = any(node.leaf(DRAW) == name for node in nodes)
    return is_direct + sum(key[0] == name for key in _picks_in(site)) > 1


def with_picks(node: Expression, picks: Iterable[Pick]) -> Expression:
    """The same, with each of these as a draw of the element's own."""
    picks = list(picks)
    if not node.reads(PICKED):
        return node
    if _is_pick(node):
        key = picked_site(node), _index_of(node).signature()
        name = next(pick.name for pick in picks if (pick.site, pick.index.signature()) == key)
        source = Source(DRAW, name, node.plate or "")
        return Expression(DRAW, node.shape, node.dtype, frozenset([source]), plate=node.plate)
    own = node.sources.difference(*(operand.sources for operand in node.operands))
    call = mapped(lambda x: with_picks(x, picks) if isinstance(x, Expression) else x, node.call)
    changed = replace(node, call=call)
    changed.sources = own.union(*(operand.sources for operand in changed.operands))
    return changed
