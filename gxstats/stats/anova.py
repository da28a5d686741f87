"""One-way tests of each column of a matrix, from arrays of groups by columns.

A group with no value in a column (a count of 0 and a mean of NaN) is left out of that test.
"""

import numpy as np
from scipy import special

from gxstats.core.types import Floats


def compute_between_squares(weights: Floats, means: Floats) -> Floats:
    """Compute the weighted sum of squares of the group means about their weighted mean."""
    offsets = means - np.fmin.reduce(means)  # makes a constant column exactly zero
    grand_mean = np.nansum(weights * offsets, axis=0) / weights.sum(axis=0)
    return np.nansum(weights * (offsets - grand_mean) ** 2, axis=0)


def compute_welch_f(counts: Floats, means: Floats, squares: Floats) -> tuple[Floats, Floats]:
    """Return Welch's F and its denominator degrees of freedom; NaN if a group has no variance."""
    is_present = counts > 0
    group_count = is_present.sum(axis=0)
    weights = np.where(
        is_present, counts * (counts - 1) / np.where(squares > 0, squares, np.nan), 0
    )
    terms = np.where(is_present, (1 - weights / weights.sum(axis=0)) ** 2 / (counts - 1), 0)
    h = terms.sum(axis=0) / (group_count**2 - 1)
    between = compute_between_squares(weights, means) / (group_count - 1)
    return between / (1 + 2 * (group_count - 2) * h), 1 / (3 * h)


def compute_f_p_value(statistic: Floats, df_between: Floats, df_within: Floats) -> Floats:
    return np.where(
        np.isinf(df_within),
        special.chdtrc(df_between, statistic * df_between),
        special.fdtrc(df_between, df_within, statistic),
    )
