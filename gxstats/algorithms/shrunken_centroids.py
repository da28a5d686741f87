"""Nearest shrunken centroids (PAM)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gxstats.algorithms.base import Algorithm, build_sparse_fit
from gxstats.algorithms.decision_rule import (
    FittedRule,
    Prior,
    Setting,
    compute_prior_log_odds,
    count_classes,
)
from gxstats.algorithms.folds import Folds, TrainingSet
from gxstats.algorithms.moments import clip_variance
from gxstats.core.types import Floats

#: Shrinkage thresholds, as fractions of the minimum threshold that removes every gene.
SHRINKAGE_FRACTIONS = np.linspace(1, 0, 31)[1:]


class ShrunkenCentroids:
    """One training set's centroids, which can be shrunk towards the overall mean by any amount."""

    def __init__(self, training_set: TrainingSet) -> None:
        moments, index = training_set.folds.moments, (training_set.index, training_set.genes)
        n_negative, n_positive = count_classes(training_set.is_positive)
        self.prevalence = n_positive / (n_negative + n_positive)
        difference, deviation = moments.difference[index], np.sqrt(moments.var_pooled[index])
        self.mean = moments.midpoint[index] + (self.prevalence - 0.5) * difference
        padded = (deviation + np.median(deviation))[None]
        self.deviation = np.sqrt(clip_variance(padded**2, difference[None])[0])
        self.unit = self.deviation * np.sqrt(1 / n_negative + 1 / n_positive)
        self.statistic = difference / self.unit

    def shrink_difference(self, shrinkage: Floats) -> Floats:
        """Positive less negative centroid, with a row for each amount of shrinkage."""
        shrunken = np.maximum(np.abs(self.statistic) - shrinkage[:, None], 0)
        return shrunken * (np.sign(self.statistic) * self.unit)

    def compute_centroids(self, shrinkage: float) -> Floats:
        """The negative and the positive centroid."""
        shares = np.array([[-self.prevalence], [1 - self.prevalence]])
        return self.mean + shares * self.shrink_difference(np.array([shrinkage]))

    def compute_coefficients(self, shrinkage: Floats) -> tuple[Floats, Floats]:
        """The weights and the intercept of the log likelihood ratio at each shrinkage."""
        difference = self.shrink_difference(shrinkage)
        weights = difference / self.deviation**2
        distance = np.einsum("sg,sg->s", weights, difference)
        return weights, (self.prevalence - 0.5) * distance - weights @ self.mean


@dataclass(frozen=True, kw_only=True)
class Pam(Algorithm):
    label: ClassVar[str] = "nearest shrunken centroids"
    gives_log_odds: ClassVar[bool] = True

    prior: Prior = 0.5
    shrinkage: float | None = None

    def list_settings(self, n_genes: int) -> list[Setting]:
        if self.shrinkage is not None:
            return [{"shrinkage": self.shrinkage}]
        return [{"shrinkage_share": float(share)} for share in SHRINKAGE_FRACTIONS]

    def score_held_out(self, folds: Folds, settings: Sequence[Setting]) -> Floats:
        def score_set(training_set: TrainingSet) -> Floats:
            centroids = ShrunkenCentroids(training_set)
            weights, intercepts = centroids.compute_coefficients(
                self._resolve_shrinkage(centroids, settings)
            )
            log_odds = compute_prior_log_odds(self.prior, *count_classes(training_set.is_positive))
            return (
                training_set.get_held_out_values(training_set.genes) @ weights.T
                + intercepts
                + log_odds
            )

        return folds.collect_held_out_scores(score_set)

    def fit(self, folds: Folds, setting: Setting) -> FittedRule:
        training_set = folds.get_single_set()
        centroids = ShrunkenCentroids(training_set)
        shrinkage = self._resolve_shrinkage(centroids, [setting])
        [weights], [intercept] = centroids.compute_coefficients(shrinkage)
        intercept += compute_prior_log_odds(self.prior, *count_classes(training_set.is_positive))
        resolved = {"shrinkage": shrinkage.item()}
        return build_sparse_fit(
            training_set.genes, weights, intercept, centroids.statistic, resolved
        )

    def _resolve_shrinkage(
        self, centroids: ShrunkenCentroids, settings: Sequence[Setting]
    ) -> Floats:
        if self.shrinkage is not None:
            return np.array([self.shrinkage])
        shares = np.array([setting["shrinkage_share"] for setting in settings])
        return shares * np.abs(centroids.statistic).max()
