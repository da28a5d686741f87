"""Forest plots: estimates and their intervals, a row each."""

import math
from collections.abc import Collection, Sequence

import numpy as np
lazy from matplotlib import ticker
lazy from matplotlib.axes import Axes

from gxstats.core import text
from gxstats.core.result import Estimate
from gxstats.plots import style


def plot_forest(
    labels: Sequence[object],
    rows: Sequence[Estimate | None],
    *,
    ax: Axes | None = None,
    xlabel: str = "",
    reference: float | None = None,
    log: bool = False,
    limits: tuple[float, float] | None = None,
    pooled: Collection[int] = (),
    digits: int = 2,
) -> Axes:
    """Draw the rows from the top down, with their numbers at the right.

    A row that is None is a heading. Rows whose index is in ``pooled`` are diamonds. An interval
    that exceeds the axis limits ends in an arrow.
    """
    ax = style.prepare_axes(ax, (6.2, 0.9 + 0.32 * len(rows)))
    if log:
        set_log_scale(ax)
    ax.set_xlim(limits or _compute_axis_limits(rows, reference, log))
    if reference is not None:
        ax.axvline(reference, color=style.GUIDE, linewidth=0.9, linestyle="--")
    for index, row in enumerate(rows):
        if row is not None:
            _draw_interval(ax, index, row, is_pooled=index in pooled)

    ax.set_ylim(len(rows) - 0.4, -0.6)
    ax.set_yticks(range(len(rows)), [style.escape_text(label) for label in labels])
    for index, (tick, row) in enumerate(zip(ax.get_yticklabels(), rows, strict=True)):
        if row is None or index in pooled:
            tick.set_fontweight("bold")
        ax.annotate(
            _format_estimate(row, digits),
            (1, index),
            xycoords=ax.get_yaxis_transform(),
            xytext=(10, 0),
            textcoords="offset points",
            va="center",
            fontsize="small",
        )
    ax.tick_params(axis="y", length=0, pad=8)
    ax.spines["left"].set_visible(False)
    ax.grid(axis="x", alpha=0.25, linewidth=0.6)
    ax.set_xlabel(style.escape_text(xlabel))
    return ax


def _draw_interval(ax: Axes, index: int, row: Estimate, *, is_pooled: bool) -> None:
    left, right = ax.get_xlim()
    color = style.ACCENT if is_pooled else style.MAIN
    ends = np.clip([row.conf_low, row.conf_high], left, right)
    ax.plot(ends, [index, index], color=color, linewidth=1.6, solid_capstyle="butt")
    for is_clipped, edge, arrow in (
        (row.conf_low < left, left, "<"),
        (row.conf_high > right, right, ">"),
    ):
        if is_clipped:
            ax.plot(edge, index, arrow, color=color, markersize=5, clip_on=False)
    if left <= row.estimate <= right:
        marker, size = ("D", 7) if is_pooled else ("o", 5.5)
        ax.plot(row.estimate, index, marker, color=color, markersize=size, clip_on=False)


def _format_estimate(row: Estimate | None, digits: int) -> str:
    if row is None:
        return ""
    estimate, interval = text.format_number(row.estimate, digits), row.interval_text(digits)
    return f"{estimate} ({interval})" if interval else estimate


def _compute_axis_limits(
    rows: Sequence[Estimate | None], reference: float | None, log: bool
) -> tuple[float, float]:
    values = [v for row in rows if row for v in (row.estimate, row.conf_low, row.conf_high)]
    values += [] if reference is None else [reference]
    finite_values = [
        math.log(v) if log else v for v in values if math.isfinite(v) and (v > 0 or not log)
    ]
    low, high = min(finite_values, default=0), max(finite_values, default=0)
    margin = 0.08 * (high - low) or 0.5
    low, high = low - margin, high + margin
    return (math.exp(low), math.exp(high)) if log else (low, high)


def set_log_scale(ax: Axes, which: str = "x") -> None:
    """Set a log scale with decimal tick labels, thinned as the axis range grows."""
    axis = ax.xaxis if which == "x" else ax.yaxis

    def format_tick(value: float, _: object) -> str:
        low, high = sorted(axis.get_view_interval())
        leading_digits = "123456789" if high < 4 * low else "125" if high < 300 * low else "1"
        return f"{value:g}" if f"{value:e}"[0] in leading_digits else ""

    ax.set(**{f"{which}scale": "log"})
    axis.set_major_formatter(ticker.FuncFormatter(format_tick))
    axis.set_minor_formatter(ticker.FuncFormatter(format_tick))
