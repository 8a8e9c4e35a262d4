"""A fit for pyLDAvis, and a model for Graphviz."""

from typing import TYPE_CHECKING, Any

import numpy as np

from citetopics.corpus.corpus import Corpus
from citetopics.datasets import toy
from citetopics.fitting.using.result import Fit, require_fit
from citetopics.readers.formats.files import optional
from citetopics.utils.isolation import isolated

if TYPE_CHECKING:
    from citetopics.fitting.defining.model import Model


def to_pyldavis(fit: Fit) -> dict[str, Any]:
    """The arguments of `pyLDAvis.prepare`, with the topics in their order here.

    Its page works only with numbers from 1, so topic 0 is its topic 1. Words that training never
    saw are left out, since pyLDAvis divides by their frequency.
    """
    require_fit(fit)
    seen = np.flatnonzero(fit.training.frequencies)
    beta = fit.table("beta")[:, seen]
    return {
        "topic_term_dists": beta / beta.sum(1, keepdims=True),
        "doc_topic_dists": fit.proportions.to_numpy(),
        "doc_lengths": fit.training.lengths,
        "vocab": [fit.vocabulary[v] if fit.vocabulary else str(v) for v in seen],
        "term_frequency": fit.training.frequencies[seen],
        "sort_topics": False,
        "start_index": 1,
    }


def plate_diagram(model: "Model", corpus: Corpus | None = None) -> Any:
    """The model's code as a `graphviz.Digraph`, which Jupyter shows and `.render()` saves.

    The plates of words and links stand beside that of the documents, not within it, as they do in
    the code. A model that reads metadata needs a small `corpus` that has it.
    """
    import pyro

    optional("graphviz", "diagrams", "a plate diagram")
    with isolated(), pyro.get_param_store().scope():
        data = model.prepare(corpus or toy())
        graph = pyro.render_model(model.model, (data,), render_params=True)
    graph.attr(rankdir="LR")  # Upright, the arrows would cross the plates' labels.
    return graph
