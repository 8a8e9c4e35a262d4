"""Online Bayesian LDA on the kernels, against two other implementations of it."""

import importlib
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

import citetopics as ct


@pytest.fixture
def same_steps(monkeypatch):
    pytest.importorskip("gensim")
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "experiments")
    return importlib.import_module("same_steps")


@pytest.mark.parametrize("steps", [1, 6])
def test_each_step_is_scikit_learns_and_gensims(same_steps, steps):
    counts = sparse.csr_array(np.random.default_rng(0).poisson(0.6, (60, 40)))
    found = same_steps.differences(counts, 4, steps)
    assert found["scikit_learn"] < 1e-6 and found["gensim"] < 1e-6
    assert found["start"] > 0.5


@pytest.mark.filterwarnings("ignore:the topics have collapsed")
def test_a_small_prior_is_no_reason_to_refuse_float32(same_steps):
    model, toy = same_steps.bayesian_lda(20, smoothing=0.01), ct.datasets.toy()
    single, double = (
        ct.fit(model, toy, "online", dtype=dtype, max_iterations=1).elbo
        for dtype in ("float32", "float64")
    )
    assert single == pytest.approx(double, rel=1e-5)
