"""Random table models: each seed gives another story, and a guide for it or none."""

import numpy as np
import pyro
import pyro.distributions as dist
import torch
from torch.distributions import constraints

import citetopics as ct
from citetopics import TableCategorical as Table

#: How a table comes about.
KINDS = ("point", "dirichlet", "stacked", "stacked dirichlet", "product", "constant")


#: What a plate may do besides, from the data. The kernels have all but the mask and the weights.
TWISTS = (
    "scale",
    "index by count",
    "index by length",
    "table site",
    "mask",
    "weights",
    "normal site",
)


def random_corpus(seed, size=14):
    generator = np.random.default_rng(seed)
    counts = generator.poisson(0.9, (size, 9))
    counts[3] = 0
    counts[-1] *= 1 + 4 * (size > 14)  # Beyond what any check looks at.
    links = np.tril(generator.random((size, size)) < 0.3, -1).astype(int)
    metadata = {
        "authors": [list(generator.choice(list("abcd"), row % 3, False)) for row in range(size)],
        "year": generator.choice(["early", "middle", "late"], size),
        "label": generator.choice(["yes", "no"], size),
        "score": generator.normal(size=size),
    }
    return ct.Corpus(counts, links=links, metadata=metadata)


def table(name, kind, shape):
    """Probabilities over the last dimension, of which no two rows start alike."""
    generator = torch.Generator().manual_seed(sum(name.encode()))
    start = (torch.rand(shape, generator=generator, dtype=torch.float64) + 0.2).softmax(-1)
    if kind == "constant":
        return start
    if kind == "dirichlet":
        return pyro.sample(name, dist.Dirichlet(2 * start).to_event(len(shape) - 1))
    if kind == "point" or len(shape) == 1 or shape[0] == 1:
        return pyro.param(name, start, constraints.simplex)
    if kind == "product":
        return _mixed(name, shape)
    rest = table(f"{name}1", "dirichlet" if "dirichlet" in kind else "point", shape[-1:])
    return torch.cat(
        [table(f"{name}0", "point", (1, *shape[1:])), rest.expand(shape[0] - 1, *shape[1:])]
    )


def _mixed(name, shape):
    """Each row shares a first value's probability, and divides the rest in its own way."""
    if shape[-1] < 3:
        return table(name, "point", shape)
    share = table(f"{name}0", "point", (2,))
    rest = table(f"{name}1", "point", (*shape[:-1], shape[-1] - 1))
    return torch.cat([share[0].expand(*shape[:-1], 1), share[1] * rest], -1)


def _weights(twist, data, e):
    if twist == "scale":
        return pyro.poutine.scale(scale=data.lengths.sum() / data.links.count.sum().clamp_min(1))
    if twist == "weights":
        return pyro.poutine.scale(scale=1 + 1 / e.count.clamp_min(1))
    return pyro.poutine.mask(mask=e.count < 4 if twist == "mask" else True)


def _twisted(twist, plate, z, data, e):
    """A further site, or another draw of the plate's value through an index from the data."""
    size, K, cited = e.num_values, data.num_topics, plate == "cited_words"
    if twist == "index by count" or (twist.startswith("index") and cited):
        pyro.sample(
            f"{plate}_again",
            Table(table(f"{plate}_t", "point", (2, K, size)), e.count > 4, z),
            obs=e.value,
        )
    elif twist == "index by length":
        long = (data.lengths > data.lengths.quantile(0.97))[e.doc]
        pyro.sample(
            f"{plate}_again",
            Table(table(f"{plate}_t", "point", (2, K, size)), long, z),
            obs=e.value,
        )
    elif twist == "table site" and not cited:
        pyro.sample(
            f"{plate}_label",
            Table(table(f"{plate}_t", "point", (K, 2)), z),
            obs=data.column("label")[e.doc],
        )
    elif twist == "normal site" and not cited:
        means = torch.linspace(-1, 1, K, dtype=torch.float64)
        pyro.sample(f"{plate}_score", dist.Normal(means[z], 2.0), obs=data.column("score")[e.doc])


def random_model(seed, twists=()):
    """`twists` go to its plates in turn."""
    pick = np.random.default_rng(seed)
    cited_text, K = pick.random() < 0.25, int(pick.integers(2, 5))
    plates = ["words", *(p for p in ("links", "authors") if pick.random() < 0.5)]
    plates += ["cited_words"] * cited_text
    kinds = {name: str(pick.choice(KINDS)) for name in ("beta", *plates)}
    shapes = {
        plate: str(pick.choice(["plain", "switch", "coin", "year", "nested", "borrow"]))
        for plate in plates
    }
    scales = {
        plate: (pick.choice([1.0, 1.0, 2.5]), pick.choice([1.0, 1.0, 0.5])) for plate in plates
    }
    if cited_text:
        shapes = {
            p: "plain" if s == "borrow" or p == "cited_words" else s for p, s in shapes.items()
        }

    twist = {plate: twists[n % len(twists)] if twists else "" for n, plate in enumerate(plates)}

    def story(data):
        year, D = data.column("year"), data.num_documents
        if any(shapes[p] in ("plain", "nested", "borrow") for p in plates if "words" in p):
            beta = table("beta", kinds["beta"], (K, data.num_words))
        with data.plate("documents"):
            theta = pyro.sample("theta", dist.Dirichlet(data.alpha))
        for plate in plates:
            shape, size = shapes[plate], data.entries(plate).num_values
            rows = {"switch": (2, K), "coin": (2, K), "year": (len(data.categories("year")), K)}
            own = (
                beta
                if "words" in plate and shape not in rows
                else table(f"{plate}_table", kinds[plate], (*rows.get(shape, (K,)), size))
            )
            with data.plate("documents"):
                if shape == "coin":
                    rate = pyro.sample(f"{plate}_rate", dist.Beta(torch.tensor(1.5), 0.7))
                elif shape == "nested":
                    levels = pyro.sample(
                        f"{plate}_levels", dist.Dirichlet(torch.ones(3, K)).to_event(1)
                    )
            if shape in ("switch", "nested", "borrow") or plate == "cited_words":
                width = (
                    K if plate == "cited_words" else {"switch": 2, "nested": 3, "borrow": 2}[shape]
                )
                odds = table(f"{plate}_odds", kinds[plate], (width,))
            if plate == "cited_words":
                omega = table("omega", "point", (K, data.num_targets))
            weights = _weights(twist[plate], data, data.entries(plate))
            with data.plate(plate) as e, pyro.poutine.scale(scale=scales[plate][0]), weights:
                if shape == "coin":
                    first = pyro.sample(f"{plate}_s", dist.Bernoulli(rate[e.doc]))
                elif shape in ("switch", "nested", "borrow"):
                    first = pyro.sample(f"{plate}_s", Table(odds))
                elif shape == "year":
                    first = year[e.doc]
                if plate == "cited_words":
                    z = pyro.sample(f"{plate}_z", Table(odds))
                    pyro.sample("cited", Table(omega, z), obs=e.doc)
                elif shape == "nested":
                    z = pyro.sample(f"{plate}_z", Table(levels, e.doc, first))
                else:
                    doc = (e.doc + first) % D if shape == "borrow" else e.doc
                    z = pyro.sample(f"{plate}_z", Table(theta, doc))
                with pyro.poutine.scale(scale=scales[plate][1]):
                    index = (first, z) if shape in rows else (z,)
                    pyro.sample(f"{plate}_seen", Table(own, *index), obs=e.value)
                _twisted(twist[plate], plate, z, data, e)

    joint = ct.Model(story, num_topics=K, cited_text=cited_text, alpha=0.4)
    if pick.random() < 0.5:
        return joint
    sites = [f"{plate}_{end}" for plate in plates for end in "sz"]
    hidden = [*sites, *(f"phi_{p}_s_{p}_z" for p in plates), *(f"phi_{p}_z" for p in plates)]
    backwards = pick.random() < 0.5

    def factorised(data):
        with pyro.poutine.block(hide=hidden), pyro.get_param_store().scope():
            joint.guide(data)
        for plate in plates:
            first = {"switch": 2, "nested": 3, "borrow": 2, "coin": 0}.get(shapes[plate])
            parts = [("z", K)] + [("s", first)] * (first is not None)
            weights = _weights(twist[plate], data, data.entries(plate))
            with data.plate(plate) as e, pyro.poutine.scale(scale=scales[plate][0]), weights:
                for end, size in parts[:: -1 if backwards else 1]:
                    name = f"{plate}_{end}"
                    if size:
                        q = pyro.param(
                            f"q_{name}", data.start.even(len(e), size), constraints.simplex
                        )
                    else:
                        q = pyro.param(
                            f"q_{name}", data.start.full(0.3, len(e)), constraints.unit_interval
                        )
                    pyro.sample(name, (dist.Categorical if size else dist.Bernoulli)(q))

    return ct.Model(story, factorised, K, cited_text=cited_text, alpha=0.4)
