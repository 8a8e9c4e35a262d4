"""Tables and graphs for other programs."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from citetopics.errors import CitetopicsError, attempting, one_of, warn, whole_number
from citetopics.explore.citation_flow import citation_graph
from citetopics.explore.correlations import lasso_graph
from citetopics.fitting.using.result import Fit, require_fit
from citetopics.fitting.using.topic_words import Names
from citetopics.readers.formats.files import optional
from citetopics.utils.replacing import TABLE, check_replaceable, columns_of, replacing

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_OTHER_FORMATS = (".xlsx", ".xls", ".ods", ".json", ".jsonl", ".html", ".gz", ".zip")
_SOMETIMES_EXPORTED = ("words.*", "influence.*", "topic-citations.graphml", "citations.graphml")


def write_table(table: pd.DataFrame, path: str | os.PathLike, *, force: bool = False) -> None:
    """Write CSV, or Parquet or TSV if the name ends so, whole or not at all.

    A named index becomes a column. In CSV, a list is joined by semicolons, and text that a
    spreadsheet would run as a formula gets a leading apostrophe.

    It replaces a table with the same columns, or one that a command wrote. Any other file may be
    someone's data, and takes `force`.
    """
    if not isinstance(table, pd.DataFrame):
        raise CitetopicsError(f"table must be a DataFrame, not a {type(table).__name__}")
    if (suffix := Path(path).suffix.lower()) in _OTHER_FORMATS:
        raise CitetopicsError(f"cannot write {path}: end its name in .csv, .tsv or .parquet")
    if any(table.index.names) or not pd.api.types.is_integer_dtype(table.index):
        table = table.reset_index(allow_duplicates=True)
    table = table.rename(columns=str).rename_axis(columns=None)
    force = force or (any(table.columns) and columns_of(path) == list(table.columns))
    if suffix == ".parquet":
        arrow = optional("pyarrow", "parquet", f"writing {path}")
        with replacing(path, TABLE, force) as scratch:
            try:
                table.to_parquet(scratch, index=False)
            except (arrow.ArrowException, ValueError) as error:
                raise CitetopicsError(f"cannot write {path}: {error!r:.200}") from error
        return
    safe = table.rename(columns=_as_text)
    for place, kind in enumerate(table.dtypes):
        if not pd.api.types.is_numeric_dtype(kind):
            safe.isetitem(place, table.iloc[:, place].astype(object).map(_as_text))
    with replacing(path, TABLE, force) as scratch:
        # With this line ending, a lone carriage return in a cell is quoted too.
        separator = "\t" if suffix == ".tsv" else ","
        safe.to_csv(scratch, sep=separator, index=False, lineterminator="\r\n")


def _as_text(value: Any) -> Any:
    if isinstance(value, list | tuple):
        value = "; ".join(map(str, value))
    risky = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if risky else value


def write_graph(
    edges: pd.DataFrame,
    path: str | os.PathLike,
    nodes: pd.DataFrame | None = None,
    *,
    directed: bool = True,
    force: bool = False,
) -> None:
    """Write GraphML.

    Args:
        edges: the two ends in the first two columns, and attributes in the rest.
        nodes: attributes, indexed by node. It also brings in the nodes that have no edge.
        force: replace the file even if it is not GraphML.
    """
    import networkx

    if not isinstance(edges, pd.DataFrame) or edges.shape[1] < 2:
        raise CitetopicsError("edges must be a DataFrame whose first two columns are the ends")
    graph: Any = networkx.DiGraph() if directed else networkx.Graph()
    if nodes is not None:
        for name, *values in nodes.itertuples(name=None):
            graph.add_nodes_from([(_in_xml(name), _attributes(nodes.columns, values))])
    for start, end, *values in edges.itertuples(index=False, name=None):
        ends = _in_xml(start), _in_xml(end)
        if graph.has_edge(*ends):
            raise CitetopicsError(f"edges joins {start!r} and {end!r} twice: give each edge once")
        graph.add_edges_from([(*ends, _attributes(edges.columns[2:], values))])
    with replacing(path, "graph", force) as scratch:
        networkx.write_graphml(graph, scratch)


def _in_xml(value: Any) -> str:
    """XML has no way to spell most control characters, so they are written as Python would."""
    return _NOT_IN_XML.sub(lambda found: ascii(found[0])[1:-1], str(value))


def _attributes(names: Any, values: list[Any]) -> dict[str, Any]:
    return {
        _in_xml(name): value if isinstance(value, int | float) else _in_xml(value)
        for name, value in zip(names, values, strict=True)
        if pd.isna(value) is not True
    }


def export(
    fit: Fit,
    folder: str | os.PathLike,
    *,
    format: str = "csv",
    number: int = 20,
    by: str = "distinctive",
    names: Names = None,
    force: bool = False,
) -> list[Path]:
    """Write whichever tables and graphs the fit has into a folder, and return their paths.

    Args:
        format: of the tables, "csv" or "parquet".
        number: of words, and of most cited documents, for each topic.
        by: the order of the words, as in `Fit.top_words`.
        names: what to call topics, by number. The others go by their distinctive words.
        force: replace files of these names even if no export wrote them.
    """
    require_fit(fit)
    if one_of("format", format, ["csv", "parquet"]) == "parquet":
        optional("pyarrow", "parquet", "writing Parquet")
    whole_number("number", number)
    topics = fit.topic_weights().assign(label=fit.topic_labels(names))
    # Without words, a document's proportions are the prior's, or an echo of its links.
    shares = fit.proportions.copy()
    shares[wordless := fit.training.lengths == 0] = np.nan
    if wordless.any():
        warn(f"{wordless.sum():,} documents have no words, so their topics are left blank")
    tables = {"topics": topics, "proportions": shares}
    if fit.has_topics:
        tables["words"] = fit.top_words(number, by)
    graphs = {"topic-correlations": (lasso_graph(fit), topics, False)}
    if fit.settings["links"]:
        tables["influence"] = fit.most_cited(number)
    if fit.links is not None:
        if fit.settings["links"]:
            graphs["topic-citations"] = citation_graph(fit), topics, True
        graphs["citations"] = *_documents(fit, shares.dropna(), topics.label), True
    with attempting(f"make the folder {folder}"):
        Path(folder).mkdir(parents=True, exist_ok=True)
    table_paths = [Path(folder, f"{name}.{format}") for name in tables]
    graph_paths = [Path(folder, f"{name}.graphml") for name in graphs]
    written = table_paths + graph_paths
    for path in written:  # A refusal halfway would leave the files of two fits side by side.
        check_replaceable(path, TABLE if path in table_paths else "graph", force)
    for path, table in zip(table_paths, tables.values(), strict=True):
        write_table(table, path, force=force)
    for path, (edges, nodes, directed) in zip(graph_paths, graphs.values(), strict=True):
        write_graph(edges, path, nodes, directed=directed, force=force)
    found = (path for pattern in _SOMETIMES_EXPORTED for path in Path(folder).glob(pattern))
    if older := sorted(path.name for path in found if path not in written):
        warn(f"{folder} still holds {', '.join(older)}, which this export did not write")
    return written


def _documents(
    fit: Fit, shares: pd.DataFrame, labels: pd.Series
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The corpus's own citations, and each document's title, length and largest topic."""
    assert fit.links is not None
    links, ids = fit.links.tocoo(), pd.Index(fit.ids)
    edges = pd.DataFrame({"citing": ids[links.row], "cited": ids[links.col], "weight": links.data})
    titles = [title or name for title, name in zip(fit.titles or ids, ids, strict=True)]
    largest = shares.idxmax(axis=1)
    nodes = {
        "label": titles,
        "words": fit.training.lengths.astype(int),
        "topic": largest.astype(object),  # Whole numbers, though some are missing.
        "topic_label": largest.map(labels),
        "share": shares.max(axis=1),
    }
    return edges, pd.DataFrame(nodes, index=ids)
