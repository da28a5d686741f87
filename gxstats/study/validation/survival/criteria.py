"""The acceptance criteria of a validation with time to event.

A patient with no result is called against the conclusion, so that no-calls and exclusions
cannot help a test to meet a goal.
"""

import dataclasses
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from gxstats.clinical.calibration import build_horizon_calibration
from gxstats.core.result import Estimate
from gxstats.core.survival_outcome import SurvivalOutcome
from gxstats.core.types import NO_CALL, Bools, Floats
from gxstats.performance.concordance import build_concordance, compute_concordance_limits
from gxstats.stats.concordance import PairTotals, count_pairs
from gxstats.study.plan.criteria import get_goal_measure
from gxstats.study.plan.schema import Acceptance, Plan
from gxstats.study.validation.deviations import Deviation, find_deviations
from gxstats.study.validation.settings import Settings
from gxstats.study.validation.survival.cohort import PredictedCohort, SurvivalData
from gxstats.study.validation.survival.deviations import compare_endpoint
from gxstats.study.validation.survival.index_test_results import (
    PrognosticResults,
    compute_horizon_accuracy,
    compute_horizon_roc,
)
from gxstats.study.validation.survival.risk_groups import estimate_risk_difference
from gxstats.study.validation.survival.site_effects import is_explained_by_site
from gxstats.study.validation.verdict import are_goals_met

_MAX_CUT_COUNT = 20


@dataclass(frozen=True)
class SurvivalCriteria:
    """The ``CriteriaEvaluator`` of time to event."""

    plan: Plan
    results: PrognosticResults
    data: SurvivalData
    settings: Settings

    def estimate_goal_measures(self) -> Sequence[Estimate]:
        return self._estimate_measures(self._select_cohort())

    def can_exclusions_matter(self, is_met: bool) -> bool:
        if not (exclusions := self.data.choices.select_exclusions(is_met)):
            return False
        cohort, endpoint = self._select_cohort(), self.data.endpoint
        assert endpoint is not None
        rows = [row for each in exclusions for row in each.endpoint_rows]
        # An unknown outcome may be the earliest event, or none in the whole follow-up.
        counts = sum(e.case_count for e in exclusions), sum(e.control_count for e in exclusions)
        is_case = np.repeat([True, False], counts)
        time = np.append(endpoint.outcome.time[rows], ~is_case * cohort.outcome.time.max())
        event = np.append(endpoint.outcome.event[rows], is_case)
        is_competing = np.append(endpoint.is_competing[rows], np.zeros_like(is_case))
        extended = _append_no_calls(cohort, SurvivalOutcome.from_arrays(time, event), is_competing)
        is_favored = (np.arange(len(extended.ids)) >= len(cohort.ids)) & (not is_met)
        estimates = self._estimate_measures(extended, is_favored)
        return are_goals_met(self.plan.acceptance, estimates) != is_met

    def find_deviations(self, *, exclusions_matter: bool) -> tuple[Deviation, ...]:
        data, outcome = self.data, self.data.samples.outcome
        assert data.endpoint is not None
        endpoint_deviations = compare_endpoint(
            self.plan,
            data.endpoint,
            has_locked_horizon=data.model is not None and data.model.horizon is not None,
            goals_use_horizon=any(
                _ESTIMATORS[n].uses_horizon for n in self.plan.acceptance.goals()
            ),
        )
        return find_deviations(
            self.plan,
            self.results.test,
            data,
            self.settings,
            outcome_deviations=endpoint_deviations,
            sizes={"n_patients": len(outcome), "n_events": outcome.n_events},
            is_exploratory=self.results.is_exploratory,
            exclusions_matter=exclusions_matter,
        )

    def find_site_confounding(self, is_met: bool) -> Iterator[str]:
        cohort, conf_level = self.results.cohort, self.plan.acceptance.conf_level
        for name, column in self.data.get_site_columns(self.plan.design.site).items():
            if is_met and is_explained_by_site(cohort, column, conf_level):
                yield f"the test predicts the outcome between the levels of {name}, but not within"

    def _select_cohort(self) -> PredictedCohort:
        """The patients of the criteria. Of a score's cut-offs, the plan fixes only the first."""
        cohort = self.results.cohort
        if self.data.model is None:
            cohort = dataclasses.replace(cohort, groups=cohort.calls, labels=("low", "high"))
        return cohort.select_scored() if self.plan.acceptance.no_calls == "excluded" else cohort

    def _estimate_measures(
        self, cohort: PredictedCohort, is_favored: Bools | None = None
    ) -> list[Estimate]:
        """The no-calls in ``is_favored`` count as right, and the others as wrong."""
        if is_favored is None:
            is_favored = np.zeros(len(cohort.ids), dtype=bool)
        are_weights_invalid = cohort.is_competing.any() or self.results.has_dependent_censoring
        rows = []
        for name in self.plan.acceptance.goals():
            estimator, row = _ESTIMATORS[name], Estimate(name, math.nan)
            lacks_cut = self.results.is_exploratory and get_goal_measure(name).uses_calls
            is_biased = estimator.uses_censoring_weights and are_weights_invalid
            if not (lacks_cut or is_biased):
                row = estimator.estimate(cohort, is_favored, self.plan.acceptance)
            extra = cohort.count_patients()
            rows.append(dataclasses.replace(row, term=name, p_value=math.nan, extra=extra))
        return rows


def _append_no_calls(
    cohort: PredictedCohort, added: SurvivalOutcome, is_competing: Bools
) -> PredictedCohort:
    outcome = cohort.outcome
    missing, no_calls = np.full(len(added), np.nan), np.full(len(added), NO_CALL)
    return dataclasses.replace(
        cohort,
        outcome=SurvivalOutcome.from_arrays(
            np.append(outcome.time, added.time), np.append(outcome.event, added.event)
        ),
        ids=pd.RangeIndex(len(outcome) + len(added)),
        is_competing=np.append(cohort.is_competing, is_competing),
        scores=np.append(cohort.scores, missing),
        calls=np.append(cohort.calls, no_calls),
        groups=np.append(cohort.groups, no_calls),
        risks=None if cohort.risks is None else np.append(cohort.risks, missing),
    )


def _impute_no_calls(cohort: PredictedCohort, is_high: Bools) -> PredictedCohort:
    """Give each no-call the highest risk where ``is_high``, and elsewhere the lowest."""
    has_score = cohort.has_score
    # Ranks are finite, so that a non-detect cannot tie with an imputed score.
    ranks = pd.Series(cohort.scores).rank().to_numpy()
    return dataclasses.replace(
        cohort,
        scores=np.where(has_score, ranks, is_high * (len(ranks) + 1)),
        calls=np.where(has_score, cohort.calls, is_high),
        groups=np.where(has_score, cohort.groups, is_high * (len(cohort.labels) - 1)),
        risks=None if cohort.risks is None else np.where(has_score, cohort.risks, is_high),
    )


def _impute_at_horizon(cohort: PredictedCohort, is_favored: Bools) -> PredictedCohort:
    return _impute_no_calls(cohort, cohort.is_case == is_favored)


def _estimate_concordance(
    cohort: PredictedCohort, is_favored: Bools, rules: Acceptance
) -> Estimate:
    """Each pair with a no-call is discordant, unless all its no-calls are favored."""

    def count_within(mask: Bools) -> Floats:
        """Each patient's concordant, tied and comparable pairs with the patients in ``mask``."""
        pairs = count_pairs(cohort.outcome.follow_up[mask], np.nan_to_num(cohort.scores[mask]))
        totals = np.zeros((3, len(mask)))
        totals[:, mask] = pairs.concordant, pairs.tied, pairs.comparable
        return totals

    row = build_concordance(cohort.select_scored().build_scores(), rules.conf_level)["concordance"]
    if not (cohort.has_score.all() or math.isnan(row.estimate)):
        concordant, tied, scored = count_within(cohort.has_score)
        favored = count_within(cohort.has_score | is_favored)[2] - scored
        totals = PairTotals(concordant + favored, tied, count_within(np.ones_like(is_favored))[2])
        value, std_error = totals.concordance, float(np.linalg.norm(totals.influence))
        low, high = compute_concordance_limits(
            value, std_error, cohort.outcome.n_events, rules.conf_level
        )
        row = dataclasses.replace(
            row, estimate=value, std_error=std_error, conf_low=low, conf_high=high
        )
    return cohort.label_cause_specific(row)


def _estimate_hazard_ratio(
    cohort: PredictedCohort, is_favored: Bools, rules: Acceptance
) -> Estimate:
    """The lowest limit over assignments of the no-calls that put the early events at low risk.

    A favored patient is at high risk if their martingale residual is positive.
    """
    follow_up = cohort.outcome.follow_up
    at_risk, events, _ = follow_up.count_by_time()
    is_excess = follow_up.event > np.cumsum(events / np.maximum(at_risk, 1))[follow_up.time_index]
    assignments = [~is_excess]
    if (is_wrong := ~cohort.has_score & ~is_favored).any():
        event_times = np.where(follow_up.event, follow_up.time, np.inf)
        times = np.unique(event_times[is_wrong & follow_up.event])
        cuts = times[:: 1 + len(times) // _MAX_CUT_COUNT]
        assignments += [event_times > cut for cut in (-1, *cuts, *times[-1:], np.inf)]
    rows = [
        _impute_no_calls(
            cohort, np.where(is_favored, is_excess, is_high)
        ).estimate_group_hazard_ratio(rules.conf_level)
        for is_high in assignments
    ]
    return min(rows, key=lambda row: np.nan_to_num(row.conf_low, nan=-1))


def _estimate_group_risk(
    cohort: PredictedCohort, is_favored: Bools, rules: Acceptance, *, is_high: bool
) -> Estimate:
    imputed = _impute_at_horizon(cohort, is_favored)
    members = imputed.groups == is_high * (len(cohort.labels) - 1)
    return imputed.estimate_risk(members, rules.conf_level)


def _estimate_difference(cohort: PredictedCohort, is_favored: Bools, rules: Acceptance) -> Estimate:
    high, low = (_estimate_group_risk(cohort, is_favored, rules, is_high=h) for h in (True, False))
    return estimate_risk_difference(high, low)


def _estimate_auc(cohort: PredictedCohort, is_favored: Bools, rules: Acceptance) -> Estimate:
    return compute_horizon_roc(_impute_at_horizon(cohort, is_favored), rules.conf_level)["auc"]


def _estimate_accuracy(
    cohort: PredictedCohort, is_favored: Bools, rules: Acceptance, *, term: str
) -> Estimate:
    imputed = _impute_at_horizon(cohort, is_favored)
    return compute_horizon_accuracy(imputed, "errors", rules.method, rules.conf_level)[term]


def _estimate_brier(cohort: PredictedCohort, is_favored: Bools, rules: Acceptance) -> Estimate:
    if (risks := _impute_at_horizon(cohort, is_favored).risks) is None:
        return Estimate("brier", math.nan)
    samples = cohort.build_samples()
    return build_horizon_calibration(samples, risks, cohort.horizon, rules.conf_level)["brier"]


@dataclass(frozen=True)
class _Estimator:
    estimate: Callable[[PredictedCohort, Bools, Acceptance], Estimate]
    uses_horizon: bool = True
    uses_censoring_weights: bool = False


_ESTIMATORS = {
    "concordance": _Estimator(_estimate_concordance, uses_horizon=False),
    "hazard_ratio": _Estimator(_estimate_hazard_ratio, uses_horizon=False),
    "risk_difference": _Estimator(_estimate_difference),
    "low_group_risk": _Estimator(partial(_estimate_group_risk, is_high=False)),
    "high_group_risk": _Estimator(partial(_estimate_group_risk, is_high=True)),
    "auc": _Estimator(_estimate_auc, uses_censoring_weights=True),
    "brier": _Estimator(_estimate_brier, uses_censoring_weights=True),
    **{
        term: _Estimator(partial(_estimate_accuracy, term=term), uses_censoring_weights=True)
        for term in ("sensitivity", "specificity", "ppv", "npv")
    },
}
