"""A start for Pairwise Link-LDA.

A document has hundreds of absent pairs for each of its words, and they echo whatever gamma it
starts with. From random topics they freeze it there, so the topics come from Link-PLSA-LDA.
"""

from dataclasses import replace

import numpy as np
import torch

from citetopics.data import Data
from citetopics.data.entries import Values
from citetopics.data.observed import Observed
from citetopics.guides.link_plsa_lda import link_plsa_lda as guide
from citetopics.inference.cavi.pairwise import PairwiseUpdates
from citetopics.inference.compiled.engine import Engine
from citetopics.inference.compiled.schedules import BatchSchedule
from citetopics.inference.exact.program import Program
from citetopics.inference.loop import Finish, Plan, finish
from citetopics.inference.priors import Priors
from citetopics.models.link_plsa_lda import link_plsa_lda

ITERATIONS, TOLERANCE = 200, 1e-5
_PSEUDO_COUNT = 0.01


def informed_start(updates: PairwiseUpdates, run: Finish = finish) -> Values:
    data = updates.data
    beta, theta = _link_plsa_lda(data, run)
    values = {name: make() for name, make in updates.start().items() if name not in ("beta", "phi")}
    values = updates.spread(values | {"beta": beta.to(data.device), "gamma": data.tensor(theta)})
    words = data.lengths[:, None] * values["gamma"]
    values["gamma"] = updates.alpha(values) + words + updates.pair_topics(values)
    return updates.apply(["eta"], values)


def _link_plsa_lda(data: Observed, run: Finish) -> tuple[torch.Tensor, np.ndarray]:
    """Its topics, and each document's proportions with its roles' counts pooled."""
    layout, alpha = data.layout, data.alpha.cpu().numpy()
    citing = np.flatnonzero(np.diff(layout.links.indptr))
    layout = replace(layout, rows=citing, cited_rows=layout.rows[layout.target_documents])
    roles = Data(layout, data.num_topics, data.given_alpha, data.seed)
    program = Program(link_plsa_lda, guide, Priors(None, _PSEUDO_COUNT), roles)
    engine = Engine(program, program.start(), "float64")
    run(BatchSchedule(engine, held=True, inner_sweeps=1), Plan(ITERATIONS, TOLERANCE))
    fitted = engine.export()
    counts = np.full((data.num_documents, data.num_topics), alpha)
    cited_words = data.lengths.cpu().numpy()[layout.target_documents].sum()
    counts[layout.target_documents] += cited_words * (fitted["omega"].T * fitted["pi"]).numpy()
    counts[citing] += fitted["gamma"].numpy() - alpha
    return fitted["beta"], counts / counts.sum(1, keepdims=True)
