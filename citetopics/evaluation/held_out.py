"""`evaluate`: a fit's bound, perplexity and ranking on held-out documents."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import sparse

from citetopics.corpus import graph
from citetopics.corpus.corpus import Corpus
from citetopics.data.new_documents import check_held_out, check_new
from citetopics.errors import CitetopicsError, share, warn, whole_number
from citetopics.evaluation.importance import log_probabilities
from citetopics.evaluation.ranking import MEASURES, Ranker, rank_measures
from citetopics.fitting.using.citations import link_block, warn_if_constant
from citetopics.fitting.using.completion import completion_terms, unigram_terms
from citetopics.fitting.using.result import Fit
from citetopics.utils.isolation import isolated
from citetopics.utils.progress import tracked

_SCORES_AT_ONCE = 2**22


def evaluate(
    fit: Fit | Ranker,
    test: Corpus,
    *,
    observed_share: float = 0.5,
    importance_samples: int = 0,
    seed: int = 0,
    by_document: bool = False,
    ranked_documents: int | None = None,
) -> pd.DataFrame:
    """Judge a fit on held-out documents. docs/using-a-fit.md defines each column.

    The rows are "all" the documents, those "with_copy" of their text in training, and those
    "without_copy". A recommender has no likelihood, and gets only the measures of ranking.

    Args:
        observed_share: the share of each document's words seen before predicting the rest.
        importance_samples: if above 0, also estimate log p(words) with so many draws a document.
        seed: for the choice of observed words and the draws.
        by_document: give a row for each document instead.
        ranked_documents: rank the citations of only so many documents, drawn at random, and give
            each estimate its standard error. Ranking all takes documents x targets steps.
    """
    if not isinstance(fit, Fit | Ranker):
        raise CitetopicsError(f"evaluate takes a Fit or a Recommender, not a {type(fit).__name__}")
    seed = whole_number("seed", seed, 0)
    draws = whole_number("importance_samples", importance_samples, 0)
    ranked = _chosen(len(test), ranked_documents, seed)
    counts = fit.training.matched_counts(test)
    copies = fit.training.copies(test, counts)
    check_new(fit.training, test, counts)
    check_held_out(fit.training, test, copies)
    columns = {
        "has_copy": copies >= 0,
        "tokens": counts.sum(1),
        "unknown_tokens": test.counts.sum(1) - counts.sum(1),
    }
    if isinstance(fit, Ranker):
        return _table(columns | _links(fit, test, ranked), test, by_document)
    with isolated(seed):
        columns |= _bounds(fit, test)
        columns["completion"], columns["completion_tokens"] = completion_terms(
            fit, test, share("observed_share", observed_share), seed
        )
        columns["unigram_completion"] = unigram_terms(fit, test, observed_share, seed)
        if (loss := (columns["unigram_completion"] - columns["completion"]).sum()) > 0:
            warn(
                f"{fit.settings['model']} predicts held-out words worse than their frequencies "
                f"alone do, by {loss / columns['completion_tokens'].sum():.3g} nats a word"
            )
        if fit.settings["links"] and test.links is not None:
            columns |= _links(fit, test, ranked)
    if draws:
        names = ("log_probability", "log_probability_error", "effective_samples")
        columns |= dict(zip(names, log_probabilities(fit, counts, draws, seed).T, strict=True))
    return _table(columns, test, by_document)


def _chosen(size: int, number: int | None, seed: int) -> np.ndarray:
    if number is None or whole_number("ranked_documents", number, 2) >= size:
        return np.arange(size)
    return np.sort(np.random.default_rng(seed).choice(size, number, replace=False))


def _table(columns: dict[str, np.ndarray], test: Corpus, by_document: bool) -> pd.DataFrame:
    documents = pd.DataFrame(columns, pd.Index(test.ids, name="id"))
    if by_document:
        return documents
    copied = documents.has_copy
    groups = {"all": documents, "with_copy": documents[copied], "without_copy": documents[~copied]}
    return pd.DataFrame([summarise(group) for group in groups.values()], list(groups))


def summarise(documents: pd.DataFrame) -> dict[str, float]:
    summary: dict[str, float] = {"documents": len(documents)}
    for name, column in documents.drop(columns="has_copy").items():
        if name in MEASURES:
            summary[name] = column.mean()
        elif name == "effective_samples":
            summary[name] = column.median()
        elif name == "log_probability_error":
            summary[name] = np.sqrt((column**2).sum())
        else:
            summary[name] = column.sum()
    if (tokens := summary.get("completion_tokens")) is not None:
        for kind in ("", "unigram_"):
            logs = summary[f"{kind}completion"]
            summary[f"{kind}perplexity"] = np.exp(-logs / tokens) if tokens else np.nan
    if "rkl" in summary:
        summary["unranked"] = int(documents.rkl.isna().sum())
    return summary | _from_a_sample(documents) if "sampled" in documents else summary


def _from_a_sample(documents: pd.DataFrame) -> dict[str, float]:
    """Each error is against ranking all of these documents, so it vanishes as the sample grows."""
    sample = documents[documents.sampled]
    finite = np.sqrt(1 - len(sample) / max(len(documents), 1))
    found = {f"{name}_error": sample[name].sem() * finite for name in MEASURES}
    if "link_prediction" in sample:
        logs = sample.link_prediction * len(documents)
        found |= {"link_prediction": logs.mean(), "link_prediction_error": logs.sem() * finite}
    return found


def _bounds(fit: Fit, test: Corpus) -> dict[str, np.ndarray]:
    """Section 4.2.1. A test set that comes without links has unknown links, not absent ones."""
    unlinked = bool(fit.settings["links"]) and test.links is None
    terms = fit.posterior_of(test, text_only=unlinked).terms()
    parts = {
        f"{'link' if name == 'links' else name}_bound": term[: len(test)].numpy()
        for name, term in terms.items()
        if name not in ("shared", "cited_text") and not (unlinked and name == "links")
    }
    return {"bound": np.sum(list(parts.values()), axis=0)} | parts


def _links(fit: Fit | Ranker, test: Corpus, ranked: np.ndarray) -> dict[str, np.ndarray]:
    """Section 4.2.2 for the `ranked` documents, a block at a time. The others get NaN."""
    if test.links is None:
        raise CitetopicsError("a recommender is judged by citations, and the test set has none")
    truth, own = test.links_to(fit.training.target_ids), fit.training.own_targets(test)
    columns = {"links": truth.sum(1), "unknown_links": test.links.sum(1) - truth.sum(1)}
    measures, logs = np.full((len(test), len(MEASURES)), np.nan), np.full(len(test), np.nan)
    new = test if len(ranked) == len(test) else test.take(ranked)
    for block, scores in _scores(fit, new) if isinstance(fit, Fit) else fit.score_blocks(new):
        rows = ranked[block]
        measures[rows] = rank_measures(scores, truth[rows], own[rows])
        if isinstance(fit, Fit):
            logs[rows] = _log_likelihoods(scores, truth[rows], own[rows])
    if isinstance(fit, Fit):
        columns["link_prediction"] = logs
    columns |= dict(zip(MEASURES, measures.T, strict=True))
    return columns if new is test else columns | {"sampled": np.isin(range(len(test)), ranked)}


def _scores(fit: Fit, new: Corpus) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    posterior = fit.posterior_of(new)
    for rows in tracked(graph.row_blocks(len(new), len(fit.targets), _SCORES_AT_ONCE), "ranking"):
        scores = link_block(posterior, rows)
        if rows[0] == 0:
            warn_if_constant(scores)
        yield rows, scores


def _log_likelihoods(scores: np.ndarray, cited: sparse.csr_array, own: np.ndarray) -> np.ndarray:
    owner, copied = graph.entry_rows(cited), np.flatnonzero(own >= 0)
    scores[copied, own[copied]] = 0.0
    with np.errstate(divide="ignore", invalid="ignore"):
        shares = np.log(np.nan_to_num(scores[owner, cited.indices] / scores.sum(1)[owner]))
    shares[cited.indices == own[owner]] = 0.0  # A link to itself is not predicted.
    return np.bincount(owner, cited.data * shares, len(scores))
