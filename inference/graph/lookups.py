"""The textbook `Categorical(beta[z])`, run as the `TableCategorical(beta, z)` that it means."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, Self

import pyro.distributions as dist
import torch
from pyro.distributions.distribution import COERCIONS
from torch import Tensor
from torch.overrides import TorchFunctionMode

from citetopics.distributions import TableCategorical
from citetopics.inference.graph.draws import IN_PLACE, Draw, row_index
from citetopics.inference.graph.rules import leaves, mapped

_OF_THE_SHAPE = {"shape", "ndim", "dim", "size", "dtype", "device", "is_floating_point"}
#: Unless they act on the last dimension, these leave each row as it was.
_KEEP_ROWS = {"cat", "clone", "concat", "contiguous", "expand", "expand_as", "flip", "stack"}


def name_of(function: Callable) -> str:
    """Of a torch function, a method or a property."""
    name = function.__name__
    return function.__self__.__name__ if name == "__get__" else name  # type: ignore[attr-defined]


def sums_to_one(table: Any) -> bool:
    """Whether its rows do so by construction, and not just at these values."""
    return isinstance(table, Draw) or getattr(table, "sums_to_one", False)


class Rows(Tensor):
    """`table[index]`, which is built only if something other than a `Categorical` reads it."""

    picked: tuple[Tensor, tuple[Tensor, ...]]

    @staticmethod
    def of(table: Tensor, index: tuple[Tensor, ...]) -> "Rows":
        shape = (*torch.broadcast_shapes(*(part.shape for part in index)), table.shape[-1])
        rows = table.new_full((), math.nan).expand(shape).as_subclass(Rows)
        rows.picked = table, index
        return rows

    @cached_property
    def built(self) -> Tensor:
        with torch.enable_grad():  # Whoever asks first, a later reader may need the gradient.
            return self.picked[0][self.picked[1]]

    @classmethod
    def __torch_function__(
        cls, function: Callable, types: Any, args: tuple = (), kwargs: dict | None = None
    ) -> Any:
        if name_of(function) in _OF_THE_SHAPE:
            return super().__torch_function__(function, (), args, kwargs)
        args, kwargs = mapped(lambda x: x.built if isinstance(x, Rows) else x, (args, kwargs or {}))
        return function(*args, **kwargs)


def memory_of(tensor: Tensor) -> int:
    """Equal for views of one tensor."""
    has_own = type(tensor) is not Rows and tensor.layout == torch.strided and tensor.numel()
    return tensor.untyped_storage().data_ptr() if has_own else id(tensor)


def as_lookup(
    kind: type, args: tuple, kwargs: dict, is_normalised: Callable[[Any], bool] = sums_to_one
) -> TableCategorical | None:
    """A Pyro coercion. Where it can, it does not renormalise, which would hide a closed form."""
    if kind is not dist.Categorical:
        return None
    probs, logits = args[0] if args else kwargs.get("probs"), kwargs.get("logits")
    given: Any = logits if probs is None else probs
    table, index = getattr(given, "picked", None) or (given, ())
    if probs is not None and is_normalised(table):
        return TableCategorical(table, *index)
    if not index:
        return None
    rows = table.softmax(-1) if probs is None else table / table.sum(-1, keepdim=True)
    return TableCategorical(rows, *index)


class Lookups(TorchFunctionMode):
    """Within it, picking rows of a table gives `Rows`, and a `Categorical` of those is a lookup."""

    #: Whether there has been one.
    used = False

    def __enter__(self) -> Self:
        COERCIONS.insert(0, self.coerce)
        self._marked: list[Tensor] = []
        return super().__enter__()

    def __exit__(self, *exception: Any) -> None:
        COERCIONS.remove(self.coerce)
        self._marked.clear()
        super().__exit__(*exception)

    def is_normalised(self, table: Any) -> bool:
        return sums_to_one(table)

    def coerce(self, kind: type, args: tuple, kwargs: dict) -> TableCategorical | None:
        found = as_lookup(kind, args, kwargs, self.is_normalised)
        self.used |= found is not None and bool(found.index)
        return found

    def __torch_function__(
        self, function: Callable, types: Any, args: tuple = (), kwargs: dict | None = None
    ) -> Any:
        name, kwargs = function.__name__, kwargs or {}
        is_table = args and type(args[0]) is Tensor and args[0].is_floating_point()
        picks = name == "__getitem__" or (name == "index_select" and args[1:2] == (0,))
        if is_table and picks and (index := row_index(args[0], args[-1])):
            return Rows.of(args[0], index)
        if name in ("as_tensor", "tensor") and args and isinstance(args[0], Rows):
            args = args[0].built, *args[1:]  # These do not ask a subclass.
        if is_table and IN_PLACE.fullmatch(name):
            for table in (x for x in self._marked if memory_of(x) == memory_of(args[0])):
                table.sums_to_one = False  # type: ignore[attr-defined]
        result = function(*args, **kwargs)
        if isinstance(result, Tensor) and _keeps_rows(name, args, kwargs, result):
            result.sums_to_one = True  # type: ignore[attr-defined]
            self._marked.append(result)
        return result


def _keeps_rows(name: str, args: tuple, kwargs: dict, result: Tensor) -> bool:
    last = (-1, result.ndim - 1)
    dim = kwargs.get("dim", args[1] if len(args) > 1 else 0)
    if name == "softmax":
        return dim in last
    if name == "__getitem__":
        parts = args[1] if isinstance(args[1], tuple) else args[1:]
        named = [part for part in parts if part is not None]
        plain = all(isinstance(part, int | slice) for part in named) and None not in parts[-1:]
        return plain and len(named) < args[0].ndim and sums_to_one(args[0])
    if name not in _KEEP_ROWS or (name in ("cat", "concat", "stack") and dim in last):
        return False
    tables = leaves(args[0])
    return all(sums_to_one(table) and table.shape[-1] == result.shape[-1] for table in tables)
