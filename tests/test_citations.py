"""What topics cite: `most_cited`, and the evidence in the citation graph."""

import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyro
import pytest
from cases import random_corpus
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch
from planted import fitted, papers
from scipy import sparse
from torch.distributions import constraints

import citetopics as ct
from citetopics.cli.terminal import say_topics
from citetopics.inference.theta import Theta

link_models = pytest.mark.parametrize("model", [ct.LinkLDA, ct.LinkPLSALDA, ct.PairwiseLinkLDA])
EXAMPLES = Path(__file__).parent.parent / "examples"


def received(fit):
    """Topics x targets."""
    table = fit.most_cited(len(fit.ids)).pivot(index="topic", columns="id", values="citations")
    return table.reindex(columns=fit.targets).fillna(0).to_numpy()


def arrows(fit):
    ax = ct.explore.plot_citation_graph(fit, ax=Figure().add_subplot())
    return [patch for patch in ax.patches if isinstance(patch, FancyArrowPatch)]


@link_models
def test_most_cited_follows_citations_and_not_length(model):
    corpus = papers()
    fit = fitted(model(6), corpus)
    rows = [corpus.ids.index(name) for name in fit.targets]
    truth = (np.arange(600) % 6 == np.arange(6)[:, None]) @ corpus.links[:, rows]
    found, lengths = received(fit), corpus.counts.sum(1)[rows]
    assert np.corrcoef(found.ravel(), truth.ravel())[0, 1] > 0.9
    assert abs(np.corrcoef(found.sum(0), lengths)[0, 1]) < 0.1
    np.testing.assert_allclose(found.sum(0), truth.sum(0))
    if model is ct.LinkPLSALDA:  # Why the paper's own table will not do.
        assert np.corrcoef(fit.params["omega"].sum(0), lengths)[0, 1] > 0.9


def test_most_cited_sums_the_posterior_of_each_link():
    corpus = random_corpus(documents=14)
    model = ct.LinkLDA(3, pseudo_count=0.5)
    fit = ct.fit(model, corpus, max_iterations=500, tolerance=1e-12, leave_out=False)
    smoothed = received(fit) + 0.5  # Equation 12, at its fixed point.
    np.testing.assert_allclose(smoothed / smoothed.sum(1)[:, None], fit.params["omega"], atol=1e-4)
    table = fit.most_cited(100)
    assert list(table) == [*fit.influential_documents(), "citations"]
    assert set(table.id) == {corpus.ids[d] for d in corpus.links.indices} < set(fit.targets)
    np.testing.assert_allclose(table.groupby("topic").probability.sum(), 1)
    with pytest.raises(ct.CitetopicsError, match="does not model links"):
        ct.fit(ct.LDA(2), corpus, max_iterations=1).most_cited()


def test_the_terminal_says_what_is_cited_and_how_often(capsys):
    fit = fitted(ct.LinkPLSALDA(6), papers(120))
    say_topics(fit)
    printed = capsys.readouterr().out
    for row in fit.most_cited(1).itertuples():
        assert f"cites  {row.id} ({row.citations:.0f})" in printed


@pytest.mark.parametrize("model", [ct.LinkLDA(3), ct.PairwiseLinkLDA(3)])
def test_a_copy_of_a_built_in_model_is_asked_and_answers_the_same(model, recwarn):
    own = ct.Model(model.model, model.guide, 3)
    fit = ct.fit(own, random_corpus(documents=14), max_iterations=5)
    np.testing.assert_allclose(received(fit), received(replace(fit, model=None)), atol=1e-6)
    assert not recwarn


def test_a_model_with_more_to_it_than_omega_is_read_from_its_code():
    model = runpy.run_path(str(EXAMPLES / "popularity_switch.py"))["make_model"](6)
    fit = fitted(model, papers(60), 3)
    omega, popularity, rho = (fit.params[name] for name in ("omega", "popularity", "rho"))
    merged = replace(fit, model=None, params={"omega": rho[0] * omega + rho[1] * popularity})
    np.testing.assert_allclose(received(fit), received(merged), atol=1e-6)
    with pytest.warns(ct.CitetopicsWarning, match="code was not passed to load"):
        assert not np.allclose(received(replace(fit, model=None)), received(merged), atol=1e-6)


def test_a_model_that_does_not_cite_by_topic_says_so():
    def story(data):
        ct.LDA(6).model(data)
        habits = pyro.param("habits", data.start.even(2, data.num_targets), constraints.simplex)
        with data.plate("links") as links:
            by_parity = ct.TableCategorical(habits, (links.doc // 3) % 2)
            pyro.sample("target", by_parity, obs=links.value)

    corpus = papers(60)
    fit = fitted(ct.Model(story, ct.LDA(6).guide, 6), corpus, 3)
    with pytest.warns(ct.CitetopicsWarning, match="not a mixture"):
        found = received(fit)
    np.testing.assert_allclose(found, fit.proportions.to_numpy().T @ corpus.links_to(fit.targets))


@link_models
def test_the_graph_draws_the_planted_flows_and_nothing_when_they_are_shuffled(model):
    corpus = papers()
    fit = fitted(model(6), corpus)
    table = ct.explore.citation_graph(fit).set_index(["citing_topic", "cited_topic"])
    assert table.index[table.supported].tolist() == [(0, 1), (2, 3)]
    assert table.citations[0, 1] == pytest.approx(corpus.links[::6, 1::6].nnz, rel=0.05)
    assert table.citations.sum() == corpus.links.nnz
    assert len(arrows(fit)) == 2
    shuffled = [fitted(model(6), papers(shuffled=True, seed=seed)) for seed in range(4)]
    assert sum(len(arrows(one)) for one in shuffled) <= 1  # Of 120 that could be.


@pytest.fixture(scope="module")
def with_links():
    """A fit whose documents are each of one topic, of very unequal sizes, with any links."""
    fit = fitted(ct.LinkLDA(6), papers(400), 1)
    topic = np.repeat(np.arange(6), [200, 150, 30, 10, 5, 5])
    fit = replace(fit, theta=Theta("dirichlet", [1e3 * np.eye(6)[topic] + 0.1]), left_out=None)

    def build(citing, cited):
        links = sparse.coo_array((np.ones(len(citing)), (citing, cited)), (400, 400))
        corpus = ct.Corpus(np.ones((400, 60)), links=links)
        return replace(fit, training=replace(fit.training, corpus=corpus))

    return build


def test_p_values_and_errors_are_those_of_shuffling(with_links):
    random = np.random.default_rng(0)
    citing, cited = random.integers(400, size=(2, 1000))
    fits = (with_links(citing, random.permutation(cited)) for _ in range(100))
    tables = pd.concat(map(ct.explore.citation_graph, fits)).dropna()
    assert 0.02 < (tables.p_value < 0.05).mean() <= 0.055
    assert (tables.p_value < 0.005).mean() < 0.008
    large = tables.query("citing_topic == 0 and cited_topic == 1")
    assert large.error.mean() == pytest.approx((large.citations - large.expected).std(), rel=0.25)


def test_a_high_ratio_is_not_evidence_nor_is_one_papers_reference_list(with_links):
    random = np.random.default_rng(0)
    usual = random.integers(390, size=(2, 600))
    lone, one_paper = [[399], [390]], [[380] * 20, range(350, 370)]
    many_papers = [range(350, 380), random.integers(380, 390, size=30)]
    fit = with_links(*np.hstack([usual, lone, one_paper, many_papers]))
    table = ct.explore.citation_graph(fit).set_index(["citing_topic", "cited_topic"])
    assert table.ratio.idxmax() == (5, 4) and table.citations[3, 2] >= 20
    assert table.index[table.supported].tolist() == [(2, 3)]
    assert len(arrows(fit)) == 1


def test_a_flow_stands_out_though_nearly_all_citations_stay_within_topics(with_links):
    """Topic 2 cites topic 1 less than a shuffle of all the citations would, and only topic 1."""
    random = np.random.default_rng(0)
    ends = (0, 200), (200, 350), (350, 380)
    within = np.hstack([random.integers(*own, size=(2, 1000)) for own in ends])
    planted = [np.arange(350, 380), random.integers(200, 350, size=30)]
    others = random.integers(400, size=(2, 300))
    table = ct.explore.citation_graph(with_links(*np.hstack([within, planted, others])))
    flows = table.set_index(["citing_topic", "cited_topic"]).dropna()
    assert flows.index[flows.supported].tolist() == [(2, 1)] and flows.ratio[2, 1] < 1
    assert flows.p_value[flows.supported].max() < flows.p_value[~flows.supported].min()
    assert flows.supported.equals(flows.citations >= flows.needed)
