"""A fit that the machine, `ulimit` or a container cannot hold is refused before it starts."""

import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import torch
from cases import example
from scipy import sparse

import citetopics as ct
from citetopics.cli import demo
from citetopics.cli.main import main
from citetopics.fitting.running import memory
from citetopics.utils.free_memory import Room, free_memory

GB = 10**9


def with_free(monkeypatch, gigabytes):
    monkeypatch.setattr(memory, "free_memory", lambda: Room(gigabytes * GB, "on this machine"))


@pytest.mark.parametrize(
    ("model", "options", "cause"),
    [
        (ct.PairwiseLinkLDA(100_000), {}, "100,000 x 100,000 pairs of topics"),
        (ct.CTM(100_000), {}, "100,000 x 100,000 pairs of topics"),
        (ct.LDA(10**9), {}, "1,000,000,000 topics x"),
        (ct.LDA(10**8), {"method": "svi"}, 'method="online"'),
    ],
)
def test_a_fit_too_large_for_the_machine_is_refused(model, options, cause, monkeypatch):
    with_free(monkeypatch, 16)
    with pytest.raises(ct.CitetopicsError, match=f"needs about .* GB.*{cause}"):
        ct.fit(model, ct.datasets.toy(), **options)


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (ct.LDA(50), {"method": "svi"}),
        (ct.LDA(50), {"method": "svi", "batch_size": 100}),
        (ct.LDA(50), {"method": "derived", "backend": "torch"}),
        (example("background_words").make_model(50), {"backend": "torch"}),
    ],
)
def test_assignments_count_only_for_a_method_that_keeps_them(model, options, monkeypatch):
    with_free(monkeypatch, 0.26)
    corpus = ct.Corpus(np.ones((1000, 100)))
    with pytest.raises(ct.CitetopicsError, match=r"assignments of 100,000 entries.* 0\.26 GB"):
        ct.fit(model, corpus, **options)
    ct.fit(model, corpus, "online", max_iterations=0)


def test_the_tables_that_a_model_declares_count(monkeypatch):
    """Omega is 1,000 topics x 20,000 targets, and beta is tiny."""
    with_free(monkeypatch, 1)
    size = 20_000
    links = sparse.coo_array((np.ones(size - 1), (np.zeros(size - 1), range(1, size))), (size,) * 2)
    corpus = ct.Corpus(np.ones((size, 3)), links=links)
    with pytest.raises(ct.CitetopicsError, match="most of it for tables"):
        ct.fit(example("bayesian_link_lda").make_model(1000), corpus, start="random")


V1, V2 = "sys/fs/cgroup/memory", "sys/fs/cgroup"
UNLIMITED_1 = {"limit_in_bytes": 2**63 - 4096, "usage_in_bytes": GB}


@pytest.mark.parametrize(
    ("listed", "groups", "swap", "expected"),
    [
        ("0::/", {V2: {"max": 3 * GB, "current": GB}}, 0, 2),
        ("0::/", {V2: {"max": "max", "current": GB}}, 0, 50),
        ("0::/", {V2: {"max": 3 * GB, "current": 4 * GB}}, 0, 0),
        ("0::/", {V2: {"max": 3 * GB, "current": 3 * GB, "stat": f"inactive_file {GB}"}}, 0, 1),
        ("0::/", {V2: {"max": 3 * GB, "current": GB}}, 5, 7),
        ("0::/", {V2: {"max": 3 * GB, "current": GB, "swap.max": 0, "swap.current": 0}}, 5, 2),
        (
            "0::/job/step",
            {
                f"{V2}/job": {"max": 4 * GB, "current": 3 * GB},
                f"{V2}/job/step": {"max": 3 * GB, "current": GB},
                f"{V2}/other": {"max": 0, "current": 0},
            },
            0,
            1,
        ),
        ("4:memory:/docker/a\n0::/", {V1: {"limit_in_bytes": 3 * GB, "usage_in_bytes": GB}}, 0, 2),
        ("4:memory:/\n3:cpu,cpuacct:/", {V1: UNLIMITED_1}, 0, 50),
        (
            "4:memory:/job",
            {
                V1: UNLIMITED_1,
                f"{V1}/job": {
                    "limit_in_bytes": 3 * GB,
                    "usage_in_bytes": 2 * GB,
                    "memsw.limit_in_bytes": 4 * GB,
                    "memsw.usage_in_bytes": 2 * GB,
                    "stat": f"inactive_file 0\ntotal_inactive_file {GB}",
                },
            },
            5,
            3,
        ),
        (None, {}, 5, 55),
    ],
)
def test_a_containers_limit_is_found(listed, groups, swap, expected, tmp_path, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=50 * GB))
    monkeypatch.setattr(psutil, "swap_memory", lambda: SimpleNamespace(free=swap * GB))
    files = {f"{at}/memory.{name}": v for at, group in groups.items() for name, v in group.items()}
    for name, value in (files | ({"proc/self/cgroup": listed} if listed else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{value}\n")
    assert free_memory(tmp_path).bytes == expected * GB


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces these limits")
@pytest.mark.parametrize(("kind", "used", "flag"), [("AS", "vms", "-v"), ("DATA", "data", "-d")])
def test_ulimit_is_honoured(kind, used, flag):
    program = f"""
import psutil, resource
from citetopics.utils.free_memory import free_memory
limit = psutil.Process().memory_info().{used} + 10**8
resource.setrlimit(resource.RLIMIT_{kind}, (limit, limit))
held = bytearray(4 * 10**7)
room = free_memory()
print(round(room.bytes / 10**7), room.limit)
"""
    ran = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert ran.stdout.strip() == f"6 under ulimit {flag}", ran.stderr


def test_torch_running_out_of_memory_is_no_traceback(monkeypatch, capsys):
    monkeypatch.setattr(demo, "run", lambda _: torch.empty(2**59))
    assert main(["demo"]) == 1 and "out of memory" in capsys.readouterr().err
