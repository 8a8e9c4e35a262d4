"""The saved fit, as docs/saved-files.md describes it. Every released version must still open."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from citetopics.corpus import outline
from citetopics.corpus.outline import Arrays
from citetopics.data.training import Training
from citetopics.inference.gibbs.sample import Sample
from citetopics.inference.theta import Theta

KIND, VERSION = "fit", 3
_PLAIN = ("elbo_error", "converged", "interrupted", "settings", "departures", "notes")
_TRAINING = ("rows", "targets", "lengths", "fingerprints", "frequencies")


def pack_fit(fields: Mapping[str, Any]) -> tuple[dict[str, Any], Arrays]:
    """From the fields of a `Fit`."""
    corpus, arrays = outline.pack(fields["training"].corpus)
    groups = {group: dict(fields[group].items()) for group in ("params", "posterior", "history")}
    for group, named in groups.items():
        arrays |= {f"{group}/{name}": np.asarray(array) for name, array in named.items()}
    arrays |= {f"training/{name}": getattr(fields["training"], name) for name in _TRAINING}
    if fields["training"].digests is not None:
        arrays["training/digests"] = fields["training"].digests
    arrays["theta/points"] = fields["cited_proportions"]
    theta = []
    for number, part in enumerate(fields["theta"].parameters):
        # Usually these are the posterior's own arrays, which need not be written twice.
        twins = (
            f"posterior/{n}" for n, a in groups["posterior"].items() if np.array_equal(a, part)
        )
        theta.append(next(twins, f"theta/{number}"))
        arrays[theta[-1]] = part
    if fields["left_out"] is not None:
        arrays["theta/left_out"] = fields["left_out"]
    sample, drawn = fields["sample"].pack() if fields["sample"] else (None, {})
    arrays |= {f"sample/{name}": array for name, array in drawn.items()}
    record = {name: fields[name] for name in _PLAIN} | {
        "sample": sample,
        "signature": fields["signature"],
        "written_by": fields["version"],
        "corpus": corpus,
        "theta": {"family": fields["theta"].family, "parameters": theta},
        "order": {group: list(named) for group, named in groups.items()},
    }
    return record, arrays


def unpack_fit(record: dict[str, Any], arrays: Arrays) -> dict[str, Any]:
    """The fields of a `Fit`, all but its model."""
    groups = {
        group: {name: arrays[f"{group}/{name}"] for name in names}
        for group, names in record["order"].items()
    }
    corpus = outline.unpack(record["corpus"], arrays)
    theta, kept = record["theta"], {name: arrays[f"training/{name}"] for name in _TRAINING}
    drawn = {n.removeprefix("sample/"): x for n, x in arrays.items() if n.startswith("sample/")}
    return {name: record[name] for name in _PLAIN} | {
        "sample": Sample.unpack(record["sample"], drawn) if record.get("sample") else None,
        "signature": record.get("signature"),  # Version 2 and earlier have none.
        "params": groups["params"],
        "posterior": groups["posterior"],
        "history": pd.DataFrame(groups["history"]),
        "training": Training(corpus, **kept, digests=arrays.get("training/digests")),
        "theta": Theta(theta["family"], [arrays[name] for name in theta["parameters"]]),
        "cited_proportions": arrays["theta/points"],
        "left_out": arrays.get("theta/left_out"),
        "version": record["written_by"],
    }
