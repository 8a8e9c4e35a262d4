"""A proposal for a document's proportions that are the softmax of normal logits."""

import numpy as np
from scipy import linalg, special

from citetopics.evaluation.documents import NormalPrior

_PILOT_DRAWS, _PILOT_ROUNDS = 300, 4
#: Q is too sure of itself to propose from, so a pilot chooses how much of its evidence to keep.
_TEMPERATURES = (1.0, 0.7, 0.5, 0.35, 0.2)
_STUDENT_DEGREES = 12


def effective_size(log_weights: np.ndarray) -> float:
    return 1 / (special.softmax(log_weights) ** 2).sum()


class Student:
    """Student's t about the posterior's mode, with the curvature there.

    `table` is topics x words: the words' probabilities are about theta @ table.
    """

    def __init__(
        self,
        prior: NormalPrior,
        table: np.ndarray,
        times: np.ndarray,
        generator: np.random.Generator,
    ) -> None:
        self.table, self.times, self.generator = table, times, generator
        self.mu, self.precision = prior
        self.centre, length = self.mu.copy(), times.sum()
        for _ in range(50):
            theta = special.softmax(self.centre)
            complete = length * (np.diag(theta) - np.outer(theta, theta))
            topic_counts = theta * ((times / np.maximum(theta @ table, 1e-300)) @ table.T)
            gradient = topic_counts - length * theta - self.precision @ (self.centre - self.mu)
            step = np.linalg.solve(self.precision + complete, gradient)
            self.centre += step / max(1.0, np.abs(step).max())
        phi = theta[:, None] * table / (theta @ table)
        values, vectors = np.linalg.eigh(complete - np.diag(phi @ times) + (phi * times) @ phi.T)
        self.information = (vectors * values.clip(0)) @ vectors.T
        self.temperature = self._tuned()

    def draw(self, number: int) -> tuple[list[np.ndarray], np.ndarray]:
        """Theta, and the log of prior over proposal."""
        logits, log_ratio = self._logits(number, self.temperature)
        return [special.softmax(logits, axis=1)], log_ratio

    def _logits(self, draws: int, temperature: float) -> tuple[np.ndarray, np.ndarray]:
        size, degrees = len(self.mu), _STUDENT_DEGREES + len(self.mu)
        root = np.linalg.cholesky(self.precision + temperature * self.information)
        noise = self.generator.normal(size=(draws, size))
        noise /= np.sqrt(self.generator.chisquare(degrees, (draws, 1)) / degrees)
        logits = self.centre + linalg.solve_triangular(root, noise.T, lower=True, trans="T").T
        proposal = (
            special.gammaln((degrees + size) / 2)
            - special.gammaln(degrees / 2)
            - size / 2 * np.log(degrees * np.pi)
            + np.log(np.diag(root)).sum()
            - (degrees + size) / 2 * np.log1p((noise**2).sum(1) / degrees)
        )
        distance = (((logits - self.mu) @ self.precision) * (logits - self.mu)).sum(1)
        prior = (np.linalg.slogdet(self.precision / (2 * np.pi))[1] - distance) / 2
        return logits, prior - proposal

    def _pilot(self, temperature: float) -> tuple[np.ndarray, np.ndarray]:
        """Log weights, and the logits that they weigh."""
        logits, log_ratio = self._logits(_PILOT_DRAWS, temperature)
        words = np.maximum(special.softmax(logits, axis=1) @ self.table, 1e-300)
        return log_ratio + np.log(words) @ self.times, logits

    def _tuned(self) -> float:
        """Adapt on draws that are then thrown away, so the estimate of p stays unbiased."""
        for _ in range(_PILOT_ROUNDS):
            log_weights, draws = self._pilot(0.7)
            # Flattened, so that one lucky draw cannot drag the proposal after it.
            power = next(p for p in (1, 0.5, 0.25, 0.1, 0) if effective_size(p * log_weights) >= 20)
            self.centre = (self.centre + special.softmax(power * log_weights) @ draws) / 2
        pilots = {t: self._pilot(t)[0] for t in _TEMPERATURES}
        # Halved, since a small pilot mostly overstates the effective sample size itself.
        return max(pilots, key=lambda t: effective_size(pilots[t] / 2))
