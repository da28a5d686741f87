"""The arcsine interval, which serves every resampled measure."""

import numpy as np

from gxstats.core.types import Floats
from gxstats.stats.intervals import compute_z_critical

#: Its name in the argument ``interval`` and in the column ``method``.
ARCSINE = "arcsine"
#: A factor on the variance for the limit on the better side. On a steep learning curve the final
#: model, which has more patients, is better than the folds' models.
BETTER_LIMIT_INFLATION = 1.5


def compute_arcsine_limits(
    loss: Floats, trial_count: float, inflation: float, conf_level: float
) -> tuple[Floats, Floats]:
    """Limits for a loss in [0, 1] that varies as a proportion of ``trial_count`` trials.

    After Anscombe's transform the variance is ``1 / (4 * trial_count)`` whatever the true loss;
    ``inflation`` multiplies it. The pseudocount 3/8 keeps the upper limit from being too low
    where the observed loss is near 0.
    """
    angle = np.arcsin(np.sqrt((trial_count * loss + 3 / 8) / (trial_count + 3 / 4)))
    margin = compute_z_critical(conf_level) * np.sqrt(inflation / (4 * trial_count))
    low = np.sin(np.maximum(angle - margin, 0)) ** 2
    high = np.sin(np.minimum(angle + margin, np.pi / 2)) ** 2
    # At a low conf_level the pseudocount can shift the angle by more than the margin.
    return np.minimum(low, loss), np.maximum(high, loss)
