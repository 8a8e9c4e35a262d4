"""A model of the user's own gets what a built-in one gets, and the same numbers."""

import numpy as np
import pandas as pd
import pyro
import pyro.distributions as dist
import pytest
import torch
from torch.distributions import constraints

import citetopics as ct
from citetopics import TableCategorical as Table
from citetopics.guides.lda import lda as lda_guide
from citetopics.guides.link_lda import link_lda as link_guide
from citetopics.guides.pairwise_link_lda import pairwise_link_lda as pairs_guide
from citetopics.models.link_lda import link_lda
from citetopics.models.pairwise_link_lda import pairwise_link_lda

BETA = np.kron(np.eye(2), np.ones(5)) * 0.18 + 0.01
OMEGA = np.kron(np.eye(2), np.ones(4)) * 0.23 + 0.01


@pytest.fixture(scope="module")
def corpus():
    story = ct.LinkPLSALDA(2, alpha=0.3)
    params = {"beta": BETA, "omega": OMEGA, "pi": [0.5, 0.5]}
    corpus = story.simulate(params, 24, words_per_document=25)
    generator = np.random.default_rng(0)
    corpus.metadata = corpus.metadata.assign(
        label=generator.choice(["a", "b", "c"], len(corpus)),
        score=generator.normal(size=len(corpus)),
    )
    return corpus


@pytest.fixture(scope="module")
def split(corpus):
    return corpus.split()


def copy_of(built_in):
    cited_text = isinstance(built_in, ct.LinkPLSALDA)
    return ct.Model(built_in.model, built_in.guide, 2, cited_text=cited_text, name="copy")


def words(data, theta):
    beta = pyro.param("beta", data.start.topics(data.num_words), constraints.simplex)
    with data.plate("words") as entries:
        z = pyro.sample("z", Table(theta, entries.doc))
        pyro.sample("word", Table(beta, z), obs=entries.value)


def draw_theta(data):
    with data.plate("documents"):
        return pyro.sample("theta", dist.Dirichlet(data.alpha))


@pytest.mark.parametrize(
    "built_in",
    [
        ct.LinkLDA(2),
        ct.LinkPLSALDA(2),
        ct.PairwiseLinkLDA(2),
        ct.PairwiseLinkLDA(2, variant="literal"),
    ],
    ids=["link-lda", "link-plsa-lda", "pairwise", "pairwise-literal"],
)
def test_a_copy_of_a_built_in_model_predicts_the_same(built_in, split):
    train, test = split
    theirs = ct.fit(built_in, train, backend="torch", max_iterations=60)
    ours = ct.fit(copy_of(built_in), train, start=theirs, max_iterations=0)
    pd.testing.assert_frame_equal(ours.infer(test), theirs.infer(test), atol=1e-3)
    directions = ["incoming", "within"] * isinstance(built_in, ct.PairwiseLinkLDA)
    for direction in ["outgoing", *directions]:
        got, want = (fit.link_scores(test, direction) for fit in (ours, theirs))
        pd.testing.assert_frame_equal(got, want, atol=2e-4)
    got, want = (ct.evaluate(fit, test, by_document=True) for fit in (ours, theirs))
    pd.testing.assert_frame_equal(got, want, atol=2e-2, check_like=True)


def test_link_scores_come_from_the_model_and_not_from_theta_times_omega(split):
    def backwards(data):
        theta = draw_theta(data)
        words(data, theta)
        omega = pyro.param("omega", data.start.topics(data.num_targets), constraints.simplex)
        with data.plate("links") as links:
            z = pyro.sample("z_link", Table(theta, links.doc))
            pyro.sample("target", Table(omega, 1 - z), obs=links.value)

    train, test = split
    fit = ct.fit(ct.Model(backwards, link_guide, 2), train, max_iterations=30)
    theta, omega = fit.infer(test).to_numpy(), fit.params["omega"]
    np.testing.assert_allclose(fit.link_scores(test), theta @ omega[::-1], atol=1e-10)
    assert not np.allclose(fit.link_scores(test), theta @ omega, atol=0.05)


def test_a_mask_is_part_of_the_prediction_and_of_the_simulation(split):
    def model(data):
        theta = draw_theta(data)
        words(data, theta)
        omega = pyro.param("omega", data.start.topics(data.num_targets), constraints.simplex)
        with data.plate("links") as links:
            z = pyro.sample("z_link", Table(theta, links.doc))
            for parity in (0, 1):
                with pyro.poutine.mask(mask=links.doc % 2 == parity):
                    pyro.sample(f"target{parity}", Table(omega, z * 0 + parity), obs=links.value)

    train, test = split
    model = ct.Model(model, link_guide, 2)
    fit = ct.fit(model, train, max_iterations=2)
    np.testing.assert_allclose(fit.link_scores(test), fit.params["omega"][np.arange(len(test)) % 2])
    citing, cited = model.simulate({"beta": BETA, "omega": np.eye(2)}).links.nonzero()
    np.testing.assert_array_equal(cited, citing % 2)


def labelled(data):
    theta = draw_theta(data)
    words(data, theta)
    size = data.entries("label").num_values
    classes = pyro.param("classes", data.start.even(2, size), constraints.simplex)
    with data.plate("label") as labels:
        y = pyro.sample("y", Table(theta, labels.doc))
        pyro.sample("class", Table(classes, y), obs=labels.value)


def labelled_guide(data):
    lda_guide(data)
    with data.plate("label") as labels:
        psi = pyro.param("psi", data.start.even(len(labels), 2), constraints.simplex)
        pyro.sample("y", dist.Categorical(psi))


@pytest.mark.parametrize("hybrid", [False, True])
def test_minibatches_come_close_to_coordinate_ascent(corpus, hybrid):
    """With a label for every document, that plate is as long as theirs, but is batched."""
    model = ct.Model(labelled, labelled_guide, 2)
    ascent = ct.fit(model, corpus, max_iterations=60)
    svi = ct.fit(model, corpus, "svi", batch_size=16, hybrid=hybrid, max_iterations=60)
    assert svi.history.elbo.iloc[0] < 1.1 * ascent.elbo
    assert svi.elbo == pytest.approx(ascent.elbo, rel=0.01)
    assert list(svi.posterior) == ["gamma"]


def scored(data):
    theta = draw_theta(data)
    words(data, theta)
    weights = pyro.param("weights", data.start.full(0.0, 2))
    with data.plate("documents"):
        pyro.sample("score", dist.StudentT(30.0, theta @ weights, 0.1), obs=data.column("score"))


@pytest.fixture(scope="module")
def estimated(corpus):
    model = ct.Model(scored, lda_guide, 2)
    drawn = model.simulate({"beta": BETA, "weights": [-1.0, 1.0]}, like=corpus)
    return ct.fit(model, drawn, "svi", max_iterations=150), drawn


def test_a_model_without_a_closed_form_gets_a_labelled_estimate(estimated):
    fit, _ = estimated
    assert "stock" in fit.label and "an estimate" in repr(fit)
    assert 0 < fit.elbo_error < 0.02 * abs(fit.elbo)
    np.testing.assert_allclose(np.sort(fit.params["weights"]), [-1, 1], atol=0.2)


def test_it_infers_from_the_text_alone(estimated):
    fit, drawn = estimated
    theta = fit.infer(ct.Corpus(drawn.counts))
    misleading = ct.Corpus(drawn.counts, metadata={"score": -drawn.metadata["score"].to_numpy()})
    pd.testing.assert_frame_equal(fit.infer(misleading), theta)
    # From text alone the model is LDA.
    lda = ct.fit(ct.LDA(2), drawn, start={"beta": fit.params["beta"]}, max_iterations=0)
    assert np.abs(theta - lda.infer(ct.Corpus(drawn.counts))).to_numpy().mean() < 0.03


def test_the_sampled_estimator_learns_with_small_steps(split):
    options = {"learning_rate": 0.03, "tolerance": 0, "max_iterations": 400}
    sampled = ct.fit(ct.LDA(2), split[0], "svi", estimator="sampled", **options)
    ascent = ct.fit(ct.LDA(2), split[0], backend="torch")
    assert sampled.history.elbo.iloc[0] < 1.2 * ascent.elbo
    assert sampled.elbo == pytest.approx(ascent.elbo, rel=0.05)


def test_simulation_refuses_what_it_would_get_wrong(corpus):
    def shifted(data):
        beta = pyro.param("beta", data.start.topics(data.num_words), constraints.simplex)
        theta = draw_theta(data)
        with data.plate("words") as entries:
            z = pyro.sample("z", Table(theta, entries.doc))
            pyro.sample("word", Table(beta, z), obs=9 - entries.value)

    with pytest.raises(ct.CitetopicsError, match="'word' cannot be simulated"):
        ct.Model(shifted, lda_guide, 2).simulate({"beta": BETA})
    with pytest.raises(ct.CitetopicsError, match=r"'theta'\] must have shape \(20, 2\)"):
        ct.LDA(2).simulate({"beta": BETA, "theta": np.full((30, 2), 0.5)})


def test_new_documents_never_refit_the_training_documents_that_they_read(split):
    def transposed(data):
        gamma = pyro.param("gamma_t", lambda: data.start.gamma()().T, constraints.positive)
        with data.plate("documents"):
            pyro.sample("theta", dist.Dirichlet(gamma.T))
        with pyro.poutine.block(hide=["theta", "gamma"]), pyro.get_param_store().scope():
            pairs_guide(data)

    train, test = split
    fit = ct.fit(ct.Model(pairwise_link_lda, transposed, 2), train, max_iterations=1)
    for use in (ct.evaluate, ct.Fit.link_scores):
        with pytest.raises(ct.CitetopicsError, match="read site 'theta' as it was fitted"):
            use(fit, test)


def test_new_documents_never_refit_a_shared_site(split):
    def model(data):
        theta = draw_theta(data)
        beta = pyro.sample("beta", dist.Dirichlet(torch.ones(2, 10)).to_event(1))
        with data.plate("words") as entries:
            z = pyro.sample("z", Table(theta, entries.doc))
            pyro.sample("word", Table(beta, z), obs=entries.value)

    def collapsed(data):
        lda_guide(data)
        counts = torch.zeros(10, 2).index_add(0, data.words.value, pyro.param("phi"))
        pyro.sample("beta", dist.Dirichlet(1 + counts.T).to_event(1))

    fit = ct.fit(ct.Model(model, collapsed, 2), split[0], max_iterations=1)
    with pytest.raises(ct.CitetopicsError, match="read site 'beta' as it was fitted"):
        fit.infer(split[1])


def test_a_point_estimate_for_each_document_is_said_to_flatter_the_held_out_bound(split):
    def model(data):
        theta = draw_theta(data)
        own = pyro.param("own", data.start.even(data.num_documents, 2, 10), constraints.simplex)
        with data.plate("words") as entries:
            z = pyro.sample("z", Table(theta, entries.doc))
            pyro.sample("word", Table(own, entries.doc, z), obs=entries.value)

    fit = ct.fit(ct.Model(model, lda_guide, 2), split[0], max_iterations=1)
    with pytest.warns(ct.CitetopicsWarning, match="'own' is estimated for each document"):
        ct.evaluate(fit, split[1])


def test_loading_runs_no_code_and_takes_the_model_again(split, tmp_path):
    calls = []

    def counted(data):
        calls.append(1)
        link_lda(data)

    (train, test), model = split, ct.Model(counted, link_guide, 2)
    fit = ct.fit(model, train, max_iterations=30)
    fit.save(tmp_path / "fit")
    calls.clear()
    bare = ct.load(tmp_path / "fit")
    assert not calls and bare.model is None and bare.elbo == fit.elbo
    whole = ct.load(tmp_path / "fit", model=model)
    pd.testing.assert_frame_equal(bare.proportions, fit.proportions)
    pd.testing.assert_frame_equal(bare.top_words(), fit.top_words())
    with pytest.raises(ct.CitetopicsError, match=r"load\(path, model="):
        bare.infer(test)
    pd.testing.assert_frame_equal(whole.link_scores(test), fit.link_scores(test))


def test_loading_with_another_model_is_refused(split, tmp_path):
    train = split[0]
    models = ct.Model(link_lda, link_guide, 2), ct.Model(labelled, labelled_guide, 2)
    smaller = ct.Model(lambda data: words(data, draw_theta(data)), lda_guide, 2)
    ct.fit(models[0], train, max_iterations=1).save(tmp_path / "fit")
    for other in (models[1], smaller):
        with pytest.raises(ct.CitetopicsError, match=r"'z_link'.*pass the model that made it"):
            ct.load(tmp_path / "fit", model=other)


def authored(data):
    K, A = data.num_topics, data.entries("authors").num_values
    omega = pyro.param("omega", data.start.even(K, data.num_targets), constraints.simplex)
    writers = pyro.param("writers", data.start.even(K, A), constraints.simplex)
    theta = draw_theta(data)
    words(data, theta)
    with data.plate("links") as links:
        z = pyro.sample("z_link", Table(theta, links.doc))
        pyro.sample("target", Table(omega, z), obs=links.value)
    with data.plate("authors") as authors:
        z = pyro.sample("z_author", Table(theta, authors.doc))
        pyro.sample("author", Table(writers, z), obs=authors.value)


def authored_guide(data):
    link_guide(data)
    with data.plate("authors") as authors:
        chi = pyro.param("chi", data.start.even(len(authors), data.num_topics), constraints.simplex)
        pyro.sample("z_author", dist.Categorical(chi))


AUTHORED = ct.Model(authored, authored_guide, 2)
WRITERS = np.kron(np.eye(2), [0.7, 0.3])
PLANTED = {"beta": BETA, "omega": OMEGA, "writers": WRITERS}


def with_authors(cells):
    return AUTHORED.prepare(ct.Corpus(np.ones((len(cells), 2)), metadata={"authors": cells}))


def test_planted_authors_are_recovered_and_predicted(tmp_path):
    like = ct.LinkLDA(2).simulate({"beta": BETA, "omega": OMEGA}, 120, words_per_document=20)
    like.metadata = like.metadata.assign(authors=["a; b; c", "b;c;d", ""] * 40)
    corpus = AUTHORED.simulate(PLANTED, like=like)
    assert corpus.metadata.authors.str.len().fillna(0).tolist() == [3, 3, 0] * 40
    train, test = corpus.split(test_share=0.2)
    ct.fit(AUTHORED, train, max_iterations=30).save(tmp_path / "fit")
    fit = ct.load(tmp_path / "fit", model=AUTHORED)
    order = np.argsort(-fit.params["beta"][:, 0])
    assert fit.params["writers"][order] == pytest.approx(WRITERS, abs=0.12)

    names = AUTHORED.prepare(train).categories("authors")
    scores = (fit.infer(test) @ fit.params["writers"]).set_axis(names, axis=1)
    true = test.metadata.authors.explode().dropna()
    assert np.mean([scores.at[pair] for pair in true.items()]) > 0.4  # Chance is 0.25.

    test.metadata = test.metadata.rename(columns={"authors": "Authors"})
    with pytest.warns(ct.CitetopicsWarning, match="none of these documents has a value of"):
        assert ct.evaluate(fit, test).authors_bound["all"] == 0


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "cells",
    [
        ["Ng, A.; Li, B.", "", " Li, B.;"],
        pd.Categorical(["Ng, A.;Li, B.", None, "Li, B."]),
        [["Ng, A.", " Li, B."], [""], ("Li, B.", None)],
    ],
    ids=["text", "categorical", "lists"],
)
def test_every_way_to_write_authors_gives_the_same_plate(cells):
    data = with_authors(cells)
    entries = data.entries("authors")
    assert data.categories("authors").tolist() == ["Li, B.", "Ng, A."]
    assert (entries.doc.tolist(), entries.value.tolist()) == ([0, 0, 2], [0, 1, 0])
    with pytest.raises(ct.CitetopicsError, match=r"several values.*data.plate"):
        data.column("authors")


def test_a_covariate_is_missing_where_blank_and_a_list_keeps_its_semicolons():
    data = with_authors([["a; b"], " ", "c", []])
    assert data.categories("authors").tolist() == ["a; b", "c"]
    assert data.column("authors").tolist() == [0, -1, 1, -1]


@pytest.mark.parametrize("both", ["Ng, Li", "Ng and Li", "Ng|Li", "['Ng', 'Li']"])
def test_authors_joined_in_another_way_get_a_warning(both):
    with pytest.warns(ct.CitetopicsWarning, match="counts as one value.*semicolons"):
        with_authors(["Ng", "['Li']", both]).entries("authors")


def test_simulation_says_what_is_wrong_with_its_arguments(corpus):
    with pytest.raises(ct.CitetopicsError, match=r"pass like=corpus.*'authors'"):
        AUTHORED.simulate(PLANTED)
    with pytest.raises(ct.CitetopicsError, match=r"shape \(2, 10\), and has shape \(10, 2\)"):
        ct.LDA(2).simulate({"beta": BETA.T}, like=corpus)
    with pytest.raises(ct.CitetopicsError, match="sum to one"):
        ct.LDA(2).simulate({"beta": 2 * BETA})
