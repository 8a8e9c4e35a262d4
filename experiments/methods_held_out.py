"""Coordinate ascent, SVI and Gibbs sampling on held-out documents, through `ct.compare`.

Ten topics on pruned Citeseer, from the default start with three seeds. Differences are
from coordinate ascent, and their errors cover both the documents and the seeds.
"""

import time

import numpy as np
from common import Experiment
from methods import split

import citetopics as ct

EVERY = {method: {"method": method} for method in ("cavi", "online", "svi", "gibbs")}
METHODS = dict.fromkeys(("LDA", "LinkLDA", "LinkPLSALDA", "CTM"), EVERY)
METHODS["LDA"] = EVERY | {"svi, stock": {"method": "svi", "estimator": "stock"}}
# The sampler refuses the pairwise model.
METHODS["PairwiseLinkLDA"] = {name: EVERY[name] for name in ("cavi", "online", "svi")}
COLUMNS = r"^(perplexity|rkl|texts|completion_tokens|(completion|rkl)_difference)"


def run(model: str, seeds: int, limit: int | None) -> list[dict]:
    (train, test), chosen, fits, seconds = split("citeseer"), getattr(ct, model)(10), {}, {}
    for method, options in METHODS[model].items():
        ct.fit(chosen, ct.datasets.toy(), max_iterations=1, **options)  # Compiling, and imports.
        started, options = time.process_time(), options | {"max_iterations": limit, "threads": 1}
        fits[method] = [ct.fit(chosen, train, seed=seed, **options) for seed in range(seeds)]
        seconds[method] = (time.process_time() - started) / seeds
    table = ct.compare(fits, test)
    bounds = table.training_bound
    table = table.filter(regex=COLUMNS).assign(
        seconds=list(seconds.values()),
        gap_percent=100 * (bounds / bounds.iloc[0] - 1),
        # As a share of the perplexity of coordinate ascent.
        percent=100 * np.expm1(-table.completion_difference / table.completion_tokens),
        percent_error=100 * table.completion_difference_error / table.completion_tokens,
    )
    return table.reset_index(names="method").to_dict("records")


if __name__ == "__main__":
    experiment = Experiment(__file__, __doc__)
    models, seeds, limit = (["LinkLDA"], 2, 2) if experiment.quick else (METHODS, 3, None)
    rows = (experiment.cell(run, model=model, seeds=seeds, limit=limit) for model in models)
    experiment.table(
        {k: v for k, v in row.items() if k != "limit"} for some in rows for row in some
    )
