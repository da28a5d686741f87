"""Accuracy at the cut-off: the confusion table, its measures, risk groups and no-calls."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd
lazy from matplotlib.axes import Axes

from gxstats.core import text
from gxstats.core.result import build_tidy_frame
from gxstats.measures import registry
from gxstats.performance.confusion_counts import NO_CALL_POLICIES
from gxstats.plots import style
from gxstats.plots.roc import prepare_roc_axes
from gxstats.reporting.document import (
    INDENT,
    Block,
    Figure,
    Heading,
    Mark,
    Paragraph,
    Section,
    Table,
    Text,
)
from gxstats.study.sections.binary.design import CutoffSource
from gxstats.study.sections.common import formatting
from gxstats.study.validation.binary.index_test_results import (
    IndexTestResults,
    rename_for_agreement,
)
from gxstats.study.validation.settings import Settings

CLASS_ACCURACY_TERMS = (registry.SENSITIVITY.name, registry.SPECIFICITY.name)
# The table has the complement, accuracy.
_REDUNDANT_TERMS = {registry.ERROR.name}
_TITLE_SUFFIXES = {"none": "of the calls", "exploratory": "at an exploratory cut-off"}


def iterate_tests(
    results_by_test: Sequence[IndexTestResults], analysis: str
) -> Iterator[tuple[IndexTestResults, str, str]]:
    """Yield the results that include ``analysis``, with table-name and caption suffixes."""
    for number, results in enumerate(results_by_test, 1):
        if getattr(results, analysis) is not None:
            has_multiple_tests = len(results_by_test) > 1
            yield (
                results,
                f"_{number}" if number > 1 else "",
                f": {results.test.name}" * has_multiple_tests,
            )


def build_accuracy_section(
    results_by_test: Sequence[IndexTestResults], settings: Settings, cutoff_source: CutoffSource
) -> Section:
    kind, source = cutoff_source
    blocks: list[Block] = [Paragraph(source)]
    for results, name_suffix, caption_suffix in iterate_tests(results_by_test, "accuracy"):
        blocks += [Heading(results.test.rule)] if caption_suffix else []
        blocks.append(_build_confusion_table(settings, results, name_suffix, caption_suffix))
        if results.exploratory:
            blocks.append(
                _build_exploratory_table(settings.conf_level, results, name_suffix, caption_suffix)
            )
        else:
            blocks.append(_build_measures_table(settings, results, name_suffix, caption_suffix))
    measure = "Agreement" if settings.agreement else "Accuracy"
    title = f"{measure} {_TITLE_SUFFIXES.get(kind, f'at the {kind} cut-off')}"
    return Section(
        "accuracy", title, [*blocks, *_build_joint_region_blocks(results_by_test, settings)]
    )


def build_risk_groups_section(
    results_by_test: Sequence[IndexTestResults], settings: Settings
) -> Section | None:
    blocks: list[Block] = []
    for results, name_suffix, caption_suffix in iterate_tests(results_by_test, "risk_groups"):
        blocks.append(
            _build_risk_groups_table(settings, results.risk_groups, name_suffix, caption_suffix)
        )
    introduction = (
        "A group's likelihood ratio is its proportion of the positive class over that of the "
        "negative class. It multiplies the pre-test odds, whatever the prevalence."
    )
    return (
        Section("risk_groups", "Risk groups", [Paragraph(introduction), *blocks])
        if blocks
        else None
    )


def build_no_calls_section(
    results_by_test: Sequence[IndexTestResults], settings: Settings
) -> Section | None:
    blocks: list[Block] = []
    for results, name_suffix, caption_suffix in iterate_tests(results_by_test, "accuracy"):
        if results.accuracy is None or not results.accuracy.observed.no_calls:
            continue
        estimates = rename_for_agreement(results.accuracy.no_call_analysis().estimates, settings)
        rows: list[list[Text]] = []
        for policy in ("positive", "negative", "errors", "excluded"):
            pair = [row for row in estimates if row.extra["no_calls"] == policy]
            policy_label = formatting.capitalize_first(NO_CALL_POLICIES[policy][0])
            is_used = policy == settings.no_calls
            name: Text = (
                Mark(f"{policy_label} (as reported)", "strong") if is_used else policy_label
            )
            rows.append([name, *(formatting.format_stacked_cell(row) for row in pair)])
        level = text.format_percent(settings.conf_level)
        caption = (
            f"Each way of counting no-calls, with {level} confidence intervals{caption_suffix}."
        )
        header = ["No-calls", *(formatting.format_label(row) for row in pair)]
        blocks.append(
            Table(f"no_calls{name_suffix}", caption, header, rows, build_tidy_frame(estimates))
        )
    introduction = (
        "A sample with no call, or with no valid result, is still a patient who was tested. "
        "Counting all such samples as positive, and then as negative, bounds their effect; "
        "excluding them describes only the samples that were called."
    )
    return Section("no_calls", "No-calls", [Paragraph(introduction), *blocks]) if blocks else None


def _build_risk_groups_table(
    settings: Settings, result: Any, name_suffix: str, caption_suffix: str
) -> Table:
    counts = result.table()
    terms = {"likelihood_ratio": "Likelihood ratio"}
    if settings.prevalence:
        terms["risk"] = f"Risk at prevalence {formatting.format_prevalence(settings.prevalence[0])}"
    elif settings.sampling == "cohort":
        terms["risk"] = "Risk in this cohort"
    shown = [row for row in result.estimates if row.term in terms]
    rows: list[list[Text]] = []
    records = []
    for group, (cases, controls) in counts.iterrows():
        group_rows = [row for row in shown if row.extra["group"] == group]
        rows.append(
            [
                str(group),
                f"{cases:,}",
                f"{controls:,}",
                *map(formatting.format_with_interval, group_rows),
            ]
        )
        records += [row.with_extra(n_positive=cases, n_negative=controls) for row in group_rows]
    level, trend = text.format_percent(settings.conf_level), result["trend"]
    return Table(
        f"risk_groups{name_suffix}",
        f"Risk groups, with {level} confidence intervals{caption_suffix}.",
        ["Group", *map(str, counts.columns), *terms.values()],
        rows,
        build_tidy_frame([*records, trend]),
        footnote=f"Test for trend ({trend.method}): p-value {text.format_p_value(trend.p_value)}.",
    )


def _build_confusion_table(
    settings: Settings, results: IndexTestResults, name_suffix: str, caption_suffix: str
) -> Table:
    assert results.accuracy is not None
    table = results.accuracy.table()
    reference_label = "comparator" if settings.agreement else "reference standard"
    counts = pd.concat([table, table.sum(axis=1)], axis=1)
    counts.loc["total"] = counts.sum()
    rows: list[list[Text]] = [
        [formatting.capitalize_first(str(call)), *(f"{count:,}" for count in row)]
        for call, row in counts.iterrows()
    ]
    header = [
        "",
        *(f"{formatting.capitalize_first(reference_label)}:\n{name}" for name in table.columns),
        "Total",
    ]
    data = pd.DataFrame(
        {
            "call": table.index,
            "positive_class": table.iloc[:, 0],
            "negative_class": table.iloc[:, 1],
        }
    )
    rule = f" A call is positive if {results.test.full_rule}." if results.test.cuts else ""
    caption = f"Calls against the {reference_label}{caption_suffix}.{rule}"
    if results.exploratory:
        caption += " Exploratory."
    return Table(f"two_by_two{name_suffix}", caption, header, rows, data)


def _build_measures_table(
    settings: Settings, results: IndexTestResults, name_suffix: str, caption_suffix: str
) -> Table:
    rows = [
        row
        for row in results.rates
        if not formatting.is_predictive_value(row.term) and row.term not in _REDUNDANT_TERMS
    ]
    footnote = "Accuracy depends on the mix of classes; the other measures do not."
    if settings.agreement:
        footnote = "Overall agreement and kappa depend on the mix of positive and negative samples."
    elif not (settings.prevalence or settings.sampling == "cohort"):
        footnote += (
            " No predictive values are given: they need a stated prevalence, or sampling that is "
            "declared a cohort."
        )
    caption = f"Measures of {'agreement' if settings.agreement else 'accuracy'}{caption_suffix}."
    return formatting.build_estimates_table(
        f"accuracy{name_suffix}", caption, rows, settings.conf_level, footnote
    )


def _build_exploratory_table(
    conf_level: float, results: IndexTestResults, name_suffix: str, caption_suffix: str
) -> Table:
    selected = results.exploratory
    rows: list[list[Text]] = [
        [
            formatting.format_label(selected[term]),
            formatting.format_fraction(selected[term]),
            formatting.format_value(selected[term]),
            formatting.format_with_interval(selected[f"{term}_oob"]),
        ]
        for term in CLASS_ACCURACY_TERMS
    ]
    level, cutoff = text.format_percent(conf_level), selected["threshold"]
    interval_text = (
        f" ({level} CI {formatting.format_interval(cutoff)})"
        if formatting.format_interval(cutoff)
        else ""
    )
    caption = (
        f"Exploratory{caption_suffix}. The cut-off "
        f"{text.format_exact(results.test.cuts[0])}{interval_text} has the highest Youden index "
        "on these data."
    )
    footnote = (
        "Apparent estimates come from the samples that selected the cut-off, and are optimistic. "
        "Out-of-bag estimates select it on each bootstrap sample and assess it on the rest."
    )
    header = ["", "Fraction", "Apparent", "Out-of-bag"]
    return Table(
        f"exploratory_cutoff{name_suffix}", caption, header, rows, selected.tidy(), "", footnote
    )


def _build_joint_region_blocks(
    results_by_test: Sequence[IndexTestResults], settings: Settings
) -> list[Block]:
    tests = [results for results, _, _ in iterate_tests(results_by_test, "region")]
    level = text.format_percent(settings.conf_level)
    y_label, x_label = "True positive fraction", "False positive fraction"
    measures = "sensitivity and specificity"
    if settings.agreement:
        measures = "positive and negative percent agreement"
        y_label, x_label = "Positive percent agreement", "1 − negative percent agreement"

    def format_test_label(results: IndexTestResults) -> str:
        return results.test.rule + " (exploratory)" * bool(results.exploratory)

    def draw_regions(ax: Axes) -> None:
        prepare_roc_axes(ax)
        for position, results in enumerate(tests):
            results.region.draw(ax, style.get_color(position), format_test_label(results))
        if settings.agreement:
            ax.set(xlabel=x_label, ylabel=y_label)

    regions = [(f, region) for f in tests for region in (f.region, f.further_regions[0])]
    rows: list[list[Text]] = [
        [
            format_test_label(f) if region is f.region else f"{INDENT}likelihood region",
            *map(formatting.format_with_interval, region.estimates),
        ]
        for f, region in regions
    ]
    data = build_tidy_frame(
        [r.with_extra(test=f.test.name) for f, region in regions for r in region.estimates]
    )
    marginal_level = text.format_percent(round(tests[0].region.estimates[0].conf_level, 4))
    footnote = (
        f"Each side of the rectangle is an exact {marginal_level} interval, so both hold together "
        f"at the {level} level. The likelihood region is roughly elliptical and only approximate; "
        "its extent is shown."
    )
    if any(results.exploratory for results in tests):
        footnote += " That does not allow for a cut-off having been chosen on the same data."
    caption = f"The {level} joint confidence region of {measures}."
    alt = "; ".join(
        f"{row[0]}: {y_label.lower()} {row[1]}, {x_label.lower()} {row[2]}" for row in rows[::2]
    )
    blocks: list[Block] = [
        Table("joint_region", caption, ["Test", y_label, x_label], rows, data, "", footnote)
    ]
    # With one test and its curve, the figure of the ROC section shows the region.
    if len(tests) > 1 or tests[0].roc is None:
        figure_caption = f"{caption} A perfect test is at the top left; the diagonal is chance."
        blocks.append(
            Figure(
                "joint_region_plot",
                figure_caption,
                draw_regions,
                f"Joint regions. {alt}",
                (3.9, 3.6),
            )
        )
    return blocks
