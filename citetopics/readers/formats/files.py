"""Open a user's file, gzipped or not, within the limits."""

import codecs
import gzip
import io
import os
import re
import stat
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from itertools import accumulate, islice
from typing import Any

import webencodings
from tqdm.auto import tqdm

from citetopics.errors import CitetopicsError, one_of, whole_number
from citetopics.readers.tables import HEADER_WITHIN

LIMITS = {
    "documents": 100_000_000,
    "words": 100_000_000,
    "line": 100_000_000,
    "nesting": 100,
    "expansion": 200,
}
#: So many bytes do no harm, however well they compress.
_HARMLESS = 50_000_000
_BLOCK = 2**20


@dataclass(frozen=True)
class Reading:
    """What the readers share during one call of `read_corpus`."""

    encoding: str = "utf-8-sig"
    limits: Mapping[str, int] = field(default_factory=LIMITS.copy)
    #: The headers that the caller chose for a role. An empty list says that no column has it.
    chosen: Mapping[str, list[str]] = field(default_factory=dict)
    progress: bool | None = False
    #: Whether a work is known by its id or DOI alone, and never by its description.
    ids_only: bool = False
    #: Warnings, held back until it is clear that there is no error.
    notes: list[str] = field(default_factory=list)

    def check(self, limit: str, value: float, where: str, what: str) -> None:
        if value > self.limits[limit]:
            raise self.past(limit, where, what)

    def past(self, limit: str, where: str, what: str) -> CitetopicsError:
        return CitetopicsError(
            f"{where}: {what}, past the limit {limit}={self.limits[limit]:,}: if the file is "
            f"sound, raise it with limits={{{limit!r}: N}} or --limit {limit}=N"
        )

    def check_expansion(self, name: str, packed: int, unpacked: int) -> None:
        if unpacked > _HARMLESS:
            ratio = unpacked / max(packed, 1)
            self.check("expansion", ratio, name, f"it decompresses {ratio:,.0f}-fold")

    def bar(self, label: str, **settings: Any) -> Any:
        hidden = None if self.progress is None else not self.progress
        delay = 0 if self.progress else 1
        return tqdm(desc=label, disable=hidden, delay=delay, leave=False, **settings)


def checked_limits(limits: object) -> dict[str, int]:
    if limits is None:
        return dict(LIMITS)
    if not isinstance(limits, Mapping):
        raise CitetopicsError("limits must map names to numbers, as in {'line': 10**9}")
    return LIMITS | {
        one_of("limit", name, LIMITS): whole_number(f"the limit {name}", value)
        for name, value in limits.items()
    }


def optional(module: str, extra: str, purpose: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise CitetopicsError(
            f"{purpose} needs {module.partition('.')[0]}: pip install 'citetopics[{extra}]'"
        ) from error


def without_gz(name: str) -> str:
    return name[:-3] if name.lower().endswith(".gz") else name


@contextmanager
def opened(name: str, reading: Reading, *, whole: bool = True) -> Iterator[tuple[Any, Any]]:
    """The decompressed bytes, and the file beneath them. A mere look is not `whole`."""
    try:
        # A file is opened twice, to recognise it and to read it, which a pipe would not survive.
        if not stat.S_ISREG(os.stat(name).st_mode):
            raise CitetopicsError(f"cannot read {name}: it is not an ordinary file")
        with open(name, "rb") as raw:
            if raw.peek(2)[:2] != b"\x1f\x8b":
                yield raw, raw
                return
            with gzip.open(raw) as unpacked:
                # A dry run, since a parser could fill the memory long before it met the limit.
                while whole and unpacked.read(_BLOCK):
                    reading.check_expansion(name, raw.tell(), unpacked.tell())
                unpacked.seek(0)
                yield unpacked, raw
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise CitetopicsError(
            f"{name} is truncated or damaged ({error}): download or copy it again"
        ) from None
    except OSError as error:
        raise CitetopicsError(f"cannot read {name}: {error.strerror or error}") from None


@contextmanager
def _decoded(name: str, stream: Any, encoding: str) -> Iterator[io.TextIOWrapper]:
    try:
        codec = codecs.lookup(encoding)
        if not codec.name.startswith("utf-32"):  # whose byte-order mark starts as UTF-16's does
            # A byte-order mark, if there is one, overrules the given encoding.
            given = webencodings.Encoding(encoding, codec)
            io.TextIOWrapper(io.BytesIO(), encoding)  # It refuses codecs that are not for text.
            encoding = webencodings.decode(stream.peek(4)[:4], given)[1].name
        text = io.TextIOWrapper(stream, encoding, newline="")
    except (LookupError, ValueError):
        raise CitetopicsError(f"cannot read {name}: unknown encoding {encoding!r}") from None
    try:
        with text:
            yield text
    except UnicodeError:
        remedy = "save it in UTF-8, or set the encoding option, such as to cp1252 or utf-16"
        if not codec.name.startswith("utf-8"):
            remedy = "save all the files in one encoding, and name that in the encoding option"
        raise CitetopicsError(f"{name} is not {encoding} text: {remedy}") from None


def first_text(name: str, reading: Reading) -> str:
    with (
        opened(name, reading, whole=False) as (stream, _),
        _decoded(name, stream, reading.encoding) as text,
    ):
        start = text.read(2**16)
    if "\0" in start:
        raise CitetopicsError(
            f"{name} holds NUL characters, so it is not plain text: save it in UTF-8, "
            "or set the encoding option, such as to utf-16"
        )
    return re.sub("\r\n?", "\n", start.lstrip("\ufeff"))


def lines_above(text: str, start: re.Pattern[str]) -> list[str] | None:
    """The lines of a heading over where a format starts, or None if it does not start."""
    above = list(islice(io.StringIO(text), HEADER_WITHIN))
    for number, at in enumerate(accumulate(map(len, above[:-1]), initial=0)):
        # After an open quote, it would be within a field of a table.
        if start.match(text, at) and not text.count('"', 0, at) % 2:
            return above[:number]
    return None


def lines(name: str, reading: Reading) -> Iterator[str]:
    """Each with its ending."""
    longest = reading.limits["line"]
    with (
        opened(name, reading) as (stream, raw),
        _decoded(name, stream, reading.encoding) as text,
        reading.bar("reading", total=os.path.getsize(name), unit="B", unit_scale=True) as bar,
    ):
        for number, line in enumerate(iter(partial(text.readline, longest + 1), ""), 1):
            if len(line) > longest:
                raise reading.past("line", f"{name}, line {number}", "it has too many characters")
            if not number % 256:
                bar.update(raw.tell() - bar.n)
            yield line.lstrip("\ufeff")  # Files pasted together keep their byte-order marks.
