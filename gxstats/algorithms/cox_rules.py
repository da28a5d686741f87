"""Rules for time to event: a compound covariate, supervised principal components and ridge."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import linalg

from gxstats.algorithms.cox_scores import RESIDUAL, compute_cox_scores, compute_null_terms
from gxstats.algorithms.cox_solver import CoxProblem, list_gene_blocks
from gxstats.algorithms.decision_rule import Setting
from gxstats.algorithms.elastic_net_solver import FINAL_TOLERANCE, TUNING_TOLERANCE
from gxstats.core.types import Floats
from gxstats.stats.risk_sets import RiskSets

RIDGE_PENALTIES = np.geomspace(1000, 0.01, 11)
# An eigenvalue below this fraction of the largest is rounding error.
_RANK_TOLERANCE = 1e-12


@dataclass(frozen=True, kw_only=True)
class CoxRule:
    """A linear rule for time to event. Its fields are its options."""

    label: ClassVar[str]
    #: Whether its weights are log hazard ratios when no selection has preceded it.
    gives_log_hazard: ClassVar[bool] = False

    def list_variants(self) -> list[Setting]:
        """Return the settings that are tuned jointly with the gene count, simplest first."""
        return [{}]

    def fit_weights(self, x: Floats, risk_sets: RiskSets, variants: Sequence[Setting]) -> Floats:
        """Return a column of gene weights per variant. ``x`` is sorted as ``risk_sets`` is."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class CoxCompoundCovariate(CoxRule):
    """Each gene's weight is its Cox score statistic."""

    label: ClassVar[str] = "compound covariate"

    def fit_weights(self, x: Floats, risk_sets: RiskSets, variants: Sequence[Setting]) -> Floats:
        sorted_positions = np.zeros(risk_sets.order.max() + 1, np.intp)
        sorted_positions[risk_sets.order] = np.arange(len(x))
        weights = compute_cox_scores(x, sorted_positions, [risk_sets]).z[0]
        return _scale_to_unit_variance(weights, risk_sets.center_within_sites(x))


@dataclass(frozen=True, kw_only=True)
class SupervisedComponent(CoxRule):
    """The first principal component of the selected genes, signed by its Cox score."""

    label: ClassVar[str] = "supervised principal component"

    def fit_weights(self, x: Floats, risk_sets: RiskSets, variants: Sequence[Setting]) -> Floats:
        centered = risk_sets.center_within_sites(x)
        is_wide = x.shape[1] > len(x)
        gram = centered @ centered.T if is_wide else centered.T @ centered
        vector = linalg.eigh(gram, subset_by_index=[len(gram) - 1] * 2)[1][:, 0]
        weights = vector @ centered if is_wide else vector * centered.any(axis=0)
        score = compute_null_terms(risk_sets)[:, RESIDUAL] @ centered @ weights
        return _scale_to_unit_variance(-weights if score < 0 else weights, centered)


@dataclass(frozen=True, kw_only=True)
class CoxRidge(CoxRule):
    """The penalty is invariant under rotation, so the fit runs on the principal components.

    There are fewer of them than samples, and coordinate descent converges in a few sweeps.
    """

    label: ClassVar[str] = "ridge Cox regression"
    gives_log_hazard: ClassVar[bool] = True

    penalty: float | None = None
    standardize: bool = True

    def list_variants(self) -> list[Setting]:
        penalties = RIDGE_PENALTIES.tolist() if self.penalty is None else [self.penalty]
        return [{"penalty": penalty} for penalty in penalties]

    def fit_weights(self, x: Floats, risk_sets: RiskSets, variants: Sequence[Setting]) -> Floats:
        def generate_blocks() -> Iterator[CoxProblem]:
            """The standardized genes, without a second copy of all of ``x``."""
            for block in list_gene_blocks(x.shape[1]):
                yield CoxProblem.from_data(x[:, block], risk_sets, self.standardize)

        if x.shape[1] > len(x):
            lengths, vectors = _decompose(sum(b.genes.T @ b.genes for b in generate_blocks()))
            path = self._solve_path(vectors * lengths, risk_sets, variants)
            dual = (vectors / lengths) @ path
            return np.concatenate([b.genes @ dual / b.scales[:, None] for b in generate_blocks()])
        problem = CoxProblem.from_data(x, risk_sets, self.standardize)
        _, vectors = _decompose(problem.genes @ problem.genes.T)
        weights = vectors @ self._solve_path(problem.genes.T @ vectors, risk_sets, variants)
        return weights * (problem.genes.any(axis=1) / problem.scales)[:, None]

    def _solve_path(
        self, components: Floats, risk_sets: RiskSets, variants: Sequence[Setting]
    ) -> Floats:
        problem = CoxProblem.from_data(components, risk_sets, standardize=False)
        tolerance = TUNING_TOLERANCE if len(variants) > 1 else FINAL_TOLERANCE
        path = np.empty((components.shape[1], len(variants)))
        for index, variant in enumerate(variants):
            problem.solve(variant["penalty"], 0.0, tolerance)
            path[:, index] = problem.coefficients
        return path


def _decompose(gram: Any) -> tuple[Floats, Floats]:
    """Return the nonzero singular values that a Gram matrix implies, and their vectors."""
    values, vectors = np.linalg.eigh(gram)
    is_nonzero = values > _RANK_TOLERANCE * values[-1]
    return np.sqrt(values[is_nonzero]), vectors[:, is_nonzero]


def _scale_to_unit_variance(weights: Floats, centered: Floats) -> Floats:
    """Puts the scores of the inner training sets and of the final one on a common scale."""
    return weights[:, None] / ((centered @ weights).std() or 1.0)
