"""`choose_topics`: what more topics gain and lose."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from citetopics.corpus.corpus import Corpus
from citetopics.errors import CitetopicsError, whole_number
from citetopics.evaluation.coherence import coherence, exclusivity
from citetopics.evaluation.held_out import evaluate, summarise
from citetopics.fitting.defining.model import Model
from citetopics.fitting.fit import fit
from citetopics.fitting.using.result import Fit
from citetopics.utils.isolation import limited
from citetopics.utils.progress import tracked

_TOP_WORDS = 10


def choose_topics(
    model: Callable[[int], Model],
    corpus: Corpus,
    num_topics: Iterable[int] = (5, 10, 20, 40, 80),
    *,
    seed: int = 0,
    test_share: float = 0.2,
    ranked_documents: int | None = 2000,
    **options: Any,
) -> pd.DataFrame:
    """Fit each number of topics to one split, and give a row of measures for each.

    docs/choosing-topics.md defines them, and `explore.plot_topic_choice` draws them.

    Args:
        model: a class such as `LDA`, or any function from a number of topics to a model.
        seed: for the split and the fits.
        ranked_documents: as for `evaluate`; None ranks every held-out document's citations.
        options: for `fit`, such as `method`, `starts` or `threads`.
    """
    models = _models(model, num_topics)
    if not isinstance(corpus, Corpus):
        raise CitetopicsError(f"choose_topics takes a Corpus, not a {type(corpus).__name__}")
    if corpus.counts.shape[1] < 2:
        raise CitetopicsError("coherence is over pairs of words, and this corpus has one word")
    if ranked_documents is not None:
        whole_number("ranked_documents", ranked_documents, 2)
    train, test = _split(corpus, seed, test_share)
    threads, checkpoint = options.pop("threads", None), options.pop("checkpoint", None)
    rows, documents = {}, {}
    with limited(None if threads is None else whole_number("threads", threads)):
        for size, each in tracked(models.items(), "numbers of topics", options.get("progress")):
            own = None if checkpoint is None else f"{checkpoint}.{size}-topics"
            fitted = fit(each, train, seed=seed, checkpoint=own, **options)
            if fitted.interrupted:
                raise KeyboardInterrupt
            documents[size] = evaluate(
                fitted, test, seed=seed, by_document=True, ranked_documents=ranked_documents
            )
            rows[size] = _measures(fitted, corpus, documents[size])
    table = _perplexities(documents).join(pd.DataFrame.from_dict(rows, orient="index"))
    return table.rename_axis("num_topics")


def _models(model: Callable[[int], Model], num_topics: Iterable[int]) -> dict[int, Model]:
    """All of them first, so that a mistake does not wait for the fits before it."""
    listed = list(num_topics) if isinstance(num_topics, Iterable) else []
    if not listed:
        raise CitetopicsError(f"num_topics must be a list such as [5, 10, 20], not {num_topics!r}")
    models = {}
    for size in sorted({whole_number("num_topics", size) for size in listed}):
        made = model(size) if callable(model) and not isinstance(model, Model) else None
        if not isinstance(made, Model) or made.num_topics != size:
            raise CitetopicsError(
                "model must take a number of topics and return a model with so many: "
                "give LDA, say, and not LDA(10)"
            )
        models[size] = made
    return models


def _split(corpus: Corpus, seed: int, test_share: float) -> tuple[Corpus, Corpus]:
    """A held-out document stays in training if others cite it. Should that leave no text to
    predict, they all go, and citations of them are not ranked."""
    train, test = corpus.split(seed, test_share=test_share)
    trained, held = set(train.originals), set(test.originals)
    worded = np.flatnonzero(np.diff(test.counts.indptr))
    if all(test.originals[row] in trained for row in worded):
        train = train.take(np.flatnonzero([name not in held for name in train.originals]))
    return train, test


def _measures(fitted: Fit, corpus: Corpus, documents: pd.DataFrame) -> dict[str, Any]:
    topics = fitted.table("beta")
    words = np.argsort(-topics, axis=1, kind="stable")[:, :_TOP_WORDS]
    summary = summarise(documents)
    return {name: summary[name] for name in ("rkl", "rkl_error") if name in summary} | {
        "coherence": coherence(words, corpus.counts).mean(),
        "exclusivity": exclusivity(words, topics).mean(),
        "seconds": fitted.history.seconds.iloc[-1],
        "converged": fitted.converged,
    }


def _perplexities(documents: dict[int, pd.DataFrame]) -> pd.DataFrame:
    """Text with a copy in training would reward the topics that memorise it, so it is left out."""
    first = next(iter(documents.values()))
    kept = (first.completion_tokens > 0) & ~first.has_copy
    if not kept.any():
        raise CitetopicsError(
            "the held-out documents have no words, or only repeat training ones: raise test_share"
        )
    logs = pd.DataFrame({size: table.completion[kept] for size, table in documents.items()})
    tokens = first.completion_tokens[kept]
    perplexity = np.exp(-logs.sum() / tokens.sum())
    # The standard error of a ratio of sums, carried to the scale of perplexity.
    gaps = logs.sub(logs[perplexity.idxmin()], axis=0)
    residuals = gaps - np.outer(tokens, gaps.sum() / tokens.sum())
    error = perplexity * residuals.sem() / tokens.mean()
    return pd.DataFrame({"perplexity": perplexity, "perplexity_error": error})
