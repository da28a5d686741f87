"""The result type of the sample-size calculations, and their shared checks and table rows."""

import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from gxstats.core import checks, text
from gxstats.core.errors import InputError
from gxstats.core.result import Estimate, Result
from gxstats.core.types import Floats
from gxstats.plots.sizes import plot_size_curves

MAX_PATIENTS = 10**9

_LABELS = {
    "n": "patients",
    "n_cases": "cases",
    "n_controls": "controls",
    "n_first": "patients, first size with that power",
    "half_width": "half-width of the interval",
    "std_error": "standard error",
    "min_sensitivity": "sensitivity to exceed",
    "min_specificity": "specificity to exceed",
}


@dataclass(frozen=True)
class SizeCurve:
    """Power or precision against the number of patients. ``goal`` is the level aimed at."""

    quantity: str
    n: Floats
    lines: Mapping[str, Floats]
    goal: float


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class SampleSize(Result):
    """A study's size and what it achieves.

    Sizes are rounded up; the column ``unrounded`` of :meth:`tidy` has a formula's own value.

    Attributes
    ----------
    sentence
        The calculation in words, for a protocol.
    solved_for
        The quantity that was left out.
    """

    sentence: str
    solved_for: str
    size_curve: SizeCurve
    labels: Mapping[str, str] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        object.__setattr__(self, "details", (self.sentence,))
        super().__post_init__()

    @property
    def n(self) -> float:
        """The total number of patients."""
        return self["n"].estimate

    @property
    def n_cases(self) -> float:
        """The number with the condition; in a cohort, the expected number."""
        return self["n_cases"].estimate

    @property
    def n_controls(self) -> float:
        """The number without the condition; in a cohort, the expected number."""
        return self["n_controls"].estimate

    def format_row_label(self, estimate: Estimate) -> str:
        return {**_LABELS, **self.labels}.get(estimate.term) or super().format_row_label(estimate)

    def curve(self) -> pd.DataFrame:
        """The numbers behind :meth:`plot`."""
        return pd.DataFrame({"n": self.size_curve.n, **self.size_curve.lines})

    def plot(self, ax: Axes | None = None) -> Axes:
        """Power or precision against the number of patients, with this design marked."""
        curve = self.size_curve
        return plot_size_curves(ax, curve.n, curve.lines, curve.quantity, curve.goal, self.n)


def find_unknown(**quantities: Any) -> str:
    """Return the name of the single quantity that is None, which is to be solved for."""
    missing = [name for name, value in quantities.items() if value is None]
    if len(missing) != 1:
        problem = f"{' and '.join(missing)} are missing" if missing else "all were given"
        raise InputError(
            f"Leave out exactly one of {', '.join(quantities)}, and it is solved for: {problem}."
        )
    return missing[0]


def require_both_or_neither(**pair: Any) -> None:
    if sum(value is None for value in pair.values()) == 1:
        raise InputError(f"{' and '.join(pair)} go together: give both or neither.")


def check_patient_count(
    name: str, value: float | None, *, minimum: int = 1, maximum: int = MAX_PATIENTS
) -> int:
    return checks.check_integer(name, value, minimum=minimum, maximum=maximum)  # type: ignore[arg-type]


def round_up(size: float) -> int:
    """Round ``size`` up to an integer, ignoring floating-point error."""
    if not size <= MAX_PATIENTS:
        raise InputError(
            f"That would take more than {MAX_PATIENTS:,} patients. Aim at a larger difference, or "
            "at less power or precision."
        )
    return math.ceil(size * (1 - 1e-12))


def build_size_row(term: str, size: float, method: str = "") -> Estimate:
    estimate = math.nan if math.isnan(size) else round_up(size)
    return Estimate(term, estimate, method=method, extra={"unrounded": float(size)})


def build_value_row(term: str, value: float, method: str = "") -> Estimate:
    return Estimate(term, float(value), method=method, extra={"unrounded": math.nan})


def build_case_control_rows(cases: float, controls: float) -> list[Estimate]:
    """Build the size rows of a case-control study, with a fixed number per class."""
    rows = [build_size_row("n_cases", cases), build_size_row("n_controls", controls)]
    total = build_size_row("n", sum(row.estimate for row in rows))
    return [total.with_extra(unrounded=float(cases + controls)), *rows]


def build_cohort_rows(n: float, prevalence: float) -> list[Estimate]:
    """Build the size rows of a cohort study, with the expected number per class."""
    total = build_size_row("n", n)
    cases = round(total.estimate * prevalence)
    expected = {"n_cases": cases, "n_controls": total.estimate - cases}
    return [total, *(build_size_row(term, size, "expected") for term, size in expected.items())]


def describe_classes(rows: list[Estimate]) -> str:
    """``40 cases and 80 controls``, from the size rows of a design."""
    sizes = zip(rows[1:3], ("case", "control"), strict=True)
    return " and ".join(
        text.format_count(int(row.estimate), noun) for row, noun in sizes if row.estimate
    )


def format_percent(value: float) -> str:
    """Format a power or a rate as a percentage that never rounds up to 100%."""
    if 0.9995 <= value < 1:
        return f"{math.floor(value * 10_000) / 100:g}%"
    return f"{100 * value:.3g}%"


def build_size_grid(n: float, minimum: float = 2) -> Floats:
    """Return integer sizes from ``n / 5`` to ``2 * n``, for a plot."""
    return np.unique(
        np.append(np.linspace(max(n / 5, minimum), 2 * max(n, minimum), 80), n).round()
    )


def check_alpha(alpha: float) -> float:
    if checks.check_fraction("alpha", alpha) >= 0.5:
        raise InputError(f"alpha is an error rate, such as 0.025 or 0.05, and not {alpha!r}.")
    return float(alpha)


def resolve_cases_and_ratio(
    n_cases: int | None, n_controls: int | None, controls_per_case: float | None
) -> tuple[int | None, float]:
    """Return the number of cases, if known, and the controls per case (default 1)."""
    cases = None if n_cases is None else check_patient_count("n_cases", n_cases)
    if n_controls is None:
        ratio = 1.0 if controls_per_case is None else controls_per_case
        return cases, checks.check_positive("controls_per_case", ratio)
    if cases is None or controls_per_case is not None:
        raise InputError("n_controls goes with n_cases, in place of controls_per_case.")
    return cases, check_patient_count("n_controls", n_controls) / cases


def solve_quadratic_size(target_variance: float, slope: float, constant: float) -> float:
    """Solve ``(constant + slope * n) / n**2 == target_variance`` for n."""
    if target_variance == 0:
        return math.inf
    return (slope + math.sqrt(slope**2 + 4 * target_variance * constant)) / (2 * target_variance)
