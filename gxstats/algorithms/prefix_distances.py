"""Distances between samples over every prefix of the genes."""

import numpy as np

from gxstats.core.types import Floats
from gxstats.models.scorers import divide_or_zero


def compute_prefix_similarities(x_test: Floats, points: Floats, metric: str) -> Floats:
    """Cosines or correlations, with axes (new sample, number of genes, point)."""
    a, b = x_test[:, :, None], points.T[None]
    if metric == "correlation":
        a, b = _compute_helmert_contrasts(a), _compute_helmert_contrasts(b)
    norms = np.sqrt(np.cumsum(a * a, axis=1)) * np.sqrt(np.cumsum(b * b, axis=1))
    return divide_or_zero(np.cumsum(a * b, axis=1), norms)


def compute_prefix_distances(x_test: Floats, points: Floats, metric: str) -> Floats:
    """As the neighbour scorer's distances, with axes (new sample, number of genes, point)."""
    if metric == "euclidean":
        return np.cumsum((x_test[:, :, None] - points.T[None]) ** 2, axis=1)
    return 2 - compute_prefix_similarities(x_test, points, metric)


def _compute_helmert_contrasts(x: Floats) -> Floats:
    """Contrasts whose first k entries have the dot products of the first k genes, centred."""
    x = x - x[:, :1]
    k = np.arange(1, x.shape[1] + 1)[:, None]
    return (k * x - np.cumsum(x, axis=1)) / np.sqrt(k * np.maximum(k - 1, 1))
