"""Fisher's linear discriminant, with the pseudo-inverse of the pooled covariance."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gxstats.algorithms.decision_rule import Rule, compute_prior_log_odds
from gxstats.algorithms.linalg import add_multiple, dot, solve_cholesky
from gxstats.algorithms.moments import Moments, compute_class_moments
from gxstats.core.jit import jit
from gxstats.core.types import Bools, Floats, Ints
from gxstats.models.scorers import LinearScorer

#: Singular values below this fraction of the data's norm are treated as zero.
RANK_TOLERANCE = 1e-8


@dataclass(frozen=True, kw_only=True)
class Fisher(Rule):
    label: ClassVar[str] = "Fisher's discriminant"
    gives_log_odds: ClassVar[bool] = True

    def fit(self, x: Floats, is_positive: Bools) -> LinearScorer:
        return self.build_scorer(x, is_positive, compute_class_moments(x, is_positive))

    def score_prefixes(self, x: Floats, is_positive: Bools, x_test: Floats, sizes: Ints) -> Floats:
        return self.score_path(x, is_positive, compute_class_moments(x, is_positive), x_test)[
            :, sizes - 1
        ]

    def build_scorer(self, x: Floats, is_positive: Bools, moments: Moments) -> LinearScorer:
        directions, singular_values = compute_principal_axes(
            compute_residuals(x, is_positive, moments)
        )
        weights = directions @ (moments.difference[0] @ directions / singular_values**2)
        offset = weights @ moments.midpoint[0]
        return LinearScorer(
            weights=weights, intercept=self._compute_prior_log_odds(moments) - offset
        )

    def score_path(self, x: Floats, is_positive: Bools, moments: Moments, x_test: Floats) -> Floats:
        centred = np.ascontiguousarray((x_test - moments.midpoint).T)
        scores = _score_path(
            compute_residuals(x, is_positive, moments), moments.difference[0], centred
        )
        return scores.T + self._compute_prior_log_odds(moments)

    def _compute_prior_log_odds(self, moments: Moments) -> float:
        return compute_prior_log_odds(self.prior, moments.n_negative, moments.n_positive).item()


@dataclass(frozen=True, kw_only=True)
class Lda(Fisher):
    """Fisher's rule, limited to gene counts at which the covariance can be invertible."""

    label: ClassVar[str] = "linear discriminant"

    def get_max_genes(self, is_positive: Bools) -> float:
        return max(len(is_positive) - 2, 1)


def compute_residuals(x: Floats, is_positive: Bools, moments: Moments) -> Floats:
    """Return Z, genes by samples, centred by class and scaled so Z Z' is the pooled covariance."""
    centred = x.T.copy()
    for members in (is_positive, ~is_positive):
        centred[:, members] -= x[members].mean(axis=0)[:, None]
    centred[moments.var_pooled[0] == 0] = 0
    return centred / math.sqrt(max(len(x) - 2, 1))


def compute_principal_axes(z: Floats) -> tuple[Floats, Floats]:
    """The left singular vectors and the singular values of ``z`` that are not rounding error."""
    directions, singular_values, _ = np.linalg.svd(z, full_matrices=False)
    is_nonzero = singular_values > RANK_TOLERANCE * singular_values[0]
    return directions[:, is_nonzero], singular_values[is_nonzero]


@jit
def _score_path(z: Floats, difference: Floats, x_test: Floats) -> Floats:
    """u' S+ d for each prefix of the genes (rows of all three) and each new sample u.

    With A the genes' coordinates in an orthonormal basis of their span and G = A'A, which has
    full rank, S+ = A G^-2 A'. Each gene adds a row to A, a rank-one Cholesky update of G.
    """
    n = z.shape[1]
    max_rank = min(n, len(z))
    basis, root = np.zeros((max_rank, n)), np.zeros((max_rank, max_rank))
    projected_difference, projected_test = np.zeros(max_rank), np.zeros((x_test.shape[1], max_rank))
    scores = np.zeros(x_test.shape)
    coordinates = np.zeros(max_rank)
    rank, total_norm2 = 0, 0.0
    for gene in range(len(z)):
        residual = z[gene].copy()
        gene_norm2 = dot(residual, residual, n)
        total_norm2 += gene_norm2
        coordinates[:] = 0
        # Centring by class limits the rank to n - 2; at that rank only the projection is needed.
        is_complete = rank >= min(n - 2, max_rank)
        for _ in range(1 if is_complete else 2):  # the second pass restores orthogonality
            for r in range(rank):
                step = dot(basis[r], residual, n)
                coordinates[r] += step
                if not is_complete:
                    add_multiple(residual, -step, basis[r], n)
        residual_norm2 = dot(residual, residual, n)
        if not is_complete and residual_norm2 > RANK_TOLERANCE**2 * total_norm2:
            coordinates[rank] = math.sqrt(residual_norm2)
            basis[rank] = residual / coordinates[rank]
            rank += 1

        add_multiple(projected_difference, difference[gene], coordinates, rank)
        for i in range(x_test.shape[1]):
            add_multiple(projected_test[i], x_test[gene, i], coordinates, rank)
        _update_cholesky(root, coordinates, rank)
        solution = projected_difference.copy()
        solve_cholesky(root, solution, rank)
        solve_cholesky(root, solution, rank)
        for i in range(x_test.shape[1]):
            scores[gene, i] = dot(projected_test[i], solution, rank)
    return scores


@jit
def _update_cholesky(root: Floats, row: Floats, n: int) -> None:
    """Update the lower Cholesky factor of G to that of G + row row', by Givens rotations."""
    for j in range(n):
        length = math.sqrt(root[j, j] ** 2 + row[j] ** 2)
        cosine, sine = root[j, j] / length, row[j] / length
        root[j, j] = length
        for i in range(j + 1, n):
            root[i, j], row[i] = (
                cosine * root[i, j] + sine * row[i],
                cosine * row[i] - sine * root[i, j],
            )
