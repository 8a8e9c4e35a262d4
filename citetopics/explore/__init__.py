"""Ways to look into a fit."""

from citetopics.explore.graphs import citation_graph, lasso_graph
from citetopics.explore.similarity import similar_documents

__all__ = ["citation_graph", "lasso_graph", "similar_documents"]
