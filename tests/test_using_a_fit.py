"""Topics, inference on new documents, link scores and held-out evaluation."""

import numpy as np
import pytest
from cases import DIRICHLET, MODELS, every_model, random_corpus
from scipy import sparse, special

import citetopics as ct
from citetopics.evaluation.ranking import rank_measures

TOY = ct.datasets.toy()


def test_table_5():
    fit = ct.fit(ct.LinkPLSALDA(2), TOY)
    words, beta = fit.top_words(3), fit.params["beta"]
    assert words.word.tolist() == [TOY.vocabulary[v] for row in beta for v in np.argsort(-row)[:3]]
    assert words.word.is_unique
    best = fit.influential_documents(1)
    assert best.id.tolist() == [fit.targets[d] for d in fit.params["omega"].argmax(1)]
    assert best.probability.tolist() == fit.params["omega"].max(1).tolist()
    np.testing.assert_allclose(fit.topic_weights().pi, fit.params["pi"])
    assert fit.topic_weights().weight.sum() == pytest.approx(1)


def test_proportions_of_each_role():
    fit = ct.fit(ct.LinkPLSALDA(3), random_corpus(), leave_out=False)
    gamma, joint = fit.posterior["gamma"], (fit.params["omega"].T * fit.params["pi"])
    expected = dict(zip(fit.targets, joint / joint.sum(1, keepdims=True), strict=True))
    expected |= dict(zip(fit.posterior_ids, gamma / gamma.sum(1, keepdims=True), strict=True))
    assert len(fit.targets) + len(fit.posterior_ids) > len(fit.ids) > len(fit.posterior_ids)
    np.testing.assert_allclose(fit.proportions, [expected[name] for name in fit.ids])


@pytest.mark.parametrize("name", DIRICHLET)
@pytest.mark.parametrize(("preset", "accuracy"), [(None, 1e-5), ("paper", 0.05)])
def test_infer_is_the_fixed_point_of_section_4_2_2(name, preset, accuracy):
    fit, new = ct.fit(MODELS[name](2), TOY, preset=preset), random_corpus(7, words=6)
    for counts, theta in zip(new.counts.toarray(), fit.infer(new).to_numpy(), strict=True):
        gamma = theta * (0.2 + counts.sum())
        phi = fit.params["beta"] * np.exp(special.digamma(gamma))[:, None]
        np.testing.assert_allclose(gamma, 0.1 + phi / phi.sum(0) @ counts, atol=accuracy)


@pytest.mark.parametrize("model", [ct.LinkLDA(2), ct.LinkPLSALDA(2)])
def test_link_scores_and_own_copies(model):
    fit = ct.fit(model, TOY)
    scores, expected = fit.link_scores(TOY), fit.infer(TOY).to_numpy() @ fit.params["omega"]
    assert (list(scores.index), list(scores.columns)) == (TOY.ids, fit.targets)
    own = np.array(TOY.ids)[:, None] == np.array(fit.targets)
    np.testing.assert_allclose(scores, expected * ~own)


def test_row_numbers_alone_do_not_make_two_documents_the_same():
    corpus = random_corpus()
    fit = ct.fit(ct.LinkLDA(2), corpus)
    assert (fit.link_scores(ct.Corpus(corpus.counts.toarray() + 1)) > 0).all(axis=None)
    assert fit.link_scores(corpus).loc["1", "1"] == 0


def test_ties_never_flatter():
    truth = sparse.csr_array([[1, 0, 1, 0, 0], [1, 0, 1, 0, 0], [0, 1, 0, 0, 1], [0, 0, 0, 1, 0]])
    scores = np.array([[1, 1, 1, 1, 1], [5, 4, 3, 3, 1], [9, 2, 3, 1, 7], [1, 2, 3, 4, 5]], float)
    rkl, chance, _, reciprocal, precision = rank_measures(scores, truth, np.array([-1, -1, 0, 3])).T
    np.testing.assert_array_equal(rkl, [5, 4, 3, np.nan])
    np.testing.assert_allclose(chance[:3], [4, 4, 10 / 3])
    np.testing.assert_allclose(reciprocal[:3], [1 / 4, 1, 1])
    np.testing.assert_allclose(
        precision[:3], [(1 / 4 + 2 / 5) / 2, (1 + 2 / 4) / 2, (1 + 2 / 3) / 2]
    )


def test_held_out_bound_by_hand():
    train, test = random_corpus(documents=16).split()
    fit = ct.fit(ct.LinkPLSALDA(3), train)
    found = ct.evaluate(fit, test, by_document=True)
    links = test.links.toarray()[:, train.citable]
    for words, cited, row in zip(test.counts.toarray(), links, found.itertuples(), strict=True):
        gamma = np.ones(3) * (0.1 + max(words.sum(), 1) / 3)
        for _ in range(2000):
            log_theta = special.digamma(gamma) - special.digamma(gamma.sum())
            joint = [fit.params[n] * np.exp(log_theta)[:, None] for n in ("beta", "omega")]
            gamma = 0.1 + joint[0] / joint[0].sum(0) @ words + joint[1] / joint[1].sum(0) @ cited
        prior = special.gammaln(gamma).sum() - special.gammaln(gamma.sum()) + special.gammaln(0.3)
        prior += (0.1 - gamma) @ log_theta - 3 * special.gammaln(0.1)
        parts = prior, words @ np.log(joint[0].sum(0)), cited @ np.log(joint[1].sum(0))
        assert (row.prior_bound, row.text_bound, row.link_bound) == pytest.approx(parts, abs=1e-4)
        assert row.bound == pytest.approx(sum(parts), abs=1e-6)


@every_model
def test_documents_with_and_without_a_copy_are_reported_apart(name):
    corpus = random_corpus(3, documents=24)
    corpus = ct.Corpus(corpus.counts, links=corpus.links.toarray() * (np.arange(24) < 12))
    train, test = corpus.split()
    table = ct.evaluate(ct.fit(MODELS[name](2), train, max_iterations=20), test)
    copies = len(set(test.ids) & set(train.ids))
    assert table.documents.tolist() == [len(test), copies, len(test) - copies, len(test)]
    assert table.texts["all"] == len(test) - copies
    assert 0 < copies < len(test)
    assert table.bound.paper == pytest.approx(table.bound.iloc[1:3].sum())
    text = table.filter(regex="bound|completion|perplexity|tokens")
    assert text.loc["all"].equals(text.loc["without_copy"])
    links = table.drop(columns=[*text, "texts"])
    assert links.loc["all"].equals(links.loc["paper"])
    assert np.isfinite(table).all(axis=None)
    assert ("rkl" in table) == (name not in ("lda", "ctm"))


def test_without_a_pseudo_count_an_unseen_word_is_impossible():
    train, test = ct.Corpus([[2, 1, 0], [0, 3, 0]]), ct.Corpus([[1, 0, 1]])
    for options in ({"preset": "paper"}, {}):
        assert (
            ct.evaluate(ct.fit(ct.LDA(2, pseudo_count=0), train, **options), test).bound["all"]
            == -np.inf
        )
    assert np.isfinite(ct.evaluate(ct.fit(ct.LDA(2), train), test).bound["all"])


def test_completion_with_one_topic_is_the_unigram_perplexity():
    fit = ct.fit(ct.LDA(1, pseudo_count=0), ct.Corpus([[1, 3]]))
    row = ct.evaluate(fit, ct.Corpus([[10, 0], [0, 20]]), observed_share=0.1).loc["all"]
    assert row.completion_tokens == 27
    assert row.perplexity == pytest.approx((0.25**9 * 0.75**18) ** (-1 / 27))


def test_compare_pairs_documents():
    train, test = with_copies()
    fits = [ct.fit(model, train) for model in (ct.LinkLDA(2), ct.LinkPLSALDA(2))]
    table = ct.compare(fits, test)
    first, second = (ct.evaluate(fit, test, by_document=True) for fit in fits)
    row, difference = table.loc["link-plsa-lda"], second.completion - first.completion
    difference = difference[~first.has_copy]
    assert row.completion_difference == pytest.approx(difference.sum())
    assert row.completion_difference_error == pytest.approx(difference.std() * row.texts**0.5)
    assert row.rkl_difference == pytest.approx(second.rkl.mean() - first.rkl.mean())
    assert table.loc["link-lda"].bound_difference == 0
    with_lda = ct.compare([fits[0], ct.fit(ct.LDA(2), train)], test).loc["lda"]
    assert np.isnan(with_lda.bound_difference)
    assert np.isfinite(with_lda.completion_difference)


def with_copies():
    corpus = random_corpus(3, documents=24)
    links = corpus.links.toarray() * (np.arange(24) < 12)
    links[np.arange(12), np.arange(12)] = 1
    return ct.Corpus(corpus.counts, links=links).split()


def test_compare_pairs_only_the_texts_that_are_new():
    train, test = with_copies()
    fits = [ct.fit(model, train) for model in (ct.LinkLDA(2), ct.LinkPLSALDA(2))]
    row = ct.compare(fits, test).iloc[1]
    first, second = (ct.evaluate(fit, test).completion.without_copy for fit in fits)
    assert row.completion == row.completion_without_copy == pytest.approx(second)
    assert row.completion_difference == pytest.approx(second - first)
    assert row.completion_without_copy_difference == row.completion_difference


def test_compare_keeps_documents_that_are_impossible():
    train, test = ct.Corpus([[2, 1, 0], [0, 3, 0]]), ct.Corpus([[1, 0, 1], [2, 1, 0], [1, 3, 0]])
    models = ct.LDA(1, pseudo_count=0), ct.LDA(2, pseudo_count=0), ct.LDA(2)
    with pytest.warns(ct.CitetopicsWarning, match="pseudo_count"):
        table = ct.compare([ct.fit(model, train) for model in models], test)
    np.testing.assert_array_equal(table.bound_difference, [np.nan, np.nan, np.inf])
    assert table.bound_difference_error.isna().all()


def test_compare_does_not_pair_ranks_among_other_targets():
    train, test = with_copies()
    models = [ct.PairwiseLinkLDA(2, bipartite=bipartite) for bipartite in (True, False)]
    with pytest.warns(ct.CitetopicsWarning, match="other targets"):
        row = ct.compare([ct.fit(model, train, max_iterations=5) for model in models], test).iloc[1]
    assert row.filter(regex="^(bound|rkl|link_prediction)_difference$").isna().sum() == 3
    assert np.isfinite(row.completion_difference)


@pytest.mark.parametrize("model", [ct.LinkLDA, ct.LinkPLSALDA, ct.PairwiseLinkLDA])
def test_link_prediction_normalises_link_scores_without_the_own_copy(model):
    train, test = with_copies()
    fit = ct.fit(model(2), train, max_iterations=20)
    scores, expected = fit.link_scores(test), []
    for name, row in zip(test.ids, test.links.toarray(), strict=True):
        cited = [target for target in np.repeat(test.targets, row) if target != name]
        expected.append(np.log(scores.loc[name, cited] / scores.loc[name].sum()).sum())
    np.testing.assert_allclose(ct.evaluate(fit, test, by_document=True).link_prediction, expected)


def test_the_lengths_of_documents_make_no_edges_in_the_lasso_graph():
    generator, beta = np.random.default_rng(0), np.kron(np.eye(8), np.full(20, 0.05))
    lengths = generator.lognormal(5.5, 1, 600).astype(int) + 5
    counts = generator.multinomial(lengths, generator.dirichlet(np.ones(8), 600) @ beta)
    fit = ct.fit(ct.LDA(8, alpha=1.0), ct.Corpus(counts), max_iterations=100)
    assert not (ct.explore.lasso_graph(fit).weight > 0).any()


@every_model
def test_similar_documents_by_sampled_hellinger_distance(name):
    fit = ct.fit(MODELS[name](3), random_corpus(), max_iterations=30, leave_out=False)
    generator, draws = np.random.default_rng(0), {}
    for d, proportions in fit.proportions.iterrows():
        row = fit.posterior_ids.index(d) if d in fit.posterior_ids else None
        if row is None:
            draws[d] = proportions.to_numpy()[None]
        elif name == "ctm":
            spread = np.sqrt(fit.posterior["nu2"][row])
            draws[d] = special.softmax(
                generator.normal(fit.posterior["lambda"][row], spread, (40_000, 3)), 1
            )
        else:
            draws[d] = generator.dirichlet(fit.posterior["gamma"][row], 40_000)
    with pytest.warns(ct.CitetopicsWarning, match="1 documents have no words"):
        found = ct.explore.similar_documents(fit, number=20)
    assert len(found) == 8 * 7
    assert (found.groupby("document").distance.diff().dropna() >= 0).all()
    for row in found.itertuples():
        distance = ((draws[row.document] ** 0.5 - draws[row.id] ** 0.5) ** 2).sum(1).mean()
        assert row.distance == pytest.approx(distance, abs=0.015)
