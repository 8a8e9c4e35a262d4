"""The tables' priors, as the story computes them from its point estimates."""

from collections.abc import Iterable, Mapping

import numpy as np
import pyro.distributions as dist
import torch
from torch import Tensor

from citetopics.data.entries import Values
from citetopics.errors import CitetopicsError
from citetopics.inference.exact.program import Program
from citetopics.inference.gibbs.counts import Counts, places_in
from citetopics.inference.gibbs.tables import DRAWN, LOGITS, POINT, RATES, Table
from citetopics.inference.graph.expressions import PARAMETER, evaluate
from citetopics.inference.graph.tables import covariance_of


def pseudo_count_of(table: str) -> str:
    """Its name among a chain's point estimates."""
    return f"pseudo_count of {table}"


class TablePriors:
    """
    Attributes:
        shapes: for a point estimate's table, how its pseudo-count is spread over a row. The mean
            is 1.
    """

    def __init__(self, program: Program, tables: Mapping[str, Table]) -> None:
        self.program, self.tables = program.without_kernels(), tables
        self.sites = {
            name: program.story.model[name]
            for name, table in tables.items()
            if table.kind in (DRAWN, LOGITS, RATES)
        }
        self._sampled = {*self.sites, *program.story.picked}
        self.shapes = {
            name: np.ones([1] * len(table.shape))
            for name, table in tables.items()
            if table.kind == POINT
        }
        if self.shapes and not program.priors.pseudo_count:
            raise CitetopicsError(
                f"gibbs gives {tables[min(self.shapes)].name!r} a Dirichlet prior of the "
                "pseudo-count, which is 0 here: set pseudo_count on the model"
            )

    def start(self) -> Values:
        count = torch.tensor(self.program.priors.pseudo_count, dtype=torch.float64)
        return {pseudo_count_of(name): count for name in self.shapes}

    def reads(self, name: str) -> set[str]:
        """The parameters of a table's prior."""
        return self.sites[name].reads(PARAMETER) if name in self.sites else set()

    def concentration(self, name: str, values: Values) -> Tensor:
        """With all of the table's axes, but a length of 1 on those along which it is repeated."""
        if name in self.shapes:
            return values[pseudo_count_of(name)] * torch.from_numpy(self.shapes[name])
        table = self.tables[name]
        parts = [_compact(evaluate(part, values)) for part in self.sites[name].arguments.values()]
        prior = (
            torch.stack(torch.broadcast_tensors(*parts[::-1]), -1) if table.is_coin else parts[0]
        )
        return prior.double().reshape(*[1] * (len(table.shape) - prior.dim()), *prior.shape)

    def distribution(self, name: str, values: Values) -> dist.Distribution:
        """Of a table that is drawn between sweeps."""
        site = self.sites[name]
        if self.tables[name].kind == RATES:
            parts = (_compact(evaluate(part, values)).double() for part in site.arguments.values())
            return dist.Gamma(*parts, validate_args=False)
        argument, expression = covariance_of(site)  # type: ignore[misc]
        mean = _compact(evaluate(site.arguments["loc"], values).expand(site.shape)).double()
        spread, size = evaluate(expression, values).double(), site.shape[-1]
        if argument == "scale":
            argument, spread = "scale_tril", spread.reshape(-1)[:size].expand(size).diag()
        return dist.MultivariateNormal(
            mean.expand(-1, size), **{argument: spread}, validate_args=False
        )

    def log_density(
        self,
        names: Iterable[str],
        values: Values,
        counts: Mapping[str, Counts],
        drawn: Mapping[str, np.ndarray],
    ) -> Tensor:
        """Of these tables as they are drawn, or of their counts with the table integrated out."""
        total = torch.zeros((), dtype=torch.float64)
        for name in names:
            if name in drawn:
                total = (
                    total
                    + self.distribution(name, values).log_prob(torch.from_numpy(drawn[name])).sum()
                )
            elif self.tables[name].is_collapsed:
                prior, width = self.concentration(name, values), self.tables[name].shape[-1]
                total = total + _dirichlet_multinomial(prior, width, counts[name])
        return total

    def rest(self, values: Values) -> Tensor:
        """What else the story says of its point estimates, such as a `pyro.factor` on them."""
        program = self.program
        terms = [
            term
            for term in program.graph.remainder
            if term[0] == "model" and term[1] not in self._sampled
        ]
        total = program.bound(values).total(terms) if terms else 0.0
        tables = {table.name for table in self.tables.values() if table.kind == POINT}
        points = {name: values[name] for name in program.point_estimates if name not in tables}
        return total + program.priors.log_density(points, program.data)


def row_sums(prior: Tensor, width: int) -> Tensor:
    return prior.sum(-1, keepdim=True) * (width // prior.shape[-1])


def _dirichlet_multinomial(prior: Tensor, width: int, counts: Counts) -> Tensor:
    places = torch.from_numpy(places_in(tuple(prior.shape), counts.cells))
    flat, sums = prior.reshape(-1), row_sums(prior, width)
    cells = (flat[places] + torch.from_numpy(counts.values)).lgamma() - flat.lgamma()[places]
    return cells.sum() + (sums.lgamma() - (sums + torch.from_numpy(counts.totals)).lgamma()).sum()


def _compact(prior: Tensor) -> Tensor:
    """Without the copies that broadcasting made."""
    return prior[tuple(slice(None if step else 1) for step in prior.stride())]
