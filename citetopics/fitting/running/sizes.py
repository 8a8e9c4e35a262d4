"""A model, a corpus and a method in the terms of the memory estimate."""

from dataclasses import replace
from typing import Any

import torch

from citetopics.corpus.corpus import Corpus
from citetopics.fitting.running.memory import Sizes, check_memory
from citetopics.fitting.running.methods import SVI, DerivedAscent, Gibbs, Method
from citetopics.fitting.running.problem import Problem
from citetopics.fitting.specification import Specification
from citetopics.inference.exact.program import ABSENT_PAIRS
from citetopics.inference.gibbs.sizes import sampler_bytes
from citetopics.inference.graph.structure import COMPUTED, SHARED

#: A Dirichlet's table holds so many times a point estimate's numbers, and one that is gathered by
#: key so many more.
_DRAWN, _GATHERED = 2.4, 2.0
#: The cells of the block of Hessians that the CTM's plain update holds.
_HESSIANS = 2**22


def check_room(
    spec: Specification,
    corpus: Corpus,
    method: Method,
    start: Any,
    starts: int = 1,
    problem: Problem | None = None,
    leave_out: bool = False,
) -> None:
    """As for LDA before anything is built, and again once there is a `problem`'s graph."""
    if not isinstance(corpus, Corpus):
        return
    (documents, words), topics, entries = corpus.counts.shape, spec.num_topics, corpus.counts.nnz
    sizes = Sizes(
        topics, documents, words, entries, (topics * words,), topics * documents, topics * entries
    )
    updates = spec.record.updates
    is_normal = updates is not None and updates.theta_family == "logistic_normal"
    if is_normal or (updates and "pairs" in updates.plates):
        sizes = replace(sizes, squares=topics**2)
    cost = _cost_name(method, problem)
    if isinstance(method, Gibbs):
        held = sampler_bytes(problem.program, method.chains, method.draws) if problem else 0
        sizes = replace(sizes, chains=held)
    elif problem:
        sizes = _from_the_graph(problem, cost, sizes)
    if cost == "torch" and is_normal:
        sizes = replace(sizes, squares=max(topics**2, min(topics**2 * documents, _HESSIANS)))
    sizes = replace(sizes, leaves_out=leave_out and not spec.paper)
    spectral = not spec.paper if start is None else start == "spectral"
    check_memory(sizes, cost, spectral=spectral, threads=torch.get_num_threads(), starts=starts)


def _cost_name(method: Method, problem: Problem | None) -> str:
    """The key of `memory.COSTS`."""
    if isinstance(method, Gibbs):
        return "kernels"
    if isinstance(method, SVI):
        if method.is_compiled(problem.program if problem else None):
            return "compiled hybrid svi" if method.hybrid else "compiled svi"
        whole = "stock svi" if method.estimator == "stock" else "svi"
        return "minibatch svi" if method.batch_size else whole
    if method.compiled and not (problem and problem.not_compiled()):
        return "kernels"
    return "autograd" if isinstance(method, DerivedAscent) else "torch"


def _from_the_graph(problem: Problem, cost: str, rough: Sizes) -> Sizes:
    program, data, graph = problem.program, problem.data, problem.program.graph
    plates = program.story.plates - {"documents", "pairs"}
    compiled = graph.compiled if cost == "kernels" else []
    drawn = {n for table in graph.tables.values() if table.kind == SHARED for n in table.parameters}
    tables, cells = [], dict.fromkeys(("local", "assignments", "pairs", "remainder"), 0)
    for name, declared in program.declared.items():
        size, plate = declared.start.numel(), program.local.get(name)
        if compiled and name not in graph.in_kernel:
            cells["remainder"] += size
        elif name not in program.local:
            tables.append(int(size * (_DRAWN if compiled and name in drawn else 1)))
        else:
            kind = (
                "local" if plate == "documents" else "assignments" if plate in plates else "pairs"
            )
            cells[kind] += size
    for lookup in graph.lookups if compiled else ():
        if graph.tables[lookup.tables[0]].kind == COMPUTED and lookup.tables[0] == lookup.site:
            cells["remainder"] += lookup.table.shape.numel()
        if lookup.stacked:
            tables.append(int(_GATHERED * lookup.table.shape.numel()))
    lists_pairs = "pairs" not in compiled and cost != "torch" and not cost.startswith("compiled")
    if "pairs" in program.story.plates and lists_pairs:
        # Autograd lists every pair, for one side, and SVI a sample, for both.
        listed = 2 * ABSENT_PAIRS * rough.documents if "svi" in cost else len(data.pairs)
        cells["remainder" if compiled else "assignments"] += rough.topics * listed
    entries = sum(data.hollow(plates).entries(plate).size for plate in plates)
    return replace(
        rough,
        entries=entries,
        tables=tuple(tables),
        local=cells["local"],
        assignments=cells["assignments"],
        pairs=cells["pairs"],
        remainder=cells["remainder"],
    )
