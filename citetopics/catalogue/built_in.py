"""A model with hand-written updates and compiled twins beside its Pyro functions."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from citetopics.corpus.corpus import Corpus
from citetopics.data import Data
from citetopics.errors import CitetopicsError
from citetopics.inference.cavi.base import HandWritten, Priors
from citetopics.inference.compiled.engine import Engine
from citetopics.inference.entries import Entries, Values
from citetopics.inference.program import Program
from citetopics.inference.team import Team
from citetopics.model import Model, checked_start
from citetopics.posterior import Posterior
from citetopics.sharing import shared_roles
from citetopics.theta import Theta


class ClosedForm(Posterior):
    """Section 4.2.2's predictions, from E[theta] and the point estimates."""

    def __init__(self, program: Program, values: Values, updates: HandWritten) -> None:
        super().__init__(program, {name: value.cpu() for name, value in values.items()})
        self.updates = updates

    def kept(self) -> tuple[list[str], list[str]]:
        return list(self.updates.shared), self._theta_names

    @property
    def _theta_names(self) -> list[str]:
        return ["gamma"] if "gamma" in self.values else ["lambda", "nu2"]

    def theta(self) -> Theta:
        family = "dirichlet" if "gamma" in self.values else "logistic_normal"
        return Theta(family, [self.values[name].numpy() for name in self._theta_names])

    @cached_property
    def _mean(self) -> np.ndarray:
        return self.theta().mean()

    def proportions(self) -> np.ndarray:
        return self._mean[: self.size]

    def cited_proportions(self, targets: np.ndarray) -> np.ndarray:
        """pi_k Omega_kd, normalised. Link-LDA, with no pi, needs them for other ranks' targets."""
        pi = self.values["pi"].numpy() if "pi" in self.values else 1.0
        joint = self.values["omega"].numpy().T[targets]
        joint *= pi
        joint[joint.sum(1) == 0] = pi
        joint /= joint.sum(1, keepdims=True)
        return joint

    def terms(self) -> dict[str, Tensor]:
        missing = [name for name, _ in self.updates.assignments if name not in self.values]
        return self.updates.document_terms(self.updates.apply(missing, self.values))

    def log_words(self, words: Entries) -> Tensor:
        theta = torch.from_numpy(self._mean)
        return (theta[words.doc] * self.values["beta"].T[words.value]).sum(-1).log()

    def link_kind(self) -> str | None:
        return "links" if "omega" in self.values else "pairs" if "eta" in self.values else None

    def link_probabilities(self, citing: np.ndarray, cited: np.ndarray) -> np.ndarray:
        if "omega" in self.values:
            return self._mean[citing] @ self.values["omega"].numpy()[:, cited]
        return self._mean[citing] @ self.values["eta"].numpy() @ self._mean[cited].T


class BuiltIn(Model):
    NAME: ClassVar[str]
    _PLATES: ClassVar[set[str]] = {"documents", "words"}
    _functions: ClassVar[tuple[Callable, Callable]]
    _hand_written: type[HandWritten]
    _uses_context = False
    _closed_form = ClosedForm

    def __init__(
        self,
        num_topics: int,
        *,
        alpha: float = 0.1,
        estimate_alpha: bool = False,
        pseudo_count: float | None = None,
    ) -> None:
        super().__init__(
            *self._functions,
            num_topics,
            alpha=alpha,
            estimate_alpha=estimate_alpha,
            pseudo_count=pseudo_count,
            cited_text="cited_words" in self._PLATES,
            name=self.NAME,
        )

    def __repr__(self) -> str:
        return f"{type(self).__name__}(num_topics={self.num_topics})"

    @property
    def _has_kernels(self) -> bool:
        return True

    def _settings(self) -> dict[str, Any]:
        return super()._settings() | {"built_in": True}

    def _parameters(self, program: Program) -> list[str]:
        return list(self._equations(program.data).start())

    def _plates(self, program: Program) -> set[str]:
        return self._PLATES

    def _shared_roles(self, shard: Corpus, team: Team) -> tuple[Corpus, np.ndarray, np.ndarray]:
        if "pairs" in self._PLATES:  # Each pair would need the other rank's gamma at every sweep.
            return super()._shared_roles(shard, team)
        return shared_roles(shard, team, "links" in self._PLATES, self._cited_text)

    def _priors(self, data: Data) -> Priors:
        return Priors(self.pseudo_count, estimate_alpha=self.estimate_alpha)

    def _updates(self, program: Program) -> HandWritten:
        self._check(program)
        return self._equations(program.data)

    def _equations(self, data: Data) -> HandWritten:
        return self._hand_written(data, self._priors(data))

    def _start(self, program: Program, given: Values) -> Values:
        values, at_random = self._lean_start(program.data, given)
        return self._with_assignments(program.data, values, at_random)

    def _lean_start(self, data: Data, given: Values) -> tuple[Values, bool]:
        """The start without phi and its kin, and whether it is the random one."""
        updates = self._equations(data)
        large = dict(updates.assignments)
        values = {name: make() for name, make in updates.start().items() if name not in large}
        given = checked_start({n: v for n, v in given.items() if n not in large}, values)
        for name in given.keys() & updates.tables:
            if given[name].min() < 0 or not torch.allclose(
                given[name].sum(-1), data.alpha.new_ones(())
            ):
                raise CitetopicsError(f"start[{name!r}] must have rows of probabilities")
        for name in given.keys() & {"gamma", "nu2", "alpha"}:
            if given[name].min() <= 0:
                raise CitetopicsError(f"start[{name!r}] must be positive")
        return values | given, not given

    def _with_assignments(self, data: Data, values: Values, at_random: bool) -> Values:
        """Phi and its kin are uniform at a random start, and otherwise at their optimum."""
        updates = self._equations(data)
        names = [name for name, _ in updates.assignments]
        if at_random:
            return values | {name: updates.start()[name]() for name in names}
        return updates.apply(names, values)

    def _posterior(self, program: Program, values: Values) -> Posterior:
        return self._closed_form(program, values, self._equations(program.data))

    def _infer(self, program: Program, fitted: Values, context: np.ndarray) -> Posterior:
        data, updates = program.data, self._equations(program.data)
        large = dict(updates.assignments)
        own = {
            n: make()
            for n, make in updates.start().items()
            if n in updates.local and n not in large
        }
        values = own | {name: fitted[name] for name in updates.shared}
        if len(context):
            values["gamma"][-len(context) :] = fitted["gamma"][context]
        return self._posterior(program, self._settle(data, updates, values))

    def _settle(self, data: Data, updates: HandWritten, values: Values) -> Values:
        """Iterate the new documents' own updates until each converges."""
        if self._paper:
            names = [name for name, _ in updates.assignments]
            return updates.converge(updates.apply(names, values))
        names = ["beta", "omega", "alpha", "gamma", "lambda", "nu2", "mu", "sigma"]
        engine = Engine(
            data,
            updates.priors,
            {name: values[name] for name in names if name in values},
            "float64",
            torch.get_num_threads(),
        )
        engine.infer()
        return values | engine.documents.export()
