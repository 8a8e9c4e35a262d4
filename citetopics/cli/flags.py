"""From parsed flags to keyword arguments."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from citetopics.errors import CitetopicsError, attempting

WORD_FILES = ("stop_words", "extra_stop_words")
_INPUTS = ("corpus", "more", "links", "vocabulary", "new", "fit", "names", "checkpoint", "model")


def given(args: Namespace, *names: str) -> dict[str, Any]:
    """Only those that the user set, so that each default is written once, in the library."""
    values = {name: getattr(args, name, None) for name in names}
    return {name: value for name, value in values.items() if value is not None}


def inputs(args: Namespace) -> Iterator[str]:
    """Every file that the command reads."""
    for flag, value in given(args, *_INPUTS, *WORD_FILES).items():
        for name in value if isinstance(value, list) else [value]:
            yield name.rpartition(":")[0] if flag == "model" and not name.endswith(".py") else name


def spelled(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def add_word_order(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--words-by",
        dest="by",
        choices=["distinctive", "probability"],
        help="how a topic's top words are ranked (default: distinctive)",
    )


def add_names(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--name", action="append", default=[], metavar="TOPIC=NAME", help="may be repeated")
    add("--names", metavar="JSON", help="the topics' names, as the browser downloads them")


def names(args: Namespace) -> dict[int, str]:
    found = {} if args.names is None else _saved_names(args.names)
    for number, equals, name in (text.partition("=") for text in args.name):
        if not (equals and number.isdecimal()):
            raise CitetopicsError("--name takes a topic's number and a name, as in 3=genetics")
        found[int(number)] = name
    return found


def _saved_names(path: str) -> dict[int, str]:
    with attempting(f"read {path}"):
        contents = Path(path).read_bytes()
    with suppress(ValueError, AttributeError, RecursionError):
        found = {int(number): name for number, name in json.loads(contents).items()}
        if all(isinstance(name, str) for name in found.values()):
            return found
    raise CitetopicsError(f'{path} must hold numbers and names, as in {{"3": "genetics"}}')
