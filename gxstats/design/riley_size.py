"""Riley's criteria for the external validation of a model that gives probabilities."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from gxstats.core import checks, text
from gxstats.core.errors import InputError
from gxstats.core.notes import Note
from gxstats.core.types import Floats
from gxstats.design import size
from gxstats.design.size import SampleSize, SizeCurve, build_size_row, build_value_row

_Z = 1.96  # as published
_NAMES = {
    "oe": "observed/expected",
    "slope": "the calibration slope",
    "c_statistic": "the C statistic",
    "net_benefit": "standardised net benefit",
}


@dataclass(frozen=True)
class _Precision:
    """The full width of one interval as a function of n, and its inverse."""

    width: Callable[[Any], Any]
    size: Callable[[float], float]


@dataclass(frozen=True)
class _Predictor:
    """The distribution of the model's log odds, on a grid."""

    values: Floats
    weights: Floats
    description: str


def size_riley(
    *,
    prevalence: float,
    c_statistic: float,
    n: int | None = None,
    oe_width: float = 0.2,
    slope_width: float = 0.2,
    c_width: float = 0.1,
    net_benefit_width: float = 0.2,
    normal: tuple[float, float] | None = None,
    beta: tuple[float, float] | None = None,
    threshold: float | None = None,
    sensitivity: float | None = None,
    specificity: float | None = None,
) -> SampleSize:
    r"""Size the validation of a risk model for precise calibration, discrimination and benefit.

    Without ``n``, it is solved for; with it, the widths of the intervals are.

    Parameters
    ----------
    prevalence, c_statistic
        The expected share of patients with the outcome, and the expected AUC.
    n
        The number of patients.
    oe_width, slope_width, c_width, net_benefit_width
        The full widths to aim at for the 95% intervals of observed over expected events, the
        calibration slope, the C statistic and standardised net benefit.
    normal, beta
        The mean and SD of the model's log odds, or the two shapes of a beta distribution of its
        risks. By default the log odds are normal within each class, as ``c_statistic`` implies.
    threshold, sensitivity, specificity
        The risk at which patients are treated, which adds the criterion of net benefit, and the
        rates there. By default they follow from the distribution.

    Returns
    -------
    SampleSize
        Terms ``n``, ``n_cases``, ``n_controls``, and for each criterion its own size (``n_oe``,
        ``n_slope``, ``n_c_statistic``, ``n_net_benefit``) and its width at ``n`` (``width_oe``...).

    Notes
    -----
    The model is assumed to be well calibrated, and ``n`` is the largest of the criteria's sizes.
    :math:`\operatorname{Var}(\log O/E) = (1 - \phi)/(n\phi)`; the slope's variance is from the
    Fisher information, and the C statistic's is Newcombe's. R's ``pmvalsampsize`` simulates the
    information, which is integrated here.

    Examples
    --------
    >>> design = size_riley(prevalence=0.43, c_statistic=0.77, beta=(1.33, 1.75), oe_width=0.22)
    >>> design["n_oe"].estimate, design.n
    (423, 2135)
    """
    prevalence, c = checks.check_fraction("prevalence", prevalence), c_statistic
    if checks.check_fraction("c_statistic", c) <= 0.5:
        raise InputError(f"c_statistic must be above 0.5, which is chance, not {c!r}.")
    predictor = _build_predictor(prevalence, c, normal, beta)
    goals = {
        "oe": checks.check_positive("oe_width", oe_width),
        "slope": checks.check_positive("slope_width", slope_width),
        "c_statistic": checks.check_fraction("c_width", c_width),
        "net_benefit": checks.check_positive("net_benefit_width", net_benefit_width),
    }
    criteria = {
        "oe": _build_oe_precision(prevalence),
        "slope": _build_slope_precision(predictor),
        "c_statistic": _build_c_statistic_precision(prevalence, c),
    }
    if threshold is not None:
        threshold = checks.check_fraction("threshold", threshold)
        size.require_both_or_neither(sensitivity=sensitivity, specificity=specificity)
        rates = _resolve_rates(predictor, threshold, sensitivity, specificity)
        criteria["net_benefit"] = _build_net_benefit_precision(prevalence, threshold, *rates)
    elif (sensitivity, specificity) != (None, None):
        raise InputError("sensitivity and specificity need the threshold at which they hold.")

    needed = {name: criterion.size(goals[name]) for name, criterion in criteria.items()}
    exact = max(needed.values()) if n is None else size.check_patient_count("n", n, minimum=2)
    rows = size.build_cohort_rows(exact, prevalence)
    total = rows[0].estimate
    widths = {name: float(criterion.width(total)) for name, criterion in criteria.items()}
    rows += [build_size_row(f"n_{name}", value) for name, value in needed.items()]
    rows += [build_value_row(f"width_{name}", width) for name, width in widths.items()]
    totals = size.build_size_grid(total)
    names = {name: _NAMES[name].removeprefix("the ") for name in criteria}
    lines = {names[name]: each.width(totals) / goals[name] for name, each in criteria.items()}
    achieved = ", ".join(f"{width:.2g} for {_NAMES[name]}" for name, width in widths.items())
    threshold_clause = (
        "" if threshold is None else f" at a risk threshold of {text.format_percent(threshold)}"
    )
    return SampleSize(
        title="Sample size to validate a risk model",
        estimates=rows,
        notes=_check_assumptions(predictor, prevalence, c),
        sentence=(
            f"A cohort of {total:,} patients (about {rows[1].estimate:,} events) is expected to "
            f"give 95% intervals of width {achieved}{threshold_clause}, by Riley's criteria, "
            f"if the prevalence is {text.format_percent(prevalence)} and the model is well "
            f"calibrated, with a C statistic of {c:g} and {predictor.description}."
        ),
        solved_for="n" if n is None else "width",
        size_curve=SizeCurve("Width of the interval, relative to its goal", totals, lines, 1),
        labels={f"n_{name}": f"patients for {label}" for name, label in names.items()}
        | {f"width_{name}": f"width for {label}" for name, label in names.items()},
    )


def _build_predictor(prevalence: float, c: float, normal: Any, beta: Any) -> _Predictor:
    if normal is not None and beta is not None:
        raise InputError("Give the distribution as normal= or as beta=, not both.")
    if any(pair is not None and np.shape(pair) != (2,) for pair in (normal, beta)):
        raise InputError("normal= is a pair (mean, sd), and beta= is a pair (a, b).")
    steps = np.linspace(-15, 15, 30_001)
    if beta is not None:
        a, b = (checks.check_positive("Each shape of beta", shape) for shape in beta)
        sd = math.sqrt(special.polygamma(1, [a, b]).sum())
        values = special.digamma(a) - special.digamma(b) + sd * steps
        log_density = a * special.log_expit(values) + b * special.log_expit(-values)
        description = f"risks distributed as beta({a:g}, {b:g})"
    elif normal is not None:
        mean, sd = (
            checks.check_real("The mean", normal[0]),
            checks.check_positive("The SD", normal[1]),
        )
        if abs(mean) > 30:
            raise InputError(f"The mean of normal= is a log odds, and cannot be {mean:g}.")
        values, log_density = mean + sd * steps, -(steps**2) / 2
        description = f"normal log odds of mean {mean:g} and SD {sd:g}"
    else:
        sd = math.sqrt(2) * special.ndtri(c)
        values = special.logit(prevalence) - sd**2 / 2 + sd * steps
        # The controls' density, divided by the probability of being a control.
        log_density = -(steps**2) / 2 - special.log_expit(-values)
        description = "log odds that are normal within each class"
    return _Predictor(values, special.softmax(log_density), description)


def _build_wald_precision(unit_variance: float) -> _Precision:
    unit_width = 2 * _Z * math.sqrt(unit_variance)
    return _Precision(
        lambda n: unit_width / np.sqrt(n), lambda width: min(unit_width / width, 1e9) ** 2
    )


def _build_oe_precision(prevalence: float) -> _Precision:
    log = _build_wald_precision((1 - prevalence) / prevalence)
    return _Precision(
        lambda n: 2 * np.sinh(np.minimum(log.width(n) / 2, 700)),
        lambda width: log.size(2 * math.asinh(width / 2)),
    )


def _build_slope_precision(predictor: _Predictor) -> _Precision:
    x = predictor.values
    weights = predictor.weights * special.expit(x) * special.expit(-x)
    information = float(weights @ (x - np.average(x, weights=weights)) ** 2)
    return _build_wald_precision(1 / information if information else math.inf)


def _build_c_statistic_precision(prevalence: float, c: float) -> _Precision:
    scale = (2 * _Z) ** 2 * c * (1 - c) / (prevalence * (1 - prevalence))
    shape = (1 - c) / (2 - c) + c / (1 + c)
    return _Precision(
        lambda n: np.sqrt(scale * (1 + (n / 2 - 1) * shape)) / n,
        lambda width: size.solve_quadratic_size(width**2 / scale, shape / 2, 1 - shape),
    )


def _resolve_rates(
    predictor: _Predictor, threshold: float, sensitivity: float | None, specificity: float | None
) -> tuple[float, float]:
    if sensitivity is not None and specificity is not None:
        return (
            checks.check_fraction("sensitivity", sensitivity, inclusive=True),
            checks.check_fraction("specificity", specificity, inclusive=True),
        )
    risk = special.expit(predictor.values)
    return (
        float(np.average(risk >= threshold, weights=predictor.weights * risk)),
        float(np.average(risk < threshold, weights=predictor.weights * (1 - risk))),
    )


def _build_net_benefit_precision(
    p: float, threshold: float, sensitivity: float, specificity: float
) -> _Precision:
    weight, fpf = (1 - p) / p * threshold / (1 - threshold), 1 - specificity
    from_controls = specificity * fpf / (1 - p) + fpf**2 / (p * (1 - p))
    return _build_wald_precision(sensitivity * (1 - sensitivity) / p + weight**2 * from_controls)


def _check_assumptions(predictor: _Predictor, prevalence: float, c: float) -> tuple[Note, ...]:
    """The distribution of a calibrated model's risks fixes the prevalence and the C statistic."""
    cases, controls = (predictor.weights * special.expit(s * predictor.values) for s in (1, -1))
    mean = float(cases.sum())
    area = float(cases @ (controls.cumsum() - controls / 2) / (mean * controls.sum()))
    if abs(special.logit(mean) - special.logit(prevalence)) >= 0.2:
        mean_risk = size.format_percent(mean)
        mismatch = f"a mean of {mean_risk}, but the prevalence is {text.format_percent(prevalence)}"
    elif abs(area - c) >= 0.05:
        mismatch = f"a C statistic of {area:.2f}, but c_statistic is {c:g}"
    else:
        return ()
    message = (
        f"The distribution of risks has {mismatch}. A calibrated model has them equal: check both."
    )
    return (Note("assumptions_disagree", message),)
