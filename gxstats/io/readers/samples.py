"""Reading a table of samples: outcomes, covariates and scores."""

from collections.abc import Sequence
from typing import Literal

import pandas as pd

from gxstats.core import checks
from gxstats.core.columns import normalize_name
from gxstats.core.errors import InputError, create_unknown_name_error
from gxstats.core.notes import Note, create_id_note
from gxstats.core.patients import select_patient_columns
from gxstats.core.text import format_count
from gxstats.io import column_names
from gxstats.io.attributes import attach_metadata, attach_patient_columns
from gxstats.io.paths import PathLike
from gxstats.io.readers import cells
from gxstats.io.readers.column_types import infer_file_decimal_mark, parse_column
from gxstats.io.readers.expression import read_expression
from gxstats.io.readers.formats import FORMAT_TITLES, Source, open_source
from gxstats.io.readers.matrix import check_unique_sample_ids
from gxstats.io.readers.table import Table

_Columns = dict[str, list[str]]


def read_samples(
    path: PathLike,
    *,
    id: str | Literal[False] | None = None,
    sheet: str | int | None = None,
    decimal: str | None = None,
    expression: PathLike | Sequence[PathLike] | None = None,
) -> pd.DataFrame:
    r"""Read a table with a row for each sample: outcomes, covariates or scores.

    It may be delimited text, a workbook or a cBioPortal clinical file. From a GEO series matrix
    come the sample characteristics, from GCT 1.3 the column annotations, and from CLS a column
    ``class``.

    Parameters
    ----------
    path
        The file.
    id
        The column of sample ids, or False if there is none. By default it is the column called
        ``sample``, ``sample_id``, ``id`` or the like; otherwise a column of patient ids, or the
        first column, if that holds a different name for each row. A table with no ids keeps all
        its columns, and its rows are numbered from 1.
    sheet
        The name of a workbook's sheet, or its number from 1.
    decimal
        ``"."`` or ``","``, for a file whose decimal mark is ambiguous.
    expression
        The matrix that a CLS file belongs to. CLS has no ids, so its labels take those of the
        matrix, in order.

    Returns
    -------
    DataFrame
        Indexed by sample id, which stays text. A column holds numbers if each of its cells is a
        number or missing, and otherwise text. Notes on the reading are in ``attrs["notes"]``.
        Patient columns are kept in ``attrs`` too, so that :func:`resample` and :func:`develop`
        group by patient when they are given only the outcome column.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import gxstats as gx
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     file = pathlib.Path(directory, "samples.csv")
    ...     _ = file.write_text("Trial 7\n\nresponse,Sample ID,age\nNone,001,61\nFull,002,n/a\n")
    ...     gx.read_samples(file)  # doctest: +NORMALIZE_WHITESPACE
              response   age
    Sample ID
    001           None  61.0
    002           Full   NaN
    """
    source = open_source(path, sheet)
    table = build_sample_table(source, id=id, decimal=decimal)
    if source.format == "cls" and expression is not None:
        ids = read_expression(expression, duplicates="keep").index
        if len(ids) != len(table):
            raise InputError(
                f"{path} has {format_count(len(table), 'label')}, but {expression} has "
                f"{format_count(len(ids), 'sample')}. A CLS file lists one label for each, in "
                "order."
            )
        table.index = ids
    return table


def build_sample_table(
    source: Source, *, id: str | Literal[False] | None, decimal: str | None
) -> pd.DataFrame:
    if decimal is not None:
        checks.check_choice("decimal", decimal, (".", ","))
    rows = source.table.body
    if source.value_columns and source.format != "table" and len(source.sample_columns) < 2:
        raise InputError(
            f"{rows.name} is an expression matrix ({FORMAT_TITLES[source.format]}) that says "
            "nothing about its samples. Give the file that has their classes."
        )
    columns = dict(source.sample_columns) or _get_named_columns(source.table)
    notes = [*rows.notes, *source.table.notes]

    id_name = _find_id_column(columns, id)
    if id_name is None:
        index = pd.RangeIndex(1, len(next(iter(columns.values()))) + 1)
    else:
        ids = [cells.normalize_cell(field) for field in columns.pop(id_name)]
        if "" in ids:
            location = rows.name if source.sample_columns else rows.format_location(ids.index(""))
            raise InputError(f"A sample has no id, in {location}. Give it one, or remove the row.")
        remedy = "pass it as --patient, not --id" if id else "call that column 'patient'"
        hint = f"; if {id_name!r} identifies the patient, {remedy}"
        check_unique_sample_ids(rows.name, ids, hint if id_name else "")
        index = pd.Index(ids, dtype=str, name=id_name or "sample")

    parsed_columns, file_mark = {}, infer_file_decimal_mark(columns.values())
    for name, fields in columns.items():
        if name or not all(field.strip().isdigit() for field in fields):  # not R's row numbers
            parsed_columns[name or "column 1"], column_notes = parse_column(
                name, fields, rows, decimal, file_mark
            )
            notes += column_notes
    table = pd.DataFrame(parsed_columns, index=pd.RangeIndex(len(index))).set_axis(index)
    if id_name is None:
        notes += create_repeated_patient_notes(table)
    else:
        attach_patient_columns(table, select_patient_columns(table))
    return attach_metadata(table, notes)


def _get_named_columns(table: Table) -> _Columns:
    """The fields under each name. Only the first column may be called ``""``."""
    table.check_has_header()
    if not table.body:
        raise InputError(f"{table.name} has a header but no rows.")
    columns: _Columns = {}
    for position, fields in enumerate(table.get_raw_columns()):
        name = table.header[position]
        if not name and not "".join(fields).strip():
            continue
        name = name or (f"column {position + 1}" if columns else "")
        if columns.setdefault(name, fields) != fields:
            raise InputError(f"{table.name} has two columns called {name!r}. Rename one.")
    if not columns:
        raise InputError(f"{table.name} is empty.")
    return columns


def _find_id_column(columns: _Columns, id: str | Literal[False] | None) -> str | None:
    if id is False:
        return None
    if id is not None:
        for name in (id, *columns):
            if name in columns and normalize_name(name) == normalize_name(id):
                return name
        raise create_unknown_name_error("column", id, filter(None, columns))

    def find_columns(keys: Sequence[str]) -> list[str]:
        return [
            name
            for key in keys
            for name in columns
            if column_names.normalize_column_name(name) == key
        ]

    def get_cells(name: str) -> list[str]:
        return [cells.normalize_cell(field) for field in columns[name]]

    for name in find_columns(column_names.SAMPLE_ID_NAMES):
        if not _is_categorical(columns[name]):
            return name
    first = next(iter(columns))
    row_names = (
        [""] if first == "" and not column_names.is_row_number_sequence(get_cells("")) else []
    )
    id_like_names = [name for name in columns if column_names.is_id_name(name)][:1]
    candidates = [*find_columns(column_names.PATIENT_ID_NAMES), *id_like_names]
    # Rows selected from a larger table keep their numbers, with gaps.
    if row_names and all(cell.isdigit() and cell[0] != "0" for cell in get_cells("")[1:]):
        candidates += row_names
    else:
        candidates = row_names + candidates
    if first == "" or _is_id_column(first, get_cells(first)[:200]):
        candidates.append(first)
    for name in candidates:
        ids = get_cells(name)
        if all(ids) and len(set(ids)) == len(ids):
            return name
    return None


def _is_categorical(fields: list[str]) -> bool:
    """Whether a column called ``sample`` holds categories, such as tumour and normal."""
    levels = set(fields)
    return 2 * len(levels) <= len(fields) and not any(map(str.isdigit, "".join(levels)))


def _is_id_column(name: str, values: list[str]) -> bool:
    """Whether a first column of unique ``values`` holds ids, and not an outcome or score."""
    if column_names.normalize_column_name(name) in column_names.SAMPLE_ANNOTATION_NAMES:
        return False
    if any(cell.isdigit() and len(cell) > 1 and cell[0] == "0" for cell in values):
        return True
    is_mostly_text = 2 * sum(map(cells.is_text, values)) > len(values)
    return is_mostly_text and (len(values) > 2 or any(map(str.isdigit, "".join(values))))


def create_repeated_patient_notes(table: pd.DataFrame) -> list[Note]:
    """A note if a patient column repeats, for analyses that do not group samples by patient."""
    for name, column in select_patient_columns(table).items():
        if repeated := column[column.duplicated()].dropna().unique().tolist():
            advice = "In an analysis that does not group them, a patient's samples count as "
            statement = f"The column {name!r} repeats"
            return [create_id_note("ids_repeated", statement, repeated, advice + "independent.")]
    return []
