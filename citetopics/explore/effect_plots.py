"""The plot of `effects`."""

import math
import textwrap
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from citetopics.errors import CitetopicsError
from citetopics.explore.plots import COLOURS, new_figure
from citetopics.explore.topic_plots import chosen_topics
from citetopics.utils.display import truncated

_COLUMNS = {"topic", "label", "value", "documents", "prevalence", "low", "high"}
_MOST_PANELS, _MOST_CATEGORIES = 24, 12
#: The share of the documents, at either end of a curve, whose band may run off the panel.
_TAIL = 0.02


def plot_effects(
    table: pd.DataFrame, topics: Iterable[int] | None = None, axes: Sequence[Axes] | None = None
) -> list[Axes]:
    """A panel for each topic of a table from `effects`: a curve in its band, or a point and its
    interval for each of the 12 largest categories. By default, the 24 topics that vary most."""
    chosen = _topics(table, topics)
    if axes is None:
        axes = effect_axes(new_figure(), table, chosen)
    panels = list(np.ravel(np.array(axes, dtype=object)))
    if len(panels) != len(chosen):
        raise CitetopicsError(f"{len(chosen)} topics need as many axes, not {len(panels)}")
    for ax, topic in zip(panels, chosen, strict=True):
        rows = table[table.topic == topic]
        (_curve if _is_curve(table) else _categories)(ax, rows, str(table.attrs.get("column", "")))
        title = textwrap.fill(f"{topic} · {truncated(str(rows.label.iloc[0]), 60)}", 36)
        ax.set_title(title, size="small", parse_math=False)
        ax.tick_params(labelsize="small")
        ax.grid(alpha=0.25)
    return panels


def _topics(table: pd.DataFrame, topics: Iterable[int] | None) -> list[int]:
    if not isinstance(table, pd.DataFrame) or not set(table) >= _COLUMNS or table.empty:
        raise CitetopicsError("plot_effects takes the table that effects returns")
    if topics is None:
        groups = table.groupby("topic")
        return sorted((groups.low.max() - groups.high.min()).nlargest(_MOST_PANELS).index)
    chosen = chosen_topics(topics, table.topic.max() + 1)
    if absent := set(chosen) - set(table.topic):
        raise CitetopicsError(f"the table has no rows for topic {min(absent)}")
    return chosen


def effect_axes(
    figure: Figure, table: pd.DataFrame, topics: Iterable[int] | None = None
) -> list[Axes]:
    """Give a figure the size and the axes that `plot_effects` needs."""
    number = len(_topics(table, topics))
    across, width, height = (4, 3.3, 2.4) if _is_curve(table) else (3, 5.4, 2.9)
    rows, columns = math.ceil(number / across), min(number, across)
    figure.set_size_inches(0.5 + width * columns, 0.3 + height * rows)
    return [figure.add_subplot(rows, columns, place + 1) for place in range(number)]


def _is_curve(table: pd.DataFrame) -> bool:
    # A table that has been through a file has lost its attributes.
    guess = "spline" if pd.api.types.is_numeric_dtype(table.value) else "category"
    return table.attrs.get("kind", guess) != "category"


def _curve(ax: Axes, rows: pd.DataFrame, column: str) -> None:
    ax.fill_between(rows.value, 100 * rows.low, 100 * rows.high, color=COLOURS[0], alpha=0.2, lw=0)
    ax.plot(rows.value, 100 * rows.prevalence, color=COLOURS[0])
    ax.set_xlabel(column, size="small", parse_math=False)
    ax.set_ylabel("share of a document, %", size="small")
    # A few outlying documents give a band so wide that it would flatten the curve.
    passed = rows.documents.cumsum() / rows.documents.sum()
    central = rows[(passed > _TAIL) & (passed.shift(fill_value=0) < 1 - _TAIL)]
    ax.set_ylim(0, 110 * max(central.high.max(), rows.prevalence.max()))
    ax.locator_params(axis="x", nbins=5, integer=True)
    ax.ticklabel_format(axis="x", useOffset=False)


def _categories(ax: Axes, rows: pd.DataFrame, column: str) -> None:
    shown = rows.nlargest(_MOST_CATEGORIES, "documents").sort_index()
    places = np.arange(len(shown))
    ax.hlines(places, 100 * shown.low, 100 * shown.high, color=COLOURS[0])
    ax.plot(100 * shown.prevalence, places, "o", color=COLOURS[0], markersize=4)
    ticks = [f"{truncated(str(row.value), 28)} ({row.documents:,})" for row in shown.itertuples()]
    ax.set_yticks(places, ticks, parse_math=False)
    part = f"\nthe largest {len(shown)} of {len(rows):,} categories" * (len(shown) < len(rows))
    ax.set_xlabel(f"share of a document, %{part}", size="small")
    ax.set(xlim=(0, None), ylim=(len(shown) - 0.5, -0.5))
