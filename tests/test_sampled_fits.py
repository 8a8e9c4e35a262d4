"""A Gibbs fit is a `Fit` like any other, and every fit has draws."""

import runpy
import tracemalloc
from pathlib import Path

import numpy as np
import pyro
import pyro.distributions as dist
import pytest
import torch
from torch.distributions import constraints

import citetopics as ct
from citetopics import TableCategorical as Table
from citetopics.cli.main import main
from citetopics.fitting.running.stability import matches

EXAMPLES = Path(__file__).parent.parent / "examples"
RANDOM = np.random.default_rng(0)
BETA = RANDOM.dirichlet(np.full(40, 0.1), 4)
THETA = RANDOM.dirichlet(np.full(4, 0.3), 150)
CORPUS = ct.Corpus(
    RANDOM.multinomial(40, THETA @ BETA),
    links=np.tril(RANDOM.random((150, 150)) < 0.03, -1).astype(int),
    metadata={
        "authors": [[f"a{d % 7}", f"b{d % 5}"][: 1 + d % 2] for d in range(150)],
        "year": np.arange(150) % 6,
        "label": ["xy"[d % 2] for d in range(150)],
        "score": RANDOM.normal(size=150),
    },
)
LEARNED = ct.LinkLDA(4, alpha=[0.1] * 4, estimate_alpha=True, pseudo_count="auto")
pytestmark = pytest.mark.filterwarnings("ignore:the chains disagree")


def example(name, *arguments, **settings):
    return runpy.run_path(str(EXAMPLES / f"{name}.py"))["make_model"](*arguments, **settings)


def sampled(model, sweeps=40, corpus=CORPUS, **options):
    return ct.fit(model, corpus, "gibbs", max_iterations=sweeps, **options)


@pytest.fixture(scope="module")
def chains():
    model = ct.LDA(4, alpha=0.3, pseudo_count=0.1)
    return sampled(model, 400, starts=3, start="random", seed=1)


def assert_same(fit, other):
    for name in fit.params:
        assert np.array_equal(fit.params[name], other.params[name]), name
    assert fit.proportions.equals(other.proportions)
    assert np.array_equal(fit.draws("theta"), other.draws("theta"))
    assert fit.history.log_joint.equals(other.history.log_joint)


def test_chains_from_different_starts_are_aligned(chains):
    assert matches(BETA, chains.params["beta"])[1].min() > 0.9
    assert chains.converged and chains.topic_weights().stability.min() > 0.97
    by_chain = chains.draws("theta").mean(1)
    assert np.abs(by_chain - chains.proportions.to_numpy()).mean((1, 2)).max() < 0.01


def test_intervals_cover_the_planted_proportions_and_mean_field_covers_less(chains):
    def coverage(fit):
        draws = fit.draws("theta")[..., matches(BETA, fit.params["beta"])[0]]
        low, high = np.quantile(draws, [0.05, 0.95], (0, 1))
        return ((low <= THETA) & (high >= THETA)).mean()

    assert 0.85 < coverage(chains) < 0.95
    assert coverage(ct.fit(chains.model, CORPUS)) < coverage(chains) - 0.02


def test_intervals_are_the_draws_own(chains):
    words, weights = chains.top_words(3, level=0.8), chains.topic_weights(level=0.8)
    cells = chains.draws("beta")[:, :, words.topic, words.word.astype(int)]
    shares = chains.draws("theta").mean(2)  # The documents are equally long.
    for table, draws, mean in (
        (words, cells, words.probability),
        (weights, shares, weights.weight),
    ):
        inside = (table.low.to_numpy() < draws) & (draws < table.high.to_numpy())
        assert inside.mean((0, 1)) == pytest.approx(0.8, abs=0.01)
        assert (table.low < mean).all() and (mean < table.high).all()
    with pytest.raises(ct.CitetopicsError, match="a 90% interval needs at least 19 draws"):
        sampled(ct.LDA(4), 10).topic_weights(level=0.9)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_diagnostics_are_arviz_s(chains):
    import arviz

    data, table = ct.explore.to_arviz(chains), chains.diagnostics("beta")
    assert data.posterior.theta.dims == ("chain", "draw", "document", "topic")
    some = data.posterior.isel(topic=0, word=slice(5))[["beta"]]
    assert table.r_hat[:5].to_numpy() == pytest.approx(arviz.rhat(some).beta.values)
    assert table.ess_bulk[:5].to_numpy() == pytest.approx(arviz.ess(some).beta.values)
    tail = arviz.ess(data.sample_stats, method="tail").lp.item()
    assert chains.diagnostics().ess_tail["log_joint"] == pytest.approx(tail)


def test_chains_in_different_modes_get_a_warning():
    """Two topics must share out four blocks of words, which they can do in several ways."""
    corpus = ct.Corpus(np.kron(np.eye(4, dtype=int), np.full((15, 5), 8)))
    with pytest.warns(ct.CitetopicsWarning, match="the chains disagree"):
        fit = sampled(ct.LDA(2), 60, corpus, starts=5, start="random")
    assert not fit.converged and fit.topic_weights().stability.min() < 0.8


def test_a_seeded_topic_keeps_its_number_and_the_others_are_aligned():
    seeds = [BETA[2].argsort()[-4:].tolist()]
    fit = sampled(example("seeded", 4, seeds, weight=300.0), 200, starts=3, start="random")
    assert matches(BETA, fit.params["beta"])[0][2] == 0
    assert fit.topic_weights().stability.min() > 0.9


def test_nothing_pretends_to_be_a_bound(chains, tmp_path):
    assert chains.elbo is None and "elbo" not in repr(chains)
    assert list(chains.history) == ["iteration", "seconds", "log_joint"]
    assert "log joint" in ct.explore.plot_convergence(chains).get_ylabel()
    with pytest.raises(ct.CitetopicsError, match="no bound"):
        ct.explore.plot_convergence([chains, ct.fit(ct.LDA(4), CORPUS, max_iterations=1)])


@pytest.mark.parametrize("model", [LEARNED, ct.LinkPLSALDA(4), ct.CTM(4)], ids=repr)
def test_it_is_saved_evaluated_reported_and_used_as_a_start(model, tmp_path):
    train, test = CORPUS.split(seed=0)
    fit = sampled(model, corpus=train, starts=2)
    fit.save(tmp_path / "fit")
    again = ct.load(tmp_path / "fit")
    assert_same(fit, again)
    assert again.topic_weights(level=0.8).equals(fit.topic_weights(level=0.8))
    assert ct.evaluate(again, test).perplexity["all"] < 20
    ct.explore.report(again, tmp_path / "page.html")
    for method in ("gibbs", None):
        after = ct.fit(model.with_pseudo_count(0.01), train, method, start=again, max_iterations=2)
        assert np.minimum(after.params["beta"], fit.params["beta"]).sum(1).min() > 0.85


@pytest.mark.parametrize(
    ("model", "stop", "first_limit"),
    [(LEARNED, 10, 60), (LEARNED, 40, 60), (LEARNED, None, 30), (ct.CTM(4), 40, 60)],
)
def test_a_resumed_run_is_the_unbroken_one(model, stop, first_limit, tmp_path):
    options = {"starts": 2, "checkpoint": tmp_path / "run", "start": "random"}
    sampled(model, first_limit, callback=lambda row: row.iteration == stop, **options)
    assert_same(sampled(model, 60, **options), sampled(model, 60, starts=2, start="random"))


def test_threads_and_callbacks_change_nothing():
    rows = []

    def watch(row):
        assert row.elbo is None and row.objective is None
        rows.append((row.log_joint, row.to_fit()))

    fit = sampled(LEARNED, starts=3, threads=2, callback=watch)
    assert_same(fit, sampled(LEARNED, starts=3, threads=1))
    assert [score for score, _ in rows] == fit.history.log_joint.tolist()
    assert any("stopped during the warm-up" in note for note in rows[1][1].notes)
    assert_same(fit, rows[-1][1])


def test_memory_does_not_grow_with_the_sweeps():
    def peak(sweeps):
        tracemalloc.start()
        sampled(ct.LDA(4), sweeps, draws=10, start="random")
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    peak(20)
    assert peak(400) < 1.1 * peak(20)


@pytest.mark.parametrize(
    "name",
    [
        *("author_topic", "pachinko", "background_words", "bayesian_link_lda", "structural"),
        *("citation_influence", "popularity_switch", "labelled_link_lda", "correlated_link_lda"),
    ],
)
def test_an_example_is_sampled_with_no_further_code(name):
    fit = sampled(example(name, 4), 60, starts=2)
    # Authors say nothing of these documents' topics, so that model cannot find them.
    assert name == "author_topic" or matches(BETA, fit.params["beta"])[1].mean() > 0.7
    draws = fit.draws("theta")
    assert draws.shape == (2, 30, len(fit.posterior_ids), 4)
    assert np.abs(draws.mean((0, 1)) - fit.theta.mean()).mean() < 0.015
    assert np.isfinite(fit.infer(CORPUS[:3]).to_numpy()).all()


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda: ct.PairwiseLinkLDA(2), "site 'c' is seen for every pair"),
        (lambda: example("supervised", 2), "site '.*' reads the mean"),
        (lambda: example("stick_breaking", 2), "site '.*' is used in some other way"),
        (lambda: example("dynamic", 2), "site '.*'"),
        (lambda: ct.LDA(2, pseudo_count=0), "'beta' a Dirichlet prior of the pseudo-count"),
    ],
)
def test_what_cannot_be_sampled_is_refused_by_name(model, message):
    with pytest.raises(ct.CitetopicsError, match=message):
        sampled(model(), start="random")


def test_a_scaled_latent_site_is_refused():
    def story(data):
        with pyro.poutine.scale(scale=0.5), data.plate("words") as words:
            z = pyro.sample("z", Table(torch.ones(2) / 2))
            beta = pyro.param("beta", data.start.topics(data.num_words), constraints.simplex)
            pyro.sample("word", Table(beta, z), obs=words.value)

    with pytest.raises(ct.CitetopicsError, match="site 'z' is latent and scaled"):
        sampled(ct.Model(story, num_topics=2))


def test_tables_that_go_by_their_sites_names_are_relabelled_rightly():
    """PLSA's theta, and a coin for each topic."""

    def story(data):
        theta = pyro.param("theta", data.start.even(data.num_documents, 3), constraints.simplex)
        beta = pyro.param("beta", data.start.topics(data.num_words), constraints.simplex)
        heads = pyro.param("heads", data.start.full(0.5, 3), constraints.unit_interval)
        with data.plate("words") as words:
            z = pyro.sample("z", Table(theta, words.doc))
            x = pyro.sample("x", dist.Bernoulli(heads[z]))
            pyro.sample(
                "flag",
                dist.Bernoulli(torch.tensor([0.1, 0.9])[x.long()]),
                obs=1.0 * (words.value >= 0),
            )
            pyro.sample("word", Table(beta, z), obs=words.value)

    model = ct.Model(story, num_topics=3, pseudo_count=0.5)
    sample = sampled(model, 60, ct.datasets.toy(), starts=3, start="random").sample
    counts = sample.tables["heads"].counts.toarray().reshape(3, -1, 3, 2)
    shares = counts / counts.sum((2, 3), keepdims=True)
    assert np.allclose(shares.sum(2), sample.shares["x"])
    assert np.allclose(shares.sum(3), sample.shares["z"])


def test_logits_that_are_called_theta_get_one_softmax():
    def story(data):
        beta = pyro.param("beta", data.start.topics(data.num_words), constraints.simplex)
        with data.plate("documents"):
            logits = pyro.sample("theta", dist.Normal(torch.zeros(2), 2.0).to_event(1))
        shares = pyro.deterministic("shares", logits.softmax(-1))
        with data.plate("words") as words:
            z = pyro.sample("z", Table(shares, words.doc))
            pyro.sample("word", Table(beta, z), obs=words.value)

    fit = sampled(ct.Model(story, num_topics=2), 10, ct.datasets.toy())
    assert np.allclose(fit.draws("shares"), fit.draws("theta"))


def test_a_learned_pseudo_count_has_one_spread_for_every_seed():
    model = example("background_words", 2, pseudo_count="auto")
    first, second = (
        sampled(model, 2, seed=s, start="random").sample.tables["beta"].prior for s in (0, 1)
    )
    assert np.allclose(first, second) and np.ptp(first) > 0


def test_the_conditional_is_griffiths_and_steyvers_s():
    assert ct.LDA(2).equations(method="gibbs").splitlines()[0].split(" ∝ ")[1] == (
        "(N_theta[doc[n], z] + alpha[z]) * (N_beta[z, value[n]] + 0.01) / "
        "(sum(j) (N_beta[z, j] + 0.01))"
    )


def test_a_variational_fit_draws_from_q():
    fit = ct.fit(example("author_topic", 4), CORPUS, max_iterations=5)
    (concentration,) = (x for name, x in fit.posterior.items() if "interests" in name)
    q, draws = (
        dist.Dirichlet(torch.tensor(concentration[:-1])),
        fit.draws("interests", 200)[0, :, :-1],
    )
    assert np.abs((draws.mean(0) - q.mean.numpy()) / q.stddev.numpy()).max() < 4 / 200**0.5
    assert (draws.std(0) / q.stddev.numpy()).mean() == pytest.approx(1, abs=0.1)
    assert np.allclose(fit.draws("theta", 2)[0, :, 0], fit.draws("interests", 2)[0, :, 0])
    for asked in (lambda: fit.draws("beta"), lambda: fit.top_words(level=0.9)):
        with pytest.raises(ct.CitetopicsError, match="'beta' is a point estimate"):
            asked()
    with pytest.raises(ct.CitetopicsError, match="no draws of 'z'; it has interests, theta"):
        fit.draws("z")
    with pytest.raises(ct.CitetopicsError, match="no chains to diagnose"):
        fit.diagnostics()


def test_a_guide_that_reads_the_words_has_no_draws_from_made_up_ones():
    def story(data):
        with data.plate("documents"):
            pyro.sample("mood", dist.Normal(0.0, 1.0))

    def guide(data):
        first = torch.zeros(data.num_documents).index_add(0, data.words.doc, 1.0 * data.words.value)
        with data.plate("documents"):
            pyro.sample("mood", dist.Normal(pyro.param("slope", torch.tensor(0.1)) * first, 1.0))

    fit = ct.fit(ct.Model(story, guide, 2), CORPUS, "svi", max_iterations=0)
    with pytest.raises(ct.CitetopicsError, match="the draws of 'mood' need the words"):
        fit.draws("mood")


@pytest.mark.parametrize("method", ["cavi", "online", "svi"])
def test_a_variational_method_learns_the_pseudo_count(method):
    """Flat topics over many words want more smoothing than the default."""
    counts = np.random.default_rng(0).multinomial(20, np.full(300, 1 / 300), 60)
    model = ct.LDA(3, pseudo_count="auto")
    fit = ct.fit(model, ct.Corpus(counts), method, max_iterations=2)
    assert fit.settings["pseudo_count"] == fit.model.pseudo_count == 1.0
    assert model.pseudo_count == "auto"


def test_the_command_line_samples(tmp_path, capsys):
    path = str(tmp_path / "fit.safetensors")
    flags = (
        "--model lda --topics 2 --method gibbs --starts 2 --pseudo-count auto --max-iterations 40"
    )
    assert main(["fit", "toy", *flags.split(), "--out", path]) == 0
    assert "gibbs (2 chains): log joint" in capsys.readouterr().out
    assert ct.load(path).draws("beta").shape == (2, 20, 2, 6)
