"""Tiny stories of table lookups, each as a Pyro program and as a sum over every assignment.

The sum uses none of the library's code.
"""

import itertools
from dataclasses import dataclass, field

import numpy as np
import pyro
import pyro.distributions as dist
import torch
from scipy.special import gammaln
from torch.distributions import constraints

import citetopics as ct
from citetopics import TableCategorical as Table

COUNTS = np.array([[2, 0, 0], [0, 1, 1], [1, 0, 0]])
ALPHA, PSEUDO_COUNT = np.array([0.4, 1.1]), 0.5


def tokens(matrix):
    return [(d, v) for (d, v), count in np.ndenumerate(matrix) for _ in range(count)]


def posterior(priors, choices):
    """Each table's exact mean, and the spread of its mean given the assignments.

    `choices` has a list of states for each token, and a state is a list of (table, cell, weight),
    or of plain numbers that multiply its probability.
    """
    counts, logs = (
        {name: np.zeros((1, *prior.shape)) for name, prior in priors.items()},
        np.zeros(1),
    )
    for states in choices:
        added = {name: np.zeros((len(states), *prior.shape)) for name, prior in priors.items()}
        own = np.zeros(len(states))
        for number, state in enumerate(states):
            for part in state:
                if isinstance(part, tuple):
                    added[part[0]][(number, *part[1])] += part[2]
                else:
                    own[number] += np.log(part)
        counts = {n: (x[:, None] + added[n]).reshape(-1, *x.shape[1:]) for n, x in counts.items()}
        logs = (logs[:, None] + own).ravel()
    given = {}
    for name, prior in priors.items():
        total = counts[name] + prior
        rows = gammaln(total).sum(-1) - gammaln(total.sum(-1))
        logs = logs + rows.reshape(len(logs), -1).sum(1)
        given[name] = total / total.sum(-1, keepdims=True)
    weights = np.exp(logs - logs.max())
    return weights / weights.sum(), given


def moments(weights, values):
    mean = np.tensordot(weights, values, 1)
    return mean, np.sqrt(np.tensordot(weights, (values - mean) ** 2, 1))


def built_in(name, alpha=ALPHA):
    """LDA and the two link models on the corpus above."""
    links = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0]])
    rows = [1, 2] if name == "link-plsa-lda" else [0, 1, 2]
    priors = {"theta": np.tile(alpha, (len(rows), 1)), "beta": np.full((2, 3), PSEUDO_COUNT)}
    plates = [("beta", COUNTS[rows])]
    if name != "lda":
        priors["omega"] = np.full((2, 2), PSEUDO_COUNT)
        plates.append(("omega", links[rows, :2]))
    choices = [
        [[("theta", (d, k), 1), (table, (k, v), 1)] for k in range(2)]
        for table, matrix in plates
        for d, v in tokens(matrix)
    ]
    if name == "link-plsa-lda":
        priors["pi"] = np.full(2, PSEUDO_COUNT)
        choices += [
            [[("pi", (k,), 1), ("omega", (k, d), 1), ("beta", (k, v), 1)] for k in range(2)]
            for d, v in tokens(COUNTS[:2])
        ]
    return ct.Corpus(COUNTS, links=links), posterior(priors, choices)


@dataclass
class Random:
    """One story for each seed. Its words and its links share theta, and may share their topics."""

    seed: int
    priors: dict = field(default_factory=dict)

    def __post_init__(self):
        pick = np.random.default_rng(self.seed)
        self.outer = ("none", "coin", "nested", "borrow", "stack", "second")[self.seed % 6]
        self.power = (1, 1, 2, 0.6)[1 if self.seed < 6 else self.seed % 4]
        self.twice, self.shared = self.seed % 5 == 2, pick.random() < 0.5
        self.is_point = {name: pick.random() < 0.4 for name in ("beta", "other", "odds", "omega")}
        shapes = {"theta": (3, 2), "beta": (2, 3)} | {
            "none": {},
            "coin": {"rate": (3, 2), "other": (3,)},
            "nested": {"odds": (2,), "levels": (3, 2, 2)},
            "borrow": {},
            "stack": {"odds": (2,), "other": (2, 3)},
            "second": {"other": (2, 2, 3)},
        }[self.outer]
        shapes |= {} if self.shared else {"omega": (2, 3)}
        for name, shape in shapes.items():
            drawn = pick.uniform(0.3, 1.5, shape)
            self.priors[name] = np.full(shape, PSEUDO_COUNT) if self.is_point.get(name) else drawn
        self.shares = pick.dirichlet([2, 2], 3)
        self.corpus = ct.Corpus(COUNTS, metadata={"tag": [["a", "b"], ["c"], []]})

    def _table(self, name):
        prior = torch.tensor(self.priors[name])
        if self.is_point.get(name):
            return pyro.param(name, prior / prior.sum(-1, keepdim=True), constraints.simplex)
        if name == "rate":
            return pyro.sample(name, dist.Beta(prior[:, 1], prior[:, 0]))
        extra = prior.dim() - 1 - (name in ("theta", "levels"))
        return pyro.sample(name, dist.Dirichlet(prior).to_event(extra))

    def story(self, data):
        local = [name for name in self.priors if name in ("theta", "rate", "levels")]
        t = {name: self._table(name) for name in self.priors if name not in local}
        with data.plate("documents"):
            t |= {name: self._table(name) for name in local}
        with data.plate("words") as e:
            rows, seen = (t["theta"], e.doc), (t["beta"],)
            if self.outer == "coin":
                s = pyro.sample("s", dist.Bernoulli(t["rate"][e.doc]))
                seen = torch.stack([t["beta"], t["other"].expand(2, 3)]), s
            elif self.outer == "nested":
                rows = t["levels"], e.doc, pyro.sample("s", Table(t["odds"]))
            elif self.outer == "borrow":
                s = pyro.sample("s", Table(torch.tensor(self.shares), e.doc))
                rows = t["theta"], (e.doc + s) % 3
            elif self.outer == "stack":
                seen = torch.stack([t["beta"], t["other"]]), pyro.sample("s", Table(t["odds"]))
            elif self.outer == "second":
                seen = t["other"], pyro.sample("s", Table(t["theta"], e.doc))
            z = pyro.sample("z", Table(*rows))
            with pyro.poutine.scale(scale=self.power):
                pyro.sample("word", Table(*seen, z), obs=e.value)
            if self.twice or self.outer == "second":
                pyro.sample("again", Table(t["beta"], z), obs=e.value * (e.count > 1))
        with data.plate("tag") as e:
            y = pyro.sample("y", Table(t["theta"], e.doc))
            pyro.sample("tag_seen", Table(t["beta" if self.shared else "omega"], y), obs=e.value)

    def _word(self, d, v, s, z):
        own, seen, first = ("theta", (d, z), 1), ("beta", (z, v), self.power), []
        if self.outer == "coin":
            first, seen = [("rate", (d, s), 1)], ("other", (v,), self.power) if s else seen
        elif self.outer == "nested":
            first, own = [("odds", (s,), 1)], ("levels", (d, s, z), 1)
        elif self.outer == "borrow":
            first, own = [self.shares[d, s]], ("theta", ((d + s) % 3, z), 1)
        elif self.outer == "stack":
            first, seen = [("odds", (s,), 1)], ("other", (z, v), self.power) if s else seen
        elif self.outer == "second":
            first, seen = [("theta", (d, s), 1)], ("other", (s, z, v), self.power)
        again = [("beta", (z, v * int(COUNTS[d, v] > 1)), 1)] * (
            self.twice or self.outer == "second"
        )
        return [*first, own, seen, *again]

    def exact(self):
        states = list(itertools.product(range(1 + (self.outer != "none")), range(2)))
        choices = [[self._word(d, v, *state) for state in states] for d, v in tokens(COUNTS)]
        table = "beta" if self.shared else "omega"
        for d, v in [(0, 0), (0, 1), (1, 2)]:
            choices.append([[("theta", (d, y), 1), (table, (y, v), 1)] for y in range(2)])
        return posterior(self.priors, choices)

    def model(self):
        return ct.Model(self.story, num_topics=2, pseudo_count=PSEUDO_COUNT)
