"""The statistics of calibration and net benefit for the risk of an event by a horizon."""

import dataclasses
import math

import numpy as np

from gxstats.clinical.survival.absolute_risk import estimate_baseline_hazards
from gxstats.clinical.survival.partial_likelihood import PartialLikelihood
from gxstats.clinical.survival.risk import estimate_risk
from gxstats.core import text
from gxstats.core.follow_up import FollowUp
from gxstats.core.notes import Note
from gxstats.core.result import Estimate
from gxstats.core.types import Floats
from gxstats.stats.intervals import compute_normal_p_value, compute_proportion_limits

_KNOT_QUANTILES = (0.1, 0.5, 0.9)
_RISK_MARGIN = 1e-6


def censor_follow_up(follow_up: FollowUp, horizon: float) -> FollowUp:
    """Ignore the events after ``horizon``, which a Cox model treats as censoring there."""
    return dataclasses.replace(follow_up, event=follow_up.event & (follow_up.time <= horizon))


def estimate_calibration_slope(
    follow_up: FollowUp, risk: Floats, horizon: float, conf_level: float
) -> tuple[Estimate, tuple[Note, ...]]:
    """The Cox coefficient of log(-log(1 - risk)) up to ``horizon``, with a test of 1."""
    if degenerate_count := int(np.count_nonzero((risk == 0) | (risk == 1))):
        message = (
            f"The risk is exactly 0 or 1 for {text.format_count(degenerate_count, 'patient')}, "
            "so the slope, which uses log(-log(1 - risk)), is undefined."
        )
        return Estimate("calibration_slope", math.nan), (Note("undefined_estimate", message),)
    predictor = np.log(-np.log1p(-risk))[:, None]
    fit = PartialLikelihood(censor_follow_up(follow_up, horizon), predictor, "efron").fit()
    slope = fit.estimate_coefficient(0, "calibration_slope", conf_level)
    if math.isnan(slope.estimate):
        cause = "are all equal" if fit.aliased[0] else "order the events perfectly"
        return slope, (
            Note("undefined_estimate", f"The risks {cause}, so the slope is undefined."),
        )
    z = (slope.estimate - 1) / slope.std_error
    p_value = float(compute_normal_p_value(z))
    return dataclasses.replace(slope, statistic=z, p_value=p_value, method="Cox; test of 1"), ()


def smooth_risk(follow_up: FollowUp, predictor: Floats, horizon: float) -> Floats:
    """Each patient's risk by ``horizon``, from a Cox model on a natural spline of ``predictor``.

    The spline has three knots. The result is NaN if the model has no finite fit.
    """
    columns = [predictor]
    low, middle, high = np.quantile(predictor, _KNOT_QUANTILES)
    if low < middle < high:
        a, b, c = (np.maximum(predictor - knot, 0) ** 3 for knot in (low, middle, high))
        columns.append(a - (b * (high - low) - c * (middle - low)) / (high - middle))
    values = np.column_stack(columns)
    model = PartialLikelihood(censor_follow_up(follow_up, horizon), values, "efron")
    fit = model.fit()
    if fit.infinite.any():
        return np.full(len(predictor), np.nan)
    [baseline] = estimate_baseline_hazards(model, fit)
    return baseline.estimate_risk(horizon, values, 0.95)[0]


def smooth_calibration(follow_up: FollowUp, risk: Floats, horizon: float) -> Floats:
    """Columns of predicted risk, ascending, and of the smoothed observed risk."""
    predictor = np.log(-np.log1p(-risk.clip(_RISK_MARGIN, 1 - _RISK_MARGIN)))
    return np.column_stack([risk, smooth_risk(follow_up, predictor, horizon)])[np.argsort(risk)]


def estimate_horizon_net_benefit(
    follow_up: FollowUp, risk: Floats, thresholds: Floats, horizon: float, conf_level: float
) -> Floats:
    """Rows of net benefit and its limits; NaN where no treated patient is followed to ``horizon``.

    Net benefit is the treated fraction times (their Kaplan-Meier risk - t) / (1 - t). The two
    factors are uncorrelated, so their margins add in quadrature.
    """
    treated_counts = len(risk) - np.sort(risk).searchsorted(thresholds)
    order = np.argsort(-risk)
    risks = {
        count: estimate_risk(follow_up[order[:count]], horizon, conf_level)
        for count in np.unique(treated_counts[treated_counts > 0])
    }
    results = []
    for threshold, count in zip(thresholds, treated_counts, strict=True):
        fraction = count / len(risk)
        fraction_limits = np.array(
            compute_proportion_limits(count, len(risk), "wilson", conf_level)
        )
        if not count:
            results.append(fraction_limits[1] * np.array([0, -threshold / (1 - threshold), 1]))
            continue
        row = risks[count]
        gain, gain_low, gain_high = (
            (value - threshold) / (1 - threshold)
            for value in (row.estimate, row.conf_low, row.conf_high)
        )
        benefit = fraction * gain
        margins = np.hypot(
            fraction * np.array([gain - gain_low, gain_high - gain]),
            np.sort(gain * fraction_limits) - benefit,
        )
        results.append(benefit + np.array([0, -margins[0], margins[1]]))
    return np.array(results).T
