"""The options of `fit`: their defaults, the methods that take them, and the result's label."""

from dataclasses import asdict, dataclass
from typing import Any

import torch

from citetopics.errors import CitetopicsError, one_of, positive_number, whole_number
from citetopics.inference.svi import ESTIMATORS

METHODS = ("cavi", "svi", "online", "derived")
_DEFAULTS: dict[str, dict[str, Any]] = {
    "cavi": {
        "max_iterations": 1000,
        "tolerance": 1e-6,
        "schedule": "sweep",
        "inner_sweeps": 1,
        "backend": "compiled",
        "dtype": "float64",
    },
    "svi": {
        "max_iterations": 2000,
        "tolerance": 1e-4,
        "estimator": None,
        "hybrid": False,
        "learning_rate": None,
        "batch_size": None,
    },
    "online": {
        "max_iterations": 20,
        "tolerance": 1e-4,
        "inner_sweeps": 10,
        "batch_size": None,
        "dtype": "float32",
    },
    "derived": {"max_iterations": 1000, "tolerance": 1e-6, "inner_sweeps": 1},
}
#: Section 4.3.
_PAPER = {"max_iterations": 100, "tolerance": 1e-4, "schedule": "paper", "backend": "torch"}
_CHOICES = {
    "schedule": ("sweep", "paper"),
    "backend": ("compiled", "torch"),
    "dtype": ("float64", "float32"),
    "estimator": ESTIMATORS,
}


@dataclass
class Options:
    """Those that the method does not use are None."""

    method: str
    seed: int
    preset: str | None
    device: str
    max_iterations: int
    tolerance: float
    schedule: Any = None
    inner_sweeps: Any = None
    backend: Any = None
    dtype: Any = None
    estimator: Any = None
    hybrid: Any = None
    learning_rate: Any = None
    batch_size: Any = None

    @staticmethod
    def resolve(
        method: str, seed: int, preset: str | None, device: str, has_kernels: bool, **given: Any
    ) -> "Options":
        given = {name: _checked(name, value) for name, value in given.items() if value is not None}
        chosen = dict(_DEFAULTS[one_of("method", method, METHODS)])
        if stray := given.keys() - chosen.keys():
            users = [other for other in METHODS if min(stray) in _DEFAULTS[other]]
            raise CitetopicsError(
                f"{min(stray)} is an option of {' and '.join(users)}, not {method}"
            )
        device = _checked_device(device)
        if method == "cavi":
            chosen |= _PAPER if preset else {}
            if given.get("schedule") == "paper":
                chosen |= _PAPER | {"backend": chosen["backend"]}
            if not has_kernels or device != "cpu":
                chosen["backend"] = "torch"
        options = Options(method, whole_number("seed", seed, 0), preset, device, **chosen | given)
        options._check_together(has_kernels)
        return options

    def _check_together(self, has_kernels: bool) -> None:
        if self.compiled and not (has_kernels and self.device == "cpu"):
            raise CitetopicsError(
                "the compiled kernels, which method online needs too, run on the CPU and do not "
                "have the literal pairwise variant"
            )
        if self.dtype == "float32" and not self.compiled:
            raise CitetopicsError('dtype="float32" needs the compiled backend')
        if self.schedule == "paper":
            if self.inner_sweeps != 1:
                raise CitetopicsError("inner_sweeps has no place in the paper's schedule")
            self.inner_sweeps = None

    @property
    def compiled(self) -> bool:
        return self.method == "online" or self.backend == "compiled"

    @property
    def label(self) -> str:
        details = {
            "cavi": [
                "paper schedule" if self.schedule == "paper" else _sweeps(self.inner_sweeps),
                self.backend,
            ],
            "svi": [f"{self.estimator} ELBO", self.hybrid and "hybrid"],
        }.get(self.method, [])
        details.append(self.batch_size and f"batches of {self.batch_size}")
        listed = ", ".join(detail for detail in details if detail)
        return f"{self.method} ({listed})" if listed else self.method

    def departures(self) -> list[str]:
        found = []
        if self.method != "cavi":
            found.append(f"fitted by {self.label}, not by the printed updates")
        elif self.schedule != "paper":
            found.append(
                f"{_sweeps(self.inner_sweeps)} for each M-step, not a converged inner loop"
            )
        if self.compiled:
            found.append(f"compiled kernels in {self.dtype}")
        if (self.tolerance, self.max_iterations) != (_PAPER["tolerance"], _PAPER["max_iterations"]):
            found.append(
                f"stops at a gain of {self.tolerance:g} or {self.max_iterations} iterations"
            )
        return found

    def settings(self) -> dict[str, Any]:
        used = {name: value for name, value in asdict(self).items() if value is not None}
        return used | {"label": self.label}


def _sweeps(number: int) -> str:
    return "one sweep" if number == 1 else f"{number} sweeps"


def _checked(name: str, value: Any) -> Any:
    if name in _CHOICES:
        return one_of(name, value, _CHOICES[name])
    if name in ("tolerance", "learning_rate"):
        return positive_number(name, value, or_zero=name == "tolerance")
    if name == "hybrid":
        return bool(value)
    return whole_number(name, value, 0 if name == "max_iterations" else 1)


def _checked_device(device: Any) -> str:
    name = str(device)
    one_of("device", name.partition(":")[0], ["cpu", "cuda"])
    if name.startswith("cuda") and not torch.cuda.is_available():
        raise CitetopicsError(f"device={name!r} needs a GPU and a CUDA build of torch")
    return name if name.startswith("cuda") else "cpu"
