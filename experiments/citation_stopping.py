"""Does the pairwise model's held-out bound fall with K only because its fit stops too early?

The authors guess so. Here the same start runs until a gain first falls below section 4.3's
tolerance, which is on the flat stretch that the preset waits out; for 100 iterations, the most
that the section allows; and for 1,000. Only the linear form can go that far, and its bound is
the looser one, so the literal form then takes over from the long fit.
"""

from functools import lru_cache
from pathlib import Path

import pandas as pd
from citation_figures import BLACK, BLUE, GREEN, PINK, RED, against_topics, panels, save
from citation_protocol import ARMS, TOPICS, halves, scores
from common import Experiment

import citetopics as ct

LONG, LITERAL_ITERATIONS = 1000, 5
#: The most topics for the literal form, whose cost grows fastest.
LITERAL_TOPICS = 50
STYLES = {
    "rule": ("Linear, to the first gain below 1e-4", GREEN, "^", "-"),
    "limit": ("Linear, all 100 iterations", PINK, "v", "--"),
    "long": (f"Linear, {LONG:,} iterations", BLUE, "o", "-"),
    "literal": (f"Then {LITERAL_ITERATIONS} literal iterations", BLACK, "D", ":"),
}
MEASURES = {"bound": "Held-out bound", "text_bound": "Its text term", "link_bound": "Its link term"}


@lru_cache(1)  # The literal form starts from the fit that was just scored.
def linear_fit(topics: int, split: int, iterations: int | None) -> ct.Fit:
    if iterations is None:
        gains = linear_fit(topics, split, 100).history.objective.pct_change().abs()
        iterations = int((gains < 1e-4).idxmax())
    changes = {"tolerance": 0, "max_iterations": iterations}
    return ARMS["pairwise-linear"].fit(halves("citeseer", split)[0], topics, split, **changes)


def run(topics: int, split: int, iterations: int | None, literal_iterations: int) -> dict:
    (train, test), fit = halves("citeseer", split), linear_fit(topics, split, iterations)
    if literal_iterations:
        changes = {"start": fit, "tolerance": 0, "max_iterations": literal_iterations}
        fit = ARMS["pairwise-literal"].fit(train, topics, split, **changes)
    before, last = fit.history.objective.iloc[-2:]
    return scores(fit, test) | {
        "last_relative_gain": (last - before) / abs(before),
        "trace": fit.history.elbo.iloc[1:].round().tolist(),
    }


def plot(cells: pd.DataFrame, path: Path) -> None:
    figure, axes = panels(2, 3, "Citeseer, one split: Pairwise Link-LDA, fitted for longer", 3.6)
    headings = MEASURES | {
        "prior_bound": "Its prior term of theta",
        "training_bound": "Training bound",
    }
    for ax, (measure, heading) in zip(axes.flat, headings.items(), strict=False):
        ax.set(title=heading, ylabel="thousands of nats")
        for stage, part in cells.groupby("stage", sort=False):
            against_topics(ax, part[measure] / 1000, part.topics, STYLES[stage])
    ax, first = axes[1, 2], cells.set_index(["stage", "topics"])
    for (topics, trace), dashes in zip(
        first.loc["long"].trace.items(), ("-", "--", "-.", ":"), strict=False
    ):
        curve = pd.Series(trace, range(1, len(trace) + 1)) / 1000
        ax.plot(curve, color="grey", linestyle=dashes)
        ax.annotate(f"K = {topics}", (3, curve[3]), (0, 3), textcoords="offset points", size=8)
        stop = min(first.iterations["rule", topics], len(curve))
        ax.plot(stop, curve[stop], "x", color=RED, label="The first gain below 1e-4")
    ax.set(xscale="log", xlabel="iteration", ylabel="thousands of nats")
    ax.set_title("Training bound by iteration")
    ax.grid(alpha=0.25)
    save(figure, path, 3)


if __name__ == "__main__":
    experiment, rows = Experiment(__file__, __doc__), []
    limit, long, literal = (5, 10, 1) if experiment.quick else (100, LONG, LITERAL_ITERATIONS)
    stages = {"rule": (None, 0), "limit": (limit, 0), "long": (long, 0), "literal": (long, literal)}
    for topics in (2,) if experiment.quick else TOPICS:
        for stage, (iterations, then) in stages.items():
            if not then or topics <= LITERAL_TOPICS:
                keys = {"topics": topics, "split": 0, "literal_iterations": then}
                (row,) = experiment.cell(run, iterations=iterations, **keys)
                rows.append({"stage": stage} | row)
    cells = pd.DataFrame(rows)
    experiment.table(cells.drop(columns=["trace", "literal_iterations"]))
    plot(cells, experiment.path("", "png"))
