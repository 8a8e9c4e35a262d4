"""Start a fit's chains, and give the `Fit` what only a sampler has."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache, partial, reduce

import numpy as np

from citetopics.data.entries import Values
from citetopics.data.start import started
from citetopics.fitting.running.problem import Problem
from citetopics.fitting.running.stability import matches
from citetopics.fitting.using.computed import computed_draws
from citetopics.fitting.using.result import Fit
from citetopics.inference.exact.program import Program
from citetopics.inference.gibbs import diagnostics
from citetopics.inference.gibbs.pooling import Pooled
from citetopics.inference.gibbs.priors import pseudo_count_of
from citetopics.inference.gibbs.sampler import Sampler
from citetopics.inference.graph.expressions import DRAW, PARAMETER
from citetopics.inference.theta import Theta

#: Chains have found different topics if a topic's means share less of their probability.
_LEAST_STABILITY = 0.8
DISAGREEMENT = "the chains disagree"


def chain_starts(problem: Problem, given: Values, chains: int) -> Iterator[Values]:
    """Those of the seeds that follow the problem's own."""
    spec, data, in_kernel = problem.spec, problem.data, problem.program.graph.in_kernel
    yield problem.start(given, in_kernel)[0]
    for seed in range(data.seed + 1, data.seed + chains):
        layout = started(data.layout, data.layout.start, spec.num_topics, seed)
        if data.layout.first_topics and layout.first_topics:
            own = partial(_in_the_order_of, data.layout.first_topics, layout.first_topics)
            layout = replace(layout, first_topics=cache(own))
        yield Problem(spec, spec.data_on(layout, seed)).start(given, in_kernel)[0]


def _in_the_order_of(reference: Callable, topics: Callable) -> np.ndarray:
    """A story whose priors tell its topics apart cannot be relabelled later."""
    return topics()[matches(reference(), topics())[0]]


def as_sampled(fit: Fit, sampler: Sampler, pooled: Pooled, problem: Problem) -> None:
    """`fit` has been gathered from the pooled values, as if they were a guide's."""
    fit.sample, means = pooled.sample, pooled.values
    fit.history = fit.history.drop(columns="elbo").rename(columns={"objective": "log_joint"})
    fit.notes += sampler.describe(means)
    fit.departures = [line for line in fit.departures if not _is_variational(line)]
    for name in sampler.smoothed[:1] if "beta" not in sampler.smoothed else ["beta"]:
        fit.settings["pseudo_count"] = means[pseudo_count_of(name)].item()
    if fit.settings["pseudo_count"] == "auto":
        fit.settings["pseudo_count"] = problem.program.priors.pseudo_count
    _computed_means(fit, pooled, problem)
    if (
        fit.has_topics
        and len(pooled.by_chain) > 1
        and np.shape(pooled.by_chain[0].get("beta", 0)) == fit.params["beta"].shape
    ):
        topics = [own["beta"] / own["beta"].sum(1, keepdims=True) for own in pooled.by_chain]
        shared = [np.minimum(a, b).sum(1) for n, a in enumerate(topics) for b in topics[:n]]
        fit.settings["stability"] = np.mean(shared, 0).tolist()
    _judge(fit, sampler, pooled)


def _is_variational(departure: str) -> bool:
    return departure.startswith("pseudo-count") or departure.endswith("until the topics separate")


def _computed_means(fit: Fit, pooled: Pooled, problem: Problem) -> None:
    """A product of tables has another mean than the product of their means, so such a quantity's
    is taken over the kept states. A linear one's is exact already."""
    sample, program = pooled.sample, problem.program
    if sample.theta and sample.theta_as == "softmax":
        shares = np.mean([own[sample.theta] for own in pooled.by_chain], 0)
        fit.theta = Theta("point", [shares])
    for name in (name for name in ("theta", "beta", "omega") if name in program.story.computed):
        sources = program.story.computed[name].reads(DRAW, PARAMETER) & set(sample.names)
        if not sources or (name == "theta" and sample.theta):
            continue
        mean = _mean_unless_linear(program, pooled, name, sorted(sources))
        if mean is None:
            continue
        if name == "theta":
            fit.theta = Theta("point", [mean])
        else:
            fit.params[name] = mean


def _mean_unless_linear(
    program: Program, pooled: Pooled, name: str, sources: list[str]
) -> np.ndarray | None:
    def at(states: Iterable[dict[str, np.ndarray]]) -> Iterator[np.ndarray]:
        return computed_draws(program, pooled.values, name, states)

    def is_linear_in(source: str) -> bool:
        other = np.roll(state[source], 1, -1)
        ends = (state | {source: x} for x in (state[source], other, (state[source] + other) / 2))
        first, second, middle = at(ends)
        return np.allclose((first + second) / 2, middle, 0, 1e-12)

    sample = pooled.sample
    state = next(sample.together(sources))
    is_linear = not sample.sites.keys() & sources and all(map(is_linear_in, sources))
    if is_linear and len(sources) == 1:
        return None
    return reduce(np.add, at(sample.together(sources, means=is_linear))) / sample.log_joint.size


def _judge(fit: Fit, sampler: Sampler, pooled: Pooled) -> None:
    chains, draws = pooled.sample.log_joint.shape
    if sampler.done <= sampler.sweeps // 2:
        fit.notes.append(
            f"stopped during the warm-up: the means are of sweeps {sampler.averaged_from:,} to "
            f"{sampler.done:,}, and each chain's one draw is its last state"
        )
        return
    fit.notes.append(
        f"the means are of sweeps {sampler.averaged_from:,} to {sampler.done:,}, with {draws:,} "
        f"draw{'s' * (draws > 1)} kept of {'each chain' if chains > 1 else 'the one chain'}"
    )
    if draws < diagnostics.LEAST_DRAWS * (1 if chains > 1 else 2):
        return
    faults, stability = [], fit.settings.get("stability", [1.0])
    if found := diagnostics.disagreement(diagnostics.monitored(pooled.sample)):
        faults.append(
            f"R-hat is {found[1]:.2f} for the {found[0].replace('log_joint', 'log joint')}"
        )
    if min(stability) < _LEAST_STABILITY:
        topic = np.argmin(stability)
        faults.append(f"they share only {min(stability):.0%} of the probability of topic {topic}")
    fit.converged = not faults
    if faults and chains > 1:
        fit.notes.append(
            f"{DISAGREEMENT}, since {' and '.join(faults)}. Topic models have many modes, and the "
            "means blend those that the chains found: see fit.diagnostics() and the stability in "
            "fit.topic_weights(), then run more sweeps or read one chain with starts=1"
        )
    elif faults:
        fit.notes.append(f"the chain still drifts: between the quarters of its draws, {faults[0]}")
