"""Escaping of text that a spreadsheet would evaluate as a formula."""

import re
from typing import Any

# A lone sign and a plain number are harmless, and other programs should find them unchanged.
_FORMULA = re.compile(r"'*(?![+-][\d.]*\Z)\s*[=+\-@]")


def escape_formula(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def unescape_formula(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
