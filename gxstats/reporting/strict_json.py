"""Results as strict JSON."""

import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from gxstats.core.columns import to_python_scalar


def to_strict_json(value: Any) -> Any:
    """A value that any JSON reader accepts: undefined is None, infinities are text.

    >>> to_strict_json({"lr": [math.inf, math.nan, 2.5]})
    {'lr': ['Inf', None, 2.5]}
    """
    value = to_python_scalar(value)
    if isinstance(value, pd.DataFrame):
        return to_strict_json(value.to_dict("records"))
    if isinstance(value, Mapping):
        return {str(key): to_strict_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray | pd.Series):
        return [to_strict_json(item) for item in value]
    if pd.isna(value):
        return None
    if isinstance(value, float) and math.isinf(value):
        return "Inf" if value > 0 else "-Inf"
    return value if isinstance(value, str | int | float) else str(value)


def encode_json(record: Any) -> bytes:
    return json.dumps(record, indent=1, ensure_ascii=False, allow_nan=False).encode() + b"\n"
