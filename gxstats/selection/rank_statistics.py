"""Selectors that use only the order of the samples on each gene."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import xlogy

from gxstats.algorithms.folds import Folds, TrainingSet
from gxstats.core.jit import jit
from gxstats.core.types import Bools, Floats, Ints
from gxstats.selection.univariate import Ranking

_WILCOXON, _SPEARMAN, _TNOM, _INFORMATION = range(4)
# Real-valued criteria are multiplied by this and rounded, so near-equal values tie.
_RESOLUTION = 1e8


@dataclass(frozen=True, kw_only=True)
class _CountRanking(Ranking):
    """Ranks by an integer. Such criteria tie often, so the t statistic breaks ties."""

    uses_ranks: ClassVar[bool] = True
    criterion: ClassVar[int]

    def compute_criterion(self, training_set: TrainingSet) -> Floats:
        matrix, rows = training_set.folds.matrix, training_set.rows
        multiplicity = np.stack(
            [
                np.bincount(rows[members], minlength=len(matrix.values))
                for members in (~training_set.is_positive, training_set.is_positive)
            ]
        )
        sizes = np.arange(len(rows) + 1)
        return _scan_thresholds(
            *matrix.compute_cached(_sort_samples), multiplicity, xlogy(sizes, sizes), self.criterion
        )

    def compute_statistic(self, folds: Folds) -> Floats:
        t = np.abs(folds.moments.t)
        return np.stack([self.compute_criterion(training_set) for training_set in folds]) + t / (
            2 + 2 * t
        )


@dataclass(frozen=True, kw_only=True)
class Wilcoxon(_CountRanking):
    label: ClassVar[str] = "the Wilcoxon rank sum"
    criterion: ClassVar[int] = _WILCOXON


@dataclass(frozen=True, kw_only=True)
class Spearman(_CountRanking):
    label: ClassVar[str] = "Spearman's correlation with the class"
    criterion: ClassVar[int] = _SPEARMAN


@dataclass(frozen=True, kw_only=True)
class Tnom(_CountRanking):
    label: ClassVar[str] = "the fewest errors of any single cut (TNoM)"
    criterion: ClassVar[int] = _TNOM


@dataclass(frozen=True, kw_only=True)
class InformationGain(_CountRanking):
    label: ClassVar[str] = "the most information of any single cut"
    criterion: ClassVar[int] = _INFORMATION


@dataclass(frozen=True, kw_only=True)
class MedianVote(_CountRanking):
    label: ClassVar[str] = "the number of samples nearer their own class median"

    def compute_criterion(self, training_set: TrainingSet) -> Floats:
        values, rows = training_set.folds.matrix.values, training_set.rows
        negative, positive = (
            np.sort(values[rows[members]].T.copy(), axis=1)
            for members in (~training_set.is_positive, training_set.is_positive)
        )
        return _count_median_votes(negative, positive)


def _sort_samples(values: Floats) -> tuple[Ints, Bools]:
    """Return each gene's ascending sample order, and a mask of the ends of runs of equal values."""
    genes = values.T.copy()
    order = np.argsort(genes, axis=1).astype(np.uint32)
    genes.sort(axis=1)
    ends_run = np.ones(genes.shape, dtype=bool)
    ends_run[:, :-1] = genes[:, 1:] != genes[:, :-1]
    return order, ends_run


@jit
def _scan_thresholds(
    order: Ints, ends_run: Bools, multiplicity: Ints, n_log_n: Floats, criterion: int
) -> Floats:
    """Scan every threshold of every gene; ``multiplicity`` is each row's multiplicity per class."""
    negative, positive = multiplicity[0], multiplicity[1]
    n0, n1 = negative.sum(), positive.sum()
    n = n0 + n1
    entropy = n_log_n[n] - n_log_n[n0] - n_log_n[n1]
    result = np.empty(len(order))
    for g in range(len(order)):
        below0 = below1 = before0 = before1 = 0
        twice_u, tied, n_correct, min_entropy = 0, 0, max(n0, n1), entropy
        for i in range(order.shape[1]):
            below0 += negative[order[g, i]]
            below1 += positive[order[g, i]]
            if not ends_run[g, i]:
                continue
            if criterion == _TNOM:
                n_correct = max(n_correct, below0 + n1 - below1, below1 + n0 - below0)
            elif criterion == _INFORMATION:
                low = n_log_n[below0 + below1] - n_log_n[below0] - n_log_n[below1]
                high = n_log_n[n - below0 - below1] - n_log_n[n0 - below0] - n_log_n[n1 - below1]
                min_entropy = min(min_entropy, low + high)
            else:
                twice_u += (below1 - before1) * (below0 + before0)
                run = below0 + below1 - before0 - before1
                tied += run * run * run
                before0, before1 = below0, below1
        if criterion == _WILCOXON:
            result[g] = abs(twice_u - n0 * n1)
        elif criterion == _SPEARMAN:
            correlation = (twice_u - n0 * n1) * math.sqrt(3 * n / (n0 * n1 * max(n**3 - tied, 1)))
            result[g] = round(_RESOLUTION * abs(correlation))
        elif criterion == _TNOM:
            result[g] = n_correct
        else:
            result[g] = round(_RESOLUTION * (entropy - min_entropy) / n)
    return result


@jit
def _count_median_votes(negative: Floats, positive: Floats) -> Floats:
    """The rows are genes, each in ascending order."""
    votes = np.zeros(len(negative))
    n0, n1 = negative.shape[1], positive.shape[1]
    for g in range(len(negative)):
        median0 = (negative[g, (n0 - 1) // 2] + negative[g, n0 // 2]) / 2
        median1 = (positive[g, (n1 - 1) // 2] + positive[g, n1 // 2]) / 2
        for value in negative[g]:
            votes[g] += abs(value - median0) < abs(value - median1)
        for value in positive[g]:
            votes[g] += abs(value - median1) < abs(value - median0)
    return votes
