"""Cohorts, sites and subgroups: a table and a forest plot."""

import functools
import math
from collections.abc import Collection, Sequence

import numpy as np
lazy from matplotlib.axes import Axes

from gxstats.core import text
from gxstats.core.result import Estimate, Result
from gxstats.plots.forest import plot_forest
from gxstats.reporting.document import INDENT, Block, Figure, Mark, Paragraph, Section, Table, Text
from gxstats.study.sections.common import formatting

#: Rows by factor, then by level, then by term. A factor's tests are under the empty level.
_EstimateGrid = dict[str, dict[str, dict[str, Estimate]]]
_MAX_PLOTTED_ROWS = 32
_MAX_LABEL_LENGTH = 30


def build_subgroups_section(
    result: Result,
    test_name: str,
    roles: Collection[str],
    planned: Sequence[str],
    conf_level: float,
) -> Section:
    """``roles`` are those of the supplied columns; ``planned`` names the plan's subgroups."""
    grid: _EstimateGrid = {}
    for row in result.estimates:
        grid.setdefault(row.extra["factor"], {}).setdefault(row.extra["level"], {})[row.term] = row
    [pooled] = grid[""].values()
    level = text.format_percent(conf_level)
    introduction = (
        "Each group is analysed alone, and then all samples are pooled as one cohort. "
        + (f"The plan names {formatting.join_words(planned)}; any other" if planned else "Each")
        + " comparison is exploratory. Intervals and p-values are not adjusted for their number."
    )
    header = ["", "Samples", *(formatting.format_label(row) for row in pooled.values())]
    footnote = "Samples: positive class + negative class."
    if any("" in levels for levels in grid.values()):
        footnote += " Each p-value tests whether the measure is the same at all levels."
    caption = f"Performance of {test_name} by group, with {level} confidence intervals."
    table = Table(
        "subgroups",
        caption,
        header,
        _build_table_rows(grid, list(pooled)),
        result.tidy(),
        "",
        footnote,
    )
    blocks: list[Block] = [
        Paragraph(introduction),
        table,
        *_build_forest_plots(grid, pooled, caption),
    ]
    kind_by_role = {"cohort": "cohort", "site": "site", "by": "subgroup"}
    kinds = [kind for role, kind in kind_by_role.items() if role in roles]
    return Section("subgroups", f"Performance by {formatting.join_words(kinds)}", blocks)


def _build_table_rows(grid: _EstimateGrid, terms: list[str]) -> list[list[Text]]:
    rows: list[list[Text]] = []
    for factor, levels in grid.items():
        rows += [[factor]] if factor else []
        for level, estimates in levels.items():
            if not level:
                tests = [estimates.get(f"{term}_heterogeneity") for term in terms]
                p_values = [text.format_p_value(test.p_value) if test else "" for test in tests]
                rows.append([f"{INDENT}p-value", "", *p_values])
                continue
            sizes = estimates[terms[0]].extra
            name: Text = f"{INDENT}{level}" if factor else Mark(level, "strong")
            size = f"{sizes['n_positive']:,} + {sizes['n_negative']:,}"
            rows.append(
                [name, size, *(formatting.format_stacked_cell(estimates[term]) for term in terms)]
            )
    return rows


def _build_forest_plots(
    grid: _EstimateGrid, pooled: dict[str, Estimate], caption: str
) -> list[Figure]:
    """Plot the measures at the cut-off, or else the AUC, split into figures that fit a page."""
    lines: list[tuple[str, dict[str, Estimate] | None]] = []
    for factor, levels in grid.items():
        if factor:
            lines += [
                (factor, None),
                *((name, estimates) for name, estimates in levels.items() if name),
            ]
    terms = [term for term in pooled if not formatting.is_rank_measure(term)] or list(pooled)
    figures = []
    for start in range(0, len(lines), _MAX_PLOTTED_ROWS):
        page_lines = [*lines[start : start + _MAX_PLOTTED_ROWS], (next(iter(grid[""])), pooled)]
        panels = tuple(
            functools.partial(_draw_forest_panel, page_lines, term, term == terms[0])
            for term in terms
        )
        figure_caption = f"{caption} The dashed line is the pooled estimate."
        alt = "Forest plot of the estimates and intervals in the table above."
        size = (6.6 if len(terms) > 1 else 5.4, 0.7 + 0.24 * len(page_lines))
        figures.append(Figure(f"forest_{start}", figure_caption, panels, alt, size))
    return figures


def _draw_forest_panel(
    lines: list[tuple[str, dict[str, Estimate] | None]], term: str, show_labels: bool, ax: Axes
) -> None:
    rows = [estimates[term] if estimates else None for _, estimates in lines]
    names = [n if len(n) <= _MAX_LABEL_LENGTH else f"{n[:_MAX_LABEL_LENGTH]}…" for n, _ in lines]
    lows = [np.fmin(row.conf_low, row.estimate) for row in rows if row and row.estimate >= 0]
    assert rows[-1] is not None
    plot_forest(
        names if show_labels else [""] * len(lines),
        rows,
        ax=ax,
        xlabel=formatting.format_label(rows[-1]),
        reference=rows[-1].estimate,
        limits=(math.floor(10 * min([*lows, 0.5])) / 10, 1),
        pooled=[len(rows) - 1],
    )
