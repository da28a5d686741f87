"""Sample sizes for time to event: Schoenfeld's for a hazard ratio, and a risk's precision."""

import math
from typing import Any

import numpy as np
from scipy import special
lazy from scipy.integrate import quad

from gxstats.core import checks, text
from gxstats.core.errors import InputError
from gxstats.core.notes import Note
from gxstats.design import size
from gxstats.design.size import SampleSize, SizeCurve, build_size_row, build_value_row
from gxstats.stats.intervals import compute_z_critical

_LABELS = {
    "n_events": "events",
    "n_group": "patients in the group",
}


def size_events(
    *,
    hazard_ratio: float | None = None,
    event_probability: float,
    group_fraction: float = 0.5,
    power: float | None = None,
    n: int | None = None,
    r_squared: float = 0,
    alpha: float = 0.05,
) -> SampleSize:
    r"""Size a cohort to show that two risk groups differ in hazard, by a two-sided test.

    Leave out one of ``hazard_ratio``, ``power`` and ``n``, and it is solved for.

    Parameters
    ----------
    hazard_ratio
        The true hazard ratio of the high-risk group against the other.
    event_probability
        The probability that a patient's event is observed during follow-up, over both groups.
    group_fraction
        The proportion of patients in the high-risk group.
    power, n
        The probability of a significant result, and the number of patients.
    r_squared
        For an adjusted hazard ratio: the proportion of the group indicator's variance that the
        covariates explain.
    alpha
        The two-sided significance level.

    Returns
    -------
    SampleSize
        Terms ``n``, ``n_events``, ``power`` and ``hazard_ratio``.

    Notes
    -----
    Schoenfeld's number of events is
    :math:`(z_{1-\alpha/2} + z_{power})^2 / [p(1 - p)(1 - R^2)\log^2 HR]`. It is a local
    approximation, which is optimistic for a large hazard ratio if the group with the lower hazard
    is the smaller one.

    Examples
    --------
    >>> design = size_events(hazard_ratio=2, event_probability=0.3, power=0.8)
    >>> design["n_events"].estimate, design.n
    (66, 220)
    """
    unknown = size.find_unknown(hazard_ratio=hazard_ratio, power=power, n=n)
    event_probability = checks.check_fraction(
        "event_probability", event_probability, inclusive=True
    )
    checks.check_positive("event_probability", event_probability)
    fraction = checks.check_fraction("group_fraction", group_fraction)
    if checks.check_fraction("r_squared", r_squared, inclusive=True) == 1:
        raise InputError("With r_squared=1 the covariates determine the group: give less than 1.")
    z_alpha = compute_z_critical(1 - size.check_alpha(alpha))
    information = fraction * (1 - fraction) * (1 - r_squared)
    if power is not None and checks.check_fraction("power", power) <= alpha:
        raise InputError(f"power must exceed alpha, {alpha:g}, but it is {power:g}.")
    if hazard_ratio is not None and checks.check_positive("hazard_ratio", hazard_ratio) == 1:
        raise InputError("No sample size can detect a hazard_ratio of 1, which is no difference.")

    z_sum = math.nan if power is None else z_alpha + float(special.ndtri(power))
    if n is None:
        assert hazard_ratio is not None
        event_row = build_size_row(
            "n_events", z_sum**2 / (information * math.log(hazard_ratio) ** 2), "Schoenfeld"
        )
        total_row = build_size_row("n", event_row.estimate / event_probability)
    else:
        total_row = build_size_row("n", size.check_patient_count("n", n, minimum=2))
        event_row = build_value_row("n_events", n * event_probability, "expected")
    total = total_row.estimate
    if hazard_ratio is None:
        hazard_ratio = math.exp(min(z_sum / math.sqrt(information * event_row.estimate), 700))
    effect = abs(math.log(hazard_ratio))

    def compute_power(patients: Any) -> Any:
        return special.ndtr(effect * np.sqrt(information * event_probability * patients) - z_alpha)

    notes: tuple[Note, ...] = ()
    lower_hazard_fraction = 1 - fraction if hazard_ratio > 1 else fraction
    if event_row.estimate < 30 or (lower_hazard_fraction < 0.5 and effect > math.log(1.5)):
        message = (
            "With few events, or with fewer patients in the group with the lower hazard, the true "
            "power is below Schoenfeld's approximation. Allow more patients."
        )
        notes = (Note("approximation_falls_short", message),)
    attained_power, totals = float(compute_power(total)), size.build_size_grid(total)
    adjustment = (
        f", adjusted for covariates with an R-squared of {r_squared:g}" if r_squared else ""
    )
    return SampleSize(
        title="Sample size for a hazard ratio",
        estimates=[
            total_row,
            event_row,
            build_value_row("power", attained_power, "normal approximation"),
            build_value_row("hazard_ratio", hazard_ratio),
        ],
        notes=notes,
        sentence=(
            f"A cohort of {total:,} patients, of whom {text.format_percent(event_probability)} "
            f"have an observed event (about {event_row.estimate:,.0f} events) and "
            f"{text.format_percent(fraction)} are in the high-risk group, has "
            f"{size.format_percent(attained_power)} power to detect a hazard ratio of "
            f"{hazard_ratio:.3g}{adjustment}, at a two-sided level of {alpha:g} (Schoenfeld's "
            "formula)."
        ),
        solved_for=unknown,
        size_curve=SizeCurve(
            "Power", totals, {"power": compute_power(totals)}, power or attained_power
        ),
        labels=_LABELS,
    )


def size_risk_precision(
    *,
    risk: float,
    censored_fraction: float,
    group_fraction: float = 1,
    half_width: float | None = None,
    n: int | None = None,
    conf_level: float = 0.95,
) -> SampleSize:
    r"""Size a cohort to estimate one group's risk of an event by a horizon to a given precision.

    Leave out ``n`` or ``half_width``, and it is solved for.

    Parameters
    ----------
    risk
        The group's expected risk by the horizon.
    censored_fraction
        The proportion of patients whose follow-up would end before the horizon, if they had no
        event. It is 0 if follow-up is complete.
    group_fraction
        The proportion of the cohort that is in the group.
    half_width, n, conf_level
        As for :func:`size_precision`.

    Returns
    -------
    SampleSize
        Terms ``n``, ``n_group``, ``n_events`` (observed in the group by the horizon) and
        ``half_width``.

    Notes
    -----
    The variance is the limit of Greenwood's, :math:`S^2 \int_0^t \lambda / (S(u)\,G(u))\,du / n`,
    with a constant hazard :math:`\lambda` and censoring that is uniform in time. Without censoring
    it is binomial. About half of all studies get a wider interval.

    Examples
    --------
    >>> size_risk_precision(risk=0.1, censored_fraction=0, half_width=0.03).n
    385
    """
    unknown = size.find_unknown(n=n, half_width=half_width)
    risk = checks.check_fraction("risk", risk)
    censored = checks.check_fraction("censored_fraction", censored_fraction, inclusive=True)
    if censored == 1:
        raise InputError("With censored_fraction=1 no patient is followed to the horizon.")
    fraction = checks.check_fraction("group_fraction", group_fraction, inclusive=True)
    checks.check_positive("group_fraction", fraction)
    z = compute_z_critical(checks.check_fraction("conf_level", conf_level))
    hazard = -math.log1p(-risk)
    integral = quad(lambda u: hazard * math.exp(hazard * u) / (1 - censored * u), 0, 1)[0]
    observed_risk = quad(lambda u: hazard * math.exp(-hazard * u) * (1 - censored * u), 0, 1)[0]
    unit_width = z * (1 - risk) * math.sqrt(integral / fraction)

    if half_width is None:
        total_row = build_size_row("n", size.check_patient_count("n", n))
    else:
        width_ratio = unit_width / checks.check_fraction("half_width", half_width)
        total_row = build_size_row("n", min(width_ratio, 1e9) ** 2)
    total = total_row.estimate
    width, group_size = unit_width / math.sqrt(total), total * fraction
    notes: tuple[Note, ...] = ()
    if group_size * min(observed_risk, (1 - risk) * (1 - censored)) < 10:
        message = "With counts this small the interval is asymmetric, and wider than the formula's."
        notes = (Note("approximation_falls_short", message),)
    totals = size.build_size_grid(total)
    return SampleSize(
        title="Sample size for the precision of a risk",
        estimates=[
            total_row,
            build_size_row("n_group", round(group_size), "expected"),
            build_size_row("n_events", round(group_size * observed_risk), "expected"),
            build_value_row("half_width", width, "Wald, Greenwood"),
        ],
        notes=notes,
        sentence=(
            f"A cohort of {total:,} patients (about {group_size:,.0f} in the group), with "
            f"{text.format_percent(censored)} censored before the horizon, is expected to estimate "
            f"a risk of {risk:g} to ±{width:.3f}, with {text.format_percent(conf_level)} "
            "confidence (Greenwood's variance)."
        ),
        solved_for=unknown,
        size_curve=SizeCurve(
            "Half-width of the interval",
            totals,
            {"half-width": unit_width / np.sqrt(totals)},
            half_width or width,
        ),
        labels=_LABELS,
    )
