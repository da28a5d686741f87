"""Confidence limits for a binomial proportion, on arrays.

Counts may be fractional, as effective sample sizes are.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

METHODS = {
    "wilson": "Wilson",
    "wilson_cc": "Wilson with continuity correction",
    "clopper_pearson": "Clopper-Pearson",
    "mid_p": "mid-p",
    "jeffreys": "Jeffreys",
    "agresti_coull": "Agresti-Coull",
    "likelihood": "likelihood ratio",
    "wald": "Wald",
    "wald_cc": "Wald with continuity correction",
}
ALTERNATIVES = ("two.sided", "greater", "less")


def compute_z_critical(conf_level: float) -> float:
    """The normal quantile of a two-sided interval."""
    return float(-special.ndtri((1 - conf_level) / 2))


def compute_t_critical(conf_level: float, df: float) -> float:
    """Student's quantile of a two-sided interval."""
    return float(-special.stdtrit(df, (1 - conf_level) / 2))


def compute_logit_interval(value: Any, margin: Any) -> tuple[Any, Any]:
    """Compute ``value ± margin`` on the logit scale; the width is 0 at a value of 0 or 1."""
    logit_margin = margin / np.maximum(value * (1 - value), 1e-300)
    return special.expit(special.logit(value) - logit_margin), special.expit(
        special.logit(value) + logit_margin
    )


def compute_normal_p_value(z: Any, alternative: str = "two.sided") -> Any:
    return combine_tail_probabilities(special.ndtr(z), special.ndtr(-z), alternative)


def combine_tail_probabilities(lower_tail: Any, upper_tail: Any, alternative: str) -> Any:
    """A p-value from the two tails of a symmetric null distribution."""
    if alternative == "two.sided":
        return np.minimum(1.0, 2 * np.minimum(lower_tail, upper_tail))
    return upper_tail if alternative == "greater" else lower_tail


def bisect_boundary(predicate: Callable[[Any], Any], start: Any, end: Any) -> Any:
    """Find the last point from ``start`` to ``end`` at which ``predicate`` is true.

    The bisection is vectorized. Neither endpoint is evaluated, because score statistics are 0/0
    there.
    """
    point, step = start, end - start
    for _ in range(48):
        step = step / 2
        point = point + step * predicate(point + step)
    return point


def compute_proportion_limits(
    x: Any,
    n: Any,
    method: str = "wilson",
    conf_level: float = 0.95,
    alternative: str = "two.sided",
) -> tuple[Any, Any]:
    """The lower and upper limits for ``x`` successes of ``n``; NaN where ``n`` is 0."""
    x, n = np.broadcast_arrays(np.asarray(x, dtype=float), np.asarray(n, dtype=float))
    tail = (1 - conf_level) / (2 if alternative == "two.sided" else 1)

    def compute_lower(count: Any, is_bounded: bool) -> Any:
        with np.errstate(divide="ignore", invalid="ignore"):
            limit = (
                np.clip(_LOWER_LIMIT_FUNCTIONS[method](count, n, tail), 0, 1) if is_bounded else 0.0
            )
        return np.where(n > 0, np.where(count > 0, limit, 0.0), np.nan)[()]

    # Every method is symmetric in successes and failures.
    return compute_lower(x, alternative != "less"), 1 - compute_lower(
        n - x, alternative != "greater"
    )


def compute_deviance(x: Any, n: Any, p: Any) -> Any:
    """Twice the binomial log-likelihood ratio of ``x / n`` against ``p``."""
    return 2 * (special.rel_entr(x, n * p) + special.rel_entr(n - x, n * (1 - p)))


def find_deviance_lower_limit(x: Any, n: Any, max_deviance: Any) -> Any:
    """Find the smallest proportion whose deviance is at most ``max_deviance``."""
    with np.errstate(all="ignore"):
        is_interior = (x > 0) & (x < n) & (max_deviance > 1e-9)
        rate = x / n
        max_loglik = special.xlogy(x, rate) + special.xlogy(n - x, 1 - rate)
        logit = special.logit(_compute_score_lower(x, n, np.sqrt(max_deviance)))
        for _ in range(50):  # the deviance is convex in the logit, so Newton's method converges
            odds = np.exp(logit)
            excess = max_loglik - x * logit + n * np.log1p(odds) - max_deviance / 2
            step = np.where(is_interior, excess / (x - n * odds / (1 + odds)), 0)
            logit = logit + step
            if not (np.abs(step) > 1e-7).any():
                break
        return np.where(is_interior, special.expit(logit), rate * np.exp(-max_deviance / (2 * n)))


def compute_binomial_tail(x: Any, n: Any, p: Any) -> Any:
    """The probability of ``x`` or more successes."""
    return np.where(x <= 0, 1.0, np.where(x > n, 0.0, special.betainc(x, n - x + 1, p)))[()]


def _compute_score_lower(x: Any, n: Any, z: Any) -> Any:
    return (x + z**2 / 2 - z * np.sqrt(x * (n - x) / n + z**2 / 4)) / (n + z**2)


def _compute_wilson_lower(x: Any, n: Any, tail: float) -> Any:
    return _compute_score_lower(x, n, -special.ndtri(tail))


def _compute_wald_lower(x: Any, n: Any, tail: float) -> Any:
    return x / n + special.ndtri(tail) * np.sqrt(x * (n - x) / n**3)


def _compute_agresti_coull_lower(x: Any, n: Any, tail: float) -> Any:
    pseudocount = special.ndtri(tail) ** 2
    return _compute_wald_lower(x + pseudocount / 2, n + pseudocount, tail)


def _compute_mid_p_lower(x: Any, n: Any, tail: float) -> Any:
    def is_rejected(p: Any) -> Any:
        return compute_binomial_tail(x, n, p) + compute_binomial_tail(x + 1, n, p) < 2 * tail

    return bisect_boundary(is_rejected, np.zeros_like(x), 1.0)


def _compute_likelihood_lower(x: Any, n: Any, tail: float) -> Any:
    max_deviance = special.ndtri(tail) ** 2
    return (
        find_deviance_lower_limit(x, n, max_deviance)
        if tail <= 0.5
        else 1 - find_deviance_lower_limit(n - x, n, max_deviance)
    )


_LOWER_LIMIT_FUNCTIONS: dict[str, Callable[[Any, Any, float], Any]] = {
    "wilson": _compute_wilson_lower,
    "wilson_cc": lambda x, n, tail: _compute_wilson_lower(np.maximum(x - 0.5, 0), n, tail),
    "clopper_pearson": lambda x, n, tail: special.betaincinv(x, n - x + 1, tail),
    "mid_p": _compute_mid_p_lower,
    "jeffreys": lambda x, n, tail: special.betaincinv(x + 0.5, n - x + 0.5, tail),
    "agresti_coull": _compute_agresti_coull_lower,
    "likelihood": _compute_likelihood_lower,
    "wald": _compute_wald_lower,
    "wald_cc": lambda x, n, tail: _compute_wald_lower(x, n, tail) - 0.5 / n,
}
