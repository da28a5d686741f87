"""Confidence bands for a ROC curve.

Each point of the empirical curve has a likelihood region: the (FPF, TPF) at which the two binomial
deviances sum to at most a critical value. The band is the union of those regions along the curve.
"""

import math

import numpy as np

from gxstats.core.types import Floats
from gxstats.performance.roc_counts import RocCounts
from gxstats.stats.intervals import bisect_boundary, compute_z_critical, find_deviance_lower_limit

_MAX_PATH_POINTS = 1200
#: The empirical curve is a step function, so its maximum deviation is less than a continuous
#: process's. Subtracting this from z kept simulated coverage above 95%, even with 5 cases and 300
#: controls.
_DISCRETENESS_CORRECTION = 0.25
#: Fractions of the critical value allotted to the controls; they trace one quadrant of a region.
_DEVIANCE_SPLITS = np.sin(np.linspace(0, np.pi / 2, 13))[:, None] ** 2


def compute_critical_value(
    sizes: tuple[float, float], conf_level: float, *, simultaneous: bool
) -> float:
    """Return the chi-square quantile or, if ``simultaneous``, that of its maximum over the curve.

    The latter is Miller and Siegmund's approximation for a standardized Brownian bridge, over the
    range of rates that the smaller class can resolve.
    """
    pointwise = compute_z_critical(conf_level)
    if not simultaneous:
        return pointwise**2
    length = 2 * math.log(max(min(sizes), 2))

    def exceeds_alpha(z: float) -> bool:
        density = math.exp(-(z**2) / 2) / math.sqrt(2 * math.pi)
        return density * ((z - 1 / z) * length + 4 / z) > 1 - conf_level

    return (
        max(bisect_boundary(exceeds_alpha, pointwise, 10.0) - _DISCRETENESS_CORRECTION, pointwise)
        ** 2
    )


def compute_band_limits(
    curve: RocCounts, sizes: tuple[float, float], fpf: Floats, critical: float
) -> tuple[Floats, Floats]:
    """The limits of TPF at each ``fpf``, with ``sizes`` independent cases and controls."""
    path_fpf, path_tpf = _interpolate_path(curve)
    fpf_low, fpf_high = _compute_rate_limits(path_fpf, sizes[1], critical * _DEVIANCE_SPLITS)
    tpf_low, tpf_high = _compute_rate_limits(path_tpf, sizes[0], critical * (1 - _DEVIANCE_SPLITS))
    low = np.min([np.interp(fpf, x, y) for x, y in zip(fpf_high, tpf_low, strict=True)], axis=0)
    high = np.max([np.interp(fpf, x, y) for x, y in zip(fpf_low, tpf_high, strict=True)], axis=0)
    return low, high


def make_rate_grid(low: float = 0, high: float = 1, n_points: int = 301) -> Floats:
    """Return rates spaced more densely near both ends, where a band's curvature is greatest."""
    return low + (high - low) * np.sin(np.linspace(0, np.pi / 2, n_points)) ** 2


def _interpolate_path(curve: RocCounts) -> tuple[Floats, Floats]:
    """Return FPF and TPF from (0, 0) to (1, 1) in steps of one sample, interpolating over ties."""
    n_below = curve.fn + curve.tn
    steps = np.linspace(0, n_below[-1], round(n_below[-1]) + 1)
    if len(steps) > _MAX_PATH_POINTS:
        rates = make_rate_grid(n_points=_MAX_PATH_POINTS // 4)
        cuts = np.concatenate([c.searchsorted(rates * c[-1]) for c in (curve.fn, curve.tn)])
        grid_steps = (rates * n_below[-1]).round()
        steps = np.unique(
            np.concatenate([n_below[cuts], n_below[np.maximum(cuts - 1, 0)], grid_steps])
        )
    path_fpf, path_tpf = (
        1 - np.interp(steps[::-1], n_below, c) / c[-1] for c in (curve.tn, curve.fn)
    )
    return path_fpf, path_tpf


def _compute_rate_limits(rates: Floats, n: float, max_deviance: Floats) -> tuple[Floats, Floats]:
    unique_rates, inverse = np.unique(rates, return_inverse=True)
    lower, mirrored = find_deviance_lower_limit(
        n * np.array([unique_rates, 1 - unique_rates])[:, None], n, max_deviance
    )
    return lower[:, inverse], 1 - mirrored[:, inverse]
