"""The ROC curve and the distribution of scores."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
lazy from matplotlib.axes import Axes

from gxstats.core import text
from gxstats.core.alignment import LabelledSamples
from gxstats.core.result import build_tidy_frame
from gxstats.performance.proportions import build_zero_width_notes
from gxstats.reporting.document import Block, Figure, Paragraph, Section, Table, Text
from gxstats.reporting.results import build_result_table, join_sentences
from gxstats.study.groups import MAX_LEVELS
from gxstats.study.sections.binary.accuracy import iterate_tests
from gxstats.study.sections.common import formatting
from gxstats.study.validation.binary.index_test_results import IndexTestResults

_PLOT_TITLES = {
    "curve_binormal": "the binormal curve",
    "curve_precision_recall": "precision-recall",
}


def build_roc_section(
    results_by_test: Sequence[IndexTestResults], samples: LabelledSamples, conf_level: float
) -> Section | None:
    tests = list(iterate_tests(results_by_test, "roc"))
    if not tests:
        return None
    level = text.format_percent(conf_level)
    curves = [results.roc for results, _, _ in tests if results.roc]
    primary, _, caption_suffix = tests[0]
    cutoff_label = "exploratory cut-off" if primary.exploratory else "cut-off"
    caption = (
        f"ROC curve{caption_suffix}, with its simultaneous {level} band, and the operating point "
        f"at the {cutoff_label} within its {level} joint region."
    )
    if primary.accuracy is not None and primary.accuracy.observed.no_calls:
        caption += " No-calls are counted as in the tables, so the point can lie off the curve."
    alt = (
        f"ROC curve of {primary.test.name}: AUC "
        f"{formatting.format_with_interval(curves[0]['auc'])}."
    )
    blocks: list[Block] = [
        _build_auc_table(conf_level, [results for results, _, _ in tests]),
        Figure("roc_plot", caption, functools.partial(_draw_curve, primary), alt, (4.1, 3.8)),
    ]
    blocks += [_build_score_distribution(samples, *test) for test in tests]
    return Section("roc", "ROC curve and scores", blocks)


def _build_score_distribution(
    samples: LabelledSamples, results: IndexTestResults, name_suffix: str, caption_suffix: str
) -> Block:
    """A strip plot, or a frequency table where ties would make the points overlap."""
    assert results.roc is not None
    test = results.test
    scores = pd.Series(test.scores)
    if scores.nunique() <= min(MAX_LEVELS, scores.count() / 2):
        members = {"positive_class": samples.is_positive, "negative_class": ~samples.is_positive}
        counts = pd.DataFrame(members).groupby(scores.rename("score")).sum()
        proportions = counts / counts.sum()
        rows: list[list[Text]] = [
            [
                f"{level:.6g}",
                *(
                    f"{counts.at[level, c]:,} "
                    f"({formatting.format_proportion(proportions.at[level, c])})"
                    for c in counts
                ),
            ]
            for level in counts.index
        ]
        header = ["Score", str(samples.classes.positive), str(samples.classes.negative)]
        caption = f"Samples at each score, with their percentage of the class{caption_suffix}."
        return Table(f"score_counts{name_suffix}", caption, header, rows, counts.reset_index())
    cutoff_label = "exploratory cut-off" if results.exploratory else "cut-off"
    caption = (
        f"Scores by class{caption_suffix}. Boxes span the quartiles, with the median; a dashed "
        f"line marks each {cutoff_label}."
    )
    draw = functools.partial(results.roc.plot_scores, threshold=test.cuts)
    alt = f"The distribution of {test.name} in each class."
    return Figure(f"scores{name_suffix}", caption, draw, alt, (6.0, 1.9))


def _draw_curve(results: IndexTestResults, ax: Axes) -> None:
    assert results.roc is not None
    results.region.draw(results.roc.plot(ax), label=f"At {results.test.rule}")


def _build_auc_table(conf_level: float, tests: list[IndexTestResults]) -> Table:
    curves = {results.test.name: results.roc for results in tests if results.roc}
    rows: list[list[Text]] = [
        [
            name,
            curve.direction,
            f"{curve.samples.n_positive:,} + {curve.samples.n_negative:,}",
            formatting.format_value(curve["auc"]),
            formatting.format_interval(curve["auc"]),
            "no width"
            if build_zero_width_notes([curve["auc_delong"]])
            else formatting.format_interval(curve["auc_delong"]),
            text.format_p_value(curve["mann_whitney"].p_value),
        ]
        for name, curve in curves.items()
    ]
    level = text.format_percent(conf_level)
    header = [
        "Score",
        "Positive\nscores",
        "Samples",
        "AUC",
        f"{level} CI",
        "Plain DeLong\ninterval",
        "p-value",
    ]
    data = build_tidy_frame(
        [r.with_extra(test=n) for n, curve in curves.items() for r in curve.estimates]
    )
    footnote = (
        "The AUC is the probability that a sample of the positive class outscores one of the "
        "negative. The plain DeLong interval is given for comparison; it is too narrow in small "
        "studies. The p-value tests an AUC of 0.5."
    )
    if any(len(curve.marker.curve.levels) == 2 for curve in curves.values()):
        footnote += (
            " For a score of two values, the AUC is the mean of sensitivity and specificity."
        )
    return Table("auc", "Area under the ROC curve.", header, rows, data, "ll", footnote)


def build_curve_details_section(analyses: Mapping[str, Any], test_name: str) -> Section | None:
    details = {n: r for n, r in analyses.items() if n.startswith("curve_") and r.estimates}
    if not details:
        return None
    introduction = (
        f"These summaries of {test_name} describe other cut-offs than the one "
        "assessed. They are exploratory."
    )
    blocks: list[Block] = [Paragraph(introduction)]
    for name, result in details.items():
        footnote = formatting.capitalize_first(join_sentences(result.details[1:]))
        blocks.append(build_result_table(name, f"{result.title}.", result, footnote))
    if shown := [details[name] for name in _PLOT_TITLES if name in details]:
        titles = formatting.join_words(
            [_PLOT_TITLES[name] for name in _PLOT_TITLES if name in details]
        )
        caption = f"{formatting.capitalize_first(titles)}."
        panels, size = tuple(result.plot for result in shown), (3.3 * len(shown), 3.2)
        blocks.append(Figure("curve_details_plot", caption, panels, caption, size))
    return Section("curve_details", "Further ROC summaries (exploratory)", blocks)
