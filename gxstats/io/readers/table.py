"""Extraction of a table from rows: a header, and a body with the same field count."""

import dataclasses
import re
from collections.abc import Sequence
from dataclasses import dataclass

from gxstats.core.errors import InputError, format_truncated_list
from gxstats.core.notes import Note
from gxstats.core.text import format_count
from gxstats.io import column_names, limits
from gxstats.io.readers.cells import is_missing, is_number, normalize_cell
from gxstats.io.readers.fields import count_fields, split_fields
from gxstats.io.readers.header import (
    RowProfile,
    find_header,
    infer_row_profile,
    is_comment,
    is_header_missing,
)
from gxstats.io.readers.rows import Rows, sample_evenly

_SUMMARY_LABELS = {"total", "totals", "grandtotal", "sum", "mean", "average", "median"}


@dataclass(frozen=True)
class Table:
    """Column names, and the rows below them. A column with no name is called ``""``."""

    header: list[str]
    body: Rows
    has_header: bool = True
    #: Whether the header was one field short, as R's ``write.table`` leaves it.
    has_short_header: bool = False
    notes: tuple[Note, ...] = ()

    @property
    def name(self) -> str:
        return self.body.name

    def check_has_header(self) -> None:
        if not self.has_header:
            raise InputError(
                f"The first row, {self.body.format_location(0)}, holds values and not names. "
                "Add a header that names the columns."
            )

    def get_fields(self, row: int) -> list[str]:
        """The raw fields of ``row``. Raises InputError if their count differs from the header's."""
        fields, width = split_fields(self.body.lines[row], self.body.separator), len(self.header)
        if len(fields) < width or (len(fields) > width and "".join(fields[width:]).strip()):
            cause = (
                "Fill in the row, or copy the file again if it was cut off."
                if len(fields) < width
                else f"Put quotes around any value that contains {self.body.separator!r}."
            )
            raise InputError(
                f"There {'is' if len(fields) == 1 else 'are'} "
                f"{format_count(len(fields), 'field')} in {self.body.format_location(row)}, "
                f"but the table has {format_count(width, 'column')}. {cause}"
            )
        return fields[:width]

    def get_columns(self, indices: Sequence[int]) -> list[list[str]]:
        """The normalized cells of the columns at ``indices``. Later fields are not split."""
        separator, field_count = self.body.separator, max(indices, default=0) + 1
        columns: list[list[str]] = [[] for _ in indices]
        for row, line in enumerate(self.body.lines if indices else ()):
            fields = split_fields(line, separator, field_count)
            fields = fields if len(fields) >= field_count else self.get_fields(row)
            for column, index in zip(columns, indices, strict=True):
                column.append(normalize_cell(fields[index]))
        return columns

    def get_raw_columns(self) -> list[list[str]]:
        """The raw fields of every column."""
        separator, width = self.body.separator, len(self.header)
        fields: list[str] = []
        for row, line in enumerate(self.body.lines):
            is_plain = '"' not in line and line.count(separator) == width - 1
            fields += line.split(separator) if is_plain else self.get_fields(row)
        return [fields[index::width] for index in range(width)]


def find_table(rows: Rows) -> Table:
    """The table among the rows, without titles above it or totals below it."""
    profile = infer_row_profile(rows)
    start = find_header(rows, profile)
    header, body = rows.get_cells(start), rows[start + 1 :]
    skipped = [row for row in range(start) if not is_comment(rows, row)]
    if is_header_missing(header, profile):
        table = Table([""] * profile.field_count, rows[start:], has_header=False)
    else:
        header[0] = re.sub(r"^# *(?=\w)(?!of )", "", header[0])
        is_short = _is_id_header_missing(header, body, profile)
        table = Table([""] * is_short + header, body, has_short_header=is_short)

    first = int(_has_units_row(table, profile))
    end = _find_footnote_start(table.body)
    while end > first + 1 and _is_footer(table.body, end - 1):
        end -= 1
    offset = start + table.has_header
    skipped += [offset + row for row in (*range(first), *range(end, len(table.body)))]
    table = dataclasses.replace(
        table, body=table.body[first:end], notes=_create_skipped_line_notes(rows, skipped)
    )
    return trim_empty_columns(table)


def trim_empty_columns(table: Table) -> Table:
    """The table without the empty columns that trailing separators create."""
    header, body = table.header, table.body
    limits.check_cells(table.name, len(body), len(header))
    named_count = max((j + 1 for j, name in enumerate(header) if name), default=0)
    if named_count == len(header):
        return table
    padding = f"{body.separator} "
    used_count = max(
        (count_fields(line.rstrip(padding), body.separator) for line in body.lines), default=0
    )
    return dataclasses.replace(table, header=header[: max(named_count, used_count, 1)])


def _is_id_header_missing(header: list[str], body: Rows, profile: RowProfile) -> bool:
    """Whether the rows start with an id for which the header has no field."""
    if len(header) != profile.field_count - 1:
        return False
    named_count = max((j + 1 for j, name in enumerate(header) if name), default=0)
    sampled_rows = [
        split_fields(body.lines[row], body.separator) for row in sample_evenly(range(len(body)), 30)
    ]
    if not any(
        len(fields) > named_count and fields[named_count].strip() for fields in sampled_rows
    ):
        return False
    # A decimal comma that splits one column in two also makes the rows one field longer.
    prefixes = [",".join(fields[:40]) for fields in sampled_rows]
    may_be_split = body.separator == "," and all("." not in start for start in prefixes)
    may_be_split = may_be_split and any(re.search(r"\d,\d", start) for start in prefixes)
    has_row_names = len(header) > 1 and all(
        f[0].strip().isdigit() or f[:1] == f[1:2] for f in sampled_rows
    )
    has_known_first_name = column_names.normalize_column_name(header[0]) in (
        *column_names.SAMPLE_ANNOTATION_NAMES,
        *column_names.GENE_ID_NAMES,
    )
    return has_row_names or not (may_be_split and has_known_first_name)


def _has_units_row(table: Table, profile: RowProfile) -> bool:
    """Whether the first row has no id and no number, but text in the columns of numbers."""
    cells = table.body.get_cells(0)
    if not table.has_header or len(table.body) < 2 or any(map(is_number, cells)):
        return False
    above_numbers = [cells[j] for j in profile.numeric_columns if j < len(cells)]
    others = [cells[j] for j in profile.used_columns - profile.numeric_columns if j < len(cells)]
    return not all(map(is_missing, above_numbers)) and not any(others)


def _find_footnote_start(body: Rows) -> int:
    """The index of the first footnote after an empty row, or ``len(body)`` if there is none."""
    for row in range(len(body) - 1, max(len(body) - 10, 0), -1):
        non_empty = [cell for cell in body.get_cells(row, 40) if cell]
        if len(non_empty) > 1:
            break
        if body.is_after_empty_line(row) and " " in "".join(non_empty):
            return row
    return len(body)


def _is_footer(body: Rows, row: int) -> bool:
    non_empty = [cell for cell in body.get_cells(row, 40) if cell]
    if is_comment(body, row):
        # An id such as #12, or the cell #N/A, starts a row of data.
        return len(non_empty) == 1 or non_empty[0].startswith(("# ", "##"))
    label = column_names.normalize_column_name(non_empty[0]) if non_empty else ""
    # In a column of labels, "average" is a label if it repeats.
    is_repeated = any(
        column_names.normalize_column_name(body.get_first_cell(i)) == label
        for i in sample_evenly(range(row), 100)
    )
    return label in _SUMMARY_LABELS and not is_repeated


def _create_skipped_line_notes(rows: Rows, skipped_rows: list[int]) -> tuple[Note, ...]:
    texts = [" ".join(filter(None, rows.get_cells(row, 40))) for row in skipped_rows]
    excerpts = [text if len(text) <= 40 else f"{text[:37]}..." for text in texts]
    # A title or a footnote may name patients.
    statement = (
        f"In {rows.name}, skipped {format_count(len(skipped_rows), 'line')} around the table"
    )
    note = Note(
        "lines_skipped", f"{statement}: {format_truncated_list(excerpts, 3)}.", f"{statement}."
    )
    return (note,) if skipped_rows else ()
