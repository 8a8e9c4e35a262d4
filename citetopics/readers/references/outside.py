"""The often-cited works that are not among the documents: group their spellings, and name them."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from citetopics.readers import cleaning
from citetopics.readers.references import partial, styles, works
from citetopics.readers.references.matching import has_title, loose
from citetopics.readers.references.works import Work
from citetopics.readers.tables import TitledId

#: A reference, and whether it is in words rather than an id.
Reference = tuple[str, bool]
#: So many of an author's works in a year are compared, and so many spellings of each.
_COMPARED_WORKS, _COMPARED_SPELLINGS = 20, 4
#: The columns of `_keys`.
_NAMES, _DESCRIPTIONS, _AUTHOR_AND_YEAR, _IS_WHOLE = slice(0, 2), slice(2, 5), 5, 6


class Target(NamedTuple):
    id: str
    title: str
    year: int  #: 0 if no reference gives it


def often_cited(
    references: Callable[[], Iterable[Reference]], rows: np.ndarray, least: int, taken: set[str]
) -> tuple[np.ndarray, list[Target]]:
    """Each reference's work, or -1, and the works.

    Args:
        references: called twice, so that they need not all be in memory.
        rows: the document that each stands in. `least` different ones must cite a work.
        taken: the ids that are in use.
    """
    keys, cached = array("q"), lru_cache(2**16)(_keys)
    for reference in references():
        keys.extend(cached(*reference))
    if not keys:
        return np.zeros(0, dtype=np.int64), []
    table = np.frombuffer(keys, dtype=np.int64).reshape(len(rows), -1)
    groups = _groups(table)
    compared = _to_compare(groups, table, least)
    wanted = _cited_by(groups, rows) >= least
    wanted[[group for found in compared for group in found]] = True
    spellings: dict[int, Counter[Reference]] = defaultdict(Counter)
    for group, reference in compress(zip(groups, references(), strict=True), wanted[groups]):
        spellings[group][reference] += 1
    groups = _joined(compared, spellings, len(wanted))[groups]
    cited_by = _cited_by(groups, rows)
    kept = ((group, counted) for group, counted in spellings.items() if cited_by[group] >= least)
    named = sorted((_target(counted), min(counted), group) for group, counted in kept)
    places, targets, taken = np.full(len(wanted), -1), list[Target](), set(taken)
    for target, _, group in named:
        places[group] = len(targets)
        targets.append(target._replace(id=unused(target.id, taken.__contains__)))
        taken.add(targets[-1].id)
    return places[groups], targets


def _cited_by(groups: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """How many documents cite each group, and a last 0 for the group -1."""
    known, size = groups >= 0, rows.max() + 1
    pairs = np.unique(groups[known] * size + rows[known])
    return np.bincount(pairs // size, minlength=groups.max() + 2)


def _to_compare(groups: np.ndarray, table: np.ndarray, least: int) -> list[list[int]]:
    """The groups of each author and year, where one lacks its volume or page and may be another."""
    known = (groups >= 0) & (table[:, _AUTHOR_AND_YEAR] != 0)
    columns = {"group": groups, "who": table[:, _AUTHOR_AND_YEAR], "whole": table[:, _IS_WHOLE]}
    frame = pd.DataFrame({name: column[known] for name, column in columns.items()})
    cells = frame.groupby(["group", "who"]).whole.agg(times="size", whole="max").reset_index()
    # A group may spell its author in several ways. It is compared under the commonest, if any.
    cells = cells[2 * cells.times > cells.groupby("group").times.transform("sum")]
    together = cells.groupby("who")
    is_open = (together.whole.transform("min") == 0) & (together.times.transform("size") > 1)
    cells = cells[is_open & (together.times.transform("sum") >= least)]
    found = defaultdict(list)
    for who, group in zip(cells.who.tolist(), cells.group.tolist(), strict=True):
        found[who].append(group)
    return list(found.values())


def _joined(
    compared: list[list[int]], spellings: dict[int, Counter[Reference]], size: int
) -> np.ndarray:
    """The group that each one becomes, and a last -1. `spellings` is joined in place."""
    becomes = np.append(np.arange(size - 1), -1)
    for found in compared:
        found.sort(key=lambda group: (-spellings[group].total(), min(spellings[group])))
        summaries = [_summary(spellings[group]) for group in found[:_COMPARED_WORKS]]
        for guest, host in partial.joined(summaries):
            becomes[found[guest]] = found[host]
            spellings[found[host]] += spellings.pop(found[guest])
    return becomes


def _commonest_first(spellings: Counter[Reference]) -> list[Reference]:
    return sorted(spellings, key=lambda one: (-spellings[one], one))


def _summary(spellings: Counter[Reference]) -> partial.Summary:
    described = [styles.parse(text) for text, in_words in _commonest_first(spellings) if in_words]
    is_named = len(described) < len(spellings) or any(work.dois or work.id for work in described)
    dated = [work for work in described if work.year][:_COMPARED_SPELLINGS]
    return partial.summary(dated, spellings.total(), is_named)


def unused(name: str, is_taken: Callable[[str], bool]) -> str:
    free, number = name, 1
    while is_taken(free):
        number += 1
        free = f"{name} ({number})"
    return free


def label(work: Work) -> str:
    """In Web of Science's style, so that later references can be matched to it."""
    numbers = work.volume and f"V{work.volume.upper()}", work.page and f"P{work.page.upper()}"
    source = cleaning.without_markup(work.source)
    return ", ".join(filter(None, (work.author, str(work.year or ""), source, *numbers)))


def _target(spellings: Counter[Reference]) -> Target:
    """An id stays as it is spelled. The title is the commonest spelling that says the most."""
    in_order = _commonest_first(spellings)
    described = [styles.parse(text) for text, in_words in in_order if in_words]
    names = [text for text, in_words in in_order if not in_words]
    described.sort(key=lambda work: (work.page in ("", "1")) + (not work.volume))
    titled = [(label(work), work.year) for work in described if work.year]
    titled += [(name.label, name.year) for name in names if isinstance(name, TitledId)]
    names += [name for work in described for name in (*work.dois, work.id) if name]
    title, year = titled[0] if titled else ("", 0)
    return Target(str(names[0]) if names else title, title, year)


def _groups(table: np.ndarray) -> np.ndarray:
    """References that share a key are one work, unless that would join two DOIs."""
    names, descriptions = table[:, _NAMES], table[:, _DESCRIPTIONS]
    has_name, is_described = names[:, 0] != 0, descriptions[:, 0] != 0
    named, described = _components(names), _components(descriptions)
    groups = np.where(is_described, named.max() + 1 + described, -1)
    groups[has_name] = named[has_name]
    # A description stands for the DOI that nine in ten of its references with a DOI give.
    voters = has_name & is_described
    shape = described.max() + 1, named.max() + 1
    votes = sparse.csr_array((np.ones(voters.sum()), (described[voters], named[voters])), shape)
    total, most = votes.sum(1), votes.max(1).toarray().ravel()
    chosen = np.where(most >= 0.9 * total, np.ravel(votes.argmax(1)), -1)[described]
    return np.where(is_described & ~has_name & (total > 0)[described], chosen, groups)


def _components(keys: np.ndarray) -> np.ndarray:
    """Of each row, where a row joins its keys."""
    distinct, nodes = np.unique(keys.ravel(), return_inverse=True)
    nodes = nodes.reshape(keys.shape)
    ends = nodes[:, :-1].ravel(), nodes[:, 1:].ravel()
    graph = sparse.coo_array((np.ones(len(ends[0]), dtype=bool), ends), (len(distinct),) * 2)
    return connected_components(graph, directed=False)[1][nodes[:, 0]].astype(np.int64)


def _keys(text: str, in_words: bool) -> tuple[int, ...]:
    """Hashes, where 0 is none: two names and three descriptions, which may repeat, and the author
    with the year. Last, whether the reference has both a volume and a page."""
    work = styles.parse(text) if in_words else Work(id=loose(text))
    names = [hash(name) for name in (*work.dois, work.id) if name] or [0]
    descriptions = list(map(hash, _descriptions(work))) or [0]
    name = works.name_of(work.author)
    who = hash((name.surnames[0], name.initials[:1], work.year)) if name.surnames else 0
    is_whole = bool(work.volume) and work.page not in ("", "1")
    return names[0], names[-1], *(descriptions * 3)[:3], work.year and who, is_whole


def _descriptions(work: Work) -> list[tuple[object, ...]]:
    if not work.year:
        return []
    name, source = works.name_of(work.author), works.source_words(work.source)
    who, found = (name.surnames[:1], work.year), list[tuple[object, ...]]()
    if work.page and source and (work.volume or name.surnames):
        found.append((*who, work.volume, work.page, source[0][0]))
    if work.volume and len(work.page) > 1 and name.initials:  # whatever the source is called
        found.append((*who, name.initials[0], work.volume, work.page, None))
    if has_title(work):
        title = works.letters(partial.own_title(work))
        if len(title) >= (partial.TELLING_TITLE if name.surnames else works.LONG_TITLE):
            found.append((*who, title))
    is_specific = source and works.letters(work.source) not in partial.UNSPECIFIC
    if not found and name.surnames and is_specific:
        # Web of Science shortens a book's title, and not always alike.
        start = tuple(word[:3] for word in source[:4])
        found.append((*who, name.initials[:1], start, work.volume))
    return found
