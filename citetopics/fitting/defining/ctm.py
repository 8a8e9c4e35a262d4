"""The Correlated Topic Model, with its prior on Sigma."""

import copy
from collections.abc import Iterable
from dataclasses import replace
from numbers import Real
from typing import Any, Self

import numpy as np

from citetopics.data import Data
from citetopics.data.entries import Values
from citetopics.errors import CitetopicsError, one_of
from citetopics.fitting.defining.built_in import BuiltIn
from citetopics.fitting.specification import Record, Specification, WarmUp
from citetopics.guides.ctm import ctm as guide
from citetopics.inference.anchor_start import anchor_topics
from citetopics.inference.cavi.ctm import CTMUpdates
from citetopics.models.ctm import PRIORS, ctm

#: The default prior on Sigma, in documents' worth of the identity.
DEFAULT_STRENGTH = 10.0
#: What `shrinkage="auto"` chooses among.
SHRINKAGES = (0.02, 0.1, 0.25, 0.5, 0.75)


class CTM(BuiltIn):
    """Topic proportions are the softmax of a multivariate normal, so topics can go together.

    Args:
        shrinkage: the identity's share of Sigma in each M-step, from 0 (maximum likelihood, as
            under `preset="paper"`) up to 1. By default the identity counts as ten documents.
            "auto" chooses by document completion on a part of the training corpus.
        mu, sigma: where they start; 0 and the identity by default.
        fix: "mu", "sigma" or both, to keep them there.
        warm_up: whether `start="random"` first moves the topics towards anchor words. By default
            yes, except under `preset="paper"`.
        pseudo_count: as for `Model`.
    """

    RECORD = Record("ctm", ctm, guide, PRIORS, CTMUpdates)

    def __init__(
        self,
        num_topics: int,
        *,
        shrinkage: float | str | None = None,
        mu: Any = None,
        sigma: Any = None,
        fix: Iterable[str] = (),
        warm_up: bool | None = None,
        pseudo_count: float | str | None = None,
    ) -> None:
        super().__init__(num_topics, pseudo_count=pseudo_count)
        if isinstance(shrinkage, Real) and 0 <= float(shrinkage) < 1:
            shrinkage = float(shrinkage)
        elif shrinkage not in (None, "auto"):
            raise CitetopicsError(
                f'shrinkage must be "auto" or from 0 to below 1, not {shrinkage!r}'
            )
        self.shrinkage: float | str | None = shrinkage
        self.fix = sorted(
            one_of("fix", name, ["mu", "sigma"])
            for name in ([fix] if isinstance(fix, str) else fix)
        )
        self.warm_up = None if warm_up is None else bool(warm_up)
        self.mu = None if mu is None else _finite("mu", mu, (self.num_topics,))
        self.sigma = None if sigma is None else _covariance(sigma, self.num_topics)

    def candidates(self) -> list[Self]:
        models = [copy.copy(self) for _ in SHRINKAGES if self.shrinkage == "auto"]
        for model, share in zip(models, SHRINKAGES, strict=False):
            model.shrinkage = share
        return models

    def specification(self) -> Specification:
        spec, fixed = super().specification(), frozenset(self.fix)
        initial = {n: a for n, a in (("mu", self.mu), ("sigma", self.sigma)) if a is not None}
        given = {"mu": None, "sigma": None} | {name: a.tolist() for name, a in initial.items()}
        given |= {name: getattr(self, name) for name in ("shrinkage", "fix", "warm_up")}
        warm = not self.paper if self.warm_up is None else self.warm_up
        shrunk = not self.paper if self.shrinkage is None else self.shrinkage
        shrunk_text = (
            ["sigma shrunk towards the identity"] if shrunk and "sigma" not in fixed else []
        )
        return replace(
            spec,
            settings=spec.settings | given,
            departures=spec.departures + shrunk_text + [f"{name} fixed" for name in self.fix],
            # Estimated from topics that are still alike, Sigma collapses and never recovers.
            held=frozenset(() if self.paper else ("mu", "sigma")) - fixed,
            fixed=fixed,
            initial=initial,
            warm_ups={"random": _ANCHORS if warm else _FAR_APART} if warm or self.paper else {},
            shrinkage=self._strength,
        )

    def _strength(self, data: Data) -> float:
        if isinstance(self.shrinkage, str):
            raise CitetopicsError('shrinkage="auto" is chosen by fit: here, give it a number')
        if self.shrinkage is None:
            return 0.0 if self.paper else DEFAULT_STRENGTH
        return data.corpus_size * self.shrinkage / (1 - self.shrinkage)


def _towards_anchors(updates: CTMUpdates, _: object) -> Values:
    data, topics = updates.data, updates.start()["beta"]().cpu().numpy()
    topics = anchor_topics(data.layout.counts, topics, data.seed, data.layout.group)
    return {"beta": data.tensor(topics)}


def _far_apart(updates: CTMUpdates, _: object) -> Values:
    """Under the preset nothing holds Sigma, so the topics must not start alike."""
    data = updates.data
    generator = np.random.default_rng(data.seed)
    return {"beta": data.tensor(generator.dirichlet(np.ones(data.num_words), data.num_topics))}


_ANCHORS, _FAR_APART = WarmUp(_towards_anchors, "a start from anchor words"), WarmUp(_far_apart)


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
