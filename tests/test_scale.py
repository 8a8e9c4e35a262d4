"""Checkpoints, corpora on disk, and fits across processes."""

import os
import socket
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rank
from cases import MODELS, planted_topics, random_corpus
from scipy import sparse

import citetopics as ct
from citetopics.corpus import mapped
from citetopics.fitting.saving import checkpoints
from citetopics.utils import container

FIXTURES = Path(__file__).parent / "fixtures"
RUNS = [(name, {"method": method}) for name in MODELS for method in ("cavi", "online", "svi")]
RUNS.remove(("pairwise-literal", {"method": "online"}))
RUNS += [
    ("link-plsa-lda", {"preset": "paper", "tolerance": 0}),
    ("link-plsa-lda", {"method": "derived"}),
    ("link-plsa-lda", {"method": "svi", "estimator": "stock", "batch_size": 4, "tolerance": 0.01}),
]


def assert_same_fit(fit, other):
    np.testing.assert_equal((fit.params, fit.posterior), (other.params, other.posterior))
    pd.testing.assert_frame_equal(
        *(f.history.drop(columns="seconds") for f in (fit, other)), check_exact=True
    )


@pytest.mark.parametrize(("name", "options"), RUNS)
def test_a_broken_run_resumes_to_the_same_result(name, options, tmp_path, monkeypatch):
    model, corpus = MODELS[name](3), random_corpus(documents=14)
    options = {"max_iterations": 16, "tolerance": 0} | options
    whole, offer, seen = ct.fit(model, corpus, **options), checkpoints.Checkpoints.offer, []

    def failing(self, stepper, run, last, warming=False):
        seen.append((warming, run.iteration))
        if run.iteration in (4, 13) and seen.count(seen[-1]) == 1:
            raise SystemError("the power failed")
        offer(self, stepper, run, last, warming)

    monkeypatch.setattr(checkpoints.Checkpoints, "offer", failing)
    options |= {"checkpoint": tmp_path / "run", "checkpoint_seconds": 0}
    while (False, 13) not in seen:
        with pytest.raises(SystemError):
            ct.fit(model, corpus, **options)
    assert_same_fit(ct.fit(model, corpus, **options), whole)
    assert seen.count((False, 0)) == 1
    # The pairwise model's start is a fit too, which is saved, and never begun again.
    assert seen.count((True, 0)) == isinstance(model, ct.PairwiseLinkLDA)
    assert_same_fit(ct.fit(model, corpus, **options), whole)


def test_a_checkpoint_of_something_else_is_refused_and_survives(tmp_path, monkeypatch):
    path, corpus = tmp_path / "run", random_corpus()
    ct.fit(ct.LinkLDA(2), corpus, max_iterations=2, checkpoint=path)
    before = path.read_bytes()
    for other in (random_corpus(1), ct.Corpus(corpus.counts, links=corpus.links.T)):
        with pytest.raises(ct.CitetopicsError, match="another corpus"):
            ct.fit(ct.LinkLDA(2), other, checkpoint=path)
    with pytest.raises(ct.CitetopicsError, match="num_topics=2, not 3"):
        ct.fit(ct.LinkLDA(3), corpus, checkpoint=path)

    def full_disk(arrays, path, metadata):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(container, "save_file", full_disk)
    with pytest.raises(ct.CitetopicsError, match="No space left"):
        ct.fit(ct.LinkLDA(2), corpus, checkpoint=path)
    assert path.read_bytes() == before


def test_version_1_files_still_open(tmp_path):
    toy, path = ct.open_corpus(FIXTURES / "toy-v1.corpus"), tmp_path / "run"
    assert (
        (toy.counts != ct.datasets.toy().counts).nnz
        == (toy.links != ct.datasets.toy().links).nnz
        == 0
    )
    path.write_bytes((FIXTURES / "link-plsa-lda-v1.checkpoint").read_bytes())
    resumed = ct.fit(ct.LinkPLSALDA(2), toy, checkpoint=path)
    whole = ct.fit(ct.LinkPLSALDA(2), toy, start="random")  # As the checkpoint began.
    assert resumed.elbo == pytest.approx(whole.elbo, rel=1e-6)


@pytest.mark.parametrize("wide", [False, True])
def test_parts_are_joined_by_word_and_by_id(tmp_path, monkeypatch, wide):
    monkeypatch.setattr(mapped, "_WIDE", 0 if wide else 2**31)
    parts = [
        ct.Corpus([[1, 2]], vocabulary=["b", "a"], ids=["x"], links=[[1, 1]], targets=["z", "out"]),
        ct.Corpus(
            [[3, 4], [0, 5]],
            vocabulary=["c", "b"],
            ids=["y", "z"],
            links=[[0, 1], [0, 0]],
            metadata={"year": [1, 2]},
        ),
    ]
    ct.write_corpus(iter(parts), tmp_path / "corpus")
    whole = ct.open_corpus(tmp_path / "corpus")
    assert (whole.vocabulary, whole.targets) == (["b", "a", "c"], ["x", "y", "z", "out"])
    assert whole.counts.toarray().tolist() == [[1, 2, 0], [4, 0, 3], [5, 0, 0]]
    assert whole.links.toarray().tolist() == [[0, 0, 1, 1], [0, 0, 1, 0], [0, 0, 0, 0]]
    assert whole.metadata.year.tolist()[1:] == [1, 2]
    assert ct.fit(ct.LinkPLSALDA(2), whole).targets == ["z", "out"]
    with pytest.raises(ct.CitetopicsError, match="exists already"):
        ct.write_corpus(parts, tmp_path / "corpus")
    with pytest.raises(ct.CitetopicsError, match="duplicate"):
        ct.write_corpus(parts * 2, tmp_path / "other")
    assert [path.name for path in tmp_path.iterdir()] == ["corpus"]
    os.truncate(tmp_path / "corpus" / "counts.bin", 8)
    with pytest.raises(ct.CitetopicsError, match="truncated"):
        ct.open_corpus(tmp_path / "corpus")


@pytest.mark.parametrize("method", ["cavi", "online"])
def test_mapped_counts_are_never_read_in_whole(tmp_path, method):
    part = ct.Corpus(sparse.csr_array(np.ones((500, 2000), dtype=np.int32)))
    ct.fit(
        ct.LDA(2), part, method, max_iterations=1
    )  # Loading the kernels is not the fit's memory.
    ct.write_corpus((part for _ in range(24)), tmp_path / "corpus")
    tracemalloc.start()
    ct.fit(ct.LDA(2), ct.open_corpus(tmp_path / "corpus").shard(0, 1), method, max_iterations=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.4 * 24 * part.counts.nnz * 8


def test_shards_cover_the_corpus_however_uneven():
    corpus = ct.Corpus(np.vstack([np.eye(50, 50)[:3], np.ones((1, 50)), np.zeros((2, 50))]))
    for size in range(1, 7):
        shards = [corpus.shard(number, size) for number in range(size)]
        assert [name for shard in shards for name in shard.ids] == corpus.ids
        assert min(map(len, shards)) > 0
        assert (sparse.vstack([shard.counts for shard in shards]) != corpus.counts).nnz == 0


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])


def test_two_ranks_lose_one_resume_and_match_one_process(tmp_path):
    params = {"beta": planted_topics(), "omega": planted_topics(words_each=15)}
    simulated = ct.LinkLDA(3).simulate(params, 80)
    corpus = simulated.split(test_share=0.2)[0]
    ct.write_corpus(corpus, tmp_path / "corpus")
    environment = os.environ | {
        "GLOO_SOCKET_IFNAME": socket.if_nameindex()[0][1],
        "OMP_NUM_THREADS": "1",
    }
    script = [rank.__file__, str(tmp_path)]

    # Without torchrun, which would kill the survivor before it could say what happened.
    group = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port(), "WORLD_SIZE": "2"}
    survivor, lost = (
        subprocess.Popen(
            [sys.executable, *script, "7"],
            env=environment | group | {"RANK": number},
            stderr=subprocess.PIPE,
            text=True,
        )
        for number in "01"
    )
    assert "rank 0 lost contact" in survivor.communicate(timeout=200)[1]
    lost.communicate()
    (tmp_path / "link-plsa-lda.checkpoint.1a").unlink()  # As if it had died before writing this.

    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    torchrun += ["--master-addr", "127.0.0.1", "--master-port", free_port()]
    subprocess.run([*torchrun, *script], env=environment, check=True, timeout=200)
    assert (tmp_path / "steps1").read_text().split()[:8] == list("12345667")
    for model in rank.MODELS:
        alone = ct.fit(model, corpus, **rank.OPTIONS)
        code = {} if alone.is_hand_written else {"model": model}
        parts = [ct.load(tmp_path / f"{model.name}{number}.fit", **code) for number in range(2)]
        for part in parts:
            np.testing.assert_allclose(part.history.objective, alone.history.objective, rtol=1e-9)
            np.testing.assert_allclose(part.infer(simulated), alone.infer(simulated), atol=1e-6)
            assert part.proportions.notna().all(axis=None)
        for name, value in alone.posterior.items():
            found = [part.posterior[name] for part in parts]
            shared = name == "kappa" or (name == "lambda" and not isinstance(model, ct.CTM))
            np.testing.assert_allclose(found[0] if shared else np.vstack(found), value, rtol=1e-6)
        first, second = (ct.load(tmp_path / f"{model.name}{number}.online") for number in range(2))
        np.testing.assert_equal(first.params, second.params)
        if not model.record.cited_text:  # There each rank draws cited documents from its own.
            online = ct.fit(model, corpus, "online", batch_size=20, **rank.OPTIONS)
            assert first.elbo == pytest.approx(online.elbo, rel=1e-5)
        assert first.elbo == pytest.approx(ct.fit(model, corpus).elbo, rel=0.02)


def test_what_cannot_be_distributed_says_so(monkeypatch):
    monkeypatch.delenv("RANK", raising=False)
    with pytest.raises(ct.CitetopicsError, match="torchrun"):
        ct.fit(ct.LDA(2), random_corpus(), distributed=True)
    with pytest.raises(ct.CitetopicsError, match="compiled backend or online"):
        ct.fit(ct.LDA(2), random_corpus(), "svi", distributed=True)
