"""The assumptions behind the bound, tested on the model at hand before anything relies on them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import pyro
import torch
from torch import Tensor

from citetopics.distributions import TableCategorical
from citetopics.errors import CitetopicsError
from citetopics.inference.exact import expectations
from citetopics.inference.exact.bound import Bound, Term
from citetopics.inference.exact.draws import Enumerated, NotExact, SimplexDraw, point_mass
from citetopics.inference.exact.parameters import declarations, perturbed
from citetopics.inference.exact.tracing import Parameters, Site, replay
from citetopics.inference.isolation import isolated

_TRIALS = 2


def verify(model: Callable, guide: Callable, arguments: tuple, estimator: str) -> None:
    """Raise `NotExact` if the estimator would be wrong, or a plain error if the model is."""
    with isolated(), torch.no_grad(), pyro.validation_enabled(False):
        declared = declarations(model, guide, arguments)
        with Parameters({name: parameter.start for name, parameter in declared.items()}):
            _check_sites(Bound.of(model, guide, arguments, "sampled"))
        for _ in range(_TRIALS):
            with Parameters(perturbed(declared)):
                sampled = Bound.of(model, guide, arguments, "sampled")
                _check_sites(sampled)
                # Enumeration first, so that its faults are never blamed on a continuous site.
                for stage in {"exact": ("stock", "exact"), "stock": ("stock",)}.get(estimator, ()):
                    _check_points(model, guide, arguments, stage, sampled)


def _check_sites(bound: Bound) -> None:
    for (role, name), site in bound.sites.items():
        with _naming(name):
            _check_table(site)
            logs = site.fn.log_prob(site.value)
        plates = site.plate_shape
        if logs.numel() != plates.numel() or torch.broadcast_shapes(logs.shape, plates).numel() != (
            plates.numel()
        ):
            raise CitetopicsError(
                f"site {name!r} in the {role} has batch shape {tuple(logs.shape)} but its plates "
                f"have {tuple(plates)}: put it in the right plate, or use .to_event(1)"
            )
        if not bound.term((role, name)).isfinite().all():
            raise CitetopicsError(f"site {name!r} in the {role} has a non-finite log probability")
        if role == "model" and not site.observed:
            _check_match(site, bound.sites["guide", name])


def _check_table(site: Site) -> None:
    fn = site.as_written
    if not isinstance(fn, TableCategorical):
        return
    if fn.table.min() < 0 or not ((fn.table.sum(-1) - 1).abs() < 1e-5).all():
        raise CitetopicsError(f"site {site.name!r} has a table whose rows are not probabilities")
    if fn.row.min() < 0 or site.value.min() < 0:  # Torch would count from the end.
        raise CitetopicsError(f"site {site.name!r} has a negative index or value")


def _check_match(model: Site, guide: Site) -> None:
    def describe(site: Site) -> str:
        plates = ", ".join(sorted(f"{name} ({size})" for name, _, size in site.plates)) or "none"
        support = site.fn.has_enumerate_support and len(site.fn.enumerate_support(expand=False))
        shape = f"{support} values" if support else f"shape {tuple(site.fn.event_shape)}"
        return f"{shape} and plates {plates}"

    if describe(model) != describe(guide):
        raise CitetopicsError(
            f"site {model.name!r} has {describe(model)} in the model, "
            f"but {describe(guide)} in the guide"
        )
    if not (model.weight == guide.weight).all():
        raise CitetopicsError(
            f"site {model.name!r} is scaled differently in the model and the guide: "
            "use data.plate in both"
        )


def _check_points(
    model: Callable, guide: Callable, arguments: tuple, estimator: str, sampled: Bound
) -> None:
    """Under a guide that always gives one point, each expectation must be the density there.

    That fails wherever an element of a plate reads another's discrete draw, such as their mean, or
    the program branches on one: faults that enumeration would otherwise hide.
    """
    fallback = "stock" if estimator == "exact" else "sampled"
    with _unfit(next(reversed(sampled.latents), ""), fallback):
        symbolic = Bound.of(model, guide, arguments, estimator)
    points, stand_ins = {}, {}
    for name, like in symbolic.latents.items():
        points[name] = stand_ins[name] = point = _random_point(
            like, sampled.latents.get(name, like)
        )
        if not isinstance(like, Tensor):
            stand_ins[name] = point_mass(name, point, like)
    plain, averaged = (
        Bound.joining(replay(model, arguments, latents), replay(guide, arguments, latents))
        for latents in (points, stand_ins)
    )
    for key in plain.sites | averaged.sites:
        with _unfit(key[1], fallback):
            _check_nesting(key, averaged)
            want = expectations.expected_log_density(plain.sites[key], [])
            got = expectations.expected_log_density(averaged.sites[key], averaged.enumerated)
            weights = plain.sites[key].weight, averaged.sites[key].weight
            same = torch.allclose(got * weights[1], want * weights[0], rtol=1e-7, atol=1e-9)
        if not same:
            reason = "its density is not a function of its own element's draws alone"
            raise NotExact(key[1], reason, fallback)


def _check_nesting(key: Term, bound: Bound) -> None:
    site = bound.sites[key]
    if isinstance(site.as_written, torch.distributions.Bernoulli):
        table = site.as_written.probs
    else:
        table = expectations.log_table(site)
    for name, value in bound.latents.items():
        inside = bound.sites["guide", name].plates <= site.plates
        if isinstance(value, Enumerated) and expectations.varies_with(table, value) and not inside:
            raise NotExact(site.name, f"it reads site {name!r} from another plate", "sampled")


def _random_point(like: object, drawn: Tensor) -> Tensor:
    """Well inside the support, where a draw from a sparse guide would not be."""
    if isinstance(like, Enumerated):
        support = like.value.reshape(-1)
        return support[torch.randint_like(drawn, len(support), dtype=torch.long)]
    if isinstance(like, SimplexDraw):
        return torch.randn_like(drawn).softmax(-1)
    return drawn


@contextmanager
def _naming(site: str) -> Iterator[None]:
    try:
        yield
    except CitetopicsError:
        raise
    except (RuntimeError, IndexError, ValueError) as error:
        raise CitetopicsError(
            f"site {site!r} has a wrong shape or index: {_line(error)}"
        ) from error


@contextmanager
def _unfit(site: str, estimator: str) -> Iterator[None]:
    """The program ran on plain draws, so a failure now comes from summing them out."""
    try:
        yield
    except NotExact:
        raise
    except Exception as error:
        site = getattr(error, "after_site", site)
        raise NotExact(site, f"summing it out fails ({_line(error)})", estimator) from error


def _line(error: Exception) -> str:
    return (str(error).splitlines() or [type(error).__name__])[0]
