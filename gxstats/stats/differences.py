"""Confidence limits for a difference, by the method of variance estimates recovery (MOVER)."""

import math

from gxstats.core.result import Estimate


def compute_difference_limits(
    first: Estimate, second: Estimate, std_error: float | None = None
) -> tuple[float, float]:
    """Combine two intervals into one for ``first`` minus ``second``.

    ``std_error``, that of the difference, gives the correlation of the two estimates; without it
    they are independent.
    """
    correlation, error_product = 0.0, first.std_error * second.std_error
    if std_error is not None and error_product > 0:
        covariance = (first.std_error**2 + second.std_error**2 - std_error**2) / 2
        correlation = min(covariance / error_product, 1.0)

    def combine_margins(a: float, b: float) -> float:
        return math.sqrt((a - b) ** 2 + 2 * (1 - correlation) * abs(a * b))

    difference = first.estimate - second.estimate
    lower = combine_margins(first.estimate - first.conf_low, second.conf_high - second.estimate)
    upper = combine_margins(first.conf_high - first.estimate, second.estimate - second.conf_low)
    return difference - lower, difference + upper
