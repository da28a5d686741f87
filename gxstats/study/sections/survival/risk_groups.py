"""The curves of the risk groups, their risks at the horizon and their restricted means."""

import dataclasses
import functools
import math
from collections.abc import Mapping
from typing import Any

lazy from matplotlib.axes import Axes

from gxstats.core import text
from gxstats.core.result import Estimate, build_tidy_frame
from gxstats.plots.style import GUIDE
from gxstats.reporting.document import Block, Data, Figure, Paragraph, Section, Table, Text
from gxstats.study.sections.common.formatting import (
    capitalize_first,
    format_with_interval,
    join_words,
)
from gxstats.study.sections.survival.row_labels import (
    format_ci_header,
    format_counts,
    format_horizon,
    format_p_cell,
)
from gxstats.study.validation.survival.cohort import PredictedCohort
from gxstats.study.validation.survival.index_test_results import PrognosticResults
from gxstats.study.validation.survival.risk_groups import ALL_PATIENTS, EVENT


def plot_group_curves(
    analyses: Mapping[str, Any], cohort: PredictedCohort, ax: Axes | None
) -> Axes:
    unit = cohort.outcome.time_unit
    curves = analyses.get("cumulative_incidence") or analyses["survival"]
    ax = curves.plot(ax, time_label=f"Time ({unit})" if unit else "Time")
    ax.axvline(cohort.horizon, color=GUIDE, linestyle=":", linewidth=1, zorder=0)
    return ax


def build_risk_groups_section(
    analyses: Mapping[str, Any], primary: PrognosticResults, conf_level: float
) -> Section:
    cohort, survival = primary.cohort, analyses["survival"]
    incidence, level = analyses.get("cumulative_incidence"), text.format_percent(conf_level)
    if incidence:
        name, caption = "incidence_plot", "Cumulative incidence of each kind of event by risk group"
        test = next((r for r in incidence.estimates if r.term == "gray_test"), None)
        test_name, marks = f"Gray's test for the {EVENT}", ""
    else:
        name, caption = "kaplan_meier", "Kaplan-Meier estimates by risk group"
        test, test_name = survival["log_rank"], "Log-rank test"
        marks = f" Ticks mark censored times, and any shading is a pointwise {level} band."
    caption += f", with the numbers at risk. The dotted line is the horizon.{marks}"
    if test and not math.isnan(test.p_value):
        caption += f" {test_name}: p = {text.format_p_value(test.p_value)}."
    alt = f"Curves of {join_words(cohort.labels)}. The table gives their risks at the horizon."
    draw = functools.partial(plot_group_curves, analyses, cohort)
    blocks: list[Block] = [
        _build_risk_table(analyses["group_risks"], cohort, conf_level),
        Figure(name, caption, draw, alt, (6.0, 3.7 + 0.15 * len(cohort.labels))),
        Data("survival", survival.tidy()),
    ]
    if incidence:
        blocks.append(_build_incidence_table(incidence, cohort, conf_level))
    else:
        blocks.append(_build_time_table(survival, cohort, conf_level))
        if rows := [row for row in survival.estimates if row.term == "survival"]:
            blocks.append(_build_further_times_table(rows, cohort, conf_level))
    if primary.is_exploratory:
        blocks.insert(
            0, Paragraph("These groups were not fixed in advance, and validate no cut-off.")
        )
    return Section("survival", "Risk groups" + " (exploratory)" * primary.is_exploratory, blocks)


def _build_risk_table(result: Any, cohort: PredictedCohort, conf_level: float) -> Table:
    horizon, interval = format_horizon(cohort), format_ci_header(conf_level)
    differences = {r.extra["group"]: r for r in result.estimates if r.term == "risk_difference"}
    rows: list[list[Text]] = [
        [
            capitalize_first(group := row.extra["group"]),
            *format_counts(row),
            *(f"{row.extra[key]:,}" for key in ("events_by_horizon", "at_risk")),
            _format_stacked(row),
            _format_stacked(differences[group])
            if group in differences
            else "reference" * (group != ALL_PATIENTS),
        ]
        for row in result.estimates
        if row.term == "risk"
    ]
    header = [
        "Group",
        "Patients",
        "Events,\nin all",
        f"Events by\n{horizon}",
        f"At risk at\n{horizon}",
    ]
    header += [f"Risk\n({interval})", f"Difference\n({interval})"]
    estimator = "Aalen-Johansen" if cohort.is_competing.any() else "Kaplan-Meier"
    footnote = f"{estimator} estimates, which allow for the patients censored before the horizon."
    caption = f"The risk of the event by {horizon}."
    return Table("survival_groups", caption, header, rows, result.tidy(), footnote=footnote)


def _build_incidence_table(result: Any, cohort: PredictedCohort, conf_level: float) -> Table:
    cells: dict[tuple[float, str], list[str]] = {}
    tests = []
    for row in result.estimates:
        if row.term == "gray_test":
            tests.append(f"for the {row.extra['cause']}, p = {text.format_p_value(row.p_value)}")
        else:
            key = row.extra["time"], row.extra["group"]
            risk = format_with_interval(dataclasses.replace(row, term="risk"))
            cells.setdefault(key, [f"{row.extra['n']:,.0f}"]).append(risk)
    rows = [
        [capitalize_first(group), cohort.outcome.format_time(time), *values]
        for (time, group), values in cells.items()
    ]
    header = ["Group", "Time", "At risk", *map(capitalize_first, result.causes)]
    caption = f"Cumulative incidence, with {text.format_percent(conf_level)} confidence intervals."
    footnote = f"Gray's test between the groups: {'; '.join(tests)}." * bool(tests)
    return Table("cumulative_incidence", caption, header, rows, result.tidy(), footnote=footnote)


def _build_time_table(survival: Any, cohort: PredictedCohort, conf_level: float) -> Table:
    def format_time(value: float) -> str:
        return text.format_number(value, 2) if math.isfinite(value) else "not reached"

    def format_cell(row: Estimate | None) -> str:
        if row is None:
            return "reference"
        if row.term != "median" and math.isnan(row.estimate):
            return "undefined"
        limits = f"\n({format_time(row.conf_low)} to {format_time(row.conf_high)})"
        return format_time(row.estimate) + limits * math.isfinite(row.conf_low)

    terms = ("median", "rmst", "rmst_difference")
    estimates = {(r.term, r.extra["group"]): r for r in survival.estimates if r.term in terms}
    rows: list[list[Text]] = []
    for group in survival.curves:
        median, mean, difference = (estimates.get((term, group)) for term in terms)
        cells = map(format_cell, (median, mean, difference))
        p_value = format_p_cell(difference.p_value) if difference else ""
        rows.append(
            [capitalize_first(group), *format_counts(estimates["median", group]), *cells, p_value]
        )
    unit = f", in {cohort.outcome.time_unit}" * bool(cohort.outcome.time_unit)
    caption = (
        f"Time free of the event{unit}, with {text.format_percent(conf_level)} confidence "
        "intervals."
    )
    header = ["Group", "Patients", "Events", "Median", "Restricted mean", "Difference", "p-value"]
    footnote = (
        f"The restricted mean is the mean time free of the event up to {format_horizon(cohort)}."
    )
    data = build_tidy_frame(list(estimates.values()))
    return Table("survival_times", caption, header, rows, data, footnote=footnote)


def _build_further_times_table(
    rows: list[Estimate], cohort: PredictedCohort, conf_level: float
) -> Table:
    cells = [
        [
            capitalize_first(row.extra["group"]),
            cohort.outcome.format_time(row.extra["time"]),
            format_with_interval(row),
        ]
        for row in rows
    ]
    header = ["Group", "Time", f"Free of the event ({format_ci_header(conf_level)})"]
    caption = "Kaplan-Meier estimates at further times."
    return Table("survival_at_times", caption, header, cells, build_tidy_frame(rows))


def _format_stacked(row: Estimate) -> str:
    return format_with_interval(row).replace(" (", "\n(")
