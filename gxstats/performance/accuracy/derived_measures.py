"""Rows for the measures of a 2x2 table that are not plain proportions."""

import math

import numpy as np

from gxstats.core import checks
from gxstats.core.result import Estimate
from gxstats.performance.confusion_counts import ConfusionData
from gxstats.performance.estimate_rows import build_interval_row
from gxstats.stats.intervals import METHODS, compute_proportion_limits, compute_z_critical
from gxstats.stats.two_proportions import UNDEFINED_LIMITS, TwoProportions, divide


def estimate_likelihood_ratio(
    term: str, rates: TwoProportions, method: str, conf_level: float
) -> Estimate:
    if checks.check_choice("lr_method", method, ("score", "log")) == "log":
        return build_interval_row(
            term, rates.ratio, rates.compute_ratio_log_limits(conf_level), conf_level, "log"
        )
    limits = rates.compute_ratio_score_limits(conf_level)
    return build_interval_row(term, rates.ratio, limits, conf_level, "Koopman score")


def estimate_odds_ratio(rates: TwoProportions, method: str | None, conf_level: float) -> Estimate:
    if method is None:
        method = "woolf" if all(rates.cells) else "score"
    if checks.check_choice("dor_method", method, ("woolf", "score", "haldane")) == "score":
        limits, name = rates.compute_odds_ratio_score_limits(conf_level), "Cornfield score"
    else:
        rates, name = (
            (rates.add_pseudocount(0.5), "Woolf, 0.5 added")
            if method == "haldane"
            else (rates, "Woolf")
        )
        limits = rates.compute_odds_ratio_log_limits(conf_level)
    return build_interval_row("dor", rates.odds_ratio, limits, conf_level, name)


def estimate_youden_rows(
    rates: TwoProportions, method: str, proportion_method: str, conf_level: float
) -> list[Estimate]:
    """The balanced error and Youden's index, which are one measure on two scales."""
    if checks.check_choice("youden_method", method, ("score", "sum")) == "sum":
        lows, highs = compute_proportion_limits(
            rates[::2], rates[1::2], proportion_method, conf_level
        )
        (low, high), name = (
            (lows[0] - highs[1], highs[0] - lows[1]),
            f"sum of {METHODS[proportion_method]}",
        )
    else:
        (low, high), name = rates.compute_difference_score_limits(conf_level), "Mee score"
    error_limits = ((1 - high) / 2, (1 - low) / 2)
    return [
        build_interval_row(
            "balanced_error", (1 - rates.difference) / 2, error_limits, conf_level, name
        ),
        build_interval_row("youden", rates.difference, (low, high), conf_level, name),
    ]


def estimate_mcc(called: ConfusionData, conf_level: float) -> Estimate:
    """Estimate Matthews' correlation, with delta-method limits on Fisher's z scale.

    The interval is the envelope of those from the observed table and from the table with 0.5 added
    to each cell. The first has zero width for a perfect test; the second alone undercovers for a
    nearly perfect one.
    """
    c = called.counts
    table = np.array([[c.tp, c.fn], [c.fp, c.tn]], dtype=float)
    estimate = _compute_mcc(table)
    if math.isnan(estimate):
        return build_interval_row("mcc", estimate, UNDEFINED_LIMITS, conf_level, "")
    table *= called.compute_effective_n("accuracy") / table.sum()
    candidates = [estimate, *_compute_fisher_limits(table + 0.5, conf_level)]
    if abs(estimate) < 1 - 1e-12:
        candidates += _compute_fisher_limits(table, conf_level)
    return build_interval_row(
        "mcc", estimate, (min(candidates), max(candidates)), conf_level, "adjusted Fisher z"
    )


def _compute_fisher_limits(table: np.ndarray, conf_level: float) -> list[float]:
    centre, classes, calls = _compute_mcc(table), table.sum(axis=1), table.sum(axis=0)
    gradient = table[::-1, ::-1] * [[1, -1], [-1, 1]] / math.sqrt(classes.prod() * calls.prod())
    gradient -= centre / 2 * (1 / classes[:, None] + 1 / calls)
    half_width = (
        compute_z_critical(conf_level) * math.sqrt((table * gradient**2).sum()) / (1 - centre**2)
    )
    return [math.tanh(math.atanh(centre) + side * half_width) for side in (-1, 1)]


def _compute_mcc(table: np.ndarray) -> float:
    margins = table.sum(axis=0).prod() * table.sum(axis=1).prod()
    return divide(float(table[0, 0] * table[1, 1] - table[0, 1] * table[1, 0]), math.sqrt(margins))


def estimate_rate_measures(
    rates: TwoProportions,
    method: str,
    lr_method: str,
    dor_method: str | None,
    youden_method: str,
    conf_level: float,
) -> list[Estimate]:
    """The measures that depend on the true and false positive fractions alone."""
    return [
        *estimate_youden_rows(rates, youden_method, method, conf_level),
        estimate_likelihood_ratio("lr_pos", rates, lr_method, conf_level),
        estimate_likelihood_ratio("lr_neg", rates.to_complement(), lr_method, conf_level),
        estimate_odds_ratio(rates, dor_method, conf_level),
    ]
