"""Ways to look into a fit."""

from citetopics.explore.graphs import citation_graph, lasso_graph
from citetopics.explore.plots import plot_convergence
from citetopics.explore.similarity import similar_documents
from citetopics.explore.topic_choice import plot_topic_choice

__all__ = [
    "citation_graph",
    "lasso_graph",
    "plot_convergence",
    "plot_topic_choice",
    "similar_documents",
]
