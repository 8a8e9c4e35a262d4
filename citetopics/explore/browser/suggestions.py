"""What a document's topics tend to cite, and it does not."""

import numpy as np

from citetopics.corpus.graph import row_blocks
from citetopics.fitting.using.citations import citations_received
from citetopics.fitting.using.result import Fit
from citetopics.recommending.dates import is_later, known_dates
from citetopics.utils.progress import tracked

_NUMBER, _CELLS = 8, 2**22


def suggestions(fit: Fit, rows: np.ndarray) -> list[list[int]]:
    """For each of `rows`, places among them. A document without words gets none, and none is
    later than its document."""
    training, dates = fit.training, known_dates(fit.metadata)
    theta = fit.proportions.to_numpy() * (training.lengths > 0)[:, None]
    # A target counts as cited once by its own topics, so that one not yet cited has a chance.
    table = citations_received(fit) + theta[training.targets].T
    shown = np.isin(training.targets, rows)
    table = table[:, shown] / table.sum(1, keepdims=True).clip(1e-300)
    targets, originals = training.targets[shown], training.original_numbers
    places, number = np.searchsorted(rows, targets), min(_NUMBER, len(targets))
    found: list[list[int]] = [[] for _ in rows]
    for block in tracked(
        row_blocks(len(rows) if number else 0, len(targets), _CELLS), "suggestions"
    ):
        citing = rows[block]
        scores = theta[citing] @ table
        scores[originals[citing, None] == originals[targets]] = 0
        scores[is_later(dates[citing], dates[targets])] = 0
        if fit.links is not None:
            scores[fit.links[citing][:, targets].nonzero()] = 0
        best = np.argpartition(-scores, number - 1, axis=1)[:, :number]
        for place, chosen, values in zip(block, best, scores, strict=True):
            ranked = chosen[np.argsort(-values[chosen], kind="stable")]
            found[place] = places[ranked[values[ranked] > 0]].tolist()
    return found
