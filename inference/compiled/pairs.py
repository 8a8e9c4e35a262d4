"""The pairs of a blockmodel, in time linear in the links."""

import numpy as np
import torch
from torch import Tensor

from citetopics.data.entries import Values
from citetopics.inference import priors
from citetopics.inference.cavi.factors import pair_blocks
from citetopics.inference.cavi.factors.multinomial import safe_log
from citetopics.inference.cavi.pairwise_linear import LinearPairwiseUpdates
from citetopics.inference.compiled.kernels.pair_blocks import normalise
from citetopics.inference.compiled.local import LocalDirichlet
from citetopics.inference.compiled.part import Part
from citetopics.inference.exact.program import Program
from citetopics.inference.graph.structure import PairFactor

_ROWS_AT_ONCE = 10_000


class PairBlocks(Part):
    """Updates the lambdas in place, and hands their topic counts to theta as offsets."""

    def __init__(
        self, factor: PairFactor, theta: LocalDirichlet, program: Program, values: Values
    ) -> None:
        self.factor, self.theta, self.program, self.values = factor, theta, program, values
        self.pairs = pairs = program.data.pairs
        self.lambdas = [torch.tensor(values[name].numpy()).contiguous() for name in factor.lambdas]
        own, ones = np.arange(pairs.num_documents), np.ones(pairs.num_links)
        self._owners = [np.append(side.numpy(), own) for side in (pairs.citing, pairs.cited)]
        self._absent = pairs.absent_as_citing, pairs.absent_as_cited
        self._numbers = [np.append(ones, absent.numpy()) for absent in self._absent]
        self.offsets = theta.offsets = np.zeros_like(theta.first)
        self._count()

    @property
    def eta(self) -> Tensor:
        return self.values[self.factor.eta]

    def _count(self) -> None:
        offsets, self.entropy = torch.from_numpy(self.offsets).zero_(), 0.0
        for lam, owners, numbers in zip(self.lambdas, self._owners, self._numbers, strict=True):
            for rows in torch.arange(len(lam)).split(_ROWS_AT_ONCE):
                number = torch.from_numpy(numbers)[rows, None]
                offsets.index_add_(0, torch.from_numpy(owners)[rows], number * lam[rows])
                self.entropy -= (number * torch.xlogy(lam[rows], lam[rows])).sum().item()
        self._count_blocks()

    def spread(self) -> None:
        """Start each lambda at its document's E[theta]."""
        theta = self.theta.first / self.theta.first.sum(1, keepdims=True)
        for lam, owners in zip(self.lambdas, self._owners, strict=True):
            lam.copy_(torch.from_numpy(theta[owners]))
        self._count()

    def visit(self) -> None:
        """Equation 2, on the citing side and then the cited."""
        log_theta = self.theta.logs()
        self.offsets[:] = 0.0
        self.entropy = self._side(0, self.eta, log_theta) + self._side(1, self.eta.T, log_theta)
        self._count_blocks()

    def _side(self, side: int, eta: Tensor, log_theta: np.ndarray) -> float:
        links, lam, other = self.pairs.num_links, self.lambdas[side], self.lambdas[1 - side]
        total = self.pairs.sum_over_citing if side else self.pairs.sum_over_cited
        mean = total(other[links:]).div_(self._absent[side].clamp_min(1))
        torch.mm(other[:links], safe_log(eta).T, out=lam[:links])
        torch.mm(mean, safe_log(1 - eta).T, out=lam[links:])
        owners, numbers = self._owners[side], self._numbers[side]
        return normalise(lam.numpy(), owners, numbers, log_theta, self.offsets)

    def _count_blocks(self) -> None:
        links, (citing, cited) = self.pairs.num_links, self.lambdas
        absent = citing[links:].T @ self.pairs.sum_over_cited(cited[links:])
        self.counts = torch.stack([absent, citing[:links].T @ cited[:links]])

    def maximise(self) -> None:
        """Equation 5. Eta's prior adds so many links, among so many pairs."""
        prior, count = (self.program.priors.on or {}).get(self.factor.eta), 0.0
        shares = {priors.pseudo_links: self.pairs.density, priors.pseudo_count_each_way: 0.5}
        if prior:
            count = self.program.priors.pseudo_count
        density = shares.get(prior, 1.0 if count else self.pairs.density)  # type: ignore[arg-type]
        self.values[self.factor.eta] = pair_blocks.update_eta(self.counts, count, density)

    def bound(self) -> float:
        """Without the E[log theta] terms, which theta counts through its offsets."""
        likelihood = self.counts * safe_log(torch.stack([1 - self.eta, self.eta]))
        return self.entropy + likelihood.sum().item()

    def by_document(self) -> np.ndarray:
        """The pairs' whole part of the bound, credited to their citing documents."""
        values = dict(zip(("lambda_citing", "lambda_cited"), self.lambdas, strict=True))
        values |= {"gamma": torch.from_numpy(self.theta.first), "eta": self.eta}
        updates = LinearPairwiseUpdates(self.program.data, self.program.priors)
        return updates.link_bounds(values).numpy()

    def state(self) -> dict[str, np.ndarray]:
        return {n: lam.numpy() for n, lam in zip(self.factor.lambdas, self.lambdas, strict=True)}

    def restored(self) -> None:
        self._count()
