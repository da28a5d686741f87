"""The section of a development report with the cross-validated Kaplan-Meier curves."""

import math

import pandas as pd

from gxstats.clinical.survival.partial_likelihood import PartialLikelihood
from gxstats.core.result import Estimate, build_tidy_frame
from gxstats.core.survival_outcome import SurvivalOutcome
from gxstats.core.text import format_number, format_p_value
from gxstats.models.decisions import format_horizon
from gxstats.reporting.document import Block, Data, Figure, Notes, Paragraph, Section, Table
from gxstats.resampling.risk_groups import CrossValidatedCurves
from gxstats.study.sections.common.formatting import (
    capitalize_first,
    format_proportion,
    format_value,
)
from gxstats.study.sections.survival.development_cohort import format_median_time


def list_group_rows(curves: CrossValidatedCurves) -> list[Estimate]:
    """Each group's risk at the horizon or, without a horizon, its median; the lowest first."""
    return [row for row in curves.estimates if row.extra["group"] is not None]


def format_group_value(row: Estimate, outcome: SurvivalOutcome) -> str:
    if outcome.horizon is None:
        return format_median_time(row.estimate, outcome)
    return format_value(row)


def build_held_out_groups_section(curves: CrossValidatedCurves, has_covariates: bool) -> Section:
    """The curves' own table is omitted, because it lists every patient's time."""
    rows = list_group_rows(curves)
    is_added_value_test = has_covariates and not math.isnan(curves.p_value)
    blocks: list[Block] = [
        Paragraph(
            "Each patient's risk group comes from the first model, with its cut-offs, that was "
            f"trained without that patient. {_describe_test(curves, has_covariates)}"
        ),
        Figure(
            "survival_plot",
            f"Cross-validated Kaplan-Meier curves ({curves.details[-1]}). Ticks mark censoring."
            + " The p-value is of what the genes add to the covariates." * is_added_value_test,
            curves.plot,
            "Kaplan-Meier curves by held-out risk group, with the numbers at risk.",
            (6.4, 3.8 + 0.2 * len(rows)),
        ),
        _build_group_table(curves),
        *_build_contrast_blocks(curves),
        Notes([note for note in curves.notes if note.code != "needs_permutation"]),
    ]
    return Section("survival", "Survival by held-out risk group", blocks)


def _build_group_table(curves: CrossValidatedCurves) -> Table:
    outcome, groups, rows = curves.outcome, curves.groups, list_group_rows(curves)
    header, data = ["Risk group", "Patients", "Events", "Median time to event"], curves.tidy()
    cells = [
        [
            capitalize_first(row.extra["group"]),
            f"{row.extra['n']:,}",
            f"{row.extra['events']:,}",
            format_group_value(row, outcome),
        ]
        for row in rows
    ]
    footnote = "Events are counted over all follow-up."
    if outcome.horizon is not None and groups.risk is not None:
        horizon = format_horizon(outcome.horizon, outcome.time_unit)
        predicted = pd.Series(groups.risk).groupby(groups.group).mean().tolist()
        header[-1:] = [f"Observed risk by {horizon}", "Mean predicted risk"]
        cells = [[*row, format_proportion(r)] for row, r in zip(cells, predicted, strict=True)]
        data["predicted_risk"] = pd.Series(predicted)
        footnote += " Observed risks are Kaplan-Meier's; predicted ones are from held-out scores."
    caption = "Outcome by held-out risk group."
    return Table("survival_groups", caption, header, cells, data, footnote=footnote)


def _build_contrast_blocks(curves: CrossValidatedCurves) -> list[Block]:
    """The highest group against the lowest. Intervals would assume independent assignments."""
    outcome, group, rows = curves.outcome, curves.groups.group, list_group_rows(curves)
    if len(rows) < 2:
        return []
    compared = outcome.take_rows(is_compared := (group == group.min()) | (group == group.max()))
    indicator = 1.0 * (group[is_compared] == group.max())[:, None]
    fit = PartialLikelihood(compared.follow_up, indicator, "efron", compared.sites).fit()
    log_ratio = fit.estimate_coefficient(0, "log_hazard_ratio", 0.95).estimate
    contrasts = [Estimate("hazard_ratio", math.exp(log_ratio))]
    text = (
        f"For the {rows[-1].extra['group']} group against the {rows[0].extra['group']} group, the "
        f"hazard ratio{'' if outcome.sites is None else ' within sites'} is "
        f"{format_value(contrasts[0])}"
    )
    if outcome.horizon is not None and not math.isnan(
        difference := rows[-1].estimate - rows[0].estimate
    ):
        contrasts.append(Estimate("risk_difference", difference))
        points = f"{100 * difference:z.1f}".replace("-", "−")
        text += f" and the difference in risk is {points} percentage points"
    text += ". Confidence intervals for the groups need an independent validation cohort."
    return [Paragraph(text), Data("group_contrasts", build_tidy_frame(contrasts))]


def _describe_test(curves: CrossValidatedCurves, has_covariates: bool) -> str:
    text = (
        "Each patient's outcome still helped to assign the others' groups, so the ordinary "
        "log-rank test is invalid."
    )
    if math.isnan(curves.p_value):
        return f"{text} A valid p-value needs permutations= (--permutations)."
    scope = " The permutations preserve the covariates' effect, so this tests what the genes add."
    return (
        f"{text} Its statistic (z = {format_number(curves['log_rank'].estimate, 2)}) was instead "
        "compared with those of the whole procedure on permuted outcomes: one-sided p = "
        f"{format_p_value(curves.p_value)}.{scope * has_covariates}"
    )
