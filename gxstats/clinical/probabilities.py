"""Validation of predicted probabilities."""

import pandas as pd

from gxstats.core.columns import as_numbers
from gxstats.core.errors import InputError
from gxstats.core.types import Floats


def to_probabilities(name: str, column: pd.Series) -> Floats:
    risk = as_numbers(name, column)
    if (outside := (risk < 0) | (risk > 1)).any():
        are_percentages = risk.min() >= 0 and 10 < risk.max() <= 100
        hint = "If they are percentages, divide them by 100. " if are_percentages else ""
        raise InputError(
            f"{name} must hold probabilities from 0 to 1, but sample {column.index[outside][0]} "
            f"has {risk[outside][0]:g}. {hint}A raw score needs a risk model first."
        )
    return risk
