# %% [markdown]
# # 5. A model of your own
#
# The idea: a paper's venue also comes from its topics. That is one more plate in the story, and
# one more factor in the guide. Nothing has to be derived.

# %%
import numpy as np
import pyro
import pyro.distributions as dist
from torch.distributions import constraints

import citetopics as ct


def story(data):
    K, V, C = data.num_topics, data.num_words, data.entries("label").num_values
    beta = pyro.param("beta", data.start.topics(V), constraints.simplex)
    venues = pyro.param("venues", data.start.even(K, C), constraints.simplex)

    with data.plate("documents"):
        theta = pyro.sample("theta", dist.Dirichlet(data.alpha))

    with data.plate("words") as words:
        z = pyro.sample("z", ct.TableCategorical(theta, words.doc))
        pyro.sample("word", ct.TableCategorical(beta, z), obs=words.value)

    with data.plate("label") as labels:  # The metadata column that holds the venue.
        z = pyro.sample("z_label", ct.TableCategorical(theta, labels.doc))
        pyro.sample("venue", ct.TableCategorical(venues, z), obs=labels.value)


def guide(data):
    ct.LDA(data.num_topics).guide(data)
    with data.plate("label") as labels:
        psi = pyro.param("psi", data.start.even(len(labels), data.num_topics), constraints.simplex)
        pyro.sample("z_label", dist.Categorical(psi))


model = ct.Model(story, guide, num_topics=2)
print(ct.testing.check_model(model, draws=50))

# %% [markdown]
# ## Plant, and recover
#
# Before any real corpus, see that the fit finds what the story put there. `like=` gives the sizes
# and the names of the venues.

# %%
like = ct.Corpus(np.full((200, 10), 2), metadata={"label": ["Cell", "Nature"] * 100})
planted = {"beta": np.kron(np.eye(2), np.full(5, 0.2)), "venues": [[0.9, 0.1], [0.2, 0.8]]}
train, test = model.simulate(planted, like=like).split(seed=0)

fit = ct.fit(model, train)
order = np.argsort(-fit.params["beta"][:, 0])
print(fit.params["venues"][order].round(2), *fit.notes, sep="\n")
assert np.allclose(fit.params["venues"][order], planted["venues"], atol=0.15)

# %% [markdown]
# How were the updates found? Without psi's own entropy, the bound is linear in psi. So the best psi
# is the softmax of that part's gradient, which automatic differentiation gives exactly.
#
# ## Exercises
#
# 1. Derive psi's update by hand, and have `check_model` compare it with the derived one.
# 2. Leave the new factor out of the guide. What happens?
# 3. Predict the venues of the test documents from their text.
#
# ## Solutions
#
# 1. It is equation 6 with the table of venues in beta's place.
# 2. An error names the site before any fitting starts.
# 3. The probability of a venue is E[theta] times the table.


# %%
def update_psi(state):
    labels = state.data.entries("label")
    psi = state["venues"].T[labels.value] * state["gamma"].digamma().exp()[labels.doc]
    return psi / psi.sum(1, keepdim=True)


ct.testing.check_model(model, updates={"psi": update_psi}, draws=20)

try:
    ct.fit(ct.Model(story, ct.LDA(2).guide, num_topics=2), train)
except ct.CitetopicsError as error:
    print(error)

guesses = np.array(["Cell", "Nature"])[(fit.infer(test) @ fit.params["venues"]).idxmax(axis=1)]
right = (guesses == test.metadata["label"]).mean()
print(f"{right:.0%} right")
assert right > 0.7
