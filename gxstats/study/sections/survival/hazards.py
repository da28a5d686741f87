"""Hazard ratios, the value added to clinical factors, and subgroups."""

import functools
import itertools
from collections.abc import Iterator, Mapping
from typing import Any

from gxstats.core import text
from gxstats.core.result import Result
from gxstats.plots.forest import plot_forest
from gxstats.reporting.document import INDENT, Block, Figure, Paragraph, Section, Table, Text
from gxstats.study.sections.common import formatting
from gxstats.study.sections.survival.row_labels import (
    format_ci_header,
    format_counts,
    format_p_cell,
    get_reference_group,
)
from gxstats.study.validation.survival.cohort import PredictedCohort, SurvivalData
from gxstats.study.validation.survival.hazard_ratios import (
    ADJUSTED,
    FOLD_COUNT,
    GROUP_COVARIATE,
    REPEAT_COUNT,
    STRATIFIED,
    UNADJUSTED,
    list_strata_names,
)


def build_hazards_section(
    analyses: Mapping[str, Any], cohort: PredictedCohort, data: SurvivalData, conf_level: float
) -> Section:
    title = "Cause-specific hazard ratios" if cohort.is_competing.any() else "Hazard ratios"
    factors = formatting.join_words(list(data.get_columns("adjust")))
    model_labels = {
        UNADJUSTED: "Unadjusted",
        ADJUSTED: f"Adjusted for {factors}",
        STRATIFIED: f"Stratified by {formatting.join_words(list_strata_names(data))}",
    }
    result, reference = analyses["hazard_ratios"], get_reference_group(cohort)
    rows: list[list[Text]] = []
    for model, estimates in itertools.groupby(result.estimates, lambda row: row.extra["model"]):
        rows.append([model_labels[model]])
        rows += [
            [
                INDENT
                + (
                    f"{group} vs {reference}"
                    if (group := row.extra["group"])
                    else "per SD of the score"
                ),
                *format_counts(row),
                formatting.format_value(row),
                formatting.format_interval(row),
                *map(format_p_cell, (row.p_value, row.extra["proportional_hazards_p"])),
            ]
            for row in estimates
        ]
    header = ["", "Patients", "Events", "Hazard ratio", format_ci_header(conf_level), "p-value"]
    header.append("Proportional\nhazards, p")
    footnote = (
        "Cox models over all follow-up, of the groups and, separately, of the score; its standard "
        "deviation (SD) is this cohort's. A small p-value in the last column means that the ratio "
        "changes with time."
    )
    blocks: list[Block] = [
        Table("hazard_ratios", f"{title}.", header, rows, result.tidy(), footnote=footnote)
    ]
    if "cox_adjusted" in analyses:
        blocks += [
            _build_adjusted_table(analyses["cox_adjusted"], factors, reference),
            _build_added_value_table(analyses["added_value"], factors, cohort.name),
        ]
    else:
        blocks.append(Paragraph("No clinical factors were supplied, so no ratio is adjusted."))
    return Section("hazards", title, blocks)


def _build_adjusted_table(model: Any, factors: str, reference: str) -> Table:
    rows = [
        [
            f"{label} vs {reference}" if source == GROUP_COVARIATE else label,
            formatting.format_value(row),
            formatting.format_interval(row),
            format_p_cell(row.p_value),
        ]
        for label, source, row in zip(model.labels, model.sources, model.hazard_ratios, strict=True)
    ]
    header = ["", "Hazard ratio", format_ci_header(model.conf_level), "p-value"]
    footnote = (
        f"{text.format_count(model.n, 'patient')}, {text.format_count(model.n_events, 'event')}. "
        "A factor given as numbers is modelled as linear, and its ratio is per unit."
    )
    caption = f"The Cox model with {factors}."
    return Table("cox_adjusted", caption, header, rows, model.tidy(), footnote=footnote)


def _build_added_value_table(result: Result, factors: str, name: str) -> Table:
    labels = {
        "concordance_base": "Clinical factors alone",
        "concordance_full": f"With {name}",
        "concordance_gain": "Gain",
    }
    rows = [
        [label, *format_counts(result[term]), formatting.format_value(result[term])]
        for term, label in labels.items()
    ]
    test = result["likelihood_ratio"]
    footnote = (
        f"Harrell's concordance within held-out folds ({REPEAT_COUNT} repeats of {FOLD_COUNT}-fold "
        f"cross-validation). Likelihood-ratio test of {name} beyond the factors: chi-square "
        f"{text.format_number(test.statistic, 2)}, p = {text.format_p_value(test.p_value)}."
    )
    header = ["", "Patients", "Events", "Concordance"]
    caption = f"Added value over {factors}."
    return Table("added_value", caption, header, rows, result.tidy(), footnote=footnote)


def build_subgroups_section(result: Result, conf_level: float) -> Section:
    rows: list[list[Text]] = []
    labels, ratios = [], []
    for label, pair in _iterate_subgroup_rows(result):
        labels.append(label.removeprefix(INDENT))
        ratios.append(pair[1] if pair else None)
        cells = (
            [*format_counts(pair[0]), *map(formatting.format_with_interval, pair)] if pair else []
        )
        rows.append([label, *cells])
    name = formatting.format_label(result.estimates[-1])
    contrast = "" if "SD" in name else " of the highest risk group against the lowest"
    level = text.format_percent(conf_level)
    caption = f"{name}{contrast} in each subgroup, with {level} confidence intervals."
    draw = functools.partial(_plot_ratios, labels, ratios, name)
    header = ["", "Patients", "Events", "Concordance", name]
    footnote = "No interval is adjusted for the number of subgroups."
    if any("cause-specific" in row.method for row in result.estimates):
        footnote += " Both measures are cause-specific."
    table_caption = f"Performance in each subgroup, with {level} confidence intervals."
    blocks: list[Block] = [
        Table("subgroups", table_caption, header, rows, result.tidy(), footnote=footnote),
        Figure(
            "subgroups_plot",
            caption,
            draw,
            f"Forest plot. {caption}",
            (6.2, 0.9 + 0.26 * len(rows)),
        ),
    ]
    return Section("subgroups", "Cohorts, sites and subgroups", blocks)


def _iterate_subgroup_rows(result: Result) -> Iterator[tuple[str, tuple[Any, ...]]]:
    """A heading for each factor, then each level with its concordance and hazard ratio."""
    for factor, estimates in itertools.groupby(result.estimates, lambda row: row.extra["factor"]):
        if factor:
            yield factor, ()
        for pair in itertools.batched(estimates, 2, strict=True):
            yield INDENT * bool(factor) + pair[0].extra["level"], pair


def _plot_ratios(labels: list[str], rows: list[Any], xlabel: str, ax: Any) -> None:
    plot_forest(labels, rows, ax=ax, xlabel=xlabel, reference=1, log=True, pooled=[len(rows) - 1])
