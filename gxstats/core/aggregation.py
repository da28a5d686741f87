"""Quotients, means and medians in which an undefined value is NaN."""

import numpy as np

from gxstats.core.types import Floats, Ints


def divide_or_nan(numerator: np.ndarray | float, denominator: np.ndarray) -> Floats:
    """The quotient; NaN, without a warning, where ``denominator`` is not positive."""
    return numerator / np.where(denominator > 0, denominator, np.nan)


def compute_group_means(group: Ints, values: Floats, weight: Floats, n_groups: int) -> Floats:
    """The weighted mean of each group's values that are not NaN."""
    is_defined = ~np.isnan(values)
    group, values, weight = group[is_defined], values[is_defined], weight[is_defined]
    return divide_or_nan(
        np.bincount(group, values * weight, n_groups), np.bincount(group, weight, n_groups)
    )


def compute_patient_weights(patients: Ints) -> Floats:
    """A weight for each sample, such that each patient's total is 1."""
    _, patient_index, sample_counts = np.unique(patients, return_inverse=True, return_counts=True)
    return 1 / sample_counts[patient_index]


def compute_row_medians(x: Floats) -> Floats:
    """Medians of the measured values; NaN, without a warning, for an empty row."""
    ordered, rows = np.sort(x, axis=1), np.arange(len(x))
    counts = (~np.isnan(x)).sum(axis=1)
    return (ordered[rows, (counts - 1) // 2] + ordered[rows, counts // 2]) / 2
