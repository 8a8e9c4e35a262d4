"""Figures 5 to 8 of the citation paper: the held-out bound and RKL against the number of topics.

Cora stands in for the blogs, where the paper leaves out the pairwise model too.
"""

from pathlib import Path

import pandas as pd
from citation_figures import STYLES, against_topics, panels, save
from citation_protocol import ARMS, TOPICS, halves, scores
from common import Experiment

#: Corpus, arm, numbers of topics and number of splits, with the cheap and central ones first.
GRID = (
    ("citeseer", "link-lda", TOPICS, 10),
    ("citeseer", "link-plsa-lda", TOPICS, 10),
    ("citeseer", "pairwise-linear", TOPICS, 10),
    ("citeseer", "link-lda-default", TOPICS, 10),
    ("citeseer", "link-plsa-lda-default", TOPICS, 10),
    ("cora", "link-lda", TOPICS, 10),
    ("cora", "link-plsa-lda", TOPICS, 10),
    ("cora", "link-lda-default", TOPICS, 10),
    ("cora", "link-plsa-lda-default", TOPICS, 10),
    ("citeseer", "pairwise-default", TOPICS, 3),
    ("citeseer", "pairwise-literal", TOPICS, 1),
)
QUICK_GRID = (
    ("citeseer", "link-lda", (3,), 2),
    ("citeseer", "link-plsa-lda", (3,), 2),
    ("citeseer", "pairwise-linear", (3,), 1),
)
BOUNDS = {
    "bound": "Whole bound",
    "text_bound": "Text term",
    "link_bound": "Link term",
    "prior_bound": "Prior term of theta",
}
RANKS = {
    "rkl": "All test documents",
    "rkl_with_copy": "With a copy in training",
    "rkl_without_copy": "Without a copy",
}


def run(corpus: str, arm: str, topics: int, split: int) -> dict:
    train, test = halves(corpus, split)
    return scores(ARMS[arm].fit(train, topics, split), test)


def summary(cells: pd.DataFrame) -> pd.DataFrame:
    groups = cells.drop(columns="split").groupby(["corpus", "arm", "topics"], sort=False)
    spread = groups[[*BOUNDS, *RANKS]].std().add_suffix("_sd")
    return pd.concat([groups.size().rename("splits"), groups.mean(), spread], axis=1).reset_index()


def differences(cells: pd.DataFrame) -> pd.DataFrame:
    """Each arm less Link-LDA, split by split: splits differ in size by more than models differ."""
    measures = [
        "bound",
        "text_bound",
        "link_bound",
        "bound_without_copy",
        "rkl",
        "rkl_without_copy",
    ]
    indexed = cells.set_index(["arm", "corpus", "topics", "split"])[measures].sort_index()
    parts = {}
    for arm in cells.arm.unique():
        base = "link-lda-default" if arm.endswith("default") else "link-lda"
        if arm != base:
            gaps = (indexed.loc[arm] - indexed.loc[base]).dropna().groupby(["corpus", "topics"])
            counts = {
                "splits": gaps.size(),
                "higher_bound": gaps.bound.agg(lambda gap: (gap > 0).sum()),
                "lower_rkl": gaps.rkl.agg(lambda gap: (gap < 0).sum()),
            }
            parts[arm] = pd.DataFrame(counts).join([gaps.mean(), gaps.sem().add_suffix("_se")])
    return pd.concat(parts, names=["arm"]).reset_index()


def plot(cells: pd.DataFrame, measures: dict[str, str], title: str, path: Path) -> None:
    """The pairwise arms get a row of their own, since their scale would hide the others."""
    pairwise = cells.arm.str.startswith("pairwise")
    parts = [cells[~pairwise]] + [cells[pairwise | (cells.arm == "link-lda")]] * int(pairwise.any())
    unit, label = (1000, "thousands of nats") if measures is BOUNDS else (1, "RKL")
    figure, axes = panels(len(parts), len(measures), title, 11 / len(measures))
    for row, part in zip(axes, parts, strict=True):
        row[0].set_ylabel(label)
        for ax, (measure, heading) in zip(row, measures.items(), strict=True):
            ax.set_title(heading, fontsize="medium")
            for arm in filter(set(part.arm).__contains__, STYLES):
                own, (name, *look) = part[part.arm == arm], STYLES[arm]
                splits = own.split.nunique()
                style = f"{name} ({splits} split{'s' * (splits > 1)})", *look
                against_topics(ax, own[measure] / unit, own.topics, style)
            if measures is RANKS:
                ax.set_ylim(0, 1.1 * cells.chance_rkl.mean())
        if measures is RANKS:
            row[0].axhline(cells.chance_rkl.mean(), color="grey", linewidth=1, label="Random order")
    save(figure, path, 3 if pairwise.any() else 4)


if __name__ == "__main__":
    experiment, rows = Experiment(__file__, __doc__), []
    for corpus, arm, sizes, splits in QUICK_GRID if experiment.quick else GRID:
        for split in range(splits):
            for topics in sizes:
                rows += experiment.cell(run, corpus=corpus, arm=arm, topics=topics, split=split)
    cells = pd.DataFrame(rows)
    experiment.table(summary(cells))
    experiment.table(differences(cells), "paired")
    for corpus, part in cells.groupby("corpus"):
        name, number = ("Citeseer", 5) if corpus == "citeseer" else ("Cora, for the blogs", 6)
        title = f"{name}: held-out bound (higher is better)"
        plot(part, BOUNDS, title, experiment.path(f"figure{number}", "png"))
        title = f"{name}: rank of the last true citation (lower is better)"
        plot(part, RANKS, title, experiment.path(f"figure{number + 2}", "png"))
