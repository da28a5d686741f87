"""Pepe's design: a joint test of sensitivity and specificity."""

import math

import numpy as np

from gxstats.core import checks
from gxstats.core.errors import InputError
from gxstats.core.notes import Note
from gxstats.design import size
from gxstats.design.exact_power import Criterion
from gxstats.design.size import (
    SampleSize,
    SizeCurve,
    build_size_row,
    build_value_row,
    format_percent,
)
from gxstats.design.validation_size import MAX_PER_CRITERION, ValidationDesign


def size_joint(
    *,
    sensitivity: float,
    specificity: float,
    min_sensitivity: float,
    min_specificity: float,
    power: float | None = None,
    n_cases: int | None = None,
    n_controls: int | None = None,
    alpha: float = 0.05,
) -> SampleSize:
    r"""Size a case-control study whose joint confidence rectangle must exceed both goals.

    Leave out the power, or the two sizes, and they are solved for.

    Parameters
    ----------
    sensitivity, specificity, min_sensitivity, min_specificity
        The true rates and their goals, as for :func:`size_validation`.
    power
        The probability of exceeding both.
    n_cases, n_controls
        The sizes of the classes.
    alpha
        One minus the confidence level of the one-sided rectangle.

    Returns
    -------
    SampleSize
        Terms ``n``, ``n_cases``, ``n_controls``, ``power`` and ``exact_power``; when solving for
        size, also ``exact_n_cases`` and ``exact_n_controls``.

    Notes
    -----
    Each side is tested at :math:`\alpha^* = 1 - \sqrt{1 - \alpha}` with power
    :math:`\sqrt{\text{power}}`, and needs :math:`(z_{1-\alpha^*} \sqrt{p_0 q_0} + z_{1-\beta^*}
    \sqrt{p_1 q_1})^2 / (p_1 - p_0)^2` patients, as in R's ``MKmisc::power.diagnostic.test``. That
    normal approximation overstates the power of exact limits, so the result also gives their
    power, and the sizes that they need.

    Examples
    --------
    >>> design = size_joint(sensitivity=0.9, min_sensitivity=0.75, specificity=0.95,
    ...                     min_specificity=0.8, power=0.9, alpha=0.1)
    >>> design.n_cases, design.n_controls
    (64, 46)
    """
    marginal_alpha = 1 - math.sqrt(1 - size.check_alpha(alpha))
    criteria = {
        "sensitivity": _build_criterion(
            "sensitivity", sensitivity, min_sensitivity, marginal_alpha
        ),
        "specificity": _build_criterion(
            "specificity", specificity, min_specificity, marginal_alpha
        ),
    }
    size.require_both_or_neither(n_cases=n_cases, n_controls=n_controls)
    unknown = size.find_unknown(n_cases=n_cases, power=power)
    if power is None:
        sizes = [
            size.check_patient_count("n_cases", n_cases),
            size.check_patient_count("n_controls", n_controls),
        ]
        rows = size.build_case_control_rows(*sizes)
    else:
        marginal_power = math.sqrt(checks.check_fraction("power", power))
        rows = size.build_case_control_rows(
            *(max(c.estimate_size(marginal_power), 1) for c in criteria.values())
        )

    class_sizes = np.array([[row.estimate] for row in rows[1:]], dtype=int)
    totals = size.build_size_grid(class_sizes.sum())
    curve_sizes = np.maximum(np.round(class_sizes * totals / class_sizes.sum()), 1).astype(int)
    pairs = list(zip(criteria.values(), curve_sizes, strict=True))
    lines = {
        "normal approximation": np.prod([c.estimate_power(n) for c, n in pairs], axis=0),
        "exact limits": np.prod([c.compute_power(n) for c, n in pairs], axis=0),
    }
    approximate, exact = (float(line[totals == class_sizes.sum()][0]) for line in lines.values())
    rows += [build_value_row("power", approximate, "normal approximation")]
    rows += [build_value_row("exact_power", exact, "Clopper-Pearson")]
    sentence = (
        f"By Pepe's formula, {size.describe_classes(rows)} "
        f"give {format_percent(approximate)} power to show "
        f"sensitivity above {min_sensitivity:g} and specificity above {min_specificity:g} jointly "
        f"at level {alpha:g}, if the true values are {sensitivity:g} and {specificity:g}. With "
        f"exact limits the power is {format_percent(exact)}"
    )
    notes: tuple[Note, ...] = ()
    if power is not None and class_sizes.max() < MAX_PER_CRITERION / 2:
        needed = [_solve_exact_size(name, c, math.sqrt(power)) for name, c in criteria.items()]
        rows += [
            build_size_row("exact_n_cases", needed[0]),
            build_size_row("exact_n_controls", needed[1]),
        ]
        sentence += (
            f", and {needed[0]:,} cases and {needed[1]:,} controls secure {format_percent(power)}"
        )
    if power is not None and exact < power:
        message = (
            f"The formula's sizes give exact limits less than {format_percent(power)} power. "
            "If the analysis will use exact limits, as a plan does by default, "
            "size the study for them."
        )
        notes = (Note("approximation_falls_short", message),)
    return SampleSize(
        title="Sample size for a joint test of sensitivity and specificity",
        estimates=rows,
        notes=notes,
        sentence=f"{sentence}.",
        solved_for="n" if unknown == "n_cases" else unknown,
        size_curve=SizeCurve("Power", totals, lines, approximate if power is None else power),
        labels={
            "exact_power": "power with exact limits",
            "exact_n_cases": "cases for exact limits",
            "exact_n_controls": "controls for exact limits",
        },
    )


def _build_criterion(name: str, rate: float, goal: float, alpha: float) -> Criterion:
    rate, goal = checks.check_fraction(name, rate), checks.check_fraction(f"min_{name}", goal)
    if rate <= goal:
        raise InputError(f"No study can show {name} above {goal:g} if it is {rate:g}.")
    return Criterion(rate, goal, alpha)


def _solve_exact_size(name: str, criterion: Criterion, power: float) -> int:
    rates = {name: criterion.rate, f"min_{name}": criterion.goal}
    return ValidationDesign(rates, criterion.alpha, criterion.method).solve_units(power)[1]
