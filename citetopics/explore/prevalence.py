"""Each topic's prevalence against a year, a number or a category, with intervals."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from citetopics.corpus.graph import row_blocks
from citetopics.errors import CitetopicsError, share, warn
from citetopics.explore import covariates
from citetopics.fitting.using.result import Fit, require_fit
from citetopics.fitting.using.topic_words import Names
from citetopics.inference.theta import standard_normals

_DRAWS, _CELLS = 128, 2**21


class _Estimate(NamedTuple):
    #: Values x topics.
    mean: np.ndarray
    variance: np.ndarray
    #: Values x 1: the number of documents whose plain mean would be as precise.
    documents: np.ndarray
    #: For each topic, the variance of one document's share about the estimate.
    scatter: np.ndarray


def effects(
    fit: Fit, column: str, *, kind: str | None = None, level: float = 0.95, names: Names = None
) -> pd.DataFrame:
    """Regress each topic's share of a document on a column of the metadata.

    The error adds the posterior's uncertainty about each document's proportions to that of
    sampling the documents, as `estimateEffect` in R's stm does. It takes the topics as given.
    Documents without words, or without a value, are left out.

    A column holds numbers if most of its values are numbers. A refusal or warning names the cell.

    - `NA`, `n/a`, `null`, `-`, `unknown` and the like are missing among numbers or dates, and are a
      category among categories. Other text among numbers, such as `<5`, is refused.
    - `1,234.5`, `1.234,5`, `1 234`, `12%` and `$40` are read in the one notation that fits every
      cell. Two notations or units are refused.
    - Where both notations fit, `1.020` beside `980` is in thousands, and three decimals after a
      point throughout are decimals. Both warn, and any other such column is refused.
    - A code such as 9999 or -99, far from every other value, is missing, with a warning.
    - So are 0, a year outside 1000 to 2200, and a lone 1900 or 1970-01-01 among modern years. That
      holds wherever the library reads a date.

    Args:
        kind: "category" for a mean at each value, "linear" for a line, or "spline" for a smooth
            curve. By default a spline for numbers and dates, and categories for all else. A spline
            has up to five knots, is a line below 30 documents, and gives a mean of its own to a
            value that over a quarter of the documents share.
        level: of the intervals.
        names: what to call topics, by number.

    Returns:
        For each `topic`, with its `label`, and each `value`: the `documents` nearest to it, the
        `prevalence`, its standard `error`, and the interval from `low` to `high`. A line also
        has its `slope` for each unit of the column, with `slope_error`.
    """
    require_fit(fit)
    level, labels = share("level", level), fit.topic_labels(names)
    values, kind = covariates.read(fit.metadata, column, kind)
    # Of a document's two rows in a bipartite corpus, the first stands for it.
    used = ~pd.Index(fit.training.original_numbers).duplicated()
    for known, lack in ((fit.training.lengths > 0, "words"), (values.notna().to_numpy(), column)):
        if lost := np.count_nonzero(used & ~known):
            warn(f"{lost:,} documents have no {lack}, and are left out of the effects")
        used &= known
    values, mean, spread = values[used], fit.proportions.to_numpy()[used], _variances(fit)[used]
    if values.nunique() < 2 or len(values) < 3:
        raise CitetopicsError(f"effects need three documents, and two values of {column!r}")
    slopes = {}
    if kind == "category":
        codes, grid = covariates.categories(values, column)
        found = _group_means(codes, mean, spread)
    else:
        numbers = values.to_numpy(np.float64)
        grid, basis = (covariates.line if kind == "linear" else covariates.spline)(numbers)
        codes = np.searchsorted((grid[1:] + grid[:-1]) / 2, numbers)
        found = _regression(basis(numbers), basis(grid), mean, spread)
        if kind == "linear":
            rise = np.diff(basis(grid[[0, -1]]), axis=0) / np.ptp(grid)
            slope = _regression(basis(numbers), rise, mean, spread)
            slopes = {"slope": slope.mean, "slope_error": np.sqrt(slope.variance)}
    low, high = _interval(found, mean, level)
    columns = {
        "documents": np.bincount(codes, minlength=len(grid))[:, None],
        "prevalence": found.mean.clip(0, 1),
        "error": np.sqrt(found.variance),
        "low": low,
        "high": high,
    } | slopes
    topic, place = np.indices((fit.num_topics, len(grid))).reshape(2, -1)
    table = pd.DataFrame({"topic": topic, "label": np.array(labels)[topic], "value": grid[place]})
    for name, cells in columns.items():
        table[name] = np.broadcast_to(cells, found.mean.shape)[place, topic]
    table.attrs = {"column": column, "kind": kind}
    return table


def _variances(fit: Fit) -> np.ndarray:
    """Var[theta_dk] under the posterior. Proportions that are not those of a theta in the bound
    get that of a Dirichlet with as many words."""
    mean = fit.proportions.to_numpy()
    variances = mean * (1 - mean) / (fit.training.lengths[:, None] + 1)
    if fit.left_out is not None:
        return variances
    rows, parameters = fit.training.rows, fit.theta.parameters
    if fit.theta.family == "dirichlet":
        variances[rows] = (mean * (1 - mean))[rows] / (parameters[0].sum(1, keepdims=True) + 1)
    elif fit.theta.family == "logistic_normal":
        noise = standard_normals(_DRAWS, fit.num_topics)
        for block in row_blocks(len(rows), noise.size, _CELLS):
            logits = parameters[0][block, None] + np.sqrt(parameters[1][block, None]) * noise
            variances[rows[block]] = special.softmax(logits, axis=-1).var(1)
    return variances


def _regression(
    design: np.ndarray, at: np.ndarray, mean: np.ndarray, spread: np.ndarray
) -> _Estimate:
    """Least squares, with the variance that drawing each theta and refitting would converge to.

    By Rubin's rules the posterior's `spread` counts twice: within each draw's fit, and between.
    A share varies most where it is large, so the sampling part is a sandwich (HC3).
    """
    inverse = np.linalg.pinv(design)
    coefficients, leverage = inverse @ mean, (design * inverse.T).sum(1)[:, None]
    residuals, squares = mean - design @ coefficients, (at @ inverse) ** 2
    variance = squares @ ((residuals / (1 - leverage).clip(1e-6)) ** 2 + 2 * spread)
    scatter = (residuals**2).sum(0) / max(len(mean) - design.shape[1], 1) + 2 * spread.mean(0)
    return _Estimate(at @ coefficients, variance, 1 / squares.sum(1, keepdims=True), scatter)


def _group_means(codes: np.ndarray, mean: np.ndarray, spread: np.ndarray) -> _Estimate:
    """The same for categories. One with a single document borrows the others' scatter."""
    groups, sizes = pd.DataFrame(mean).groupby(codes), np.bincount(codes)[:, None]
    means = groups.mean().to_numpy()
    scatter = ((mean - means[codes]) ** 2).sum(0) / (len(mean) - len(means)) + 2 * spread.mean(0)
    within = (groups.var() + 2 * pd.DataFrame(spread).groupby(codes).mean()).to_numpy()
    return _Estimate(means, np.where(sizes > 1, within, scatter) / sizes, sizes, scatter)


def _interval(found: _Estimate, shares: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
    """Wilson's, for as many coin tosses as would give the same variance.

    Most documents have almost none of a topic, so a few of them may show no variance at all. A
    document therefore counts for no more tosses than one does over the whole corpus.
    """
    centre, z = found.mean.clip(1e-9, 1 - 1e-9), special.ndtri((1 + level) / 2)
    tosses_each = 1 + (shares * (1 - shares)).mean(0) / found.scatter.clip(1e-30)
    most = found.documents * tosses_each
    tosses = np.minimum(centre * (1 - centre) / found.variance.clip(1e-30), most)
    # At an estimate near 0 or 1 that ratio tends to no tosses, but a document is worth one.
    tosses = np.maximum(tosses, found.documents)
    middle = (tosses * centre + z**2 / 2) / (tosses + z**2)
    margin = z * np.sqrt(tosses * centre * (1 - centre) + z**2 / 4) / (tosses + z**2)
    mean = found.mean.clip(0, 1)
    return (middle - margin).clip(0, mean), (middle + margin).clip(mean, 1)
