"""Judge a saved fit on held-out documents.

TEST is either a corpus of new documents or, with the --split and pruning flags that fit was given,
the corpus that it was given.
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import citetopics as ct
from citetopics.cli import corpora, model_choice, outputs
from citetopics.cli.flags import given
from citetopics.cli.terminal import heading, say, say_table
from citetopics.utils.replacing import TABLE


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("fit", metavar="FIT", help="a saved fit or recommender")
    add("--out", type=Path, metavar="CSV", help="also write the table to this file")
    add("--model", metavar="FILE.py:NAME", help="your own model, whose code a fit never holds")
    corpora.add_arguments(
        parser, name="TEST", text=False, split="use the part that fit --split SEED held out"
    )
    add = parser.add_argument_group("the measures").add_argument
    add("--by-document", action="store_true", help="write a row for each document to --out")
    add(
        "--observed-share",
        type=float,
        metavar="SHARE",
        help="of a document's words, seen before predicting the rest (default: 0.5)",
    )
    add("--importance-samples", type=int, metavar="N", help="also estimate log p(words)")
    add(
        "--ranked-documents",
        type=int,
        metavar="N",
        help="rank the citations of a sample of so many documents (default: all)",
    )
    add("--seed", type=int, help="of the observed words and the samples (default: 0)")


def run(args: Namespace) -> None:
    if args.out is not None:
        outputs.check_file(args.out, TABLE, args)
    elif args.by_document:
        raise ct.CitetopicsError("--by-document needs --out")
    fit = model_choice.load(args.fit, args.model)
    test = corpora.read(args, like=fit)
    if args.split is not None:
        train, test = corpora.split(test, args)
        _check_trained_on(fit if isinstance(fit, ct.Fit) else fit.topic_model, train, args.fit)
    measures = "observed_share", "importance_samples", "ranked_documents"
    options = given(args, *measures, "seed", "by_document")
    table = ct.evaluate(fit, test, **options)
    if args.out is not None:
        rows = table.reset_index(names="id" if args.by_document else "group")
        rows.insert(1, "model", fit.settings["model"])
        rows.insert(2, "method", fit.label)
        outputs.save_table(rows, args.out, args.force)
    say(heading(fit) if isinstance(fit, ct.Fit) else repr(fit))
    if not args.by_document:
        copies = int(table.documents["with_copy"])
        say_table(table.T if copies else table.T[["all"]])
        if copies and "paper" in table.index:
            say(
                f"{copies:,} test texts have a copy in training. The column all scores their "
                "citations but not their words, and paper scores both."
            )


def _check_trained_on(fit: "ct.Fit", train: "ct.Corpus", name: str) -> None:
    """Another seed or pruning would quietly test the fit on what it was trained on."""
    same = fit.ids == train.ids
    if same and fit.links is not None and train.links is not None:
        same = (fit.links != train.links).nnz == 0
    if not same:
        raise ct.CitetopicsError(
            f"{name} was not trained on this split: give the same corpus, --links, --split, "
            "--split-by, --test-share and pruning flags as fit was given"
        )
