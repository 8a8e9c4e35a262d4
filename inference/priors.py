"""The priors on point estimates. Each file in `models/` names its own in `PRIORS`.

A fit maximises the bound plus their log densities. `preset="paper"` sets their strengths to zero.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from citetopics.data.observed import Observed

#: An unnormalised log density, from a parameter's value, the strengths and the data.
Prior = Callable[[Tensor, "Priors", Observed], Tensor]


@dataclass(frozen=True)
class Priors:
    #: Each parameter's prior; None for `pseudo_count` on every table of probabilities.
    on: Mapping[str, Prior] | None
    pseudo_count: float
    #: In documents' worth of the identity.
    shrinkage: float = 0.0
    estimate_alpha: bool = False

    def log_density(self, values: Mapping[str, Tensor], data: Observed) -> Tensor:
        """Of those of `values` that have a prior."""
        priors = (self.on or {}).items()
        terms = (prior(values[name], self, data) for name, prior in priors if name in values)
        return sum(terms, data.alpha.new_zeros(()))


def pseudo_count(table: Tensor, priors: Priors, data: Observed) -> Tensor:
    """Dirichlet(1 + c) on each row, whose mode adds c to every count. c is 0.01 by default."""
    logs = getattr(table, "logs", None)  # SVI has them already.
    logs = table.clamp_min(torch.finfo(table.dtype).tiny).log() if logs is None else logs
    return priors.pseudo_count * logs.sum()


def pseudo_count_each_way(probability: Tensor, priors: Priors, data: Observed) -> Tensor:
    """Beta(1 + c, 1 + c)."""
    return pseudo_count(probability, priors, data) + pseudo_count(1 - probability, priors, data)


def pseudo_links(eta: Tensor, priors: Priors, data: Observed) -> Tensor:
    """A Beta whose mode adds c links to each block, among absent pairs at the corpus's density."""
    absent = (1 / data.pairs.density - 1) * pseudo_count(1 - eta, priors, data)
    return pseudo_count(eta, priors, data) + absent


def shrinkage(sigma: Tensor, priors: Priors, data: Observed) -> Tensor:
    """-shrinkage KL(N(0, I) || N(0, Sigma)): inverse Wishart in form, with mode the identity."""
    precision = torch.cholesky_inverse(torch.linalg.cholesky(sigma))
    return -priors.shrinkage / 2 * (torch.logdet(sigma) + precision.trace() - len(sigma))
