"""A confusion table as a heat map."""

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from gxstats.plots import style

_MAX_HORIZONTAL_LABEL_CHARACTERS = 36


def plot_confusion_table(table: pd.DataFrame, ax: Axes | None) -> Axes:
    """Print each count, and shade it by its share of the column, so that small classes show."""
    side = max(3.8, 0.45 * len(table) + 1.6)
    ax = style.prepare_axes(ax, (side + 1.2, side))
    counts = table.to_numpy()
    shares = counts / np.maximum(counts.sum(axis=0), 1)
    image = ax.imshow(100 * shares, cmap="Blues", vmin=0, vmax=100, aspect="auto")
    for (row, column), count in np.ndenumerate(counts):
        color = "white" if shares[row, column] > 0.6 else "black" if count else style.GUIDE
        ax.text(column, row, f"{count:,}", ha="center", va="center", color=color)
    labels = [style.escape_text(label) for label in table.columns]
    ax.set_xticks(range(len(labels)), labels)
    if max(map(len, labels)) * len(labels) > _MAX_HORIZONTAL_LABEL_CHARACTERS:
        ax.set_xticks(range(len(labels)), labels, rotation=40, ha="right", rotation_mode="anchor")
    ax.set_yticks(range(len(table)), [style.escape_text(label) for label in table.index])
    ax.set(xlabel=str(table.columns.name).capitalize(), ylabel=str(table.index.name).capitalize())
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    ax.figure.colorbar(image, ax=ax, label="Share of the column (%)").outline.set_visible(False)
    return ax
