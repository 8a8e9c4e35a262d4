"""ProdLDA, of Srivastava and Sutton (2017), written as in Pyro's tutorial.

A word's probability is the softmax of a mixture of the topics' logits, and an encoder maps a
document's counts to its posterior. It has no exact bound, so SVI fits it, in minibatches.
"""

from functools import cache, partial

import pyro
import pyro.distributions as dist
import torch
from torch import Tensor, nn
from torch.distributions import constraints

import citetopics as ct


class Encoder(nn.Module):
    def __init__(self, num_words: int, num_topics: int, width: int, dropout: float) -> None:
        super().__init__()
        self.hidden = nn.Sequential(
            *(nn.Linear(num_words, width), nn.Softplus()),
            *(nn.Linear(width, width), nn.Softplus(), nn.Dropout(dropout)),
        )
        self.loc, self.log_variance = (
            nn.Sequential(nn.Linear(width, num_topics), nn.BatchNorm1d(num_topics, affine=False))
            for _ in range(2)
        )

    def forward(self, counts: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.hidden(counts)
        return self.loc(hidden), (self.log_variance(hidden) / 2).exp()


class Decoder(nn.Module):
    def __init__(self, num_words: int, num_topics: int, dropout: float) -> None:
        super().__init__()
        self.dropout, self.topics = nn.Dropout(dropout), nn.Linear(num_topics, num_words, False)
        self.norm = nn.BatchNorm1d(num_words, affine=False)

    def forward(self, theta: Tensor) -> Tensor:
        return self.norm(self.topics(self.dropout(theta)))


@cache
def networks(
    num_words: int, num_topics: int, width: int, dropout: float
) -> tuple[Encoder, Decoder]:
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        encoder = Encoder(num_words, num_topics, width, dropout)
        return encoder.double(), Decoder(num_words, num_topics, dropout).double()


def model(data: ct.Data, width: int, dropout: float) -> None:
    decoder = pyro.module("decoder", networks(data.num_words, data.num_topics, width, dropout)[1])
    # Batch norm gives every word the same mean and spread, so these two, beyond the tutorial's
    # model, give back how common each is and how much the topics matter to it.
    base = pyro.param("base", lambda: data.start.topics(data.num_words)().mean(0).log())
    spread = pyro.param("spread", data.start.full(0.5, data.num_words), constraints.positive)

    with data.plate("documents"):
        logits = pyro.sample("logits", dist.Normal(torch.zeros(data.num_topics), 1.0).to_event(1))
        theta = pyro.deterministic("theta", logits.softmax(-1))
        counts = dist.Multinomial(
            int(data.lengths.max()), (base + spread * decoder(theta)).softmax(-1)
        )
        pyro.sample("counts", counts, obs=data.counts)

    # What `top_words` shows: each topic's weights, on the scale that batch norm gives them.
    weights = decoder.topics.weight.T
    pyro.deterministic(
        "beta", (base + spread * (weights - weights.mean(0)) / weights.std(0)).softmax(-1)
    )


def guide(data: ct.Data, width: int, dropout: float) -> None:
    encoder = pyro.module("encoder", networks(data.num_words, data.num_topics, width, dropout)[0])

    with data.plate("documents"):
        pyro.sample("logits", dist.Normal(*encoder(data.counts)).to_event(1))


def make_model(num_topics: int, width: int = 100, dropout: float = 0.2) -> ct.Model:
    story, family = (partial(f, width=width, dropout=dropout) for f in (model, guide))
    return ct.Model(story, family, num_topics, name="prodlda")


if __name__ == "__main__":
    train, test = ct.datasets.cora().split(seed=0)
    fit = ct.fit(make_model(20), train, "svi", batch_size=64, learning_rate=0.01, max_iterations=40)
    print(fit, fit.top_words(5), ct.evaluate(fit, test)["perplexity"], sep="\n")
