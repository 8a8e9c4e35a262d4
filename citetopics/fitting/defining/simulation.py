"""Run a model forwards: give its plates a row for each token, and sample what it would observe."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyro.distributions as dist
import torch
from pyro import poutine
from pyro.poutine.uncondition_messenger import UnconditionMessenger
from scipy import sparse

from citetopics.corpus.corpus import Corpus
from citetopics.data.entries import Entries, PairEntries, Values
from citetopics.data.metadata import MissingColumn
from citetopics.data.plates import Data, tokens
from citetopics.data.training import Training
from citetopics.errors import CitetopicsError, whole_number
from citetopics.fitting.specification import Specification
from citetopics.inference.exact.program import Program
from citetopics.inference.graph.tracing import Parameters
from citetopics.utils.isolation import isolated


def simulate(
    spec: Specification,
    params: Mapping[str, Any],
    like: Corpus | None,
    num_documents: int,
    words_per_document: int,
    links_per_document: int,
    seed: int,
) -> Corpus:
    values = {name: torch.tensor(np.asarray(value)) for name, value in params.items()}
    values = {n: v.double() if v.is_floating_point() else v for n, v in values.items()}
    made_up = like is None
    if like is None:
        like = _template(
            spec,
            values,
            whole_number("num_documents", num_documents),
            whole_number("words_per_document", words_per_document),
            whole_number("links_per_document", links_per_document),
        )
    data, training = replace(spec, absent_pairs=True).prepare(like, seed)
    with isolated(seed):
        try:
            program = spec.program(data)
            values = _checked(program, values)
        except MissingColumn as error:
            if not made_up:
                raise
            raise CitetopicsError(
                "the model uses metadata, which a simulation takes from a corpus: pass like=corpus "
                f"({error})"
            ) from None
        matrices = program.story.matrices
        listed = program.story.generated - {"documents", *(x.plate for x in matrices.values())}
        given = {name: tokens(data.entries(name)) for name in listed}
        story = poutine.condition(_Unconditioned()(program.as_written), data=values)
        with Parameters(values), torch.no_grad():
            trace = poutine.trace(story).get_trace(data.with_entries(given))
    drawn = dict(given)
    columns: Values = {}
    for name, site in trace.nodes.items():
        if site["type"] != "sample" or site["infer"].get("_deterministic"):
            continue
        if name in values and site["value"].shape != site["fn"].shape():
            raise CitetopicsError(f"params[{name!r}] must have shape {tuple(site['fn'].shape())}")
        if name in matrices:
            counts = sparse.csr_array(site["value"].numpy())
            drawn[matrices[name].plate] = Entries.of(counts)
        elif site["infer"].get("was_observed") and not isinstance(site["fn"], dist.Unit):
            plate, column = _destination(site, data, given)
            old = (
                getattr(drawn[plate], column)
                if plate
                else columns.get(column, site["infer"]["obs"])
            )
            new = site["value"].to(old)
            new = new if site["mask"] is None else new.where(torch.as_tensor(site["mask"]), old)
            if plate:
                drawn[plate] = replace(drawn[plate], **{column: new})
            else:
                columns[column] = new
    corpus = _written(like.closed(), data, training, drawn)
    for name, new in columns.items():
        column = pd.Series(new.numpy())
        if not new.is_floating_point():
            column = column.map(dict(enumerate(data.categories(name))))
        corpus.metadata = _with_column(corpus.metadata, name, column.set_axis(training.rows))
    return corpus


class _Unconditioned(UnconditionMessenger):
    """Pyro's own would draw a `pyro.deterministic` site again, broadcast to its plate."""

    def _pyro_sample(self, msg: dict) -> None:
        if not msg["infer"].get("_deterministic"):
            super()._pyro_sample(msg)


def _destination(site: dict, data: Data, given: dict[str, Entries]) -> tuple[str, str]:
    """The plate and column that a site observes; no plate for one of `data.column`'s."""
    observed = site["infer"]["obs"]
    for name, column in data.columns.items():
        if observed is column:
            return "", name
    for plate in {frame.name for frame in site["cond_indep_stack"]} & given.keys():
        if observed is given[plate].doc:
            return plate, "doc"
        if torch.equal(observed.double(), given[plate].value.double()):
            return plate, "value"
    raise CitetopicsError(
        f"site {site['name']!r} cannot be simulated, since what it observes has no place in a "
        "corpus: give obs= a plate's value or a data.column, unchanged"
    )


def _with_column(frame: pd.DataFrame, name: str, by_row: pd.Series) -> pd.DataFrame:
    return frame.assign(**{name: by_row.reindex(range(len(frame))).set_axis(frame.index)})


def _template(spec: Specification, values: Values, size: int, words: int, links: int) -> Corpus:
    if "beta" not in values:
        raise CitetopicsError('params has no "beta" to give the number of words: pass like=corpus')
    targets = values["omega"].shape[-1] if "omega" in values else 0
    if targets > size and not spec.record.cited_text:
        raise CitetopicsError(f"omega has {targets} targets, more than the {size} documents")
    total = size + targets * spec.record.cited_text
    citing, citable = np.arange(total) >= total - size, np.arange(total) < targets

    def first_column(counts: np.ndarray, width: int) -> sparse.csr_array:
        return sparse.csr_array(
            (counts, np.zeros(total, int), np.arange(total + 1)), (total, width)
        )

    counts = first_column(np.full(total, words), values["beta"].shape[-1])
    if not targets:
        return Corpus(counts)
    return Corpus(counts, links=first_column(citing * links, total)).with_roles(citing, citable)


def _checked(program: Program, values: Values) -> Values:
    sites = {site.name for site in program.story.latents}
    if unknown := values.keys() - program.point_estimates - sites:
        raise CitetopicsError(f"params has {min(unknown)!r}, which the model does not use")
    values = dict(values)
    for name in program.point_estimates:
        declared = program.declared[name]
        if name not in values:
            raise CitetopicsError(f"params needs a value for {name!r}")
        values[name] = value = values[name].double()
        if value.shape != declared.start.shape:
            raise CitetopicsError(
                f"params[{name!r}] must have shape {tuple(declared.start.shape)}, "
                f"and has shape {tuple(value.shape)}"
            )
        if not declared.constraint.check(value).all():
            rows = "have rows of probabilities that sum to one"
            rule = rows if declared.is_table else f"satisfy {declared.constraint}"
            raise CitetopicsError(f"params[{name!r}] must {rule}")
    return values


def _written(like: Corpus, data: Data, training: Training, plates: dict[str, Entries]) -> Corpus:
    def matrix(rows: np.ndarray, columns: np.ndarray, counts: Any, width: int) -> sparse.csr_array:
        cells = (np.asarray(counts, dtype=np.int32), (rows, columns))
        result = sparse.csr_array(cells, shape=(len(like), width))
        result.eliminate_zeros()
        return result

    corpus, counts = copy.copy(like), []
    for plate, entries in plates.items():
        doc, value, count = entries.doc.numpy(), entries.value.long().numpy(), entries.count.numpy()
        if plate == "words":
            counts.append(matrix(training.rows[doc], value, count, data.num_words))
        elif plate == "cited_words":  # A document in both roles keeps its citing text.
            own = training.target_documents[doc] < 0
            counts.append(matrix(training.targets[doc], value, count * own, data.num_words))
        elif plate == "links":
            corpus.links = matrix(training.rows[doc], training.targets[value], count, len(like))
        elif isinstance(entries, PairEntries):
            corpus.links = matrix(doc, entries.cited.numpy(), value * count, len(like))
        else:
            drawn = pd.Series(data.categories(plate)[value], training.rows[doc])[count > 0]
            lists = drawn.index.has_duplicates or any(
                map(pd.api.types.is_list_like, like.metadata[plate])
            )
            column = drawn.groupby(level=0).agg(list) if lists else drawn
            corpus.metadata = _with_column(corpus.metadata, plate, column)
    if counts:
        corpus.counts = sum(counts[1:], counts[0])
    return corpus
