"""Compare methods or models from the same start.

Each is fitted to the training part of a split and judged on the rest. The folder receives every
fit, a table and a plot of the bound against time.
"""

import re
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import citetopics as ct
from citetopics.cli import corpora, methods, model_choice, outputs
from citetopics.cli.flags import given, spelled
from citetopics.cli.terminal import heading, note, outcome, say, say_table
from citetopics.errors import warn, whole_number

if TYPE_CHECKING:
    import pandas as pd

TABLE = "comparison.csv"
_SHOWN = ("training_bound", "gap", "seconds", "iterations", "perplexity", "rkl", "chance_rkl")
#: Each trial's fits, one for each seed.
_Fits = dict[str, list["ct.Fit"]]
#: The options that only some methods take.
_TAKEN_BY = {"learning_rate": ("svi",), "batch_size": ("svi", "online")}


class _Trial(NamedTuple):
    name: str
    model: "ct.Model"
    options: dict[str, Any]

    def files(self, args: Namespace) -> dict[int, str]:
        """By seed."""
        first = whole_number("--seed", self.options.get("seed", 0), 0)
        seeds = range(first, first + whole_number("--seeds", args.seeds))
        marks = {seed: f".seed-{seed}" * (len(seeds) > 1) for seed in seeds}
        return {seed: self.name + mark + outputs.FIT_SUFFIX for seed, mark in marks.items()}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="where to write")
    parser.add_argument(
        "--seeds",
        type=int,
        default=1,
        metavar="N",
        help="fit each from N seeds, and include their variation in the errors (default: 1)",
    )
    model_choice.add_arguments(parser, several=True)
    methods.add_arguments(parser, several=True)
    corpora.add_arguments(parser, split="the seed of the split (default: 0)")
    parser.set_defaults(split=0)


def run(args: Namespace) -> None:
    plan = _plan(args)
    files = [file for trials in plan for trial in trials for file in trial.files(args).values()]
    outputs.check_folder([TABLE, outputs.PLOT, *files], args)
    train, test = corpora.split(corpora.read(args), args)
    note("trying one iteration of each method")
    plan = [_rehearsed(trials, train, may_skip=args.method is None) for trials in plan]
    groups = [{trial.name: _fit(trial, train, args) for trial in trials} for trials in plan]
    note("judging the fits on the test documents")
    table = _table(groups, test)
    outputs.save_table(table.reset_index(names="name"), args.out / TABLE, args.force)
    _save_plot(groups, args)
    headings = [heading(seeds[0]) for fits in groups for seeds in fits.values()]
    say_table(_shown(table).set_axis(headings))
    if args.seeds > 1:
        say(f"Each figure is the mean of {args.seeds} seeds, and sd their standard deviation.")
    if "completion_difference" in table and len(table) > 1:
        say("'vs first' is the perplexity above the first row's, with its standard error.")
    if len(groups) > 1:
        say("Bounds of different models do not compare: judge between them on the test documents.")


def _plan(args: Namespace) -> list[list[_Trial]]:
    """Each model's trials."""
    from citetopics.fitting.agreement import disagreement

    models = model_choice.build(list(dict.fromkeys(args.model)), args)
    stems = [re.sub(r"[^\w-]+", "_", model.name).strip("_-") or "model" for model in models]
    shared, plan = given(args, *methods.SHARED), []
    for number, (model, stem) in enumerate(zip(models, stems, strict=True), 1):
        by_hand = model.record.updates and not disagreement(model.specification())
        usual = ["cavi", "cavi-paper", "svi"] if by_hand else ["derived", "svi"]
        if args.preset and "cavi-paper" in usual:
            usual.remove("cavi-paper")  # The preset gives cavi that schedule already.
        names = dict.fromkeys(args.method or (usual if len(models) == 1 else usual[:1]))
        stem += f"-{number}" * (stems.count(stem) > 1)
        plan.append([_Trial(f"{stem}.{name}", model, _options(name, shared)) for name in names])
    if stray := shared.keys() - {o for trials in plan for trial in trials for o in trial.options}:
        raise ct.CitetopicsError(f"{spelled(min(stray))} is not an option of any of these methods")
    return plan


def _options(name: str, shared: dict[str, Any]) -> dict[str, Any]:
    method = methods.NAMED[name]["method"]
    taken = {o: value for o, value in shared.items() if method in _TAKEN_BY.get(o, [method])}
    return methods.NAMED[name] | taken


def _rehearsed(trials: list[_Trial], train: "ct.Corpus", may_skip: bool) -> list[_Trial]:
    """A default method may not suit a user's model, which is no reason to lose the others."""
    kept, refusals = [], {}
    for trial in trials:
        try:
            methods.rehearse(trial.model, train, trial.options)
            kept.append(trial)
        except ct.CitetopicsError as error:
            refusals[trial.name] = error
    for name, refusal in refusals.items():
        if not (may_skip and kept):
            raise ct.CitetopicsError(f"{name}: {refusal}")
        warn(f"{name} is left out: {refusal}")
    return kept


def _fit(trial: _Trial, train: "ct.Corpus", args: Namespace) -> list["ct.Fit"]:
    fits = []
    for seed, file in trial.files(args).items():
        options: dict[str, Any] = trial.options | {"seed": seed}
        fits.append(ct.fit(trial.model, train, **options))
        note(outcome(fits[-1]))
        outputs.save_fit(fits[-1], args.out / file, args.force)
    return fits


def _table(groups: list[_Fits], test: "ct.Corpus") -> "pd.DataFrame":
    import pandas as pd

    training = pd.concat([_training(fits) for fits in groups])
    held_out = ct.compare({name: seeds for fits in groups for name, seeds in fits.items()}, test)
    return training.join(held_out.drop(columns=training.columns, errors="ignore"))


def _training(fits: _Fits) -> "pd.DataFrame":
    """One model's rows. A sampler has no bound, and so no gap."""
    import numpy as np
    import pandas as pd

    def mean(values: list[float | None]) -> float:
        return np.array(values, dtype=float).mean()

    rows = {}
    for name, seeds in fits.items():
        rows[name] = {
            "model": seeds[0].settings["model"],
            "topics": seeds[0].num_topics,
            "method": seeds[0].label,
            "training_bound": mean([fit.elbo for fit in seeds]),
            "training_bound_error": mean([fit.elbo_error for fit in seeds]) / len(seeds) ** 0.5,
            "gap": np.nan,
            "seconds": mean([fit.history.seconds.iloc[-1] for fit in seeds]),
            "iterations": round(mean([fit.history.iteration.iloc[-1] for fit in seeds])),
            "converged": all(fit.converged for fit in seeds),
        }
    table = pd.DataFrame.from_dict(rows, orient="index")
    best = table.training_bound.max()
    return table.assign(gap=(best - table.training_bound) / (abs(best) or 1.0))


def _shown(table: "pd.DataFrame") -> "pd.DataFrame":
    import numpy as np

    names = [name + end for name in _SHOWN for end in ("", "_deviation") if name + end in table]
    shown = table[names].assign(gap=table.gap.map("{:.2%}".format, na_action="ignore"))
    if "completion_difference" in table and "perplexity" in shown and len(table) > 1:
        loss, error = (
            table[f"completion_difference{end}"] / table.completion_tokens for end in ("", "_error")
        )
        pairs = zip(np.expm1(-loss), error, strict=True)
        cells = [f"{more:+.1%} +- {by:.1%}" if by > 0 else None for more, by in pairs]
        place = max(n for n, name in enumerate(names) if name.startswith("perplexity"))
        shown.insert(place + 1, "vs first", cells)
    return shown.rename(columns=lambda name: "sd" if name.endswith("_deviation") else name)


def _save_plot(groups: list[_Fits], args: Namespace) -> None:
    """A panel for each model's bounds, and another for its samplers, which have none."""
    panels = [
        [seeds for seeds in fits.values() if (seeds[0].elbo is None) == sampled]
        for fits in groups
        for sampled in (False, True)
    ]
    panels = [panel for panel in panels if panel]
    size = 7, 1 + 3.2 * len(panels)
    with outputs.saved_figure(args.out / outputs.PLOT, size, args.force) as figure:
        for number, panel in enumerate(panels, 1):
            ax = ct.explore.plot_convergence(panel, figure.add_subplot(len(panels), 1, number))
            first = panel[0][0]
            ax.set_title(f"{first.settings['model']}, {first.num_topics} topics", parse_math=False)
