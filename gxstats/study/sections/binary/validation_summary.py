"""Page one of a validation report: the verdict, the headline estimates and the study's identity."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from gxstats.core import text
from gxstats.core.notes import Note
from gxstats.core.result import Estimate, Result
from gxstats.measures.tasks import BinaryTask
from gxstats.performance.comparison.dispatch import Comparison
from gxstats.reporting.document import Banner, Headline, Ref, Table, Text
from gxstats.study.artifacts.provenance import Provenance
from gxstats.study.plan.schema import Plan
from gxstats.study.sections.binary.design import describe_tests
from gxstats.study.sections.common import formatting
from gxstats.study.sections.common.front_page import (
    describe_inputs,
    format_short_hash,
)
from gxstats.study.validation.binary.index_test_results import AS_AGREEMENT, IndexTestResults
from gxstats.study.validation.data import ValidationData
from gxstats.study.validation.settings import Settings

# Each headline measure, under its own name and under that of an agreement study.
_HEADLINE_TERMS = dict.fromkeys(
    term
    for measure in BinaryTask.headline_measures
    for term in (measure.name, AS_AGREEMENT.get(measure.name, measure.name))
)


def build_title(
    results_by_test: Sequence[IndexTestResults],
    data: ValidationData | None,
    plan: Plan | None,
    settings: Settings,
) -> str:
    if plan and (title := plan.get_statements().get("title")):
        return title
    measure = "Agreement" if settings.agreement else "Accuracy"
    if data is None:
        return f"{measure} of a binary test"
    model, classes = data.model, data.samples.classes
    names = [results.test.name for results in results_by_test]
    if model is not None:
        names[0] = f"the {len(model.genes):,}-gene classifier"
    return (
        f"{measure} of {formatting.join_words(names)}: {classes.positive} against "
        f"{classes.negative}"
    )


def select_minor_notes(notes_by_section: Mapping[str, Sequence[Note]]) -> set[Note]:
    """Notes that do not affect the estimates on page one."""
    return {
        note
        for section, notes in notes_by_section.items()
        for note in notes
        if section in ("bayes", "subgroups", "curve_details")
        or (section == "calibration" and note.code != "prevalence_by_design")
        or (note.code == "samples_left_out" and section not in ("flow", "roc"))
    }


def build_summary_banner(
    primary: IndexTestResults,
    comparisons: Mapping[str, Mapping[str, Comparison]],
    data: ValidationData | None,
    settings: Settings,
) -> Banner:
    """Without a plan: the primary test's accuracy, and its difference from each other test."""
    name = "The test" if data is None else "The model" if data.model else primary.test.name
    positive, negative = "positive", "negative"
    if data is not None:
        positive, negative = (f"“{counts}”" for counts in dataclasses.astuple(data.samples.classes))
    if primary.accuracy is not None and primary.has_fixed_calls:
        counts = primary.accuracy.counts
        verb = "agreed with the comparator on" if settings.agreement else "correctly classified"
        title = (
            f"{name} {verb} {counts.tp:,} of {counts.tp + counts.fn:,} {positive} samples and "
            f"{counts.tn:,} of {counts.tn + counts.fp:,} {negative} samples"
        )
    else:
        assert primary.roc is not None
        title = (
            f"{name} has an AUC of {formatting.format_value(primary.roc['auc'])}; no cut-off was "
            "validated"
        )
    differences = [
        _describe_differences(comparator, results) for comparator, results in comparisons.items()
    ]
    return Banner(title, (*differences, "No plan was supplied, so there is no verdict."))


def _describe_differences(comparator: str, comparisons: Mapping[str, Result]) -> str:
    differences = [
        f"{_format_difference(row)} in {text.format_term(term)}"
        for term in _HEADLINE_TERMS
        for result in comparisons.values()
        for row in result.estimates
        if row.term == f"{term}_difference"
    ]
    return (
        f"The difference from {comparator} is {formatting.join_words(differences)}. "
        if differences
        else ""
    )


def _format_difference(row: Estimate) -> str:
    """A difference with its interval; for proportions, in percentage points."""
    is_proportion = formatting.is_proportion(row.term.removesuffix("_difference"))
    scale, digits, unit = (100, 1, " points") if is_proportion else (1, 3, "")
    estimate, low, high = (
        f"{scale * value:+.{digits}f}".replace("-", "−")
        for value in (row.estimate, row.conf_low, row.conf_high)
    )
    limits = (
        f" ({text.format_percent(row.conf_level)} CI {low} to {high})"
        if row.interval_text()
        else ""
    )
    return f"{estimate}{unit}{limits}"


def build_headline(primary: IndexTestResults, survival: Any) -> Headline:
    items = [
        formatting.build_headline_item(
            row,
            "over all cut-offs"
            if formatting.is_rank_measure(row.term)
            else f"{formatting.format_fraction(row)}; {row.method}",
        )
        for row in primary.get_headline_estimates()
        if row.term in _HEADLINE_TERMS
    ]
    if survival and primary.has_fixed_calls:
        ratios = [row for row in survival.estimates if row.term == "hazard_ratio"]
        if len(ratios) == 1 and ratios[0].interval_text():
            contrast = f"{ratios[0].extra['group']} against {survival.reference}; unadjusted"
            items.append(formatting.build_headline_item(ratios[0], contrast))
    return Headline(items)


def build_headline_table(
    results_by_test: Sequence[IndexTestResults], conf_level: float, *, has_comparison: bool
) -> Table:
    by_test = {
        f.test.name: {row.term: row for row in f.get_headline_estimates()} for f in results_by_test
    }
    shown = {t: rows[t] for t in _HEADLINE_TERMS for rows in by_test.values() if t in rows}
    rows: list[list[Text]] = [
        [
            name,
            *(
                formatting.format_stacked_cell(estimates[term]) if term in estimates else ""
                for term in shown
            ),
        ]
        for name, estimates in by_test.items()
    ]
    level = text.format_percent(conf_level)
    caption: Text = f"Headline estimates, with {level} confidence intervals."
    if has_comparison:
        caption = (caption, " ", Ref("comparison"), " compares the tests.")
    return Table(
        "headline", caption, ["Test", *map(formatting.format_label, shown.values())], rows, None
    )


def list_study_facts(
    results_by_test: Sequence[IndexTestResults],
    data: ValidationData | None,
    plan: Plan | None,
    origin: Provenance,
) -> list[tuple[str, Text | None]]:
    facts: list[tuple[str, Text | None]] = []
    if data is None:
        facts.append(("Data", "Four counts, as supplied."))
    else:
        samples, patient = data.samples, data.get_column("patient")
        patient_remark = (
            "" if patient is None else f" from {text.format_count(patient.nunique(), 'patient')}"
        )
        exclusion_remark = "".join(
            f"; {g.count:,} more were excluded as {g.reason}" for g in origin.left_out
        )
        facts += [
            ("Test", describe_tests(results_by_test)),
            (
                "Samples",
                f"{len(samples.ids):,}{patient_remark}: {samples.n_positive:,} "
                f"{samples.classes.positive} (the positive class) and {samples.n_negative:,} "
                f"{samples.classes.negative}{exclusion_remark}",
            ),
        ]
        if data.model is not None:
            description = f"{data.model.name}, {text.format_count(len(data.model.genes), 'gene')} "
            facts.append(("Model", (description, format_short_hash(data.model.hash))))
        facts.append(("Data", describe_inputs(origin, ("samples", "expression"))))
    if plan is None:
        return facts
    return [
        *facts,
        ("Plan", describe_inputs(origin, ("plan",)) or format_short_hash(plan.hash)),
    ]
