"""Faults that no estimator can put right, found on runs with plain draws."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.distributions import Multinomial, constraints

from citetopics.distributions import TableCategorical
from citetopics.errors import CitetopicsError, first_line
from citetopics.inference.exact import expectations
from citetopics.inference.exact.bound import Bound
from citetopics.inference.graph.building import scaled_differently
from citetopics.inference.graph.cells import outside_table
from citetopics.inference.graph.tracing import Site, unwrap

#: Torch clamps small probabilities, so two log densities can agree only above this.
_CLAMPED = -15.0
_TOTAL_COUNT = ", here with total_count=int(data.lengths.max())"


def check_sites(bound: Bound) -> None:
    """The guide's sites first, since the model inherits their faults."""
    for name, value in bound.latents.items():
        _check_shape("guide", bound.sites["guide", name], value.shape)
        _check_match(bound.sites["model", name], bound.sites["guide", name])
    for (role, name), site in sorted(bound.sites.items(), key=lambda item: item[0][0]):
        with _naming(name):
            check_arguments(site)
            logs = site.fn.log_prob(site.value)
            _check_shape(role, site, logs.shape + site.fn.event_shape)
            ours, ignored = expectations.log_table(site), site.weight == 0
        if not (ours.isfinite() | ignored).all():
            raise CitetopicsError(
                f"site {name!r} in the {role} has a non-finite log probability: "
                "look for a missing value, or a probability of zero"
            )
        if site.value.numel() and not (site.fn.support.check(site.value) | ignored).all():
            raise CitetopicsError(
                f"site {name!r} in the {role} has a value outside its support, "
                f"{site.fn.support}: use a distribution that covers it"
                + _TOTAL_COUNT
                * isinstance(unwrap(site.fn)[0], Multinomial)
            )
        same = (ours.clamp_min(_CLAMPED) - logs.clamp_min(_CLAMPED)).abs() < 1e-4
        if not (same | ignored).all():
            raise CitetopicsError(
                f"site {name!r} in the {role} has its log_prob changed by a subclass or a handler: "
                "use the plain distribution, and pyro.factor for the rest"
            )


def check_arguments(site: Site) -> None:
    """Pyro's validation is off for speed, and an invalid argument may still give a number."""
    fn = unwrap(site.as_written)[0]
    if isinstance(fn, TableCategorical):
        if not fn.is_normalised and fn.table.min() < 0:
            raise CitetopicsError(
                f"site {site.name!r} is part of a Poisson rate that can be negative: make each "
                "term of its sums and products positive, as constraints.positive does"
            )
        if fn.is_normalised and (
            fn.table.min() < 0 or not ((fn.table.sum(-1) - 1).abs() < 1e-5).all()
        ):
            raise CitetopicsError(
                f"site {site.name!r} has a table whose rows are not probabilities: "
                "normalise it, or declare it with constraints.simplex"
            )
        # Torch would count from the end, or run on into the next row.
        for index, size in zip((site.value, *fn.index), fn.table.shape[-1:] + fn.table.shape):  # noqa: B905
            if torch.as_tensor(index).min() < 0 or torch.as_tensor(index).max() >= size:
                raise outside_table(site.name, tuple(fn.table.shape))
    for name, constraint in getattr(fn, "arg_constraints", {}).items():
        value = vars(fn).get(name)  # Those that were given, and not those computed on demand.
        if value is None or constraints.is_dependent(constraint):
            continue
        if not constraint.check(value.nan_to_num(0.5)).all():  # NaN is reported as non-finite.
            if constraint.check(value.nan_to_num(0.5).where(value != 0, 1e-6)).all():
                raise CitetopicsError(
                    f"site {site.name!r} has a {name} of exactly 0, which must be positive: to "
                    "rule a topic out, as Labeled LDA does, use a tiny one such as 1e-6"
                )
            raise CitetopicsError(
                f"site {site.name!r} can get a {name} that is not {constraint}: "
                "give its pyro.param a constraint, or correct its constants"
            )


def _check_shape(role: str, site: Site, shape: torch.Size) -> None:
    batch, plates = shape[: len(shape) - len(site.fn.event_shape)], site.plate_shape
    if not batch.numel() == plates.numel() == torch.broadcast_shapes(batch, plates).numel():
        raise CitetopicsError(
            f"site {site.name!r} in the {role} has batch shape {tuple(batch)} but its plates "
            f"have {tuple(plates)}: put it in the right plate, or use .to_event(1)"
        )


def _check_match(model: Site, guide: Site) -> None:
    if not torch.isclose(model.weight, guide.weight, 1e-12, 0, equal_nan=True).all():
        raise scaled_differently(model.name)
    point = type(unwrap(guide.fn)[0]).__name__ == "Delta"
    if not point and not _covers(model.fn.support, guide.fn.support):
        raise CitetopicsError(
            f"site {model.name!r} has support {model.fn.support} in the model, "
            f"but {guide.fn.support} in the guide: use a guide that stays within the model's"
        )


def _covers(outer: Any, inner: Any) -> bool:
    """And with the same measure: a density on the simplex is not one on the space around it."""

    def describe(support: Any) -> tuple[tuple[bool, bool], Tensor, Tensor]:
        while isinstance(support, constraints.independent):
            support = support.base_constraint
        kind = support.is_discrete, isinstance(support, type(constraints.simplex))
        low, high = (0, 1) if support is constraints.boolean else (-math.inf, math.inf)
        limits = getattr(support, "lower_bound", low), getattr(support, "upper_bound", high)
        return kind, torch.as_tensor(limits[0]), torch.as_tensor(limits[1])

    (kind, low, high), (its_kind, its_low, its_high) = describe(outer), describe(inner)
    return kind == its_kind and bool((low <= its_low).all() and (its_high <= high).all())


@contextmanager
def _naming(site: str) -> Iterator[None]:
    try:
        yield
    except CitetopicsError:
        raise
    except (RuntimeError, IndexError, ValueError) as error:
        raise CitetopicsError(
            f"site {site!r} has a wrong shape or index: {first_line(error)}"
        ) from error
