"""Threshold selection on an empirical ROC curve.

A criterion marks the optimal cuts of a curve, or of each curve in a batch. Among tied optima the
first, which is the most sensitive, is selected.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from gxstats.core.types import Bools, Floats
from gxstats.performance.roc_counts import RATE_TOLERANCE, RocCounts

type Criterion = Callable[[RocCounts], Bools]


def find_bayes_threshold(
    is_positive: Bools, scores: Floats, prior: float = 0.5, cost_fn: float = 1, cost_fp: float = 1
) -> float:
    """The threshold with the least expected cost."""
    return select_threshold(
        RocCounts.from_scores(is_positive, scores),
        make_min_cost_criterion(compute_cost_odds(prior, cost_fn, cost_fp)),
    )


def find_threshold_for_sensitivity(is_positive: Bools, scores: Floats, minimum: float) -> float:
    """The most specific threshold with at least this sensitivity."""
    return select_threshold(
        RocCounts.from_scores(is_positive, scores), make_min_sensitivity_criterion(minimum)
    )


def find_threshold_for_specificity(is_positive: Bools, scores: Floats, minimum: float) -> float:
    """The most sensitive threshold with at least this specificity."""
    return select_threshold(
        RocCounts.from_scores(is_positive, scores), make_min_specificity_criterion(minimum)
    )


def compute_cost_odds(prior: float, cost_fn: float, cost_fp: float) -> float:
    """The likelihood ratio above which a positive call costs less than a negative one."""
    return (1 - prior) * cost_fp / (prior * cost_fn)


def select_threshold(curve: RocCounts, criterion: Criterion) -> float:
    return curve.round_threshold(curve.get_threshold(criterion(curve).argmax()))


def select_resample_thresholds(curves: RocCounts, criterion: Criterion) -> Floats:
    """Select each resample's threshold as a midpoint between scores that occur in that resample."""
    cut = criterion(curves).argmax(axis=1)
    n_below = curves.fn + curves.tn
    drawn_below = np.take_along_axis(n_below, cut[:, None], axis=1)
    next_drawn = np.count_nonzero(n_below <= drawn_below, axis=1) - 1
    return curves.compute_midpoint_threshold(cut - 1, next_drawn)


def make_min_cost_criterion(weight: float) -> Criterion:
    """Maximize sensitivity + weight x specificity; with a weight of 1, Youden's index."""
    return lambda curve: _mark_minima(_compute_fnf(curve) + weight * _compute_fpf(curve))


def make_top_left_criterion(weight: float) -> Criterion:
    return lambda curve: _mark_minima(_compute_fnf(curve) ** 2 + weight * _compute_fpf(curve) ** 2)


def make_min_sensitivity_criterion(minimum: float) -> Criterion:
    return lambda curve: _mark_constrained_optima(curve.sensitivity, minimum, curve.specificity)


def make_min_specificity_criterion(minimum: float) -> Criterion:
    return lambda curve: _mark_constrained_optima(curve.specificity, minimum, curve.sensitivity)


def _compute_fnf(curve: RocCounts) -> Floats:
    return curve.fn / curve.fn[..., -1:]


def _compute_fpf(curve: RocCounts) -> Floats:
    return (curve.tn[..., -1:] - curve.tn) / curve.tn[..., -1:]


def _mark_minima(loss: Any) -> Bools:
    return loss <= loss.min(axis=-1, keepdims=True) * (1 + RATE_TOLERANCE)


def _mark_constrained_optima(constrained: Floats, minimum: float, objective: Floats) -> Bools:
    """Maximize ``objective`` where ``constrained >= minimum``; break ties by ``constrained``."""
    is_optimal = _mark_minima(
        np.where(constrained >= minimum - RATE_TOLERANCE, 1 - objective, np.inf)
    )
    return _mark_minima(np.where(is_optimal, 1 - constrained, np.inf))
