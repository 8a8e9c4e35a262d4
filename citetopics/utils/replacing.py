"""Write a file whole or not at all, and only over an earlier file of its own kind.

A file's kind is told from how it begins, never from its name, so a truncated one keeps its kind.
"""

import csv
import os
import re
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from citetopics.errors import attempting

_BEGINNINGS = {
    **{
        kind: rb'.{8}\{"__metadata__":\{[^}]*"format":"citetopics %s"' % kind.encode()
        for kind in ("fit", "recommender", "checkpoint", "corpus")
    },
    "topic browser": rb"<!DOCTYPE html>.*<title>Topic browser</title>",
    "plot": rb"\x89PNG.*Software\x00Matplotlib",
    "graph": rb"<\?xml[^>]*>\s*<graphml",
    "VOSviewer network": rb'\{"network": \{"items"',
}
#: The headers of the tables that the commands write. Any other table may be someone's data.
_RESULTS = (
    r"topic,weight(,pi)?(,stability)?,label",
    r"topic,rank,(word|id,title)(,citations|,probability|,relevance)+",
    r"topic,label,value,documents,prevalence,error,low,high(,slope,slope_error)?",
    r"id,0(,\d+)*",
    r"document,rank,id,title,score,words,topics,topic_words,cited_by",
    # The measures that follow depend on the model.
    r"(group|id),model,method,.*",
    r"name,model,topics,method,training_bound,.*",
    r"num_topics,perplexity,perplexity_error,.*",
)
TABLE = "table of results"


def kind_of(path: str | os.PathLike) -> str | None:
    """Which of the library's kinds of file this is; None for any other file, or none."""
    beginning = _beginning(path, 1024)
    for kind, pattern in _BEGINNINGS.items():
        if re.match(pattern, beginning, re.DOTALL):
            return kind
    return TABLE if re.fullmatch("|".join(_RESULTS), ",".join(columns_of(path))) else None


def columns_of(path: str | os.PathLike) -> list[str]:
    """The header of a table as `write_table` writes one, in any of its formats."""
    with suppress(ImportError, OSError, ValueError, csv.Error):
        if _beginning(path, 4) == b"PAR1":
            from pyarrow import parquet

            return parquet.read_schema(path).names
        line = _beginning(path, 2**24).partition(b"\n")[0].decode()
        return next(csv.reader([line], delimiter="\t" if "\t" in line else ","))
    return []


def _beginning(path: str | os.PathLike, size: int) -> bytes:
    if os.path.isfile(path):  # To read a pipe would use it up.
        with suppress(OSError), open(path, "rb") as file:
            return file.read(size)
    return b""


def check_replaceable(path: str | os.PathLike, kind: str, force: bool = False) -> None:
    """Refuse a path that holds anything but a file of this kind, or an empty one."""
    with attempting(f"write {path}"), suppress(FileNotFoundError, NotADirectoryError):
        status = os.stat(path)  # From Python 3.14, `exists` hides a fault such as too long a name.
        if not stat.S_ISREG(status.st_mode):
            folder = "a folder, " if stat.S_ISDIR(status.st_mode) else ""
            raise OSError(f"it is {folder}not an ordinary file")
        if status.st_size and not force and (found := kind_of(path)) != kind:
            raise OSError(
                f"it holds {f'a {found}' if found else 'something else'}, not a {kind}: "
                "choose another name, or replace it with --force (force=True in Python)"
            )


@contextmanager
def replacing(path: str | os.PathLike, kind: str, force: bool = False) -> Iterator[Path]:
    """Yield a scratch path beside `path`, and move it there only once it is whole on disk."""
    check_replaceable(path, kind, force)
    target = Path(path).resolve()
    scratch = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with attempting(f"write {path}"):
            scratch.touch()
            mode = (target if target.is_file() else scratch).stat().st_mode
            yield scratch
            with scratch.open("r+b") as written:  # Windows flushes only a handle that can write.
                os.fsync(written.fileno())
            scratch.chmod(mode)
            scratch.replace(target)
    finally:
        if scratch.exists():
            scratch.chmod(stat.S_IRUSR | stat.S_IWUSR)  # Windows deletes no read-only file.
            scratch.unlink()
