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
from citetopics.errors import warn

if TYPE_CHECKING:
    import pandas as pd

TABLE = "comparison.csv"
_SHOWN = ("training_bound", "gap", "seconds", "iterations", "perplexity", "rkl", "chance_rkl")
#: The options that only some methods take.
_TAKEN_BY = {"learning_rate": ("svi",), "batch_size": ("svi", "online")}


class _Trial(NamedTuple):
    name: str
    model: "ct.Model"
    options: dict[str, Any]

    @property
    def file(self) -> str:
        return self.name + outputs.FIT_SUFFIX


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="where to write")
    model_choice.add_arguments(parser, several=True)
    methods.add_arguments(parser, several=True)
    corpora.add_arguments(parser, split="the seed of the split (default: 0)")
    parser.set_defaults(split=0)


def run(args: Namespace) -> None:
    plan = _plan(args)
    files = [TABLE, outputs.PLOT, *(trial.file for trials in plan for trial in trials)]
    outputs.check_folder(files, args)
    train, test = corpora.split(corpora.read(args), args)
    note("trying one iteration of each method")
    plan = [_rehearsed(trials, train, may_skip=args.method is None) for trials in plan]
    groups = [{trial.name: _fit(trial, train, args) for trial in trials} for trials in plan]
    note("judging the fits on the test documents")
    table = _table(groups, test)
    outputs.save_table(table.reset_index(names="name"), args.out / TABLE, args.force)
    outputs.save_convergence(
        [list(fits.values()) for fits in groups], args.out / outputs.PLOT, args.force
    )
    shown = table[[column for column in _SHOWN if column in table]]
    shown = shown.assign(gap=shown.gap.map("{:.2%}".format))
    say_table(shown.set_axis([heading(fit) for fits in groups for fit in fits.values()]))
    if len(groups) > 1:
        say("Bounds of different models do not compare: judge between them by perplexity and rkl.")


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


def _fit(trial: _Trial, train: "ct.Corpus", args: Namespace) -> "ct.Fit":
    fit = ct.fit(trial.model, train, **trial.options)
    note(outcome(fit))
    outputs.save_fit(fit, args.out / trial.file, args.force)
    return fit


def _table(groups: list[dict[str, "ct.Fit"]], test: "ct.Corpus") -> "pd.DataFrame":
    import pandas as pd

    rows = {}
    for fits in groups:
        best = max(fit.elbo for fit in fits.values())
        for name, fit in fits.items():
            rows[name] = {
                "model": fit.settings["model"],
                "topics": fit.num_topics,
                "method": fit.label,
                "training_bound": fit.elbo,
                "training_bound_error": fit.elbo_error,
                "gap": (best - fit.elbo) / (abs(best) or 1.0),
                "seconds": fit.history.seconds.iloc[-1],
                "iterations": fit.history.iteration.iloc[-1],
                "converged": fit.converged,
            }
    training = pd.DataFrame.from_dict(rows, orient="index")
    held_out = ct.compare({name: fit for fits in groups for name, fit in fits.items()}, test)
    return training.join(held_out.drop(columns=training.columns, errors="ignore"))
