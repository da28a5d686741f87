"""The flow of samples: every sample that was supplied is accounted for."""

from collections.abc import Sequence

import pandas as pd

from gxstats.core.alignment import Exclusion
from gxstats.core.notes import Note
from gxstats.reporting.document import Flow, Mark, Notes, Section, Text


def build_flow_section(
    excluded: Sequence[Exclusion],
    analyzed_count: int,
    final_groups: Sequence[tuple[str, int]],
    notes: Sequence[Note] = (),
    remark: str = "",
) -> Section:
    """``final_groups`` partitions the analyzed samples; a label's later lines follow its count."""
    supplied_count = analyzed_count + sum(group.count for group in excluded)
    exclusions: list[Text] = [f"{group.count:,} {group.reason}" for group in excluded]
    steps: list[tuple[Text, Sequence[Text]]] = [
        (_format_box("Samples supplied", supplied_count), exclusions),
        (_format_box("Analysed", analyzed_count), []),
    ]
    rows = [
        ("supplied", "samples supplied", supplied_count),
        *(("left out", group.reason, group.count) for group in excluded),
        ("analysed", "samples analysed", analyzed_count),
        *(("group", label.partition("\n")[0], count) for label, count in final_groups),
    ]
    caption = "Flow of samples." + ("" if excluded else " None was excluded.") + remark
    data = pd.DataFrame(rows, columns=["stage", "description", "n"])
    diagram = Flow("flow", caption, steps, [_format_box(*end) for end in final_groups], data)
    return Section("flow", "Flow of samples", [diagram, Notes(notes)])


def _format_box(label: str, count: int) -> Text:
    name, newline, detail = label.partition("\n")
    return (Mark(name, "strong"), f"\nn = {count:,}", newline + detail)
