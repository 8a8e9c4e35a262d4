"""What each topic cites: by the model's tables, and by the citations that the corpus holds."""

from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import pandas as pd
from scipy import sparse, special

from citetopics.corpus import graph
from citetopics.data.training import Training
from citetopics.errors import CitetopicsError, warn
from citetopics.fitting.using.topic_words import top_of_each_topic
from citetopics.inference.theta import Theta
from citetopics.utils.isolation import isolated

if TYPE_CHECKING:
    from citetopics.fitting.using.inferring import NewDocuments
    from citetopics.fitting.using.posterior import Posterior

_CELLS = 2**22
#: So many documents test whether a model's citations are a mixture over topics, to this total
#: variation distance, which leaves room for a model that predicts by sampling.
_CHECKED, _TOLERANCE = 10, 0.05
#: Without a model's code, any other parameter might have a say in what is cited.
_KNOWN_PARAMETERS = {"beta", "omega", "eta", "pi", "alpha", "mu", "sigma"}


class Fitted(Protocol):
    """What this module reads of a `Fit`."""

    model: Any
    params: dict[str, np.ndarray]
    posterior: dict[str, np.ndarray]
    settings: dict[str, Any]
    training: Training
    theta: Theta
    left_out: np.ndarray | None

    @property
    def is_hand_written(self) -> bool: ...

    def topic_link_scores(self) -> np.ndarray: ...

    def on_documents(self, new: Any, text_only: bool, training: Training) -> "NewDocuments": ...


def influential_documents(fit: Fitted, number: int) -> pd.DataFrame:
    require_links(fit)
    table = fit.topic_link_scores()
    return top_of_each_topic(table, number, _names(fit.training), probability=table)


def most_cited(fit: Fitted, number: int) -> pd.DataFrame:
    require_links(fit)
    received = citations_received(fit)
    shares = received / received.sum(1, keepdims=True).clip(1e-300)
    names = _names(fit.training)
    table = top_of_each_topic(received, number, names, probability=shares, citations=received)
    return table[table.citations > 0].reset_index(drop=True)


def require_links(fit: Fitted) -> None:
    if fit.settings["links"] is None:
        raise CitetopicsError(f"{fit.settings['model']} does not model links")


def has_eta(fit: Fitted) -> bool:
    """Whether a pair's link has a chance for each two topics, by the name "eta"."""
    size = fit.settings["num_topics"]
    return fit.settings["links"] == "pairs" and np.shape(fit.params.get("eta", ())) == (size, size)


def citations(training: Training) -> sparse.csr_array:
    """Documents x documents, without a document's links to itself or to its copy."""
    links, numbers = training.corpus.links_to(training.corpus.ids), training.original_numbers
    distinct = numbers[graph.entry_rows(links)] != numbers[links.indices]
    return graph.with_values(links, links.data * distinct)


def citations_received(fit: Fitted) -> np.ndarray:
    """Each citation, shared among the topics by its posterior (equation 7). -> (K, M).

    That is in proportion to the citing document's share of topic k times the chance that k cites
    the target, so whatever makes a target likelier under every topic, such as its length, cancels.
    The share is that in `proportions`, or if those are the bound's own, exp(E[log theta_dk]).
    """
    links = citations(fit.training)[fit.training.rows][:, fit.training.targets]
    if fit.left_out is None:
        weights = special.softmax(expected_logs(fit.theta), axis=1)
    else:
        weights = fit.left_out[fit.training.rows]
    if (table := _link_table(fit)) is None:
        return (links.T @ (fit.theta.mean() if fit.left_out is None else weights)).T
    citing, totals, table = graph.entry_rows(links), np.empty(links.nnz), table.clip(1e-200)
    for block in graph.row_blocks(links.nnz, len(table), _CELLS):
        totals[block] = (weights[citing[block]] * table.T[links.indices[block]]).sum(1)
    return table * (graph.with_values(links, links.data / totals).T @ weights).T


def expected_logs(theta: Theta) -> np.ndarray:
    """E[log theta]; for a logistic normal, lambda, which differs by a constant a document."""
    if theta.family == "dirichlet":
        gamma = theta.parameters[0]
        return special.digamma(gamma) - special.digamma(gamma.sum(1, keepdims=True))
    if theta.family == "logistic_normal":
        return theta.parameters[0]
    return np.log(theta.mean().clip(1e-300))


def link_block(posterior: "Posterior", documents: np.ndarray, incoming: bool = False) -> np.ndarray:
    """These new documents x the targets."""
    if posterior.link_kind() == "links":
        return posterior.link_probabilities(documents, np.arange(posterior.data.num_targets))
    targets = posterior.data.layout.target_documents
    if incoming:
        return posterior.link_probabilities(targets, documents).T.copy()
    return posterior.link_probabilities(documents, targets)


def _link_table(fit: Fitted) -> np.ndarray | None:
    """The chance that a document wholly of each topic cites each target. -> (K, M)."""
    shape = fit.settings["num_topics"], len(fit.training.targets)
    has_omega = fit.settings["links"] == "links" and np.shape(fit.params.get("omega", ())) == shape
    is_plain = fit.params.keys() <= _KNOWN_PARAMETERS
    if fit.is_hand_written or (fit.model is None and (has_omega or has_eta(fit)) and is_plain):
        return fit.topic_link_scores()
    if fit.model is None:
        cause = "its code was not passed to load"
    elif (table := _asked_of_the_model(fit)) is not None:
        return table
    else:
        cause = "its citations are not a mixture over the citing document's topics"
    warn(
        f"cannot tell which topic a citation comes from in {fit.settings['model']}, as {cause}: "
        "each is shared out by the citing document's topic proportions"
    )
    return None


def _asked_of_the_model(fit: Fitted) -> np.ndarray | None:
    """Run the model on a document of each pure topic, and check that real ones mix those."""
    theta, size = fit.theta.parameters[0], fit.settings["num_topics"]
    name = next((n for n, array in fit.posterior.items() if np.array_equal(array, theta)), None)
    if name is None:
        return None
    places = np.linspace(0, len(theta) - 1, size + _CHECKED).astype(int)
    pure = {"dirichlet": 1e9, "logistic_normal": 50.0, "point": 1.0}[fit.theta.family]
    with isolated():
        some = fit.training.corpus.take(fit.training.rows[places])
        posterior = fit.on_documents(some, True, fit.training).as_fitted(places)
        corners = pure * np.eye(size) + (fit.theta.family == "dirichlet")
        posterior.values[name][:size] = posterior.values[name].new_tensor(corners)
        scores = link_block(posterior, np.arange(len(places)))
    table, real = scores[:size], scores[size:]
    gaps = np.abs(fit.theta.take(places[size:]).mean() @ table - real).sum(1) / 2
    return table if (gaps <= _TOLERANCE * real.sum(1)).all() else None


def _names(training: Training) -> dict[str, list[str]]:
    titles = training.corpus.titles or training.corpus.ids
    return {"id": training.target_ids, "title": [titles[row] for row in training.targets]}


def warn_if_constant(scores: np.ndarray) -> None:
    if scores.shape[1] > 1 and (np.ptp(scores, axis=1) <= 1e-9 * scores.max(1)).all():
        warn(
            "every target gets the same link score, so the model's links do not depend on the "
            "cited document; if they are to follow its words' topics, use data.mean_assignment"
        )
