"""Clinical value: added value, calibration, net benefit and survival."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any

from gxstats.core import text
from gxstats.core.result import Result
from gxstats.reporting.document import Block, Data, Figure, Paragraph, Section, Table, Text
from gxstats.reporting.results import build_result_table, join_sentences
from gxstats.study.groups import split_by_level
from gxstats.study.sections.common.characteristics import build_characteristics_table
from gxstats.study.sections.common.clinical import EXPLORATORY_CAVEAT, format_details
from gxstats.study.sections.common.formatting import capitalize_first, join_words
from gxstats.study.validation.binary.clinical_value import assign_predicted_groups
from gxstats.study.validation.binary.index_test_results import IndexTestResults
from gxstats.study.validation.data import ValidationData


def build_added_value_section(result: Result, test_name: str, covariates: Sequence[str]) -> Section:
    factors = join_words(covariates)
    introduction = (
        f"Two logistic models of the class were fitted, one to {factors} and one to "
        f"{test_name} as well. The likelihood-ratio test asks whether the test "
        "adds to what is known without it; the gain in AUC says by how much."
    )
    table = build_result_table(
        "added_value", f"Added value over {factors}.", result, _format_regression_footnote(result)
    )
    return Section("added_value", "Added value", [Paragraph(introduction), table])


def build_calibration_section(result: Any, decision_curve: Any | None) -> Section:
    introduction = (
        "Well-calibrated probabilities have a calibration in the large of 0 and a slope of 1; a "
        "slope below 1 means that they are too extreme."
    )
    tables: list[Block] = [
        build_result_table("calibration", "Calibration.", result, format_details(result)),
        Data("calibration_groups", result.table()),
    ]
    if decision_curve is None:
        caption, alt = "Observed against predicted risk.", "A calibration curve."
        figure = Figure("calibration_plot", caption, result.plot, alt, (3.8, 3.6))
        return Section("calibration", "Calibration", [Paragraph(introduction), figure, *tables])
    introduction += (
        " The test is worth using at those risk thresholds where its net benefit exceeds those of "
        "treating all and treating none."
    )
    caption = "Observed against predicted risk (left), and the decision curve (right)."
    alt = "A calibration curve, and net benefit against the risk threshold."
    blocks: list[Block] = [
        Paragraph(introduction),
        Figure("calibration_plot", caption, (result.plot, decision_curve.plot), alt, (6.6, 3.3)),
        *tables,
        build_result_table(
            "net_benefit", "Net benefit.", decision_curve, format_details(decision_curve)
        ),
    ]
    return Section("calibration", "Calibration and net benefit", blocks)


def build_survival_section(
    result: Any,
    concordance: Result | None,
    primary: IndexTestResults,
    data: ValidationData,
    conf_level: float,
) -> Section:
    level = text.format_percent(conf_level)
    time, event = (str(next(iter(data.get_columns(role)))) for role in ("time", "event"))
    introduction = (
        f"Follow-up is in the units of the column “{time}”, and events are from the column "
        f"“{event}”. Hazard ratios are relative to the group “{result.reference}”."
    )
    introduction += EXPLORATORY_CAVEAT * bool(primary.exploratory)
    caption = (
        "Kaplan-Meier estimates by predicted group, with the numbers at risk. Ticks mark censored "
        f"times, and any shading is a pointwise {level} band."
    )
    alt = f"Survival curves of {join_words(list(result.curves))}. The table gives their medians."
    draw = functools.partial(result.plot, time_label=capitalize_first(time))
    blocks: list[Block] = [
        Paragraph(introduction),
        Figure("kaplan_meier", caption, draw, alt, (6.0, 3.9)),
        _build_survival_groups_table(result, level),
        _build_hazard_ratios_table(result, concordance),
        Data("survival", result.tidy()),
    ]
    if result.adjusted is not None:
        factors = data.get_columns("adjust")
        groups = split_by_level(assign_predicted_groups(primary, data))
        caption = f"The Cox model adjusted for {join_words(list(factors))}."
        blocks += [
            build_characteristics_table("factors_by_group", "predicted group", factors, groups),
            build_result_table(
                "cox_adjusted",
                caption,
                result.adjusted,
                _format_regression_footnote(result.adjusted),
            ),
        ]
    return Section("survival", "Survival by predicted group", blocks)


def _format_regression_footnote(result: Result) -> str:
    return (
        f"{format_details(result)} The ratio for a continuous variable, such as age, is per unit."
    )


def _build_survival_groups_table(result: Any, level: str) -> Table:
    def format_time(value: float) -> str:
        return text.format_number(value, 3) if math.isfinite(value) else "not reached"

    table = result.table()
    rows: list[list[Text]] = [
        [
            str(row.group),
            f"{row.n:,.0f}",
            f"{row.events:,.0f}",
            f"{row.expected:.1f}",
            format_time(row.median),
            f"{format_time(row.median_low)} to {format_time(row.median_high)}"
            if math.isfinite(row.median_low)
            else "not reached",
        ]
        for row in table.itertuples()
    ]
    header = ["Group", "Patients", "Events", "Expected", "Median survival", f"{level} CI"]
    footnote = (
        "Expected events are those under equal survival in all groups. Median follow-up, by the "
        f"reverse Kaplan-Meier method: {format_time(result['follow_up'].estimate)}."
    )
    return Table(
        "survival_groups", "Events and median survival.", header, rows, table, "", footnote
    )


def _build_hazard_ratios_table(result: Any, concordance: Result | None) -> Table:
    descriptive_terms = ("median", "follow_up")
    rows = [row for row in result.estimates if row.term not in descriptive_terms]
    rows += [row.with_extra(group=None) for row in concordance.estimates] if concordance else []
    footnote = "A small p-value for proportional hazards means that the ratio changes with time."
    if result.adjusted is not None:
        footnote += f" The adjusted model has {join_sentences(result.adjusted.details[:1])}"
    if concordance:
        footnote += (
            " Concordance takes scores that point to the positive class as the higher risk; a "
            "value below 0.5 means that they go with longer survival."
        )
    shown = dataclasses.replace(result, estimates=rows)
    return build_result_table("hazard_ratios", "The groups compared.", shown, footnote)
