"""Stand-ins for continuous draws. They know the expectations that the exact bound needs.

A model computes with a `Draw` as with a tensor. Each operation passes on those expectations that
it keeps exact, by the rules in `rules.py`, and drops the rest. A site that needs a dropped one
raises `NotExact`, so nothing can give a wrong bound, and a value that no site uses costs nothing.
"""

import re
from collections.abc import Callable, Collection, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, NoReturn

import torch
from torch import Tensor

from citetopics.errors import CitetopicsError
from citetopics.inference.graph.rules import RULES, Known, Lazy, constant, leaves, mapped

#: Whether a model or guide is running, as opposed to the bound that reads its sites afterwards.
IN_PROGRAM = ContextVar("in_program", default=False)
#: While products are deferred, what is given each operation on a draw. See `products.py`.
AROUND: ContextVar[Callable | None] = ContextVar("around", default=None)
IN_PLACE = re.compile(r"__setitem__|__i(?!n)\w+__|[a-z]\w*_")
_SHAPE_ONLY = {"dim", "ndimension", "size", "numel", "is_floating_point", "__len__"}
_SHAPE_ONLY |= {f"new_{fill}" for fill in ("empty", "full", "ones", "tensor", "zeros")}
_SHAPE_ONLY |= {f"{fill}_like" for fill in ("empty", "full", "ones", "zeros")}

_EXPECTATIONS = {
    "mean": "the mean",
    "variance": "the variance",
    "log": "E[log]",
    "complement": "E[log(1 - x)]",
}
#: What these operations need of their operand, to give each expectation of their result.
_NEEDS = {"log": {"mean": "log"}, "exp": {"log": "mean"}, "softmax": {"log": "variance"}}


class NotExact(CitetopicsError):
    """The model is sound, but its bound has no closed form that we can find."""

    def __init__(self, site: str, reason: str, estimator: str = "stock") -> None:
        self.site, self.reason, self.estimator = site, reason, estimator
        super().__init__(
            f"site {site!r} has no exact bound, since {reason}: "
            f'use method="svi" with estimator="{estimator}"'
        )


@dataclass(frozen=True, eq=False)
class Draw:
    site: str
    #: A tensor of its shape, on which each operation is tried.
    like: Tensor
    known: Known
    #: The operation that dropped each expectation, and under "" the last that dropped any.
    lost_in: Mapping[str, str] = field(default_factory=dict)
    #: For rows of another draw, that draw and their `row_index`.
    picked: tuple["Draw", tuple[Tensor, ...]] | None = field(default=None, repr=False)

    @staticmethod
    def of(site: str, like: Tensor, known: Known) -> "Draw":
        return Draw(site, like.detach(), replace(known, sources=frozenset([site])))

    def expectation(self, name: str) -> Tensor:
        """One of those that `rules.Known` lists."""
        if IN_PROGRAM.get():  # It would get a plain tensor, and could do anything with it.
            self.refuse("log_prob")
        if name not in self.known.lazy:
            operation = self.lost_in.get(name) or self.lost_in.get("")
            after = f"what `{operation}` makes of its draw" if operation else "its draw"
            raise NotExact(
                self.site, f"{_EXPECTATIONS.get(name, name)} of {after} has no closed form"
            )
        return self.known.lazy[name]()

    @property
    def expected_log(self) -> Tensor:
        return self.expectation("log")

    def knowing(self, **expectations: Lazy) -> "Draw":
        lazy = dict(self.known.lazy) | {name: cache(f) for name, f in expectations.items()}
        return replace(self, known=replace(self.known, lazy=lazy))

    def at(self, value: Tensor) -> "Draw":
        """The stand-in of the same kind for a distribution that always gives `value`."""
        certain = constant(value).lazy
        kept = self.known.lazy.keys() & certain.keys() - {"first", "last"}
        point = self.knowing(**{name: certain[name] for name in kept})
        if self.known.product_variance is None:
            return point
        none = replace(point.known, product_variance=lambda weights: 0 * (value @ weights))
        return replace(point, known=none)

    def refuse(self, operation: str) -> NoReturn:
        raise NotExact(self.site, f"its draw goes through `{operation}`")

    def __getattr__(self, name: str) -> Any:
        if name in ("shape", "ndim", "dtype", "device"):
            return getattr(self.like, name)
        if name in ("T", "mT"):
            return self.transpose(-1, -2) if name == "mT" else self.permute(*range(self.ndim)[::-1])
        if name.startswith("_") or not hasattr(Tensor, name):
            raise AttributeError(name)
        if not callable(getattr(Tensor, name)):
            self.refuse(name)
        return lambda *args, **kwargs: apply(name, getattr(Tensor, name), (self, *args), kwargs)

    @classmethod
    def __torch_function__(
        cls, function: Callable, types: Any, args: tuple = (), kwargs: dict | None = None
    ) -> Any:
        return apply(function.__name__, function, args, kwargs or {})

    def __getitem__(self, index: Any) -> "Draw":
        rows, picked = (
            apply("getitem", Tensor.__getitem__, (self, index), {}),
            row_index(self, index),
        )
        return replace(rows, picked=(self, picked)) if picked else rows

    def __len__(self) -> int:
        return len(self.like)


def row_index(table: Tensor | Draw, index: Any) -> tuple[Tensor, ...]:
    """If `table[index]` picks whole rows by integer tensors, one of those for each dimension but
    the last. Otherwise nothing."""
    parts, size = list(index) if isinstance(index, tuple) else [index], table.ndim - 1
    if len(parts) == size + 2 and parts[0] is ...:
        del parts[0]
    last = parts.pop() if len(parts) == size + 1 else ...
    tensors = [part for part in parts if isinstance(part, Tensor) and part.dtype == torch.long]
    if not tensors or len(tensors) + sum(type(part) is int for part in parts) != size:
        return ()
    if isinstance(last, Tensor):  # `Vindex` lists the columns, and gives the rest room for them.
        every = torch.arange(table.shape[-1], device=table.device)
        roomy = all(part.shape[-1:] in ((), (1,)) for part in tensors)
        if not (roomy and len(every) > 1 and last.equal(every)):
            return ()
        parts = [part[..., 0] if getattr(part, "ndim", 0) else part for part in parts]
    elif last not in (..., slice(None)) or len(parts) != size:
        return ()
    rows = (p % n if type(p) is int else p for p, n in zip(parts, table.shape, strict=False))
    return tuple(torch.as_tensor(row, device=table.device) for row in rows)


def apply(name: str, function: Callable, args: tuple, kwargs: Mapping[str, Any]) -> Any:
    if around := AROUND.get():
        return around(
            name, lambda *args, **kwargs: _apply(name, function, args, kwargs), args, kwargs
        )
    return _apply(name, function, args, kwargs)


def _apply(name: str, function: Callable, args: tuple, kwargs: Mapping[str, Any]) -> Any:
    draws = [leaf for leaf in leaves((args, kwargs)) if isinstance(leaf, Draw)]

    def swapped(part: Callable[[Draw], Any]) -> Any:
        return mapped(lambda leaf: part(leaf) if isinstance(leaf, Draw) else leaf, (args, kwargs))

    if name == "broadcast_tensors":  # Each output has one input; the rule for all would mix them.
        shape = torch.broadcast_shapes(*(part.shape for part in args))
        return tuple(part if part.shape == shape else part.expand(shape) for part in args)
    in_place = IN_PLACE.fullmatch(name)
    if name not in _SHAPE_ONLY and (not IN_PROGRAM.get() or in_place or "out" in kwargs):
        draws[0].refuse(name.strip("_"))
    likes, like_kwargs = swapped(lambda draw: draw.like)
    with torch.no_grad():
        like = function(*likes, **like_kwargs)
    if name in _SHAPE_ONLY:
        return like
    name = name.strip("_")
    knowns, known_kwargs = swapped(lambda draw: draw.known)

    def result(like: Any, function: Callable) -> Draw:
        if not isinstance(like, Tensor):
            draws[0].refuse(name)
        usable = name in RULES and like.dtype == draws[0].dtype
        known = RULES[name](function, *knowns, **known_kwargs) if usable else Known({})
        sources = frozenset().union(*(draw.known.sources for draw in draws))
        lazy = {key: cache(f) for key, f in known.lazy.items()}
        known = replace(known, lazy=lazy, sources=sources, ndim=like.dim())
        return Draw(draws[0].site, like, known, _lost(name, draws, lazy.keys()))

    if isinstance(like, tuple):
        return tuple(result(part, partial(_nth, n, function)) for n, part in enumerate(like))
    return result(like, function)


def _lost(operation: str, draws: list[Draw], kept: Collection[str]) -> dict[str, str]:
    """An operation is not blamed for an expectation that its operands lacked already."""
    had = set(_EXPECTATIONS).intersection(*(draw.known.lazy for draw in draws))
    before = {name: own for draw in reversed(draws) for name, own in draw.lost_in.items()}
    lost = {"": operation} if had.difference(kept) else {"": before.get("", "")}
    for name in _EXPECTATIONS.keys() - kept:
        needed = _NEEDS.get(operation, {}).get(name, name)
        is_its_own = needed in had or (had and operation not in RULES)
        lost[name] = operation if is_its_own else before.get(needed, "")
    return lost


def _nth(number: int, function: Callable, *args: Any, **kwargs: Any) -> Tensor:
    return function(*args, **kwargs)[number]


def _operator(name: str) -> Callable:
    return lambda *args: apply(name, getattr(Tensor, name), args, {})


for _name in ("add", "sub", "mul", "truediv", "pow", "matmul"):
    for _method in (f"__{_name}__", f"__r{_name}__"):
        setattr(Draw, _method, _operator(_method))
for _name in (
    "neg",
    "abs",
    "lt",
    "le",
    "gt",
    "ge",
    "eq",
    "ne",
    "bool",
    "float",
    "array",
    "setitem",
):
    setattr(Draw, f"__{_name}__", _operator(f"__{_name}__"))
