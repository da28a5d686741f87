"""Models of the log-likelihood ratio, log f1(s) - log f0(s), fitted to a batch of curves.

Bayes' rule calls positive where the ratio is at least ``level``, the log of the cost-weighted prior
odds of the negative class.
"""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from gxstats.core.types import Bools, Floats, Ints
from gxstats.performance.roc_counts import RocCounts
from gxstats.performance.thresholds.decision_region import Region
from gxstats.stats.intervals import bisect_boundary

_BINS_PER_BANDWIDTH = 20  # used when there are more than _MAX_KERNELS distinct scores
_MAX_KERNELS = 2000
_GRID_POINTS = 400
_MAX_ITERATIONS = 500


class LogRatio(Protocol):
    def evaluate(self, scores: Floats) -> Floats:
        """The log-likelihood ratio: a row for each fit."""

    def find_region(self, level: float) -> Region:
        """Return the scores at which the first fit is at least ``level``."""

    def find_upcrossing(self, level: float, near: float) -> Floats:
        """Return the score at which each fit crosses ``level`` upwards; infinite if none."""


@dataclass(frozen=True)
class QuadraticLogRatio:
    """a z² + b z + c, in the standardized score z."""

    a: Floats
    b: Floats
    c: Floats
    centre: float
    scale: float

    def evaluate(self, scores: Floats) -> Floats:
        z = (scores - self.centre) / self.scale
        return (self.a[:, None] * z + self.b[:, None]) * z + self.c[:, None]

    def find_region(self, level: float) -> Region:
        rising_root, falling_root = (float(roots[0]) for roots in self._solve_roots(level))
        if math.isnan(rising_root) or not (
            math.isfinite(rising_root) or math.isfinite(falling_root)
        ):
            return Region.from_threshold(-math.inf) if self.c[0] >= level else Region(())
        if not math.isfinite(falling_root):
            return Region.from_threshold(rising_root)
        if not math.isfinite(rising_root):
            return Region(((-math.inf, falling_root),))
        if self.a[0] < 0:
            return Region(((rising_root, falling_root),))
        return Region(((-math.inf, falling_root), (rising_root, math.inf)))

    def find_upcrossing(self, level: float, near: float) -> Floats:
        roots = self._solve_roots(level)[0]
        return np.where(np.isfinite(roots), roots, np.where(self.c >= level, -np.inf, np.inf))

    def _solve_roots(self, level: float) -> tuple[Floats, Floats]:
        """Return the upcrossing and downcrossing roots, in a form that is stable near a = 0."""
        has_positive_slope = self.b >= 0
        with np.errstate(divide="ignore", invalid="ignore"):
            root_discriminant = np.sqrt(self.b**2 - 4 * self.a * (self.c - level))
            q = -(self.b + np.where(has_positive_slope, root_discriminant, -root_discriminant)) / 2
            near, far = (self.centre + self.scale * z for z in ((self.c - level) / q, q / self.a))
        return np.where(has_positive_slope, near, far), np.where(has_positive_slope, far, near)


def compute_moments(counts: Ints, scores: Floats) -> tuple[Floats, Floats]:
    """The mean of each row of weighted scores, and the sum of squares about it."""
    means = counts @ scores / counts.sum(axis=-1)
    return means, (counts * (scores - means[..., None]) ** 2).sum(axis=-1)


def fit_normal_model(
    curves: RocCounts, full_curve: RocCounts, *, pooled: bool
) -> QuadraticLogRatio:
    z, centre, scale = _standardize_levels(full_curve)
    (mean1, squares1), (mean0, squares0) = (
        compute_moments(c, z) for c in (curves.cases, curves.controls)
    )
    m, n = curves.n_positive, curves.n_negative
    if pooled:
        squares1 = squares0 = squares1 + squares0
        m = n = m + n - 1
    # A resample may have zero variance; the lower bound makes it a very narrow normal.
    v1, v0 = (
        np.maximum(s / np.maximum(k - 1, 1), 1e-18) for s, k in ((squares1, m), (squares0, n))
    )
    c = (mean0**2 / v0 - mean1**2 / v1 + np.log(v0 / v1)) / 2
    return QuadraticLogRatio((1 / v0 - 1 / v1) / 2, mean1 / v1 - mean0 / v0, c, centre, scale)


def is_separated(curves: RocCounts) -> Bools:
    """Return whether the classes are completely or quasi-completely separated."""

    def lies_above(upper: Ints, lower: Ints) -> Bools:
        return ((upper[..., :-1] == 0) & (lower[..., 1:] == lower[..., -1:])).any(axis=-1)

    return lies_above(curves.fn, curves.tn) | lies_above(curves.tn, curves.fn)


class LogisticModel:
    """Logistic regression by maximum likelihood, with Firth's penalty under separation."""

    def __init__(self, full_curve: RocCounts) -> None:
        z, self.centre, self.scale = _standardize_levels(full_curve)
        self.powers = np.array([np.ones_like(z), z, z * z, z * z * z])
        null_fit = np.array([math.log(full_curve.n_positive / full_curve.n_negative), 0])
        self.start = self._maximize_likelihood(full_curve.to_batch(), null_fit)[0]

    def __call__(self, curves: RocCounts) -> QuadraticLogRatio:
        intercept, slope = self._maximize_likelihood(curves, self.start).T
        intercept = intercept - np.log(curves.n_positive / curves.n_negative)
        return QuadraticLogRatio(np.zeros(len(slope)), slope, intercept, self.centre, self.scale)

    def _maximize_likelihood(self, curves: RocCounts, start: Floats) -> Floats:
        """Run Newton's method with step halving.

        Full steps diverge on skewed scores with a rare class.
        """
        sizes, observed = 1.0 * (curves.cases + curves.controls), curves.cases @ self.powers[:2].T
        is_penalized, active = is_separated(curves), np.arange(len(sizes))
        fit, step = np.tile(start, (len(sizes), 1)), np.zeros((len(sizes), 2))
        loglik = np.full(len(sizes), -np.inf)
        for _ in range(_MAX_ITERATIONS):
            trial = fit[active] + step[active]
            trial_loglik, next_step = self._compute_newton_step(
                trial, sizes[active], observed[active], is_penalized[active]
            )
            improved = trial_loglik >= loglik[active] - 1e-10 * (1 + np.abs(loglik[active]))
            accepted = active[improved]
            fit[accepted], loglik[accepted], step[accepted] = (
                trial[improved],
                trial_loglik[improved],
                next_step[improved],
            )
            step[active[~improved]] /= 2
            active = np.flatnonzero(np.abs(step).max(axis=1) > 1e-7 * (1 + np.abs(fit).max(axis=1)))
            if not len(active):
                break
        return fit + step

    def _compute_newton_step(
        self, fit: Floats, sizes: Floats, observed: np.ndarray, is_penalized: Bools
    ) -> tuple[Floats, Floats]:
        """Return each fit's log-likelihood and Newton step."""
        log_odds = np.maximum(fit @ self.powers[:2], -700)
        risk = 1 / (1 + np.exp(-log_odds))
        loglik = np.einsum("ri,ri->r", fit, observed)
        loglik -= np.einsum("ri,ri->r", sizes, log_odds - np.log(risk))
        expected = sizes * risk
        weights = expected * (1 - risk)
        information = (weights @ self.powers[:3].T)[:, [[0, 1], [1, 2]]]
        inverse = np.linalg.pinv(information, hermitian=True)
        score = observed - expected @ self.powers[:2].T
        if is_penalized.any():
            skew = ((weights * (0.5 - risk)) @ self.powers.T)[:, np.indices((2, 2, 2)).sum(axis=0)]
            score += is_penalized[:, None] * np.einsum("rij,rijk->rk", inverse, skew)
            loglik += np.where(is_penalized, np.linalg.slogdet(information)[1] / 2, 0)
        # The information omits Firth's term, so a full step would oscillate.
        step = np.einsum("rij,rj->ri", inverse, score) * np.where(is_penalized, 0.5, 1)[:, None]
        # Bound the step, which is very large where the information is nearly singular.
        max_step = 10 + np.abs(fit).max(axis=1)
        return loglik, step * (max_step / np.maximum(np.abs(step).max(axis=1), max_step))[:, None]


@dataclass(frozen=True)
class _Kernels:
    """Gaussian kernels for one class: ``starts`` groups the curve's levels under ``centres``."""

    centres: Floats
    levels: Ints
    starts: Ints
    bandwidth: float

    @classmethod
    def from_counts(cls, levels: Floats, counts: Ints) -> _Kernels:
        scores = np.repeat(levels, np.maximum(np.rint(counts), counts > 0).astype(np.intp))
        std, iqr = scores.std(ddof=1), np.ptp(np.quantile(scores, [0.25, 0.75]))
        bandwidth = 0.9 * min(std, iqr / 1.34 or std) * len(scores) ** -0.2
        observed_levels = np.flatnonzero(counts)
        starts = np.arange(len(observed_levels))
        if len(observed_levels) > _MAX_KERNELS:
            starts = np.unique(
                levels[observed_levels] // (bandwidth / _BINS_PER_BANDWIDTH), return_index=True
            )[1]
        sums, sizes = (
            np.add.reduceat(v[observed_levels], starts) for v in (levels * counts, counts)
        )
        return cls(sums / sizes, observed_levels, starts, bandwidth)

    def compute_weights(self, counts: Ints) -> Floats:
        grouped = np.add.reduceat(counts[:, self.levels], self.starts, axis=1)
        return grouped / grouped.sum(axis=1, keepdims=True)

    def evaluate_kernels(self, scores: Floats) -> tuple[Floats, Floats]:
        """Return kernel values divided by their maximum at each score, and the log scale."""
        exponents = -(((scores - self.centres[:, None]) / self.bandwidth) ** 2) / 2
        max_exponent = exponents.max(axis=0)
        return np.exp(np.maximum(exponents - max_exponent, -600)), max_exponent - math.log(
            self.bandwidth
        )


class KernelModel:
    """Kernel density estimates; R's default bandwidths are computed once, on the full sample."""

    def __init__(self, full_curve: RocCounts) -> None:
        self.kernels = [
            _Kernels.from_counts(full_curve.levels, c)
            for c in (full_curve.cases, full_curve.controls)
        ]
        ranks = np.linspace(0, len(full_curve.levels) - 1, _GRID_POINTS).round().astype(int)
        uniform_grid = np.linspace(full_curve.levels[0], full_curve.levels[-1], _GRID_POINTS)
        self.grid = np.union1d(full_curve.levels[ranks], uniform_grid)
        self.on_grid = [kernels.evaluate_kernels(self.grid) for kernels in self.kernels]

    def __call__(self, curves: RocCounts) -> KernelLogRatio:
        counts = (curves.cases, curves.controls)
        kernel_weights = [k.compute_weights(c) for k, c in zip(self.kernels, counts, strict=True)]
        return KernelLogRatio(
            self, kernel_weights, _compute_log_ratio(kernel_weights, self.on_grid)
        )


@dataclass(frozen=True)
class KernelLogRatio:
    """A kernel log-likelihood ratio, extrapolated as a constant outside the observed scores."""

    model: KernelModel
    kernel_weights: list[Floats]
    on_grid: Floats

    def evaluate(self, scores: Floats) -> Floats:
        grid = self.model.grid
        if len(self.on_grid) > 1 or len(scores) > _MAX_KERNELS:
            return np.array([np.interp(scores, grid, row) for row in self.on_grid])
        inside = np.clip(scores, grid[0], grid[-1])
        return _compute_log_ratio(
            self.kernel_weights,
            [kernels.evaluate_kernels(inside) for kernels in self.model.kernels],
        )

    def find_region(self, level: float) -> Region:
        grid, called = self.model.grid, self.on_grid[0] >= level
        left = np.flatnonzero(called[:-1] != called[1:])
        inner, outer = grid[left + called[left + 1]], grid[left + called[left]]
        cuts = bisect_boundary(lambda scores: self.evaluate(scores)[0] >= level, inner, outer)
        ends = [-math.inf] * int(called[0]) + cuts.tolist() + [math.inf] * int(called[-1])
        return Region(tuple(zip(ends[::2], ends[1::2], strict=True)))

    def find_upcrossing(self, level: float, near: float) -> Floats:
        grid, excess = self.model.grid, self.on_grid - level
        rises = (excess[:, :-1] < 0) & (excess[:, 1:] >= 0)
        left = np.where(rises, np.abs(grid[:-1] - near), np.inf).argmin(axis=1)
        rows = np.arange(len(left))
        before, after = excess[rows, left], excess[rows, left + 1]
        fraction = np.minimum(before, 0) / np.minimum(before - after, -1e-100)
        crossings = grid[left] + np.diff(grid)[left] * fraction
        return np.where(rises.any(axis=1), crossings, np.where(excess[:, -1] >= 0, -np.inf, np.inf))


def _compute_log_ratio(
    kernel_weights: list[Floats], kernel_values: list[tuple[Floats, Floats]]
) -> Floats:
    cases, controls = (
        np.log(w @ h) + shift for w, (h, shift) in zip(kernel_weights, kernel_values, strict=True)
    )
    return cases - controls


def _standardize_levels(full_curve: RocCounts) -> tuple[Floats, float, float]:
    centre, scale = float(full_curve.levels.mean()), float(full_curve.levels.std())
    return (full_curve.levels - centre) / scale, centre, scale
