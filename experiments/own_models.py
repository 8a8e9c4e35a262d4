"""What a model of your own costs: beside the built-in one, beside autograd, and at scale.

One thread. Times are CPU seconds, so other work on the machine hardly counts. Beside a
built-in model, an iteration's time is the difference between a long fit and a short one, each
the least of several taken in turns.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from common import Experiment, example
from simulated import simulated
from speed import ABSTRACTS, iteration

import citetopics as ct

WRAPPED = ("LDA", "LinkLDA", "LinkPLSALDA")
EXAMPLES = (
    "popularity_switch",
    "labelled_link_lda",
    "bayesian_link_lda",
    "citation_influence",
    "background_words",
)
OPTIONS = {"threads": 1, "start": "random"}


def corpus_named(name: str | int) -> ct.Corpus:
    """A number stands for so many simulated abstracts."""
    if isinstance(name, int):
        return simulated(name, **ABSTRACTS)
    return getattr(ct.datasets, name)().prune()


def model_named(name: str, size: int, wrapped: bool = False) -> ct.Model:
    if not hasattr(ct, name):
        return example(name)["make_model"](size)
    model = getattr(ct, name)(size)
    if wrapped:
        return ct.Model(model.model, model.guide, size, cited_text=name == "LinkPLSALDA")
    return model


def timed(model: ct.Model, corpus: ct.Corpus, **options: object) -> Callable[[int], float]:
    def seconds(iterations: int) -> float:
        started = time.process_time()
        ct.fit(model, corpus, max_iterations=iterations, tolerance=0, **OPTIONS, **options)
        return time.process_time() - started

    return seconds


def iterations(fits: list[tuple[Callable[[int], float], int]], turns: int) -> list[float]:
    """For each fit and its number of iterations, the seconds that one takes."""
    seconds = [[(fit(1), fit(1 + number)) for fit, number in fits] for _ in range(turns)]
    short, long = np.min(seconds, axis=0).T
    return ((long - short) / [number for _, number in fits]).tolist()


def against_built_in(model: str, corpus: str | int, size: int, number: int, turns: int) -> dict:
    data = corpus_named(corpus)
    fits = [(timed(model_named(model, size, wrap), data), number) for wrap in (False, True)]
    theirs, ours = iterations(fits, turns)
    return {"baseline": 1e3 * theirs, "own": 1e3 * ours, "unit": "ms"}


def against_autograd(model: str, corpus: str, size: int, number: int, turns: int) -> dict:
    """Wall time from the history: a difference of two short fits in torch is lost in the set-up."""
    data, chosen = corpus_named(corpus), model_named(model, size)
    step = partial(iteration, chosen, data, number, method="derived", **OPTIONS)
    seconds = [(step(backend="torch"), step(backend="compiled")) for _ in range(turns)]
    theirs, ours = np.min(seconds, axis=0)
    return {"baseline": 1e3 * theirs, "own": 1e3 * ours, "unit": "ms"}


def set_up(model: str, corpus: str, size: int, turns: int) -> dict:
    """From the call of `fit` to the first row of its history."""
    data, chosen = corpus_named(corpus), model_named(model, size, wrapped=True)
    seconds: list[float] = []
    for _ in range(turns):
        started = time.process_time()

        def note(_: object, started: float = started) -> None:
            seconds.append(time.process_time() - started)

        ct.fit(chosen, data, max_iterations=0, callback=note, **OPTIONS)
    return {"own": min(seconds), "unit": "s"}


def whole_fit(
    model: str, wrapped: bool, corpus: int, size: int, method: str | None, limit: int | None
) -> dict:
    chosen, data = model_named(model, size, wrapped), corpus_named(corpus)
    started = time.process_time()
    fit = ct.fit(chosen, data, method, max_iterations=limit, threads=1)
    return {"seconds": time.process_time() - started, "passes": fit.history.iteration.iloc[-1]}


def first_fits() -> list[dict]:
    """Each in a new process. Only the first finds the compiler's cache empty."""
    script = (
        "import sys, time, citetopics as ct; from common import example; ct.fit;"
        "m, c = example(sys.argv[1])['make_model'](3), ct.datasets.citeseer().prune(4);"
        "t = time.process_time(); ct.fit(m, c, max_iterations=2); print(time.process_time() - t)"
    )
    rows = []
    with tempfile.TemporaryDirectory() as cache:
        call = {"env": os.environ | {"NUMBA_CACHE_DIR": cache}, "cwd": Path(__file__).parent}
        for name in (*EXAMPLES, EXAMPLES[0]):
            seconds = subprocess.check_output([sys.executable, "-c", script, name], **call)
            rows.append({"model": name, "own": float(seconds), "unit": "s"})
    return rows


def main() -> None:
    experiment, rows = Experiment(__file__, __doc__), []
    quick = experiment.quick
    medium, large, million = (300, 300, 300) if quick else (22_000, 200_000, 1_000_000)

    def add(measure: Callable, **keys: object) -> None:
        rows.extend({"benchmark": measure.__name__} | r for r in experiment.cell(measure, **keys))

    def side_by_side(benchmark: str, baseline: str, model: str, **keys: object) -> None:
        simulated(keys["corpus"], **ABSTRACTS)  # Here, so that it counts towards no fit's memory.
        theirs, ours = (
            experiment.cell(whole_fit, alone=True, model=name, wrapped=wrap, **keys)[0]
            for name, wrap in ((baseline, False), (model, True))
        )
        for column, unit in (("seconds", "s"), ("peak_gb", "GB"), ("passes", "passes")):
            found = {"baseline": theirs[column], "own": ours[column], "unit": unit}
            rows.append({"benchmark": benchmark, "model": model} | keys | found)

    turns = 1 if quick else 4
    for model in WRAPPED[: 1 if quick else None]:
        for corpus, size, number in (("citeseer", 10, 300), ("cora", 50, 100), (medium, 50, 10)):
            keys = {"corpus": corpus, "size": size, "number": 2 if quick else number}
            add(against_built_in, model=model, turns=turns, **keys)
    for model in EXAMPLES[: 1 if quick else None]:
        keys = {"corpus": "citeseer", "size": 10, "number": 2 if quick else 12}
        add(against_autograd, model=model, turns=min(turns, 3), **keys)
    for model in (*WRAPPED, *EXAMPLES)[: 1 if quick else None]:
        add(set_up, model=model, corpus="citeseer", size=10, turns=turns)
    for model in WRAPPED[: 0 if quick else None]:
        side_by_side("memory", model, model, corpus=large, size=50, method=None, limit=2)
    if not quick:
        add(first_fits)
    online = {"corpus": million, "size": 50, "method": "online", "limit": None}
    side_by_side("online", "LinkLDA", "bayesian_link_lda", **online)
    columns = ("benchmark", "model", "corpus", "size", "baseline", "own", "unit")
    experiment.table([{column: row.get(column) for column in columns} for row in rows])


if __name__ == "__main__":
    main()
