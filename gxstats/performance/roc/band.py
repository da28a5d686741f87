"""A ROC curve with its confidence band, as a result."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from gxstats.core import text
from gxstats.core.result import Estimate
from gxstats.core.types import Floats
from gxstats.performance.estimate_rows import build_interval_row
from gxstats.performance.inputs import ScoredSamples
from gxstats.performance.roc.axes import SPECIFICITY_AXIS
from gxstats.performance.roc.band_limits import make_rate_grid
from gxstats.performance.roc.curve_result import CurveResult, build_curve_fields, compute_rate_band
from gxstats.performance.roc.curve_statistics import interpolate_sensitivity
from gxstats.plots import roc as plots


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Band(CurveResult):
    """Limits for the whole curve. Its rows are a few points of :meth:`table`."""

    label: str
    fpf: Floats
    low: Floats
    high: Floats

    def format_row_label(self, estimate: Estimate) -> str:
        return f"TPF at FPF {estimate.extra['fpf']:g}"

    def table(self) -> pd.DataFrame:
        """The curve and its limits on a fine grid."""
        curve = self.marker.curve
        tpf = np.interp(self.fpf, 1 - curve.specificity[::-1], curve.sensitivity[::-1])
        return pd.DataFrame(
            {"fpf": self.fpf, "tpf": tpf, "conf_low": self.low, "conf_high": self.high}
        )

    def draw(self, ax: Axes, color: str) -> Axes:
        plots.draw_band(ax, self.fpf, self.low, self.high, color, self.label)
        return ax

    def plot(self, ax: Axes | None = None) -> Axes:
        """The curve within its band."""
        return self.draw(*self._draw_curve(ax, self.marker.name))


def estimate_band(marker: ScoredSamples, simultaneous: bool, conf_level: float) -> Band:
    reported_fpf = np.array([0.05, 0.1, 0.2, 0.3, 0.5])
    fpf = np.union1d(make_rate_grid(), reported_fpf)
    low, high = compute_rate_band(
        marker, SPECIFICITY_AXIS, fpf, conf_level, simultaneous=simultaneous
    )
    kind = "simultaneous" if simultaneous else "pointwise"
    rows = [
        build_interval_row(
            "tpf",
            float(interpolate_sensitivity(marker.curve, 1 - fpf[i])),
            (low[i], high[i]),
            conf_level,
            f"{kind} likelihood band",
        ).with_extra(fpf=float(fpf[i]))
        for i in fpf.searchsorted(reported_fpf)
    ]
    scope = "the whole curve at once" if simultaneous else "each point alone, not the whole curve"
    return Band(
        title=f"{kind.capitalize()} confidence band for the ROC curve",
        label=f"{text.format_percent(conf_level)} {kind} band",
        fpf=fpf,
        low=low,
        high=high,
        **build_curve_fields(marker, rows, f"the confidence level holds for {scope}"),
    )
