"""The bound as fits proceed."""

from collections.abc import Iterable, Mapping
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from citetopics.errors import CitetopicsError, one_of
from citetopics.explore.plots import COLOURS, axes_or_new
from citetopics.fitting.using.result import Fit

#: One fit, or the same fit from several seeds.
Seeds = Fit | Iterable[Fit]
_COLUMNS = {"seconds": "seconds", "passes": "iteration"}
_DASHES = ("-", "--", "-.", ":")
#: The least gap that is drawn, as a share of the best bound.
_LEAST_GAP = 1e-5


def plot_convergence(
    fits: Fit | Iterable[Seeds] | Mapping[str, Seeds],
    ax: Axes | None = None,
    *,
    x: str = "seconds",
    gap: bool = False,
) -> Axes:
    """The training bound as each fit proceeds, with a dot where it ended. Gibbs fits show
    their log joint instead, and cannot share a plot with the others.

    A line is named by its method, after its key in a dictionary or, if the models differ, after
    its model. An axis that spans a wide range gets a log scale.

    Args:
        fits: a fit, or a list or dictionary of them. In place of any fit in those, a list of fits
            from several seeds is drawn as their median, in a band from the lowest to the highest.
            A seed that has ended keeps its last bound.
        x: "seconds" or "passes" over the corpus.
        gap: draw the distance below the best bound that any of the fits reached, on a log scale.
    """
    named, column = _named(fits), _COLUMNS[one_of("x", x, _COLUMNS)]
    scores = {"log_joint" if fit.elbo is None else "elbo" for _, seeds in named for fit in seeds}
    if len(scores) > 1:
        raise CitetopicsError(
            "a Gibbs fit has a log joint and no bound, so plot it apart from the other methods"
        )
    score = scores.pop()
    quantity = "bound" if score == "elbo" else "log joint"
    best = max(fit.history[score].max() for _, seeds in named for fit in seeds)
    ax, lines, lowest = axes_or_new(ax), [], np.inf
    for number, ((name, seeds), colour) in enumerate(zip(named, cycle(COLOURS))):
        at, bounds = _aligned(seeds, column, score)
        heights = best - bounds if gap else bounds
        middle = np.median(heights, axis=0)
        lowest = min(lowest, middle[middle > _LEAST_GAP * abs(best)].min(initial=np.inf))
        style: dict[str, Any] = {"color": colour, "linestyle": _DASHES[number % len(_DASHES)]}
        label = name.replace("$", r"\$")
        lines += ax.plot(at, middle, marker="o", markevery=[len(at) - 1], label=label, **style)
        if len(seeds) > 1:
            ax.fill_between(at, heights.min(0), heights.max(0), color=colour, alpha=0.2, lw=0)
    _label_x(ax, x)
    ax.set_ylabel(f"gap to the best {quantity} (nats)" if gap else f"training {quantity} (nats)")
    if gap and np.isfinite(lowest):  # A line that reaches the best bound leaves by the bottom.
        ax.set(yscale="log", ylim=(lowest / 2, 1.5 * ax.dataLim.y1))
    ax.yaxis.set_major_formatter("{x:,.10g}")
    ax.grid(alpha=0.25)
    # The names go in afterwards, because a legend drops any that starts with an underscore.
    legend = ax.legend(lines, ["line"] * len(lines), loc="best", fontsize="small", handlelength=3)
    for text, (name, _) in zip(legend.get_texts(), named, strict=True):
        text.set(text=name, parse_math=False)
    return ax


def _aligned(seeds: list[Fit], column: str, score: str) -> tuple[np.ndarray, np.ndarray]:
    """Every point at which all the fits have begun, and each one's bound there."""
    own = [fit.history[column].to_numpy() for fit in seeds]
    at = np.unique(np.concatenate(own))
    at = at[at >= max(points[0] for points in own)]
    pairs = zip(own, seeds, strict=True)
    return at, np.array([np.interp(at, points, fit.history[score]) for points, fit in pairs])


def _label_x(ax: Axes, x: str) -> None:
    earliest, latest = ax.dataLim.intervalx
    if x == "passes" and latest > 30:  # Linear below 1, so that the start is drawn too.
        ax.set_xscale("symlog", linthresh=1, linscale=0.4)
        ax.set_xlim(0, 1.3 * latest)
    elif x == "passes":
        ax.locator_params(axis="x", integer=True)
    elif latest > 30 * earliest:
        ax.set_xscale("log")
    ax.set_xlabel("seconds" if x == "seconds" else "passes over the corpus")
    ax.xaxis.set_major_formatter("{x:g}")


def _named(fits: Any) -> list[tuple[str, list[Fit]]]:
    groups = [
        _listed(seeds) for seeds in _listed(fits.values() if isinstance(fits, Mapping) else fits)
    ]
    if not groups or not all(g and all(isinstance(fit, Fit) for fit in g) for g in groups):
        raise CitetopicsError(
            "plot_convergence takes a fit, a list of fits or a dictionary of them"
        )
    for seeds in groups:
        if len(kinds := {f"{fit.settings['model']} by {fit.label}" for fit in seeds}) > 1:
            mixed = " and ".join(sorted(kinds))
            raise CitetopicsError(f"a band is one method from several seeds, but one has {mixed}")
    names = [seeds[0].settings["model"] for seeds in groups]
    if isinstance(fits, Mapping):
        names = list(fits)
    elif len(set(names)) == 1:
        names = [seeds[0].label for seeds in groups]
    return [(_title(name, seeds), seeds) for name, seeds in zip(names, groups, strict=True)]


def _title(name: str, seeds: list[Fit]) -> str:
    title = name if name == seeds[0].label else f"{name}: {seeds[0].label}"
    return f"{title}, {len(seeds)} fits" if len(seeds) > 1 else title


def _listed(items: Any) -> list:
    return list(items) if isinstance(items, Iterable) else [items]
