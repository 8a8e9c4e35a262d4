"""Citation influence, after Dietz, Bickel and Scheffer (2007).

Each word takes its topic from its own document's theta, or borrows it from a cited document's. The
model reads the links and does not generate them, so it cannot score new ones.
"""

import pandas as pd
import pyro
import pyro.distributions as dist
import torch
from torch import Tensor
from torch.distributions import constraints

import citetopics as ct

#: The Dirichlet prior on each slot. Padding gets next to none, and stands for the document itself.
PRIOR, PADDING = 1.0, 1e-3


def slots(data: ct.Data) -> tuple[Tensor, Tensor]:
    """The document in each slot, and the slot's prior. Slot 0 is its own. Both are (D, S)."""
    links = data.links  # Sorted by document, and whole even within a minibatch.
    doc, target = links.doc[links.count > 0], links.value[links.count > 0]
    slot = 1 + torch.arange(len(doc)) - torch.searchsorted(doc, doc)
    source = data.documents.doc[:, None].repeat(1, 1 + max(slot.tolist(), default=0))
    source[doc, slot] = data.target_documents[target]
    prior = torch.full(source.shape, PADDING, dtype=torch.float64)
    prior[:, 0] = prior[doc, slot] = PRIOR
    return source, prior


def model(data: ct.Data) -> None:
    beta = pyro.param("beta", data.start.topics(data.num_words), constraints.simplex)
    source, prior = slots(data)

    with data.plate("documents"):
        theta = pyro.sample("theta", dist.Dirichlet(data.alpha))
        influence = pyro.sample("influence", dist.Dirichlet(prior))

    with data.plate("words") as words:
        slot = pyro.sample("slot", ct.TableCategorical(influence, words.doc))
        z = pyro.sample("z", ct.TableCategorical(theta, source[words.doc, slot]))
        pyro.sample("word", ct.TableCategorical(beta, z), obs=words.value)


def guide(data: ct.Data) -> None:
    prior = slots(data)[1]
    shares = prior / prior.sum(-1, keepdim=True)

    with data.plate("documents"):
        gamma = pyro.param("gamma", data.start.gamma(), constraints.greater_than(data.alpha))
        spread = prior + shares * data.lengths.clamp_min(1)[:, None]
        kappa = pyro.param("kappa", spread, constraints.greater_than(prior))
        pyro.sample("theta", dist.Dirichlet(gamma))
        pyro.sample("influence", dist.Dirichlet(kappa))

    with data.plate("words") as words:
        phi = pyro.param("phi", data.start.even(len(words), data.num_topics), constraints.simplex)
        psi = pyro.param("psi", lambda: shares[words.doc], constraints.simplex)
        pyro.sample("z", dist.Categorical(phi))
        pyro.sample("slot", dist.Categorical(psi))


def make_model(num_topics: int) -> ct.Model:
    return ct.Model(model, guide, num_topics, name="citation-influence")


def influences(fit: ct.Fit, corpus: ct.Corpus) -> pd.DataFrame:
    """For each link of the fitted corpus, the expected share of words that borrow from it."""
    source, prior = slots(make_model(fit.num_topics).prepare(corpus))
    doc, slot = (prior[:, 1:] == PRIOR).numpy().nonzero()
    kappa, ids = fit.posterior["kappa"], pd.Index(fit.ids)
    share = kappa[doc, slot + 1] / kappa.sum(1)[doc]
    cited = source.numpy()[doc, slot + 1]
    return pd.DataFrame({"citing": ids[doc], "cited": ids[cited], "influence": share})


if __name__ == "__main__":
    corpus = ct.datasets.citeseer().prune()
    fit = ct.fit(make_model(10), corpus, max_iterations=50)
    print(fit, influences(fit, corpus).nlargest(10, "influence"), sep="\n")
