"""Survival, the risk at the horizon and cumulative incidence, by risk group."""

import dataclasses
import math

import numpy as np

from gxstats.clinical.survival.cumulative_incidence import build_cumulative_incidence
from gxstats.clinical.survival.kaplan_meier import check_times
from gxstats.clinical.survival.result import build_survival
from gxstats.clinical.survival.risk import estimate_risk_contrasts
from gxstats.core.labels import EncodedLabels
from gxstats.core.notes import Note
from gxstats.core.result import Estimate, Result
from gxstats.core.types import Values
from gxstats.study.validation.survival.cohort import PredictedCohort

ALL_PATIENTS = "all patients"
EVENT, COMPETING_EVENT = "event", "competing event"
# The rows of ``survival`` that keep their meaning when competing events are censored.
_CAUSE_SPECIFIC_TERMS = ("log_rank", "hazard_ratio", "proportional_hazards")


def analyze_risk_groups(
    cohort: PredictedCohort, times: Values, conf_level: float
) -> dict[str, Result]:
    """The analyses of patients who all have a group, against the lowest group that occurs."""
    has_competing = cohort.is_competing.any()
    survival = build_survival(
        cohort.build_samples({"group": cohort.build_group_column()}),
        "group",
        "group",
        {},
        reference=cohort.labels[cohort.groups.min()],
        times=None if has_competing else times,
        tau=None if has_competing else cohort.horizon,
        conf_level=conf_level,
    )
    analyses: dict[str, Result] = {"group_risks": _estimate_group_risks(cohort, conf_level)}
    if has_competing:
        rows = [row for row in survival.estimates if row.term in _CAUSE_SPECIFIC_TERMS]
        rows = [cohort.label_cause_specific(row) for row in rows]
        survival = dataclasses.replace(survival, estimates=rows, curves={})
        analyses["cumulative_incidence"] = _estimate_incidence(cohort, times, conf_level)
    return {"survival": survival, **analyses}


def estimate_risk_difference(risk: Estimate, reference: Estimate) -> Estimate:
    [row] = estimate_risk_contrasts(risk, reference)
    estimator = risk.method.partition(",")[0]
    return dataclasses.replace(row, method=row.method and f"{estimator}, Newcombe")


def _estimate_group_risks(cohort: PredictedCohort, conf_level: float) -> Result:
    outcome, horizon = cohort.outcome, cohort.horizon
    groups = {cohort.labels[code]: cohort.groups == code for code in np.unique(cohort.groups)}
    groups[ALL_PATIENTS] = np.ones(len(outcome), dtype=bool)
    risks = [
        cohort.estimate_risk(members, conf_level).with_extra(
            group=label,
            **cohort.count_patients(members),
            events_by_horizon=int((members & cohort.is_case).sum()),
            at_risk=int((members & (outcome.time >= horizon)).sum()),
        )
        for label, members in groups.items()
    ]
    reference, *others, _ = risks
    differences = [
        estimate_risk_difference(row, reference).with_extra(
            group=row.extra["group"],
            **{key: row.extra[key] + reference.extra[key] for key in ("n", "events")},
        )
        for row in others
    ]
    notes = tuple(
        Note(
            "beyond_follow_up",
            f"No patient of the group “{row.extra['group']}” is followed to "
            f"{outcome.format_time(horizon)}, so its risk is undefined.",
        )
        for row in risks
        if math.isnan(row.estimate)
    )
    title = f"Risk by {outcome.format_time(horizon)}"
    return Result(title=title, estimates=[*risks, *differences], notes=notes)


def _estimate_incidence(cohort: PredictedCohort, times: Values, conf_level: float) -> Result:
    causes = np.select([cohort.outcome.event, cohort.is_competing], [0, 1], -1)
    codes, groups = np.unique(cohort.groups, return_inverse=True)
    return build_cumulative_incidence(
        cohort.build_any_event_follow_up(),
        EncodedLabels(causes, (EVENT, COMPETING_EVENT), ()),
        EncodedLabels(groups, tuple(cohort.labels[code] for code in codes), ()),
        np.union1d(check_times(times), [cohort.horizon]),
        conf_level,
    )
