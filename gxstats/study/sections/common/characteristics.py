"""The table of baseline characteristics, for any grouping of the samples."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from gxstats.core.types import Bools
from gxstats.reporting.document import INDENT, Mark, Table, Text
from gxstats.study.characteristics import summarize_characteristics


def build_characteristics_table(
    name: str, by: str, table: pd.DataFrame, groups: Mapping[str, Bools]
) -> Table:
    summary = summarize_characteristics(table, groups)
    rows: list[list[Text]] = []
    for characteristic, levels in summary.groupby("characteristic", sort=False):
        if levels.level.iloc[0]:
            rows.append([str(characteristic)])
        for level, cells in levels.groupby("level", sort=False):
            label: Text = f"{INDENT}{level}" if level else Mark(str(characteristic), "strong")
            rows.append([label, *(_format_summary_cell(row) for row in cells.to_dict("records"))])
    header = ["", *(f"{group}\nn = {members.sum():,}" for group, members in groups.items())]
    footnote = "Count (percentage of the column), or median (quartiles)."
    return Table(name, f"Characteristics by {by}.", header, rows, summary, footnote=footnote)


def _format_summary_cell(row: Mapping[Any, Any]) -> str:
    if not row["level"]:
        if pd.isna(row["median"]):
            return "no values"
        median, q1, q3 = (_format_quantile(row[key]) for key in ("median", "q1", "q3"))
        return f"{median} ({q1} to {q3})"
    return f"{row['count']:,} ({row['share']:.0%})"


def _format_quantile(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
