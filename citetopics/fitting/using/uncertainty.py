"""Draws from a fit's posterior, and the intervals and diagnostics that follow from them.

Each function takes a `Fit`, whose module imports this one.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from citetopics.errors import CitetopicsError, share, whole_number
from citetopics.inference.gibbs import diagnostics as chain_diagnostics
from citetopics.inference.gibbs.sample import dirichlet, generator_for
from citetopics.utils.free_memory import free_memory

#: From a guide, unless the caller says.
_DRAWS = 100
_FOR_AN_INTERVAL = 400


def shape_of(fit: Any, number: int | None) -> tuple[int, int]:
    """Chains and draws."""
    if fit.sample is None:
        return 1, _DRAWS if number is None else whole_number("number", number)
    if number is not None:
        raise CitetopicsError(
            "a Gibbs fit has the draws that it kept: set their number with fit(draws=)"
        )
    return fit.sample.log_joint.shape


def names_of(fit: Any) -> list[str]:
    """All that has draws; without the model's code, all that has them as it was stored."""
    names = fit.sample.names if fit.sample else ["theta"] * _has_plain_guide(fit)
    return list(dict.fromkeys(names + (_rerun(fit).names if fit.model else [])))


def _has_plain_guide(fit: Any) -> bool:
    return fit.theta.family in ("dirichlet", "logistic_normal")


def _rerun(fit: Any) -> Any:
    from citetopics.fitting.using.guide_draws import Rerun  # It loads torch.

    return Rerun(fit)


def each_draw(fit: Any, name: str, number: int, seed: int = 0) -> Iterator[np.ndarray]:
    """Each chain's in turn."""
    if fit.sample and name in fit.sample.names:
        return fit.sample.each(name)
    if not fit.sample and name == "theta" and _has_plain_guide(fit):
        return _theta_draws(fit, number, seed)
    if fit.model is None:
        raise CitetopicsError(
            f"the draws of {name!r} need the model {fit.settings['model']!r}, whose code is never "
            "saved: pass it as load(path, model=...)"
        )
    if name in (rerun := _rerun(fit)).names:
        return rerun.each(name, number, seed)
    if name in fit.params or name in rerun.program.story.computed:
        remedy = 'fit with method="gibbs", or make it a site with a prior'
        raise CitetopicsError(
            f"{name!r} is a point estimate in this fit, so it has no draws or intervals"
            + f": {remedy}" * (not fit.sample)
        )
    raise CitetopicsError(
        f"the fit has no draws of {name!r}; it has {', '.join(names_of(fit)) or 'none'}"
    )


def _theta_draws(fit: Any, number: int, seed: int) -> Iterator[np.ndarray]:
    generator, (first, *variance) = generator_for("theta", seed), fit.theta.parameters
    for _ in range(number):
        if variance:
            yield special.softmax(generator.normal(first, np.sqrt(variance[0])), -1)
        else:
            yield dirichlet(first, generator)


def draws(fit: Any, name: str, number: int | None, seed: int) -> np.ndarray:
    if not isinstance(name, str):
        raise CitetopicsError(f'draws takes one name, such as "theta", not {name!r}')
    if fit.sample and seed:
        raise CitetopicsError("a Gibbs fit has the draws that it kept: give fit another seed")
    shape, found = shape_of(fit, number), None
    for place, draw in zip(
        np.ndindex(shape),
        each_draw(fit, name, shape[1], whole_number("seed", seed, 0)),
        strict=True,
    ):
        if found is None:
            if (needed := np.prod(shape) * draw.nbytes) > (free := free_memory()).bytes:
                raise CitetopicsError(
                    f"the draws of {name!r} need {needed / 1e9:,.2f} GB, and "
                    f"{free.bytes / 1e9:,.2f} GB are free {free.limit}: ask for fewer"
                )
            found = np.empty((*shape, *draw.shape), draw.dtype)
        found[place] = draw
    return found  # type: ignore[return-value]


def interval(
    fit: Any, level: float, quantity: Callable[..., np.ndarray], *names: str
) -> dict[str, np.ndarray]:
    """The equal-tailed interval of something that is computed from draws of these names."""
    tail = (1 - share("level", level)) / 2
    together = zip(*(each_draw(fit, name, _FOR_AN_INTERVAL) for name in names), strict=True)
    found = [quantity(*own) for own in together]
    if len(found) < (least := round(1 / tail) - 1):
        raise CitetopicsError(
            f"a {100 * level:g}% interval needs at least {least} draws, and the fit has "
            f"{len(found)}: run more sweeps, or keep more with fit(draws=)"
        )
    # This rule's ends have the right share of the posterior beyond them, however few the draws.
    return dict(
        zip(("low", "high"), np.quantile(found, [tail, 1 - tail], 0, method="weibull"), strict=True)
    )


def word_intervals(fit: Any, table: pd.DataFrame, level: float) -> dict[str, np.ndarray]:
    words = fit.vocabulary or map(str, range(fit.params["beta"].shape[1]))
    cells = table.topic.to_numpy(), pd.Index(words).get_indexer(table.word)

    def probabilities(beta: np.ndarray) -> np.ndarray:  # A Poisson model's rows are rates.
        beta = beta if beta.shape == fit.params["beta"].shape else beta.T
        return beta[cells] / beta.sum(1)[cells[0]]

    return interval(fit, level, probabilities, "beta")


def weight_intervals(fit: Any, level: float) -> dict[str, np.ndarray]:
    training = fit.training
    without = np.setdiff1d(np.arange(len(fit.ids)), training.rows)
    own, others = training.lengths[training.rows], training.lengths[without]
    columns = pd.Index(training.targets).get_indexer(without)

    def weights(theta: np.ndarray, pi: Any = None, omega: Any = None) -> np.ndarray:
        if not np.allclose(theta.sum(1), 1):
            raise CitetopicsError(
                "the site 'theta' is not the documents' proportions, so the weights have no "
                'interval: give it another name, and those the name "theta" by pyro.deterministic'
            )
        cited = fit.fitted_means[without]
        if pi is not None:  # Link-PLSA-LDA's documents that are only cited.
            joint = np.maximum(omega.T[columns] * pi, 1e-300)
            cited = joint / joint.sum(1, keepdims=True)
        total = own @ theta + others @ cited
        return total / total.sum()

    has_cited = len(without) and fit.sample and fit.is_hand_written and (columns >= 0).all()
    ends = interval(fit, level, weights, "theta", *(["pi", "omega"] if has_cited else []))
    # Where each document was left out, q's spread is put around the weight that results.
    shift = training.lengths @ (fit.proportions.to_numpy() - fit.fitted_means)
    return {name: (end + shift / training.lengths.sum()).clip(0, 1) for name, end in ends.items()}


def diagnostics(fit: Any, name: str | None) -> pd.DataFrame:
    if fit.sample is None:
        raise CitetopicsError(
            f"{fit.label} has no chains to diagnose, and its draws are independent ones from q: "
            'fit with method="gibbs"'
        )
    if name is None:
        monitored = chain_diagnostics.monitored(fit.sample)
        found, index = np.stack(list(monitored.values()), -1), pd.Index(monitored, name="quantity")
    else:
        found = draws(fit, name, None, 0)
        labels = [f"{name}[{', '.join(map(str, cell))}]" for cell in np.ndindex(found.shape[2:])]
        found, index = found.reshape(*found.shape[:2], -1), pd.Index(labels, name="quantity")
    return chain_diagnostics.summary(found, index)
