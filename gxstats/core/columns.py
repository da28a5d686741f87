"""Users' columns and matrices as pandas objects and float arrays."""

import unicodedata
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from gxstats.core.errors import InputError, create_unknown_name_error, format_truncated_list
from gxstats.core.non_detects import infer_last_cycle, is_ct_range, is_non_detect
from gxstats.core.notes import Note
from gxstats.core.text import format_count
from gxstats.core.types import Bools, Floats, Values


def normalize_name(name: object) -> str:
    """The comparison key of a name or a label: NFC-normalised, stripped and case-folded."""
    return unicodedata.normalize("NFC", str(name)).strip().casefold()


def find_column(table: pd.DataFrame, name: str) -> pd.Series:
    """The column of that name, in any letter case; the index counts as a column."""
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"data must be a DataFrame, not a {type(table).__name__}.")
    matches = [c for c in table.columns if c == name]
    matches = matches or [c for c in table.columns if normalize_name(c) == normalize_name(name)]
    if len(matches) > 1:
        raise InputError(
            f"Several columns could be {name!r}: {format_truncated_list(matches)}. Rename one."
        )
    if matches:
        return table[matches[0]]
    if table.index.name is not None and normalize_name(table.index.name) == normalize_name(name):
        return table.index.to_series()
    raise create_unknown_name_error("column", name, table.columns)


def as_column(name: str, values: Values) -> pd.Series:
    """One value for each sample, as a Series, without a copy where that is possible."""
    if isinstance(values, pd.Series):
        return values
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        return values.iloc[:, 0]
    if getattr(type(values), "kind", None) == "survival":
        raise InputError(
            f"{name} is a SurvivalOutcome, but this analysis needs one label or number per "
            "sample, such as two classes. Censored patients belong to neither class: use roc(), "
            "accuracy() or calibration() with horizon=, or concordance()."
        )
    if isinstance(values, str):
        raise InputError(f"{name} is the text {values!r}. To name a column, pass data= as well.")
    if isinstance(values, Mapping | set) or not hasattr(values, "__len__"):
        raise InputError(f"{name} must be a list, an array or a Series, with a value per sample.")
    if isinstance(values, list | tuple):
        is_nested = len(values) > 0 and np.ndim(values[0]) > 0
    else:
        is_nested = np.ndim(values) != 1
    if is_nested:
        raise InputError(f"{name} must have one value per sample, not rows of values.")
    return pd.Series(values, copy=False)


def as_numbers(name: str, values: pd.Series) -> Floats:
    """A column as floats, with NaN for missing. Ordered categories count up from 0."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        if values.cat.ordered and not pd.api.types.is_numeric_dtype(values.cat.categories):
            return np.where(values.isna(), np.nan, values.cat.codes)
        values = values.astype(object)
    if values.dtype.kind in "cmM":
        raise InputError(f"{name} must hold plain numbers, not {values.dtype} values.")
    if not pd.api.types.is_numeric_dtype(values):
        parsed = pd.to_numeric(values, errors="coerce")
        non_numeric = values[parsed.isna().to_numpy() & values.notna().to_numpy()]
        if len(non_numeric):
            advice = "Correct it, or leave it empty if it is missing."
            if is_non_detect(non_numeric.iloc[0]):
                advice = (
                    "If that is a non-detect, replace it with the detection limit, such as the "
                    "last cycle. Leave it empty only if the sample was not measured."
                )
            raise InputError(
                f"{name} must hold numbers, but sample {non_numeric.index[0]} has "
                f"{non_numeric.iloc[0]!r}. {advice}"
            )
        values = parsed
    if isinstance(values.dtype, np.dtype):
        return values.to_numpy(dtype=np.float64)
    return values.to_numpy(dtype=np.float64, na_value=np.nan)


def parse_scores(name: str, values: pd.Series, direction: str) -> tuple[Floats, tuple[Note, ...]]:
    """Scores as floats. A non-detect is infinite, so that it is negative at every threshold.

    >>> parse_scores("ct", pd.Series([22, "Undetermined", None]), "lower")[0].tolist()
    [22.0, inf, nan]
    """
    non_detects = _find_non_detects(values)
    if not non_detects.any():
        return as_numbers(name, values), ()
    scores = as_numbers(name, values.astype(object).mask(non_detects))
    spellings = values[non_detects].unique().tolist()
    is_ct = is_ct_range(scores)
    if not is_ct and (ambiguous := [s for s in spellings if not is_non_detect(s, is_ct=False)]):
        raise InputError(
            f"{name} must hold numbers, but has {format_truncated_list(ambiguous)}, and its other "
            "values are not Ct values. Write 'Not detected' for a non-detect, and leave a "
            "missing result empty."
        )
    if is_ct and direction == "higher" and not np.isnan(scores).all():
        raise InputError(
            f"{name} has non-detects ({format_truncated_list(spellings)}) among what look like Ct "
            "values, but its direction is 'higher'. If a low Ct is positive, pass "
            "direction='lower' (--direction lower). Otherwise replace each non-detect with a "
            "number, such as the last cycle."
        )
    message = (
        f"In {name}, {format_truncated_list(spellings)} was read as a non-detect, which is a "
        f"negative result ({format_count(int(non_detects.sum()), 'sample')})."
    )
    negative_score = np.inf if direction == "lower" else -np.inf
    return np.where(non_detects, negative_score, scores), (Note("non_detects", message),)


def fill_non_detects(name: str, values: pd.Series) -> tuple[pd.Series, tuple[Note, ...]]:
    """Ct scores with each non-detect as the last cycle, for methods that need finite values.

    Any other column is returned unchanged.
    """
    non_detects = _find_non_detects(values)
    if not non_detects.any():
        return values, ()
    others = values.astype(object).mask(non_detects)
    numbers = pd.to_numeric(others, errors="coerce").astype(float)
    if not (0 < numbers.count() == others.count() and is_ct_range(numbers.to_numpy())):
        return values, ()
    last_cycle = infer_last_cycle(numbers.to_numpy())
    message = f"In {name}, each non-detect was read as the last cycle, {last_cycle}."
    return numbers.mask(non_detects, last_cycle), (Note("non_detects", message),)


def _find_non_detects(values: pd.Series) -> Bools:
    is_ordinal = isinstance(values.dtype, pd.CategoricalDtype) and values.cat.ordered
    if is_ordinal or pd.api.types.is_numeric_dtype(values):
        return np.zeros(len(values), dtype=bool)
    return values.isin(list(filter(is_non_detect, values.unique()))).to_numpy(dtype=bool)


def as_table(name: str, values: Values) -> pd.DataFrame:
    """Samples in rows, as a DataFrame, without a copy where that is possible."""
    if isinstance(values, pd.DataFrame):
        return values
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(f"The rows of {name} differ in length.") from error
    if array.ndim != 2:
        raise InputError(f"{name} must be a table with samples in rows and genes in columns.")
    return pd.DataFrame(array, copy=False)


def as_matrix(table: pd.DataFrame) -> Floats:
    """A table as floats, with NaN for missing. It may share memory with the table.

    Among Ct values, a non-detect becomes the last cycle, as it does in a file.
    """
    if all(isinstance(t, np.dtype) and t.kind in "fiub" for t in table.dtypes.unique()):
        return table.to_numpy(dtype=np.float64)
    non_detects = np.column_stack([_find_non_detects(values) for _, values in table.items()])
    if non_detects.any():
        matrix = _stack_columns(table.astype(object).mask(non_detects))
        if is_ct_range(matrix):
            return np.where(non_detects, infer_last_cycle(matrix), matrix)
    return _stack_columns(table)


def _stack_columns(table: pd.DataFrame) -> Floats:
    return np.column_stack([as_numbers(f"Column {c!r}", values) for c, values in table.items()])


def to_python_scalar(value: Any) -> Any:
    """A NumPy scalar as the equivalent Python scalar; any other value unchanged."""
    return value.item() if isinstance(value, np.generic) else value
