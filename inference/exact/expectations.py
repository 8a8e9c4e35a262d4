"""E_q[log density] of one site, for each element of its plates."""

import math
from collections.abc import Iterable
from typing import Any

import pyro.distributions as dist
import torch
from torch import Tensor
from torch import distributions as base

from citetopics.distributions import TableCategorical
from citetopics.inference.cavi.factors.multinomial import safe_log
from citetopics.inference.graph.discrete import PLATE_DIMS, Enumerated
from citetopics.inference.graph.draws import Draw, NotExact
from citetopics.inference.graph.families import GAMMA, NORMAL, family_of
from citetopics.inference.graph.tracing import Site, unwrap


def expected_log_density(site: Site, enumerated: Iterable[Enumerated]) -> Tensor:
    enumerated = list(enumerated)
    fn, value = site.as_written, site.value
    if isinstance(fn, base.Bernoulli) and site.observed and isinstance(value, Tensor):
        # Linear in the observation, so a K x K table is summed out before it meets the pairs.
        on, off = (sum_out(table, enumerated) for table in bernoulli_logs(fn, value, site.weight))
        return value * on + (1 - value) * off
    return sum_out(log_table(site), enumerated)


def entropy(site: Site) -> Tensor:
    """Of a guide's enumerated site, given those before it."""
    q = site.value.probabilities
    return sum_out((q * surprisal(q)).sum(-1), list(site.value.given))


def surprisal(q: Tensor) -> Tensor:
    """-log q. Its gradient is left out: q times it is constant, so normalising q cancels it."""
    return q.detach().clamp_min(1e-300).log2_().mul_(-math.log(2))  # log2 is the quicker.


def log_table(site: Site) -> Tensor:
    """The log density for every value of the enumerated sites, averaged over the continuous."""
    value = site.value.value if isinstance(site.value, Enumerated) else site.value
    fn, event_dims = unwrap(site.as_written)
    if site.observed and not isinstance(value, Tensor):  # Its components may repeat.
        value.refuse("obs=")
    if isinstance(value, Draw):
        logs = _of_a_draw(site.name, fn, value)
    elif isinstance(fn, base.Normal) and isinstance(fn.loc, Draw):
        logs = NORMAL.log_density(fn, value)
    elif isinstance(fn, base.Gamma | base.Exponential) and isinstance(fn.rate, Draw):
        logs = GAMMA.log_density(fn, value)
    elif isinstance(fn, base.Poisson) and isinstance(fn.rate, Draw):
        logs = value * fn.rate.expected_log - fn.rate.expectation("mean") - (value + 1.0).lgamma()
    elif isinstance(fn, TableCategorical):
        logs = fn.look_up(value)
    elif isinstance(fn, base.Categorical):  # Its own log_prob clamps, and builds far too much.
        logs = TableCategorical(categorical_table(fn)).look_up(value)
    elif isinstance(fn, base.Bernoulli):
        on, off = bernoulli_logs(fn, value, site.weight)
        logs = value * on + (1 - value) * off
    elif isinstance(fn, dist.Unit) and isinstance(fn.log_factor, Draw):
        logs = fn.log_factor.expectation("mean")
    else:
        logs = fn.log_prob(value)
    if not event_dims:
        return logs
    shape = torch.broadcast_shapes(logs.shape, site.fn.event_shape[:event_dims])
    return logs.expand(shape).sum(tuple(range(-event_dims, 0)))


def sum_out(table: Tensor, enumerated: list[Enumerated]) -> Tensor:
    """Average a table over each enumerated site that it varies with."""
    # A site that is conditional on another must go before it.
    for site in enumerated[:: -1 if any(site.given for site in enumerated) else 1]:
        if not varies_with(table, site):
            continue
        if table.shape[-PLATE_DIMS:].numel() == 1 and not site.given and table.isfinite().all():
            table = _times(table, site)
            continue
        summed = (table * site.aligned).sum(site.dim, keepdim=True)
        if summed.isnan().any():  # 0 log 0 is 0.
            summed = (table.where(site.aligned > 0, 0.0) * site.aligned).sum(site.dim, keepdim=True)
        table = summed
    return table.reshape(table.shape[-PLATE_DIMS:])


def varies_with(table: Tensor, site: Enumerated) -> bool:
    return table.dim() >= -site.dim and table.shape[site.dim] > 1


def _times(table: Tensor, site: Enumerated) -> Tensor:
    """The same average as one matrix product, for a table that is constant over the plates."""
    q = site.probabilities
    others = list(table.shape[:-PLATE_DIMS])
    others[site.dim + PLATE_DIMS] = 1
    product = q.reshape(-1, q.shape[-1]) @ table.to(q).movedim(site.dim, 0).reshape(q.shape[-1], -1)
    return product.T.view(*others, *[1] * (PLATE_DIMS + 1 - q.dim()), *q.shape[:-1])


def given_logits(fn: Any) -> bool:
    """Torch computes the other of probs and logits on demand, and so stores it later."""
    return next(name for name in vars(fn) if name in ("probs", "logits")) == "logits"


def categorical_table(fn: base.Categorical) -> Tensor:
    return fn.logits.exp() if given_logits(fn) else fn.probs


def bernoulli_logs(fn: base.Bernoulli, value: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    """Of a 1 and of a 0. The second need not be known where only ones are observed."""
    if given_logits(fn):
        return torch.nn.functional.logsigmoid(fn.logits), torch.nn.functional.logsigmoid(-fn.logits)
    if not isinstance(fn.probs, Draw):
        return safe_log(fn.probs), safe_log(1 - fn.probs)
    on = fn.probs.expectation("log")
    if "complement" not in fn.probs.known.lazy and ((value == 1) | (weight == 0)).all():
        return on, torch.zeros_like(on)
    return on, fn.probs.expectation("complement")


def _of_a_draw(site: str, fn: Any, x: Draw) -> Tensor:
    """The prior, or the guide's own density, at one of the guide's draws."""
    if family := family_of(type(fn)):
        return family.log_density(fn, x)
    if isinstance(fn, base.Exponential):
        return GAMMA.log_density(fn, x)
    if isinstance(fn, base.Laplace) and x.known.log_softmax:  # The mean of a folded normal.
        gap, spread = x.expectation("mean") - fn.loc, (2 * x.expectation("variance")).sqrt()
        ratio = gap / spread.clamp_min(1e-150)
        distance = spread * (-(ratio**2)).exp() / math.sqrt(math.pi) + gap * ratio.erf()
        return -distance / fn.scale - (2 * fn.scale).log()
    if isinstance(fn, base.MultivariateNormal) and x.known.log_softmax:
        # log N(mean), less half the trace of the precision times the variance.
        root = fn.scale_tril[
            tuple(slice(None if step else 1) for step in fn.scale_tril.stride()[:-2])
        ]
        precision = torch.cholesky_inverse(root).diagonal(dim1=-2, dim2=-1)
        spread = (precision * x.expectation("variance")).sum(-1)
        return fn.log_prob(x.expectation("mean")) - spread / 2
    raise NotExact(site, f"its {type(fn).__name__} is not of the guide's family")
