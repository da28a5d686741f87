"""Rules that treat genes one by one, so a prefix's score is a cumulative sum."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from gxstats.algorithms.decision_rule import Prior, Rule, compute_prior_log_odds
from gxstats.algorithms.folds import Folds
from gxstats.algorithms.moments import Moments, clip_variance, compute_class_moments
from gxstats.core.types import Bools, Floats, Ints
from gxstats.models.scorers import (
    LinearScorer,
    NaiveBayesScorer,
    WeightedVoteScorer,
    compute_log_likelihood_ratios,
    divide_or_zero,
)

# Lower bound on class variance / pooled variance: floored values can have zero class variance.
_MIN_VARIANCE_FRACTION = 1e-3


@dataclass(frozen=True, kw_only=True)
class _MidpointRule(Rule):
    """Scores sum(w (x - midpoint)) / scale + the prior log odds."""

    def compute_weights(self, moments: Moments) -> Floats:
        raise NotImplementedError

    def compute_prefix_scales(self, moments: Moments) -> Floats:
        return np.ones_like(moments.midpoint)

    def fit(self, x: Floats, is_positive: Bools) -> LinearScorer:
        return self.build_scorer(compute_class_moments(x, is_positive))

    def build_scorer(self, moments: Moments) -> LinearScorer:
        weights = self.compute_weights(moments)[0] / self.compute_prefix_scales(moments)[0, -1]
        log_odds = compute_prior_log_odds(self.prior, moments.n_negative, moments.n_positive).item()
        return LinearScorer(
            weights=weights, intercept=log_odds - (weights * moments.midpoint).sum()
        )

    def score_held_out(self, folds: Folds, orders: Ints, sizes: Ints) -> Floats:
        moments = folds.moments.select_genes(orders)
        scores = self.score_path(
            moments, folds.get_held_out_values(orders), folds.fold[folds.tested]
        )
        return scores[:, sizes - 1]

    def score_path(self, moments: Moments, x_test: Floats, set_index: Ints) -> Floats:
        """Score every gene prefix; row i of ``x_test`` uses training set ``own[i]``."""
        sums = np.cumsum(
            (x_test - moments.midpoint[set_index]) * self.compute_weights(moments)[set_index],
            axis=1,
        )
        log_odds = compute_prior_log_odds(self.prior, moments.n_negative, moments.n_positive)
        return sums / self.compute_prefix_scales(moments)[set_index] + log_odds[set_index]


@dataclass(frozen=True, kw_only=True)
class NearestMean(_MidpointRule):
    """Bayes' rule for normal classes in which all genes have one variance."""

    label: ClassVar[str] = "nearest mean"

    def compute_weights(self, moments: Moments) -> Floats:
        return moments.difference

    def compute_prefix_scales(self, moments: Moments) -> Floats:
        sizes = np.arange(1, moments.midpoint.shape[1] + 1)
        largest = np.maximum.accumulate(np.abs(moments.difference), axis=1)
        return clip_variance(np.cumsum(moments.var_pooled, axis=1) / sizes, largest)


@dataclass(frozen=True, kw_only=True)
class DiagonalLda(_MidpointRule):
    label: ClassVar[str] = "diagonal linear discriminant"
    gives_log_odds: ClassVar[bool] = True

    def compute_weights(self, moments: Moments) -> Floats:
        return moments.difference / moments.floored_variance


@dataclass(frozen=True, kw_only=True)
class CompoundCovariate(_MidpointRule):
    label: ClassVar[str] = "compound covariate"

    prior: Prior = field(default=0.5, init=False)  # the threshold is the midpoint

    def compute_weights(self, moments: Moments) -> Floats:
        return moments.t


@dataclass(frozen=True, kw_only=True)
class GolubVote(Rule):
    label: ClassVar[str] = "weighted vote"

    prior: Prior = field(default=0.5, init=False)  # each gene votes about its midpoint
    no_call_below: float = 0.3

    @property
    def is_linear(self) -> bool:
        return False  # the vote is divided by the sum of its absolute terms

    def fit(self, x: Floats, is_positive: Bools) -> WeightedVoteScorer:
        moments = compute_class_moments(x, is_positive)
        return WeightedVoteScorer(
            weights=moments.snr[0], centres=moments.midpoint[0], no_call_below=self.no_call_below
        )

    def score_prefixes(self, x: Floats, is_positive: Bools, x_test: Floats, sizes: Ints) -> Floats:
        votes = self.fit(x, is_positive).compute_votes(x_test)
        return divide_or_zero(np.cumsum(votes, axis=1), np.cumsum(np.abs(votes), axis=1))[
            :, sizes - 1
        ]


@dataclass(frozen=True, kw_only=True)
class NaiveBayes(Rule):
    label: ClassVar[str] = "Gaussian naive Bayes"
    gives_log_odds: ClassVar[bool] = True

    @property
    def is_linear(self) -> bool:
        return False

    def fit(self, x: Floats, is_positive: Bools) -> NaiveBayesScorer:
        moments = compute_class_moments(x, is_positive)
        log_odds = compute_prior_log_odds(self.prior, moments.n_negative, moments.n_positive)
        return NaiveBayesScorer(
            means=moments.means[:, 0],
            variances=_compute_class_variances(moments)[:, 0],
            prior_log_odds=log_odds.item(),
        )

    def score_held_out(self, folds: Folds, orders: Ints, sizes: Ints) -> Floats:
        moments, set_index = folds.moments.select_genes(orders), folds.fold[folds.tested]
        terms = compute_log_likelihood_ratios(
            folds.get_held_out_values(orders),
            moments.means[:, set_index],
            _compute_class_variances(moments)[:, set_index],
        )
        log_odds = compute_prior_log_odds(self.prior, moments.n_negative, moments.n_positive)
        return np.cumsum(terms, axis=1)[:, sizes - 1] + log_odds[set_index]


def _compute_class_variances(moments: Moments) -> Floats:
    variances = np.stack([moments.var_negative, moments.var_positive])
    return np.maximum(variances, _MIN_VARIANCE_FRACTION * moments.floored_variance)
