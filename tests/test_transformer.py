"""`TopicTransformer` in scikit-learn, and strings in place of a corpus."""

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import citetopics as ct

FIELDS = [
    ["galaxy", "quasar", "nebula", "redshift", "comet", "orbit"],
    ["enzyme", "protein", "genome", "membrane", "ribosome", "peptide"],
    ["tariff", "market", "inflation", "wages", "credit", "export"],
]
LABELS = np.arange(60) % 3
TEXTS = [" ".join(np.random.default_rng(d).choice(FIELDS[k], 20)) for d, k in enumerate(LABELS)]


@pytest.mark.filterwarnings("ignore::citetopics.CitetopicsWarning")  # The checks use fractions.
@parametrize_with_checks([ct.TopicTransformer(2, options={"max_iterations": 3})])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("first", [[], [CountVectorizer()]])
def test_a_pipeline_classifies_by_topic(first):
    steps = make_pipeline(*first, ct.TopicTransformer(3), LogisticRegression())
    assert steps.fit(TEXTS[:45], LABELS[:45]).score(TEXTS[45:], LABELS[45:]) == 1


@pytest.mark.filterwarnings("ignore::citetopics.CitetopicsWarning")
def test_a_grid_search_finds_the_planted_number_of_topics():
    search = GridSearchCV(ct.TopicTransformer(), {"num_topics": [1, 2, 3]}, cv=2).fit(TEXTS)
    assert search.best_params_ == {"num_topics": 3}
    assert search.best_score_ == pytest.approx(-np.log(6), abs=0.1)


def test_the_score_is_minus_the_log_of_the_perplexity():
    corpus = ct.read_corpus(pd.DataFrame({"text": TEXTS}))
    topics = ct.TopicTransformer(3, model=ct.CTM).fit(corpus)
    perplexity = ct.evaluate(topics.fit_, corpus).perplexity.with_copy
    assert topics.score(corpus) == pytest.approx(-np.log(perplexity))


def test_weights_are_not_quietly_taken_for_counts():
    with pytest.warns(ct.CitetopicsWarning, match="CountVectorizer"):
        make_pipeline(TfidfVectorizer(), ct.TopicTransformer(3)).fit(TEXTS)


def test_a_fit_takes_strings():
    table = pd.DataFrame({"id": [f"p{d}" for d in range(60)], "text": TEXTS})
    links = pd.DataFrame({"citing": table.id[3:].to_numpy(), "cited": table.id[:-3].to_numpy()})
    fit = ct.fit(ct.LinkLDA(3), ct.read_corpus(table, links=links))
    texts = ["The Galaxy and a comet.", "wages, credit and unheard-of words"]
    new = ct.read_corpus(pd.DataFrame({"id": ["a", "b"], "text": texts}), like=fit)
    np.testing.assert_array_equal(fit.infer(texts), fit.infer(new))
    np.testing.assert_allclose(fit.link_scores(texts[0]), fit.link_scores(new)[:1])
    with pytest.raises(ct.CitetopicsError, match="a list of strings"):
        fit.infer(table)


@pytest.mark.filterwarnings("ignore::citetopics.CitetopicsWarning")
@pytest.mark.parametrize("missing", [None, np.nan, pd.NA])
@pytest.mark.parametrize("form", [list, pd.Series, lambda texts: np.array(texts, dtype=object)])
def test_a_missing_abstract_is_an_empty_one(missing, form):
    topics = ct.TopicTransformer(3)
    expected = topics.fit_transform(["", *TEXTS, ""])
    np.testing.assert_array_equal(topics.fit_transform(form([missing, *TEXTS, missing])), expected)
    np.testing.assert_allclose(topics.transform(form([missing])), [[1 / 3] * 3])


def test_a_number_among_the_texts_is_named():
    with pytest.raises(ct.CitetopicsError, match="document 60 is not text, but 7"):
        ct.TopicTransformer(3).fit([*TEXTS, 7])


def test_the_seed_may_be_drawn():
    def seed(random_state):
        topics = ct.TopicTransformer(2, random_state=random_state, options={"max_iterations": 1})
        return topics.fit(TEXTS).fit_.settings["seed"]

    assert seed(None) != seed(None) and seed(np.int64(5)) == 5
    assert seed(np.random.RandomState(1)) == seed(np.random.RandomState(1)) != seed(1)


@pytest.mark.filterwarnings("ignore::citetopics.CitetopicsWarning")
def test_knowing_no_word_is_the_worst_score():
    with pytest.warns(ct.CitetopicsWarning, match="minus infinity"):
        assert ct.TopicTransformer(3).fit(TEXTS).score(["unheard gibberish"]) == -np.inf


@pytest.mark.filterwarnings("ignore::citetopics.CitetopicsWarning")
@pytest.mark.parametrize("model", [ct.LDA, ct.LinkLDA, ct.LinkPLSALDA, ct.PairwiseLinkLDA])
def test_a_corpus_is_cross_validated(model):
    corpus = ct.read_corpus(pd.DataFrame({"text": TEXTS}))
    corpus = ct.Corpus(corpus.counts, vocabulary=corpus.vocabulary, links=np.eye(60, k=-3))
    folds, topics = KFold(2, shuffle=True, random_state=0), ct.TopicTransformer(3, model=model)
    search = GridSearchCV(topics, {"num_topics": [1, 3]}, cv=folds, error_score="raise")
    assert search.fit(corpus).best_params_ == {"num_topics": 3}
    assert search.transform(corpus).shape == (60, 3)
    steps = make_pipeline(topics, LogisticRegression())
    assert cross_val_score(steps, corpus, LABELS, cv=2, error_score="raise").min() == 1


def test_rows_of_a_corpus_keep_their_ids_and_links():
    corpus = ct.datasets.toy()
    part = corpus[[3, 1]]
    assert part.ids == [corpus.ids[3], corpus.ids[1]] and corpus[1:3].ids == corpus.ids[1:3]
    assert (part.links != corpus.links[[3, 1]]).nnz == 0 and part.targets == corpus.targets
    for rows in (0, [1, 1], slice(0)):
        with pytest.raises(ct.CitetopicsError, match="distinct rows"):
            corpus[rows]
