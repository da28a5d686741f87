"""The numbers of a matrix, parsed a block of rows at a time."""

import csv
import io
import itertools
from collections.abc import Sequence

import numpy as np
import pandas as pd

from gxstats.core.errors import InputError
from gxstats.core.non_detects import NON_DETECT_CT, is_ct_range, is_non_detect
from gxstats.core.notes import Note
from gxstats.core.types import Floats, Ints
from gxstats.io.readers import cells
from gxstats.io.readers.fields import count_fields, join_fields, split_fields
from gxstats.io.readers.rows import sample_evenly
from gxstats.io.readers.table import Table

_CELLS_PER_BLOCK = 150_000
_COMMON_MISSING_VALUES = ["", "NA", "NaN", "nan", "null", "NULL", "N/A", "#N/A"]


def read_values(
    table: Table, columns: Sequence[int], decimal: str | None
) -> tuple[Floats, list[Note], bool]:
    """The values in ``columns``, notes, and whether they are Ct values with non-detects.

    A non-detect is infinite. Any other cell that is neither a number nor missing is an error.
    """
    mark = _detect_decimal_mark(table, columns, decimal)
    values = np.empty((len(table.body), len(columns)))
    block_size = max(1, _CELLS_PER_BLOCK // len(columns))
    missing_spellings: set[str] = set()
    non_detects: list[Ints] = []
    for start in range(0, len(values), block_size):
        rows = range(start, min(start + block_size, len(values)))
        records = [_select_fields(table, row, columns) for row in rows]
        block = _parse_plain_numbers(records, table.body.separator, mark)
        if block is None:
            codes, spellings = _factorize_cells(records, table.body.separator)
            numbers = [cells.parse_number(cell, mark) for cell in spellings]
            for code in (code for code, number in enumerate(numbers) if number is None):
                indices = start * len(columns) + np.flatnonzero(codes == code)
                if not is_non_detect(spellings[code]):
                    raise _create_cell_error(table, columns, int(indices[0]), mark)
                non_detects.append(indices)
            missing_spellings.update(
                c for c in spellings if c.lower() in cells.NUMERIC_MISSING_VALUES
            )
            block = np.array(numbers, dtype=np.float64)[codes]
        values[start : rows.stop] = block.reshape(len(rows), len(columns))
    is_code = values == NON_DETECT_CT
    # In a small table of counts, 999 may be a count.
    has_codes = is_code.any() and (values[:100] > np.floor(values[:100])).any()
    is_ct = bool(non_detects or has_codes) and is_ct_range(values)
    if is_ct:
        values.flat[np.concatenate([*non_detects, np.flatnonzero(is_code)])] = np.inf
    elif non_detects:
        raise _create_cell_error(table, columns, int(non_detects[0][0]), mark)
    return values, cells.create_missing_value_notes(table.name, missing_spellings), is_ct


def _select_fields(table: Table, row: int, columns: Sequence[int]) -> str:
    """The fields of ``row`` in ``columns``, as one record."""
    line, separator, width = table.body.lines[row], table.body.separator, len(table.header)
    if columns[0] + len(columns) == width == count_fields(line, separator):
        return split_fields(line, separator, columns[0])[-1]
    return join_fields(list(map(table.get_fields(row).__getitem__, columns)), separator)


def _parse_plain_numbers(records: list[str], separator: str, mark: str) -> Floats | None:
    """The numbers, or None if a field is not a plain number or a common missing value.

    pandas reads one long column, with the separator as its line terminator. That avoids its
    overhead per column, and the copy from columns to a matrix.
    """
    if mark == separator:
        return None
    try:
        column = pd.read_csv(
            io.BytesIO(separator.join([*records, ""]).encode()),
            names=["value"],
            index_col=False,
            sep="\0",
            lineterminator=separator,
            decimal=mark,
            na_values=_COMMON_MISSING_VALUES,
            keep_default_na=False,
            skip_blank_lines=False,
            quoting=csv.QUOTE_NONE,
            low_memory=False,
        )["value"]
    except ValueError:
        return None
    return column.to_numpy(dtype=np.float64) if column.dtype.kind in "if" else None


def _factorize_cells(records: list[str], separator: str) -> tuple[Ints, list[str]]:
    fields = list(itertools.chain.from_iterable(split_fields(r, separator) for r in records))
    codes, unique_fields = pd.factorize(np.array(fields, dtype=object))
    return codes, [cells.normalize_cell(field) for field in unique_fields]


def _create_cell_error(table: Table, columns: Sequence[int], index: int, mark: str) -> InputError:
    """The error for the cell at this row-major ``index`` of the values."""
    row, column = index // len(columns), columns[index % len(columns)]
    cell = cells.normalize_cell(table.get_fields(row)[column])
    hint = "Correct it, or leave it empty if it is missing."
    if cells.is_number(cell):
        hint = f"The decimal mark of this file is {mark!r}: write all numbers in that way."
    elif is_non_detect(cell):
        hint = (
            "The other values are not raw Ct values, so it cannot be read as the last cycle. "
            "Replace a non-detect with the detection limit, and leave a missing value empty."
        )
    return InputError(
        f"{cell[:60]!r} is not a number, in column {table.header[column] or column + 1!r}, "
        f"{table.body.format_location(row)} (the row of {table.body.get_first_cell(row)[:60]!r}). "
        f"{hint}"
    )


def _detect_decimal_mark(table: Table, columns: Sequence[int], decimal: str | None) -> str:
    """The mark in the first rows whose values have a comma, and in a sample of all the rows."""
    separator, sample_size = table.body.separator, max(2, 10_000 // len(columns))
    # In a comma-separated record, a field with a comma is quoted.
    indicator = '"' if separator == "," else ","
    rows_with_comma = (
        row
        for row, line in enumerate(table.body.lines)
        if indicator in line and indicator in _select_fields(table, row, columns)
    )
    rows = list(itertools.islice(rows_with_comma, sample_size))
    if not (rows or decimal or separator == ";"):
        return "."
    rows += sample_evenly(range(len(table.body)), sample_size)
    _, spellings = _factorize_cells([_select_fields(table, r, columns) for r in rows], separator)
    numbers = list(filter(cells.is_number, spellings))
    return cells.infer_decimal_mark(
        numbers, separator=separator, location=table.name, declared_mark=decimal
    )
