"""The compiled twins against the plain torch updates and SciPy."""

import numpy as np
import pytest
from cases import COMPILED, MODELS, needs_data, random_corpus, random_state
from scipy import sparse
from scipy import special as scipy_special

import citetopics as ct
from citetopics.inference.compiled import engine, sweeps, table, workers
from citetopics.inference.compiled.kernels import special
from citetopics.inference.compiled.kernels.records import InnerLoop


@pytest.mark.parametrize(
    ("ours", "theirs", "points"),
    [
        (special.exp, np.exp, np.linspace(-700, 700, 2001)),
        (special.log, np.log, np.logspace(-300, 300, 2001)),
        (special.digamma, scipy_special.digamma, np.logspace(-25, 25, 2001)),
        (special.lgamma, scipy_special.gammaln, np.logspace(-25, 25, 2001)),
    ],
)
def test_special_functions(ours, theirs, points):
    atol = 0 if theirs is np.exp else 2e-14
    np.testing.assert_allclose([ours(x) for x in points], theirs(points), rtol=2e-14, atol=atol)


def assert_twins(model, corpus, **options):
    compiled, plain = (
        ct.fit(model, corpus, backend=b, tolerance=0, **options) for b in ("compiled", "torch")
    )
    for column in ("elbo", "objective"):
        np.testing.assert_allclose(compiled.history[column], plain.history[column], rtol=1e-9)
    for key, value in (plain.params | plain.posterior).items():
        np.testing.assert_allclose(
            (compiled.params | compiled.posterior)[key], value, rtol=1e-6, atol=1e-10
        )


@pytest.mark.parametrize("name", COMPILED)
@pytest.mark.parametrize(
    ("size", "alpha", "pseudo_count", "scale", "number"),
    [
        (1, 0.1, 0.01, 1, 1),
        (3, 1e-4, 0.0, 1, 1),
        (8, 0.1, 1e-6, 1000, 3),
        (19, 50.0, 5.0, 10**6, 1),
    ],
)
def test_kernels_are_the_plain_updates(name, size, alpha, pseudo_count, scale, number):
    corpus = random_corpus(size, documents=12, words=13, dated=True)
    corpus.counts = corpus.counts * np.int32(scale)
    options = {} if name == "ctm" else {"alpha": alpha, "estimate_alpha": size == 8}
    model = MODELS[name](size, pseudo_count=pseudo_count, **options)
    assert_twins(model, corpus, max_iterations=6, inner_sweeps=number)


@pytest.mark.parametrize("name", COMPILED)
@pytest.mark.parametrize("largest_copy", [0, 2**27])
def test_threads_and_blocks_change_nothing(name, largest_copy, monkeypatch):
    monkeypatch.setattr(table, "_LARGEST_COPY", largest_copy)
    monkeypatch.setattr(workers, "_WORTH_A_THREAD", 0)
    monkeypatch.setattr(sweeps, "BLOCK", 7)
    model, corpus = MODELS[name](5), random_corpus(documents=30, words=21)
    assert_twins(model, corpus, max_iterations=4, threads=3)
    for method in ("cavi", "online"):
        one, two = (ct.fit(model, corpus, method, max_iterations=4, threads=3) for _ in range(2))
        np.testing.assert_equal(
            (one.params, one.posterior, one.elbo), (two.params, two.posterior, two.elbo)
        )


@pytest.mark.parametrize("name", COMPILED)
def test_online_reports_the_bound_of_what_it_returns(name):
    model, corpus = MODELS[name](3), random_corpus(documents=30, words=21)
    fit = ct.fit(model, corpus, "online", batch_size=8, max_iterations=5, dtype="float64")
    if name == "pairwise-linear":  # A fit keeps no lambdas, so only their optimum can be compared.
        assert (
            ct.fit(model, corpus, start=fit, max_iterations=50).elbo
            > fit.elbo
            > fit.history.elbo[0] - 50
        )
    else:
        plain = ct.fit(model, corpus, start=fit, backend="torch", max_iterations=0)
        assert fit.elbo == pytest.approx(plain.elbo, rel=1e-10)


def test_online_refines_a_cited_documents_column_by_equation_12():
    model, corpus = ct.LinkPLSALDA(3), random_corpus(documents=20, words=13)
    state = random_state(model, corpus).update("xi")
    data, values = state.data, {name: state[name] for name in state.names}
    program = model.specification().program(data)
    kernels = engine.Engine(program, values, "float64")
    cited, links = kernels.sweeps.plsa, np.zeros((data.num_targets, 3))
    np.add.at(links, data.links.value, data.links.count[:, None] * state["varphi"])
    words, omega = data.cited_words.count @ state["xi"], cited.omega.storage
    cited.link_counts = table.padded(links, omega.width)
    cited.scale = omega.scale(links.sum(0) + words.numpy(), model.pseudo_count)
    cited.visit(np.arange(data.num_targets), InnerLoop(2), ["omega"])
    has_text = data.cited_words.doc.unique()
    expected = state.update("omega")["omega"]
    np.testing.assert_allclose(omega.export()[:, has_text], expected[:, has_text], rtol=1e-10)


def test_64_bit_indices():
    corpus = random_corpus()
    parts = (
        corpus.counts.data,
        corpus.counts.indices.astype(np.int64),
        corpus.counts.indptr.astype(np.int64),
    )
    wide = ct.Corpus(sparse.csr_array(parts, shape=corpus.counts.shape))
    assert ct.fit(ct.LDA(3), wide).elbo == ct.fit(ct.LDA(3), corpus).elbo


@pytest.mark.parametrize("name", COMPILED)
def test_kernels_follow_the_papers_schedule(name):
    corpus = random_corpus(documents=20, words=13)
    assert_twins(MODELS[name](4), corpus, max_iterations=5, schedule="paper")


@needs_data
@pytest.mark.parametrize("method", ["cavi", "online"])
def test_float32_costs_no_held_out_quality(method):
    train, test = ct.datasets.citeseer().prune().split()
    single, double = (
        ct.evaluate(ct.fit(ct.LinkPLSALDA(25), train, method, dtype=dtype), test).loc["all"]
        for dtype in ("float32", "float64")
    )
    assert single.perplexity == pytest.approx(double.perplexity, rel=0.005)
    assert single.rkl == pytest.approx(double.rkl, rel=0.02)


def test_indices_out_of_range_never_reach_a_kernel():
    counts = sparse.csr_array(np.eye(3, dtype=int))
    counts.indices[2] = 10**6
    with pytest.raises(ct.CitetopicsError, match="not a valid sparse matrix"):
        ct.Corpus(counts)
