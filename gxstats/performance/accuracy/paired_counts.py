"""Two binary results on the same samples: McNemar's tests, differences and ratios."""

import dataclasses
import math
from typing import NamedTuple

import numpy as np

from gxstats.core.result import Estimate
from gxstats.core.types import Bools, Ints
from gxstats.performance.estimate_rows import build_interval_row
from gxstats.performance.proportions import estimate_effective_size
from gxstats.stats.intervals import compute_binomial_tail, compute_normal_p_value
from gxstats.stats.two_proportions import (
    UNDEFINED_LIMITS,
    Limits,
    TwoProportions,
    compute_log_limits,
    compute_z_statistic,
    divide,
    invert_score_test,
)

MCNEMAR_TESTS = {
    "exact": "exact McNemar",
    "mid_p": "mid-p McNemar",
    "chisq": "McNemar",
    "chisq_cc": "McNemar with continuity correction",
}
DIFFERENCE_METHODS = {"tango": "Tango", "newcombe": "Newcombe"}


class PairedCounts(NamedTuple):
    """The paired 2x2 table: successes on both tests, on one only, or on neither."""

    both: float
    only_first: float
    only_second: float
    neither: float

    @classmethod
    def from_calls(cls, first: Bools, second: Bools, patients: Ints | None = None) -> PairedCounts:
        """Tabulate the pairs, scaled to the effective sample size if ``patients`` is given."""
        cells = np.bincount(2 * ~first + ~second, minlength=4)
        effective_fraction = estimate_effective_size(1.0 * first - second, patients) / max(
            len(first), 1
        )
        return cls(*(cells * effective_fraction).tolist())

    @property
    def margins(self) -> TwoProportions:
        n = sum(self)
        return TwoProportions(self.both + self.only_first, n, self.both + self.only_second, n)

    @property
    def difference(self) -> float:
        return divide(self.only_first - self.only_second, sum(self))

    def compute_difference_z(self, null: float) -> float:
        """Compute Tango's score statistic; at ``null=0`` its square is McNemar's statistic."""
        n, only_first, only_second = sum(self), self.only_first, self.only_second
        linear = (2 * n - only_first + only_second) * null - only_first - only_second
        root = math.sqrt(max(linear**2 + 8 * n * only_second * null * (1 - null), 0))
        only_second_rate = (root - linear) / (4 * n)
        return compute_z_statistic(
            only_first - only_second - n * null, n * (2 * only_second_rate + null * (1 - null))
        )

    def compute_difference_limits(self, method: str, conf_level: float) -> Limits:
        if not sum(self):
            return UNDEFINED_LIMITS
        if method == "tango":
            return invert_score_test(
                self.compute_difference_z, self.difference, (-1.0, 1.0), conf_level
            )
        excess = self.both * self.neither - self.only_first * self.only_second
        excess = max(excess - sum(self) / 2, 0) if excess > 0 else excess
        correlation = compute_z_statistic(excess, math.prod(self.margins.cells))
        return self.margins.compute_difference_hybrid_limits(conf_level, correlation)

    def run_mcnemar_test(self, test: str, alternative: str = "two.sided") -> tuple[float, float]:
        """Return the chi-square statistic (NaN for ``exact`` and ``mid_p``) and the p-value."""
        only_first, only_second = self.only_first, self.only_second
        if test in ("exact", "mid_p"):
            count, sides = (only_first if alternative == "greater" else only_second), 1
            if alternative == "two.sided":
                count, sides = max(only_first, only_second), 2
            p_inclusive, p_exclusive = (
                min(
                    1.0,
                    sides * float(compute_binomial_tail(minimum, only_first + only_second, 0.5)),
                )
                for minimum in (count, count + 1)
            )
            return math.nan, (
                p_inclusive + p_exclusive
            ) / 2 if test == "mid_p" and only_first + only_second else p_inclusive
        distance = max(abs(only_first - only_second) - (test == "chisq_cc"), 0)
        z = compute_z_statistic(
            math.copysign(distance, only_first - only_second), only_first + only_second
        )
        return z**2, float(compute_normal_p_value(z, alternative))

    def estimate_difference(
        self, term: str, method: str, test: str, conf_level: float, alternative: str = "two.sided"
    ) -> Estimate:
        name = f"{DIFFERENCE_METHODS[method]}; {MCNEMAR_TESTS[test]}"
        row = build_interval_row(
            term,
            self.difference,
            self.compute_difference_limits(method, conf_level),
            conf_level,
            name,
        )
        statistic, p_value = (
            self.run_mcnemar_test(test, alternative) if sum(self) else UNDEFINED_LIMITS
        )
        return dataclasses.replace(row, statistic=statistic, p_value=p_value)

    def estimate_ratio(self, term: str, conf_level: float, alternative: str) -> Estimate:
        margins = self.margins
        variance = divide(self.only_first + self.only_second, margins.x1 * margins.x2)
        return build_log_ratio_row(term, margins.ratio, variance, conf_level, alternative)


def build_log_ratio_row(
    term: str, ratio: float, log_variance: float, conf_level: float, alternative: str
) -> Estimate:
    """A Wald interval and test on the log scale, to which ``std_error`` refers."""
    if not (0 < ratio < math.inf and log_variance > 0):
        return build_interval_row(term, ratio, UNDEFINED_LIMITS, conf_level, "log Wald")
    std_error = math.sqrt(log_variance)
    row = build_interval_row(
        term, ratio, compute_log_limits(ratio, std_error, conf_level), conf_level, "log Wald"
    )
    z = math.log(ratio) / std_error
    p_value = float(compute_normal_p_value(z, alternative))
    return dataclasses.replace(row, std_error=std_error, statistic=z, p_value=p_value)
