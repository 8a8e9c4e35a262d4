"""The posterior over documents' topic proportions, whichever family it has."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from citetopics.errors import CitetopicsError

_DRAWS = 256
_CELLS, _WIDE = 2**18, 1000


@dataclass(frozen=True)
class Theta:
    """`parameters` are (D, K) arrays: gamma for "dirichlet", lambda and nu2 for "logistic_normal",
    and the proportions themselves for "point". A model that has no theta has "none"."""

    family: str
    parameters: list[np.ndarray]

    def take(self, rows: np.ndarray | slice) -> "Theta":
        return Theta(self.family, [part[rows] for part in self.parameters])

    def mean(self) -> np.ndarray:
        """E[theta]."""
        if self.family == "none":
            raise CitetopicsError(
                "the model does not say what a document's topic proportions are: "
                'name them with pyro.deterministic("theta", ...), a row for each document'
            )
        if self.family == "logistic_normal":
            return self._softmax_moment(1.0)
        return self.parameters[0] / self.parameters[0].sum(1, keepdims=True)

    def mean_root(self) -> np.ndarray:
        """E[sqrt(theta)], which the expected Hellinger distance needs."""
        if self.family == "logistic_normal":
            return self._softmax_moment(0.5)
        if self.family != "dirichlet":
            return np.sqrt(self.mean())
        gamma = self.parameters[0]
        return special.poch(gamma, 0.5) / special.poch(gamma.sum(1, keepdims=True), 0.5)

    def _softmax_moment(self, power: float) -> np.ndarray:
        """Every document shares one set of draws, so none depends on its neighbours."""
        lam, nu2 = self.parameters
        if lam.shape[1] > _WIDE:  # A sum over so many cells hardly varies.
            return special.softmax(lam + nu2 / 2, axis=1) ** power
        noise = standard_normals(_DRAWS, lam.shape[1])
        moment, size = np.empty_like(lam), max(1, _CELLS // noise.size)
        for start in range(0, len(lam), size):
            rows = slice(start, start + size)
            theta = special.softmax(lam[rows, None] + np.sqrt(nu2[rows, None]) * noise, axis=-1)
            moment[rows] = (theta**power).mean(1)
        return moment


def standard_normals(draws: int, size: int) -> np.ndarray:
    """Fixed, evenly spread draws in opposite pairs. (draws, size)."""
    from scipy.stats import qmc  # It takes half a second to import, and most fits never need it.

    half = special.ndtri(qmc.Sobol(size, seed=0).random(draws // 2).clip(1e-9, 1 - 1e-9))
    return np.vstack([half, -half])
