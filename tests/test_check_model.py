"""`check_model` passes sound models, and each of its checks can fail."""

import pyro
import pyro.distributions as dist
import pytest
import torch
from test_broken_models import family, story

import citetopics as ct
from citetopics import TableCategorical as Table
from citetopics.testing import check_model


def check(model=None, guide=None, **options):
    return check_model(ct.Model(model or story(), guide or family(), 2), draws=60, **options)


@pytest.mark.parametrize("name", ["LDA", "LinkLDA", "LinkPLSALDA", "PairwiseLinkLDA", "CTM"])
def test_the_built_in_models_pass(name):
    account = check_model(getattr(ct, name)(3))
    assert "(exact) agrees" in account and "not checked" not in account
    assert ("softmax gap" in account) == (name == "CTM")


def test_it_says_what_it_cannot_check_without_an_exact_bound():
    model = story(lambda theta: 0.9 * theta + 0.05)
    account = check(model)
    assert "(stock) agrees" in account and "minibatches: 3" in account
    assert "not checked: the exact bound and updates, as site 'theta'" in account
    with pytest.raises(ct.CitetopicsError, match="'theta' has no exact bound"):
        check(model, updates={"gamma": update_gamma})


def test_it_leaves_the_random_state_and_the_param_store_alone():
    before = torch.get_rng_state()
    check()
    assert torch.equal(before, torch.get_rng_state()) and not pyro.get_param_store().keys()


def test_sites_that_do_not_match():
    with pytest.raises(ct.CitetopicsError, match="the guide has no site 'z'"):
        check(guide=family(z=None))


def test_a_bound_that_disagrees_with_sampling():
    class Sparser(dist.Dirichlet):
        def expand(self, *_):
            return self

        def rsample(self, sample_shape=()):
            return dist.Dirichlet(self.concentration / 4).rsample(sample_shape)

    with pytest.raises(ct.CitetopicsError, match=r"site 'theta'.*to Pyro's sampled one"):
        check(guide=family(theta=Sparser))


def test_biased_minibatches():
    def after(data, theta, z):
        pyro.factor("size", data.entries("words").count.sum() ** 2 / 100)

    with pytest.raises(ct.CitetopicsError, match="minibatches are biased at site 'size'"):
        check(story(after=after))


def test_predictions_that_do_not_sum_to_one():
    def wider(beta, z, words):
        return Table(torch.cat([beta, beta], -1) / 2, z)

    with pytest.raises(ct.CitetopicsError, match="plate 'words' have a total probability of 0"):
        check(story(word=wider))


def test_an_objective_that_falls():
    def hidden_from_the_gradient(data, theta, z):
        pyro.factor("penalty", -1e4 * pyro.param("beta").detach().square().sum())

    with pytest.raises(ct.CitetopicsError, match="derived update of 'beta' lowers the objective"):
        check(story(after=hidden_from_the_gradient))


def update_phi(state):
    words = state.data.words
    return (state["beta"].T[words.value].log() + state["gamma"].digamma()[words.doc]).softmax(-1)


def update_gamma(state, counts=True):
    words = state.data.words
    expected = state["phi"] * (words.count[:, None] if counts else 1)
    return state.data.alpha + torch.zeros_like(state["gamma"]).index_add(0, words.doc, expected)


def test_hand_written_updates_are_held_to_the_derived_ones():
    assert "phi, gamma equal" in check(updates={"phi": update_phi, "gamma": update_gamma})
    wrong = {
        "beta": lambda state: state["beta"],
        "gamma": lambda state: update_gamma(state, counts=False),
        "phi": update_phi,
    }
    with pytest.raises(ct.CitetopicsError, match="hand-written update of 'gamma' differs"):
        check(updates=wrong)
    with pytest.raises(ct.CitetopicsError, match="'phi' has shape"):
        check(updates={"phi": update_gamma})
    with pytest.raises(ct.CitetopicsError, match="unknown parameter 'psi'"):
        check(updates={"psi": update_phi})


def test_a_hand_written_update_without_a_closed_form_must_go_uphill():
    with pytest.raises(ct.CitetopicsError, match="hand-written update of 'mu' lowers"):
        check_model(ct.CTM(2), updates={"mu": lambda state: state["mu"] + 9}, draws=60)
