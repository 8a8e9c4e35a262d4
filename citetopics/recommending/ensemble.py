"""Several quick fits of Link-PLSA-LDA. Each errs in its own way, so together they rank better."""

from collections.abc import Callable
from typing import Any

import numpy as np

from citetopics.corpus.corpus import Corpus
from citetopics.fitting.defining.built_in import LinkPLSALDA
from citetopics.fitting.fit import fit
from citetopics.fitting.using.result import Fit

#: Coarse topics find the field and fine ones the speciality. The first model explains suggestions.
SIZES = (25, 12, 50, 100) * 2
_PASSES = 5
#: A reader sees the first model's topics, so they get time to settle.
_PASSES_TO_EXPLAIN = 20
_DOCUMENTS_A_TOPIC = 3


def fit_ensemble(
    corpus: Corpus, seed: int, done: Callable[[], object], *, explains: bool = False
) -> list[Fit]:
    fits: list[Fit] = []
    seeds = np.random.SeedSequence(seed).generate_state(len(SIZES)).tolist()
    for size, own in zip(SIZES, seeds, strict=True):
        size = min(size, max(2, len(corpus) // _DOCUMENTS_A_TOPIC))
        # Smoother than a lone fit's defaults: a mean of logs gives every member a veto.
        model = LinkPLSALDA(size, alpha=0.3, pseudo_count=0.05)
        is_shown = explains and not fits  # Nobody reads the others' training proportions.
        passes = _PASSES_TO_EXPLAIN if is_shown else _PASSES
        options: dict[str, Any] = {"seed": own, "start": "random", "max_iterations": passes}
        fits.append(fit(model, corpus, "online", leave_out=is_shown, progress=False, **options))
        if fits[-1].interrupted:
            raise KeyboardInterrupt
        done()
    return fits
