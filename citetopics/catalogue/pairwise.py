"""Pairwise Link-LDA, with its two guides and its start."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from citetopics.catalogue.built_in import BuiltIn
from citetopics.corpus.corpus import Corpus
from citetopics.data import Data
from citetopics.errors import CitetopicsError, one_of, positive_number
from citetopics.guides.pairwise_link_lda import pairwise_link_lda as literal_guide
from citetopics.guides.pairwise_link_lda_linear import pairwise_link_lda_linear as linear_guide
from citetopics.inference.cavi.base import HandWritten
from citetopics.inference.cavi.lda import LDAUpdates
from citetopics.inference.cavi.pairwise import PairwiseUpdates
from citetopics.inference.cavi.pairwise_linear import LinearPairwiseUpdates
from citetopics.inference.compiled.pairwise_start import informed_start
from citetopics.inference.entries import Values
from citetopics.inference.exact.parameters import Declared
from citetopics.inference.factors import multinomial, pair_blocks
from citetopics.inference.program import Program
from citetopics.models.pairwise_link_lda import pairwise_link_lda

#: Two lambdas a pair in float64, and the copies of them that an update holds at once.
_BYTES_A_CELL = 2 * 8 * 2
_HELD_OUT_SWEEPS = 200


class PairwiseLinkLDA(BuiltIn):
    """Table 3: each ordered pair of documents is a link or not, by a topic drawn from each.

    Args:
        variant: "linear", the default, in which a document's absent pairs share a lambda in each
            role; or "literal", the paper's lambda for every pair, as under `preset="paper"`.
        bipartite: whether the pairs are citing x citable documents, or every ordered pair. By
            default the former if no document has both roles, or the corpus came from `split` or
            `bipartite`. A `date` or `year` in the metadata rules out citing a newer document.
        max_gigabytes: the literal variant is refused if its lambdas would need more.

    The other arguments are `Model`'s.
    """

    NAME = "pairwise-link-lda"
    _PLATES: ClassVar[set[str]] = {"documents", "words", "pairs"}
    _functions = pairwise_link_lda, linear_guide
    _uses_context = True
    _OWN_START = "a start from Link-PLSA-LDA's topics"

    def __init__(
        self,
        num_topics: int,
        *,
        variant: str | None = None,
        bipartite: bool | None = None,
        max_gigabytes: float = 4.0,
        alpha: float = 0.1,
        estimate_alpha: bool = False,
        pseudo_count: float | None = None,
    ) -> None:
        super().__init__(
            num_topics, alpha=alpha, estimate_alpha=estimate_alpha, pseudo_count=pseudo_count
        )
        self._variant = (
            None if variant is None else one_of("variant", variant, ["linear", "literal"])
        )
        self.bipartite = None if bipartite is None else bool(bipartite)
        self.max_gigabytes = positive_number("max_gigabytes", max_gigabytes)
        self._guide = self._guide_of(self.variant)

    @property
    def variant(self) -> str:
        return self._variant or ("literal" if self._paper else "linear")

    @staticmethod
    def _guide_of(variant: str) -> Any:
        return literal_guide if variant == "literal" else linear_guide

    def _under(self, preset: str | None) -> "PairwiseLinkLDA":
        model = super()._under(preset)
        assert isinstance(model, PairwiseLinkLDA)
        model._guide = self._guide_of(model.variant)
        return model

    @property
    def _has_kernels(self) -> bool:
        return self.variant == "linear"

    def _settings(self) -> dict[str, Any]:
        own = ("variant", "bipartite", "max_gigabytes")
        return super()._settings() | {name: getattr(self, name) for name in own}

    def _departures(self) -> list[str]:
        tied = "the linear variant: a document's absent pairs share one lambda in each role"
        return super()._departures() + [tied] * self._has_kernels

    def _all_pairs(self, corpus: Corpus) -> bool:
        return super()._all_pairs(corpus) if self.bipartite is None else not self.bipartite

    def _targets(self, corpus: Corpus) -> np.ndarray:
        return np.arange(len(corpus)) if self._all_pairs(corpus) else super()._targets(corpus)

    def _program(self, data: Data) -> Program:
        if self.variant == "literal":
            gigabytes = len(data.pairs) * self.num_topics * _BYTES_A_CELL / 1e9
            if gigabytes > self.max_gigabytes:
                raise CitetopicsError(
                    f"the literal variant needs about {gigabytes:,.1f} GB for {len(data.pairs):,} "
                    f'pairs and {self.num_topics} topics: use variant="linear", '
                    f"or raise max_gigabytes from {self.max_gigabytes:g}"
                )
        return super()._program(data)

    def _equations(self, data: Data) -> HandWritten:
        kind = LinearPairwiseUpdates if self.variant == "linear" else PairwiseUpdates
        return kind(data, self._priors(data))

    def _log_prior(self, points: Mapping[str, tuple[Tensor, Declared]], data: Data) -> Tensor:
        eta = pair_blocks.log_prior(points["eta"][0], self.pseudo_count, data.pairs.density)
        return multinomial.log_prior(self.pseudo_count, points["beta"][0]) + eta

    def _lean_start(self, data: Data, given: Values) -> tuple[Values, bool]:
        if "eta" in given and not ((given["eta"] >= 0) & (given["eta"] <= 1)).all():
            raise CitetopicsError("start['eta'] must hold probabilities")
        if given or self._paper:
            return super()._lean_start(data, given)
        updates = self._equations(data)
        assert isinstance(updates, PairwiseUpdates)
        return informed_start(updates), False

    def _settle(self, data: Data, updates: HandWritten, values: Values) -> Values:
        """Text first, as section 4.2.2 has it; then with the pairs, as section 3.1.2 does."""
        size = data.num_documents - data.layout.num_context
        alone = replace(data.layout, rows=data.layout.rows[:size], num_context=0)
        text = Data(alone, data.num_topics, self.alpha, data.seed)
        own = {n: values[n] for n in ("beta", "alpha") if n in values} | {
            "gamma": values["gamma"][:size]
        }
        gamma = super()._settle(text, LDAUpdates(text, updates.priors), own)["gamma"]
        values["gamma"] = torch.cat([gamma, values["gamma"][size:]])
        if data.layout.text_only:
            return values
        assert isinstance(updates, PairwiseUpdates)
        values = updates.spread(values)
        return (
            updates.converge(values)
            if self._paper
            else updates.converge(values, 1e-7, _HELD_OUT_SWEEPS)
        )
