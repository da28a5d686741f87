"""Learning curves."""

import pandas as pd
lazy from matplotlib.axes import Axes

from gxstats.plots import style

_CURVE_GID = "learning curve"


def plot_learning_curve(
    ax: Axes | None,
    points: pd.DataFrame,
    fitted: pd.DataFrame,
    *,
    current_size: int,
    name: str,
    xlabel: str,
    ylabel: str,
) -> Axes:
    """Observed points, the fitted curve (dashed beyond ``current_size``) and its band.

    A further curve on the same axes takes the next colour.
    """
    ax = style.prepare_axes(ax)
    n_existing_curves = sum(line.get_gid() == _CURVE_GID for line in ax.lines)
    color, n = style.get_color(n_existing_curves), fitted["n"]
    ax.fill_between(n, fitted["conf_low"], fitted["conf_high"], color=color, alpha=0.14, lw=0)
    interpolated, extrapolated = fitted[n <= current_size], fitted[n >= current_size]
    ax.plot(
        interpolated["n"],
        interpolated["estimate"],
        color=color,
        label=style.escape_text(name),
        gid=_CURVE_GID,
    )
    ax.plot(extrapolated["n"], extrapolated["estimate"], "--", color=color)
    ax.plot(points["n"], points["estimate"], "o", color=color, markersize=4)
    if not n_existing_curves:
        ax.axvline(current_size, color=style.GUIDE, linewidth=0.9, linestyle=":")
        ax.annotate(
            "present size",
            (current_size, 1),
            xycoords=ax.get_xaxis_transform(),
            xytext=(0, 3),
            textcoords="offset points",
            ha="center",
            color=style.GUIDE,
            fontsize="small",
        )
    ax.set_xlim(0, max(n.max(), ax.get_xlim()[1] if n_existing_curves else 0))
    ax.set(xlabel=xlabel, ylabel=ylabel[0].upper() + ylabel[1:])
    ax.grid(axis="y", alpha=0.25, linewidth=0.6)
    ax.legend(frameon=False, fontsize="small")
    return ax
