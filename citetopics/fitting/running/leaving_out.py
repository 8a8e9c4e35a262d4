"""A fit's `proportions`: each document inferred again, with its own counts left out."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from citetopics.data.entries import Values
from citetopics.data.layout import Layout
from citetopics.data.training import Training
from citetopics.fitting.running.problem import Problem
from citetopics.fitting.using.posterior import Posterior
from citetopics.fitting.using.result import Fit
from citetopics.inference.compiled.engine import Engine
from citetopics.inference.compiled.left_out import Fold, infer_left_out
from citetopics.inference.exact.program import Program
from citetopics.inference.graph.expressions import DRAW, PARAMETER
from citetopics.inference.graph.roles import proportions_of
from citetopics.inference.graph.structure import COMPUTED, LOCAL, Graph
from citetopics.utils.processes import ProcessGroup

#: More folds cost more, and leave in more of the neighbours that a document was fitted with.
_FOLDS = 5
#: Documents that share their proportions' tables go through the folds so many times, unless the
#: fit itself was very short.
_ROUNDS, _ROUNDS_AN_ITERATION = 25, 2


class CannotLeaveOut(Exception):
    """Why a model's proportions stay those of its bound."""


def leave_documents_out(fit: Fit, problem: Problem, values: Values) -> None:
    """Give the fit its `left_out`, or a note on why it has none."""
    try:
        fit.left_out = _proportions(problem, values, fit)
    except CannotLeaveOut as reason:
        fit.notes.append(
            f"proportions are the bound's E[theta], since {reason}: on a small corpus they may "
            "overstate each document's main topic"
        )
    if fit.left_out is not None:
        fit.departures.append("proportions with each document's own counts left out of the topics")


def _proportions(problem: Problem, values: Values, fit: Fit) -> np.ndarray | None:
    """Documents x topics, or None if the documents have taught the topics nothing."""
    if problem.program.refusal:
        raise CannotLeaveOut("its bound has no closed form")
    if not (taught := _taught(problem.program.graph, problem.spec.fixed)):
        return None
    posterior, seen = _inferred(problem, values, fit, taught)
    found, rows = posterior.theta().mean(), posterior.data.layout.rows
    if len(found) == len(fit.ids) and seen.all():
        return found
    # Of a document with nothing to go by, the fit may know more: who cites it, for example.
    proportions = fit.by_document(fit.theta.mean(), fit.cited_proportions)
    proportions[rows[seen]] = found[seen]
    return proportions


def _inferred(
    problem: Problem, values: Values, fit: Fit, taught: list[str]
) -> tuple[Posterior, np.ndarray]:
    """With whether each of its documents has a word, a link or any other element."""
    fitted, inferred = _programs(problem, fit)
    mixing, layout = _mixing(inferred.graph, taught), fitted.data.layout
    parts = layout.rows, layout.cited_rows, inferred.data.layout.rows
    fold = _deal(fit.training, layout.group)
    folds = [Fold(*(np.flatnonzero(fold[rows] == n) for rows in parts)) for n in range(_FOLDS)]

    local, dtype = problem.program.local, fit.settings.get("dtype", "float64")
    shared = {name: x.detach().cpu() for name, x in values.items() if name not in local}
    own = {name: x.detach().cpu() for name, x in values.items() if local.get(name) == "documents"}
    again = Engine(inferred, inferred.start() | shared, dtype)
    counter = Engine(fitted, fitted.start() | shared | own, dtype)
    rounds = min(_ROUNDS, _ROUNDS_AN_ITERATION * fit.history.iteration.iloc[-1])
    reached = infer_left_out(counter, again, folds, taught, mixing, problem.spec.fixed, rounds)
    elements = sum(np.diff(part.firsts) for part in again.sweeps.citing)
    return Posterior(again.program, inferred.start() | shared | reached), np.asarray(elements) > 0


def _programs(problem: Problem, fit: Fit) -> tuple[Program, Program]:
    """The story on the documents as they were fitted, and as they are to be inferred."""
    layout, fitted = problem.data.layout, problem.program
    if "pairs" in fitted.story.plates:  # A document's absent pairs would outweigh its words.
        unlinked = sparse.csr_array(layout.links.shape, dtype=np.int32)
        nobody, hidden = np.zeros_like(layout.citing), frozenset({"links", "pairs"})
        layout = replace(layout, links=unlinked, citing=nobody, hidden=hidden)
    if layout is not problem.data.layout or problem.data.device != "cpu":
        fitted = _read_on(layout, problem, fit.settings)
    if not len(layout.cited_rows):
        return fitted, fitted
    rows, targets = np.arange(len(fit.ids)), fit.training.targets  # Now each gets a theta.
    layout = replace(layout, rows=rows, cited_rows=rows[:0], target_documents=targets)
    return fitted, _read_on(layout, problem, fit.settings)


def _read_on(layout: Layout, problem: Problem, settings: dict[str, Any]) -> Program:
    data = problem.spec.data_on(replace(layout, first_topics=None), problem.data.seed)
    data.warns, data.scales = False, settings.get("scales", {})
    shared = problem.program.declared.keys() - problem.program.local.keys()
    return problem.spec.program(data, shared)


def _taught(graph: Graph, fixed: frozenset[str]) -> list[str]:
    """The tables that generate what is observed, and were learned from it."""
    if beyond := graph.beyond_tables:
        raise CannotLeaveOut(f"site {min(beyond)!r} is no lookup in a table")
    if "words" in graph.opaque or not graph.groups:
        raise CannotLeaveOut("its words are not lookups in tables")
    names = []
    for lookup in (x for x in graph.lookups if graph.story.model[x.site].observed and x.draws):
        for name in lookup.tables:
            parameters = set(graph.tables[name].parameters) - fixed
            if not parameters or parameters & graph.local.keys():
                continue
            free = sum(graph.story.parameters[part].start.numel() for part in parameters)
            # Its counts can stand for a computed table only if it was free to follow them.
            tied = free < lookup.table.shape.numel() or "doc" in lookup.columns
            if graph.tables[name].kind == COMPUTED and tied:
                raise CannotLeaveOut(f"the cells of the table of site {name!r} share parameters")
            names.append(name)
    return list(dict.fromkeys(names))


def _mixing(graph: Graph, taught: list[str]) -> list[str]:
    """The tables to infer again, beyond those that only one document reads."""
    theta = proportions_of(graph.story)
    sources = theta.reads(DRAW, PARAMETER) if theta else set()
    names = [
        name
        for name, table in graph.tables.items()
        if name not in taught and table.kind != LOCAL
        if graph.local.keys() & table.parameters or (name in sources and table.kind != COMPUTED)
    ]
    has_own = any(table.kind == LOCAL for name, table in graph.tables.items() if name in sources)
    if not (names or has_own):
        raise CannotLeaveOut("a document's proportions have no parameters of their own")
    return names


def _deal(training: Training, group: ProcessGroup) -> np.ndarray:
    """Each document's fold, which its copy shares. They are dealt in the order of their checksums,
    so that neither the corpus's order nor its division among processes matters."""
    _, first, original = np.unique(training.original_numbers, True, True)
    marks = training.fingerprints[first]
    parts = group.gather(marks[marks > 0])
    places = np.argsort(np.argsort(np.concatenate(parts), kind="stable"))
    turns = len(places) + np.cumsum(marks == 0) - 1  # Those without words come last.
    turns[marks > 0] = places[sum(map(len, parts[: group.rank])) :][: len(parts[group.rank])]
    return (turns % _FOLDS)[original]
