"""What the test means in a population: predictive values, and Bayes thresholds by prior."""

import itertools
from collections.abc import Sequence

from gxstats.core import text
from gxstats.core.result import Estimate, Result, build_tidy_frame
from gxstats.measures import registry
from gxstats.reporting.document import Block, Figure, Paragraph, Section, Table, Text
from gxstats.study.sections.binary.accuracy import iterate_tests
from gxstats.study.sections.common import formatting
from gxstats.study.sections.common.clinical import build_bayes_thresholds_table
from gxstats.study.validation.binary.index_test_results import IndexTestResults
from gxstats.study.validation.settings import Settings

_PREDICTIVE_TERMS = (registry.PPV.name, registry.NPV.name)


def build_predictive_values_section(
    results_by_test: Sequence[IndexTestResults], conf_level: float
) -> Section | None:
    blocks: list[Block] = []
    level = text.format_percent(conf_level)
    for results, name_suffix, caption_suffix in iterate_tests(results_by_test, "accuracy"):
        values = [row for row in results.rates if formatting.is_predictive_value(row.term)]
        if not values or results.accuracy is None:
            continue
        caption_suffix += " (exploratory cut-off, so optimistic)" * bool(results.exploratory)
        ppvs, npvs = ([row for row in values if row.term == term] for term in _PREDICTIVE_TERMS)
        rows: list[list[Text]] = [
            [
                formatting.format_prevalence(ppv.extra["prevalence"]),
                "this cohort's own" if formatting.format_fraction(ppv) else "stated",
                formatting.format_stacked_cell(ppv),
                formatting.format_stacked_cell(npv),
            ]
            for ppv, npv in zip(ppvs, npvs, strict=True)
        ]
        header = ["Prevalence", "Source", "Positive predictive value", "Negative predictive value"]
        caption = f"Predictive values, with {level} confidence intervals{caption_suffix}."
        name = f"predictive_values{name_suffix}"
        blocks.append(Table(name, caption, header, rows, build_tidy_frame(values), "llrr"))
        blocks.append(_build_joint_region_table(results, ppvs, name_suffix, caption_suffix, level))
        if results is results_by_test[0]:
            draw = (
                results.predictive.plot
                if results.predictive
                else results.accuracy.plot_predictive_values
            )
            caption = (
                f"Predictive values against prevalence, with pointwise {level} "
                f"bands{caption_suffix}."
            )
            alt = "PPV rises and NPV falls as the prevalence rises. The table gives chosen values."
            blocks.append(Figure(f"{name}_plot", caption, draw, alt, (5.4, 2.9)))
    introduction = (
        "Predictive values are the probabilities that a positive and a negative call are "
        "correct. They change with the prevalence, and assume that sensitivity and specificity "
        "do not."
    )
    if not blocks:
        return None
    return Section("predictive_values", "Predictive values", [Paragraph(introduction), *blocks])


def build_bayes_section(
    results_by_test: Sequence[IndexTestResults], settings: Settings, locked_rule: Result | None
) -> Section | None:
    """``locked_rule`` is Bayes' rule on a model's probabilities."""
    tests = list(iterate_tests(results_by_test, "bayes"))
    if not tests:
        return None
    introduction = (
        "Bayes' rule calls a sample positive where that has the lower expected cost. Here a false "
        f"negative costs {settings.cost_fn:g} and a false positive {settings.cost_fp:g}; the model "
        f"for the scores of each class is “{settings.density}”. These thresholds were "
        "chosen on the validation data: they are exploratory, and need a validation of their own."
    )
    blocks: list[Block] = [
        Paragraph(introduction),
        *(
            build_bayes_thresholds_table(results.bayes, settings.conf_level, *suffixes)
            for results, *suffixes in tests
        ),
    ]
    results, _, caption_suffix = tests[0]
    if len(settings.prior) > 2:
        caption = (
            "The Bayes threshold, and its sensitivity and specificity, against the "
            f"prior{caption_suffix}."
        )
        alt = "The threshold, sensitivity and specificity against the prior, as in the table."
        panels = (results.bayes.plot, results.bayes.plot_rates)
        blocks.append(Figure("bayes_thresholds_plot", caption, panels, alt, (6.6, 2.8)))
    if locked_rule is None:
        return Section("bayes", "Bayes thresholds (exploratory)", blocks)
    explanation = (
        "The model's probabilities give a threshold for each prior without the validation data, "
        "so the accuracy in the first table is unbiased. The second table is for comparison."
    )
    table = _build_locked_rule_table(locked_rule, settings.conf_level)
    return Section("bayes", "Bayes thresholds", [Paragraph(explanation), table, *blocks])


def _build_locked_rule_table(result: Result, conf_level: float) -> Table:
    rows: list[list[Text]] = [
        [
            text.format_percent(threshold.extra["prior"]),
            f"score ≥ {text.format_exact(threshold.estimate)}",
            *map(formatting.format_stacked_cell, rates),
        ]
        for threshold, *rates in itertools.batched(result.estimates, 3, strict=True)
    ]
    caption = (
        "Bayes thresholds from the model's probabilities, with "
        f"{text.format_percent(conf_level)} confidence intervals."
    )
    header = ["Prior", "Positive if", "Sensitivity", "Specificity"]
    footnote = f"A sample is {result.details[0]}."
    return Table("probability_thresholds", caption, header, rows, result.tidy(), "llrr", footnote)


def _build_joint_region_table(
    results: IndexTestResults,
    ppvs: list[Estimate],
    name_suffix: str,
    caption_suffix: str,
    level: str,
) -> Table:
    regions = {
        ppv.extra["prevalence"]: r for ppv, r in zip(ppvs, results.further_regions[1:], strict=True)
    }
    rows: list[list[Text]] = [
        [
            formatting.format_prevalence(prevalence),
            *map(formatting.format_interval, region.estimates),
        ]
        for prevalence, region in regions.items()
    ]
    data = build_tidy_frame(
        [
            row.with_extra(prevalence=prevalence)
            for prevalence, r in regions.items()
            for row in r.estimates
        ]
    )
    caption = (
        f"The extent of the {level} joint confidence region of both predictive "
        f"values{caption_suffix}."
    )
    return Table(
        f"predictive_region{name_suffix}", caption, ["Prevalence", "PPV", "NPV"], rows, data
    )
