"""The analysis population: the rows that the plan's filter and the ``where`` argument select."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gxstats.core.alignment import Exclusion
from gxstats.core.columns import find_column
from gxstats.core.errors import InputError, format_truncated_list
from gxstats.core.labels import encode_labels, normalize_label
from gxstats.core.patients import find_patient_ids
from gxstats.core.types import Bools, Values
from gxstats.study.characteristics import has_identifier_name, identifies_individuals
from gxstats.study.groups import MAX_LEVELS

ROW_REFERENCE_PATTERN = r"<row ([1-9]\d{0,9})>"


@dataclass(frozen=True)
class Population:
    """Two masks over the rows of ``index``. The selected rows are a subset of the planned ones."""

    index: pd.Index
    is_planned: Bools
    is_selected: Bools
    planned_filter: str = ""
    added_filter: str = ""

    def count_exclusions(self) -> tuple[Exclusion, ...]:
        groups = (
            (self.planned_filter, ~self.is_planned),
            (self.added_filter, self.is_planned & ~self.is_selected),
        )
        return tuple(
            Exclusion(f"not meeting {description}", int(mask.sum()), "")
            for description, mask in groups
            if mask.any()
        )

    def filter_rows(self, values: Values) -> Values:
        """``values`` without the excluded rows. Ids that the table lacks stay, for alignment."""
        if values is None or self.is_selected.all():
            return values
        if not isinstance(values, pd.Series | pd.DataFrame):
            values = self._add_index(values)
        if values.index.equals(self.index):
            return values[self.is_selected]
        return values[~values.index.isin(self.index[~self.is_selected])]

    def get_unplanned_exclusions(self, values: Values) -> pd.Series:
        """The values in the rows that the plan includes and ``where`` excludes."""
        mask = self.is_planned & ~self.is_selected
        if not mask.any():
            return pd.Series([], dtype=object)
        if not isinstance(values, pd.Series):
            values = self._add_index(values)
        if values.index.equals(self.index):
            return values[mask]
        return values[values.index.isin(self.index[mask])]

    def _add_index(self, values: Values) -> Values:
        if np.ndim(values) == 0 or len(values) != len(self.index):
            raise InputError(
                f"With where=, an input without sample ids needs a value for each of the "
                f"{len(self.index):,} rows of data."
            )
        return (pd.Series if np.ndim(values) == 1 else pd.DataFrame)(values, index=self.index)


def select_population(
    data: pd.DataFrame | None, planned_conditions: Sequence[str], conditions: Sequence[str]
) -> Population:
    """Apply the plan's filter, then ``conditions``, which can only narrow it."""
    if data is not None and not isinstance(data, pd.DataFrame):
        raise InputError(f"data must be a DataFrame, not a {type(data).__name__}.")
    if data is None:
        if planned_conditions or conditions:
            raise InputError(
                f"The filter {format_truncated_list([*planned_conditions, *conditions])} needs "
                "data=, a DataFrame with these columns."
            )
        return Population(pd.Index([]), np.ones(0, dtype=bool), np.ones(0, dtype=bool))
    # The plan precedes the data, so it may name a value that no sample has.
    is_planned = match_conditions(data, planned_conditions, require_values=False)
    is_selected = is_planned & match_conditions(data, conditions)
    if conditions and not is_selected.any():
        raise InputError(
            f"No sample meets both {format_truncated_list(conditions)} and the plan's "
            f"{format_truncated_list(planned_conditions)}."
        )
    filters = (describe_conditions(data, each) for each in (planned_conditions, conditions))
    return Population(data.index, is_planned, is_selected, *filters)


def describe_conditions(table: pd.DataFrame, conditions: Sequence[str]) -> str:
    """The conditions as text for a report, without the values of id columns."""
    return ", ".join(
        f"{condition.partition('=')[0]}=(id)"
        if redact_condition(table, condition) is not None
        else condition
        for condition in conditions
    )


def redact_condition(table: pd.DataFrame, condition: str) -> str | None:
    """An equivalent condition that names a row and not its id; None for any other column."""
    name, is_negated, value = parse_condition(condition)
    column = find_column(table, name)
    if not (is_id_column(column, table) or identifies_individuals(column)):
        return None
    rows = np.flatnonzero(_match_value(column, value))
    return f"{name}{'!' * is_negated}=" + (f"<row {rows[0] + 1}>" if len(rows) else "(id)")


def is_id_column(column: pd.Series, table: pd.DataFrame | None) -> bool:
    """Whether ``column`` is the index of ``table``, or holds patient ids or unique text."""
    if table is not None and column.name is not None and column.name == table.index.name:
        return True
    if column.dtype.kind == "O" and column.nunique() == column.count() > MAX_LEVELS:
        return True
    if has_identifier_name(column) and identifies_individuals(column):
        return True
    rows = column.reset_index(drop=True).to_frame()
    return find_patient_ids(rows, rows.index) is not None


def parse_condition(condition: str) -> tuple[str, bool, str]:
    """The column name, whether the comparison is ``!=``, and the value."""
    name, equals, value = str(condition).partition("=")
    if not equals:
        raise InputError(f"--where takes COLUMN=VALUE or COLUMN!=VALUE, not {condition!r}.")
    return name.removesuffix("!"), name.endswith("!"), value


def match_conditions(
    table: pd.DataFrame, conditions: Sequence[str], *, require_values: bool = True
) -> Bools:
    """Rows that match one ``=`` condition of each column, and all ``!=`` conditions."""
    mask = np.ones(len(table), dtype=bool)
    alternatives: dict[object, Bools] = {}
    for name, is_negated, value in map(parse_condition, conditions):
        column = find_column(table, name)
        matches = _match_value(column, value)
        if require_values and not matches.any():
            counts = encode_labels(name, column).format_counts()
            raise InputError(f"No sample has {column.name} {value!r}. The column has {counts}.")
        if is_negated:
            mask &= ~matches
        else:
            alternatives[column.name] = matches | alternatives.get(column.name, False)
    for matches in alternatives.values():
        mask &= matches
    if conditions and not mask.any():
        raise InputError(f"No sample meets all of {format_truncated_list(conditions)}.")
    return mask


def _match_value(column: pd.Series, value: str) -> Bools:
    """The rows equal to ``value``, where ``<row N>`` stands for the value in row N."""
    cell = pd.to_numeric(value, errors="coerce") if column.dtype.kind in "fiu" else value
    if (row := re.fullmatch(ROW_REFERENCE_PATTERN, value)) and int(row[1]) <= len(column):
        cell = column.iloc[int(row[1]) - 1]
    keys = column.astype(object).map(normalize_label, na_action="ignore")
    return keys.eq(normalize_label(cell)).to_numpy(dtype=bool)
