"""The models in which words, and links if any, are multinomial draws.

Each takes `num_topics`, `alpha`, `estimate_alpha` and `pseudo_count`, as `Model` does.
"""

from typing import ClassVar

from citetopics.catalogue.built_in import BuiltIn
from citetopics.guides import lda as lda_guide
from citetopics.guides import link_lda as link_lda_guide
from citetopics.guides import link_plsa_lda as link_plsa_lda_guide
from citetopics.inference.cavi.lda import LDAUpdates
from citetopics.inference.cavi.link_lda import LinkLDAUpdates
from citetopics.inference.cavi.link_plsa_lda import LinkPLSALDAUpdates
from citetopics.models import lda, link_lda, link_plsa_lda


class LDA(BuiltIn):
    """Latent Dirichlet allocation. It ignores links."""

    NAME = "lda"
    _functions = lda.lda, lda_guide.lda
    _hand_written = LDAUpdates


class LinkLDA(BuiltIn):
    """Table 2: a document draws its citations from its topics, as it does its words."""

    NAME = "link-lda"
    _PLATES: ClassVar[set[str]] = {"documents", "words", "links"}
    _functions = link_lda.link_lda, link_lda_guide.link_lda
    _hand_written = LinkLDAUpdates


class LinkPLSALDA(BuiltIn):
    """Table 4: Link-LDA for the citing documents, sharing Omega with PLSA for the cited."""

    NAME = "link-plsa-lda"
    _PLATES: ClassVar[set[str]] = {"documents", "words", "links", "cited_words"}
    _functions = link_plsa_lda.link_plsa_lda, link_plsa_lda_guide.link_plsa_lda
    _hand_written = LinkPLSALDAUpdates
