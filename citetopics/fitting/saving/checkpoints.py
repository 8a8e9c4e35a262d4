"""Save a running fit every so often, and resume it."""

import hashlib
import json
import os
import time
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np

from citetopics.data.entries import Values
from citetopics.data.layout import Layout
from citetopics.data.training import Training
from citetopics.errors import CitetopicsError
from citetopics.fitting.provenance import Provenance
from citetopics.inference.loop import Plan, Run, Stepper, finish
from citetopics.utils import container
from citetopics.utils.processes import ProcessGroup

KIND, VERSION = "checkpoint", 3
_FIRST_TOPICS = "start/topics"
_RENAMED = {
    **{f"documents/{name}": name for name in ("gamma", "alpha", "nu2", "mu", "sigma")},
    **{f"pairs/{side}": f"lambda_{side}" for side in ("citing", "cited")},
    "documents/lam": "lambda",
    "pairs/eta": "eta",
    "cited/pi": "pi",
    "schedule/average": "average/beta",
    "schedule/totals": "average_totals/beta",
}


def with_saved_start(layout: Layout, path: str | os.PathLike, num_topics: int) -> Layout:
    """With the first topics that a checkpoint holds, if they fit. One of another run is refused
    later."""
    if not (layout.first_topics and layout.group.size == 1 and os.path.exists(path)):
        return layout
    topics = container.read(path, KIND, VERSION)[1].get(_FIRST_TOPICS, np.empty(0))
    fits = topics.shape == (num_topics, layout.counts.shape[1])
    return replace(layout, first_topics=lambda: topics) if fits else layout


class Checkpoints:
    """One process writes `path`. In a group each rank writes `path.<rank>a` and `path.<rank>b` in
    turn: if one dies between the ranks' writes, they all still have the checkpoint before."""

    def __init__(
        self,
        path: str | os.PathLike,
        seconds: float,
        group: ProcessGroup,
        training: Training,
        settings: dict[str, Any],
        provenance: Provenance,
        given: Values,
        any_start: bool,
        first_topics: np.ndarray | None,
    ) -> None:
        """`given` is the caller's start. With `any_start` they named none, and a checkpoint's
        stands."""
        self.provenance, self.any_start = provenance, any_start
        self.start = {} if first_topics is None else {_FIRST_TOPICS: first_topics}
        suffixes = [""] if group.size == 1 else [f".{group.rank}a", f".{group.rank}b"]
        self.paths = [f"{os.fspath(path)}{suffix}" for suffix in suffixes]
        self.seconds, self.group = seconds, group
        # A run may be given more iterations when it resumes.
        self.max_iterations = settings["max_iterations"]
        self.identity: dict[str, Any] = {"corpus": _digest(training), "settings": {}}
        self.identity |= {"program": asdict(provenance), "start": _digest_of_start(given)}
        # The label, and what was left to the method, are known only after a warm-up.
        self._know({name: value for name, value in settings.items() if name != "label"})
        #: What an earlier process spent on a warm-up that this one resumed.
        self.warmed_seconds = 0.0
        self.written = -np.inf  # The first is due at once, so a path that fails does so early.

    def setting(self, name: str) -> Any:
        """As the file has it, if there is one."""
        found = (container.read(p, KIND, VERSION)[0] for p in self.paths if os.path.exists(p))
        return next((record.get("settings", {}).get(name) for record in found), None)

    def warm_up(self, stepper: Stepper, plan: Plan) -> None:
        """Run or resume a fit that the start needs. A checkpoint from after it makes it idle."""
        if self._newest(warming=False, check=False) is None:
            resumed = self._restored(stepper, self._newest(warming=True))
            self.warmed_seconds = resumed.history[-1][1] if resumed else 0.0
            finish(stepper, plan, resumed, partial(self.offer, stepper, warming=True))

    def resume(self, stepper: Stepper, settings: dict[str, Any]) -> Run | None:
        """Put the stepper where the newest checkpoint that every rank has left it."""
        self._know(settings)
        path = self._newest(warming=False)
        run = self._restored(stepper, path)
        if run and run.iteration > self.max_iterations:
            raise CitetopicsError(
                f"{path} is already at iteration {run.iteration}, past max_iterations="
                f"{self.max_iterations}: raise that, or give another path"
            )
        return run

    def offer(self, stepper: Stepper, run: Run, last: bool, warming: bool = False) -> None:
        if self.group.any(last or time.perf_counter() - self.written >= self.seconds):
            record = self.identity | {"run": asdict(run), "warming": warming}
            container.write(self.paths[0], KIND, VERSION, record, stepper.state() | self.start)
            self.paths.reverse()
            self.written = time.perf_counter()

    def _know(self, settings: dict[str, Any]) -> None:
        self.identity["settings"] |= settings | {"ranks": self.group.size}
        del self.identity["settings"]["max_iterations"]

    def _newest(self, warming: bool, check: bool = True) -> str | None:
        saved = {path: self._read(path, check)[:2] for path in self.paths if os.path.exists(path)}
        found = {run.iteration: path for path, (run, early) in saved.items() if early == warming}
        common = set.intersection(*self.group.gather(set(found)))
        return found[max(common)] if common else None

    def _restored(self, stepper: Stepper, path: str | None) -> Run | None:
        if path is None:
            return None
        self.paths.sort(key=lambda other: other == path)
        run, _, state = self._read(path)
        with container.reading(path, KIND):
            stepper.restore(_migrated(state, stepper))
        return run

    def _read(self, path: str, check: bool = True) -> tuple[Run, bool, dict[str, np.ndarray]]:
        """The run, whether it is of a warm-up, and the stepper's state."""
        record, state = container.read(path, KIND, VERSION)
        state.pop(_FIRST_TOPICS, None)
        with container.reading(path, KIND):
            if check:
                self._check(path, record)
            run = Run(**record["run"] | {"interrupted": False, "stopped": False})
            return run, record.get("warming", False), state

    def _check(self, path: str, record: dict[str, Any]) -> None:
        remedy = "delete it, or give another path"
        if "program" in record and (change := self.provenance.change(record["program"])):
            raise CitetopicsError(
                f"{path} is a checkpoint of another program, since {change}: {remedy}"
            )
        if self.any_start:
            self.identity["settings"]["start"] = record["settings"].get("start", "random")
            self.identity["start"] = record.get("start")
        # Only what the checkpoint knows: a later release may have more settings.
        for name, saved in record["settings"].items():
            if (now := self.identity["settings"].get(name)) != saved:
                raise CitetopicsError(f"{path} has {name}={saved!r}, not {now!r}: {remedy}")
        if record["corpus"] != self.identity["corpus"]:
            raise CitetopicsError(f"{path} is a checkpoint of another corpus: {remedy}")
        saved, now = record.get("start") or {}, self.identity["start"] or {}
        if saved and (other := sorted({name for name, _ in saved.items() ^ now.items()})):
            raise CitetopicsError(
                f"{path} began from another start, which differs in {other[0]!r}: {remedy}"
            )


def _digest_of_start(given: Values) -> dict[str, str]:
    arrays = {name: value.cpu().contiguous().numpy() for name, value in given.items()}
    return {name: hashlib.sha256(array.tobytes()).hexdigest() for name, array in arrays.items()}


def _migrated(state: dict[str, np.ndarray], stepper: Stepper) -> dict[str, np.ndarray]:
    """Up to version 2, a built-in model's kernels saved their own arrays under their own names."""
    if "beta/values" not in state:
        return state
    state, now = {_RENAMED.get(name, name): array for name, array in state.items()}, stepper.state()
    for name in now.keys() & {"beta", "omega"}:
        state[name] = state[f"{name}/values"][:, : len(now[name])].T
    if "alpha" in now and not now["alpha"].ndim:
        state["alpha"] = state["alpha"][0]
    return state


def _digest(training: Training) -> str:
    corpus = training.corpus
    digest = hashlib.sha256(json.dumps([corpus.ids, corpus.vocabulary]).encode())
    arrays = [training.rows, training.targets, training.lengths, training.fingerprints]
    if corpus.links is not None:
        arrays += [corpus.links.indptr, corpus.links.indices, corpus.links.data]
    for array in arrays:
        digest.update(array.astype("<i8").tobytes())
    digest.update(
        corpus.metadata.to_json(orient="values", date_format="iso", default_handler=str).encode()
    )
    return digest.hexdigest()
