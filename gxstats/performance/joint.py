"""Joint confidence regions for two independent proportions."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from gxstats.core import checks, text
from gxstats.core.errors import InputError
from gxstats.core.notes import Note, deduplicate_notes
from gxstats.core.result import Estimate, Result
from gxstats.core.types import Floats
from gxstats.performance.confusion_counts import PROPORTION_CELLS, ConfusionData
from gxstats.performance.estimate_rows import build_interval_row, build_undefined_notes
from gxstats.performance.predictive_values import compute_ppv_npv
from gxstats.plots import roc as plots
from gxstats.plots import style
from gxstats.stats.intervals import (
    METHODS,
    compute_deviance,
    compute_proportion_limits,
    find_deviance_lower_limit,
)
from gxstats.stats.two_proportions import TwoProportions, divide

_OUTLINE_POINTS = 720
_APPROXIMATE_NOTE = Note(
    "approximate_region",
    "This region is approximate: in small studies it covers less often than it states. "
    "The rectangle with Clopper-Pearson sides never does.",
)
_COHORT_NOTE = Note(
    "cohort_sampling",
    "This region holds only if the samples are a cohort, with the prevalence of the population. "
    "Otherwise state the prevalence.",
)


@dataclass(frozen=True)
class _Region:
    """A region for two proportions; a likelihood region if ``rectangle_method`` is None."""

    counts: TwoProportions
    rectangle_method: str | None
    conf_level: float

    @property
    def critical_value(self) -> float:
        """The quantile of chi-square with 2 degrees of freedom."""
        return -2 * math.log(1 - self.conf_level)

    def compute_limits(self) -> tuple[Floats, Floats]:
        """The two lower limits and the two upper limits."""
        x, n = np.array(self.counts[::2]), np.array(self.counts[1::2])
        if self.rectangle_method:
            return compute_proportion_limits(
                x, n, self.rectangle_method, math.sqrt(self.conf_level)
            )
        return find_deviance_lower_limit(x, n, self.critical_value), 1 - find_deviance_lower_limit(
            n - x, n, self.critical_value
        )

    def contains(self, point: tuple[float, float]) -> bool:
        if self.rectangle_method:
            low, high = self.compute_limits()  # a side without data is NaN, and excludes nothing
            return not ((point < low) | (point > high)).any()
        x, n = np.array(self.counts[::2]), np.array(self.counts[1::2])
        return bool(compute_deviance(x, n, np.array(point)).sum() <= self.critical_value)

    def compute_outline(self) -> Floats:
        angles = np.linspace(0, 2 * np.pi, _OUTLINE_POINTS + 1)
        direction = np.array([np.sin(angles), np.cos(angles)])
        if self.rectangle_method:
            low, high = np.array(self.compute_limits())[..., None]
            square = np.round(direction / np.abs(direction).max(axis=0), 12)
            return (low * (1 - square) + high * (1 + square)) / 2
        x, n = np.array([self.counts[::2], self.counts[1::2]])[..., None]
        deviance_budget = self.critical_value * direction**2
        return np.where(
            direction < 0,
            find_deviance_lower_limit(x, n, deviance_budget),
            1 - find_deviance_lower_limit(n - x, n, deviance_budget),
        )


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class JointRegion(Result):
    """A region for (TPF, FPF) or (PPV, NPV). Each row's limits are its extent along that axis."""

    region: _Region
    prevalence: float | None

    @property
    def conf_level(self) -> float:
        """The joint level."""
        return self.region.conf_level

    def contains(
        self,
        tpf: float | None = None,
        fpf: float | None = None,
        *,
        ppv: float | None = None,
        npv: float | None = None,
    ) -> bool:
        """Whether the region holds this pair of values."""
        coordinates = {"tpf": tpf, "fpf": fpf, "ppv": ppv, "npv": npv}
        terms = [row.term for row in self.estimates]
        point = {name: value for name, value in coordinates.items() if value is not None}
        if list(point) != terms:
            raise InputError(f"This region needs {terms[0]}= and {terms[1]}=.")
        first, second = (
            checks.check_fraction(name, v, inclusive=True) for name, v in point.items()
        )
        if self.prevalence is None:
            return self.region.contains((first, second))
        return _contains_predictive_values(self.region, first, second, self.prevalence)

    def outline(self) -> pd.DataFrame:
        """Points around the edge, in a column for each term."""
        points = _compute_outline(self.region, self.prevalence)
        return pd.DataFrame(points.T, columns=[row.term for row in self.estimates])

    def draw(self, ax: Axes, colour: str = style.ACCENT, label: str | None = None) -> Axes:
        """Add the region to axes, such as those of a ROC curve: TPF or PPV runs upwards."""
        y, x = _compute_outline(self.region, self.prevalence)
        label = label or f"Estimate, with {text.format_percent(self.conf_level)} joint region"
        centre = (self.estimates[1].estimate, self.estimates[0].estimate)
        return plots.draw_region(ax, x, y, centre, colour, label)

    def plot(self, ax: Axes | None = None) -> Axes:
        """The estimate within its region."""
        if self.estimates[0].term == "tpf":
            return self.draw(plots.prepare_roc_axes(ax))
        suffix = (
            ""
            if self.prevalence is None
            else f" at prevalence {text.format_percent(self.prevalence)}"
        )
        ax = self.draw(style.prepare_axes(ax, plots.SQUARE_FIGURE_SIZE))
        ax.set(xlabel=f"NPV{suffix}", ylabel=f"PPV{suffix}")
        ax.margins(0.3)
        ax.set_xlim(*np.clip(ax.get_xlim(), 0, 1))
        ax.set_ylim(*np.clip(ax.get_ylim(), 0, 1))
        return ax


def estimate_joint_region(
    called: ConfusionData,
    conf_level: float,
    shape: str,
    method: str,
    of: str,
    prevalence: float | None,
    context: Result,
) -> JointRegion:
    conf_level = checks.check_fraction("conf_level", conf_level)
    checks.check_choice("method", method, METHODS)
    is_rectangle = checks.check_choice("shape", shape, ("rectangle", "likelihood")) == "rectangle"
    in_cohort = (
        checks.check_choice("of", of, ("rates", "predictive_values")) != "rates" and not prevalence
    )
    counts = (
        called.compute_effective_counts("ppv", "npv")
        if in_cohort
        else called.compute_positive_rates()
    )
    region = _Region(counts, method if is_rectangle else None, conf_level)
    name = f"{METHODS[method]} rectangle" if is_rectangle else "likelihood region"
    details = f"{text.format_percent(conf_level)} {name}"
    if is_rectangle:
        details += (
            f"; each side has the level {text.format_percent(round(math.sqrt(conf_level), 4))}"
        )

    if prevalence is None:
        rows = _build_count_rows(called, region, in_cohort, name)
    else:
        prevalence = checks.check_fraction("prevalence", prevalence)
        rows = _build_predictive_rows(region, prevalence, name)
        details += f"; mapped from (TPF, FPF) to the prevalence {text.format_percent(prevalence)}"
    pair = ", ".join(text.format_term(row.term) for row in rows)
    return JointRegion(
        title=f"Joint confidence region for ({pair})",
        details=(*context.details, details),
        estimates=[row.with_extra(joint_conf_level=conf_level) for row in rows],
        notes=deduplicate_notes(
            context.notes,
            [] if region.rectangle_method == "clopper_pearson" else [_APPROXIMATE_NOTE],
            [_COHORT_NOTE] if in_cohort else [],
            build_undefined_notes(rows),
        ),
        region=region,
        prevalence=prevalence,
    )


def _build_count_rows(
    called: ConfusionData, region: _Region, in_cohort: bool, name: str
) -> list[Estimate]:
    cells = {"tpf": PROPORTION_CELLS["sensitivity"], "fpf": (("fp",), ("fp", "tn"))}
    if in_cohort:
        cells = {term: PROPORTION_CELLS[term] for term in ("ppv", "npv")}
    level = math.sqrt(region.conf_level) if region.rectangle_method else region.conf_level
    rows = []
    for (term, groups), low, high in zip(cells.items(), *region.compute_limits(), strict=True):
        x, n = (called.counts.sum_cells(group) for group in groups)
        rows.append(
            build_interval_row(term, divide(x, n), (low, high), level, name).with_extra(
                count=x, n=n
            )
        )
    return rows


def _build_predictive_rows(region: _Region, prevalence: float, name: str) -> list[Estimate]:
    tpf, fpf = region.counts.rates
    centre = compute_ppv_npv(tpf, fpf, prevalence)
    edges = _compute_outline(region, prevalence)
    return [
        build_interval_row(
            term,
            float(value),
            (np.fmin.reduce(edge), np.fmax.reduce(edge)),
            region.conf_level,
            name,
        ).with_extra(count=math.nan, n=math.nan)
        for term, value, edge in zip(("ppv", "npv"), centre, edges, strict=True)
    ]


def _compute_outline(region: _Region, prevalence: float | None) -> Floats:
    points = region.compute_outline()
    return (
        points
        if prevalence is None
        else np.array(compute_ppv_npv(points[0], points[1], prevalence))
    )


def _contains_predictive_values(region: _Region, ppv: float, npv: float, prevalence: float) -> bool:
    """Invert Bayes' rule to get (TPF, FPF), and test whether ``region`` contains that point."""
    if math.isclose(ppv, prevalence) and math.isclose(npv, 1 - prevalence):
        tpf, fpf = region.compute_outline()  # every point with TPF = FPF has these values
        return bool((tpf - fpf).min() <= 0 <= (tpf - fpf).max())
    called_positive = divide(prevalence + npv - 1, ppv + npv - 1)
    if not 0 <= called_positive <= 1:
        return False
    rates = (ppv * called_positive / prevalence, (1 - ppv) * called_positive / (1 - prevalence))
    return region.contains((round(rates[0], 12), round(rates[1], 12)))
