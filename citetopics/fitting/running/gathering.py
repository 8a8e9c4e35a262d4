"""Gather what a method has reached into a `Fit`."""

from typing import Any

import numpy as np
import pandas as pd

from citetopics.corpus.corpus import Corpus
from citetopics.data.entries import Values
from citetopics.data.training import Training
from citetopics.fitting.running.leaving_out import leave_documents_out
from citetopics.fitting.running.problem import Problem
from citetopics.fitting.using.posterior import Posterior
from citetopics.fitting.using.result import Fit
from citetopics.inference.loop import Run


def gathered(
    model: Any,
    problem: Problem,
    values: Values,
    training: Training,
    run: Run,
    settings: dict[str, Any],
    departures: list[str],
    *,
    leave_out: bool = False,
) -> Fit:
    spec, posterior = problem.spec, Posterior(problem.as_fitted(values), values)
    held = f"{' and '.join(sorted(spec.held))} held until the topics separate"
    params, variational = (
        {name: posterior.values[name].detach().cpu().contiguous().numpy() for name in names}
        for names in posterior.kept()
    )
    settings = settings | {"links": posterior.link_kind()}
    if settings["method"] == "derived" and not problem.program.graph.compiled:
        settings["opaque"] = list(problem.program.graph.opaque)
    sites = (site for site in problem.program.story.model.values() if site.plate)
    if scales := {site.name: site.scale for site in sites if site.scale not in (None, 0, 1)}:
        settings["scales"] = scales
    if problem.edit:
        settings["edited"] = problem.edit
    if settings["links"] == "pairs":
        settings["link_density"] = posterior.data.pairs.density
    fit = Fit(
        model,
        params=params | posterior.shared_means(),
        posterior=variational | posterior.by_document(),
        history=pd.DataFrame(run.history, columns=["iteration", "seconds", "elbo", "objective"]),
        elbo_error=run.error,
        converged=run.converged,
        interrupted=run.interrupted,
        settings=spec.settings | settings,
        departures=spec.departures + ([held] if spec.held else []) + departures,
        notes=problem.notes(),
        training=training,
        theta=posterior.theta(),
        cited_proportions=np.empty((0, model.num_topics)),
        signature=problem.provenance(training).signature,
    )
    without = np.flatnonzero(training.target_documents < 0)
    without = without[np.argsort(training.targets[without])]
    if len(without) and fit.theta.family != "none":
        points = _cited_proportions(problem, params, without)
        if points is None:  # The model does not say, so they get what their text implies.
            text = posterior.data.layout.counts[training.targets[without]]
            metadata = fit.metadata.iloc[training.targets[without]].reset_index(drop=True)
            points = fit.posterior_of(Corpus(text, metadata=metadata)).proportions()
        fit.cited_proportions = points
    # A start has not seen the documents.
    if leave_out and run.iteration and not spec.paper and fit.theta.family != "none":
        leave_documents_out(fit, problem, values)
    return fit


def _cited_proportions(problem: Problem, params: dict, targets: np.ndarray) -> np.ndarray | None:
    """pi_k Omega_kd, normalised. Link-LDA, with no pi, needs them for other ranks' targets."""
    if not problem.hand_written:
        return None
    pi = params.get("pi", 1.0)
    joint = params["omega"].T[targets]
    joint *= pi
    joint[joint.sum(1) == 0] = pi
    joint /= joint.sum(1, keepdims=True)
    return joint
