"""Ordinary mistakes get a warning or a clear error, and their correct twins get neither."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import citetopics as ct

EXAMPLES = Path(__file__).parents[1] / "examples"
X = ct.explore


@pytest.fixture(autouse=True)
def no_unexpected_warnings():
    with warnings.catch_warnings():
        warnings.simplefilter("error", ct.CitetopicsWarning)
        yield


@pytest.fixture(scope="module")
def corpus():
    return ct.read_corpus(EXAMPLES / "papers.csv", EXAMPLES / "citations.csv")


@pytest.fixture(scope="module")
def fit(corpus):
    return ct.fit(ct.LinkPLSALDA(3), corpus)


@pytest.fixture(scope="module")
def recommender(corpus):
    return ct.fit_recommender(corpus)


def warns(text):
    return pytest.warns(ct.CitetopicsWarning, match=text)


@pytest.mark.parametrize("duplicated", [False, True])
def test_test_links_that_were_trained_on(corpus, duplicated):
    whole = corpus.bipartite() if duplicated else corpus
    (train, test), other = whole.split(0), whole.split(1)[1]
    fit = ct.fit(ct.LinkLDA(3), train)
    ct.evaluate(fit, test)
    trained_on = other.links[~np.isin(other.ids, test.ids)].nnz
    with warns(f"^{trained_on} of the test links"):
        ct.evaluate(fit, other)


def test_new_text_read_without_like(fit, recommender):
    table = pd.DataFrame({"text": ["gene cell protein"] * 19 + ["dna genome gene cell protein"]})
    for use in (fit.infer, recommender.link_scores, lambda new: ct.evaluate(fit, new)):
        use(ct.read_corpus(table, like=fit))
        use(ct.read_corpus(table[-3:]))  # So few documents lose no rare word.
        with warns("like=fit"):
            use(ct.read_corpus(table))


def test_an_id_that_is_used_again(corpus, fit, recommender):
    new = ct.read_corpus(pd.DataFrame({"id": ["s1"], "text": ["stars galaxy"]}), like=fit)
    for ranker in (fit, recommender):
        ranker.link_scores(ct.read_corpus(EXAMPLES / "papers.csv", like=fit))
        with warns("such as 's1'"):
            assert ranker.link_scores(new).s1.item() == 0


def test_compare_takes_each_measure_from_the_first_fit_that_has_it(corpus):
    train, test = corpus.split(0)
    fits = [ct.fit(model, train) for model in (ct.LDA(1), ct.LinkLDA(2), ct.LinkPLSALDA(3))]
    # One topic is the frequencies themselves, so smoothing decides which of the two is ahead.
    warnings.filterwarnings("ignore", "lda predicts held-out words worse")
    table = ct.compare(fits, test)
    np.testing.assert_allclose(table.rkl_difference, table.rkl - table.rkl["link-lda"])
    np.testing.assert_allclose(table.completion_difference, table.completion - table.completion.lda)


def test_exporting_over_another_fit(corpus, fit, tmp_path):
    X.export(fit, tmp_path)
    X.export(fit, tmp_path)
    with warns("still holds influence.csv, topic-citations.graphml,"):
        X.export(ct.fit(ct.LDA(3), corpus), tmp_path)


def test_a_table_is_what_its_name_says(fit, tmp_path):
    X.write_table(fit.top_words(), tmp_path / "words.tsv")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "words.tsv", sep="\t"), fit.top_words())
    with pytest.raises(ct.CitetopicsError, match=r"end its name in \.csv"):
        X.write_table(fit.top_words(), tmp_path / "words.xlsx")


def test_a_checkpoint_past_the_limit(corpus, tmp_path):
    options = {"checkpoint": tmp_path / "run", "tolerance": 0}
    ct.fit(ct.LDA(3), corpus, max_iterations=6, **options)
    with pytest.raises(ct.CitetopicsError, match="already at iteration 6"):
        ct.fit(ct.LDA(3), corpus, max_iterations=4, **options)


def test_each_number_of_topics_has_its_own_checkpoint(corpus, tmp_path):
    ct.choose_topics(ct.LDA, ct.Corpus(corpus.counts), [2, 3], checkpoint=tmp_path / "run")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["run.2-topics", "run.3-topics"]


@pytest.mark.parametrize(
    "function",
    [
        *(X.citation_graph, X.lasso_graph, X.similar_documents, X.to_pyldavis),
        *(X.plot_topics, X.plot_citation_graph, X.plot_lasso_graph),
    ],
)
def test_exploring_needs_a_fit(function, corpus, recommender):
    for wrong, said in ((corpus, "not a Corpus$"), (recommender, "give its topic_model")):
        with pytest.raises(ct.CitetopicsError, match=said):
            function(wrong)


def test_a_number_where_a_list_belongs(fit):
    with pytest.raises(ct.CitetopicsError, match="a list of numbers"):
        X.plot_topics(fit, topics=2)
    with pytest.raises(ct.CitetopicsError, match="no document '7'"):
        X.similar_documents(fit, 7)
