"""Confidence limits for a bounded statistic that is close to a weighted mean."""

import math

from scipy import special

# The weight of the added sample. At 1, a proportion gets nearly Clopper and Pearson's limits. At
# 0.75, no errors in n samples give an upper limit of about 3.1/n, and so at least 95% coverage.
_PSEUDOCOUNT = 0.75


def compute_beta_limits(
    estimate: float,
    variance: float,
    extremes: tuple[float, float],
    bounds: tuple[float, float],
    conf_level: float,
) -> tuple[float, float]:
    """Compute each limit as a quantile of a beta distribution on ``bounds``.

    ``extremes`` are the statistic's values after adding the one sample that lowers it most, and the
    one that raises it most. Each moves the mean and raises the variance of one side's distribution,
    as in Fay and Feuer's interval for a weighted sum of counts: a perfect result has an interval.
    """
    if math.isnan(estimate + variance):
        return math.nan, math.nan
    origin, width, tail = bounds[0], bounds[1] - bounds[0], (1 - conf_level) / 2

    def compute_limit(extreme: float, probability: float) -> float:
        shift = extreme - estimate
        mean = min(max((estimate + _PSEUDOCOUNT * shift - origin) / width, 0), 1)
        scaled_variance = (variance + _PSEUDOCOUNT * shift**2) / width**2
        if min(scaled_variance, mean, 1 - mean) < 1e-14:
            return origin + width * mean
        size = mean * (1 - mean) / scaled_variance
        return origin + width * special.betaincinv(mean * size, (1 - mean) * size, probability)

    low, high = compute_limit(extremes[0], tail), compute_limit(extremes[1], 1 - tail)
    return float(min(low, estimate)), float(max(high, estimate))
