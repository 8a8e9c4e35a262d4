"""Figure 9 of the citation paper: processor time for one outer iteration, on Citeseer.

It is the mean over a whole fit under the preset, less a fit of no iterations, which leaves out the
preparation. Only plain torch has all the models, since the literal pairwise form has no kernels.
That form's iterations all cost about the same, so only its first few are timed.
"""

import time
from pathlib import Path

import pandas as pd
from citation_figures import STYLES, against_topics, panels, save
from citation_protocol import ARMS, TOPICS, halves
from common import Experiment

#: Arm, backend, the most iterations, and splits.
GRID = (
    ("link-lda", "compiled", 100, 3),
    ("link-plsa-lda", "compiled", 100, 3),
    ("pairwise-linear", "compiled", 100, 3),
    ("link-lda", "torch", 100, 1),
    ("link-plsa-lda", "torch", 100, 1),
    ("pairwise-linear", "torch", 100, 1),
    ("pairwise-literal", "torch", 5, 1),
)


def run(arm: str, backend: str, limit: int, topics: int, split: int) -> dict:
    train, _ = halves("citeseer", split)

    def timed(number: int, size: int = topics) -> tuple[float, int]:
        started = time.process_time()
        fit = ARMS[arm].fit(train, size, split, backend=backend, max_iterations=number)
        return time.process_time() - started, fit.history.iteration.iloc[-1]

    timed(1, 2)  # Loads the kernels and torch's lazy imports.
    (whole, iterations), (preparation, _) = timed(limit), timed(0)
    return {"seconds": (whole - preparation) / iterations, "iterations": iterations}


def plot(cells: pd.DataFrame, path: Path) -> None:
    figure, axes = panels(1, 2, "Citeseer: processor time for an outer iteration", 4.2)
    axes[0, 1].sharey(axes[0, 0])
    axes[0, 0].set(yscale="log", ylabel="seconds")
    headings = {"torch": "Plain torch", "compiled": "Compiled kernels"}
    for ax, (backend, heading) in zip(axes[0], headings.items(), strict=True):
        ax.set_title(heading, fontsize="medium")
        for arm, part in cells[cells.backend == backend].groupby("arm", sort=False):
            against_topics(ax, part.seconds, part.topics, STYLES[arm])
    save(figure, path)


if __name__ == "__main__":
    experiment, rows = Experiment(__file__, __doc__), []
    for arm, backend, limit, splits in GRID:
        for split in range(1 if experiment.quick else splits):
            for topics in (3,) if experiment.quick else TOPICS:
                keys = {"arm": arm, "backend": backend, "topics": topics, "split": split}
                rows += experiment.cell(run, limit=2 if experiment.quick else limit, **keys)
    plot(experiment.table(rows), experiment.path("figure9", "png"))
