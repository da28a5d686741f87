"""An index test's results as columns, and their agreement with repeat measurements."""

from typing import Any

import numpy as np
import pandas as pd

from gxstats.clinical.reproducibility import build_reproducibility, collect_measurements
from gxstats.core.errors import InputError
from gxstats.core.result import Result
from gxstats.core.types import NO_CALL
from gxstats.study.validation.data import ValidationData
from gxstats.study.validation.index_tests import IndexTest

CALL_LABELS = {1: "called positive", 0: "called negative"}


def analyze_repeats(test: IndexTest, data: ValidationData[Any], conf_level: float) -> Result:
    if test.scores is None:
        raise InputError(f"Reproducibility needs scores, but {test.name} holds calls.")
    repeats = data.get_columns("repeat").copy()
    repeats.insert(0, test.name, get_measurements(test, data), allow_duplicates=True)
    samples = data.build_samples(collect_measurements(repeats, None, None))
    return build_reproducibility(samples, test.cuts[0], test.direction, conf_level)


def get_calls(test: IndexTest, data: ValidationData[Any]) -> pd.Series:
    """The calls as 1, 0 and missing."""
    assert test.calls is not None
    return data.to_series(np.where(test.calls == NO_CALL, np.nan, test.calls), test.name)


def get_measurements(test: IndexTest, data: ValidationData[Any]) -> pd.Series:
    """The scores, or else the calls. Non-detects stay text, for ``fill_non_detects``."""
    if test.raw_scores is not None:
        return test.raw_scores
    return get_calls(test, data) if test.scores is None else data.to_series(test.scores, test.name)
