"""The built-in models. Nothing else in the library knows them by name."""

import inspect
from typing import Any

from citetopics.catalogue.built_in import BuiltIn
from citetopics.catalogue.ctm import CTM
from citetopics.catalogue.multinomial import LDA, LinkLDA, LinkPLSALDA
from citetopics.catalogue.pairwise import PairwiseLinkLDA

__all__ = ["CTM", "LDA", "MODELS", "LinkLDA", "LinkPLSALDA", "PairwiseLinkLDA", "rebuild"]

MODELS: dict[str, Any] = {
    kind.NAME: kind for kind in (LDA, LinkLDA, LinkPLSALDA, PairwiseLinkLDA, CTM)
}


def rebuild(settings: dict[str, Any]) -> BuiltIn:
    """The model that a saved fit's settings describe."""
    kind = MODELS[settings["model"]]
    arguments = {name: settings[name] for name in inspect.signature(kind).parameters}
    return kind(**arguments)._under(settings.get("preset"))
