"""Topics over Time, after Wang and McCallum (2006).

Each topic has a Beta distribution over time, and each word's topic generates its document's date.
"""

from functools import partial

import pyro
import pyro.distributions as dist
from torch import Tensor
from torch.distributions import constraints

import citetopics as ct


def timestamps(data: ct.Data, column: str) -> Tensor:
    """The training corpus's span lies just within (0, 1). Other dates go to its ends. (D,)."""
    times = data.categories(column)
    margin = (times[-1] - times[0]) / max(2 * len(times) - 2, 1) or 1.0
    dates = data.column(column).clamp(times[0], times[-1])
    return (dates - times[0] + margin) / (times[-1] - times[0] + 2 * margin)


def model(data: ct.Data, column: str, weight: float) -> None:
    beta = pyro.param("beta", data.start.topics(data.num_words), constraints.simplex)
    a = pyro.param("a", data.start.full(1.0, data.num_topics), constraints.positive)
    b = pyro.param("b", data.start.full(1.0, data.num_topics), constraints.positive)
    time = timestamps(data, column)

    with data.plate("documents"):
        theta = pyro.sample("theta", dist.Dirichlet(data.alpha))

    with data.plate("words") as words:
        z = pyro.sample("z", ct.TableCategorical(theta, words.doc))
        pyro.sample("word", ct.TableCategorical(beta, z), obs=words.value)
        t = time[words.doc]
        with pyro.poutine.scale(scale=weight), pyro.poutine.mask(mask=~t.isnan()):
            pyro.sample("time", dist.Beta(a[z], b[z]), obs=t.nan_to_num(0.5))


def make_model(
    num_topics: int, column: str = "year", weight: float = 1.0, **settings: float
) -> ct.Model:
    """Every word repeats its document's date, so the paper suggests a `weight` below one."""
    story = partial(model, column=column, weight=weight)
    return ct.Model(story, None, num_topics, name="topics-over-time", **settings)


if __name__ == "__main__":
    corpus = ct.datasets.associated_press()  # An id such as AP881218-0003 holds the date.
    corpus.metadata["month"] = [12 * int(name[2:4]) + int(name[4:6]) for name in corpus.ids]
    fit = ct.fit(make_model(20, "month", weight=0.1), corpus)
    middles = fit.params["a"] / (fit.params["a"] + fit.params["b"])
    for topic, words in fit.top_words(6).groupby("topic").word:
        print(f"{middles[topic]:.2f}", *words)
