"""Statistics of a ROC curve. Each takes a batch of curves and returns one value per curve."""

from typing import Any

import numpy as np

from gxstats.core.types import Floats
from gxstats.performance.roc_counts import RATE_TOLERANCE, RocCounts, take_at_cut


def compute_area(curves: RocCounts) -> Floats:
    doubled_u = (curves.cases * (curves.tn[..., :-1] + curves.tn[..., 1:])).sum(axis=-1)
    return doubled_u / (2 * curves.n_positive * curves.n_negative)


def find_cut_for_specificity(curves: RocCounts, specificity: float) -> Any:
    """The most sensitive cut with at least this specificity."""
    return np.count_nonzero(curves.specificity < specificity - RATE_TOLERANCE, axis=-1)


def interpolate_sensitivity(curves: RocCounts, specificity: float) -> Floats:
    """Return the sensitivity at ``specificity``, interpolated linearly between cuts."""
    cut = find_cut_for_specificity(curves, specificity)
    before = np.maximum(cut - 1, 0)
    x0, x1 = take_at_cut(curves.specificity, before), take_at_cut(curves.specificity, cut)
    y0, y1 = take_at_cut(curves.sensitivity, before), take_at_cut(curves.sensitivity, cut)
    return y1 + (y0 - y1) * np.maximum(x1 - specificity, 0) / np.maximum(x1 - x0, RATE_TOLERANCE)


def compute_partial_area(curves: RocCounts, low: float, high: float) -> Floats:
    """The area between two specificities."""
    x, y = curves.specificity, curves.sensitivity
    clipped = np.clip(x, low, high)
    midpoints = (clipped[..., :-1] + clipped[..., 1:]) / 2
    fraction = (midpoints - x[..., :-1]) / np.maximum(np.diff(x), RATE_TOLERANCE)
    return (np.diff(clipped) * (y[..., :-1] + fraction * np.diff(y))).sum(axis=-1)


def standardize_partial_area(raw: Any, low: float, high: float) -> Any:
    """McClish's scale, on which the diagonal has 0.5 and a perfect test has 1."""
    chance_area = (high - low) * (1 - (low + high) / 2)
    return (1 + (raw - chance_area) / (high - low - chance_area)) / 2
