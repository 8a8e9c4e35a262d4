"""Record each torch operation of a story as it runs on the real data."""

import inspect
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from types import FrameType
from typing import Any

import torch
from torch import Tensor

from citetopics.data.entries import Entries, Hollow
from citetopics.data.observed import DocumentCount
from citetopics.inference.graph import expressions as kinds
from citetopics.inference.graph.axes import axis_after, is_cellwise
from citetopics.inference.graph.draws import IN_PLACE
from citetopics.inference.graph.expressions import VARYING, Expression, Source
from citetopics.inference.graph.lookups import Lookups, Rows, memory_of, name_of
from citetopics.inference.graph.picks import picked_site
from citetopics.inference.graph.rules import leaves, mapped

_SIZES = {"shape", "size", "numel", "nelement", "__len__"}
#: Any other operation whose result is no tensor takes values into Python.
_SHOWS_NO_VALUES = re.compile(
    r"is_(?!nonzero)\w+|\w*(type|device|dim|dimension|layout|grad|grad_fn|stride|names)"
    r"|__(hash|repr|str|format)__"
)
_LIBRARY = re.compile(r"(torch|pyro|contextlib|citetopics\.(data|distributions|inference))\b")

_PASS_ON = (__name__, "citetopics.inference.graph.products", "torch.overrides", "torch._tensor")


class NeedsElements(BaseException):
    """The story does not treat a hollow plate's elements alike, so it must have the real ones. No
    `except Exception` of the story's own may catch this."""


def own_frame(skip: Callable[[FrameType], bool]) -> FrameType:
    frame = inspect.currentframe().f_back  # type: ignore[union-attr]
    assert frame is not None
    while frame.f_back and skip(frame):
        frame = frame.f_back
    return frame


def is_library(frame: FrameType) -> bool:
    return bool(_LIBRARY.match(frame.f_globals.get("__name__", "")))


def _is_dispatch(frame: FrameType) -> bool:
    return (
        frame.f_globals.get("__name__") in _PASS_ON or frame.f_code.co_name == "__torch_function__"
    )


class Recorder(Lookups):
    """Knows the expression of each tensor that the story has made.

    Attributes:
        pooled, whole: the plates whose entries it pools, and those that it reads as `data.words`.
        escaped: the sources of the values that it has taken into Python so far.
        dense: the plates whose matrix of counts it has built.
        shareable: the discrete sites whose draws the elements of other plates may pick.
    """

    def __init__(self, num_documents: int) -> None:
        super().__init__()
        self.num_documents = num_documents
        self.pooled, self.whole = set[str](), set[str]()
        self.hollow: dict[str, Hollow] = {}
        self.shareable, self.dense = set[str](), set[str]()
        self.escaped: frozenset[Source] = frozenset()
        # Holding the tensor keeps its id from being used again.
        self._known: dict[int, tuple[Tensor, Expression]] = {}
        self._written: dict[int, tuple[Tensor, Expression]] = {}
        #: The memory that holds one element in the place of a hollow plate's.
        self._stand_ins: dict[int, str] = {}
        #: The metadata that has left torch as an array, and may come back in any tensor of D rows.
        self._exported: set[Source] = set()
        self._judges = self._records = True

    def bind(self, tensor: Tensor, expression: Expression) -> Tensor:
        self._known[id(tensor)] = tensor, expression
        if expression.plate in self.hollow and not expression.reads(kinds.PARAMETER, kinds.DRAW):
            with self.paused():
                self._stand_ins[memory_of(tensor)] = expression.plate
        return tensor

    def leaf(self, tensor: Tensor, source: Source, **more: Any) -> Tensor:
        like = tensor.shape, tensor.dtype
        return self.bind(tensor, Expression(source.kind, *like, frozenset([source]), **more))

    def of(self, tensor: Any) -> Expression:
        if id(tensor) not in self._known:
            if isinstance(tensor, Tensor):
                self._is_alias(tensor)
            with self.paused():
                tensor = torch.as_tensor(tensor)
                sources = {Source(kinds.STRAY, "")} if tensor.requires_grad else set()
                if written := self._written_to(tensor):  # Through another view of its memory.
                    sources = {s for s in written.sources if s.kind not in VARYING}
                    if written.constant is None:
                        self._escape(written.operation, written.sources)
                elif self.num_documents in tensor.shape:
                    sources |= self._exported
                self.bind(tensor, Expression.fixed(tensor, *sources))
        return self._known[id(tensor)][1]

    def _is_alias(self, tensor: Tensor) -> bool:
        """Of a tensor that no recorded operation made, as `torch.LongTensor(x)` is none."""
        judges = self._judges
        with self.paused():
            if judges and (plate := self._stand_ins.get(memory_of(tensor))):
                raise NeedsElements(plate)
            return bool(self._written_to(tensor))

    def _written_to(self, tensor: Tensor) -> Expression | None:
        found = self._written.get(memory_of(tensor)) if self._written else None
        return found[1] if found else None

    def note(self, kind: str, name: str, value: Any) -> None:
        """`Data` has handed out one of its parts."""
        columns = value.columns() if isinstance(value, Entries) else {"": value}
        if isinstance(value, Hollow):
            self.hollow[name] = value
        for column, tensor in columns.items():
            if not isinstance(tensor, Tensor):
                continue
            if kind == "entries" and name != "documents":
                if id(tensor) not in self._known or self.of(tensor).constant is not None:
                    self.leaf(tensor, Source(kinds.COLUMN, column, name), plate=name)
            elif id(tensor) not in self._known or not self.of(tensor).sources:
                by_document = kind == kinds.METADATA or name in ("documents", "lengths")
                sources = [Source(kinds.WHOLE if kind == "dense" else kind, name)]
                if by_document or kind == "dense":
                    sources.append(Source(kinds.DOCUMENTS, ""))
                with self.paused():
                    self.bind(tensor, Expression.fixed(tensor, *sources))
        if kind == "dense":
            self.dense.add(name)
        if kind == kinds.WHOLE and name not in ("documents", "lengths", "corpus_size"):
            self.whole.add(name)

    @contextmanager
    def paused(self, records: bool = False) -> Iterator[None]:
        """For the library's own operations. With `records`, their sources are still followed."""
        before, self._judges, self._records = (self._judges, self._records), False, records
        try:
            yield
        finally:
            self._judges, self._records = before

    def is_normalised(self, table: Any) -> bool:
        """A broken stick's rows sum to one by no rule of ours. `checks.verify` tests that."""
        if super().is_normalised(table):
            return True
        is_drawn = isinstance(table, Tensor) and self.of(table).reads(kinds.DRAW)
        with self.paused():
            return bool(is_drawn and self.of(table).plate is None and _sums_to_one(table))

    def __torch_function__(
        self, function: Callable, types: Any, args: tuple = (), kwargs: dict | None = None
    ) -> Any:
        name, kwargs = name_of(function), kwargs or {}
        is_blank = name.startswith("new_") and name != "new_tensor"
        if self._records and name == "__set__" and isinstance(args[1], Tensor):  # `x.data = y`
            self._left_torch(name, list(args))
        if not self._records or is_blank or name in ("__set__", "requires_grad_"):
            return self._sized(function(*args, **kwargs), args)
        tensors = [part for part in leaves((args, kwargs)) if isinstance(part, Tensor)]
        if not any(id(x) in self._known or x.requires_grad or self._is_alias(x) for x in tensors):
            return self._sized(super().__torch_function__(function, types, args, kwargs), args)
        if IN_PLACE.fullmatch(name) or kwargs.get("inplace") or kwargs.get("out") is not None:
            return self._in_place(name, function, args, kwargs)
        result = super().__torch_function__(function, types, args, kwargs)
        if isinstance(result, Rows):
            given = (part for part in leaves(args[-1]) if part is not ...)
            for part, whole in zip(result.picked[1], given, strict=False):
                if part is not whole and self.of(whole).operation == "reshape":  # By `Vindex`.
                    self.bind(part, self.of(whole).operands[0])
            name, function, args = "getitem", Tensor.__getitem__, result.picked
        parts = [result] if isinstance(result, Tensor) else leaves(result)
        if not any(isinstance(part, Tensor) for part in parts):
            self._left_torch(name, tensors)
        elif name == "broadcast_tensors":
            self._broadcast(tensors, parts)
        else:
            call: Any = mapped(lambda x: self.of(x) if isinstance(x, Tensor) else x, (args, kwargs))
            for number, part in enumerate(parts):
                if isinstance(part, Tensor) and not any(part is tensor for tensor in tensors):
                    own = function if part is result else partial(_nth, number, function)
                    node = self._node(name, own, call, part)
                    if not torch.is_grad_enabled() and any(x.requires_grad for x in tensors):
                        node = self._node("detach", Tensor.detach, ((node,), {}), part)
                    self._sized(self.bind(part, node), args)
        return result

    def _sized(self, result: Any, args: tuple) -> Any:
        sized = self._records and any(type(part) is DocumentCount for part in leaves(args))
        if sized and isinstance(result, Tensor) and self.num_documents in result.shape:
            self.of(result).sources |= {Source(kinds.DOCUMENTS, "")}
        return result

    def _node(self, name: str, function: Callable, call: Any, result: Tensor) -> Expression:
        name, (args, kwargs) = name.strip("_"), call
        node = Expression(name, result.shape, result.dtype, frozenset(), function, (args, kwargs))
        if name == "getitem" and (part := _unstacked(*args)):
            return part
        node.sources = frozenset().union(*(operand.sources for operand in node.operands))
        if isinstance(result, Rows) or result.requires_grad:
            node.holds = frozenset().union(*(operand.holds for operand in node.operands))
        else:
            node.sources -= {Source(kinds.STRAY, "")}
        if self._judges:
            self._follow_plates(node)
        live = node.reads(*VARYING) if node.plate else node.reads(*set(VARYING) - {kinds.COLUMN})
        if live:
            return node
        with self.paused():
            return Expression.fixed(result, *(s for s in node.sources if s.kind != kinds.COLUMN))

    def _follow_plates(self, node: Expression) -> None:
        if (site := picked_site(node)) in self.shareable:
            index = node.operands[1]
            node.sources |= {Source(kinds.PICKED, str(site))}
            is_a_column = index.constant is not None and index.shape == (self.num_documents,)
            node.plate = "documents" if is_a_column else index.plate
            return
        along = [part for part in node.operands if part.plate]
        axes = {part: axis_after(node, part, part.axis) for part in along}
        places = {(part.plate, axis) for part, axis in axes.items() if axis is not None}
        for part in along:
            if axes[part] is None or len(places) > 1:
                node.sources |= self._pool(part)
        if len(places) == 1:
            node.plate, node.axis = places.pop()
            sizes = leaves(node.call[0][1:])
            is_sized = node.operation in ("expand", "expand_as", "reshape", "view")
            if (is_sized and (len(sizes) < -node.axis or sizes[node.axis] != -1)) or any(
                part.shape[own] > 1 and axis_after(node, part, own) == node.axis
                for part in node.operands
                for own in range(-len(part.shape), 0)
                if not part.plate
            ):
                node.sources |= {Source(kinds.ALIGNED, node.plate)}  # type: ignore[arg-type]
        size, reduces = self.num_documents, not is_cellwise(node.operation)
        by_document = (p for p in node.operands if p.constant is not None and size in p.shape)
        reduced = reduces and node.operation != "getitem" and size not in node.shape
        if reduced and any(part.reads(kinds.DOCUMENTS) for part in by_document):
            node.sources |= {Source(kinds.POOLED, "documents")}

    def _pool(self, part: Expression) -> set[Source]:
        assert part.plate
        if part.plate in self.hollow:
            raise NeedsElements(part.plate)
        draws = (s.name for s in part.sources if s.kind == kinds.DRAW and s.plate == part.plate)
        mixed = {Source(kinds.MIXED, name) for name in draws}
        if part.plate == "documents":
            return mixed
        self.pooled.add(part.plate)
        return mixed | {Source(kinds.POOLED, part.plate)}

    def _left_torch(self, name: str, tensors: list[Tensor]) -> None:
        is_harmless = _SHOWS_NO_VALUES.fullmatch(name) or not self._judges
        if is_harmless or is_library(own_frame(_is_dispatch)):
            return
        for tensor, part in zip(tensors, map(self.of, tensors), strict=True):
            if name in ("numpy", "__array__", "__set__") and part.plate and part.operands:
                del self._known[id(tensor)]  # It may now change unseen.
            if name in _SIZES:
                if part.plate in self.hollow:
                    raise NeedsElements(part.plate)
                continue
            if name in ("tolist", "numpy", "__array__"):
                self._exported |= {s for s in part.sources if s.kind == kinds.METADATA}
            tied = self._pool(part) if part.plate else set()
            if part.reads(kinds.PARAMETER, kinds.DRAW, kinds.MEAN):
                self._escape(name, part.sources | tied)

    def _escape(self, name: str, sources: frozenset[Source]) -> None:
        self.escaped |= sources | {Source(kinds.ESCAPED, name.strip("_"))}

    def _broadcast(self, tensors: list[Tensor], parts: list[Tensor]) -> None:
        """Each result has one operand. Along a plate it is left to broadcast again later."""
        in_plate = any(self.of(tensor).plate for tensor in tensors)
        for tensor, part in zip(tensors, parts, strict=True):
            if part is not tensor:
                call: Any = (self.of(tensor), part.shape), {}
                name, function = ("broadcast", _first) if in_plate else ("expand", Tensor.expand)
                node = self._node(name, function, call, part)
                self.bind(part, self.of(tensor) if in_plate and not node.plate else node)

    def _in_place(self, name: str, function: Callable, args: tuple, kwargs: dict) -> Any:
        """The changed tensor gets a new expression, and those that read the old one keep it."""
        target = out if (out := kwargs.get("out")) is not None else leaves((args, kwargs))[0]
        call: Any = mapped(lambda x: self.of(x) if isinstance(x, Tensor) else x, (args, kwargs))
        memory, before = memory_of(target), self.of(target)
        views = {old: view for view, old in self._known.values() if memory_of(view) == memory}
        for old, view in views.items():
            old.constant = None if old.constant is None else old.constant.clone()
            self._known.pop(id(view), None)
        result = super().__torch_function__(function, (), args, kwargs)
        node = self._node(name, partial(_on_a_copy, function), call, target)
        self._written[memory] = self.bind(target, node), node
        if before.operation == "getitem" and before.operands[0] in views:  # As in `x[0] *= 2`.
            whole, assign = views[before.operands[0]], partial(_on_a_copy, Tensor.__setitem__)
            self.bind(whole, self._node("setitem", assign, ((*before.call[0], node), {}), whole))
        if node.constant is None and out is not None:
            self._escape(name, node.sources)
        return result


def _unstacked(table: Expression, index: Any) -> Expression | None:
    """`stack(parts, -1)[..., n]`, which is how torch's Beta keeps its two arguments."""
    is_last = isinstance(index, tuple) and len(index) == 2 and index[0] is ...
    if table.operation == "stack" and is_last and type(index[1]) is int:
        args, kwargs = table.call
        return args[0][index[1]] if kwargs.get("dim", args[-1]) == -1 else None
    return None


def _sums_to_one(table: Tensor) -> bool:
    return bool(((table.sum(-1) - 1).abs() < 1e-9).all())


def _nth(number: int, function: Callable, *args: Any, **kwargs: Any) -> Any:
    return function(*args, **kwargs)[number]


def _first(tensor: Tensor, shape: Any) -> Tensor:
    return tensor


def _on_a_copy(function: Callable, target: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    copy = target.clone()
    function(copy, *args, **kwargs)
    return copy
