"""Maximum likelihood for Cox and logistic models, with detection of infinite coefficients.

Under separation, library solvers stop at an arbitrary large value and report a ratio such as 3e9
with p = 0.999. Here such a coefficient is NaN, with a one-sided profile-likelihood limit.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special
lazy from scipy.optimize import brentq

from gxstats.core.result import Estimate
from gxstats.core.types import Bools, Floats
from gxstats.stats.intervals import compute_normal_p_value, compute_z_critical

#: Coefficients -> log-likelihood, score and information, for columns scaled to unit range.
Likelihood = Callable[[Floats], tuple[float, Floats, Floats]]

_MAX_ITERATIONS = 100
_TOLERANCE = 1e-9


def scale_to_unit_range(columns: Floats) -> tuple[Floats, Floats]:
    """Return the columns centered and scaled to [-1/2, 1/2], and their scale factors."""
    low, high = columns.min(axis=0), columns.max(axis=0)
    scale = np.where(high > low, high - low, 1.0)
    return (columns - (low + high) / 2) / scale, scale


@dataclass(frozen=True)
class LikelihoodFit:
    """A fitted model. ``parameters`` and ``information`` refer to columns scaled to unit range."""

    likelihood: Likelihood
    scale: Floats
    parameters: Floats
    information: Floats
    loglik: float
    loglik_at_zero: float
    score_statistic: float
    aliased: Bools
    infinite: Bools

    @property
    def rank(self) -> int:
        return int(np.count_nonzero(~self.aliased))

    @property
    def coef(self) -> Floats:
        return np.where(self.aliased | self.infinite, np.nan, self.parameters / self.scale)

    @property
    def std_error(self) -> Floats:
        free, variance = ~self.aliased, np.full(len(self.parameters), np.nan)
        variance[free] = np.diag(invert_information(self.information[np.ix_(free, free)]))
        return np.where(self.infinite, np.nan, np.sqrt(variance) / self.scale)

    def estimate_coefficient(self, column: int, term: str, conf_level: float) -> Estimate:
        """One coefficient, with its Wald interval and test."""
        if self.aliased[column]:
            return Estimate(term, math.nan)
        if self.infinite[column]:
            low, high = self._compute_profile_limits(column, conf_level)
            method = "profile likelihood"
            return Estimate(term, math.nan, math.nan, low, high, conf_level, method=method)
        coef, std_error = float(self.coef[column]), float(self.std_error[column])
        margin, z = compute_z_critical(conf_level) * std_error, coef / std_error
        limits = coef - margin, coef + margin
        return Estimate(
            term, coef, std_error, *limits, conf_level, z, float(compute_normal_p_value(z)), "Wald"
        )

    def estimate_ratio(self, column: int, term: str, conf_level: float) -> Estimate:
        """A hazard or odds ratio. Its ``std_error`` stays on the log scale, as in broom."""
        row = self.estimate_coefficient(column, term, conf_level)
        with np.errstate(over="ignore"):
            estimate, low, high = np.exp([row.estimate, row.conf_low, row.conf_high]).tolist()
        return replace(row, estimate=estimate, conf_low=low, conf_high=high)

    def _compute_profile_limits(self, column: int, conf_level: float) -> tuple[float, float]:
        """Compute the one-sided limit of an infinite coefficient.

        Complete separation is the most extreme outcome, so its likelihood is a tail probability, as
        in the exact limit for 0 of n. The chi-square critical value would undercover.
        """
        others = ~self.aliased & (np.arange(len(self.parameters)) != column)
        fitted_value = float(self.parameters[column])

        def compute_excess_drop(value: float) -> float:
            start = self.parameters * max(value / fitted_value, 0)
            start[column] = value
            drop = self.loglik - _run_newton_raphson(self.likelihood, start, others)[1]
            return drop + math.log((1 - conf_level) / 2)

        inside, limit = fitted_value, -math.copysign(math.inf, fitted_value)
        for distance in (0, 2, 8, 32):
            outside = -math.copysign(distance, fitted_value)
            if compute_excess_drop(outside) > 0:
                limit = (
                    brentq(compute_excess_drop, outside, inside, xtol=1e-8, maxiter=500)
                    / self.scale[column]
                )
                break
            inside = outside
        return (limit, math.inf) if fitted_value > 0 else (-math.inf, limit)


def maximize_likelihood(likelihood: Likelihood, scale: Floats) -> LikelihoodFit:
    """Fit the model. A column that is linearly dependent on earlier ones is dropped, as in R."""
    zero = np.zeros(len(scale))
    at_zero = loglik_at_zero, score, information = likelihood(zero)
    free = find_independent_columns(information)
    score_statistic = float(score @ _compute_newton_step(score, information, free))
    point, loglik, information, step = _run_newton_raphson(likelihood, zero, free, at_zero)
    infinite = _find_infinite_coefficients(likelihood, point, loglik, step)
    return LikelihoodFit(
        likelihood, scale, point, information, loglik, loglik_at_zero, score_statistic, ~free,
        infinite,
    )  # fmt: skip


def find_independent_columns(information: Floats) -> Bools:
    """Mark the columns that are linearly independent of the preceding columns."""
    residual = information.copy()
    is_independent = np.zeros(len(residual), dtype=bool)
    for column in range(len(residual)):
        if residual[column, column] > max(1e-10 * information[column, column], 1e-11):
            is_independent[column] = True
            residual -= np.outer(residual[column], residual[column]) / residual[column, column]
    return is_independent


def invert_information(information: Floats) -> Floats:
    """Invert the matrix, raising eigenvalues that underflow to a small positive bound."""
    values, vectors = np.linalg.eigh(information)
    return vectors / np.maximum(values, 1e-16 * values.max(initial=1e-100)) @ vectors.T


def _compute_newton_step(score: Floats, information: Floats, free: Bools) -> Floats:
    step = np.zeros(len(score))
    step[free] = invert_information(information[np.ix_(free, free)]) @ score[free]
    return step


def _run_newton_raphson(
    likelihood: Likelihood,
    parameters: Floats,
    free: Bools,
    initial_evaluation: tuple[float, Floats, Floats] | None = None,
) -> tuple[Floats, float, Floats, Floats]:
    """Run Newton's method with step halving.

    Return the parameters, log-likelihood, information and next step at convergence.
    """
    loglik, score, information = initial_evaluation or likelihood(parameters)
    tolerance, flat_steps = _TOLERANCE * (1 + abs(loglik)), 0
    for _ in range(_MAX_ITERATIONS):
        step = _compute_newton_step(score, information, free)
        flat_steps += bool(score @ step < tolerance)
        if flat_steps == 3 or np.abs(step).max(initial=0) < 1e-10:
            break
        # Bound the step, which is very large where the information is numerically singular.
        damped_step = step * min(1, (10 + np.abs(parameters).max()) / np.abs(step).max())
        for _ in range(30):
            trial = likelihood(parameters + damped_step)
            if trial[0] > loglik - tolerance:
                break
            damped_step /= 2
        else:
            break
        parameters, (loglik, score, information) = parameters + damped_step, trial
    return parameters, loglik, information, step


def _find_infinite_coefficients(
    likelihood: Likelihood, parameters: Floats, loglik: float, step: Floats
) -> Bools:
    """Mark the coefficients whose Newton step is still large after the likelihood has converged.

    For very large coefficients the step is dominated by rounding error; these are marked if
    doubling them does not reduce the likelihood.
    """
    is_diverging, is_large = (
        np.abs(step) > 0.01 + 1e-3 * np.abs(parameters),
        np.abs(parameters) > 100,
    )
    if not is_large.any():
        return is_diverging
    is_flat = any(likelihood(parameters * (1 + part))[0] > loglik - 1e-3 for part in (is_large, 1))
    return is_diverging | (is_large & is_flat)


def run_likelihood_ratio_test(
    term: str, full: LikelihoodFit, reduced: LikelihoodFit | None, **extra: Any
) -> Estimate:
    """The test of a model against one nested in it, or against all coefficients being zero."""
    loglik, rank = (reduced.loglik, reduced.rank) if reduced else (full.loglik_at_zero, 0)
    statistic = max(2 * (full.loglik - loglik), 0.0)
    return build_chi_square_row(term, statistic, full.rank - rank, "likelihood ratio", **extra)


def build_chi_square_row(
    term: str, statistic: float, df: int, method: str, /, **extra: Any
) -> Estimate:
    """A row for a chi-square test; undefined without degrees of freedom."""
    if df <= 0 or math.isnan(statistic):
        return Estimate(term, math.nan, method=method, extra={**extra, "df": max(df, 0)})
    return Estimate(
        term,
        math.nan,
        statistic=float(statistic),
        p_value=float(special.chdtrc(df, max(statistic, 0))),
        method=f"{method}, {df} df",
        extra={**extra, "df": df},
    )
