"""What a story computes, as a tree of torch operations that can be inspected and run again."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor

from citetopics.data.entries import Entries
from citetopics.inference.graph.draws import IN_PROGRAM, Draw, apply
from citetopics.inference.graph.rules import leaves, mapped

#: What an expression can vary with: a parameter, a site's draw, a column of a plate's entries, and
#: `data.mean_assignment`. With none of these it is a constant.
PARAMETER, DRAW, COLUMN, MEAN = VARYING = "parameter", "draw", "column", "mean"
#: What it was made from: a metadata column, the whole of a plate, anything with a row for each
#: document, and a tensor that wants a gradient but is no parameter.
METADATA, WHOLE, DOCUMENTS, STRAY = "metadata", "whole", "documents", "stray"
#: How it ties a plate's elements together: by pooling them, by pooling a site's draws, or
#: by lining them up with a tensor of the plate's length.
POOLED, MIXED, ALIGNED = "pooled", "mixed", "aligned"
#: It indexes a discrete site that many elements share, as `topic[words.doc]` does.
PICKED = "picked"
#: A value left torch for Python, as in an `if`, so what follows may be otherwise in another run.
ESCAPED = "escaped"

#: Given the same shape, these change no cell.
_COPIES = {"as_tensor", "clone", "contiguous", "double", "expand", "expand_as", "long", "to"}


class Source(NamedTuple):
    kind: str
    name: str
    #: Of a column, or of a draw whose elements are followed.
    plate: str = ""


@dataclass(eq=False, repr=False)
class Expression:
    """One tensor of a story.

    Attributes:
        operation: torch's name for it, "constant", or the kind of its one source.
        call: the function's arguments and keywords, with an expression for each tensor.
        holds: the parameters that its gradient reaches.
        plate, axis: the plate whose elements lie along one of its dimensions, counted from the end.
    """

    operation: str
    shape: torch.Size
    dtype: torch.dtype
    sources: frozenset[Source] = frozenset()
    function: Callable | None = None
    call: tuple[tuple, dict] = ((), {})
    constant: Tensor | None = None
    holds: frozenset[str] = frozenset()
    plate: str | None = None
    axis: int = -1

    @staticmethod
    def fixed(tensor: Tensor, *sources: Source) -> "Expression":
        like = tensor.shape, tensor.dtype
        return Expression("constant", *like, frozenset(sources), constant=tensor.detach())

    @cached_property
    def operands(self) -> list["Expression"]:
        return [part for part in leaves(self.call) if isinstance(part, Expression)]

    @property
    def is_real(self) -> bool:
        return self.dtype.is_floating_point

    @property
    def is_mask(self) -> bool:
        return self.dtype == torch.bool

    def reads(self, *kinds: str) -> set[str]:
        return {source.name for source in self.sources if source.kind in kinds}

    @property
    def plain(self) -> "Expression":
        """Without the casts and copies around it."""
        inner = self.operands[0] if self.operation in _COPIES else self
        rounded = inner.is_real and not self.is_real and inner.operation not in (COLUMN, DRAW)
        return (
            inner.plain if inner is not self and inner.shape == self.shape and not rounded else self
        )

    @property
    def unexpanded(self) -> "Expression":
        plain = self.plain
        return plain.operands[0].unexpanded if plain.operation == "expand" else plain

    def leaf(self, kind: str) -> str | None:
        """The parameter, draw or column that it simply is."""
        return min(self.plain.reads(kind)) if self.plain.operation == kind else None

    def signature(self) -> Any:
        """Equal for two expressions that are computed alike."""
        if self.constant is not None:
            return self.shape, self.constant.cpu().numpy().tobytes()
        parts = (x.signature() if isinstance(x, Expression) else repr(x) for x in leaves(self.call))
        return self.operation, self.sources, *parts

    def walk(self, seen: set["Expression"]) -> Iterator["Expression"]:
        """It and all below it that are not yet `seen`."""
        if self not in seen:
            seen.add(self)
            yield self
            for operand in self.operands:
                yield from operand.walk(seen)


def evaluate(
    expression: Expression,
    parameters: Mapping[str, Tensor],
    draws: Mapping[str, Any] = {},
    entries: Entries | None = None,
) -> Any:
    """Its value, which is a `Draw` if any of the draws that it reads is."""
    given = {
        PARAMETER: parameters,
        DRAW: draws,
        COLUMN: {} if entries is None else entries.columns(),
    }
    outside = IN_PROGRAM.set(True)
    try:
        return _value(expression, given=given, known={})
    finally:
        IN_PROGRAM.reset(outside)


def _value(node: Any, given: dict[str, Mapping], known: dict[Expression, Any]) -> Any:
    """Not a closure, whose cycle would keep every tensor until the next garbage collection."""
    if not isinstance(node, Expression):
        return node
    if node.constant is not None:
        return node.constant
    if node.function is None:
        return given[node.operation][min(node.reads(node.operation))]
    if node not in known:
        args, kwargs = mapped(lambda part: _value(part, given, known), node.call)
        if any(isinstance(part, Draw) for part in leaves((args, kwargs))):
            known[node] = apply(node.operation, node.function, args, kwargs)
        else:
            known[node] = node.function(*args, **kwargs)
    return known[node]
