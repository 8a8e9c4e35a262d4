"""`fit_recommender`: choose the weights on held-back links, then fit to all of them."""

import math
import sys

import numpy as np
import pandas as pd
from tqdm import tqdm

from citetopics.corpus import graph
from citetopics.corpus.corpus import Corpus
from citetopics.errors import CitetopicsError, warn, whole_number
from citetopics.recommending.dates import known_dates
from citetopics.recommending.ensemble import SIZES, fit_ensemble
from citetopics.recommending.index import Index
from citetopics.recommending.recommender import Recommender
from citetopics.recommending.signals import SIGNALS, blocks
from citetopics.recommending.weights import Contrast, best_weights, contrasts
from citetopics.utils.isolation import limited

_FOLDS = 5
#: Enough to settle the weights. Validating on more would cost documents x documents.
_VALIDATION_DOCUMENTS = 1_000


def fit_recommender(
    corpus: Corpus,
    seed: int = 0,
    *,
    threads: int | None = None,
    progress: bool | None = None,
) -> Recommender:
    """Learn to rank citations from a corpus with links. docs/results/recommender.md has the method.

    Args:
        seed: for the validation folds and the topic models.
        threads: for the kernels, torch and BLAS together. By default, as many as torch has.
        progress: show a bar. By default, only on a terminal.
    """
    if not isinstance(corpus, Corpus):
        raise CitetopicsError(f"fit_recommender takes a Corpus, not a {type(corpus).__name__}")
    seed = whole_number("seed", seed, 0)
    threads = None if threads is None else whole_number("threads", threads)
    corpus, generator = corpus.closed(), np.random.default_rng(seed)
    links = graph.without_self_links(corpus.links_to(corpus.ids))
    if not links.nnz:
        raise CitetopicsError("a recommender learns from links between documents: give some")
    folds = _folds(generator.permutation(np.flatnonzero(np.diff(links.indptr))))
    shown = bool(sys.stderr and sys.stderr.isatty()) if progress is None else progress
    total = len(SIZES) * (len(folds) + 1)
    found: list[Contrast] = []
    with limited(threads), tqdm(total=total, unit="fit", disable=not shown, leave=False) as bar:
        for fold in folds:
            train, validation = corpus.hold_out(fold)
            fits = fit_ensemble(train, seed, bar.update)
            truth = validation.links_to(fits[0].targets)
            dates = known_dates(validation.metadata)
            for block in blocks(Index(train), fits, validation, dates):
                found += contrasts(block, truth, generator)
        weights = pd.Series(best_weights(found), SIGNALS, name="weight")
        fits, index = fit_ensemble(corpus, seed, bar.update, explains=True), Index(corpus)
    if not found:
        warn("too few documents and links to validate on, so the signals keep their usual weights")
    settings = {"model": "recommender", "seed": seed, "validation_links": len(found)}
    return Recommender(weights, settings, fits, index)


def _folds(citing: np.ndarray) -> list[np.ndarray]:
    """Each is small, so that what remains resembles the whole corpus."""
    if len(citing) < 2:
        return []
    used = citing[:_VALIDATION_DOCUMENTS]
    return np.array_split(used, math.ceil(min(_FOLDS, len(used)) * len(used) / len(citing)))
