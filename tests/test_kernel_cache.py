"""The cache of machine code never serves stale or damaged kernels."""

import importlib
import shutil
import sys
from pathlib import Path

import pytest
from numba import config

from citetopics.inference.compiled.kernels import caching

IMPORT = "from citetopics.inference.compiled.kernels import kernel\n"
INNER = IMPORT + "@kernel\ndef inner(x):\n    return x + {}\n"
OUTER = IMPORT + "from inner import inner\n@kernel\ndef outer(x):\n    return 2 * inner(x)\n"


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Imports two kernels as a new process would, and gives one's result and its cache hits."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(config, "CACHE_DIR", "")
    (tmp_path / "inner.py").write_text(INNER.format(1))
    (tmp_path / "outer.py").write_text(OUTER)

    def start():
        caching._stamp.cache_clear()
        outer = importlib.import_module("outer").outer
        result = outer(10)
        del sys.modules["inner"], sys.modules["outer"]
        return result, sum(outer.stats.cache_hits.values())

    assert [start(), start()] == [(22, 0), (22, 1)]
    return start


def test_a_change_to_a_kernel_reaches_those_that_call_it(start, tmp_path):
    (tmp_path / "inner.py").write_text(INNER.format(2))
    assert [start(), start()] == [(24, 0), (24, 1)]


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", ["empty", "cut short", "zeros in the middle"])
def test_a_damaged_file_is_compiled_again_and_mended(start, tmp_path, suffix, damage):
    (path,) = tmp_path.rglob(f"outer*.{suffix}")
    whole = path.read_bytes()
    half = whole[: len(whole) // 2]
    holed = half + bytes(64) + whole[len(half) + 64 :]
    path.write_bytes({"empty": b"", "cut short": half}.get(damage, holed))
    assert [start(), start()] == [(22, 0), (22, 1)]


def test_old_code_is_not_run_when_the_new_could_not_be_written(start, tmp_path, monkeypatch):
    def full_disk(*_):
        raise OSError(28, "No space left on device")

    (tmp_path / "inner.py").write_text(INNER.format(2))
    monkeypatch.setattr(caching._Files, "_save_data", full_disk)
    assert [start(), start()] == [(24, 0), (24, 0)]


def test_every_kernel_file_and_imported_constant_is_watched(tmp_path, monkeypatch):
    kernels = tmp_path / "compiled" / "kernels"
    shutil.copytree(Path(caching.__file__).parent, kernels, ignore=lambda *_: ["__pycache__"])
    (kernels / "new.py").write_text("from citetopics.inference.limits import MOST\n")
    (tmp_path / "limits.py").write_text("MOST = 1\n")
    monkeypatch.setattr(caching, "__file__", str(kernels / "caching.py"))
    stamps, paths = set(), list(tmp_path.rglob("*.py"))
    for path in paths:
        path.write_bytes(path.read_bytes() + b"#")
        stamps.add(caching._stamp.__wrapped__(kernels))
    assert len(stamps) == len(paths) > 3
