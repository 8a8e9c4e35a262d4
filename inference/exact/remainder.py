"""Autograd's part of a compiled model.

It sees the story with the compiled plates passed over. Their expected counts stand in for them,
since those are the gradient of their terms with respect to the logs of the tables. For a
draw that their elements share, their terms are linear in its probabilities.
"""

from collections.abc import Mapping
from typing import Any

from torch import Tensor

from citetopics.data.entries import Values
from citetopics.inference.exact.ascent import Derived
from citetopics.inference.exact.bound import Bound
from citetopics.inference.exact.program import Program
from citetopics.inference.graph.statements import Term
from citetopics.inference.graph.structure import COMPUTED, Block


class Remainder(Derived):
    """`tables` will have each computed table, with its `counts`, and `mixtures` each thing whose
    `term` at some values is the compiled plates' that read shared draws."""

    def __init__(self, program: Program, tables: Mapping[str, Any]) -> None:
        graph = program.graph
        super().__init__(program, left_out=graph.in_kernel)
        self.tables, self.table_of = tables, {x.site: x.tables[0] for x in graph.lookups}
        self.mixtures: list[Any] = []
        #: By the name of the table that it computes.
        self.lookups = {
            x.site: x
            for x in graph.lookups
            if graph.tables[x.tables[0]].kind == COMPUTED and x.site == x.tables[0]
        }

    def bound_of(
        self, block: Block, terms: tuple[Term, ...], values: Values
    ) -> tuple[Bound, Tensor]:
        bound = self.program.bound(values, self.data)
        total = self.share(bound, [key for key in terms if key in bound.sites])
        if block.names[0] in self.program.graph.shared_draws:
            return bound, sum((mixture.term(values) for mixture in self.mixtures), total)
        for name in dict.fromkeys(self.table_of.get(site) for _, site in terms):
            if name in self.lookups:
                logs = self.lookups[name].logs(values, bound.latents)
                total = total + self.tables[name].counts.reshape(-1) @ logs.reshape(-1)
        return bound, total
