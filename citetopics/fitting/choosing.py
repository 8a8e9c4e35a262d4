"""Settle a model's "auto" settings, on a fifth of the training documents."""

import warnings
from collections.abc import Callable

import numpy as np

from citetopics.corpus.corpus import Corpus
from citetopics.errors import CitetopicsWarning
from citetopics.fitting.defining.model import Model
from citetopics.fitting.using.completion import completion_terms
from citetopics.fitting.using.result import Fit

#: A setting is chosen by completing documents from these shares of their words.
_SHARES = (0.1, 0.5)
#: What `pseudo_count="auto"` chooses among. A tie goes to the first, which is the default.
PSEUDO_COUNTS = (0.01, 0.003, 0.03, 0.1, 0.3, 1.0)


def settled(
    model: Model, corpus: Corpus, seed: int, fitted: Callable[[Model, Corpus], Fit], smooths: bool
) -> Model:
    """The candidate that completes those documents best, after a fit to the others.

    Args:
        smooths: whether the method learns the pseudo-count by itself.
    """
    is_auto = model.pseudo_count == "auto"
    if not (model.candidates() or (is_auto and not smooths)):
        return model
    parts = Corpus(corpus.counts).split(seed, test_share=0.2)
    train, validation = (corpus.take(np.array(part.ids, dtype=np.int64)) for part in parts)

    def score(candidate: Model) -> float:
        if candidate.pseudo_count == "auto":
            candidate = candidate.with_pseudo_count(PSEUDO_COUNTS[0])
        with warnings.catch_warnings():  # The fit itself gives any that matter.
            warnings.simplefilter("ignore", CitetopicsWarning)
            trial = fitted(candidate, train)
        if trial.interrupted:
            raise KeyboardInterrupt
        terms = [completion_terms(trial, validation, share, 0) for share in _SHARES]
        return sum(logs.sum() / max(tokens.sum(), 1) for logs, tokens in terms)

    model = max(model.candidates(), key=score, default=model)
    if is_auto and not smooths:
        model = max(map(model.with_pseudo_count, PSEUDO_COUNTS), key=score)
    return model
