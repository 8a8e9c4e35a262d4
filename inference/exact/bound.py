"""The bound of a model and guide, term by term."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyro.distributions as dist
import torch
from torch import Tensor
from torch import distributions as base

from citetopics.distributions import TableCategorical
from citetopics.inference.exact import expectations
from citetopics.inference.graph import families
from citetopics.inference.graph.discrete import PLATE_DIMS, Enumerated
from citetopics.inference.graph.draws import NotExact
from citetopics.inference.graph.statements import Term
from citetopics.inference.graph.tracing import (
    Latent,
    Site,
    Trace,
    free_dims,
    replay,
    trace,
    unwrap,
    values_of,
)


class Choices:
    """What each of the guide's sites stands for under an estimator.

    "exact" samples nothing, "stock" samples the continuous sites, and "sampled" samples them all.
    """

    def __init__(self, estimator: str, dims: Iterator[int] | None = None) -> None:
        self.estimator, self.dims = estimator, dims or free_dims({})
        self._enumerated: list[tuple[Site, Enumerated]] = []

    def __call__(self, site: Site) -> Latent:
        is_a_point = isinstance(fn := unwrap(site.fn)[0], dist.Delta) and isinstance(fn.v, Tensor)
        if is_a_point and len(site.fn.batch_shape) <= PLATE_DIMS:
            return site.fn.rsample()
        if self.estimator != "sampled":
            if site.fn.has_enumerate_support and site.fn.event_shape:
                raise NotExact(site.name, "its discrete values are not scalars", "sampled")
            if site.fn.has_enumerate_support:
                return self.enumerate(site)
            if len(site.fn.batch_shape) > PLATE_DIMS:
                raise NotExact(site.name, "its guide depends on another site's draw", "sampled")
        return self.stand_in(site) if self.estimator == "exact" else site.fn.sample()

    def enumerate(self, site: Site) -> Enumerated:
        support = site.fn.enumerate_support(expand=False)

        def probabilities() -> Tensor:
            if isinstance(site.fn, base.Categorical | TableCategorical):
                return site.fn.probs
            if isinstance(site.fn, base.Bernoulli):
                if expectations.given_logits(site.fn):
                    return torch.stack([-site.fn.logits, site.fn.logits], -1).sigmoid()
                return torch.stack([1 - site.fn.probs, site.fn.probs], -1)
            return site.fn.log_prob(support).exp().movedim(0, -1)

        shape = site.fn.batch_shape
        read = [s for s, e in self._enumerated if len(shape) >= -e.dim and shape[e.dim] > 1]
        if any(other.plates != site.plates for other in read):
            raise NotExact(site.name, "its guide depends on another plate's draw", "sampled")
        given = tuple(e for other, e in self._enumerated if read and other.plates == site.plates)
        self._enumerated.append((site, Enumerated(support, next(self.dims), probabilities, given)))
        return self._enumerated[-1][1]

    def stand_in(self, site: Site) -> Latent:
        return families.stand_in(site.name, unwrap(site.fn)[0])


@dataclass(frozen=True)
class Bound:
    """One run of the guide and the model. Terms are computed only when they are asked for."""

    sites: dict[Term, Site]
    #: The model's run, for what it computes besides its sites.
    model: Trace

    @staticmethod
    def of(model: Callable, guide: Callable, arguments: tuple, estimator: str = "exact") -> "Bound":
        guide_sites = trace(guide, arguments, Choices(estimator))
        return Bound.joining(replay(model, arguments, values_of(guide_sites)), guide_sites)

    @staticmethod
    def joining(model: Trace, guide: Trace) -> "Bound":
        roles = {"model": model, "guide": guide}
        sites = {(role, s.name): s for role, run in roles.items() for s in run.values()}
        return Bound(sites, model)

    @cached_property
    def latents(self) -> dict[str, Any]:
        return values_of(
            {name: site for (role, name), site in self.sites.items() if role == "guide"}
        )

    @cached_property
    def enumerated(self) -> list[Enumerated]:
        own = [value for value in self.latents.values() if isinstance(value, Enumerated)]
        return own + self.model.picks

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
        """The sum of these terms, or of all.

        Most vary with one enumerated site alone. Their tables are added first, and meet that
        site's probabilities in a single dot product.
        """
        keys, total = (
            list(self.sites if keys is None else keys),
            torch.zeros((), dtype=torch.float64),
        )
        tables: dict[str, list[Tensor]] = {}
        for key in keys:
            if found := self._as_table(key):
                tables.setdefault(found[0], []).append(found[1])
            else:
                total = total + self.term(key).sum()
        for name, parts in tables.items():
            site = self.sites["guide", name]
            weighted = site.weight[..., None] * site.value.probabilities
            total = total + sum(parts[1:], parts[0]).reshape(-1) @ weighted.reshape(-1)
        # A weight of 0 met a log of 0, which only the careful sums handle.
        return total if not total.isnan() else sum(self.term(key).sum() for key in keys)  # type: ignore[return-value]

    def _as_table(self, key: Term) -> tuple[str, Tensor] | None:
        """The one enumerated site that a term varies with, and its table shaped as that q."""
        site = self.sites[key]
        if key[0] == "guide" and isinstance(site.value, Enumerated):
            q = site.value
            return None if q.given else (site.name, expectations.surprisal(q.probabilities))
        if key[0] == "guide" or not isinstance(site.as_written, TableCategorical):
            return None
        drawn = site.value.value if isinstance(site.value, Enumerated) else site.value
        shape = torch.broadcast_shapes(site.as_written.batch_shape, drawn.shape)
        for name, value in self.latents.items():
            guide = self.sites["guide", name]
            if (
                isinstance(value, Enumerated)
                and not value.given
                and guide.plates == site.plates
                and len(guide.plates) == 1
                and shape == (*value.value.shape[:-1], *guide.plate_shape)
                and (site.weight == guide.weight).all()
            ):
                return name, expectations.log_table(site).expand(shape).reshape(shape[0], -1).T
        return None
