"""Metadata that is read as numbers or years is read rightly, or refused with the cell's name."""

import numpy as np
import pandas as pd
import pytest
from cases import example
from planted import fitted, papers, topics

import citetopics as ct
from citetopics.corpus.numbers import as_numbers
from citetopics.corpus.timeline import dates_as_numbers
from citetopics.explore.browser.trend import describe_trend
from citetopics.recommending.dates import known_dates

pytestmark = pytest.mark.filterwarnings("ignore::citetopics.CitetopicsWarning")
NAN = np.nan
ROWS = np.arange(120)


def column(cells):
    return pd.Series(cells, [f"p{n}" for n in range(len(cells))], dtype=object, name="size")


@pytest.mark.parametrize(
    "cells, expected",
    [
        (["10", "NA", " n/a", "#N/A", ".", "-", "", None, "NULL", "9"], [10, *[NAN] * 8, 9]),
        (["1,234.5", "2,000", "-3", "1e3", ".5"], [1234.5, 2000, -3, 1000, 0.5]),
        (["1.234,5", "2.000", "\u22123"], [1234.5, 2000, -3]),
        (["1.020", "1.200.000", "5"], [1020, 1_200_000, 5]),
        (["1.020", "0.980", "5"], [1.02, 0.98, 5]),
        (["1,020", "2,5"], [1.02, 2.5]),
        (["980", "1.020", "1.154"], [980, 1020, 1154]),
        (["980", "1,020", "1,154"], [980, 1020, 1154]),
        (["2.345", "1.020", "0"], [2.345, 1.02, 0]),
        (["1 020", "1\u00a0020,5", "2'000"], [1020, 1020.5, 2000]),
        (["12,34,567", "89"], [1_234_567, 89]),
        (["5%", "12.5 %"], [5, 12.5]),
        (["$1,200.50", "-$3"], [1200.5, -3]),
        ([1.125, "2,5", 3], [1.125, 2.5, 3]),
    ],
)
def test_a_notation_is_read(cells, expected):
    np.testing.assert_array_equal(as_numbers(column(cells)), expected)


@pytest.mark.parametrize(
    "cells, named",
    [
        (["1", "2", "<5"], "'<5' .document 'p2'., which is not a number"),
        (["2", "1.125", "3"], "'1.125' .document 'p1'., whose mark may be"),
        (["1500", "1.020", "980"], "'1.020'"),
        (["1,020", "2,500"], "'1,020'"),
        (["1.5", "2.5", "3,5"], "'3,5' .document 'p2'., but also '1.5'"),
        (["$1", "$2", "€3"], "'€3'"),
        ([1.0, np.inf], "inf .document 'p1'"),
    ],
)
def test_what_cannot_be_told_is_refused(cells, named):
    with pytest.raises(ct.CitetopicsError, match=f"'size' holds {named}"):
        as_numbers(column(cells))


def test_text_is_not_numbers_and_new_documents_share_the_old_notation():
    assert as_numbers(column(["NA", "EU", "US", "1"])) is None
    assert as_numbers(column(["1.020"]), like=column(["2,5"])).tolist() == [1020]


@pytest.mark.parametrize(
    "cells, expected",
    [
        ([2001, 0, 9999, 2003, -1, 202, 20011, 1700], [2001, NAN, NAN, 2003, NAN, NAN, NAN, 1700]),
        ([0, 0, 0, 2001], [NAN, NAN, NAN, 2001]),
        ([0, 1, 2, 9999], [0, 1, 2, NAN]),
        ([-350, 0, 99, 400], [-350, 0, 99, 400]),
        ([1900, 1970, 2001, 2002], [NAN, 1970, 2001, 2002]),
        ([1900, 1920, 2001, 2002, 2003], [1900, 1920, 2001, 2002, 2003]),
        (["2001", "NA", "n.d.", "2.003", 2004.0, "2005-01-01"], [2001, NAN, NAN, 2003, 2004, 2005]),
        (["0000-00-00", "9999-12-31", "1899-12-30", "2001-01-01"], [NAN, NAN, NAN, 2001]),
        (["1970-01-01", "2004-07-02", "2008-07-02"], [NAN, 2004.5, 2008.5]),
    ],
)
def test_placeholder_years_are_missing(cells, expected):
    np.testing.assert_array_equal(dates_as_numbers(column(cells).to_frame("year")), expected)


def test_a_placeholder_date_gives_way_to_the_year():
    frame = pd.DataFrame({"date": ["2001-01-01", "0001-01-01"], "year": [2001, 2002]})
    assert dates_as_numbers(frame).tolist() == [2001, 2002]


def test_one_stray_cell_does_not_hide_the_other_dates():
    frame = column(["2001", "in press", "2003"]).to_frame("year")
    with pytest.warns(ct.CitetopicsWarning, match=r"'in press' .document 'p1'"):
        np.testing.assert_array_equal(known_dates(frame), [2001, NAN, 2003])
    with pytest.raises(ct.CitetopicsError, match=r"'in press' .document 'p1'"):
        dates_as_numbers(frame)


def test_a_file_names_the_line_of_a_placeholder(tmp_path):
    (tmp_path / "a.csv").write_text("id,text,year\na,moss,2001\nb,moss,9999\nc,moss,0\n")
    with pytest.warns(ct.CitetopicsWarning, match="2 of 3 years .* '9999' on line 3"):
        np.testing.assert_array_equal(
            ct.read_corpus(tmp_path / "a.csv").metadata.year, [2001, NAN, NAN]
        )


def with_first_two(values, *cells):
    return [*cells, *values[2:]]


@pytest.fixture(scope="module")
def fit():
    years, sizes = 2000 + ROWS % 20, 800 + 10 * (ROWS % 40)
    metadata = {
        "clean year": with_first_two(years, NAN, NAN),
        "year": with_first_two(years, 0, 9999),
        "Jahr": with_first_two(list(map(str, years)), "0", "9999"),
        "clean size": with_first_two(sizes, NAN, NAN),
        "marked": with_first_two(list(map(str, sizes)), "NA", "?"),
        "coded": with_first_two(sizes, -99, 99999),
        "German": with_first_two([f"{size:,}".replace(",", ".") for size in sizes], "", "k.A."),
        "stray": with_first_two(list(map(str, sizes)), "800", "about 900"),
        "region": np.array(["NA", "EU", "none"])[ROWS % 3],
        "open": ROWS % 2 == 0,
    }
    return fitted(ct.LDA(6), papers(120, metadata=metadata))


@pytest.mark.parametrize("kind", [None, "linear"])
@pytest.mark.parametrize("name", ["year", "Jahr", "marked", "coded", "German"])
def test_effects_are_those_of_the_clean_column(fit, name, kind):
    clean = "clean year" if name in ("year", "Jahr") else "clean size"
    pd.testing.assert_frame_equal(*(ct.explore.effects(fit, c, kind=kind) for c in (name, clean)))


def test_categories_keep_their_spelling_and_numbers_their_order(fit):
    def values(name):
        return ct.explore.effects(fit, name, kind="category").value.unique().tolist()

    assert values("marked") == [str(size) for size in range(800, 1200, 10)]
    assert values("year") == list(range(2000, 2020))
    assert values("region") == ["EU", "NA", "none"] and "about 900" in values("stray")
    assert list(map(str, values("open"))) == ["False", "True"]
    with pytest.raises(ct.CitetopicsError, match=r"'about 900' .*'category'"):
        ct.explore.effects(fit, "stray")


def test_placeholders_reach_neither_the_trend_nor_a_split(fit):
    trend = describe_trend(fit)
    assert (trend["names"][0][:4], sum(trend["documents"])) == ("2000", 118)
    corpus = ct.Corpus(np.ones((4, 2)), metadata={"year": [9999, 2001, 2002, 0]})
    assert corpus.split(by="date")[1].ids == ["2"]


@pytest.mark.parametrize("size", [200, 600])
@pytest.mark.parametrize("shape", ["jump", "hump"])
@pytest.mark.parametrize("tied", [0, 5, 11])
def test_a_spline_follows_the_means_when_most_values_are_equal(size, shape, tied):
    random = np.random.default_rng(0)
    x = np.where(np.arange(size) % 5, tied, random.integers(1, 11, size))
    curve = {"jump": np.full(12, 0.9), "hump": 0.9 - 0.03 * (np.arange(12) - 5.5) ** 2}[shape]
    curve[tied] = 0.1
    counts = random.multinomial(200, np.stack([curve[x], 1 - curve[x]], 1) @ topics()[:2])
    fit = fitted(ct.LDA(6), ct.Corpus(counts, metadata={"x": x}), 5)
    table = ct.explore.effects(fit, "x").query("topic == 0")
    np.testing.assert_allclose(table.prevalence, curve[np.unique(x)], atol=0.06)


def test_a_spline_that_is_a_line_says_so():
    fit = fitted(ct.LDA(6), papers(24, metadata={"x": np.arange(24)}))
    with pytest.warns(ct.CitetopicsWarning, match="too few for a curve"):
        ct.explore.effects(fit, "x")


def covariate(cells):
    data = ct.LDA(2).prepare(ct.Corpus(np.ones((len(cells), 2)), metadata={"size": cells}))
    return data.column("size").tolist(), data.categories("size").tolist()


def test_a_model_reads_numbers_in_text_as_numbers():
    np.testing.assert_equal(covariate(["10", "NA", "9"]), ([10, NAN, 9], [9, 10]))
    assert covariate(["1.020", "980", "1.200.000"])[0] == [1020, 980, 1_200_000]
    assert covariate(["NA", "EU", "1"]) == ([2, 1, 0], ["1", "EU", "NA"])
    assert covariate(pd.Categorical(["10", "9", "10"])) == ([0, 1, 0], ["10", "9"])
    with pytest.raises(ct.CitetopicsError, match=r"'<5' .document '2'.*'category'"):
        covariate(["10", "9", "<5"])


def test_a_saved_fit_reads_new_cells_in_the_notation_of_its_training(tmp_path):
    model, sizes = example("structural").make_model(6, ("size",)), 800 + 10 * (ROWS % 40)
    german = [f"{size:,.1f}".translate({44: ".", 46: ","}) for size in sizes]
    shares = []
    for trained, cells in (
        (sizes, [1020, 900]),
        (german, ["1.020", "900"]),
        (sizes, ["1020", 900]),
    ):
        fitted(model, papers(120, metadata={"size": trained}), 2).save(tmp_path / "fit")
        new = papers(2, metadata={"size": cells}, links=None)
        shares.append(ct.load(tmp_path / "fit", model=model).infer(new))
    for other in shares[1:]:
        pd.testing.assert_frame_equal(other, shares[0])
