"""Plots of fits. Each takes the axes to draw on, or makes them, and returns them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from citetopics.errors import CitetopicsError

#: Okabe and Ito's colour-blind-safe palette, less the yellow that is faint on white.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_PANELS = {
    "perplexity": "held-out perplexity (lower is better)",
    "coherence": "NPMI coherence (higher is better)",
    "exclusivity": "exclusivity (higher is better)",
}


def plot_topic_choice(table: pd.DataFrame, axes: Sequence[Axes] | None = None) -> list[Axes]:
    """Perplexity, coherence and exclusivity against the number of topics, on three axes.

    The bars are one standard error of the difference from the best perplexity.
    """
    if not isinstance(table, pd.DataFrame) or not {*_PANELS, "perplexity_error"} <= set(table):
        raise CitetopicsError("plot_topic_choice takes the table that choose_topics returns")
    if axes is None:
        axes = list(new_figure((11, 3.5)).subplots(1, len(_PANELS)))
    panels = list(np.ravel(np.array(axes, dtype=object)))
    if len(panels) != len(_PANELS):
        raise CitetopicsError(f"plot_topic_choice draws on three axes, not {len(panels)}")
    # A table that has been through a CSV file has the numbers as a column.
    sizes = np.asarray(table.get("num_topics", table.index))
    for ax, (name, label) in zip(panels, _PANELS.items(), strict=True):
        errors = table.get(f"{name}_error")
        ax.errorbar(sizes, table[name].to_numpy(), errors, color=COLOURS[0], marker="o", capsize=3)
        ax.set(xscale="log", xlabel="topics", ylabel=label)
        labelled = sizes[:: -(-len(sizes) // 8)]
        ax.set_xticks(labelled, [str(size) for size in labelled])
        ax.set_xticks([], minor=True)
        ax.grid(alpha=0.25)
    return panels


def new_figure(size: tuple[float, float] | None = None) -> Figure:
    from matplotlib import pyplot  # It is slow to load, and the commands bring their own figures.

    return pyplot.figure(figsize=size, layout="constrained")


def axes_or_new(ax: Axes | None, size: tuple[float, float] | None = None) -> Axes:
    return new_figure(size).add_subplot() if ax is None else ax
