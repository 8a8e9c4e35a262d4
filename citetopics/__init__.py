"""Topic models for text and citations, written in Pyro."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from citetopics.errors import CitetopicsError, CitetopicsWarning
from citetopics.version import __version__ as __version__

if TYPE_CHECKING:
    from citetopics import datasets, explore, testing
    from citetopics.catalogue import CTM, LDA, LinkLDA, LinkPLSALDA, PairwiseLinkLDA
    from citetopics.choosing import choose_topics
    from citetopics.corpus.corpus import Corpus
    from citetopics.corpus.mapped import open_corpus, write_corpus
    from citetopics.corpus.reading import read_corpus
    from citetopics.data import Data
    from citetopics.distributions import TableCategorical
    from citetopics.evaluation.comparison import compare
    from citetopics.evaluation.held_out import evaluate
    from citetopics.fitting import fit
    from citetopics.inference.exact.elbo import ExactELBO
    from citetopics.loading import load
    from citetopics.model import Model
    from citetopics.recommending.fitting import fit_recommender
    from citetopics.recommending.recommender import Recommender
    from citetopics.result import Fit

# Names load on first use, so that `citetopics --help` does not wait for torch.
_SUBMODULES = ("datasets", "explore", "testing")
_HOMES = {
    "CTM": "catalogue",
    "LDA": "catalogue",
    "LinkLDA": "catalogue",
    "LinkPLSALDA": "catalogue",
    "PairwiseLinkLDA": "catalogue",
    "choose_topics": "choosing",
    "Corpus": "corpus.corpus",
    "open_corpus": "corpus.mapped",
    "write_corpus": "corpus.mapped",
    "read_corpus": "corpus.reading",
    "Data": "data",
    "TableCategorical": "distributions",
    "compare": "evaluation.comparison",
    "evaluate": "evaluation.held_out",
    "fit": "fitting",
    "ExactELBO": "inference.exact.elbo",
    "load": "loading",
    "Model": "model",
    "fit_recommender": "recommending.fitting",
    "Recommender": "recommending.recommender",
    "Fit": "result",
}

__all__ = [
    "CTM",
    "LDA",
    "CitetopicsError",
    "CitetopicsWarning",
    "Corpus",
    "Data",
    "ExactELBO",
    "Fit",
    "LinkLDA",
    "LinkPLSALDA",
    "Model",
    "PairwiseLinkLDA",
    "Recommender",
    "TableCategorical",
    "choose_topics",
    "compare",
    "datasets",
    "evaluate",
    "explore",
    "fit",
    "fit_recommender",
    "load",
    "open_corpus",
    "read_corpus",
    "testing",
    "write_corpus",
]


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
