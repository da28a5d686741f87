"""Predictive values against prevalence."""

from collections.abc import Callable, Sequence

import numpy as np
lazy from matplotlib.axes import Axes

from gxstats.core import text
from gxstats.core.types import Floats
from gxstats.plots import style

_LOG_AXIS_PREVALENCE = 0.03


def plot_against_prevalence(
    ppv: Callable[[Floats], Floats],
    npv: Callable[[Floats], Floats],
    marked_prevalences: Sequence[float],
    conf_level: float,
    ax: Axes | None,
) -> Axes:
    """Plot PPV and NPV; ``ppv`` and ``npv`` each return rows of estimate, lower and upper limit."""
    ax = style.prepare_axes(ax)
    if min(marked_prevalences, default=1) < _LOG_AXIS_PREVALENCE:
        grid = np.geomspace(min(marked_prevalences) / 3, 0.999, 300)
        ax.set_xscale("log")
        ax.set_xlim(grid[0], 1)
    else:
        grid = np.linspace(0.001, 0.999, 300)
        ax.set_xlim(0, 1)
    for name, values, color, line in (
        ("PPV", ppv, style.POSITIVE, "-"),
        ("NPV", npv, style.NEGATIVE, "--"),
    ):
        estimate, *limits = values(grid)
        ax.fill_between(grid, *limits, color=color, alpha=0.16, linewidth=0)
        ax.plot(grid, estimate, line, color=color, label=name)
        ax.plot(
            marked_prevalences,
            values(np.array(marked_prevalences))[0],
            "o",
            color=color,
            markersize=5,
            clip_on=False,
        )
    for prevalence in marked_prevalences:
        ax.axvline(prevalence, color=style.GUIDE, linewidth=0.8, linestyle=":")
    ax.xaxis.set_major_formatter(lambda value, _: text.format_percent(value))
    ylabel = f"Predictive value, with {text.format_percent(conf_level)} interval"
    ax.set(xlabel="Prevalence", ylabel=ylabel, ylim=(0, 1.02))
    ax.legend(frameon=False)
    return ax
