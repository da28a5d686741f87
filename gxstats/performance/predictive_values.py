"""Predictive values and the error rate at a stated prevalence."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from matplotlib.axes import Axes

from gxstats.core import checks, text
from gxstats.core.notes import deduplicate_notes
from gxstats.core.result import Estimate, Result
from gxstats.performance.estimate_rows import build_interval_row, build_undefined_notes
from gxstats.performance.inputs import check_number_list
from gxstats.plots.predictive_values import plot_against_prevalence
from gxstats.stats.intervals import compute_proportion_limits, compute_z_critical
from gxstats.stats.two_proportions import TwoProportions

_METHODS = {"logit": "logit", "adjusted_logit": "adjusted logit", "score": "Koopman score"}


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class PredictiveValues(Result):
    """The terms ``ppv``, ``npv`` and ``error``, for each value of the column ``prevalence``."""

    rates: TwoProportions
    prevalences: tuple[float, ...]
    method: str | None
    conf_level: float

    def format_row_label(self, estimate: Estimate) -> str:
        prevalence = text.format_percent(estimate.extra["prevalence"])
        return f"{text.format_term(estimate.term)} at prevalence {prevalence}"

    def plot(self, ax: Axes | None = None) -> Axes:
        """PPV and NPV against prevalence, with pointwise bands."""
        return plot_predictive_values(
            self.rates, self.method, self.conf_level, self.prevalences, ax
        )


def compute_posterior(prior: Any, likelihood_ratio: Any) -> Any:
    """Bayes' rule, for likelihood ratios from 0 to infinity."""
    with np.errstate(divide="ignore"):
        return prior / (prior + (1 - prior) / np.asarray(likelihood_ratio, dtype=float))


def compute_ppv_npv(tpf: Any, fpf: Any, prevalence: Any) -> tuple[Any, Any]:
    """PPV and NPV; NaN where the test never gives that call."""
    with np.errstate(divide="ignore", invalid="ignore"):
        positive, negative = np.divide(tpf, fpf), np.divide(1 - tpf, 1 - fpf)
    return compute_posterior(prevalence, positive), 1 - compute_posterior(prevalence, negative)


def estimate_predictive_values(
    rates: TwoProportions,
    prevalence: float | Sequence[float],
    method: str | None,
    conf_level: float,
    context: Result,
) -> PredictiveValues:
    prevalences = tuple(check_number_list("prevalence", prevalence, checks.check_fraction))
    name, positive, negative = _estimate_likelihood_ratios(rates, method, conf_level)
    rows = []
    for value in prevalences:
        ppv, npv = (
            compute_posterior(value, positive).tolist(),
            (1 - compute_posterior(value, negative)).tolist(),
        )
        prevalence_rows = [
            build_interval_row("ppv", ppv[0], (ppv[1], ppv[2]), conf_level, name),
            build_interval_row("npv", npv[0], (npv[2], npv[1]), conf_level, name),
            _estimate_error_rate(rates, value, conf_level),
        ]
        rows += [row.with_extra(prevalence=value) for row in prevalence_rows]
    return PredictiveValues(
        title="Predictive values at a stated prevalence",
        details=context.details,
        estimates=rows,
        notes=deduplicate_notes(context.notes, build_undefined_notes(rows)),
        rates=rates,
        prevalences=prevalences,
        method=method,
        conf_level=conf_level,
    )


def plot_predictive_values(
    rates: TwoProportions,
    method: str | None,
    conf_level: float,
    marked_prevalences: Sequence[float],
    ax: Axes | None,
) -> Axes:
    _, positive, negative = _estimate_likelihood_ratios(rates, method, conf_level)
    return plot_against_prevalence(
        lambda prevalence: compute_posterior(prevalence, np.array(positive)[:, None]),
        lambda prevalence: 1 - compute_posterior(prevalence, np.array(negative)[:, None]),
        marked_prevalences,
        conf_level,
        ax,
    )


def _estimate_likelihood_ratios(
    rates: TwoProportions, method: str | None, conf_level: float
) -> tuple[str, tuple[float, ...], tuple[float, ...]]:
    """Return the method's label, then LR+ and LR-, each as (estimate, lower, upper).

    The logit of a predictive value is a log likelihood ratio plus a constant, so these limits
    transform to its limits.
    """
    if method is None:
        method = "logit" if all(rates.cells) else "score"
    if checks.check_choice("method", method, _METHODS) == "adjusted_logit":
        rates = rates.add_pseudocount(compute_z_critical(conf_level) ** 2 / 2)
    limits = (
        TwoProportions.compute_ratio_score_limits
        if method == "score"
        else TwoProportions.compute_ratio_log_limits
    )
    positive, negative = ((r.ratio, *limits(r, conf_level)) for r in (rates, rates.to_complement()))
    return _METHODS[method], positive, negative


def _estimate_error_rate(rates: TwoProportions, prevalence: float, conf_level: float) -> Estimate:
    """Estimate the prevalence-weighted error rate, combining Wilson limits by Newcombe's method."""
    weights = np.array([prevalence, 1 - prevalence])
    errors = TwoProportions(rates.n1 - rates.x1, rates.n1, rates.x2, rates.n2)
    error_rates = np.array(errors.rates)
    lows, highs = compute_proportion_limits(errors[::2], errors[1::2], "wilson", conf_level)
    error = float(weights @ error_rates)
    lower_margin, upper_margin = (
        math.hypot(*(weights * (limit - error_rates))) for limit in (lows, highs)
    )
    return build_interval_row(
        "error", error, (error - lower_margin, error + upper_margin), conf_level, "Newcombe"
    )
