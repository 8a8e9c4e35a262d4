"""A model of one's own may lack what a page or a table needs. Then nothing is guessed."""

from dataclasses import replace

import numpy as np
import pyro
import pytest
from planted import fitted, papers
from torch.distributions import constraints

import citetopics as ct
from citetopics.cli.main import main


@pytest.fixture(scope="module")
def without_theta():
    def story(data):
        pi = pyro.param("pi", data.start.even(data.num_topics), constraints.simplex)
        tables = {"words": ("beta", data.num_words), "links": ("omega", data.num_targets)}
        for plate, (name, size) in tables.items():
            table = pyro.param(name, data.start.topics(size), constraints.simplex)
            with data.plate(plate) as entries:
                z = pyro.sample(f"z_{plate}", ct.TableCategorical(pi))
                pyro.sample(f"{plate}_seen", ct.TableCategorical(table, z), obs=entries.value)

    return ct.fit(ct.Model(story, None, 2), papers(24), max_iterations=1, backend="torch")


def test_whatever_needs_proportions_says_how_to_name_them(without_theta, tmp_path):
    explore, out = ct.explore, tmp_path / "out"
    alone = "citation_graph lasso_graph similar_documents to_pyldavis"
    alone += " plot_topics plot_citation_graph plot_lasso_graph"
    calls = [(getattr(explore, name),) for name in alone.split()] + [(ct.Fit.most_cited,)]
    calls += [(write, out) for write in (explore.report, explore.export, explore.write_vosviewer)]
    for call, *arguments in [*calls, (explore.effects, "year")]:
        with pytest.raises(ct.CitetopicsError, match=r'pyro\.deterministic\("theta"'):
            call(without_theta, *arguments)
    assert not out.exists()


def test_the_command_says_so_of_a_saved_fit(without_theta, tmp_path, capsys):
    without_theta.save(tmp_path / "fit")
    assert main(["report", str(tmp_path / "fit"), "--out", str(tmp_path / "page.html")]) == 1
    assert "topic proportions" in capsys.readouterr().err


def test_a_name_alone_does_not_make_a_parameter_the_papers_table(tmp_path):
    fit = fitted(ct.PairwiseLinkLDA(6), papers(24), 1)
    other = replace(fit, model=None, params={"beta": fit.params["beta"].T, "eta": np.ones(6)})
    flows = ct.explore.citation_graph(other)
    np.testing.assert_allclose(flows.groupby("citing_topic").probability.sum(), 1)
    assert other.topic_labels()[0] == "topic 0"
    with pytest.warns(ct.CitetopicsWarning, match="cannot tell which topic"):
        ct.explore.report(other, tmp_path / "page.html")
        written = ct.explore.export(other, tmp_path)
    assert "words.csv" not in [path.name for path in written]
