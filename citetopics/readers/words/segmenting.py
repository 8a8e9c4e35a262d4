"""Put spaces between the words of scripts that are written without them.

jieba cuts Chinese, and ICU's dictionaries cut Japanese, Thai, Lao, Khmer and Burmese.
"""

import re
import unicodedata
from collections.abc import Callable

from citetopics.errors import CitetopicsError
from citetopics.readers.formats.files import optional

_HAN = "\u3005\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
_KANA = "\u3041-\u309f\u30a1-\u30fa\u30fc-\u30ff\uff66-\uff9f"
_SOUTH_EAST_ASIAN = "\u0e01-\u0eff\u1000-\u109f\u1780-\u17ff"
_SCRIPTS = _HAN + _KANA + _SOUTH_EAST_ASIAN
_RUN = re.compile(f"[{_SCRIPTS}]+")
_SPACE_BETWEEN = re.compile(f"[{_SCRIPTS}][ \t\u3000\u200b]+(?=[{_SCRIPTS}])")
_NOT_HAN = re.compile(f"[{_KANA}{_SOUTH_EAST_ASIAN}]")
_IDEOGRAPH = re.compile(f"[{_HAN}\uac00-\ud7a3]")
#: In ideographs, the longest that runs can be on average and still pass for words: where nothing
#: shows that the writer used spaces, and where most runs have one between them.
_LONGEST_ALONE, _LONGEST_SPACED = 4, 7
#: Of a corpus's words, the most that are left out with a warning for want of a segmenter.
_FEW = 0.2
_REMEDY = "pip install 'citetopics[segment]', or put spaces between the words"
#: What the setting `unspaced` can say of every run in these scripts. Without that setting, the
#: corpus came with spaces, and each text is judged by itself.
SEGMENTED, LEFT_OUT = "segmented", "left out"


def is_ideograph(word: str) -> bool:
    """Whether one character can be a word, as in Chinese and Korean."""
    return _IDEOGRAPH.fullmatch(word) is not None


def separate_words(
    texts: list[str], treatment: str | None, learn: bool, warn: Callable[[str], None]
) -> str | None:
    """In place. Returns the treatment that new text is to get, which only `learn` may change."""
    rows = [row for row, text in enumerate(texts) if not text.isascii() and _RUN.search(text)]
    if not rows:
        return treatment
    unspaced = rows if treatment else [row for row in rows if _is_unspaced(texts[row])]
    size = sum(_size(texts[row]) for row in unspaced)
    is_usual = learn and 2 * size > sum(_size(texts[row]) for row in rows)
    if is_usual:
        unspaced = rows
    segment: Callable[[str], str] = _without_runs
    if unspaced and treatment != LEFT_OUT:
        try:
            segment = _segmenter()
        except CitetopicsError:
            # A word has about two ideographs, or seven letters with its space.
            others = sum(map(len, texts)) - sum(len("".join(_RUN.findall(texts[r]))) for r in rows)
            if treatment or (learn and size / 2 > _FEW * (size / 2 + others / 7)):
                raise CitetopicsError(
                    "the text has no spaces between its words, as is usual in Chinese, Japanese "
                    f"or Thai: {_REMEDY}, or give a tokenizer"
                ) from None
            warn(
                f"of {len(texts):,} documents, {len(unspaced):,} have passages without spaces "
                "between their words, as in Chinese, Japanese or Thai, and these are left out: "
                f"to count them, {_REMEDY}"
            )
    for row in rows:  # Latin letters may stand against an ideograph, as in AI技术.
        texts[row] = _RUN.sub(r" \g<0> ", texts[row])
    for row in unspaced:
        texts[row] = segment(texts[row])
    if is_usual:
        return LEFT_OUT if segment is _without_runs else SEGMENTED
    return treatment


def _length(run: str) -> float:
    """In ideographs. The other scripts need more characters for a word."""
    return len(run) - 0.6 * len(_NOT_HAN.findall(run))


def _size(text: str) -> float:
    return _length("".join(_RUN.findall(text)))


def _is_unspaced(text: str) -> bool:
    lengths = [_length(run) for run in _RUN.findall(text)]
    usual = sum(length**2 for length in lengths) / sum(lengths)
    has_spaces = 2 * len(_SPACE_BETWEEN.findall(text)) >= len(lengths)
    return usual > (_LONGEST_SPACED if has_spaces else _LONGEST_ALONE)


def _without_runs(text: str) -> str:
    return _RUN.sub(".", text)


def _segmenter() -> Callable[[str], str]:
    jieba = optional("rjieba", "segment", "cutting Chinese into words")
    breaker = optional("icu4py.breakers", "segment", "cutting text into words").WordBreaker

    def segment(text: str) -> str:
        # Japanese has runs of ideographs alone too, so the whole text decides.
        cut = (lambda run: breaker(run, "und")) if _NOT_HAN.search(text) else jieba.cut
        return _RUN.sub(lambda run: " ".join(cut(unicodedata.normalize("NFC", run[0]))), text)

    return segment
