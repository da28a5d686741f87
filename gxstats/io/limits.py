"""Input size limits. A matrix of 60,000 genes by 1,000 samples is far below each limit."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from gxstats.core.errors import InputError

#: Applies to one file, and to its decompressed content.
MAX_BYTES = 4 * 2**30
MAX_CELLS = 500_000_000
#: A workbook is held in memory cell by cell, at several times the cost of text.
MAX_WORKBOOK_BYTES = 2**30
MAX_WORKBOOK_CELLS = 50_000_000
MAX_LINES = 50_000_000
MAX_COLUMNS = 2_000_000

_LINE_ENDS, _SEPARATORS = b"\n\r", b"\t,;| "


@dataclass
class SizeCounter:
    """Enforces the limits on a stream of text, before it is decoded or split."""

    name: object
    is_table: bool
    byte_count: int = 0
    totals: Counter[int] = field(default_factory=Counter)
    #: The counts since the last chunk that had a line end.
    line_totals: Counter[int] = field(default_factory=Counter)

    def add_chunk(self, chunk: bytes) -> None:
        self.byte_count += len(chunk)
        check_bytes(self.name, self.byte_count)
        codes = np.frombuffer(chunk, dtype=np.uint8)
        counts = Counter(
            {c: int(np.count_nonzero(codes == c)) for c in _LINE_ENDS + _SEPARATORS if c in chunk}
        )
        self.totals += counts
        check_count(self.name, max(self.totals[c] for c in _LINE_ENDS), MAX_LINES, "lines")
        if self.is_table:
            has_line_end = any(counts[c] for c in _LINE_ENDS)
            self.line_totals = Counter() if has_line_end else self.line_totals + counts
            column_count = max(self.line_totals[c] for c in _SEPARATORS)
            check_count(self.name, column_count, MAX_COLUMNS, "columns")
            # Spaces also pad columns, so they do not count towards the cells.
            cell_count = max(self.totals[c] for c in _SEPARATORS.strip(b" "))
            check_count(self.name, cell_count, MAX_CELLS, "cells")


def check_bytes(name: object, size: int, maximum: int | None = None) -> None:
    maximum = maximum or MAX_BYTES
    if size > maximum:
        raise InputError(
            f"{name} holds more than {maximum / 2**30:g} GiB, which is the limit. "
            "Keep only the samples or genes that you need."
        )


def check_cells(
    name: object, row_count: int, column_count: int, maximum: int | None = None
) -> None:
    maximum = maximum or MAX_CELLS
    if row_count * column_count > maximum:
        raise InputError(
            f"{name} has {row_count:,} rows of {column_count:,} columns, but the limit is "
            f"{maximum:,} cells. Keep only the samples or genes that you need."
        )


def check_count(name: object, count: int, maximum: int, unit: str) -> None:
    if count > maximum:
        raise InputError(f"{name} has more than {maximum:,} {unit}, which is the limit.")
