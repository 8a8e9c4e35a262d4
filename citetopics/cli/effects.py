"""Estimate each topic's prevalence against a year, a number or a category.

It prints each topic's clearest contrast, with 95% intervals.
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import citetopics as ct
from citetopics.cli import outputs
from citetopics.cli.flags import add_names, given, names
from citetopics.cli.terminal import say
from citetopics.utils.replacing import TABLE

if TYPE_CHECKING:
    import pandas as pd


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("fit", metavar="FIT", help="a saved fit")
    add("column", metavar="COLUMN", help="of its metadata, such as year")
    add(
        "--kind",
        choices=["category", "linear", "spline"],
        help="default: a spline for numbers and dates, and otherwise categories",
    )
    add("--out", type=Path, metavar="FILE", help="the whole table: CSV or .parquet")
    add("--plot", type=Path, metavar="PNG", help="a panel for each topic")
    add_names(parser)


def run(args: Namespace) -> None:
    for path, kind in ((args.out, TABLE), (args.plot, "plot")):
        if path is not None:
            outputs.check_file(path, kind, args)
    if args.out and args.plot and outputs.is_same_file(args.out, args.plot):
        raise ct.CitetopicsError("--out and --plot name the same file")
    fit = ct.load(args.fit)
    fit = fit if isinstance(fit, ct.Fit) else fit.topic_model
    table = ct.explore.effects(fit, args.column, names=names(args), **given(args, "kind"))
    if args.out is not None:
        outputs.save_table(table, args.out, args.force)
    if args.plot is not None:
        from citetopics.explore.effect_plots import effect_axes

        with outputs.saved_figure(args.plot, (1, 1), args.force) as figure:
            ct.explore.plot_effects(table, axes=effect_axes(figure, table))
    _say_extremes(table)


def _say_extremes(table: "pd.DataFrame") -> None:
    """By the intervals, since the most extreme estimates are those from the fewest documents."""
    for topic, rows in table.groupby("topic"):
        say(f"topic {topic:>2}  {rows.label.iloc[0]}")
        if rows.low.max() > rows.high.min():
            say(f"{'lower':>12}  {_estimate(rows.loc[rows.high.idxmin()])}")
            say(f"{'higher':>12}  {_estimate(rows.loc[rows.low.idxmax()])}")
        else:
            say(f"{'':9}every interval overlaps every other")
    say("", "Each pair has the intervals that are furthest apart, and need not be the extremes.")


def _estimate(row: Any) -> str:
    value = f"{row.value:g}" if isinstance(row.value, float) else row.value
    return f"{row.prevalence:.1%} ({row.low:.1%} to {row.high:.1%}) at {value}"
