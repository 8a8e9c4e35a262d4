"""The sites that only their own document reads. The kernel updates them in place.

Their priors' point estimates, alpha, mu and Sigma, follow from sums over the documents.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping

import numpy as np
import pyro.distributions as dist
import torch
from torch import Tensor

from citetopics.data.entries import Values
from citetopics.inference.cavi.factors import dirichlet, logistic_normal
from citetopics.inference.compiled.kernels import pair_blocks
from citetopics.inference.compiled.kernels.records import LOCAL, filled
from citetopics.inference.compiled.part import Part
from citetopics.inference.compiled.shared import (
    as_parameters,
    concentration_of,
    distinct_rows,
    normalisers,
    prior_of,
)
from citetopics.inference.compiled.table import padded
from citetopics.inference.exact.program import Program
from citetopics.inference.graph.expressions import evaluate
from citetopics.inference.graph.tables import covariance_of

_ROWS_AT_ONCE = 10_000


class Local(Part, ABC):
    """`first` is gamma or lambda, with a row for each document."""

    first: np.ndarray
    prior: np.ndarray
    #: The work space that the kernel needs for it.
    scratch = 0

    def __init__(self, name: str, program: Program) -> None:
        self.site, self.table = program.story.model[name], program.graph.tables[name]
        self.names, self.estimates = self.table.parameters, dict(self.table.prior)
        self.program, self.group = program, program.data.layout.group

    @property
    def cells(self) -> int:
        return self.first[0].size

    def record(self, start: int, scratch: int) -> tuple:
        size, step = self.first.shape[-1], self.cells * (len(self.prior) > 1)
        shape = {"rows": self.cells // size, "size": size, "start": start, "scratch": scratch}
        return filled(
            LOCAL, first=self.first, prior=self.prior, prior_step=step, **shape, **self.fields()
        )

    @abstractmethod
    def fields(self) -> dict:
        """The rest of its record."""

    @abstractmethod
    def set_prior(self, values: Values) -> float:
        """Returns what a new prior adds to the bounds that the kernel summed under the old."""

    @abstractmethod
    def maximise(self, values: Values, names: Collection[str]) -> float:
        """Update these of its prior's estimates, in `values`. Returns as `set_prior` does."""


class LocalDirichlet(Local):
    def __init__(self, name: str, program: Program, values: Values) -> None:
        super().__init__(name, program)
        self.first = concentration_of([values[n] for n in self.names]).numpy().copy(order="C")
        #: The topic counts of its pairs, if it has any.
        self.offsets: np.ndarray | int = 0
        self._take_prior(values)

    def fields(self) -> dict:
        return {"offsets": self.offsets, "constant": -self.normalisers / len(self.first)}

    def logs(self, documents: slice = slice(None)) -> np.ndarray:
        """E[log theta]."""
        gamma = self.first[documents]
        logs = np.empty_like(gamma)
        pair_blocks.expected_log_theta(*(x.reshape(-1, x.shape[-1]) for x in (gamma, logs)))
        return logs

    def _blocks(self) -> list[slice]:
        return [slice(n, n + _ROWS_AT_ONCE) for n in range(0, len(self.first), _ROWS_AT_ONCE)]

    def _take_prior(self, values: Values) -> None:
        prior = prior_of(self.site, values)
        self.prior, self.normalisers = distinct_rows(prior), normalisers(prior)

    def set_prior(self, values: Values) -> float:
        old = self.prior
        self._take_prior(values)
        change = np.broadcast_to(self.prior - old, self.first.shape)
        return sum((change[rows] * self.logs(rows)).sum() for rows in self._blocks())

    def maximise(self, values: Values, names: Collection[str]) -> float:
        name = self.estimates.get("concentration", "")
        if name not in names:
            return 0.0
        old, sums = self.prior[0], sum(self.logs(rows).sum(0) for rows in self._blocks())
        totals = self.group.total(np.append(sums, len(self.first)))
        mean = torch.from_numpy(totals[:-1] / totals[-1])
        values[name] = dirichlet.update_alpha(mean, symmetric=values[name].dim() == 0)
        self._take_prior(values)
        return (self.prior[0] - old) @ sums

    def bound(self) -> float:
        return -self.normalisers

    def state(self) -> dict[str, np.ndarray]:
        return as_parameters(self.names, self.first)


class LocalNormal(Local):
    """The logits of a document's proportions, as in the CTM."""

    def __init__(self, name: str, program: Program, values: Values) -> None:
        super().__init__(name, program)
        #: The guide may have the standard deviations, where the kernel has their squares.
        self.power = 1 if program.graph.blocks[self.names[0]].squared else 2
        self.first = values[self.names[0]].numpy().copy(order="C")
        self.second = np.ascontiguousarray(values[self.names[1]].numpy() ** self.power)
        self.width = self.cells + -self.cells % 8
        self.scratch = (self.cells + 6) * self.width
        self.set_prior(values)

    def fields(self) -> dict:
        return {"second": self.second, "precision": self._padded, "constant": self.constant}

    def set_prior(self, values: Values) -> float:
        self.prior = distinct_rows(
            evaluate(self.site.arguments["loc"], values).expand(self.site.shape)
        )
        name, expression = covariance_of(self.site)  # type: ignore[misc]
        spread, zeros = evaluate(expression, values).detach(), torch.zeros(self.cells).double()
        if name == "scale":
            self.precision = (spread.reshape(-1)[: self.cells] + zeros).pow(-2).diag()
        elif name == "covariance_matrix":
            self.precision = logistic_normal.precision_of(spread)
        else:
            self.precision = dist.MultivariateNormal(zeros, **{name: spread}).precision_matrix
        self._padded = padded(self.precision.numpy(), self.width)
        self.constant = (self.precision.logdet().item() + self.cells) / 2
        return 0.0

    def _scatter(self) -> np.ndarray:
        total, means = np.diag(self.second.sum(0)), np.broadcast_to(self.prior, self.first.shape)
        for low in range(0, len(self.first), _ROWS_AT_ONCE):
            centred = self.first[low : low + _ROWS_AT_ONCE] - means[low : low + _ROWS_AT_ONCE]
            total += centred.T @ centred
        return total

    def maximise(self, values: Values, names: Collection[str]) -> float:
        size = self.program.data.corpus_size
        if (mu := self.estimates.get("loc", "")) in names:
            self.prior = self.group.total(self.first.sum(0))[None] / size
            values[mu] = torch.from_numpy(self.prior[0])
        if (sigma := self.estimates.get("covariance_matrix", "")) in names:
            priors = self.program.priors
            strength = priors.shrinkage * (sigma in (priors.on or {}))
            scatter: Tensor = torch.from_numpy(self.group.total(self._scatter()))
            values[sigma] = logistic_normal.update_sigma(scatter, size, strength)
            self.set_prior(values)
        return 0.0

    def bound(self) -> float:
        return (
            len(self.first) * self.constant - (self.precision.numpy() * self._scatter()).sum() / 2
        )

    def state(self) -> dict[str, np.ndarray]:
        spread = self.second if self.power == 1 else np.sqrt(self.second)
        return dict(zip(self.names, (self.first, spread), strict=True))

    def restore(self, saved: Mapping[str, np.ndarray]) -> None:
        self.first[...], self.second[...] = saved[self.names[0]], saved[self.names[1]] ** self.power
