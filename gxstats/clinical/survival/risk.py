"""The Kaplan-Meier risk by a time and the restricted mean survival, with their contrasts."""

import math

import numpy as np

from gxstats.core.follow_up import FollowUp
from gxstats.core.result import Estimate
from gxstats.core.types import Floats
from gxstats.stats.differences import compute_difference_limits
from gxstats.stats.intervals import (
    compute_normal_p_value,
    compute_proportion_limits,
    compute_z_critical,
)


def estimate_risk(follow_up: FollowUp, horizon: float, conf_level: float) -> Estimate:
    """One minus Kaplan-Meier at ``horizon``; NaN if follow-up ends earlier with a censoring.

    The standard error is Greenwood's. The interval is a binomial one at an effective sample size,
    so it keeps its width when no patient, or every patient, has the event.
    """
    at_risk, events, hazard, _ = _tabulate_events(follow_up, horizon)
    survival = float(np.prod(1 - hazard))
    followed_count = int(np.count_nonzero(follow_up.time >= horizon))
    if survival > 0 and not followed_count:
        return Estimate("risk", math.nan)
    risk = 1 - survival
    variance = survival**2 * float(_compute_greenwood_terms(at_risk, events).sum())
    low, high = compute_risk_limits(
        risk, variance, compute_followed_size(follow_up, horizon), conf_level
    )
    return Estimate(
        "risk", risk, math.sqrt(variance), low, high, conf_level, method="Kaplan-Meier, Wilson"
    )


def compute_followed_size(follow_up: FollowUp, horizon: float) -> float:
    """Peto's effective size: the patients who would be uncensored just before ``horizon``."""
    stop = follow_up.times.searchsorted(horizon, "left")
    at_risk, events, censored = (counts[:stop] for counts in follow_up.count_by_time())
    return len(follow_up) * float(np.prod(1 - censored / np.maximum(at_risk - events, 1)))


def compute_risk_limits(
    risk: float, variance: float, followed_size: float, conf_level: float
) -> tuple[float, float]:
    """Wilson limits, at the sample size whose binomial variance is ``variance``.

    That variance ignores censoring after the last event, which could hide further events. The
    upper limit therefore uses the geometric mean of that size and ``followed_size``.
    """
    size = risk * (1 - risk) / variance if variance > 1e-20 and 0 < risk < 1 else followed_size
    sizes = np.array([size, math.sqrt(size * min(size, followed_size))])
    lows, highs = compute_proportion_limits(risk * sizes, sizes, "wilson", conf_level)
    return float(lows[0]), float(highs[1])


def estimate_risk_contrasts(risk: Estimate, reference: Estimate) -> list[Estimate]:
    """``risk`` minus ``reference``, with Newcombe's combination of their limits."""
    difference = risk.estimate - reference.estimate
    if math.isnan(difference):
        return [Estimate("risk_difference", math.nan)]
    row = Estimate(
        "risk_difference",
        difference,
        math.hypot(risk.std_error, reference.std_error),
        *compute_difference_limits(risk, reference),
        risk.conf_level,
        method="Kaplan-Meier, Newcombe",
    )
    return [row]


def estimate_restricted_mean(follow_up: FollowUp, tau: float, conf_level: float) -> Estimate:
    """The area under the Kaplan-Meier curve to ``tau``; NaN if the curve ends earlier above 0."""
    at_risk, events, hazard, times = _tabulate_events(follow_up, tau)
    survival = np.append(1.0, np.cumprod(1 - hazard))
    if survival[-1] > 0 and follow_up.time.max() < tau:
        return Estimate("rmst", math.nan)
    areas = np.cumsum((survival * np.diff(times, prepend=0.0, append=tau))[::-1])[::-1]
    mean, variance = (
        float(areas[0]),
        float(areas[1:] ** 2 @ _compute_greenwood_terms(at_risk, events)),
    )
    lost_fraction = min(max(1 - mean / tau, 0.0), 1.0)
    # The binomial size with this variance, after adding one event at time 0: a few late events
    # alone would understate the variance.
    unit = 1 / len(follow_up)
    size = (lost_fraction * (1 - lost_fraction) + unit) / (variance / tau**2 + unit**2)
    if not variance:
        size = compute_followed_size(follow_up, tau)
    low, high = map(
        float, compute_proportion_limits(lost_fraction * size, size, "wilson", conf_level)
    )
    limits = tau * (1 - high), tau * (1 - low)
    return Estimate(
        "rmst", mean, math.sqrt(variance), *limits, conf_level, method="Kaplan-Meier, Wilson"
    )


def estimate_restricted_mean_contrasts(mean: Estimate, reference: Estimate) -> list[Estimate]:
    """The difference and the ratio, with the Wald intervals and tests of R's ``rmst2``."""
    std_error = math.hypot(mean.std_error, reference.std_error)
    difference = _build_wald_row(
        "rmst_difference", mean.estimate - reference.estimate, std_error, mean.conf_level
    )
    if not (mean.estimate > 0 and reference.estimate > 0):
        return [difference, Estimate("rmst_ratio", math.nan)]
    log_error = math.hypot(*(row.std_error / row.estimate for row in (mean, reference)))
    log_ratio = math.log(mean.estimate / reference.estimate)
    return [
        difference,
        _build_wald_row("rmst_ratio", log_ratio, log_error, mean.conf_level, is_log=True),
    ]


def _build_wald_row(
    term: str, value: float, std_error: float, conf_level: float, *, is_log: bool = False
) -> Estimate:
    transform = math.exp if is_log else float
    if not std_error > 0:
        return Estimate(term, transform(value))
    margin, z = compute_z_critical(conf_level) * std_error, value / std_error
    estimate, low, high = map(transform, (value, value - margin, value + margin))
    p_value = float(compute_normal_p_value(z))
    return Estimate(term, estimate, std_error, low, high, conf_level, z, p_value, "Wald")


def _tabulate_events(follow_up: FollowUp, limit: float) -> tuple[Floats, Floats, Floats, Floats]:
    """The number at risk, the events, the hazard and the time, at each event time to ``limit``."""
    at_risk, events, _ = follow_up.count_by_time()
    is_included = (events > 0) & (follow_up.times <= limit)
    n, d = at_risk[is_included].astype(float), events[is_included].astype(float)
    return n, d, d / n, follow_up.times[is_included]


def _compute_greenwood_terms(at_risk: Floats, events: Floats) -> Floats:
    return np.where(at_risk > events, events / at_risk / np.maximum(at_risk - events, 1), 0.0)
