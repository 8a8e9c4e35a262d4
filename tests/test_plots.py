"""Plots, diagrams and the notebook display."""

import itertools

import numpy as np
import pytest
from cases import MODELS, every_model
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from scipy import special

import citetopics as ct
from citetopics.explore.simplex import logistic_normal_log_density

TOY = ct.datasets.toy()
WORDS = [r"$\nonsense$", "$5 or $6", "<b>x</b>", '"q"', "</script>", "_a"]
ODD = ct.Corpus(
    TOY.counts, links=TOY.links, vocabulary=WORDS, ids=WORDS, titles=WORDS, metadata={"<i>": WORDS}
)


@pytest.mark.parametrize("plot", ["plot_topics", "plot_citation_graph", "plot_lasso_graph"])
def test_words_stay_text_and_labels_apart(plot):
    figure = Figure(figsize=(7, 5), layout="constrained")
    ax = figure.add_subplot()
    assert getattr(ct.explore, plot)(ct.fit(ct.LinkLDA(5), ODD), ax=ax) is ax
    FigureCanvasAgg(figure).draw()  # The first word would raise if it were read as a formula.
    labels = [
        text
        for text in (ax.get_yticklabels() if ax.axison else ax.texts)
        if text.get_text() and text.get_alpha() != 0
    ]
    assert len(labels) == 5
    assert any(WORDS[0] in text.get_text() for text in labels)
    boxes = [text.get_window_extent() for text in labels]
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
    assert all(figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max) for box in boxes)


def test_the_notebook_display_escapes_markup():
    for shown in (ODD._repr_html_(), ct.fit(ct.LDA(2), ODD)._repr_html_()):
        assert "&lt;b&gt;x&lt;/b&gt;" in shown
        assert not any(tag in shown for tag in ("<b>", "<i>", "</script>"))


def test_the_logistic_normal_density_is_that_of_softmax_draws():
    mu, sigma = np.array([0.5, 0, -0.3]), np.array([[1, 0.6, 0], [0.6, 1, -0.2], [0, -0.2, 0.5]])
    generator = np.random.default_rng(0)
    drawn = special.softmax(generator.multivariate_normal(mu, sigma, 200_000), axis=1)
    even = generator.dirichlet(np.ones(3), 200_000)  # Its density is 2.
    weights = np.exp(logistic_normal_log_density(even, mu, sigma)) / 2
    np.testing.assert_allclose(weights @ even**2 / len(even), (drawn**2).mean(0), rtol=0.02)
    with pytest.raises(ct.CitetopicsError, match="three topics"):
        ct.explore.plot_logistic_normal([0, 0], np.eye(2), Figure().add_subplot())


def test_pyldavis_gets_distributions_over_the_words_that_were_seen():
    corpus = ct.Corpus([[3, 0, 1], [0, 0, 0], [1, 0, 5]], vocabulary=["a", "unseen", "c"])
    arguments = ct.explore.to_pyldavis(ct.fit(ct.LDA(2), corpus))
    assert (arguments["vocab"], arguments["term_frequency"].tolist()) == (["a", "c"], [4, 6])
    assert arguments["doc_lengths"].tolist() == [4, 0, 6]
    np.testing.assert_allclose(arguments["topic_term_dists"].sum(1), 1)


@every_model
def test_plate_diagrams_have_the_storys_arrows(name):
    source = ct.explore.plate_diagram(MODELS[name](2)).source
    arrows = {tuple(line.strip().split(" -> ")) for line in source.splitlines() if " -> " in line}
    expected = {("logits" if name == "ctm" else "theta", "z"), ("z", "word"), ("beta", "word")}
    if name.startswith("pairwise"):
        expected |= {("z_citing", "c"), ("z_cited", "c"), ("eta", "c")}
    assert expected <= arrows
    assert ("theta", "word") not in arrows
