"""The shared plot style. Nothing here changes matplotlib's global settings."""

lazy import matplotlib.pyplot as plt
lazy from matplotlib.axes import Axes

# Okabe and Ito's palette, which readers with colour-vision deficiency can tell apart.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
NEGATIVE, POSITIVE = COLORS[:2]
MAIN, ACCENT = COLORS[:2]
GUIDE = "#8A8F98"


def get_color(index: int) -> str:
    return COLORS[index % len(COLORS)]


def escape_text(text: object) -> str:
    """Escape ``$`` (mathtext) and a leading underscore (which hides a legend entry)."""
    escaped = str(text).replace("$", r"\$")
    return f" {escaped}" if escaped.startswith("_") else escaped


def prepare_axes(ax: Axes | None, size: tuple[float, float] = (5.5, 3.8)) -> Axes:
    """Apply the shared style to ``ax``, or to a new figure of ``size`` inches if it is None."""
    if ax is None:
        ax = plt.subplots(figsize=size, layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_axisbelow(True)
    return ax
