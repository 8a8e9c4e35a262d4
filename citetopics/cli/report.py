"""Write a page for browsing a saved fit's topics and documents.

The page is one file that needs no server and no network.
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import citetopics as ct
from citetopics.cli import corpora, model_choice, outputs
from citetopics.cli.flags import add_names, given, names
from citetopics.cli.terminal import note


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("fit", nargs="?", default=outputs.FIT, metavar="FIT", help=f"default: {outputs.FIT}")
    add("--out", type=Path, default="report.html", metavar="HTML", help="default: report.html")
    add("--model", metavar="FILE.py:NAME", help="your own model, for what its topics cite")
    add_names(parser)
    add("--max-documents", type=int, metavar="N", help="the most to show (default: 20,000)")
    corpora.add_arguments_to_read_again(parser)


def run(args: Namespace) -> None:
    outputs.check_file(args.out, "topic browser", args)
    fit = model_choice.load(args.fit, args.model)
    shown = fit if isinstance(fit, ct.Fit) else fit.topic_model
    options = {"names": names(args), **given(args, "max_documents", "force")}
    ct.explore.report(shown, args.out, corpus=corpora.read_again(args, shown), **options)
    note(f"wrote {args.out}")
