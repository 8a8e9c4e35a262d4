"""`fit`: choose a method's stepper, run the loop, and gather the result."""

import os
import sys
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyro
import torch

from citetopics.catalogue.built_in import BuiltIn
from citetopics.checkpoints import Checkpoints
from citetopics.corpus.corpus import Corpus
from citetopics.errors import CitetopicsError, positive_number, warn, whole_number
from citetopics.evaluation.completion import completion_terms
from citetopics.evaluation.stability import stability
from citetopics.inference.ascent import Ascent, PaperAscent
from citetopics.inference.compiled.batch import CompiledAscent
from citetopics.inference.compiled.engine import Engine
from citetopics.inference.compiled.online import Stepwise
from citetopics.inference.derived import Derived
from citetopics.inference.entries import Values
from citetopics.inference.exact.checks import verify
from citetopics.inference.isolation import isolated, limited
from citetopics.inference.loop import Plan, Stepper, climb
from citetopics.inference.program import Program
from citetopics.inference.svi import LEARNING_RATES, Stochastic
from citetopics.inference.team import Ranks, Team
from citetopics.model import Model
from citetopics.options import Options
from citetopics.result import Fit

#: A setting is chosen by completing documents from these shares of their words.
_CHOOSING_SHARES = (0.1, 0.5)


def fit(
    model: Model,
    corpus: Corpus,
    method: str | None = None,
    *,
    seed: int = 0,
    preset: str | None = None,
    start: Fit | Mapping[str, Any] | None = None,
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
    batch_size: int | None = None,
    threads: int | None = None,
    device: str = "cpu",
    distributed: bool = False,
    checkpoint: str | os.PathLike | None = None,
    checkpoint_seconds: float = 60.0,
    progress: bool | None = None,
) -> Fit:
    """Fit a model to a corpus. docs/fitting.md gives each method's defaults.

    Ctrl-C ends the fit after the current iteration and returns it, marked `interrupted`.

    Args:
        method: "cavi", "svi", "online" or "derived". By default "cavi" for a built-in model and
            "derived" for your own.
        seed: sets the start, which is the same for every method.
        preset: "paper" for the printed updates in the printed order, section 4.3's stopping rules,
            a random start, no priors on point estimates and plain torch.
        start: parameters by name, or an earlier fit, to start from instead.
        starts: fit from so many seeds in turn and keep the highest objective. `topic_weights`
            then tells how stable each topic is.
        max_iterations: the most passes over the corpus.
        tolerance: stop when the objective's relative gain falls below this; 0 never stops early.
        schedule: "sweep", with `inner_sweeps` of the E-step for each M-step, or "paper".
        backend: "compiled" or "torch", for cavi.
        dtype: "float64" or "float32", for the compiled kernels' tables.
        estimator: for SVI, "exact" (`ExactELBO`), "stock" (`TraceEnum_ELBO`) or "sampled"
            (`TraceGraph_ELBO`). By default the first that is right for the model.
        hybrid: for SVI, set phi and its kin to their optimum and not by gradient steps.
        learning_rate: Adam's, at first.
        batch_size: documents in a minibatch, for SVI and online.
        threads: for the kernels, torch and BLAS together. By default, as many as torch has.
        device: "cpu" or "cuda".
        distributed: under `torchrun`, the corpus is this rank's `Corpus.shard`. Every rank gets
            the same point estimates, and the posterior of its own documents.
        checkpoint: a file to save the run to every `checkpoint_seconds`, and to resume it from.
        progress: show a bar. By default, only on a terminal.
    """
    started = time.perf_counter()
    if not isinstance(model, Model):
        raise CitetopicsError(f"the model must be a Model, such as LDA(10), not {model!r}")
    model, built_in = model._under(preset), isinstance(model, BuiltIn)
    method = ("cavi" if built_in else "derived") if method is None else method
    if method in ("cavi", "online") and not built_in:
        raise CitetopicsError(f'{method} needs hand-written updates: use "derived" or "svi"')
    options = Options.resolve(
        method,
        seed,
        preset,
        device,
        isinstance(model, BuiltIn) and model._has_kernels,
        max_iterations=max_iterations,
        tolerance=tolerance,
        schedule=schedule,
        inner_sweeps=inner_sweeps,
        backend=backend,
        dtype=dtype,
        estimator=estimator,
        hybrid=hybrid or None,
        learning_rate=learning_rate,
        batch_size=batch_size,
    )
    shown = bool(sys.stderr and sys.stderr.isatty()) if progress is None else progress
    threads = None if threads is None else whole_number("threads", threads)
    starts, team = whole_number("starts", starts), Team()
    seconds = positive_number("checkpoint_seconds", checkpoint_seconds, or_zero=True)
    if checkpoint is not None and starts > 1:
        raise CitetopicsError("a checkpoint holds one start: fit each seed with a path of its own")
    if distributed:
        if not options.compiled or model._candidates():
            raise CitetopicsError(
                'distributed needs compiled cavi or online, and no "auto" setting'
            )
        team = Ranks()
    with limited(threads), isolated(options.seed), pyro.get_param_store().scope():
        job = _Job(
            _chosen(model, corpus, options, shown), corpus, start, team, checkpoint, seconds, shown
        )
        result = _best_of(starts, job, options, started)
    if result.interrupted:
        done = result.history.iteration.iloc[-1]
        warn(f"interrupted: this is the fit so far, after {done} iterations")
    return result


def _best_of(starts: int, job: "_Job", options: Options, started: float) -> Fit:
    best = latest = job.run(options, started)
    topics = []
    for number in range(1, starts):
        if latest.interrupted:
            break
        latest = job.run(replace(options, seed=options.seed + number), time.perf_counter())
        better = latest.history.objective.iloc[-1] > best.history.objective.iloc[-1]
        best, other = (latest, best) if better else (best, latest)
        if "beta" in other.params and not other.interrupted:
            topics.append(other.params["beta"])
    best.interrupted = latest.interrupted
    if starts > 1:
        best.settings["starts"] = starts
        best.departures.append(f"the best of {starts} starts")
    if topics:
        best.settings["stability"] = stability(best.params["beta"], topics).tolist()
    return best


@dataclass(frozen=True)
class _Job:
    """All of a fit but its options, which change from one start to the next."""

    model: Model
    corpus: Corpus
    start: Any
    team: Team
    checkpoint: str | os.PathLike | None
    checkpoint_seconds: float
    shown: bool

    def run(self, options: Options, started: float) -> Fit:
        model, team = self.model, self.team
        data, training = model._prepare(self.corpus, options.seed, options.device, team)
        program = model._program(data)
        model._check(program)
        notes, given = model._notes(program), {}
        if self.start is not None:
            given = _given(self.start, training.corpus, model._parameters(program), options.device)
        stepper = _stepper(model, program, options, given)
        if isinstance(derived := getattr(stepper, "updates", None), Derived):
            notes += derived.describe()
        label = f"{model.name}, {options.label}" if self.shown and team.rank == 0 else None
        limits = options.max_iterations, options.tolerance
        plan = Plan(*limits, model._fixed, model._held, label, team, fresh=self.start is None)
        settings = options.settings() | (
            {"rank": team.rank, "ranks": team.size} if team.size > 1 else {}
        )
        if self.checkpoint is None:
            run = climb(stepper, plan, started)
        else:
            identity = {"model": model.name} | model._settings() | settings
            saved = Checkpoints(
                self.checkpoint, self.checkpoint_seconds, stepper, team, training, identity
            )
            run = climb(stepper, plan, started, saved.resume(), saved.offer)
        posterior = model._posterior(program, stepper.values())
        departures = options.departures()
        if self.start is not None:
            departures.append("a start given by the caller")
        elif model._OWN_START and not options.preset:
            departures.append(model._OWN_START)
        return Fit._of(model, posterior, training, run, settings, departures, notes)


def _stepper(model: Model, program: Program, options: Options, given: Values) -> Stepper:
    if options.compiled:
        assert isinstance(model, BuiltIn)
        values, at_random = model._lean_start(program.data, given)
        priors, threads = model._priors(program.data), torch.get_num_threads()
        engine = Engine(program.data, priors, values, options.dtype, threads)
        if options.method == "cavi":
            return CompiledAscent(engine, options.inner_sweeps, at_random)
        online = Stepwise(engine, options.inner_sweeps, options.batch_size, at_random)
        options.batch_size = online.batch_size
        return online
    if options.method == "svi":
        return _stochastic(model, program, options, model._start(program, given))
    updates = Derived(program) if options.method == "derived" else model._updates(program)
    if options.schedule == "paper":
        return PaperAscent(updates, model._start(program, given))
    return Ascent(updates, model._start(program, given), options.inner_sweeps)


def _stochastic(model: Model, program: Program, options: Options, values: Values) -> Stepper:
    built_in = isinstance(model, BuiltIn)
    options.estimator = options.estimator or ("exact" if built_in else program.estimator)
    options.learning_rate = options.learning_rate or LEARNING_RATES[options.estimator]
    if not built_in and program.refusal:  # Refuse an estimator that would be wrong for the model.
        verify(program.model, program.guide, (program.probe,), options.estimator)
    updates = model._updates(program) if built_in or options.hybrid else None
    return Stochastic(
        program,
        values,
        updates.score if updates else program.score,
        options.estimator,
        options.learning_rate,
        options.batch_size,
        updates if options.hybrid else None,
    )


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
            if same or len(value) != len(start.posterior_ids)
        }
        start = {name: value for name, value in kept.items() if name in names}
    try:
        return {
            name: torch.as_tensor(value, dtype=torch.float64, device=device).detach().clone()
            for name, value in (start or {}).items()
        }
    except (AttributeError, TypeError, ValueError):
        raise CitetopicsError("start must be a Fit, or a dictionary of arrays by name") from None


def _chosen(model: Model, corpus: Corpus, options: Options, shown: bool) -> Model:
    """Settle an "auto" setting on a fifth of the training documents, by coordinate ascent."""
    candidates = model._candidates()
    if not candidates:
        return model
    train, validation = Corpus(corpus.counts).split(options.seed, test_share=0.2)
    scores = []
    for candidate in candidates:
        method = "online" if options.method == "online" else "cavi"
        trial = fit(candidate, train, method, seed=options.seed, tolerance=1e-5, progress=shown)
        if trial.interrupted:
            raise KeyboardInterrupt
        terms = [completion_terms(trial, validation, share, 0) for share in _CHOOSING_SHARES]
        scores.append(sum(logs.sum() / max(tokens.sum(), 1) for logs, tokens in terms))
    return candidates[int(np.argmax(scores))]._under(options.preset)
