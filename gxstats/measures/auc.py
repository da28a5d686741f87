"""The resampled AUC: the mean of the test sets' AUCs, never pooled across models."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gxstats.core.aggregation import divide_or_nan
from gxstats.core.result import Estimate
from gxstats.core.split_plan import SplitPlan
from gxstats.core.types import Floats
from gxstats.measures.measure import Measure
from gxstats.measures.summary import BinarySummary
from gxstats.stats.auc import (
    compute_delong_variance,
    compute_envelope_limits,
    compute_wald_limits,
)


@dataclass(frozen=True, kw_only=True)
class Auc(Measure[BinarySummary]):
    def compute_value(self, summary: BinarySummary) -> float:
        defined = summary.split_auc[summary.is_split_comparable]
        return float(defined.mean()) if len(defined) else math.nan

    def compute_split_values(self, summary: BinarySummary) -> Floats:
        return summary.split_auc

    def compute_replicates(self, summaries: Sequence[BinarySummary], weights: Floats) -> Floats:
        # To first order, an AUC changes by the sum of the changes of its two mean placements.
        table = np.column_stack([summary.unit_placement for summary in summaries])
        values = np.array([self.compute_value(summary) for summary in summaries])
        for members in (~summaries[0].is_positive, summaries[0].is_positive):
            placements, is_defined = np.nan_to_num(table[members]), ~np.isnan(table[members])
            class_weights = weights[:, members]
            weighted = divide_or_nan(class_weights @ placements, class_weights @ is_defined)
            unweighted = divide_or_nan(placements.sum(axis=0), is_defined.sum(axis=0))
            values = values + weighted - unweighted
        return values.clip(0, 1)

    def compute_unit_influence(self, summary: BinarySummary) -> Floats:
        return summary.compute_influence(summary.unit_placement, (1, 1))

    def count_trials(self, summary: BinarySummary) -> float:
        # The Mann-Whitney variance at chance, (m + n + 1) / (12 m n), equated to 1 / (4 trials).
        n_negative, n_positive = summary.ranked_unit_counts
        return 3 * n_negative * n_positive / (n_negative + n_positive + 1)

    def compute_effective_size(self, summary: BinarySummary, inflation: float) -> float:
        return sum(summary.ranked_unit_counts) / inflation

    def compute_partition_variance(self, summary: BinarySummary) -> float:
        # One pass of K folds compares 1/K of the pairs, which turns the Mann-Whitney variance's
        # m + n + 1 into m + n + K. After about K repeats nothing is added.
        n_negative, n_positive = summary.ranked_unit_counts
        compared_pair_count = summary.split_counts.sum(axis=2).prod(axis=1).sum()
        excess = max(n_negative * n_positive / compared_pair_count - 1, 0)
        return float(excess / (n_negative + n_positive + 1))

    def compute_test_set_interval(
        self, value: float, summary: BinarySummary, conf_level: float
    ) -> Estimate:
        n_negative, n_positive = summary.ranked_unit_counts
        if min(n_negative, n_positive) < 2:
            return self.build_estimate(value)
        metadata, rows = summary.metadata, summary.predictions.row
        patients = None if metadata.patients is None else metadata.patients[rows]
        is_positive = summary.is_positive[metadata.units.of_sample[rows]]
        variance = compute_delong_variance(is_positive, summary.placement, patients)
        return self.build_estimate(
            value,
            compute_envelope_limits(value, variance, n_positive, n_negative, conf_level),
            conf_level,
            "outer limits of logit DeLong and Newcombe",
            std_error=math.sqrt(variance),
            n_effective=float(n_negative + n_positive),
        )

    def compute_ledell_interval(
        self, value: float, summary: BinarySummary, plan: SplitPlan, conf_level: float
    ) -> Estimate:
        std_error = _compute_influence_error(summary)
        limits = compute_wald_limits(value, std_error**2, conf_level)
        return self.build_estimate(value, limits, conf_level, "LeDell", std_error=std_error)


def _compute_influence_error(summary: BinarySummary) -> float:
    """The influence-curve standard error of the mean of the folds' AUCs, by patient."""
    metadata, is_defined = summary.metadata, ~np.isnan(summary.placement)
    split, row = summary.predictions.split[is_defined], summary.predictions.row[is_defined]
    units = metadata.units
    patient = units.patient[units.of_sample[row]]
    n = len(np.unique(patient))
    class_fraction = np.divide(summary.ranked_unit_counts, n)[units.stratum[units.of_sample[row]]]
    deviation = summary.placement[is_defined] - summary.split_auc[split]

    pairs, pair = np.unique(split * metadata.n_patients + patient, return_inverse=True)
    influence = np.bincount(pair, deviation * units.sample_weight[row] / class_fraction)
    fold = np.unique(pairs // metadata.n_patients, return_inverse=True)[1]
    return math.sqrt(np.mean(np.bincount(fold, influence**2) / np.bincount(fold)) / n)
