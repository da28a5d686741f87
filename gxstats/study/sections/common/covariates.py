"""The section of a development report that compares covariates only, genes only and both."""

import functools
import math
from collections.abc import Mapping, Sequence

import pandas as pd
lazy from matplotlib.axes import Axes

from gxstats.core.notes import Note
from gxstats.core.result import Estimate
from gxstats.core.text import format_p_value, format_percent
from gxstats.measures.registry import MEASURES
from gxstats.plots.forest import plot_forest
from gxstats.reporting.document import (
    Banner,
    Block,
    Data,
    Figure,
    Notes,
    Paragraph,
    Ref,
    Section,
    Table,
)
from gxstats.resampling.covariate_comparison import BOTH, CovariateComparison
from gxstats.resampling.permutation import PermutationTest
from gxstats.study.sections.common.formatting import (
    capitalize_first,
    format_interval,
    format_value,
    is_proportion,
    join_words,
)

_TABLE_NAME = "covariate_comparison"
_ALPHA = 0.05


def build_added_value_banner(
    comparison: CovariateComparison, permutation: PermutationTest | None
) -> Banner:
    text = comparison.format_evidence().replace(" -", " −")
    if permutation and permutation.p_value <= _ALPHA and not comparison.has_added_value:
        text += (
            " The permutation test does find further information in the genes (p = "
            f"{format_p_value(permutation.p_value)}), but the gain in performance is uncertain."
        )
    return Banner(comparison.verdict, (f"{text} See ", Ref(_TABLE_NAME), "."))


def build_covariate_section(
    comparison: CovariateComparison, names: Sequence[str], notes: Sequence[Note]
) -> Section:
    text = (
        f"{comparison.verdict} ({join_words(names)}). The criterion is that the whole interval of "
        f"the difference in {MEASURES[comparison.measure].label} favours both over the covariates "
        "alone. The rest of this report describes the method that has both."
    )
    if not comparison.has_added_value:
        text += " A gain that is too small for this sample size is not ruled out."
    rows: dict[str, list[str]] = {}
    for row in comparison.estimates:
        name, versus = capitalize_first(row.extra["name"]), row.extra["versus"]
        rows.setdefault(f"{name} minus {versus}" if versus else name, []).append(_format_cell(row))
    terms = dict.fromkeys(row.term for row in comparison.estimates if not row.extra["versus"])
    both = comparison.results[BOTH]
    intervals = f"{format_percent(both.conf_level)} confidence intervals"
    has_percentages = any(map(is_proportion, terms))
    unit_remark = "; those of percentages are in percentage points" * has_percentages
    table = Table(
        _TABLE_NAME,
        f"Covariates only, genes only and both, on the same splits, with {intervals}.",
        ["", *(capitalize_first(both.format_row_label(both[term])) for term in terms)],
        [[label, *cells] for label, cells in rows.items()],
        comparison.tidy(),
        "lr",
        f"Differences are paired, with {comparison.added_value.method} intervals{unit_remark}.",
    )
    label = MEASURES[comparison.measure].label
    plot = functools.partial(
        _plot_models,
        estimates={name: result[comparison.measure] for name, result in comparison.results.items()},
    )
    caption = f"The resampled {label} of the three models, with {intervals}."
    figure = Figure(f"{_TABLE_NAME}_plot", caption, plot, f"Interval plot. {caption}", (6.4, 1.9))
    summary = {"measure": comparison.measure, "has_added_value": comparison.has_added_value}
    data = Data("added_value_of_genes", pd.DataFrame([summary | {"verdict": comparison.verdict}]))
    blocks: list[Block] = [Paragraph(text), table, figure, Notes(notes), data]
    return Section("covariates", "Do the genes add to the covariates?", blocks)


def _format_cell(row: Estimate) -> str:
    if not row.extra["versus"]:
        value, interval = format_value(row), format_interval(row)
    else:
        scale, digits = (100, 1) if is_proportion(row.term.removesuffix("_difference")) else (1, 3)
        value, low, high = (
            f"{scale * number:z.{digits}f}".replace("-", "−")
            for number in (row.estimate, row.conf_low, row.conf_high)
        )
        interval = "" if math.isnan(row.conf_low) else f"{low} to {high}"
    return f"{value}\n({interval})" if interval else value


def _plot_models(ax: Axes, estimates: Mapping[str, Estimate]) -> Axes:
    rows = list(estimates.values())
    xlabel = capitalize_first(MEASURES[rows[0].term].label)
    return plot_forest([*map(capitalize_first, estimates)], rows, ax=ax, xlabel=xlabel, digits=3)
