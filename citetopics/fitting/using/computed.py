"""What a story computes with `pyro.deterministic`, at draws of its sites."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import torch

from citetopics.data.entries import Values
from citetopics.errors import CitetopicsError
from citetopics.inference.exact.program import Program
from citetopics.inference.graph.expressions import COLUMN, DRAW, MEAN, evaluate


def sites_behind(program: Program, name: str) -> set[str]:
    expression, model = program.story.computed[name], program.story.model
    sites = expression.reads(DRAW)
    if expression.reads(COLUMN, MEAN) or any(
        model[x].plate not in (None, "documents") for x in sites
    ):
        raise CitetopicsError(f"{name!r} is computed from single words, of which a fit keeps none")
    return sites


def computed_draws(
    program: Program, values: Values, name: str, states: Iterable[Mapping[str, np.ndarray]]
) -> Iterator[np.ndarray]:
    """A state has a draw of each site that it reads, and of any point estimate that has draws."""
    sites_behind(program, name)
    for state in states:
        drawn = {site: torch.from_numpy(np.asarray(draw)) for site, draw in state.items()}
        yield evaluate(program.story.computed[name], values | drawn, drawn).detach().numpy()
