"""The default method: an average of shrinkage discriminants on nested gene panels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import special
from scipy.linalg import lapack

from gxstats.algorithms.base import Algorithm, TunedSetting, list_panel_sizes
from gxstats.algorithms.decision_rule import (
    FittedRule,
    Prior,
    Setting,
    compute_prior_log_odds,
    count_classes,
)
from gxstats.algorithms.folds import Folds, TrainingSet
from gxstats.core.outcomes import Outcome, require_binary
from gxstats.core.types import Bools, Floats, Ints
from gxstats.models.scorers import LinearScorer
from gxstats.selection.univariate import compute_moderated_variances, rank_by_statistic

#: The weight s of the identity in (1 - s) R + s I, for the pooled correlation matrix R.
SHRINKAGES = (0.1, 0.5, 0.9, 1.0)
_RIDGES = np.array([value / (1 - value) for value in SHRINKAGES[:-1]])
# The bandwidth of the smoothed error, in within-class standard deviations of the score.
_BANDWIDTH = 0.6
# A setting's share falls linearly to 0 at this many standard errors above the minimum loss.
_MAX_EXCESS_LOSS = 2.0
# The minimum error rate in that standard error, which would be 0 for separable classes.
_MIN_ERROR_RATE = 0.01
# Both are on the scale of a score whose training class means are -1 and 1.
_MIN_SCORE_SD, _MAX_OFFSET = 0.01, 0.5


@dataclass(frozen=True, kw_only=True)
class AveragedLda(Algorithm):
    """Fits a discriminant for each panel size and shrinkage, and averages those that do well.

    Each discriminant is scaled to training class means of -1 and 1, so the average is one linear
    score. Its held-out class means and variance convert it to log odds.
    """

    label: ClassVar[str] = (
        "average of shrinkage linear discriminants on genes chosen by the moderated t statistic"
    )
    tuning_template: ClassVar[str] = (
        "an average, weighted by smoothed balanced error, of the best of {setting_count:,} "
        "settings in {fold_count}-fold inner cross-validation"
    )
    gives_log_odds: ClassVar[bool] = True

    prior: Prior = 0.5
    n_genes: int | None = None
    max_genes: int | None = None

    def list_settings(self, n_genes: int) -> list[Setting]:
        limit = min(n_genes, self.max_genes or n_genes)
        sizes = [self.n_genes] if self.n_genes else list_panel_sizes(limit)
        return [{"n_genes": size, "shrinkage": value} for size in sizes for value in SHRINKAGES]

    def score_held_out(self, folds: Folds, settings: Sequence[Setting]) -> Floats:
        sizes = _get_sizes(settings)
        sizes = sizes[: np.searchsorted(sizes, folds.n_genes) + 1]
        orders, sds = _rank_genes(folds, sizes[-1])

        def score_set(training_set: TrainingSet) -> Floats:
            genes = orders[training_set.index]
            midpoints, path = _fit_path(training_set, genes, sds[training_set.index], sizes)
            return (training_set.get_held_out_values(genes) - midpoints) @ path

        return folds.collect_held_out_scores(score_set)

    def select_setting(
        self, settings: Sequence[Setting], scores: Floats, outcome: Outcome, errors: Floats
    ) -> TunedSetting:
        is_positive = require_binary(outcome).is_positive
        n_negative, n_positive = count_classes(is_positive)
        mean_difference_se = math.sqrt(1 / n_negative + 1 / n_positive)
        losses = compute_smoothed_errors(scores, is_positive)
        rate = max(losses.min(), _MIN_ERROR_RATE)
        loss_se = math.sqrt(rate * (1 - rate)) * mean_difference_se / 2
        shares = np.maximum(1 - (losses - losses.min()) / (_MAX_EXCESS_LOSS * loss_se), 0)
        shares /= shares.sum()

        average = scores @ shares
        negative_mean, positive_mean, sd = _summarize_scores(average, is_positive)
        # A positive lower bound: noise in the held-out means must not reverse the score.
        slope = np.maximum((positive_mean - negative_mean) / sd, mean_difference_se) / sd
        offset = np.clip((negative_mean + positive_mean) / 2, -_MAX_OFFSET, _MAX_OFFSET)
        intercept = compute_prior_log_odds(self.prior, n_negative, n_positive) - slope * offset
        setting = {"sizes": _get_sizes(settings), "factors": slope * shares, "intercept": intercept}
        return TunedSetting(setting, shares, slope * average + intercept)

    def fit(self, folds: Folds, setting: Setting) -> FittedRule:
        return self.fit_settings(folds, [setting])[0]

    def fit_settings(self, folds: Folds, settings: Sequence[Setting]) -> list[FittedRule]:
        sizes = max((setting["sizes"] for setting in settings), key=len)
        [genes], [sds] = _rank_genes(folds, sizes[-1])
        midpoints, path = _fit_path(folds.get_single_set(), genes, sds, sizes)
        fits = []
        for setting in settings:
            weights = path[:, : len(setting["factors"])] @ setting["factors"]
            used = np.arange(len(genes)) if self.n_genes else np.flatnonzero(weights)
            intercept = float(setting["intercept"] - weights @ midpoints)
            scorer = LinearScorer(weights=weights[used], intercept=intercept)
            fits.append(FittedRule(genes[used], scorer, {"n_genes": len(used)}))
        return fits


def _rank_genes(folds: Folds, max_genes: int) -> tuple[Ints, Floats]:
    """Return each training set's top genes by moderated t, and their moderated SDs."""
    variances = compute_moderated_variances(folds)
    # Under two genes vary within a class, so there is no prior: all genes get one variance.
    for index in np.flatnonzero(variances.min(axis=1) == 0):
        variances[index] = variances[index].max() or 1.0
    orders = rank_by_statistic(folds, folds.moments.difference**2 / variances, int(max_genes))
    return orders, np.sqrt(np.take_along_axis(variances, orders, axis=1))


def _fit_path(
    training_set: TrainingSet, genes: Ints, sds: Floats, sizes: Ints
) -> tuple[Floats, Floats]:
    """Return the class midpoints of ``genes``, and a column of weights for each setting."""
    moments, is_positive = training_set.folds.moments, training_set.is_positive
    differences = moments.difference[training_set.index, genes]
    midpoints, df = moments.midpoint[training_set.index, genes], max(len(is_positive) - 2, 1)
    residuals = training_set.get_training_values(genes)
    residuals -= (midpoints + np.outer([-0.5, 0.5], differences))[is_positive.astype(np.intp)]
    residuals *= 1 / (sds * math.sqrt(df))
    effects = differences / sds
    weights = solve_shrinkage_path(residuals, effects, np.minimum(sizes, len(genes)))
    separations = effects @ weights
    weights *= 2 / np.where(separations > 0, separations, np.inf)
    return midpoints, weights / sds[:, None]


def solve_shrinkage_path(residuals: Floats, effects: Floats, sizes: Ints) -> Floats:
    """Solve ((1 - s) Z'Z + s I) w = ``effects`` on each prefix of the columns of Z, ``residuals``.

    The result has a column for each size and shrinkage s, up to a positive factor.
    """
    row_count, gene_count = residuals.shape
    is_in_prefix = np.arange(gene_count)[:, None] < sizes
    weights = np.zeros((gene_count, len(sizes), len(SHRINKAGES)))
    weights[:, :, -1] = effects[:, None] * is_in_prefix

    # The Cholesky factor of a prefix is a leading block, so one factor serves all small panels.
    if primal_count := int(np.searchsorted(sizes, row_count, side="right")):
        size = sizes[primal_count - 1]
        gram = residuals[:, :size].T @ residuals[:, :size]
        for column, root in enumerate(_factorize_with_ridges(gram)):
            whitened = lapack.dtrtrs(root, effects[:size], lower=True)[0]
            prefixes = whitened[:, None] * is_in_prefix[:size, :primal_count]
            weights[:size, :primal_count, column] = lapack.dtrtrs(
                root, prefixes, lower=True, trans=1
            )[0]

    # With more genes than rows, Woodbury's identity gives a system with one equation per row.
    if primal_count < len(sizes):
        gram, start = np.zeros((row_count, row_count)), 0
        for index, size in enumerate(sizes[primal_count:], primal_count):
            gram += residuals[:, start:size] @ residuals[:, start:size].T
            projection, start = residuals[:, :size] @ effects[:size], size
            roots = _factorize_with_ridges(gram)
            duals = [lapack.dpotrs(root, projection, lower=True)[0] for root in roots]
            weights[:size, index, :-1] = (effects[:size] - np.array(duals) @ residuals[:, :size]).T
    return weights.reshape(gene_count, -1)


def _factorize_with_ridges(gram: Floats) -> list[Floats]:
    """Return the lower Cholesky factor of ``gram`` + r I for each ridge r, in Fortran order."""
    matrices = np.repeat(gram[None], len(_RIDGES), axis=0)
    matrices.reshape(len(_RIDGES), -1)[:, :: len(gram) + 1] += _RIDGES[:, None]
    return [lapack.dpotrf(m.T, lower=True, clean=False, overwrite_a=True)[0] for m in matrices]


def compute_smoothed_errors(scores: Floats, is_positive: Bools) -> Floats:
    """The balanced error of each column at threshold 0, with a normal CDF in place of the step."""
    scaled = scores / (_BANDWIDTH * _summarize_scores(scores, is_positive)[2])
    false_negative_rates = special.ndtr(-scaled[is_positive]).mean(axis=0)
    return (false_negative_rates + special.ndtr(scaled[~is_positive]).mean(axis=0)) / 2


def _summarize_scores(scores: Floats, is_positive: Bools) -> tuple[Floats, Floats, Floats]:
    """Return the negative mean, the positive mean and the within-class SD, classes weighted 1:1."""
    negative, positive = scores[~is_positive], scores[is_positive]
    sd = np.sqrt((negative.var(axis=0, ddof=1) + positive.var(axis=0, ddof=1)) / 2)
    return negative.mean(axis=0), positive.mean(axis=0), np.maximum(sd, _MIN_SCORE_SD)


def _get_sizes(settings: Sequence[Setting]) -> Ints:
    return np.array([setting["n_genes"] for setting in settings[:: len(SHRINKAGES)]])
