"""`fit`: choose a method's stepper, run the loop, and gather the result."""

import os
import sys
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pyro
import torch
from pyro.optim import PyroOptim

from citetopics.corpus.corpus import Corpus
from citetopics.data.entries import Values
from citetopics.errors import CitetopicsError, one_of, positive_number, warn, whole_number
from citetopics.fitting.agreement import disagreement
from citetopics.fitting.choosing import settled
from citetopics.fitting.defining.model import Model
from citetopics.fitting.running.collapse import collapsed
from citetopics.fitting.running.gathering import gathered
from citetopics.fitting.running.methods import Gibbs, Method, Outcome, configured
from citetopics.fitting.running.problem import Problem
from citetopics.fitting.running.progress import Callback, watcher
from citetopics.fitting.running.sampling import DISAGREEMENT
from citetopics.fitting.running.sizes import check_room
from citetopics.fitting.running.stability import stability
from citetopics.fitting.saving.checkpoints import Checkpoints, with_saved_start
from citetopics.fitting.using.result import Fit
from citetopics.inference.loop import Plan, Run, optimise
from citetopics.utils.distributed import DistributedGroup
from citetopics.utils.isolation import isolated, limited, serial_blas
from citetopics.utils.processes import ProcessGroup

#: How each start departs from the paper.
_STARTS = {
    "spectral": ["a spectral start"],
    "random": [],
    "given": ["a start given by the caller"],
}


def fit(
    model: Model,
    corpus: Corpus,
    method: str | None = None,
    *,
    seed: int = 0,
    preset: str | None = None,
    start: str | Fit | Mapping[str, Any] | None = None,
    starts: int = 1,
    max_iterations: int | None = None,
    tolerance: float | None = None,
    schedule: str | None = None,
    inner_sweeps: int | None = None,
    backend: str | None = None,
    dtype: str | None = None,
    estimator: str | None = None,
    hybrid: bool = False,
    learning_rate: float | None = None,
    optimizer: PyroOptim | None = None,
    batch_size: int | None = None,
    draws: int | None = None,
    leave_out: bool = True,
    threads: int | None = None,
    device: str = "cpu",
    distributed: bool = False,
    checkpoint: str | os.PathLike | None = None,
    checkpoint_seconds: float = 60.0,
    progress: bool | None = None,
    callback: Callback | None = None,
) -> Fit:
    """Fit a model to a corpus. docs/fitting.md gives each method's defaults.

    Ctrl-C ends the fit after the current iteration and returns it, marked `interrupted`.

    Args:
        method: "cavi", "svi", "online", "derived" or "gibbs". By default "cavi" for a built-in
            model, and "derived" for your own or for a built-in one whose Pyro code has changed.
        seed: sets the start, which is the same for every method.
        preset: "paper" for the printed updates in the printed order, section 4.3's stopping rules,
            a random start, no priors on point estimates and plain torch.
        start: "spectral", the default, finds the first topics in the counts, and "random" starts
            from nearly uniform ones. Or give parameters by name, or an earlier fit.
        starts: fit from so many seeds in turn and keep the highest objective. `topic_weights`
            then tells how stable each topic is. For Gibbs, each start is a chain.
        max_iterations: the most passes over the corpus. Gibbs averages their second half.
        tolerance: stop when the objective's relative gain falls below this; 0 never stops early.
        schedule: "sweep", with `inner_sweeps` of the E-step for each M-step, or "paper".
        backend: "compiled" or "torch", for cavi, derived and SVI. By default compiled, where
            possible.
        dtype: "float64" or "float32", for the compiled kernels' tables.
        estimator: for SVI, "exact" (`ExactELBO`), "stock" (`TraceEnum_ELBO`) or "sampled"
            (`TraceGraph_ELBO`). By default the first that is right for the model.
        hybrid: for SVI, set the topic assignments to their optimum and not by gradient steps.
        learning_rate: Adam's, at first.
        optimizer: for SVI, a Pyro optimiser or scheduler in place of that Adam. A scheduler takes
            a step after each pass.
        batch_size: documents in a minibatch, for SVI and online.
        draws: for Gibbs, the states to keep of each chain; by default, up to 100.
        leave_out: infer each document's `proportions` again, with its own counts left out of the
            topics. Otherwise they are the bound's E[theta], as under `preset="paper"`.
        threads: for the kernels, torch and BLAS together. By default, as many as torch has.
        device: "cpu" or "cuda".
        distributed: under `torchrun`, the corpus is this rank's `Corpus.shard`. Every rank gets
            the same point estimates, and the posterior of its own documents.
        checkpoint: a file to save the run to every `checkpoint_seconds`, and to resume it from.
        progress: show a bar. By default, only on a terminal.
        callback: called at each row of the history with an object that has the row's columns,
            `seed` and `to_fit()`. If it returns True, the fit ends there.
    """
    started = time.perf_counter()
    if not isinstance(model, Model):
        raise CitetopicsError(f"the model must be a Model, such as LDA(10), not {model!r}")
    model, device, seed = (
        model.with_preset(preset),
        _checked_device(device),
        whole_number("seed", seed, 0),
    )
    settings = {
        "max_iterations": max_iterations,
        "tolerance": tolerance,
        "schedule": schedule,
        "inner_sweeps": inner_sweeps,
        "backend": backend,
        "dtype": dtype,
        "estimator": estimator,
        "hybrid": hybrid or None,
        "learning_rate": learning_rate,
        "optimizer": optimizer,
        "batch_size": batch_size,
        "draws": draws,
    }
    compiles = model.record.compiles and device == "cpu"
    chosen = configured(
        _default_method(model) if method is None else method, settings, model.paper, compiles
    )
    shown = bool(sys.stderr and sys.stderr.isatty()) if progress is None else progress
    threads = None if threads is None else whole_number("threads", threads)
    starts, group = whole_number("starts", starts), ProcessGroup()
    seconds = positive_number("checkpoint_seconds", checkpoint_seconds, or_zero=True)
    if isinstance(chosen, Gibbs):  # Its starts run side by side, as one fit.
        chosen.chains, starts, leave_out = starts, 1, False
    if checkpoint is not None and starts > 1:
        raise CitetopicsError("a checkpoint holds one start: fit each seed with a path of its own")
    if callback is not None and not callable(callback):
        raise CitetopicsError(f"callback must be a function, not a {type(callback).__name__}")
    if distributed:
        if not chosen.compiled or model.candidates() or model.pseudo_count == "auto":
            raise CitetopicsError(
                'distributed needs the compiled backend or online, and no "auto" setting'
            )
        group = DistributedGroup()
    with limited(threads), isolated(seed), pyro.get_param_store().scope():
        if device == "cpu":
            check_room(model.specification(), corpus, chosen, start, starts, leave_out=leave_out)
        trial = partial(_trial, method=chosen, seed=seed, start=start, shown=shown)
        asked, model = model, settled(model, corpus, seed, trial, isinstance(chosen, Gibbs))
        saving = checkpoint, seconds
        job = _Job(model, corpus, chosen, start, device, group, *saving, shown, callback, leave_out)
        result = _best_of(starts, job, seed, started)
    if asked.pseudo_count != model.pseudo_count:
        result.notes.append(
            f"pseudo_count: {model.pseudo_count:g} completed a fifth of the training documents best"
        )
    for note in (note for note in result.notes if note.startswith(DISAGREEMENT)):
        warn(note)
    if collapse := collapsed(result):
        result.notes.append(collapse)
        warn(collapse)
    if result.interrupted:
        done = result.history.iteration.iloc[-1]
        warn(f"interrupted: this is the fit so far, after {done} iterations")
    return result


def _default_method(model: Model) -> str:
    if found := disagreement(model.specification()):
        warn(
            f"{model.name} is fitted by updates derived from its Pyro program: its hand-written "
            f"ones differ, since {found.cause}"
        )
    return "cavi" if model.record.updates and not found else "derived"


def _trial(model: Model, corpus: Corpus, method: Method, seed: int, start: Any, shown: bool) -> Fit:
    """A quick fit for choosing a setting, by coordinate ascent if the model is sure to have it."""
    same = method.name == "online" or (method.name == "svi" and not model.record.updates)
    options: dict[str, Any] = {"start": start if isinstance(start, str) else None}
    options |= {"leave_out": False}
    options |= {"tolerance": None if method.name == "svi" and same else 1e-5}
    return fit(model, corpus, method.name if same else None, seed=seed, progress=shown, **options)


def _checked_device(device: Any) -> str:
    name = str(device)
    one_of("device", name.partition(":")[0], ["cpu", "cuda"])
    if name.startswith("cuda") and not torch.cuda.is_available():
        raise CitetopicsError(f"device={name!r} needs a GPU and a CUDA build of torch")
    return name if name.startswith("cuda") else "cpu"


def _best_of(starts: int, job: "_Job", seed: int, started: float) -> Fit:
    best = latest = job.run(seed, started)
    topics = []
    for number in range(1, starts):
        if latest.interrupted:
            break
        latest = job.run(seed + number, time.perf_counter())
        better = latest.history.objective.iloc[-1] > best.history.objective.iloc[-1]
        best, other = (latest, best) if better else (best, latest)
        if other.has_topics and not other.interrupted:
            topics.append(other.table("beta"))
    best.interrupted = latest.interrupted
    if starts > 1:
        best.settings["starts"] = starts
        best.departures.append(f"the best of {starts} starts")
    if topics:
        best.settings["stability"] = stability(best.table("beta"), topics).tolist()
    return best


@dataclass(frozen=True)
class _Job:
    """All of a fit but its seed, which changes from one start to the next."""

    model: Model
    corpus: Corpus
    method: Method
    start: Any
    device: str
    group: ProcessGroup
    checkpoint: str | os.PathLike | None
    checkpoint_seconds: float
    shown: bool
    callback: Callback | None
    leave_out: bool

    def run(self, seed: int, started: float) -> Fit:
        spec, method, group = self.model.specification(), self.method, self.group
        named = self.start is None or isinstance(self.start, str)
        first = spec.start_name(self.start) if named else "random"
        data, training = spec.prepare(self.corpus, seed, self.device, group, first)
        if self.checkpoint is not None:
            data.layout = with_saved_start(data.layout, self.checkpoint, spec.num_topics)
        problem, given = Problem(spec, data), {}
        problem.check()
        if self.device == "cpu":
            check_room(
                spec, self.corpus, method, self.start, problem=problem, leave_out=self.leave_out
            )
        if not named:
            given = _given(self.start, training.corpus, problem.program.declared, self.device)
        settings = self._settings(seed) | {"start": first if named else "given"}
        saved = None
        if self.checkpoint is not None:
            saving = self.checkpoint, self.checkpoint_seconds, group, training
            made_by = problem.provenance(training), given
            fixed = spec.settings | settings | {"hold": sorted(spec.held)}
            found = data.layout.first_topics if group.size == 1 else None
            saved = Checkpoints(*saving, fixed, *made_by, self.start is None, found and found())
            for name in ("backend", "estimator"):  # What was left to the method stays as it was.
                if getattr(method, name, "") is None:
                    setattr(method, name, saved.setting(name))
            problem.finish = saved.warm_up

        def gather(run: Run, outcome: Outcome, leave_out: bool) -> Fit:
            departures = method.departures() + _STARTS[settings["start"]]
            warm_up = spec.warm_ups.get(settings["start"])
            if warm_up and warm_up.departure and problem.starter:
                departures.append(warm_up.departure)
            if run.stopped:
                departures.append(f"stopped by the callback after {run.iteration} iterations")
            reached = outcome.values, training, run, settings, departures
            result = gathered(self.model, problem, *reached, leave_out=leave_out)
            result.notes += outcome.notes
            outcome.amend(result)
            if method.compiled and (method.name == "derived" or not problem.hand_written):
                result.notes += problem.program.graph.notes()
            if group.size > 1 and data.numbering():  # This rank's metadata has only some of them.
                result.settings["categories"] = data.numbering()
            return result

        def climb() -> tuple[Run, Outcome]:
            """The method's tables go when this returns, which makes room for gathering."""
            stepper = method.stepper(problem, given)
            settings.update(self._settings(seed))  # The method has now chosen what was left to it.
            label = f"{spec.name}, {method.label}" if self.shown and group.rank == 0 else None
            limits = method.max_iterations, method.tolerance
            plan = Plan(*limits, spec.fixed, spec.held, label, group, fresh=named)

            def so_far(run: Run) -> Fit:
                outcome = method.outcome(stepper, problem)
                values = {name: value.clone() for name, value in outcome.values.items()}
                # Only one of several ranks may be asking, and leaving out takes them all.
                leave_out = self.leave_out and group.size == 1
                return gather(run, outcome._replace(values=values), leave_out)

            if self.callback is not None:
                plan = replace(
                    plan, watch=watcher(self.callback, so_far, seed, isinstance(method, Gibbs))
                )
            with serial_blas():
                if saved is None:
                    return optimise(stepper, plan, started), method.outcome(stepper, problem)
                resumed, offer = saved.resume(stepper, settings), partial(saved.offer, stepper)
                settings["start"] = saved.identity["settings"]["start"]
                run = optimise(stepper, plan, started - saved.warmed_seconds, resumed, offer)
            return run, method.outcome(stepper, problem)

        return gather(*climb(), self.leave_out)

    def _settings(self, seed: int) -> dict[str, Any]:
        preset, group = "paper" if self.model.paper else None, self.group
        settings = {"method": self.method.name, "seed": seed, "preset": preset}
        settings |= {"device": self.device, **self.method.settings(), "label": self.method.label}
        settings |= {"rank": group.rank, "ranks": group.size} if group.size > 1 else {}
        return {name: value for name, value in settings.items() if value is not None}


def _given(
    start: Fit | Mapping[str, Any] | None, corpus: Corpus, names: Collection[str], device: str
) -> Values:
    """Of an earlier fit, which may be another model's, only the parameters that this one has."""
    if isinstance(start, Fit):
        if start.vocabulary != corpus.vocabulary:
            raise CitetopicsError("start is a fit with another vocabulary")
        same = start.ids == corpus.ids
        kept = start.params | {
            name: value
            for name, value in start.posterior.items()
            if same or value.shape[:1] != (len(start.posterior_ids),)
        }
        start = {name: value for name, value in kept.items() if name in names}
    try:
        return {
            name: torch.as_tensor(value, dtype=torch.float64, device=device).detach().clone()
            for name, value in (start or {}).items()
        }
    except (AttributeError, TypeError, ValueError):
        raise CitetopicsError(
            "start must be a name, a Fit, or a dictionary of arrays by name"
        ) from None
