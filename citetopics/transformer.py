"""A topic model as a scikit-learn transformer."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from citetopics.corpus.corpus import Corpus
from citetopics.data.new_documents import as_corpus
from citetopics.data.training import Training, summarise
from citetopics.errors import CitetopicsError, warn
from citetopics.evaluation.copies import has_copy
from citetopics.fitting.defining.catalogue import LDA
from citetopics.fitting.fit import fit
from citetopics.fitting.using.completion import completion_terms
from citetopics.fitting.using.result import Fit
from citetopics.inference.compiled.left_out import unseen_counts
from citetopics.readers.reading import read_corpus
from citetopics.utils.isolation import isolated


class TopicTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Turns documents into their topic proportions, in a `Pipeline` or a `GridSearchCV`.

    The documents are a list of strings, a matrix of counts with a row for each, or a `Corpus`,
    which a model of links needs. A missing string, such as None or NaN, is a document without
    words.

    A training text becomes its row of `fit_.proportions`, and a new one is inferred with the topics
    smoothed in the same way, so a pipeline's next step does not learn from memorised documents.
    `score` is minus the log perplexity of the texts that were not trained on, or of all if all
    were, and minus infinity if no word is known.

    Args:
        model: a class such as `CTM`, or any function from a number of topics to a model. By
            default, `LDA`.
        alpha: passed to `model`, if it is given.
        random_state: the seed, or a `RandomState` to draw one from; None draws it from NumPy's.
        options: for `fit`, such as `{"method": "online"}`.

    Attributes:
        fit_: the `Fit`.
        components_: its topics, topics x words.
    """

    def __init__(
        self,
        num_topics: int = 10,
        *,
        model: Any = None,
        alpha: Any = None,
        random_state: int | np.random.RandomState | None = 0,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.num_topics, self.model, self.alpha = num_topics, model, alpha
        self.random_state, self.options = random_state, options

    def fit(self, X: Any, y: Any = None) -> Self:
        make = LDA if self.model is None else self.model
        if not callable(make):
            raise CitetopicsError(f"model must be a class or function, such as LDA, not {make!r}")
        model = make(self.num_topics, **({} if self.alpha is None else {"alpha": self.alpha}))
        if texts := _texts(X):
            X = read_corpus(pd.DataFrame({"text": texts}))
        corpus = X if isinstance(X, Corpus) else Corpus(self._counts(X, reset=True))
        self.fit_ = fit(model, corpus, seed=_seed(self.random_state), **self.options or {})
        self._n_features_out = self.num_topics
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Each document's topic proportions, documents x topics.

        A training text gets its row of `fit_.proportions`, with its own words left out of the
        topics, and a new one is inferred from its words with the topics smoothed in the same way.
        So the next step of a pipeline learns from the same kind of numbers as it is tested on.
        """
        corpus, fitted = self._new(X), self.fit_
        if fitted.left_out is None:
            return fitted.infer(corpus).to_numpy()
        shares = np.array(_with_smoothed_topics(fitted).infer(corpus))
        rows = _training_rows(fitted.training, corpus)
        shares[rows >= 0] = fitted.left_out[rows[rows >= 0]]
        return shares

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log probability of a word in one half of a document, given the other half.
        It is minus the log of `evaluate`'s perplexity. Texts that were trained on are left out,
        unless all were. With no known word to predict, it is minus infinity, the worst score."""
        corpus = self._new(X)
        with isolated():
            logs, tokens = completion_terms(self.fit_, corpus, 0.5, 0)
        is_new = ~has_copy(self.fit_.training, corpus, self.fit_.training.matched_counts(corpus))
        if is_new.any():
            logs, tokens = logs[is_new], tokens[is_new]
        if not tokens.sum():
            warn("these documents have no word that the topics know, so they score minus infinity")
            return -np.inf
        return float(logs.sum() / tokens.sum())

    @property
    def components_(self) -> np.ndarray:
        return self.fit_.table("beta")

    def _new(self, X: Any) -> Corpus:
        check_is_fitted(self, "fit_")
        if isinstance(X, Corpus):
            return X
        if texts := _texts(X):
            return as_corpus(self.fit_.training, texts)
        return Corpus(self._counts(X, reset=False), vocabulary=self.fit_.vocabulary)

    def _counts(self, X: Any, reset: bool) -> sparse.csr_array:
        matrix = validate_data(self, X, accept_sparse="csr", dtype=np.float64, reset=reset)
        check_non_negative(matrix, type(self).__name__)
        counts = sparse.csr_array(matrix, copy=True)
        if (counts.data % 1).any():
            warn(
                "a topic model takes counts, so these fractions are rounded up: if they are "
                "TF-IDF weights, use CountVectorizer instead"
            )
            counts.data = np.ceil(counts.data)
        return counts

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        return tags


def _with_smoothed_topics(fitted: Fit) -> Fit:
    """A story that draws or computes its beta does not read this one, and stays as it is."""
    if not fitted.has_topics:
        return fitted
    counts = fitted.params["beta"].T * (fitted.training.lengths @ fitted.fitted_means).clip(1e-9)
    counts += unseen_counts(counts)
    beta = np.ascontiguousarray((counts / counts.sum(0)).T)
    return replace(fitted, params=fitted.params | {"beta": beta})


def _training_rows(training: Training, corpus: Corpus) -> np.ndarray:
    """For each document that has words, the first in training with the same counts, or -1."""
    lengths, fingerprints, _, digests = summarise(training.matched_counts(corpus))
    known = pd.MultiIndex.from_arrays([training.lengths, training.fingerprints, training.digests])
    rows = pd.Series(np.arange(len(known)), known)[~known.duplicated() & (training.lengths > 0)]
    asked = pd.MultiIndex.from_arrays([lengths, fingerprints, digests])
    return rows.reindex(asked, fill_value=-1).to_numpy()


def _texts(X: Any) -> list[str]:
    """The documents as strings; none if they come in another form."""
    if isinstance(X, str):
        raise CitetopicsError("give a list of documents, not one string")
    if not (isinstance(X, list | tuple) or getattr(X, "ndim", 0) == 1) or sparse.issparse(X):
        return []
    texts = ["" if pd.api.types.is_scalar(one) and pd.isna(one) else one for one in X]
    others = [place for place, one in enumerate(texts) if not isinstance(one, str)]
    if others and any(isinstance(one, str) for one in X):
        raise CitetopicsError(f"document {others[0]} is not text, but {texts[others[0]]!r:.40}")
    return [] if others else texts


def _seed(random_state: Any) -> int:
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31 - 1))
