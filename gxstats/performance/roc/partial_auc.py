"""The area under part of a ROC curve."""

import dataclasses
import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from matplotlib.axes import Axes

from gxstats.core import checks, text
from gxstats.core.errors import InputError
from gxstats.core.types import Floats
from gxstats.performance.estimate_rows import build_interval_row
from gxstats.performance.inputs import ScoredSamples
from gxstats.performance.roc.axes import ROC_AXES, RocAxis
from gxstats.performance.roc.band_limits import make_rate_grid
from gxstats.performance.roc.bootstrap import BootstrapConfig, build_bootstrap_row
from gxstats.performance.roc.curve_result import (
    CurveResult,
    build_curve_fields,
    compute_rate_band,
    require_one_option,
)
from gxstats.performance.roc.curve_statistics import compute_partial_area, standardize_partial_area
from gxstats.performance.roc_counts import RocCounts


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class PartialAuc(CurveResult):
    """The terms ``partial_auc`` and ``partial_auc_standardised``."""

    span: AxisRange

    def plot(self, ax: Axes | None = None) -> Axes:
        """The curve, with the area shaded."""
        label = (
            f"{self.marker.name}: partial AUC {text.format_number(self.estimates[0].estimate, 3)}"
        )
        ax, color = self._draw_curve(ax, label)
        curve = self.span.axis.orient_curve(self.marker.curve)
        fixed_rates = np.linspace(self.span.low, self.span.high, 1000)
        free_rates = np.interp(fixed_rates, curve.specificity, curve.sensitivity)
        if self.span.axis.swaps_classes:
            ax.fill_betweenx(fixed_rates, 1 - free_rates, 1, color=color, alpha=0.2, linewidth=0)
        else:
            ax.fill_between(1 - fixed_rates, free_rates, color=color, alpha=0.2, linewidth=0)
        return ax


@dataclass(frozen=True)
class AxisRange:
    """A range of specificity or of sensitivity."""

    axis: RocAxis
    low: float
    high: float

    @classmethod
    def from_arguments(cls, specificity: Any, sensitivity: Any) -> AxisRange:
        axis, bounds = require_one_option(specificity=specificity, sensitivity=sensitivity)
        if np.shape(bounds) != (2,) or bounds[0] == bounds[1]:
            raise InputError(f"Give the range of {axis} as two values, such as {axis}=(0.8, 1).")
        low, high = sorted(checks.check_fraction(axis, bound, inclusive=True) for bound in bounds)
        return cls(ROC_AXES[axis], low, high)

    def compute_area(self, curves: RocCounts) -> Floats:
        return compute_partial_area(self.axis.orient_curve(curves), self.low, self.high)

    def __str__(self) -> str:
        return f"{self.axis.name} from {self.low:g} to {self.high:g}"


def estimate_partial_auc(
    marker: ScoredSamples, span: AxisRange, method: str, conf_level: float, draws: BootstrapConfig
) -> PartialAuc:
    estimate, details = float(span.compute_area(marker.curve)), [f"over {span}"]
    if method == "likelihood":
        fpf = make_rate_grid(1 - span.high, 1 - span.low)
        low, high = (
            float(np.trapezoid(edge, fpf))
            for edge in compute_rate_band(marker, span.axis, fpf, conf_level)
        )
        raw = build_interval_row("partial_auc", estimate, (low, high), conf_level, "pointwise band")
    else:
        raw = build_bootstrap_row(
            "partial_auc", estimate, marker, span.compute_area, method, conf_level, draws
        )
        details.append(draws.describe())
    standardize = functools.partial(standardize_partial_area, low=span.low, high=span.high)
    standardized_row = dataclasses.replace(
        raw,
        term="partial_auc_standardised",
        estimate=standardize(raw.estimate),
        std_error=raw.std_error * (standardize(1) - standardize(0)),
        conf_low=standardize(raw.conf_low),
        conf_high=standardize(raw.conf_high),
    )
    details.append(
        f"the raw area is at most {span.high - span.low:g}; standardised (McClish), chance is 0.5 "
        "and the most is 1"
    )
    fields = build_curve_fields(marker, [raw, standardized_row], *details)
    return PartialAuc(title="Partial area under the ROC curve", span=span, **fields)
