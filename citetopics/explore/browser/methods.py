"""A paragraph that says how the fit was made, for the methods section of a paper.

It says only what the fit records. What an older fit or a ready-made corpus does not is left out.
"""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from citetopics.explore.browser.documents import is_outside
from citetopics.fitting.using.citations import citations
from citetopics.fitting.using.result import Fit
from citetopics.inference.gibbs.diagnostics import LARGEST_R_HAT
from citetopics.readers.words import languages
from citetopics.recommending.dates import known_dates

_REFERENCES = {
    "Blei, Ng and Jordan, 2003": "Blei, D. M., Ng, A. Y. and Jordan, M. I. (2003). Latent "
    "Dirichlet allocation. Journal of Machine Learning Research, 3, 993\u20131022.",
    "Blei and Lafferty, 2007": "Blei, D. M. and Lafferty, J. D. (2007). A correlated topic model "
    "of Science. The Annals of Applied Statistics, 1(1), 17\u201335.",
    "Nallapati et al., 2008": "Nallapati, R., Ahmed, A., Xing, E. P. and Cohen, W. W. (2008). "
    "Joint latent topic models for text and citations. Proceedings of KDD 2008, 542\u2013550.",
}
_MODELS = {
    "lda": ("latent Dirichlet allocation", "Blei, Ng and Jordan, 2003"),
    "ctm": ("the correlated topic model", "Blei and Lafferty, 2007"),
    "link-lda": ("Link-LDA", "Nallapati et al., 2008"),
    "link-plsa-lda": ("Link-PLSA-LDA", "Nallapati et al., 2008"),
    "pairwise-link-lda": ("Pairwise Link-LDA", "Nallapati et al., 2008"),
}
_METHODS = {
    "cavi": "coordinate-ascent variational inference",
    "derived": "coordinate-ascent variational inference",
    "online": "online variational inference on minibatches",
    "svi": "gradient-based stochastic variational inference",
    "gibbs": "collapsed Gibbs sampling",
}


def describe_methods(fit: Fit) -> dict[str, str]:
    """The `paragraph`, and the `reference` that it cites, if any."""
    parts = _collection, _words, _links, _model, _priors, _fitting
    sentences = [sentence for part in parts for sentence in part(fit)]
    known = _MODELS.get(fit.settings["model"]) if fit.settings.get("built_in") else None
    return {"paragraph": " ".join(sentences), "reference": _REFERENCES[known[1]] if known else ""}


def _collection(fit: Fit) -> Iterable[str]:
    corpus, account = fit.training.corpus, fit.training.corpus.account or {}
    # Of a document's two rows in a bipartite corpus, the first stands for it.
    own = ~is_outside(fit) & ~pd.Index(corpus.originals).duplicated()
    size, years = int(own.sum()), np.floor(known_dates(fit.metadata)[own])
    if corpus.databases:
        records = (f"{_counted(n, 'record')} from {name}" for name, n in corpus.databases.items())
        merged = account.get("merged_records")
        duplicates = f", and merged {_counted(merged, 'duplicate')}" if merged else ""
        yield f"We read {_listed(records)}{duplicates}."
    read = account.get("documents", size)
    analysed = f"{size:,} of the {read:,} documents" if size < read else _counted(size, "document")
    dated = ""
    if np.isfinite(years).any():
        first, last = int(np.nanmin(years)), int(np.nanmax(years))
        dated = f", dated {first}" + f" to {last}" * (last > first)
        if undated := int(np.isnan(years).sum()):
            dated += f" ({undated:,} undated)"
    yield f"We analysed {analysed}{dated}."
    if wordless := int((fit.training.lengths[own] == 0).sum()):
        yield f"Of these, {wordless:,} had no words to count, and so no topics."


def _words(fit: Fit) -> Iterable[str]:
    settings, frequencies = fit.text_settings or {}, fit.training.frequencies
    if settings:
        text = "titles and any abstracts" if settings.get("with_titles") else "texts"
        codes = settings.get("language", ())
        dropped: list[Any] = [
            settings.get("clean") and "markup and publishers' notices",
            codes and f"the function words of {_listed(map(languages.name_of, codes))}",
            not codes
            and settings["stop_words"]
            and _counted(len(settings["stop_words"]), "stop word"),
            (extra := settings.get("extra_stop_words"))
            and _counted(len(extra), "further stop word"),
            settings.get("letters_only") and "words with numerals",
            (least := settings["min_length"]) > 1 and f"words of fewer than {least} characters",
            (least := settings["min_documents"]) > 1 and f"words in fewer than {least:,} documents",
            (most := settings.get("max_share")) and f"words in over {100 * most:g}% of documents",
        ]
        leaving = f", leaving out {_listed(filter(None, dropped))}" * any(dropped)
        yield f"We counted the words of their {text}{leaving}."
        if settings.get("stemmer"):
            yield f"Words were stemmed with the {settings['stemmer'].title()} stemmer."
        if settings.get("phrases"):
            yield "Frequent phrases counted as one word."
    tokens, distinct = round(frequencies.sum()), int(np.count_nonzero(frequencies))
    yield f"The counts came to {tokens:,} uses of {_counted(distinct, 'distinct word')}."


def _links(fit: Fit) -> Iterable[str]:
    corpus, links, outside = fit.training.corpus, citations(fit.training), is_outside(fit)
    if not links.nnz:
        return
    outward, works = int(outside[links.indices].sum()), _counted(int(outside.sum()), "work")
    beyond = f", and {outward:,} to {works} outside the collection" if outward else ""
    yield f"There were {_counted(links.nnz - outward, 'citation')} among the documents{beyond}."
    account = corpus.account or {}
    if lost := account.get("dangling_links", 0) + account.get("references_without_doi", 0):
        yield f"We left out {_counted(lost, 'reference')} that matched none of the works read."


def _model(fit: Fit) -> Iterable[str]:
    settings = fit.settings
    if settings.get("built_in") and settings["model"] in _MODELS:
        name, source = _MODELS[settings["model"]]
        name = f"{'an edited form of ' * ('edited' in settings)}{name} ({source})"
    else:
        name = f"our own model, \u201c{settings['model']}\u201d"
    uses = ", which models citations as well as words" if settings["links"] else ""
    if not settings["links"] and fit.links is not None and fit.links.nnz:
        uses = ", which does not use the citations"
    yield f"We fitted a topic model with {_counted(fit.num_topics, 'topic')}: {name}{uses}."


def _priors(fit: Fit) -> Iterable[str]:
    """Only a built-in model is known to use its settings."""
    settings, parts = fit.settings, []
    if not settings.get("built_in") or "edited" in settings:
        return
    if fit.theta.family == "dirichlet":
        alpha = ", ".join(f"{value:g}" for value in np.ravel(settings["alpha"]))
        chosen = "learned from the data" if settings.get("estimate_alpha") else f"alpha = {alpha}"
        parts.append(f"a Dirichlet prior on each document's topics ({chosen})")
    if isinstance(count := settings.get("pseudo_count"), int | float) and count > 0:
        parts.append(f"a pseudo-count of {count:.3g} on each topic's words")
    if parts:
        yield f"It had {_listed(parts)}."


def _fitting(fit: Fit) -> Iterable[str]:
    settings, steps = fit.settings, int(fit.history.iteration.iloc[-1])
    seed = f", with random seed {settings['seed']}" if "seed" in settings else ""
    method = _METHODS.get(settings["method"], fit.label)
    yield f"We used {method} in citetopics {fit.version}{seed}."
    if fit.sample is not None:
        yield from _sampling(fit, steps)
        return
    if (starts := settings.get("starts", 1)) > 1:
        yield f"We kept the best of {starts:,} starts."
    end = "converged" if fit.converged else "was stopped before it converged,"
    yield f"The fit {end} after {_counted(steps, 'iteration')}."
    if fit.left_out is not None:
        yield (
            "We then estimated each document's topic proportions again, with its own counts "
            "left out of the topics."
        )


def _sampling(fit: Fit, sweeps: int) -> Iterable[str]:
    chains = fit.settings["chains"]
    span = re.search("the means are of (sweeps [0-9,]+ to [0-9,]*[0-9])", " ".join(fit.notes))
    averaged = f", and averaged {span[1]}" if span else ""
    yield f"We ran {_counted(chains, 'chain')} of {_counted(sweeps, 'sweep')}{averaged}."
    if fit.converged:
        yield f"No split R-hat of the topics' shares was above {LARGEST_R_HAT:g}."
    elif chains > 1:
        yield "The chains were not shown to agree, so the averages may blend different topics."
    else:
        yield "The chain was not shown to have stopped drifting."


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _listed(parts: Iterable[str]) -> str:
    *others, last = [*parts] or [""]
    return f"{', '.join(others)} and {last}" if others else last
