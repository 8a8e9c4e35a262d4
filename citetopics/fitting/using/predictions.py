"""What a model expects of the metadata that it generates."""

import pandas as pd
import torch
from torch import Tensor
from torch import distributions as base

from citetopics.distributions import TableCategorical
from citetopics.errors import CitetopicsError
from citetopics.fitting.using.posterior import Posterior
from citetopics.inference.exact.predictive import posterior_mean
from citetopics.inference.graph.expressions import METADATA
from citetopics.inference.graph.reading import read
from citetopics.inference.graph.roles import TERM_OF_PLATE, further_sites
from citetopics.inference.graph.tracing import Trace, unwrap


def predicted(posterior: Posterior, name: str, ids: list[str]) -> pd.Series | pd.DataFrame:
    """For the first documents, which have these ids."""
    program, data, index = posterior.program, posterior.data, pd.Index(ids, name="id")
    # A document's own sites were hidden while it was inferred. Now only their means are read.
    shown = read(program.model, None, data.hiding(()))
    observed = (s for s in shown.model.values() if s.observed and not s.is_factor)
    sites = {site.name: site for site in observed if site.plate == "documents"}
    plates = sorted(program.story.generated - TERM_OF_PLATE.keys())
    if name in plates:
        categories = data.categories(name)
        found = posterior.predictor.matrix(
            name, torch.arange(len(ids)), torch.arange(len(categories))
        )
        return pd.DataFrame(found.numpy(), index, categories)
    if name not in sites and name in further_sites(shown):
        raise CitetopicsError(
            f"site {name!r} has a value for each element of {shown.model[name].plate!r}, and "
            f"predict gives one for each document: evaluate scores it, as {name}_bound"
        )
    if name not in sites:
        known = ", ".join([*sites, *plates]) or "no metadata"
        raise CitetopicsError(f"the model does not generate {name!r}; it generates {known}")
    is_category = issubclass(sites[name].kind, base.Categorical | TableCategorical)

    def expectation(run: Trace) -> Tensor:
        fn = unwrap(run[name].fn)[0]
        if isinstance(fn, TableCategorical) and fn.index:
            return fn.table[fn.index]
        return fn.probs if is_category else fn.mean

    with_sites = program.on(data.hiding(data.layout.hidden_sites - sites.keys()))
    mean = posterior_mean(with_sites, posterior.values, expectation)[: len(ids)].numpy()
    if mean.ndim == 1:
        return pd.Series(mean, index, name=name)
    column = min(sites[name].value.reads(METADATA), default=None)
    labels = data.categories(column) if is_category and column else None
    return pd.DataFrame(
        mean, index, labels if labels is not None and len(labels) == mean.shape[1] else None
    )
