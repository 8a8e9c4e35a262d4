"""The saved fit, as docs/saved-files.md describes it. Every released version must still open."""

import os
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from citetopics import container
from citetopics.corpus import outline
from citetopics.corpus.outline import Arrays
from citetopics.theta import Theta
from citetopics.training import Training
from citetopics.version import __version__

if TYPE_CHECKING:
    from citetopics.result import Fit

KIND, VERSION = "fit", 1
_PLAIN = ("elbo_error", "converged", "interrupted", "settings", "departures", "notes")
_TRAINING = ("rows", "targets", "lengths", "fingerprints", "frequencies")


def save_fit(fit: "Fit", path: str | os.PathLike) -> None:
    container.write(path, KIND, VERSION, *pack_fit(fit))


def pack_fit(fit: "Fit") -> tuple[dict[str, Any], Arrays]:
    corpus, arrays = outline.pack(fit._training.corpus)
    arrays |= {f"params/{name}": array for name, array in fit.params.items()}
    arrays |= {f"posterior/{name}": array for name, array in fit.posterior.items()}
    arrays |= {f"training/{name}": getattr(fit._training, name) for name in _TRAINING}
    arrays |= {f"history/{name}": column.to_numpy() for name, column in fit.history.items()}
    arrays["theta/points"] = fit._points
    theta = []
    for number, part in enumerate(fit._theta.parameters):
        # Usually these are the posterior's own arrays, which need not be written twice.
        twins = (
            f"posterior/{n}" for n, array in fit.posterior.items() if np.array_equal(array, part)
        )
        theta.append(next(twins, f"theta/{number}"))
        arrays[theta[-1]] = part
    record = {name: getattr(fit, name) for name in _PLAIN} | {
        "written_by": __version__,
        "corpus": corpus,
        "theta": {"family": fit._theta.family, "parameters": theta},
        "order": {name: list(getattr(fit, name)) for name in ("params", "posterior", "history")},
    }
    return record, arrays


def unpack_fit(record: dict[str, Any], arrays: Arrays) -> dict[str, Any]:
    """The fields of a `Fit`, all but its model."""
    groups = {
        group: {name: arrays[f"{group}/{name}"] for name in names}
        for group, names in record["order"].items()
    }
    corpus = outline.unpack(record["corpus"], arrays)
    theta = record["theta"]
    return {name: record[name] for name in _PLAIN} | {
        "params": groups["params"],
        "posterior": groups["posterior"],
        "history": pd.DataFrame(groups["history"]),
        "_training": Training(corpus, *(arrays[f"training/{name}"] for name in _TRAINING)),
        "_theta": Theta(theta["family"], [arrays[name] for name in theta["parameters"]]),
        "_points": arrays["theta/points"],
    }
