"""A proposal for a document's tables that have Dirichlet priors.

With a small alpha, a topic's posterior is a spike near zero beside a hump, and no one Dirichlet
covers both. So write a row as g / sum(g), with independent g_k ~ Gamma(alpha_k). Given that n_k
words read cell k, g_k is Gamma(alpha_k + n_k). The proposal draws each g_k from the mixture of
those over n_k, as often as a Gibbs pilot met each n_k.

sum(g) is independent of the row and changes no word's probability, so the target may give it any
density. It gets the same kind of mixture, over the row's total count.
"""

import numpy as np
from scipy import special

from citetopics.evaluation.documents import DirichletPrior, OwnTable
from citetopics.inference.compiled.kernels import kernel

_SWEEPS, _BURN_IN = 600, 120
#: Visits credited to a cell's smallest counts, in case the pilot missed them. The count 0 is the
#: prior itself, so the proposal covers all that the prior does.
_FLOOR, _SMALLEST = 2, 3


def without_unread_cells(table: OwnTable) -> OwnTable:
    """A Dirichlet's cells can be merged. So a row as long as the vocabulary keeps only the cells of
    the document's words, and one for the rest."""
    assert isinstance(table.prior, DirichletPrior)
    alpha = table.prior.alpha
    rows, width = alpha.shape
    read = np.unique(np.concatenate([cells[cells >= 0] for cells in table.cells]) % width)
    if len(read) + 1 >= width:
        return table

    def merged(values: np.ndarray) -> np.ndarray:
        return np.column_stack([values[:, read], np.delete(values, read, axis=1).sum(1)])

    cells = [
        np.where(old < 0, -1, old // width * (len(read) + 1) + np.searchsorted(read, old % width))
        for old in table.cells
    ]
    return OwnTable(
        DirichletPrior(merged(alpha)), merged(table.mean.reshape(rows, -1)).ravel(), cells
    )


class GammaMixture:
    """`rest` is the probability of each state and word, but for the cells of these `tables`."""

    def __init__(
        self,
        tables: list[OwnTable],
        rest: np.ndarray,
        times: np.ndarray,
        generator: np.random.Generator,
    ) -> None:
        priors = [t.prior.alpha for t in tables if isinstance(t.prior, DirichletPrior)]
        rows = [row for alpha in priors for row in alpha]
        self.generator, self.alpha = generator, np.concatenate(rows)
        self.row_of = np.repeat(np.arange(len(rows)), [len(row) for row in rows])
        self.starts = np.cumsum([0, *(alpha.size for alpha in priors)])
        cells = [
            np.broadcast_to(np.where(cells < 0, -1, cells + start), rest.shape).T
            for table, start in zip(tables, self.starts, strict=False)
            for cells in table.cells
        ]
        words = np.repeat(np.arange(len(times)), times)
        by_word = np.ascontiguousarray(rest.T), np.ascontiguousarray(np.stack(cells, axis=1))
        self.counts = _pilot(words, *by_word, self.alpha, self.row_of, generator)

    def draw(self, number: int) -> tuple[list[np.ndarray], np.ndarray]:
        """Each table's cells, and the log of prior over proposal."""
        log_g, log_ratio = np.empty((len(self.alpha), number)), np.zeros(number)
        floor = np.repeat(np.arange(_SMALLEST), _FLOOR)
        for cell, alpha in enumerate(self.alpha):
            met = np.append(self.counts[:, cell], floor)
            shape = alpha + self.generator.choice(met, number)
            # Gamma(a) = Gamma(a + 1) U^(1/a), in logs, since a small a underflows.
            log_g[cell] = np.log(self.generator.gamma(shape + 1))
            log_g[cell] -= self.generator.exponential(size=number) / shape
            log_ratio -= _over_prior(log_g[cell], alpha, met)
        for row in range(self.row_of[-1] + 1):
            cells = self.row_of == row
            log_sum = special.logsumexp(log_g[cells], axis=0)
            log_ratio += _over_prior(log_sum, self.alpha[cells].sum(), self.counts[:, cells].sum(1))
            log_g[cells] -= log_sum
        return np.split(np.exp(log_g.T), self.starts[1:-1], axis=1), log_ratio


def _over_prior(log_g: np.ndarray, alpha: float, met: np.ndarray) -> np.ndarray:
    """The log density of the mixture of Gamma(alpha + n) over the counts `met`, less that of
    Gamma(alpha). For one n, their ratio is g^n Gamma(alpha) / Gamma(alpha + n)."""
    counts, visits = np.unique(met, return_counts=True)
    weights = np.log(visits / len(met)) + special.gammaln(alpha) - special.gammaln(alpha + counts)
    terms = np.outer(counts, log_g) + weights[:, None]
    top = terms.max(0)
    return top + np.log(np.exp((terms - top).clip(-50)).sum(0))


@kernel
def _pilot(
    words: np.ndarray,
    rest: np.ndarray,
    cells: np.ndarray,
    alpha: np.ndarray,
    row_of: np.ndarray,
    generator: np.random.Generator,
) -> np.ndarray:
    """Each cell's count in each sweep of collapsed Gibbs sampling, after the burn-in.

    `rest` is words x states, and `cells` words x lookups x states.
    """
    lookups, size = cells.shape[1:]
    states, counts = np.zeros(len(words), np.int64), np.zeros(len(alpha), np.int64)
    kept, chances = np.empty((_SWEEPS - _BURN_IN, len(alpha)), np.int64), np.empty(size)
    totals, shares = np.empty(row_of[-1] + 1), np.empty(len(alpha))
    for sweep in range(_SWEEPS):
        # A small alpha would keep the words in whichever topics the first few took.
        prior = np.maximum(alpha, 1 - 2 * sweep / _BURN_IN)
        totals[:] = 0.0
        for cell in range(len(alpha)):
            shares[cell] = prior[cell] + counts[cell]
            totals[row_of[cell]] += shares[cell]
        for n, word in enumerate(words):
            for lookup in range(lookups if sweep else 0):
                cell = cells[word, lookup, states[n]]
                if cell >= 0:
                    counts[cell] -= 1
                    shares[cell] = prior[cell] + counts[cell]
                    totals[row_of[cell]] -= 1
            total = 0.0
            for state in range(size):
                chance = rest[word, state]
                for lookup in range(lookups):
                    cell = cells[word, lookup, state]
                    if cell >= 0:
                        chance *= shares[cell] / totals[row_of[cell]]
                total += chance
                chances[state] = total
            threshold, chosen = generator.random() * total, 0
            for state in range(size - 1):
                chosen += chances[state] < threshold
            states[n] = chosen
            for lookup in range(lookups):
                cell = cells[word, lookup, chosen]
                if cell >= 0:
                    counts[cell] += 1
                    shares[cell] = prior[cell] + counts[cell]
                    totals[row_of[cell]] += 1
        if sweep >= _BURN_IN:
            kept[sweep - _BURN_IN] = counts
    return kept
