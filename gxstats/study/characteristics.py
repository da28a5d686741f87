"""Summaries of patients' characteristics, by class."""

import itertools
import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from gxstats.core.types import Bools
from gxstats.study.design_checks import is_site_column, split_words
from gxstats.study.groups import MAX_LEVELS, MISSING, is_continuous, split_by_level

_PERSON = "(patient|pat|pt|subject|subj|donor|sample|participant|person|individual|specimen)"
# Matched against a column name's lower-case words, joined by single spaces.
_IDENTIFIER_NAME_PATTERN = re.compile(
    r"\b(ids?|mrn|nhs|ssn|dob|uuid|guid|u?subjid|barcode|accession|identifier|initials|surname"
    r"|forename|post ?code|zip ?code|(tele)?phone|e ?mail|birth ?date|date of birth)\b"
    rf"|\b({_PERSON}|nhs|chi|hospital|record|chart|study|case|insurance|registration|security)"
    r" ?(id|number|num|no|nr|code|key)$"
    rf"|^(({_PERSON}|first|last|full|family|given) ?)?name$"
    rf"|\b{_PERSON}$"
)
_GROUP_WORDS = {"cohort", "study", "trial", "dataset", "group", "arm", "treatment", "run"}
_MAX_CATEGORY_LEVELS = 4  # a column "sample" with the levels tumour and normal names nobody
_MIN_NUMERIC_IDENTIFIER = 10_000
_MAX_CHARACTERISTIC_COUNT = 20
_COLUMNS = ["characteristic", "level", "group", "n", "count", "share", "median", "q1", "q3"]


def has_identifier_name(column: pd.Series) -> bool:
    spellings = (" ".join(split_words(name)) for name in (column.name, str(column.name).lower()))
    return any(map(_IDENTIFIER_NAME_PATTERN.search, spellings))


def is_identifier(column: pd.Series) -> bool:
    """Whether a column's name, or the pattern of its integers, is that of an id.

    >>> [is_identifier(pd.Series([1, 2], name=name)) for name in ("nhs_number", "node_number")]
    [True, False]
    """
    if has_identifier_name(column):
        return True
    if not is_continuous(column):
        return False
    values = column.dropna().to_numpy(dtype=float)
    if not np.isfinite(values).all() or (values % 1).any():
        return False
    is_row_number = len(np.unique(values)) == len(values) == np.ptp(values) + 1
    # Large measurements, such as platelet counts, are recorded to a few significant digits.
    is_unrounded = bool((values % 10).any())
    return bool(is_row_number or (np.median(values) >= _MIN_NUMERIC_IDENTIFIER and is_unrounded))


def identifies_individuals(column: pd.Series) -> bool:
    """Whether a column's values name people or samples, and not groups such as sites."""
    level_count = column.nunique()
    if is_identifier(column) and level_count > _MAX_CATEGORY_LEVELS:
        is_group_name = is_site_column(column.name) or _GROUP_WORDS.intersection(
            split_words(column.name)
        )
        return not is_group_name or level_count > max(MAX_LEVELS, column.count() / 2)
    return not is_continuous(column) and level_count > max(MAX_LEVELS, column.count() / 2)


def select_describable_columns(table: pd.DataFrame) -> list[Any]:
    """The first columns that can be summarised without listing individuals."""

    def is_describable(column: pd.Series) -> bool:
        if is_identifier(column):
            return False
        levels = column.nunique()
        return is_continuous(column) or 1 < levels <= min(MAX_LEVELS, column.count() / 2)

    suitable = (name for name, column in table.items() if is_describable(column))
    return list(itertools.islice(suitable, _MAX_CHARACTERISTIC_COUNT))


def summarize_characteristics(table: pd.DataFrame, groups: Mapping[str, Bools]) -> pd.DataFrame:
    """For each group, a row for each level of a category and one for each measurement.

    A column that identifies individuals is omitted, even if it was requested.
    """
    rows = [
        {"characteristic": str(name), "group": group, "n": int(members.sum()), **row}
        for name, column in table.items()
        if not identifies_individuals(column)
        for group, members, row in _summarize_column(column, groups)
    ]
    return pd.DataFrame(rows, columns=_COLUMNS).astype({"count": "Int64"})


def _summarize_column(
    column: pd.Series, groups: Mapping[str, Bools]
) -> Iterator[tuple[str, Bools, dict[str, Any]]]:
    if is_continuous(column):
        values = column.to_numpy(dtype=float, na_value=np.nan)
        for group, members in groups.items():
            known = values[members & np.isfinite(values)]
            q1, median, q3 = np.quantile(known, [0.25, 0.5, 0.75]) if len(known) else [np.nan] * 3
            yield group, members, {"level": "", "median": median, "q1": q1, "q3": q3}
        levels = {MISSING: np.isnan(values)} if np.isnan(values).any() else {}
    else:
        levels = split_by_level(column)
    for level, at_level in levels.items():
        for group, members in groups.items():
            count, n = int((at_level & members).sum()), int(members.sum())
            yield (
                group,
                members,
                {"level": level, "count": count, "share": count / n if n else None},
            )
