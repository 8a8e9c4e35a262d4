"""An edit to a built-in model's Pyro code is never ignored, and a sixth model costs one record."""

import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyro
import pytest
from cases import MODELS, every_model, random_corpus

import citetopics as ct
from citetopics.cli.main import main
from citetopics.fitting import agreement
from citetopics.fitting.defining import built_in
from citetopics.fitting.specification import Record
from citetopics.inference.compiled import schedules
from citetopics.inference.exact import program

ROOT = Path(__file__).parent.parent
CORPUS = random_corpus(documents=14, words=9)
WORD = 'pyro.sample("word", TableCategorical(beta, z), obs=words.value)'
#: A folder, the text to replace, its replacement, and what the message must name.
EVERY = {
    "a doubled likelihood": (
        "models",
        WORD,
        f"with pyro.poutine.scale(scale=2.0): {WORD}",
        "'word'",
    ),
    "topics in reverse": ("models", WORD, WORD.replace("beta", "beta.flip(0)"), "'word'"),
    "a factor": ("models", WORD, f'{WORD}; pyro.factor("bonus", -0.1 * z)', "'bonus'"),
    "frozen topics": ("models", WORD, WORD.replace("beta", "beta.detach()"), "'beta'"),
    "another start": ("models", "start.topics(", "start.even(data.num_topics, ", "'beta' starts"),
    "no prior on beta": ("models", '"beta": pseudo_count', "**{}", "'beta' is not its optimum"),
    "a sharper phi": ("guides", "Categorical(phi)", "Categorical(phi**2)", "'z'"),
    "a renamed phi": ("guides", '"phi"', '"responsibility"', "parameter 'phi'"),
}
DIRICHLET = {
    "fifty times alpha": (
        "models",
        "Dirichlet(data.alpha)",
        "Dirichlet(50 * data.alpha)",
        "'theta'",
    ),
    "a doubled gamma": ("guides", "Dirichlet(gamma)", "Dirichlet(2 * gamma)", "'theta'"),
}
OWN = {
    "lda": DIRICHLET
    | {"a higher floor": ("guides", "than(data.alpha)", "than(2 * data.alpha)", "'gamma' breaks")},
    "link-lda": DIRICHLET
    | {"links reversed": ("models", "(omega,", "(omega.flip(0),", "'target'")},
    "link-plsa-lda": DIRICHLET | {"pi reversed": ("models", "(pi)", "(pi.flip(0))", "'z_cited'")},
    "pairwise-linear": DIRICHLET | {"eta transposed": ("models", "eta[", "eta.T[", "'c'")},
    "pairwise-literal": {"another prior": ("models", ": pseudo_links", ": pseudo_count", "'eta'")},
    "ctm": {
        "a wider prior": ("models", "(mu, sigma)", "(mu, 4 * sigma)", "'logits'"),
        "no shrinkage": ("models", ', "sigma": shrinkage', "", "'sigma'"),
    },
}
EDITS = [(name, edit) for name in MODELS for edit in EVERY | OWN[name]]


def edited(name, folder, old, new):
    """The model as it would be if its file had been changed."""
    model = MODELS[name](3)
    function = model.record.model if folder == "models" else model.record.guide
    source = Path(sys.modules[function.__module__].__file__).read_text()
    assert old in source
    names = {}
    exec(source.replace(old, new), names)
    changes = {folder.removesuffix("s"): names[function.__name__]}
    record = replace(model.record, **changes, priors=names.get("PRIORS", model.record.priors))
    model.record = model.RECORD = model.LITERAL = record
    return model


def programs_bound(state):
    state.to_param_store()
    return -ct.ExactELBO().loss(state.model.model, state.model.guide, state.data)


@pytest.mark.parametrize(("name", "edit"), EDITS)
def test_an_edit_is_fitted_and_announced(name, edit):
    *change, named = (EVERY | OWN[name])[edit]
    model = edited(name, *change)
    for options in ({}, {"backend": "torch"}, {"preset": "paper"}):
        with pytest.raises(ct.CitetopicsError, match=f"differ from its Pyro program.*{named}"):
            ct.fit(model, CORPUS, "cavi", **options)
    with pytest.warns(ct.CitetopicsWarning, match=f"derived from its Pyro program.*{named}"):
        fit = ct.fit(model, CORPUS, max_iterations=1)
    assert fit.settings["method"] == "derived" and "not the hand-written" in fit.notes[0]
    state = model.init(CORPUS)
    assert fit.history.elbo[0] == pytest.approx(programs_bound(state), rel=1e-9)
    moved = state.update(*(n for n in state.names if n not in ("mu", "sigma")))
    if name != "ctm":  # It holds mu and Sigma for half of its iterations, which here is none.
        assert fit.elbo == pytest.approx(programs_bound(moved), rel=1e-9)


@every_model
@pytest.mark.filterwarnings("error")
def test_an_edit_that_changes_nothing_keeps_the_hand_written_updates(name):
    model = edited(name, "models", WORD, WORD.replace('"word"', '"token"') + "  # renamed")
    assert ct.fit(model, CORPUS, max_iterations=1).settings["method"] == "cavi"


def test_the_comparison_is_made_once_for_each_version_of_the_source(monkeypatch):
    calls, compare = [], agreement._compare
    monkeypatch.setattr(agreement, "_compare", lambda spec: calls.append(1) or compare(spec))
    model = edited("lda", "models", "# for each position n", "")
    for _ in range(3):
        ct.fit(model, CORPUS, max_iterations=1).infer(CORPUS)
    assert len(calls) == 1
    # A notebook's autoreload swaps the code inside the same function.
    model.record.model.__code__ = edited(
        "lda", *DIRICHLET["fifty times alpha"][:3]
    ).record.model.__code__
    with pytest.raises(ct.CitetopicsError, match="'theta'"):
        ct.fit(model, CORPUS, "cavi")


def test_an_edit_in_a_subclass_counts_too():
    class Heavier(ct.LDA):
        weight = 1.0

        def model(self, data):
            super().model(data)
            pyro.factor("extra", data.alpha.sum() * (self.weight - 1))

    model = Heavier(2)
    assert ct.fit(model, CORPUS, max_iterations=1).settings["method"] == "cavi"
    model.weight = 2.0
    with pytest.raises(ct.CitetopicsError, match="'extra'"):
        ct.fit(model, CORPUS, "cavi")


def test_an_edit_to_the_file_itself_reaches_the_command_line(tmp_path):
    shutil.copytree(ROOT / "citetopics", tmp_path / "citetopics")
    path = tmp_path / "citetopics" / "models" / "link_lda.py"
    path.write_text(path.read_text().replace("(data.alpha)", "(50 * data.alpha)"))
    command = [sys.executable, "-m", "citetopics", "fit", "toy", "--model", "link-lda"]
    done = subprocess.run(
        [*command, "--topics", "2", "--out", "edited.fit"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert "prior term ('theta')" in done.stderr
    fit, toy = ct.load(tmp_path / "edited.fit"), ct.datasets.toy()
    assert fit.elbo == pytest.approx(ct.fit(ct.LinkLDA(2, alpha=5.0), toy).elbo, rel=1e-4)
    with pytest.raises(ct.CitetopicsError, match=r"not as it was when this fit was made.*'theta'"):
        fit.infer(toy)


def test_new_documents_and_svi_follow_the_edit():
    model, same = edited("link-lda", *DIRICHLET["fifty times alpha"][:3]), ct.LinkLDA(3, alpha=5.0)
    ours = ct.fit(model, CORPUS, "derived", max_iterations=5)
    theirs = ct.fit(same, CORPUS, start=ours, max_iterations=0)
    np.testing.assert_allclose(ours.infer(CORPUS), theirs.infer(CORPUS), atol=1e-4)
    np.testing.assert_allclose(ours.link_scores(CORPUS), theirs.link_scores(CORPUS), atol=1e-4)
    svi = ct.fit(model, CORPUS, "svi", max_iterations=3)
    assert svi.history.elbo[0] == pytest.approx(programs_bound(model.init(CORPUS)), rel=1e-10)
    assert svi.history.elbo[0] != pytest.approx(ct.LinkLDA(3).init(CORPUS).elbo(), rel=1e-3)


@every_model
def test_svi_is_scored_by_the_program_and_both_bounds_agree(name, monkeypatch):
    model = MODELS[name](3)
    by_hand = model.init(CORPUS).elbo()
    monkeypatch.setattr(program, "_BLOCK_CELLS", 1)
    monkeypatch.setattr(model.record.updates, "terms", lambda *_: 1 / 0)
    fit = ct.fit(model, CORPUS, "svi", max_iterations=12)
    assert fit.history.elbo[0] == pytest.approx(by_hand, rel=1e-10) and fit.elbo_error is None


def test_svi_estimates_the_bound_of_too_many_pairs(monkeypatch):
    model, corpus = ct.PairwiseLinkLDA(2), random_corpus(documents=60)
    monkeypatch.setattr(program, "_LISTED_CELLS", 100)
    fit = ct.fit(model, corpus, "svi", backend="torch", max_iterations=0)
    assert 0 < fit.elbo_error < 1e-2 * abs(fit.elbo)
    assert abs(fit.elbo - model.init(corpus).elbo()) < 4 * fit.elbo_error


@every_model
def test_new_documents_use_no_kernel_when_the_backend_is_torch(name, monkeypatch):
    fit = ct.fit(MODELS[name](3), CORPUS, backend="torch", max_iterations=30)
    monkeypatch.setattr(schedules, "infer", lambda _: 1 / 0)
    plain = fit.infer(CORPUS)
    monkeypatch.undo()
    fit.settings["backend"] = "compiled"
    np.testing.assert_allclose(plain, fit.infer(CORPUS), atol=2e-3)


def test_a_sixth_model_is_a_model_a_guide_and_one_record(tmp_path, monkeypatch):
    monkeypatch.setitem(built_in.MODELS, "sixth", None)  # So that it is forgotten afterwards.
    # It has Link-LDA's parameter names, and is not Link-LDA.
    changed = edited("link-lda", "models", "(omega,", "(omega.flip(0),").record

    class Sixth(built_in.BuiltIn):
        RECORD = Record("sixth", changed.model, changed.guide)

    path, page = tmp_path / "sixth.fit", tmp_path / "sixth.html"
    assert main(["fit", "toy", "--model", "sixth", "--topics", "2", "--out", str(path)]) == 0
    fit, toy = ct.load(path), ct.datasets.toy()
    assert isinstance(fit.model, Sixth) and fit.elbo == ct.fit(Sixth(2), toy).elbo
    new = ct.Corpus(toy.counts, ids=[f"new {name}" for name in toy.ids])
    expected = fit.infer(new).to_numpy() @ fit.params["omega"][::-1]
    np.testing.assert_allclose(fit.link_scores(new), expected, atol=1e-10)
    assert main(["report", str(path), "--out", str(page)]) == 0
    assert "sixth" in page.read_text()
    monkeypatch.delitem(built_in.MODELS, "sixth")
    assert ct.load(path).model is None
