"""The Kaplan-Meier curve, its pointwise limits and its median."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from gxstats.core import checks, text
from gxstats.core.errors import InputError
from gxstats.core.follow_up import FollowUp
from gxstats.core.notes import Note
from gxstats.core.result import Estimate, Result
from gxstats.core.survival_outcome import align_follow_up
from gxstats.core.types import Floats, Ints, Label, Values
from gxstats.performance.estimate_rows import add_missing_columns
from gxstats.plots.survival import plot_survival_curves
from gxstats.stats.intervals import compute_z_critical

CONF_TYPES = ("log", "log-log")
_MEDIAN_TOLERANCE = 1e-9


class _Median(Estimate):
    def interval_text(self, digits: int = 4) -> str:
        return super().interval_text(digits).replace("undefined", "not reached")


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class KaplanMeier(Result):
    """A survival curve. The arrays have an entry for each distinct time."""

    time: Floats
    n_risk: Ints
    n_event: Ints
    n_censor: Ints
    survival: Floats
    std_error: Floats
    conf_low: Floats
    conf_high: Floats

    @property
    def median(self) -> float:
        """The median survival time; NaN if it is not reached."""
        return self["median"].estimate

    def table(self) -> pd.DataFrame:
        """The curve, with a row for each distinct time."""
        names = ("time", "n_risk", "n_event", "n_censor", *_ESTIMATE_COLUMNS)
        return pd.DataFrame({name: getattr(self, name) for name in names})

    def at(self, times: Values, *, extend: bool = False) -> pd.DataFrame:
        """The number at risk and the estimate at these times.

        After the last follow-up the estimate is undefined, unless the curve has reached zero.
        ``extend=True`` carries the last value forward, as R's ``summary(extend=TRUE)`` does.
        """
        return pd.DataFrame(_evaluate_curve(vars(self), check_times(times), extend))

    def format_row_label(self, estimate: Estimate) -> str:
        return format_curve_label(estimate)

    def format_row_value(self, estimate: Estimate, digits: int = 4) -> str:
        return format_unreached_median(estimate) or super().format_row_value(estimate, digits)

    def plot(self, ax: Axes | None = None, *, time_label: str = "Time") -> Axes:
        """The curve with its pointwise band, censoring marks and numbers at risk."""
        return plot_survival_curves(ax, {"all": self.table()}, time_label)


_ESTIMATE_COLUMNS = ("survival", "std_error", "conf_low", "conf_high")


def kaplan_meier(
    time: Values,
    event: Values = None,
    *,
    event_value: Label | None = None,
    times: Values = None,
    conf_type: str = "log",
    conf_level: float = 0.95,
    data: pd.DataFrame | None = None,
) -> KaplanMeier:
    r"""Estimate the event-free probability over time.

    Parameters
    ----------
    time, event
        Length of follow-up, and whether it ended in the event; or their names in ``data``. A
        :class:`SurvivalOutcome` may replace both.
    event_value
        The value of ``event`` that marks an event; every other value is censoring. Needed unless
        ``event`` is 0/1 or boolean, and always for a column named as a censoring flag (``CNSR``).
    times
        Times at which to report survival.
    conf_type : {"log", "log-log"}
        The scale of the pointwise limits. R's default is ``log``.
    conf_level
        Confidence level.
    data
        A table in which column names are looked up.

    Returns
    -------
    KaplanMeier
        Terms ``median`` and, for each of ``times``, ``survival``.

    Notes
    -----
    :math:`S(t) = \prod_{t_j \le t} (1 - d_j / n_j)`, with Greenwood's variance, as in R's
    ``survfit``. A patient censored at :math:`t` is at risk at :math:`t`. The median is the first
    time with :math:`S \le 1/2`; where the curve equals 1/2 between two events, their midpoint.
    Its limits apply that rule to the pointwise limits, and NaN means not reached.

    Examples
    --------
    >>> kaplan_meier([1, 2, 3, 4], [1, 1, 1, 1]).median
    2.5
    """
    samples = align_follow_up(time, event, {}, event_value=event_value, data=data)
    follow_up = samples.outcome.follow_up
    return estimate_curve(follow_up, check_times(times), conf_type, conf_level, samples.notes)


def estimate_curve(
    follow_up: FollowUp,
    times: Floats,
    conf_type: str,
    conf_level: float,
    notes: tuple[Note, ...] = (),
) -> KaplanMeier:
    conf_type = checks.check_choice("conf_type", conf_type, CONF_TYPES)
    conf_level = checks.check_fraction("conf_level", conf_level)
    curve = _compute_curve(follow_up, conf_type, conf_level)
    common = {"conf_level": conf_level, "method": f"Kaplan-Meier, {conf_type} limits"}

    median, low, high = (
        _find_median_time(curve["time"], curve[name])
        for name in ("survival", "conf_low", "conf_high")
    )
    sizes = {"n": len(follow_up), "events": follow_up.n_events}
    rows: list[Estimate] = [_Median("median", median, math.nan, low, high, **common, extra=sizes)]  # type: ignore[arg-type]
    at_times = _evaluate_curve(curve, times, extend=False)
    for at, n_risk, *values in zip(*(column.tolist() for column in at_times.values()), strict=True):
        rows.append(Estimate("survival", *values, **common, extra={"n": n_risk, "time": at}))  # type: ignore[arg-type, misc]
    if late_times := times[np.isnan(at_times["survival"])].tolist():
        message = (
            f"Survival at time {late_times[0]:g} is undefined: "
            f"follow-up ends at {curve['time'][-1]:g}."
        )
        notes += (Note("beyond_follow_up", message),)
    if (at_times["survival"] == 1).any():
        message = "Before the first event, survival is 1 and Greenwood's formula gives no interval."
        notes += (Note("no_interval", message),)
    return KaplanMeier(
        title="Kaplan-Meier estimate of survival",
        details=(follow_up.describe(),),
        estimates=add_missing_columns(rows, numbers=("n", "events", "time")),
        notes=notes,
        **curve,
    )


def check_times(times: Values) -> Floats:
    listed = [] if times is None else np.atleast_1d(times).tolist()
    values = np.array([checks.check_real("Each of times", value) for value in listed])
    if (values < 0).any():
        raise InputError(f"times cannot be negative, but one is {values.min():g}.")
    return values


def format_curve_label(row: Estimate) -> str:
    if row.term == "survival":
        return f"survival at {row.extra['time']:g}"
    return "median survival" if row.term == "median" else text.format_term(row.term)


def format_unreached_median(row: Estimate) -> str:
    is_median = row.term in ("median", "follow_up")
    return "not reached" if is_median and math.isnan(row.estimate) else ""


def _compute_curve(follow_up: FollowUp, conf_type: str, conf_level: float) -> dict[str, np.ndarray]:
    n_risk, n_event, n_censor = follow_up.count_by_time()
    observed_times = np.flatnonzero(n_event + n_censor)
    n_risk, n_event, n_censor = (
        n_risk[observed_times],
        n_event[observed_times],
        n_censor[observed_times],
    )
    survival = np.cumprod(1 - n_event / n_risk)
    with np.errstate(divide="ignore", invalid="ignore"):
        log_error = np.sqrt(np.cumsum(n_event / n_risk / (n_risk - n_event)))
        log_error[survival == 0] = np.nan
        margin = compute_z_critical(conf_level) * log_error
        if conf_type == "log":
            low, high = survival * np.exp(-margin), np.minimum(survival * np.exp(margin), 1)
        else:
            log_survival = np.log(survival)
            factor = np.exp(margin / log_survival)
            low, high = np.exp(log_survival / factor), np.exp(log_survival * factor)
    counts = {"n_risk": n_risk, "n_event": n_event, "n_censor": n_censor}
    estimates = dict(
        zip(_ESTIMATE_COLUMNS, (survival, survival * log_error, low, high), strict=True)
    )
    return {"time": follow_up.times[observed_times], **counts, **estimates}


def _find_median_time(time: Floats, curve: Floats) -> float:
    is_at_or_below, is_below = curve <= 0.5 + _MEDIAN_TOLERANCE, curve < 0.5 - _MEDIAN_TOLERANCE
    if not is_at_or_below.any():
        return math.nan
    first = time[is_at_or_below.argmax()]
    return float((first + time[is_below.argmax()]) / 2 if is_below.any() else first)


def _evaluate_curve(
    curve: dict[str, np.ndarray], times: Floats, extend: bool
) -> dict[str, np.ndarray]:
    n_risk = np.append(curve["n_risk"], 0)[np.searchsorted(curve["time"], times)]
    last = np.searchsorted(curve["time"], times, side="right") - 1
    survival = np.where(last < 0, 1.0, curve["survival"][last])
    is_defined = (n_risk > 0) | (survival == 0) | extend
    # Before the first event the limits would be (1, 1), which understates the uncertainty.
    uncertainty = {
        n: np.where(is_defined & (survival < 1), curve[n][last], np.nan)
        for n in _ESTIMATE_COLUMNS[1:]
    }
    return {
        "time": times,
        "n_risk": n_risk,
        "survival": np.where(is_defined, survival, np.nan),
    } | uncertainty
