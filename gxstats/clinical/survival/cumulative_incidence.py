"""Cumulative incidence under competing risks, by Aalen and Johansen's estimator."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from gxstats.clinical.survival.gray_test import run_gray_test
from gxstats.clinical.survival.kaplan_meier import check_times
from gxstats.clinical.survival.risk import compute_followed_size, compute_risk_limits
from gxstats.core import checks
from gxstats.core.alignment import align_samples
from gxstats.core.errors import InputError
from gxstats.core.follow_up import FollowUp, drop_incomplete_follow_up, encode_status, read_times
from gxstats.core.formula import resolve_column
from gxstats.core.labels import EncodedLabels, is_same_label
from gxstats.core.notes import Note, deduplicate_notes
from gxstats.core.result import Estimate, Result
from gxstats.core.text import format_count
from gxstats.core.types import Bools, Floats, Label, Values
from gxstats.performance.estimate_rows import add_missing_columns
from gxstats.plots.survival import plot_incidence_curves
from gxstats.stats.design_matrix import encode_sorted_labels

_ALL_PATIENTS = "all"


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class CumulativeIncidence(Result):
    """The risk of each cause over time. ``curves`` maps (cause, group) to a table."""

    causes: tuple[Label, ...]
    groups: tuple[Label, ...]
    curves: Mapping[tuple[Label, Label], pd.DataFrame]

    def table(self) -> pd.DataFrame:
        """The curves, with a row for each cause, group and distinct time."""
        table = pd.concat(self.curves, names=["cause", "group", None])
        return table.reset_index(["cause", "group"]).reset_index(drop=True)

    def format_row_label(self, estimate: Estimate) -> str:
        cause = _format_cause(estimate.extra["cause"])
        if estimate.term == "gray_test":
            return f"{cause}: Gray's test"
        group = f", group {estimate.extra['group']}" if len(self.groups) > 1 else ""
        return f"{cause} by {estimate.extra['time']:g}{group}"

    def plot(
        self, ax: Axes | None = None, *, cause: Label | None = None, time_label: str = "Time"
    ) -> Axes:
        """The curves of every cause, or of ``cause``: a color per group, a dash per cause."""
        causes = self.causes
        if cause is not None:
            causes = tuple(level for level in causes if is_same_label(level, cause))
            if not causes:
                raise InputError(f"There is no cause {cause!r}. The causes are {self.causes}.")
        curves = {
            _format_cause(level): {str(g): self.curves[level, g] for g in self.groups}
            for level in causes
        }
        return plot_incidence_curves(ax, curves, time_label)


def estimate_cumulative_incidence(
    time: Values,
    cause: Values,
    group: Values = None,
    *,
    times: Values = None,
    censored: Label | None = None,
    conf_level: float = 0.95,
    data: pd.DataFrame | None = None,
) -> CumulativeIncidence:
    r"""Estimate the risk of each of several competing events, and compare it between groups.

    Parameters
    ----------
    time, cause
        Length of follow-up, and the event that ended it; or their names in ``data``.
    group
        Each patient's group, for a curve per group and Gray's test.
    times
        Times at which to report the incidence. By default, the rounded quartiles of the event
        times.
    censored
        The value of ``cause`` that marks censoring; every other value is a cause. Needed unless
        0 occurs. For numeric causes without any censoring, pass 0.
    conf_level, data
        As for :func:`kaplan_meier`.

    Returns
    -------
    CumulativeIncidence
        Terms ``gray_test`` for each cause and ``cumulative_incidence``, with the columns
        ``cause``, ``group`` and ``time``.

    Notes
    -----
    :math:`F_c(t) = \sum_{u \le t} S(u-)\,d_c(u)/n(u)`, where :math:`S` is the Kaplan-Meier curve
    for any cause. The standard error is the infinitesimal jackknife's, as in R's ``survfit``, and
    the test is that of ``cmprsk::cuminc``.

    Examples
    --------
    >>> result = estimate_cumulative_incidence([1, 2, 3, 4], [2, 1, 0, 1], times=[2, 4])
    >>> result.tidy().query("cause == 1")["estimate"].tolist()
    [0.25, 0.75]
    """
    conf_level = checks.check_fraction("conf_level", conf_level)
    if time is None or cause is None:
        raise InputError("Give a time and a cause for each patient.")
    inputs = {"time": time, "event": cause, "group": group}
    samples = drop_incomplete_follow_up(
        align_samples({name: resolve_column(values, data) for name, values in inputs.items()})
    )
    encode_status(samples.columns["event"])
    causes = _encode_causes(encode_sorted_labels("cause", samples.columns["event"]), censored)
    groups = None if group is None else encode_sorted_labels("group", samples.columns["group"])
    follow_up = FollowUp.from_times(read_times(samples), causes.codes >= 0, samples.notes)
    report_times = None if times is None else check_times(times)
    return build_cumulative_incidence(follow_up, causes, groups, report_times, conf_level)


def build_cumulative_incidence(
    follow_up: FollowUp,
    causes: EncodedLabels,
    groups: EncodedLabels | None,
    times: Floats | None,
    conf_level: float,
) -> CumulativeIncidence:
    """:func:`estimate_cumulative_incidence` of aligned arrays. A cause code of -1 is censoring."""
    groups = groups or EncodedLabels(np.zeros(len(follow_up), np.intp), (_ALL_PATIENTS,), ())
    if times is None:
        quartiles = np.quantile(follow_up.time[follow_up.event], [0.25, 0.5, 0.75])
        times = np.unique([float(f"{value:.2g}") for value in quartiles])
    tests, rows, curves = [], [], {}
    for cause_code, cause in enumerate(causes.levels):
        is_cause = causes.codes == cause_code
        if len(groups.levels) > 1:
            tests.append(run_gray_test(follow_up, is_cause, groups.codes).with_extra(cause=cause))
        for group_code, group in enumerate(groups.levels):
            members = groups.codes == group_code
            patients = follow_up[members]
            curve = curves[cause, group] = compute_incidence_curve(patients, is_cause[members])
            rows += [
                estimate_incidence(curve, patients, time, conf_level).with_extra(
                    cause=cause, group=group, time=time
                )
                for time in times.tolist()
            ]
    notes = [
        Note(
            "beyond_follow_up",
            f"The incidence at time {row.extra['time']:g} is undefined for the group "
            f"{row.extra['group']!r}: its follow-up ends earlier.",
        )
        for row in rows
        if math.isnan(row.estimate)
    ]
    counts = np.bincount(causes.codes[follow_up.event])
    by_cause = ", ".join(
        f"{_format_cause(level)}: {n:,}" for level, n in zip(causes.levels, counts, strict=True)
    )
    details = [f"{follow_up.describe()} ({by_cause})"]
    if len(groups.levels) > 1:
        sizes = zip(groups.levels, np.bincount(groups.codes).tolist(), strict=True)
        details.append("; ".join(f"group {g}: {format_count(n, 'patient')}" for g, n in sizes))
    return CumulativeIncidence(
        title="Cumulative incidence of competing events",
        details=tuple(details),
        estimates=add_missing_columns(
            tests + rows, labels=["cause", "group"], numbers=["time", "n", "df"]
        ),
        notes=deduplicate_notes(follow_up.notes, causes.notes, groups.notes, notes),
        causes=causes.levels,
        groups=groups.levels,
        curves=curves,
    )


def _format_cause(cause: Label) -> str:
    return cause if isinstance(cause, str) and not cause.isdigit() else f"cause {cause}"


def _encode_causes(labels: EncodedLabels, censored: Label | None) -> EncodedLabels:
    """Recode the labels so that censoring is -1 and the causes count from 0."""
    code = labels.find_code(0 if censored is None else censored)
    is_numeric = not any(isinstance(level, str) for level in labels.levels)
    if code is None and not (is_numeric and is_same_label(censored, 0)):
        raise InputError(
            "Say which value of cause marks censoring, with censored=: cause has "
            f"{labels.format_counts()}. If no patient is censored, number the causes from 1 and "
            "pass censored=0."
        )
    if code is None:
        return labels
    if len(labels.levels) == 1:
        raise InputError("Every patient is censored, so there is no incidence to estimate.")
    codes = np.where(labels.codes == code, -1, labels.codes - (labels.codes > code))
    return EncodedLabels(codes, labels.levels[:code] + labels.levels[code + 1 :], labels.notes)


def compute_incidence_curve(follow_up: FollowUp, is_cause: Bools) -> pd.DataFrame:
    at_risk, events, censored = follow_up.count_by_time()
    cause_events = np.bincount(follow_up.time_index[is_cause], minlength=len(at_risk))
    is_observed = events + censored > 0
    n, d, d_cause = (counts[is_observed] for counts in (at_risk, events, cause_events))
    survival = np.cumprod(1 - d / n)
    jump = np.append(1.0, survival[:-1]) / n
    incidence = np.cumsum(jump * d_cause)
    # The variance at t sums a quadratic in F(t) - F(u) over u <= t, expanded here in F(t).
    constant = jump**2 * d_cause * (1 - d_cause / n)
    linear = -2 * jump * d_cause / n * (n > d)
    quadratic = d / n / np.maximum(n - d, 1) * (n > d)
    variance = (
        np.cumsum(constant - linear * incidence + quadratic * incidence**2)
        + incidence * np.cumsum(linear - 2 * quadratic * incidence)
        + incidence**2 * np.cumsum(quadratic)
    )
    return pd.DataFrame(
        {
            "time": follow_up.times[is_observed],
            "n_risk": n,
            "n_event": d_cause,
            "event_free": survival,
            "incidence": np.minimum(incidence, 1.0),
            "std_error": np.sqrt(np.where(variance > 1e-14, variance, 0.0)),
        }
    )


def estimate_incidence(
    curve: pd.DataFrame, follow_up: FollowUp, time: float, conf_level: float
) -> Estimate:
    term, at_risk = "cumulative_incidence", int(np.count_nonzero(follow_up.time >= time))
    if not at_risk and curve["event_free"].iloc[-1] > 0:
        return Estimate(term, math.nan, extra={"n": 0})
    index = curve["time"].searchsorted(time, "right")
    incidence, std_error = (
        float(np.append(0.0, curve[name])[index]) for name in ("incidence", "std_error")
    )
    size = compute_followed_size(follow_up, time)
    limits = compute_risk_limits(incidence, std_error**2, size, conf_level)
    method = "Aalen-Johansen, Wilson"
    return Estimate(
        term, incidence, std_error, *limits, conf_level, method=method, extra={"n": at_risk}
    )
