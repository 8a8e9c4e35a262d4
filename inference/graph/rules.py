"""How expectations pass through torch's operations. A rule keeps only what stays exact.

Where exactness needs two cells to be independent and they are not, the result holds NaN.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from torch.fx.node import map_aggregate

from citetopics.inference.cavi.factors.multinomial import safe_log

Lazy = Callable[[], Tensor]


@dataclass(frozen=True)
class Known:
    """What is known of a random tensor x under the guide, cell by cell.

    Attributes:
        lazy: functions for any of "mean", "variance", "log" (E[log x]), "complement"
            (E[log(1 - x)]), and "first" and "last". Those two number the independent draws, such as
            a Dirichlet's rows, between which lie all that a cell depends on.
        sources: the sites that it depends on.
        product_variance: the variance of `x @ weights`, where a row's cells are correlated.
        log_softmax: for normal cells, what stands for E[log softmax], from mean and variance.
        bounded: whether "log" is only a lower bound, and so may be added but never subtracted.
    """

    lazy: Mapping[str, Lazy]
    sources: frozenset[str] = frozenset()
    ndim: int = 0
    product_variance: Callable[[Tensor], Tensor] | None = None
    log_softmax: Callable[[Tensor, Tensor], Tensor] | None = None
    softmax_mean: Callable[[Tensor, Tensor], Tensor] | None = None
    bounded: bool = False

    def __call__(self, name: str) -> Tensor:
        return self.lazy[name]()


def constant(value: Any) -> Known:
    if isinstance(value, Known):
        return value
    x = value if isinstance(value, Tensor) else torch.tensor(value, dtype=torch.float64)
    x = x if x.is_floating_point() else x.double()
    lazy = {
        "mean": lambda: x,
        "variance": lambda: torch.zeros_like(x),
        "log": lambda: safe_log(x).where(x >= 0, math.nan),
        "complement": lambda: safe_log(1 - x).where(x <= 1, math.nan),
        "first": lambda: torch.full_like(x, math.inf),
        "last": lambda: torch.full_like(x, -math.inf),
    }
    return Known(lazy, ndim=x.dim())


def mapped(function: Callable[[Any], Any], tree: Any) -> Any:
    """The same nest of tuples, lists and dictionaries, with the function applied to its leaves."""
    return map_aggregate(tree, function)


def leaves(tree: Any) -> list[Any]:
    found: list[Any] = []
    mapped(found.append, tree)
    return found


def _given(operands: list[Known], **rules: tuple[str, Lazy]) -> dict[str, Lazy]:
    """Those rules for which every operand has the expectations that they name."""
    have = set.intersection(*(set(operand.lazy) for operand in operands))
    return {name: rule for name, (needs, rule) in rules.items() if set(needs.split()) <= have}


def _normal(lazy: Mapping[str, Lazy], *operands: Known) -> Known:
    """The result of a linear operation, whose cells are normal if those of its operands are."""
    random = [operand for operand in operands if operand.sources]
    if all(operand.log_softmax for operand in random):
        return Known(lazy, log_softmax=random[0].log_softmax, softmax_mean=random[0].softmax_mean)
    return Known(lazy, bounded=any(operand.bounded for operand in random))


def if_independent(a: Known, b: Known, value: Tensor) -> Tensor:
    if not a.sources & b.sources:
        return value
    if "first" not in a.lazy.keys() & b.lazy.keys():
        return value * math.nan
    return value.where((a("last") < b("first")) | (b("last") < a("first")), math.nan)


def _if_independent_along(x: Known, dim: int, value: Tensor) -> Tensor:
    if "first" in x.lazy:
        first, last = x("first").movedim(dim, -1), x("last").movedim(dim, -1)
        if (first[..., 1:] > last.cummax(-1).values[..., :-1]).all():
            return value
    return value * math.nan


def _spans(a: Known, b: Known) -> dict[str, tuple[str, Lazy]]:
    return {
        "first": ("first", lambda: torch.minimum(a("first"), b("first"))),
        "last": ("last", lambda: torch.maximum(a("last"), b("last"))),
    }


def _rearrange(function: Callable, *args: Any, **kwargs: Any) -> Known:
    """Cells are only moved or copied, so each expectation moves with them."""

    def is_data(leaf: Any) -> bool:
        return isinstance(leaf, Known) or (isinstance(leaf, Tensor) and leaf.is_floating_point())

    def moved(name: str) -> Tensor:
        both = mapped(lambda leaf: constant(leaf)(name) if is_data(leaf) else leaf, (args, kwargs))
        return function(*both[0], **both[1])

    operands = [constant(leaf) for leaf in leaves((args, kwargs)) if is_data(leaf)]
    rules: dict = {name: (name, lambda name=name: moved(name)) for name in operands[0].lazy}
    return _normal(_given(operands, **rules), *operands)


def _index(function: Callable, x: Any, index: Any) -> Known:
    if any(isinstance(part, Known) for part in leaves(index)):
        return Known({})
    known, parts = _rearrange(function, x, index), leaves(index)
    rows = (
        all(isinstance(p, Tensor) and p.dtype == torch.long for p in parts) and len(parts) < x.ndim
    )
    if rows and (variance := x.product_variance):
        return replace(known, product_variance=lambda weights: variance(weights)[index])
    return known


def _pad(
    function: Callable, x: Known, pad: Any, mode: str = "constant", value: Any = None
) -> Known:
    def padded(x: Tensor, fill: Tensor) -> Tensor:
        return function(x, pad, mode, fill.item() if mode == "constant" else None)

    return _rearrange(padded, x, constant(value or 0.0))


def _where(function: Callable, *args: Any) -> Known:
    choices = [part for part in args if isinstance(part, Tensor) and part.dtype == torch.bool]
    if len(args) != 3 or len(choices) != 1:
        return Known({})
    return _rearrange(function, *(a if a is choices[0] else constant(a) for a in args))


def _add(left: Any, right: Any, sign: float = 1.0) -> Known:
    a, b = constant(left), constant(right)
    lazy = _given(
        [a, b],
        mean=("mean", lambda: a("mean") + sign * b("mean")),
        variance=("variance", lambda: if_independent(a, b, a("variance") + b("variance"))),
        **_spans(a, b),
    )
    if sign < 0 and isinstance(left, int | float) and left == 1:
        swapped = {"log": "complement", "complement": "log"}
        lazy |= {name: b.lazy[other] for name, other in swapped.items() if other in b.lazy}
    return _normal(lazy, a, b)


def _multiply(left: Any, right: Any) -> Known:
    a, b = sorted(map(constant, (left, right)), key=lambda operand: not operand.sources)

    def variance() -> Tensor:
        squares = a("variance") * (b("variance") + b("mean") ** 2) + b("variance") * a("mean") ** 2
        return if_independent(a, b, squares)

    lazy = _given(
        [a, b],
        mean=("mean", lambda: if_independent(a, b, a("mean") * b("mean"))),
        variance=("mean variance", variance),
        log=("log", lambda: a("log") + b("log")),
        **_spans(a, b),
    )
    if b.sources:
        return Known(lazy, bounded=a.bounded or b.bounded)
    known, inner = _normal(lazy, a), a.product_variance
    if inner and b.ndim <= 1:
        return replace(known, product_variance=lambda w: inner(w * b("mean").reshape(-1, 1)))
    return known


def _divide(left: Any, right: Any) -> Known:
    return Known({}) if isinstance(right, Known) else _multiply(left, 1 / constant(right)("mean"))


def _matmul(left: Any, right: Any) -> Known:
    a, b = constant(left), constant(right)
    if a.sources & b.sources:
        return Known({})
    lazy = _given([a, b], mean=("mean", lambda: a("mean") @ b("mean")))
    if a.sources and b.sources:
        return Known(lazy)

    def variance() -> Tensor:
        if b.sources:
            return _if_independent_along(b, -min(b.ndim, 2), a("mean") ** 2 @ b("variance"))
        if a.product_variance and b.ndim <= 2:
            weights = b("mean")
            found = a.product_variance(weights.reshape(len(weights), -1))
            return found if b.ndim == 2 else found[..., 0]
        return _if_independent_along(a, -1, a("variance") @ b("mean") ** 2)

    return _normal(lazy | _given([a, b], variance=("variance", variance)), a, b)


def _einsum(function: Callable, equation: str, *operands: Any) -> Known:
    parts = [constant(operand) for operand in leaves(operands)]
    sources = [site for part in parts for site in part.sources]
    if len(sources) > len(set(sources)):
        return Known({})
    return Known(
        _given(parts, mean=("mean", lambda: function(equation, *(p("mean") for p in parts))))
    )


def _sum(function: Callable, x: Known, dim: Any = None, keepdim: bool = False) -> Known:
    if not isinstance(dim, int):
        return Known(_given([x], mean=("mean", lambda: function(x("mean"), dim, keepdim))))

    def variance() -> Tensor:
        if x.product_variance and dim in (-1, x.ndim - 1):
            found = x.product_variance(x("mean").new_ones(x("mean").shape[-1], 1))
            return found if keepdim else found[..., 0]
        return _if_independent_along(x, dim, x("variance").sum(dim, keepdim))

    mean = ("mean", lambda: x("mean").sum(dim, keepdim))
    return _normal(_given([x], mean=mean, variance=("mean variance", variance)), x)


def _mean(function: Callable, x: Known, *args: Any, **kwargs: Any) -> Known:
    return Known(_given([x], mean=("mean", lambda: function(x("mean"), *args, **kwargs))))


def _running_spans(x: Known, dim: int) -> dict[str, tuple[str, Lazy]]:
    return {
        "first": ("first", lambda: x("first").cummin(dim).values),
        "last": ("last", lambda: x("last").cummax(dim).values),
    }


def _cumsum(function: Callable, x: Known, dim: int) -> Known:
    lazy = _given(
        [x],
        mean=("mean", lambda: x("mean").cumsum(dim)),
        variance=("variance", lambda: _if_independent_along(x, dim, x("variance").cumsum(dim))),
        **_running_spans(x, dim),
    )
    return _normal(lazy, x)


def _cumprod(function: Callable, x: Known, dim: int) -> Known:
    lazy = _given(
        [x],
        mean=("mean", lambda: _if_independent_along(x, dim, x("mean").cumprod(dim))),
        log=("log", lambda: x("log").cumsum(dim)),
        **_running_spans(x, dim),
    )
    return Known(lazy, bounded=x.bounded)


def _renamed(x: Known, **names: str) -> Known:
    names |= {"first": "first", "last": "last"}
    return Known({new: x.lazy[old] for new, old in names.items() if old in x.lazy})


def _softmax(function: Callable, x: Known, dim: int | None = None, **_: Any) -> Known:
    """A plain softmax of the mean would overstate the bound; this one knows the variance."""
    log, mean = x.log_softmax, x.softmax_mean
    if not (log and mean and dim in (-1, x.ndim - 1)):
        return Known({})
    lazy = _given(
        [x],
        log=("mean variance", lambda: log(x("mean"), x("variance"))),
        mean=(
            "mean variance",
            lambda: _if_independent_along(x, -1, mean(x("mean"), x("variance"))),
        ),
    )
    return Known(lazy, bounded=True)


def _binary(rule: Callable[[Any, Any], Known]) -> Callable:
    return lambda function, a, b: rule(a, b)


def _if_plain(rule: Callable[..., Known]) -> Callable[..., Known]:
    """With an option that the rule does not take, nothing is known."""

    def apply(*args: Any, **kwargs: Any) -> Known:
        try:
            return rule(*args, **kwargs)
        except TypeError:
            return Known({})

    return apply


_MOVES = (
    "T mT as_tensor broadcast_to cat chunk clone concat contiguous double expand expand_as flatten "
    "flip gather index_select movedim permute repeat reshape roll split squeeze stack t to "
    "transpose unbind unflatten unsqueeze view"
)
MOVES = frozenset(_MOVES.split())
_RULES: dict[str, Callable[..., Known]] = {
    **dict.fromkeys((*MOVES, "broadcast"), _rearrange),
    **dict.fromkeys(("add", "radd"), _binary(_add)),
    **dict.fromkeys(("mul", "rmul"), _binary(_multiply)),
    **dict.fromkeys(("div", "truediv"), _binary(_divide)),
    "sub": _binary(lambda a, b: _add(a, b, -1.0)),
    "rsub": _binary(lambda a, b: _add(b, a, -1.0)),
    "neg": lambda function, x: _multiply(x, -1.0),
    "matmul": _binary(_matmul),
    "rmatmul": _binary(lambda a, b: _matmul(b, a)),
    "exp": lambda function, x: _renamed(x, log="mean"),
    "log": lambda function, x: Known({}) if x.bounded else _renamed(x, mean="log"),
    "getitem": _index,
    "pad": _pad,
    "where": _where,
    "einsum": _einsum,
    "sum": _sum,
    "mean": _mean,
    "cumsum": _cumsum,
    "cumprod": _cumprod,
    "softmax": _softmax,
}
#: By torch's name for the operation. Each takes the function, then its arguments with a `Known`
#: in place of each draw.
RULES = {name: _if_plain(rule) for name, rule in _RULES.items()}
