"""Predicted risks: calibration curves and decision curves."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from gxstats.core.types import Floats
from gxstats.plots.style import ACCENT, GUIDE, MAIN, escape_text, get_color, prepare_axes

_LINE_STYLES = ("-", "--", "-.")


def plot_calibration_curve(
    ax: Axes | None, groups: pd.DataFrame, smooth: Floats, risk: Floats
) -> Axes:
    """Grouped rates and the ``smooth`` curve against the diagonal, over a histogram of risks."""
    ax = prepare_axes(ax, (4.6, 4.6))
    axis_max = min(
        1.0, 1.05 * np.nanmax([risk.max(), groups["conf_high"].max(), smooth[:, 1].max()])
    )
    ax.plot([0, axis_max], [0, axis_max], ":", color=GUIDE, label="Perfect calibration")
    indices = np.linspace(0, len(smooth) - 1, min(len(smooth), 400)).round().astype(int)
    ax.plot(*smooth[indices].clip(0, 1).T, color=ACCENT, label="Smoothed")
    ax.vlines(groups["predicted"], groups["conf_low"], groups["conf_high"], color=MAIN, linewidth=1)
    ax.plot(groups["predicted"], groups["observed"], "o", color=MAIN, ms=4, label="Groups by risk")
    counts, edges = np.histogram(risk, bins=50, range=(0, axis_max))
    baseline = -0.1 * axis_max
    heights = baseline + 0.08 * axis_max * counts / counts.max()
    ax.stairs(
        heights, edges, baseline=baseline, fill=True, color=GUIDE, label="Spread of the risks"
    )
    ax.set(xlim=(-0.02 * axis_max, 1.02 * axis_max), ylim=(baseline, 1.02 * axis_max))
    ax.set_yticks([tick for tick in ax.get_yticks() if 0 <= tick <= axis_max])
    ax.set(xlabel="Predicted risk", ylabel="Observed rate")
    ax.legend(frameon=False, fontsize="small")
    return ax


def plot_decision_curves(
    ax: Axes | None, thresholds: Floats, curves: Mapping[str, Floats], treat_all: Floats
) -> Axes:
    ax = prepare_axes(ax)
    for index, (name, curve) in enumerate(curves.items()):
        style = _LINE_STYLES[index % len(_LINE_STYLES)]
        ax.plot(thresholds, curve, style, color=get_color(index), label=escape_text(name))
    ax.plot(thresholds, treat_all, color=GUIDE, linewidth=1.2, label="Treat all", zorder=1)
    ax.axhline(0, color="black", linestyle=":", linewidth=1, label="Treat none")
    axis_max = max(
        treat_all.max(), *(np.fmax.reduce(curve, initial=0) for curve in curves.values()), 0.01
    )
    ax.set(xlim=(thresholds[0], thresholds[-1]), ylim=(-0.2 * axis_max, 1.1 * axis_max))
    ax.set(xlabel="Risk threshold", ylabel="Net benefit")
    ax.legend(frameon=False)
    return ax


def plot_risk_by_score(
    ax: Axes | None,
    curve: Floats,
    bins: pd.DataFrame,
    cuts: tuple[float, ...],
    score_label: str,
    risk_label: str,
) -> Axes:
    """The smoothed risk over the central 98% of scores, and the risks in ``bins`` of the score."""
    ax = prepare_axes(ax)
    indices = (np.linspace(0.01, 0.99, 200) * (len(curve) - 1)).round().astype(int)
    ax.plot(*curve[indices].T, color=ACCENT, label="Smoothed")
    ax.vlines(bins["mean_score"], bins["conf_low"], bins["conf_high"], color=MAIN, linewidth=1)
    ax.plot(bins["mean_score"], bins["risk"], "o", color=MAIN, ms=4, label="Groups by score")
    for index, cut in enumerate(cuts):
        ax.axvline(cut, color=GUIDE, linestyle="--", label=None if index else "Cut-off")
    ax.set(ylim=(0, 1), xlabel=escape_text(score_label), ylabel=escape_text(risk_label))
    ax.legend(frameon=False, fontsize="small")
    return ax
