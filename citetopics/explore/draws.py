"""A fit's draws for ArviZ."""

from collections.abc import Iterable
from typing import Any

from citetopics.fitting.using import uncertainty
from citetopics.fitting.using.result import Fit, require_fit
from citetopics.readers.formats.files import optional


def to_arviz(fit: Fit, names: str | Iterable[str] | None = None) -> Any:
    """An `arviz.InferenceData` whose posterior has `fit.draws` of these names, or of all.

    theta, beta and omega are indexed by `document`, `topic`, `word` and `target`. A Gibbs fit's log
    joint is `sample_stats.lp`. A variational fit has one chain of independent draws from q.
    """
    require_fit(fit)
    arviz = optional("arviz", "arviz", "to_arviz")
    names = (
        uncertainty.names_of(fit) if names is None else [names] if isinstance(names, str) else names
    )
    posterior = {name: fit.draws(name) for name in names or ["theta"]}
    words = fit.vocabulary or range(fit.training.corpus.counts.shape[1])
    axes = {
        "document": fit.posterior_ids,
        "topic": range(fit.num_topics),
        "word": words,
        "target": fit.targets,
    }
    coords = {axis: list(labels) for axis, labels in axes.items()}
    known = {
        "theta": ["document", "topic"],
        "beta": ["topic", "word"],
        "omega": ["topic", "target"],
    }
    dims = {
        name: own
        for name, own in known.items()
        if name in posterior
        and posterior[name].shape[2:] == tuple(len(coords[axis]) for axis in own)
    }
    statistics = {"lp": fit.sample.log_joint} if fit.sample else None
    data = arviz.from_dict(posterior=posterior, sample_stats=statistics, coords=coords, dims=dims)
    data.posterior.attrs |= {"inference_library": "citetopics", "method": fit.label}
    return data
