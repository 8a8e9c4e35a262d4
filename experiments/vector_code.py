"""Does low-level code pay? Whole fits without `prefetch.py`, and without `special.py`.

A time is the least CPU time of several fits on one thread, taken in turns, with the iterations
fixed. The start is random: the spectral one uses none of this code, and would swamp so short a fit.
"""

import dis
import math
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from types import FunctionType, ModuleType
from typing import Any
from unittest.mock import patch

import numba
import numpy as np
from common import Experiment
from numba.extending import intrinsic, is_jitted
from simulated import simulated

import citetopics as ct
from citetopics.inference.compiled import pairs
from citetopics.inference.compiled.kernels import (
    documents,
    multinomial,
    pair_blocks,
    plsa,
    tables,
)

Swaps = dict[str, Any]
#: Corpus, model, topics, method and iterations. The simulated corpus's tables outgrow the cache.
FITS = (
    ("associated_press", "LDA", 10, "cavi", 40),
    ("associated_press", "LDA", 50, "cavi", 30),
    ("associated_press", "LDA", 50, "online", 8),
    ("associated_press", "CTM", 20, "cavi", 20),
    ("associated_press", "CTM", 50, "cavi", 10),
    ("cora", "LinkPLSALDA", 20, "online", 20),
    ("cora", "PairwiseLinkLDA", 25, "cavi", 10),
    ("simulated", "LinkPLSALDA", 100, "cavi", 8),
)


@numba.njit(fastmath=True, error_model="numpy", forceinline=True)
def _digamma(x: float) -> float:
    """The C library has none, so this is the usual recurrence and series, with its logarithm."""
    result = 0.0
    while x < 8:
        result, x = result - 1 / x, x + 1
    r = 1 / (x * x)
    series = 1 / 240 - r * (1 / 132 - r * (691 / 32760 - r / 12))
    series = 1 / 12 - r * (1 / 120 - r * (1 / 252 - r * series))
    return result + math.log(x) - 0.5 / x - r * series


@intrinsic
def _no_prefetch(_: Any, table: Any, row: Any) -> Any:
    """Reading the row early in its place makes a fit slower than doing nothing."""
    return numba.void(table, row), lambda *_: None


C_LIBRARY = ModuleType("c_library")
vars(C_LIBRARY).update(exp=math.exp, log=math.log, lgamma=math.lgamma, digamma=_digamma)


def swapped(name: str, value: Any, swaps: Swaps) -> Any:
    """`value`, with `swaps` in place of it or of anything that it calls, however deeply."""
    value = swaps.get(name, value)
    if not is_jitted(value):
        return value
    scope = value.py_func.__globals__
    read = {step.argval for step in dis.Bytecode(value.py_func) if step.opname == "LOAD_GLOBAL"}
    used = {n: swapped(n, scope[n], swaps) for n in read & scope.keys()}
    changed = frozenset((n, new) for n, new in used.items() if new is not scope[n])
    return _recompiled(value, changed) if changed else value


@cache
def _recompiled(kernel: Any, changed: frozenset[tuple[str, Any]]) -> Any:
    source = kernel.py_func
    copy = FunctionType(source.__code__, source.__globals__ | dict(changed))
    return numba.jit(**kernel.targetoptions)(copy)


@contextmanager
def using(swaps: Swaps) -> Iterator[None]:
    """Replace each kernel that Python calls and that has a piece in it."""
    entries = [
        (documents, "visit"),
        (pair_blocks, "expected_log_theta"),
        (multinomial, "scatter"),
        (pairs, "normalise"),
        (plsa, "visit"),
        *((tables, name) for name in ("blend", "maximise", "log_sum")),
    ]
    with ExitStack() as stack:
        for owner, name in entries:
            kernel = swapped(name, getattr(owner, name), swaps)
            stack.enter_context(patch.object(owner, name, kernel))
        yield


def whole_fits(
    corpus: str, model: str, size: int, method: str, iterations: int, turns: int
) -> list[dict]:
    if corpus == "simulated":
        data = simulated(22_000, words=20_000, length=100, topics=50, links=10)
    else:
        data = getattr(ct.datasets, corpus)()
    # The library, and what takes the place of each piece.
    variants: dict[str, Swaps] = {
        "library": {},
        "prefetch": {"prefetch_row": _no_prefetch},
        "special": {"special": C_LIBRARY},
    }
    seconds, bounds = dict.fromkeys(variants, math.inf), {}
    for limit in (1, *[iterations] * turns):  # The first turn compiles.
        for name, swaps in variants.items():
            options = {"threads": 1, "tolerance": 0, "max_iterations": limit, "start": "random"}
            with using(swaps):
                started = time.process_time()
                bounds[name] = ct.fit(getattr(ct, model)(size), data, method, **options).elbo
                if limit > 1:
                    seconds[name] = min(seconds[name], time.process_time() - started)
    rounding = 1e-4 if method == "online" else 1e-8  # Online fits are in float32.
    np.testing.assert_allclose(list(bounds.values()), bounds["library"], rtol=rounding)
    ours = seconds.pop("library")
    return [
        {"piece": piece, "with": ours, "without": without, "gain": without / ours}
        for piece, without in seconds.items()
    ]


def main() -> None:
    experiment = Experiment(__file__, __doc__)
    fits, turns = ([("toy", "LDA", 2, "online", 2)], 1) if experiment.quick else (FITS, 6)
    names, rows = ("corpus", "model", "size", "method", "iterations"), []
    for fit in fits:
        rows += experiment.cell(whole_fits, **dict(zip(names, fit, strict=True)), turns=turns)
    experiment.table(rows)


if __name__ == "__main__":
    main()
