"""The Correlated Topic Model, with its prior on Sigma."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from scipy import special
from torch import Tensor

from citetopics.catalogue.built_in import BuiltIn, ClosedForm
from citetopics.data import Data
from citetopics.errors import CitetopicsError, one_of
from citetopics.guides.ctm import ctm as guide
from citetopics.inference.anchor_start import anchor_topics
from citetopics.inference.cavi.base import Priors
from citetopics.inference.cavi.ctm import CTMUpdates
from citetopics.inference.entries import Values
from citetopics.inference.exact.parameters import Declared
from citetopics.inference.factors import logistic_normal
from citetopics.models.ctm import ctm
from citetopics.theta import standard_normals

#: The default prior on Sigma, in documents' worth of the identity.
DEFAULT_STRENGTH = 10.0
#: What `shrinkage="auto"` chooses among.
SHRINKAGES = (0.02, 0.1, 0.25, 0.5, 0.75)


class _Correlated(ClosedForm):
    @cached_property
    def _mean(self) -> np.ndarray:
        """An empty document gets the prior's own mean, which no diagonal Q can match."""
        mean, mu = self.theta().mean(), self.values["mu"].numpy()
        empty = self.data.lengths.numpy() == 0
        if empty.any():
            root = np.linalg.cholesky(self.values["sigma"].numpy())
            mean[empty] = special.softmax(
                mu + standard_normals(8192, len(mu)) @ root.T, axis=1
            ).mean(0)
        return mean


class CTM(BuiltIn):
    """Topic proportions are the softmax of a multivariate normal, so topics can go together.

    Args:
        shrinkage: the identity's share of Sigma in each M-step, from 0 (maximum likelihood, as
            under `preset="paper"`) up to 1. By default the identity counts as ten documents.
            "auto" chooses by document completion on a part of the training corpus.
        mu, sigma: where they start; 0 and the identity by default.
        fix: "mu", "sigma" or both, to keep them there.
        pseudo_count: as for `Model`.
    """

    NAME = "ctm"
    _functions = ctm, guide
    _hand_written = CTMUpdates
    _closed_form = _Correlated
    _OWN_START = "a start from anchor words"

    def __init__(
        self,
        num_topics: int,
        *,
        shrinkage: float | str | None = None,
        mu: Any = None,
        sigma: Any = None,
        fix: Iterable[str] = (),
        pseudo_count: float | None = None,
    ) -> None:
        super().__init__(num_topics, pseudo_count=pseudo_count)
        if isinstance(shrinkage, Real) and 0 <= float(shrinkage) < 1:
            shrinkage = float(shrinkage)
        elif shrinkage not in (None, "auto"):
            raise CitetopicsError(
                f'shrinkage must be "auto" or from 0 to below 1, not {shrinkage!r}'
            )
        self.shrinkage = shrinkage
        self.fix = sorted(
            one_of("fix", name, ["mu", "sigma"])
            for name in ([fix] if isinstance(fix, str) else fix)
        )
        self.mu = None if mu is None else _finite("mu", mu, (self.num_topics,))
        self.sigma = None if sigma is None else _covariance(sigma, self.num_topics)

    @property
    def _held(self) -> frozenset[str]:
        # Estimated from topics that are still alike, Sigma collapses and never recovers.
        return frozenset() if self._paper else frozenset({"mu", "sigma"}) - self._fixed

    @property
    def _fixed(self) -> frozenset[str]:
        return frozenset(self.fix)

    def _candidates(self) -> list["CTM"]:
        if self.shrinkage != "auto":
            return []
        others: dict[str, Any] = {"mu": self.mu, "sigma": self.sigma, "fix": self.fix}
        return [
            CTM(self.num_topics, shrinkage=share, pseudo_count=self._chosen_pseudo_count, **others)
            for share in SHRINKAGES
        ]

    def _settings(self) -> dict[str, Any]:
        given = {
            n: None if a is None else a.tolist()
            for n, a in (("mu", self.mu), ("sigma", self.sigma))
        }
        return super()._settings() | given | {"shrinkage": self.shrinkage, "fix": self.fix}

    def _departures(self) -> list[str]:
        shrunk = "sigma" not in self.fix and (
            self.shrinkage or (self.shrinkage is None and not self._paper)
        )
        return (
            super()._departures()
            + ["sigma shrunk towards the identity"] * bool(shrunk)
            + [f"{name} fixed" for name in self.fix]
        )

    def _priors(self, data: Data) -> Priors:
        if isinstance(self.shrinkage, str):
            raise CitetopicsError('shrinkage="auto" is chosen by fit: here, give it a number')
        if self.shrinkage is None:
            return Priors(self.pseudo_count, 0.0 if self._paper else DEFAULT_STRENGTH)
        return Priors(self.pseudo_count, data.corpus_size * self.shrinkage / (1 - self.shrinkage))

    def _log_prior(self, points: Mapping[str, tuple[Tensor, Declared]], data: Data) -> Tensor:
        sigma = logistic_normal.log_prior(points["sigma"][0], self._priors(data).shrinkage)
        return super()._log_prior(points, data) + sigma

    def _lean_start(self, data: Data, given: Values) -> tuple[Values, bool]:
        values, at_random = super()._lean_start(data, given)
        if at_random:
            topics = values["beta"].cpu().numpy()
            if self._paper:  # Nothing holds Sigma, so the topics must start far apart.
                topics = np.random.default_rng(data.seed).dirichlet(
                    np.ones(data.num_words), len(topics)
                )
            else:
                topics = anchor_topics(data.layout.counts, topics, data.seed, data.layout.team)
            values["beta"], at_random = data.tensor(topics), False
        _covariance(values["sigma"].cpu(), self.num_topics)
        for name in ("mu", "sigma"):
            if getattr(self, name) is not None and (name not in given or name in self.fix):
                values[name] = data.tensor(getattr(self, name))
        return values, at_random


def _finite(name: str, value: Any, shape: tuple[int, ...]) -> np.ndarray:
    try:
        array = np.asarray(value, dtype=np.float64).copy()
    except (TypeError, ValueError):
        array = np.array(np.nan)
    if array.shape != shape or not np.isfinite(array).all():
        raise CitetopicsError(f"{name} must be finite numbers of shape {shape}")
    return array


def _covariance(value: Any, size: int) -> np.ndarray:
    sigma = _finite("sigma", value, (size, size))
    if not np.allclose(sigma, sigma.T) or np.linalg.eigvalsh(sigma)[0] <= 0:
        raise CitetopicsError("sigma must be symmetric and positive definite")
    return (sigma + sigma.T) / 2
