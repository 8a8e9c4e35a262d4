"""What was released keeps working: names, arguments, flags, results and checkpoints."""

import json
import shutil

import numpy as np
import pytest
from cases import MODELS
from interface import RELEASED, interface
from released_models import SIZES, background, by_size, small_corpus

import citetopics as ct
from citetopics.utils import container

THEN = json.loads(RELEASED.read_text())
#: Arguments, members and flags that have gone since. CHANGELOG.md gives each an upgrade step.
REMOVED = {
    "citetopics.fit_recommender": {"objective"},
    "citetopics.explore.plot_citation_graph": {"evidence"},
    "recommend": {"--objective"},
}
CHECKPOINTS = RELEASED.parent / "checkpoints-v1"
RUNS = json.loads((CHECKPOINTS / "runs.json").read_text())
CHECKPOINTS_2 = RELEASED.parent / "checkpoints-v2"
RUNS_2 = json.loads((CHECKPOINTS_2 / "runs.json").read_text())


@pytest.fixture(scope="module")
def now():
    return interface()


def assert_takes_every_old_call(old, new):
    """An argument may gain a default, and new ones must have one and take no old position."""
    by_name = {name: (kind, default) for name, kind, default in new}
    for position, (name, kind, default) in enumerate(old):
        assert name in by_name, name
        assert default in (None, by_name[name][1]), name
        if kind != "KEYWORD_ONLY":
            assert by_name[name][0] == kind, name
        if kind == "POSITIONAL_OR_KEYWORD":
            assert new[position][0] == name
    for name in by_name.keys() - {name for name, _, _ in old}:
        assert by_name[name][1] is not None or by_name[name][0].startswith("VAR"), name


@pytest.mark.parametrize("name", THEN["functions"])
def test_a_released_function_takes_the_same_calls(name, now):
    kept = [old for old in THEN["functions"][name] if old[0] not in REMOVED.get(name, ())]
    assert_takes_every_old_call(kept, now["functions"][name])


@pytest.mark.parametrize("kind", THEN["members"])
def test_a_released_object_keeps_its_members(kind, now):
    gone = THEN["members"][kind].keys() - now["members"][kind].keys()
    assert gone <= REMOVED.get(kind, set())
    for name, old in THEN["members"][kind].items():
        if old is not None and name not in gone:
            assert_takes_every_old_call(old, now["members"][kind][name])


@pytest.mark.parametrize("command", THEN["commands"])
def test_a_released_command_keeps_its_flags(command, now):
    then, today = THEN["commands"][command], now["commands"][command]
    for flag in then.keys() - REMOVED.get(command, set()):
        old = then[flag]
        assert set(old["choices"] or ()) <= set(today[flag]["choices"] or old["choices"] or ())
        free = {"choices": None}
        if old["required"]:  # Every old command gives it, so it may become optional.
            free |= dict.fromkeys(old.keys() & {"required", "default", "nargs"})
            assert today[flag].get("nargs") in (old.get("nargs"), "?"), flag
        assert old | free == today[flag] | free, flag
    assert [flag for flag in today.keys() - then.keys() if today[flag]["required"]] == []


@pytest.mark.parametrize("run", RUNS)
def test_a_released_checkpoint_resumes_to_the_released_result(run, tmp_path):
    """Each file holds 4 iterations, and `elbo` is where that release was after 10."""
    name, options, elbo = (RUNS[run][key] for key in ("model", "options", "elbo"))
    model = MODELS[name.removeprefix("own ")](2)
    if name.startswith("own "):
        model = ct.Model(model.model, model.guide, 2, name="own")
    path = shutil.copy(CHECKPOINTS / f"{run}.checkpoint", tmp_path)
    fit = ct.fit(model, ct.datasets.toy(), checkpoint=path, max_iterations=10, **options)
    assert fit.elbo == pytest.approx(elbo, rel=1e-6)


@pytest.mark.parametrize("run", RUNS_2)
def test_a_checkpoint_of_version_2_resumes_to_the_released_result(run, tmp_path):
    """Each file holds 4 iterations, and `elbo` is where its release took it after 10."""
    name, options, elbo = (RUNS_2[run][key] for key in ("model", "options", "elbo"))
    model = ct.Model(background, num_topics=3) if name == "own background" else MODELS[name](3)
    path = shutil.copy(CHECKPOINTS_2 / f"{run}.checkpoint", tmp_path)
    first_row = container.read(path, "checkpoint", 2)[0]["run"]["history"][0]
    fit = ct.fit(model, small_corpus(), checkpoint=path, max_iterations=10, **options)
    # That release scaled a built-in's minibatch by its share of the tokens, not the documents.
    rescaled = options.get("method") == "online" and name in MODELS
    assert fit.elbo == pytest.approx(elbo, rel=2e-5 if rescaled else 1e-6)
    # A fit that began again would reach that bound too, but with other timings.
    assert fit.history.seconds.iloc[0] == first_row[1]


def test_files_of_version_3_still_know_their_program(tmp_path):
    """Their signatures rest on made-up counts and values, which must never change."""
    model, other = (ct.Model(background, num_topics=3, alpha=alpha) for alpha in (0.1, 0.2))
    fit = ct.load(RELEASED.parent / "background-v3.fit", model=model)
    assert len(fit.signature) == 6
    np.testing.assert_allclose(
        fit.infer(small_corpus())[0][:3], [0.013699, 0.608565, 0.406208], atol=1e-4
    )
    path = shutil.copy(RELEASED.parent / "background-v3.checkpoint", tmp_path)
    with pytest.raises(ct.CitetopicsError, match="site 'theta' in the model has changed"):
        ct.fit(other, small_corpus(), checkpoint=path, max_iterations=10, tolerance=0)
    resumed = ct.fit(model, small_corpus(), checkpoint=path, max_iterations=10, tolerance=0)
    assert resumed.elbo == pytest.approx(fit.elbo, rel=1e-6)
    assert resumed.history.seconds.iloc[0] == fit.history.seconds.iloc[0]


@pytest.mark.filterwarnings("ignore:the chains disagree")
def test_a_sampler_s_files_of_version_3_keep_their_draws_and_chains(tmp_path):
    fit = ct.load(RELEASED.parent / "gibbs-v3.fit")
    assert fit.elbo is None and fit.draws("theta").shape == (2, 5, 6, 2)
    np.testing.assert_allclose(fit.params["beta"][0, :3], [0.2772, 0.3214, 0.3787], atol=1e-4)
    np.testing.assert_allclose(fit.draws("theta")[0, 0, :3, 0], [0.8581, 0.9974, 0.9942], atol=1e-4)
    path = shutil.copy(RELEASED.parent / "gibbs-v3.checkpoint", tmp_path)
    options = {"starts": 2, "max_iterations": 40, "draws": 5, "threads": 1, "checkpoint": path}
    resumed = ct.fit(ct.LinkLDA(2, pseudo_count=0.1), ct.datasets.toy(), "gibbs", **options)
    np.testing.assert_array_equal(resumed.history.log_joint[:4], fit.history.log_joint[:4])
    np.testing.assert_allclose(resumed.params["beta"], fit.params["beta"], atol=0.05)


def test_a_released_fit_still_takes_numbers_in_text_for_categories(tmp_path):
    model = ct.Model(by_size, num_topics=2)
    fit = ct.load(RELEASED.parent / "by-size-v2.fit", model=model)
    fit.save(tmp_path / "again")
    new = ct.Corpus(small_corpus().counts[:4], metadata={"size": SIZES[:4]})
    for opened in (fit, ct.load(tmp_path / "again", model=model)):
        shares = opened.infer(new)[0]
        np.testing.assert_allclose(shares, [0.078749, 0.614349, 0.554064, 0.883128], atol=1e-4)
    anew = ct.Corpus(small_corpus().counts, metadata=fit.metadata)
    assert ct.LDA(2).prepare(anew).column("size")[0] == 10.0
