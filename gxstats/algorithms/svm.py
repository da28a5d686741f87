"""The linear support vector machine, solved in the dual to allow warm starts.

The dual variables are signed: beta = label * alpha, so that w = X' beta and sum(beta) = 0.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gxstats.algorithms.decision_rule import Prior, Rule, compute_sample_weights
from gxstats.algorithms.linalg import (
    add_multiple,
    add_outer,
    dot,
    factorize_cholesky,
    solve_cholesky,
)
from gxstats.core.jit import jit
from gxstats.core.types import Bools, Floats, Ints
from gxstats.models.scorers import LinearScorer

_TOLERANCE = 1e-9
_RIDGE = 1e-12
_MAX_ITERATIONS = 20_000
_MAX_COST_TIMES_SCALE = 1e11


@dataclass(frozen=True, kw_only=True)
class Svm(Rule):
    label: ClassVar[str] = "linear support vector machine"

    cost: float = 100.0

    def fit(self, x: Floats, is_positive: Bools) -> LinearScorer:
        centre = x.mean(axis=0)
        centred, beta = x - centre, np.zeros(len(x))
        limits = compute_dual_limits(self.cost, self.prior, centred, is_positive)
        intercept = solve_dual(centred @ centred.T, limits, beta)
        weights = beta @ centred
        return LinearScorer(weights=weights, intercept=intercept - weights @ centre)

    def score_prefixes(self, x: Floats, is_positive: Bools, x_test: Floats, sizes: Ints) -> Floats:
        centre = x.mean(axis=0)
        genes, test_genes = (x - centre).T.copy(), (x_test - centre).T.copy()
        limits = compute_dual_limits(self.cost, self.prior, genes.T, is_positive)
        gram, cross = np.zeros((len(x), len(x))), np.zeros((len(x_test), len(x)))
        beta, scores = np.zeros(len(x)), np.empty((len(x_test), len(sizes)))
        for column, (start, stop) in enumerate(zip([0, *sizes], sizes, strict=False)):
            scores[:, column] = _add_genes_and_score(
                genes[start:stop], test_genes[start:stop], gram, cross, limits, beta
            )
        return scores


def compute_dual_limits(cost: float, prior: Prior, centred: Floats, is_positive: Bools) -> Floats:
    """Each beta lies between 0 and its limit, whose sign is the label.

    On raw counts, rounding at the full cost would exceed the margin. The cost is then lowered to
    one that still far outweighs the penalty on the weights.
    """
    scale = np.einsum("sg,sg->s", centred, centred).max()
    if cost * scale > _MAX_COST_TIMES_SCALE:
        cost = _MAX_COST_TIMES_SCALE / scale
    return cost * compute_sample_weights(prior, is_positive) * np.where(is_positive, 1, -1)


@jit
def _add_genes_and_score(
    genes: Floats, test_genes: Floats, gram: Floats, cross: Floats, limits: Floats, beta: Floats
) -> Floats:
    for gene in range(len(genes)):
        add_outer(gram, 1.0, genes[gene], genes[gene])
        add_outer(cross, 1.0, test_genes[gene], genes[gene])
    intercept = solve_dual(gram, limits, beta)
    return np.array([dot(row, beta, len(beta)) + intercept for row in cross])


@jit
def solve_dual(gram: Floats, limits: Floats, beta: Floats) -> float:
    """Improve ``beta`` in place until it is optimal, and return the intercept.

    Pairwise steps (SMO) find which variables lie at a bound, but then converge slowly; a Newton
    step on the others then finishes exactly.
    """
    n = len(beta)
    low, high = np.minimum(limits, 0), np.maximum(limits, 0)
    scale = np.diag(gram).max() + 1e-300
    slack = np.empty(n)  # label - w.x, which equals the intercept on the margin
    for _ in range(_MAX_ITERATIONS):
        for i in range(n):
            slack[i] = np.sign(limits[i]) - dot(gram[i], beta, n)
        while _take_newton_step(gram, low, high, beta, slack, scale):
            pass
        tolerance = max(_TOLERANCE, 1e-15 * scale * np.abs(beta).sum())
        for _ in range(n):
            top, bottom = _take_smo_step(gram, low, high, beta, slack, tolerance)
            if top - bottom <= tolerance:
                return (top + bottom) / 2
    raise ArithmeticError("The support vector machine did not converge.")


@jit
def _take_smo_step(
    gram: Floats, low: Floats, high: Floats, beta: Floats, slack: Floats, tolerance: float
) -> tuple[float, float]:
    """Update the pair with the largest gain, unless the returned intercept bounds have met."""
    n = len(beta)
    up, top, bottom = 0, -np.inf, np.inf
    for i in range(n):
        if beta[i] < high[i] and slack[i] > top:
            up, top = i, slack[i]
        if beta[i] > low[i]:
            bottom = min(bottom, slack[i])
    if top - bottom <= tolerance:
        return top, bottom

    down, best_gain, step = 0, -1.0, 0.0
    for i in range(n):
        if beta[i] > low[i] and slack[i] < top:
            curvature = max(gram[up, up] + gram[i, i] - 2 * gram[up, i], 1e-100)
            gain = (top - slack[i]) ** 2 / curvature
            if gain > best_gain:
                down, best_gain, step = i, gain, (top - slack[i]) / curvature
    step = min(step, high[up] - beta[up], beta[down] - low[down])
    _update_dual_variable(gram, low, high, beta, slack, up, step)
    _update_dual_variable(gram, low, high, beta, slack, down, -step)
    return top, bottom


@jit
def _take_newton_step(
    gram: Floats, low: Floats, high: Floats, beta: Floats, slack: Floats, scale: float
) -> bool:
    """Take a Newton step on the free variables; return True if one reaches a bound."""
    free = np.flatnonzero((beta > low) & (beta < high))
    m = len(free) - 1
    if m < 1:
        return False
    # The last free variable absorbs the constraint on the sum.
    last = free[m]
    hessian, step = np.empty((m, m)), np.empty(m + 1)
    for a in range(m):
        row = gram[free[a]]
        for b in range(a + 1):
            hessian[a, b] = row[free[b]] - row[last] - gram[last, free[b]] + gram[last, last]
        hessian[a, a] += _RIDGE * scale  # a zero-curvature step then hits a bound
        step[a] = slack[free[a]] - slack[last]
    factorize_cholesky(hessian, np.full(m, _RIDGE * scale), m)
    solve_cholesky(hessian, step, m)
    step[m] = -step[:m].sum()

    step_length = 1.0
    for a in range(m + 1):
        if step[a] != 0:
            bound = high[free[a]] if step[a] > 0 else low[free[a]]
            step_length = min(step_length, (bound - beta[free[a]]) / step[a])
    for a in range(m + 1):
        _update_dual_variable(gram, low, high, beta, slack, free[a], step_length * step[a])
    return step_length < 1


@jit
def _update_dual_variable(
    gram: Floats, low: Floats, high: Floats, beta: Floats, slack: Floats, i: int, step: float
) -> None:
    """Add to one variable, and put it exactly on a bound that it reaches to within rounding."""
    bound = high[i] if step > 0 else low[i]
    moved = beta[i] + step
    beta[i] = bound if abs(bound - moved) <= 1e-12 * (abs(step) + abs(bound)) else moved
    add_multiple(slack, -step, gram[i], len(slack))
