"""Nearest centroid, with a choice of centre and of distance."""

import dataclasses
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from gxstats.algorithms.decision_rule import Rule
from gxstats.algorithms.diagonal_rules import NearestMean
from gxstats.algorithms.folds import Folds
from gxstats.algorithms.linear_discriminant import Fisher
from gxstats.algorithms.moments import Moments, compute_class_moments
from gxstats.algorithms.prefix_distances import compute_prefix_similarities
from gxstats.core.errors import InputError
from gxstats.core.types import Bools, Floats, Ints
from gxstats.models.scorers import CentroidScorer, Scorer


@dataclass(frozen=True, kw_only=True)
class NearestCentroid(Rule):
    label: ClassVar[str] = "nearest centroid"

    metric: Literal["euclidean", "cosine", "correlation", "mahalanobis"] = "euclidean"
    centre: Literal["mean", "median"] = "mean"

    def __post_init__(self) -> None:
        if self.metric in ("cosine", "correlation") and self.prior != 0.5:
            raise InputError(
                f"Nearest centroid by {self.metric} has no place for a prior. Move its cut-off "
                "with cutoff=gx.cutoff(prior=...) instead."
            )

    @property
    def is_linear(self) -> bool:
        return self.metric in ("euclidean", "mahalanobis")

    def fit(self, x: Floats, is_positive: Bools) -> Scorer:
        moments = self._compute_moments(x, is_positive)
        if self.metric == "euclidean":
            return NearestMean(prior=self.prior).build_scorer(moments)
        if self.metric == "mahalanobis":
            return Fisher(prior=self.prior).build_scorer(x, is_positive, moments)
        negative, positive = moments.means[:, 0]
        return CentroidScorer(metric=self.metric, negative=negative, positive=positive)

    def score_held_out(self, folds: Folds, orders: Ints, sizes: Ints) -> Floats:
        if (self.metric, self.centre) == ("euclidean", "mean"):
            return NearestMean(prior=self.prior).score_held_out(folds, orders, sizes)
        return super().score_held_out(folds, orders, sizes)

    def score_prefixes(self, x: Floats, is_positive: Bools, x_test: Floats, sizes: Ints) -> Floats:
        moments = self._compute_moments(x, is_positive)
        if self.metric == "euclidean":
            scores = NearestMean(prior=self.prior).score_path(
                moments, x_test, np.zeros(len(x_test), int)
            )
        elif self.metric == "mahalanobis":
            scores = Fisher(prior=self.prior).score_path(x, is_positive, moments, x_test)
        else:
            similarity = compute_prefix_similarities(x_test, moments.means[:, 0], self.metric)
            scores = similarity[..., 1] - similarity[..., 0]
        return scores[:, sizes - 1]

    def _compute_moments(self, x: Floats, is_positive: Bools) -> Moments:
        moments = compute_class_moments(x, is_positive)
        if self.centre == "mean":
            return moments
        negative = np.median(x[~is_positive], axis=0, keepdims=True)
        positive = np.median(x[is_positive], axis=0, keepdims=True)
        return dataclasses.replace(
            moments, midpoint=(negative + positive) / 2, difference=positive - negative
        )
