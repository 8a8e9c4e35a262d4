"""Notices, markup and damaged letters. A warning that a test does not expect fails it."""

import time
from types import SimpleNamespace

import pandas as pd
import pytest

import citetopics as ct
from citetopics import CitetopicsError, CitetopicsWarning
from citetopics.readers import cleaning

pytestmark = pytest.mark.filterwarnings("error::citetopics.errors.CitetopicsWarning")
PROSE = "Mosses hold rain for weeks. Their stems decay slowly."
OWN = [f"Wet {plant} grow beside every ditch." for plant in ("sedges", "rushes", "ferns", "reeds")]


def read(texts, **options):
    return ct.read_corpus(pd.DataFrame({"text": texts}), **options)


@pytest.mark.parametrize(
    "notice",
    [
        "[ABSTRACT FROM AUTHOR] Copyright of Fen Notes is the property of Invented Press and its "
        "content may not be sent on. Readers may print it. (Copyright applies to all Abstracts.)",
        "Copyright of Fen Notes is the property of Invented and its content may not be sent on. "
        "This one was cut sh",
        "(PsycInfo Database Record (c) 2021 APA, all rights reserved)",
        "The author retains copyright and grants the journal the right of first publication.",
        "This is an open access article under the CC BY license (https://example.org/by/4.0/).",
        "This work is licensed under a Creative Commons Attribution 4.0 International License.",
        "© 2021 The Authors. Published by Elsevier B.V. Peer review by the committee of FEN.",
        "; ©Anwe Quorvel, Belu Tarnwick. Originally published in Fen Notes.",
        "Copyright 2023 Quorvel et al.",
        "(C) 2019 Societe inventee des tourbieres et des mousses.",
        "(C) 2010 INVENTED FEN ASSOCIATION OF UPPER MARSH VALLEY. PUBLISHED BY ELSEVIER LTD.",
        "(c) 2023 Invented Publishing Group under the terms of the Invented Agreement",
        "Todos los derechos reservados.",
        "[Figure presented] (Contains 3 tables and 2 figures.)",
    ],
)
def test_a_notice_after_the_abstract_goes(notice):
    for space in " \N{NO-BREAK SPACE}":
        assert cleaning.clean_abstract(f"{PROSE} {notice}".replace(" ", space)) == PROSE


@pytest.mark.parametrize(
    ("raw", "clean"),
    [
        (f"© 2015 Elsevier B.V.{PROSE}", PROSE),
        (f"© 2015 Invented Society. All rights reserved. {PROSE}", PROSE),
        (f"{PROSE} © 2020 Invented Ltd. El musgo guarda agua.", f"{PROSE} El musgo guarda agua."),
        ("Registered as M42 © Invented Fen Society 2023.", "Registered as M42"),
        (f"{PROSE} (c) 2019 Census data. © 2020 Invented.", f"{PROSE} (c) 2019 Census data."),
        ("Background: Moss grows. Methods and results: Peat forms.", "Moss grows. Peat forms."),
    ],
)
def test_the_prose_around_a_notice_stays(raw, clean):
    assert cleaning.clean_abstract(raw).split() == clean.split()


@pytest.mark.parametrize(
    "sentence",
    [
        "(c) 2019 Census data",
        "(c) 2019 Census data were used to weight the sample.",
        "(C) 2019 CENSUS DATA WERE USED.",
        "We compare (a) 2001 Census. (b) 2011 Census. (c) 2021 Census.",
        "Copyright protection raises the price of field guides.",
        "Creative Commons licences doubled the downloads of these maps.",
        "We drew the maps in Fenplot © and checked them by eye.",
        "Published by amateurs, such lists are rarely checked.",
        "A center dot marks each plot, and its size is less than or equal to the median.",
        "We searched Crossref, Google Scholar and PubMed.",
    ],
)
def test_an_authors_last_sentence_stays(sentence):
    assert cleaning.clean_abstract(f"{PROSE} {sentence}") == f"{PROSE} {sentence}"


@pytest.mark.parametrize(
    "raw",
    [
        "Moss 0 center dot 4 and 2 vertical bar 3, less than or equal to 5 peat",
        "Moss at 20 degrees C, 5 mu m and 9 & DEG; peat",
        "<jats:title>Abstract</jats:title><jats:p>Moss <jats:italic>peat</jats:italic></jats:p>",
        "<div class='a'>Moss<!-- a remark --> <italic>peat",
        r"Moss \textit{peat} \cite{fen2020} $\alpha$",
        "Moss <mml:math><mml:annotation encoding='tex'>frac</mml:annotation></mml:math> peat",
    ],
)
def test_markup_and_spelled_out_symbols_are_no_words(raw):
    assert read([raw], clean=True).vocabulary == ["moss", "peat"]


def test_a_whole_web_page_loses_the_labels_of_its_links():
    page = "Moss Search for more papers by this author" + " peat. PubMedGoogle Scholar" * 200
    references = "Moss, 1-9. Link Peat, A. " * 200
    assert read([page, references], clean=True).vocabulary == ["moss", "peat"]


def test_an_unknown_notice_is_found_by_its_repetition_and_saved():
    notice = "Fenbase lends this abstract to subscribers alone. Nobody may pin it to a wall."
    corpus = read([f"{own} {notice}" for own in OWN], clean=True)
    assert corpus.vocabulary == read(OWN).vocabulary
    assert read([f"Peat. {notice}"], like=corpus).vocabulary == ["peat"]


def test_a_sentence_that_authors_repeat_stays():
    corpus = read([f"{own} Further surveys are badly needed." for own in OWN], clean=True)
    assert "surveys" in corpus.vocabulary


def test_a_plain_table_is_cleaned_once_several_texts_need_it():
    texts = [f"{own} © 2020 Invented Ltd." for own in OWN]
    assert read(texts).vocabulary == read(OWN).vocabulary
    assert "invented" in read(texts, clean=False).vocabulary
    assert "clean" not in read(OWN).text_settings


@pytest.mark.parametrize(
    ("word", "cause"), [("p\ufffdramo", "U\\+FFFD"), ("caÃ±ada", "wrong encoding")]
)
def test_letters_that_an_earlier_program_damaged_are_reported(word, cause):
    with pytest.warns(CitetopicsWarning, match=f"of 2 documents, 1 with .*{cause}.*again in UTF-8"):
        read(["moss", f"moss {word}"])


def test_a_lost_letter_does_not_cut_its_word_in_two():
    with pytest.warns(CitetopicsWarning):
        assert read(["bot\ufffdnica"]).vocabulary == ["bot\ufffdnica"]


def test_text_read_by_a_later_rule_is_refused():
    settings = read(OWN, clean=True).text_settings | {"cleaning_rule": 3}
    with pytest.raises(CitetopicsError, match="upgrade citetopics"):
        read(OWN, like=SimpleNamespace(ids=["a"], vocabulary=["wet"], text_settings=settings))


@pytest.mark.parametrize("piece", ["© ", "<a b=", ". ", " ", "a-", "1.", "\\a{", "A.", "www"])
def test_no_repeated_piece_makes_reading_quadratic(piece):
    started = time.process_time()
    read([f"Moss copyright {piece * 30_000}/ peat ©"], clean=True)
    assert time.process_time() - started < 5  # A quadratic pattern takes 20 seconds or more.
