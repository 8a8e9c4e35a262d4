"""Densities over three topics' proportions, as in the CTM slides' figure 1."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy import stats

from citetopics.errors import CitetopicsError
from citetopics.explore.plots import axes_or_new

_CORNERS = np.array([[0.0, 0.0], [1.0, 0.0], [0.5, 0.75**0.5]])
_STEPS = 150


def plot_dirichlet(alpha: Any, ax: Axes | None = None) -> Axes:
    """`alpha` is one number or three. Darker is denser."""
    return _plot(lambda theta: stats.dirichlet(np.broadcast_to(alpha, 3)).logpdf(theta.T), ax)


def plot_logistic_normal(mu: Any, sigma: Any, ax: Axes | None = None) -> Axes:
    """The softmax of N(mu, Sigma), with three means and a 3 x 3 covariance. Darker is denser."""
    return _plot(lambda theta: logistic_normal_log_density(theta, mu, sigma), ax)


def logistic_normal_log_density(theta: np.ndarray, mu: Any, sigma: Any) -> np.ndarray:
    """Softmax keeps only the logits' differences, log(theta_k / theta_3), and the Jacobian of
    that map is 1 / prod_k theta_k."""
    differences = np.array([[1.0, 0.0, -1.0], [0.0, 1.0, -1.0]])
    normal = stats.multivariate_normal(differences @ mu, differences @ sigma @ differences.T)
    return normal.logpdf(np.log(theta) @ differences.T) - np.log(theta).sum(1)


def _plot(log_density: Callable[[np.ndarray], np.ndarray], ax: Axes | None) -> Axes:
    first, second = np.triu_indices(_STEPS + 1)
    theta = np.column_stack([first, second - first, _STEPS - second]) + 0.3  # Off the edges.
    theta /= theta.sum(1, keepdims=True)
    try:
        density = np.exp(log_density(theta))
    except (TypeError, ValueError) as error:
        raise CitetopicsError(f"these are not parameters for three topics: {error}") from None
    ax = axes_or_new(ax, (3.6, 3.4))
    # A sparse density is unbounded in the corners, which would leave the rest blank.
    top = min(density.max(), 3 * np.quantile(density, 0.98)) * 1.001
    across, up = (theta @ _CORNERS).T
    ax.tricontourf(across, up, density.clip(max=top), np.linspace(0, top, 13), cmap="Blues")
    ax.fill(*_CORNERS.T, fill=False, edgecolor="0.3")
    for topic, (x, y) in enumerate(_CORNERS):
        offset, side = (0.03, "bottom") if y else (-0.03, "top")
        ax.text(x, y + offset, f"topic {topic}", ha="center", va=side)
    ax.set(xlim=(-0.15, 1.15), ylim=(-0.12, 0.99), aspect="equal")
    ax.set_axis_off()
    return ax
