"""`compare`: several fits on the same held-out documents, with paired standard errors."""

from collections.abc import Iterable, Mapping
from functools import partial

import numpy as np
import pandas as pd

from citetopics.corpus.corpus import Corpus
from citetopics.errors import CitetopicsError, warn
from citetopics.evaluation.held_out import evaluate, summarise
from citetopics.evaluation.ranking import Ranker
from citetopics.fitting.using.result import Fit

_OF_TEXT = ("completion", "completion_without_copy", "log_probability")
_OF_LINKS = ("link_prediction", "rkl")
_PAIRED = ("bound", *_OF_TEXT, *_OF_LINKS)
_Judged = tuple[str, Fit, pd.DataFrame]


def compare(
    fits: Mapping[str, Fit] | Iterable[Fit],
    test: Corpus,
    *,
    observed_share: float = 0.5,
    importance_samples: int = 0,
    seed: int = 0,
    ranked_documents: int | None = None,
) -> pd.DataFrame:
    """A row of `evaluate`'s measures for each fit, and how they differ.

    Each measure's difference is from the first fit that has the measure.
    `<measure>_difference` is in the measure's own units, and `<measure>_difference_error` is its
    standard error over documents. A new latent variable loosens the bound, so judge between
    models by likelihoods: `link_prediction`, and `completion_without_copy`, which leaves out the
    documents whose text is in training too.
    """
    named = dict(fits) if isinstance(fits, Mapping) else _named(fits)
    if not named:
        raise CitetopicsError("compare needs at least one fit")
    judge = partial(
        evaluate,
        observed_share=observed_share,
        importance_samples=importance_samples,
        seed=seed,
        ranked_documents=ranked_documents,
    )
    documents = {name: judge(fit, test, by_document=True) for name, fit in named.items()}
    for table in documents.values():
        if "completion" in table:
            table["completion_without_copy"] = table.completion.where(~table.has_copy)
    rows = {}
    for name, table in documents.items():
        fit = named[name]
        row = {"method": fit.label, "training_bound": getattr(fit, "elbo", np.nan)}
        row |= summarise(table)
        firsts = {m: next(n for n in named if m in documents[n]) for m in _PAIRED if m in table}
        unlike = {
            first: _incomparable((name, fit, table), (first, named[first], documents[first]))
            for first in dict.fromkeys(firsts.values())
        }
        for measure, first in firsts.items():
            if measure not in unlike[first]:
                row |= _paired(measure, table[measure], documents[first][measure])
        if impossible := [measure for measure in _PAIRED if row.get(measure) == -np.inf]:
            warn(
                f"{name!r} gives a held-out word or link no probability, so its {impossible[0]} "
                "is minus infinity and has no finite difference: fit with a pseudo_count"
            )
        rows[name] = row
    return pd.DataFrame.from_dict(rows, orient="index")


def _paired(measure: str, values: pd.Series, baseline: pd.Series) -> dict[str, float]:
    """NaN marks a document that the measure leaves out. One that is impossible stays in."""
    measured = values.notna() & baseline.notna()
    difference = (values - baseline)[measured]
    scale = 1 if measure == "rkl" else len(difference)  # RKL is a mean; the rest are sums.
    if measure == "link_prediction":  # A sample of the documents stands for them all.
        scale = len(values)
    with np.errstate(invalid="ignore"):
        return {
            f"{measure}_difference": difference.mean(skipna=False) * scale,
            f"{measure}_difference_error": difference.sem(skipna=False) * scale,
        }


def _incomparable(judged: _Judged, baseline: _Judged) -> set[str]:
    """Probabilities of different observations, and ranks among different targets."""
    (name, fit, table), (first_name, first_fit, first) = judged, baseline
    unlike = set() if _events(fit, table) == _events(first_fit, first) else {"bound"}
    if not table.tokens.equals(first.tokens):
        warn(f"{name!r} knows other words than {first_name!r}, so their text is not compared")
        unlike |= {"bound", *_OF_TEXT}
    if "rkl" in table and "rkl" in first and set(fit.targets) != set(first_fit.targets):
        warn(f"{name!r} has other targets than {first_name!r}, so their links are not compared")
        unlike |= {"bound", *_OF_LINKS}
    return unlike


def _events(fit: Fit, table: pd.DataFrame) -> tuple[str | None, set[str]]:
    return fit.settings.get("links"), {name for name in table if name.endswith("_bound")}


def _named(fits: Iterable[Fit]) -> dict[str, Fit]:
    listed = list(fits) if isinstance(fits, Iterable) else [None]
    if not all(isinstance(fit, Fit | Ranker) for fit in listed):
        raise CitetopicsError("compare takes a list of fits, or a dictionary of them by name")
    names = [fit.settings["model"] for fit in listed]
    unique = [n if names.count(n) == 1 else f"{n} #{i + 1}" for i, n in enumerate(names)]
    return dict(zip(unique, listed, strict=True))
