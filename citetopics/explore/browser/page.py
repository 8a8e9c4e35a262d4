"""Put a fit's contents, the style and the script into one HTML file."""

import base64
import hashlib
import os
from importlib.resources import files

import jinja2

from citetopics.errors import whole_number
from citetopics.explore.browser.documents import choose, describe_documents
from citetopics.explore.browser.graph import describe_graph
from citetopics.explore.browser.topics import describe_topics
from citetopics.explore.browser.trend import describe_trend
from citetopics.fitting.using.result import Fit, require_fit
from citetopics.fitting.using.topic_words import Names
from citetopics.utils.replacing import replacing

_CURVE_POINTS = 200
#: In the order in which they run.
_SCRIPTS = "elements names documents search charts graph topics about navigation"


def report(
    fit: Fit,
    path: str | os.PathLike,
    *,
    names: Names = None,
    max_documents: int = 20_000,
    force: bool = False,
) -> None:
    """Write a page for browsing a fit's topics and documents. It needs no server and no network.

    Args:
        names: what to call topics, by number. The others go by their distinctive words.
        max_documents: of a larger corpus, the page has each topic's leading documents, then the
            most cited, then a random sample, and says so.
        force: replace the file even if it is not such a page.
    """
    require_fit(fit)
    topics = describe_topics(fit, names)
    rows = choose(fit, topics, whole_number("max_documents", max_documents))
    place = {row: number for number, row in enumerate(rows.tolist())}
    for topic in topics:
        for kind in ("cited", "typical"):
            topic[kind] = [[place[row], value] for row, value in topic[kind] if row in place]
    history = fit.history.iloc[:: len(fit.history) // _CURVE_POINTS + 1].to_numpy().tolist()
    history.append(fit.history.iloc[-1])
    contents = {
        "title": "Topic browser",
        "summary": repr(fit).removeprefix("Fit(").removesuffix(")"),
        "size": len(fit.ids),
        "wordless": int((fit.training.lengths == 0).sum()),
        "converged": bool(fit.converged),
        "topics": topics,
        "named": [int(number) for number, name in (names or {}).items() if name],
        "trend": describe_trend(fit),
        "graph": describe_graph(fit),
        "documents": describe_documents(fit, rows),
        "settings": _settings(fit),
        "departures": fit.departures,
        "notes": fit.notes,
        # JSON has no infinity, which is where an unsmoothed bound can start.
        "curve": [[i, elbo] for i, _, elbo, _ in history if abs(elbo) < 1e300],
        # The names that a reader gives are kept in the browser under this key.
        "key": hashlib.sha256(fit.proportions.iloc[:100].to_numpy().tobytes()).hexdigest()[:16],
    }
    with replacing(path, "topic browser", force) as scratch:
        scratch.write_text(_render(contents), encoding="utf-8", newline="\n")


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
