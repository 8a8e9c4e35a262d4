"""The CTM slides' two browsing tools on Associated Press: the lasso topic graph, and similar
documents by expected Hellinger distance.

The articles have no labels, so neighbours are checked by the words that they share.
"""

import numpy as np
import pandas as pd
from common import Experiment
from key_words import key_words
from matplotlib.figure import Figure
from sklearn.feature_extraction.text import TfidfTransformer

import citetopics as ct

SIGMAS = {"maximum likelihood": 0.0, "shrinkage 0.5": 0.5, "defaults": None}
SPARSITIES = 0.05, 0.1, 0.2, 0.3, 0.5
#: Left-out proportions correlate less than the logits that the preset regresses.
DRAWN = dict.fromkeys(SIGMAS, 0.2) | {"defaults": 0.1}
#: The first articles of the corpus, so that none is picked for its neighbours.
SHOWN, NEIGHBOURS = 4, 3


def run(sigma: str, quick: bool) -> dict:
    corpus, topics = ct.datasets.associated_press(), 25
    if quick:
        corpus, topics = corpus.split(test_share=0.95)[0], 4
    model = ct.CTM(topics, shrinkage=SIGMAS[sigma], pseudo_count=0.01)
    preset = None if sigma == "defaults" else "paper"
    fit = ct.fit(model, corpus, preset=preset, backend="compiled", threads=1)
    sizes = []
    for sparsity in SPARSITIES:
        both, either = (ct.explore.lasso_graph(fit, sparsity, rule) for rule in ("and", "or"))
        counts = {"and": len(both), "or": len(either), "and_positive": (both.weight > 0).sum()}
        sizes.append({"sparsity": sparsity} | counts)
    return {
        "words": fit.top_words(3).groupby("topic").word.agg(" ".join).tolist(),
        "edges": ct.explore.lasso_graph(fit, DRAWN[sigma]).to_dict("records"),
        "sizes": sizes,
    } | neighbours(fit, corpus)


def neighbours(fit: ct.Fit, corpus: ct.Corpus) -> dict:
    found, place = ct.explore.similar_documents(fit, number=NEIGHBOURS), pd.Index(corpus.ids)
    rows, others = place.get_indexer(found.document), place.get_indexer(found.id)
    vectors = TfidfTransformer().fit_transform(corpus.counts)
    cosines = (vectors @ vectors.T).toarray()
    np.fill_diagonal(cosines, np.nan)
    shown = found[rows < SHOWN].drop(columns="title")
    shown["words"] = key_words(corpus, shown.document)
    shown["its_words"] = key_words(corpus, shown.id)
    return {
        "examples": shown.to_dict("records"),
        "cosines": {
            "neighbours": cosines[rows, others].mean(),
            "any_pair": np.nanmean(cosines),
            "highest_possible": -np.sort(-cosines)[:, :NEIGHBOURS].mean(),
        },
    }


def plot(results: list[dict]) -> Figure:
    """Arcs beside a list of topics, which leaves room for their words."""
    figure = Figure((12, 6.5), layout="constrained")
    turn = np.linspace(0, np.pi, 60)
    for axes, result in zip(figure.subplots(1, len(results)), results, strict=True):
        order = _order(result["edges"], len(result["words"]))
        for edge in result["edges"]:
            low, high = sorted(order.index(edge[end]) for end in ("topic", "neighbour"))
            radius, together = (high - low) / 2, edge["weight"] > 0
            axes.plot(
                np.sqrt(radius) * np.sin(turn),
                low + radius * (1 - np.cos(turn)),
                "-" if together else "--",
                color="#0072B2" if together else "#D55E00",
                linewidth=1 + 8 * edge["weight"] if together else 0.8,
                zorder=2 + together,
            )
        axes.set_yticks(range(len(order)), [result["words"][topic] for topic in order])
        title = f"{result['sigma']}, {DRAWN[result['sigma']]}"
        axes.set(title=title, xticks=[], xlim=(0, None), ylim=(len(order) - 0.5, -0.5))
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.suptitle(
        "Lasso graph, AND rule, with its sparsity. Solid: a positive weight. Dashed: negative."
    )
    return figure


def _order(edges: list[dict], size: int) -> list[int]:
    """Topics that go together side by side, the strongest edges first."""
    groups = [[topic] for topic in range(size)]
    for edge in sorted((e for e in edges if e["weight"] > 0), key=lambda e: -e["weight"]):
        first, second = (next(g for g in groups if edge[e] in g) for e in ("topic", "neighbour"))
        if first is not second:
            groups.remove(second)
            first += second
    return [topic for group in sorted(groups, key=len, reverse=True) for topic in group]


if __name__ == "__main__":
    experiment = Experiment(__file__, __doc__)
    results = [experiment.cell(run, sigma=sigma, quick=experiment.quick)[0] for sigma in SIGMAS]
    for part in ("sizes", "examples"):
        experiment.table([{"sigma": r["sigma"]} | row for r in results for row in r[part]], part)
    experiment.table([{"sigma": r["sigma"]} | r["cosines"] for r in results], "cosines")
    plot(results).savefig(experiment.path("graph", "png"))
