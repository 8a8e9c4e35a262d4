"""`compare`: several fits on the same held-out documents, with paired standard errors."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from citetopics.corpus.corpus import Corpus
from citetopics.errors import CitetopicsError, warn
from citetopics.evaluation.held_out import NO_NEW_TEXT, held_out, judged, text_columns
from citetopics.evaluation.ranking import Ranker
from citetopics.fitting.using.result import Fit

#: One fit, or the same fit from several seeds.
Seeds = Fit | Iterable[Fit]
_OF_TEXT = ("completion", "log_probability")
_OF_LINKS = ("link_prediction", "rkl")
_PAIRED = ("bound", *_OF_TEXT, *_OF_LINKS)
_TAKES = "compare takes a list of fits, or a dictionary of them by name"


def compare(
    fits: Mapping[str, Seeds] | Iterable[Seeds],
    test: Corpus,
    *,
    observed_share: float = 0.5,
    importance_samples: int = 0,
    seed: int = 0,
    ranked_documents: int | None = None,
) -> pd.DataFrame:
    """The first row of `evaluate` for each fit, and how they differ.

    Each measure's difference is from the first fit that has the measure.
    `<measure>_difference` is in the measure's own units, and `<measure>_difference_error` is its
    standard error over documents. A new latent variable loosens the bound, so judge between
    models by likelihoods: `completion` and `link_prediction`. A text that any of the fits was
    trained on is scored for none of them.

    In place of any fit, give a list of fits from several seeds. Its row is their mean, and its
    errors include their variation.
    """
    options = observed_share, importance_samples, seed, ranked_documents
    entries = [
        _Entry(name, seeds, [judged(fit, test, *options) for fit in seeds])
        for name, seeds in _named(fits).items()
    ]
    tables = [table for entry in entries for table in entry.tables]
    copied = np.any([table.has_copy for table in tables], axis=0)
    for table in tables:
        table["has_copy"] = copied
    if copied.all() and any("completion" in table for table in tables):
        warn(NO_NEW_TEXT)
    for entry in entries:
        entry.check_seeds()
    rows = {entry.name: entry.summary() | _differences(entry, entries) for entry in entries}
    result = pd.DataFrame.from_dict(rows, orient="index")
    for name in result.filter(regex="^completion($|_difference)"):
        result[name.replace("completion", "completion_without_copy")] = result[name]
    return result


@dataclass(frozen=True, eq=False)
class _Entry:
    """A row of the comparison: its fits, and each one's measures by document."""

    name: str
    fits: list[Fit]
    tables: list[pd.DataFrame]

    def check_seeds(self) -> None:
        for (one, first), (other, second) in combinations(
            zip(self.fits, self.tables, strict=True), 2
        ):
            if one.settings.get("seed") == other.settings.get("seed") and first.equals(second):
                warn(f"{self.name!r} has the same fit twice, so its errors are too small")
                return

    def summary(self) -> dict[str, Any]:
        mean = self.tables[0].copy()
        for name in mean.select_dtypes("float"):
            mean[name] = np.mean([table[name] for table in self.tables], axis=0)
        bounds = np.array([getattr(fit, "elbo", None) for fit in self.fits], dtype=float)
        row = {"method": self.fits[0].label, "seeds": len(self.fits)}
        row |= {"training_bound": bounds.mean(), **held_out(mean)}
        if len(self.fits) > 1:
            each = pd.DataFrame(map(held_out, self.tables)).assign(training_bound=bounds)
            shown = each.filter(["training_bound", "perplexity", "rkl"])
            with np.errstate(invalid="ignore"):
                row |= {f"{name}_deviation": column.std() for name, column in shown.items()}
        if impossible := [measure for measure in _PAIRED if row.get(measure) == -np.inf]:
            warn(
                f"{self.name!r} gives a held-out word or link no probability, so its "
                f"{impossible[0]} is minus infinity and has no finite difference: fit with a "
                "pseudo_count"
            )
        return row

    def values(self, measure: str) -> np.ndarray:
        """Seeds x the documents that count."""
        counted = ~self.tables[0].has_copy | (measure not in text_columns(self.tables[0]))
        return np.array([table[measure][counted] for table in self.tables])


def _differences(entry: _Entry, entries: list[_Entry]) -> dict[str, float]:
    measures = (measure for measure in _PAIRED if measure in entry.tables[0])
    baselines = {m: next(other for other in entries if m in other.tables[0]) for m in measures}
    unlike = {first: _incomparable(entry, first) for first in dict.fromkeys(baselines.values())}
    row: dict[str, float] = {}
    for measure, first in baselines.items():
        if measure not in unlike[first]:
            names = f"{measure}_difference", f"{measure}_difference_error"
            row |= dict(zip(names, _paired(measure, entry, first), strict=True))
    return row


def _paired(measure: str, entry: _Entry, baseline: _Entry) -> tuple[float, float]:
    """NaN marks a document that the measure leaves out. One that is impossible stays in."""
    ours, theirs = entry.values(measure), baseline.values(measure)
    measured = ~np.isnan(np.vstack([ours, theirs])).any(0)
    scale = 1 if measure == "rkl" else measured.sum()  # RKL is a mean; the rest are sums.
    if measure == "link_prediction":  # A sample of the documents stands for them all.
        scale = len(measured)
    ours, theirs = ours[:, measured], theirs[:, measured]
    with np.errstate(invalid="ignore"):
        difference = pd.Series(ours.mean(0) - theirs.mean(0))
        variance = difference.sem(skipna=False) ** 2
        if entry is not baseline and np.isfinite(variance):
            variance += _seed_variance(ours) + _seed_variance(theirs)
        return difference.mean(skipna=False) * scale, np.sqrt(variance) * scale


def _seed_variance(values: np.ndarray) -> float:
    """What the seeds add to the variance of the mean of a table of seeds x documents.

    This is the seeds' component in a two-way analysis of variance. What a seed does to one document
    and not to the others is in the documents' variance already, so it is taken out here.
    """
    seeds, documents = values.shape
    if seeds < 2:
        return 0.0
    means = values.mean(1)
    residuals = values - values.mean(0) - means[:, None] + means.mean()
    interaction = (residuals**2).sum() / ((seeds - 1) * (documents - 1))
    return max(means.var(ddof=1) - interaction / documents, 0.0) / seeds


def _incomparable(entry: _Entry, baseline: _Entry) -> set[str]:
    """Probabilities of different observations, and ranks among different targets."""
    name, table, first = entry.name, entry.tables[0], baseline.tables[0]
    unlike = set() if _events(entry) == _events(baseline) else {"bound"}
    if not table.tokens.equals(first.tokens):
        warn(f"{name!r} knows other words than {baseline.name!r}, so their text is not compared")
        unlike |= {"bound", *_OF_TEXT}
    ranked = "rkl" in table and "rkl" in first
    if ranked and set(entry.fits[0].targets) != set(baseline.fits[0].targets):
        warn(f"{name!r} has other targets than {baseline.name!r}, so their links are not compared")
        unlike |= {"bound", *_OF_LINKS}
    return unlike


def _events(entry: _Entry) -> tuple[str | None, set[str]]:
    terms = {name for name in entry.tables[0] if name.endswith("_bound")}
    return entry.fits[0].settings.get("links"), terms


def _named(fits: Mapping[str, Seeds] | Iterable[Seeds]) -> dict[str, list[Fit]]:
    if not isinstance(fits, Iterable):
        raise CitetopicsError(_TAKES)
    groups = [_seeds(each) for each in (fits.values() if isinstance(fits, Mapping) else fits)]
    if not groups:
        raise CitetopicsError("compare needs at least one fit")
    if isinstance(fits, Mapping):
        return dict(zip(fits, groups, strict=True))
    names = [seeds[0].settings["model"] for seeds in groups]
    unique = [n if names.count(n) == 1 else f"{n} #{i + 1}" for i, n in enumerate(names)]
    return dict(zip(unique, groups, strict=True))


def _seeds(entry: Any) -> list[Fit]:
    seeds = list(entry) if isinstance(entry, Iterable) else [entry]
    if not seeds or not all(isinstance(fit, Fit | Ranker) for fit in seeds):
        raise CitetopicsError(f"{_TAKES}, with a list in place of any that has several seeds")
    kinds = {_kind(fit) for fit in seeds}
    if len(kinds) > 1:
        mixed = " and ".join(sorted(kinds))
        raise CitetopicsError(f"a list is one fit from several seeds, but one has {mixed}")
    first = seeds[0].training
    for other in (fit.training for fit in seeds[1:]):
        same = np.array_equal(first.fingerprints, other.fingerprints)
        if not same or first.target_ids != other.target_ids:
            raise CitetopicsError(
                "a list is one fit from several seeds, but one has fits of different corpora: "
                "keep the split's seed, and vary only the fit's"
            )
    return seeds


def _kind(fit: Fit) -> str:
    topics = f" with {fit.num_topics} topics" if isinstance(fit, Fit) else ""
    return f"{fit.settings['model']}{topics} by {fit.label}"
