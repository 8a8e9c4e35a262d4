"""Learn the priors' point estimates between sweeps, from the state of a chain: stochastic EM."""

from collections.abc import Collection, Mapping

import numpy as np
import torch
from scipy import optimize, special
from torch import Tensor
from torch.distributions import constraints, transform_to

from citetopics.data.entries import Values
from citetopics.inference.cavi.factors.dirichlet import ALPHA_RANGE
from citetopics.inference.gibbs.counts import Counts, places_in, summed_to
from citetopics.inference.gibbs.priors import TablePriors, pseudo_count_of, row_sums
from citetopics.inference.gibbs.tables import DRAWN, POINT
from citetopics.inference.graph.expressions import PARAMETER

_FIXED_POINT_STEPS, _GRADIENT_STEPS = 3, 10
#: A learned pseudo-count starts high and falls slowly. A small one ties each rare word to its first
#: topic, and the chain then takes several times as long to find good topics.
FIRST_PSEUDO_COUNT, _SLOWEST_FALL = 0.2, 0.9


class Estimates:
    """
    Attributes:
        concentrations: those that are one table's concentration and nothing else, by its name.
            Minka's fixed point finds them.
        others: the rest, which take L-BFGS steps on the log joint.
    """

    def __init__(
        self, priors: TablePriors, fixed: Collection[str], smoothed: Collection[str]
    ) -> None:
        """`smoothed` are the tables whose pseudo-count is learned."""
        self.priors, program = priors, priors.program
        tables = {table.name for table in priors.tables.values() if table.kind == POINT}
        held = set().union(*(site.holds for site in program.story.model.values()))
        names = [n for n in program.declared if n in held and n not in {*tables, *fixed}]
        own = {table: self._plain(table) for table in priors.sites}
        self.concentrations = {table: name for table, name in own.items() if name and name in names}
        self.others = [name for name in names if name not in self.concentrations.values()]
        self.smoothed = list(smoothed)
        self.concentrations |= {table: pseudo_count_of(table) for table in smoothed}

    @property
    def names(self) -> list[str]:
        return [*self.concentrations.values(), *self.others]

    def _plain(self, table: str) -> str | None:
        program, site = self.priors.program, self.priors.sites[table]
        if self.priors.tables[table].kind != DRAWN or "concentration" not in site.arguments:
            return None
        name = site.arguments["concentration"].unexpanded.leaf(PARAMETER)
        readers = [s for s in program.story.model.values() if name in s.reads(PARAMETER)]
        if not name or readers != [site] or name in (program.priors.on or {}):
            return None
        return name if program.declared[name].constraint is constraints.positive else None

    def improved(
        self, values: Values, counts: Mapping[str, Counts], drawn: Mapping[str, np.ndarray]
    ) -> Values:
        values = dict(values)
        for table, name in self.concentrations.items():
            least = _SLOWEST_FALL * values[name] * (table in self.smoothed)
            for _ in range(_FIXED_POINT_STEPS):
                values[name] = self._fixed_point(table, values, counts[table]).maximum(least)
                if (values[name] == least).all():
                    break
        return values | self._ascended(values, counts, drawn) if self.others else values

    def start(self) -> Values:
        first = torch.tensor(FIRST_PSEUDO_COUNT, dtype=torch.float64)
        return {pseudo_count_of(table): first for table in self.smoothed}

    def is_falling(self, table: str, values: Values, counts: Counts) -> bool:
        """Whether a learned pseudo-count is still on its way down."""
        least = _SLOWEST_FALL * values[pseudo_count_of(table)]
        return bool(self._fixed_point(table, values, counts) < least)

    def _fixed_point(self, table: str, values: Values, counts: Counts) -> Tensor:
        """Minka (2000), equation 55, summed over the cells that share a parameter."""
        estimate, shape = values[self.concentrations[table]], self.priors.tables[table].shape
        prior = self.priors.concentration(table, values)
        sums, each = row_sums(prior, shape[-1]).numpy(), prior.numpy()
        places = places_in(each.shape, counts.cells)
        cells = special.digamma(each.ravel()[places] + counts.values)
        cells -= special.digamma(each).ravel()[places]
        rows = special.digamma(sums + counts.totals) - special.digamma(sums)
        gained = prior * torch.from_numpy(summed_to(each.shape, counts.cells, cells))
        lost = (
            prior * torch.from_numpy(rows).sum_to_size(sums.shape) * (shape[-1] // each.shape[-1])
        )
        gained, lost = (part.sum_to_size(estimate.shape) for part in (gained, lost))
        return (estimate * gained / lost).where(lost > 0, estimate).clamp(*ALPHA_RANGE)

    def objective(
        self, values: Values, counts: Mapping[str, Counts], drawn: Mapping[str, np.ndarray]
    ) -> Tensor:
        """The terms of the log joint that hold a point estimate or a drawn table."""
        priors = self.priors
        tables = [name for name in priors.sites if priors.reads(name) or name in drawn]
        return priors.log_density(tables, values, counts, drawn) + priors.rest(values)

    def _ascended(
        self, values: Values, counts: Mapping[str, Counts], drawn: Mapping[str, np.ndarray]
    ) -> Values:
        declared = {name: self.priors.program.declared[name] for name in self.others}
        free = {name: declared[name].unconstrained(values[name]).double() for name in declared}

        def constrained(flat: Tensor) -> Values:
            parts = zip(free.items(), flat.split([x.numel() for x in free.values()]), strict=True)
            return {
                name: transform_to(declared[name].constraint)(part.reshape(like.shape))
                for (name, like), part in parts
            }

        def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
            flat = torch.tensor(point, requires_grad=True)
            with torch.enable_grad():
                try:
                    total = -self.objective(values | constrained(flat), counts, drawn)
                except (torch.linalg.LinAlgError, ValueError):  # A trial step went too far.
                    return np.inf, np.zeros_like(point)
                return total.item(), torch.autograd.grad(total, flat)[0].numpy()

        start = torch.cat([part.reshape(-1) for part in free.values()]).numpy()
        options = {"maxiter": _GRADIENT_STEPS}
        best = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options=options)
        return constrained(torch.from_numpy(best.x)) if np.isfinite(best.fun) else {}
