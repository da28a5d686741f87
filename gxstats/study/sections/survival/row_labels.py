"""The labels and cells of estimates for time to event."""

import math

from gxstats.core import text
from gxstats.core.result import Estimate
from gxstats.models import decisions
from gxstats.study.validation.survival.cohort import PredictedCohort

_LABELS = {
    "risk": "risk by {horizon}, {group}",
    "risk_difference": "risk difference, {group} vs {reference}",
    "hazard_ratio": "hazard ratio, {group} vs {reference}",
    "hazard_ratio_per_sd": "hazard ratio per SD of the score",
    "concordance": "concordance (Harrell)",
    "uno_concordance": "concordance to {horizon} (Uno)",
    "observed_over_expected": "observed over expected risk",
    "calibration_slope": "calibration slope",
}


def format_horizon(cohort: PredictedCohort) -> str:
    return decisions.format_horizon(cohort.horizon, cohort.outcome.time_unit)


def get_reference_group(cohort: PredictedCohort) -> str:
    return cohort.labels[cohort.groups[cohort.has_score].min()]


def format_row_label(row: Estimate, cohort: PredictedCohort) -> str:
    template = _LABELS.get(row.term, f"{text.format_term(row.term)} at {{horizon}}")
    return template.format(
        horizon=format_horizon(cohort),
        group=row.extra.get("group"),
        reference=get_reference_group(cohort),
    )


def format_counts(row: Estimate) -> list[str]:
    """The cells of a row's patients and events."""
    return [f"{row.extra[key]:,.0f}" for key in ("n", "events")]


def format_p_cell(p_value: float) -> str:
    return "" if math.isnan(p_value) else text.format_p_value(p_value)


def format_ci_header(conf_level: float) -> str:
    return f"{text.format_percent(conf_level)} CI"
