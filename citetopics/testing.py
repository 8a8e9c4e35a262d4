"""`check_model`: test a model and guide before trusting their numbers."""

import math
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import pyro
import torch
from pyro import poutine
from pyro.distributions.util import scale_and_mask
from torch import Tensor

from citetopics.corpus.corpus import Corpus
from citetopics.data.entries import Values
from citetopics.data.trial import MADE_UP, trial_corpus
from citetopics.distributions import FLOOR
from citetopics.errors import CitetopicsError, first_line, one_of, whole_number
from citetopics.fitting.defining.model import Model
from citetopics.fitting.running.problem import Problem
from citetopics.fitting.running.state import State
from citetopics.fitting.using.posterior import Posterior
from citetopics.inference.cavi.ascent import Ascent
from citetopics.inference.compiled.engine import Engine
from citetopics.inference.compiled.schedules import BatchSchedule
from citetopics.inference.exact.ascent import Derived
from citetopics.inference.exact.bound import Bound, Choices
from citetopics.inference.exact.predictive import Predictor
from citetopics.inference.exact.program import Program
from citetopics.inference.graph.draws import Draw
from citetopics.inference.graph.families import with_log_softmax
from citetopics.inference.graph.growth import stands_apart
from citetopics.inference.graph.parameters import perturbed
from citetopics.inference.graph.statements import Term
from citetopics.inference.graph.structure import GRADIENT
from citetopics.inference.graph.tracing import (
    Latent,
    Parameters,
    Site,
    averaged,
    replay,
    trace,
    values_of,
    without_computed,
)
from citetopics.inference.svi.batches import batches
from citetopics.utils.isolation import isolated

__all__ = ["check_model"]

_STANDARD_ERRORS = 5.0
#: An error above this share of the bound would hide any fault.
_TOO_NOISY = 0.2
_SOFTMAX_DRAWS = 4096
_SWEEPS = 3
#: The nats by which one rare outcome of a discrete site may differ from the usual one.
_RARE_DRAW = 20.0
#: Torch clamps probabilities, and a model's constants may be in float32.
_ROUNDING = 1e-6


def check_model(
    model: Model,
    corpus: Corpus | None = None,
    *,
    updates: Mapping[str, Callable[[State], Tensor]] | None = None,
    draws: int = 200,
    seed: int = 0,
) -> str:
    """Raise `CitetopicsError` at the first fault; otherwise say what was checked, a line each.

    At random parameters, it checks that:

    - the model and guide agree in sites, plates, shapes and supports, with finite densities;
    - each site's term is within five standard errors of Pyro's sampled estimate;
    - the minibatches average to the whole corpus;
    - the predicted probabilities of a plate's values sum to one;
    - no derived update lowers the objective, if there is an exact bound;
    - the kernel agrees with autograd, in the bound and after an iteration;
    - each of `updates` equals the derived one or, where that has no closed form, raises the
      objective.

    Args:
        corpus: a small one. By default twelve made-up documents, with links and the metadata
            `label`, `authors`, `year` and `score`.
        updates: hand-written updates by parameter. Each takes a `State` and returns that
            parameter's next value. That of a point-estimated table must add `model.pseudo_count`.
        draws: for the sampled bound. Four times as many find a fault of half the size.
    """
    if not isinstance(model, Model):
        raise CitetopicsError(f"check_model takes a Model, not a {type(model).__name__}")
    draws, seed = whole_number("draws", draws, 20), whole_number("seed", seed, 0)
    with isolated(seed), pyro.get_param_store().scope():
        spec = model.specification()
        data, training = spec.prepare(trial_corpus() if corpus is None else corpus, seed)
        try:
            problem = Problem(spec, data)
            problem.check()
        except CitetopicsError as error:
            if corpus is None:
                error.args = (f"{error}{MADE_UP}",)
            raise
        program = problem.program
        problem.check_elements()
        refusal, values = program.refusal, perturbed(program.declared)
        has_theta = Posterior(program, values).theta().family != "none"
        if program.story.averaged:  # Pyro's draws are the model's only if each token has its own.
            tokens = spec.program(program.data.by_token())
        with torch.no_grad(), pyro.validation_enabled(False):
            lines = [
                "sites: the model's and the guide's match in plates, shapes and supports",
                _against_pyro(tokens, perturbed(tokens.declared), draws)
                if program.story.averaged
                else _against_pyro(program, values, draws),
                _minibatches(program, values),
                _predictions(program, values),
                *["proportions: the model names none"] * (not has_theta),
            ]
        if refusal and updates:
            raise refusal
        if refusal:
            return "\n".join([*lines, f"not checked: the exact bound and updates, as {refusal}"])
        derived = Derived(program)
        state = State(model, problem, training, derived, values)
        lines += [_never_falls(state), *(f"  {line}" for line in derived.describe())]
        lines.append(_compiled(problem, values))
        return "\n".join(lines + ([_hand_written(state, derived, updates)] if updates else []))


def _compiled(problem: Problem, values: Values) -> str:
    """One iteration by the kernels, and one by autograd alone."""
    if why := problem.not_compiled():
        return f"kernel: not used, since {why}"
    program, graph = problem.program, problem.program.graph
    # A line search may go either way on a rounding error, so only closed forms are compared.
    still = frozenset(
        n for n, block in graph.blocks.items() if block.form == GRADIENT or block.damped
    )
    engine, derived = Engine(program, values, "float64"), Derived(program)
    held, held_by_hand = engine.evaluate(held=True).objective, derived.score(values).objective
    found = [(held, held_by_hand)]
    if not still & graph.local.keys():
        steppers = BatchSchedule(engine, True, 1), Ascent(derived, values)
        for stepper in steppers:
            stepper.frozen = still
            stepper.step(1)
        found.append((steppers[0].score().objective, steppers[1].score().objective))
    for ours, theirs in found:
        if not math.isclose(ours, theirs, rel_tol=1e-8, abs_tol=1e-6):
            raise CitetopicsError(
                f"the kernel gives an objective of {ours:.4f} where autograd gives {theirs:.4f}: "
                'fit with backend="torch"'
            )
    others = "".join(f"; not {plate}, since {why}" for plate, why in graph.opaque.items())
    return f"kernel: agrees with autograd, and runs {', '.join(graph.compiled)}{others}"


class _WithoutGap(Choices):
    """The exact bound, with E[log softmax] averaged over many draws and not bounded by zeta."""

    def stand_in(self, site: Site) -> Latent:
        def log_softmax(loc: Tensor, variance: Tensor) -> Tensor:
            noise = torch.randn(_SOFTMAX_DRAWS // 2, *loc.shape) * variance.sqrt()
            return (loc + torch.cat([noise, -noise])).log_softmax(-1).mean(0)

        draw = super().stand_in(site)
        if isinstance(draw, Draw) and draw.known.log_softmax:
            return with_log_softmax(draw, log_softmax)
        return draw


def _against_pyro(program: Program, values: Values, draws: int) -> str:
    """Site by site, which is sharper than the total and names the culprit."""
    arguments = (program.few_pairs,)

    def ours() -> dict[Term, float]:
        guide = trace(program.guide, arguments, _WithoutGap(program.estimator))
        bound = Bound.joining(
            replay(program.model, arguments, values_of(guide), partial(averaged, exact=True)), guide
        )
        return {key: bound.term(key).sum().item() for key in bound.sites}

    def pyros() -> dict[Term, float]:
        """The terms that `Trace_ELBO` adds up."""
        guide = poutine.trace(program.guide).get_trace(*arguments)
        model = poutine.trace(poutine.replay(without_computed(program.model), guide))
        model = model.get_trace(*arguments)
        terms: dict[Term, float] = {}
        for role, sign, run in (("model", 1, model), ("guide", -1, guide)):
            run.compute_log_prob()
            sites = (site for site in run.nodes.values() if site["type"] == "sample")
            for site in sites:  # The guide may still draw a cell of a table that holds a zero.
                logs = site["unscaled_log_prob"].nan_to_num(np.nan, np.inf, np.log(FLOOR))
                total = scale_and_mask(logs, site["scale"], site["mask"]).sum()
                terms[role, site["name"]] = sign * total.item()
        return terms

    with Parameters(values):
        runs = (
            [ours() for _ in range(draws if program.refusal else 1)],
            [pyros() for _ in range(draws)],
        )
    for key in runs[0][0]:
        got, want = (np.array([terms.get(key, 0.0) for terms in run]) for run in runs)
        error = np.sqrt(got.var() / len(got) + want.var() / len(want))
        if len(want) - np.unique(want, return_counts=True)[1].max() < _STANDARD_ERRORS:
            error += _RARE_DRAW / len(want)  # The spread is in outcomes that were hardly drawn.
        rounding = _ROUNDING * (1 + abs(got.mean()))
        if not abs(got.mean() - want.mean()) <= _STANDARD_ERRORS * error + rounding:
            raise CitetopicsError(
                f"site {key[1]!r} in the {key[0]} gives {got.mean():.3f} nats to the "
                f"{program.estimator} bound, but {want.mean():.3f} ± {error:.3f} to Pyro's sampled "
                "one: write it with plain distributions, and lookups in their draws"
            )
    totals = np.array([sum(terms.values()) for terms in runs[1]])
    total = np.mean([sum(terms.values()) for terms in runs[0]])
    noise = totals.std() / draws**0.5
    verdict = (
        "agrees site by site" if noise < _TOO_NOISY * abs(totals.mean()) else "cannot be compared"
    )
    line = (
        f"bound: {total:,.1f} ({program.estimator}) {verdict} with Pyro's sampled "
        f"{totals.mean():,.1f} ± {noise:,.1f}"
    )
    gap = (
        0.0 if program.refusal else total - program.bound(values, program.few_pairs).total().item()
    )
    if gap < -1e-8 * abs(total):
        raise CitetopicsError(f"the exact bound is {-gap:.3g} nats above the sum of its sites")
    return line + f", before a softmax gap of {gap:,.1f}" * bool(gap > 1e-8 * abs(total))


def _minibatches(program: Program, values: Values) -> str:
    """At one draw of every site, the batches must average to the whole with no noise at all."""
    if program.story.averaged:
        return "minibatches: SVI takes none, since the model averages over whole documents"
    whole = program.bound(values, None, "sampled")
    if stands_apart(program.story) and any(layers.seen for layers in program.layers.values()):
        return "minibatches: not checked, since batch norm takes each one's own statistics"
    size = -(-program.data.num_documents // 3)
    batched = batches(program.data, program.story.plates, size, program.story)
    average = dict.fromkeys(whole.sites, 0.0)
    for data, rows in batched:
        rows = {plate: part if len(part) else part.new_zeros(1) for plate, part in rows.items()}
        own = {n: values[n][rows[plate]] for n, plate in program.local.items() if plate in rows}
        latents = dict(whole.latents)
        for name, value in whole.latents.items():
            if (site := whole.sites["guide", name]).plate in rows:
                latents[name] = value.index_select(-1 - len(site.fn.event_shape), rows[site.plate])
        try:
            with Parameters(values | own):
                sites = [replay(f, (data,), latents) for f in (program.model, program.guide)]
            part = Bound.joining(*sites)
            for key in average:
                average[key] += part.term(key).sum().item() / len(batched)
        except (RuntimeError, IndexError, ValueError) as error:
            raise CitetopicsError(
                f"a minibatch fails ({first_line(error)}): size and index a plate's sites by the "
                "entries that data.plate yields"
            ) from error
    for key, got in average.items():
        want = whole.term(key).sum().item()
        if not np.isclose(got, want, rtol=1e-8):
            raise CitetopicsError(
                f"minibatches are biased at site {key[1]!r} in the {key[0]}, {got:.3f} against "
                f"{want:.3f} nats: a batch has some of a plate's elements, with more "
                "weight, so take totals from data.words and data.links"
            )
    return f"minibatches: {len(batched)} average to the whole bound"


def _predictions(program: Program, values: Values) -> str:
    """Perplexity and link scores mean nothing unless a plate's values have total probability 1."""
    plates = sorted(program.story.generated - {"documents", "pairs", "cited_words"})
    predictor, last = Predictor(program, values), torch.tensor([program.data.num_documents - 1])
    for plate in plates:
        every = torch.arange(program.data.entries(plate).num_values)
        total = predictor.matrix(plate, last, every).sum().item()
        if not abs(total - 1) < (1e-6 if program.sums_out(plate) else 0.1):
            raise CitetopicsError(
                f"the values of plate {plate!r} have a total probability of {total:.4f}: observe "
                "each value from a table with num_values columns"
            )
    return f"predictions: probabilities sum to one over {', '.join(plates) or 'no plate'}"


def _never_falls(state: State) -> str:
    for name in state.names * _SWEEPS:
        state = _uphill(state, state.update(name), f"the derived update of {name!r}")
    return f"objective: never fell in {_SWEEPS} sweeps of the derived updates"


def _uphill(before: State, after: State, what: str) -> State:
    old, new = before.objective(), after.objective()
    if not new >= old - 1e-9 * abs(old):
        raise CitetopicsError(
            f"{what} lowers the objective from {old:.4f} to {new:.4f}: "
            "if the model detaches or rounds that parameter, do not"
        )
    return after


def _hand_written(state: State, derived: Derived, updates: Mapping[str, Callable]) -> str:
    for name in updates:
        one_of("parameter", name, state.names)
    inexact = [
        name
        for name in updates
        if derived.blocks[name].form == GRADIENT or derived.blocks[name].damped
    ]
    for name in state.names * _SWEEPS:
        moved = state.update(name)
        if name in updates:
            what = f"the hand-written update of {name!r}"
            got, want = torch.as_tensor(updates[name](state), dtype=torch.float64), moved[name]
            if got.shape != want.shape:
                raise CitetopicsError(
                    f"{what} has shape {tuple(got.shape)}, not {tuple(want.shape)}"
                )
            if name in inexact:  # There is no one right answer to hold it to.
                _uphill(state, state.with_value(name, got), what)
            elif not torch.allclose(got, want, rtol=1e-6, atol=1e-9):
                raise CitetopicsError(
                    f"{what} differs from the derived one by up to {(got - want).abs().max():.3g}"
                )
        state = moved
    equal = ", ".join(name for name in updates if name not in inexact) or "none"
    uphill = f"; {', '.join(inexact)} have no closed form, and go uphill" * bool(inexact)
    return f"hand-written updates: {equal} equal the derived ones{uphill}"
