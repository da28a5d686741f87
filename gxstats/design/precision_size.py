"""Sample sizes for an interval of a given width: Buderer's, and Hanley and McNeil's."""

import math
from typing import Any

import numpy as np

from gxstats.core import checks, text
from gxstats.core.errors import InputError
from gxstats.core.notes import Note
from gxstats.design import size
from gxstats.design.size import SampleSize, SizeCurve, build_size_row, build_value_row
from gxstats.stats.intervals import compute_proportion_limits, compute_z_critical

_QUANTITY = "Half-width of the interval"


def size_precision(
    *,
    sensitivity: float | None = None,
    specificity: float | None = None,
    prevalence: float,
    half_width: float | None = None,
    n: int | None = None,
    conf_level: float = 0.95,
) -> SampleSize:
    r"""Size a cohort to estimate sensitivity and specificity to a given precision.

    Leave out ``n`` or ``half_width``, and it is solved for.

    Parameters
    ----------
    sensitivity, specificity
        The expected rates; one or both.
    prevalence
        The share of patients with the condition.
    half_width
        The margin on either side of each estimate.
    n
        The number of patients.
    conf_level
        Confidence level.

    Returns
    -------
    SampleSize
        Terms ``n``, ``n_cases``, ``n_controls``, ``half_width`` (the larger), and for each rate
        ``half_width_sensitivity`` and, when solving for size, ``n_for_sensitivity``, and so on.

    Notes
    -----
    Buderer's formula is :math:`n = z^2 p(1 - p) / (w^2 s)`, where :math:`s` is the share of
    patients in the class, as in R's ``epiR::epi.ssdxsesp``. It is the width of a Wald interval at
    the expected counts, so about half of all studies get a wider one. For the power to meet a
    goal, use :func:`size_validation`.

    Examples
    --------
    >>> size_precision(sensitivity=0.9, specificity=0.85, prevalence=0.2, half_width=0.05).n
    692
    """
    prevalence = checks.check_fraction("prevalence", prevalence)
    z = compute_z_critical(checks.check_fraction("conf_level", conf_level))
    arguments = {"sensitivity": sensitivity, "specificity": specificity}
    rates = {
        name: checks.check_fraction(name, rate)
        for name, rate in arguments.items()
        if rate is not None
    }
    if not rates:
        raise InputError("Give the expected sensitivity, specificity or both.")
    shares = {"sensitivity": prevalence, "specificity": 1 - prevalence}
    unit_widths = {name: z * math.sqrt(p * (1 - p) / shares[name]) for name, p in rates.items()}

    unknown = size.find_unknown(n=n, half_width=half_width)
    if half_width is None:
        rows = size.build_cohort_rows(size.check_patient_count("n", n), prevalence)
    else:
        half_width = checks.check_fraction("half_width", half_width)
        needed = {name: min(width / half_width, 1e9) ** 2 for name, width in unit_widths.items()}
        rows = size.build_cohort_rows(max(needed.values()), prevalence)
        rows += [build_size_row(f"n_for_{name}", value) for name, value in needed.items()]
    total = rows[0].estimate
    widths = {name: width / math.sqrt(total) for name, width in unit_widths.items()}
    rows += [build_value_row("half_width", max(widths.values()), "Wald")]
    rows += [build_value_row(f"half_width_{name}", width, "Wald") for name, width in widths.items()]

    estimated = " and ".join(
        f"a {name} of {p:g} to ±{widths[name]:.3f}" for name, p in rates.items()
    )
    totals = size.build_size_grid(total)
    lines = {name: width / np.sqrt(totals) for name, width in unit_widths.items()}
    return SampleSize(
        title="Sample size for the precision of sensitivity and specificity",
        estimates=rows,
        notes=tuple(
            _build_small_count_note(name, p, total * shares[name], conf_level)
            for name, p in rates.items()
            if total * shares[name] * min(p, 1 - p) < 10
        ),
        sentence=(
            f"A cohort of {total:,} patients at a prevalence of {text.format_percent(prevalence)} "
            f"(about {size.describe_classes(rows)}) is expected to estimate {estimated}, with "
            f"{text.format_percent(conf_level)} confidence (Buderer's formula)."
        ),
        solved_for=unknown,
        size_curve=SizeCurve(_QUANTITY, totals, lines, half_width or max(widths.values())),
        labels={f"n_for_{name}": f"patients for {name}" for name in rates}
        | {f"half_width_{name}": f"half-width for {name}" for name in rates},
    )


def _build_small_count_note(name: str, rate: float, n: float, conf_level: float) -> Note:
    low, high = compute_proportion_limits(rate * n, n, "wilson", conf_level)
    return Note(
        "approximation_falls_short",
        f"With counts this small the interval for {name} is lopsided, and wider than the formula "
        f"says: expect {low:.3f} to {high:.3f} (Wilson).",
    )


def size_auc_precision(
    *,
    auc: float,
    prevalence: float = 0.5,
    half_width: float | None = None,
    n: int | None = None,
    conf_level: float = 0.95,
) -> SampleSize:
    r"""Size a study to estimate an AUC to a given precision.

    Leave out ``n`` or ``half_width``, and it is solved for.

    Parameters
    ----------
    auc
        The expected area.
    prevalence
        The share of the study's patients who are cases.
    half_width, n, conf_level
        As for :func:`size_precision`.

    Returns
    -------
    SampleSize
        Terms ``n``, ``n_cases``, ``n_controls``, ``half_width`` and ``std_error``.

    Notes
    -----
    With :math:`m` cases and :math:`k` controls, Hanley and McNeil's variance is
    :math:`[A(1 - A) + (m - 1)(Q_1 - A^2) + (k - 1)(Q_2 - A^2)] / (mk)`, where
    :math:`Q_1 = A/(2 - A)` and :math:`Q_2 = 2A^2/(1 + A)`, as in R's ``presize::prec_auc``.

    Examples
    --------
    >>> size_auc_precision(auc=0.75, prevalence=0.3, half_width=0.05).n
    495
    """
    auc, prevalence = (
        checks.check_fraction("auc", auc),
        checks.check_fraction("prevalence", prevalence),
    )
    z = compute_z_critical(checks.check_fraction("conf_level", conf_level))
    by_case, by_control = auc / (2 - auc) - auc**2, 2 * auc**2 / (1 + auc) - auc**2
    slope = prevalence * by_case + (1 - prevalence) * by_control
    constant = auc * (1 - auc) - by_case - by_control

    def compute_std_error(total: Any) -> Any:
        return np.sqrt((constant + slope * total) / (prevalence * (1 - prevalence))) / total

    unknown = size.find_unknown(n=n, half_width=half_width)
    if half_width is None:
        exact = float(size.check_patient_count("n", n, minimum=2))
    else:
        target_variance = (checks.check_fraction("half_width", half_width) / z) ** 2
        exact = size.solve_quadratic_size(
            target_variance * prevalence * (1 - prevalence), slope, constant
        )
    rows = size.build_cohort_rows(exact, prevalence)
    total = rows[0].estimate
    rows += [build_value_row("half_width", z * compute_std_error(total), "Wald")]
    rows += [build_value_row("std_error", compute_std_error(total), "Hanley-McNeil")]
    totals = size.build_size_grid(total)
    notes: tuple[Note, ...] = ()
    if total * min(prevalence, 1 - prevalence) * min(auc, 1 - auc) < 5:
        message = "With so few patients for this AUC, the real interval is lopsided and wider."
        notes = (Note("approximation_falls_short", message),)
    return SampleSize(
        title="Sample size for the precision of an AUC",
        estimates=rows,
        notes=notes,
        sentence=(
            f"A study of {total:,} patients (about {size.describe_classes(rows)}) is expected to "
            f"estimate an AUC of {auc:g} to ±{z * compute_std_error(total):.3f}, with "
            f"{text.format_percent(conf_level)} confidence (Hanley and McNeil's variance)."
        ),
        solved_for=unknown,
        size_curve=SizeCurve(
            _QUANTITY,
            totals,
            {"half-width": z * compute_std_error(totals)},
            half_width or z * compute_std_error(total),
        ),
    )
