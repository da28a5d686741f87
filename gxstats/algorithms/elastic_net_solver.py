"""Logistic regression with an elastic-net penalty, along a path of problems.

It minimises -mean(weight * log-likelihood) + penalty (alpha |b|_1 + (1 - alpha) |b|^2 / 2), as
glmnet does, by Newton steps whose quadratic subproblems are solved by coordinate descent.
"""

import math
from dataclasses import dataclass

import numpy as np

from gxstats.algorithms.linalg import add_multiple, dot
from gxstats.core.jit import jit
from gxstats.core.types import Bools, Floats, Ints

#: Convergence tolerances: the maximum change in the objective from any one coordinate.
FINAL_TOLERANCE, TUNING_TOLERANCE = 1e-18, 1e-9
_MAX_ITERATIONS = 100_000


@dataclass
class LogisticProblem:
    """A training set, genes in rows and centred, with the last solution as a warm start."""

    genes: Floats
    centres: Floats
    scales: Floats
    target: Floats
    weights: Floats
    coefficients: Floats  # on the standardised genes, then the intercept

    @classmethod
    def from_data(
        cls, x: Floats, is_positive: Bools, weights: Floats, standardize: bool
    ) -> LogisticProblem:
        weights = weights / weights.sum()
        genes, centres, scales = standardize_genes(x, weights, standardize)
        prevalence = weights @ is_positive
        start = np.append(np.zeros(len(genes)), math.log(prevalence / (1 - prevalence)))
        return cls(genes, centres, scales, is_positive.astype(float), weights, start)

    def compute_max_penalty(self, alpha: float) -> float:
        """Return the minimum penalty that zeroes every coefficient (for ridge, a large one)."""
        gradient = self.genes @ (self.weights * (self.target - self.weights @ self.target))
        return float(np.abs(gradient).max()) / max(alpha, 1e-3)

    def solve(
        self, penalty: float, alpha: float, tolerance: float, size: int | None = None
    ) -> None:
        """Solve in place for ``penalty``, using only the first ``size`` genes."""
        l1, l2 = penalty * alpha, penalty * (1 - alpha)
        _solve(self.genes[:size], self.target, self.weights, self.coefficients, l1, l2, tolerance)

    def get_solution(self) -> tuple[Ints, Floats, float]:
        """Return the active genes, their weights on the original scale, and the intercept."""
        active = np.flatnonzero(self.coefficients[:-1] != 0)
        weights = self.coefficients[active] / self.scales[active]
        return active, weights, float(self.coefficients[-1] - weights @ self.centres[active])

    def score(self, x_test: Floats) -> Floats:
        active, weights, intercept = self.get_solution()
        return x_test[:, active] @ weights + intercept


@jit(reorder_sums=True)
def standardize_genes(
    x: Floats, weights: Floats, standardize: bool
) -> tuple[Floats, Floats, Floats]:
    n, p = x.shape
    genes, centres, scales = np.empty((p, n)), np.empty(p), np.ones(p)
    for g in range(p):
        row = genes[g]
        for i in range(n):
            row[i] = x[i, g] - x[0, g]  # makes a constant gene exactly zero
        mean, variance = dot(row, weights, n), 0.0
        for i in range(n):
            row[i] -= mean
            variance += weights[i] * row[i] * row[i]
        centres[g] = x[0, g] + mean
        if standardize and variance > 0:
            scales[g] = math.sqrt(variance)
            inverse = 1 / scales[g]
            for i in range(n):
                row[i] *= inverse
    return genes, centres, scales


@jit
def _solve(
    genes: Floats,
    target: Floats,
    weights: Floats,
    b: Floats,
    l1: float,
    l2: float,
    tolerance: float,
) -> None:
    """Solve on the active set, add the genes whose gradient exceeds ``l1``, and repeat."""
    p, n = genes.shape
    is_active = b[:p] != 0
    while True:
        residual = _run_newton(
            genes, np.flatnonzero(is_active), target, weights, b, l1, l2, tolerance
        )
        has_added = False
        for g in range(p):
            if not is_active[g] and abs(dot(genes[g], residual, n)) > l1 * (1 + 1e-9):
                is_active[g] = has_added = True
        if not has_added:
            return


@jit
def _run_newton(
    genes: Floats,
    active: Ints,
    target: Floats,
    weights: Floats,
    b: Floats,
    l1: float,
    l2: float,
    tolerance: float,
) -> Floats:
    """Minimise over the active genes and the intercept; return the weighted residuals."""
    n, m = len(target), len(active)
    linear = np.full(n, b[-1])
    for g in active:
        add_multiple(linear, b[g], genes[g], n)
    # Genes are centred by the curvature, which takes the intercept out of the sweeps.
    centred, weighted = np.empty((m, n)), np.empty((m, n))
    means, diagonal = np.empty(m), np.empty(m)
    for _ in range(_MAX_ITERATIONS):
        probability = 1 / (1 + np.exp(-linear))
        residual = weights * (target - probability)
        curvature = weights * np.maximum(probability * (1 - probability), 1e-9)
        total = curvature.sum()
        for a in range(m):
            gene = genes[active[a]]
            means[a] = dot(gene, curvature, n) / total
            for i in range(n):
                centred[a, i] = gene[i] - means[a]
                weighted[a, i] = centred[a, i] * curvature[i]
            diagonal[a] = dot(centred[a], weighted[a], n)

        start, shift = b[active], residual.sum() / total
        step = (
            run_coordinate_descent(
                centred, weighted, diagonal, residual.copy(), start, l1, l2, tolerance
            )
            - start
        )
        change = np.full(n, shift)
        for a in range(m):
            add_multiple(change, step[a], centred[a], n)
        # The quadratic approximation is local, so a step changes no log odds by more than 2.
        length = min(1.0, 2 / (np.abs(change).max() + 1e-300))
        b[active] = start + length * step
        b[-1] += length * (shift - dot(means, step, m))
        linear += length * change
        # Newton's method converges quadratically: the next step would be about this one squared.
        if dot(curvature, change * change, n) + l2 * dot(step, step, m) < 100 * tolerance:
            return weights * (target - 1 / (1 + np.exp(-linear)))
    raise ArithmeticError("The penalised logistic regression did not converge.")


@jit
def run_coordinate_descent(
    centred: Floats,
    weighted: Floats,
    diagonal: Floats,
    residual: Floats,
    start: Floats,
    l1: float,
    l2: float,
    tolerance: float,
) -> Floats:
    b, n = start.copy(), len(residual)
    for _ in range(_MAX_ITERATIONS):
        max_change = 0.0
        for a in range(len(b)):
            partial_residual = dot(centred[a], residual, n) + diagonal[a] * b[a]
            value = (
                math.copysign(abs(partial_residual) - l1, partial_residual) / (diagonal[a] + l2)
                if abs(partial_residual) > l1
                else 0.0
            )
            if value != b[a]:
                add_multiple(residual, b[a] - value, weighted[a], n)
                max_change = max(max_change, (diagonal[a] + l2) * (value - b[a]) ** 2)
                b[a] = value
        if max_change < tolerance:
            break
    return b
