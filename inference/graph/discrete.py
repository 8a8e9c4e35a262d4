"""Stand-ins for discrete draws: every value at once, and the mean of a document's assignments."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import torch
from torch import Tensor

from citetopics.data import Data
from citetopics.inference.cavi.factors.multinomial import sum_by
from citetopics.inference.graph.draws import Draw
from citetopics.inference.graph.families import independent, variance_under
from citetopics.inference.graph.rules import Lazy, mapped

#: Dimensions kept for plates; enumerated sites take those to their left.
PLATE_DIMS = 3


@dataclass(eq=False)
class Enumerated:
    """Every value of a discrete site along a dimension of its own, with their probabilities.

    Attributes:
        given: the earlier sites of its element on which those are conditional.
        certain: whether they are all 0 or 1.
        picked: if these are some of a shared site's draws, that site and their places in it.
    """

    support: Tensor
    dim: int
    compute: Lazy
    given: tuple["Enumerated", ...] = ()
    certain: bool = False
    picked: tuple[str, Tensor] | None = None

    def __post_init__(self) -> None:
        self.value = self.support.reshape(-1, *[1] * (-self.dim - 1))

    @cached_property
    def probabilities(self) -> Tensor:
        """(*values given, *plates, values)."""
        return self.compute()

    @cached_property
    def aligned(self) -> Tensor:
        """The probabilities with their values along `dim`."""
        q = self.probabilities
        return q[(None,) * (-self.dim - q.dim())].movedim(-1, 0)

    def marginal(self) -> Tensor:
        """(elements, values)."""
        q = self.probabilities
        for site in reversed(self.given):
            q = (q * site.aligned[..., None]).sum(site.dim - 1, keepdim=True)
        return q.reshape(-1, q.shape[-1])

    def at(self, value: Tensor) -> "Enumerated":
        """The stand-in for a distribution that always gives `value`."""
        support = self.support.reshape(-1)
        return Enumerated(
            support, self.dim, lambda: (value[..., None] == support).double(), (), True
        )


class Pickable(Tensor):
    """The values of an enumerated site, as the model gets them. Indexing them by a plate's column,
    as in `topic[words.doc]`, gives those of the draws that the plate's elements pick."""

    plain: Tensor
    pick: Callable[[Tensor], Tensor]

    @staticmethod
    def of(values: Tensor, pick: Callable[[Tensor], Tensor]) -> "Pickable":
        wrapped = values.as_subclass(Pickable)
        wrapped.plain, wrapped.pick = values, pick
        return wrapped

    @classmethod
    def __torch_function__(
        cls, function: Callable, types: Any, args: tuple = (), kwargs: dict | None = None
    ) -> Any:
        name, first = function.__name__, args[0] if args else None
        if isinstance(first, Pickable) and name == "__getitem__" and _is_column(args[1]):
            return first.pick(args[1]).to(first.dtype)
        args, kwargs = mapped(_plain, (args, kwargs or {}))
        result = function(*args, **kwargs)
        is_cast = isinstance(first, Pickable) and name in ("double", "long", "to")
        return Pickable.of(result, first.pick) if is_cast else result  # type: ignore[union-attr]


def _plain(x: Any) -> Any:
    return x.plain if isinstance(x, Pickable) else x


def _is_column(index: Any) -> bool:
    return isinstance(index, Tensor) and index.dtype == torch.long and index.dim() == 1


def mean_assignment(site: str, z: Enumerated | None, data: Data, exact: bool) -> Draw:
    """The share of each document's words that have each value of `z`.

    Its variance is bounded by that of N_d words drawn afresh from the shares, unless it is to be
    `exact`. So the bound depends on phi only through each document's sum, as a kernel needs.
    Without `z`, the kernel has summed them already.
    """
    words, lengths = data.entries("words"), data.lengths[:, None]
    inverse = (1 / lengths).where(lengths > 0, 0.0)

    @cache
    def mean() -> Tensor:
        if z is None:
            return data.known_assignments()
        counts = sum_by(words.doc, words.count[:, None] * z.marginal(), data.num_documents)
        return data.known_assignments() + counts * inverse

    def product_variance(weights: Tensor) -> Tensor:
        if z is None or not (exact or z.certain):
            return variance_under(mean(), weights) * inverse
        each = words.count[:, None] * variance_under(z.marginal(), weights)
        return sum_by(words.doc, each, data.num_documents) * inverse**2

    like = lengths.new_full((), 1 / data.num_topics).expand(data.num_documents, data.num_topics)
    lazy: dict[str, Lazy] = {
        "mean": mean,
        "variance": lambda: product_variance(torch.eye(data.num_topics).to(like)),
    }
    return Draw.of(site, like, independent(like, True, lazy, product_variance=product_variance))
