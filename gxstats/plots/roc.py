"""Curves, bands and regions in ROC space, and score distributions by class."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
lazy from matplotlib.axes import Axes

from gxstats.core.types import Floats
from gxstats.plots import style
from gxstats.plots.forest import set_log_scale

Corner = Literal["lower right", "lower left"]

SQUARE_FIGURE_SIZE = (4.6, 4.4)
_LINE_STYLES = ("-", "--", "-.", ":")
_MAX_POINTS = 2000
_MAX_DOTS = 300
_CURVE_WIDTH = 1.7
_DIAGONAL = "_diagonal"


def prepare_unit_square_axes(ax: Axes | None, xlabel: str, ylabel: str) -> Axes:
    ax = style.prepare_axes(ax, SQUARE_FIGURE_SIZE)
    ax.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.01), xlabel=xlabel, ylabel=ylabel, aspect="equal")
    ax.grid(alpha=0.25, linewidth=0.6)
    return ax


def prepare_roc_axes(ax: Axes | None) -> Axes:
    ax = prepare_unit_square_axes(
        ax, "False positive fraction (1 − specificity)", "True positive fraction (sensitivity)"
    )
    if all(line.get_label() != _DIAGONAL for line in ax.lines):
        ax.plot([0, 1], [0, 1], ":", color=style.GUIDE, linewidth=0.9, label=_DIAGONAL)
    return ax


def draw_curve(ax: Axes, x: Floats, y: Floats, label: str, legend: Corner = "lower right") -> str:
    """Add a curve in the next colour and dash, and return that colour."""
    n_existing_curves = sum(line.get_linewidth() == _CURVE_WIDTH for line in ax.lines)
    color, indices = style.get_color(n_existing_curves), select_spaced_indices(len(x))
    line = _LINE_STYLES[n_existing_curves % len(_LINE_STYLES)]
    ax.plot(
        x[indices],
        y[indices],
        line,
        color=color,
        linewidth=_CURVE_WIDTH,
        label=style.escape_text(label),
    )
    show_legend(ax, legend)
    return color


def draw_band(ax: Axes, x: Floats, low: Floats, high: Floats, color: str, label: str) -> None:
    ax.fill_between(x, low, high, color=color, alpha=0.14, linewidth=0, label=label)
    show_legend(ax)


def draw_region(
    ax: Axes, x: Floats, y: Floats, centre: tuple[float, float], color: str, label: str
) -> Axes:
    is_defined = ~np.isnan(x + y)
    ax.fill(x[is_defined], y[is_defined], facecolor=(color, 0.2), edgecolor=color, linewidth=1)
    ax.plot(
        *centre, "o", color=color, markersize=5.5, label=style.escape_text(label), clip_on=False
    )
    show_legend(ax)
    return ax


def show_legend(ax: Axes, location: Corner = "lower right") -> None:
    ax.legend(loc=location, fontsize="small", framealpha=0.85, edgecolor="none")


def select_spaced_indices(length: int, max_count: int = _MAX_POINTS) -> np.ndarray:
    """Return at most ``max_count`` evenly spaced indices below ``length``."""
    return np.linspace(0, length - 1, min(length, max_count)).round().astype(int)


def plot_scores_by_class(
    ax: Axes | None,
    groups: Sequence[tuple[object, Floats]],
    name: str,
    thresholds: Sequence[float] = (),
) -> Axes:
    """The negative and the positive class's scores, as dots over a box of their quartiles."""
    ax = style.prepare_axes(ax, (5.5, 2.6))
    jitter = np.random.default_rng(0)
    finite_scores = [np.sort(values[np.isfinite(values)]) for _, values in groups]
    for row, (values, color) in enumerate(
        zip(finite_scores, (style.NEGATIVE, style.POSITIVE), strict=True)
    ):
        if not len(values):
            continue
        low, median, high = np.quantile(values, [0.25, 0.5, 0.75])
        ax.fill_between([low, high], row - 0.33, row + 0.33, color=color, alpha=0.14, linewidth=0)
        ax.vlines(median, row - 0.33, row + 0.33, color=color, linewidth=2)
        dots = values[select_spaced_indices(len(values), _MAX_DOTS)]
        heights = row + jitter.uniform(-0.25, 0.25, len(dots))
        ax.plot(dots, heights, "o", color=color, markersize=3.5, alpha=0.6, markeredgewidth=0)
    for threshold in thresholds:
        if np.isfinite(threshold):
            ax.axvline(threshold, color="black", linewidth=1, linestyle="--")
    labels = [f"{style.escape_text(label)}\n(n = {len(values):,})" for label, values in groups]
    ax.set_yticks([0, 1], labels)
    ax.tick_params(axis="y", length=0)
    ax.set_ylim(-0.55, 1.55)
    configure_score_axis(ax, np.concatenate(finite_scores), name)
    return ax


def configure_score_axis(ax: Axes, scores: Floats, name: str, which: str = "x") -> None:
    """Label a score axis, and use a log scale if the scores are positive and strongly skewed."""
    is_skewed = False
    if len(scores):
        minimum, median, maximum = np.quantile(scores, [0, 0.5, 1])
        is_skewed = (
            minimum > 0
            and maximum - minimum > 8 * (median - minimum) > 0
            and maximum > 20 * minimum
        )
    if is_skewed:
        set_log_scale(ax, which)
    ax.set(**{f"{which}label": style.escape_text(name) + (" (log scale)" if is_skewed else "")})
