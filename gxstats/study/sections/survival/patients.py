"""The design, the flow of patients and their characteristics, in a prognostic validation."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from gxstats.clinical.survival.result import estimate_median_follow_up
from gxstats.core import text
from gxstats.core.alignment import Exclusion
from gxstats.core.types import Bools
from gxstats.reporting.document import Block, Paragraph, Section, Table
from gxstats.study.groups import split_by_level
from gxstats.study.plan.author import REQUIRED_STATEMENTS
from gxstats.study.plan.schema import Plan
from gxstats.study.sections.common.characteristics import build_characteristics_table
from gxstats.study.sections.common.flow import build_flow_section
from gxstats.study.sections.common.formatting import capitalize_first, join_words
from gxstats.study.sections.common.plan import build_statements_section
from gxstats.study.validation.survival.cohort import SurvivalData
from gxstats.study.validation.survival.index_test_results import PrognosticResults


def describe_endpoint(data: SurvivalData) -> str:
    endpoint, unit = data.endpoint, data.samples.outcome.time_unit
    assert endpoint is not None
    event = "the event"
    if endpoint.event_value is not None and endpoint.event_name:
        event = f"“{endpoint.event_value}” in the column “{endpoint.event_name}”"
    elif endpoint.event_name:
        event += f" in the column “{endpoint.event_name}”"
    scale = f", in {unit}" if unit else "; the unit of time was not stated"
    competing = join_words([f"“{label}”" for label in endpoint.competing])
    return f"Time to {event}{scale}" + f"; competing events: {competing}" * bool(competing)


def build_design_section(plan: Plan | None, independence: str | None) -> Section:
    size = None
    if plan:
        counts = {"patient": plan.size.n_patients, "event": plan.size.n_events}
        numbers = ", ".join(text.format_count(n, noun) for noun, n in counts.items() if n)
        size = " ".join(filter(None, [numbers and f"{numbers}.", plan.size.rationale])) or None
    required = (*REQUIRED_STATEMENTS, "treatments", "endpoints")
    return build_statements_section(plan, [("Planned size", size)], independence, required)


def _split_by_result(primary: PrognosticResults) -> dict[str, Bools]:
    cohort = primary.cohort
    groups = {
        capitalize_first(label): cohort.groups == code for code, label in enumerate(cohort.labels)
    }
    if (reasons := primary.test.no_call_reasons) is None:
        groups["No result"] = ~cohort.has_score
    else:
        for reason in sorted(reasons.dropna().unique()):
            groups[f"No call: {reason}"] = reasons.eq(reason).to_numpy(dtype=bool)
    return {label: members for label, members in groups.items() if members.any()}


def build_patient_flow_section(
    primary: PrognosticResults, data: SurvivalData, filtered: Sequence[Exclusion]
) -> Section:
    """``filtered`` counts the samples that were excluded before the alignment."""
    event = primary.cohort.outcome.event
    ends = [
        (f"{label}\nevents: {event[members].sum():,}", int(members.sum()))
        for label, members in _split_by_result(primary).items()
    ]
    return build_flow_section((*filtered, *data.samples.left_out), len(event), ends)


def build_cohorts_section(primary: PrognosticResults, data: SurvivalData) -> Section:
    everyone = np.ones(len(data.samples.ids), dtype=bool)
    column, characteristics = data.get_column("cohort"), data.get_columns("describe")
    cohorts = {} if column is None else split_by_level(column)
    blocks: list[Block] = [
        _build_follow_up_table(primary, data, cohorts | {"Validation": everyone})
    ]
    if characteristics.shape[1]:
        # A column for a single no-call would be that patient's record.
        groups = {
            label: members
            for label, members in _split_by_result(primary).items()
            if primary.cohort.has_score[members].all()
        }
        groups["All patients"] = everyone
        table = build_characteristics_table(
            "characteristics_by_group", "risk group", characteristics, groups
        )
        blocks.append(table)
    else:
        blocks.append(Paragraph("No characteristics of the patients were supplied."))
    if column is not None and characteristics.shape[1] > 1:
        others = characteristics.drop(columns=[column.name], errors="ignore")
        name = "cohort_characteristics"
        blocks.append(build_characteristics_table(name, str(column.name), others, cohorts))
    return Section("cohorts", "Patients", blocks)


def _build_follow_up_table(
    primary: PrognosticResults, data: SurvivalData, sets: dict[str, Bools]
) -> Table:
    cohort, training = primary.cohort, data.model.training if data.model else None
    scores = pd.Series(np.nan if primary.test.scores is None else primary.test.scores, cohort.ids)
    scores, follow_up = scores.where(np.isfinite(scores)), cohort.build_any_event_follow_up()
    records: list[tuple[Any, ...]] = [
        (
            name,
            *cohort.count_patients(members).values(),
            estimate_median_follow_up(follow_up[members]).estimate,
            scores[members].mean(),
            scores[members].std(),
        )
        for name, members in sets.items()
    ]
    footnote = "Follow-up is by the reverse Kaplan-Meier method."
    if training is not None:
        counts = training.sample_count, training.n_positive
        records.insert(0, ("Development", *counts, np.nan, training.score_mean, training.score_sd))
        footnote += (
            " The development statistics come from the model file; its scores are those of the "
            "samples that it was fitted to."
        )
    table = pd.DataFrame(records, columns=["set", "n", "events", "median_follow_up", "mean", "sd"])
    rows = [
        [
            name,
            f"{n:,}",
            f"{events:,}",
            *("" if pd.isna(v) else text.format_number(round(v, 12), 3) for v in values),
        ]
        for name, n, events, *values in records
    ]
    unit = f" ({cohort.outcome.time_unit})" * bool(cohort.outcome.time_unit)
    header = ["", "Patients", "Events", f"Median follow-up{unit}", "Mean score", "SD of scores"]
    name = "follow_up" if training is None else "development_and_validation"
    return Table(name, "Patients, follow-up and scores.", header, rows, table, footnote=footnote)
