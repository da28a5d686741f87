"""The exact probability that a lower confidence limit exceeds its goal, vectorized over sizes."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from gxstats.core.types import Floats, Ints
from gxstats.stats.intervals import compute_binomial_tail, compute_proportion_limits


@dataclass(frozen=True)
class Criterion:
    """A rate that must be shown to exceed ``goal``, when its true value is ``rate``."""

    rate: float
    goal: float
    alpha: float
    method: str = "clopper_pearson"

    def compute_power(self, sizes: Ints) -> Floats:
        """Return the probability of meeting the criterion at each of ``sizes``."""
        z = -special.ndtri(self.alpha)
        # Every method's critical count is within `margin` of the normal approximation's.
        guess = np.ceil(sizes * self.goal + z * np.sqrt(sizes * self.goal * (1 - self.goal)))
        margin = math.ceil(z**2) + 3
        failing, passing = np.maximum(guess - margin, 0), np.minimum(guess + margin, sizes + 1)
        # Outside the true rate's likely counts, the power is 0 or 1 to double precision.
        expected, tail_bound = (
            sizes * self.rate,
            _compute_tail_bound(sizes * self.rate * (1 - self.rate)),
        )
        is_uncertain = (passing > expected - tail_bound) & (failing < expected + tail_bound)
        while (rows := np.flatnonzero(is_uncertain & (passing - failing > 1))).size:
            middle = (failing[rows] + passing[rows]) // 2
            passes = self._is_above_goal(middle, sizes[rows])
            passing[rows[passes]], failing[rows[~passes]] = middle[passes], middle[~passes]
        power = (passing <= expected).astype(float)
        power[is_uncertain] = compute_binomial_tail(
            passing[is_uncertain], sizes[is_uncertain], self.rate
        )
        return power

    def estimate_size(self, power: float) -> float:
        """The size by the normal approximation."""
        null, true = self._compute_standard_deviations()
        distance = -special.ndtri(self.alpha) * null + special.ndtri(power) * true
        return float(max(distance, 0) / (self.rate - self.goal)) ** 2

    def estimate_power(self, sizes: Floats) -> Floats:
        null, true = self._compute_standard_deviations()
        distance = np.sqrt(sizes) * (self.rate - self.goal) + special.ndtri(self.alpha) * null
        return special.ndtr(distance / true)

    def _compute_standard_deviations(self) -> tuple[float, float]:
        return math.sqrt(self.goal * (1 - self.goal)), math.sqrt(self.rate * (1 - self.rate))

    def _is_above_goal(self, counts: Floats, sizes: Ints) -> np.ndarray:
        # These two are tests, and inverting them for a limit is slow.
        if self.method == "clopper_pearson":
            return compute_binomial_tail(counts, sizes, self.goal) < self.alpha
        if self.method == "mid_p":
            inclusive_tail, exclusive_tail = (
                compute_binomial_tail(counts + k, sizes, self.goal) for k in (0, 1)
            )
            return inclusive_tail + exclusive_tail < 2 * self.alpha
        limit = compute_proportion_limits(counts, sizes, self.method, 1 - self.alpha, "greater")[0]
        return limit > self.goal


def average_over_binomial_split(
    first: Floats, second: Floats, probability: float, start: int = 0
) -> Floats:
    """For each n from ``start``, the mean of ``first[m] * second[n - m]`` over binomial m.

    A binomial split is two Poisson counts given their sum, so this is a convolution. It is done
    in blocks of n, each with a Poisson mean at its centre, so that nothing underflows.
    """
    result = np.zeros(len(first))
    while start < len(result):
        stop = min(start + 16 + int(8 * math.sqrt(start)), len(result))
        centre, sizes = (start + stop) / 2, np.arange(start, stop)
        means = centre * probability, centre * (1 - probability)
        left, right = (_compute_poisson_support(mean, stop) for mean in means)
        if first[left].min() == second[right].min() == 1:
            result[sizes] = 1
        else:
            sums = np.convolve(
                first[left] * _compute_poisson_pmf(left, means[0]),
                second[right] * _compute_poisson_pmf(right, means[1]),
            )
            result[sizes] = sums[sizes - left[0] - right[0]] / _compute_poisson_pmf(sizes, centre)
        start = stop
    return np.minimum(result, 1)


def compute_count_bounds(min_size: int, max_size: int, probability: float) -> tuple[int, int]:
    """Bound a binomial count over this range of sizes, with a tail probability below 1e-16."""
    margin = _compute_tail_bound(max_size * probability * (1 - probability))
    return max(int(min_size * probability - margin), 0), min(
        int(max_size * probability + margin), max_size
    )


def _compute_tail_bound(variance: Any) -> Any:
    return 9 * np.sqrt(variance) + 30  # by Bernstein's inequality


def find_first_and_stable_index(power: Floats, target_power: float) -> tuple[int, int]:
    """Return the first index with ``power >= wanted``, and the one from which that always holds."""
    meets_target = power >= target_power
    return int(meets_target.argmax()), int(np.flatnonzero(~meets_target).max(initial=-1)) + 1


def _compute_poisson_pmf(counts: Ints, mean: float) -> Floats:
    return np.exp(counts * math.log(mean) - mean - special.gammaln(counts + 1))


def _compute_poisson_support(mean: float, stop: int) -> Ints:
    margin = 12 * math.sqrt(mean) + 30  # four SDs for the block, and eight beyond its ends
    return np.arange(max(int(mean - margin), 0), min(int(mean + margin), stop))
