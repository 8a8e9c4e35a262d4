"""No writer replaces an input, or a file of another kind, unless it is forced."""

import os
import shlex
from pathlib import Path

import pandas as pd
import pytest
from test_cli import FILES, FIT, folder, papers, run  # noqa: F401

import citetopics as ct
from citetopics.cli.main import main
from citetopics.utils.replacing import kind_of

FIXTURES = Path(__file__).parent / "fixtures"
EDGES = pd.DataFrame({"from": ["a"], "to": ["b"]})
WRITERS = {
    "fit": lambda fit, path, **force: fit.save(path, **force),
    "recommender": lambda _, path, **force: ct.load(FIXTURES / "toy-v3.recommender").save(
        path, **force
    ),
    "topic browser": ct.explore.report,
    "VOSviewer network": ct.explore.write_vosviewer,
    "graph": lambda _, path, **force: ct.explore.write_graph(EDGES, path, **force),
    "table of results": lambda fit, path, **force: ct.explore.write_table(
        fit.top_words(), path, **force
    ),
}
QUICK = f"{FILES} --model link-lda --topics 2 --max-iterations 2"


@pytest.fixture
def fit():
    fitted = ct.fit(ct.LinkPLSALDA(2), papers(), max_iterations=2)
    fitted.save("saved")
    return fitted


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize("kind", WRITERS)
def test_a_writer_replaces_its_own_kind_and_no_other(fit, kind):
    for other, write in WRITERS.items():
        write(fit, other)
    Path("notes").write_text("<!DOCTYPE html><title>My notes</title>")
    before = contents()
    for path in {*WRITERS, "links.csv", "papers.csv", "own.py", "notes"} - {kind}:
        with pytest.raises(ct.CitetopicsError, match=f"not a {kind}.*force=True"):
            WRITERS[kind](fit, path)
    assert contents() == before
    Path("empty").touch()
    Path("cut short").write_bytes(before[Path(kind)][:700])
    for path in (kind, "empty", "cut short"):
        WRITERS[kind](fit, path)
    WRITERS[kind](fit, "links.csv", force=True)
    assert {kind_of(path) for path in (kind, "empty", "cut short", "links.csv")} == {kind}


@pytest.mark.parametrize("path", FIXTURES.glob("*-v?.[fr]*[tr]"), ids=lambda path: path.name)
def test_a_released_file_is_known_for_what_it_is(path):
    assert kind_of(path) == path.suffix[1:]


@pytest.mark.parametrize("name", ["mine.csv", "mine.tsv", "mine.parquet"])
def test_a_table_of_ones_own_is_replaced_only_by_one_with_its_columns(name):
    table = pd.DataFrame({"id": ["a"], "title, in full": ["A"], "text": ["words"]})
    ct.explore.write_table(table, name)
    ct.explore.write_table(table.assign(id="b"), name)
    with pytest.raises(ct.CitetopicsError, match="force"):
        ct.explore.write_table(table.drop(columns="text"), name)


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_an_export_replaces_that_of_another_model(fit, format):
    ct.explore.export(fit, "out", format=format)
    other = ct.fit(ct.LinkLDA(3), papers(), max_iterations=2, starts=2)
    ct.explore.export(other, "out", format=format, by="probability")
    ct.explore.export(fit, "out", format=format)
    assert len(getattr(pd, f"read_{format}")(f"out/topics.{format}")) == 2


def test_an_export_that_would_lose_added_notes_writes_nothing(fit):
    ct.explore.export(fit, "out")
    pd.read_csv("out/words.csv").assign(note="mine").to_csv("out/words.csv", index=False)
    before = contents()
    with pytest.raises(ct.CitetopicsError, match=r"words\.csv"):
        ct.explore.export(fit, "out", names={0: "genes"})
    assert contents() == before


@pytest.mark.parametrize(
    "line, written",
    [
        (f"fit {QUICK} --out out/a", ["a"]),
        ("report saved --out out/a", ["a"]),
        (f"evaluate saved {FILES} --out out/a", ["a"]),
        (f"evaluate saved {FILES} --by-document --out out/a", ["a"]),
        ("effects dated year --kind linear --out out/a --plot out/b", ["a", "b"]),
        (f"recommend {FIXTURES / 'toy-v3.recommender'} --text gene --out out/a", ["a"]),
        (f"recommend {FILES} --out out/a", ["a"]),
        ("export saved --vosviewer --out out", ["topics.csv", "vosviewer-co-citation.json"]),
        (f"compare {QUICK} --method cavi --out out", ["comparison.csv", "convergence.png"]),
        (f"choose-topics {QUICK} --out out", ["topics.csv", "topics.png"]),
    ],
)
def test_a_command_replaces_its_own_files_and_others_only_by_force(run, fit, line, written):  # noqa: F811
    dated = ct.Corpus(papers().counts, metadata=pd.DataFrame({"year": range(2000, 2022)}))
    ct.fit(ct.LDA(2), dated, max_iterations=2).save("dated")
    os.mkdir("out")
    for name in written:
        Path("out", name).write_text("citing,cited\na,b\n")
    before = contents()
    (only,) = run(line, 1).err.splitlines()
    assert "--force" in only and contents() == before
    run(f"{line} --force")
    assert all(kind_of(Path("out", name)) for name in written)
    run(line)


def test_the_demo_leaves_another_page_alone(run):  # noqa: F811
    Path("report.html").write_text("<p>mine</p>")
    assert "report.html" in run("demo --out .", 1).err


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_an_input_is_known_under_any_name(run, link):  # noqa: F811
    link("links.csv", "other")
    assert "this command reads it" in run(f"{FIT} --out other", 1).err


def test_a_checkpoint_neither_replaces_a_file_nor_is_replaced_by_the_fit(run):  # noqa: F811
    before = contents()
    assert "this command reads it" in run(f"{FIT} --checkpoint ./run --out run", 1).err
    assert "not a citetopics checkpoint" in run(f"{FIT} --checkpoint links.csv --force", 1).err
    assert contents() == before


def test_fits_without_a_name_are_all_kept_and_report_shows_the_last():
    for topics in (2, 3, 4):
        assert main(shlex.split(f"fit {QUICK} --topics {topics}")) == 0
    kept = {path.stem: ct.load(path).num_topics for path in Path().glob("*.safetensors")}
    assert kept == {"fit-1": 2, "fit-2": 3, "fit": 4}
    assert main(["report"]) == 0 and "4 topics" in Path("report.html").read_text("utf-8")
    assert main(shlex.split(f"fit {QUICK} --out fit.safetensors")) == 0
    assert len(list(Path().glob("*.safetensors"))) == 3
