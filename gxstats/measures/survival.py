"""Measures of time to event: concordance, and the AUC and the Brier score at a horizon."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from gxstats.core.outcomes import OutcomeKind
from gxstats.core.result import Estimate
from gxstats.core.types import Floats
from gxstats.measures.arcsine import ARCSINE
from gxstats.measures.measure import Measure
from gxstats.measures.survival_summary import PairSummary, SurvivalSummary

# The most by which the spread of the squared errors may multiply a proportion's trial count.
_MAX_BRIER_EFFICIENCY = 4.0


@dataclass(frozen=True, kw_only=True)
class SurvivalMeasure(Measure[SurvivalSummary]):
    """A measure whose replicates and paired differences follow from each unit's influence."""

    outcome_kinds: frozenset[OutcomeKind] = frozenset({"survival"})
    uses_calls: bool = False
    supports_permutation: bool = True
    supports_comparison: bool = True

    def compute_replicates(self, summaries: Sequence[SurvivalSummary], weights: Floats) -> Floats:
        influences = np.column_stack([self.compute_unit_influence(each) for each in summaries])
        values = np.array([self.compute_value(summary) for summary in summaries])
        return (values + (weights - 1) @ np.nan_to_num(influences)).clip(0, 1)

    def compute_effective_size(self, summary: SurvivalSummary, inflation: float) -> float:
        is_used = ~np.isnan(self.compute_unit_influence(summary))
        return len(np.unique(summary.metadata.units.patient[is_used])) / inflation

    def compute_test_set_interval(
        self, value: float, summary: SurvivalSummary, conf_level: float
    ) -> Estimate:
        losses = self.compute_loss_limits(self.to_loss(value), summary, 1.0, conf_level)
        return self.build_estimate(
            value,
            tuple(np.sort(self.from_loss(np.array(losses)))),
            conf_level,
            ARCSINE,
            n_effective=self.compute_effective_size(summary, 1.0),
        )


@dataclass(frozen=True, kw_only=True)
class PairMeasure(SurvivalMeasure):
    """The mean over test sets of the concordant fraction of the pairs that ``get_pairs`` gives."""

    get_pairs: Callable[[SurvivalSummary], PairSummary]
    chance_value: float = 0.5
    uses_pairs: bool = True

    def compute_value(self, summary: SurvivalSummary) -> float:
        values = self.compute_split_values(summary)
        defined = values[~np.isnan(values)]
        return float(defined.mean()) if len(defined) else math.nan

    def compute_split_values(self, summary: SurvivalSummary) -> Floats:
        return self.get_pairs(summary).split_values

    def compute_unit_influence(self, summary: SurvivalSummary) -> Floats:
        return self.get_pairs(summary).unit_influence

    def count_trials(self, summary: SurvivalSummary) -> float:
        return self.get_pairs(summary).trial_count


@dataclass(frozen=True, kw_only=True)
class BrierScore(SurvivalMeasure):
    """The censoring-weighted mean squared error of the risks at the horizon."""

    minimize: bool = True
    needs_horizon: bool = True

    def compute_value(self, summary: SurvivalSummary) -> float:
        return summary.estimate_mean(summary.squared_errors)[0]

    def compute_split_values(self, summary: SurvivalSummary) -> Floats:
        return summary.compute_split_means(summary.squared_errors)

    def compute_unit_influence(self, summary: SurvivalSummary) -> Floats:
        return summary.estimate_mean(summary.squared_errors)[1]

    def compute_no_information_value(self, summary: SurvivalSummary) -> float:
        risks = summary.predictions.risk
        assert risks is not None
        is_case = summary.is_case[summary.predictions.row]
        case_fraction = summary.estimate_mean(is_case.astype(float))[0]
        return summary.estimate_mean(case_fraction * (1 - 2 * risks) + risks**2)[0]

    def count_trials(self, summary: SurvivalSummary) -> float:
        # Squared errors vary less than calls do, but a small sample can understate their spread.
        value, influence = summary.estimate_mean(summary.squared_errors)
        max_count = _MAX_BRIER_EFFICIENCY * summary.kish_size
        variance = float(np.nansum(influence**2))
        return min(value * (1 - value) / variance, max_count) if variance else summary.kish_size
