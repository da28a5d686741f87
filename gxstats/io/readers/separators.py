"""Detection of the field separator of a text file.

clevercsv only breaks ties between separators that give equally consistent field counts. By itself
it selects the space in files with padded cells, or with a title and ids such as ``Sample no 1``.
"""

import itertools
import re
from collections import Counter

lazy import clevercsv

from gxstats.core.errors import InputError
from gxstats.io.column_names import is_known_column_name
from gxstats.io.readers.cells import is_missing, is_number

SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", " ": "spaces"}
_NON_DECIMAL_COMMA = re.compile(r"(?<!\d),|,(?!\d)|,\d+[,.]")


def detect_separator(lines: list[str], name: str) -> str:
    """The separator of ``lines``, a sample of the file. Raises InputError if it is ambiguous."""
    sample = [_strip_quotes_and_padding(line) for line in lines]
    separator = _select_separator(sample)
    if separator in "\t " or not _is_also_space_separated(sample, separator):
        return separator
    raise InputError(
        f"The columns of {name} could be separated by spaces or by {SEPARATORS[separator]}, as in "
        f"{lines[-1][:60]!r}. If by spaces, put quotes around the names that hold {separator!r}. "
        f"If by {SEPARATORS[separator]}, add the first line: sep={separator}"
    )


def _select_separator(sample: list[str]) -> str:
    candidates = _find_consistent_separators(sample)
    if len(candidates) < 2 or "\t" in candidates:
        return candidates[0] if candidates else ","

    text = "\n".join(line[:1000] for line in sample)
    dialect = clevercsv.Sniffer().sniff(text, delimiters=candidates)
    return dialect.delimiter if dialect and dialect.delimiter in candidates else candidates[0]


def _strip_quotes_and_padding(line: str) -> str:
    """A line without its quoted text, and without spaces that only pad a separator."""
    line = re.sub(r'"[^"]*"', "x", line).strip(" ")
    return re.sub(r" *([\t;,| ]) *", r"\1", line) if " " in line else line


def _find_consistent_separators(sample: list[str]) -> list[str]:
    """The separators that give the same field count in the most lines."""
    counts_by_separator = {s: [line.count(s) for line in sample if s in line] for s in SEPARATORS}
    counts_by_separator = {
        s: counts for s, counts in counts_by_separator.items() if 2 * len(counts) >= len(sample) > 0
    }
    if 2 * len(counts_by_separator.get("\t", ())) > len(sample):
        return ["\t"]
    consistent_line_counts = {
        s: max(Counter(counts).values()) for s, counts in counts_by_separator.items()
    }
    # Spaces are common in text, so prefer a separator that is consistent in all lines but one.
    if " " in consistent_line_counts:
        if not _NON_DECIMAL_COMMA.search("\n".join(sample)):
            consistent_line_counts.pop(",", None)
        if any(
            s != " " and n >= max(len(sample) - 1, 2) for s, n in consistent_line_counts.items()
        ):
            del consistent_line_counts[" "]
    return [
        s for s, n in consistent_line_counts.items() if n == max(consistent_line_counts.values())
    ]


def _is_also_space_separated(sample: list[str], separator: str) -> bool:
    """Whether splitting at spaces also gives a table, with at least as many numeric cells."""
    space_count = sample[-1].count(" ") if sample else 0
    header_line = next((line for line in sample if separator in line), "")
    if not space_count or any(map(is_known_column_name, header_line.split(separator))):
        return False

    def is_title(line: str) -> bool:
        return separator not in line and line.count(" ") != space_count

    def count_values(delimiter: str) -> int:
        cells = (cell for line in table for cell in line.split(delimiter) if cell)
        return sum(is_number(cell) or is_missing(cell) for cell in cells)

    table = list(itertools.dropwhile(is_title, sample))
    header, *body = (line.count(" ") for line in table)
    has_constant_width = table[0].count(separator) == table[-1].count(separator)
    # R writes no header field above the ids.
    if set(body) - {space_count} or header not in (space_count, space_count - 1):
        return False
    matrix_value_count = space_count * max(len(body), 1)
    return count_values(" ") >= max(
        min(count_values(separator), matrix_value_count), has_constant_width
    )
