"""All of the built-in models. Importing one is what lists it in `MODELS`."""

from citetopics.fitting.defining.built_in import LDA, MODELS, LinkLDA, LinkPLSALDA, rebuild
from citetopics.fitting.defining.ctm import CTM
from citetopics.fitting.defining.pairwise import PairwiseLinkLDA

__all__ = ["CTM", "LDA", "MODELS", "LinkLDA", "LinkPLSALDA", "PairwiseLinkLDA", "rebuild"]
