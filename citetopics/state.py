"""Coordinate ascent one equation at a time."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import pyro
from torch import Tensor

from citetopics.data import Data
from citetopics.errors import CitetopicsError, one_of
from citetopics.inference.entries import Values
from citetopics.inference.isolation import isolated
from citetopics.inference.loop import Run
from citetopics.inference.program import Program
from citetopics.inference.updates import Updates
from citetopics.result import Fit
from citetopics.training import Training

if TYPE_CHECKING:
    from citetopics.model import Model


@dataclass(frozen=True, eq=False, repr=False)
class State:
    """Every parameter of a model and its guide; `Model.init` makes one. `state["phi"]` reads a
    parameter. A state never changes: each method that moves it returns another."""

    model: "Model"
    _program: Program
    _training: Training
    _updates: Updates
    _values: Values

    @property
    def data(self) -> Data:
        """What `model.model` and `model.guide` take."""
        return self._program.data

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
        chosen = chosen or [name for name in self.names if name not in self.model._fixed]
        with isolated():
            return replace(self, _values=self._updates.apply(chosen, self._values))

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
        for name, declared in self._program.declared.items():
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
        with isolated():
            elbo, objective, _ = self._updates.score(self._values)
            values = {name: value.clone() for name, value in self._values.items()}
            return Fit._of(
                self.model,
                self.model._posterior(self._program, values),
                self._training,
                Run(history=[(0, 0.0, elbo, objective)]),
                {"method": "steps", "label": "single steps", "seed": self.data.seed},
                ["updates applied by the caller"],
                self.model._notes(self._program),
            )
