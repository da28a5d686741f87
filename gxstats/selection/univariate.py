"""Selectors that rank each gene by a statistic of its class means and variances."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gxstats.algorithms.folds import Folds, TrainingSet
from gxstats.algorithms.moments import clip_variance
from gxstats.core.types import Floats, Ints
from gxstats.selection.selector import Selector, select_top_k
from gxstats.selection.variance_prior import VariancePrior


@dataclass(frozen=True, kw_only=True)
class Ranking(Selector):
    """Ranks by a statistic. Constant genes come last, and ties go to the first gene id."""

    def compute_statistic(self, folds: Folds) -> Floats:
        """Return a new non-negative array with a row for each training set."""
        raise NotImplementedError

    def rank_genes_per_set(self, folds: Folds, max_genes: int) -> Ints:
        return rank_by_statistic(folds, self.compute_statistic(folds), max_genes)


def rank_by_statistic(folds: Folds, statistic: Floats, max_genes: int) -> Ints:
    """Return each training set's top eligible genes. It overwrites ``statistic``."""
    statistic[folds.moments.is_constant] = -1
    if folds.eligible is not None:
        statistic[~folds.eligible] = -2
    return select_top_k(statistic, min(max_genes, folds.n_genes))


@dataclass(frozen=True, kw_only=True)
class PooledT(Ranking):
    label: ClassVar[str] = "the t statistic"

    def compute_statistic(self, folds: Folds) -> Floats:
        return folds.moments.difference**2 / folds.moments.floored_variance


@dataclass(frozen=True, kw_only=True)
class Pearson(PooledT):
    """With two classes r^2 = t^2 / (t^2 + n - 2), so the order is that of t."""

    label: ClassVar[str] = "Pearson's correlation with the class"


@dataclass(frozen=True, kw_only=True)
class Welch(Ranking):
    label: ClassVar[str] = "Welch's t statistic"

    def compute_statistic(self, folds: Folds) -> Floats:
        moments = folds.moments
        variance = (
            moments.var_negative / moments.n_negative + moments.var_positive / moments.n_positive
        )
        return moments.difference**2 / clip_variance(variance, moments.difference)


@dataclass(frozen=True, kw_only=True)
class SignalToNoise(Ranking):
    label: ClassVar[str] = "the signal-to-noise ratio"

    def compute_statistic(self, folds: Folds) -> Floats:
        return np.abs(folds.moments.snr)


@dataclass(frozen=True, kw_only=True)
class ModeratedT(Ranking):
    label: ClassVar[str] = "the moderated t statistic"

    def compute_statistic(self, folds: Folds) -> Floats:
        difference = folds.moments.difference
        return difference**2 / clip_variance(compute_moderated_variances(folds), difference)


def compute_moderated_variances(folds: Folds) -> Floats:
    """Return the empirical Bayes variance of each gene, with a row for each training set."""
    variances = np.empty_like(folds.moments.var_pooled)
    for training_set in folds:
        pooled = folds.moments.var_pooled[training_set.index]
        df = max(len(training_set.rows) - 2, 1)
        prior = VariancePrior.fit(pooled.take(training_set.genes), df)
        variances[training_set.index] = prior.compute_posterior(pooled, df)
    return variances


@dataclass(frozen=True, kw_only=True)
class TwoTailedSnr(Selector):
    """Golub's choice: the highest and the lowest signal-to-noise ratios in turn."""

    label: ClassVar[str] = "the signal-to-noise ratio, half from each end"
    step: ClassVar[int] = 2

    def rank_genes_per_set(self, folds: Folds, max_genes: int) -> Ints:
        snr, orders = folds.moments.snr, []
        for training_set in folds:
            genes = training_set.genes
            set_snr = snr[training_set.index, genes]
            highest, lowest = select_top_k(
                np.stack([set_snr, -set_snr]), min(max_genes, len(genes))
            )
            first, second = (
                (highest, lowest) if set_snr.max() >= -set_snr.min() else (lowest, highest)
            )
            interleaved = dict.fromkeys(np.column_stack([first, second]).ravel())
            orders.append(genes[list(interleaved)[: min(max_genes, folds.n_genes)]])
        return np.stack(orders)


@dataclass(frozen=True, kw_only=True)
class AllGenes(Selector):
    label: ClassVar[str] = "no selection"

    def rank_genes(self, training_set: TrainingSet, max_genes: int) -> Ints:
        return training_set.genes
