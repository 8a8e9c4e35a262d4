"""Find the languages of a text, and leave out each sentence's function words.

"Die" is an article in a German sentence and a verb in an English one, so a list applies only to
the sentences in its language: those that hold more of its words than of any other list's. All of
this is arithmetic on the stream of tokens. It is part of word rule 2, as `cutting.py` is.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from citetopics.readers.counting import Block, Stream, commonest, numbering
from citetopics.readers.words import cutting, languages
from citetopics.readers.words.languages import ENGLISH


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


#: Function words elsewhere, but English subject words or names. They say nothing of a language.
_LOOK_ALIKES = _words(
    """
    ad ag agar agora ai al ale ali alias allen alt amen ante anterior are asia aura bald ban bare
    bat ben bent bile bin bio bis bland boa bra bravo ca cam car care cat cent certain chi circa
    cite co com come comment conform contra cos cum dare deed deg den dice die dies dig din dine
    dire divers diverse dock doe dog doi door dove drug ed elf elk embargo encore end era eras erg
    et eu ex exact face falls fan far fare fast fat fin fine fins fire font fora fumes fur gene go
    halo ham han hare hat hay heel hem hen hit hoe hop hue hum id ill im inc inn ins kin kit lab
    later len like lima lite logo mag male man mare mat mate meg meme memes men mens mere met mid
    mil mile min mind mine mint miss mod molt mu multi nato net nice non nun nuns ode oft op opt
    ore oust pan par para pendant per pet plus pod poem pot pour pre premier prima primer pro proc
    proto pun pure quasi quell quest re reeds res sale sap sea seas seine seize sense sent sera sin
    sine sit ska sob solo son sons soy state sub sue suit tag take tale tan tar tat tele tenant
    tend tens ter tie tied till tine toe tom tome ton tons tot tri uk um van var vase vice vita vol
    volt want war word www yang zero
    """
)
#: Names and quotations carry these into sentences of other languages, where they mean no more.
_BORROWED = _words(
    """the of and for in on to with from by is de del della der des di du el en et al la las le les
    los da do das dos und von"""
)
#: On the English list only for the sake of names, as in Rio de Janeiro.
_NOT_ENGLISH = _words("de del der du la le von")
#: In capitals, these are a search's operators, numerals or part of a heading, and never acronyms.
_NEVER_ACRONYMS = _words("and or not the of for in on to by und ii iii")
_LONGEST_ACRONYM = 3
#: With a capital within a sentence, these are elements and German nouns.
_NOUNS = _words("al as be la na ni se si waren würde")
#: Subject words, except after these: a well, but "as well"; cancer du sein, but "au sein de".
_ONLY_AFTER = {
    "en": {"well": "as"},
    "es": {"estado": "ha han había", "trata": "se"},
    "fr": {"sein": "au", "or": cutting.END},
    "it": {"stato": "è sia era essere già", "stati": "sono siano erano essere già"},
}
_MARKS = (cutting.END, cutting.NUMBER, cutting.GAP)


@dataclass
class _Sentences:
    """The tokens of a block that are on some list."""

    places: np.ndarray
    sentences: np.ndarray  #: the sentence of each
    words: np.ndarray  #: its row in the table of lists
    are_terms: np.ndarray  #: whether it is an acronym or a noun instead
    scores: np.ndarray  #: for each sentence and language, how many of its words are there
    documents: np.ndarray  #: the document of each sentence
    is_shouted: np.ndarray  #: for each token of the block, whether its sentence is in capitals


class Spellings:
    """What the rules ask of each distinct token of a stream."""

    def __init__(self, tokens: Sequence[str]) -> None:
        self.tokens = tokens
        numbers = numbering()
        lowered = map(numbers.__getitem__, map(str.lower, tokens))
        self.lowered = np.fromiter(lowered, dtype=np.int32)  #: each token's place among the words
        self.words = dict(numbers)  #: in lower case
        self.end = tokens.index(cutting.END)
        self.is_upper = _where(str.isupper, tokens)
        self.is_title = _where(str.istitle, tokens)
        self.has_lower = ~self.is_upper & _where(str.isalpha, tokens)
        self.lengths = np.fromiter(map(len, tokens), dtype=np.int32)
        is_short = (self.lengths > 1) & (self.lengths <= _LONGEST_ACRONYM)
        self.may_be_acronym = self.is_upper & is_short & ~self.among(_NEVER_ACRONYMS)
        self.may_be_noun = self.is_title & self.among(_NOUNS)

    def among(self, words: Iterable[str]) -> np.ndarray:
        """For each token, whether it is one of these words in any case."""
        flags = np.zeros(len(self.words), dtype=bool)
        flags[[self.words[word] for word in words if word in self.words]] = True
        return flags[self.lowered]


class _Lists:
    """Some languages' lists, laid out against the distinct tokens of a stream."""

    def __init__(self, spellings: Spellings, lists: Mapping[str, Collection[str]]) -> None:
        self._spellings = spellings
        listed = [list(filter(spellings.words.__contains__, words)) for words in lists.values()]
        self.words = sorted(set().union(*listed))
        row_of = {word: row for row, word in enumerate(self.words)}
        rows = np.full(len(spellings.words), -1, dtype=np.int32)
        rows[[spellings.words[word] for word in self.words]] = np.arange(len(self.words))
        self.rows = rows[spellings.lowered]
        self.is_listed = np.zeros((len(self.words), len(lists)), dtype=bool)
        evidence = np.zeros(self.is_listed.shape, dtype=np.int16)
        for column, (code, words) in enumerate(zip(lists, listed, strict=True)):
            for word in words:
                self.is_listed[row_of[word], column] = True
                evidence[row_of[word], column] = _evidence(word, code)
        self.evidence = sparse.csr_array(evidence)

    def read(self, block: Block) -> _Sentences:
        tokens, spellings = block.tokens, self._spellings
        is_end = tokens == spellings.end
        ends = np.flatnonzero(is_end)
        sizes = np.diff(ends, prepend=-1)
        documents = np.searchsorted(block.starts, ends, side="right") - 1
        upper, lower = (
            np.add.reduceat(flags[tokens], ends - sizes + 1, dtype=np.int32)
            for flags in (spellings.is_upper, spellings.has_lower)
        )
        is_all_capitals = np.bincount(documents, lower) == 0
        shouted = ((upper > 1) & (upper > 4 * lower)) | is_all_capitals[documents]
        places = np.flatnonzero((self.rows >= 0)[tokens])
        listed, sentences = tokens[places], np.repeat(np.arange(len(ends)), sizes)[places]
        are_terms = spellings.may_be_acronym[listed] & ~shouted[sentences]
        # "As" is arsenic, unless it opens a sentence or stands in a Title Such As This.
        symbols = np.flatnonzero(spellings.may_be_noun[listed])
        before, after = tokens[places[symbols] - 1], tokens[places[symbols] + 1]
        is_name = spellings.is_title & (spellings.lengths > 2)
        are_terms[symbols] = (before != spellings.end) & ~is_name[before] & ~is_name[after]
        # Na, Si, Ni, Ca and La would make a sentence on rocks Romanian.
        is_symbol = spellings.is_title & (spellings.lengths == 2)
        telling = ~are_terms & ~is_symbol[listed]
        words = self.rows[listed]
        starts = np.searchsorted(sentences[telling], np.arange(len(ends) + 1))
        held = sparse.csr_array(
            (np.ones(starts[-1], dtype=np.int16), words[telling], starts),
            shape=(len(ends), len(self.words)),
        )
        held.sum_duplicates()
        held.data[:] = 1  # A word that a sentence repeats may be its subject.
        scores = (held @ self.evidence).toarray()
        return _Sentences(
            places, sentences, words, are_terms, scores, documents, np.repeat(shouted, sizes)
        )


def _where(test: Callable[[str], bool], words: Sequence[str]) -> np.ndarray:
    return np.fromiter(map(test, words), dtype=bool, count=len(words))


def _evidence(word: str, code: str) -> int:
    """How much a listed word says for its language."""
    if code == ENGLISH:
        return int(len(word) > 1 and word not in _NOT_ENGLISH and word not in ("et", "al"))
    # A lone Latin or Greek letter is as often a variable.
    if word in _LOOK_ALIKES or word in cutting.UNITS or (len(word) == 1 and word < "\u0400"):
        return 0
    return 1 if word.isascii() else 2


def find_languages(stream: Stream, spellings: Spellings) -> list[str]:
    """The commonest first; English if the text shows none.

    Languages are added one at a time, each for sentences that those before it explain less well.
    Otherwise Spanish would bring in Portuguese and Catalan, which share many of its words.
    """
    codes = languages.codes()
    lists = _Lists(spellings, {code: languages.function_words(code) for code in codes})
    foreign, totals, size = [], np.zeros(len(lists.words)), 0
    for block in stream.blocks:
        read = lists.read(block)
        foreign.append(read.scores[read.scores.max(1) > read.scores[:, 0]])
        totals += np.bincount(read.words[~read.are_terms], minlength=len(totals))
        size += len(read.scores)
    if not size:
        return [ENGLISH]
    scores, found = np.concatenate(foreign), [0]
    # One word that a corpus repeats is its subject, whatever language lists it.
    uses = totals[:, None] * (lists.evidence.toarray() > 0)
    scores[:, 1:] *= (uses.max(0, initial=0) < 0.9 * uses.sum(0))[1:]
    while True:
        gains = (scores - scores[:, found].max(1, keepdims=True)).clip(0)
        # One word in a sentence is chance, unless many sentences are as short as titles.
        is_common = np.count_nonzero(gains, axis=0) > max(1, size / 10)
        clear = np.where((gains > 1) | is_common, gains, 0).sum(0)
        if clear.max() < max(3, len(scores) / 200):
            break
        found.append(int(clear.argmax()))
    if len(found) > 1 and not uses[~lists.is_listed[:, found[1:]].any(1), 0].any():
        found = found[1:]
    return [codes[column] for column in sorted(found, key=lambda column: -uses[:, column].sum())]


def select(
    stream: Stream,
    spellings: Spellings,
    lists: Mapping[str, Collection[str]],
    counted_as: Callable[[str], str],
) -> dict[str, int]:
    """Turn the stream's tokens into the words that are counted, with a gap for any other.

    `lists` has the commonest language first. `counted_as` gives a word in lower case its last
    form, or a gap. Returns the commonest words that were left out, with their totals.
    """
    tokens, words, table = stream.tokens, list(spellings.words), _Lists(spellings, lists)
    is_mark = spellings.among(_MARKS)
    columns = numbering()
    columns[cutting.GAP]
    as_word = np.fromiter(map(columns.__getitem__, map(counted_as, words)), dtype=np.int32)
    as_word = np.where(is_mark, 0, as_word[spellings.lowered])
    as_term = as_word.copy()
    # In lower case, WHO would pass for the function word.
    is_familiar = spellings.among({*next(iter(lists.values()), ()), *lists.get(ENGLISH, ())})
    for token in np.flatnonzero(is_familiar & (as_word > 0)).tolist():
        as_term[token] = columns[tokens[token]]
    applies = _applicable(table, lists)
    is_interval = spellings.among(["ci"]) & spellings.is_upper
    is_unit = spellings.among(cutting.UNITS) | is_interval
    is_term = spellings.is_upper & ~is_interval
    is_measure = is_unit | spellings.among([cutting.NUMBER])
    is_gap = spellings.among([cutting.GAP])
    idioms = [
        (spellings.among([word]), spellings.among(earlier.split()))
        for code in lists
        for word, earlier in _ONLY_AFTER.get(code, {}).items()
    ]
    left_out = np.zeros(len(tokens), dtype=np.int64)
    for block in stream.blocks:
        before, read = block.tokens, table.read(block)
        after = as_word[before]
        if lists:
            language = _languages_of_sentences(read)[read.sentences]
            after[read.places[applies[read.words, language]]] = 0
            after[read.places[read.are_terms]] = as_term[before[read.places[read.are_terms]]]
        for is_word, is_earlier in idioms:
            places = np.flatnonzero(is_word[before])
            after[places[is_earlier[before[places - 1]]]] = 0
        # Units go with their number: 5 mg/kg, 95% CI. In 2020 ML, the capitals mark a term.
        units = np.flatnonzero(is_unit[before])
        units = units[read.is_shouted[units] | ~is_term[before[units]]]
        first, second = (before.take(units - back, mode="wrap") for back in (1, 2))
        after[units[is_measure[np.where(is_gap[first], second, first)]]] = 0
        left_out += np.bincount(before[after == 0], minlength=len(tokens))
        block.tokens = after
    stream.tokens = list(columns)
    return commonest(words, np.bincount(spellings.lowered, left_out * ~is_mark, len(words)))


def _applicable(table: _Lists, lists: Mapping[str, Collection[str]]) -> np.ndarray:
    """For each listed word and language, whether a sentence in that language loses the word."""

    def is_latin(word: str) -> bool:
        return word < "\u0370"

    # A word in another script cannot be one of the sentence's own.
    in_latin = [2 * sum(map(is_latin, words)) > len(words) for words in lists.values()]
    is_foreign = _where(is_latin, table.words)[:, None] != np.array(in_latin, dtype=bool)
    return table.is_listed | is_foreign | _where(_BORROWED.__contains__, table.words)[:, None]


def _languages_of_sentences(read: _Sentences) -> np.ndarray:
    """A tie goes to the language of most of the document, and then to the commonest."""
    if read.scores.shape[1] == 1:
        return np.zeros(len(read.scores), dtype=np.intp)
    firsts = np.flatnonzero(np.diff(read.documents, prepend=-1))
    totals = np.add.reduceat(read.scores, firsts, dtype=np.int32)
    shares = totals / (1 + totals.sum(1, keepdims=True))
    return (read.scores + shares[read.documents]).argmax(1)
