"""The lowess smoother for calibration curves and residual plots."""

import numpy as np
lazy from statsmodels.nonparametric.smoothers_lowess import lowess as smooth

from gxstats.core.types import Floats


def smooth_lowess(x: Floats, y: Floats) -> Floats:
    """R's ``lowess(x, y, iter=0)``: columns of sorted x and fitted y."""
    order = np.argsort(x)
    x, y = x[order], y[order]
    with np.errstate(divide="ignore", invalid="ignore"):
        curve = smooth(y, x, frac=2 / 3, it=0, delta=0.01 * np.ptp(x), is_sorted=True)
    # Where one value of x fills the window, statsmodels returns a single y, not their mean.
    tie_starts = np.flatnonzero(np.diff(x, prepend=-np.inf))
    sizes = np.diff(tie_starts, append=len(x))
    if sizes.max() >= 2 * len(x) // 3:
        largest_tie = slice(tie_starts[sizes.argmax()], tie_starts[sizes.argmax()] + sizes.max())
        curve[largest_tie, 1] = y[largest_tie].mean()
    return curve
