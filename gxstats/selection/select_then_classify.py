"""A selector combined with a rule: the settings are the prefixes of the selector's ranking."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gxstats.algorithms.base import Algorithm
from gxstats.algorithms.decision_rule import FittedRule, Rule, Setting
from gxstats.algorithms.folds import Folds, TrainingSet
from gxstats.core.errors import InputError
from gxstats.core.types import Floats, Ints
from gxstats.selection.selector import Selector
from gxstats.selection.univariate import AllGenes


@dataclass(frozen=True, kw_only=True)
class SelectThenClassify(Algorithm):
    selector: Selector
    rule: Rule
    n_genes: int | None
    max_genes: int | None

    def __post_init__(self) -> None:
        for trait in ("threshold", "gives_log_odds", "min_per_class"):
            object.__setattr__(self, trait, getattr(self.rule, trait))
        object.__setattr__(self, "uses_ranks", self.selector.uses_ranks)
        genes = "all genes" if self._uses_all_genes else f"genes chosen by {self.selector.label}"
        object.__setattr__(self, "label", f"{self.rule.label} on {genes}")

    @property
    def _uses_all_genes(self) -> bool:
        return isinstance(self.selector, AllGenes)

    @property
    def is_linear(self) -> bool:
        return self.rule.is_linear

    def list_settings(self, n_genes: int) -> list[Setting]:
        if self._uses_all_genes:
            return self.rule.list_variants()
        if self.n_genes is not None:
            sizes = [self.n_genes]
        else:
            limits = (n_genes, self.max_genes, self.selector.max_tuned_genes)
            candidates = self.rule.list_gene_counts(min(filter(None, limits))).tolist()
            sizes = [size for size in candidates if size % self.selector.step == 0] or candidates
        return [
            {"n_genes": size, **variant} for size in sizes for variant in self.rule.list_variants()
        ]

    def score_held_out(self, folds: Folds, settings: Sequence[Setting]) -> Floats:
        if self._uses_all_genes:
            return folds.collect_held_out_scores(self._score_with_all_genes)
        sizes = np.array([s["n_genes"] for s in settings[:: len(self.rule.list_variants())]])
        gene_limit = min(sizes[-1], *(self.rule.get_max_genes(s.is_positive) for s in folds))
        if not self.selector.is_nested:
            return self._score_subsets(folds, sizes, int(min(gene_limit, folds.n_genes)))
        orders = self.selector.rank_genes_per_set(folds, int(gene_limit))
        feasible_sizes = (
            sizes[sizes <= orders.shape[1]] if sizes[0] <= orders.shape[1] else [orders.shape[1]]
        )
        return self.rule.score_held_out(folds, orders, np.asarray(feasible_sizes))

    def fit(self, folds: Folds, setting: Setting) -> FittedRule:
        return self.fit_settings(folds, [setting])[0]

    def fit_settings(self, folds: Folds, settings: Sequence[Setting]) -> list[FittedRule]:
        sizes = [setting.get("n_genes", folds.n_genes) for setting in settings]
        # A nested ranking is computed once, for the largest size.
        limits = [max(sizes)] * len(sizes) if self.selector.is_nested else sizes
        orders = {size: self.selector.rank_genes_per_set(folds, size)[0] for size in set(limits)}
        return [
            self._fit_genes(folds.get_single_set(), orders[limit][:size], setting)
            for limit, size, setting in zip(limits, sizes, settings, strict=True)
        ]

    def _fit_genes(self, training_set: TrainingSet, genes: Ints, setting: Setting) -> FittedRule:
        if len(genes) > (gene_limit := self.rule.get_max_genes(training_set.is_positive)):
            if self.n_genes is not None or self._uses_all_genes:
                raise InputError(
                    f"A {self.rule.label} can use at most {gene_limit:,} genes with these "
                    f"{len(training_set.rows):,} training samples, not {len(genes):,}. Select "
                    "fewer genes, or use the rule 'fld' or 'dlda'."
                )
            genes = genes[: int(gene_limit)]
        variant = {name: value for name, value in setting.items() if name != "n_genes"}
        rule = dataclasses.replace(self.rule, **variant) if variant else self.rule
        scorer = rule.fit(training_set.get_training_values(genes), training_set.is_positive)
        return FittedRule(genes, scorer, {"n_genes": len(genes), **variant})

    def _score_subsets(self, folds: Folds, sizes: Ints, gene_limit: int) -> Floats:
        feasible_sizes = sizes[sizes <= gene_limit].tolist() or [gene_limit]
        subsets = [self.selector.select_subsets(each, feasible_sizes) for each in folds]
        return np.hstack(
            [
                self.rule.score_held_out(folds, np.stack(genes), np.array([size]))
                for size, *genes in zip(feasible_sizes, *subsets, strict=True)
            ]
        )

    def _score_with_all_genes(self, training_set: TrainingSet) -> Floats:
        x, x_test = (
            training_set.get_training_values(training_set.genes),
            training_set.get_held_out_values(training_set.genes),
        )
        rules = [dataclasses.replace(self.rule, **variant) for variant in self.rule.list_variants()]
        return np.column_stack(
            [rule.fit(x, training_set.is_positive).score(x_test) for rule in rules]
        )
