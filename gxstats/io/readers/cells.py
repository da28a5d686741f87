"""Classification and parsing of one cell: text, number or missing value."""

import math
import re
import unicodedata
from collections.abc import Collection, Iterable

from gxstats.core.errors import InputError, format_truncated_list
from gxstats.core.non_detects import is_non_detect
from gxstats.core.notes import Note
from gxstats.io.spreadsheet_text import unescape_formula

#: Missing in any column but that of the ids, in any letter case.
MISSING_VALUES = frozenset(
    {"", "na", "n/a", "nan", "null", "#n/a", "#na", "<na>", "--"}
    | {"#nv", "#n/b", "#n/d"}  # Excel's #N/A in German, in Dutch, and in Spanish or Italian
    | {"[not available]", "[not applicable]", "[not evaluated]", "[unknown]"}
    | {"[discrepancy]", "[pending]", "[completed]", "[not reported]", "[redacted]", "'--"}
)
#: Missing only among numbers, and then with a note: among labels, "-" is a test result.
NUMERIC_MISSING_VALUES = frozenset({".", "-", "–", "—", "?", "n.a.", "missing", "unknown"})


def _compile_number_pattern(mark: str, grouping: str) -> re.Pattern[str]:
    mark, grouping = re.escape(mark), f"[{grouping}'’\u00a0\u202f]"
    integer_part = rf"(?:\d+|[1-9]\d{{0,2}}(?:{grouping}\d{{3}})+)"
    return re.compile(
        rf"[+\-−]?(?:(?:{integer_part}(?:{mark}\d*)?|{mark}\d+)(?:e[+\-−]?\d+)?|inf|infinity)",
        re.IGNORECASE,
    )


_NUMBER_PATTERNS = {".": _compile_number_pattern(".", ","), ",": _compile_number_pattern(",", ".")}
_COMMON_TRANSLATION = dict.fromkeys(map(ord, "'’\u00a0\u202f")) | {ord("−"): "-"}
_FLOAT_TRANSLATIONS = {
    ".": _COMMON_TRANSLATION | {ord(","): None},
    ",": _COMMON_TRANSLATION | {ord("."): None, ord(","): "."},
}
#: A measurement that does not parse as a number: <0.01, (3.2), 12%, 7.5*, #DIV/0!, ND.
_MALFORMED_NUMBER = re.compile(r"[<>≤≥~=( ]*[-−]?\d[\d.,．]*[-%*) ]*|#[A-Z/0]+[!?]|(?i:n\.?d\.?)")


def normalize_cell(cell: str) -> str:
    """``cell`` stripped, in Unicode form NFC, and without a formula escape."""
    cell = cell.strip()
    if not cell.isascii():
        cell = unicodedata.normalize("NFC", cell.strip("\ufeff\u200b"))
    return unescape_formula(cell)


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING_VALUES


def is_number(cell: str) -> bool:
    """Whether ``cell`` is a number with either decimal mark."""
    return bool(_NUMBER_PATTERNS["."].fullmatch(cell) or _NUMBER_PATTERNS[","].fullmatch(cell))


def is_text(cell: str) -> bool:
    """Whether ``cell`` is text, and not a missing or malformed number such as ``<0.01``."""
    is_absent = is_missing(cell) or cell.lower() in NUMERIC_MISSING_VALUES
    if is_absent or is_number(cell):
        return False
    return not (_MALFORMED_NUMBER.fullmatch(cell) or is_non_detect(cell, is_ct=False))


def parse_number(cell: str, mark: str) -> float | None:
    """The number, NaN if it is missing, or None if the cell holds something else.

    >>> parse_number("1.234,5", ","), parse_number("n/a", "."), parse_number("<0.01", ".")
    (1234.5, nan, None)
    """
    if _NUMBER_PATTERNS[mark].fullmatch(cell):
        return float(cell.translate(_FLOAT_TRANSLATIONS[mark]))
    return math.nan if is_missing(cell) or cell.lower() in NUMERIC_MISSING_VALUES else None


def find_unambiguous_marks(cells: Iterable[str]) -> dict[str, str]:
    """Map each decimal mark that a cell determines to that cell. 1,234 determines none."""
    examples = {}
    for cell in cells:
        marks = [mark for mark, pattern in _NUMBER_PATTERNS.items() if pattern.fullmatch(cell)]
        if len(marks) == 1:
            examples[marks[0]] = cell
    return examples


def infer_decimal_mark(
    numbers: Collection[str],
    *,
    separator: str,
    location: str,
    declared_mark: str | None,
    file_mark: str | None = None,
) -> str:
    """The decimal mark that ``numbers`` determine, or else ``file_mark``, that of other columns.

    ``declared_mark`` only resolves ambiguity, since the user may have meant it for another file.
    """
    numbers_with_mark = [number for number in numbers if "," in number or "." in number]
    examples = find_unambiguous_marks(numbers_with_mark)
    ambiguous = {
        "," if "," in n else ".": n for n in numbers_with_mark if not find_unambiguous_marks([n])
    }
    if examples or file_mark:
        marks = set(examples or [file_mark])
    elif declared_mark:
        return declared_mark
    elif separator == ";" and (
        "," in ambiguous or len(numbers_with_mark) < len(set(numbers) - {"0"})
    ):
        # Semicolons suggest decimal commas, so 987 and 1.234 may both be integers.
        marks = {","}
    else:
        marks = {"."}
    is_grouped = any(n.count(",") + n.count(".") > 1 for n in numbers_with_mark)
    if len(marks) == 1 and (set(ambiguous) <= marks or is_grouped):
        return str(marks.pop())
    if declared_mark:
        return declared_mark
    raise InputError(
        f"In {location}, a comma or point could mark either decimals or thousands: "
        f"{format_truncated_list([*examples.values(), *ambiguous.values()])}. Write all numbers "
        "in one way, or name the decimal mark with decimal= (--decimal)."
    )


def create_missing_value_notes(name: str, cells: Iterable[str]) -> list[Note]:
    """A note if any of ``cells`` is in ``NUMERIC_MISSING_VALUES``."""
    spellings = sorted({cell for cell in cells if cell.lower() in NUMERIC_MISSING_VALUES})
    message = f"In {name}, {format_truncated_list(spellings)} among numbers was read as missing."
    return [Note("read_as_missing", message)] if spellings else []
