"""The size of a validation study that must meet acceptance criteria."""

import bisect
import dataclasses
import math
from dataclasses import dataclass

import numpy as np

from gxstats.core import checks, text
from gxstats.core.errors import InputError
from gxstats.core.notes import Note
from gxstats.core.result import Estimate
from gxstats.core.types import Floats, Ints
from gxstats.design import size
from gxstats.design.exact_power import (
    Criterion,
    average_over_binomial_split,
    compute_count_bounds,
    find_first_and_stable_index,
)
from gxstats.design.size import (
    SampleSize,
    SizeCurve,
    build_size_row,
    build_value_row,
    format_percent,
)
from gxstats.stats.intervals import METHODS

MAX_PATIENTS = 500_000
MAX_PER_CRITERION = 50_000
MEASURES = ("sensitivity", "specificity")

_GRID_STEPS = 10_000  # a rate or a goal is solved for to four decimals
_MAX_PLOTTED_POINTS = 2000


@dataclass(frozen=True)
class ValidationDesign:
    """A design at any size. Its size is counted in units: patients in a cohort; otherwise cases,
    or controls if specificity alone is judged."""

    rates: dict[str, float]
    alpha: float
    method: str
    prevalence: float | None = None
    controls_per_case: float = 1.0
    no_call_rate: float = 0.0
    no_calls: str = "errors"

    @property
    def measures(self) -> list[str]:
        return [measure for measure in MEASURES if measure in self.rates]

    def build_criterion(self, measure: str) -> Criterion:
        call_rate = 1 - self.no_call_rate if self.no_calls == "errors" else 1
        rate, goal = self.rates[measure] * call_rate, self.rates[f"min_{measure}"]
        return Criterion(rate, goal, self.alpha, self.method)

    def compute_class_sizes(self, units: Ints) -> dict[str, Ints]:
        if len(self.measures) == 1:
            return {measure: units * (measure in self.rates) for measure in MEASURES}
        controls = np.ceil(units * self.controls_per_case * (1 - 1e-12)).astype(int)
        return {"sensitivity": units, "specificity": controls}

    def count_patients(self, units: Ints) -> Ints:
        return (
            units
            if self.prevalence
            else np.sum(list(self.compute_class_sizes(units).values()), axis=0)
        )

    def compute_power_curves(
        self, min_size: int, max_size: int, *, per_criterion: bool = False
    ) -> dict[str, Floats]:
        """Return power by number of units, for ``"all"`` criteria and optionally for each.

        Only the entries from ``min_size`` to ``max_size`` units are computed.
        """
        if self.prevalence is None:
            sizes = self.compute_class_sizes(np.arange(max_size + 1))
            single_powers = {
                m: self._compute_power_by_class_size(m, sizes[m][min_size], sizes[m][max_size])[
                    sizes[m]
                ]
                for m in self.measures
            }
            return {"all": np.prod(list(single_powers.values()), axis=0), **single_powers}
        always_passes, cases, controls = np.ones((3, max_size + 1))
        shares = self.prevalence, 1 - self.prevalence
        for measure, power, class_fraction in zip(MEASURES, (cases, controls), shares, strict=True):
            if measure in self.rates:
                low, high = compute_count_bounds(min_size, max_size, class_fraction)
                power[: high + 1] = self._compute_power_by_class_size(measure, low, high)
        pairs = {"all": (cases, controls)}
        if per_criterion:
            pairs |= {
                "sensitivity": (cases, always_passes),
                "specificity": (always_passes, controls),
            }
        return {
            name: average_over_binomial_split(*pair, self.prevalence, min_size)
            for name, pair in pairs.items()
        }

    def compute_power(self, units: int) -> float:
        return float(self.compute_power_curves(units, units)["all"][units])

    def solve_units(self, power: float) -> tuple[int, int]:
        """Return the first size with ``power``, and the first that keeps it up to twice itself."""
        max_size = 32 + 2 * math.ceil(self._estimate_units(power))
        while True:
            first, stable = find_first_and_stable_index(
                self.compute_power_curves(0, max_size)["all"], power
            )
            if 2 * stable <= max_size:
                return first, stable
            _reject_excessive_size(self.count_patients(np.array(stable)) > MAX_PATIENTS)
            max_size = 2 * stable + max_size // 8

    def _estimate_units(self, power: float) -> float:
        call_rate = 1 - self.no_call_rate if self.no_calls == "excluded" else 1
        per_unit = (1, self.controls_per_case if len(self.measures) == 2 else 1)
        shares = (self.prevalence, 1 - self.prevalence) if self.prevalence else per_unit
        units = 0.0
        for measure in self.measures:
            criterion = self.build_criterion(measure)
            if criterion.rate <= criterion.goal:
                errors = " with no-calls as errors" if criterion.rate < self.rates[measure] else ""
                raise InputError(
                    f"No study can show {measure} above {criterion.goal:g} if it is "
                    f"{criterion.rate:.4g}{errors}. Lower min_{measure}."
                )
            needed = criterion.estimate_size(max(power, 0.5)) + 1 / (1 - criterion.goal)
            _reject_excessive_size(needed > MAX_PER_CRITERION)
            units = max(units, needed / call_rate / shares[MEASURES.index(measure)])
        _reject_excessive_size(
            units > MAX_PATIENTS or self.count_patients(np.array(int(units))) > MAX_PATIENTS
        )
        return units

    def _compute_power_by_class_size(self, measure: str, min_size: int, max_size: int) -> Floats:
        call_rate = 1 - self.no_call_rate if self.no_calls == "excluded" else 1
        low = min_size if call_rate == 1 else compute_count_bounds(min_size, max_size, call_rate)[0]
        power = np.append(
            np.zeros(low), self.build_criterion(measure).compute_power(np.arange(low, max_size + 1))
        )
        return (
            power
            if call_rate == 1
            else average_over_binomial_split(power, np.ones(max_size + 1), call_rate, min_size)
        )


def size_validation(
    *,
    sensitivity: float | None = None,
    specificity: float | None = None,
    min_sensitivity: float | None = None,
    min_specificity: float | None = None,
    power: float | None = None,
    n: int | None = None,
    n_cases: int | None = None,
    n_controls: int | None = None,
    prevalence: float | None = None,
    controls_per_case: float | None = None,
    no_call_rate: float = 0,
    no_calls: str = "errors",
    alpha: float = 0.025,
    method: str = "clopper_pearson",
) -> SampleSize:
    r"""Size a validation study by the exact probability that it meets its criteria.

    Leave out the size, the power, or one rate or goal, and it is solved for. Leave out both the
    rate and the goal of a measure to judge the other alone.

    Parameters
    ----------
    sensitivity, specificity
        The true rates that you expect, among samples that get a call.
    min_sensitivity, min_specificity
        The goals, which the lower confidence limits must exceed.
    power
        The probability of meeting all the criteria.
    n, prevalence
        For a cohort, whose number of cases is random: its size, and the share with the condition.
    n_cases, n_controls, controls_per_case
        Without ``prevalence``, each class is recruited to a fixed number; one to one by default.
    no_call_rate
        The share of samples with no call, the same in both classes.
    no_calls : {"errors", "excluded"}
        How the plan counts them.
    alpha
        The one-sided level of each criterion: 0.025 is the lower end of a 95% interval.
    method
        The plan's interval, as for :func:`proportion`.

    Returns
    -------
    SampleSize
        Terms ``n``, ``n_cases``, ``n_controls``, ``n_first``, ``power``, ``power_sensitivity``,
        ``power_specificity``, and the rates and goals.

    Notes
    -----
    Power is :math:`\sum_m \Pr(m \text{ cases})\, a(m)\, b(n - m)`, where :math:`a` and :math:`b`
    are binomial tails from the minimum passing counts. It is saw-toothed in n: one more patient can
    lower it. ``n`` is the size from which it stays at or above ``power`` (checked up to twice that
    size), and ``n_first`` the smallest that reaches it.

    Examples
    --------
    >>> design = size_validation(sensitivity=0.9, min_sensitivity=0.75, power=0.8)
    >>> design["n_first"].estimate, design.n
    (54, 59)
    """
    arguments = {
        "sensitivity": sensitivity,
        "min_sensitivity": min_sensitivity,
        "specificity": specificity,
        "min_specificity": min_specificity,
    }
    rates = {
        name: None if value is None else checks.check_fraction(name, value)
        for measure in MEASURES
        if (arguments[measure], arguments[f"min_{measure}"]) != (None, None)
        for name, value in arguments.items()
        if name.endswith(measure)
    }
    if not rates:
        raise InputError(
            "Give sensitivity with min_sensitivity, specificity with min_specificity, or both."
        )
    study = ValidationDesign(
        rates,  # type: ignore[arg-type]
        size.check_alpha(alpha),
        checks.check_choice("method", method, METHODS),
        None if prevalence is None else checks.check_fraction("prevalence", prevalence),
        no_call_rate=0.0
        if no_call_rate == 0
        else checks.check_fraction("no_call_rate", no_call_rate),
        no_calls=checks.check_choice("no_calls", no_calls, ("errors", "excluded")),
    )
    study, units = _resolve_recruitment(study, n, n_cases, n_controls, controls_per_case)
    unknown = size.find_unknown(n=units, power=power, **rates)
    target_power = math.nan if power is None else checks.check_fraction("power", power)
    first = None
    if units is None:
        first, units = study.solve_units(target_power)
    elif unknown in rates:
        study = _solve_rate(study, unknown, units, target_power)
    return _build_result(study, units, first, target_power, unknown)


def _resolve_recruitment(
    study: ValidationDesign,
    n: int | None,
    n_cases: int | None,
    n_controls: int | None,
    ratio: float | None,
) -> tuple[ValidationDesign, int | None]:
    """Return ``study`` with its controls per case, and its size in units if one was given."""
    by_class = {"n_cases": n_cases, "n_controls": n_controls}
    counts = {
        k: size.check_patient_count(k, v, maximum=MAX_PATIENTS)
        for k, v in by_class.items()
        if v is not None
    }
    total = None if n is None else size.check_patient_count("n", n, maximum=MAX_PATIENTS)
    if study.prevalence:
        if counts or ratio is not None:
            raise InputError(
                "With prevalence the number of cases is random: give n, not n_cases, n_controls "
                "or controls_per_case."
            )
        return study, total
    if total is not None and (counts or len(study.measures) == 2):
        raise InputError("Give n with prevalence, for a cohort; or else n_cases and n_controls.")
    if len(study.measures) == 1:
        needed = dict(zip(MEASURES, by_class, strict=True))[study.measures[0]]
        if ratio is not None or counts.keys() - {needed}:
            raise InputError(f"With a goal for {study.measures[0]} alone, only {needed} matters.")
        return study, counts.get(needed, total)
    cases, ratio = size.resolve_cases_and_ratio(n_cases, n_controls, ratio)
    _reject_excessive_size((cases or 1) * ratio > MAX_PATIENTS)
    return dataclasses.replace(study, controls_per_case=ratio), cases


def _solve_rate(study: ValidationDesign, name: str, units: int, power: float) -> ValidationDesign:
    """Solve for the minimum true rate, or the maximum goal, at which the study has ``power``."""
    steps = range(_GRID_STEPS - 1, 0, -1) if name.startswith("min_") else range(1, _GRID_STEPS)

    def replace_rate(step: int) -> ValidationDesign:
        return dataclasses.replace(study, rates=study.rates | {name: step / _GRID_STEPS})

    index = bisect.bisect_left(
        steps, True, key=lambda s: replace_rate(s).compute_power(units) >= power
    )
    if index == len(steps):
        best = replace_rate(steps[-1]).compute_power(units)
        raise InputError(
            f"No value of {name} gives a study of this size {format_percent(power)} power: "
            f"the maximum is {format_percent(best)}. Add patients, or relax a goal."
        )
    return replace_rate(steps[index])


def _build_result(
    study: ValidationDesign, units: int, first: int | None, target_power: float, unknown: str
) -> SampleSize:
    max_size = units + min(max(units, 8), 100_000)
    powers, totals = (
        study.compute_power_curves(0, max_size, per_criterion=True),
        study.count_patients(np.arange(max_size + 1)),
    )
    if study.prevalence:
        rows = size.build_cohort_rows(units, study.prevalence)
    else:
        rows = size.build_case_control_rows(
            *(int(n) for n in study.compute_class_sizes(np.array(units)).values())
        )
    if first is not None:
        rows.append(build_size_row("n_first", totals[first]))
    power, both = float(powers["all"][units]), len(study.measures) == 2
    rows.append(build_value_row("power", power, "exact"))
    rows += [build_value_row(f"power_{m}", powers[m][units], "exact") for m in study.measures]
    rows += [build_value_row(name, value) for name, value in study.rates.items()]

    notes: tuple[Note, ...] = ()
    if first is not None and first < units:
        message = (
            f"Power is saw-toothed: it first reaches {format_percent(target_power)} "
            f"with {totals[first]:,} patients, "
            f"falls to {format_percent(powers['all'][first:units].min())} after that, "
            f"and stays from {totals[units]:,}."
        )
        notes = (Note("saw_toothed_power", message),)
    plotted = np.unique(
        np.append(np.arange(1, max_size + 1, 1 + max_size // _MAX_PLOTTED_POINTS), units)
    )
    names = (
        {"all": "both criteria", **{m: f"{m} alone" for m in MEASURES}}
        if both
        else {"all": "power"}
    )
    lines = {label: powers[name][plotted] for name, label in names.items()}
    return SampleSize(
        title="Sample size to meet acceptance criteria",
        estimates=rows,
        notes=notes,
        sentence=_format_sentence(study, rows, power),
        solved_for=unknown,
        size_curve=SizeCurve(
            "Power", totals[plotted], lines, power if math.isnan(target_power) else target_power
        ),
        labels={f"power_{m}": f"power for {m} alone" for m in MEASURES}
        | {m: f"true {m}" for m in MEASURES},
    )


def _format_sentence(study: ValidationDesign, rows: list[Estimate], power: float) -> str:
    patients = f"A study of {size.describe_classes(rows)}"
    if study.prevalence:
        patients = (
            f"A cohort of {text.format_count(int(rows[0].estimate), 'patient')} at a prevalence of "
            f"{text.format_percent(study.prevalence)} (about {size.describe_classes(rows)})"
        )
    goals = " and ".join(f"{m} above {study.rates[f'min_{m}']:g}" for m in study.measures)
    truths = " and ".join(f"{m} is {study.rates[m]:g}" for m in study.measures)
    no_calls = ""
    if study.no_call_rate:
        handling = "count as errors" if study.no_calls == "errors" else "are left out"
        no_calls = (
            f", and {text.format_percent(study.no_call_rate)} of samples get no call and {handling}"
        )
    limits = "limits, each" if len(study.measures) == 2 else "limit,"
    return (
        f"{patients} has {format_percent(power)} power to show {goals} "
        f"({METHODS[study.method]} {limits} "
        f"one-sided at {study.alpha:.3g}), if the true {truths}{no_calls}."
    )


def _reject_excessive_size(too_large: object) -> None:
    if too_large:
        raise InputError(
            f"That would take more than {MAX_PATIENTS:,} patients, or {MAX_PER_CRITERION:,} for "
            "one criterion, the limits of the exact calculation. Set the goals further below the "
            "true rates, or use size_joint(), which is approximate."
        )
