"""A model and guide's `pyro.param` statements."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import pyro
import torch
from torch import Tensor
from torch.distributions import constraints, transform_to

from citetopics.data.start import Filled
from citetopics.errors import CitetopicsError
from citetopics.inference.graph.networks import MODULE_MARK
from citetopics.inference.graph.tracing import (
    Parameters,
    Site,
    replay,
    trace,
    values_of,
)
from citetopics.utils.isolation import isolated

# A probability of zero has no unconstrained value; exp(-700) is the nearest that has.
_LARGEST_LOG = 700.0


@dataclass(frozen=True)
class Declared:
    start: Tensor
    constraint: constraints.Constraint
    in_model: bool

    @property
    def is_table(self) -> bool:
        return isinstance(self.constraint, type(constraints.simplex))

    @property
    def is_probability(self) -> bool:
        return self.constraint is constraints.unit_interval

    def allows(self, value: Tensor) -> bool:
        """Whether a value meets the constraint, or lies on its lower edge."""
        meets = self.constraint.check(value)
        return bool(
            meets.all() or (meets | self.constraint.check(value + 1e-12 * (1 + value.abs()))).all()
        )

    def unconstrained(self, value: Tensor) -> Tensor:
        lower = getattr(self.constraint, "lower_bound", None)
        value = value if lower is None else value.maximum(torch.as_tensor(lower).to(value))
        raw = transform_to(self.constraint).inv(value.detach())
        return raw.nan_to_num(neginf=-_LARGEST_LOG, posinf=_LARGEST_LOG).contiguous()

    def perturbed(self) -> Tensor:
        """A random value: at a symmetric start, such as a uniform table, faults cancel."""
        # Away from a floor, where a Dirichlet's draws would underflow.
        floored = isinstance(self.constraint, constraints.greater_than)
        raw = self.unconstrained(self.start).clamp_min(0.0 if floored else -20.0)
        square = self.constraint.event_dim == 2  # Keep a covariance well conditioned.
        noise = torch.randn_like(raw) * (0.5 / raw.shape[-1] ** 0.5 if square else 0.5)
        return transform_to(self.constraint)(raw + noise)

    def negative(self) -> Tensor:
        """Below zero if nothing forbids it, which shows up a forgotten constraint."""
        return -1 - self.start.abs() if self.constraint is constraints.real else self.start

    def store(self, name: str, value: Tensor) -> Tensor:
        """Put a value in Pyro's parameter store, in place of any other, and return its leaf."""
        raw = self.unconstrained(value).requires_grad_()
        state = {"params": {name: raw}, "constraints": {name: self.constraint}}
        if name in pyro.get_param_store():
            del pyro.get_param_store()[name]
        pyro.get_param_store().set_state(state)
        return raw


class Declarations(Parameters):
    """Notes each parameter, and answers with its initial value. Pyro's store is not touched."""

    def __init__(self) -> None:
        super().__init__({})
        self.found: dict[str, Declared] = {}
        self.in_model = False

    def _pyro_param(self, msg: dict) -> None:
        name, arguments = msg["name"], msg["args"]
        if name not in self.found:
            if len(arguments) > 1:
                start = _initial(arguments[1])
                constraint = msg["kwargs"].get("constraint", constraints.real)
            elif name in (store := pyro.get_param_store()):
                start, constraint = store[name], store.get_state()["constraints"][name]
            else:
                raise CitetopicsError(
                    f"parameter {name!r} has no initial value where it is first used; "
                    "the guide runs before the model"
                )
            self.found[name] = Declared(self.first_use(name, start), constraint, self.in_model)
        else:
            first = self.found[name]
            if len(arguments) > 1:
                _check_same(name, first.start, arguments[1])
            self.found[name] = Declared(first.start, first.constraint, self.in_model)
        self.values = {name: self.answer(name)}
        super()._pyro_param(msg)

    def first_use(self, name: str, start: Tensor) -> Tensor:
        return start.detach().double().clone() if MODULE_MARK in name else start.detach()

    def answer(self, name: str) -> Tensor:
        return self.found[name].start


def _initial(start: Tensor | Callable[[], Tensor]) -> Tensor:
    if isinstance(start, Filled):
        return start.view()
    return torch.as_tensor(start() if callable(start) else start)


def _check_same(name: str, first: Tensor, start: Tensor | Callable[[], Tensor]) -> None:
    """Pyro would ignore the second start, and hand back the first parameter."""
    with isolated():
        again = _initial(start)
    if again.shape != first.shape:
        raise CitetopicsError(
            f"parameter {name!r} is declared twice with different shapes: the model and the guide "
            "share their names, so give each parameter its own"
        )


def feasible(site: Site) -> Tensor:
    """A value in a site's support that takes no memory, and no time to draw."""
    fn = site.fn
    if fn.has_enumerate_support:
        return fn.enumerate_support(expand=False)[0].expand(fn.shape())
    if fn.support.is_discrete or type(fn).__name__ == "Delta":
        return fn.sample()
    limits = transform_to(fn.support)
    return limits(torch.zeros(limits.inverse_shape(fn.event_shape))).expand(fn.shape())


def declarations(model: Callable, guide: Callable, arguments: tuple) -> dict[str, Declared]:
    """Every parameter in the order of first use, the guide's first."""
    seen = Declarations()
    seen.expects_modules = True
    with isolated(), torch.no_grad(), seen:
        sites = trace(guide, arguments, feasible)
        seen.in_model = True
        replay(model, arguments, values_of(sites))
    return seen.found


def perturbed(declared: Mapping[str, Declared]) -> dict[str, Tensor]:
    return {name: parameter.perturbed() for name, parameter in declared.items()}
