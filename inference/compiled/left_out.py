"""The E-step of each training document, against tables that have not seen it.

On a few hundred documents the topics have more cells than the corpus has words. A topic then learns
a document's own rare words, and the document seems to be about that topic alone. So the documents
are dealt into folds, as in cross-validation. Nothing is fitted again: a fold's expected counts are
subtracted from the tables, what remains is smoothed, and the model's own E-step runs on that.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import torch

from citetopics.corpus.graph import spans
from citetopics.data.entries import Values
from citetopics.inference.compiled.engine import Engine
from citetopics.inference.compiled.kernels.records import InnerLoop
from citetopics.inference.compiled.local import LocalNormal
from citetopics.inference.compiled.shared import Computed, Point, Shared, SharedDirichlet
from citetopics.inference.compiled.sweeps import BLOCK
from citetopics.inference.compiled.table import Table

#: A document is done when a sweep moves its parameters by less than a twentieth of a word.
_SETTLE = InnerLoop(50, scored=False, movement=0.05)
_COUNT, _SWEEP = InnerLoop(0, scored=False), InnerLoop(1, scored=False)
#: A kernel exports no assignments, so a guide of several factors must find them again.
_FACTOR_SWEEPS = 10


class Fold(NamedTuple):
    """Its places among the fitted documents, the cited texts, and the documents to infer."""

    fitted: np.ndarray
    cited: np.ndarray
    inferred: np.ndarray


def infer_left_out(
    fitted: Engine,
    engine: Engine,
    folds: list[Fold],
    taught: list[str],
    mixing: list[str],
    fixed: Collection[str],
    rounds: int,
) -> Values:
    """The parameters that `engine` infers again. `fitted` stays as it is, and gives the counts.

    Args:
        taught: the tables that generate what is observed, from which the counts are left out.
        mixing: the tables that proportions are drawn from, if they are not one document's own.
        fixed: the parameters that were given, and not learned.
        rounds: the passes over all the folds, if there are `mixing` tables.
    """
    everyone = Fold(*(np.sort(np.concatenate(part)) for part in zip(*folds, strict=True)))
    if any(layout.factorised for layout in fitted.sweeps.layouts):
        for _ in range(_FACTOR_SWEEPS):
            _count(fitted, everyone, ())
    _count(fitted, everyone, taught)
    whole = {name: fitted.tables[name].storage.counts.copy() for name in taught}
    _forget(engine, mixing, fixed)

    for _ in range(rounds if mixing else 1):
        for fold in folds:
            _count(fitted, fold, taught)
            for name, counts in whole.items():
                _set_without(engine.tables[name].storage, counts, fitted.tables[name])
            for layout in engine.sweeps.layouts:
                layout.gather()
            for block in _blocks(engine, fold.inferred):
                engine.sweeps.visit(block, _SWEEP if mixing else _SETTLE, mixing)
            _pass_on(engine, mixing)
        if mixing:
            engine.maximise(mixing, engine.autograd.local, frozenset())
    values = {n: x for n, x in engine.export(shared=False).items() if n in engine.graph.local}
    for name in mixing:
        values |= engine.tables[name].export()
    return values


def _count(engine: Engine, fold: Fold, names: Collection[str]) -> None:
    """Leave the fold's expected counts, from all processes, in these tables."""
    for name in names:
        engine.tables[name].storage.discard()
    for block in _blocks(engine, fold.fitted):
        engine.sweeps.visit(block, _COUNT, names)
    for low in range(0, len(fold.cited) if engine.sweeps.cited else 0, BLOCK):
        engine.sweeps.visit_cited(fold.cited[low : low + BLOCK], _SWEEP, names)
    _pass_on(engine, names)
    for name in names:
        engine.tables[name].storage.complete()
        engine.group.total(engine.tables[name].storage.counts)


def _pass_on(engine: Engine, names: Collection[str]) -> None:
    for layout in engine.sweeps.layouts:
        if not layout.keyed.isdisjoint(names):
            layout.fold(names)


def _blocks(engine: Engine, documents: np.ndarray) -> list[np.ndarray]:
    """Runs of them that bound the memory of a visit."""
    starts = np.zeros(len(documents) + 1, dtype=np.int64)
    for layout in engine.sweeps.citing:
        starts[1:] += (layout.firsts[documents + 1] - layout.firsts[documents]).cumsum()
    return [documents[low:high] for low, high in spans(starts, BLOCK)]


def unseen_counts(counts: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """Witten and Bell's (1991) allowance for what a table has not met. Both are values x rows.

    A row that has met n distinct values gets n more counts. They are spread by the square root of
    each value's frequency, as a topic's own words are flatter than the corpus's.
    """
    distinct, spread = np.minimum(counts, 1, out=out).sum(0), np.sqrt(counts.sum(1) + 0.5)
    return np.outer(spread / spread.sum(), distinct, out=out)


def _set_without(table: Table, whole: np.ndarray, fitted: Shared) -> None:
    """From the other folds' counts, the unseen ones and the prior's. `fitted` has the fold's."""
    rows = slice(None), slice(fitted.rows)
    values, others = table.values[rows], fitted.storage.counts[rows]
    np.subtract(whole[rows], others, out=others).clip(0, out=others)
    unseen_counts(others, out=values)
    if isinstance(fitted, Point):
        values += fitted.pseudo_count
    elif isinstance(fitted, SharedDirichlet):
        values += fitted.prior
    else:  # What the model's code rules out stays so.
        values *= fitted.storage.values[rows] > 2 * table.floor
    values += others
    np.maximum(values, table.floor, out=values)  # A row with no counts at all becomes uniform.
    values /= values.sum(0, dtype=np.float64)
    np.maximum(values, table.floor, out=values)


def _forget(engine: Engine, mixing: list[str], fixed: Collection[str]) -> None:
    """Start every document's topics alike. From its fitted ones, it would stay near them."""
    for local in engine.local.values():
        if isinstance(local, LocalNormal):
            _even_out(local, engine.values, fixed)
            local.first[...], local.second[...] = local.prior, 1.0
        else:
            local.first[...] = local.prior + 1.0
    for table in (engine.tables[name] for name in mixing):
        if isinstance(table, SharedDirichlet):
            table.concentration[:, : table.rows] = table.prior + 1.0
            table.restored()
        elif not isinstance(table, Computed):
            table.storage.values[:, : table.rows] = 1 / table.storage.size
    if engine.pairs:
        engine.pairs.offsets[:] = 0.0


def _even_out(local: LocalNormal, values: Values, fixed: Collection[str]) -> None:
    """Of a learned mu and Sigma, keep only how far apart the logits are.

    The rest has learned the same documents, and would put its own correlations into the evidence
    for them. It also tends to fix one topic's logit, and so to give every document some of it.
    """
    learned = {part: name for part, name in local.estimates.items() if name not in fixed}
    if mu := learned.get("loc"):
        values[mu] = torch.zeros_like(values[mu])
    if name := learned.get("covariance_matrix"):
        sigma, size = values[name], local.cells
        variance = (sigma.trace() - sigma.sum() / size) / (size - 1) if size > 1 else sigma[0, 0]
        values[name] = variance * torch.eye(size, dtype=sigma.dtype)
    local.set_prior(values)
