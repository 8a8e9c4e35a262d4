"""Machines unlike the one that runs the tests: Windows, and read-only installations."""

import builtins
import errno
import io
import os
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import pytest

import citetopics as ct
from citetopics.cli.main import main
from citetopics.corpus import mapped

ROOT = Path(__file__).parent.parent
MATHEMATICS = ("models", "guides", "inference")


def in_use(path):
    """Whether this process has the file, or one within the folder, open or mapped."""
    names = [os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()]
    names += [line.split(None, 5)[-1] for line in Path("/proc/self/maps").read_text().splitlines()]
    return any(Path(name).is_relative_to(os.path.realpath(path)) for name in names)


@pytest.fixture
def windows(monkeypatch, tmp_path):
    """The rules by which Windows handles files."""
    if sys.platform != "linux":
        pytest.skip("the simulation reads /proc")
    import fcntl

    usual = {name: getattr(os, name) for name in ("fsync", "replace", "rename", "unlink")}

    def require_free(path, lost):
        if os.path.exists(path) and (
            in_use(path) or (lost and not os.stat(path).st_mode & stat.S_IWUSR)
        ):
            raise PermissionError(errno.EACCES, "Access is denied", os.fspath(path))

    def fsync(handle):
        if fcntl.fcntl(handle, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY:
            raise OSError(errno.EBADF, "Bad file descriptor")

    def replace(source, target):
        require_free(source, False), require_free(target, True)
        usual["replace"](source, target)

    def rename(source, target):
        if os.path.exists(target):
            raise FileExistsError(errno.EEXIST, "Cannot create a file that already exists")
        replace(source, target)

    def unlink(path, **options):
        require_free(path, True)
        usual["unlink"](path, **options)

    def opening(file, mode="r", buffering=-1, encoding=None, errors=None, newline=None, *a, **k):
        if "b" not in mode and str(file).startswith((str(tmp_path), str(ROOT))):
            encoding = "cp1252" if encoding in (None, "locale") else encoding
            newline = "\r\n" if newline is None and "r" not in mode else newline
        return usual_open(file, mode, buffering, encoding, errors, newline, *a, **k)

    def simulate():
        for function in (fsync, replace, rename, unlink):
            monkeypatch.setattr(os, function.__name__, function)
        for module in (builtins, io):
            monkeypatch.setattr(module, "open", opening)

    usual_open = io.open
    return simulate


def run_commands(folder):
    folder.mkdir()
    toy = ct.datasets.toy()
    titles = [f"論文 {name} é" for name in toy.ids]
    corpus = ct.Corpus(
        toy.counts, links=toy.links, ids=toy.ids, vocabulary=toy.vocabulary, titles=titles
    )
    ct.write_corpus(corpus, folder / "corpus")
    fit = f"fit {folder}/corpus --model link-lda --topics 2 --out {folder}/fit"
    for line in (
        f"{fit} --checkpoint {folder}/run",
        f"{fit} --checkpoint {folder}/run",  # It replaces the checkpoint that it has read.
        f"report {folder}/fit --out {folder}/report.html --name 0=Ω",
        f"export {folder}/fit --out {folder}/tables --vosviewer --name 0=Ω",
    ):
        assert main(line.split()) == 0, line
    ct.load(folder / "fit").save(folder / "fit")
    timed = ("fit", "run", "history.csv", "report.html")
    files = {file.name: file.read_bytes() for file in folder.rglob("*") if file.is_file()}
    assert "Ω".encode() in files["report.html"] or b"\\u03a9" in files["report.html"]
    return {name: None if name in timed else held for name, held in files.items()}


def test_windows_writes_the_same_files(windows, tmp_path, monkeypatch):
    monkeypatch.setattr(mapped, "_WIDE", 0)  # This renames and deletes a file too.
    expected = run_commands(tmp_path / "here")
    windows()
    found = run_commands(tmp_path / "there")
    for files in (expected, found):  # The order of a safetensors header varies.
        files["outline.safetensors"] = len(files["outline.safetensors"])
    assert found == expected


@pytest.mark.parametrize("held", ["open", "read-only"])
def test_a_file_that_windows_will_not_replace_stays_whole(held, windows, tmp_path):
    fit, path = ct.fit(ct.LDA(2), ct.datasets.toy()), tmp_path / "fit"
    path.write_bytes(b"older")
    windows()
    with path.open("rb") as file:
        if held == "read-only":
            file.close(), path.chmod(stat.S_IRUSR)
        with pytest.raises(ct.CitetopicsError, match=r"cannot write .*Access is denied"):
            fit.save(path, force=True)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"older"]


def test_a_pipe_closed_as_windows_reports_it_is_quiet(tmp_path, monkeypatch):
    class Closed(io.TextIOWrapper):
        def write(self, text):
            raise OSError(errno.EINVAL, "Invalid argument")

    with Closed((tmp_path / "out").open("wb"), "utf-8") as closed:
        monkeypatch.setattr(sys, "stdout", closed)
        assert main(["--help"]) == 0


def test_a_checkout_without_links_runs_where_nothing_can_be_cached(tmp_path):
    """A file in a folder's place stops even root from writing there."""
    skipped = shutil.ignore_patterns("__pycache__", *MATHEMATICS)
    for folder in ("citetopics", *MATHEMATICS):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=skipped)
    for folder in MATHEMATICS:
        (tmp_path / "citetopics" / folder).write_text(f"../{folder}")
    for package in [*tmp_path.rglob("__init__.py")]:
        package.with_name("__pycache__").touch()
    (home := tmp_path / "home").touch()
    environment = {name: value for name, value in os.environ.items() if "CACHE" not in name}
    program = (
        "from citetopics.inference.compiled.kernels import special; "
        "print(special.__file__, round(special.exp(1.0), 3))"
    )
    done = subprocess.run(
        [sys.executable, "-c", program],
        cwd=tmp_path,
        env=environment | {"HOME": str(home), "LOCALAPPDATA": str(home)},
        capture_output=True,
        text=True,
    )
    special = tmp_path / "inference" / "compiled" / "kernels" / "special.py"
    assert done.stdout.split() == [str(special), "2.718"], done.stderr
    assert done.stderr.count("NUMBA_CACHE_DIR") == 1
