"""Scatter and Bland-Altman plots of repeated measurements."""

from collections.abc import Sequence

lazy from matplotlib.axes import Axes

from gxstats.core import text
from gxstats.core.result import Estimate
from gxstats.core.types import Bools, Floats
from gxstats.plots.style import ACCENT, GUIDE, MAIN, escape_text, prepare_axes

_MAX_VECTOR_POINTS = 2000


def plot_bland_altman(
    ax: Axes | None,
    means: Floats,
    differences: Floats,
    discordant: Bools,
    lines: Sequence[Estimate],
    label: str,
) -> Axes:
    """Differences against means, with a line and a band for each of ``lines``."""
    ax = prepare_axes(ax)
    for line in lines:
        style = "-" if line.term == "bias" else "--"
        ax.axhspan(line.conf_low, line.conf_high, color=GUIDE, alpha=0.15, linewidth=0)
        ax.axhline(line.estimate, color="black", linestyle=style, linewidth=0.9)
        ax.annotate(
            f"{text.format_term(line.term)}\n{text.format_number(line.estimate, 3)}",
            (1.01, line.estimate),
            xycoords=("axes fraction", "data"),
            va="center",
            fontsize="small",
        )
    ax.axhline(0, color=GUIDE, linestyle=":", linewidth=0.9)
    _draw_points(ax, means, differences, discordant)
    ax.set(xlabel="Mean score of the sample", ylabel=escape_text(label))
    return ax


def plot_replicate_scatter(
    ax: Axes | None, scores: Floats, discordant: Bools, names: Sequence[str], cuts: Sequence[float]
) -> Axes:
    """The second measurement against the first, with the line of equality and the cut-offs."""
    ax = prepare_axes(ax, (4.4, 4.4))
    _draw_points(ax, scores[:, 0], scores[:, 1], discordant)
    ax.axline((scores[0, 0], scores[0, 0]), slope=1, color=GUIDE, linestyle=":")
    for draw, cut in zip((ax.axvline, ax.axhline), cuts, strict=False):
        draw(cut, color="black", linestyle="--", linewidth=0.8)
    ax.set(xlabel=escape_text(names[0]), ylabel=escape_text(names[1]))
    return ax


def _draw_points(ax: Axes, x: Floats, y: Floats, discordant: Bools) -> None:
    rasterize = len(x) > _MAX_VECTOR_POINTS
    size = 1.5 if rasterize else 4
    ax.plot(x[~discordant], y[~discordant], "o", color=MAIN, alpha=0.6, ms=size, mew=0,
            rasterized=rasterize)  # fmt: skip
    if discordant.any():
        ax.plot(x[discordant], y[discordant], "^", color=ACCENT, ms=size + 1, mew=0,
                rasterized=rasterize, label="Calls differ")  # fmt: skip
        ax.legend(frameon=False, loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0)
