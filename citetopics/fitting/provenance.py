"""What program made a fit or a checkpoint, so that another is never taken for it."""

import copy
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from citetopics.corpus.corpus import Corpus
from citetopics.data.training import Training
from citetopics.errors import warn
from citetopics.fitting.agreement import disagreement
from citetopics.fitting.specification import Specification
from citetopics.inference.exact.signature import difference, signature

#: Saved signatures depend on these, and on all that `_stand_ins` does.
_DOCUMENTS, _LADDER, _LEAST_ENTRIES = 100, 60, 2000


@dataclass(frozen=True)
class Provenance:
    #: How a built-in model's Pyro code differs from its hand-written updates, if it does.
    edit: str | None
    #: None for a built-in model that does not.
    signature: dict[str, float] | None

    @staticmethod
    def of(spec: Specification, training: Training, signed: bool = True) -> "Provenance":
        found = disagreement(spec)
        is_own = signed and (found or not spec.record.updates)
        return Provenance(found and found.cause, _signature(spec, training) if is_own else None)

    def change(self, saved: Mapping[str, Any]) -> str | None:
        """What differs from the program that a file records, if anything."""
        if saved["signature"] == self.signature == {}:
            warn("this model runs only on its own corpus, so it cannot be compared with the file's")
        if saved["signature"] is not None and self.signature is not None:
            return difference(saved["signature"], self.signature)
        if saved["edit"] == self.edit:
            return None
        return self.edit or f"it was edited then, so that {saved['edit']}"


def _signature(spec: Specification, training: Training) -> dict[str, float]:
    guide = spec.guide if spec.record.guide else None  # A derived one follows from the model.
    for corpus in _stand_ins(training):
        with suppress(Exception):  # A story may hold a tensor with a row for each real document.
            data = spec.prepare(corpus, 0)[0]
            data.warns = False
            priors = replace(spec, pseudo_count=0.29, shrinkage=lambda _: 3.0).priors(data)
            return signature(spec.model, guide, priors, data)
    return {}


def _stand_ins(training: Training) -> Iterator[Corpus]:
    """A fit keeps no counts, so these have made-up ones: every word, a varying number of times."""
    real, words = training.corpus, training.corpus.counts.shape[1]

    def counts(size: int) -> sparse.csr_array:
        """The first documents have one word each, 1, 2, 3... times, and the rest ever more."""
        number, ladder = np.arange(max(words, _LEAST_ENTRIES)), np.arange(_LADDER)
        later = _LADDER + (number / len(number)) ** 0.25 * (_DOCUMENTS - _LADDER)
        rare = np.where(number % 50, 1 + number % 3, 60 + (number // 50 % 40) ** 2)
        rows = np.append(ladder, later.astype(int)) % size
        cells = np.append(1 + ladder, rare), (rows, np.append(7 * ladder, number) % words)
        return sparse.csr_array(cells, (size, words), np.int32)

    rows = np.resize(training.rows[:: max(len(training.rows) // _DOCUMENTS, 1)], _DOCUMENTS)
    back = np.subtract.outer(np.arange(_DOCUMENTS), np.arange(_DOCUMENTS))
    links = (back > 0) & (back <= np.arange(_DOCUMENTS)[:, None] % 31)
    metadata = real.metadata.iloc[rows].reset_index(drop=True)
    yield Corpus(counts(_DOCUMENTS), vocabulary=real.vocabulary, links=links, metadata=metadata)
    whole = copy.copy(real)
    whole.counts = counts(len(real))
    yield whole
    rows = np.arange(len(real))  # A story may limit the counts, as a Binomial's total does.
    whole.counts = sparse.csr_array((rows * 0 + 1, (rows, rows % words)), real.counts.shape)
    yield whole
