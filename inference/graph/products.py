"""`theta @ beta` and `data.counts`, which are built only if something needs all of their cells."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Self

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from citetopics.data import Data
from citetopics.inference.graph.draws import AROUND, IN_PLACE, Draw
from citetopics.inference.graph.lookups import name_of
from citetopics.inference.graph.rules import leaves, mapped

#: Each is a tensor or a `Draw`: documents x J, and J x values.
Pair = tuple[Any, Any]
_BINARY = ("add", "sub", "mul", "truediv", "pow", "matmul")
_OTHERS = ("neg", "abs", "lt", "le", "gt", "ge", "eq", "ne", "getitem", "setitem", "iter", "array")


class Deferred:
    """A matrix with a row for each document. To a story it is a tensor."""

    is_deferred, ndim, dtype = True, 2, torch.float64

    def __init__(self, mode: "Products", width: int, build: Callable[[], Any]) -> None:
        self.mode, self.build, self.device = mode, build, mode.data.alpha.device
        self.shape = torch.Size([mode.data.num_documents, width])

    @cached_property
    def built(self) -> Any:
        with self.mode.standing_aside(), torch.enable_grad():
            return self.build()

    def dim(self) -> int:
        return 2

    def size(self, dim: int | None = None) -> Any:
        return self.shape if dim is None else self.shape[dim]

    def __len__(self) -> int:
        return self.shape[0]

    def double(self) -> Self:
        return self

    def expand(self, *sizes: Any) -> Any:
        return self if sizes in (self.shape, (self.shape,)) else self.built.expand(*sizes)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(Tensor, name):
            raise AttributeError(name)
        return getattr(self.built, name)

    @classmethod
    def __torch_function__(
        cls, function: Callable, types: Any, args: tuple = (), kwargs: dict | None = None
    ) -> Any:
        args, kwargs = mapped(built, (args, kwargs or {}))
        return function(*args, **kwargs)


def _operator(name: str) -> Callable:
    def plainly(first: Any, *others: Any) -> Any:
        return getattr(first, name)(*others)

    return lambda *args: args[0].mode.around(name, plainly, args, {})


for _name in (*_BINARY, *(f"r{name}" for name in _BINARY), *_OTHERS):
    setattr(Deferred, f"__{_name}__", _operator(f"__{_name}__"))


class Counts(Deferred):
    """Those of a plate's values in each document."""

    def __init__(self, mode: "Products", data: Data, plate: str) -> None:
        super().__init__(mode, data.matrix(plate)[0].shape[1], lambda: data.dense(plate))
        self.plate = plate


class Product(Deferred):
    """The sum of `left @ right` over its `terms`."""

    def __init__(self, mode: "Products", terms: list[Pair], build: Callable[[], Any]) -> None:
        super().__init__(mode, terms[0][1].shape[1], build)
        self.terms = terms
        mode.made.append(self)


def built(x: Any) -> Any:
    return x.built if isinstance(x, Deferred) else x


def is_unbuilt(x: Any) -> bool:
    """Once a product has been built, the story may have changed it."""
    return isinstance(x, Product) and "built" not in vars(x)


class Products(TorchFunctionMode):
    """Within it, a matrix product of the shape of the counts is a `Product`, and stays one under
    sums and under the scaling of its rows or columns."""

    def __init__(self, data: Data) -> None:
        super().__init__()
        self.data, self.made, self._is_aside = data, list[Product](), False
        # Holding a sum keeps its id from being used again.
        self._sums: dict[int, tuple[Any, list]] = {}

    def __enter__(self) -> Self:
        self._outside = AROUND.set(self.around)
        return super().__enter__()

    def __exit__(self, *exception: Any) -> None:
        AROUND.reset(self._outside)
        super().__exit__(*exception)

    def __torch_function__(
        self, function: Callable, types: Any, args: tuple = (), kwargs: dict | None = None
    ) -> Any:
        return self.around(name_of(function), function, args, kwargs or {})

    @contextmanager
    def standing_aside(self) -> Iterator[None]:
        before, self._is_aside = self._is_aside, True
        try:
            yield
        finally:
            self._is_aside = before

    def around(self, name: str, run: Callable, args: tuple, kwargs: dict) -> Any:
        """One operation of torch's, of a `Draw` or of a `Deferred`."""
        if self._is_aside:
            return run(*args, **kwargs)
        with self.standing_aside():
            if IN_PLACE.fullmatch(name):
                self._changing(args[0])
            name = name.strip("_")
            if name == "broadcast_tensors" and len(args) == 1 and isinstance(args[0], Deferred):
                return args

            def plainly() -> Any:
                if not any(isinstance(x, Deferred) for x in leaves((args, kwargs))):
                    return run(*args, **kwargs)
                return run(*mapped(built, args), **mapped(built, kwargs))

            if len(args) == 2 and not kwargs and (terms := self._terms(name, *args)):
                return Product(self, terms, plainly)
            result = plainly()
            if isinstance(result, Tensor | Draw) and not kwargs:
                self._note(name, args, result)
            return result

    def _changing(self, target: Any) -> None:
        self._sums.clear()
        for product in self.made:
            if any(part is target for part in leaves(product.terms)):
                _ = product.built

    def _note(self, name: str, args: tuple, result: Any) -> None:
        """A sum's parts each get topics of their own, since the log of a sum has no expectation."""
        if name in ("add", "radd") and len(args) == 2 and result.ndim == 2:
            self._sums[id(result)] = result, [y for x in args for y in self._parts(built(x))]
        elif id(args[0] if args else None) in self._sums and _transposes(name, args):
            parts = (_filled(part, args[0]).T for part in self._parts(args[0]))
            self._sums[id(result)] = result, list(parts)

    def _parts(self, x: Any) -> list:
        return self._sums[id(x)][1] if id(x) in self._sums else [x]

    def _terms(self, name: str, a: Any, b: Any) -> list[Pair] | None:
        """Of the result, if it is a `Product`."""
        data = self.data
        if name in ("matmul", "mm", "rmatmul"):
            a, b = (b, a) if name == "rmatmul" else (a, b)
            if not all(isinstance(x, Tensor | Draw) and x.ndim == 2 for x in (a, b)):
                return None
            fits = (
                a.shape == (data.num_documents, b.shape[0]) and a.dtype == b.dtype == torch.float64
            )
            if not fits or b.shape[1] not in (data.num_words, data.num_targets):
                return None
            return [(_filled(x, a), _filled(y, b)) for x in self._parts(a) for y in self._parts(b)]
        if name in ("add", "radd", "mul", "rmul") and not is_unbuilt(a):
            a, b = b, a
        if not is_unbuilt(a) or name not in ("add", "radd", "mul", "rmul", "div", "truediv"):
            return None
        if isinstance(b, Deferred):
            return a.terms + b.terms if "add" in name and is_unbuilt(b) else None
        rows, columns = (1, 1, *getattr(b, "shape", ()))[-2:]
        if getattr(b, "ndim", 0) > 2 or (rows, columns) not in [
            (1, 1),
            (len(a), 1),
            (1, a.size(1)),
        ]:
            return None
        if "add" in name:
            left, right = data.alpha.new_ones(len(a), 1), data.alpha.new_ones(1, a.size(1))
            return [*a.terms, (left * b, right) if rows > 1 else (left, right * b)]

        def scaled(x: Any) -> Any:
            return x * b if "mul" in name else x / b

        return [(scaled(x), y) if rows > 1 else (x, scaled(y)) for x, y in a.terms]


def _transposes(name: str, args: tuple) -> bool:
    swaps = name == "transpose" or (name == "permute" and leaves(args[1:]) == [1, 0])
    return swaps or name in ("T", "mT", "t")


def _filled(part: Any, whole: Any) -> Any:
    """One part of a sum, in the sum's shape."""
    if not isinstance(part, Tensor | Draw):
        part = torch.tensor(part, dtype=whole.dtype, device=whole.device)
    part = part if part.dtype == whole.dtype else part.double()
    return part if part.shape == whole.shape else part.expand(whole.shape)
