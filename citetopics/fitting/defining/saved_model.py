"""A saved fit's model, built when first asked for. Its tables can be read without torch."""

from functools import partial
from typing import Any

#: Known without waiting for the catalogue to load.
NAMES = ("lda", "link-lda", "link-plsa-lda", "pairwise-link-lda", "ctm")


def deferred(settings: dict[str, Any]) -> Any:
    """What `Fit` takes in place of a model. Any other built-in may be missing here, so it is
    looked for at once."""
    if not settings.get("built_in"):
        return None
    return partial(_rebuild, settings) if settings["model"] in NAMES else _rebuild(settings)


def _rebuild(settings: dict[str, Any]) -> Any:
    from citetopics.fitting.defining.catalogue import rebuild

    return rebuild(settings)
