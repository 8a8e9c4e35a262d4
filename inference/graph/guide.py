"""The mean-field guide that follows from a model.

Each continuous site gets a factor of its own, of its prior's family or of one that covers its
support. The discrete sites of one element get one joint factor, which is tighter than their
product and quicker too. One that other plates read has a factor of its own. A hyperparameter
that no family has the expectations for, such as a prior's concentration, gets a point estimate.
"""

import re
from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Any, NamedTuple

import pyro
import pyro.distributions as dist
import torch
from torch import Tensor
from torch.distributions import constraints, transform_to

from citetopics.data import Data
from citetopics.errors import CitetopicsError
from citetopics.inference.graph.assignments import joint, within
from citetopics.inference.graph.blockmodels import mixed_memberships, tied_guide
from citetopics.inference.graph.expressions import DRAW, MEAN, PARAMETER
from citetopics.inference.graph.families import FAMILIES, family_of
from citetopics.inference.graph.reading import read
from citetopics.inference.graph.statements import Statement, Story

#: The arguments in which no draw has an exact bound.
_WITHOUT_EXPECTATIONS = re.compile(r".*(concentration[01]?|scale|scale_tril|_matrix)|df")


class _Plan(NamedTuple):
    """The latent sites by factor, those that are point estimates, and a blockmodel's two sides."""

    factors: list[list[Statement]]
    points: set[str]
    tied: list[Statement]


def derived_guide(model: Callable[[Data], object], key: Hashable, data: Data) -> None:
    """An ordinary Pyro guide. `key` is equal for models that have the same sites."""
    plan = data.remembered((key, data.layout.hidden_sites), lambda: _plan(model, data))
    for sites in plan.factors:
        if sites[0].plate in data.unread:
            continue
        if sites[0] in plan.tied:
            tied_guide(plan.tied, data)
            continue
        with within(sites[0], data) as shape:
            if sites[0].is_discrete:
                joint(sites, shape, data)
            elif sites[0].name in plan.points:
                pyro.sample(sites[0].name, _point(sites[0], data))
            else:
                pyro.sample(sites[0].name, _continuous(sites[0], shape, data))


def _plan(model: Callable[[Data], object], data: Data) -> _Plan:
    story = read(model, None, data)
    # New documents may hide the site that reads a hyperparameter.
    whole = read(model, None, data.hiding(())) if data.layout.hidden_sites else story
    tied = mixed_memberships(story) if data.layout.absent_pairs else []
    return _Plan(_factors(story), _hyperparameters(whole), tied)


def _hyperparameters(story: Story) -> set[str]:
    """The shared continuous sites that are read where the bound has no expectation for them."""
    read: set[str] = set()
    for site in story.model.values():
        for name, argument in site.arguments.items():
            if _WITHOUT_EXPECTATIONS.fullmatch(name) or site.kind is dist.MultivariateNormal:
                read |= argument.reads(DRAW)
    return {site.name for site in story.latents if site.name in read and not site.plate}


def _factors(story: Story) -> list[list[Statement]]:
    """The model's own latent sites, by the factor that they belong to."""
    factors: dict[Any, list[Statement]] = {}
    auxiliary = {matrix.assignment for matrix in story.matrices.values() if matrix.augmented}
    for site in (site for site in story.latents if site.name not in auxiliary):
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


def _point(site: Statement, data: Data) -> dist.Distribution:
    prior = site.prior
    assert prior is not None

    def start() -> Tensor:
        inside = transform_to(prior.support)
        value = inside(data.alpha.new_zeros(inside.inverse_shape(prior.shape)))
        with suppress(NotImplementedError):
            mean = prior.fn.mean.detach().to(value).expand(prior.shape)
            value = mean if mean.isfinite().all() and prior.support.check(mean).all() else value
        return value.contiguous()

    if prior.support.is_discrete:
        raise _underived(site, f"no usual family has its support, {prior.support}")
    value = pyro.param(f"point_{site.name}", start, prior.support)
    return dist.Delta(value, event_dim=site.event_dims)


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
            is_one_number = value.dim() == 0  # Its repeats then take no memory.
            value = value.expand((*shape, *prior.shape[len(shape) :])).movedim(axis, 0)
            return value if is_one_number else value.contiguous()

        value = pyro.param(f"{prefix}_{site.name}", initial, constraint)
        return value.movedim(0, axis) if axis else value

    fn = family.guide(prior, data, parameter)
    return fn.to_event(site.event_dims - len(fn.event_shape))
