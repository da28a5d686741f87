"""The parts of a development report that are specific to time to event."""

import math
from collections.abc import Sequence

import pandas as pd

from gxstats.core.notes import Note
from gxstats.core.result import Estimate
from gxstats.core.survival_outcome import SurvivalOutcome, require_survival
from gxstats.core.text import format_count
from gxstats.core.types import Ints
from gxstats.models.decisions import format_horizon
from gxstats.models.locked import LockedModel
from gxstats.reporting.document import Block, Headline
from gxstats.resampling.cohort import Cohort
from gxstats.resampling.permutation import PermutationTest
from gxstats.resampling.results import Resampling
from gxstats.resampling.risk_groups import CrossValidatedCurves
from gxstats.study.sections.common.development_summary import OutcomeContent, build_estimate_banner
from gxstats.study.sections.common.formatting import (
    build_headline_item,
    capitalize_first,
    format_proportion,
    format_with_interval,
    join_words,
)
from gxstats.study.sections.common.resampled import build_performance_section
from gxstats.study.sections.survival.development_cohort import (
    build_cohort_section,
    estimate_overall_risk,
    select_patient_outcomes,
)
from gxstats.study.sections.survival.held_out_groups import (
    build_held_out_groups_section,
    format_group_value,
    list_group_rows,
)

_ALPHA = 0.05


def build_survival_content(
    model: LockedModel,
    resampling: Resampling,
    permutation: PermutationTest | None,
    cohort: Cohort,
    characteristics: pd.DataFrame,
    confounding_notes: Sequence[Note],
    training_groups: Ints,
) -> OutcomeContent:
    """``training_groups`` has the risk group that ``model`` gives each sample of ``cohort``."""
    outcome, patients = require_survival(cohort.outcome), select_patient_outcomes(cohort)
    curves = permutation.risk_groups() if permutation else resampling.risk_groups()
    censored_count, horizon = len(outcome) - outcome.n_events, _format_horizon(outcome)
    # With covariates, the permutation test is of what the genes add, not of the whole score.
    p_value = permutation.p_value if permutation and not cohort.covariates else math.nan
    strata_text = ", stratified by site" if cohort.sites is not None else ""
    decision_text = (
        "Events and censored patients were not reweighted. The risk groups were cut at "
        f"{model.record.decision.source}."
    )
    if horizon:
        decision_text += (
            f" The risk by {horizon} came from a Cox model of those scores, with Breslow's "
            "baseline hazard."
        )
    return OutcomeContent(
        title="A prognostic signature" + (f" for an event by {horizon}" if horizon else ""),
        summary=_build_summary(resampling, curves, horizon, p_value),
        sample_description=f"{outcome.n_events:,} with an event and {censored_count:,} censored",
        flow_groups=[("Event", outcome.n_events), ("Censored", censored_count)],
        cohort_section=build_cohort_section(
            patients, characteristics, training_groups, model.call_labels, confounding_notes
        ),
        performance_sections=[
            build_performance_section(resampling, cohort.notes, _describe_measures(patients)),
            build_held_out_groups_section(curves, bool(cohort.covariates)),
        ],
        model_noun="signature",
        outcome_text=f"for the time to an event, which {format_count(patients.n_events, 'patient')}"
        f" had{strata_text}",
        loss_label="partial-likelihood deviance",
        combination_method="Cox regression",
        decision_text=decision_text,
        assessment_text="" if permutation else curves.methods_text,
        guidelines=["REMARK", "TRIPOD+AI"],
    )


def _format_horizon(outcome: SurvivalOutcome) -> str:
    return "" if outcome.horizon is None else format_horizon(outcome.horizon, outcome.time_unit)


def _build_summary(
    resampling: Resampling, curves: CrossValidatedCurves, horizon: str, p_value: float
) -> list[Block]:
    """The groups' risks lead only if the interval or ``p_value`` shows a prognostic score."""
    task, groups = resampling.task, list_group_rows(curves)
    measure = task.discrimination
    concordance = resampling[measure.name]
    estimate = f"{measure.label} {format_with_interval(concordance)}"
    title = f"Estimated {estimate}"
    if math.isnan(concordance.estimate):
        title = f"The {measure.label} is not estimable under {resampling.scheme}"
    if concordance.conf_low > measure.chance_value or p_value <= _ALPHA:
        if horizon and len(groups) > 1 and not any(math.isnan(row.estimate) for row in groups):
            risks = [
                f"{format_proportion(row.estimate, 0)} in the {row.extra['group']} group"
                for row in groups
            ]
            title = f"Cross-validated risk by {horizon}: {join_words(risks)}"
    elif not (math.isnan(concordance.conf_low) and math.isnan(p_value)):
        title = f"No prognostic value is shown: {estimate}"
    quantity = f"risk by {horizon}" if horizon else "median time to event"
    group_items = [_build_group_item(row, quantity, curves.outcome) for row in groups]
    rows = [resampling[each.name] for each in task.select_available(task.headline_measures)]
    measure_items = [
        (capitalize_first(resampling.format_row_label(row)), *build_headline_item(row)[1:])
        for row in rows
    ]
    return [build_estimate_banner(title), Headline(group_items), Headline(measure_items)]


def _build_group_item(
    row: Estimate, quantity: str, outcome: SurvivalOutcome
) -> tuple[str, str, str]:
    patients, events = row.extra["n"], row.extra["events"]
    return (
        f"{capitalize_first(row.extra['group'])} group: {quantity}",
        format_group_value(row, outcome),
        f"{format_count(patients, 'held-out patient')}, with {format_count(events, 'event')} in "
        "all follow-up",
    )


def _describe_measures(patients: SurvivalOutcome) -> str:
    text = "The concordance is 0.5 by chance"
    if patients.horizon is None:
        return f"{text}."
    risk = estimate_overall_risk(patients).estimate
    return (
        f"{text}, as is the AUC. A lower Brier score is better: giving every patient the overall "
        f"risk would score {risk * (1 - risk):.3f}."
    )
