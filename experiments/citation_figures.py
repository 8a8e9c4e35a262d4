"""How the citation experiments draw an arm: a colour for the model, dashes for its fitting."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from citation_protocol import TOPICS
from matplotlib.axes import Axes
from matplotlib.figure import Figure

#: From Okabe and Ito's colour-blind-safe palette.
BLUE, RED, GREEN, PINK, BLACK = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#000000"
#: Label, colour, marker and dashes.
STYLES = {
    "link-lda": ("Link-LDA, preset", BLUE, "o", "-"),
    "link-lda-default": ("Link-LDA, defaults", BLUE, "o", ":"),
    "link-plsa-lda": ("Link-PLSA-LDA, preset", RED, "s", "-"),
    "link-plsa-lda-default": ("Link-PLSA-LDA, defaults", RED, "s", ":"),
    "pairwise-literal": ("Pairwise literal, preset", BLACK, "D", "-"),
    "pairwise-linear": ("Pairwise linear, preset", GREEN, "^", "-"),
    "pairwise-default": ("Pairwise linear, defaults", GREEN, "^", ":"),
}


def panels(rows: int, columns: int, title: str, width: float = 3.0) -> tuple[Figure, np.ndarray]:
    figure = Figure((width * columns, 2.7 * rows + 1.2), layout="constrained")
    figure.suptitle(title)
    return figure, figure.subplots(rows, columns, squeeze=False)


def against_topics(ax: Axes, values: pd.Series, topics: pd.Series, style: Sequence[str]) -> None:
    """The mean over splits, with a bar two standard deviations wide, as the paper draws it."""
    label, colour, marker, dashes = style
    groups = values.groupby(topics)
    means = groups.mean()
    ax.errorbar(
        means.index,
        means,
        groups.std().fillna(0) if groups.size().max() > 1 else None,
        label=label,
        color=colour,
        marker=marker,
        linestyle=dashes,
        markerfacecolor="white" if dashes == ":" else colour,
        markersize=4.5,
        elinewidth=0.8,
        capsize=2,
    )
    ax.set(xscale="log", xlabel="topics")
    ax.set_xticks(TOPICS, [str(number) for number in TOPICS])
    ax.set_xticks([], minor=True)
    ax.grid(alpha=0.25)


def save(figure: Figure, path: Path, legend_columns: int = 4) -> None:
    """With one legend for all the panels."""
    lines = {
        label: line
        for ax in figure.axes
        for line, label in zip(*ax.get_legend_handles_labels(), strict=True)
    }
    if lines:
        figure.legend(
            lines.values(),
            lines,
            loc="outside lower center",
            ncols=legend_columns,
            frameon=False,
            fontsize="small",
            handlelength=3,
        )
    figure.savefig(path, dpi=90)
