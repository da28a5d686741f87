"""A column as groups of samples."""

import numpy as np
import pandas as pd

from gxstats.core.labels import encode_labels
from gxstats.core.text import format_exact
from gxstats.core.types import Bools

MISSING = "missing"
MAX_LEVELS = 10


def is_continuous(column: pd.Series) -> bool:
    return column.dtype.kind in "fiu" and column.nunique() > MAX_LEVELS


def split_by_level(column: pd.Series) -> dict[str, Bools]:
    """The samples at each level, in order, and last those with no value."""
    labels = encode_labels(str(column.name), column)
    order = list(range(len(labels.levels)))
    if isinstance(column.dtype, pd.CategoricalDtype):
        order.sort(key=lambda code: column.cat.codes.to_numpy()[labels.codes == code][0])
    else:
        order.sort(key=lambda code: (isinstance(labels.levels[code], str), labels.levels[code]))
    groups = {_format_level(labels.levels[code]): labels.codes == code for code in order}
    return _add_missing_group(groups, labels.codes < 0)


def split_at_median(column: pd.Series) -> dict[str, Bools]:
    """The samples up to the median and above it, and last those with no value."""
    values = column.to_numpy(dtype=float, na_value=np.nan)
    median = float(np.nanquantile(values, 0.5, method="lower"))
    halves = {
        f"≤ {format_exact(median)}": values <= median,
        f"> {format_exact(median)}": values > median,
    }
    return _add_missing_group({k: v for k, v in halves.items() if v.any()}, np.isnan(values))


def _add_missing_group(groups: dict[str, Bools], missing: Bools) -> dict[str, Bools]:
    name = f"({MISSING})" if MISSING in groups else MISSING
    return groups | {name: missing} if missing.any() else groups


def _format_level(level: object) -> str:
    return format_exact(level) if isinstance(level, float) else str(level)
