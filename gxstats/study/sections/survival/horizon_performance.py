"""Discrimination, accuracy, calibration and comparisons of prognostic tests at the horizon."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any

from gxstats.core import text
from gxstats.core.result import Estimate, Result, build_tidy_frame
from gxstats.reporting.document import INDENT, Block, Data, Figure, Paragraph, Section, Table, Text
from gxstats.reporting.results import build_result_table
from gxstats.study.sections.common import formatting
from gxstats.study.sections.common.clinical import build_bayes_thresholds_table, format_details
from gxstats.study.sections.survival.index_tests import describe_positive_call
from gxstats.study.sections.survival.row_labels import (
    format_ci_header,
    format_counts,
    format_horizon,
    format_row_label,
)
from gxstats.study.validation.settings import Settings
from gxstats.study.validation.survival.cohort import PredictedCohort
from gxstats.study.validation.survival.index_test_results import PrognosticResults

type Tests = Sequence[PrognosticResults]


def build_discrimination_section(tests: Tests, conf_level: float) -> Section:
    cohort, rows_by_test = tests[0].cohort, {}
    for results in tests:
        rows_by_test[results.test.name] = [
            (formatting.capitalize_first(format_row_label(row, cohort)), row)
            for row in results.list_discrimination_rows()
        ]
    footnote = (
        "Each is 0.5 for an uninformative score. Concordance is the share of pairs of patients "
        "in which the one with the higher predicted risk has the event first."
    )
    if cohort.is_competing.any():
        footnote += " It is cause-specific: a competing event ends a patient's follow-up."
    else:
        footnote += (
            " Uno's concordance and the AUC use the events by the horizon, weighted for censoring."
        )
    caption = "Concordance and AUC." if any(t.roc for t in tests) else "Concordance."
    blocks: list[Block] = [
        _build_table("discrimination", caption, rows_by_test, conf_level, footnote)
    ]
    if curves := [results.roc for results in tests if results.roc]:
        caption = (
            f"ROC curve of patients with the event by {format_horizon(cohort)} against those known "
            "to be event-free then."
        )
        caption += f" The band is simultaneous, at {text.format_percent(conf_level)}." * (
            len(curves) == 1
        )
        alt = "Sensitivity against the false positive fraction. The table gives the area."
        blocks.append(
            Figure("roc", caption, functools.partial(_plot_curves, curves), alt, (4.2, 3.9))
        )
    return Section("discrimination", "Discrimination", blocks)


def _plot_curves(curves: Sequence[Any], ax: Any) -> None:
    for curve in curves:
        curve.plot(ax, band=len(curves) == 1)


def _build_table(
    name: str,
    caption: str,
    rows_by_test: Mapping[str, Sequence[tuple[str, Estimate]]],
    conf_level: float,
    footnote: str,
) -> Table:
    rows: list[list[Text]] = []
    has_several = len(rows_by_test) > 1
    for test, estimates in rows_by_test.items():
        rows += [[test]] * has_several
        rows += [
            [
                INDENT * has_several + label,
                *format_counts(row),
                formatting.format_value(row),
                formatting.format_interval(row),
            ]
            for label, row in estimates
        ]
    header = ["", "Patients", "Events", "Estimate", format_ci_header(conf_level)]
    data = [row.with_extra(test=t) for t, estimates in rows_by_test.items() for _, row in estimates]
    return Table(name, caption, header, rows, build_tidy_frame(data), footnote=footnote)


def build_accuracy_section(tests: Tests, conf_level: float) -> Section | None:
    rows_by_test, rules = {}, []
    for results in tests:
        if results.accuracy is None:
            continue
        stated = results.predictive.estimates if results.predictive else ()
        rows = [
            *results.list_accuracy_rows(),
            *(r for r in stated if formatting.is_predictive_value(r.term)),
        ]
        rows_by_test[results.test.name] = [
            (formatting.format_label(row), row.with_extra(**results.accuracy_counts))
            for row in rows
        ]
        rules += [describe_positive_call(results.test)] if results.test.cuts else []
    if not rows_by_test:
        return None
    horizon = format_horizon(tests[0].cohort)
    footnote = f"A call is positive if {formatting.join_words(rules)}. " * bool(rules)
    footnote += (
        f"Events are those by {horizon}. Patients of known status then are weighted to stand for "
        "those censored earlier. Predictive values hold at this cohort's risk, unless another is "
        "stated as the prevalence."
    )
    table = _build_table(
        "accuracy_at_horizon",
        f"Accuracy for an event by {horizon}.",
        rows_by_test,
        conf_level,
        footnote,
    )
    return Section("accuracy", f"Accuracy at {horizon}", [table])


def build_bayes_section(tests: Tests, settings: Settings) -> Section | None:
    tables = [
        build_bayes_thresholds_table(
            results.bayes,
            settings.conf_level,
            f"_{number}" * (number > 1),
            f": {results.test.name}",
        )
        for number, results in enumerate(tests, 1)
        if results.bayes
    ]
    if not tables:
        return None
    introduction = (
        f"The prior is the risk of an event by {format_horizon(tests[0].cohort)}. Bayes' rule "
        "calls a patient positive where that has the lower expected cost; here a false negative "
        f"costs {settings.cost_fn:g} and a false positive {settings.cost_fp:g}. These thresholds "
        "were chosen on the validation data, and need a validation of their own."
    )
    return Section("bayes", "Bayes thresholds (exploratory)", [Paragraph(introduction), *tables])


def build_risk_section(
    analyses: Mapping[str, Any], cohort: PredictedCohort, conf_level: float
) -> Section | None:
    """The risk against the score; and for predicted risks, calibration and net benefit."""
    blocks: list[Block] = []
    horizon, level = format_horizon(cohort), text.format_percent(conf_level)
    if curve := analyses.get("risk_by_score"):
        caption = (
            f"The risk by {horizon} against the score: a spline in a Cox model, and Kaplan-Meier "
            f"estimates with {level} intervals in groups of equal size."
        )
        blocks += [
            Figure(
                "risk_by_score_plot", caption, curve.plot, "Risk against the score.", (5.4, 3.0)
            ),
            Data("risk_by_score", curve.tidy()),
            Data("risk_by_score_groups", curve.bins),
        ]
    if not (calibration := analyses.get("calibration")):
        return Section("calibration", "Risk by score", blocks) if blocks else None
    decision_curve = analyses["decision_curve"]
    introduction = (
        "Well-calibrated risks have a ratio of observed to expected risk of 1 and a slope of 1; a "
        "slope below 1 means that they are too extreme. The test is worth using at those risk "
        "thresholds where its net benefit exceeds those of treating all and treating none."
    )
    caption = (
        f"Observed against predicted risk by {horizon} (left), and the decision curve (right)."
    )
    alt = "A calibration curve, and net benefit against the risk threshold."
    blocks += [
        Paragraph(introduction),
        Figure(
            "calibration_plot", caption, (calibration.plot, decision_curve.plot), alt, (6.6, 3.3)
        ),
        build_result_table(
            "calibration", f"Calibration at {horizon}.", calibration, format_details(calibration)
        ),
        Data("calibration_groups", calibration.table()),
        build_result_table(
            "net_benefit",
            f"Net benefit at {horizon}.",
            decision_curve,
            format_details(decision_curve),
        ),
    ]
    return Section("calibration", "Risk by score, calibration and net benefit", blocks)


def build_comparison_section(
    comparisons: Mapping[str, Mapping[str, Result]], name: str
) -> Section | None:
    blocks: list[Block] = []
    for number, (other, results) in enumerate(comparisons.items(), 1):
        first = results["concordance"]
        merged = dataclasses.replace(
            first, estimates=[r for each in results.values() for r in each.estimates]
        )
        caption = f"{name} against {other}, in the patients who have both."
        table_name = f"comparison_{number}"
        blocks.append(build_result_table(table_name, caption, merged, format_details(first)))
    return Section("comparison", "Comparison of tests", blocks) if blocks else None
