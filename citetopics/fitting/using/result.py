"""A fitted model."""

import os
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse

from citetopics.corpus import graph
from citetopics.corpus.corpus import Corpus
from citetopics.data.new_documents import New, as_corpus, check_new
from citetopics.data.training import Training
from citetopics.errors import CitetopicsError, one_of, warn
from citetopics.fitting.saving import storage
from citetopics.fitting.using import citations, topic_words, uncertainty
from citetopics.inference.gibbs.sample import Sample
from citetopics.inference.link_scores import topic_link_scores
from citetopics.inference.theta import Theta
from citetopics.utils import container
from citetopics.utils.display import notebook_html
from citetopics.utils.isolation import isolated
from citetopics.version import __version__

if TYPE_CHECKING:  # These load torch, which the tables of a saved fit do not need.
    from citetopics.fitting.specification import Specification
    from citetopics.fitting.using.inferring import NewDocuments
    from citetopics.fitting.using.posterior import Posterior


class _Deferred:
    """A field that may be given as a `partial`, which is called when it is first asked for."""

    def __get__(self, fit: Any, owner: type) -> Any:
        if fit is None:
            raise AttributeError("model")  # So the field has no default.
        if isinstance(vars(fit)["model"], partial):
            fit.model = vars(fit)["model"]()
        return vars(fit)["model"]

    def __set__(self, fit: Any, model: Any) -> None:
        vars(fit)["model"] = model


@dataclass(eq=False, repr=False)
class Fit:
    """What `fit` and `load` return.

    Attributes:
        model: the `Model`; None if the fit is of a user's model that was not passed to `load`.
        params: point estimates: `beta` (topics x words), `omega` (topics x `targets`), `pi`,
            `eta` (citing topic x cited topic), `mu`, `sigma` and `alpha`, as the model has them.
            A latent site outside the corpus's plates appears here as its posterior mean.
        posterior: the variational parameters, with a row for each of `posterior_ids`, such as
            `gamma`, or the CTM's `lambda` and `nu2`.
            After Gibbs sampling they are those that give each site its posterior mean.
        history: iteration, seconds, elbo and objective; for Gibbs, log_joint for the last two.
        elbo_error: the standard error where the bound has no closed form, and otherwise None.
        settings: the model's and the method's, as they were used.
        departures: each way in which the fit differs from the paper's procedure.
        notes: what the fit met on the way, such as links against time.
        converged, interrupted: whether it met its stopping rule, or was ended by Ctrl-C.
        ids, titles, vocabulary, metadata, links, text_settings: the training corpus's. `links` has
            a column for every document.
    """

    model: Any = _Deferred()
    _: KW_ONLY
    params: dict[str, np.ndarray]
    posterior: dict[str, np.ndarray]
    history: pd.DataFrame
    elbo_error: float | None
    converged: bool
    interrupted: bool
    settings: dict[str, Any]
    departures: list[str]
    notes: list[str]
    training: Training
    theta: Theta
    #: The proportions of the documents that have no theta, in the corpus's order.
    cited_proportions: np.ndarray
    #: Each document's proportions with its own counts left out of the topics, if they were found.
    left_out: np.ndarray | None = None
    #: What `Provenance` knows the program by. A built-in model as it was written needs none.
    signature: dict[str, float] | None = None
    #: The states that a Gibbs fit keeps of its chains.
    sample: Sample | None = None
    #: Of the library that fitted it.
    version: str = __version__

    def __repr__(self) -> str:
        model = f"{self.settings['model']}, {self.num_topics} topics"
        return f"Fit({model}, {self.label}: {self.outcome()})"

    def _repr_html_(self) -> str:
        if self.theta.family == "none":
            return notebook_html(repr(self), self.top_words(3) if self.has_topics else self.history)
        topics = self.topic_weights()
        topics["label"] = self.topic_labels()
        common = self.common_words()
        shared = f"; common to the collection: {', '.join(common)}" if common else ""
        return notebook_html(f"{self!r}{shared}", topics.nlargest(30, "weight"))

    @property
    def elbo(self) -> float | None:
        """The final bound in total nats, without the priors on point estimates. Gibbs has none."""
        return None if self.sample else float(self.history.elbo.iloc[-1])

    @property
    def label(self) -> str:
        """The method, with its estimator or schedule."""
        return self.settings["label"]

    @property
    def num_topics(self) -> int:
        return self.settings["num_topics"]

    @property
    def ids(self) -> list[str]:
        return self.training.corpus.ids

    @property
    def posterior_ids(self) -> list[str]:
        """The documents that have a theta: all of them, or Link-PLSA-LDA's citing ones."""
        return [self.ids[row] for row in self.training.rows]

    @property
    def targets(self) -> list[str]:
        """The documents that can be cited."""
        return self.training.target_ids

    @property
    def vocabulary(self) -> list[str] | None:
        return self.training.corpus.vocabulary

    @property
    def titles(self) -> list[str] | None:
        return self.training.corpus.titles

    @property
    def metadata(self) -> pd.DataFrame:
        return self.training.corpus.metadata

    @property
    def links(self) -> sparse.csr_array | None:
        return self.training.corpus.links

    @property
    def text_settings(self) -> dict[str, Any] | None:
        return self.training.corpus.text_settings

    @cached_property
    def proportions(self) -> pd.DataFrame:
        """Documents x topics: E[theta], with each document's own counts left out of the topics.
        A Gibbs fit has the posterior mean."""
        return _by_topic(self.fitted_means if self.left_out is None else self.left_out, self.ids)

    def top_words(
        self, number: int = 10, by: str = "probability", *, level: float | None = None
    ) -> pd.DataFrame:
        """Each topic's likeliest words: columns topic, rank, word and probability.

        `by="distinctive"` ranks by `relevance`, p max(0, log(p / its mean over the topics))^2, and
        leaves the words that are common to the collection for last.
        A `level` such as 0.9 adds the probability's posterior interval, from `low` to `high`.
        """
        table = topic_words.top_words(self.table("beta"), self.training, number, by)
        if level is None:
            return table
        return table.assign(**uncertainty.word_intervals(self, table, level))

    def influential_documents(self, number: int = 5) -> pd.DataFrame:
        """Each topic's likeliest citations, as in table 5: topic, rank, id, title and probability.

        They come from Omega; with eta, they are the chance of a link from a document of the topic.
        Link-PLSA-LDA's Omega counts a document's words with its citations, so it mostly follows
        length. `most_cited` counts citations alone.
        """
        return citations.influential_documents(self, number)

    def most_cited(self, number: int = 5) -> pd.DataFrame:
        """The documents that each topic cites most: topic, rank, id, title, their expected number
        of `citations` from the topic, and `probability`, their share of all that it makes."""
        return citations.most_cited(self, number)

    def topic_weights(self, *, level: float | None = None) -> pd.DataFrame:
        """`weight` is each topic's share of the corpus's words. Link-PLSA-LDA adds `pi`, its share
        of the cited documents' words, which table 5 shows. A fit from several starts adds
        `stability`, the mean probability that a topic shares with its match in the others.
        A `level` such as 0.9 adds the weight's posterior interval, from `low` to `high`."""
        weights = self.training.lengths @ self.proportions.to_numpy()
        columns = {"weight": weights / weights.sum()}
        if level is not None:
            columns |= uncertainty.weight_intervals(self, level)
        if "pi" in self.params and self.params["pi"].shape == weights.shape:
            columns["pi"] = self.params["pi"]
        if "stability" in self.settings:
            columns["stability"] = self.settings["stability"]
        return pd.DataFrame(columns).rename_axis("topic")

    def draws(self, name: str, number: int | None = None, *, seed: int = 0) -> np.ndarray:
        """Draws of "theta", of a site or of a `pyro.deterministic`: chains x draws x its shape.

        A Gibbs fit gives those that it kept, of "beta" and the other tables too. A variational fit
        gives one chain of `number` independent draws from q, 100 by default.
        """
        return uncertainty.draws(self, name, number, seed)

    def diagnostics(self, name: str | None = None) -> pd.DataFrame:
        """A Gibbs fit's `mean`, `sd`, `r_hat`, `ess_bulk` and `ess_tail`, from ArviZ.

        The rows are the log joint and each topic's share of the tokens, or every cell of `name`.
        """
        return uncertainty.diagnostics(self, name)

    def infer(self, new: New, *, text_only: bool = True) -> pd.DataFrame:
        """E[theta] from text alone, documents x topics, for a corpus or for strings. Words that
        the fit lacks are left out.

        With `text_only=False` it also sees the links and metadata that the model generates.
        """
        new = as_corpus(self.training, new)
        if not text_only and self.settings["links"] and new.links is None:
            raise CitetopicsError(
                "text_only=False reads the new documents' links, and they come with none: give the "
                "corpus its links, or an empty matrix if they cite nothing"
            )
        with isolated():
            posterior = self.posterior_of(new, text_only=text_only, warns=True)
            return _by_topic(posterior.proportions(), new.ids)

    def link_scores(self, new: New, direction: str = "outgoing") -> pd.DataFrame:
        """The probability of each citation given the text alone (section 4.2.2), new documents x
        `targets`. A document scores 0 against itself or its copy.

        A model of pairs also gives "incoming", that each training document cites the new one, and
        "within", that the row's new document cites the column's.
        """
        one_of("direction", direction, ["outgoing", "incoming", "within"])
        new = as_corpus(self.training, new)
        kind, name = self.settings["links"], self.settings["model"]
        if kind is None:
            raise CitetopicsError(f"{name} does not generate links, so it cannot score them")
        if kind != "pairs" and direction != "outgoing":
            raise CitetopicsError(f"{name} predicts only outgoing links; PairwiseLinkLDA does all")
        with isolated():
            training = self.training
            if kind == "pairs" and direction == "incoming":
                training = replace(training, targets=training.rows)
            posterior = self.posterior_of(new, training=training, warns=True)
            own = np.arange(len(new))
            if direction == "within":
                scores, columns, same = posterior.link_probabilities(own, own), new.ids, own
            else:
                columns, same = training.target_ids, training.own_targets(new)
                scores = citations.link_block(posterior, own, incoming=direction == "incoming")
        citations.warn_if_constant(scores)
        scores[own[same >= 0], same[same >= 0]] = 0.0
        return pd.DataFrame(scores, pd.Index(new.ids, name="id"), columns, copy=False)

    def predict(self, new: New, name: str) -> pd.Series | pd.DataFrame:
        """What the model expects of metadata that it generates, given the rest.

        `name` is a site that is observed in the documents plate, or a plate of metadata. A number
        gives a series of means, and a category a table of documents x probabilities.
        """
        from citetopics.fitting.using.predictions import predicted

        new = as_corpus(self.training, new)
        with isolated():
            return predicted(self.posterior_of(new, warns=True), name, new.ids)

    def save(self, path: str | os.PathLike, *, force: bool = False) -> None:
        """Write one file that `load` opens. It replaces an older fit, and with `force` any other
        file. A failure leaves that file whole."""
        container.write(path, storage.KIND, storage.VERSION, *storage.pack_fit(vars(self)), force)

    # What follows is for the library's other modules, and is not in docs/reference.md.

    @cached_property
    def fitted_means(self) -> np.ndarray:
        """E[theta] under `posterior`, which is what the model's own predictions read."""
        return self.by_document(self.theta.mean(), self.cited_proportions)

    def outcome(self) -> str:
        """Where the method ended, in a few words."""
        end = "converged" if self.converged else "not converged"
        end, last = "interrupted" if self.interrupted else end, self.history.iloc[-1]
        if self.sample:
            return f"log joint {last.log_joint:,.1f}, {end} after {last.iteration:.0f} sweeps"
        error = "" if self.elbo_error is None else f" ± {self.elbo_error:,.1f} (an estimate)"
        return f"elbo {self.elbo:,.1f}{error}, {end} after {last.iteration:.0f} iterations"

    def topic_labels(
        self, names: topic_words.Names = None, number: int = 4, by: str = "distinctive"
    ) -> list[str]:
        beta = self.table("beta") if self.has_topics else None
        return topic_words.labels(beta, self.training, self.num_topics, names, number, by)

    def common_words(self) -> list[str]:
        """Those that the labels leave out. A model without topics has none."""
        if not self.has_topics:
            return []
        return topic_words.common_words(self.table("beta"), self.training)

    def specification(self) -> "Specification":
        if self.model is None:
            raise CitetopicsError(
                f"new documents need the model {self.settings['model']!r}, whose code is never "
                "saved: pass it as load(path, model=...), or with --model"
            )
        return self.model.specification()

    @property
    def has_topics(self) -> bool:
        """Whether the model says what its topics are, by the name "beta"."""
        return self._instead_of_table("beta") is None

    @property
    def is_hand_written(self) -> bool:
        """Whether it is known to predict as section 4.2.2 does, from theta and the tables."""
        by_hand = self.settings.get("hand_written", True) and "edited" not in self.settings
        return bool(self.settings.get("built_in") and by_hand and vars(self)["model"] is not None)

    def topic_link_scores(self, columns: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Topics x these of the targets."""
        if citations.has_eta(self):
            rows, theta = self.training.targets[columns], self.fitted_means
            return topic_link_scores("pairs", self.params, rows, theta)
        return topic_link_scores("links", {"omega": self.table("omega")}, columns, np.empty(0))

    def posterior_of(
        self,
        new: Corpus,
        *,
        text_only: bool = True,
        training: Training | None = None,
        warns: bool = False,
    ) -> "Posterior":
        """New documents' own parameters, fitted with all else as it is here."""
        training = training or self.training
        found = self.on_documents(new, text_only, training)
        if warns:
            counts = graph.row_range(found.program.data.layout.counts, 0, len(new))
            check_new(training, new, counts)
            lost = (np.diff(counts.indptr) == 0) & (np.diff(new.counts.indptr) > 0)
            if lost.any():
                warn(f"{lost.sum():,} documents have no word that the fit knows, and get the prior")
            if why := found.unseen(new):
                warn(why)
        # Without the sites that are hidden now, a model that had to stay in torch may not have to.
        chose_torch = self.settings.get("backend") == "torch" and "opaque" not in self.settings
        return found.inferred(compiled=not chose_torch)

    def on_documents(self, new: Corpus, text_only: bool, training: Training) -> "NewDocuments":
        from citetopics.fitting.using.inferring import NewDocuments

        self.check_model()
        spec, fitted = self.specification(), (self.params, self.posterior)
        return NewDocuments(spec, self.settings, *fitted, training, new, text_only)

    def check_model(self) -> None:
        """Refuse a model whose code is not that which made the fit."""
        from citetopics.fitting.provenance import Provenance

        saved = {"edit": self.settings.get("edited"), "signature": self.signature}
        now = Provenance.of(self.specification(), self.training, self.signature is not None)
        if change := now.change(saved):
            raise CitetopicsError(
                f"the Pyro code of {self.settings['model']} is not as it was when this fit was "
                f"made, since {change}: pass the model that made it, or fit again"
            )

    def by_document(self, with_theta: np.ndarray, without: np.ndarray) -> np.ndarray:
        """Rows for the documents that have a theta and for the others, in the corpus's order."""
        if not len(without):
            return with_theta
        has_theta = np.zeros(len(self.ids), dtype=bool)
        has_theta[self.training.rows] = True
        merged = np.empty((len(self.ids), self.num_topics))
        merged[has_theta], merged[~has_theta] = with_theta, without
        return merged

    def table(self, name: str) -> np.ndarray:
        """As rows of probabilities, though the story may have them as weights."""
        if (instead := self._instead_of_table(name)) is not None:
            raise CitetopicsError(
                f"{self.settings['model']} has no parameter or site named {name!r} with a row for "
                f"each topic{instead}: say what that is with "
                f'pyro.deterministic("{name}", ...)'
            )
        table, totals = self.params[name], self.params[name].sum(1, keepdims=True)
        return table if np.allclose(totals, 1, 0, 1e-3) else table / totals.clip(1e-300)

    def _instead_of_table(self, name: str) -> str | None:
        """None if that name is topics x words, or targets, with no negative entry."""
        width = len(self.targets) if name == "omega" else self.training.corpus.counts.shape[1]
        if (table := self.params.get(name)) is None:
            return ""
        if table.shape != (self.num_topics, width):
            return f" (it has the shape {table.shape}, and not {(self.num_topics, width)})"
        return " (its rows are not probabilities)" if table.min(initial=0) < 0 else None


def require_fit(value: object) -> None:
    if not isinstance(value, Fit):
        hint = ": give its topic_model" * hasattr(value, "topic_model")
        raise CitetopicsError(f"this takes a Fit, not a {type(value).__name__}{hint}")


def _by_topic(table: np.ndarray, ids: list[str]) -> pd.DataFrame:
    frame = pd.DataFrame(table, pd.Index(ids, name="id"), copy=False)
    return frame.rename_axis(columns="topic")
