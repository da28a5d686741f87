"""Quadratic discriminant analysis."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gxstats.algorithms.decision_rule import Rule, compute_prior_log_odds, count_classes
from gxstats.algorithms.linalg import factorize_cholesky
from gxstats.algorithms.moments import compute_class_moments
from gxstats.core.types import Bools, Floats, Ints
from gxstats.models.scorers import QuadraticScorer

# Lower bound on a gene's conditional class variance, as a fraction of its pooled variance.
_MIN_VARIANCE_FRACTION = 1e-6


@dataclass(frozen=True, kw_only=True)
class Qda(Rule):
    label: ClassVar[str] = "quadratic discriminant"
    gives_log_odds: ClassVar[bool] = True
    min_per_class: ClassVar[int] = 3

    def get_max_genes(self, is_positive: Bools) -> float:
        return max(min(count_classes(is_positive)) - 1, 1)

    @property
    def is_linear(self) -> bool:
        return False

    def fit(self, x: Floats, is_positive: Bools) -> QuadraticScorer:
        moments = compute_class_moments(x, is_positive)
        min_pivots = _MIN_VARIANCE_FRACTION * moments.floored_variance[0]

        def compute_inverse_cholesky(members: Floats) -> Floats:
            centred = members - members.mean(axis=0)
            root = centred.T @ centred / max(len(members) - 1, 1)
            factorize_cholesky(root, min_pivots, len(root))
            return np.tril(np.linalg.inv(np.tril(root)))

        return QuadraticScorer(
            means=moments.means[:, 0],
            negative_factor=compute_inverse_cholesky(x[~is_positive]),
            positive_factor=compute_inverse_cholesky(x[is_positive]),
            prior_log_odds=compute_prior_log_odds(self.prior, *count_classes(is_positive)),
        )

    def score_prefixes(self, x: Floats, is_positive: Bools, x_test: Floats, sizes: Ints) -> Floats:
        # The factors are triangular, so a prefix's factors are their leading blocks.
        scorer = self.fit(x, is_positive)
        return np.cumsum(scorer.compute_terms(x_test), axis=1)[:, sizes - 1] + scorer.prior_log_odds
