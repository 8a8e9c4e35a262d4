# The public names. Type checkers read this file, and so does __init__.py.

from .browser.page import report as report
from .citation_flow import citation_graph as citation_graph
from .convergence import plot_convergence as plot_convergence
from .correlations import lasso_graph as lasso_graph
from .draws import to_arviz as to_arviz
from .effect_plots import plot_effects as plot_effects
from .exports import export as export
from .exports import write_graph as write_graph
from .exports import write_table as write_table
from .other_tools import plate_diagram as plate_diagram
from .other_tools import to_pyldavis as to_pyldavis
from .plots import plot_topic_choice as plot_topic_choice
from .prevalence import effects as effects
from .similarity import similar_documents as similar_documents
from .simplex import plot_dirichlet as plot_dirichlet
from .simplex import plot_logistic_normal as plot_logistic_normal
from .topic_plots import plot_citation_graph as plot_citation_graph
from .topic_plots import plot_lasso_graph as plot_lasso_graph
from .topic_plots import plot_topics as plot_topics
from .vosviewer import write_vosviewer as write_vosviewer
