"""Write a fit's tables as CSV or Parquet, and its graphs as GraphML."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

import citetopics as ct
from citetopics.cli import model_choice, outputs
from citetopics.cli.flags import add_names, add_word_order, given, names
from citetopics.cli.terminal import note


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("fit", metavar="FIT", help="a saved fit")
    add("--out", type=Path, required=True, metavar="DIR", help="the folder to write to")
    add("--format", choices=["csv", "parquet"], help="of the tables (default: csv)")
    add("--number", type=int, metavar="N", help="words and documents for a topic (default: 20)")
    add("--vosviewer", action="store_true", help="the citation and co-citation networks too")
    add("--model", metavar="FILE.py:NAME", help="your own model, for what its topics cite")
    add_names(parser)
    add_word_order(parser)


def run(args: Namespace) -> None:
    fit = model_choice.load(args.fit, args.model)
    if not isinstance(fit, ct.Fit):
        raise ct.CitetopicsError(
            f"{args.fit} is a recommender: write its suggestions with recommend --new FILE --out"
        )
    networks = ("citation", "co-citation") if args.vosviewer else ()
    files = {network: f"vosviewer-{network}.json" for network in networks}
    outputs.check_folder(files.values(), args)
    options: dict[str, Any] = {"names": names(args), "force": args.force}
    written = ct.explore.export(fit, args.out, **options, **given(args, "format", "number", "by"))
    for network, file in files.items():
        written.append(args.out / file)
        ct.explore.write_vosviewer(fit, written[-1], network, **options)
    note(*(f"wrote {path}" for path in written))
