"""Recursive feature elimination: drop the gene with the smallest weight, refit, and repeat.

The genes are rows of a matrix. A dropped gene is swapped with the last remaining row, so the
final row order is the reverse of the elimination order.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gxstats.algorithms.decision_rule import Prior
from gxstats.algorithms.folds import TrainingSet
from gxstats.algorithms.linalg import add_multiple, add_outer, dot
from gxstats.algorithms.linear_discriminant import compute_principal_axes, compute_residuals
from gxstats.algorithms.moments import compute_class_moments
from gxstats.algorithms.svm import compute_dual_limits, solve_dual
from gxstats.core.jit import jit
from gxstats.core.types import Floats, Ints
from gxstats.selection.selector import Selector

# About 0.1 s of operations, so that SIGINT is handled between kernel calls.
_OPERATIONS_PER_CALL = 300_000_000
# A rank-one downdate whose denominator is below this value has lost too much precision.
_MIN_DENOMINATOR = 1e-3


@dataclass(frozen=True, kw_only=True)
class _Elimination(Selector):
    def eliminate(self, training_set: TrainingSet, ids: Ints) -> None:
        """Sort ``ids`` in place, last eliminated first."""
        raise NotImplementedError

    def rank_genes(self, training_set: TrainingSet, max_genes: int) -> Ints:
        genes = training_set.genes
        is_constant = training_set.folds.moments.is_constant[training_set.index, genes]
        ids = genes[~is_constant]
        self.eliminate(training_set, ids)
        return np.concatenate([ids, genes[is_constant]])


@dataclass(frozen=True, kw_only=True)
class SvmElimination(_Elimination):
    label: ClassVar[str] = "recursive elimination with a support vector machine"

    prior: Prior = 0.5
    cost: float = 100.0

    def eliminate(self, training_set: TrainingSet, ids: Ints) -> None:
        x = training_set.get_training_values(ids)
        genes = (x - x.mean(axis=0)).T.copy()
        limits = compute_dual_limits(self.cost, self.prior, genes.T, training_set.is_positive)
        beta, n_remaining = np.zeros(len(x)), len(ids)
        while n_remaining > 1:
            # Downdates accumulate rounding error, so the Gram matrix is recomputed.
            gram, refresh_at = genes[:n_remaining].T @ genes[:n_remaining], n_remaining // 2
            while n_remaining > refresh_at:
                stop = max(refresh_at, n_remaining - _count_steps_per_call(n_remaining, len(x)))
                _drop_by_svm(genes, ids, gram, limits, beta, n_remaining, stop)
                n_remaining = stop


@dataclass(frozen=True, kw_only=True)
class FisherElimination(_Elimination):
    label: ClassVar[str] = "recursive elimination with Fisher's discriminant"

    def eliminate(self, training_set: TrainingSet, ids: Ints) -> None:
        x = training_set.get_training_values(ids)
        moments = compute_class_moments(x, training_set.is_positive)
        z = compute_residuals(x, training_set.is_positive, moments)
        indices = np.arange(len(ids))
        n_remaining = len(ids)
        while n_remaining > 1:
            remaining = indices[:n_remaining]
            directions, singular_values = compute_principal_axes(z[remaining])
            difference = moments.difference[0, remaining]
            if len(singular_values) == n_remaining:
                precision = directions / singular_values**2 @ directions.T
                _drop_by_precision(precision, difference, remaining)
                break
            # In the basis of the principal axes the Gram matrix is diagonal.
            genes, inverse = (
                np.ascontiguousarray(directions * singular_values),
                np.diag(singular_values**-2.0),
            )
            refresh_at, is_accurate = max(n_remaining // 2, len(singular_values), 1), True
            while n_remaining > refresh_at and is_accurate:
                stop = max(refresh_at, n_remaining - _count_steps_per_call(n_remaining, len(x)))
                n_remaining, is_accurate = _drop_by_gram(
                    genes, remaining, difference, inverse, n_remaining, stop
                )
        ids[:] = ids[indices]


def _count_steps_per_call(n_genes: int, n_samples: int) -> int:
    return 1 + _OPERATIONS_PER_CALL // (n_genes * n_samples + n_samples**3 // 10)


@jit
def _drop_min_weight_gene(genes: Floats, ids: Ints, solution: Floats, n_remaining: int) -> int:
    """Swap the gene with minimum |gene . solution| to the last active row; return its old index."""
    min_index, min_weight = 0, np.inf
    for g in range(n_remaining):
        weight = abs(dot(genes[g], solution, len(solution)))
        if weight < min_weight or (weight == min_weight and ids[g] > ids[min_index]):
            min_index, min_weight = g, weight
    last = n_remaining - 1
    ids[min_index], ids[last] = ids[last], ids[min_index]
    for i in range(genes.shape[1]):
        genes[min_index, i], genes[last, i] = genes[last, i], genes[min_index, i]
    return min_index


@jit
def _drop_by_svm(
    genes: Floats,
    ids: Ints,
    gram: Floats,
    limits: Floats,
    beta: Floats,
    n_remaining: int,
    stop: int,
) -> None:
    for size in range(n_remaining, stop, -1):
        solve_dual(gram, limits, beta)
        _drop_min_weight_gene(genes, ids, beta, size)
        add_outer(gram, -1.0, genes[size - 1], genes[size - 1])


@jit
def _apply_matrix(matrix: Floats, vector: Floats) -> Floats:
    return np.array([dot(matrix[i], vector, len(vector)) for i in range(len(matrix))])


@jit
def _drop_by_gram(
    genes: Floats, ids: Ints, difference: Floats, inverse: Floats, n_remaining: int, stop: int
) -> tuple[int, bool]:
    """While genes outnumber directions, w = A G^-2 A'd, and G^-1 changes by rank one."""
    rank = genes.shape[1]
    projected = np.zeros(rank)
    for g in range(n_remaining):
        add_multiple(projected, difference[g], genes[g], rank)
    for size in range(n_remaining, stop, -1):
        old_index = _drop_min_weight_gene(
            genes, ids, _apply_matrix(inverse, _apply_matrix(inverse, projected)), size
        )
        dropped = genes[size - 1]
        add_multiple(projected, -difference[old_index], dropped, rank)
        difference[old_index] = difference[size - 1]
        solved = _apply_matrix(inverse, dropped)
        denominator = 1 - dot(solved, dropped, rank)
        if denominator < _MIN_DENOMINATOR:
            return size - 1, False
        add_outer(inverse, 1 / denominator, solved, solved)
    return stop, True


def _drop_by_precision(precision: Floats, difference: Floats, ids: Ints) -> None:
    """Once the covariance has an inverse, dropping a gene is one sweep of that inverse."""
    is_remaining, dropped = np.ones(len(ids), dtype=bool), []
    for _ in ids:
        min_index = np.where(is_remaining, np.abs(precision @ difference), np.inf).argmin()
        column = precision[min_index].copy()
        add_outer(precision, -1 / column[min_index], column, column)
        is_remaining[min_index], difference[min_index] = False, 0
        dropped.append(ids[min_index])
    ids[:] = dropped[::-1]
