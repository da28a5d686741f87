"""Detection of the header row, which may follow title rows."""

import re
from collections import Counter
from dataclasses import dataclass

from gxstats.io import limits
from gxstats.io.column_names import is_id_name, is_known_column_name
from gxstats.io.readers.cells import is_missing, is_number, is_text
from gxstats.io.readers.fields import count_fields
from gxstats.io.readers.rows import Rows, sample_evenly

_MAX_TITLE_ROWS = 100
#: The layout is inferred from this many leading columns.
INSPECTED_COLUMN_COUNT = 40


@dataclass(frozen=True)
class RowProfile:
    """The field count and column types of a typical data row."""

    field_count: int
    #: The columns in which some row has a value, and those that mostly hold numbers.
    used_columns: frozenset[int]
    numeric_columns: frozenset[int]

    def is_data_row(self, cells: list[str]) -> bool:
        return any(is_number(cells[j]) for j in self.numeric_columns if j < len(cells))

    def has_header_width(self, cells: list[str]) -> bool:
        """Whether a row has enough cells to be a header. The first cell may be empty."""
        non_empty_count = sum(map(bool, cells))
        is_first_empty = not cells[min(min(self.used_columns, default=0), len(cells) - 1)]
        return 2 * (non_empty_count + is_first_empty) > len(self.used_columns)

    def is_header_row(self, cells: list[str]) -> bool:
        """Whether ``cells`` start with an id column's name, or are text in the numeric columns."""
        non_empty = [cell for cell in cells if cell]
        if not self.has_header_width(cells) or len(set(non_empty)) < len(non_empty):
            return False
        if any(map(is_id_name, non_empty[:2])):
            return True
        above_numbers = [cells[j] for j in self.numeric_columns if 0 < j < len(cells)]
        return bool(above_numbers) and all(map(is_text, above_numbers))


def infer_row_profile(rows: Rows) -> RowProfile:
    sampled_rows = sample_evenly(range(len(rows)), 60)
    widths = {i: count_fields(rows.lines[i], rows.separator) for i in sampled_rows}
    limits.check_count(rows.name, max(widths.values()), limits.MAX_COLUMNS, "columns")
    counts = Counter(n for i, n in widths.items() if not is_comment(rows, i) or len(rows) == 1)
    field_count = max(counts, key=lambda n: (counts[n] * (n > 1), n), default=1)
    limits.check_cells(rows.name, len(rows), field_count)

    typical = [
        rows.get_cells(i, INSPECTED_COLUMN_COUNT) for i in sampled_rows if widths[i] == field_count
    ]
    columns = [[c for c in column if c] for column in zip(*typical, strict=True)]
    present = [[c for c in column if not is_missing(c)] for column in columns]
    return RowProfile(
        field_count,
        used_columns=frozenset(j for j, cells in enumerate(columns) if cells),
        numeric_columns=frozenset(
            j for j, cells in enumerate(present) if 2 * sum(map(is_number, cells)) >= len(cells) > 0
        ),
    )


def is_comment(rows: Rows, row: int) -> bool:
    return rows.lines[row].lstrip(rows.separator).removeprefix('"').startswith(("#", "```"))


def find_header(rows: Rows, profile: RowProfile) -> int:
    """The index of the first row that is not a title, comment or row of group names."""
    last = min(len(rows) - 1, _MAX_TITLE_ROWS)
    start = _skip_metadata_block(rows, profile, last)
    return next((row for row in range(start, last + 1) if not _is_title(rows, profile, row)), 0)


def is_header_missing(cells: list[str], profile: RowProfile) -> bool:
    """Whether the first row is data. Numbers such as 001 count as sample ids."""
    if len(cells) == profile.field_count - 1 and all(map(is_number, cells)):
        return False  # R's header, which has no field above the ids
    cells = cells[:INSPECTED_COLUMN_COUNT]
    numbers = [
        cells[j] for j in profile.numeric_columns if j < len(cells) and not is_missing(cells[j])
    ]
    first = next((cells[j] for j in sorted(profile.used_columns) if j < len(cells)), "")
    if not numbers or not all(map(is_number, numbers)) or not first or is_id_name(first):
        return False
    if any(re.fullmatch(r"0\d+", number) for number in numbers):
        return False
    is_id_like = first.isupper() or any(map(str.isdigit, first)) or len(numbers) == 1
    return is_id_like or not all(map(str.isdigit, numbers)) or len(set(numbers)) < len(numbers)


def _skip_metadata_block(rows: Rows, profile: RowProfile, last: int) -> int:
    """The index of the header after lines such as ``Study, ABC`` and an empty row, or 0."""
    for row in range(1, min(last, 20)):
        above = rows.get_cells(row - 1, INSPECTED_COLUMN_COUNT)
        if sum(map(bool, above)) > 2 or any(map(is_id_name, above)):
            break
        if rows.is_after_empty_line(row) and profile.is_header_row(
            rows.get_cells(row, INSPECTED_COLUMN_COUNT)
        ):
            return row
    return 0


def _is_title(rows: Rows, profile: RowProfile, row: int) -> bool:
    if row == len(rows) - 1:
        return False
    cells, below = (
        rows.get_cells(row, INSPECTED_COLUMN_COUNT),
        rows.get_cells(row + 1, INSPECTED_COLUMN_COUNT),
    )
    non_empty = [cell for cell in cells if cell]
    field_count = count_fields(rows.lines[row], rows.separator)
    if not non_empty or (non_empty[0].endswith(":") and not non_empty[-1].endswith(":")):
        return True
    if is_comment(rows, row):
        # Some programs mark the header itself with "#".
        has_table_width = field_count == profile.field_count and profile.has_header_width(cells)
        return (
            not has_table_width
            or is_comment(rows, row + 1)
            or not _is_data_candidate(below, profile)
        )
    if field_count == 1 and profile.field_count == 2:
        # A title, or the header that R writes above one column.
        return " " in cells[0] or rows.is_after_empty_line(row + 1) or profile.is_header_row(below)
    if not profile.has_header_width(cells):
        return True
    has_table_width = (
        field_count >= profile.field_count - 1
        and len(set(non_empty)) >= len(profile.used_columns) - 1
    )
    is_header_below = profile.is_header_row(below) and not profile.is_data_row(cells)
    has_more_known_names_below = sum(map(is_known_column_name, below)) > sum(
        map(is_known_column_name, cells)
    )
    return is_header_below and (not has_table_width or has_more_known_names_below)


def _is_data_candidate(cells: list[str], profile: RowProfile) -> bool:
    return (
        not profile.is_header_row(cells)
        and bool(profile.numeric_columns)
        and profile.is_data_row(cells)
    )
