"""What the experiment scripts share: their flags, resuming, and measuring in a fresh process."""

import argparse
import json
import multiprocessing
import resource
import runpy
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

#: Every library is timed to so many times the target's perplexity, since the last 1% is slow.
NEAR = 1.01


class Experiment:
    """Rows are kept as they are measured, so a script that is run again goes on where it stopped.

    A cell is a call of a function with plain keyword arguments, which become columns too.
    """

    def __init__(self, script: str, description: str | None) -> None:
        parser = argparse.ArgumentParser(description=description)
        parser.add_argument("--quick", action="store_true", help="a tiny run that shows it works")
        parser.add_argument("--fresh", action="store_true", help="measure everything again")
        parser.add_argument("--out", type=Path, help="default: experiments/results, or out/quick")
        flags = parser.parse_args()
        self.name, self.quick = Path(script).stem, flags.quick
        default = Path("out/quick") if self.quick else Path(__file__).parent / "results"
        self.out = flags.out or default
        self._log = self.out / "cells" / f"{self.name}{'-quick' * self.quick}.jsonl"
        self._log.parent.mkdir(parents=True, exist_ok=True)
        if flags.fresh:
            self._log.unlink(missing_ok=True)
        lines = self._log.read_text().split("\n")[:-1] if self._log.exists() else []
        self._log.write_text("".join(f"{line}\n" for line in lines))  # Without a half-written one.
        self._done = dict(map(json.loads, lines))

    def cell(self, measure: Callable[..., Any], *, alone: bool = False, **keys: Any) -> list[dict]:
        """`measure` returns a row or a list of them. With `alone`, it runs in a process of its own
        and its peak memory is added."""
        key = json.dumps([measure.__name__, keys], sort_keys=True)
        if key not in self._done:
            if alone:
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                    rows = pool.submit(_with_memory, measure, keys).result()
            else:
                rows = _listed(measure(**keys))
            line = json.dumps([key, rows], default=lambda value: value.item())
            with self._log.open("a") as log:
                log.write(f"{line}\n")
            self._done[key] = json.loads(line)[1]
            print(measure.__name__, keys, rows[-1], file=sys.stderr, flush=True)
        return [keys | row for row in self._done[key]]

    def table(self, rows: Any, part: str = "") -> pd.DataFrame:
        frame = pd.DataFrame(rows)
        frame.to_csv(self.path(part, "csv"), index=False, float_format="%.6g")
        print(frame.to_string(index=False, float_format="{:.6g}".format))
        return frame

    def path(self, part: str, suffix: str) -> Path:
        return self.out / f"{self.name}{'-' * bool(part)}{part}.{suffix}"


def example(name: str) -> dict[str, Any]:
    """What a file of `examples/` defines."""
    return runpy.run_path(str(Path(__file__).parents[1] / "examples" / f"{name}.py"))


def grid(**choices: tuple) -> list[dict]:
    """Every combination of the choices."""
    return [dict(zip(choices, chosen, strict=True)) for chosen in product(*choices.values())]


def seconds_to(curve: pd.DataFrame, perplexity: float) -> float:
    """When a curve first gets so low, between its points on a log scale of time. NaN is never."""
    logs, values = np.log(curve.seconds.to_numpy()), curve.perplexity.to_numpy()
    if not (values <= perplexity).any():
        return np.nan
    first = np.argmax(values <= perplexity)
    around = [first, max(first - 1, 0)]
    return np.exp(np.interp(perplexity, values[around], logs[around]))


def peak_gigabytes() -> float:
    """Of this process. Linux's `ru_maxrss` would include the peak of the one that started it."""
    status = Path("/proc/self/status")
    if status.exists():
        line = next(line for line in status.read_text().splitlines() if line.startswith("VmHWM"))
        return int(line.split()[1]) * 1024 / 1e9
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e9


def _listed(rows: Any) -> list[dict]:
    return rows if isinstance(rows, list) else [rows]


def _with_memory(measure: Callable[..., Any], keys: dict[str, Any]) -> list[dict]:
    return [row | {"peak_gb": peak_gigabytes()} for row in _listed(measure(**keys))]
