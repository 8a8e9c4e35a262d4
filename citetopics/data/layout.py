"""The roles of a corpus's documents in a model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import sparse

from citetopics.utils.processes import ProcessGroup


@dataclass(frozen=True, eq=False)
class Layout:
    """Which documents have a theta and which can be cited.

    Attributes:
        counts: corpus rows x V words.
        links: corpus rows x M targets.
        rows: the corpus row of each of the D documents that have a theta.
        cited_rows: the corpus row of each target, where its text is PLSA's; otherwise empty.
        target_documents: each target's place among the D documents, or -1.
        num_context: the last so many documents are from training and stay as they were fitted.
        citing, citable: the corpus rows that may be each side of a pair.
        originals: an integer for each corpus row, equal for copies of one document.
        metadata: a row for each corpus row.
        training_metadata: the frame whose values number the categories.
        hidden: the plates that are hidden, and so empty.
        hidden_sites: the sites that are left out of the others.
        given: the metadata that a story reads but has no plate of. The context keeps its own.
        absent_pairs: whether a pair without a link counts as observed.
        vocabulary: the word of each column of `counts`, if they have any.
        categories: those of metadata columns, where `training_metadata` has only some of them.
        group: the processes that hold the rest of the corpus.
        first_topics: gives the topics that a fit starts from, unless they are random.
    """

    counts: sparse.csr_array
    links: sparse.csr_array
    rows: np.ndarray
    cited_rows: np.ndarray
    target_documents: np.ndarray
    num_context: int
    citing: np.ndarray
    citable: np.ndarray
    originals: np.ndarray
    metadata: pd.DataFrame
    training_metadata: pd.DataFrame
    hidden: frozenset[str] = frozenset()
    hidden_sites: frozenset[str] = frozenset()
    given: frozenset[str] = frozenset()
    absent_pairs: bool = True
    vocabulary: list[str] | None = None
    categories: Mapping[str, list] = field(default_factory=dict)
    group: ProcessGroup = field(default_factory=ProcessGroup)
    first_topics: Callable[[], np.ndarray] | None = None

    @property
    def start(self) -> str:
        return "spectral" if self.first_topics else "random"
