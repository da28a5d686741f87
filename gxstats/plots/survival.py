"""Survival and incidence curves with numbers at risk, and residuals against time."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from gxstats.core.types import Floats
from gxstats.plots.style import ACCENT, GUIDE, MAIN, escape_text, get_color, prepare_axes

_MAX_STEPS = 1500
_MAX_CENSOR_MARKS = 300
_LINE_STYLES = ("-", "--", "-.", ":")
_ROW_HEIGHT_POINTS = 13


def plot_survival_curves(
    ax: Axes | None, curves: Mapping[str, pd.DataFrame], time_label: str, caption: str = ""
) -> Axes:
    """Plot curves from ``KaplanMeier.table`` output, with the numbers at risk below the axes."""
    ax = prepare_axes(ax, (6, 4.0 + 0.2 * len(curves)))
    for index, (label, table) in enumerate(curves.items()):
        _draw_curve(ax, table, escape_text(label), index, band=len(curves) <= 3)
    ax.set(ylim=(0, 1.03), ylabel="Event-free probability")
    if len(curves) > 1:
        ax.legend(title=escape_text(caption) or None, frameon=False, alignment="left", loc="best")
    _draw_time_axis(ax, curves, time_label)
    return ax


def _draw_curve(ax: Axes, table: pd.DataFrame, label: str, index: int, band: bool) -> None:
    is_step = (table["n_event"] > 0).to_numpy(copy=True)
    is_step[-1] = True
    steps = _downsample_rows(table[is_step], _MAX_STEPS)
    time, color = np.append(0, steps["time"]), get_color(index)
    style = _LINE_STYLES[index % len(_LINE_STYLES)]
    ax.step(time, np.append(1, steps["survival"]), style, where="post", color=color, label=label)
    if band:
        low, high = (np.append(1, steps[name].ffill()) for name in ("conf_low", "conf_high"))
        ax.fill_between(time, low, high, step="post", color=color, alpha=0.13, linewidth=0)
    censored = _downsample_rows(table[table["n_censor"] > 0], _MAX_CENSOR_MARKS)
    ax.plot(censored["time"], censored["survival"], "|", color=color, markersize=5, mew=0.8)


def _downsample_rows(table: pd.DataFrame, max_rows: int) -> pd.DataFrame:
    return table.iloc[np.linspace(0, len(table) - 1, min(max_rows, len(table))).round().astype(int)]


def _draw_risk_table(ax: Axes, curves: Mapping[str, pd.DataFrame], ticks: Floats) -> None:
    def draw_text(text: str, x: float, row: int, shift: float, **style: object) -> None:
        offset = {"xytext": (shift, -42 - _ROW_HEIGHT_POINTS * row), "textcoords": "offset points"}
        ax.annotate(text, (x, 0), xycoords=("data", "axes fraction"), va="center",
                    fontsize="small", annotation_clip=False, **offset, **style)  # type: ignore[arg-type]  # fmt: skip

    left = ax.get_xlim()[0]
    draw_text("Number at risk", left, 0, 0, fontweight="bold")
    for index, (label, table) in enumerate(curves.items()):
        color = get_color(index)
        short_label = label if len(label) <= 24 else f"{label[:23]}…"
        draw_text(escape_text(short_label), left, index + 1, -12, ha="right", color=color)
        at_risk = np.append(table["n_risk"], 0)[np.searchsorted(table["time"], ticks)]
        for tick, count in zip(ticks, at_risk, strict=True):
            draw_text(f"{count:,}", tick, index + 1, 0, ha="center", color=color)


def plot_schoenfeld_residuals(
    ax: Axes | None, time: Floats, residuals: Floats, trend: Floats, coef: float, label: str
) -> Axes:
    """Scaled Schoenfeld residuals, their smooth ``trend`` (two columns) and the fitted value."""
    ax = prepare_axes(ax)
    shown = slice(None, None, 1 + len(time) // _MAX_STEPS)
    ax.plot(time[shown], residuals[shown], ".", color=GUIDE, markersize=4)
    ax.plot(*trend.T, color=MAIN, label="Smoothed")
    ax.axhline(coef, color=ACCENT, linestyle="--", label="Proportional hazards")
    ax.set(xlabel="Time", ylabel=f"Log hazard ratio, {escape_text(label)}")
    ax.legend(frameon=False)
    return ax


def plot_incidence_curves(
    ax: Axes | None, curves: Mapping[str, Mapping[str, pd.DataFrame]], time_label: str
) -> Axes:
    """Plot cumulative incidence by cause and then group, with the numbers at risk below."""
    groups = next(iter(curves.values()))
    ax = prepare_axes(ax, (6, 4.0 + 0.2 * len(groups)))
    for cause_index, (cause, tables) in enumerate(curves.items()):
        for group_index, (group, table) in enumerate(tables.items()):
            steps = _downsample_rows(table, _MAX_STEPS)
            ax.step(
                np.append(0, steps["time"]),
                np.append(0, steps["incidence"]),
                _LINE_STYLES[cause_index % len(_LINE_STYLES)],
                where="post",
                color=get_color(group_index),
                label=escape_text(f"{cause}, {group}" if len(groups) > 1 else cause),
            )
    ax.set(ylim=(0, min(1.03, 1.25 * ax.get_ylim()[1])), ylabel="Cumulative incidence")
    ax.legend(frameon=False, fontsize="small", loc="upper left", ncols=min(len(curves), 2))
    _draw_time_axis(ax, groups, time_label)
    return ax


def _draw_time_axis(ax: Axes, curves: Mapping[str, pd.DataFrame], time_label: str) -> None:
    end = max(table["time"].iloc[-1] for table in curves.values()) or 1.0
    ax.set(xlim=(-0.04 * end, 1.02 * end), xlabel=escape_text(time_label))
    ticks = [tick for tick in ax.get_xticks() if 0 <= tick <= end]
    ax.set_xticks(ticks)
    _draw_risk_table(ax, curves, np.array(ticks))
