"""One sheet of a workbook, as rows of text."""

import datetime
import io
import re
import zipfile
from dataclasses import dataclass
from typing import Any

lazy import python_calamine as calamine

from gxstats.core.columns import normalize_name
from gxstats.core.errors import InputError, create_unknown_name_error, format_truncated_list
from gxstats.core.notes import Note
from gxstats.io import limits

_ZIP_SIGNATURE, _XLS_SIGNATURE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_SHEET_DIMENSION = re.compile(rb'<(?:\w+:)?dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"')
_CELL_WITHOUT_VALUE = re.compile(rb' t="e"|</f>(?:<v ?/>|<v></v>)?</c>')


@dataclass(frozen=True)
class Sheet:
    name: str
    rows: list[list[str]]
    notes: tuple[Note, ...]


def is_workbook(data: bytes) -> bool:
    return data.startswith((_ZIP_SIGNATURE, _XLS_SIGNATURE))


def read_sheet(data: bytes, name: str, sheet: str | int | None) -> Sheet:
    """The sheet of that name or number (from 1), or else the only one that holds a table."""
    limits.check_bytes(name, len(data), limits.MAX_WORKBOOK_BYTES)
    try:
        notes = _check_archive(data, name) if data.startswith(_ZIP_SIGNATURE) else ()
        workbook = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        title = (
            _find_table_sheet(workbook, name)
            if sheet is None
            else _resolve_sheet_name(workbook.sheet_names, sheet)
        )
        cells = _load_sheet(workbook, title).to_python(skip_empty_area=False)
    except InputError, KeyboardInterrupt, SystemExit, MemoryError:
        raise
    except BaseException as error:  # a panic in calamine's Rust code is not an Exception
        raise InputError(
            f"{name} cannot be opened as a workbook ({error}). If it is a zip archive, unpack it; "
            "if it is damaged or has a password, save it again without."
        ) from error
    return Sheet(title, [[_format_cell(cell) for cell in row] for row in cells], notes)


def _check_archive(data: bytes, name: str) -> tuple[Note, ...]:
    """Check the size before calamine allocates, and note the cells that it reads as empty."""
    has_error_cells = False
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        size = sum(part.file_size for part in archive.infolist())
        limits.check_bytes(name, size, limits.MAX_WORKBOOK_BYTES)
        for part in archive.namelist():
            xml = archive.read(part) if re.fullmatch(r"xl/worksheets/[^/]+\.xml", part) else b""
            if dimension := _SHEET_DIMENSION.search(xml, 0, 4096):
                columns = sum((c - 64) * 26**i for i, c in enumerate(reversed(dimension[1])))
                limits.check_cells(name, int(dimension[2]), columns, limits.MAX_WORKBOOK_CELLS)
            has_error_cells = has_error_cells or bool(_CELL_WITHOUT_VALUE.search(xml))
    message = (
        f"{name} has cells with an error such as #DIV/0!, or with a formula that has no stored "
        "result. Any of them in the table were read as missing."
    )
    return (Note("spreadsheet_errors", message),) if has_error_cells else ()


def _resolve_sheet_name(titles: list[str], sheet: str | int) -> str:
    for title in titles:
        if isinstance(sheet, str) and normalize_name(title) == normalize_name(sheet):
            return title
    if str(sheet).isdecimal() and 1 <= int(sheet) <= len(titles):
        return titles[int(sheet) - 1]
    raise create_unknown_name_error("sheet", sheet, titles)


def _find_table_sheet(workbook: Any, name: str) -> str:
    visible = [s.name for s in workbook.sheets_metadata if str(s.visible).endswith(".Visible")]
    titles = visible or workbook.sheet_names
    if len(titles) > 1:
        sheets = [_load_sheet(workbook, title) for title in titles]
        titles = [s.name for s in sheets if s.height > 1 and s.width > 1] or titles
    if len(titles) > 1:
        raise InputError(
            f"{name} has several sheets: {format_truncated_list(titles, 12)}. Choose one with "
            "sheet= (--sheet)."
        )
    return titles[0]


def _load_sheet(workbook: Any, title: str) -> Any:
    return workbook.get_sheet_by_name(title, load_merged_cells=False)


def _format_cell(cell: object) -> str:
    if isinstance(cell, float):
        # A fourth decimal shows that the point in 1.234 does not mark thousands.
        text = repr(cell)
        return f"{text}0" if text[-4:-3] == "." and "e" not in text else text.removesuffix(".0")
    if isinstance(cell, datetime.datetime):
        return cell.isoformat(" ").removesuffix(" 00:00:00")
    return str(cell)
