"""Where the factors of a derived guide start."""

from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from citetopics.data import Data

#: Shared normal sites start at least this sure, or their noise would swamp the topics.
_SHARED_VARIANCE = 0.01
#: A cell whose prior is below this share of the mean is meant to stay empty.
_RULED_OUT = 1e-4


class SitePrior(NamedTuple):
    """A continuous latent site as the model has it."""

    #: Its distribution under any `to_event`, and the support of that.
    fn: Any
    support: Any
    #: Of a draw.
    shape: torch.Size
    #: The corpus's plate that it is in, and that plate's dimension counted from the front.
    plate: str | None
    axis: int


def concentration(prior: SitePrior, data: Data) -> Tensor:
    """The prior, plus a document's words spread as the prior has them, or plus starting topics."""
    base = getattr(prior.fn, "concentration", data.alpha.new_ones(())).expand(prior.shape)
    if _is_topics(prior, data):
        topics = data.start.topics(data.num_words)()
        if base.shape == topics.shape and (base != base[0]).any():
            # A prior that tells the topics apart, as seed words do, gets those that suit it.
            suits = ((base - base.amin(0)) @ topics.log().T).detach().cpu()
            topics = topics[linear_sum_assignment(suits, maximize=True)[1]]
        topics = topics.expand(base.shape)
        if base.dim() > 2:  # Such as each sentiment's topics, which would otherwise stay alike.
            # A prior that tells those apart must lead, since the counts' topics may cut across it.
            is_led, noise = (base != base[:1]).any(), _noise(base.shape, data)
            topics = topics.mean(-2, True) * (noise / 10).exp() if is_led else topics * noise.exp()
        is_ruled_out = base < _RULED_OUT * base.mean()
        return base + data.num_words * topics.where(~is_ruled_out, 0.0)
    if prior.plate != "documents":
        return base + 1
    rows = base.movedim(prior.axis, 0)
    words = data.lengths.clamp_min(1) / rows.flatten(1).sum(1)
    return (rows * (1 + words).reshape(-1, *[1] * (rows.dim() - 1))).movedim(0, prior.axis)


def gamma(prior: SitePrior, data: Data) -> tuple[Tensor | float, Tensor | float]:
    """A shape and a rate. Topics, either way round, are the starting ones at the prior's scale."""
    size, fn = (data.num_topics, data.num_words), prior.fn
    if prior.plate or prior.shape not in (size, size[::-1]) or not hasattr(fn, "rate"):
        return 10.0, 10.0
    topics, shape = data.start.topics(data.num_words)(), getattr(fn, "concentration", 1.0)
    topics = topics if prior.shape == size else topics.T
    return shape + data.num_words * topics, fn.rate * (shape + 1) / shape


def mean(prior: SitePrior, data: Data) -> Tensor | float:
    if _is_topics(prior, data) and len(prior.shape) == 2:
        return (data.num_words * data.start.topics(data.num_words)()).log()
    loc = getattr(prior.fn, "loc", 0.0)
    if not prior.plate and prior.shape[:1] == (data.num_topics,):  # Or they would stay alike.
        return loc + variance(prior).sqrt() * _noise(prior.shape, data)
    return loc


def _noise(shape: torch.Size, data: Data) -> Tensor:
    return data.tensor(np.random.default_rng(data.seed).standard_normal(tuple(shape)))


def variance(prior: SitePrior) -> Tensor:
    spread = torch.as_tensor(getattr(prior.fn, "scale", 1.0))
    return (spread**2).clamp_max(1.0 if prior.plate else _SHARED_VARIANCE)


def _is_topics(prior: SitePrior, data: Data) -> bool:
    return not prior.plate and prior.shape[-2:] == (data.num_topics, data.num_words)
