"""A selector combined with a rule for time to event, tuned over round panel sizes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gxstats.algorithms.base import list_panel_sizes
from gxstats.algorithms.cox_base import CoxAlgorithm
from gxstats.algorithms.cox_rules import CoxRule
from gxstats.algorithms.cox_scores import compute_cox_scores
from gxstats.algorithms.decision_rule import FittedRule, Setting
from gxstats.algorithms.folds import Folds, TrainingSet
from gxstats.core.types import Floats, Ints
from gxstats.models.scorers import LinearScorer
from gxstats.selection.selector import Selector, select_top_k
from gxstats.selection.univariate import AllGenes


@dataclass(frozen=True, kw_only=True)
class CoxScore(Selector):
    """Constant genes come last, and ties go to the first gene id."""

    label: ClassVar[str] = "the Cox score statistic"

    def rank_genes_per_set(self, folds: Folds, max_genes: int) -> Ints:
        training_sets = [training_set.risk_sets for training_set in folds]
        scores = compute_cox_scores(folds.matrix.values, folds.rows, training_sets, folds.fills)
        strength = np.where(scores.is_constant, -1, np.abs(scores.z))
        if folds.eligible is not None:
            strength[~folds.eligible] = -2
        return select_top_k(strength, min(max_genes, folds.n_genes))


@dataclass(frozen=True, kw_only=True)
class SelectThenRegress(CoxAlgorithm):
    selector: Selector
    rule: CoxRule
    n_genes: int | None
    max_genes: int | None

    def __post_init__(self) -> None:
        genes = "all genes" if self._uses_all_genes else f"genes chosen by {self.selector.label}"
        object.__setattr__(self, "label", f"{self.rule.label} on {genes}")

    @property
    def _uses_all_genes(self) -> bool:
        return isinstance(self.selector, AllGenes)

    @property
    def needs_calibration(self) -> bool:
        return not (self._uses_all_genes and self.rule.gives_log_hazard)

    def list_settings(self, n_genes: int) -> list[Setting]:
        if self._uses_all_genes:
            return self.rule.list_variants()
        limit = min(n_genes, self.max_genes or n_genes)
        sizes = [self.n_genes] if self.n_genes else list_panel_sizes(limit)
        return [
            {"n_genes": size, **variant} for size in sizes for variant in self.rule.list_variants()
        ]

    def score_held_out(self, folds: Folds, settings: Sequence[Setting]) -> Floats:
        variants = self.rule.list_variants()
        sizes = [setting.get("n_genes") for setting in settings[:: len(variants)]]
        orders = self._rank_genes(folds, sizes[-1])

        def score_set(training_set: TrainingSet) -> Floats:
            genes, risk_sets = orders[training_set.index], training_set.risk_sets
            x = training_set.get_sorted_values(genes)
            x_test = training_set.get_held_out_values(genes)
            x_test -= x.mean(axis=0)
            paths = (self.rule.fit_weights(x[:, :size], risk_sets, variants) for size in sizes)
            return np.hstack([x_test[:, : len(path)] @ path for path in paths])

        return folds.collect_held_out_scores(score_set)

    def fit(self, folds: Folds, setting: Setting) -> FittedRule:
        training_set = folds.get_single_set()
        [genes] = self._rank_genes(folds, setting.get("n_genes"))
        x = training_set.get_sorted_values(genes)
        weights = self.rule.fit_weights(x, training_set.risk_sets, [setting])[:, 0]
        weights *= setting.get("slope", 1.0)
        scorer = LinearScorer(weights=weights, intercept=-float(x.mean(axis=0) @ weights))
        variant = {name: setting[name] for name in self.rule.list_variants()[0]}
        return FittedRule(genes, scorer, {"n_genes": len(genes), **variant})

    def _rank_genes(self, folds: Folds, max_genes: int | None) -> Sequence[Ints]:
        if max_genes is None:
            return [training_set.genes for training_set in folds]
        return list(self.selector.rank_genes_per_set(folds, max_genes))
