"""The term of a blockmodel's pairs, in time linear in the links, for autograd.

A document's absent pairs share one lambda in each role, so their sums over the other side can be
taken first. docs/models/pairwise-link-lda.md derives this.
"""

from typing import Any

import torch
from torch import Tensor

from citetopics.data.pairs import Pairs
from citetopics.inference.cavi.factors.multinomial import safe_log
from citetopics.inference.exact.expectations import surprisal


def pairs_term(
    pairs: Pairs, log_theta: Tensor, citing: Tensor, cited: Tensor, eta: Tensor
) -> Tensor:
    """The two lambdas have a row for each link, and then one for each document."""
    sizes = [pairs.num_links, pairs.num_documents]
    (linking, not_citing), (linked, not_cited) = citing.split(sizes), cited.split(sizes)
    links = linking.T @ linked
    absent = not_citing.T @ _SumOverCited.apply(not_cited, pairs)
    total = (links * safe_log(eta)).sum() + (absent * safe_log(1 - eta)).sum()
    counts = torch.zeros_like(log_theta)
    for own, shared, documents, number in (
        (linking, not_citing, pairs.citing, pairs.absent_as_citing),
        (linked, not_cited, pairs.cited, pairs.absent_as_cited),
    ):
        weighted = number * shared
        counts = (counts + weighted).index_add(0, documents, own)
        total = total + _dot(own, surprisal(own)) + _dot(weighted, surprisal(shared))
    return total + _dot(counts, log_theta)


def _dot(first: Tensor, second: Tensor) -> Tensor:
    return first.reshape(-1) @ second.reshape(-1)


class _SumOverCited(torch.autograd.Function):
    """It is linear, and the sum over the citing side is its transpose."""

    @staticmethod
    def forward(context: Any, rows: Tensor, pairs: Pairs) -> Tensor:
        context.pairs = pairs
        return pairs.sum_over_cited(rows.detach())

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return context.pairs.sum_over_citing(gradient.contiguous()), None
