"""Compare numbers of topics by held-out fit, coherence and exclusivity.

The folder receives a table and a plot.
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import citetopics as ct
from citetopics.cli import corpora, methods, model_choice, outputs
from citetopics.cli.flags import given
from citetopics.cli.terminal import say_table

TABLE, PLOT = "topics.csv", "topics.png"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", type=Path, required=True, metavar="DIR", help="where to write")
    add("--test-share", type=float, metavar="SHARE", help="how much to hold out (default: 0.2)")
    add(
        "--ranked-documents",
        type=int,
        metavar="N",
        help="rank the citations of at most so many held-out documents (default: 2,000)",
    )
    model_choice.add_arguments(parser, several_sizes=True)
    methods.add_arguments(parser)
    corpora.add_arguments(parser, split=None)


def run(args: Namespace) -> None:
    def model(size: int) -> "ct.Model":
        return model_choice.build([args.model], Namespace(**vars(args) | {"topics": size}))[0]

    outputs.check_folder([TABLE, PLOT], args)
    options = given(args, *methods.SHARED, *methods.CHOICE, "test_share", "ranked_documents")
    if args.topics is not None:
        options["num_topics"] = args.topics
    table = ct.choose_topics(model, corpora.read(args), **options)
    outputs.save_table(table.reset_index(), args.out / TABLE, args.force)
    with outputs.saved_figure(args.out / PLOT, (11, 3.5), args.force) as figure:
        ct.explore.plot_topic_choice(table, list(figure.subplots(1, 3)))
    shown = table.assign(converged=table.converged.map({True: "yes", False: "no"}))
    say_table(shown.set_axis([f"{size} topics" for size in table.index]))
