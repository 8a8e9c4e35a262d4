"""Open a saved fit or recommender."""

import os
from typing import TYPE_CHECKING, Any

from citetopics.errors import CitetopicsError
from citetopics.fitting.defining import saved_model
from citetopics.fitting.saving import storage
from citetopics.fitting.using.result import Fit
from citetopics.recommending import storage as recommender_storage
from citetopics.recommending.recommender import Recommender
from citetopics.utils import container
from citetopics.utils.replacing import kind_of

if TYPE_CHECKING:
    from citetopics.fitting.defining.model import Model


def load(path: str | os.PathLike, model: "Model | None" = None) -> Fit | Recommender:
    """Open a file that `save` wrote. This never imports or runs code from the file.

    A model of your own must be passed in again to handle new documents. Without it, everything
    that was stored still opens.
    """
    if kind_of(path) == recommender_storage.KIND:
        if model is not None:
            raise CitetopicsError(f"{path} is a recommender, which takes no model")
        return Recommender(*recommender_storage.read(path))
    record, arrays = container.read(path, storage.KIND, storage.VERSION)
    with container.reading(path, storage.KIND):
        fields = storage.unpack_fit(record, arrays)
        settings = fields["settings"]
        given = saved_model.deferred(settings) if model is None else _checked(model, settings)
        fit = Fit(given, **fields)
    if model is not None:
        fit.check_model()
    return fit


def _checked(given: "Model", settings: dict[str, Any]) -> "Model | None":
    from citetopics.fitting.defining.catalogue import MODELS, rebuild
    from citetopics.fitting.defining.model import Model

    if not isinstance(given, Model):
        raise CitetopicsError(f"model must be a Model, not a {type(given).__name__}")
    kind = given.specification().settings.get("built_in")
    if kind != settings.get("built_in") or (kind and given.name != settings["model"]):
        raise CitetopicsError(f"the fit is of the model {settings['model']!r}, not {given!r}")
    for name in ("num_topics", "alpha", "estimate_alpha"):
        if getattr(given, name) != settings[name]:
            raise CitetopicsError(
                f"the fit has {name}={settings[name]}, but the model has {getattr(given, name)}"
            )
    if type(given) in MODELS.values():
        return rebuild(settings)
    return given.with_preset(settings.get("preset"))
