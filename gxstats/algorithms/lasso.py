"""The lasso and the elastic net, with the penalty tuned along its path."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gxstats.algorithms.base import Algorithm, build_sparse_fit
from gxstats.algorithms.cox_base import CoxAlgorithm
from gxstats.algorithms.cox_solver import CoxProblem
from gxstats.algorithms.decision_rule import FittedRule, Prior, Setting, compute_sample_weights
from gxstats.algorithms.elastic_net_solver import FINAL_TOLERANCE, TUNING_TOLERANCE, LogisticProblem
from gxstats.algorithms.folds import Folds, TrainingSet
from gxstats.core.types import Floats

#: Penalties, as fractions of the minimum penalty that sets every coefficient to zero.
PENALTY_FRACTIONS = np.geomspace(1, 0.01, 51)[1:]


@dataclass(frozen=True, kw_only=True)
class PenaltyPath(Algorithm):
    """The path of an elastic net. A subclass supplies the likelihood."""

    tuning_tolerance: ClassVar[float] = TUNING_TOLERANCE

    penalty: float | None = None
    standardize: bool = True

    @property
    def _l1_ratio(self) -> float:
        return 1.0

    def list_settings(self, n_genes: int) -> list[Setting]:
        if self.penalty is not None:
            return [{"penalty": self.penalty}]
        return [{"penalty_share": float(share)} for share in PENALTY_FRACTIONS]

    def score_held_out(self, folds: Folds, settings: Sequence[Setting]) -> Floats:
        def score_set(training_set: TrainingSet) -> Floats:
            problem = self._build_problem(training_set)
            max_penalty = problem.compute_max_penalty(self._l1_ratio)
            x_test, scores = training_set.get_held_out_values(training_set.genes), []
            for setting in settings:
                problem.solve(
                    self._resolve_penalty(setting, max_penalty),
                    self._l1_ratio,
                    self.tuning_tolerance,
                )
                scores.append(problem.score(x_test))
            return np.column_stack(scores)

        return folds.collect_held_out_scores(score_set)

    def fit(self, folds: Folds, setting: Setting) -> FittedRule:
        training_set = folds.get_single_set()
        problem = self._build_problem(training_set)
        max_penalty = problem.compute_max_penalty(self._l1_ratio)
        penalty = self._resolve_penalty(setting, max_penalty)
        # Warm starts along the penalty path keep the active set small.
        for step in max_penalty * PENALTY_FRACTIONS[::3]:
            if step > penalty:
                problem.solve(step, self._l1_ratio, self.tuning_tolerance)
        problem.solve(penalty, self._l1_ratio, FINAL_TOLERANCE)
        active, weights, intercept = problem.get_solution()
        importance = problem.coefficients[active]
        return build_sparse_fit(
            training_set.genes[active], weights, intercept, importance, {"penalty": penalty}
        )

    def _build_problem(self, training_set: TrainingSet) -> LogisticProblem | CoxProblem:
        raise NotImplementedError

    def _resolve_penalty(self, setting: Setting, max_penalty: float) -> float:
        return self.penalty or setting["penalty_share"] * max_penalty


@dataclass(frozen=True, kw_only=True)
class Lasso(PenaltyPath):
    label: ClassVar[str] = "lasso logistic regression"
    gives_log_odds: ClassVar[bool] = True

    prior: Prior = 0.5

    def _build_problem(self, training_set: TrainingSet) -> LogisticProblem:
        x, is_positive = (
            training_set.get_training_values(training_set.genes),
            training_set.is_positive,
        )
        weights = compute_sample_weights(self.prior, is_positive)
        return LogisticProblem.from_data(x, is_positive, weights, self.standardize)


@dataclass(frozen=True, kw_only=True)
class ElasticNet(Lasso):
    label: ClassVar[str] = "elastic-net logistic regression"

    alpha: float = 0.5

    @property
    def _l1_ratio(self) -> float:
        return self.alpha


@dataclass(frozen=True, kw_only=True)
class CoxLasso(CoxAlgorithm, PenaltyPath):
    label: ClassVar[str] = "lasso Cox regression"
    tuning_tolerance: ClassVar[float] = 1e-7

    def _build_problem(self, training_set: TrainingSet) -> CoxProblem:
        return CoxProblem.from_training_set(training_set, self.standardize)


@dataclass(frozen=True, kw_only=True)
class CoxElasticNet(CoxLasso):
    label: ClassVar[str] = "elastic-net Cox regression"

    alpha: float = 0.5

    @property
    def _l1_ratio(self) -> float:
        return self.alpha
