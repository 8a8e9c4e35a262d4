"""A model, a corpus and a method in the terms of the memory estimate."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from citetopics.corpus.corpus import Corpus
from citetopics.fitting.memory import Sizes, check_memory
from citetopics.fitting.methods import SVI, DerivedAscent, Method
from citetopics.fitting.model import Model
from citetopics.fitting.problem import Problem
from citetopics.inference.exact.program import ABSENT_PAIRS


def check_room(
    model: Model,
    corpus: Corpus,
    method: Method,
    start: Any,
    starts: int = 1,
    problem: Problem | None = None,
) -> None:
    """Roughly before anything is built, and again once there is a `problem` to read sizes from."""
    if not isinstance(corpus, Corpus):
        return
    sizes, hand_written = _sizes_of(model, corpus), model.record.updates is not None
    cost = _cost_name(method, hand_written)
    if cost == "torch" and sizes.squares and not sizes.pairs:  # The CTM's block of Hessians.
        sizes = replace(sizes, squares=max(sizes.squares, min(sizes.squares * len(corpus), 2**22)))
    if problem and not hand_written:
        sizes = _as_declared(problem, sizes)
    elif problem and sizes.pairs and not model.record.kernels:  # A lambda for every pair.
        sizes = replace(sizes, pairs=2 * sizes.topics * len(problem.data.pairs))
    elif problem and sizes.pairs and cost == "autograd":  # It lists every pair, for one side.
        listed = sizes.topics * len(problem.data.pairs)
        sizes = replace(sizes, assignments=sizes.assignments + listed)
    elif problem and sizes.pairs and "svi" in cost:  # It lists a sample, for both sides.
        listed = 2 * sizes.topics * ABSENT_PAIRS * sizes.documents
        sizes = replace(sizes, assignments=sizes.assignments + listed)
    elif problem:
        return
    spectral = not model.paper if start is None else start == "spectral"
    check_memory(sizes, cost, spectral=spectral, threads=torch.get_num_threads(), starts=starts)


def _cost_name(method: Method, hand_written: bool) -> str:
    """The key of `memory.COSTS`."""
    if isinstance(method, SVI):
        whole = "stock svi" if method.estimator == "stock" else "svi"
        return "minibatch svi" if method.batch_size else whole
    if isinstance(method, DerivedAscent) or not hand_written:
        return "general kernel" if method.compiled else "autograd"
    return "kernels" if method.compiled else "torch"


def _sizes_of(model: Model, corpus: Corpus) -> Sizes:
    """A model without hand-written updates counts as LDA."""
    topics, (documents, words) = model.num_topics, corpus.counts.shape
    updates = model.record.updates
    plates = updates.plates if updates else {"words"}
    links = 0 if corpus.links is None else corpus.links.nnz
    normal = updates is not None and updates.theta_family == "logistic_normal"
    entries, tables, pairs = corpus.counts.nnz, [topics * words], 0
    if "links" in plates:
        entries += links
        tables.append(topics * int(corpus.citable.sum()))
    if "cited_words" in plates:  # The text of a document that has both roles counts twice.
        entries += int(np.diff(corpus.counts.indptr)[corpus.citing & corpus.citable].sum())
    if "pairs" in plates:
        pairs = 2 * topics * (links + documents)
    local, squares = (1 + normal) * topics * documents, topics**2 if normal or pairs else 0
    return Sizes(
        topics, documents, words, entries, tuple(tables), local, topics * entries, pairs, squares
    )


def _as_declared(problem: Problem, rough: Sizes) -> Sizes:
    """From the parameters that the program declares on a sample, scaled up to the corpus."""
    sample, data = problem.sample, problem.data
    widths = {sample.data.num_targets: data.num_targets, sample.data.num_words: data.num_words}
    plates = sample.plates - {"documents", "pairs"}
    elements = {}
    for plate in plates:
        matrix, rows = data.matrix(plate)
        elements[plate] = int(np.diff(matrix.indptr)[rows].sum())
    tables, local, assignments = [], 0, 0
    for name, declared in sample.declared.items():
        shape, plate = declared.start.shape, sample.local.get(name) or ""
        if name not in sample.local:
            tables.append(math.prod(widths.get(size, size) for size in shape))
        elif plate == "documents":
            local += data.num_documents * math.prod(shape[1:])
        elif plate in plates:
            assignments += elements[plate] * math.prod(shape[1:])
            if plate == "words":  # The table that they look up may be stacked from parameters.
                stacked = (math.prod(shape[1:]) - data.num_topics) * data.num_words
                tables.append(max(stacked, 0))
    entries = sum(elements.values())
    return replace(
        rough, entries=entries, tables=tuple(tables), local=local, assignments=assignments
    )
