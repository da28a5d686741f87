"""How often each gene is selected, and how alike the selections are."""

from collections.abc import Sequence

import numpy as np

from gxstats.core.aggregation import divide_or_nan
from gxstats.core.types import Floats, Ints


def compute_selection_frequency(
    selections: Sequence[Ints | None], n_genes: int
) -> tuple[Floats, Floats] | None:
    """Each gene's share of the selections, and its mean rank in those that have it."""
    reported = [genes for genes in selections if genes is not None]
    if len(reported) < len(selections):
        return None
    counts, rank_sum = np.zeros(n_genes), np.zeros(n_genes)
    for genes in reported:
        counts[genes] += 1
        rank_sum[genes] += np.arange(1, len(genes) + 1)
    return counts / len(reported), divide_or_nan(rank_sum, counts)


def compute_stability_index(frequency: Floats, n_selections: int) -> float:
    """Nogueira's index: 1 for identical selections, 0 on average for random ones of any sizes.

    It is one minus the mean variance of a gene's being selected, over that under random selection.
    """
    mean_frequency = frequency.mean()
    if n_selections < 2 or mean_frequency in (0, 1):
        return np.nan
    variance = n_selections / (n_selections - 1) * np.mean(frequency * (1 - frequency))
    return float(1 - variance / (mean_frequency * (1 - mean_frequency)))
