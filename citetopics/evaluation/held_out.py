"""`evaluate`: a fit's bound, perplexity and ranking on held-out documents."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import sparse
from torch import Tensor

from citetopics.corpus import graph
from citetopics.corpus.corpus import Corpus
from citetopics.data.new_documents import check_held_out, check_new
from citetopics.errors import CitetopicsError, share, warn, whole_number
from citetopics.evaluation.copies import has_copy
from citetopics.evaluation.importance import log_probabilities
from citetopics.evaluation.ranking import MEASURES, Ranker, rank_measures
from citetopics.fitting.using.citations import link_block, warn_if_constant
from citetopics.fitting.using.completion import completion_terms, unigram_terms
from citetopics.fitting.using.result import Fit
from citetopics.utils.isolation import isolated
from citetopics.utils.progress import tracked

_SCORES_AT_ONCE = 2**22
#: A document's links are held out even if its text is not. Every other column rests on the text.
_OF_LINKS = ("links", "unknown_links", "link_prediction", "sampled", *MEASURES)
NO_NEW_TEXT = "every test document has a copy in training, so there is no held-out text to predict"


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
    """Judge a fit on held-out documents. docs/evaluating.md defines each column.

    The row "all" has all that was held out: every document's citations, and the words of those
    with no copy in training. The next rows are the documents "with_copy" and "without_copy", and
    "paper" follows the paper, which scores the copies' words too. A recommender has no likelihood,
    and gets only the measures of ranking.

    Args:
        observed_share: the share of each document's words seen before predicting the rest.
        importance_samples: if above 0, also estimate log p(words) with so many draws a document.
        seed: for the choice of observed words and the draws.
        by_document: give a row for each document instead.
        ranked_documents: rank the citations of only so many documents, drawn at random, and give
            each estimate its standard error. Ranking all takes documents x targets steps.
    """
    documents = judged(fit, test, observed_share, importance_samples, seed, ranked_documents)
    if by_document:
        return documents
    copied = documents.has_copy
    groups = {"with_copy": documents[copied], "without_copy": documents[~copied]}
    if text_columns(documents):
        groups["paper"] = documents
        if copied.all():
            warn(f"{NO_NEW_TEXT}: the row with_copy has the fit to them")
    rows = [held_out(documents), *map(summarise, groups.values())]
    return pd.DataFrame(rows, ["all", *groups])


def judged(
    fit: Fit | Ranker,
    test: Corpus,
    observed_share: float,
    importance_samples: int,
    seed: int,
    ranked_documents: int | None,
) -> pd.DataFrame:
    """A row for each document."""
    if not isinstance(fit, Fit | Ranker):
        raise CitetopicsError(f"evaluate takes a Fit or a Recommender, not a {type(fit).__name__}")
    seed = whole_number("seed", seed, 0)
    observed_share = share("observed_share", observed_share)
    draws = whole_number("importance_samples", importance_samples, 0)
    counts = fit.training.matched_counts(test)
    ranked, ids = _chosen(len(test), ranked_documents, seed), pd.Index(test.ids, name="id")
    check_new(fit.training, test, counts)
    check_held_out(fit.training, test, fit.training.copies(test, counts))
    columns = {
        "has_copy": has_copy(fit.training, test, counts),
        "tokens": counts.sum(1),
        "unknown_tokens": test.counts.sum(1) - counts.sum(1),
    }
    if isinstance(fit, Ranker):
        return pd.DataFrame(columns | _links(fit, test, ranked), ids)
    with isolated(seed):
        # Section 4.2.1. A test set that comes without links has unknown links, not absent ones.
        unlinked = bool(fit.settings["links"]) and test.links is None
        posterior = fit.posterior_of(test, text_only=unlinked)
        story = posterior.story
        columns |= _bounds(posterior.terms(), len(test), unlinked)
        del posterior
        if "words" in story.plates | story.generated | story.whole:  # A blockmodel has none.
            columns["completion"], columns["completion_tokens"] = completion_terms(
                fit, test, observed_share, seed
            )
            columns["unigram_completion"] = unigram_terms(fit, test, observed_share, seed)
            _warn_if_worse_than_unigrams(fit, columns)
        if fit.settings["links"] and test.links is not None:
            columns |= _links(fit, test, ranked)
        if draws:
            names = ("log_probability", "log_probability_error", "effective_samples")
            columns |= dict(zip(names, log_probabilities(fit, test, draws, seed).T, strict=True))
    return pd.DataFrame(columns, ids)


def _warn_if_worse_than_unigrams(fit: Fit, columns: dict[str, np.ndarray]) -> None:
    new = ~columns["has_copy"]
    if (loss := (columns["unigram_completion"] - columns["completion"])[new].sum()) > 0:
        warn(
            f"{fit.settings['model']} predicts held-out words worse than their frequencies "
            f"alone do, by {loss / columns['completion_tokens'][new].sum():.3g} nats a word under "
            f'{fit.settings["method"]}: on a small corpus, try fewer topics, or pseudo_count="auto"'
        )


def _chosen(size: int, number: int | None, seed: int) -> np.ndarray:
    if number is None or whole_number("ranked_documents", number, 2) >= size:
        return np.arange(size)
    return np.sort(np.random.default_rng(seed).choice(size, number, replace=False))


def text_columns(documents: pd.DataFrame) -> list[str]:
    """The measures that a copy in training would flatter, with the counts that go with them."""
    if "completion" not in documents:
        return []
    return [name for name in documents if name not in ("has_copy", *_OF_LINKS)]


def held_out(documents: pd.DataFrame) -> dict[str, float]:
    """The summary in which no text that was trained on counts."""
    summary = summarise(documents)
    if columns := text_columns(documents):
        new = summarise(documents.loc[~documents.has_copy, ["has_copy", *columns]])
        del new["documents"]
        if not new["texts"]:  # A log probability of 0 would read as a perfect score.
            new |= {name: np.nan for name in new if not name.endswith(("texts", "tokens"))}
        summary |= new
    return summary


def summarise(documents: pd.DataFrame) -> dict[str, float]:
    summary: dict[str, float] = {"documents": len(documents)}
    if "completion" in documents:
        summary["texts"] = len(documents)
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


def _bounds(terms: dict[str, Tensor], size: int, unlinked: bool) -> dict[str, np.ndarray]:
    parts = {
        f"{'link' if name == 'links' else name}_bound": term[:size].numpy()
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
