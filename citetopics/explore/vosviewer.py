"""The citation and co-citation networks in VOSviewer's JSON format, coloured by topic."""

import html
import json
import os
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

import numpy as np
from scipy import sparse

from citetopics.corpus import graph
from citetopics.corpus.timeline import dates_as_numbers
from citetopics.errors import CitetopicsError, one_of, warn, whole_number
from citetopics.fitting.using.result import Fit, require_fit
from citetopics.fitting.using.topic_words import Names
from citetopics.readers.references.works import bare_doi, works_of
from citetopics.utils.display import truncated
from citetopics.utils.replacing import replacing

#: Co-citations grow with the square of the works, so that network has far fewer by default.
_MAX_DOCUMENTS = {"citation": 100_000, "co-citation": 1000}
_MAX_CLUSTERS = 1000  # VOSviewer's own


def write_vosviewer(
    fit: Fit,
    path: str | os.PathLike,
    network: str = "citation",
    *,
    max_documents: int | None = None,
    names: Names = None,
    force: bool = False,
) -> None:
    """Write a network for VOSviewer, in which a document's cluster is its largest topic plus 1.

    A document without words, such as an outside work, gets the topics of those that cite it.

    Args:
        network: "citation" joins a document to those that it cites. "co-citation" joins two
            cited documents, as strongly as the number of documents that cite both.
        max_documents: keep so many of the most cited; by default 100,000, or 1,000 for
            co-citation.
        names: what to call topics, by number. The others go by their distinctive words.
        force: replace the file even if it is not such a network.
    """
    require_fit(fit)
    one_of("network", network, _MAX_DOCUMENTS)
    most = _MAX_DOCUMENTS[network] if max_documents is None else max_documents
    whole_number("max_documents", most)
    if fit.links is None or not fit.links.nnz:
        raise CitetopicsError("a network for VOSviewer needs links, and this fit's corpus has none")
    if fit.num_topics >= _MAX_CLUSTERS:
        raise CitetopicsError(f"VOSviewer takes fewer than {_MAX_CLUSTERS:,} topics")
    rows, links = _between_works(fit)
    cited = links.sum(0)
    kept = np.arange(len(rows)) if network == "citation" else np.flatnonzero(cited)
    if len(kept) > most:
        warn(f"{path} has the {most:,} most cited of {len(kept):,} documents: see max_documents")
        kept = np.sort(kept[np.argsort(-cited[kept], kind="stable")[:most]])
    to_kept = links[:, kept]
    joined = to_kept[kept] + to_kept[kept].T if network == "citation" else to_kept.T @ to_kept
    pairs = sparse.triu(joined, 1).tocoo()  # VOSviewer's links have no direction.
    items = list(_items(fit, rows[kept], _topics(fit, rows, links)[kept], cited[kept]))
    labels = [f"{k} · {label}" for k, label in enumerate(fit.topic_labels(names))] + ["no words"]
    content = {
        "items": items,
        "links": [
            {"source_id": one + 1, "target_id": other + 1, "strength": strength}
            for one, other, strength in np.stack([pairs.row, pairs.col, pairs.data], 1).tolist()
        ],
        "clusters": [
            {"cluster": cluster, "label": labels[cluster - 1]}
            for cluster in sorted({item["cluster"] for item in items})
        ],
    }
    with replacing(path, "VOSviewer network", force) as scratch:
        scratch.write_text(json.dumps({"network": content}, allow_nan=False), "ascii")


def _between_works(fit: Fit) -> tuple[np.ndarray, sparse.csr_array]:
    """Each work's row, and the distinct links between works, since `bipartite` makes copies."""
    works, cells = fit.training.original_numbers, fit.training.corpus.links_to(fit.ids).tocoo()
    rows = np.unique(works, return_index=True)[1]
    ends = works[cells.row], works[cells.col]
    links = sparse.csr_array((cells.data, ends), shape=(len(rows), len(rows)))
    return rows, graph.without_self_links(links.sign())


def _topics(fit: Fit, rows: np.ndarray, links: sparse.csr_array) -> np.ndarray:
    """Proportions, or zeros where nothing tells them."""
    has_words = fit.training.lengths[rows, None] > 0
    own = np.where(has_words, fit.proportions.to_numpy()[rows], 0)
    citing = links.T @ own
    return np.where(has_words, own, citing / citing.sum(1, keepdims=True).clip(1e-12))


def _items(
    fit: Fit, rows: np.ndarray, topics: np.ndarray, cited: np.ndarray
) -> Iterator[dict[str, Any]]:
    metadata = fit.metadata.iloc[rows]
    described = zip(
        rows, works_of(None, metadata), dates_as_numbers(metadata, strict=False), strict=True
    )
    for place, (row, work, date) in enumerate(described):
        name, shares = fit.ids[row], topics[place]
        title = " ".join((fit.titles[row] if fit.titles else "").split()) or name
        scores = {"Share of the topic": round(float(shares.max()), 4)}
        item = {
            "id": place + 1,
            "label": f"{work.author} ({work.year})"
            if work.author and work.year
            else truncated(title, 60),
            "description": "<br>".join(
                _as_html(line) for line in dict.fromkeys((title, work.source, name)) if line
            ),
            "cluster": int(shares.argmax() if shares.any() else fit.num_topics) + 1,
            "weights": {"Citations": int(cited[place])},
            "scores": scores | ({} if np.isnan(date) else {"Year": int(date)}),
        }
        if doi := "".join(work.dois) or bare_doi(name):
            item["url"] = f"https://doi.org/{quote(doi)}"
        yield item


def _as_html(text: str) -> str:
    # VOSviewer Online fills in {names} between braces.
    return html.escape(text).replace("{", "&#123;")
