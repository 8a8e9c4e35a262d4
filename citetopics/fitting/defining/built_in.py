"""The built-in models. Each is a record, and nothing else in the library knows them by name."""

import inspect
from dataclasses import replace
from typing import Any, ClassVar

from numpy.typing import ArrayLike

from citetopics.fitting.defining.model import Model
from citetopics.fitting.specification import Record, Specification
from citetopics.guides import lda as lda_guide
from citetopics.guides import link_lda as link_lda_guide
from citetopics.guides import link_plsa_lda as link_plsa_lda_guide
from citetopics.inference.cavi.lda import LDAUpdates
from citetopics.inference.cavi.link_lda import LinkLDAUpdates
from citetopics.inference.cavi.link_plsa_lda import LinkPLSALDAUpdates
from citetopics.models import lda, link_lda, link_plsa_lda

#: Every class that has a record, by name. `load` and the command line look here.
MODELS: dict[str, type["BuiltIn"]] = {}


class BuiltIn(Model):
    """A subclass with a `RECORD` is a built-in model. Its arguments are `Model`'s."""

    RECORD: ClassVar[Record]
    NAME: ClassVar[str]

    def __init_subclass__(cls) -> None:
        if "RECORD" in vars(cls):
            cls.NAME = cls.RECORD.name
            MODELS[cls.NAME] = cls

    def __init__(
        self,
        num_topics: int,
        *,
        alpha: ArrayLike = 0.1,
        estimate_alpha: bool = False,
        pseudo_count: float | str | None = None,
    ) -> None:
        super().__init__(
            *(self.RECORD.model, self.RECORD.guide, num_topics),
            alpha=alpha,
            estimate_alpha=estimate_alpha,
            pseudo_count=pseudo_count,
            name=self.NAME,
        )
        self.record = self.RECORD

    def __repr__(self) -> str:
        return f"{type(self).__name__}(num_topics={self.num_topics})"

    def specification(self) -> Specification:
        spec = super().specification()
        known = {"built_in": True} | ({} if self.record.updates else {"hand_written": False})
        return replace(spec, settings=spec.settings | known)


def rebuild(settings: dict[str, Any]) -> BuiltIn | None:
    """The model that a saved fit's settings describe, if it is one of these."""
    if not (settings.get("built_in") and (kind := MODELS.get(settings["model"]))):
        return None
    # An earlier release may have had fewer.
    arguments = {n: settings[n] for n in inspect.signature(kind).parameters if n in settings}
    return kind(**arguments).with_preset(settings.get("preset"))


class LDA(BuiltIn):
    """Latent Dirichlet allocation. It ignores links."""

    RECORD = Record("lda", lda.lda, lda_guide.lda, lda.PRIORS, LDAUpdates)


class LinkLDA(BuiltIn):
    """Table 2: a document draws its citations from its topics, as it does its words."""

    RECORD = Record(
        "link-lda",
        link_lda.link_lda,
        link_lda_guide.link_lda,
        link_lda.PRIORS,
        LinkLDAUpdates,
    )


class LinkPLSALDA(BuiltIn):
    """Table 4: Link-LDA for the citing documents, sharing Omega with PLSA for the cited."""

    RECORD = Record(
        "link-plsa-lda",
        link_plsa_lda.link_plsa_lda,
        link_plsa_lda_guide.link_plsa_lda,
        link_plsa_lda.PRIORS,
        LinkPLSALDAUpdates,
        cited_text=True,
    )
