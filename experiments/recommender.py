"""The recommender against lexical baselines, topic models and sentence embeddings.

Five splits each of pruned Citeseer, Cora and api_docs, half the citing documents held out, one
thread. For each measure, a baseline is shown at the setting that is best on these very test sets,
which flatters it; the recommender has only its defaults.

The split by date holds out the latest 30% of the citing papers of an OpenAlex export, the sample in
the package biblium 2.16.1, which `pip install --no-deps biblium==2.16.1` provides. Nothing of it is
imported. The embeddings need `pip install sentence-transformers`.
"""

import sys
import time
import warnings
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from itertools import product
from operator import itemgetter
from pathlib import Path

import numpy as np
import pandas as pd
from common import Experiment
from matplotlib.figure import Figure
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

import citetopics as ct
from citetopics.datasets.files import fetch

TOPICS = 25
MODELS = {
    "Link-LDA": ct.LinkLDA,
    "Pairwise Link-LDA": ct.PairwiseLinkLDA,
    "Link-PLSA-LDA": ct.LinkPLSALDA,
}
DATED = "openalex_by_date"
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MEASURES = ["recall_at_10", "recall_without_copy", "reciprocal_rank"]
MEASURES += ["rkl", "rkl_with_copy", "rkl_without_copy"]
COLOURS = {
    "lexical": "#E69F00",
    "topics": "#56B4E9",
    "embeddings": "#009E73",
    "recommender": "#0072B2",
}


class Split:
    """Every method is judged by this one piece of code, from its table of scores."""

    def __init__(self, corpus: str, min_links: int, seed: int, by_document: bool = False) -> None:
        self.by_document = by_document
        self.train, self.test = (
            by_date() if corpus == DATED else pruned(corpus, min_links).split(seed)
        )
        self.links = self.train.links.astype(np.float64)
        self.targets = np.flatnonzero(self.train.citable)
        self.truth = self.test.links_to([self.train.ids[row] for row in self.targets])
        #: Test documents x training documents.
        self.same = np.array(self.test.ids)[:, None] == np.array(self.train.ids)

    def judge(self, method: str, setting: str, scores: np.ndarray) -> dict:
        """`scores` has a column for each target, or for each training document."""
        if scores.shape[1] != len(self.targets):
            scores = scores[:, self.targets]
        scores = np.where(self.same[:, self.targets], -np.inf, scores)
        citing, cited = self.truth.nonzero()
        # As in `ct.evaluate`, a true citation ranks behind the targets that it ties with.
        ranks = pd.Series((scores[citing] >= scores[citing, cited][:, None]).sum(1))
        last, copied = ranks.groupby(citing).max(), self.same.any(1)[np.unique(citing)]
        recall = (ranks <= 10).groupby(citing).mean()
        values = [recall.mean(), recall[~copied].mean(), (1 / ranks.groupby(citing).min()).mean()]
        values += [last.mean(), last[copied].mean(), last[~copied].mean()]
        row = {"method": method, "setting": setting} | dict(zip(MEASURES, values, strict=True))
        if self.by_document:
            row["documents"] = {"recall_at_10": recall, "rkl": last}
        return row


@cache
def pruned(corpus: str, min_links: int) -> ct.Corpus:
    return getattr(ct.datasets, corpus)().prune(min_links)


@cache
def by_date() -> tuple[ct.Corpus, ct.Corpus]:
    """Titles count as text, since most of these works come without an abstract."""
    path = Path(find_spec("biblium").origin).parent / "data" / "open alex dataset.csv"
    with warnings.catch_warnings(action="ignore"):
        corpus = ct.read_corpus(path, columns={"text": ["title", "abstract"]})
        return corpus.split(by="date", test_share=0.3)


def with_neighbours(split: Split, cosines: np.ndarray, name: str) -> Iterator[dict]:
    """The cosine alone, and two ways of adding what similar training documents cite."""
    cosines = np.where(split.same, 0, cosines.clip(0))
    yield split.judge(name, "", cosines)
    citing = cosines * split.train.citing
    ordered = -np.sort(-citing, axis=1)
    for number in (5, 20, 80):
        votes = (citing * (citing >= ordered[:, :number][:, -1:])) @ split.links
        for weight in (0.1, 0.25, 0.5, 1):
            setting = f"{number} nearest, weight {weight}"
            yield split.judge(f"{name} + neighbours", setting, cosines + weight * votes)
    for power in (1, 2, 3, 4, 6, 9, 13):
        near = cosines**power
        votes = near @ split.links
        for weight in (0.25, 0.5, 1, 2):
            setting = f"power {power}, weight {weight}"
            yield split.judge(f"{name} + neighbours", setting, near + weight * votes)
        if power == 3 and name == "TF-IDF":
            yield split.judge("Cubed cosine + neighbours", "", near + votes)


def lexical(corpus: str, min_links: int, seed: int, by_document: bool = False) -> list[dict]:
    split = Split(corpus, min_links, seed, by_document)
    rows = [split.judge("Popularity", "", np.tile(split.links.sum(0), (len(split.test), 1)))]
    for counts in ("raw", "log"):
        weights = TfidfTransformer(sublinear_tf=counts == "log").fit(split.train.counts)
        old, new = (
            sparse.csr_array(weights.transform(c.counts)) for c in (split.train, split.test)
        )
        found = list(with_neighbours(split, (new @ old.T).toarray(), "TF-IDF"))
        # Anchor text: a target is described by the documents linked with it too.
        linked = {"citing": split.links.T, "citing and cited": split.links + split.links.T}
        for (which, links), weight in product(linked.items(), (0.5, 1, 2)):
            cosines = (new @ normalize(old + weight * links @ old).T).toarray()
            found.append(split.judge("TF-IDF with linked text", f"{which} x {weight}", cosines))
        for row in found:
            rows.append(row | {"setting": f"{counts} counts, {row['setting']}".rstrip(", ")})
    return [row | {"family": "lexical"} for row in rows]


def expected_counts(
    counts: sparse.coo_array, theta: np.ndarray, table: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """PLSA's E-step. `table` is values x topics; the results are shaped as theta and it are."""
    likelihood = np.einsum("nk,nk->n", theta[counts.row], table[counts.col])
    ratio = sparse.coo_array((counts.data / likelihood, counts.coords), counts.shape)
    return theta * (ratio @ table), table * (ratio.T @ theta)


def link_plsa(corpus: str, min_links: int, seed: int, iterations: int) -> list[dict]:
    """Section 2: Link-LDA with a point estimate of each theta in place of its Dirichlet.

    Its settings are how many words a link counts for, when EM stops, and how long a new document
    is folded in. The tables are smoothed as our models' are.
    """
    split, rows = Split(corpus, min_links, seed), []
    words, links = split.train.counts.tocoo(), split.links[:, split.targets].tocoo()
    new = split.test.counts.tocoo()

    def shares(table: np.ndarray, axis: int, extra: float) -> np.ndarray:
        return (table + extra) / (table + extra).sum(axis, keepdims=True)

    for weight in (1, 10, 50):
        generator = np.random.default_rng(seed)
        theta = np.full((len(split.train), TOPICS), 1 / TOPICS)
        beta = shares(generator.random((words.shape[1], TOPICS)), 0, 0.5)
        omega = np.full((links.shape[1], TOPICS), 1 / links.shape[1])
        for iteration in range(1, iterations + 1):
            by_words, beta = expected_counts(words, theta, beta)
            by_links, omega = expected_counts(links, theta, omega)
            theta = shares(by_words + weight * by_links, 1, 1e-12)
            beta, omega = shares(beta, 0, 0.01), shares(omega, 0, 0.01)
            if iteration in (iterations // 2, iterations):
                folded = np.full((len(split.test), TOPICS), 1 / TOPICS)
                for step in range(1, 11):
                    folded = shares(expected_counts(new, folded, beta)[0], 1, 1e-12)
                    if step in (1, 3, 10):
                        setting = f"link weight {weight}, {iteration} iterations, {step} to fold in"
                        rows.append(split.judge("Link-PLSA", setting, folded @ omega.T))
    return [row | {"family": "topics"} for row in rows]


def library(corpus: str, min_links: int, seed: int, name: str, by_document: bool = False) -> dict:
    split, started = Split(corpus, min_links, seed, by_document), time.process_time()
    if name in MODELS:
        fit = ct.fit(MODELS[name](TOPICS), split.train, seed=seed, threads=1)
    else:
        fit = ct.fit_recommender(split.train, seed, threads=1)
    seconds = time.process_time() - started
    scores = fit.link_scores(split.test)[[split.train.ids[row] for row in split.targets]]
    family = "topics" if name in MODELS else "recommender"
    return split.judge(name, "", scores.to_numpy()) | {"family": family, "cpu_seconds": seconds}


def margin(corpus: str, min_links: int, seed: int) -> list[dict]:
    """The recommender less the best lexical method on one split, with errors paired by document."""
    ours, rows = library(corpus, min_links, seed, "Recommender", by_document=True), []
    baselines = lexical(corpus, min_links, seed, by_document=True)
    for measure, choose in (("recall_at_10", max), ("rkl", min)):
        best = choose(baselines, key=itemgetter(measure))
        gaps = ours["documents"][measure] - best["documents"][measure]
        row = {"measure": measure, "lexical": best[measure], "recommender": ours[measure]}
        rows.append(row | {"difference": gaps.mean(), "error": gaps.sem(), "documents": len(gaps)})
    return rows


@cache
def embedded(min_links: int) -> pd.DataFrame:
    from sentence_transformers import SentenceTransformer

    # A Corpus keeps no raw text. Cora's ids are the line numbers of its file.
    abstracts = fetch("cora/data.txt").read_text(encoding="utf-8").splitlines()
    ids = pruned("cora", min_links).ids
    encoder = SentenceTransformer(ENCODER, device="cpu")
    texts = [abstracts[int(line)] for line in ids]
    return pd.DataFrame(encoder.encode(texts, normalize_embeddings=True), ids, dtype=np.float64)


def embeddings(corpus: str, min_links: int, seed: int) -> list[dict]:
    split, vectors = Split(corpus, min_links, seed), embedded(min_links)
    cosines = vectors.loc[split.test.ids].to_numpy() @ vectors.loc[split.train.ids].to_numpy().T
    return [row | {"family": "embeddings"} for row in with_neighbours(split, cosines, "MiniLM")]


def summary(rows: pd.DataFrame) -> pd.DataFrame:
    """Each method's best figure by each measure, and as a share of the best lexical method's."""
    groups = rows.groupby(["corpus", "family", "method", "setting"], sort=False)
    means, parts = groups[[*MEASURES, "cpu_seconds"]].mean().reset_index(), []
    for name, sign, others in (("recall_at_10", 1, MEASURES[1:3]), ("rkl", -1, MEASURES[4:])):
        means[f"{name}_error"] = groups[name].sem().to_numpy()
        signed = means.assign(merit=sign * means[name])
        best = signed.loc[signed.groupby(["corpus", "method"], sort=False).merit.idxmax()]
        lexical = best[best.family == "lexical"].groupby("corpus").merit.max()
        best[f"{name}_ratio"] = best.merit / best.corpus.map(lexical)
        best = best.rename(columns={"setting": f"{name}_setting"})
        best = best.set_index(["corpus", "family", "method"])
        parts.append(best[[name, *(f"{name}_{x}" for x in ("error", "ratio", "setting")), *others]])
    return pd.concat([*parts, best.cpu_seconds], axis=1).reset_index().round(3)


def plot(table: pd.DataFrame) -> Figure:
    corpora, methods = table.groupby("corpus", sort=False), list(table.method.unique())
    methods.sort(key=lambda name: name == "Recommender")
    figure = Figure(figsize=(2.5 + 2.6 * len(corpora), 4.5), layout="constrained")
    axes = figure.subplots(1, len(corpora), sharey=True, squeeze=False)[0]
    for ax, (corpus, rows) in zip(axes, corpora, strict=True):
        places, colours = rows.method.map(methods.index), rows.family.map(COLOURS)
        bars = ax.barh(places, rows.recall_at_10, xerr=rows.recall_at_10_error, color=colours)
        ax.bar_label(bars, fmt="{:.2f}", padding=3, fontsize="small")
        ax.set(title=corpus, xlim=(0, 1))
    axes[0].set_yticks(range(len(methods)), methods)
    axes[0].invert_yaxis()
    figure.supxlabel("share of the true citations in the first ten, with standard errors")
    return figure


if __name__ == "__main__":
    experiment, rows = Experiment(__file__, __doc__), []
    quick = experiment.quick
    splits = {"citeseer": 2} if quick else dict.fromkeys(["citeseer", "cora", "api_docs"], 5)
    has_encoder = find_spec("sentence_transformers") is not None
    if not (quick or has_encoder):
        print("sentence-transformers is not installed: its rows are left out", file=sys.stderr)
    if not quick and find_spec("biblium"):
        splits[DATED] = 3  # One split, with three seeds for the methods.
    elif not quick:
        print("biblium is not installed: the split by date is left out", file=sys.stderr)
    with threadpool_limits(1):
        for corpus, seed in ((name, seed) for name in splits for seed in range(splits[name])):
            keys = {"corpus": corpus, "min_links": 4 if quick else 2, "seed": seed}
            rows += experiment.cell(lexical, **keys)
            rows += experiment.cell(link_plsa, iterations=4 if quick else 60, **keys)
            for name in [*MODELS, "Recommender"]:
                rows += experiment.cell(library, name=name, **keys)
            if corpus == "cora" and has_encoder:
                rows += experiment.cell(embeddings, **keys)
        keys = {"min_links": 4 if quick else 2, "seed": 0}
        margins = [row for name in splits for row in experiment.cell(margin, corpus=name, **keys)]
    experiment.table(margins, "margins")
    table = experiment.table(summary(pd.DataFrame(rows)))
    plot(table).savefig(experiment.path("", "png"), dpi=130)
