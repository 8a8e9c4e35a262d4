"""Pairwise Link-LDA, with its two guides and its start."""

from dataclasses import replace
from typing import Self

from numpy.typing import ArrayLike

from citetopics.data import Data
from citetopics.data.start import STARTS
from citetopics.errors import CitetopicsError, one_of, positive_number
from citetopics.fitting.defining.built_in import BuiltIn
from citetopics.fitting.defining.pairwise_start import informed_start
from citetopics.fitting.specification import Record, Specification, WarmUp
from citetopics.guides.pairwise_link_lda import pairwise_link_lda as literal_guide
from citetopics.guides.pairwise_link_lda_linear import pairwise_link_lda_linear as linear_guide
from citetopics.inference.cavi.pairwise import PairwiseUpdates
from citetopics.inference.cavi.pairwise_linear import LinearPairwiseUpdates
from citetopics.models.pairwise_link_lda import PRIORS, pairwise_link_lda

#: Two lambdas a pair in float64, and the copies of them that an update holds at once.
_BYTES_A_CELL = 2 * 8 * 2
_WARM_UP = WarmUp(informed_start, "a start from Link-PLSA-LDA's topics")


class PairwiseLinkLDA(BuiltIn):
    """Table 3: each ordered pair of documents is a link or not, by a topic drawn from each.

    Args:
        variant: "linear", the default, in which a document's absent pairs share a lambda in each
            role; or "literal", the paper's lambda for every pair, as under `preset="paper"`.
        bipartite: whether the pairs are citing x citable documents, or every ordered pair. By
            default the former if no document has both roles, or the corpus came from `split` or
            `bipartite`. A `date` or `year` in the metadata rules out citing a newer document.
        warm_up: whether to fit Link-PLSA-LDA from the start first, and go on from its topics and
            proportions. By default yes, except under `preset="paper"`.
        max_gigabytes: the literal variant is refused if its lambdas would need more.

    The other arguments are `Model`'s.
    """

    LITERAL = Record(
        "pairwise-link-lda",
        pairwise_link_lda,
        literal_guide,
        PRIORS,
        PairwiseUpdates,
        compiles=False,
    )
    RECORD = replace(LITERAL, guide=linear_guide, updates=LinearPairwiseUpdates, compiles=True)

    def __init__(
        self,
        num_topics: int,
        *,
        variant: str | None = None,
        bipartite: bool | None = None,
        warm_up: bool | None = None,
        max_gigabytes: float = 4.0,
        alpha: ArrayLike = 0.1,
        estimate_alpha: bool = False,
        pseudo_count: float | str | None = None,
    ) -> None:
        super().__init__(
            num_topics, alpha=alpha, estimate_alpha=estimate_alpha, pseudo_count=pseudo_count
        )
        self._variant = (
            None if variant is None else one_of("variant", variant, ["linear", "literal"])
        )
        self.bipartite = None if bipartite is None else bool(bipartite)
        self.warm_up = None if warm_up is None else bool(warm_up)
        self.max_gigabytes = positive_number("max_gigabytes", max_gigabytes)
        self.record = self.LITERAL if self.variant == "literal" else self.RECORD

    @property
    def variant(self) -> str:
        return self._variant or ("literal" if self.paper else "linear")

    def with_preset(self, preset: str | None) -> Self:
        model = super().with_preset(preset)
        model.record = self.LITERAL if model.variant == "literal" else self.RECORD
        return model

    def specification(self) -> Specification:
        spec = super().specification()
        own = {n: getattr(self, n) for n in ("variant", "bipartite", "warm_up", "max_gigabytes")}
        warm = not self.paper if self.warm_up is None else self.warm_up
        tied = "the linear variant: a document's absent pairs share one lambda in each role"
        return replace(
            spec,
            settings=spec.settings | own,
            departures=spec.departures + ([tied] if self.variant == "linear" else []),
            warm_ups=dict.fromkeys(STARTS, _WARM_UP) if warm else {},
            bipartite=self.bipartite,
            pairs_are_targets=True,
            check_size=self._check_size if self.variant == "literal" else spec.check_size,
        )

    def _check_size(self, data: Data) -> None:
        gigabytes = len(data.pairs) * self.num_topics * _BYTES_A_CELL / 1e9
        if gigabytes > self.max_gigabytes:
            raise CitetopicsError(
                f"the literal variant needs about {gigabytes:,.1f} GB for {len(data.pairs):,} "
                f'pairs and {self.num_topics} topics: use variant="linear", '
                f"or raise max_gigabytes from {self.max_gigabytes:g}"
            )
