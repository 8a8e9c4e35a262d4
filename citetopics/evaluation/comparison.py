"""`compare`: several fits on the same held-out documents, with paired standard errors."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from citetopics.corpus.corpus import Corpus
from citetopics.errors import CitetopicsError, warn
from citetopics.evaluation.held_out import evaluate, summarise
from citetopics.evaluation.ranker import Ranker
from citetopics.result import Fit

_PAIRED = ("bound", "completion", "link_prediction", "rkl", "log_probability")


def compare(
    fits: Mapping[str, Fit] | Iterable[Fit],
    test: Corpus,
    *,
    observed_share: float = 0.5,
    importance_samples: int = 0,
    seed: int = 0,
) -> pd.DataFrame:
    """A row of `evaluate`'s measures for each fit, and how each differs from the first fit.

    `<measure>_difference` is in the measure's own units, and `<measure>_difference_error` is its
    standard error over documents. A new latent variable loosens the bound, so judge between
    models by `completion` and `link_prediction`, which are likelihoods.
    """
    named = dict(fits) if isinstance(fits, Mapping) else _named(fits)
    if not named:
        raise CitetopicsError("compare needs at least one fit")
    documents = {
        name: evaluate(
            fit,
            test,
            observed_share=observed_share,
            importance_samples=importance_samples,
            seed=seed,
            by_document=True,
        )
        for name, fit in named.items()
    }
    first, rows = next(iter(documents.values())), {}
    for name, table in documents.items():
        fit = named[name]
        if any(
            c in table and c in first and not table[c].equals(first[c]) for c in ("tokens", "links")
        ):
            warn(
                f"{name!r} knows other words or targets than the first fit, so their totals differ"
            )
        row = {
            "method": fit.label,
            "training_bound": getattr(fit, "elbo", np.nan),
            **summarise(table),
        }
        # Bounds on the probability of different observations have no meaningful difference.
        same_events = _events(fit, table) == _events(next(iter(named.values())), first)
        for measure in _PAIRED:
            if measure in table and measure in first and (measure != "bound" or same_events):
                difference = (table[measure] - first[measure]).dropna()
                scale = 1 if measure == "rkl" else len(difference)  # RKL is a mean; the rest, sums.
                with np.errstate(invalid="ignore"):
                    row[f"{measure}_difference"] = difference.mean() * scale
                    row[f"{measure}_difference_error"] = difference.sem() * scale
        rows[name] = row
    return pd.DataFrame.from_dict(rows, orient="index")


def _events(fit: Fit, table: pd.DataFrame) -> tuple[str | None, set[str]]:
    return fit.settings.get("links"), {name for name in table if name.endswith("_bound")}


def _named(fits: Iterable[Fit]) -> dict[str, Fit]:
    listed = list(fits) if isinstance(fits, Iterable) else [None]
    if not all(isinstance(fit, Fit | Ranker) for fit in listed):
        raise CitetopicsError("compare takes a list of fits, or a dictionary of them by name")
    names = [fit.settings["model"] for fit in listed]
    unique = [n if names.count(n) == 1 else f"{n} #{i + 1}" for i, n in enumerate(names)]
    return dict(zip(unique, listed, strict=True))
