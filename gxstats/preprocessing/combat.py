"""ComBat's empirical Bayes estimates of batch effects, by the formulas of R's sva.

Johnson, Li and Rabinovic (2007), Biostatistics 8, 118-127. doi:10.1093/biostatistics/kxj037
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from gxstats.core.types import Floats

type CombatVariant = Literal["parametric", "mean_only", "nonparametric"]

_TOLERANCE, _MAX_ITERATIONS = 1e-10, 1000


@dataclass(frozen=True)
class BatchEffects:
    """Each gene's location and scale in one batch. ``(z - locations) / scales`` removes them."""

    locations: Floats
    scales: Floats


def estimate_batch_effects(z: Floats, variant: CombatVariant = "parametric") -> BatchEffects:
    """Shrink each gene's mean and variance towards those of the other genes.

    ``z`` is one batch, samples by genes, standardised by the reference mean and SD. It may have
    missing values, and needs at least two genes, none of them constant.
    """
    counts = (~np.isnan(z)).sum(axis=0)
    means, variances = np.nanmean(z, axis=0), np.nanvar(z, axis=0, ddof=1)
    if variant == "nonparametric":
        return _estimate_nonparametric_effects(counts, means, variances)
    prior_mean, prior_variance = means.mean(), means.var(ddof=1)
    if variant == "mean_only":  # sva weights the batch mean as one sample
        locations = (prior_variance * means + prior_mean) / (prior_variance + 1)
        return BatchEffects(locations, np.ones(len(means)))

    # The inverse gamma prior's terms are multiplied by its variance, which may be 0.
    center, dispersion = variances.mean(), variances.var(ddof=1)
    weights, posterior = counts * prior_variance, variances
    for _ in range(_MAX_ITERATIONS):
        locations = (weights * means + posterior * prior_mean) / (weights + posterior)
        squares = (counts - 1) * variances + counts * (means - locations) ** 2
        previous = posterior
        posterior = (dispersion * (center + squares / 2) + center**3) / (
            dispersion * (counts / 2 + 1) + center**2
        )
        if np.allclose(posterior, previous, rtol=_TOLERANCE, atol=0):
            break
    return BatchEffects(locations, np.sqrt(posterior))


def _estimate_nonparametric_effects(
    counts: Floats, means: Floats, variances: Floats
) -> BatchEffects:
    """Average the other genes' moments, weighted by each gene's likelihood under them."""
    sizes = counts[:, None]
    squares = (sizes - 1) * variances[:, None] + sizes * (means[:, None] - means) ** 2
    log_likelihoods = -(sizes * np.log(variances) + squares / variances) / 2
    np.fill_diagonal(log_likelihoods, -np.inf)
    weights = np.exp(log_likelihoods - log_likelihoods.max(axis=1, keepdims=True))
    weights /= weights.sum(axis=1, keepdims=True)
    return BatchEffects(weights @ means, np.sqrt(weights @ variances))
