"""The base class and shared helpers of results derived from one ROC curve."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from matplotlib.axes import Axes

from gxstats.core.errors import InputError
from gxstats.core.notes import Note, deduplicate_notes
from gxstats.core.result import Estimate, Result
from gxstats.core.types import Floats
from gxstats.performance.inputs import ScoredSamples
from gxstats.performance.proportions import build_zero_width_notes
from gxstats.performance.roc import bootstrap
from gxstats.performance.roc.axes import RocAxis
from gxstats.performance.roc.band_limits import compute_band_limits, compute_critical_value
from gxstats.performance.roc.bootstrap import BootstrapConfig, build_bootstrap_row
from gxstats.performance.roc_counts import RocCounts
from gxstats.plots import roc as plots

METHODS = ("likelihood", *bootstrap.METHODS)
TOO_FEW_PATIENTS_NOTE = Note(
    "undefined_interval",
    "No interval: a class has only one patient, so its variation cannot be estimated.",
)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class CurveResult(Result):
    """A result that comes from one score's ROC curve."""

    marker: ScoredSamples

    def plot(self, ax: Axes | None = None) -> Axes:
        """The curve."""
        return self._draw_curve(ax, self.marker.name)[0]

    def _draw_curve(self, ax: Axes | None, label: str) -> tuple[Axes, str]:
        ax, curve = plots.prepare_roc_axes(ax), self.marker.curve
        return ax, plots.draw_curve(ax, 1 - curve.specificity, curve.sensitivity, label)


def require_one_option(**options: Any) -> tuple[str, Any]:
    """The name and the value of the one option that was given."""
    provided = [(name, value) for name, value in options.items() if value is not None]
    if len(provided) != 1:
        raise InputError(f"Give exactly one of {', '.join(f'{name}=' for name in options)}.")
    return provided[0]


def build_curve_fields(
    marker: ScoredSamples, rows: Sequence[Estimate], *details: str
) -> dict[str, Any]:
    size_notes = [TOO_FEW_PATIENTS_NOTE] if marker.min_class_patients < 2 else []
    return {
        "marker": marker,
        "estimates": tuple(rows),
        "details": (*marker.format_details(), *details),
        "notes": deduplicate_notes(
            marker.samples.notes, size_notes, build_zero_width_notes(list(rows))
        ),
    }


def bootstrap_custom_statistic(
    marker: ScoredSamples,
    statistic: Callable[[Floats, Floats], float],
    method: str,
    conf_level: float,
    draws: BootstrapConfig,
) -> CurveResult:
    def apply_statistic(curves: RocCounts) -> Floats:
        pairs = zip(1 - curves.specificity[:, ::-1], curves.sensitivity[:, ::-1], strict=True)
        values = np.array([statistic(fpf, tpf) for fpf, tpf in pairs], dtype=float)
        if values.ndim != 1 or np.isnan(values).any():
            raise InputError("The statistic must give one number, not NaN, for every resample.")
        return values

    if not callable(statistic):
        raise InputError("The statistic must be a function of two arrays, FPF and TPF.")
    estimate = float(apply_statistic(marker.curve.to_batch())[0])
    row = build_bootstrap_row(
        "statistic", estimate, marker, apply_statistic, method, conf_level, draws
    )
    title = "Bootstrap of a statistic of the ROC curve"
    return CurveResult(title=title, **build_curve_fields(marker, [row], draws.describe()))


def compute_rate_band(
    marker: ScoredSamples,
    fixed_axis: RocAxis,
    fpf: Floats,
    conf_level: float,
    *,
    simultaneous: bool = False,
) -> tuple[Floats, Floats]:
    """Compute the likelihood band of one rate where the rate ``fixed_axis`` equals ``1 - fpf``."""
    if marker.min_class_patients < 2:
        return np.full_like(fpf, np.nan), np.full_like(fpf, np.nan)
    sizes = fixed_axis.orient_pair(marker.effective_sizes)
    critical = compute_critical_value(sizes, conf_level, simultaneous=simultaneous)
    return compute_band_limits(fixed_axis.orient_curve(marker.curve), sizes, fpf, critical)
