"""Ratios and differences of two independent proportions: x1 of n1 against x2 of n2."""

import math
from collections.abc import Callable
from typing import NamedTuple

from gxstats.stats.intervals import bisect_boundary, compute_proportion_limits, compute_z_critical

Limits = tuple[float, float]
UNDEFINED_LIMITS: Limits = (math.nan, math.nan)


def divide(numerator: float, denominator: float) -> float:
    """A quotient in which x/0 is infinite and 0/0 is undefined."""
    if denominator:
        return numerator / denominator
    return math.copysign(math.inf, numerator) if abs(numerator) > 0 else math.nan


def compute_log_limits(ratio: float, log_std_error: float, conf_level: float) -> Limits:
    if not 0 < ratio < math.inf:
        return UNDEFINED_LIMITS
    factor = math.exp(compute_z_critical(conf_level) * log_std_error)
    return ratio / factor, ratio * factor


def invert_score_test(
    compute_z: Callable[[float], float], estimate: float, bounds: Limits, conf_level: float
) -> Limits:
    """Return the interval around ``estimate`` that a score test does not reject."""
    if math.isnan(estimate):
        return UNDEFINED_LIMITS
    z = compute_z_critical(conf_level)
    low, high = (
        bound
        if bound == estimate
        else bisect_boundary(lambda value: abs(compute_z(value)) <= z, estimate, bound)
        for bound in bounds
    )
    return low, high


class TwoProportions(NamedTuple):
    """Two independent binomial counts, which may be fractional."""

    x1: float
    n1: float
    x2: float
    n2: float

    @property
    def rates(self) -> tuple[float, float]:
        return divide(self.x1, self.n1), divide(self.x2, self.n2)

    @property
    def ratio(self) -> float:
        return divide(*self.rates)

    @property
    def difference(self) -> float:
        first, second = self.rates
        return first - second

    @property
    def odds_ratio(self) -> float:
        return divide(self.x1 * (self.n2 - self.x2), self.x2 * (self.n1 - self.x1))

    @property
    def cells(self) -> tuple[float, float, float, float]:
        return self.x1, self.n1 - self.x1, self.x2, self.n2 - self.x2

    def add_pseudocount(self, pseudocount: float) -> TwoProportions:
        """Return the counts with ``pseudocount`` added to all four cells."""
        return TwoProportions(
            self.x1 + pseudocount,
            self.n1 + 2 * pseudocount,
            self.x2 + pseudocount,
            self.n2 + 2 * pseudocount,
        )

    def to_complement(self) -> TwoProportions:
        return TwoProportions(self.n1 - self.x1, self.n1, self.n2 - self.x2, self.n2)

    def compute_ratio_log_limits(self, conf_level: float) -> Limits:
        if not (self.x1 and self.x2):
            return UNDEFINED_LIMITS
        variance = (1 / self.x1 - 1 / self.n1) + (1 / self.x2 - 1 / self.n2)
        return (
            compute_log_limits(self.ratio, math.sqrt(variance), conf_level)
            if variance
            else UNDEFINED_LIMITS
        )

    def compute_ratio_score_limits(self, conf_level: float) -> Limits:
        """Compute Koopman's limits, which remain defined when a cell is zero."""
        x1, n1, x2, n2 = self
        first, second = self.rates

        def compute_z(ratio: float) -> float:
            linear = ratio * (n1 + x2) + x1 + n2
            root = math.sqrt(max(linear**2 - 4 * (n1 + n2) * ratio * (x1 + x2), 0))
            p2 = 2 * (x1 + x2) / (linear + root)
            p1 = ratio * p2
            variance = p1 * (1 - p1) / n1 + ratio**2 * p2 * (1 - p2) / n2
            return divide(first - ratio * second, math.sqrt(max(variance, 0)))

        return _invert_ratio_score_test(compute_z, self.ratio, conf_level)

    def compute_odds_ratio_log_limits(self, conf_level: float) -> Limits:
        """Woolf's limits."""
        variance = sum(divide(1, cell) for cell in self.cells)
        return compute_log_limits(self.odds_ratio, math.sqrt(variance), conf_level)

    def compute_odds_ratio_score_limits(self, conf_level: float) -> Limits:
        """Cornfield's limits, without continuity correction."""
        x1, n1, x2, n2 = self
        total = x1 + x2

        def compute_z(ratio: float) -> float:
            linear = ratio * (n1 + total) + n2 - total
            root = math.sqrt(max(linear**2 - 4 * (ratio - 1) * ratio * n1 * total, 0))
            expected = divide(2 * ratio * n1 * total, linear + root)
            fitted = TwoProportions(expected, n1, total - expected, n2)
            return (x1 - expected) * math.sqrt(sum(divide(1, abs(c)) for c in fitted.cells))

        return _invert_ratio_score_test(compute_z, self.odds_ratio, conf_level)

    def compute_difference_z(self, null: float) -> float:
        """The score statistic of Farrington and Manning, against a difference of ``null``."""
        x1, n1, x2, n2 = self

        def is_likelihood_increasing(p2: float) -> bool:
            p1 = p2 + null
            return (x1 - n1 * p1) * p2 * (1 - p2) + (x2 - n2 * p2) * p1 * (1 - p1) > 0

        p2 = bisect_boundary(is_likelihood_increasing, max(0, -null), min(1, 1 - null))
        variance = (p2 + null) * (1 - p2 - null) / n1 + p2 * (1 - p2) / n2
        return compute_z_statistic(self.difference - null, variance)

    def compute_difference_score_limits(self, conf_level: float) -> Limits:
        """Compute Mee's limits, which invert the Farrington-Manning score test."""
        return invert_score_test(
            self.compute_difference_z, self.difference, (-1.0, 1.0), conf_level
        )

    def compute_difference_hybrid_limits(self, conf_level: float, correlation: float = 0) -> Limits:
        """Newcombe's limits, which combine the two Wilson intervals."""
        (low1, low2), (high1, high2) = compute_proportion_limits(
            self[::2], self[1::2], "wilson", conf_level
        )
        first, second = self.rates

        def combine_margins(one: float, other: float) -> float:
            return math.sqrt(max(one**2 - 2 * correlation * one * other + other**2, 0))

        return (
            self.difference - combine_margins(first - low1, high2 - second),
            self.difference + combine_margins(high1 - first, second - low2),
        )


def compute_z_statistic(deviation: float, variance: float) -> float:
    """Return ``deviation / sqrt(variance)``; 0 if ``deviation`` is 0, even with zero variance."""
    return divide(deviation, math.sqrt(max(variance, 0))) if deviation else 0.0


def _invert_ratio_score_test(
    compute_z: Callable[[float], float], ratio: float, conf_level: float
) -> Limits:
    """Find score limits for a ratio r by bisection on r / (1 + r), which is bounded."""

    def to_ratio(fraction: float) -> float:
        return divide(fraction, 1 - fraction)

    start = 1.0 if math.isinf(ratio) else ratio / (1 + ratio)
    low, high = invert_score_test(
        lambda fraction: compute_z(to_ratio(fraction)), start, (0.0, 1.0), conf_level
    )
    return to_ratio(low), to_ratio(high)
