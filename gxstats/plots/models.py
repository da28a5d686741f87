"""Plots of genes and classifiers: weights, tuning curve, pair, heat map and volcano."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from gxstats.core.labels import Classes
from gxstats.core.scale import UNLOGGED_PEAK
from gxstats.core.text import format_term
from gxstats.core.types import Bools, Ints, Label
from gxstats.plots.style import (
    ACCENT,
    GUIDE,
    NEGATIVE,
    POSITIVE,
    escape_text,
    get_color,
    prepare_axes,
)

_MAX_BARS = 25
_MAX_HEATMAP_COLUMNS = 200
_HEATMAP_Z_LIMIT = 2.5
_MAX_TICKS = 20


def plot_weights(names: pd.Series, weights: pd.Series, direction: Label, ax: Axes | None) -> Axes:
    """Plot a bar for each gene or pair; ``weights.name`` labels the axis."""
    shown = weights.to_numpy()[:_MAX_BARS]
    ax = prepare_axes(ax, (5.5, 1.2 + 0.2 * len(shown)))
    y_positions = np.arange(len(shown))
    ax.barh(y_positions, shown, color=np.where(shown > 0, POSITIVE, NEGATIVE), height=0.7)
    ax.set_yticks(y_positions, [escape_text(name) for name in names[:_MAX_BARS]], fontsize="small")
    ax.set_ylim(max(len(shown), 1) - 0.4, -0.6)
    ax.axvline(0, color=GUIDE, linewidth=0.8)
    suffix = f" (first {len(shown)} of {len(weights):,})" if len(shown) < len(weights) else ""
    quantity = format_term(str(weights.name)).capitalize()
    ax.set_xlabel(escape_text(f"{quantity}, towards {direction}{suffix}"))
    return ax


def plot_tuning_curve(
    curve: pd.DataFrame, hyperparameters: list[str], loss: str, xlabel: str, ax: Axes | None
) -> Axes:
    """Plot the column ``loss`` against the first hyperparameter, a line per value of the second."""
    ax = prepare_axes(ax)
    lines = curve.groupby(hyperparameters[1]) if len(hyperparameters) > 1 else [(None, curve)]
    for index, (value, line) in enumerate(lines):
        label = None if value is None else f"{hyperparameters[1]} = {value}"
        ax.plot(
            line[hyperparameters[0]],
            line[loss],
            color=get_color(index),
            linewidth=1.3,
            label=label,
        )
    chosen_rows, values = curve[curve["chosen"]], curve[hyperparameters[0]]
    is_integer = values.dtype.kind == "i"
    x, errors = chosen_rows[hyperparameters[0]], chosen_rows[loss]
    # A loss that is relative to no effect is negative, and its poor settings may be far above 0.
    minimum = curve[loss].min()
    bottom = 1.15 * min(minimum, 0)
    top = -0.6 * minimum if minimum < 0 else max(1.35 * curve[loss].max(), 0.1)
    if len(chosen_rows) > 1:
        areas = 4 + 50 * chosen_rows["share"] / chosen_rows["share"].max()
        label = "averaged (area: share)"
        ax.scatter(x, errors, areas, "black", linewidths=0, clip_on=False, zorder=3, label=label)
    else:
        [chosen] = chosen_rows.to_dict("records")
        text = f"{x.item():,}" if is_integer else f"{x.item():.3g}"
        text += "".join(f", with {name} = {chosen[name]}" for name in hyperparameters[1:])
        # Use a line in the legend: a marker could be mistaken for a data point.
        label = f"chosen: {text}"
        ax.vlines(x, bottom, errors, color="black", linewidth=1, linestyle=":", label=label)
        ax.plot(x, errors, "o", color="black", markersize=5, clip_on=False, zorder=3)
    if values.min() > 0 and values.max() > 30 * values.min():
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter("{x:g}")
    elif is_integer and values.nunique() <= _MAX_TICKS:
        ax.set_xticks(values.unique())
    if bottom < 0:
        ax.axhline(0, color=GUIDE, linewidth=0.8, zorder=0)
    ax.set_ylim(bottom, top)
    ax.set(xlabel=xlabel, ylabel=f"Inner {format_term(loss)}")
    ax.legend(frameon=False, ncols=3, fontsize="small", loc="upper right")
    return ax


def plot_gene_pair(
    pair: pd.DataFrame, is_positive: Bools, classes: Classes, ax: Axes | None
) -> Axes:
    """The samples on two genes; those above the diagonal get a positive vote."""
    ax = prepare_axes(ax, (4.6, 4.4))
    values = pair.to_numpy()
    groups = [
        (~is_positive, classes.negative, NEGATIVE, "o"),
        (is_positive, classes.positive, POSITIVE, "^"),
    ]
    for members, label, color, marker in groups:
        ax.plot(
            *values[members].T,
            marker,
            color=color,
            markersize=5,
            alpha=0.8,
            label=escape_text(label),
        )
    if values.min() > 0 and values.max() >= UNLOGGED_PEAK:  # unlogged values are skewed
        ax.set(xscale="log", yscale="log")
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_major_formatter("{x:,g}")
    low, high = min(ax.get_xlim()[0], ax.get_ylim()[0]), max(ax.get_xlim()[1], ax.get_ylim()[1])
    ax.plot([low, high], [low, high], color=GUIDE, linewidth=1, linestyle="--", zorder=1)
    ax.set(xlim=(low, high), ylim=(low, high), aspect="equal")
    ax.set(xlabel=escape_text(pair.columns[0]), ylabel=escape_text(pair.columns[1]))
    ax.legend(frameon=False, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1))
    return ax


def plot_heatmap(
    genes: pd.DataFrame,
    n_genes: int,
    groups: Ints,
    labels: Sequence[Label],
    group_noun: str,
    ax: Axes | None,
) -> Axes:
    """Standardised values, with the samples by group and the genes by their direction.

    ``groups`` has each sample's index into ``labels``.
    """
    ax = prepare_axes(ax, (6.4, 1.3 + 0.15 * genes.shape[1]))
    values = genes.to_numpy()
    deviations = values.std(axis=0, ddof=1)
    z = (values - values.mean(axis=0)) / np.where(deviations > 0, deviations, 1)
    direction = np.sign((groups - groups.mean()) @ z)
    rows, columns = np.argsort(-direction, kind="stable"), np.lexsort((z @ direction, groups))
    extent = (0, len(z), len(rows) - 0.5, -0.5)
    image = ax.imshow(
        z[columns][:, rows].T,
        cmap="RdBu_r",
        vmin=-_HEATMAP_Z_LIMIT,
        vmax=_HEATMAP_Z_LIMIT,
        aspect="auto",
        extent=extent,
        interpolation="none" if len(z) <= _MAX_HEATMAP_COLUMNS else "auto",
    )
    codes, counts = np.unique(groups, return_counts=True)
    for boundary in np.cumsum(counts)[:-1]:
        ax.axvline(boundary, color="black", linewidth=1.2)
    ax.set_xticks(
        np.cumsum(counts) - counts / 2,
        [escape_text(f"{labels[c]} (n = {n:,})") for c, n in zip(codes, counts, strict=True)],
    )
    ax.set_yticks(
        range(len(rows)), [escape_text(gene) for gene in genes.columns[rows]], fontsize="x-small"
    )
    ax.set_xlabel(f"Samples, sorted within each {group_noun} by these genes")
    if len(rows) < n_genes:
        ax.set_ylabel(f"First {len(rows)} of {n_genes:,} genes")
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    ax.figure.colorbar(image, ax=ax, label="Standard deviations", fraction=0.03, pad=0.02)
    return ax


def plot_volcano(genes: pd.DataFrame, estimate_label: str, ax: Axes | None) -> Axes:
    """Plot the tidy rows of a gene table, which must be sorted by p-value."""
    ax = prepare_axes(ax)
    x, y = genes["estimate"], -np.log10(genes["p_value"].clip(lower=1e-300))
    is_significant = genes["p_adjusted"] <= 0.05
    groups = [
        (~is_significant, GUIDE, "other genes"),
        (is_significant, ACCENT, f"FDR ≤ 5% ({is_significant.sum():,})"),
    ]
    for members, color, label in groups:
        ax.plot(
            x[members], y[members], ".", color=color, markersize=3, label=label, rasterized=True
        )
    if len(genes):
        name, top = escape_text(genes["term"].iloc[0]), (x.iloc[0], y.iloc[0])
        ax.annotate(name, top, (0, 4), textcoords="offset points", ha="center", fontsize="small")
    ax.margins(0.08)
    ax.set(xlabel=escape_text(estimate_label), ylabel="−log10 p")
    ax.legend(frameon=False, ncols=2, markerscale=3, loc="lower center", bbox_to_anchor=(0.5, 1))
    return ax
