"""Points of a ROC curve: their coordinates, and one rate at a fixed value of the other."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from gxstats.core.result import Estimate
from gxstats.core.types import Floats
from gxstats.performance.estimate_rows import build_interval_row
from gxstats.performance.inputs import ScoredSamples
from gxstats.performance.roc.axes import ROC_AXES, RocAxis
from gxstats.performance.roc.bootstrap import BootstrapConfig, build_bootstrap_row
from gxstats.performance.roc.curve_result import (
    CurveResult,
    build_curve_fields,
    compute_rate_band,
)
from gxstats.performance.roc.curve_statistics import (
    find_cut_for_specificity,
    interpolate_sensitivity,
)
from gxstats.performance.roc_counts import RocCounts
from gxstats.plots import style


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class CurvePoints(CurveResult):
    """One rate, given that the rate on ``fixed_axis`` is at least the column ``at``."""

    fixed_axis: RocAxis

    def format_row_label(self, estimate: Estimate) -> str:
        at = f"{self.fixed_axis.name} {estimate.extra['at']:g}"
        if estimate.term.endswith("interpolated"):
            return f"{self.fixed_axis.free_name} at {at}, interpolated"
        return (
            f"{estimate.term} at {at} or more, at the cut "
            f"{self.marker.format_cutoff(estimate.extra['threshold'])}"
        )

    def plot(self, ax: Axes | None = None) -> Axes:
        """The curve, with an interval at each point."""
        ax = super().plot(ax)
        for row in self.estimates[1::2]:
            fixed_rates, free_rates = (
                np.full(3, row.extra["at"]),
                np.array([row.conf_low, row.estimate, row.conf_high]),
            )
            sensitivity, specificity = self.fixed_axis.orient_pair((free_rates, fixed_rates))
            ax.plot(1 - specificity, sensitivity, "o-", color=style.ACCENT, markevery=[1])
        return ax


def estimate_curve_points(
    marker: ScoredSamples,
    fixed_axis: RocAxis,
    values: Sequence[float],
    method: str,
    conf_level: float,
    draws: BootstrapConfig,
) -> CurvePoints:
    free_axis, rows = fixed_axis.free_name, []
    attained = tabulate_coordinates(marker, fixed_axis.name, values, interpolate=False)
    for value, threshold, rate in zip(
        values, attained["threshold"], attained[free_axis], strict=True
    ):
        interpolate_rate = functools.partial(_interpolate_rate, fixed_axis=fixed_axis, at=value)
        term, estimate = f"{free_axis}_interpolated", float(interpolate_rate(marker.curve))
        if method == "likelihood":
            [low], [high] = compute_rate_band(marker, fixed_axis, np.array([1 - value]), conf_level)
            row = build_interval_row(term, estimate, (low, high), conf_level, "likelihood ratio")
        else:
            row = build_bootstrap_row(
                term, estimate, marker, interpolate_rate, method, conf_level, draws
            )
        rows += [
            Estimate(
                free_axis, rate, method="apparent", extra={"at": value, "threshold": threshold}
            ),
            row.with_extra(at=value, threshold=math.nan),
        ]
    details = ["an interpolated value is the height of the curve; no threshold need attain it"]
    details += [] if method == "likelihood" else [draws.describe()]
    title = f"{free_axis.capitalize()} at a fixed {fixed_axis.name}"
    return CurvePoints(
        title=title, fixed_axis=fixed_axis, **build_curve_fields(marker, rows, *details)
    )


def tabulate_coordinates(
    marker: ScoredSamples, query_axis: str | None, values: Sequence[float], *, interpolate: bool
) -> pd.DataFrame:
    curve, at = marker.curve, np.array(values, dtype=float)
    cuts, fixed_axis = np.arange(len(curve.fn)), ROC_AXES.get(query_axis or "")
    if query_axis == "threshold":
        cuts = curve.find_cut_index(marker.sign * at)
    elif fixed_axis:
        cuts = np.array(
            [find_cut_for_specificity(fixed_axis.orient_curve(curve), value) for value in at]
        )
        cuts = len(curve.levels) - cuts if fixed_axis.swaps_classes else cuts
    thresholds = curve.get_threshold(cuts)
    if fixed_axis:
        thresholds = np.array([curve.round_threshold(value) for value in thresholds])
    fn, tn = curve.fn[cuts], curve.tn[cuts]
    table = pd.DataFrame(
        {
            "threshold": at if query_axis == "threshold" else marker.to_user_scale(thresholds),
            "sensitivity": curve.sensitivity[cuts],
            "specificity": curve.specificity[cuts],
            "tp": curve.n_positive - fn,
            "fn": fn,
            "fp": curve.n_negative - tn,
            "tn": tn,
            "interpolated": False,
        },
        copy=False,
    )
    if interpolate and fixed_axis:
        is_interpolated = ~np.isclose(table[fixed_axis.name], at, rtol=0, atol=1e-12)
        table = table.drop(columns="interpolated").mask(pd.Series(is_interpolated), axis=0)
        table[fixed_axis.name], table["interpolated"] = at, is_interpolated
        table[fixed_axis.free_name] = [
            float(_interpolate_rate(curve, fixed_axis, value)) for value in at
        ]
    return table


def _interpolate_rate(curves: RocCounts, fixed_axis: RocAxis, at: float) -> Floats:
    return interpolate_sensitivity(fixed_axis.orient_curve(curves), at)
