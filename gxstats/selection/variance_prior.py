"""Smyth's empirical Bayes estimate of each gene's variance."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special
lazy from scipy.optimize import brentq

from gxstats.core.types import Floats


@dataclass(frozen=True)
class VariancePrior:
    """The scaled inverse chi-square distribution that the genes' variances are drawn from."""

    df: float
    variance: float

    @classmethod
    def fit(cls, variances: Floats, df: float | Floats) -> VariancePrior:
        """Match the mean and the variance of the log variances, ignoring zero variances."""
        is_variable = variances > 0
        half_df = np.asarray(df)[is_variable] / 2 if np.ndim(df) else np.array([df / 2])
        variances = variances[is_variable]
        if len(variances) < 2:
            return cls(0.0, 0.0)
        values, inverse = np.unique(half_df, return_inverse=True)
        logs = np.log(variances) + (np.log(values) - special.digamma(values))[inverse]
        excess = logs.var(ddof=1) - special.zeta(2, values)[inverse].mean()
        if excess <= 0:
            return cls(math.inf, float(variances.mean()))
        half = _invert_trigamma(excess)
        return cls(2 * half, math.exp(logs.mean() + special.digamma(half) - math.log(half)))

    def compute_posterior(self, variances: Floats, df: float | Floats) -> Floats:
        if math.isinf(self.df):
            return np.full_like(variances, self.variance)
        return (self.df * self.variance + df * variances) / (self.df + df)


def _invert_trigamma(value: float) -> float:
    # 1/x < trigamma(x) < 1/x + 1/x^2 brackets the root.
    return brentq(lambda x: special.zeta(2, x) - value, 0.5 / value, 2 + 2 / value, rtol=1e-13)
