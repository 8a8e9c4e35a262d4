"""Whether a model's hand-written updates are still those of its Pyro program.

People edit `models/` and `guides/`. So before the hand-written path runs, it is compared with the
program on a tiny corpus at random parameters, once for each version of the source.
"""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch.distributions import transform_to

from citetopics.data import Data
from citetopics.data.entries import Values
from citetopics.data.trial import trial_corpus
from citetopics.errors import first_line
from citetopics.fitting.specification import Specification
from citetopics.inference.cavi.base import HandWritten
from citetopics.inference.exact.program import Program
from citetopics.inference.graph.parameters import perturbed
from citetopics.inference.graph.roles import terms_of
from citetopics.utils.isolation import isolated

_MOST_TOPICS = 64


class Disagreement(NamedTuple):
    cause: str
    #: Whether both have the same parameters and starts, so that one's start suits the other.
    same_parameters: bool


_KNOWN: dict[Hashable, Disagreement | None] = {}


def disagreement(spec: Specification) -> Disagreement | None:
    if spec.record.updates is None:
        return None
    # Every prior is switched on, and an alpha that is estimated starts well within its range.
    size = min(max(spec.num_topics, 2), _MOST_TOPICS)
    alpha = np.resize(spec.alpha, size) if np.ndim(spec.alpha) else np.array(spec.alpha)
    alpha = np.full_like(alpha, 0.37) if spec.estimate_alpha else alpha
    trial = replace(spec, num_topics=size, alpha=alpha.tolist())
    trial = replace(trial, pseudo_count=0.29, shrinkage=lambda data: 3.0, bipartite=None)
    key = spec.source, spec.record.updates, size, alpha.tobytes(), spec.estimate_alpha
    if spec.source is None or key not in _KNOWN:
        with isolated():
            _KNOWN[key] = _compare(trial)
    return _KNOWN[key]


def _compare(spec: Specification) -> Disagreement | None:
    corpus, same_parameters = trial_corpus(), False
    corpus.counts.data[0] = 1000
    corpus.counts.data[slice(*corpus.counts.indptr[5:7])] = 0
    corpus.counts.eliminate_zeros()
    data = spec.prepare(corpus, 0)[0]
    assert spec.record.updates is not None
    updates = spec.record.updates(data, spec.priors(data))
    try:
        program = Program(spec.model, spec.guide, spec.priors(data), data)
        cause = next(_parameter_faults(program, updates), None)
        if same_parameters := cause is None:
            cause = next(_objective_faults(program, updates, data), None)
    except Exception as error:  # Fitting the program itself will then say what is wrong with it.
        cause = f"they cannot be compared ({first_line(error)})"
    return None if cause is None else Disagreement(cause, same_parameters)


def _parameter_faults(program: Program, updates: HandWritten) -> Iterator[str]:
    starts = updates.start()
    for name in sorted(starts.keys() ^ program.declared.keys()):
        yield f"only one of them has the parameter {name!r}"
    for name, declared in program.declared.items():
        start = starts[name]()
        if start.shape != declared.start.shape or not torch.allclose(start, declared.start, 1e-12):
            yield f"the parameter {name!r} starts elsewhere"


def _objective_faults(program: Program, updates: HandWritten, data: Data) -> Iterator[str]:
    values = perturbed(program.declared)
    bound, by_hand = program.bound(values), updates.terms(values)
    noise, unequal = 1e-9 * (1 + data.alpha.sum().item()), []
    names = terms_of(program.story)
    for term in sorted(by_hand.keys() | set(names.values())):
        keys = [key for key in bound.sites if names[key[1]] == term]
        got = sum(bound.term(key).sum().item() for key in keys)
        want = by_hand[term].sum().item() if term in by_hand else 0.0
        if not abs(got - want) <= 1e-9 * abs(want) + noise:
            sites = ", ".join(dict.fromkeys(repr(name) for _, name in keys)) or "no site"
            unequal.append(f"{term} term ({sites}) is {got:.6g} and not {want:.6g}")
    if unequal:
        yield f"on a trial corpus the program's {', and its '.join(unequal)}"
    for name, slope in _slopes(program, values, values, with_priors=False).items():
        if not slope > 0:
            yield f"the program gives the parameter {name!r} no gradient"
    values = updates.apply(updates.local + updates.shared, values)
    for name, declared in program.declared.items():
        if not declared.allows(values[name]):
            yield f"the update of {name!r} breaks its constraint"
    for name, slope in _slopes(program, values, updates.shared, with_priors=True).items():
        if not slope < 1e3 * noise:
            yield f"the update of {name!r} is not its optimum under the program and its PRIORS"


def _slopes(
    program: Program, values: Values, names: Iterable[str], with_priors: bool
) -> dict[str, float]:
    """The steepest gradient of each of these parameters, unconstrained."""
    raw = {n: program.declared[n].unconstrained(values[n]).clone().requires_grad_() for n in names}
    with torch.enable_grad():
        values = values | {n: transform_to(program.declared[n].constraint)(raw[n]) for n in raw}
        objective = program.bound(values).total() + with_priors * program.log_prior(values)
        slopes = torch.autograd.grad(objective, list(raw.values()), materialize_grads=True)
    return {name: slope.abs().max().item() for name, slope in zip(raw, slopes, strict=True)}
