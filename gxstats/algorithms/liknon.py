"""Liknon: the support vector machine with an L1 penalty, as a linear programme."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
lazy import highspy

from gxstats.algorithms.base import Algorithm, build_sparse_fit
from gxstats.algorithms.decision_rule import FittedRule, Prior, Setting, compute_sample_weights
from gxstats.algorithms.folds import Folds, TrainingSet
from gxstats.core.types import Bools, Floats, Ints

COSTS = np.geomspace(0.1, 100, 10)
_GENES_PER_ROUND = 30
_TOLERANCE = 1e-7
_PRIMAL_SIMPLEX = 4


@dataclass(frozen=True, kw_only=True)
class Liknon(Algorithm):
    label: ClassVar[str] = "Liknon (L1 support vector machine)"

    prior: Prior = 0.5
    cost: float | None = None

    def list_settings(self, n_genes: int) -> list[Setting]:
        return [{"cost": float(cost)} for cost in (COSTS if self.cost is None else [self.cost])]

    def score_held_out(self, folds: Folds, settings: Sequence[Setting]) -> Floats:
        def score_set(training_set: TrainingSet) -> Floats:
            x_test = training_set.get_held_out_values(training_set.genes)
            path = self._solve_path(training_set, settings)
            return np.column_stack([x_test[:, active] @ weights + b for active, weights, b in path])

        return folds.collect_held_out_scores(score_set)

    def fit(self, folds: Folds, setting: Setting) -> FittedRule:
        training_set = folds.get_single_set()
        [(active, weights, intercept)] = self._solve_path(training_set, [setting])
        return build_sparse_fit(training_set.genes[active], weights, intercept, weights, setting)

    def _solve_path(
        self, training_set: TrainingSet, settings: Sequence[Setting]
    ) -> Iterator[tuple[Ints, Floats, float]]:
        programme = _LinearProgramme(
            training_set.get_training_values(training_set.genes), training_set.is_positive
        )
        weights = compute_sample_weights(self.prior, training_set.is_positive)
        return (programme.solve(setting["cost"] * weights) for setting in settings)


class _LinearProgramme:
    """A warm-started linear programme, solved by column generation over the genes.

    Its columns are the n slacks, the intercept, and a non-negative part of each added weight.
    """

    def __init__(self, x: Floats, is_positive: Bools) -> None:
        self.centres, self.n = x.mean(axis=0), len(x)
        labels = np.where(is_positive, 1.0, -1.0)
        self.margins = (x - self.centres) * labels[:, None]
        self.genes, self.signs = np.empty(0, dtype=int), np.empty(0)
        self.optimal = highspy.HighsModelStatus.kOptimal

        self.model = highspy.Highs()
        self.model.setOptionValue("output_flag", False)
        self.model.setOptionValue("presolve", "off")
        # New columns and new costs leave the basis feasible, which suits the primal method.
        self.model.setOptionValue("simplex_strategy", _PRIMAL_SIMPLEX)
        self.samples = np.arange(self.n, dtype=np.int32)
        ones, infinite = np.ones(self.n), np.full(self.n, np.inf)
        self.model.addVars(self.n, np.zeros(self.n), infinite)
        self.model.addRows(self.n, ones, infinite, self.n, self.samples, self.samples, ones)
        self.model.addCol(0, -np.inf, np.inf, self.n, self.samples, labels)

    def solve(self, costs: Floats) -> tuple[Ints, Floats, float]:
        """Return the active genes, their weights and the intercept for the slack ``costs``."""
        self.model.changeColsCost(self.n, self.samples, costs)
        while True:
            self.model.run()
            if self.model.getModelStatus() != self.optimal:
                raise ArithmeticError("Liknon's linear programme was not solved.")
            solution = self.model.getSolution()
            if not self._add_columns(np.array(solution.row_dual) @ self.margins):
                break
        values = np.array(solution.col_value)
        parts = values[self.n + 1 :]
        active, weights = self.genes[parts > 1e-12], (self.signs * parts)[parts > 1e-12]
        return active, weights, float(values[self.n] - weights @ self.centres[active])

    def _add_columns(self, gains: Floats) -> bool:
        gains[self.genes[self.signs * gains[self.genes] > 0]] = 0  # already in the model
        genes = np.flatnonzero(np.abs(gains) > 1 + _TOLERANCE)
        if not len(genes):
            return False
        genes = genes[np.argsort(-np.abs(gains[genes]), kind="stable")[:_GENES_PER_ROUND]]
        m, signs = len(genes), np.sign(gains[genes])
        entries = (self.margins[:, genes] * signs).T.ravel()
        starts, rows = self.n * np.arange(m, dtype=np.int32), np.tile(self.samples, m)
        self.model.addCols(
            m, np.ones(m), np.zeros(m), np.full(m, np.inf), len(entries), starts, rows, entries
        )
        self.genes, self.signs = np.append(self.genes, genes), np.append(self.signs, signs)
        return True
