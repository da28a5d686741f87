"""Confidence limits for the population-optimal threshold.

A bootstrap threshold cannot lie outside the observed scores, and the bootstrap interval alone had
coverage as low as one third. The interval of an empirical threshold therefore also includes every
cut that a likelihood-ratio test does not reject.
"""

import math

import numpy as np
from scipy import special

from gxstats.core.types import Bools, Floats
from gxstats.performance.inputs import ScoredSamples
from gxstats.performance.roc.axes import RocAxis
from gxstats.performance.roc.bootstrap import compute_percentile_limits
from gxstats.performance.roc_counts import RocCounts
from gxstats.stats.intervals import compute_deviance, compute_t_critical, compute_z_critical
from gxstats.stats.two_proportions import Limits


def compute_bootstrap_limits(
    marker: ScoredSamples, thresholds: Floats, conf_level: float
) -> Limits:
    """Compute expanded percentile limits, which correct the bootstrap's small-sample narrowness."""
    n = marker.min_class_patients
    expanded_z = math.sqrt(n / (n - 1)) * compute_t_critical(conf_level, n - 1)
    return compute_percentile_limits(thresholds, 2 * special.ndtr(expanded_z) - 1)


def compute_slope_limits(
    marker: ScoredSamples, cut: int, slope: float, conf_level: float
) -> Limits:
    """Compute limits for the threshold at which the ROC curve has this ``slope``.

    A cut is included if the samples between it and ``cut`` are compatible with a likelihood ratio
    of ``slope``.
    """
    curve = marker.curve
    cases, controls = np.abs(curve.fn - curve.fn[cut]), np.abs(curve.tn - curve.tn[cut])
    expected_case_fraction = 1 / (1 + curve.n_negative / (slope * curve.n_positive))
    effective_fraction = sum(marker.effective_sizes) / len(marker.scores)
    is_plausible = (
        effective_fraction * compute_deviance(cases, cases + controls, expected_case_fraction)
        <= compute_z_critical(conf_level) ** 2
    )
    return _find_score_range(curve, is_plausible)


def compute_quantile_limits(
    marker: ScoredSamples, axis: RocAxis, minimum: float, conf_level: float
) -> Limits:
    """Compute limits for the class quantile at which the rate on ``axis`` equals ``minimum``."""
    _, size = axis.orient_pair(marker.effective_sizes)
    deviances = compute_deviance(getattr(marker.curve, axis.name) * size, size, minimum)
    low, high = _find_score_range(marker.curve, deviances <= compute_z_critical(conf_level) ** 2)
    if minimum == 1:  # the extreme quantile of a class is unbounded on one side
        return (-math.inf, high) if axis.swaps_classes else (low, math.inf)
    return low, high


def _find_score_range(curve: RocCounts, is_plausible: Bools) -> Limits:
    """Return the scores below the first and above the last cut marked in ``is_plausible``."""
    cuts = np.flatnonzero(is_plausible)
    if not len(cuts):  # tied scores make the rate jump past the target
        return math.inf, -math.inf
    padded_levels = np.concatenate([[-np.inf], curve.levels, [np.inf]])
    return float(padded_levels[cuts[0]]), float(padded_levels[cuts[-1] + 1])
