"""The concordance of a risk score with time to event."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from gxstats.core import checks, text
from gxstats.core.formula import resolve_column
from gxstats.core.notes import Note
from gxstats.core.result import Estimate, Result
from gxstats.core.survival_outcome import align_follow_up, resolve_event_and_predictor
from gxstats.core.types import Floats, Label, Values
from gxstats.performance.inputs import DIRECTION_SIGNS, format_input_name
from gxstats.performance.survival_inputs import SurvivalScores
from gxstats.plots.forest import plot_forest
from gxstats.stats.censoring import compute_kish_size
from gxstats.stats.concordance import compute_uno_weights, count_pairs
from gxstats.stats.intervals import (
    compute_logit_interval,
    compute_proportion_limits,
    compute_t_critical,
)

METHODS = {"harrell": "Harrell", "uno": "Uno"}


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Concordance(Result):
    """A concordance, with the unweighted counts of the comparable pairs behind it."""

    concordant: int
    discordant: int
    tied_score: int
    method: str
    tau: float | None
    conf_level: float
    cohort: SurvivalScores
    influence: Floats

    @property
    def name(self) -> str:
        return self.cohort.name

    def plot(self, ax: Axes | None = None) -> Axes:
        """The estimate and its interval, against the 0.5 of an uninformative score."""
        level = text.format_percent(self.conf_level)
        xlabel = f"{METHODS[self.method]}'s concordance, with {level} interval"
        return plot_forest(
            [self.name], self.estimates, ax=ax, xlabel=xlabel, reference=0.5, limits=(0, 1)
        )


def concordance(
    time: Values,
    event: Values = None,
    score: Values = None,
    *,
    method: str = "harrell",
    tau: float | None = None,
    direction: str = "higher",
    event_value: Label | None = None,
    conf_level: float = 0.95,
    data: pd.DataFrame | None = None,
) -> Concordance:
    r"""How often the patient with the higher risk is the one who has the event first.

    Parameters
    ----------
    time, event, event_value
        As for :func:`kaplan_meier`.
    score
        The risk score.
    method : {"harrell", "uno"}
        Uno's weights each pair by the inverse probability that it is uncensored, so that the
        value does not depend on the study's censoring. Give it a ``tau``.
    tau
        Count only the pairs whose earlier event is at or before this time.
    direction : {"higher", "lower"}
        Which scores mean a higher risk, and so an earlier event. It is never chosen from the data.
    conf_level, data
        As for :func:`kaplan_meier`.

    Returns
    -------
    Concordance
        Term ``concordance``.

    Notes
    -----
    :math:`C = (\text{concordant} + \text{tied}/2) / \text{comparable}`, as in R's
    ``concordance(reverse=TRUE)``, with ``timewt="n/G2"`` for Uno's. Two events at one time are not
    comparable; an event and a censoring are. The standard error is the infinitesimal jackknife's.
    The interval is a t interval on the logit scale, widened where few events would make it falsely
    narrow. :func:`compare` takes two results.

    Examples
    --------
    >>> concordance([1, 2, 3, 4], [1, 1, 1, 1], [4, 3, 2, 1])["concordance"].estimate
    1.0
    """
    checks.check_choice("direction", direction, DIRECTION_SIGNS)
    conf_level = checks.check_fraction("conf_level", conf_level)
    checks.check_choice("method", method, METHODS)
    event, score = resolve_event_and_predictor(time, event, score)
    score = resolve_column(score, data)
    name = getattr(score, "name", None)
    name = name if isinstance(name, str) else "score"
    key = format_input_name("score", name)
    samples = align_follow_up(time, event, {key: score}, event_value=event_value, data=data)
    cohort = SurvivalScores.from_column(samples, key, name, direction)
    return build_concordance(cohort, conf_level, method=method, tau=tau)


def build_concordance(
    cohort: SurvivalScores, conf_level: float, *, method: str = "harrell", tau: float | None = None
) -> Concordance:
    """:func:`concordance` of an aligned score."""
    outcome = cohort.samples.outcome
    follow_up, is_counted, period = outcome.follow_up, outcome.event, ""
    if tau is not None:
        tau = outcome.check_time_limit("tau", tau)
        is_counted, period = is_counted & (outcome.time <= tau), f" to {outcome.format_time(tau)}"
    counts = totals = count_pairs(follow_up, cohort.scores, tau=tau)
    event_weights = np.ones(np.count_nonzero(is_counted))
    if method == "uno":
        weights = compute_uno_weights(follow_up)
        totals = count_pairs(follow_up, cohort.scores, weights, tau)
        # An event's share of the estimate is its weight times the number of later patients.
        later_counts = len(outcome) - np.sort(outcome.time).searchsorted(outcome.time, "right")
        event_weights = (weights * (later_counts + 1))[is_counted]
    concordant, tied_score, pairs = (
        int(values.sum()) // 2 for values in (counts.concordant, counts.tied, counts.comparable)
    )

    row, notes, influence = (
        Estimate("concordance", math.nan),
        cohort.samples.notes,
        totals.influence,
    )
    if pairs:
        c, std_error = totals.concordance, float(np.linalg.norm(influence))
        limits = compute_concordance_limits(
            c, std_error, compute_kish_size(event_weights), conf_level
        )
        label = f"{METHODS[method]}, jackknife"
        row = Estimate("concordance", c, std_error, *limits, conf_level, method=label)
    else:
        message = "No patient outlasted another's event, so concordance is undefined."
        notes += (Note("undefined_estimate", message),)
    if method == "uno" and tau is None:
        message = "Without tau=, the last events get large weights, and Uno's estimate is unstable."
        notes += (Note("no_time_limit", message),)
    return Concordance(
        title="Concordance of a score with time to event",
        details=(
            f"{follow_up.describe()}, {pairs:,} comparable pairs{period}",
            f"direction: {cohort.direction} scores mean an earlier event",
        ),
        estimates=[row.with_extra(n=len(follow_up), events=follow_up.n_events)],
        notes=notes,
        concordant=concordant,
        discordant=pairs - concordant - tied_score,
        tied_score=tied_score,
        method=method,
        tau=tau,
        conf_level=conf_level,
        cohort=cohort,
        influence=influence,
    )


def compute_concordance_limits(
    c: float, std_error: float, n_events: float, conf_level: float
) -> tuple[float, float]:
    """Compute the envelope of the logit t interval and a score interval.

    The jackknife standard error tends to 0 as C tends to 1; the score interval's width does not. It
    uses the variance C(1 - C) / (3 n_events), which holds for rare events and an uninformative
    score.
    """
    low, high = compute_proportion_limits(3 * n_events * c, 3 * n_events, "wilson", conf_level)
    if 0 < c < 1 and n_events > 1 + 1e-9:
        logit_low, logit_high = compute_logit_interval(
            c, compute_t_critical(conf_level, n_events - 1) * std_error
        )
        low, high = min(low, logit_low), max(high, logit_high)
    return float(low), float(high)
