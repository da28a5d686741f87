"""Parsing a column of a sample table as numbers, booleans or text."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from gxstats.core.errors import InputError
from gxstats.core.non_detects import is_non_detect
from gxstats.core.notes import Note
from gxstats.core.text import format_exact
from gxstats.core.types import Floats
from gxstats.io.column_names import is_id_name
from gxstats.io.readers import cells
from gxstats.io.readers.rows import Rows, sample_evenly

_BOOLEANS = {"true": True, "false": False}
#: As a number, such a code would lose its leading zeros or its last digits.
_NUMERIC_CODE = re.compile(r"^(?:0\d+|\d{17,})$", re.MULTILINE)
_NON_NUMERIC_CHARACTER = {mark: re.compile(rf"[^-+{mark}0-9eE\n]") for mark in ".,"}


def parse_column(
    name: str, fields: list[str], rows: Rows, decimal: str | None, file_mark: str | None
) -> tuple[pd.Series, list[Note]]:
    """Full-precision numbers if each cell is a number or missing. Ids and codes stay text.

    ``decimal`` is the user's decimal mark, and ``file_mark`` the one inferred from all columns.
    """
    is_id = is_id_name(name)
    known_mark = decimal or file_mark or (None if rows.separator == ";" else ".")
    if (
        not is_id
        and known_mark
        and (values := _parse_plain_numbers(fields, known_mark)) is not None
    ):
        return _create_numeric_series(values), []

    codes, unique_fields = pd.factorize(np.array(fields, dtype=object))
    texts = [cells.normalize_cell(field) for field in unique_fields]
    present = [text for text in texts if not cells.is_missing(text)]
    if present and all(text.lower() in _BOOLEANS for text in present):
        booleans = pd.Series(pd.array([_BOOLEANS.get(t.lower()) for t in texts], "boolean")[codes])
        return booleans if booleans.hasnans else booleans.astype(bool), []

    numbers = list(filter(cells.is_number, present))
    if is_id or (present and not numbers) or _NUMERIC_CODE.search("\n".join(numbers)):
        return _create_text_series(texts, codes), []
    location = f"column {name!r} of {rows.name}"
    try:
        mark = cells.infer_decimal_mark(
            numbers,
            separator=rows.separator,
            location=location,
            declared_mark=decimal,
            file_mark=file_mark,
        )
    except InputError as error:
        if "," not in "".join(numbers):
            raise
        # The column may be unused, so this is a note. It keeps its commas, so a later conversion
        # to numbers raises.
        redacted = f"In {location}, a comma or point could mark either decimals or thousands."
        return _create_text_series(texts, codes), [Note("numbers_unclear", str(error), redacted)]

    parsed = [cells.parse_number(text, mark) for text in texts]
    # Among a few integers, as in staining scores, a dash may mean negative.
    is_graded = "-" in texts and len(numbers) <= 5 and all(map(str.isdigit, numbers))
    if None not in parsed and not is_graded:
        return _create_numeric_series(
            np.array(parsed, float)[codes]
        ), cells.create_missing_value_notes(location, texts)
    if mark == "," and 2 * len(numbers) > len(present) - sum(map(is_non_detect, present)):
        # Convert to decimal points, so that a later error names the non-numeric cell.
        texts = [
            t if n is None or n != n else format_exact(n)
            for t, n in zip(texts, parsed, strict=True)
        ]
    return _create_text_series(texts, codes), []


def infer_file_decimal_mark(columns: Iterable[list[str]]) -> str | None:
    """The decimal mark, if a sample of the cells determines exactly one."""
    sampled_cells = (
        cells.normalize_cell(field) for fields in columns for field in sample_evenly(fields, 50)
    )
    marks = list(cells.find_unambiguous_marks(sampled_cells))
    return marks[0] if len(marks) == 1 else None


def _parse_plain_numbers(fields: list[str], mark: str) -> Floats | None:
    """Fast path for a column of mostly unique numbers; None if a field needs the full parser."""
    joined = "\n".join(["" if field == "NA" else field for field in fields])
    if _NON_NUMERIC_CHARACTER[mark].search(joined) or _NUMERIC_CODE.search(joined):
        return None
    numbers = joined.replace(",", ".").split("\n")
    try:
        values = np.array([number or "nan" for number in numbers], dtype=np.float64)
    except ValueError:
        return None
    return values if len(values) == len(fields) else None


def _create_numeric_series(values: Floats) -> pd.Series:
    is_integral = np.all((np.abs(values) < 2**53) & (values == np.floor(values)))
    return pd.Series(values.astype(np.int64) if is_integral else values)


def _create_text_series(texts: list[str], codes: np.ndarray) -> pd.Series:
    values = [np.nan if cells.is_missing(text) else text for text in texts]
    return pd.Series(np.array(values, dtype=object)[codes])
