"""The paired difference between two methods that were resampled on the same splits."""

import math

import numpy as np
from scipy import special

from gxstats.core.result import Estimate
from gxstats.core.types import Floats
from gxstats.measures.measure import Measure
from gxstats.resampling.results import Resampling

_ZERO_TOLERANCE = 1e-12


def estimate_paired_difference(a: Resampling, b: Resampling, measure: Measure) -> Estimate:
    """``a`` minus ``b``, with a t interval that allows for the overlap of training sets."""
    difference = a[measure.name].estimate - b[measure.name].estimate
    split_differences = _get_comparable_split_values(a, measure) - _get_comparable_split_values(
        b, measure
    )
    if len(split_differences):
        variance_factor = 1 / _count_splits_per_pass(
            a, len(split_differences)
        ) + a.split_plan.compute_test_train_ratio(a.metadata)
        variance, df, method = (
            float(split_differences.var(ddof=1)) * variance_factor,
            len(split_differences) - 1,
            "corrected t",
        )
    else:
        first, second = (measure.compute_unit_influence(r.prediction_summary) for r in (a, b))
        variance, df = _compute_patient_variance(a, first - second)
        variance, method = (
            variance * a.split_plan.compute_inflation(a.metadata),
            "paired t on patients",
        )

    term, std_error = f"{measure.name}_difference", math.sqrt(variance)
    if not std_error > _ZERO_TOLERANCE:
        p = 1.0 if abs(difference) < _ZERO_TOLERANCE else math.nan
        return Estimate(term, difference, p_value=p, method=method)
    margin = std_error * float(special.stdtrit(df, (1 + a.conf_level) / 2))
    return Estimate(
        term,
        difference,
        std_error=std_error,
        conf_low=max(difference - margin, -float(measure.range_width)),
        conf_high=min(difference + margin, float(measure.range_width)),
        conf_level=a.conf_level,
        statistic=difference / std_error,
        p_value=float(2 * special.stdtr(df, -abs(difference) / std_error)),
        method=method,
    )


def compute_fold_error(result: Resampling, measure: Measure) -> float:
    """The standard error over the folds of one pass, which Lai's tables call the deviation."""
    if len(values := _get_comparable_split_values(result, measure)):
        return math.sqrt(values.var(ddof=1) / _count_splits_per_pass(result, len(values)))
    return math.sqrt(
        _compute_patient_variance(
            result, measure.compute_unit_influence(result.prediction_summary)
        )[0]
    )


def _get_comparable_split_values(result: Resampling, measure: Measure) -> Floats:
    """The measure in each split that holds a comparable pair; empty unless two or more do."""
    summary = result.prediction_summary
    values = measure.compute_split_values(summary)
    values = values[summary.is_split_comparable & ~np.isnan(values)]
    return values if len(values) > 1 else values[:0]


def _count_splits_per_pass(result: Resampling, comparable_count: int) -> float:
    return min(
        comparable_count, 1 + 1 / result.split_plan.compute_test_train_ratio(result.metadata)
    )


def _compute_patient_variance(result: Resampling, contributions: Floats) -> tuple[float, int]:
    is_defined = ~np.isnan(contributions)
    patient = result.metadata.units.patient[is_defined]
    df = len(np.unique(patient)) - 2
    if df < 1:
        return math.nan, 0
    return float(np.sum(np.bincount(patient, contributions[is_defined]) ** 2)), df
