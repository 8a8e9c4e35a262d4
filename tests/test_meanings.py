"""A model says what its quantities are. Where it does not, or is likely wrong, the user is told."""

import numpy as np
import pyro
import pyro.distributions as dist
import pytest
import torch
from cases import example, planted_topics
from table_models import random_corpus
from torch.distributions import constraints

import citetopics as ct
from citetopics import TableCategorical as Table
from citetopics.cli.main import main

CORPUS = random_corpus(0)


def draw_theta(data):
    with data.plate("documents"):
        return pyro.sample("theta", dist.Dirichlet(data.alpha))


def with_words(data, theta, name="beta"):
    beta = pyro.param(name, data.start.topics(data.num_words), constraints.simplex)
    with data.plate("words") as words:
        z = pyro.sample("z", Table(theta, words.doc))
        pyro.sample("word", Table(beta, z), obs=words.value)
    return beta


def fitted(story, corpus=CORPUS, guide=None, **options):
    return ct.fit(ct.Model(story, guide, 2), corpus, **{"max_iterations": 3} | options)


def test_a_site_with_k_components_is_not_taken_for_the_proportions():
    def story(data):
        with data.plate("documents"):
            pyro.sample("decoy", dist.Dirichlet(torch.tensor([50.0, 1.0])))
            shares = pyro.sample("shares", dist.Dirichlet(data.alpha))
        with_words(data, shares)

    fit = fitted(story, leave_out=False)
    gamma = fit.posterior["gamma_shares"]
    np.testing.assert_allclose(fit.proportions, gamma / gamma.sum(1, keepdims=True))


def test_declared_quantities_are_reported_and_cost_the_exact_bound_nothing():
    mixing = torch.tensor([[0.9, 0.1], [0.3, 0.7]], dtype=torch.float64)

    def story(data):
        with data.plate("documents"):
            shares = pyro.sample("shares", dist.Dirichlet(data.alpha))
        table = with_words(data, shares, "table")
        pyro.deterministic("theta", shares @ mixing)
        pyro.deterministic("beta", table.flip(0))
        pyro.deterministic("unused", shares.tanh())

    fit = fitted(story, leave_out=False)
    gamma = fit.posterior["gamma_shares"]
    assert fit.settings["method"] == "derived" and fit.elbo_error is None
    np.testing.assert_allclose(fit.proportions, gamma / gamma.sum(1)[:, None] @ mixing.numpy())
    assert fit.top_words(1).probability.tolist() == fit.params["table"].max(1)[::-1].tolist()


def by_year(data):
    shares = pyro.param("shares", data.start.even(3, 2), constraints.simplex)
    beta = pyro.param("beta", data.start.topics(data.num_words), constraints.simplex)
    with data.plate("words") as words:
        z = pyro.sample("z", Table(shares, data.column("year")[words.doc]))
        pyro.sample("word", Table(beta, z), obs=words.value)


@pytest.mark.filterwarnings("ignore:.*worse than their frequencies")
def test_a_model_needs_no_theta(tmp_path):
    train, test = CORPUS.split(test_share=0.3)
    fitted(by_year, train).save(tmp_path / "fit")
    fit = ct.load(tmp_path / "fit", model=ct.Model(by_year, num_topics=2))
    assert len(fit.top_words(2)) == 4 and "<table" in fit._repr_html_()
    year = test.metadata.year.map({"early": 0, "late": 1, "middle": 2})
    wanted = (test.counts.toarray() * np.log(fit.params["shares"] @ fit.params["beta"])[year]).sum()
    assert ct.evaluate(fit, test, by_document=True).bound.sum() == pytest.approx(wanted)
    for use in (lambda: fit.proportions, lambda: fit.infer(test)):
        with pytest.raises(ct.CitetopicsError, match=r'pyro.deterministic\("theta"'):
            use()


def test_the_command_takes_a_file_of_the_gallery_and_one_without_a_theta(tmp_path, capsys):
    (tmp_path / "plain.py").write_text(
        "import pyro, torch, citetopics as ct\n"
        "def story(data):\n"
        "    simplex = torch.distributions.constraints.simplex\n"
        "    beta = pyro.param('beta', data.start.topics(data.num_words), simplex)\n"
        "    with data.plate('words') as words:\n"
        "        z = pyro.sample('z', ct.TableCategorical(data.start.even(2)()))\n"
        "        pyro.sample('word', ct.TableCategorical(beta, z), obs=words.value)\n"
        "def make_model(num_topics):\n"
        "    return ct.Model(story, num_topics=num_topics)\n"
    )
    gallery = example("seeded").model.__code__.co_filename
    papers = gallery.replace("seeded.py", "papers.csv")
    for number, file in enumerate([gallery, str(tmp_path / "plain.py")]):
        flags = ["--model", file, "--topics", "2", "--max-iterations", "3"]
        assert main(["fit", papers, *flags, "--out", str(tmp_path / f"{number}.fit")]) == 0, (
            capsys.readouterr().err
        )


def test_a_category_is_predicted_from_the_text():
    def story(data):
        theta = draw_theta(data)
        with_words(data, theta)
        classes = pyro.param("classes", data.start.even(2, 2), constraints.simplex)
        with data.plate("label") as labels:
            y = pyro.sample("y", Table(theta, labels.doc))
            pyro.sample("class", Table(classes, y), obs=labels.value)

    train, test = CORPUS.split(test_share=0.3)
    fit = fitted(story, train, max_iterations=20)
    predicted = fit.predict(test, "label")
    assert list(predicted) == ["no", "yes"]
    np.testing.assert_allclose(predicted, fit.infer(test) @ fit.params["classes"])
    with pytest.raises(ct.CitetopicsError, match="does not generate 'year'; it generates label"):
        fit.predict(test, "year")


def test_a_covariate_keeps_its_semicolons_and_a_new_value_gets_a_warning():
    counts, sources = np.ones((4, 3)), ["BRAIN; A JOURNAL", "CELL", "CELL", "BRAIN; A JOURNAL"]
    model = example("structural").make_model(2, ("source",))
    fit = ct.fit(model, ct.Corpus(counts, metadata={"source": sources}), max_iterations=1)
    assert fit.params["effects"].shape == (3, 2)
    with pytest.warns(ct.CitetopicsWarning, match="'NATURE', never occur in training"):
        fit.infer(ct.Corpus(counts[:1], ids=["new"], metadata={"source": ["NATURE"]}))


def test_a_fit_worse_than_the_unigram_gets_a_warning():
    train, test = ct.LDA(3).simulate({"beta": planted_topics()}, 60).split()
    good = ct.evaluate(ct.fit(ct.LDA(3), train), test).loc["all"]
    assert good.perplexity < good.unigram_perplexity
    skewed = np.tile(np.geomspace(1, 1e-3, 24), (3, 1))
    start = {"beta": skewed / skewed.sum(1, keepdims=True)}
    with pytest.warns(ct.CitetopicsWarning, match="worse than their frequencies"):
        bad = ct.evaluate(ct.fit(ct.LDA(3), train, start=start, max_iterations=0), test)
    assert bad.unigram_perplexity["all"] == good.unigram_perplexity


def test_constant_link_scores_get_a_warning():
    def story(data):
        with_words(data, draw_theta(data))
        with data.plate("links") as links:
            pyro.sample("target", Table(data.start.even(data.num_targets)()), obs=links.value)

    train, test = CORPUS.split(test_share=0.3)
    with pytest.warns(ct.CitetopicsWarning, match="same link score"):
        fitted(story, train).link_scores(test)


def test_collapsed_topics_get_a_warning():
    corpus = ct.LDA(3).simulate({"beta": planted_topics()}, 30)
    with pytest.warns(ct.CitetopicsWarning, match="collapsed: of 3, only 1"):
        ct.fit(ct.LDA(3), corpus, start={"beta": np.full((3, 24), 1 / 24)})


def test_a_parameter_or_network_that_is_never_trained_gets_a_warning():
    network = torch.nn.Linear(1, 2).double()

    def idle(data):
        pyro.param("idle", torch.ones(2))
        with_words(data, draw_theta(data))

    def unregistered(data):
        with data.plate("documents"):
            prior = network(data.column("score")[:, None]).exp()
            theta = pyro.sample("theta", dist.Dirichlet(prior))
        with_words(data, theta)

    with pytest.warns(ct.CitetopicsWarning, match="'idle' never gets a gradient"):
        fitted(idle, max_iterations=0)
    with pytest.warns(ct.CitetopicsWarning, match="never trained: register it with pyro.module"):
        fitted(unregistered, max_iterations=0)


@pytest.mark.parametrize("method", ["derived", "svi"])
def test_a_guide_s_network_is_trained_in_the_fit_and_left_as_it_was(method):
    network = torch.nn.Linear(9, 2).double()
    before = network.weight.detach().clone()

    def guide(data):
        with data.plate("documents"):
            gamma = 1 + pyro.module("encoder", network)(data.counts).softmax(-1)
            pyro.sample("theta", dist.Dirichlet(gamma))
        with data.plate("words") as words:
            phi = pyro.param("phi", data.start.even(len(words), 2), constraints.simplex)
            pyro.sample("z", dist.Categorical(phi))

    fit = ct.fit(ct.Model(ct.LDA(2).model, guide, 2), CORPUS, method, max_iterations=3)
    (trained,) = (value for name, value in fit.posterior.items() if name.endswith("weight"))
    assert np.abs(trained - before.numpy()).max() > 1e-3
    assert torch.equal(network.weight, before)


def test_check_model_passes_a_site_whose_draws_never_vary():
    def story(data):
        with_words(data, draw_theta(data))
        with data.plate("documents"):
            pyro.sample("rare", dist.Bernoulli(1e-9))

    def guide(data):
        ct.LDA(2).guide(data)
        with data.plate("documents"):
            pyro.sample("rare", dist.Bernoulli(1e-7))

    assert "not checked" not in ct.testing.check_model(ct.Model(story, guide, 2), draws=30)
