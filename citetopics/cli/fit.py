"""Fit a model to a corpus and save it.

Ctrl-C saves the fit so far.
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import citetopics as ct
from citetopics.cli import corpora, methods, model_choice, outputs
from citetopics.cli.flags import add_word_order, given
from citetopics.cli.terminal import note, outcome, say, say_topics


class _Unchosen(str):
    """Tells the default name from the same name typed by the user, who then means to replace it."""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--out",
        default=_Unchosen(outputs.FIT),
        metavar="FIT",
        help="default: %(default)s, and an earlier fit there is kept under a numbered name",
    )
    parser.add_argument(
        "--report", type=Path, metavar="HTML", help="write the topic browser too, with the texts"
    )
    add_word_order(parser)
    model_choice.add_arguments(parser)
    methods.add_arguments(parser)
    corpora.add_arguments(parser, split="fit only the training part of the split with this seed")


def run(args: Namespace) -> None:
    path = Path(args.out)
    outputs.check_file(path, "fit", args)
    if args.report is not None:
        if outputs.is_same_file(args.report, path):
            raise ct.CitetopicsError(f"--report and --out both name {path}: give each its own file")
        outputs.check_file(args.report, "topic browser", args)
    (model,) = model_choice.build([args.model], args)
    options = given(args, *methods.SHARED, *methods.CHOICE)
    corpus = corpora.read_training(args)
    if args.report is None:
        corpus.texts = None  # They would take memory throughout the fit.
    fit = ct.fit(model, corpus, **options)
    if isinstance(args.out, _Unchosen):
        outputs.set_aside(path)
    outputs.save_fit(fit, path, args.force)
    note(*fit.notes)
    say_topics(fit, **given(args, "by"))
    say(outcome(fit))
    if args.report is not None:
        ct.explore.report(fit, args.report, corpus=corpus, force=args.force)
        note(f"wrote {args.report}")
