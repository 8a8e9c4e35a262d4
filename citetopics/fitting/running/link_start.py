"""A start for stories in which no word reads the proportions. No starting topics then tell them
apart, and an even start is a fixed point of the updates."""

import torch

from citetopics.data.entries import Values
from citetopics.data.start import memberships
from citetopics.inference.compiled.engine import Engine
from citetopics.inference.compiled.kernels.records import InnerLoop
from citetopics.inference.exact.ascent import Derived
from citetopics.inference.exact.program import Program
from citetopics.inference.graph.expressions import DRAW
from citetopics.inference.graph.families import DIRICHLET, GAMMA, NORMAL
from citetopics.inference.graph.roles import proportions_of
from citetopics.inference.graph.structure import CATEGORICAL

#: The counts that it gives each document.
_COUNTS = 100.0


def from_the_links(program: Program, values: Values) -> Values:
    story, data = program.story, program.data
    names = _memberships(program)
    plates = {site.plate for site in story.model.values() if site.reads(DRAW) & names}
    if "words" in plates or not plates & {"links", "pairs"} or data.layout.group.size > 1:
        return {}
    blocks = (b for b in program.graph.blocks.values() if b.sites and names.issuperset(b.sites))
    size = data.num_documents, data.num_topics
    found: Values = {}
    for block in dict.fromkeys(blocks):
        name, start = block.names[0], values[block.names[0]]
        if start.shape == size and (start == start[:, :1]).all():
            shares = data.tensor(memberships(data.layout, data.num_topics, data.seed))
            moved = {
                DIRICHLET.name: start + _COUNTS * shares,
                NORMAL.name: shares.log(),
                GAMMA.name: start * shares * data.num_topics,
                CATEGORICAL: shares,
            }
            found |= {name: moved[block.form]} if block.form in moved else {}
    if found.keys() & program.graph.shared_draws and not program.refusal:
        return found | _tables_given(program, values | found)
    return found


def _memberships(program: Program) -> set[str]:
    """The sites that say which topics a document has."""
    story = program.story
    if theta := proportions_of(story):
        return theta.reads(DRAW)
    if matrix := story.matrix_of("links", augmented=True):
        return story.model[matrix.assignment].arguments["table"].reads(DRAW)
    return {name for name in story.picked if story.model[name].plate == "documents"}


def _tables_given(program: Program, values: Values) -> Values:
    """One M-step. A draw's update keeps nothing of its start, so the tables must have it first."""
    graph = program.graph
    shared = [name for name in graph.order if name not in {*graph.local, *graph.shared_draws}]
    if not graph.compiled or program.data.device != "cpu":
        moved = Derived(program).apply(shared, values)
    else:
        starts = dict(program.declared)
        engine = Engine(program, values, "float64")
        engine.sweeps.visit_all(InnerLoop(0, scored=False), engine.moving)
        engine.maximise(engine.moving, engine.shared, frozenset(graph.local))
        moved = engine.export()
        program.declared.update(starts)  # An engine releases them.
    return {name: moved[name].clone(memory_format=torch.contiguous_format) for name in shared}
