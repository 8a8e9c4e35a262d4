"""What the exact bound knows of a computed draw agrees with sampling it."""

import pyro.distributions as dist
import pytest
import torch
from torch.nn.functional import pad  # noqa: F401  (The expressions use it.)

from citetopics.inference.graph.draws import IN_PROGRAM, NotExact
from citetopics.inference.graph.families import stand_in

GENERATOR = torch.Generator().manual_seed(0)
A, B, C, W = 1.5 + 3 * torch.rand(4, 3, 3, generator=GENERATOR, dtype=torch.float64)
SITES = {"t": dist.Dirichlet(A), "v": dist.Beta(B, C), "x": dist.Normal(A - 3, C / 5)}
ROWS = torch.tensor([2, 0, 0])
#: Each with the expectations that must be known of it.
EXPRESSIONS = {
    "t @ W": "mean variance",
    "t[ROWS] @ W[0] + 2": "mean variance",
    "(t * W[0]).sum(-1)": "mean variance",
    "t.sum(0) / 3": "mean variance",
    "1 - t": "mean variance log complement",
    "t[0] * t[1]": "mean variance log",
    "t * v": "mean variance log",
    "torch.stack([1 - v, v], -1)": "mean variance log complement",
    "pad(v, (0, 1), value=1.0) * pad((1 - v).cumprod(-1), (1, 0), value=1.0)": "mean log",
    "torch.where(A > 3, v, 0.5)": "mean variance log complement",
    "torch.einsum('ds,sk->dk', t, v)": "mean",
    "x.cumsum(0) - v": "mean variance",
    "W @ x": "mean variance",
    "-x.T.reshape(-1)": "mean variance",
    "x.exp()": "log",
    "v.log()": "mean",
    "x.mean(0)": "mean",
    # In these the cells are not independent, or the operation is not linear.
    "t * t": "log",
    "v + v": "mean",
    "t.cumsum(-1)": "mean",
    "t.cumprod(-1)": "log",
    "v[ROWS].sum(0)": "mean",
    "t[ROWS].T @ W": "mean",
    "t @ t": "",
    "t / v": "",
    "x.tanh()": "",
}
STATISTICS = {
    "mean": lambda y: y,
    "variance": lambda y: (y - y.mean(0)) ** 2,
    "log": torch.log,
    "complement": lambda y: (1 - y).log(),
}


def computed(expression, **draws):
    token = IN_PROGRAM.set(True)
    try:
        return eval(expression, globals(), draws)
    finally:
        IN_PROGRAM.reset(token)


@pytest.fixture(scope="module")
def samples():
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        return {name: fn.sample((40_000,)) for name, fn in SITES.items()}


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_an_expectation_is_right_or_is_not_claimed(expression, samples):
    draw = computed(expression, **{name: stand_in(name, fn) for name, fn in SITES.items()})
    drawn = torch.vmap(lambda draws: computed(expression, **draws))(samples)
    known = set()
    for name, statistic in STATISTICS.items():
        try:
            claimed = draw.expectation(name)
        except NotExact:
            continue
        each = statistic(drawn)
        error = 5 * each.std(0) / len(each) ** 0.5 + 1e-12
        assert not ((claimed - each.mean(0)).abs() > error).any(), name
        known |= set() if claimed.isnan().any() else {name}
    assert known >= set(EXPRESSIONS[expression].split())


def test_the_log_of_a_softmax_is_bounded_from_below(samples):
    draw = computed("x.softmax(-1)", x=stand_in("x", SITES["x"]))
    gap = samples["x"].log_softmax(-1).mean(0) - draw.expected_log
    assert ((gap > 0) & (gap < 0.3)).all()
    with pytest.raises(NotExact):  # Subtracted, the bound would be an upper one.
        computed("-x.softmax(-1).log()", x=stand_in("x", SITES["x"])).expectation("mean")
