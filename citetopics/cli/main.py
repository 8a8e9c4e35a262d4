"""Topic models for text and citations, written in Pyro."""

import argparse
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

from citetopics.cli import (
    choose_topics,
    compare,
    demo,
    effects,
    evaluate,
    export,
    fit,
    recommend,
    report,
)
from citetopics.cli.terminal import note, say
from citetopics.errors import CitetopicsError, CitetopicsWarning, whole_number
from citetopics.version import __version__

_MODULES = (demo, fit, compare, evaluate, recommend, report, export, effects, choose_topics)
COMMANDS = {module.__name__.rpartition(".")[2].replace("_", "-"): module for module in _MODULES}
FAILED, MISUSED, INTERRUPTED = 1, 2, 130


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        # An abbreviation that works today would break when a later flag shares its start.
        super().__init__(allow_abbrev=False, **settings)
        self.color = False  # From Python 3.14 on. `say` would spell out the escape codes.

    def print_help(self, file: Any = None) -> None:
        say(*self.format_help().splitlines())

    def error(self, message: str) -> NoReturn:
        note(f"citetopics: error: {message} (see {self.prog} --help)")
        self.exit(MISUSED)


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    try:
        args = _parser().parse_args(argv)
    except SystemExit as stop:
        return int(stop.code or 0)
    try:
        with warnings.catch_warnings():
            _show_warnings_briefly()
            _run(args)
    except CitetopicsError as error:
        note(f"citetopics: error: {error}")
        return FAILED
    except (MemoryError, RuntimeError) as error:
        # Torch has no class for running out of main memory.
        if isinstance(error, RuntimeError) and "DefaultCPUAllocator" not in str(error):
            raise
        note("citetopics: error: out of memory: try fewer topics or a smaller vocabulary")
        return FAILED
    except KeyboardInterrupt:
        note("citetopics: interrupted")
        return INTERRUPTED
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="citetopics", description=__doc__)
    parser.add_argument("--version", action="version", version=f"citetopics {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, module in COMMANDS.items():
        summary = (module.__doc__ or "").partition("\n")[0]
        command = commands.add_parser(name, help=summary, description=module.__doc__)
        module.add_arguments(command)
        command.add_argument(
            "--force", action="store_true", help="replace an input, or a file of another kind"
        )
        command.add_argument(
            "--threads", type=int, metavar="N", help="default: as many as torch uses"
        )
    return parser


def _run(args: argparse.Namespace) -> None:
    from citetopics.utils.isolation import limited

    with limited(None if args.threads is None else whole_number("--threads", args.threads)):
        COMMANDS[args.command].run(args)


def _show_warnings_briefly() -> None:
    """Ours are about the user's input, so a line of our source would not help."""
    usual, seen = warnings.showwarning, set()

    def show(message: Any, category: type[Warning], *place: Any, **more: Any) -> None:
        if not issubclass(category, CitetopicsWarning):
            usual(message, category, *place, **more)
        elif str(message) not in seen:
            seen.add(str(message))
            note(f"citetopics: warning: {message}")

    warnings.simplefilter("always", CitetopicsWarning)
    warnings.showwarning = show
