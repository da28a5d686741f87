"""The development cohort of a prognostic signature: its follow-up and its characteristics."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from gxstats.clinical.survival.kaplan_meier import estimate_curve
from gxstats.clinical.survival.risk import estimate_risk
from gxstats.core.follow_up import FollowUp
from gxstats.core.notes import Note
from gxstats.core.result import Estimate
from gxstats.core.survival_outcome import SurvivalOutcome, require_survival
from gxstats.core.text import format_percent
from gxstats.core.types import Ints, Label
from gxstats.models.decisions import format_horizon
from gxstats.reporting.document import Block, Data, Facts, Notes, Paragraph, Section
from gxstats.resampling.cohort import Cohort
from gxstats.study.sections.common.characteristics import build_characteristics_table
from gxstats.study.sections.common.formatting import (
    capitalize_first,
    format_interval,
    format_value,
)

_CONF_LEVEL = 0.95


def select_patient_outcomes(cohort: Cohort) -> SurvivalOutcome:
    """The outcome with one row for each patient."""
    first_rows = np.unique(cohort.metadata.patient_of_sample, return_index=True)[1]
    return require_survival(cohort.outcome).take_rows(first_rows)


def estimate_overall_risk(patients: SurvivalOutcome) -> Estimate:
    assert patients.horizon is not None
    return estimate_risk(patients.follow_up, patients.horizon, _CONF_LEVEL)


def format_median_time(time: float, outcome: SurvivalOutcome) -> str:
    return "not reached" if math.isnan(time) else outcome.format_time(float(f"{time:.3g}"))


def build_cohort_section(
    patients: SurvivalOutcome,
    characteristics: pd.DataFrame,
    groups: Ints,
    labels: Sequence[Label],
    notes: Sequence[Note],
) -> Section:
    """``groups`` has the index into ``labels`` of each row of ``characteristics``."""
    blocks = _build_follow_up_blocks(patients)
    if characteristics.shape[1]:
        members = {
            capitalize_first(f"{labels[code]}"): groups == code for code in np.unique(groups)
        }
        members["All samples"] = np.ones(len(groups), dtype=bool)
        grouping = "the locked model's risk group"
        blocks.append(
            build_characteristics_table("characteristics", grouping, characteristics, members)
        )
    else:
        blocks.append(Paragraph("No characteristics were supplied."))
    return Section("cohorts", "Cohort", [*blocks, Notes(notes)])


def _build_follow_up_blocks(patients: SurvivalOutcome) -> list[Block]:
    time, event, horizon = patients.time, patients.event, patients.horizon
    median_survival, median_follow_up = (
        estimate_curve(FollowUp.from_times(time, status), np.empty(0), "log", _CONF_LEVEL).median
        for status in (event, ~event)
    )
    summary = {
        "n": len(patients),
        "events": patients.n_events,
        "median_follow_up": median_follow_up,
        "median_survival": median_survival,
        "time_unit": patients.time_unit,
    }
    facts = [
        ("Patients", f"{len(patients):,}, of whom {patients.n_events:,} had the event"),
        (
            "Median follow-up",
            f"{format_median_time(median_follow_up, patients)}, by the reverse Kaplan-Meier method",
        ),
        ("Median time to event", format_median_time(median_survival, patients)),
    ]
    if horizon is not None:
        risk, label = estimate_overall_risk(patients), format_horizon(horizon, patients.time_unit)
        event_count = int(np.count_nonzero(event & (time <= horizon)))
        censored_count = int(np.count_nonzero(~event & (time < horizon)))
        summary |= {
            "horizon": horizon,
            "events_by_horizon": event_count,
            "censored_before_horizon": censored_count,
            "risk": risk.estimate,
            "risk_conf_low": risk.conf_low,
            "risk_conf_high": risk.conf_high,
        }
        facts += [
            (
                f"Status at {label}",
                f"{event_count:,} had the event, {censored_count:,} were censored earlier, and "
                f"{len(patients) - event_count - censored_count:,} were event-free",
            ),
            (
                f"Risk by {label}",
                f"{format_value(risk)} ({format_percent(_CONF_LEVEL)} CI {format_interval(risk)}), "
                "by Kaplan-Meier",
            ),
        ]
    return [Facts(facts), Data("follow_up", pd.DataFrame([summary]))]
