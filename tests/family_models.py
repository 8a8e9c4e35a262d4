"""Random stories that combine shared draws, observed numbers, Poisson counts and blockmodels."""

import numpy as np
import pyro
import pyro.distributions as dist
import torch
from table_models import table
from torch.distributions import constraints

import citetopics as ct
from citetopics import TableCategorical as Table

WORDS = ("mixture", "switch", "by class", "two draws", "own topics", "poisson")
LINKS = ("none", "mixture", "poisson", "blocks", "poisson of sums")
NUMBERS = ("normal", "beta", "poisson", "gamma", "by value", "none", "masked")


def family_corpus(seed, size=12):
    generator = np.random.default_rng(seed)
    counts = generator.poisson(0.9, (size, 9))
    counts[1] = 0
    links = np.tril(generator.random((size, size)) < 0.35, -1).astype(int)
    metadata = {
        "venue": generator.choice(list("abc"), size),
        "score": generator.uniform(0.1, 0.9, size),
        "uses": generator.poisson(2.0, size),
    }
    return ct.Corpus(counts, links=links, metadata=metadata)


def positive(name, is_drawn, *shape):
    start = 0.4 + table(name, "constant", (*shape[:-1], shape[-1] + 1))[..., 1:]
    if is_drawn:
        return pyro.sample(name, dist.Gamma(2 * start, 1.5).to_event(len(shape)))
    return pyro.param(name, start, constraints.positive)


def observe(kind, z, rates, means, data, e):
    score, fixed = data.column("score")[e.doc], torch.linspace(0.8, 2.0, len(rates)).double()
    if kind == "normal":
        pyro.sample("number", dist.Normal(means[z], fixed[z]), obs=score)
    elif kind == "beta":
        pyro.sample("number", dist.Beta(fixed[z], 1.5), obs=score)
    elif kind == "gamma":
        with pyro.poutine.scale(scale=0.5):
            pyro.sample("number", dist.Gamma(fixed[z], rates[z]), obs=score)
    elif kind == "by value":
        pyro.sample("number", dist.Poisson(rates[z]), obs=(e.value % 4).double())
    elif kind == "masked":
        with pyro.poutine.mask(mask=score > 0.4):
            pyro.sample("number", dist.Exponential(rates[z]), obs=score)
    elif kind == "poisson":
        pyro.sample("number", dist.Poisson(rates[z]), obs=data.column("uses")[e.doc])


def family_model(seed, points=False):
    """With `points`, its only latent sites are discrete."""
    pick, K = np.random.default_rng(seed), 2 if points else 2 + seed % 2
    text, links, number = (kinds[seed % len(kinds)] for kinds in (WORDS, LINKS, NUMBERS))
    number = "none" if text == "poisson" else number
    kinds = ["point", "stacked"] + ["dirichlet", "product"] * (not points)
    kind, is_drawn = str(pick.choice(kinds)), not points and pick.random() < 0.7

    def story(data):
        V, M, venue = data.num_words, data.num_targets, data.column("venue")
        shape = {"switch": (2, K), "two draws": (2, K)}.get(text, (K,))
        beta = (
            positive("beta", is_drawn, V, K)
            if text == "poisson"
            else table("beta", kind, (*shape, V))
        )
        rates = means = torch.zeros(K).double()
        if number in ("gamma", "by value", "masked", "poisson"):
            rates = positive("rates", is_drawn, K)
        elif number == "normal" and is_drawn:
            means = pyro.sample(
                "means", dist.Normal(torch.linspace(0, 1, K).double(), 1).to_event(1)
            )
        with pyro.plate("venues", len(data.categories("venue"))):
            grade = pyro.sample("grade", dist.Bernoulli(torch.tensor(0.4).double())).long()
        classes, mixing = table("classes", kind, (2, K)), table("mixing", "constant", (K, K))
        if "poisson" in links:
            eta = positive("eta", is_drawn, K, M)
        elif links == "mixture":
            omega = table("omega", kind, (K, M))
        elif links == "blocks":
            start = table("chances", "constant", (K, K))
            if is_drawn:
                chances = pyro.sample("chances", dist.Beta(1 + start, 2.0).to_event(2))
            else:
                chances = pyro.param("chances", start, constraints.unit_interval)

        with data.plate("documents"):
            topic = pyro.sample("topic", dist.Categorical(classes[grade[venue]]))
            if "poisson" in links or text == "poisson":
                prior = dist.Gamma(torch.full((K,), 0.6).double(), 1.2).to_event(1)
                usage = 1 + data.column("score")[:, None] * mixing[0]
                usage = usage if points else pyro.sample("usage", prior)
            if text == "poisson":
                pyro.sample("counts", dist.Poisson(usage @ beta.T).to_event(1), obs=data.counts)
            if "poisson" in links:
                left = (
                    usage + pyro.sample("offset", prior)
                    if "sums" in links and not points
                    else usage
                )
                with pyro.poutine.scale(scale=1.0 if points else 2.0):
                    pyro.sample("cites", dist.Poisson(left @ eta).to_event(1), obs=data.citations)
            if text == "own topics":
                own = (
                    mixing[venue % K] if points else pyro.sample("own", dist.Dirichlet(data.alpha))
                )

        if text != "poisson":
            with data.plate("words") as e:
                z = topic[e.doc]
                if text == "by class":
                    z = pyro.sample("z", Table(mixing, z))
                elif text == "own topics":
                    z = pyro.sample("z", Table(own, e.doc))
                first = [grade[venue[e.doc]]] * (text == "two draws")
                if text == "switch":
                    first = [pyro.sample("s", dist.Bernoulli(torch.tensor(0.3).double())).long()]
                pyro.sample("word", Table(beta, *first, z), obs=e.value)
                observe(number, z, rates, means, data, e)
        if links == "mixture":
            with data.plate("links") as e:
                pyro.sample("target", dist.Categorical(omega[topic[e.doc]]), obs=e.value)
        elif links == "blocks":
            with data.plate("pairs") as e:
                sides = [topic[e.doc], topic[e.cited]][:: 1 if seed % 2 else -1]
                pyro.sample("link", dist.Bernoulli(chances[sides[0], sides[1]]), obs=e.value)

    return ct.Model(story, num_topics=K, alpha=0.4)
