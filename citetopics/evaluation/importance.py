"""log p(words) by importance sampling over a document's own tables, such as theta, with each word's
latent sites summed out. The shared tables stay at their estimates."""

from dataclasses import replace
from functools import reduce

import numpy as np
from scipy import special

from citetopics.corpus.corpus import Corpus
from citetopics.errors import warn
from citetopics.evaluation.documents import Document, NormalPrior, OwnTable, documents
from citetopics.evaluation.gamma_mixture import GammaMixture, without_unread_cells
from citetopics.evaluation.student import Student, effective_size
from citetopics.fitting.using.result import Fit

#: Draws x cells that are held at once.
_CELLS = 2**22
#: Below this effective size, the estimate and its error tend to be too small.
_FEW = 30


def log_probabilities(fit: Fit, test: Corpus, draws: int, seed: int) -> np.ndarray:
    """For each document: the estimate, its standard error and the effective sample size."""
    counts, rows = fit.training.matched_counts(test), np.zeros((len(test), 3))
    for number, classes in enumerate(documents(fit.posterior_of(test), counts)):
        generator = np.random.default_rng([seed, number])
        with np.errstate(divide="ignore"):
            parts = (np.log(one.chance) + _log_weights(one, draws, generator) for one in classes)
            log_weights = reduce(np.logaddexp, parts)
        if log_weights.max() == -np.inf or not classes[0].own:  # Exact.
            rows[number] = log_weights[0], 0.0, draws
            continue
        effective = effective_size(log_weights)
        error = np.sqrt(max(1 / effective - 1 / draws, 0.0))  # By the delta method.
        rows[number] = special.logsumexp(log_weights) - np.log(draws), error, effective
    if (median := np.median(rows[:, 2])) < _FEW:
        warn(
            f"a typical document's {draws:,} draws are worth only {median:.1f}, so log_probability "
            "may be too low: raise importance_samples, or judge by completion"
        )
    return rows


def _log_weights(document: Document, draws: int, generator: np.random.Generator) -> np.ndarray:
    """Each proposal is tuned with the other tables at their means, and the weights correct that."""
    if not document.own or not document.shared.any(0).all():
        return np.full(draws, np.log(document.shared.sum(0)) @ document.times)
    normal = [table for table in document.own if isinstance(table.prior, NormalPrior)]
    others = (table for table in document.own if not isinstance(table.prior, NormalPrior))
    dirichlet = [without_unread_cells(table) for table in others]
    document = replace(document, own=normal + dirichlet)
    proposals: list[Student | GammaMixture] = [_student(document, t, generator) for t in normal]
    if dirichlet:
        rest = document.given_means(normal)
        proposals.append(GammaMixture(dirichlet, rest, document.times, generator))
    width = max(*document.shared.shape, sum(table.mean.size for table in document.own))
    block, log_weights = max(_CELLS // width, 1), []
    for start in range(0, draws, block):
        number = min(block, draws - start)
        drawn = [proposal.draw(number) for proposal in proposals]
        tables = [table for some, _ in drawn for table in some]
        log_ratio = sum(ratio for _, ratio in drawn)
        log_weights.append(log_ratio + document.log_likelihood(tables, number))
    return np.concatenate(log_weights)


def _student(document: Document, table: OwnTable, generator: np.random.Generator) -> Student:
    """With all else at its mean, a word's probability is linear in the table's first lookup."""
    assert isinstance(table.prior, NormalPrior)
    others = [other for other in document.own if other is not table]
    rest = document.given_means([*others, table._replace(cells=table.cells[1:])])
    linear = np.zeros((table.mean.size + 1, rest.shape[1]))
    np.add.at(linear, (table.cells[0], np.arange(rest.shape[1])), rest)
    # What reads another document's row is the same for any theta, which sums to one.
    return Student(table.prior, linear[:-1] + linear[-1], document.times, generator)
