"""The area under the ROC curve, its variance and its limits, on arrays."""

import math
from typing import Any

import numpy as np

from gxstats.core.types import Bools, Floats, Ints
from gxstats.stats.intervals import bisect_boundary, compute_logit_interval, compute_z_critical


def compute_auc(is_positive: Bools, scores: Floats) -> float:
    """Return the fraction of case-control pairs where the case scores higher; ties count 0.5."""
    cases, controls = sort_scores_by_class(is_positive, scores)
    n_pairs = len(cases) * len(controls)
    return int(_count_doubled_wins(controls, cases).sum()) / (2 * n_pairs) if n_pairs else math.nan


def sort_scores_by_class(is_positive: Bools, scores: Floats) -> tuple[Floats, Floats]:
    cases, controls = np.compress(is_positive, scores), np.compress(~is_positive, scores)
    cases.sort()
    controls.sort()
    return cases, controls


def compute_placements(is_positive: Bools, scores: Floats) -> Floats:
    """Return each sample's placement value: the fraction of its pairs that are concordant."""
    order = np.argsort(scores)
    sorted_is_case = is_positive[order]
    case_indices, control_indices = order[sorted_is_case], order[~sorted_is_case]
    cases, controls = scores[case_indices], scores[control_indices]
    result = np.empty(len(scores))
    result[case_indices] = _count_doubled_wins(controls, cases) / (2 * len(controls))
    result[control_indices] = 1 - _count_doubled_wins(cases, controls) / (2 * len(cases))
    return result


def compute_delong_variance(
    is_positive: Bools, placements: Floats, patients: Ints | None = None
) -> float:
    """Compute DeLong's variance, or Obuchowski's clustered variance if ``patients`` is given.

    The difference of two markers' placements gives the variance of their AUC difference. The result
    is NaN if a class has fewer than two patients.
    """
    units = np.arange(len(placements)) if patients is None else patients
    n_units = np.count_nonzero(np.bincount(units))
    variance, sums = 0.0, []
    for in_class in (is_positive, ~is_positive):
        n_class_units = np.count_nonzero(np.bincount(units[in_class]))
        if n_class_units < 2:
            return math.nan
        values = placements[in_class]
        contributions = (values - values.mean()) / len(values)
        sums.append(np.bincount(units[in_class], contributions, minlength=units.max() + 1))
        variance += float(sums[-1] @ sums[-1]) * n_class_units / (n_class_units - 1)
    variance += 2 * float(sums[0] @ sums[1]) * n_units / (n_units - 1)
    return float(variance) if variance > 1e-28 else 0.0  # smaller values are rounding error


def compute_auc_and_variance(cases: Floats, controls: Floats, *, tied: bool) -> tuple[float, float]:
    """Compute the AUC and DeLong's variance from sorted scores, with few temporary arrays."""
    m, n = len(cases), len(controls)
    count_dtype: Any = np.int32 if m + n < 2**30 else np.int64
    per_case, per_control = np.zeros(m, dtype=count_dtype), np.zeros(n + 1, dtype=count_dtype)
    for side in ("left", "right") if tied else ("left",):
        below = controls.searchsorted(cases, side)
        per_case += below
        per_control += np.bincount(below, minlength=n + 1)
        del below
    n_pairs = m * n * (1 + tied)
    area = int(per_case.sum()) / n_pairs
    if min(m, n) < 2:
        return area, math.nan
    per_control = np.cumsum(per_control, dtype=count_dtype, out=per_control)[:n]
    return area, float(per_case.var(ddof=1) * m + per_control.var(ddof=1) * n) / n_pairs**2


def compute_wald_limits(auc: Any, variance: Any, conf_level: float = 0.95) -> tuple[Any, Any]:
    half_width = compute_z_critical(conf_level) * np.sqrt(variance)
    return np.maximum(auc - half_width, 0), np.minimum(auc + half_width, 1)


def compute_logit_limits(auc: Any, variance: Any, conf_level: float = 0.95) -> tuple[Any, Any]:
    return compute_logit_interval(auc, compute_z_critical(conf_level) * np.sqrt(variance))


def compute_newcombe_limits(
    auc: Any, n_positive: Any, n_negative: Any, conf_level: float = 0.95
) -> tuple[Any, Any]:
    """Compute Newcombe's score limits, with the Hanley-McNeil variance evaluated at each limit."""
    scale = compute_z_critical(conf_level) ** 2 / (n_positive * n_negative)
    mean_size_minus_one = (n_positive + n_negative) / 2 - 1

    def find_lower_limit(area: Any) -> Any:
        def is_rejected(t: Any) -> Any:
            variance_term = (
                t * (1 - t) * (1 + mean_size_minus_one * ((1 - t) / (2 - t) + t / (1 + t)))
            )
            return (area - t) ** 2 > scale * variance_term

        return bisect_boundary(is_rejected, 0.0, area)

    return find_lower_limit(auc), 1 - find_lower_limit(1 - auc)


def compute_envelope_limits(
    auc: Any, variance: Any, n_positive: Any, n_negative: Any, conf_level: float = 0.95
) -> tuple[Any, Any]:
    """Compute the default interval: the envelope of the logit and the score intervals."""
    logit_low, logit_high = compute_logit_limits(auc, variance, conf_level)
    score_low, score_high = compute_newcombe_limits(auc, n_positive, n_negative, conf_level)
    return np.minimum(logit_low, score_low), np.maximum(logit_high, score_high)


def _count_doubled_wins(reference_scores: Floats, scores: Floats) -> Ints:
    return reference_scores.searchsorted(scores, "left") + reference_scores.searchsorted(
        scores, "right"
    )
