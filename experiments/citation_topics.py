"""Figure 4 and table 5 of the citation paper, on Cora: which topics cite which, and whom.

Every topic is shown, and goes by its top words, so nothing is picked or named by us.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from citation_figures import panels, save
from citation_protocol import ARMS, halves
from common import Experiment
from key_words import key_words
from matplotlib.colors import LogNorm

import citetopics as ct


def top_words(fit: ct.Fit, number: int) -> pd.Series:
    return fit.top_words(number).groupby("topic").word.agg(" ".join)


def citation_strengths(arm: str, topics: int, limit: int) -> list[dict]:
    fit = ARMS[arm].fit(halves("cora", 0)[0], topics, 0, max_iterations=limit)
    edges, words = ct.explore.citation_graph(fit), top_words(fit, 4)
    return edges.assign(
        citing_words=edges.citing_topic.map(words), iterations=fit.history.iteration.iloc[-1]
    ).to_dict("records")


def influential(topics: int) -> list[dict]:
    train, _ = halves("cora", 0)
    fit = ARMS["link-plsa-lda"].fit(train, topics, 0)
    documents = fit.influential_documents(5).drop(columns="title")
    documents["its_words"] = key_words(train, documents.id)
    documents["citations"] = documents.id.map(pd.Series(train.links.sum(0), train.targets))
    about = fit.topic_weights()[["pi"]].assign(words=top_words(fit, 10))
    table = documents.join(about, on="topic")
    return table.sort_values(["pi", "rank"], ascending=[False, True]).to_dict("records")


def summary(edges: pd.DataFrame) -> list[dict]:
    rows = []
    for arm, part in edges.groupby("arm", sort=False):
        own = part.citing_topic == part.cited_topic
        strongest = part.loc[part.groupby("citing_topic").ratio.idxmax()]
        rows.append(
            {
                "arm": arm,
                "iterations": part.iterations.iloc[0],
                "least_within": part.ratio[own].min(),
                "most_within": part.ratio[own].max(),
                "median_between": part.ratio[~own].median(),
                "most_between": part.ratio[~own].max(),
                "cite_themselves_most": (strongest.citing_topic == strongest.cited_topic).sum(),
            }
        )
    return rows


def plot(edges: pd.DataFrame, title: str, path: Path) -> None:
    """A matrix shows all the edges, where the paper's drawing has room for four topics."""
    ratios = edges.pivot(index="citing_topic", columns="cited_topic", values="ratio").to_numpy()
    words = edges.groupby("citing_topic").citing_words.first()
    figure, axes = panels(1, 1, title)
    figure.set_size_inches(9.5, 5.4)
    ax, scale = axes[0, 0], LogNorm(0.1, 30, clip=True)
    image = ax.imshow(ratios.clip(0.1), norm=scale, cmap="Blues", aspect="auto")
    for (row, column), ratio in np.ndenumerate(ratios):
        colour = "white" if ratio > 4 else "black"
        ax.text(column, row, f"{ratio:.1f}", ha="center", va="center", size=9, color=colour)
    ax.set_yticks(words.index, [f"{text}  {topic}" for topic, text in words.items()])
    ax.set(xticks=words.index, xlabel="cited topic", ylabel="citing topic")
    figure.colorbar(image, label="eta over the prior probability of a link", format="{x:g}")
    save(figure, path)


if __name__ == "__main__":
    experiment = Experiment(__file__, __doc__)
    quick = experiment.quick
    documents = pd.DataFrame(experiment.cell(influential, topics=3 if quick else 25))
    topics = documents.groupby(["topic", "pi", "words"], sort=False).id.agg(" ".join)
    experiment.table(topics.rename("likeliest_citations").reset_index(), "table5")
    largest = documents.head(15).drop(columns=["topics", "pi", "words"])
    experiment.table(largest, "table5-documents")
    keys = {"topics": 3, "limit": 2} if quick else {"topics": 10, "limit": 100}
    arms = ("pairwise-linear", "pairwise-default")
    rows = [row for arm in arms for row in experiment.cell(citation_strengths, arm=arm, **keys)]
    edges = pd.DataFrame(rows)
    experiment.table(summary(edges), "figure4")
    shown = edges[edges.arm == "pairwise-linear"]
    title = "Cora: how strongly topics cite each other in Pairwise Link-LDA"
    plot(shown, title, experiment.path("figure4", "png"))
