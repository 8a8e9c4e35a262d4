"""Put a fit's contents, the style and the script into one HTML file."""

import base64
import hashlib
import os
from importlib.resources import files

import jinja2
import numpy as np

from citetopics.corpus.corpus import Corpus
from citetopics.errors import whole_number
from citetopics.explore.browser.documents import choose, describe_documents, is_outside
from citetopics.explore.browser.graph import describe_graphs
from citetopics.explore.browser.methods import describe_methods
from citetopics.explore.browser.topics import describe_topics
from citetopics.explore.browser.trend import describe_trend
from citetopics.fitting.using.result import Fit, require_fit
from citetopics.fitting.using.topic_words import Names
from citetopics.utils.replacing import replacing

_CURVE_POINTS = 200
#: In the order in which they run.
_SCRIPTS = "elements names documents lists matching search charts graph topics about navigation"


def report(
    fit: Fit,
    path: str | os.PathLike,
    *,
    corpus: Corpus | None = None,
    names: Names = None,
    max_documents: int = 20_000,
    force: bool = False,
) -> None:
    """Write a page for browsing a fit's topics and documents. It needs no server and no network.

    Args:
        corpus: the one that was fitted. The page then holds the documents' text, shows and searches
            it, and finds similar documents by their words too.
        names: what to call topics, by number. The others go by their distinctive words.
        max_documents: of a larger corpus, the page has each topic's leading documents, then the
            most cited, then a random sample, and says so.
        force: replace the file even if it is not such a page.
    """
    require_fit(fit)
    topics, outside = describe_topics(fit, names), is_outside(fit)
    rows = choose(fit, topics, whole_number("max_documents", max_documents))
    place = {row: number for number, row in enumerate(rows.tolist())}
    for topic in topics:
        topic["cited"] = [[place[row], value] for row, value in topic["cited"] if row in place]
        topic["size"] = len(topic["documents"])
        topic["documents"] = [place[row] for row in topic["documents"] if row in place]
    contents = {
        "title": "Topic browser",
        "summary": repr(fit).removeprefix("Fit(").removesuffix(")"),
        "size": int((~outside).sum()),
        "outside": int(outside.sum()),
        "wordless": int((fit.training.lengths[~outside] == 0).sum()),
        "converged": bool(fit.converged),
        "chains": fit.settings.get("chains", 0),
        "modelsLinks": bool(fit.settings["links"]),
        "common": fit.common_words(),
        "topics": topics,
        "named": [int(number) for number, name in (names or {}).items() if name],
        "trend": describe_trend(fit),
        "graphs": describe_graphs(fit, place),
        "documents": describe_documents(fit, rows, corpus),
        "methods": describe_methods(fit),
        "settings": _settings(fit),
        "departures": fit.departures,
        "notes": fit.notes,
        "progress": _progress(fit),
        # The names that a reader gives are kept in the browser under this key.
        "key": hashlib.sha256(fit.proportions.iloc[:100].to_numpy().tobytes()).hexdigest()[:16],
    }
    with replacing(path, "topic browser", force) as scratch:
        scratch.write_text(_render(contents), encoding="utf-8", newline="\n")


def _progress(fit: Fit) -> dict:
    """What the method followed from step to step. A sampler has no bound."""
    if "elbo" in fit.history:
        column, title, step = "elbo", "The bound, in nats", "iteration"
    else:
        column, title, step = "log_joint", "The log joint probability, in nats", "sweep"
    places = np.linspace(0, len(fit.history) - 1, _CURVE_POINTS).round().astype(int)
    points = fit.history[["iteration", column]].iloc[np.unique(places)].to_numpy(float)
    # JSON has no infinity, which is where an unsmoothed bound can start.
    return {"title": title, "step": step, "points": points[np.isfinite(points[:, 1])].tolist()}


def _settings(fit: Fit) -> list[list[str]]:
    unused = {"built_in"}
    if fit.theta.family != "dirichlet":
        unused |= {"alpha", "estimate_alpha"}
    return [
        [name, f"{value:g}" if isinstance(value, float) else str(value)]
        for name, value in fit.settings.items()
        if name not in unused and (name == "alpha" or not isinstance(value, list | None))
    ]


def _render(contents: dict) -> str:
    folder = files(__package__)
    style = (folder / "page.css").read_text("utf-8")
    script = "".join(
        (folder / "script" / f"{name}.js").read_text("utf-8") for name in _SCRIPTS.split()
    )
    environment = jinja2.Environment(autoescape=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    return environment.from_string((folder / "page.html").read_text("utf-8")).render(
        contents=contents,
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
