"""Paired comparisons of the primary index test with each other test."""

from collections.abc import Mapping, Sequence

import pandas as pd

from gxstats.core.alignment import LabelledSamples
from gxstats.core.types import NO_CALL
from gxstats.performance.comparison.dispatch import Comparison
from gxstats.reporting.document import Block, Figure, Heading, Paragraph, Section, Table
from gxstats.reporting.results import build_result_table
from gxstats.study.sections.common.formatting import is_predictive_value
from gxstats.study.validation.index_tests import IndexTest
from gxstats.study.validation.settings import Settings

_CALL_LABELS = {1: "positive", 0: "negative", NO_CALL: "no call"}


def build_comparison_section(
    comparisons: Mapping[str, Mapping[str, Comparison]],
    tests: Sequence[IndexTest],
    samples: LabelledSamples,
    settings: Settings,
) -> Section | None:
    primary_name = tests[0].name
    blocks: list[Block] = []
    for number, (comparator, results) in enumerate(comparisons.items(), 2):
        pair = f"{primary_name} against {comparator}"
        blocks += [Heading(pair)] if results and len(comparisons) > 1 else []
        difference_note = f"Differences are {primary_name} minus {comparator}"
        if calls := results.get("calls"):
            blocks.append(_build_paired_calls_table(tests[0], tests[number - 1], samples, number))
            footnote = f"{difference_note}, as proportions."
            if not settings.agreement:
                footnote += (
                    f" Ratios are {primary_name} over {comparator}. TPF is the sensitivity, and "
                    "FPF is 1 − specificity."
                )
            if any(is_predictive_value(row.term.partition("_")[0]) for row in calls.estimates):
                footnote += " Predictive values are those at this cohort's own prevalence."
            caption = f"Paired comparison of calls: {pair}."
            blocks.append(
                build_result_table(f"comparison_calls_{number}", caption, calls, footnote)
            )
        if curves := results.get("curves"):
            name, caption = f"comparison_auc_{number}", f"Paired comparison of AUCs: {pair}."
            blocks.append(build_result_table(name, caption, curves, f"{difference_note}."))
            alt = f"The ROC curves of {primary_name} and {comparator}."
            blocks.append(Figure(f"{name}_plot", alt, curves.plot, alt, (4.2, 3.9)))
    if not blocks:
        return None
    introduction = "The tests were applied to the same samples, so the comparisons are paired."
    if margin := settings.margin:
        introduction += (
            f" Non-inferiority means that {primary_name} is worse by less than {margin:g}."
        )
    if len(comparisons) > 1:
        introduction += " The p-values are not adjusted for the number of comparisons."
    return Section("comparison", "Comparison of tests", [Paragraph(introduction), *blocks])


def _build_paired_calls_table(
    primary: IndexTest, comparator: IndexTest, samples: LabelledSamples, number: int
) -> Table:
    """Count the samples of each class for each pair of calls."""
    assert primary.calls is not None
    assert comparator.calls is not None
    pairs = {
        (a, b): (primary.calls == a) & (comparator.calls == b)
        for a in _CALL_LABELS
        for b in _CALL_LABELS
    }
    data = pd.DataFrame(
        [
            (
                _CALL_LABELS[a],
                _CALL_LABELS[b],
                (has_pair & samples.is_positive).sum(),
                (has_pair & ~samples.is_positive).sum(),
            )
            for (a, b), has_pair in pairs.items()
            if has_pair.any() or NO_CALL not in (a, b)
        ],
        columns=["first_test", "second_test", "positive_class", "negative_class"],
    )
    rows = [[a, b, f"{cases:,}", f"{controls:,}"] for a, b, cases, controls in data.to_numpy()]
    header = [
        primary.name,
        comparator.name,
        str(samples.classes.positive),
        str(samples.classes.negative),
    ]
    caption = "Samples by class and by the calls of both tests."
    return Table(f"paired_calls_{number}", caption, header, rows, data, "ll")
