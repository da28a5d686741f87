"""The serializable scorers that every fitted rule reduces to.

A scorer takes a matrix whose columns are its genes, in its order. The estimator and the locked
model both score through these classes. Sums run along each row and never through BLAS, so a
sample's score does not depend, even in its last bit, on the batch that it comes in.
"""

from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from gxstats.core.record import Record, Rows, Vector
from gxstats.core.types import Bools, Floats

Metric = Literal["euclidean", "cosine", "correlation"]

#: Distances within this relative tolerance of the k-th smallest are tied with it.
TIE_TOLERANCE = 1e-9


class _BaseScorer(Record):
    #: The default decision threshold.
    threshold: ClassVar[float] = 0.0

    def score(self, x: Floats) -> Floats:
        raise NotImplementedError

    def compute_gene_effects(self) -> Floats:
        """Each gene's approximate change in score per unit, up to a common positive factor."""
        raise NotImplementedError

    def is_no_call(self, scores: Floats) -> Bools:
        return np.zeros(scores.shape, dtype=bool)


class LinearScorer(_BaseScorer):
    form: Literal["linear"] = "linear"
    weights: Vector
    intercept: float

    def score(self, x: Floats) -> Floats:
        return _sum_rows(x * self.weights) + self.intercept

    def compute_gene_effects(self) -> Floats:
        return self.weights


class WeightedVoteScorer(_BaseScorer):
    """Golub's prediction strength, signed towards the positive class."""

    form: Literal["weighted_vote"] = "weighted_vote"
    weights: Vector
    centres: Vector
    no_call_below: float

    def compute_votes(self, x: Floats) -> Floats:
        return (x - self.centres) * self.weights

    def score(self, x: Floats) -> Floats:
        votes = self.compute_votes(x)
        return divide_or_zero(_sum_rows(votes), _sum_rows(np.abs(votes)))

    def compute_gene_effects(self) -> Floats:
        return self.weights

    def is_no_call(self, scores: Floats) -> Bools:
        return np.abs(scores) < self.no_call_below


class PairVoteScorer(_BaseScorer):
    """The weighted share of pairs in which gene ``lower`` lies below gene ``higher``."""

    threshold: ClassVar[float] = 0.5
    form: Literal["pair_votes"] = "pair_votes"
    lower: list[Annotated[int, Field(ge=0)]]
    higher: list[Annotated[int, Field(ge=0)]]
    weights: Vector
    vote_if_equal: Vector

    def compute_votes(self, x: Floats) -> Floats:
        lower, higher = x[:, self.lower], x[:, self.higher]
        return np.where(lower == higher, self.vote_if_equal, lower < higher)

    def score(self, x: Floats) -> Floats:
        return _sum_rows(self.compute_votes(x) * self.weights) / self.weights.sum()

    def compute_gene_effects(self) -> Floats:
        return np.bincount([*self.higher, *self.lower], np.append(self.weights, -self.weights))


class CentroidScorer(_BaseScorer):
    """Similarity to the positive centroid less similarity to the negative one."""

    form: Literal["centroids"] = "centroids"
    metric: Literal["cosine", "correlation"]
    negative: Vector
    positive: Vector

    def score(self, x: Floats) -> Floats:
        negative, positive = normalize_rows(np.stack([self.negative, self.positive]), self.metric)
        return _sum_rows(normalize_rows(x, self.metric) * (positive - negative))

    def compute_gene_effects(self) -> Floats:
        negative, positive = normalize_rows(np.stack([self.negative, self.positive]), self.metric)
        return positive - negative


class NeighbourScorer(_BaseScorer):
    """The weighted share of positives among the k nearest points and any tied with the k-th."""

    threshold: ClassVar[float] = 0.5
    form: Literal["neighbours"] = "neighbours"
    metric: Metric
    k: int = Field(ge=1)
    positive_weight: float
    negative: Rows
    positive: Rows

    def compute_distances(self, x: Floats) -> Floats:
        """Return distances to the negative points, then the positive; squared if Euclidean."""
        points = np.vstack([self.negative, self.positive])
        if self.metric == "euclidean":
            rows = [_sum_rows((points - sample) ** 2) for sample in x]
        else:
            points = normalize_rows(points, self.metric)
            rows = [2 - _sum_rows(points * sample) for sample in normalize_rows(x, self.metric)]
        return np.reshape(rows, (len(x), len(points)))

    def score(self, x: Floats) -> Floats:
        is_positive = np.repeat([False, True], [len(self.negative), len(self.positive)])
        votes = compute_neighbour_votes(
            self.compute_distances(x), is_positive, [self.k], self.positive_weight
        )
        return votes[:, 0]

    def compute_gene_effects(self) -> Floats:
        return self.positive.mean(axis=0) - self.negative.mean(axis=0)


class NaiveBayesScorer(_BaseScorer):
    """The log odds of two normal classes whose genes are independent. Row 0 is the negative."""

    form: Literal["independent_gaussians"] = "independent_gaussians"
    means: Rows
    variances: Rows
    prior_log_odds: float

    def score(self, x: Floats) -> Floats:
        return (
            _sum_rows(compute_log_likelihood_ratios(x, self.means, self.variances))
            + self.prior_log_odds
        )

    def compute_gene_effects(self) -> Floats:
        return (self.means[1] - self.means[0]) / self.variances.mean(axis=0)


class QuadraticScorer(_BaseScorer):
    """The log odds of two normal classes. A factor is the inverse Cholesky root of a covariance."""

    form: Literal["quadratic"] = "quadratic"
    means: Rows
    negative_factor: Rows
    positive_factor: Rows
    prior_log_odds: float

    def compute_terms(self, x: Floats) -> Floats:
        """Return each gene's term of the log likelihood ratio, given the preceding genes."""

        def compute_log_density(mean: Floats, factor: Floats) -> Floats:
            whitened = np.reshape([_sum_rows(factor * row) for row in x - mean], x.shape)
            return np.log(np.diag(factor)) - whitened**2 / 2

        return compute_log_density(self.means[1], self.positive_factor) - compute_log_density(
            self.means[0], self.negative_factor
        )

    def score(self, x: Floats) -> Floats:
        return _sum_rows(self.compute_terms(x)) + self.prior_log_odds

    def compute_gene_effects(self) -> Floats:
        factors = np.vstack([self.negative_factor, self.positive_factor])
        return factors.T @ (factors @ (self.means[1] - self.means[0]))


Scorer = Annotated[
    LinearScorer
    | WeightedVoteScorer
    | PairVoteScorer
    | CentroidScorer
    | NeighbourScorer
    | NaiveBayesScorer
    | QuadraticScorer,
    Field(discriminator="form"),
]


def divide_or_zero(numerator: Floats, denominator: Floats) -> Floats:
    """Return ``numerator / denominator``, or 0 where ``denominator`` is 0."""
    return numerator / np.where(denominator == 0, np.inf, denominator)


def normalize_rows(x: Floats, metric: str) -> Floats:
    """Scale rows so that dot products are cosines or correlations; zero-norm rows stay zero."""
    if metric == "correlation":
        x = x - x[:, :1]  # makes a constant row exactly zero
        x = x - _sum_rows(x)[:, None] / x.shape[1]
    return divide_or_zero(x, np.sqrt(_sum_rows(x * x))[:, None])


def compute_log_likelihood_ratios(x: Floats, means: Floats, variances: Floats) -> Floats:
    """Each gene's log likelihood ratio; the first axis of the parameters is the class."""
    negative, positive = (
        (x - mean) ** 2 / variance + np.log(variance)
        for mean, variance in zip(means, variances, strict=True)
    )
    return (negative - positive) / 2


def compute_neighbour_votes(
    distances: Floats, is_positive: Bools, ks: list[int], positive_weight: float
) -> Floats:
    """The vote at each k. The last axis runs over points on entry, and over ``ks`` on return."""
    kth = np.sort(distances, axis=-1)[..., np.minimum(ks, len(is_positive)) - 1]
    radius = (kth * (1 + TIE_TOLERANCE))[..., None]
    positive = positive_weight * (distances[..., None, is_positive] <= radius).sum(axis=-1)
    return positive / (positive + (distances[..., None, ~is_positive] <= radius).sum(axis=-1))


def _sum_rows(x: Floats) -> Floats:
    return np.ascontiguousarray(x).sum(axis=1)
