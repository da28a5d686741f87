"""The binormal ROC curve."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special
lazy from matplotlib.axes import Axes

from gxstats.core import text
from gxstats.core.errors import InputError
from gxstats.core.notes import Note
from gxstats.core.result import Estimate
from gxstats.core.types import Floats
from gxstats.performance.inputs import ScoredSamples
from gxstats.performance.roc.band_limits import make_rate_grid
from gxstats.performance.roc.bootstrap import (
    METHODS,
    BootstrapConfig,
    compute_percentile_limits,
    compute_replicates,
)
from gxstats.performance.roc.curve_result import CurveResult, build_curve_fields
from gxstats.performance.roc_counts import RocCounts
from gxstats.plots import roc as plots

_MAX_FAILED_FRACTION = 0.025


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Binormal(CurveResult):
    """The terms ``auc``, ``a`` and ``b``."""

    def tpf(self, fpf: Any) -> Any:
        """The height of the smooth curve."""
        return special.ndtr(self["a"].estimate + self["b"].estimate * special.ndtri(fpf))

    def plot(self, ax: Axes | None = None) -> Axes:
        """The smooth curve over the empirical one."""
        ax, fpf = super().plot(ax), make_rate_grid()
        plots.draw_curve(
            ax, fpf, self.tpf(fpf), f"binormal: AUC {text.format_number(self['auc'].estimate, 3)}"
        )
        return ax


def fit_binormal(marker: ScoredSamples, conf_level: float, draws: BootstrapConfig) -> Binormal:
    fitted = _fit_probit_lines(marker.curve.to_batch())[0]
    if np.isnan(fitted).any():
        raise InputError(
            "A binormal curve needs two points inside ROC space that differ in both rates. "
            "These classes overlap too little, or the score has too few values."
        )
    resampled = compute_replicates(marker, _fit_probit_lines, draws)
    usable = resampled[~np.isnan(resampled).any(axis=1)]
    failed_fraction = 1 - len(usable) / draws.count
    rows = [
        Estimate(
            term,
            value,
            values.std(ddof=1),
            *compute_percentile_limits(values, conf_level),
            conf_level,
            method=METHODS["bootstrap"],
        )
        if failed_fraction <= _MAX_FAILED_FRACTION
        else Estimate(term, value, method="least squares")
        for term, value, values in zip(("auc", "a", "b"), fitted.tolist(), usable.T, strict=True)
    ]
    model = "TPF = Phi(a + b qnorm(FPF)), by least squares on the probit scale"
    fields = build_curve_fields(marker, rows, model, draws.describe())
    if failed_fraction:
        outcome = (
            "they were left out"
            if failed_fraction <= _MAX_FAILED_FRACTION
            else "there are no intervals"
        )
        percentage = text.format_percent(round(failed_fraction, 4))
        message = f"{percentage} of the resamples had no binormal fit: {outcome}."
        fields["notes"] += (Note("resamples_unfitted", message),)
    return Binormal(title="Binormal ROC curve", **fields)


def _fit_probit_lines(curves: RocCounts) -> Floats:
    """The area, a and b of each curve. As in pROC, specificity is regressed on sensitivity."""
    x, y = special.ndtri(curves.sensitivity[:, 1:]), special.ndtri(curves.specificity[:, 1:])
    used = np.isfinite(x) & np.isfinite(y) & (curves.cases + curves.controls > 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        x_mean, y_mean = (np.where(used, v, 0).sum(axis=1) / used.sum(axis=1) for v in (x, y))
        dx, dy = np.where(used, x - x_mean[:, None], 0), np.where(used, y - y_mean[:, None], 0)
        cross_product = (dx * dy).sum(axis=1)
        b = np.where(cross_product < -1e-12, -(dx * dx).sum(axis=1) / cross_product, math.nan)
    a = x_mean + b * y_mean
    return np.column_stack([special.ndtr(a / np.sqrt(1 + b**2)), a, b])
