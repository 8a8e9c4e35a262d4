"""A corpus on disk whose counts are memory-mapped, so that it may be larger than memory."""

import os
import zlib
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy import sparse

from citetopics.corpus import graph, outline
from citetopics.corpus.corpus import Corpus
from citetopics.errors import CitetopicsError, attempting
from citetopics.utils import container

KIND, VERSION = "corpus", 2
_OUTLINE, _COLUMNS, _COUNTS = "outline.safetensors", "columns.bin", "counts.bin"
_CHUNK = 2**24
#: From so many entries on, SciPy needs 64-bit columns and would otherwise copy them to get there.
_WIDE = 2**31


def write_corpus(parts: Corpus | Iterable[Corpus], folder: str | os.PathLike) -> None:
    """Write a corpus, or the parts of one a part at a time, to a new folder for `open_corpus`.

    Parts are matched by word, or by column if they have no words. A part cites the others'
    documents through its `targets`. Parts without ids are numbered in order.
    """
    target = Path(folder)
    if target.exists():
        raise CitetopicsError(f"cannot write {folder}: it exists already")
    # The temporary folder is private to its owner, so the corpus gets an ordinary one inside it.
    with attempting(f"write {folder}"), TemporaryDirectory(".tmp", ".", target.parent) as outer:
        scratch = Path(outer, "corpus")
        scratch.mkdir()
        _write([parts] if isinstance(parts, Corpus) else parts, scratch)
        scratch.rename(target)


def open_corpus(folder: str | os.PathLike) -> Corpus:
    """Open what `write_corpus` wrote. The counts stay on disk; ids, links and metadata are read."""
    record, arrays = container.read(Path(folder, _OUTLINE), KIND, VERSION)
    with container.reading(folder, KIND):
        starts = arrays["counts/indptr"]
        size, wide = int(starts[-1]), record["wide"]

        for name, checksum in record.get("crc32", {}).items():  # Version 1 has none.
            if _checksum(Path(folder, name)) != checksum:
                raise ValueError(f"the checksum of {name} does not match")

        def mapped(name: str, dtype: str) -> np.ndarray:
            if not size:
                return np.zeros(0, dtype)
            return np.asarray(np.memmap(Path(folder, name), dtype, "r", shape=size))

        columns = mapped(_COLUMNS, "<i8" if wide else "<i4")
        parts = mapped(_COUNTS, "<i4"), columns, starts.astype(columns.dtype)
        counts = sparse.csr_array(parts, shape=(len(starts) - 1, record["num_words"]))
        return outline.unpack(record, arrays, counts)


def is_mapped(path: str | os.PathLike) -> bool:
    return Path(path, _OUTLINE).is_file()


def _write(parts: Iterable[Corpus], folder: Path) -> None:
    outlines: list[Corpus] = []
    words: dict[str, int] = {}
    sizes = [np.zeros(1, dtype=np.int64)]
    with (folder / _COLUMNS).open("wb") as columns, (folder / _COUNTS).open("wb") as values:
        for part in parts:
            counts = _in_common_columns(part, outlines[0] if outlines else part, words)
            # Not `tofile`, which hides the cause of a failed write.
            columns.write(np.ascontiguousarray(counts.indices, "<i4").data)
            values.write(np.ascontiguousarray(counts.data, "<i4").data)
            sizes.append(np.diff(counts.indptr))
            outlines.append(part.without_counts())
        for file in (columns, values):
            file.flush()
            os.fsync(file.fileno())
    if not outlines:
        raise CitetopicsError("write_corpus was given no parts")
    starts = np.concatenate(sizes).cumsum()
    if wide := bool(starts[-1] >= _WIDE):
        _widen(folder / _COLUMNS)
    record, arrays = outline.pack(outlines[0] if len(outlines) == 1 else _joined(outlines, words))
    arrays["counts/indptr"] = starts
    record["wide"] = wide
    record["crc32"] = {name: _checksum(folder / name) for name in (_COLUMNS, _COUNTS)}
    container.write(folder / _OUTLINE, KIND, VERSION, record, arrays)


def _checksum(path: Path) -> str:
    total = 0
    with path.open("rb") as file:
        while chunk := file.read(2**20):
            total = zlib.crc32(chunk, total)
    return f"{total:08x}"


def _in_common_columns(part: Corpus, first: Corpus, words: dict[str, int]) -> sparse.csr_array:
    if not isinstance(part, Corpus):
        raise CitetopicsError(f"write_corpus takes corpora, not a {type(part).__name__}")
    if part.vocabulary is not None and first.vocabulary is not None:
        for word in part.vocabulary:
            words.setdefault(word, len(words))
        return graph.match_columns(part.counts, part.vocabulary, list(words))
    if (part.vocabulary, part.counts.shape[1]) != (first.vocabulary, first.counts.shape[1]):
        raise CitetopicsError("the parts must all have a vocabulary, or all the same columns")
    return part.counts


def _widen(path: Path) -> None:
    narrow = path.rename(path.with_suffix(".narrow"))
    with narrow.open("rb") as source, path.open("wb") as wide:
        while chunk := source.read(4 * _CHUNK):
            wide.write(np.frombuffer(chunk, "<i4").astype("<i8").data)
        wide.flush()
        os.fsync(wide.fileno())
    narrow.unlink()


def _joined(parts: list[Corpus], words: dict[str, int]) -> Corpus:
    """The parts' outlines as one."""
    named, size = any(part.has_ids for part in parts), sum(map(len, parts))
    ids = [name for part in parts for name in part.ids] if named else list(map(str, range(size)))
    column, first, cells = {name: place for place, name in enumerate(ids)}, 0, []
    for part in parts:
        if part.links is not None:
            links, own = part.links.tocoo(), part.targets is part.ids
            cited, number = np.unique(links.col, return_inverse=True)
            names = (ids[first + c] if own else part.targets[c] for c in cited)
            places = np.array([column.setdefault(name, len(column)) for name in names], dtype=int)
            cells.append(np.stack([links.data, first + links.row, places[number]]))
        first += len(part)
    matrix = None
    if cells:
        data, row, place = np.hstack(cells)
        matrix = sparse.csr_array((data, (row, place)), shape=(size, max(size, len(column))))
    titles = [title for part in parts for title in part.titles or [""] * len(part)]
    whole = Corpus(
        sparse.csr_array((size, len(words) or parts[0].counts.shape[1]), dtype=np.int32),
        links=matrix,
        ids=ids if named else None,
        vocabulary=list(words) or None,
        titles=titles if any(titles) else None,
        metadata=pd.concat([part.metadata for part in parts], ignore_index=True),
        targets=list(column) if len(column) > size else None,
    )
    whole.text_settings = parts[0].text_settings
    whole.target_titles = {n: title for part in parts for n, title in part.target_titles.items()}
    whole.target_years = {n: year for part in parts for n, year in part.target_years.items()}
    if named:
        whole.near_misses = {n: near for part in parts for n, near in part.near_misses.items()}
        whole.outside = frozenset().union(*(part.outside for part in parts))
        whole.originals = [name for part in parts for name in part.originals]
    if all(part.roles is not None for part in parts):
        whole.with_roles(*np.hstack([(part.citing, part.citable) for part in parts]))
    return whole
