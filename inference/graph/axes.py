"""Where a dimension goes in an operation that keeps its slices apart.

This is how the elements of a plate, and the rows of a parameter, are followed through a story.
Dimensions are counted from the end, as broadcasting does.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any

import torch

from citetopics.inference.graph.expressions import Expression


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


#: Beyond those that torch itself tags as pointwise.
_CELLWISE = _names(
    "and as_tensor bool broadcast bucketize clip clone contiguous data detach divide double expand "
    "expand_as float floor_divide floordiv full_like greater greater_equal int invert isclose isin "
    "less less_equal log_sigmoid long masked_fill mod multiply not_equal ones_like or radd rdiv "
    "rfloordiv rmod rmul rpow rtruediv softplus special_expit subtract to true_divide truediv "
    "type type_as where xor zeros_like"
)
_ALONG_A_DIMENSION = _names(
    "all amax amin any argmax argmin cat concat cumprod cumsum flip gather log_softmax logsumexp "
    "max mean min prod select softmax squeeze stack std sum unbind unsqueeze var"
)
#: These keep the first operand's leading dimensions; the first two keep them all.
_APPENDING = _names("one_hot embedding")
_ON_THE_LAST = _APPENDING | _names("layer_norm linear matmul pad")
TRANSPOSES = _names("T mT movedim permute swapaxes t transpose")


@cache
def is_cellwise(operation: str) -> bool:
    packet = getattr(torch.ops.aten, operation, None)
    overloads = packet.overloads() if hasattr(packet, "overloads") else ()  # type: ignore[union-attr]
    tagged = any(torch.Tag.pointwise in getattr(packet, name).tags for name in overloads)
    return operation in _CELLWISE or (tagged and operation not in _ALONG_A_DIMENSION)


def axis_after(node: Expression, operand: Expression, axis: int) -> int | None:
    """None if the operation mixes the operand's slices along this axis, or is not known."""
    name, (args, kwargs) = node.operation, node.call
    before, after, is_first = len(operand.shape), len(node.shape), operand is node.operands[0]
    if is_cellwise(name) or (name in ("max", "min") and len(node.operands) == 2):
        is_a_list = name in ("bucketize", "isin") and not is_first
        return (
            None if is_a_list or (name == "where" and len(node.operands) + len(args) < 3) else axis
        )
    if name == "getitem":
        return _indexed(args[0], args[1], operand, axis)
    if name == "setitem":  # Of one number, under a mask.
        is_masked = getattr(args[1], "is_mask", False) and args[1].shape == node.shape
        return axis if is_masked and not getattr(args[2], "shape", ()) else None
    if name in ("index_select", "take") and not is_first:
        return axis if name == "take" else (args[1] if args[2:] else kwargs["dim"]) % after - after
    if name in _ALONG_A_DIMENSION:
        given = (part for part in args[1:] if type(part) is int or isinstance(part, tuple | list))
        dims = kwargs.get("dim", next(given, 0 if name in ("cat", "concat", "stack") else None))
        if dims is None:
            return None
        rank = max(before, after)
        dims = [dim % rank - rank for dim in ([dims] if isinstance(dims, int) else dims)]
        if after > before:
            return axis - (dims[0] >= axis)
        return None if axis in dims else axis + (after < before) * sum(dim > axis for dim in dims)
    if name in TRANSPOSES and node.function:
        marked = torch.empty([1 + (dim == before + axis) for dim in range(before)])
        return node.function(marked, *args[1:], **kwargs).shape.index(2) - after
    if name in ("reshape", "view"):
        sizes = args[1] if len(args) == 2 and not isinstance(args[1], int) else args[1:]
        leads = axis == -before and node.shape[:1] == operand.shape[:1]
        return -after if leads and (operand.shape[0] > 1 or -1 not in sizes[1:]) else None
    if name in _ON_THE_LAST and is_first and (axis < -1 or name in _APPENDING):
        return axis + before - after if after <= before or name in _APPENDING else None
    return None


def _indexed(table: Expression, index: Any, operand: Expression, axis: int) -> int | None:
    parts = list(index) if isinstance(index, tuple) else [index]
    if any(isinstance(part, list) or getattr(part, "is_mask", False) for part in parts):
        return None
    spare = len(table.shape) - sum(part is not None and part is not ... for part in parts)
    at = next((n for n, part in enumerate(parts) if part is ...), len(parts))
    parts[at : at + 1] = [slice(None)] * spare
    picks = [n for n, part in enumerate(parts) if isinstance(part, Expression | int)]
    if operand is not table:
        together = picks[-1] - picks[0] < len(picks)
        return axis - (len(parts) - 1 - picks[-1]) if together else None
    at = [n for n, part in enumerate(parts) if part is not None][axis]
    if parts[at] != slice(None) or any(getattr(part, "shape", ()) for part in parts):
        return None
    return -sum(n not in picks for n in range(at, len(parts)))


def origins(expression: Expression, axis: int) -> Iterator[tuple[Expression, int]]:
    """The parameters and draws whose slices are the expression's along this axis, each with its own
    axis, counted from the front."""
    waiting, seen = [(expression, axis)], set()
    while waiting:
        node, axis = here = waiting.pop()
        if here in seen or node.constant is not None:
            continue
        seen.add(here)
        if node.function is None:
            yield node, len(node.shape) + axis
        for operand in node.operands:
            for own in range(-len(operand.shape), 0):
                same = operand.shape[own] == node.shape[axis]
                if same and axis_after(node, operand, own) == axis:
                    waiting.append((operand, own))
