"""Given a tenth of each held-out Associated Press article, does the CTM predict the rest better
than LDA? Twenty topics, the default method, and every setting chosen on training documents.
"""

import numpy as np
import pandas as pd
from common import Experiment
from matplotlib.figure import Figure

import citetopics as ct

ALPHAS = (0.05, 0.1, 0.2, 0.35, 0.5, 1.0)
SHARE = 0.1


def chosen_alphas(train: ct.Corpus, topics: int, seed: int, limit: int | None) -> list[float]:
    """By the rule of `shrinkage="auto"`, and then for the tested share alone, which favours LDA."""
    inner, validation = train.split(seed, test_share=0.2)
    losses = []
    for alpha in ALPHAS:
        fit = ct.fit(
            ct.LDA(topics, alpha=alpha), inner, seed=seed, tolerance=1e-5, max_iterations=limit
        )
        tables = (ct.evaluate(fit, validation, observed_share=share) for share in (SHARE, 0.5))
        losses.append([np.log(table.perplexity["all"]) for table in tables])
    return [ALPHAS[np.sum(losses, axis=1).argmin()], ALPHAS[np.array(losses)[:, 0].argmin()]]


def run(split: int, quick: bool) -> list[dict]:
    corpus, topics, limit = ct.datasets.associated_press(), 20, None
    if quick:
        corpus, topics, limit = corpus.split(test_share=0.98)[0], 3, 2
    train, test = corpus.split(split, test_share=0.2)
    same_rule, for_share = chosen_alphas(train, topics, split, limit)
    models = {
        "CTM, shrinkage chosen": ct.CTM(topics, shrinkage="auto"),
        "CTM, default": ct.CTM(topics),
        "LDA, alpha chosen": ct.LDA(topics, alpha=same_rule),
        "LDA, alpha chosen for 10%": ct.LDA(topics, alpha=for_share),
        "LDA, alpha 0.1": ct.LDA(topics),
    }
    fits = {name: ct.fit(m, train, seed=split, max_iterations=limit) for name, m in models.items()}
    table = ct.compare(fits, test, observed_share=SHARE)
    return [
        {
            "model": name,
            "setting": fits[name].settings["shrinkage" if "CTM" in name else "alpha"],
            "perplexity": row.perplexity,
            "above_first": row.perplexity - table.perplexity.iloc[0],
            # The paired error of the log probability, carried to perplexity by the delta method.
            "error": row.perplexity * row.completion_difference_error / row.completion_tokens,
        }
        for name, row in table.iterrows()
    ]


def plot(table: pd.DataFrame) -> Figure:
    figure = Figure((7, 3.2), layout="constrained")
    axes, first = figure.subplots(), table.model[0]
    styles = zip(("#0072B2", "#D55E00", "#009E73"), "os^", strict=True)
    splits = table[table.model != first].groupby("split")
    for (split, rows), (colour, mark) in zip(splits, styles, strict=False):
        places = np.arange(len(rows))
        where = rows.above_first, places + 0.2 * (split - 1)
        axes.errorbar(*where, xerr=rows.error, fmt=mark, color=colour, label=f"split {split}")
        axes.set_yticks(places, rows.model)
    axes.axvline(0, color="black", linewidth=0.8)
    axes.set_xlabel("perplexity less the CTM's with chosen shrinkage, ± one standard error")
    axes.invert_yaxis()
    axes.legend()
    return figure


if __name__ == "__main__":
    experiment = Experiment(__file__, __doc__)
    rows = []
    for split in range(1 if experiment.quick else 3):
        rows += experiment.cell(run, split=split, quick=experiment.quick)
    table = experiment.table([{k: v for k, v in row.items() if k != "quick"} for row in rows])
    plot(table).savefig(experiment.path("", "png"))
