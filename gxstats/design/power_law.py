"""The bounded, weighted inverse power law: loss = a + b n^-c."""

from dataclasses import dataclass

import numpy as np

from gxstats.core.types import Floats, Ints

#: A pilot study cannot distinguish an exponent below 0.1 from a straight line in log n.
DECAYS = np.geomspace(0.1, 2.0, 61)


@dataclass(frozen=True)
class PowerLaw:
    """One curve for each element of the arrays."""

    plateau: Floats
    scale: Floats
    decay: Floats

    def __call__(self, n: Floats | Ints) -> Floats:
        """The loss of each curve (rows) at each size (columns)."""
        return self.plateau[:, None] + self.scale[:, None] * n ** -self.decay[:, None]


def fit_power_law(sizes: Floats, losses: Floats, weights: Floats) -> PowerLaw:
    """Weighted least squares for each row of ``losses``, with a and b not negative.

    For a given decay the problem is linear, so every decay of a fine grid is solved at once.
    """
    weights = weights / weights.sum()
    x = sizes ** -DECAYS[:, None]
    mean_x, mean_xx = x @ weights, x**2 @ weights
    mean_y, mean_xy = (losses @ weights)[:, None], (losses * weights) @ x.T

    scale = np.maximum((mean_xy - mean_x * mean_y) / (mean_xx - mean_x**2), 0)
    scale = np.where(mean_y < scale * mean_x, mean_xy / mean_xx, scale)  # plateau constrained to 0
    plateau = np.maximum(mean_y - scale * mean_x, 0)
    squared_error = plateau * (plateau + 2 * scale * mean_x - 2 * mean_y) + scale * (
        scale * mean_xx - 2 * mean_xy
    )
    best = np.arange(len(losses)), squared_error.argmin(axis=1)
    return PowerLaw(plateau[best], scale[best], DECAYS[best[1]])
