"""Observed numbers whose distribution an element's discrete sites choose, as `Beta(a[z], b[z])`.

The log density is a sum of the observation's statistics times natural parameters. So it is a table,
with a row for each state and a column for each document or value, that is cheap to build and whose
expected counts matter only through the statistics' sums.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pyro.distributions as dist
import torch
from torch import Tensor

from citetopics.inference.graph.families import expected

#: No estimate is more peaked than this, which a state with a single observed value would be.
_SHARPEST = 1e6
_NEWTON_STEPS = 50
_HALF_LOG_TAU = math.log(2 * math.pi) / 2


@dataclass(frozen=True)
class Likelihood:
    """An exponential family of observations.

    Attributes:
        arguments: their names in a `Statement`.
        statistics: of an observation. The first is 1.
        natural: from the arguments, what multiplies each statistic, averaged over any draws.
        best: from the statistics' sums and the present arguments, the likeliest arguments.
        notation: that update, for the arguments {0} and {1}.
    """

    arguments: tuple[str, ...]
    support: Callable[[Tensor], Tensor]
    statistics: Callable[[Tensor], tuple[Tensor, ...]]
    natural: Callable[..., tuple[Any, ...]]
    best: Callable[..., tuple[Tensor, ...]]
    notation: str


def _normal(loc: Any, scale: Tensor) -> tuple[Tensor, ...]:
    mean, precision = expected(loc, "mean"), scale**-2
    squares = mean**2 + expected(loc, "variance")
    return -squares * precision / 2 - scale.log() - _HALF_LOG_TAU, mean * precision, -precision / 2


def _best_normal(sums: Tensor, loc: Tensor, scale: Tensor) -> tuple[Tensor, ...]:
    (_, mean, square), (_, all_mean, all_square) = (x / x[0] for x in (sums, sums.sum(1)))
    least = (all_square - all_mean**2).clamp_min(1e-12) / _SHARPEST
    return mean, (square - mean**2).maximum(least).sqrt()


def _log_normal(loc: Any, scale: Tensor) -> tuple[Tensor, ...]:
    constant, linear, square = _normal(loc, scale)
    return constant, linear - 1, square


def _beta(a: Tensor, b: Tensor) -> tuple[Tensor, ...]:
    return (a + b).lgamma() - a.lgamma() - b.lgamma(), a - 1, b - 1


def _best_beta(sums: Tensor, a: Tensor, b: Tensor) -> tuple[Tensor, ...]:
    """Newton's method, whose steps are cut short of zero."""
    x, logs = torch.stack([a, b]), sums[1:] / sums[0]
    for _ in range(_NEWTON_STEPS):
        slope = logs - x.digamma() + x.sum(0).digamma()
        own, shared = x.polygamma(1), x.sum(0).polygamma(1)
        step = (slope + (slope / own).sum(0) / (1 / shared - (1 / own).sum(0))) / own
        moved = x + step / (-2 * step / x).amax(0).clamp_min(1)
        x, old = moved.where(moved.sum(0) < _SHARPEST, x), x
        if ((x - old).abs() < 1e-7 * old).all():
            break
    return x[0], x[1]


def _gamma(shape: Tensor, rate: Any) -> tuple[Tensor, ...]:
    return shape * expected(rate, "log") - shape.lgamma(), -expected(rate, "mean"), shape - 1


def _best_gamma(sums: Tensor, shape: Tensor, rate: Tensor) -> tuple[Tensor, ...]:
    """Minka's (2002) iteration for the shape."""
    _, mean, log = sums / sums[0]
    gap = (mean.log() - log).clamp_min(1 / _SHARPEST)
    shape = 0.5 / gap
    for _ in range(8):
        slope = (shape.log() - shape.digamma() - gap) / (shape - shape**2 * shape.polygamma(1))
        shape = 1 / (1 / shape + slope)
    return shape, shape / mean


def _with_one(*more: Callable[[Tensor], Tensor]) -> Callable[[Tensor], tuple[Tensor, ...]]:
    return lambda x: (torch.ones_like(x), *(statistic(x) for statistic in more))


LIKELIHOODS: dict[type, Likelihood] = {
    dist.Normal: Likelihood(
        ("loc", "scale"),
        torch.isfinite,
        _with_one(torch.clone, torch.square),
        _normal,
        _best_normal,
        "{0} and {1} are the mean and the standard deviation of",
    ),
    dist.LogNormal: Likelihood(
        ("base_dist.loc", "base_dist.scale"),
        lambda x: x > 0,
        _with_one(torch.log, lambda x: x.log() ** 2),
        _log_normal,
        _best_normal,
        "{0} and {1} are the mean and the standard deviation of the log of",
    ),
    dist.Beta: Likelihood(
        ("concentration1", "concentration0"),
        lambda x: (x > 0) & (x < 1),
        _with_one(torch.log, lambda x: (-x).log1p()),
        _beta,
        _best_beta,
        "{0} and {1} give the Beta that has the mean log x and log(1 - x) of",
    ),
    dist.Gamma: Likelihood(
        ("concentration", "rate"),
        lambda x: x > 0,
        _with_one(torch.clone, torch.log),
        _gamma,
        _best_gamma,
        "{0} and {1} give the Gamma that has the mean and the mean log of",
    ),
    dist.Exponential: Likelihood(
        ("rate",),
        lambda x: x >= 0,
        _with_one(torch.clone),
        lambda rate: (expected(rate, "log"), -expected(rate, "mean")),
        lambda sums, rate: (sums[0] / sums[1],),
        "{0} is one over the mean of",
    ),
    dist.Poisson: Likelihood(
        ("rate",),
        lambda x: (x >= 0) & (x == x.floor()),
        _with_one(torch.clone, lambda x: (x + 1).lgamma()),
        lambda rate: (-expected(rate, "mean"), expected(rate, "log"), -1.0),
        lambda sums, rate: ((sums[1] / sums[0]).clamp_min(1e-50),),
        "{0} is the mean of",
    ),
}
