"""The mean-field guide that follows from a model.

Each continuous site gets a factor of its own, of its prior's family or of one that covers its
support. The discrete sites of one element get one joint factor, which is tighter than their
product and quicker too. One that other plates read has a factor of its own.
"""

import math
from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import pyro
import pyro.distributions as dist
import torch
from pyro import poutine
from torch import Tensor
from torch.distributions import constraints

from citetopics.data import Data
from citetopics.distributions import TableCategorical
from citetopics.errors import CitetopicsError
from citetopics.inference.cavi.factors.multinomial import safe_log
from citetopics.inference.graph.expressions import DRAW, MEAN, PARAMETER, evaluate
from citetopics.inference.graph.families import FAMILIES, family_of
from citetopics.inference.graph.reading import read
from citetopics.inference.graph.statements import Statement


def derived_guide(model: Callable[[Data], object], key: Hashable, data: Data) -> None:
    """An ordinary Pyro guide. `key` is equal for models that have the same sites."""
    for sites in data.remembered((key, data.layout.hidden_sites), lambda: _factors(model, data)):
        if sites[0].plate in data.unread:
            continue
        with _within(sites[0], data) as shape:
            if sites[0].is_discrete:
                _joint(sites, shape, data)
            else:
                pyro.sample(sites[0].name, _continuous(sites[0], shape, data))


def _factors(model: Callable[[Data], object], data: Data) -> list[list[Statement]]:
    """The model's latent sites, by the factor that they belong to."""
    factors: dict[Any, list[Statement]] = {}
    story = read(model, None, data)
    for site in story.latents:
        if site.weight.reads(PARAMETER, DRAW, MEAN):
            raise _underived(site, "its mask or scale depends on a parameter or a draw")
        if site.is_discrete and not site.size:
            raise _underived(site, f"its {site.kind.__name__} does not number its values")
        joined = site.is_discrete and site.plate and len(site.plates) == 1
        joined = joined and site.name not in story.picked
        key = (site.plate, site.weight.signature()) if joined else site.name
        factors.setdefault(key, []).append(site)
    return list(factors.values())


def _underived(site: Statement, reason: str) -> CitetopicsError:
    return CitetopicsError(
        f"no guide can be derived for site {site.name!r}, since {reason}: "
        "write one, and pass it as Model(model, guide, num_topics)"
    )


@contextmanager
def _within(site: Statement, data: Data) -> Iterator[tuple[int, ...]]:
    """Enter a site's plates, scale and mask. Yields the plates' shape."""
    shape, entries = list(site.plate_shape), None
    with ExitStack() as stack:
        for name, dim, size in sorted(site.plates, key=lambda plate: -plate[1]):
            if site.plate and dim == -1:
                entries = stack.enter_context(data.plate(name))
                shape[-1] = entries.size
                continue
            with poutine.block():  # A traced plate could not be entered a second time.
                plate = pyro.plate(name, int(size), dim=dim, device=data.device)
            stack.enter_context(plate)
        if site.scale != 1:
            weight = evaluate(site.weight, {}, entries=entries)
            stack.enter_context(poutine.scale(scale=weight.where(weight > 0, 1.0)))
            if site.scale is None or not site.scale > 0:
                stack.enter_context(poutine.mask(mask=weight > 0))
        yield tuple(shape)


def _joint(sites: list[Statement], shape: tuple[int, ...], data: Data) -> None:
    """q(a, b, ...) as q(a) q(b | a) ..., all read from one table of joint probabilities."""
    sizes, plate = [site.size for site in sites], sites[0].plate
    name = "_".join(["phi", *(site.name for site in sites)])
    # It is stored with a row for each element of the corpus's plate, as the library expects.
    stored = (*shape[-1:], *shape[:-1]) if plate else shape
    phi = pyro.param(name, data.start.even(*stored, math.prod(sizes)), constraints.simplex)
    rows = len(data.entries(plate).doc) if plate else 0
    if plate and (len(sites) > 1 or sites[0].kind is dist.Bernoulli) and rows < len(phi):
        phi = phi[:rows]  # The plate is hollow.
    phi = phi.movedim(0, len(shape) - 1) if plate and len(shape) > 1 else phi
    drawn: list[Tensor] = []
    for number, site in enumerate(sites):
        table = phi
        if len(sites) > 1:
            table = phi.reshape(rows, *sizes[: number + 1], -1).sum(-1).clamp_min(1e-300)
            table = table / table.sum(-1, keepdim=True)
        index = (torch.arange(rows, device=data.device), *drawn) if drawn else ()
        if issubclass(site.kind, torch.distributions.Bernoulli):
            logs = safe_log(table)
            fn = dist.Bernoulli(logits=(logs[..., 1] - logs[..., 0])[index])
        else:
            fn = TableCategorical(table, *index)
        settings = {"enumerate": "parallel", "joint": name}
        drawn.append(pyro.sample(site.name, fn, infer=settings).long())


def _continuous(site: Statement, shape: tuple[int, ...], data: Data) -> dist.Distribution:
    prior = site.prior
    assert prior is not None
    families = (f for f in FAMILIES if not prior.support.is_discrete and f.covers(prior.support))
    if (family := family_of(site.kind) or next(families, None)) is None:
        raise _underived(site, f"no usual family has its support, {prior.support}")
    axis = prior.axis if site.plate else 0

    def parameter(prefix: str, start: Callable, constraint: Any = constraints.positive) -> Tensor:
        def initial() -> Tensor:
            value = torch.as_tensor(start()).detach().to(data.alpha)
            if site.plate not in (None, "documents") and value.dim() == len(prior.shape):
                value = value.narrow(axis, 0, 1)  # A minibatch has other elements.
            value = value.expand((*shape, *prior.shape[len(shape) :]))
            return (value.movedim(axis, 0) if axis else value).contiguous()

        value = pyro.param(f"{prefix}_{site.name}", initial, constraint)
        return value.movedim(0, axis) if axis else value

    fn = family.guide(prior, data, parameter)
    return fn.to_event(site.event_dims - len(fn.event_shape))
