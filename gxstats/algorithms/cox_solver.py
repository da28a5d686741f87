"""Cox regression with an elastic-net penalty, along a path of problems.

It minimizes -loglik / n + penalty (alpha |b|_1 + (1 - alpha) |b|^2 / 2) with Breslow's ties, as
glmnet does. A product with the exact Hessian takes two cumulative sums, so the Newton steps use it
and not its diagonal.
"""

import math
from dataclasses import dataclass

import numpy as np

from gxstats.algorithms.elastic_net_solver import run_coordinate_descent, standardize_genes
from gxstats.algorithms.folds import TrainingSet
from gxstats.algorithms.linalg import add_multiple, dot
from gxstats.core.jit import jit
from gxstats.core.types import Bools, Floats, Ints
from gxstats.stats.firth import compute_whitening
from gxstats.stats.risk_sets import RiskSets

_BLOCK_SIZE = 2048
_MAX_ITERATIONS, _MAX_HALVINGS = 1000, 40
# An increase of the objective below this is rounding error.
_ROUNDING_TOLERANCE = 1e-13
# The information of the prior that keeps a coefficient finite when it orders the events perfectly.
_PRIOR_EVENTS = 0.1


@dataclass
class CoxProblem:
    """A training set, genes in rows and centered, with the last solution as a warm start."""

    genes: Floats
    centres: Floats
    scales: Floats
    risk_sets: RiskSets
    coefficients: Floats  # on the standardized genes

    @classmethod
    def from_data(cls, x: Floats, risk_sets: RiskSets, standardize: bool) -> CoxProblem:
        """The rows of ``x`` are sorted as ``risk_sets`` is."""
        weights = np.full(len(x), 1 / len(x))
        genes, centres, scales = standardize_genes(np.ascontiguousarray(x), weights, standardize)
        return cls(genes, centres, scales, risk_sets, np.zeros(len(genes)))

    @classmethod
    def from_training_set(cls, training_set: TrainingSet, standardize: bool) -> CoxProblem:
        """Standardize in blocks, so that only one copy of the training values is in memory."""
        columns, risk_sets = training_set.genes, training_set.risk_sets
        genes = np.empty((len(columns), len(risk_sets.order)))
        centres, scales = np.empty((2, len(columns)))
        for block in list_gene_blocks(len(columns)):
            part = cls.from_data(
                training_set.get_sorted_values(columns[block]), risk_sets, standardize
            )
            genes[block], centres[block], scales[block] = part.genes, part.centres, part.scales
        return cls(genes, centres, scales, risk_sets, np.zeros(len(genes)))

    def compute_max_penalty(self, alpha: float) -> float:
        """Return the minimum penalty that zeroes every coefficient (for ridge, a large one)."""
        row_count, sets = self.genes.shape[1], self.risk_sets
        _, terms = _evaluate(np.zeros(row_count), sets.event, sets.event_counts, sets.site_bounds)
        return float(np.abs(self.genes @ terms[_GRADIENT]).max()) / max(alpha, 1e-3)

    def solve(self, penalty: float, alpha: float, tolerance: float) -> None:
        """Solve in place for ``penalty``."""
        sets, l1, l2 = self.risk_sets, penalty * alpha, penalty * (1 - alpha)
        _solve(
            self.genes,
            sets.event,
            sets.event_counts,
            sets.site_bounds,
            self.coefficients,
            l1,
            l2,
            tolerance,
        )

    def get_solution(self) -> tuple[Ints, Floats, float]:
        """Return the active genes, their weights, and the intercept that centers the score."""
        active = np.flatnonzero(self.coefficients != 0)
        weights = self.coefficients[active] / self.scales[active]
        return active, weights, -float(weights @ self.centres[active])

    def score(self, x_test: Floats) -> Floats:
        active, weights, intercept = self.get_solution()
        return x_test[:, active] @ weights + intercept


def list_gene_blocks(gene_count: int) -> list[slice]:
    return [slice(start, start + _BLOCK_SIZE) for start in range(0, gene_count, _BLOCK_SIZE)]


def fit_cox_coefficients(columns: Floats, risk_sets: RiskSets, subsets: Bools) -> Floats:
    """Return the intercept that centers the score, and the coefficients, for each subset of rows.

    A prior worth a tenth of an event keeps them finite where a level has no events. A column that
    is constant within sites gets 0, and collinear columns share their coefficient.
    """
    centered = risk_sets.center_within_sites(columns[risk_sets.order])
    transform = compute_whitening(centered) * math.sqrt(len(columns))
    whitened, fits = columns @ transform, np.zeros((len(subsets), 1 + columns.shape[1]))
    for fit, is_included in zip(fits, subsets, strict=True):
        subset = risk_sets.select_rows(is_included)
        problem = CoxProblem.from_data(whitened[subset.order], subset, standardize=False)
        problem.solve(_PRIOR_EVENTS / len(subset.order), 0.0, 1e-14)
        fit[0], fit[1:] = problem.get_solution()[2], transform @ problem.coefficients
    return fits


def fit_cox_slopes(scores: Floats, risk_sets: RiskSets) -> Floats:
    """Return each column's Cox coefficient, or its standard error at 0 if that is larger.

    The lower bound keeps noise in held-out scores from reversing a rule or making it constant.
    """
    columns = np.ascontiguousarray(scores[risk_sets.order].T)
    return _fit_slopes(columns, risk_sets.event, risk_sets.event_counts, risk_sets.site_bounds)


@jit
def _fit_slopes(columns: Floats, event: Bools, counts: Floats, bounds: Ints) -> Floats:
    n, slopes, product = len(event), np.ones(len(columns)), np.empty(len(event))
    _, null_terms = _evaluate(np.zeros(n), event, counts, bounds)
    for index in range(len(columns)):
        column = (columns[index] - columns[index, 0]).reshape(1, n)
        _multiply_by_hessian(column[0], null_terms, product)
        information = dot(column[0], product, n)
        if information > _ROUNDING_TOLERANCE * dot(column[0], column[0], n) / n:
            slope, l2 = np.zeros(1), _PRIOR_EVENTS * information / counts.sum()
            _solve(column, event, counts, bounds, slope, 0.0, l2, 1e-9)
            slopes[index] = max(slope[0], 1 / math.sqrt(n * information))
    return slopes


# The rows of the array that ``_evaluate`` returns. A row's risk is the fraction ``_SHARE`` of the
# total up to it, and the rows before it hold ``_REMAINDER``. Ratios cannot overflow, as totals can.
_GRADIENT, _SHARE, _REMAINDER, _EXPECTED, _EVENTS = range(5)


@jit
def _evaluate(linear: Floats, event: Bools, counts: Floats, bounds: Ints) -> tuple[float, Floats]:
    """Return -log likelihood / n, and the terms of the derivatives with respect to ``linear``."""
    n, loss = len(linear), 0.0
    terms = np.empty((5, n))
    for site in range(len(bounds) - 1):
        start, stop = bounds[site], bounds[site + 1]
        shift, total, hazard = linear[start], 0.0, 0.0
        for i in range(start, stop):
            if linear[i] > shift:
                total *= math.exp(shift - linear[i])
                shift = linear[i]
            risk = math.exp(linear[i] - shift)
            terms[_SHARE, i], terms[_REMAINDER, i] = risk / (total + risk), total / (total + risk)
            total += risk
            loss -= event[i] * linear[i]
            if counts[i] > 0:
                loss += counts[i] * (shift + math.log(total))
        for i in range(stop - 1, start - 1, -1):
            terms[_EVENTS, i] = counts[i] / n
            hazard += terms[_EVENTS, i]
            terms[_EXPECTED, i] = terms[_SHARE, i] * hazard
            terms[_GRADIENT, i] = event[i] / n - terms[_EXPECTED, i]
            hazard *= terms[_REMAINDER, i]
    return loss / n, terms


@jit(reorder_sums=True)
def _multiply_by_hessian(vector: Floats, terms: Floats, out: Floats) -> None:
    """A site's first row has a remainder of 0, which restarts both recursions."""
    shares, remainders = terms[_SHARE], terms[_REMAINDER]
    expected, events = terms[_EXPECTED], terms[_EVENTS]
    mean, total = 0.0, 0.0
    for i in range(len(vector)):
        mean = remainders[i] * mean + shares[i] * vector[i]
        out[i] = events[i] * mean
    for i in range(len(vector) - 1, -1, -1):
        total += out[i]
        out[i] = expected[i] * vector[i] - shares[i] * total
        total *= remainders[i]


@jit
def _solve(
    genes: Floats,
    event: Bools,
    counts: Floats,
    bounds: Ints,
    b: Floats,
    l1: float,
    l2: float,
    tolerance: float,
) -> None:
    """Solve on the active set, add the genes whose gradient exceeds ``l1``, and repeat."""
    p, n = genes.shape
    is_active = (b != 0) | (l1 == 0)
    while True:
        active = np.flatnonzero(is_active)
        solution, gradient = _run_newton(
            genes[active], event, counts, bounds, b[active], l1, l2, tolerance
        )
        b[active], has_added = solution, False
        for g in range(p):
            if not is_active[g] and abs(dot(genes[g], gradient, n)) > l1 * (1 + 1e-9):
                is_active[g] = has_added = True
        if not has_added:
            return


@jit
def _run_newton(
    genes: Floats,
    event: Bools,
    counts: Floats,
    bounds: Ints,
    b: Floats,
    l1: float,
    l2: float,
    tolerance: float,
) -> tuple[Floats, Floats]:
    """Return the solution for ``genes``, and the gradient with respect to the score."""
    m, n = genes.shape
    linear, products, diagonal = np.zeros(n), np.empty((m, n)), np.empty(m)
    min_diagonal = np.empty(m)  # for a gene that varies only between risk sets
    for a in range(m):
        add_multiple(linear, b[a], genes[a], n)
        min_diagonal[a] = 1e-9 * dot(genes[a], genes[a], n) / n
    loss, terms = _evaluate(linear, event, counts, bounds)
    for _ in range(_MAX_ITERATIONS):
        objective = loss + _compute_penalty(b, l1, l2)
        for a in range(m):
            _multiply_by_hessian(genes[a], terms, products[a])
            diagonal[a] = max(dot(genes[a], products[a], n), min_diagonal[a])
        gradient = terms[_GRADIENT].copy()
        step = run_coordinate_descent(genes, products, diagonal, gradient, b, l1, l2, tolerance) - b
        change = np.zeros(n)
        for a in range(m):
            add_multiple(change, step[a], genes[a], n)
        # The descent has subtracted the Hessian's product with the change from the gradient.
        decrement = dot(terms[_GRADIENT] - gradient, change, n) + l2 * dot(step, step, m)
        max_objective = objective + _ROUNDING_TOLERANCE * (1 + np.abs(linear).max())
        for _ in range(_MAX_HALVINGS):
            loss, terms = _evaluate(linear + change, event, counts, bounds)
            if loss + _compute_penalty(b + step, l1, l2) <= max_objective:
                break
            step, change = step / 2, change / 2
        b, linear = b + step, linear + change
        # Newton's method converges quadratically: the next step would be about this one squared.
        if decrement < 100 * tolerance:
            return b, terms[_GRADIENT]
    raise ArithmeticError("The penalized Cox regression did not converge.")


@jit
def _compute_penalty(b: Floats, l1: float, l2: float) -> float:
    total = 0.0
    for value in b:
        total += l1 * abs(value) + l2 * value * value / 2
    return total
