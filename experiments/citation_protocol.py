"""Section 4 of the citation paper: its splits, the ways in which we fit them, and their scores."""

from dataclasses import dataclass, field
from functools import cache
from typing import Any

import citetopics as ct

TOPICS = (10, 25, 50, 100)
#: The preset has none, and then one unseen word makes the held-out bound minus infinity.
PSEUDO_COUNT = 0.01
PAPER = {"preset": "paper", "backend": "compiled"}


@dataclass(frozen=True)
class Arm:
    """A model with a way to fit it."""

    model: str
    options: dict[str, Any] = field(default_factory=dict)
    variant: str | None = None

    def fit(self, train: ct.Corpus, topics: int, seed: int, **changes: Any) -> ct.Fit:
        settings: dict[str, Any] = {"variant": self.variant} if self.variant else {}
        if "preset" in self.options:
            settings["pseudo_count"] = PSEUDO_COUNT
        model = getattr(ct, self.model)(topics, **settings)
        return ct.fit(model, train, seed=seed, threads=1, **self.options | changes)


ARMS = {
    "link-lda": Arm("LinkLDA", PAPER),
    "link-plsa-lda": Arm("LinkPLSALDA", PAPER),
    "pairwise-literal": Arm("PairwiseLinkLDA", {"preset": "paper"}, "literal"),
    "pairwise-linear": Arm("PairwiseLinkLDA", PAPER, "linear"),
    "link-lda-default": Arm("LinkLDA"),
    "link-plsa-lda-default": Arm("LinkPLSALDA"),
    "pairwise-default": Arm("PairwiseLinkLDA"),
}


@cache
def halves(corpus: str, split: int) -> tuple[ct.Corpus, ct.Corpus]:
    return _bipartite(corpus).split(split)


@cache
def _bipartite(corpus: str) -> ct.Corpus:
    return getattr(ct.datasets, corpus)().prune().bipartite()


def scores(fit: ct.Fit, test: ct.Corpus) -> dict[str, float]:
    table = ct.evaluate(fit, test)
    terms = ["bound", "text_bound", "link_bound", "prior_bound"]
    return {
        "iterations": fit.history.iteration.iloc[-1],
        "training_bound": fit.elbo,
        **table.loc["paper", [*terms, "rkl", "chance_rkl"]],
        "bound_without_copy": table.bound.without_copy,
        "rkl_with_copy": table.rkl.with_copy,
        "rkl_without_copy": table.rkl.without_copy,
    }
