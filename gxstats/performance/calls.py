"""Calls, coded as 1, 0 or NO_CALL: decoded from labels, or made from scores."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gxstats.core.columns import as_column
from gxstats.core.errors import InputError
from gxstats.core.labels import Classes, EncodedLabels, is_same_label, normalize_label
from gxstats.core.notes import Note
from gxstats.core.types import NO_CALL, Floats, Ints, Label, Values
from gxstats.performance.inputs import DIRECTION_SIGNS

INDICATOR_KEYS = frozenset({"0", "1"})


@dataclass(frozen=True, eq=False)
class DecodedCalls:
    """``positive_call`` is the label that was coded as 1."""

    calls: Ints
    positive_call: Label
    notes: tuple[Note, ...]


def decode_calls(
    labels: EncodedLabels,
    classes: Classes,
    *,
    positive_call: Label | None = None,
    no_call: Label | None = None,
    truth: Values = None,
) -> DecodedCalls | None:
    """Decode ``positive_call``, class labels or 0/1; None if the positive label is ambiguous.

    The labels may include any further classes of ``truth``, which are negative calls.
    """
    keys = [normalize_label(level) for level in labels.levels]
    no_call_key = None if no_call is None else normalize_label(no_call)
    call_keys, notes = set(keys) - {no_call_key}, labels.notes
    if positive_call is None:
        is_boolean = all(isinstance(level, bool) for level in labels.levels)
        positive_call = _infer_positive_call(call_keys, is_boolean, classes, truth)
        if positive_call is None:
            return None
    elif (key := normalize_label(positive_call)) == no_call_key or len(call_keys - {key}) > 1:
        return None
    elif call_keys and key not in call_keys:
        message = f"No call is {positive_call!r}: the calls are {labels.format_counts()}."
        notes += (Note("no_positive_call", message),)
    positive_key = normalize_label(positive_call)
    level_codes = [NO_CALL if key == no_call_key else int(key == positive_key) for key in keys]
    calls = np.array([*level_codes, NO_CALL], dtype=np.int8)[labels.codes]
    return DecodedCalls(calls, positive_call, notes)


def mask_no_calls(name: str, column: pd.Series, no_call: Label | None) -> pd.Series:
    """``column`` with a missing value for each ``no_call``. Some value must remain."""
    if no_call is not None:
        column = column.mask(column.isin([v for v in column.unique() if is_same_label(v, no_call)]))
    if column.isna().all():
        raise InputError(f"{name} has no value for any of these samples.")
    return column


def threshold_scores(scores: Floats, threshold: float, direction: str) -> Ints:
    """A score equal to ``threshold`` is a positive call, and a missing score is a no-call."""
    sign = DIRECTION_SIGNS[direction]
    calls = (sign * scores >= sign * threshold).astype(np.int8)
    calls[np.isnan(scores)] = NO_CALL
    return calls


def _infer_positive_call(
    call_keys: set[str], is_boolean: bool, classes: Classes, truth: Values
) -> Label | None:
    positive_key = normalize_label(classes.positive)
    class_keys = {positive_key, normalize_label(classes.negative)}
    if truth is not None and not call_keys <= class_keys:
        class_keys |= {normalize_label(label) for label in as_column("outcome", truth).unique()}
    is_flag = is_boolean and not isinstance(classes.positive, bool)
    if is_flag or not call_keys <= class_keys:
        return 1 if call_keys <= INDICATOR_KEYS and positive_key != "0" else None
    # With the classes 0, 1 and 2, a call of 1 could be that class, or mean positive.
    if call_keys == INDICATOR_KEYS and positive_key not in call_keys:
        return None
    return 1 if positive_key == "1" else classes.positive
