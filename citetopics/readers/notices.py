"""Publishers' and hosts' notices: copyright lines, licences and terms of use.

A notice is known by how it opens, by being made almost wholly of a notice's words, or by standing
word for word in several records. It reaches only as far as the next sentence of ordinary prose.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from citetopics.readers import hints

_YEAR = r"(?:19|20)\d\d"
_PUBLISHER = (
    r"(?i:elsevier|oxford university|john wiley|wiley|springer|taylor (?:&|and) francis|informa\b"
    r"|emerald|sage pub|wolters kluwer|blackwell|edp sciences|bmj\b|mdpi\b|aip\b|ieee\b|iop\b)"
)
_COPYRIGHT = r"(?i:(?:crown )?copyrights?):? ?"
_SENTENCE_START = r"(?:^|(?<=[.!?)\]\"”'。])\s*(?:;\s*)?)"
#: A host's terms of use, which close in a known way. Their middle varies.
_TERMS = re.compile(
    r"(?:Copyright of|COPYRIGHT OF)\s.{1,300}?\s(?i:is\sthe\sproperty\sof\s.{1,200}?its\scontent)"
    r"(?:.{0,900}?(?i:\(copyright\sapplies\sto\sall\sabstracts\.?\)\.?)|.{0,700}$)"
    r"|\(Psyc(?i:info|articles|books|extra) Database Record[^()]{0,9}(?:\(c\))?[^()]{0,60}\)\.?"
    r"|\[Copyright[^\[\]]{0,80}\]\.?(?! ?\d)",
    re.DOTALL,
)
#: What follows one of these is a notice, wherever it stands. "SPSS© was used" is none.
_OPENING = re.compile(
    rf"(?:{_COPYRIGHT})?(?:[©Ⓒ]|\[copyright\]) ?(?:{_YEAR}(?!\d)|(?i:(?:the )?author))"
    r"|(?:(?i:this journal is) +|  )[©Ⓒ]"
    rf"|(?:{_COPYRIGHT})?\([Cc]\) ?(?:{_YEAR}[,.]? ?)?(?i:(?:published by )?{_PUBLISHER}"
    r"|(?:the )?author\(s\))"
    rf"|\([Cc]\) ?{_YEAR},? ?(?i:the authors?)(?=[.,]|$)"
    rf"|{_SENTENCE_START}(?:[©Ⓒ]|{_COPYRIGHT}(?:{_YEAR} )?(?:[©Ⓒ]|\([Cc]\))"
    rf"|(?i:(?:published by) {_PUBLISHER}|this record is sourced from|communicated by ramaswamy))"
)
#: These open a notice only if no prose follows: "(c) 2019 Census data were used" is the author's.
_DOUBTFUL_OPENING = re.compile(
    rf"{_SENTENCE_START}(?:{_COPYRIGHT}(?:{_YEAR}|(?=of [A-Z]|by |[A-Z]))"
    rf"|(?P<item>\([Cc]\)) ?(?:{_YEAR}|(?=[A-Z]))|(?i:published by) (?=(?:the )?[A-Z]))"
    rf"| (?:{_COPYRIGHT})?[©Ⓒ] ?(?=[A-Z])"
)
_LEGAL = re.compile(
    r"copyright|licen[cs](?:e|or)|creative ?commons|\bcc[ -]by\b|rights (?:are )?reserved"
    r"|permission|open[ -]access (?:article|paper|chapter|book)|public domain|re-?use permitted"
    r"|derechos reservados|direitos reservados|droits r[ée]serv[ée]s|rechte vorbehalten"
    r"|licen[cç]i?a (?:de )?creative|права защищены|版权所有",
    re.IGNORECASE,
)
_CONTINUED = re.compile(
    rf"{_LEGAL.pattern}|[©Ⓒ]|rights|publish|reproduc|redistribut|re-?use|\bmedline|terms of"
    r"|this (?:article|abstract|record|journal|work|chapter) (?:is|has been|may|was)",
    re.IGNORECASE,
)
_HINTS = (
    *("©", "ⓒ", "(c)", "copyright", "licen", "commons", " reserv", "permission", "published by"),
    *("sourced from", "public domain", "cc by", "cc-by", "access article", "vorbehalten"),
    *("réserv", "communicated by", "защищены", "版权", "(psyc"),
)
_CONNECTIVES = frozenset(
    """a an and as at by for from in of on or the to with al de del der des du et fur für la und y
    """.split()  # noqa: SIM905
)
#: With the connectives, all that a licence line needs besides names.
_NOTICE_WORDS = _CONNECTIVES | frozenset(
    """
    abstract accepted access adapt adaptation adaptations all allow allows also alterations altered
    any apply appropriate are article articles attribution author authors available be been behalf
    belong belongs book both but can cc chapter cited commercial commons condition conditions
    content copied copies copy copying copyright copyrighted copyrights creative credit credited
    details distribute distributed distribution domain download employees except exclusive express
    first free further generic give given gives government grant granted grants has have held here
    holder holders holds http https if including information international is it its journal
    licence licenced license licensed licensee licenses licensor long made manuscript material may
    medium modifications more must no non noncommercial not noted obtained only open org original
    originally other others otherwise owned owner owners paper part party permission permissions
    permit permits permitted personal please prior prohibited properly property protected provided
    providing public publication publish published publisher publishers purposes re receives
    redistribution remain remains reprinted reproduce reproduced reproduction republished requires
    reserved restricted retain retained retains reuse right rights see share simultaneously source
    stated subject terms text that their these third this transformed under unless unported
    unrestricted use used uses version way when which without work works written alle bajo derechos
    direitos droits esta este está les los licencia licença obra os rechte reservados réservés sob
    todos tous una uma vorbehalten все права защищены
    """.split()  # noqa: SIM905
)
_COMPANY = (
    rf"\b(?:{_PUBLISHER}|(?i:ltd|inc|llc|gmbh|limited|press|publish(?:ing|ers?)|society|association"
    r"|council|institute|academy|university|foundation|group|media|nature|sons|verlag)"
    r"|B\.? ?V|AG|SAS|ACM|SPIE|(?i:authors?))(?:\([sS]\))?(?![a-z])"
)
#: These go on in lower case, which would pass for prose.
_LOWER_CASE_OWNER = re.compile(
    r"[,.]? (?:[ÉE]ditions|Soci[eé]t[eéaà]|Socieda[dd]e?|Acad[eé]mi[ea]|Asociaci[oó]n"
    r"|Universi(?:t[eé]|dade?)) "
)
_PUBLISHED_BY = re.compile("(?:published|production and hosting) by ", re.IGNORECASE)
#: Scopus long put the notice first, often with not even a space before the abstract.
_LEADING_PART = re.compile(
    rf"(?:[ ,.;]|{_YEAR}|&|\b(?:{'|'.join(_CONNECTIVES)}|behalf|et al)\b|[A-ZÀ-Þ(][^\s,.;]*+)*+"
)
_LEADING_END = re.compile(rf"{_COMPANY}\.?|(?i:all rights reserved)\.?")
_SENTENCE_END = re.compile(r"(?<=[^\W\d]{2}|.[\d)\]/])[.!?]+[;)\]]?(?:\s+|$)|。|\n\s*")
_WORD = re.compile(r"[^\W\d_]{2,}")
_ADDRESS = re.compile(r"(?<!\S)\S*?(?:://|www\.|@)\S*")
_OTHER_SCRIPT = re.compile("[\u0590-\u1cff\u3040-\ud7ff]")
_FIGURE = re.compile(r"\d ?%")
#: The longest sentence of a notice, and the most sentences that are looked at from each end.
_LONGEST, _EDGE = 600, 10
#: What a repeated sentence must speak of to be taken for a notice.
_ABOUT_PUBLISHING = re.compile(
    rf"{_LEGAL.pattern}|[©Ⓒ]|\b(?:rights|abstract|publisher|journal|subscri\w+|download\w*|cookies"
    r"|full[ -]text|reprint\w*|supplementa\w+|disclaimer|warrant\w+|terms of use|website|preprint"
    r"|open access|repository|derechos|direitos|droits|urheber\w+|lizenz\w*|licen\w+|revista"
    r"|resumen|resumo|résumé|zeitschrift|verlag\w*|редакци\w+|лицензи\w+)\b",
    re.IGNORECASE,
)
#: In how many works it must stand, and its fewest characters.
_REPEATS, _SHORTEST = 3, 20


def remove(text: str) -> str:
    places = hints.places(text, _HINTS)
    if places and (rest := _TERMS.sub(" ", text)) != text:
        text = rest.strip()
        places = hints.places(text, _HINTS)
    if not places:
        return text
    kept, done = [], 0
    for start, end in _opened_notices(text, places):
        kept.append(text[done:start].strip())
        done = end
    text = " ".join(filter(None, [*kept, text[done:].strip()]))
    if done:
        places = hints.places(text, _HINTS)
    return _without_licence_lines(text) if any(hints.matches(_LEGAL, text, places)) else text


def _opened_notices(text: str, places: list[int]) -> Iterator[tuple[int, int]]:
    found = [
        *hints.matches(_OPENING, text, places),
        *hints.matches(_DOUBTFUL_OPENING, text, places),
    ]
    at = 0
    for opening in sorted(found, key=lambda one: (one.start(), one.re is not _OPENING)):
        if opening.start() < at:
            continue
        end = _sentence_end(text, opening.end())
        if opening.re is not _OPENING and not _names_an_owner(text, opening, end):
            continue
        if not opening.start():
            end = _end_of_leading(text, opening.end(), end)
        elif end - opening.start() > _LONGEST and not _LEGAL.search(text, opening.end(), end):
            continue
        if end:
            at = _end_of_notice(text, end, is_leading=not opening.start())
            yield opening.start(), at


def _sentence_end(text: str, start: int) -> int:
    """An initial ends no sentence. It looks no further than a notice can reach."""
    limit = start + 2 * _LONGEST
    found = _SENTENCE_END.search(text, start, limit)
    return found.end() if found else min(limit, len(text))


def _ordinary_words(sentence: str) -> int:
    """How many are neither names nor connectives. In capitals, a third are taken to be."""
    words = _WORD.findall(_ADDRESS.sub("", sentence) if "/" in sentence else sentence)
    if sentence.isupper():
        return sum(word.lower() not in _NOTICE_WORDS for word in words) // 3
    others = len(_OTHER_SCRIPT.findall(sentence)) // 5
    return others + sum(word.islower() and word not in _CONNECTIVES for word in words)


def _names_an_owner(text: str, opening: re.Match[str], end: int) -> bool:
    rest = text[opening.end() : end]
    if re.search("(?i)rights reserved", rest) or _LOWER_CASE_OWNER.match(rest):
        return True
    is_company = re.search(_COMPANY, rest) is not None
    if is_company and (_PUBLISHED_BY.match(text, end) or "under the terms of" in rest):
        return True
    if item := opening["item"]:
        earlier = text[max(0, opening.start() - 2 * _LONGEST) : opening.start()]
        is_listed = ("(b)" if item == "(c)" else "(B)") in earlier
        if not is_company and (is_listed or opening[0].endswith((")", " "))):
            return False
    return _ordinary_words(rest) <= is_company or _is_licence_line(text[opening.start() : end])


def _end_of_leading(text: str, start: int, sentence_end: int) -> int:
    """Where a notice that comes first gives way to the abstract, or 0 if nothing shows it."""
    part = _LEADING_PART.match(text, start, start + 300)
    reach = part.end() if part else start
    if reach == len(text) and len(text) < 100:
        return reach
    if reserved := re.search(r"(?i)all rights reserved\.?", text[:200]):
        return reserved.end()
    ends = [one.end() for one in _LEADING_END.finditer(text, 0, min(reach, sentence_end) + 1)]
    if not ends:
        return sentence_end if _is_licence_line(text[:sentence_end]) else 0
    # After "Elsevier B.V." the abstract's own first sentence would pass for the notice's rest.
    return sentence_end if sentence_end <= reach else ends[-1]


def _end_of_notice(text: str, end: int, is_leading: bool) -> int:
    while end < len(text):
        following = _sentence_end(text, end)
        sentence = text[end:following]
        if is_leading:
            goes = _is_licence_line(sentence) or _OPENING.match(sentence) is not None
            goes = goes and not re.search(r"\.[A-Z][a-z]", sentence)
        else:
            goes = _ordinary_words(sentence) < 3 or _CONTINUED.search(sentence) is not None
        if not goes:
            break
        end = following
    return end


def _is_licence_line(sentence: str) -> bool:
    if len(sentence) > _LONGEST or not _LEGAL.search(sentence) or _FIGURE.search(sentence):
        return False
    words = _WORD.findall(_ADDRESS.sub("", sentence))
    is_cased = not sentence.isupper() and not sentence.istitle()
    unknown = sum(
        word.lower() not in _NOTICE_WORDS and not (is_cased and place and word[0].isupper())
        for place, word in enumerate(words)
    )
    return unknown <= len(words) / 8


def _without_licence_lines(text: str) -> str:
    """From either end only: within an abstract, such a sentence may be what it is about."""
    tail = _SENTENCE_END.finditer(text, max(0, len(text) - _EDGE * _LONGEST))
    ends = [found.end() for found in tail if found.end() < len(text)]
    starts, ends = [0, *ends], [*ends, len(text)]
    end = len(text)
    for start, stop in zip(starts[::-1][:_EDGE], ends[::-1], strict=False):
        if _is_licence_line(text[start:stop]):
            end = start
        elif _ordinary_words(text[start:stop]) or stop - start > 100:
            break
    first = _sentence_end(text, 0)
    start = first if end and _is_licence_line(text[:first]) else 0
    return text[start:end].strip()


def repeated(texts: Sequence[str], titles: Sequence[str] | None) -> list[str]:
    """The notices that open or close several works word for word, a sentence each.

    Authors repeat themselves too, so a run of repeated sentences counts only from the first that
    speaks of publishing, and only in a work that has sentences of its own.
    """
    times: Counter[int] = Counter()  # By hash, so that no text is in memory twice.
    rows = {(titles[row] if titles else "").lower() or text: row for row, text in enumerate(texts)}
    for row in rows.values():
        times.update(set(map(hash, _sentences(texts[row]))))
    common = {key for key, count in times.items() if count >= _REPEATS}
    found: Counter[str] = Counter()
    for row in rows.values():
        sentences = _sentences(texts[row])
        if common.isdisjoint(map(hash, sentences)):
            continue
        first, last = (
            next((at for at in order if _is_own(sentences[at], common)), None)
            for order in (range(len(sentences)), reversed(range(len(sentences))))
        )
        if first is None or last is None:
            continue
        for edge in (sentences[:first][::-1], sentences[last + 1 :]):
            start = next((at for at, one in enumerate(edge) if _ABOUT_PUBLISHING.search(one)), None)
            if start is not None:
                found.update({one for one in edge[start:] if len(one) >= _SHORTEST})
    return sorted(sentence for sentence, count in found.items() if count >= _REPEATS)


def _is_own(sentence: str, common: set[int]) -> bool:
    return hash(sentence) not in common and len(sentence) >= _SHORTEST and bool(remove(sentence))


def _sentences(text: str) -> list[str]:
    return list(map(str.strip, text.rstrip(". ").replace(".\n", ". ").split(". ")))


def take_out(sentences: Collection[str], texts: list[str]) -> list[str]:
    """Remove the sentences that `repeated` found, in place. Returns those that were still there."""
    known, met = frozenset(sentences), set()
    for row, text in enumerate(texts if known else ()):
        for sentence in sorted(known.intersection(_sentences(text)), key=len, reverse=True):
            texts[row] = texts[row].replace(sentence, "")
            met.add(sentence)
    return sorted(met)
