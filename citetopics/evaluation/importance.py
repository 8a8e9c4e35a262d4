"""log p(words) by importance sampling over theta, with the topics summed out of each word."""

import numpy as np
from scipy import linalg, sparse, special

from citetopics.errors import CitetopicsError
from citetopics.evaluation.gamma_mixture import dirichlet_log_weights
from citetopics.fitting.using.result import Fit

_PILOT_DRAWS, _PILOT_ROUNDS = 300, 4
#: Q is too sure of itself to propose from, so a pilot chooses how much of its evidence to keep.
_TEMPERATURES = (1.0, 0.7, 0.5, 0.35, 0.2)
_STUDENT_DEGREES = 12


def log_probabilities(fit: Fit, counts: sparse.csr_array, draws: int, seed: int) -> np.ndarray:
    """For each document: the estimate, its standard error and the effective sample size."""
    if not fit.is_hand_written:
        raise CitetopicsError(
            "importance sampling covers the five built-in models only, as they are written"
        )
    rows = np.zeros((counts.shape[0], 3))
    for document in range(counts.shape[0]):
        span = slice(*counts.indptr[document : document + 2])
        table, times = fit.params["beta"][:, counts.indices[span]], counts.data[span]
        if not len(times) or not table.any(0).all():
            rows[document] = -np.inf if len(times) else 0.0, 0.0, draws
            continue
        generator = np.random.default_rng([seed, document])
        if fit.theta.family == "logistic_normal":
            proposal = _Normal(fit, table, times, generator)
            log_weights = proposal.log_weights(draws, proposal.tuned())[0]
        else:
            alpha = np.full(len(table), fit.params.get("alpha", fit.settings["alpha"]))
            log_weights = dirichlet_log_weights(table, times, alpha, draws, generator)
        rows[document] = _summary(log_weights)
    return rows


def _summary(log_weights: np.ndarray) -> tuple[float, float, float]:
    weights = special.softmax(log_weights)
    effective = 1 / (weights**2).sum()
    error = np.sqrt(max(1 / effective - 1 / len(weights), 0.0))  # By the delta method.
    return special.logsumexp(log_weights) - np.log(len(weights)), error, effective


class _Normal:
    """Student's t about the posterior's mode, with the curvature there."""

    def __init__(
        self, fit: Fit, table: np.ndarray, times: np.ndarray, generator: np.random.Generator
    ) -> None:
        self.table, self.times, self.generator = table, times, generator
        self.mu, self.precision = fit.params["mu"], linalg.inv(fit.params["sigma"])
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

    def log_weights(self, draws: int, temperature: float) -> tuple[np.ndarray, np.ndarray]:
        """And the logits that they weigh."""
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
        words = np.maximum(special.softmax(logits, axis=1) @ self.table, 1e-300)
        return prior - proposal + np.log(words) @ self.times, logits

    def tuned(self) -> float:
        """Adapt on draws that are then thrown away, so the estimate of p stays unbiased."""
        for _ in range(_PILOT_ROUNDS):
            log_weights, draws = self.log_weights(_PILOT_DRAWS, 0.7)
            # Flattened, so that one lucky draw cannot drag the proposal after it.
            power = next(p for p in (1, 0.5, 0.25, 0.1, 0) if _summary(p * log_weights)[2] >= 20)
            self.centre = (self.centre + special.softmax(power * log_weights) @ draws) / 2
        pilots = {t: self.log_weights(_PILOT_DRAWS, t)[0] for t in _TEMPERATURES}
        # Halved, since a small pilot mostly overstates the effective sample size itself.
        return max(pilots, key=lambda t: _summary(pilots[t] / 2)[2])
