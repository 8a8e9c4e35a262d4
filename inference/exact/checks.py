"""The assumptions behind the bound, tested on the model at hand before anything relies on them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import combinations

import pyro
import torch
from torch import Tensor

from citetopics.data import Data
from citetopics.errors import CitetopicsError, first_line
from citetopics.inference.exact import expectations
from citetopics.inference.exact.bound import Bound
from citetopics.inference.exact.sites import check_arguments, check_sites
from citetopics.inference.graph.discrete import PLATE_DIMS, Enumerated
from citetopics.inference.graph.draws import Draw, NotExact
from citetopics.inference.graph.expressions import ESCAPED, MIXED
from citetopics.inference.graph.parameters import declarations, perturbed
from citetopics.inference.graph.statements import Story, Term
from citetopics.inference.graph.structure import COMPUTED, ESTIMATED, Graph
from citetopics.inference.graph.tracing import Parameters, Site, replay, unwrap
from citetopics.utils.isolation import isolated

#: Enumeration first, so that its faults are never blamed on a continuous site.
_STAGES = {"exact": ("stock", "exact"), "stock": ("stock",), "sampled": ()}
#: The value that every discrete draw takes at each point tried; None for random ones. Random
#: points alone would miss a maximum over the draws, which is nearly always the largest value.
_POINTS = {"stock": (None, 0, -1, None), "exact": (None,)}


def is_proved(graph: Graph) -> bool:
    """Whether the graph has left nothing to test: every site is a factor that it knows, on a
    variable that starts within its range."""
    kinds = {table.kind for table in graph.tables.values()}
    # A stack may hide rows that do not sum to one, but a Poisson's Gamma tables need not.
    matrices = (graph.story.matrices[rate.site] for rate in graph.rates)
    of_rates = {site for matrix in matrices for site in (matrix.assignment, matrix.token)}
    stacked = any(x.stacked and x.site not in of_rates for x in graph.lookups)
    if graph.remainder or kinds & {COMPUTED, ESTIMATED} or stacked:
        return False
    priors = (graph.story.model[name] for name in graph.tables if name in graph.story.guide)
    fixed = [(name, x.constant) for site in priors for name, x in site.arguments.items()]
    valid = (
        x is None or (x if name != "loc" else x.exp()).log().isfinite().all() for name, x in fixed
    )
    return all(valid) and all(p.allows(distinct(p.start)) for p in graph.story.parameters.values())


def distinct(start: Tensor) -> Tensor:
    """Without rows that are only views of the first."""
    return start[:1] if start.dim() > 1 and not start.stride(0) else start


def needs_points(graph: Graph) -> bool:
    """Whether some site that the graph does not know may read a draw otherwise than it seems to."""
    story = graph.story
    unknown = any(site.is_discrete and site.plate not in graph.compiled for site in story.latents)
    return unknown or story.textbook or any(s.reads(ESCAPED) for s in story.statements.values())


def check_tokens(story: Story, data: Data, sampled: bool) -> None:
    """An element with a count stands for that many tokens only if no other reads its draw."""
    read = {name for site in story.statements.values() for name in site.reads(MIXED)}
    read |= {story.averaged} if sampled else set()  # The exact bound gives each token a draw.
    for site in (site for site in story.latents if site.name in read):
        if site.plate and site.plate != "pairs" and (data.entries(site.plate).count > 1).any():
            raise CitetopicsError(
                f"site {site.name!r} is read outside its own element, where repeats of a value "
                "would share one draw: pass by_token=True to Model"
            )


def verify(
    model: Callable, guide: Callable, arguments: tuple, estimator: str, at_points: bool = True
) -> None:
    """Raise `NotExact` if the estimator would be wrong, or a plain error if the model is."""
    with isolated(), torch.no_grad(), pyro.validation_enabled(False):
        declared = declarations(model, guide, arguments)
        if any((p.negative() != p.start).any() for p in declared.values()):
            with Parameters({name: p.negative() for name, p in declared.items()}):
                sites = Bound.of(model, guide, arguments, "sampled").sites
            for key in sorted(sites):
                check_arguments(sites[key])
        for values in ({name: p.start for name, p in declared.items()}, perturbed(declared)):
            with Parameters(values):
                sampled = Bound.of(model, guide, arguments, "sampled")
            check_sites(sampled)
        if (averaged := sampled.model.averaged) and estimator == "stock":
            raise NotExact(averaged, "Pyro cannot enumerate a site whose mean is taken", "sampled")
        with Parameters(values):
            for stage in _STAGES[estimator][0 if at_points else -1 :]:
                _check_stage(model, guide, arguments, stage, sampled, at_points)


def _check_stage(
    model: Callable,
    guide: Callable,
    arguments: tuple,
    estimator: str,
    sampled: Bound,
    at_points: bool,
) -> None:
    fallback = "stock" if estimator == "exact" and not sampled.model.averaged else "sampled"
    with _unfit(next(reversed(sampled.latents), ""), fallback):
        symbolic = Bound.of(model, guide, arguments, estimator)
    for key in symbolic.sites:
        with _unfit(key[1], fallback):
            _check_summable(key, symbolic)
    for place in _POINTS[estimator] if at_points else ():
        points = {
            name: _point(like, sampled.sites["guide", name], place)
            for name, like in symbolic.latents.items()
        }
        _check_point(model, guide, arguments, points, symbolic, fallback)


def _check_point(
    model: Callable, guide: Callable, arguments: tuple, points: dict, symbolic: Bound, fallback: str
) -> None:
    """Under a guide that always gives one point, each expectation must be the density there.

    That fails wherever an element of a plate reads another's discrete draw, such as their mean, or
    the program branches on one: faults that enumeration would otherwise hide.
    """
    stand_ins = points | {
        name: like.at(points[name])
        for name, like in symbolic.latents.items()
        if not isinstance(like, Tensor)
    }
    plain, averaged = (
        Bound.joining(replay(model, arguments, latents), replay(guide, arguments, latents))
        for latents in (points, stand_ins)
    )
    for site in plain.sites.values():
        check_arguments(site)
    for key in plain.sites | averaged.sites:
        with _unfit(key[1], fallback):
            want = expectations.expected_log_density(plain.sites[key], [])
            got = expectations.expected_log_density(averaged.sites[key], averaged.enumerated)
            want, got = (
                (logs * weight).where(weight > 0, 0.0)
                for logs, weight in (
                    (want, plain.sites[key].weight),
                    (got, averaged.sites[key].weight),
                )
            )
            same = torch.allclose(got, want, rtol=1e-7, atol=1e-9)
        if not same:
            reason = "its density is not a function of its own element's draws alone"
            raise NotExact(key[1], reason, fallback)


def _check_summable(key: Term, bound: Bound) -> None:
    site = bound.sites[key]
    if site.weight.dim() > PLATE_DIMS:
        raise NotExact(site.name, "its mask or scale depends on a discrete draw", "sampled")
    if isinstance(site.as_written, torch.distributions.Bernoulli):
        table = expectations.bernoulli_logs(site.as_written, site.weight * 0 + 1, site.weight)[0]
    else:
        table = expectations.log_table(site)
    arguments = vars(unwrap(site.as_written)[0]).values()
    draws = [argument for argument in arguments if isinstance(argument, Draw)]
    if site.plate == "words" and any(bound.model.averaged in d.known.sources for d in draws):
        raise NotExact(site.name, "it reads a mean that its own word is part of", "sampled")
    if draws and (table.isnan() & (site.weight > 0)).any():
        raise NotExact(
            draws[0].site,
            f"site {site.name!r} multiplies or adds parts of it that are not independent",
        )
    for name, value in bound.latents.items():
        inside = bound.sites["guide", name].plates <= site.plates
        if isinstance(value, Enumerated) and expectations.varies_with(table, value) and not inside:
            raise NotExact(site.name, f"it reads site {name!r} from another plate", "sampled")
    _check_picks(site, table, bound)
    # Points stand in for q below, so this is the only look at q itself.
    if key[0] == "guide" and isinstance(site.value, Enumerated):
        total = site.value.probabilities.sum(-1)
        if not ((total - 1).abs() < 1e-5).all():
            raise NotExact(site.name, "its guide's probabilities do not sum to one", "sampled")


def _check_picks(site: Site, table: Tensor, bound: Bound) -> None:
    """Two draws of a shared site are independent only if they are not the same one."""
    picks = (x for x in bound.model.picks if expectations.varies_with(table, x))
    read = [x.picked for x in picks if x.picked]
    for name in {name for name, _ in read}:
        if expectations.varies_with(table, bound.latents[name]):
            read.append((name, torch.arange(site.plate_shape[-1], device=table.device)))
    for (name, first), (other, second) in combinations(read, 2):
        if name == other and ((first == second) & (site.weight > 0)).any():
            reason = f"it reads site {name!r} twice, and some element gets the same draw both times"
            raise NotExact(site.name, reason, "sampled")


def _point(like: object, site: Site, place: int | None) -> Tensor:
    """Well inside the support, where a draw from a sparse guide would not be."""
    drawn, fn = site.value, unwrap(site.fn)[0]
    if isinstance(like, Enumerated):
        support = like.value.reshape(-1)
        if place is not None:
            return support[place].expand(drawn.shape)
        return support[torch.randint_like(drawn, len(support), dtype=torch.long)]
    if isinstance(like, Draw) and isinstance(fn, torch.distributions.Dirichlet):
        return torch.randn_like(drawn).softmax(-1)
    if isinstance(like, Draw) and isinstance(fn, torch.distributions.Beta):
        return torch.randn_like(drawn).sigmoid()
    return drawn


@contextmanager
def _unfit(site: str, estimator: str) -> Iterator[None]:
    """The program ran on plain draws, so a failure now comes from summing them out."""
    try:
        yield
    except NotExact as error:
        if estimator == "sampled" and error.estimator != estimator:
            raise NotExact(error.site, error.reason, estimator) from None
        raise
    except Exception as error:
        site = getattr(error, "after_site", site)
        raise NotExact(site, f"summing it out fails ({first_line(error)})", estimator) from error
