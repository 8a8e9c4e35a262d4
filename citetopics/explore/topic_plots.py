"""Plots of the topics and of the graphs between them."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import FancyArrowPatch
from matplotlib.path import Path

from citetopics.errors import CitetopicsError, positive_number, whole_number
from citetopics.explore import arcs
from citetopics.explore.citation_flow import between_topics, citation_graph
from citetopics.explore.correlations import lasso_graph
from citetopics.explore.plots import COLOURS, axes_or_new
from citetopics.fitting.using.result import Fit, require_fit
from citetopics.fitting.using.topic_words import Names
from citetopics.utils.display import truncated

_LETTERS, _MOST_TOPICS = 70, 30
_PALE = COLOURS[5]


def plot_topics(
    fit: Fit,
    topics: Iterable[int] | None = None,
    num_words: int = 6,
    ax: Axes | None = None,
    *,
    by: str = "distinctive",
    names: Names = None,
) -> Axes:
    """Each topic's share of the corpus's words, by its name or its top words. By default the
    heaviest 30. `by` is as in `Fit.top_words`."""
    require_fit(fit)
    weights = fit.topic_weights().weight
    topics = weights.nlargest(_MOST_TOPICS).index if topics is None else topics
    chosen = chosen_topics(topics, fit.num_topics)
    labels = fit.topic_labels(names, whole_number("num_words", num_words), by)
    ticks = [f"{truncated(labels[k], _LETTERS)} · {k}" for k in chosen]
    ax = axes_or_new(ax, (9, 1 + 0.26 * len(chosen)))
    ax.barh(range(len(chosen)), 100 * weights[chosen], color=COLOURS[0])
    ax.set_yticks(range(len(chosen)), ticks, parse_math=False)
    ax.set(xlabel="share of the words, %", ylim=(len(chosen) - 0.4, -0.6))
    if by == "distinctive" and fit.has_topics:
        common = ", ".join(fit.common_words())
        title = common and f"common to the collection: {truncated(common, _LETTERS)}"
        ax.set_title(title, loc="right", size="medium", parse_math=False)
    return ax


def plot_citation_graph(
    fit: Fit, min_ratio: float = 2.0, ax: Axes | None = None, *, names: Names = None
) -> Axes:
    """Figure 4: an arrow for each `supported` row of `citation_graph`, as thick as its citations.
    It is dark from `min_ratio` times chance, and pale below that."""
    table = between_topics(citation_graph(fit))
    min_ratio = positive_number("min_ratio", min_ratio, or_zero=True)
    table = table[table.supported]
    edges = list(zip(table.citing_topic, table.cited_topic, table.citations, strict=True))
    ratios = table.citations / table.expected
    styles = [{"color": COLOURS[0] if ratio >= min_ratio else _PALE} for ratio in ratios]
    ax = _draw(fit.topic_labels(names), edges, styles, "-|>", "{:.0f}", ax)
    caption = (
        "from citing topic to cited\ncitations, where clearly more than chance\n"
        f"dark from {min_ratio:g} times chance"
    )
    ax.set_xlabel(caption if edges else "no topic clearly cites another more than by chance")
    return ax


def plot_lasso_graph(
    fit: Fit,
    sparsity: float = 0.2,
    rule: str = "and",
    ax: Axes | None = None,
    *,
    positive: bool = False,
    names: Names = None,
) -> Axes:
    """`lasso_graph`, with positive weights solid and negative ones dashed."""
    edges = list(lasso_graph(fit, sparsity, rule, positive=positive).itertuples(index=False))
    styles = [
        {"color": COLOURS[int(weight < 0)], "linestyle": "--" if weight < 0 else "-"}
        for _, _, weight in edges
    ]
    ax = _draw(fit.topic_labels(names), edges, styles, "-", "", ax)
    caption = "solid: go together" + "; dashed: exclude each other" * (not positive)
    ax.set_xlabel(caption if edges else f"no edge at a sparsity of {sparsity:g}")
    return ax


def chosen_topics(topics: Iterable[int], num_topics: int) -> list[int]:
    chosen = list(topics) if isinstance(topics, Iterable) else []
    if not chosen or not all(topic in range(num_topics) for topic in chosen):
        raise CitetopicsError(f"topics must be a list of numbers from 0 to {num_topics - 1}")
    return [int(topic) for topic in chosen]


def _draw(
    labels: list[str],
    edges: Sequence[arcs.Edge],
    styles: Sequence[dict[str, Any]],
    arrow: str,
    number: str,
    ax: Axes | None,
) -> Axes:
    """`number` is the format of the weight that is written on each arc."""
    order, heaviest = arcs.row_order(len(labels), edges), max((abs(e[2]) for e in edges), default=1)
    heights = arcs.ends(order, edges)
    reaches = np.abs(heights[:, 0] - heights[:, 1]) ** 0.6
    reaches = 0.1 + 0.85 * reaches / reaches.max(initial=1)
    ax = axes_or_new(ax, (8, 1 + 0.36 * len(labels)))
    for edge, (start, end), reach, style in zip(edges, heights, reaches, styles, strict=True):
        # A cubic curve reaches three quarters of the way to its control points.
        points = [(0, start), (reach / 0.75, start), (reach / 0.75, end), (0, end)]
        path = Path(points, [Path.MOVETO, *[Path.CURVE4] * 3])
        width = 0.6 + 2.6 * abs(edge[2]) / heaviest
        ax.add_patch(
            FancyArrowPatch(path=path, arrowstyle=arrow, mutation_scale=11, lw=width, **style)
        )
        if number:
            paper = {"facecolor": "white", "edgecolor": "none", "pad": 0.6}
            text = number.format(edge[2])
            ax.text(reach, (start + end) / 2, text, size=7, ha="center", va="center", bbox=paper)
    for row in range(0, len(order), 2):
        ax.axhspan(row - 0.5, row + 0.5, color="0.96", zorder=0)
    rows = np.arange(len(order))
    ax.vlines(0 * rows, rows - 0.42, rows + 0.42, color="0.3", linewidth=2, clip_on=False)
    ticks = [f"{truncated(labels[k], _LETTERS)} · {k}" for k in order]
    ax.set_yticks(range(len(order)), ticks, parse_math=False)
    ax.set(xlim=(0, 1), ylim=(len(order) - 0.5, -0.5), xticks=[], frame_on=False)
    ax.tick_params(length=0)
    return ax
