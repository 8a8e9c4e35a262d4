"""`Model.equations` prints the paper's updates, and what it prints is what the kernel does."""

import re

import numpy as np
import pyro
import pyro.distributions as dist
import pytest
from cases import example, random_corpus
from scipy.special import digamma
from torch.distributions import constraints

import citetopics as ct

WORDS = "sum(n in words: {}[n] = {}) count[n] * phi[n, k]"
LINKS = "sum(n in links: {}[n] = {}) count[n] * varphi[n, k]"
CITED = "sum(n in cited_words: {}[n] = {}) count[n] * xi[n, k]"
#: By the paper's numbers. Its exp Ψ(gamma) is exp E[log theta], up to a document's constant.
PAPER = {
    6: "phi[n, z] ∝ exp(E[log theta[doc[n], z]]) * beta[z, value[n]]",
    7: "varphi[n, z_link] ∝ exp(E[log theta[doc[n], z_link]]) * omega[z_link, value[n]]",
    8: f"gamma[d, k] = alpha[k] + {WORDS.format('doc', 'd')} + {LINKS.format('doc', 'd')}",
    9: "xi[n, z_cited] ∝ pi[z_cited] * omega[z_cited, doc[n]] * beta[z_cited, value[n]]",
    10: f"beta[k, v] ∝ {CITED.format('value', 'v')} + {WORDS.format('value', 'v')}",
    11: "pi[k] ∝ sum(n in cited_words) count[n] * xi[n, k]",
    12: f"omega[k, d] ∝ {CITED.format('doc', 'd')} + {LINKS.format('value', 'd')}",
}


def updates(model):
    return {line for line in model.equations().splitlines() if re.match(r"[a-z_]+\[", line)}


def test_link_plsa_lda_gets_equations_6_to_12():
    assert updates(ct.LinkPLSALDA(3, pseudo_count=0)) == set(PAPER.values())


def test_link_lda_gets_them_without_the_cited_documents():
    tables = {
        f"beta[k, v] ∝ {WORDS.format('value', 'v')}",
        f"omega[k, v] ∝ {LINKS.format('value', 'v')}",
    }
    assert updates(ct.LinkLDA(3, pseudo_count=0)) == {PAPER[6], PAPER[7], PAPER[8]} | tables
    assert f"beta[k, v] ∝ 0.01 + {WORDS.format('value', 'v')}" in updates(ct.LinkLDA(3))


def test_a_switch_s_printed_updates_are_those_that_run():
    model, corpus = example("background_words").make_model(2), random_corpus()
    assert {
        "phi_switch_z[n, switch, z] ∝ exp(E[log rate[doc[n], switch]]) * "
        "exp(E[log theta[doc[n], z]]) * table_word[switch, z, value[n]]",
        "a_rate[d] = 30 + sum(n in words, z: doc[n] = d) count[n] * phi_switch_z[n, 1, z]",
        "b_rate[d] = 70 + sum(n in words, z: doc[n] = d) count[n] * phi_switch_z[n, 0, z]",
    } <= updates(model)
    before = ct.fit(model, corpus, max_iterations=2)
    after = ct.fit(model, corpus, start=before, max_iterations=1)
    a, b, gamma = (before.posterior[name] for name in ("a_rate", "b_rate", "gamma_theta"))
    doc, value = corpus.counts.nonzero()
    sources = np.stack(np.broadcast_arrays(before.params["beta"], before.params["background"]))
    phi = np.exp(digamma([b, a]))[:, None, doc] * np.exp(digamma(gamma)).T[:, doc]
    phi = phi * sources[..., value]
    ones = corpus.counts.data * phi[1].sum(0) / phi.sum((0, 1))
    np.testing.assert_allclose(after.posterior["a_rate"], 30 + np.bincount(doc, ones, len(corpus)))


def test_a_notebook_gets_latex_in_which_a_name_stays_text():
    def story(data):
        name = r"a$\input{x}%"
        table = pyro.param(name, data.start.topics(data.num_words), constraints.simplex)
        with data.plate("documents"):
            theta = pyro.sample("theta", dist.Dirichlet(data.alpha))
        with data.plate("words") as words:
            z = pyro.sample("z", ct.TableCategorical(theta, words.doc))
            pyro.sample("word", ct.TableCategorical(table, z), obs=words.value)

    equations = ct.Model(story, num_topics=2).equations()
    latex = equations._repr_latex_()
    assert r"a$\input{x}%[k, v] ∝" in equations and r"\propto" in latex
    assert latex.count("$") == 4 and r"\input" not in latex and "%" not in latex
    assert latex.count("{") == latex.count("}")


def test_a_model_that_reads_other_metadata_asks_for_a_corpus():
    model = example("supervised").make_model(2, column="citations")
    with pytest.raises(ct.CitetopicsError, match="pass equations a corpus"):
        model.equations()


def test_the_joint_the_family_and_the_bound_are_lda_s():
    each = "sum(n in words, z) count[n] * phi[n, z] *"
    assert ct.LDA(2).equations().split("The updates")[0].splitlines() == [
        "The joint",
        "p = prod(d in documents) Dirichlet(theta[d] | alpha)",
        "    * prod(n in words) (Categorical(z | theta[doc[n]]) * "
        "Categorical(value[n] | beta[z]))^count[n]",
        "The family",
        "Q = prod(d in documents) Dirichlet(theta[d] | gamma[d])",
        "    * prod(n in words) Categorical(z | phi[n])^count[n]",
        "The bound",
        "L = - sum(d in documents) KL(Dirichlet(theta[d] | gamma[d]) "
        "|| Dirichlet(theta[d] | alpha))",
        f"    + {each} E[log theta[doc[n], z]]",
        f"    + {each} log(beta[z, value[n]])",
        f"    - {each} log(phi[n, z])",
    ]


def test_the_mixture_and_poisson_factorisation_get_their_papers_updates():
    assert {
        "phi_topic[d, topic] ∝ pi[topic] * "
        "exp(sum(n in words: doc[n] = d) count[n] * log(beta[topic, value[n]]))",
        "pi[k] ∝ 0.1 + sum(d in documents) phi_topic[d, k]",
        "beta[k, v] ∝ 0.1 + sum(n in words: value[n] = v) count[n] * phi_topic[doc[n], k]",
    } == updates(example("mixture_of_unigrams").make_model(2))
    assert {
        "shape_theta[d, k] = 0.3 + sum(n in words: doc[n] = d) count[n] * phi_z_counts[n, k]",
        "rate_theta[d, k] = 0.5 + sum(v) E[beta[k, v]]",
        "shape_beta[k, v] = 0.3 + sum(n in words: value[n] = v) count[n] * phi_z_counts[n, k]",
        "rate_beta[k, v] = 0.5 + sum(d) E[theta[d, k]]",
    } < updates(example("poisson_factorisation").make_model(2, rate=0.5, citations=False))


def with_a_site(further):
    def story(data):
        beta = pyro.param("beta", data.start.topics(data.num_words), constraints.simplex)
        with data.plate("documents"):
            theta = pyro.sample("theta", dist.Dirichlet(data.alpha))
        with data.plate("words") as words:
            z = pyro.sample("z", ct.TableCategorical(theta, words.doc))
            pyro.sample("word", ct.TableCategorical(beta, z), obs=words.value)
            further(data, words, theta, z)

    return ct.Model(story, num_topics=2)


def test_a_site_without_a_kernel_leaves_the_other_updates_and_defines_its_own_names():
    def further(data, words, theta, z):
        a_local_name = pyro.param("logits", data.start.full(0.0, 4, 3)).softmax(-1)
        another = 2 * z + (words.count > 1)
        pyro.sample("part", ct.TableCategorical(a_local_name, another), obs=words.value % 3)
        pyro.sample("noise", dist.Laplace(1.0 * z, 1.0), obs=data.column("score")[words.doc])

    equations = with_a_site(further).equations()
    assert {
        "beta[k, v] ∝ 0.01 + sum(n in words: value[n] = v) count[n] * phi_z[n, k]",
        "table_part = softmax(logits, -1)",
        "i1(n, z) = (z * 2) + (count[n] > 1)",
        "i2(n) = value[n] mod 3",
    } < set(equations.splitlines())
    assert "table_part[i1(n, z), i2(n)] * Laplace(score[doc[n]] | z * 1, 1)" in equations
    assert "a_local_name" not in equations and "another" not in equations


def test_a_model_that_only_svi_can_fit_prints_its_bound():
    def further(data, words, theta, z):
        pyro.sample("x", dist.Bernoulli(theta[words.doc, 0].tanh()), obs=(words.value > 3).double())

    lines = with_a_site(further).equations().splitlines()
    term = "E[log Bernoulli(value[n] > 3 | tanh(theta[doc[n], 0]))]"
    assert f"    + sum(n in words) count[n] * {term}" in lines
    assert (
        'gamma_theta, phi_z, beta: SVI\'s gradient steps on L, with the estimator "stock"' in lines
    )
