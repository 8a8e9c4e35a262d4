"""The bound of a model and guide, term by term."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch import distributions as base

from citetopics.distributions import TableCategorical
from citetopics.inference.exact import expectations
from citetopics.inference.exact.draws import Enumerated, NormalDraw, NotExact, SimplexDraw
from citetopics.inference.exact.expectations import PLATE_DIMS
from citetopics.inference.exact.tracing import Latent, Site, replay, trace, values_of
from citetopics.inference.factors.dirichlet import expected_log_theta

#: "model" or "guide", and a site's name.
Term = tuple[str, str]


class Choices:
    """What each of the guide's sites stands for under an estimator.

    "exact" samples nothing, "stock" samples the continuous sites, and "sampled" samples them all.
    """

    def __init__(self, estimator: str) -> None:
        self.estimator, self.next_dim = estimator, -PLATE_DIMS - 1

    def __call__(self, site: Site) -> Latent:
        if self.estimator != "sampled":
            if len(site.fn.batch_shape) > PLATE_DIMS:
                raise NotExact(site.name, "its guide depends on another site's draw", "sampled")
            if site.fn.has_enumerate_support and not site.fn.event_shape:
                return self.enumerate(site)
        return self.stand_in(site) if self.estimator == "exact" else site.fn.sample()

    def enumerate(self, site: Site) -> Enumerated:
        support = site.fn.enumerate_support(expand=False)
        self.next_dim -= 1

        def probabilities() -> Tensor:
            if isinstance(site.fn, base.Categorical | TableCategorical):
                return site.fn.probs
            return site.fn.log_prob(support).exp().movedim(0, -1)

        return Enumerated(support, self.next_dim + 1, probabilities)

    def stand_in(self, site: Site) -> Latent:
        fn, _ = expectations.unwrap(site.fn)
        if isinstance(fn, base.Dirichlet):
            gamma = fn.concentration
            return SimplexDraw(site.name, gamma, lambda: expected_log_theta(gamma))
        if isinstance(fn, base.Normal):
            return NormalDraw(site.name, fn.loc, fn.scale**2)
        raise NotExact(site.name, f"its guide is a {type(fn).__name__}")


@dataclass(frozen=True)
class Bound:
    """One run of the guide and the model. Terms are computed only when they are asked for."""

    sites: dict[Term, Site]

    @staticmethod
    def of(model: Callable, guide: Callable, arguments: tuple, estimator: str = "exact") -> "Bound":
        guide_sites = trace(guide, arguments, Choices(estimator))
        return Bound.joining(replay(model, arguments, values_of(guide_sites)), guide_sites)

    @staticmethod
    def joining(model: dict[str, Site], guide: dict[str, Site]) -> "Bound":
        roles = {"model": model, "guide": guide}
        return Bound({(role, s.name): s for role, sites in roles.items() for s in sites.values()})

    @cached_property
    def latents(self) -> dict[str, Any]:
        return values_of(
            {name: site for (role, name), site in self.sites.items() if role == "guide"}
        )

    @cached_property
    def enumerated(self) -> list[Enumerated]:
        return [value for value in self.latents.values() if isinstance(value, Enumerated)]

    def term(self, key: Term) -> Tensor:
        """E[log p] of a model's site or -E[log q] of a guide's, weighted, shaped as its plates."""
        site = self.sites[key]
        if key[0] == "guide" and isinstance(site.value, Enumerated):
            logs = expectations.entropy(site)
        else:
            logs = expectations.expected_log_density(site, self.enumerated)
            logs = logs if key[0] == "model" else -logs
        weighted = site.weight * logs
        if not site.weight.all():
            weighted = weighted.where(site.weight > 0, 0.0)
        return weighted.expand(torch.broadcast_shapes(weighted.shape, site.plate_shape))

    def total(self, keys: Iterable[Term] | None = None) -> Tensor:
        terms = [self.term(key).sum() for key in (self.sites if keys is None else keys)]
        return sum(terms, torch.zeros((), dtype=torch.float64))
