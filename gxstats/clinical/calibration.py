"""Calibration of predicted risks against observed event rates."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special
lazy from matplotlib.axes import Axes

from gxstats.clinical.probabilities import to_probabilities
from gxstats.clinical.survival.predicted_risks import estimate_calibration_slope, smooth_calibration
from gxstats.clinical.survival.risk import estimate_risk
from gxstats.core import checks, text
from gxstats.core.alignment import LabelledSamples, align_with_outcome
from gxstats.core.follow_up import FollowUp
from gxstats.core.formula import resolve_truth_and_score
from gxstats.core.notes import Note
from gxstats.core.result import Estimate, Result
from gxstats.core.survival_outcome import SurvivalSamples, align_with_survival, is_horizon_analysis
from gxstats.core.types import Bools, Floats, Ints, Label, Values
from gxstats.performance.inputs import format_input_name
from gxstats.performance.survival_inputs import (
    build_censoring_notes,
    build_horizon_notes,
    format_horizon_details,
)
from gxstats.plots.risks import plot_calibration_curve
from gxstats.stats.censoring import HorizonWeights, compute_influence_variance
from gxstats.stats.intervals import (
    compute_logit_interval,
    compute_normal_p_value,
    compute_proportion_limits,
    compute_t_critical,
)
from gxstats.stats.likelihood import build_chi_square_row
from gxstats.stats.logistic import fit_logistic
from gxstats.stats.lowess import smooth_lowess

_LABELS = {
    "scaled_brier": "scaled Brier score",
    "observed_over_expected": "observed / expected",
    "calibration_in_the_large": "calibration in the large",
    "calibration_intercept": "intercept, fitted with the slope",
    "calibration_error": "mean calibration error",
    "calibration_error_90": "90th percentile of error",
    "calibration_error_max": "largest error",
    "spiegelhalter": "Spiegelhalter's test",
    "unreliability": "test of intercept 0 and slope 1",
}
_RECALIBRATION_TERMS = ("calibration_in_the_large", "calibration_slope", "calibration_intercept")


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Calibration(Result):
    """Calibration of predicted risks. ``smooth`` has columns of predicted and observed risk."""

    risk: Floats
    is_positive: Bools
    smooth: Floats
    group: Ints
    conf_level: float

    def table(self) -> pd.DataFrame:
        """Patients grouped by risk: mean prediction, and the observed rate with Wilson limits."""
        n = np.bincount(self.group)
        count = np.bincount(self.group[self.is_positive], minlength=len(n))
        low, high = compute_proportion_limits(count, n, conf_level=self.conf_level)
        predicted = np.bincount(self.group, self.risk) / n
        observed = {"observed": count / n, "conf_low": low, "conf_high": high}
        return pd.DataFrame({"n": n, "count": count, "predicted": predicted, **observed})

    def format_row_label(self, estimate: Estimate) -> str:
        return _LABELS.get(estimate.term) or super().format_row_label(estimate)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Observed against predicted risk, grouped and smoothed, over the spread of the risks."""
        return plot_calibration_curve(ax, self.table(), self.smooth, self.risk)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class HorizonCalibration(Calibration):
    """Calibration of the risks of an event by ``horizon``. ``is_positive`` marks those events."""

    follow_up: FollowUp
    horizon: float

    def table(self) -> pd.DataFrame:
        """Patients grouped by risk: mean prediction, and the Kaplan-Meier risk with its limits."""
        table = super().table()
        rows = [
            estimate_risk(self.follow_up[self.group == code], self.horizon, self.conf_level)
            for code in range(len(table))
        ]
        table[["observed", "conf_low", "conf_high"]] = [
            (row.estimate, row.conf_low, row.conf_high) for row in rows
        ]
        return table

    def plot(self, ax: Axes | None = None) -> Axes:
        """Observed against predicted risk, grouped and smoothed, over the spread of the risks."""
        ax = super().plot(ax)
        ax.set_ylabel("Observed risk at the horizon")
        return ax


def calibration(
    truth: Values,
    risk: Values = None,
    *,
    horizon: float | None = None,
    positive: Label | None = None,
    negative: Label | None = None,
    prior: float | None = None,
    groups: int = 10,
    conf_level: float = 0.95,
    data: pd.DataFrame | None = None,
) -> Calibration:
    r"""Compare predicted risks with observed outcomes.

    Parameters
    ----------
    truth, risk
        The outcome and the predicted probability of the positive class; or their names, or
        ``"outcome ~ risk"``, with ``data``.
    horizon
        With a :class:`SurvivalOutcome` as ``truth``: the time to which the risks refer.
    positive, negative
        The classes. ``positive`` is needed unless the outcome is 0/1 or boolean.
    prior
        For case-control samples: the prevalence that the risks assume. They are adjusted to the
        sample prevalence, by Bayes' rule, before they are evaluated.
    groups
        The maximum number of groups in the table and the plot. Equal risks share a group, and
        groups have about ten patients or more.
    conf_level
        Confidence level.
    data
        A table in which names are looked up.

    Returns
    -------
    Calibration
        Terms ``brier``, ``scaled_brier``, ``observed_over_expected``,
        ``calibration_in_the_large``, ``calibration_slope``, ``calibration_intercept``,
        ``calibration_error`` (with ``_90`` and ``_max``), ``spiegelhalter`` and ``unreliability``.
        With a ``horizon``: ``brier``, ``scaled_brier``, ``observed_risk``, ``expected_risk``,
        ``observed_over_expected``, ``calibration_slope`` and the three errors.

    Notes
    -----
    The slope and intercept come from :math:`\operatorname{logit} P(y) = a + b \operatorname{logit}
    r`; calibration in the large is :math:`a` with :math:`b` fixed at 1. A slope below 1 means that
    the risks are too extreme, and its p-value tests :math:`b = 1`. These are undefined if a risk is
    exactly 0 or 1. The errors are distances from the lowess curve. R's counterpart is
    ``rms::val.prob``.

    With a ``horizon``, the Brier score has inverse probability of censoring weights, as in
    ``riskRegression::Score``, and observed risks are Kaplan-Meier's. The slope is the Cox
    coefficient of :math:`\log(-\log(1 - r))`, and the curve is a Cox model on a spline of it.

    Examples
    --------
    >>> result = calibration([0, 1, 0, 0, 1, 1], [0.1, 0.3, 0.35, 0.6, 0.7, 0.9])
    >>> round(result["brier"].estimate, 4)
    0.1804
    """
    conf_level = checks.check_fraction("conf_level", conf_level)
    groups = checks.check_integer("groups", groups, minimum=1, maximum=1000)
    truth, risk, name = resolve_truth_and_score(truth, risk, data)
    key = format_input_name("risk", name)
    if is_horizon_analysis(truth, horizon, positive=positive, negative=negative, prior=prior):
        cohort = align_with_survival(truth, {key: risk})
        risks = to_probabilities(name, cohort.columns[key])
        return build_horizon_calibration(cohort, risks, horizon, conf_level, groups=groups)
    samples = align_with_outcome(truth, {key: risk}, positive=positive, negative=negative)
    return build_calibration(samples, key, name, conf_level, prior=prior, groups=groups)


def build_calibration(
    samples: LabelledSamples,
    key: str,
    name: str,
    conf_level: float,
    *,
    prior: float | None = None,
    groups: int = 10,
) -> Calibration:
    """:func:`calibration` of the column ``key`` of aligned, complete samples."""
    y, risk = samples.is_positive, to_probabilities(name, samples.columns[key]).copy()
    details = [samples.describe()]
    if prior is not None:
        shift = special.logit(y.mean()) - special.logit(checks.check_fraction("prior", prior))
        risk = special.expit(special.logit(risk) + shift)
        details.append(
            f"risks moved from a prevalence of {text.format_percent(prior)} to the sample's "
            f"{y.mean():.1%}"
        )

    recalibration, unreliability, notes = _fit_recalibration(y, risk, conf_level)
    smooth = smooth_lowess(risk, y.astype(float))
    rows = [
        *_estimate_brier_scores(y, risk, conf_level),
        _estimate_observed_expected_ratio(y, risk, conf_level),
        *recalibration,
        *_summarize_calibration_errors(smooth, "lowess"),
        _run_spiegelhalter_test(y, risk),
        unreliability,
    ]
    if (minority_size := min(samples.n_positive, samples.n_negative)) < 100:
        message = (
            f"The smaller class has {text.format_count(minority_size, 'patient')}. "
            "With fewer than about 100, the calibration curve and its errors are noisy."
        )
        notes += (Note("small_sample", message),)
    return Calibration(
        title="Calibration of predicted risks",
        details=tuple(details),
        estimates=[replace(row, extra={"n": len(y)}) for row in rows],
        notes=samples.notes + notes,
        risk=risk,
        is_positive=y,
        smooth=smooth,
        group=_assign_risk_groups(risk, smooth[:, 0], groups),
        conf_level=conf_level,
    )


def build_horizon_calibration(
    samples: SurvivalSamples,
    risk: Floats,
    horizon: float | None,
    conf_level: float,
    *,
    groups: int = 10,
) -> HorizonCalibration:
    """:func:`calibration` of aligned risks of an event by ``horizon``."""
    outcome, risk = samples.outcome, risk.copy()
    follow_up, horizon = outcome.follow_up, outcome.check_horizon(horizon)
    status = HorizonWeights.from_follow_up(follow_up, horizon)
    brier, influence = status.estimate_brier(risk)
    std_error = math.sqrt(compute_influence_variance(influence))
    inflations = (status.compute_variance_inflation(m) for m in (status.is_case, status.is_control))
    case_inflation, control_inflation = inflations
    inflation = (1 - risk) * case_inflation + risk * control_inflation
    observed, expected = estimate_risk(follow_up, horizon, conf_level), float(risk.mean())
    ratio = np.array([observed.estimate, observed.conf_low, observed.conf_high]) / (
        expected or np.nan
    )
    slope, notes = estimate_calibration_slope(follow_up, risk, horizon, conf_level)
    smooth = smooth_calibration(follow_up, risk, horizon)
    scaled = 1 - brier / (status.risk * (1 - status.risk))
    rows = [
        _build_brier_row(brier, std_error, risk, conf_level, inflation, "IPCW, logit t"),
        Estimate("scaled_brier", scaled, method="gain over the overall risk alone"),
        replace(observed, term="observed_risk"),
        Estimate("expected_risk", expected, method="mean prediction"),
        Estimate(
            "observed_over_expected",
            float(ratio[0]),
            math.nan,
            float(ratio[1]),
            float(ratio[2]),
            conf_level,
            method=observed.method,
        ),
        slope,
        *_summarize_calibration_errors(smooth, "Cox spline"),
    ]
    notes += build_censoring_notes(status, risk)
    case_count = int(status.is_case.sum())
    if min(case_count, int(status.is_control.sum())) < 100:
        message = (
            "With fewer than about 100 events by the horizon, or 100 patients followed beyond it, "
            "the calibration curve and its errors are noisy."
        )
        notes += (Note("small_sample", message),)
    # A group's Kaplan-Meier risk needs patients who are followed to the horizon.
    groups = min(groups, max(int(status.is_known.sum()) // 20, 2))
    return HorizonCalibration(
        title=f"Calibration of predicted risks at {outcome.format_time(horizon)}",
        details=format_horizon_details(outcome, horizon, status),
        estimates=[replace(row, extra={"n": len(risk)}) for row in rows],
        notes=samples.notes + build_horizon_notes(status) + notes,
        risk=risk,
        is_positive=status.is_case,
        smooth=smooth,
        group=_assign_risk_groups(risk, smooth[:, 0], groups),
        conf_level=conf_level,
        follow_up=follow_up,
        horizon=horizon,
    )


def _estimate_brier_scores(y: Bools, risk: Floats, conf_level: float) -> list[Estimate]:
    loss = (y - risk) ** 2
    brier, std_error = float(loss.mean()), float(loss.std(ddof=1)) / math.sqrt(len(y))
    scaled = 1 - brier / float(y.var())
    return [
        _build_brier_row(brier, std_error, risk, conf_level, np.ones(len(y)), "logit t"),
        Estimate("scaled_brier", scaled, method="gain over the prevalence alone"),
    ]


def _build_brier_row(
    brier: float, std_error: float, risk: Floats, conf_level: float, inflation: Floats, method: str
) -> Estimate:
    """``inflation`` is the factor by which censoring raises each patient's variance."""
    low = high = math.nan
    if 0 < brier < 1 and std_error > 1e-12:
        # The Brier score is dominated by rare large losses, which a sample may lack. The standard
        # error under perfect calibration is therefore used as a lower bound.
        min_variance = np.sum((1 - 2 * risk) ** 2 * risk * (1 - risk) * inflation)
        std_error_bound = max(std_error, math.sqrt(min_variance) / len(risk))
        margin = compute_t_critical(conf_level, len(risk) - 1) * std_error_bound
        low, high = map(float, compute_logit_interval(brier, margin))
    return Estimate("brier", brier, std_error, low, high, conf_level, method=method)


def _estimate_observed_expected_ratio(y: Bools, risk: Floats, conf_level: float) -> Estimate:
    term, expected = "observed_over_expected", float(risk.mean())
    if expected == 0:
        return Estimate(term, math.nan)
    limits = compute_proportion_limits(y.sum(), len(y), conf_level=conf_level)
    low, high = (float(limit) / expected for limit in limits)
    ratio = float(y.mean()) / expected
    return Estimate(term, ratio, math.nan, low, high, conf_level, method="Wilson")


def _fit_recalibration(
    y: Bools, risk: Floats, conf_level: float
) -> tuple[list[Estimate], Estimate, tuple[Note, ...]]:
    if n_degenerate := int(np.count_nonzero((risk == 0) | (risk == 1))):
        message = (
            f"The risk is exactly 0 or 1 for {text.format_count(n_degenerate, 'patient')}, "
            "so the slope and intercepts, which use its logit, are undefined."
        )
        rows = [Estimate(term, math.nan) for term in _RECALIBRATION_TERMS]
        return rows, Estimate("unreliability", math.nan), (Note("undefined_estimate", message),)

    logit = special.logit(risk)
    offset_fit = fit_logistic(y, np.empty((len(y), 0)), offset=logit)
    slope_fit = fit_logistic(y, logit[:, None], center=False)
    in_the_large, slope, intercept = (
        fit.estimate_coefficient(column, term, conf_level)
        for fit, column, term in zip(
            (offset_fit, slope_fit, slope_fit), (0, 1, 0), _RECALIBRATION_TERMS, strict=True
        )
    )
    notes: tuple[Note, ...] = ()
    if math.isnan(slope.estimate):
        cause = "are all equal" if slope_fit.aliased[1] else "separate the classes completely"
        notes = (Note("undefined_estimate", f"The risks {cause}, so the slope is undefined."),)
        intercept = Estimate(intercept.term, math.nan)
    else:
        z = (slope.estimate - 1) / slope.std_error
        slope = replace(
            slope, statistic=z, p_value=float(compute_normal_p_value(z)), method="Wald; test of 1"
        )
    statistic = 2 * (slope_fit.loglik - offset_fit.loglik_at_zero)
    test = build_chi_square_row("unreliability", statistic, slope_fit.rank, "likelihood ratio")
    return [in_the_large, slope, intercept], test, notes


def _summarize_calibration_errors(smooth: Floats, method: str) -> list[Estimate]:
    error = np.abs(smooth[:, 1] - smooth[:, 0])
    summaries = {"": error.mean(), "_90": np.quantile(error, 0.9), "_max": error.max()}
    return [
        Estimate(f"calibration_error{suffix}", float(value), method=method)
        for suffix, value in summaries.items()
    ]


def _run_spiegelhalter_test(y: Bools, risk: Floats) -> Estimate:
    variance = float(np.sum((1 - 2 * risk) ** 2 * risk * (1 - risk)))
    z = float((y - risk) @ (1 - 2 * risk)) / math.sqrt(variance) if variance else math.nan
    return Estimate(
        "spiegelhalter", math.nan, statistic=z, p_value=float(compute_normal_p_value(z)), method="z"
    )


def _assign_risk_groups(risk: Floats, ordered: Floats, max_groups: int) -> Ints:
    count = min(max_groups, max(len(risk) // 10, 2))
    upper_bounds = np.unique(ordered[np.arange(1, count + 1) * len(risk) // count - 1])
    return np.searchsorted(upper_bounds, risk)
