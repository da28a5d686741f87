"""Logistic regression on the selected genes."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gxstats.algorithms.decision_rule import Rule, compute_sample_weights
from gxstats.algorithms.elastic_net_solver import FINAL_TOLERANCE, TUNING_TOLERANCE, LogisticProblem
from gxstats.core.types import Bools, Floats, Ints
from gxstats.models.scorers import LinearScorer


@dataclass(frozen=True, kw_only=True)
class Logistic(Rule):
    """Has a ridge penalty, 1/n unless given: selected genes often separate the training classes."""

    label: ClassVar[str] = "ridge logistic regression"
    gives_log_odds: ClassVar[bool] = True

    penalty: float | None = None
    standardize: bool = True

    def list_gene_counts(self, max_genes: int) -> Ints:
        # Each gene count needs a separate fit, so above 10 the counts grow by a factor of 1.25.
        steps = np.round(10 * 1.25 ** np.arange(60)).astype(int)
        return np.unique(np.minimum([*range(1, 10), *steps], max_genes))

    def fit(self, x: Floats, is_positive: Bools) -> LinearScorer:
        problem = self._build_problem(x, is_positive)
        problem.solve(self.penalty or 1 / len(x), 0.0, FINAL_TOLERANCE)
        weights = np.zeros(x.shape[1])
        active, active_weights, intercept = problem.get_solution()
        weights[active] = active_weights
        return LinearScorer(weights=weights, intercept=intercept)

    def score_prefixes(self, x: Floats, is_positive: Bools, x_test: Floats, sizes: Ints) -> Floats:
        problem, scores = self._build_problem(x, is_positive), []
        for size in sizes:
            problem.solve(self.penalty or 1 / len(x), 0.0, TUNING_TOLERANCE, size)
            scores.append(problem.score(x_test))
        return np.column_stack(scores)

    def _build_problem(self, x: Floats, is_positive: Bools) -> LogisticProblem:
        weights = compute_sample_weights(self.prior, is_positive)
        return LogisticProblem.from_data(x, is_positive, weights, self.standardize)
