"""Power and sample size for tests of one AUC, and of the difference between two."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from gxstats.core import checks, text
from gxstats.core.errors import InputError
from gxstats.core.notes import Note
from gxstats.core.result import Estimate, Result
from gxstats.design import size
from gxstats.design.size import SampleSize, SizeCurve, build_value_row, format_percent
from gxstats.stats.intervals import bisect_boundary
lazy from gxstats.performance.comparison.dispatch import compare
lazy from gxstats.performance.roc.result import Roc

_SIDES = {"two.sided": 2, "greater": 1}

# At an AUC of 0.5 Obuchowski's function gives 0.0792 (1 + 1/k), where the truth is (1 + 1/k) / 12.
_VARIANCE_FACTORS = {"corrected": 1 / 12 / 0.0792, "obuchowski": 1.0}


@dataclass(frozen=True)
class _ZTest:
    """An AUC difference, and its null and alternative variances times the number of cases."""

    difference: float
    null_variance: float
    variance: float

    def compute_power(self, cases: Any, z: float) -> Any:
        numerator = np.sqrt(cases) * self.difference - z * math.sqrt(self.null_variance)
        return special.ndtr(numerator / math.sqrt(self.variance))

    def solve_cases(self, power: float, z: float) -> float:
        numerator = z * math.sqrt(self.null_variance) + special.ndtri(power) * math.sqrt(
            self.variance
        )
        return max(float(max(numerator, 0) / self.difference) ** 2, 1.0)


@dataclass(frozen=True)
class _SolvedDesign:
    """A test with its size, power and level, once the missing one has been solved for."""

    unknown: str
    auc: float
    rows: list[Estimate]
    description: str
    curve: SizeCurve
    notes: tuple[Note, ...]


def size_auc(
    *,
    auc: float | None = None,
    power: float | None = None,
    n_cases: int | None = None,
    n_controls: int | None = None,
    controls_per_case: float | None = None,
    null_auc: float = 0.5,
    alpha: float = 0.05,
    alternative: str = "two.sided",
    method: str = "corrected",
) -> SampleSize:
    r"""Power and sample size to show that an AUC is better than chance, or than a goal.

    Leave out ``auc``, ``power`` or ``n_cases``, and it is solved for.

    Parameters
    ----------
    auc
        The true area.
    power
        The probability of a significant result.
    n_cases, n_controls, controls_per_case
        The sizes of the classes, or their ratio; one to one by default.
    null_auc
        The AUC under the null hypothesis.
    alpha, alternative : float, {"two.sided", "greater"}
        The level of the test, and its sides.
    method : {"corrected", "obuchowski"}
        The variance; see the notes.

    Returns
    -------
    SampleSize
        Terms ``n``, ``n_cases``, ``n_controls``, ``power`` and ``auc``.

    Notes
    -----
    The number of cases is :math:`(z_\alpha \sqrt{V_0} + z_\beta \sqrt{V_1})^2 / (A_1 - A_0)^2`.
    With :math:`k` controls per case and :math:`a = 1.414\,\Phi^{-1}(A)`, Obuchowski's variance is
    :math:`V = 0.0099\, e^{-a^2/2} (5a^2 + 8 + (a^2 + 8)/k)`. ``method="obuchowski"`` uses it as it
    is, like R's ``pROC::power.roc.test``. At an AUC of 0.5 that is 5% below the exact variance of
    the Mann-Whitney statistic, which overstates the power, so the default is raised by those 5%.

    Examples
    --------
    >>> size_auc(auc=0.73, power=0.95).n_cases
    39
    >>> size_auc(auc=0.73, power=0.95, method="obuchowski").n_cases
    37
    """
    null_auc, method = (
        _check_auc("null_auc", null_auc),
        checks.check_choice("method", method, _VARIANCE_FACTORS),
    )
    cases, ratio = size.resolve_cases_and_ratio(n_cases, n_controls, controls_per_case)

    def build_test(area: float) -> _ZTest:
        return _ZTest(
            area - null_auc,
            *(_compute_obuchowski_variance(a, ratio, method) for a in (null_auc, area)),
        )

    if auc is not None and _check_auc("auc", auc) <= null_auc:
        raise InputError(f"No study can show an AUC above {null_auc:g} if it is {auc:g}.")
    design = _solve(build_test, auc, null_auc, cases, ratio, power, alpha, alternative)
    sentence = (
        f"{design.description} to show an AUC above {null_auc:g}, "
        f"if the true AUC is {design.auc:.4g} "
        f"(Obuchowski's variance{', raised by 5%' if method == 'corrected' else ''})."
    )
    return _build_result("Sample size for a test of an AUC", design, sentence, [])


def size_two_aucs(
    *,
    auc: float | None = None,
    reference_auc: float | None = None,
    correlation: float = 0,
    pilot: tuple[Result, Result] | None = None,
    power: float | None = None,
    n_cases: int | None = None,
    n_controls: int | None = None,
    controls_per_case: float | None = None,
    alpha: float = 0.05,
    alternative: str = "two.sided",
) -> SampleSize:
    r"""Power and sample size to show that two tests of the same patients differ in AUC.

    Leave out ``auc``, ``power`` or ``n_cases``, and it is solved for.

    Parameters
    ----------
    auc, reference_auc
        The true areas of the new test and of the one it is compared with.
    correlation
        The correlation of the two estimated areas, which is a little lower than that of the
        scores within a class. The default, 0, needs the most patients; it also gives the size of
        each arm of an unpaired study.
    pilot
        In place of those three: two :func:`roc` results on the same patients, the reference first.
        The pilot's ratio of controls to cases is kept.
    power, n_cases, n_controls, controls_per_case, alpha, alternative
        As for :func:`size_auc`.

    Returns
    -------
    SampleSize
        Terms ``n``, ``n_cases``, ``n_controls``, ``power``, ``auc`` and ``reference_auc``.

    Notes
    -----
    The formula is that of :func:`size_auc`, with :math:`V_1 = v_1 + v_2 - 2c` and
    :math:`V_0 = 2 v_1 - 2c`, where the variances and covariance are that function's, or DeLong's
    from the pilot. The latter is R's ``pROC::power.roc.test``, except that :math:`V_0` is never
    taken below :math:`V_1`, which DeLong's test itself uses: that would overstate the power.

    Examples
    --------
    >>> size_two_aucs(auc=0.85, reference_auc=0.75, correlation=0.5, power=0.8).n_cases
    107
    """
    if pilot is not None:
        if (auc, reference_auc, n_controls, controls_per_case) != (None,) * 4 or correlation:
            raise InputError(
                "The pilot gives the areas, their correlation and the ratio of controls to cases: "
                "with it, give only power or n_cases."
            )
        return _solve_from_pilot(pilot, n_cases, power, alpha, alternative)
    if reference_auc is None:
        raise InputError("Give reference_auc, the AUC of the comparator test, or else pilot=.")
    reference = _check_auc("reference_auc", reference_auc)
    correlation = 0.0 if correlation == 0 else checks.check_fraction("correlation", correlation)
    cases, ratio = size.resolve_cases_and_ratio(n_cases, n_controls, controls_per_case)

    def build_test(area: float) -> _ZTest:
        old, new = (
            _compute_obuchowski_variance(reference, ratio),
            _compute_obuchowski_variance(area, ratio),
        )
        variance = old + new - 2 * correlation * math.sqrt(old * new)
        return _ZTest(abs(area - reference), max(2 * old * (1 - correlation), variance), variance)

    if auc is not None:
        _require_difference(_check_auc("auc", auc), reference, alternative)
    design = _solve(build_test, auc, reference, cases, ratio, power, alpha, alternative)
    return _build_two_auc_result(
        design, reference, f"whose estimates have a correlation of {correlation:g}"
    )


def _solve_from_pilot(
    pilot: Any, n_cases: int | None, power: float | None, alpha: float, alternative: str
) -> SampleSize:
    if not (isinstance(pilot, tuple | list) and [type(curve) for curve in pilot] == [Roc, Roc]):
        raise InputError("pilot must be two results of roc() on the same patients.")
    compared = compare(pilot[0], pilot[1], paired=True, method="delong")
    old, new = compared.estimates[:2]
    difference = compared["auc_difference"]
    patients = compared.curves[0].samples  # type: ignore[attr-defined]
    cases, controls = patients.n_positive, patients.n_negative
    _require_difference(new.estimate, old.estimate, alternative)
    variance = cases * difference.std_error**2
    if not variance > 0:
        raise InputError(
            "The pilot is too small to estimate the variance of the difference. State the AUCs."
        )
    null_variance = variance + max(cases * (old.std_error**2 - new.std_error**2), 0)
    test = _ZTest(abs(difference.estimate), null_variance, variance)
    planned_cases = None if n_cases is None else size.check_patient_count("n_cases", n_cases)
    design = _solve(
        lambda _: test, new.estimate, 0, planned_cases, controls / cases, power, alpha, alternative
    )
    message = (
        "The pilot's difference is itself uncertain "
        f"({text.format_percent(difference.conf_level)} CI "
        f"{text.format_number(-difference.conf_high, 3)} to "
        f"{text.format_number(-difference.conf_low, 3)}), and halving it would need four times "
        "the patients. Prefer the least difference that would matter."
    )
    notes = (*compared.notes, Note("pilot_uncertain", message))
    basis = f"which vary as in a pilot of {cases:,} cases and {controls:,} controls"
    return _build_two_auc_result(design, old.estimate, basis, notes)


def _check_auc(name: str, value: float) -> float:
    if checks.check_fraction(name, value) < 0.5:
        raise InputError(f"{name} must be 0.5, which is chance, or more; not {value!r}.")
    return float(value)


def _require_difference(auc: float, reference: float, alternative: str) -> None:
    if auc == reference or (alternative == "greater" and auc < reference):
        raise InputError(f"No study can show that an AUC of {auc:.4g} exceeds {reference:.4g}.")


def _compute_obuchowski_variance(
    auc: float, controls_per_case: float, method: str = "corrected"
) -> float:
    square = (1.414 * special.ndtri(auc)) ** 2  # the rounded constants are part of the method
    variance_term = 5 * square + 8 + (square + 8) / controls_per_case
    return _VARIANCE_FACTORS[method] * 0.0099 * math.exp(-square / 2) * variance_term


def _solve(
    build_test: Callable[[float], _ZTest],
    auc: float | None,
    min_auc: float,
    cases: float | None,
    ratio: float,
    power: float | None,
    alpha: float,
    alternative: str,
) -> _SolvedDesign:
    sides = _SIDES[checks.check_choice("alternative", alternative, _SIDES)]
    z = -special.ndtri(size.check_alpha(alpha) / sides)
    unknown = size.find_unknown(auc=auc, n_cases=cases, power=power)
    target_power = math.nan if power is None else checks.check_fraction("power", power)
    if target_power <= alpha:
        raise InputError(f"power must be above alpha, {alpha:g}, which chance alone would give.")
    if auc is None:
        auc = bisect_boundary(
            lambda area: build_test(area).compute_power(cases, z) < target_power, min_auc, 1.0
        )
        if auc > 0.999:
            raise InputError(f"No AUC gives so few patients {format_percent(target_power)} power.")
    if cases is None:
        cases = build_test(auc).solve_cases(target_power, z)
    rows = size.build_case_control_rows(cases, cases * ratio)
    achieved = float(
        build_test(auc).compute_power(min(rows[1].estimate, rows[2].estimate / ratio), z)
    )
    totals = size.build_size_grid(rows[0].estimate)
    lines = {"power": build_test(auc).compute_power(totals / (1 + ratio), z)}
    description = (
        f"With a {'two' if sides == 2 else 'one'}-sided test at level {alpha:g}, a study of "
        f"{size.describe_classes(rows)} has {format_percent(achieved)} power"
    )
    notes: tuple[Note, ...] = ()
    if min(rows[1].estimate, rows[2].estimate) < 20:
        message = "With fewer than 20 patients in a class, this large-sample formula is rough."
        notes = (Note("approximation_falls_short", message),)
    rows += [
        build_value_row("power", achieved, "normal approximation"),
        build_value_row("auc", auc),
    ]
    curve = SizeCurve("Power", totals, lines, achieved if power is None else target_power)
    return _SolvedDesign(
        "n" if unknown == "n_cases" else unknown, auc, rows, description, curve, notes
    )


def _build_two_auc_result(
    design: _SolvedDesign, reference: float, basis: str, notes: tuple[Note, ...] = ()
) -> SampleSize:
    sentence = (
        f"{design.description} to tell an AUC of {design.auc:.4g} from one of {reference:.4g}, "
        f"for two tests of the same patients {basis}."
    )
    rows = [build_value_row("reference_auc", reference)]
    return _build_result("Sample size to compare two AUCs", design, sentence, rows, notes)


def _build_result(
    title: str,
    design: _SolvedDesign,
    sentence: str,
    rows: list[Estimate],
    notes: tuple[Note, ...] = (),
) -> SampleSize:
    return SampleSize(
        title=title,
        estimates=design.rows + rows,
        notes=design.notes + notes,
        sentence=sentence,
        solved_for=design.unknown,
        size_curve=design.curve,
    )
