"""Plots of resampled performance, gene selection, comparisons and permutations."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from gxstats.core.result import Estimate
from gxstats.core.text import format_term
from gxstats.core.types import Floats
from gxstats.plots import style
from gxstats.plots.forest import plot_forest


def plot_estimates(ax: Axes | None, rows: Sequence[Estimate], bounds: tuple[float, float]) -> Axes:
    ax = plot_forest([format_term(row.term) for row in rows], rows, ax=ax, limits=bounds)
    ax.plot([], [], "o-", color=style.MAIN, markersize=5.5, label="resampled")
    ax.plot(
        [row.extra["apparent"] for row in rows],
        range(len(rows)),
        "D",
        markerfacecolor="none",
        color=style.ACCENT,
        clip_on=False,
        label="apparent (on the training samples)",
    )
    _add_legend_above(ax)
    return ax


def plot_split_distribution(
    ax: Axes | None, values: Mapping[str, Floats], bounds: tuple[float, float]
) -> Axes:
    """Plot a marker for each distinct value, with an area that increases with its frequency."""
    ax = style.prepare_axes(ax, (5.5, 2.8))
    for index, column in enumerate(values.values()):
        defined = column[~np.isnan(column)]
        if not len(defined):
            continue
        levels, counts = np.unique(defined.round(2), return_counts=True)
        areas = 8 + 400 * counts / len(defined)
        rows = np.full(len(levels), index)
        ax.scatter(levels, rows, areas, color=style.MAIN, alpha=0.45, linewidths=0)
        ax.plot(defined.mean(), index, "|", color=style.ACCENT, markersize=18, markeredgewidth=2)
    ax.set_yticks(range(len(values)), list(values))
    ax.set(xlim=_pad_bounds(bounds, 0.05), ylim=(len(values) - 0.4, -0.6))
    ax.set_xlabel("Value in each test set (the bar is the mean)")
    return ax


def plot_panel_sizes(ax: Axes | None, estimates: Mapping[int, Estimate]) -> Axes:
    """Plot one measure and its confidence band against the maximum number of genes."""
    ax, sizes, rows = style.prepare_axes(ax, (5.5, 3.0)), list(estimates), list(estimates.values())
    limits = [row.conf_low for row in rows], [row.conf_high for row in rows]
    ax.fill_between(sizes, *limits, color=style.MAIN, alpha=0.15, linewidth=0)
    ax.plot(sizes, [row.estimate for row in rows], "o-", color=style.MAIN, markersize=4)
    label = format_term(rows[0].term)
    ax.set(xscale="log", xlabel="Maximum number of genes", ylabel=label[:1].upper() + label[1:])
    ticks = list(
        itertools.takewhile(lambda size: (1.5 if size < 200 else 2.5) * size < sizes[-1], sizes)
    )
    ticks = [*ticks[:: 1 + len(ticks) // 8], sizes[-1]]
    ax.set_xticks(ticks, [f"{size:,}" for size in ticks])
    ax.minorticks_off()
    return ax


def plot_gene_frequency(ax: Axes | None, genes: pd.DataFrame) -> Axes:
    ax = style.prepare_axes(ax, (5.5, 1.1 + 0.2 * len(genes)))
    rows, in_final = np.arange(len(genes)), genes["in_final_model"].to_numpy()
    for members, color, label in (
        (in_final, style.MAIN, "in the final model"),
        (~in_final, style.GUIDE, "not in it"),
    ):
        if members.any():
            ax.barh(rows[members], genes["frequency"][members], 0.7, color=color, label=label)
    ax.set_yticks(rows, [style.escape_text(gene) for gene in genes.index], fontsize="small")
    ax.tick_params(axis="y", length=0)
    ax.set(xlim=(0, 1), ylim=(len(genes) - 0.4, -0.6))
    ax.set_xlabel("Share of training sets that selected the gene")
    _add_legend_above(ax)
    return ax


def plot_sample_errors(ax: Axes | None, by_class: Sequence[tuple[object, Floats]]) -> Axes:
    ax, start = style.prepare_axes(ax, (5.5, 3.0)), 0
    for (label, error_rates), color in zip(by_class, (style.NEGATIVE, style.POSITIVE), strict=True):
        ordered = np.sort(error_rates[~np.isnan(error_rates)])
        x = start + np.arange(len(ordered))
        ax.vlines(x, 0, ordered, color=color, linewidth=0.8)
        ax.plot(x, ordered, "o", color=color, markersize=3, label=style.escape_text(label))
        start += len(ordered) + 2
    ax.set(xticks=[], ylim=(-0.03, 1.03), xlabel="Samples", ylabel="Share of times missed")
    _add_legend_above(ax)
    return ax


def plot_methods(
    ax: Axes | None,
    labels: Sequence[str],
    rows: Sequence[Estimate],
    one_se_range: tuple[float, float],
    measure: str,
) -> Axes:
    ax = plot_forest(labels, rows, ax=ax, xlabel=_capitalize_first(measure), digits=3)
    label = "* within one standard error of the best"
    ax.axvspan(*one_se_range, color=style.GUIDE, alpha=0.2, linewidth=0, label=label)
    _add_legend_above(ax)
    return ax


def plot_null_distribution(
    ax: Axes | None,
    null: Floats,
    observed: float,
    measure: str,
    bounds: tuple[float, float],
    label: str,
) -> Axes:
    ax = style.prepare_axes(ax, (5.5, 3.2))
    ax.hist(null, bins=40, range=bounds, color=style.GUIDE, label="outcomes permuted")
    ax.axvline(observed, color=style.ACCENT, linewidth=2, label=label)
    ax.yaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    ax.set(xlim=_pad_bounds(bounds, 0.01), xlabel=_capitalize_first(measure), ylabel="Permutations")
    _add_legend_above(ax)
    return ax


def _pad_bounds(bounds: tuple[float, float], fraction: float) -> tuple[float, float]:
    margin = fraction * (bounds[1] - bounds[0])
    return bounds[0] - margin, bounds[1] + margin


def _capitalize_first(label: str) -> str:
    return label[0].upper() + label[1:]


def _add_legend_above(ax: Axes) -> None:
    ax.legend(
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=2,
        frameon=False,
        fontsize="small",
        borderaxespad=0.2,
    )
