"""A fit's proportions leave each document's own counts out, and what rests on them follows."""

import runpy
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pyro
import pyro.distributions as dist
import pytest
from cases import random_corpus
from planted import fitted, papers
from scipy import special
from scipy.optimize import linear_sum_assignment
from torch.distributions import constraints

import citetopics as ct
from citetopics.explore.correlations import papers_behind, ties
from citetopics.fitting.using.citations import expected_logs

EXAMPLES = Path(__file__).parent.parent / "examples"


@cache
def small(concentration, documents=400, topics=15, words=4000):
    """Topics with more cells than the corpus has words. The corpus, theta and beta."""
    random, zipf = np.random.default_rng(0), 1 / np.arange(1, words + 1)
    own = random.dirichlet(300 * zipf**0.5 / (zipf**0.5).sum(), topics)
    beta = (zipf / zipf.sum() + own) / 2
    theta = random.dirichlet(np.full(topics, concentration), documents)
    counts = random.multinomial(90, theta @ beta)
    kept, authors = (counts > 0).sum(0) >= 2, [[f"a{d}"] for d in range(documents)]
    return ct.Corpus(counts[:, kept], metadata={"authors": authors}), theta, beta[:, kept]


def error(fit, shares, theta, beta):
    match = linear_sum_assignment(-np.sqrt(beta) @ np.sqrt(fit.params["beta"]).T)[1]
    return np.abs(np.asarray(shares)[:, match] - theta).sum(1).mean() / 2


def expected_counts(weights, table, counts):
    """Documents x topics x values."""
    return weights[..., None] * table * (counts / (weights @ table).clip(1e-300))[:, None]


def check_by_hand(fit, seen, own, pseudo_count=0.01):
    """`seen` and `own` have each plate's counts, and their expected topics."""
    _, first, original = np.unique(fit.training.original_numbers, True, True)
    marks = fit.training.fingerprints[first]
    turns = np.argsort(np.argsort(np.where(marks > 0, marks, np.inf), kind="stable"))
    fold = (turns % 5)[original]
    for d in np.flatnonzero(seen[0].sum(1)):
        gamma, tables = np.ones(fit.num_topics), []
        for counts in own:
            others = counts[fold != fold[d]].sum(0)
            spread = np.sqrt(others.sum(0) + 0.5)
            unseen = np.outer(others.clip(max=1).sum(1), spread / spread.sum())
            table = others + unseen + pseudo_count
            tables.append(table / table.sum(1, keepdims=True))
        for _ in range(50):
            w, earlier = np.exp(special.digamma(gamma)), gamma
            gamma = 0.1 + sum(w * (t @ (x[d] / (w @ t))) for x, t in zip(seen, tables, strict=True))
            if np.abs(gamma - earlier).sum() < 0.05:
                break
        np.testing.assert_allclose(fit.proportions.iloc[d], gamma / gamma.sum(), atol=1e-6)


def with_words(data, beta):
    with data.plate("documents"):
        theta = pyro.sample("theta", dist.Dirichlet(data.alpha))
    with data.plate("words") as words:
        z = pyro.sample("z", ct.TableCategorical(theta, words.doc))
        pyro.sample("word", ct.TableCategorical(beta, z), obs=words.value)


def from_logits(data):
    logits = pyro.param("logits", lambda: data.start.topics(data.num_words)().log())
    with_words(data, pyro.deterministic("beta", logits.softmax(-1)))


@pytest.mark.parametrize("model", [ct.LDA, ct.CTM])
@pytest.mark.parametrize(("concentration", "most"), [(0.2, 0.55), (0.03, 0.25)])
def test_planted_proportions_are_found_in_a_small_corpus(model, concentration, most):
    corpus, theta, beta = small(concentration)
    fit = ct.fit(model(15), corpus)
    assert fit.fitted_means.max(1).mean() > 0.9
    assert fit.proportions.max(axis=1).mean() == pytest.approx(theta.max(1).mean(), abs=0.15)
    assert error(fit, fit.proportions, theta, beta) < most
    assert not ties(fit).supported.any() and ct.explore.lasso_graph(fit).empty


@pytest.mark.parametrize("name", ["author_topic", "background_words", "pachinko", "stick_breaking"])
def test_a_users_model_gets_nearer_to_the_planted_ones(name):
    corpus, theta, beta = small(0.5, 60, 6, 2000)
    model = runpy.run_path(str(EXAMPLES / f"{name}.py"))["make_model"](6)
    fit = ct.fit(
        model, corpus, start={"beta": ct.fit(ct.LDA(6), corpus).params["beta"]}, max_iterations=12
    )
    assert (
        error(fit, fit.proportions, theta, beta) < error(fit, fit.fitted_means, theta, beta) - 0.05
    )


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (ct.LDA(3), {}),
        (ct.LDA(3), {"method": "online", "batch_size": 5}),
        (ct.LDA(3), {"method": "svi"}),
        (ct.LDA(3), {"backend": "torch"}),
        (ct.PairwiseLinkLDA(3), {}),
        (ct.Model(from_logits, None, 3), {}),
    ],
)
def test_they_are_the_e_step_on_the_other_documents_words(model, options):
    corpus = random_corpus(documents=14)
    fit, words = ct.fit(model, corpus, max_iterations=3, **options), corpus.counts.toarray()
    own = expected_counts(np.exp(expected_logs(fit.theta)), fit.params["beta"], words)
    check_by_hand(fit, [words], [own], 0.01 * ("logits" not in fit.params))


@pytest.mark.parametrize("bipartite", [False, True])
def test_its_citations_count_and_are_left_out_too_with_its_copy(bipartite):
    corpus = random_corpus(documents=14).bipartite() if bipartite else random_corpus(documents=14)
    fit = ct.fit(ct.LinkLDA(3), corpus, max_iterations=10)
    seen = [corpus.counts.toarray(), corpus.links_to(fit.targets).toarray()]
    weights, tables = np.exp(expected_logs(fit.theta)), (fit.params["beta"], fit.params["omega"])
    check_by_hand(fit, seen, list(map(expected_counts, [weights] * 2, tables, seen)))


def test_a_cited_text_is_left_out_in_both_of_its_roles():
    corpus = random_corpus(documents=14)
    fit = ct.fit(ct.LinkPLSALDA(3), corpus, max_iterations=10)
    (beta, omega, pi), targets = (
        (fit.params[n] for n in ("beta", "omega", "pi")),
        fit.training.targets,
    )
    seen, weights = (
        [corpus.counts.toarray(), corpus.links_to(fit.targets).toarray()],
        np.zeros((14, 3)),
    )
    weights[fit.training.rows] = np.exp(expected_logs(fit.theta))
    own = list(map(expected_counts, [weights] * 2, (beta, omega), seen))
    cited = expected_counts(pi * omega.T, beta, seen[0][targets])
    own[0][targets] += cited
    own[1][targets, :, np.arange(len(targets))] += cited.sum(2)
    check_by_hand(fit, seen, own)


def test_the_order_of_the_documents_does_not_matter():
    corpus, order = ct.Corpus(papers(100).counts), np.random.default_rng(0).permutation(100)
    fit, shuffled = (fitted(ct.LDA(6), part) for part in (corpus, corpus.take(order)))
    np.testing.assert_allclose(shuffled.proportions, fit.proportions.iloc[order], atol=1e-9)


def test_the_bound_and_the_predictions_stay_the_methods_own(tmp_path):
    corpus, model = random_corpus(documents=14), ct.PairwiseLinkLDA(3)
    fit, plain = (ct.fit(model, corpus, max_iterations=9, leave_out=x) for x in (True, False))
    gamma = fit.posterior["gamma"]
    np.testing.assert_array_equal(gamma, plain.posterior["gamma"])
    np.testing.assert_allclose(plain.proportions, gamma / gamma.sum(1, keepdims=True))
    assert fit.elbo == plain.elbo and not np.allclose(fit.proportions, plain.proportions, atol=0.01)
    assert fit.link_scores(corpus).equals(plain.link_scores(corpus))
    assert fit.influential_documents().equals(plain.influential_documents())
    fit.save(tmp_path / "fit")
    assert ct.load(tmp_path / "fit").proportions.equals(fit.proportions)
    paper = ct.fit(ct.LDA(3), corpus, preset="paper", max_iterations=2)
    np.testing.assert_array_equal(paper.proportions, paper.theta.mean())


def test_a_callbacks_fit_has_them_too_and_the_run_is_not_disturbed():
    seen, corpus, options = [], random_corpus(), {"max_iterations": 4, "tolerance": 0}
    watched = ct.fit(ct.LDA(4), corpus, callback=lambda p: seen.append(p.to_fit()), **options)
    alone = ct.fit(ct.LDA(4), corpus, **options)
    assert watched.elbo == alone.elbo and seen[-1].proportions.equals(alone.proportions)


def test_topics_that_were_given_have_nothing_to_forget():
    def story(data):
        with_words(data, data.tensor(np.eye(2) * 0.8 + 0.1))

    fit = ct.fit(ct.Model(story, None, 2), ct.Corpus([[5, 1], [0, 4]]), max_iterations=3)
    assert fit.left_out is None and not any("proportions" in note for note in fit.notes)


def test_a_model_that_cannot_forget_a_document_says_so():
    def story(data):
        slopes = pyro.param("slopes", data.tensor(np.array([1.0, 2.0])), constraints.positive)
        ranks = data.tensor(np.linspace(0, 1, data.num_words))
        with_words(data, (slopes[:, None] * ranks).softmax(-1))

    fit = ct.fit(ct.Model(story, None, 2), random_corpus(), max_iterations=1)
    assert any("bound's E[theta]" in note and "'word'" in note for note in fit.notes)
    np.testing.assert_array_equal(fit.proportions, fit.theta.mean())


def test_the_transformer_treats_training_texts_like_new_ones():
    counts = small(0.2)[0].counts
    topics = ct.TopicTransformer(15).fit(counts[:300])
    known, new = (topics.transform(part) for part in (counts[:300][::-1], counts[300:]))
    np.testing.assert_array_equal(known, topics.fit_.proportions[::-1])
    plain = topics.fit_.infer(ct.Corpus(counts[300:])).max(axis=1).mean()
    assert plain + 0.05 < new.max(1).mean() < known.max(1).mean() < new.max(1).mean() + 0.15


def test_the_transformers_score_leaves_out_training_texts():
    counts = small(0.5, 60, 6, 2000)[0].counts
    topics = ct.TopicTransformer(6).fit(counts[:40])
    assert topics.score(counts[:40]) > topics.score(counts[40:]) == topics.score(counts[30:])


@pytest.fixture(scope="module")
def with_shares():
    fit = fitted(ct.LDA(6), papers(400), 1)
    return lambda shares: replace(fit, left_out=shares / shares.sum(1, keepdims=True))


def test_a_planted_correlation_is_a_tie_with_its_papers():
    sigma = np.eye(8)
    sigma[0, 1] = sigma[1, 0] = 0.8
    planted = {"beta": np.kron(np.eye(8), np.full(10, 0.1)), "mu": np.zeros(8), "sigma": 4 * sigma}
    corpus = ct.CTM(8).simulate(planted, num_documents=400, words_per_document=60)
    fit = ct.fit(ct.CTM(8), corpus, start={"beta": planted["beta"] * 0.92 + 0.001})
    table = ties(fit).query("supported")
    assert table[["topic", "neighbour"]].to_numpy().tolist() == [[0, 1]]
    smaller = fit.proportions.iloc[papers_behind(fit, 0, 1), :2].min(axis=1)
    assert len(smaller) == table.papers.item() > 20 and smaller.min() >= 0.1
    assert smaller.is_monotonic_decreasing


def test_independent_topics_seldom_pass_though_some_are_rare(with_shares):
    """A large topic takes up the slack, so that the others are not pushed apart."""
    random, passed = np.random.default_rng(0), 0
    for _ in range(200):
        shares = random.gamma([1e4, 0.01, 0.01, 0.05, 0.3, 1], size=(400, 6))
        passed += ties(with_shares(shares)).supported.any()
    assert passed <= 14


def test_two_papers_make_no_tie(with_shares):
    shares = np.eye(6)[np.arange(400) % 4] + 1e-4
    shares[:6] = [0, 0, 0, 0, 1, 1]
    assert ties(with_shares(shares)).query("supported").papers.tolist() == [6]
    shares[2:6] = [1, 0, 0, 0, 0, 0]
    assert not ties(with_shares(shares)).supported.any()


def test_a_topic_cites_what_its_papers_cite_by_their_reported_shares():
    fit = fitted(ct.LinkLDA(6), papers(60), 1)
    moved = replace(fit, left_out=np.tile(np.eye(6)[2], (60, 1)))
    assert fit.most_cited().topic.nunique() == 6 and set(moved.most_cited().topic) == {2}
