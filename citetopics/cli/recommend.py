"""Fit a citation recommender, or rank what new documents should cite.

SOURCE is a corpus with links, or a recommender that --out saved. Without --text or --new, the
recommender is fitted and --out receives it. With either, --out receives the suggestions.
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

import citetopics as ct
from citetopics.cli import corpora, outputs
from citetopics.cli.flags import given, spelled
from citetopics.cli.terminal import note, say, say_table
from citetopics.errors import whole_number
from citetopics.utils.replacing import TABLE, kind_of

if TYPE_CHECKING:
    import pandas as pd

_SAVED = ("recommender", "fit", "checkpoint")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=Path, metavar="FILE", help="the recommender, or suggestions: CSV or .parquet"
    )
    parser.add_argument("--seed", type=int, help="of the validation and the fits (default: 0)")
    group = parser.add_argument_group("the new documents")
    add = group.add_mutually_exclusive_group().add_argument
    add("--text", action="append", help="an abstract; may be repeated")
    add("--new", metavar="FILE", help="a file of documents, or a .txt file that holds one")
    group.add_argument("--number", type=int, metavar="N", help="suggestions each (default: 10)")
    add = group.add_mutually_exclusive_group().add_argument
    add("--date", metavar="YEAR|DATE", help="suggest nothing later (default: each one's own date)")
    add("--ignore-dates", action="store_true", help="suggest later documents too")
    corpora.add_arguments(
        parser, name="SOURCE", split="fit only the training part of the split with this seed"
    )


def run(args: Namespace) -> None:
    from citetopics.recommending.dates import as_date

    asked = args.text is not None or args.new is not None
    # By its name too, so that a damaged file is not taken for a bad CSV file.
    saved = kind_of(args.corpus) in _SAVED or args.corpus.endswith(outputs.FIT_SUFFIX)
    if not asked and (saved or given(args, "number", "date") or args.ignore_dates):
        raise ct.CitetopicsError("say what to find citations for, with --text or --new")
    if not asked and args.out is None:
        raise ct.CitetopicsError("give --out to save a recommender, or --text or --new to use one")
    if args.number is not None:
        whole_number("--number", args.number)
    if args.date is not None:
        as_date(args.date)
    if args.out is not None:
        outputs.check_file(args.out, TABLE if asked else "recommender", args)
    if saved:
        recommender = _load(args)
        new = _new(args, recommender)
    else:
        corpus = corpora.read_training(args)
        new = _new(args, corpus)  # Before the fit, so that a bad file does not waste it.
        recommender = ct.fit_recommender(corpus, **given(args, "seed"))
    if not asked:
        recommender.save(args.out, force=args.force)
        note(f"wrote {args.out}")
        say(repr(recommender))
        say_table(recommender.weights.to_frame())
        return
    table = recommender.recommend(
        new, use_dates=not args.ignore_dates, **given(args, "number", "date")
    )
    table = table.map(lambda cell: "; ".join(map(str, cell)) if isinstance(cell, list) else cell)
    if args.out is not None:
        outputs.save_table(table, args.out, args.force)
    _say_suggestions(table)


def _load(args: Namespace) -> "ct.Recommender":
    if args.more:
        raise ct.CitetopicsError(f"{args.more[0]} follows a saved recommender: give it as --new")
    if stray := [*given(args, *corpora.TRAINING_FLAGS, "seed"), *["prune"] * args.prune]:
        raise ct.CitetopicsError(f"{spelled(stray[0])} is for a corpus, not a saved recommender")
    recommender = ct.load(args.corpus)
    if not isinstance(recommender, ct.Recommender):
        raise ct.CitetopicsError(
            f"{args.corpus} is a fit, not a recommender: give its corpus to this command instead"
        )
    return recommender


def _new(args: Namespace, like: "ct.Corpus | ct.Recommender") -> "ct.Corpus | list[str]":
    return args.text if args.new is None else corpora.read_new(args.new, args, like)


def _say_suggestions(table: "pd.DataFrame") -> None:
    for document, rows in table.groupby("document", sort=False):
        say(f"document {document}")
        for row in rows.itertuples():
            title = "" if row.title == row.id else " ".join(row.title.split())
            say(f"{row.rank:>3}  {row.score:.3f}  {row.id}  {title}".rstrip())
            reasons = {"words": row.words, "topics": row.topic_words, "cited by": row.cited_by}
            say(*(f"{'':12}{name}: {value}" for name, value in reasons.items() if value))
