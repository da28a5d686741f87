"""Power or precision against the number of patients."""

import math
from collections.abc import Mapping

lazy from matplotlib.axes import Axes

from gxstats.core.types import Floats
from gxstats.plots.style import GUIDE, get_color, prepare_axes

_LINE_STYLES = ("-", "--", "-.", ":")


def plot_size_curves(
    ax: Axes | None,
    sizes: Floats,
    lines: Mapping[str, Floats],
    quantity: str,
    goal: float,
    chosen_size: float,
) -> Axes:
    """Plot ``lines`` against ``sizes``, with reference lines at ``goal`` and ``chosen_size``."""
    ax = prepare_axes(ax)
    if math.isnan(chosen_size):
        ax.text(0.5, 0.5, "No size can be given", ha="center", transform=ax.transAxes)
        ax.set_axis_off()
        return ax
    for index, (label, values) in enumerate(lines.items()):
        style = _LINE_STYLES[index % len(_LINE_STYLES)]
        width, order = (1.7, 3) if index == 0 else (1.1, 2)
        ax.plot(sizes, values, style, color=get_color(index), lw=width, zorder=order, label=label)
    ax.axhline(goal, color=GUIDE, linewidth=0.8)
    ax.axvline(chosen_size, color=GUIDE, linewidth=0.8)
    transform = ax.get_xaxis_transform()
    ax.text(
        chosen_size, 1.01, f"n = {chosen_size:,.0f}", transform=transform, ha="center", va="bottom"
    )
    ax.set(xlabel="Patients in all", ylabel=quantity, xlim=(0, None))
    ax.set_ylim(0, 1.02 if quantity == "Power" else None)
    ax.xaxis.get_major_locator().set_params(integer=True, nbins=7, steps=[1, 2, 5, 10])  # type: ignore[call-arg]
    ax.xaxis.set_major_formatter("{x:,.0f}")
    if len(lines) > 1:
        ax.legend(frameon=False, loc="center right" if quantity == "Power" else "upper right")
    return ax
