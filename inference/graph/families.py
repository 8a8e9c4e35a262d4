"""The families that a guide's continuous factors come from. Each is one record.

Write F for the objective without a factor's own entropy, for each unit of its weight. Where F is
linear in a family's `statistics`, the factor's optimum is a function of F's gradients with respect
to their expectations.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import pyro.distributions as dist
import torch
from torch import Tensor
from torch import distributions as base
from torch.distributions import constraints

from citetopics.data import Data
from citetopics.inference.cavi.factors import dirichlet, logistic_normal
from citetopics.inference.graph import starts
from citetopics.inference.graph.draws import Draw, NotExact
from citetopics.inference.graph.rules import Known, Lazy, constant, if_independent
from citetopics.inference.graph.starts import SitePrior
from citetopics.inference.theta import Theta


@dataclass(frozen=True)
class Family:
    """All that the library knows of a family.

    Attributes:
        distribution, arguments: torch's class, and the names of its arguments.
        moments: from those arguments, what is known of a draw.
        log_density: E[log density] of a distribution of this class, whose value is such a draw.
        statistics: the expectations of `rules.Known` that `update` needs F's gradients for.
        update: from the present arguments and those gradients, the best arguments.
        notation: that update, with {0} for the site.
        covers: whether a derived guide uses it for a prior of no known family, with this support.
        guide: its factor there, from the site's prior, the data, and a function that declares a
            parameter by its name's prefix, its start and, unless it is positive, its constraint.
    """

    name: str
    distribution: type
    arguments: tuple[str, ...]
    moments: Callable[..., Known]
    log_density: Callable[[Any, Draw], Tensor]
    statistics: tuple[str, ...]
    update: Callable[..., tuple[Tensor, ...]]
    notation: str
    covers: Callable[[Any], bool]
    guide: Callable[[SitePrior, Data, Callable[..., Tensor]], Any]


def independent(like: Tensor, by_row: bool, lazy: dict[str, Lazy], **more: Any) -> Known:
    """Of a tensor whose cells, or else whose rows, are drawn independently."""

    def numbers() -> Tensor:
        shape = (*like.shape[:-1], 1) if by_row else like.shape
        return torch.arange(math.prod(shape)).to(like).reshape(shape).expand(like.shape)

    lazy = {name: cache(f) for name, f in (lazy | {"first": numbers, "last": numbers}).items()}
    return Known(lazy, ndim=like.dim(), **more)


def expected(x: Tensor | Draw, name: str) -> Tensor:
    """One of the expectations that `rules.Known` lists."""
    return x.expectation(name) if isinstance(x, Draw) else constant(x)(name)


def limits(support: Any) -> tuple[Any, Any]:
    return getattr(support, "lower_bound", None), getattr(support, "upper_bound", None)


def variance_under(shares: Tensor, weights: Tensor) -> Tensor:
    return shares @ weights**2 - (shares @ weights) ** 2


def _dirichlet_moments(gamma: Tensor) -> Known:
    def total() -> Tensor:
        return gamma.sum(-1, keepdim=True)

    def mean() -> Tensor:
        return gamma / total()

    def product_variance(weights: Tensor) -> Tensor:
        return variance_under(mean(), weights) / (total() + 1)

    lazy = {
        "mean": mean,
        "variance": lambda: mean() * (1 - mean()) / (total() + 1),
        "log": lambda: dirichlet.expected_log_theta(gamma),
        "complement": lambda: (total() - gamma).digamma() - total().digamma(),
    }
    return independent(gamma, True, lazy, product_variance=product_variance)


DIRICHLET = Family(
    "dirichlet",
    base.Dirichlet,
    ("concentration",),
    _dirichlet_moments,
    log_density=lambda fn, x: (
        ((fn.concentration - 1) * x.expected_log).sum(-1) - dirichlet.log_beta(fn.concentration)
    ),
    statistics=("log",),
    update=lambda gamma, log: (1 + log,),
    notation="1 + dF/dE[log {0}]",
    covers=lambda support: isinstance(support, type(constraints.simplex)),
    guide=lambda prior, data, parameter: dist.Dirichlet(
        parameter("gamma" if prior.plate else "lambda", lambda: starts.concentration(prior, data))
    ),
)


def _beta_moments(a: Tensor, b: Tensor) -> Known:
    lazy = {
        "mean": lambda: a / (a + b),
        "variance": lambda: a * b / ((a + b) ** 2 * (a + b + 1)),
        "log": lambda: a.digamma() - (a + b).digamma(),
        "complement": lambda: b.digamma() - (a + b).digamma(),
    }
    return independent(a, False, lazy)


def _beta_log_density(fn: base.Beta, x: Draw) -> Tensor:
    a, b = fn.concentration1, fn.concentration0
    logs = (a - 1) * x.expected_log + (b - 1) * x.expectation("complement")
    return logs - dirichlet.log_beta(torch.stack([a, b], -1))


BETA = Family(
    "beta",
    base.Beta,
    ("concentration1", "concentration0"),
    _beta_moments,
    _beta_log_density,
    statistics=("log", "complement"),
    update=lambda a, b, log, complement: (1 + log, 1 + complement),
    notation="1 + dF/dE[log {0}], 1 + dF/dE[log(1 - {0})]",
    covers=lambda support: limits(support) == (0, 1),
    guide=lambda prior, data, parameter: dist.Beta(
        parameter("a", lambda: getattr(prior.fn, "concentration1", 1.0) + 1),
        parameter("b", lambda: getattr(prior.fn, "concentration0", 1.0) + 1),
    ),
)


def _gamma_moments(shape: Tensor, rate: Tensor) -> Known:
    lazy = {
        "mean": lambda: shape / rate,
        "variance": lambda: shape / rate**2,
        "log": lambda: shape.digamma() - rate.log(),
    }
    return independent(shape, False, lazy)


def _gamma_log_density(fn: base.Gamma | base.Exponential, x: Tensor | Draw) -> Tensor:
    """Its rate may be a draw too."""
    rate, product = fn.rate, expected(fn.rate, "mean") * expected(x, "mean")
    if isinstance(rate, Draw) and isinstance(x, Draw):
        product = if_independent(rate.known, x.known, product)
    if isinstance(fn, base.Exponential):
        return expected(rate, "log") - product
    shape = fn.concentration
    return (
        (shape - 1) * expected(x, "log") + shape * expected(rate, "log") - product - shape.lgamma()
    )


GAMMA = Family(
    "gamma",
    base.Gamma,
    ("concentration", "rate"),
    _gamma_moments,
    _gamma_log_density,
    statistics=("log", "mean"),
    update=lambda shape, rate, log, mean: (1 + log, -mean),
    notation="1 + dF/dE[log {0}], -dF/dE[{0}]",
    covers=lambda support: limits(support) == (0, None),
    guide=lambda prior, data, parameter: dist.Gamma(
        parameter("shape", lambda: starts.gamma(prior, data)[0]),
        parameter("rate", lambda: starts.gamma(prior, data)[1]),
    ),
)


def softmax_mean(loc: Tensor, variance: Tensor) -> Tensor:
    """E[softmax], by quasi-Monte Carlo and with no gradient."""
    rows = [part.detach().reshape(-1, loc.shape[-1]).cpu().numpy() for part in (loc, variance)]
    return torch.from_numpy(Theta("logistic_normal", rows).mean()).to(loc).reshape(loc.shape)


def with_log_softmax(draw: Draw, log_softmax: Callable[[Tensor, Tensor], Tensor]) -> Draw:
    return replace(draw, known=replace(draw.known, log_softmax=log_softmax))


def _normal_moments(loc: Tensor, scale: Tensor) -> Known:
    lazy = {"mean": lambda: loc, "variance": lambda: scale**2}
    softmax = {"log_softmax": logistic_normal.expected_log_theta, "softmax_mean": softmax_mean}
    return independent(loc, False, lazy, **softmax)


def _normal_log_density(fn: base.Normal, x: Tensor | Draw) -> Tensor:
    """Its mean may be a draw too."""
    squares = (expected(x, "mean") - expected(fn.loc, "mean")) ** 2
    draws = [part for part in (x, fn.loc) if isinstance(part, Draw)]
    squares = sum((draw.expectation("variance") for draw in draws), squares)
    if len(draws) == 2:
        squares = if_independent(draws[0].known, draws[1].known, squares)
    return -(squares / fn.scale**2 + math.log(2 * math.pi)) / 2 - fn.scale.log()


def _normal_update(loc: Tensor, scale: Tensor, slope: Tensor, bend: Tensor) -> tuple[Tensor, ...]:
    variance = (-0.5 / bend).where(bend < 0, scale**2)
    return loc + variance * slope, variance.sqrt()


NORMAL = Family(
    "normal",
    base.Normal,
    ("loc", "scale"),
    _normal_moments,
    _normal_log_density,
    statistics=("mean", "variance"),
    update=_normal_update,
    notation="variance = -1 / (2 dF/dvariance) and mean = mean + variance * dF/dmean",
    covers=lambda support: support is constraints.real,
    guide=lambda prior, data, parameter: dist.Normal(
        parameter("mean", lambda: starts.mean(prior, data), constraints.real),
        parameter("variance", lambda: starts.variance(prior)).sqrt(),
    ),
)

FAMILIES = [DIRICHLET, BETA, GAMMA, NORMAL]


def family_of(kind: type) -> Family | None:
    return next((family for family in FAMILIES if issubclass(kind, family.distribution)), None)


def stand_in(site: str, fn: Any) -> Draw:
    """For a draw from one of the guide's distributions."""
    if (family := family_of(type(fn))) is None:
        raise NotExact(site, f"its guide is a {type(fn).__name__}")
    arguments = [getattr(fn, name) for name in family.arguments]
    for argument in arguments:
        if isinstance(argument, Draw):
            argument.refuse("another site's guide")
    return Draw.of(site, arguments[0], family.moments(*arguments))
