"""The saved recommender: its weights, its corpus and its fits. Every version must still open."""

import os
from typing import Any

import pandas as pd

from citetopics.corpus import outline
from citetopics.fitting.defining import saved_model
from citetopics.fitting.saving import storage
from citetopics.fitting.using.result import Fit
from citetopics.recommending.index import Index
from citetopics.recommending.signals import SIGNALS
from citetopics.utils import container

KIND, VERSION = "recommender", 3
Parts = tuple[pd.Series, dict[str, Any], list[Fit], Index]
#: The fits have one corpus, so these are written once.
_SHARED = ("links/", "roles/", "training/")


def write(path: str | os.PathLike, parts: Parts, force: bool) -> None:
    weights, settings, fits, index = parts
    record: dict[str, Any] = {"weights": weights.to_dict(), "settings": settings, "fits": []}
    arrays = outline.pack_matrix("counts", index.counts) | {"axes": index.axes}
    for number, fit in enumerate(fits):
        own, tables = storage.pack_fit(vars(fit))
        record["corpus"] = own.pop("corpus")
        record["fits"].append(own)
        for name, table in tables.items():
            arrays[name if name.startswith(_SHARED) else f"fits/{number}/{name}"] = table
    container.write(path, KIND, VERSION, record, arrays, force)


def read(path: str | os.PathLike) -> Parts:
    record, arrays = container.read(path, KIND, VERSION)
    with container.reading(path, KIND):
        fits: list[Fit] = []
        for number, own in enumerate(record["fits"]):
            tables = {name.removeprefix(f"fits/{number}/"): a for name, a in arrays.items()}
            fields = storage.unpack_fit(own | {"corpus": record["corpus"]}, tables)
            if fits:
                fields["training"] = fits[0].training
            fits.append(Fit(saved_model.deferred(fields["settings"]), **fields))
        counts = outline.unpack_matrix("counts", arrays, fits[0].params["beta"].shape[1])
        if "axes" not in arrays:  # Version 1 had the first ten signals, and no latent axes.
            record["weights"] = dict.fromkeys(SIGNALS[10:], 0.0) | record["weights"]
        elif arrays["axes"].ndim != 2 or len(arrays["axes"]) != counts.shape[1]:
            raise ValueError("its axes are not of its words")
        index = Index(outline.unpack(record["corpus"], arrays, counts), arrays.get("axes"))
        weights = {name: float(record["weights"][name]) for name in SIGNALS}
        return pd.Series(weights, name="weight"), record["settings"], fits, index
