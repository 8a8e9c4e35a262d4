"""Whether chains agree, and how many independent draws they are worth. The sums are ArviZ's."""

import numpy as np
import pandas as pd

from citetopics.inference.gibbs.sample import Sample

#: Chains agree while R-hat is below this. With a hundred draws each, chance alone reaches 1.05.
LARGEST_R_HAT = 1.1
#: ArviZ needs so many draws of a chain.
LEAST_DRAWS = 4


def monitored(sample: Sample) -> dict[str, np.ndarray]:
    """The log joint, and the share of each discrete site's tokens that have each value."""
    found = {"log_joint": sample.log_joint}
    for site, shares in sample.shares.items():
        found |= {f"share of {site} = {k}": shares[..., k] for k in range(shares.shape[-1])}
    return found


def r_hat(draws: np.ndarray) -> np.ndarray:
    """The rank-normalised split R-hat. (chains, draws, quantities) -> (quantities,)."""
    if len(draws) == 1:  # Its halves stand for two chains, and ArviZ splits each again.
        half = draws.shape[1] // 2
        draws = draws[0, draws.shape[1] - 2 * half :].reshape(2, half, draws.shape[2])
    return _statistic("rhat", draws)


def disagreement(quantities: dict[str, np.ndarray]) -> tuple[str, float] | None:
    """The one with the largest R-hat, and that, if it is too large."""
    found = np.nan_to_num(r_hat(np.stack(list(quantities.values()), -1)), posinf=np.inf)
    return (list(quantities)[found.argmax()], found.max()) if found.max() > LARGEST_R_HAT else None


def summary(draws: np.ndarray, index: pd.Index) -> pd.DataFrame:
    """A row for each quantity of (chains, draws, quantities)."""
    columns = {"mean": draws.mean((0, 1)), "sd": draws.std((0, 1)), "r_hat": r_hat(draws)}
    columns["ess_bulk"] = _statistic("ess", draws, method="bulk")
    columns["ess_tail"] = _statistic("ess", draws, method="tail", prob=(0.05, 0.95))
    return pd.DataFrame(columns, index)


def _statistic(name: str, draws: np.ndarray, **options: object) -> np.ndarray:
    """NaN for a quantity that never varies, or has too few draws."""
    from arviz_stats.base import array_stats  # It imports scipy.stats, which is slow.

    found, varies = (
        np.full(draws.shape[2], np.nan),
        np.ptp(draws, (0, 1)) > 0 if draws.size else False,
    )
    if draws.shape[1] >= LEAST_DRAWS and np.any(varies):
        with np.errstate(divide="ignore", invalid="ignore"):
            found[varies] = getattr(array_stats, name)(
                np.moveaxis(draws[..., varies], 2, 0), **options
            )
    return found
