"""A text file or a sheet as rows of cells, whatever its separator and quoting."""

import csv
import dataclasses
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from gxstats.core.errors import InputError
from gxstats.core.notes import Note
from gxstats.io.decoding import decode, read_bytes
from gxstats.io.paths import PathLike, as_path
from gxstats.io.readers.cells import normalize_cell
from gxstats.io.readers.fields import join_fields, split_fields
from gxstats.io.readers.separators import SEPARATORS, detect_separator
from gxstats.io.readers.workbooks import is_workbook, read_sheet

_EXCEL_SEPARATOR_LINE = re.compile(r'"?sep=([\t;,|])"?[\t;,|]*')


@dataclass(frozen=True)
class Rows:
    """The non-empty records, with minimal quoting. A record is split only on demand."""

    path: Path
    lines: list[str]
    line_numbers: list[int]
    separator: str
    description: str
    notes: tuple[Note, ...] = ()

    @property
    def name(self) -> str:
        """The file name alone: notes appear in reports, which must not depend on the path."""
        return self.path.name

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, selection: slice) -> Rows:
        return dataclasses.replace(
            self, lines=self.lines[selection], line_numbers=self.line_numbers[selection]
        )

    def take_rows(self, indices: Sequence[int]) -> Rows:
        lines, numbers = self.lines, self.line_numbers
        return dataclasses.replace(
            self, lines=[lines[i] for i in indices], line_numbers=[numbers[i] for i in indices]
        )

    def get_cells(self, row: int, max_count: int | None = None) -> list[str]:
        """The first ``max_count`` cells of ``row``, or all; none if ``row`` is out of range."""
        if not -len(self) <= row < len(self):
            return []
        fields = split_fields(
            self.lines[row], self.separator, -1 if max_count is None else max_count
        )
        return [normalize_cell(field) for field in fields[:max_count]]

    def get_first_cell(self, row: int) -> str:
        return "".join(self.get_cells(row, 1))

    def is_after_empty_line(self, row: int) -> bool:
        return self.line_numbers[row] > self.line_numbers[row - 1] + 1

    def format_location(self, row: int) -> str:
        return f"line {self.line_numbers[row]:,} of {self.name}"


def read_rows(path: PathLike, sheet: str | int | None = None) -> Rows:
    source = as_path(path)
    name, data = source.name, read_bytes(source, is_table=True)
    notes: tuple[Note, ...] = ()
    if is_workbook(data):
        worksheet = read_sheet(data, name, sheet)
        separator, notes = "\t", worksheet.notes
        description = f"sheet {worksheet.name!r} of a workbook"
        records: Iterable[tuple[int, str]] = (
            (number, join_fields(row, "\t")) for number, row in enumerate(worksheet.rows, 1)
        )
    else:
        text = decode(data, name)
        del data
        lines = text.split("\n")
        del text
        separator = _find_separator(lines, name)
        description = f"text separated by {SEPARATORS[separator]}"
        records = _iterate_records(lines, separator, name)

    rows = Rows(source, [], [], separator, description, notes)
    for number, line in records:
        if line.lstrip(f"{separator} \t\u00a0\x1a"):
            rows.lines.append(line)
            rows.line_numbers.append(number)
    if not rows:
        raise InputError(f"{name} is empty.")
    return rows


def sample_evenly[Item](items: Sequence[Item], count: int) -> Sequence[Item]:
    """About ``count`` items, evenly spaced from the first to the last; all, if there are few."""
    if len(items) <= count:
        return items
    return [items[i * (len(items) - 1) // (count - 1)] for i in range(count)]


def _find_separator(lines: list[str], name: str) -> str:
    if declaration := _EXCEL_SEPARATOR_LINE.fullmatch(lines[0]):
        lines[0] = ""
        return declaration[1]
    non_empty = [line for line in sample_evenly(lines, 200) if line.strip()]
    uncommented = [line for line in non_empty if not line.startswith(("#", "```"))]
    return detect_separator(list(sample_evenly(uncommented or non_empty, 20)), name)


def _iterate_records(lines: list[str], separator: str, name: str) -> Iterator[tuple[int, str]]:
    """Each record with the number of its first line. Quoted text may span lines."""
    numbered = enumerate(lines, 1)
    for number, line in numbered:
        end = line.rfind('"') + 1 if '"' in line else 0
        # Only the part up to the last quote needs parsing: often just the id before the numbers.
        tail = line[end:]
        if separator == " ":
            tail = re.sub("  +", " ", tail.rstrip(" ") if end else tail.strip(" "))
        if not end:
            yield number, tail
            continue
        try:
            cells, line_count = _parse_record([line[:end], ""], separator, strict=False)
            if line_count == 1:
                yield number, join_fields(cells, separator) + tail
            elif separator == "\t" and _is_complete_row(lines, number - 1):
                yield number, join_fields(line.split(separator), separator)
            else:
                rest = (lines[i] for i in range(number - 1, len(lines)))
                cells, line_count = _parse_record(rest, separator, strict=True)
                yield number, join_fields(cells, separator)
                next(itertools.islice(numbered, line_count - 1, line_count - 1), None)
        except csv.Error as error:
            raise InputError(
                f"A quotation mark in line {number:,} of {name} is never closed. "
                "Remove it, or copy the file again if it was cut off."
            ) from error


def _parse_record(lines: Iterable[str], separator: str, *, strict: bool) -> tuple[list[str], int]:
    """The fields of the first record, and its line count."""
    terminated_lines = (f"{line}\n" for line in lines)
    reader = csv.reader(terminated_lines, delimiter=separator, skipinitialspace=True, strict=strict)
    return next(reader), reader.line_num


def _is_complete_row(lines: list[str], row: int) -> bool:
    """Whether a line with an open quote has as many tabs as the lines around it.

    If so, the quote is a literal character and does not start a multi-line field.
    """
    adjacent_lines = [line for line in lines[max(row - 1, 0) : row + 2] if line]
    return len(adjacent_lines) == 3 and len({line.count("\t") for line in adjacent_lines}) == 1
