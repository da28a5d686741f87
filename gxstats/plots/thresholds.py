"""Plots of expected cost, posterior probability and threshold against prior."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import special
lazy from matplotlib.axes import Axes

from gxstats.core.types import Floats
from gxstats.plots import style
from gxstats.plots.roc import configure_score_axis, select_spaced_indices

_POSTERIOR_WIDTH = 1.7
_NO_THRESHOLD_LABELS = {"everything": "everybody positive", "nothing": "nobody positive"}


def plot_cost_by_threshold(
    ax: Axes | None,
    cuts: Floats,
    costs: Floats,
    baseline_cost: float,
    positive_intervals: Sequence[tuple[float, float]],
    name: str,
) -> Axes:
    """Plot ``costs`` against ``cuts``, which are ordered from the negative to the positive end."""
    ax = style.prepare_axes(ax)
    indices = select_spaced_indices(len(cuts))
    indices = indices[np.isfinite(cuts[indices])]
    ax.step(cuts[indices], costs[indices], color=style.MAIN, label="Apparent cost of a cut here")
    ax.axhline(baseline_cost, color=style.GUIDE, linestyle=":", label="Least cost without the test")
    configure_score_axis(ax, cuts[indices], name)
    x_limits = ax.set_xlim(ax.get_xlim())
    for index, interval in enumerate(positive_intervals):
        label = None if index else "Called positive"
        ax.axvspan(
            *np.clip(interval, *x_limits),
            color=style.POSITIVE,
            alpha=0.12,
            linewidth=0,
            label=label,
        )
    ax.set(ylabel="Expected cost per patient", ylim=(0, min(costs.max() * 1.05, 3 * baseline_cost)))
    ax.legend(fontsize="small", framealpha=0.85, edgecolor="none")
    return ax


def plot_posterior_curve(
    ax: Axes | None,
    scores: Floats,
    risks: Floats,
    decision_probability: float,
    name: str,
    label: str,
) -> Axes:
    """Plot the posterior curve, with a line at ``decision_probability``."""
    ax = style.prepare_axes(ax)
    n_existing_curves = sum(line.get_linewidth() == _POSTERIOR_WIDTH for line in ax.lines)
    ax.plot(
        scores,
        risks,
        color=style.get_color(n_existing_curves),
        linewidth=_POSTERIOR_WIDTH,
        label=label,
    )
    ax.axhline(decision_probability, color=style.GUIDE, linewidth=0.9, linestyle=":")
    configure_score_axis(ax, scores, name)
    ax.set(ylabel="Probability of the positive class", ylim=(-0.02, 1.02))
    ax.legend(frameon=False, fontsize="small")
    return ax


def plot_threshold_by_prior(
    ax: Axes | None, table: pd.DataFrame, scores: Floats, name: str
) -> Axes:
    """Plot thresholds with intervals; a NaN threshold is annotated with its region's ``kind``."""
    ax, table = _prepare_prior_axes(ax, table["prior"]), table.sort_values("prior")
    values = table[["threshold", "conf_low", "conf_high"]].to_numpy()
    finite = np.where(np.isfinite(values), values, np.nan)
    ax.plot(table["prior"], finite[:, 0], "o-", color=style.MAIN, markersize=5, linewidth=1)
    axis_values = np.concatenate([scores, finite[~np.isnan(finite)]])
    configure_score_axis(ax, axis_values, name, "y")
    ax.set_ylabel(f"Threshold for {ax.get_ylabel()}")
    ax.update_datalim([(table["prior"].iloc[0], value) for value in np.sort(axis_values)[[0, -1]]])
    ax.autoscale_view(scalex=False)
    bottom, top = ax.set_ylim(ax.get_ylim())
    ax.vlines(
        table["prior"],
        *np.clip(values[:, 1:], bottom, top).T,
        color=style.MAIN,
        alpha=0.35,
        linewidth=4,
    )
    for prior, kind in table.loc[table["threshold"].isna(), ["prior", "kind"]].to_numpy():
        ax.annotate(
            _NO_THRESHOLD_LABELS.get(kind, "no single cut"),
            (prior, 0.5),
            xycoords=ax.get_xaxis_transform(),
            xytext=(9, 0),
            textcoords="offset points",
            rotation=90,
            ha="center",
            va="center",
            fontsize="small",
        )
    return ax


def plot_rates_by_prior(ax: Axes | None, table: pd.DataFrame) -> Axes:
    ax, table = _prepare_prior_axes(ax, table["prior"]), table.sort_values("prior")
    for term, color, marker in (
        ("sensitivity", style.POSITIVE, "o"),
        ("specificity", style.NEGATIVE, "s"),
    ):
        line_style: dict[str, Any] = {"color": color, "marker": marker, "markersize": 4.5}
        ax.plot(
            table["prior"],
            table[f"{term}_oob"],
            label=f"{term.capitalize()}, out of bag",
            **line_style,
        )
        ax.plot(
            table["prior"],
            table[term],
            ":",
            markerfacecolor="white",
            label=f"{term.capitalize()}, apparent",
            **line_style,
        )
    ax.set(ylabel="Proportion", ylim=(-0.02, 1.02))
    ax.legend(frameon=False, fontsize="small")
    return ax


def _prepare_prior_axes(ax: Axes | None, priors: pd.Series) -> Axes:
    ax = style.prepare_axes(ax)
    ax.set_xscale("logit")
    odds = np.array(
        [priors.min() / (1 - priors.min()) / 1.6, priors.max() / (1 - priors.max()) * 1.6]
    )
    ticks: list[float] = []
    min_spacing = np.log(odds[1] / odds[0]) / 11
    for prior in np.unique(priors):
        if not ticks or special.logit(prior) - special.logit(ticks[-1]) > min_spacing:
            ticks.append(prior)
    ax.set_xticks(ticks, [f"{prior:.4g}" for prior in ticks])
    ax.minorticks_off()
    ax.set(xlim=odds / (1 + odds), xlabel="Prior probability (logit scale)")
    ax.grid(axis="y", alpha=0.25, linewidth=0.6)
    return ax
