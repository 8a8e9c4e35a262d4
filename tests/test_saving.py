"""The saved file."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cases import MODELS, every_model, random_corpus
from safetensors.numpy import save_file

import citetopics as ct
from citetopics.fitting.saving import storage
from citetopics.utils import container

METADATA = pd.DataFrame(
    {
        "date": pd.to_datetime(["2001-02-03", None, "1999-12-31"] * 3),
        "seen": pd.to_datetime(["2001-02-03 04:05:06"] * 9).tz_localize("Asia/Tokyo"),
        "authors": [["Ng", "007"], [], ["Ünal"]] * 3,
        "venue": ["NA", None, "=1+1"] * 3,
        "label": pd.Categorical(["b", "a", None] * 3, ["b", "a"], ordered=True),
        "pages": pd.array([1, None, 3] * 3, dtype="Int64"),
        "score": [0.1, np.nan, 1e300] * 3,
        "open": [True, False, True] * 3,
    }
)


def rich_corpus():
    plain = random_corpus()
    return ct.Corpus(
        plain.counts,
        links=plain.links,
        ids=["007", "NA", "1e5", "é", "", " a", "7", "7.0", "</script>"],
        vocabulary=[*"abcde", "naïve", "null"],
        titles=[f"Title\n{n}" for n in range(9)],
        metadata=METADATA,
    )


@every_model
@pytest.mark.parametrize("preset", [None, "paper"])
def test_a_loaded_fit_is_the_saved_one(name, preset, tmp_path):
    train, test = rich_corpus().bipartite().split()
    fit = ct.fit(MODELS[name](3, pseudo_count=0.1), train, preset=preset, max_iterations=4)
    fit.save(tmp_path / "fit")
    loaded = ct.load(tmp_path / "fit")
    for field in (
        "settings",
        "departures",
        "notes",
        "elbo",
        "converged",
        "ids",
        "titles",
        "targets",
        "vocabulary",
    ):
        assert getattr(loaded, field) == getattr(fit, field)
    np.testing.assert_equal((loaded.params, loaded.posterior), (fit.params, fit.posterior))
    assert (loaded.links != train.links).nnz == 0
    for view in (
        lambda f: f.metadata,
        lambda f: f.history,
        lambda f: f.proportions,
        lambda f: f.top_words(),
        lambda f: f.infer(test),
        lambda f: ct.evaluate(f, test),
        ct.explore.similar_documents,
    ):
        pd.testing.assert_frame_equal(view(loaded), view(fit), check_exact=True)


@pytest.mark.parametrize("name", ["link-plsa-lda", "pairwise-link-lda", "ctm"])
def test_version_1_still_opens(name):
    fit = ct.load(Path(__file__).parent / "fixtures" / f"{name}-v1.fit")
    toy = ct.datasets.toy()
    assert (fit.settings["model"], fit.ids, fit.converged) == (name, toy.ids, True)
    topics = {frozenset(words) for _, words in fit.top_words(3).groupby("topic").word}
    assert topics == {frozenset(toy.vocabulary[:3]), frozenset(toy.vocabulary[3:])}
    assert fit.infer(toy).idxmax(axis=1).equals(fit.proportions.idxmax(axis=1))


@pytest.fixture
def saved(tmp_path):
    ct.fit(ct.LinkLDA(2), ct.datasets.toy()).save(tmp_path / "fit")
    return tmp_path / "fit"


@pytest.mark.parametrize("share", [0, 0.001, 0.2, 0.7, 0.999])
def test_a_truncated_file_is_named_as_one(saved, share):
    whole = saved.read_bytes()
    saved.write_bytes(whole[: int(len(whole) * share)])
    with pytest.raises(ct.CitetopicsError, match="truncated"):
        ct.load(saved)


def test_other_files_are_refused(saved, monkeypatch, tmp_path):
    fit = ct.load(saved)
    with pytest.raises(ct.CitetopicsError, match="of the model 'link-lda'"):
        ct.load(saved, model=ct.LDA(2))
    with monkeypatch.context() as patch:
        patch.setattr(storage, "VERSION", 4)
        fit.save(saved)
    with pytest.raises(ct.CitetopicsError, match=r"version 4.*upgrade"):
        ct.load(saved)
    save_file({"weights": np.ones(2)}, saved)
    with pytest.raises(ct.CitetopicsError, match="not a citetopics fit"):
        ct.load(saved)
    with pytest.raises(ct.CitetopicsError, match="no such file"):
        ct.load(tmp_path / "absent")


def test_a_failed_save_leaves_the_old_file_whole(saved, monkeypatch):
    def full_disk(arrays, path, metadata):
        Path(path).write_bytes(b"half")
        raise OSError(28, "No space left on device")

    before, fit = saved.read_bytes(), ct.load(saved)
    with pytest.raises(ct.CitetopicsError, match="cannot write"):
        fit.save(saved.parent / "no folder" / "fit")
    with pytest.raises(ct.CitetopicsError, match="not an ordinary file"):
        fit.save(saved.parent)
    monkeypatch.setattr(container, "save_file", full_disk)
    with pytest.raises(ct.CitetopicsError, match="No space left"):
        fit.save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]
