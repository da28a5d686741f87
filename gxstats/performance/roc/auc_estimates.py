"""Result rows for the area under one ROC curve: estimate, intervals and test."""

import math
from typing import Any

import numpy as np

from gxstats.core.errors import InputError
from gxstats.core.result import Estimate
from gxstats.performance.inputs import ScoredSamples
from gxstats.performance.roc import bootstrap
from gxstats.performance.roc.curve_statistics import compute_area
from gxstats.performance.survival_inputs import HorizonScores
from gxstats.stats import auc
from gxstats.stats.censoring import compute_influence_variance
from gxstats.stats.intervals import compute_normal_p_value
from gxstats.stats.mann_whitney import MANN_WHITNEY_TESTS, ColumnAuc, compute_tie_term

ANALYTIC_METHODS = {
    "outer": "logit DeLong + Newcombe",
    "delong": "DeLong",
    "logit": "logit DeLong",
    "newcombe": "Newcombe score",
}
_HORIZON_METHODS = {
    "outer": "IPCW, logit + Newcombe",
    "delong": "IPCW, Wald",
    "logit": "IPCW, logit",
    "newcombe": "IPCW, Newcombe score",
}
AUC_METHODS = ANALYTIC_METHODS | bootstrap.METHODS


def compute_analytic_limits(
    method: str, area: Any, variance: Any, sizes: tuple[Any, Any], conf_level: float
) -> tuple[Any, Any]:
    """Compute confidence limits by a closed-form ``method``; NaN where ``variance`` is NaN."""
    if method == "outer":
        low, high = auc.compute_envelope_limits(area, variance, *sizes, conf_level)
    elif method == "newcombe":
        low, high = auc.compute_newcombe_limits(area, *sizes, conf_level)
    else:
        limits = auc.compute_logit_limits if method == "logit" else auc.compute_wald_limits
        low, high = limits(area, variance, conf_level)
    return low + 0 * variance, high + 0 * variance


def build_auc_rows(
    marker: ScoredSamples,
    method: str,
    test: str,
    alternative: str,
    conf_level: float,
    draws: bootstrap.BootstrapConfig,
) -> tuple[list[Estimate], float]:
    """Return the rows of the AUC, its plain interval and its test, and the AUC's variance."""
    if isinstance(marker, HorizonScores):
        area, variance, test_row = _estimate_horizon_auc(marker, test, alternative)
        plain_term, method_names = "auc_wald", _HORIZON_METHODS
    else:
        area, variance, test_row = _estimate_binary_auc(marker, test, alternative)
        plain_term, method_names = "auc_delong", ANALYTIC_METHODS

    def build_analytic_row(term: str, formula: str) -> Estimate:
        low, high = compute_analytic_limits(
            formula, area, variance, marker.effective_sizes, conf_level
        )
        name = method_names[formula] + ("" if marker.patients is None else ", by patient")
        return Estimate(
            term, area, math.sqrt(variance), float(low), float(high), conf_level, method=name
        )

    if method in ANALYTIC_METHODS:
        auc_row = build_analytic_row("auc", method)
    else:
        auc_row = bootstrap.build_bootstrap_row(
            "auc", area, marker, compute_area, method, conf_level, draws
        )
    return [auc_row, build_analytic_row(plain_term, "delong"), test_row], variance


def _estimate_binary_auc(
    marker: ScoredSamples, test: str, alternative: str
) -> tuple[float, float, Estimate]:
    is_positive, ties = marker.samples.is_positive, compute_tie_term(marker.scores)
    cases, controls = auc.sort_scores_by_class(is_positive, marker.scores)
    area, variance = auc.compute_auc_and_variance(cases, controls, tied=ties > 0)
    if marker.patients is not None:
        variance = auc.compute_delong_variance(is_positive, marker.placements, marker.patients)
    ranks = ColumnAuc(*np.array([[area], [variance], [len(cases)], [len(controls)], [ties]]))
    return area, variance, _run_mann_whitney_test(marker, ranks, test, alternative)


def _estimate_horizon_auc(
    marker: HorizonScores, test: str, alternative: str
) -> tuple[float, float, Estimate]:
    if test not in ("auto", "normal"):
        raise InputError(f"test={test!r} applies to two classes, not to a SurvivalOutcome.")
    area, influence = marker.status.estimate_auc(marker.cohort.scores)
    variance = math.nan
    if marker.min_class_patients > 1:
        variance = compute_influence_variance(influence, marker.cohort.patients)
    z = _compute_null_z(marker, area, variance) if len(marker.curve.levels) > 1 else math.nan
    p_value = float(compute_normal_p_value(z, alternative))
    return area, variance, Estimate("auc_test", math.nan, statistic=z, p_value=p_value, method="z")


def _compute_null_z(marker: ScoredSamples, area: float, variance: float) -> float:
    """The estimated variance tends to 0 as the AUC tends to 1; bound it by the null variance."""
    m, n = marker.effective_sizes
    return float((area - 0.5) / np.sqrt(np.maximum(variance, (m + n + 1) / (12 * m * n))))


def _run_mann_whitney_test(
    marker: ScoredSamples, ranks: ColumnAuc, test: str, alternative: str
) -> Estimate:
    if marker.patients is None:
        p_value = ranks.compute_p_values(test, alternative)[0]
        test_used = (
            "exact" if ranks.is_exact(test)[0] else "normal" if test == "normal" else "normal_cc"
        )
        name = MANN_WHITNEY_TESTS[test_used]
    else:
        z = _compute_null_z(marker, ranks.auc[0], ranks.variance[0])
        p_value = compute_normal_p_value(z, alternative)
        name = "normal, by patient"
    return Estimate(
        "mann_whitney", math.nan, statistic=float(ranks.u[0]), p_value=float(p_value), method=name
    )
