"""Logistic regression: statsmodels' likelihood with an optimizer that detects separation."""

import numpy as np
lazy from statsmodels.discrete.discrete_model import Logit

from gxstats.core.types import Bools, Floats
from gxstats.stats.likelihood import LikelihoodFit, maximize_likelihood, scale_to_unit_range


def fit_logistic(
    is_positive: Bools, columns: Floats, *, offset: Floats | None = None, center: bool = True
) -> LikelihoodFit:
    """Fit an intercept and ``columns``. If ``center``, the intercept is at their mid-range."""
    scaled, scale = scale_to_unit_range(columns)
    design = np.column_stack([np.ones(len(columns)), scaled if center else columns / scale])
    model = Logit(is_positive.astype(float), design, offset=offset, check_rank=False, hasconst=True)

    def evaluate_likelihood(parameters: Floats) -> tuple[float, Floats, Floats]:
        with np.errstate(over="ignore", divide="ignore"):
            return (
                float(model.loglike(parameters)),
                model.score(parameters),
                -model.hessian(parameters),
            )

    return maximize_likelihood(evaluate_likelihood, np.append(1.0, scale))
