"""The commands, run in this process on tiny corpora wherever that can show the behaviour."""

import csv
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import citetopics as ct
from citetopics.cli import corpora, demo, methods, model_choice
from citetopics.cli.main import COMMANDS, main
from citetopics.fitting.defining.catalogue import MODELS
from citetopics.fitting.running.methods import METHODS
from citetopics.inference import loop

WORDS = [["gene", "cell", "protein", "enzyme"], ["star", "orbit", "galaxy", "comet"]]
FILES = "papers.csv --links links.csv"
FIT = f"fit {FILES} --model link-plsa-lda --topics 2"
OWN = """
import citetopics as ct

def make(num_topics):
    lda = ct.LDA(num_topics)
    return ct.Model(lda.model, lda.guide, num_topics, name="=mine")

ready = make(2)
number = 3

def broken(num_topics):
    return 1 / 0
"""


def write(name, rows):
    with open(name, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Two subjects, in each of which eight papers cite two of three classics."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    random = np.random.default_rng(0)
    papers = [
        (f"p{n}", f"Paper {n} \x1b[2J\u202eé", " ".join(random.choice(WORDS[n % 2], 12)))
        for n in range(22)
    ]
    links = [(f"p{n}", f"p{(n + step) % 6}") for n in range(6, 22) for step in (0, 2)]
    write("papers.csv", [("id", "title", "text"), *papers])
    write("links.csv", [("citing", "cited"), *links])
    Path("own.py").write_text(OWN)


@pytest.fixture
def run(capsys):
    def run(line, status=0):
        returned = main(shlex.split(line))
        printed = capsys.readouterr()
        assert returned == status, printed.err
        return printed

    return run


def papers():
    return ct.read_corpus("papers.csv", links="links.csv")


@pytest.fixture
def ctrl_c(monkeypatch, usual_ctrl_c):
    """Pressed once, at the first fit's third iteration, which is past any rehearsal."""
    decide = loop._decide

    def deciding(run, stepper, plan):
        decide(run, stepper, plan)
        if run.history[-1][0] == 3:
            monkeypatch.setattr(loop, "_decide", decide)
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(loop, "_decide", deciding)


@pytest.fixture
def small_demo(monkeypatch):
    monkeypatch.setattr(ct.datasets, "api_docs", papers)
    monkeypatch.setattr(demo, "NUM_TOPICS", 2)


def test_help_imports_nothing_heavy():
    script = (
        "import sys; from citetopics.cli.main import COMMANDS, main\n"
        "assert not any(main([*c, '--help']) for c in [[], *([name] for name in COMMANDS)])\n"
        "heavy = {'torch', 'pandas', 'numpy', 'matplotlib'} & set(sys.modules)\n"
        "assert not heavy, heavy"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert all(f"usage: citetopics {name}" in done.stdout for name in COMMANDS)


def test_the_names_in_the_help_are_the_librarys():
    assert set(model_choice.NAMES) == set(MODELS)
    assert {name.replace("-", "_") for name in corpora.DATA_SETS} == set(ct.datasets.__all__)
    assert {options["method"] for options in methods.NAMED.values()} == set(METHODS)


def test_fit_saves_what_python_would_and_shows_titles_safely(run):
    out = run(f"{FIT} --out fit --seed 3 --alpha 0.5").out
    expected = ct.fit(ct.LinkPLSALDA(2, alpha=0.5), papers(), seed=3)
    assert ct.load("fit").elbo == pytest.approx(expected.elbo, rel=1e-12)
    assert expected.label in out and "galaxy" in out
    assert r"\x1b[2J\u202eé" in out and "\x1b" not in out and "\u202e" not in out


@pytest.mark.parametrize(
    "flags, settings",
    [
        (
            "lda --method svi --estimator stock --hybrid --learning-rate 0.05 --batch-size 11",
            {"label": "svi (stock ELBO, hybrid, batches of 11)", "learning_rate": 0.05},
        ),
        (
            "link-lda --schedule paper --estimate-alpha --pseudo-count 0 --tolerance 0",
            {"schedule": "paper", "estimate_alpha": True, "pseudo_count": 0, "tolerance": 0},
        ),
        ("pairwise-link-lda --variant literal", {"variant": "literal"}),
        ("ctm --shrinkage 0.25 --preset paper", {"shrinkage": 0.25, "preset": "paper"}),
    ],
)
def test_flags_reach_the_model_and_the_method(run, flags, settings):
    out = run(f"fit {FILES} --topics 2 --max-iterations 2 --out fit --model {flags}").out
    fit = ct.load("fit")
    assert {name: fit.settings[name] for name in settings} == settings
    assert fit.label in out and "not converged after 2 iterations" in out


def test_flags_reach_the_reader_and_its_warnings_take_one_line(run):
    rows = "doi;a;b\nx;café gene;ox star\ny;café star;ox rare\nz;;\n"
    Path("odd.csv").write_text(rows, "cp1252")
    Path("stop.txt").write_text("star\n")
    err = run(
        "fit odd.csv --model lda --topics 2 --out fit --encoding cp1252 --column id=doi "
        "--column text=a --column text=b --stop-words stop.txt --min-length 2 --min-documents 2"
    ).err
    fit = ct.load("fit")
    assert (fit.ids, sorted(fit.vocabulary)) == (["x", "y", "z"], ["café", "ox"])
    assert err.startswith("citetopics: warning: odd.csv") and ".py" not in err


def test_evaluate_uses_the_split_that_fit_held_out_and_no_other(run):
    split = "--prune --split 1 --test-share 0.25"
    run(f"{FIT} {split} --out fit")
    out = run(f"evaluate fit {FILES} {split} --out table.csv").out
    train, test = papers().prune().split(1, test_share=0.25)
    fit, table = ct.load("fit"), pd.read_csv("table.csv", index_col="group")
    assert fit.ids == train.ids and set(table.method) == {fit.label} and fit.label in out
    expected = ct.evaluate(fit, test)
    np.testing.assert_allclose(table[expected.columns], expected)
    err = run(f"evaluate fit {FILES} --prune --split 2 --test-share 0.25", 1).err
    assert "not trained on this split" in err


def test_a_split_that_differs_only_in_its_links_is_refused(run):
    ring = [(f"p{n}", f"p{(n + step) % 22}") for n in range(22) for step in (2, 4)]
    write("links.csv", [("citing", "cited"), *ring])
    run(f"{FIT} --out fit")
    assert ct.load("fit").ids == papers().split(0)[0].ids
    assert "not trained on this split" in run(f"evaluate fit {FILES} --split 0", 1).err


def test_new_documents_may_cite_the_fits_and_their_ids_stay_text(run):
    ids = ["=1+1", "+1", "-1", "@a", "a\r=b"]
    write("new.csv", [("id", "text"), *((name, "gene cell gene") for name in ids)])
    write("cites.csv", [("citing", "cited"), *((name, "p0") for name in ids[:4])])
    run(f"{FIT} --out fit")
    run("evaluate fit new.csv --links cites.csv --by-document --out table.csv")
    with open("table.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["id"] for row in rows[:4]] == [f"'{name}" for name in ids[:4]]
    assert [float(row["links"]) for row in rows] == [1, 1, 1, 1, 0]
    assert float(rows[0]["bound"]) < 0 and float(rows[0]["rkl"]) <= 3


def test_a_model_from_a_file_is_fitted_and_must_be_given_again(run):
    run("fit toy --model own.py:make --topics 2 --max-iterations 2 --out fit")
    assert ct.load("fit").label == "derived"
    assert "--model" in run("evaluate fit toy", 1).err
    assert "perplexity" in run("evaluate fit toy --model own.py:ready").out


def test_compare_starts_every_method_alike_and_names_it(run):
    chosen = " ".join(f"--method {name}" for name in methods.NAMED)
    out = run(
        f"compare {FILES} --model link-lda --topics 2 {chosen} --max-iterations 3 "
        "--learning-rate 0.2 --out study"
    ).out
    table = pd.read_csv("study/comparison.csv")
    fits = [ct.load(f"study/{name}.safetensors") for name in table.name]
    assert list(table.method) == [fit.label for fit in fits]
    assert table.method.nunique() == len(methods.NAMED) and all(m in out for m in table.method)
    starts = [fit.history.elbo[0] for fit in fits if fit.elbo is not None]
    assert starts == pytest.approx([starts[0]] * (len(fits) - 1), rel=1e-5)
    bounds = np.array([fit.elbo for fit in fits], dtype=float)
    np.testing.assert_allclose(table.gap, bounds / np.nanmax(bounds) - 1, atol=1e-12)
    assert table.rkl[0] == pytest.approx(ct.evaluate(fits[0], papers().split(0)[1]).rkl["all"])
    assert Path("study/convergence.png").read_bytes().startswith(b"\x89PNG")


def test_compare_gives_each_model_its_own_method_options_and_gap(run):
    run(
        f"compare {FILES} --model link-lda --model own.py:ready --topics 2 --alpha 0.3 "
        "--max-iterations 2 --out study"
    )
    table = pd.read_csv("study/comparison.csv")
    assert list(table.name) == ["link-lda.cavi", "mine.derived"]
    assert list(table.model) == ["link-lda", "'=mine"] and list(table.gap) == [0, 0]
    assert [ct.load(f"study/{n}.safetensors").settings["alpha"] for n in table.name] == [0.3, 0.1]


def test_compare_finds_a_method_that_cannot_run_before_it_fits_any(run):
    err = run("compare toy --model own.py:ready --method svi --method cavi --out study", 1).err
    assert "mine.cavi: cavi needs hand-written updates" in err and not os.listdir("study")


def test_demo_shows_topics_both_bounds_and_rkl(run, small_demo):
    out = run("demo --out shown").out
    for method in ("cavi", "svi"):
        fit = ct.load(f"shown/{method}.safetensors")
        (row,) = [line for line in out.splitlines() if line.startswith(fit.label)]
        bound, _, rkl, chance = map(float, row.removeprefix(fit.label).replace(",", "").split())
        assert bound == pytest.approx(fit.elbo, abs=1) and rkl < chance
    assert "galaxy" in out and "Paper 1" in out and Path("shown/convergence.png").exists()


@pytest.mark.parametrize(
    "line, saved",
    [
        (f"{FIT} --out out/fit", "fit"),
        (f"compare {FILES} --model lda --topics 2 --out out", "lda.cavi.safetensors"),
        ("demo --out out", "cavi.safetensors"),
    ],
)
def test_ctrl_c_saves_the_fit_so_far_and_stops(run, small_demo, ctrl_c, line, saved):
    os.mkdir("out")
    run(line, 130)
    assert os.listdir("out") == [saved]
    fit = ct.load(f"out/{saved}")
    assert fit.interrupted and 3 <= fit.history.iteration.iloc[-1] <= 4


@pytest.mark.parametrize(
    "line, cause",
    [
        (f"{FIT} --out nowhere/fit", "there is no folder nowhere"),
        (f"{FIT} --out .", "it is a folder"),
        (f"{FIT} --out ./links.csv", "this command reads it"),
        (f"{FIT} --out {'x' * 300}", "cannot write"),
        (f"compare {FILES} --model lda --topics 2 --out links.csv/study", "cannot make the folder"),
        ("demo --out links.csv", "cannot make the folder"),
    ],
)
def test_an_unwritable_out_is_refused_before_any_work(run, line, cause):
    (only,) = run(line, 1).err.splitlines()
    assert cause in only


@pytest.mark.parametrize(
    "line, cause",
    [
        ("fit absent.csv --model lda --topics 2", "neither a file nor a data set"),
        ("fit toy --model lda --topics 0", "at least 1"),
        ("fit toy --model lda", "--topics"),
        ("fit toy --model lsa --topics 2", "unknown model 'lsa'"),
        ("fit toy --model ctm --topics 2 --alpha 1", "--alpha is not an option of ctm"),
        ("fit toy --model ctm --topics 2 --shrinkage much", "shrinkage must be"),
        ("fit toy --model lda --topics 2 --hybrid", "option of svi"),
        ("fit toy --model lda --topics 2 --links links.csv", "--links is for files"),
        ("fit toy --model lda --topics 2 --min-links 1", "needs --prune"),
        ("fit toy --model lda --topics 2 --test-share 0.1", "needs --split"),
        ("fit toy --model lda --topics 2 --threads 0", "--threads"),
        ("fit papers.csv --model link-lda --topics 2", "links"),
        ("fit papers.csv --model lda --topics 2 --column doi", "ROLE=HEADER"),
        ("fit papers.csv --model lda --topics 2 --stop-words absent", "cannot read absent"),
        ("fit toy --model absent.py:make --topics 2", "no such file"),
        ("fit toy --model own.py:absent --topics 2", "nothing named 'absent'"),
        ("fit toy --model own.py:number --topics 2", "must be a Model"),
        ("fit toy --model own.py:ready --topics 3", "has 2 topics, not 3"),
        ("fit toy --model own.py:broken --topics 2", "own.py, line 12: ZeroDivisionError"),
        ("compare toy --model lda --topics 2 --method cavi --batch-size 2", "--batch-size"),
        ("evaluate papers.csv toy", "truncated, damaged or not a citetopics fit"),
    ],
)
def test_bad_input_ends_with_one_line_that_names_the_cause(run, line, cause):
    last = run(f"{line} --out result", 1).err.splitlines()[-1]
    assert last.startswith("citetopics: error: ") and cause in last
    assert not os.path.exists("result")


@pytest.mark.parametrize("line", ["", f"{FIT} --out f --method magic", f"{FIT} --out f --alp 1"])
def test_misused_flags_take_one_line(run, line):
    (only,) = run(line, 2).err.splitlines()
    assert only.startswith("citetopics: error: ")


def test_a_closed_pipe_is_quiet_and_loses_no_file():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "citetopics", *f"{FIT} --out fit --preset paper".split()]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert done.returncode == 0 and done.stderr.splitlines()[1:] == ["wrote fit"]
    assert ct.load("fit").converged


def test_the_plot_draws_each_history_and_leaves_names_as_text():
    fits = [ct.fit(ct.LDA(2), papers(), schedule=schedule) for schedule in ("sweep", "paper")]
    names = [r"$\notmath$", "_hidden"]
    ax = Figure().add_subplot()
    assert ct.explore.plot_convergence(dict(zip(names, fits, strict=True)), ax) is ax
    ax.figure.savefig("plot.png")  # Read as mathematics, the first name would raise here.
    for name, fit, line, text in zip(names, fits, ax.lines, ax.get_legend().texts, strict=True):
        np.testing.assert_array_equal(line.get_xydata(), fit.history[["seconds", "elbo"]])
        assert text.get_text() == f"{name}: {fit.label}"
    with pytest.raises(ct.CitetopicsError, match="takes a fit"):
        ct.explore.plot_convergence([])


def test_fit_resumes_from_a_checkpoint():
    saving = "--checkpoint run --backend torch --tolerance 0 --out fit"
    main(shlex.split(f"{FIT} {saving} --max-iterations 3"))
    first = ct.load("fit").history
    main(shlex.split(f"{FIT} {saving} --max-iterations 5"))
    assert ct.load("fit").history.seconds.tolist()[:4] == first.seconds.tolist()
    assert len(ct.load("fit").history) == 6
