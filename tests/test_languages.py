"""Which words are counted, in any language. A warning that a test does not expect fails it."""

import sys
from importlib.util import find_spec
from types import SimpleNamespace

import pandas as pd
import pytest

import citetopics as ct
from citetopics import CitetopicsError, CitetopicsWarning
from citetopics.cli.main import main
from citetopics.readers.words import languages

pytestmark = pytest.mark.filterwarnings("error::citetopics.errors.CitetopicsWarning")
needs_segmenter = pytest.mark.skipif(not find_spec("rjieba"), reason="the segment extra")
#: A sentence in each language, with its subject words between bars.
SENTENCES = {
    "en": "The |fire| |system| of a |thin| |well| is, as well, in the |interest| of the |state|",
    "de": "Die |Macht| und das |Recht| sind für den |Mensch| nicht nur eine |Ordnung| der |Zeit|",
    "es": "Se trata del |estado| y del |trabajo| que hay en los |días| sin |empleo| ni |poder|",
    "pt": "O |sistema| de |trabalho| não é uma |obra| do |estado| nem dos seus |povos|",
    "fr": "Or la |force| de l'|état| est au sein des |avions| dans le |cancer| du |sein| et l'|or|",
    "it": "Lo |stato| è stato anche il |gruppo| della |città| che non ha un |futuro| nel |mondo|",
    "nl": "Het |weer| en de |weg| zijn niet voor een |stad| maar ook voor het |water|",
    "sv": "Ett |beslut| om |kön| och |rätt| är inte för alla som har varit på |sjön|",
    "pl": "|Woda| oraz |praca| nie są już tylko dla tych, którzy się |uczą| przez |lat|",
    "tr": "Bu |iş| ve |kaynak| için daha çok |su| ile birçok |yüz| olarak gibi",
    "id": "|Masalah| dan |kasus| yang ada di dalam |waktu| ini adalah untuk |ibu|",
    "ru": "|Вода| и |война| для этого |город| не только |работа|, но также их |жизнь|",
    "uk": "|Вода| та |війна| є для цього |міста| лише тим, що між ними, та |працею|",
    "ar": "|قوة| |الوقت| في هذه |المدينة| التي كانت على |الماء| من",
    "zh": "我们 的 |人| 和 |光| 在 这个 |结果| 中 是 |水| 以及 |土壤|",
}
GERMAN = "Die Zellen der Moose sind auch bei Frost nicht tot, und das war für uns ein Rätsel."
ENGLISH = "The cells of the mosses die in a war with the frost, and this is a riddle for man."
UNSPACED = ["苔藓在山脊上保存雨水。", "工匠用AI技术调整铜钟的音高。"]


def read(texts, **options):
    return ct.read_corpus(pd.DataFrame({"text": texts}), **options)


def bag(corpus, row=0):
    return {corpus.vocabulary[column] for column in corpus.counts[[row]].indices}


@pytest.mark.parametrize("code", SENTENCES)
def test_a_language_is_found_and_loses_its_function_words_alone(code):
    corpus = read([SENTENCES[code].replace("|", "")] * 3)
    assert corpus.text_settings["language"][0] == code
    assert set(corpus.vocabulary) == set(SENTENCES[code].lower().split("|")[1::2])


@pytest.mark.parametrize("code", languages.codes())
def test_every_language_on_offer_has_a_list(code):
    assert len(languages.function_words(code)) > 100
    assert languages.checked(languages.name_of(code)) == [code]


def test_in_a_bilingual_abstract_each_sentence_has_its_own_list():
    corpus = read([ENGLISH] * 30 + [f"{ENGLISH} {GERMAN}", GERMAN])
    english = {"cells", "mosses", "die", "war", "frost", "riddle", "man"}
    german = {"zellen", "moose", "frost", "tot", "rätsel"}
    assert corpus.text_settings["language"] == ["en", "de"]
    assert (bag(corpus), bag(corpus, 30)) == (english, english | german)
    assert corpus.counts[30, corpus.vocabulary.index("die")] == 1
    assert bag(read([GERMAN, ENGLISH], like=corpus)) == german


def test_english_words_that_are_function_words_elsewhere_bring_in_no_language():
    corpus = read(["Gene loss in sea ice: a van, a car and a net; Na, Si and Ni in tin ore"] * 9)
    assert corpus.text_settings["language"] == ["en"]
    assert {"gene", "sea", "van", "car", "net", "na", "si", "ni", "ore"} < bag(corpus)


@pytest.mark.parametrize("subject", ["fire", "fast", "kuka", "mana"])
def test_titles_on_a_subject_that_another_language_lists_keep_it(subject):
    corpus = read([f"{subject} ecology", f"Forest {subject} maps", f"Effects of {subject}"] * 5)
    assert corpus.counts[:, [corpus.vocabulary.index(subject)]].sum() == 15


@pytest.mark.parametrize("language", ["de", "German", "de-AT", ["de"]])
def test_a_language_that_is_named_overrides_what_is_found(language):
    corpus = read([ENGLISH], language=language)
    assert corpus.text_settings["language"] == ["de"]
    assert "this" in bag(corpus) and "war" not in bag(corpus)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"language": "xx"}, "unknown language 'xx': choose from ar, bg"),
        ({"language": []}, "unknown language"),
        ({"language": 3}, "unknown language"),
        ({"language": "de", "stop_words": ["der"]}, "use extra_stop_words"),
    ],
)
def test_a_bad_language_is_named(options, cause):
    with pytest.raises(CitetopicsError, match=cause):
        read([GERMAN], **options)


def test_an_alphabet_without_a_list_is_reported():
    with pytest.warns(CitetopicsWarning, match="no language that has a list"):
        read(["ხავსი და წყალი არის მთაზე"] * 300)


@pytest.mark.parametrize(
    ("raw", "words"),
    [
        ("AI, VR and ML in the UK", "ai ml uk vr"),
        ("5G, 3D, 3-D, 16S and 3GPP", "16s 3d 3gpp 5g"),
        ("IL-6, IL-10, COVID-19, PM2.5 and p53", "covid-19 il-10 il-6 p53 pm2.5"),
        ("X-ray of a T-cell in C++", "c++ t-cell x-ray"),
        ("It is for us, who use IT at the WHO in the U.S.", "IT US WHO use"),
        ("As a rule, As and Al are toxic", "Al As rule toxic"),
        ("WHO IS IN IT FOR THE MOSS", "moss"),
        ("Moss: 5 mg/kg, 9 m², 10MHz, 3 kg ha-1, 95% CI, the 1990s, 2nd", "moss"),
        ("Moss doesn't, e.g., https://moss.example/peat or a@moss.example", "moss"),
    ],
)
def test_short_terms_stay_and_quantities_go(raw, words):
    assert read([raw]).vocabulary == words.split()


def test_chinese_with_spaces_keeps_every_token_and_needs_no_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "rjieba", None)
    texts = ["苔藓 山脊 水 保水性", "有机碳 土壤 碳 苔藓"]
    corpus = read(texts)
    assert [bag(corpus, row) for row in (0, 1)] == [set(text.split()) for text in texts]


@needs_segmenter
@pytest.mark.parametrize(
    ("texts", "words"),
    [
        (UNSPACED, "苔藓 山脊 保存 雨水 工匠 ai 技术 调整 铜钟 音高"),
        (["これは森林の土壌についての研究である。"] * 2, "森林 土壌 研究"),
        (["การศึกษาดินและน้ำในป่าของประเทศ"] * 2, "ศึกษา ดิน น้ํา ป่า ประเทศ"),
    ],
)
def test_unspaced_scripts_are_cut_into_words(texts, words):
    corpus = read(texts)
    assert set(corpus.vocabulary) == set(words.split())
    assert (read(texts, like=corpus).counts != corpus.counts).nnz == 0


@needs_segmenter
def test_a_fit_on_unspaced_text_cuts_even_a_short_query():
    assert bag(read(["保存雨水"], like=read(UNSPACED))) == {"保存", "雨水"}


def test_without_the_extra_unspaced_text_is_refused_unless_it_is_a_small_part(monkeypatch):
    monkeypatch.setitem(sys.modules, "rjieba", None)
    with pytest.raises(CitetopicsError, match=r"no spaces.*pip install 'citetopics\[segment\]'"):
        read(UNSPACED)
    with pytest.warns(CitetopicsWarning, match=r"1 have passages.*citetopics\[segment\]"):
        corpus = read([ENGLISH] * 9 + [f"Peat. {UNSPACED[0]}"])
    assert bag(corpus, 9) == {"peat"}


def test_a_saved_fit_keeps_its_lists_when_the_librarys_change(tmp_path, monkeypatch):
    corpus = read([GERMAN, ENGLISH] * 2, extra_stop_words=["Frost"])
    ct.fit(ct.LDA(2), corpus, max_iterations=1).save(tmp_path / "fit")
    monkeypatch.setattr(languages, "function_words", lambda code: frozenset(["zellen", "cells"]))
    again = read([GERMAN, ENGLISH] * 2, like=ct.load(tmp_path / "fit"))
    assert again.vocabulary == corpus.vocabulary and (again.counts != corpus.counts).nnz == 0


def test_settings_from_before_the_rules_had_numbers_treat_text_as_they_did():
    settings = {"stop_words": ["fire", "the"], "min_length": 3, "min_documents": 2, "clean": True}
    fit = SimpleNamespace(ids=["a"], vocabulary=["moss"], text_settings=settings)
    raw = "The fire and AI: IL-6, COVID-19, 2 center dot 5 苔藓在山脊上. (c) 2019 Census data"
    assert bag(read([raw], like=fit)) == {"and", "covid", "center", "dot", "苔藓在山脊上"}


def test_the_papers_recipe_keeps_its_list_and_its_shortest_word():
    pytest.importorskip("krovetzstemmer")
    texts = ["Fire and AI burn <em>mosses</em> with p53. © 2020 Invented"] * 3
    corpus = read(texts, letters_only=True, stemmer="krovetz")
    assert corpus.vocabulary == ["burn", "invent", "moss"]


def test_the_command_names_the_languages_and_the_commonest_words_left_out(tmp_path, capsys):
    pd.DataFrame({"text": [GERMAN, "der Torf der Moose"]}).to_csv(tmp_path / "a.csv")
    flags = "--model lda --topics 2 --max-iterations 1 --language de,fr --min-documents 2"
    assert main(["fit", str(tmp_path / "a.csv"), "--out", str(tmp_path / "f"), *flags.split()]) == 0
    said = capsys.readouterr().err
    assert "function words of German, French\ncommonest words left out: der, auch, bei" in said
    assert "torf" in said
