"""Train on the past and test on the future."""

from typing import TYPE_CHECKING

import numpy as np

from citetopics.corpus.timeline import dates_as_numbers
from citetopics.errors import CitetopicsError, warn

if TYPE_CHECKING:
    from citetopics.corpus.corpus import Corpus


def split_by_date(
    whole: "Corpus", candidates: np.ndarray, test_share: float
) -> tuple["Corpus", "Corpus"]:
    """Cut at the date that holds out nearest to `test_share` of the dated `candidates`.

    Nothing from that date on stays in training, not even as a target.
    """
    dates = dates_as_numbers(whole.metadata)
    undated = np.isnan(dates)
    if undated.all():
        raise CitetopicsError("a split by date needs a `date` or `year` column in the metadata")
    distinct, sizes = np.unique(dates[candidates[~undated[candidates]]], return_counts=True)
    if len(distinct) < 2:
        kind = "citing documents" if whole.num_links else "documents"
        raise CitetopicsError(f"a split by date needs {kind} of at least two dates")
    later_shares = 1 - np.cumsum(sizes)[:-1] / sizes.sum()
    held = dates >= distinct[1 + np.argmin(np.abs(later_shares - test_share))]
    if undated.any():
        warn(f"{undated.sum():,} of {len(whole):,} documents have no date, and stay in training")
    kept = np.flatnonzero(~held)
    train, test = whole._take(kept), whole._take(np.flatnonzero(held))
    if whole.links is None:
        return train, test
    train.links, train.targets = whole.links[kept][:, kept], train.ids
    if lost := int(whole.links[kept].sum()) - train.num_links:
        warn(f"{lost:,} links from training documents to held-out ones are left out")
    if whole._roles is not None:
        return train._with_roles(whole.citing[kept], whole.citable[kept]), test
    # Any earlier document may yet be cited. To go by the links would let the future choose.
    return train._with_roles(train.citing, np.ones(len(train), dtype=bool)), test
