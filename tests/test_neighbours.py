"""Similar documents by their words too, given the corpus that was fitted."""

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfTransformer

import citetopics as ct
from citetopics.explore import similarity


def papers(counts, rows=slice(None)):
    ids, words = [f"p{n}" for n in range(len(counts))], map(str, range(counts.shape[1]))
    return ct.Corpus(counts, ids=ids, vocabulary=words)[rows]


@pytest.fixture(scope="module")
def counts():
    """Two topics. Papers 2n and 2n + 1 share two rare words, which no topic can show."""
    topics = np.kron(np.eye(2), np.full(10, 0.1))[np.arange(60) // 30]
    rare = np.kron(np.eye(30, dtype=int), [[2, 1], [1, 2]])
    return np.hstack([np.random.default_rng(0).multinomial(40, topics), rare])


@pytest.fixture(scope="module")
def fit(counts):
    return ct.fit(ct.LDA(2), papers(counts, slice(59)), max_iterations=20)


def test_the_distance_is_mostly_that_of_tf_idf(fit, counts, monkeypatch):
    monkeypatch.setattr(similarity, "_DENSE_WORDS", 15)
    found = ct.explore.similar_documents(fit, number=58, corpus=papers(counts))
    by_topics = ct.explore.similar_documents(fit, number=58).set_index(["document", "id"]).distance
    vectors = TfidfTransformer(sublinear_tf=True).fit_transform(counts[:59])
    roots = np.sqrt(fit.proportions)
    assert by_topics["p3", "p40"] == pytest.approx(
        ((roots.loc["p3"] - roots.loc["p40"]) ** 2).sum()
    )
    one, other = (found[end].str[1:].astype(int) for end in ("document", "id"))
    by_words = 2 - 2 * (vectors @ vectors.T).toarray()[one, other]
    expected = 0.96 * by_words + 0.04 * by_topics[zip(found.document, found.id, strict=True)]
    np.testing.assert_allclose(found.distance, expected, atol=1e-5)
    first = found["rank"] == 1
    assert (other[first] == one[first] ^ 1)[:58].all()


def test_a_new_document_finds_its_twin_whatever_the_order_of_the_corpus(fit, counts):
    new, backwards = papers(counts, [59, 0]), papers(counts, slice(None, None, -1))
    assert ct.explore.similar_documents(fit, new, 1, corpus=backwards).id.tolist() == ["p58", "p1"]


def test_a_corpus_that_was_not_fitted_is_not_taken_for_it(fit, counts):
    edited = counts.copy()
    edited[4] = counts[40]
    with pytest.warns(ct.CitetopicsWarning, match="lacks 2 of 59 .*'p0' is missing"):
        found = ct.explore.similar_documents(fit, "p41", corpus=papers(edited, slice(1, None)))
    assert found.id[0] == "p40" and "p4" not in set(found.id)
    with pytest.raises(ct.CitetopicsError, match=r"not the one that was fitted .*other words"):
        ct.explore.similar_documents(fit, corpus=papers(counts + 1))
    with pytest.raises(ct.CitetopicsError, match="not a str: read its files again"):
        ct.explore.report(fit, "page.html", corpus="papers.csv")
