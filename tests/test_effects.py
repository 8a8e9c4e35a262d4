"""Topics' prevalence against metadata: its estimates, intervals, plot and command."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from planted import fitted, papers, topics
from scipy import special, stats

import citetopics as ct
from citetopics.cli.main import main
from citetopics.inference.theta import Theta

NUMBERS = np.arange(120)
METADATA = {
    "year": 2000 + NUMBERS % 20,
    "date": pd.Timestamp("2020-01-01") + pd.to_timedelta(NUMBERS, "D"),
    "pages": [str(n % 7) if n else "" for n in NUMBERS],
    "$\\journal$": np.array(["$\\a$", "=B", "C"])[NUMBERS % 3],
    "tags": [["a"]] * 120,
    "same": "x",
    "doi": [f"10.1/{n}" for n in NUMBERS],
}


@pytest.fixture(scope="module")
def fit():
    return fitted(ct.LDA(6), papers(120, metadata=METADATA))


@pytest.mark.parametrize("kind", ["category", "linear", "spline"])
def test_intervals_hold_the_planted_prevalence_95_times_in_100(kind):
    time = np.linspace(-1, 1, 11)
    shape = {"category": np.arange(11) % 3 - 1, "linear": time, "spline": np.cos(2.5 * time)}[kind]
    means, covered, widths = 1 / 6 + 0.1 * np.outer(shape, [1, -1, 0, 0, 0, 0]), [], []
    for seed in range(15):
        random = np.random.default_rng(seed)
        year = random.integers(11, size=400)
        theta = random.gamma(0.6 * means[year]) + 1e-12
        counts = random.multinomial(40, theta / theta.sum(1, keepdims=True) @ topics())
        fit = fitted(ct.LDA(6), ct.Corpus(counts, metadata={"year": year}), 5)
        table = ct.explore.effects(fit, "year", kind=kind)
        truth = means[table.value.astype(int), table.topic]
        covered.append(((table.low <= truth) & (truth <= table.high)).mean())
        widths.append((table.high - table.low).mean())
    assert 0.92 < np.mean(covered) < 0.985
    assert np.mean(widths) < (0.22 if kind == "category" else 0.14)


@pytest.mark.parametrize("family", ["dirichlet", "logistic_normal"])
def test_the_error_is_that_of_refitting_to_draws_of_theta(fit, family):
    """The method of composition, on a posterior so wide that it is most of the error."""
    random, years = np.random.default_rng(0), METADATA["year"]
    gamma = random.uniform(0.3, 0.6, (120, 6))
    if family == "dirichlet":
        theta, draws = Theta(family, [gamma]), random.gamma(gamma, size=(500, 120, 6))
        draws /= draws.sum(-1, keepdims=True)
    else:
        theta = Theta(family, [gamma, np.ones((120, 6))])
        draws = special.softmax(random.normal(gamma, size=(500, 120, 6)), axis=-1)
    lines = [stats.linregress(years, draw[:, 0]) for draw in draws]
    error = np.sqrt(np.var([f.slope for f in lines]) + np.mean([f.stderr**2 for f in lines]))
    wide = replace(fit, theta=theta, left_out=None)
    found = ct.explore.effects(wide, "year", kind="linear").iloc[0]
    assert found.slope == pytest.approx(stats.linregress(years, wide.proportions[0]).slope)
    assert found.slope_error == pytest.approx(error, rel=0.08)


def test_a_few_documents_that_lack_a_topic_do_not_rule_it_out():
    group = np.where(NUMBERS < 3, "few", np.where(NUMBERS == 3, "one", "many"))
    fit = fitted(ct.LDA(6), papers(120, metadata={"group": group}))
    table = ct.explore.effects(fit, "group").set_index(["topic", "value"]).loc[5]
    assert table.documents.to_dict() == {"few": 3, "many": 116, "one": 1}
    assert table.prevalence.few < 0.02 < 0.3 < table.high.few < table.high.one
    assert ct.explore.effects(fit, "group", level=0.5).high.iloc[-3] < table.high.few


def test_columns_are_read_as_what_they_hold(fit):
    dates = ct.explore.effects(fit, "date").value
    assert (dates.nunique(), dates.min(), dates.max()) == (
        50,
        2020,
        pytest.approx(2020 + 119 / 366),
    )
    with pytest.warns(ct.CitetopicsWarning, match="1 documents have no pages"):
        pages = ct.explore.effects(fit, "pages")
    assert pages.value[:7].tolist() == list(range(7)) and pages.documents[:7].sum() == 119


@pytest.mark.parametrize(
    ("column", "options", "message"),
    [
        ("Year", {}, "no column 'Year'; it has 'year'"),
        ("tags", {}, "holds lists"),
        ("same", {}, "two values"),
        ("doi", {}, "120 different values"),
        ("doi", {"kind": "linear"}, "needs numbers or dates"),
        ("year", {"kind": "cubic"}, "unknown kind"),
        ("year", {"level": 95}, "between 0 and 1"),
        ("year", {"names": {6: "x"}}, "from 0 to 5"),
        ("year", {"names": ["x"]}, "must be a dictionary"),
    ],
)
def test_bad_input_is_named(fit, column, options, message):
    with pytest.raises(ct.CitetopicsError, match=message):
        ct.explore.effects(fit, column, **options)


def test_the_plot_has_the_tables_numbers_and_the_users_names(fit):
    pyplot.switch_backend("agg")
    table = ct.explore.effects(fit, "year", names={2: r"$\nonsense$"})
    (ax,) = ct.explore.plot_effects(table, [2])
    ax.figure.canvas.draw()
    rows, band = table[table.topic == 2], ax.collections[0].get_paths()[0].vertices[:, 1]
    assert ax.get_title() == r"2 · $\nonsense$"
    np.testing.assert_allclose(ax.lines[0].get_ydata(), 100 * rows.prevalence)
    assert (band.min(), band.max()) == (100 * rows.low.min(), 100 * rows.high.max())
    pyplot.close(ax.figure)


def test_one_early_document_does_not_flatten_the_curve():
    pyplot.switch_backend("agg")
    fit = fitted(ct.LDA(6), papers(metadata={"year": np.append(1700, 2000 + np.arange(599) % 20)}))
    table = ct.explore.effects(fit, "year").query("topic == 1")
    (ax,) = ct.explore.plot_effects(table)
    assert 100 * table.high.iloc[1:].max() < ax.get_ylim()[1] < 100 * table.high.max()
    pyplot.close(ax.figure)


def test_the_command(fit, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    fit.save("fit")
    (tmp_path / "names.json").write_text(json.dumps({"0": "Genes", "1": "Old"}))
    line = ["effects", "fit", "$\\journal$", "--names", "names.json", "--name", "1=Stars"]
    assert main([*line, "--out", "table.csv", "--plot", "plot.png"]) == 0
    table, printed = pd.read_csv("table.csv"), capsys.readouterr().out.splitlines()
    np.testing.assert_allclose(table.high, ct.explore.effects(fit, "$\\journal$").high)
    assert table.value[:3].tolist() == ["$\\a$", "'=B", "C"]
    assert (printed[0], printed[3]) == ("topic  0  Genes", "topic  1  Stars")
    assert printed[5].split()[0] == "higher" and printed[5].endswith("at =B")
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    (tmp_path / "names.json").write_text('["Genes"]')
    assert main(line) == 1
    assert "numbers and names" in capsys.readouterr().err
