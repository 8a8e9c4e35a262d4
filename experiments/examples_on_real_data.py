"""The five examples on pruned Citeseer by both methods: ten topics, one start, one thread.

Each is compared on held-out documents with the built-in model that it extends, fitted by its
defaults. Iterations are capped, so `converged` says whether a fit ran to its end.
"""

import time

from common import Experiment, example

import citetopics as ct

#: The model that each extends, and the most iterations of "derived" and of "svi".
EXAMPLES = {
    "labelled_link_lda": ("LinkLDA", 1000, 400),
    "correlated_link_lda": ("LinkLDA", 500, 400),
    "citation_influence": ("LDA", 1000, 60),
    "bayesian_link_lda": ("LinkLDA", 1000, 400),
    "popularity_switch": ("LinkPLSALDA", 1000, 400),
}
MEASURES = ("completion", "link_prediction", "rkl")


def run(model: str, method: str, limit: int, min_links: int) -> dict:
    train, test = ct.datasets.citeseer().prune(min_links).split(seed=0)
    name = EXAMPLES[model][0]
    if name == "LDA":  # Neither model predicts links.
        test = ct.Corpus(test.counts, ids=test.ids)
    built_in = ct.fit(getattr(ct, name)(10), train, threads=1)
    started = time.process_time()
    fit = ct.fit(example(model)["make_model"](10), train, method, max_iterations=limit, threads=1)
    seconds = time.process_time() - started
    theirs, ours = (row for _, row in ct.compare([built_in, fit], test).iterrows())
    row = {
        "iterations": fit.history.iteration.iloc[-1],
        "converged": fit.converged,
        "seconds": seconds,
        "training_bound": fit.elbo,
        "against": name,
        "rkl": ours.get("rkl"),
        "its_rkl": theirs.get("rkl"),
    }
    columns = (f"{measure}_difference{part}" for measure in MEASURES for part in ("", "_error"))
    return row | {column: ours.get(column) for column in columns}


if __name__ == "__main__":
    experiment, rows = Experiment(__file__, __doc__), []
    for model in list(EXAMPLES)[:1] if experiment.quick else EXAMPLES:
        for method, limit in zip(("derived", "svi"), EXAMPLES[model][1:], strict=True):
            sizes = (
                {"limit": 2, "min_links": 4}
                if experiment.quick
                else {"limit": limit, "min_links": 2}
            )
            rows += experiment.cell(run, model=model, method=method, **sizes)
    experiment.table([{k: v for k, v in row.items() if k != "min_links"} for row in rows])
