"""Coordinate ascent one equation at a time."""

from dataclasses import dataclass, replace
from typing import Any

import pyro
from torch import Tensor

from citetopics.data import Data
from citetopics.data.entries import Values
from citetopics.data.training import Training
from citetopics.errors import CitetopicsError, one_of
from citetopics.fitting.running.gathering import gathered
from citetopics.fitting.running.problem import Problem
from citetopics.fitting.using.result import Fit
from citetopics.inference.loop import Run
from citetopics.inference.updates import Updates
from citetopics.utils.isolation import isolated


@dataclass(frozen=True, eq=False, repr=False)
class State:
    """Every parameter of a model and its guide; `Model.init` makes one. `state["phi"]` reads a
    parameter. A state never changes: each method that moves it returns another."""

    #: The `Model` that made it.
    model: Any
    _problem: Problem
    _training: Training
    _updates: Updates
    _values: Values

    @property
    def data(self) -> Data:
        """What `model.model` and `model.guide` take."""
        return self._problem.data

    @property
    def names(self) -> tuple[str, ...]:
        """The parameters, in the order in which one sweep updates them."""
        return self._updates.local + self._updates.shared

    def __getitem__(self, name: str) -> Tensor:
        return self._values[one_of("parameter", name, self.names)].clone()

    def __repr__(self) -> str:
        return f"State({self.model.name}: {', '.join(self.names)}; elbo {self.elbo():,.3f})"

    def update(self, *names: str) -> "State":
        """Apply these parameters' equations in turn. With no names, one sweep of them all."""
        chosen = [one_of("parameter", name, self.names) for name in names]
        chosen = chosen or [name for name in self.names if name not in self._problem.spec.fixed]
        with isolated():
            return replace(self, _values=self._updates.apply(chosen, self._values))

    def with_value(self, name: str, value: Tensor) -> "State":
        """The state in which one parameter has another value."""
        return replace(self, _values=self._values | {one_of("parameter", name, self.names): value})

    def elbo(self) -> float:
        """The bound, in total nats."""
        with isolated():
            return self._updates.score(self._values).elbo

    def objective(self) -> float:
        """The bound plus the priors on point estimates; no update lowers it."""
        with isolated():
            return self._updates.score(self._values).objective

    def to_param_store(self) -> None:
        """Write every parameter to Pyro's store, with its constraint."""
        for name, declared in self._problem.program.declared.items():
            declared.store(name, self._values[name])

    def from_param_store(self) -> "State":
        """The state that Pyro's store holds, after steps of your own SVI loop, say."""
        store = pyro.get_param_store()
        for name, value in self._values.items():
            if name not in store or store[name].shape != value.shape:
                raise CitetopicsError(
                    f"Pyro's parameter store has no {name!r} of shape {tuple(value.shape)}: "
                    "call to_param_store() or run the guide and the model on this data first"
                )
        return replace(self, _values={name: store[name].detach().clone() for name in self._values})

    def to_fit(self) -> Fit:
        """A `Fit` with these parameters."""
        with isolated():
            elbo, objective, _ = self._updates.score(self._values)
            values = {name: value.clone() for name, value in self._values.items()}
            return gathered(
                *(self.model, self._problem, values, self._training),
                Run(history=[(0, 0.0, elbo, objective)]),
                {"method": "steps", "label": "single steps", "seed": self.data.seed},
                ["updates applied by the caller"],
            )
