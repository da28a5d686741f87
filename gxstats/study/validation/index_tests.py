"""The index tests of a validation, each as scores, calls or both."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from gxstats.core import checks
from gxstats.core.columns import normalize_name, parse_scores
from gxstats.core.errors import InputError, create_unknown_name_error
from gxstats.core.labels import Classes, encode_labels, is_same_label, normalize_label
from gxstats.core.notes import Note
from gxstats.core.text import format_exact
from gxstats.core.types import NO_CALL, Floats, Ints, Label
from gxstats.performance.calls import INDICATOR_KEYS, decode_calls, mask_no_calls, threshold_scores
from gxstats.study.plan.schema import PlannedTest
from gxstats.study.validation.config import ValidationConfig
from gxstats.study.validation.settings import as_list

MODEL_TEST_NAME = "model score"
_MAX_THRESHOLD_COUNT = 9
_NEGATIVE_LABELS = {"0", "-", "neg", "negative", "no", "absent", "not detected", "undetected"}
_NEGATIVE_LABELS |= {"control", "controls", "normal", "healthy", "benign"}


@dataclass(frozen=True)
class IndexTest:
    """A test's results. The first of its ``cuts`` makes the calls; all together, the risk groups.

    A sample with no score has no call. Scores with no cut-off have no ``calls`` at all. Calls that
    were supplied have the label that was read as positive in ``positive_call``.
    ``label_coding`` is ``"default"`` if that label needed no argument, ``"conventional"`` if the
    other label means negative, and otherwise ``"custom"``. ``no_call_reasons`` has a model's
    reason for each no-call. ``raw_scores`` is the input column, if it has non-detects.
    ``risks`` are predicted risks at the horizon; ``group_labels`` replace the default group names.
    """

    name: str
    scores: Floats | None = None
    calls: Ints | None = None
    direction: str = "higher"
    cuts: tuple[float, ...] = ()
    positive_call: Label | None = None
    label_coding: Literal["default", "conventional", "custom"] = "default"
    no_call_reasons: pd.Series | None = None
    raw_scores: pd.Series | None = None
    notes: tuple[Note, ...] = ()
    risks: Floats | None = None
    group_labels: tuple[str, ...] = ()

    @property
    def rule(self) -> str:
        sign = "≥" if self.direction == "higher" else "≤"
        return f"{self.name} {sign} {format_exact(self.cuts[0])}" if self.cuts else self.name

    @property
    def full_rule(self) -> str:
        """The rule, with its exception if some samples have a score but no call."""
        if self.scores is None or not (~np.isnan(self.scores) & (self.calls == NO_CALL)).any():
            return self.rule
        return f"{self.rule}, outside the model's no-call zone"

    def apply_thresholds(self, cuts: Sequence[float]) -> IndexTest:
        return dataclasses.replace(self, calls=self.compute_calls(cuts[0]), cuts=tuple(cuts))

    def count_cuts_reached(self) -> Ints:
        """Each sample's risk group, from 0 for the lowest; ``NO_CALL`` without a result."""
        assert self.calls is not None
        if self.scores is None or len(self.cuts) < 2:
            return self.calls
        levels = np.sum([self.compute_calls(cut) == 1 for cut in self.cuts], axis=0)
        return np.where(np.isnan(self.scores), NO_CALL, levels)

    def compute_calls(self, threshold: float) -> Ints:
        assert self.scores is not None
        return threshold_scores(self.scores, threshold, self.direction)


def read_index_tests(
    columns: Mapping[str, pd.Series],
    classes: Classes,
    config: ValidationConfig,
    planned: PlannedTest,
    *,
    has_model: bool,
) -> tuple[tuple[IndexTest, ...], tuple[float, ...]]:
    """The tests in ``columns``, the plan's first; and the cut-offs that were given for a model."""
    names = list(columns)
    all_names = [MODEL_TEST_NAME, *names] if has_model else names
    thresholds = _resolve_thresholds(config.threshold, all_names)
    directions = _resolve_directions(config.direction, names or all_names)
    if not has_model:
        names.sort(key=lambda name: normalize_name(name) != normalize_name(planned.score))
        directions.setdefault(names[0], planned.direction or "higher")
        if planned.threshold is not None and _is_ordered(columns[names[0]]):
            thresholds.setdefault(names[0], (planned.threshold,))
    elif directions.get(MODEL_TEST_NAME) == "lower":
        raise InputError("A locked model's higher scores are positive. Leave direction out.")
    tests = tuple(
        _read_index_test(
            name,
            columns[name],
            classes,
            directions.get(name, "higher"),
            thresholds.get(name, ()),
            config,
        )
        for name in names
    )
    is_argument = config.positive_call not in (None, planned.positive_call)
    if is_argument and all(test.positive_call is None for test in tests):
        raise InputError(
            f"positive_call is {config.positive_call!r}, but no test is a column of two calls. "
            "Give a score or an ordered column a threshold= (--threshold), or name a third "
            "result with no_call= (--no-call)."
        )
    return tests, thresholds.get(MODEL_TEST_NAME, ())


def _read_index_test(
    name: str,
    column: pd.Series,
    classes: Classes,
    direction: str,
    thresholds: Sequence[float],
    config: ValidationConfig,
) -> IndexTest:
    """A column as calls, if it has no cut-off and holds only two labels; otherwise as scores."""
    column = mask_no_calls(name, column, config.no_call)
    if not thresholds and (
        test := _read_calls(name, column, classes, direction, config.positive_call)
    ):
        return dataclasses.replace(test, label_coding=_classify_label_coding(test, column, classes))
    scores, notes = parse_scores(name, column, direction)
    raw_scores = column.rename(name) if notes else None
    test = IndexTest(name, scores, direction=direction, raw_scores=raw_scores, notes=notes)
    return test.apply_thresholds(thresholds) if thresholds else test


def is_conventional_coding(positive: Label, negative: Label) -> bool:
    """Whether the labels themselves say which is negative, so that the analyst had no choice."""
    return (
        normalize_label(negative) in _NEGATIVE_LABELS
        and normalize_label(positive) not in _NEGATIVE_LABELS
    )


def _classify_label_coding(
    test: IndexTest, column: pd.Series, classes: Classes
) -> Literal["default", "conventional", "custom"]:
    assert test.positive_call is not None
    try:
        default = _read_calls(test.name, column, classes, test.direction, None)
    except InputError:
        default = None
    if default is not None:
        return "default" if is_same_label(default.positive_call, test.positive_call) else "custom"
    negatives = column[test.calls == 0].unique()
    is_conventional = all(is_conventional_coding(test.positive_call, n) for n in negatives)
    return "conventional" if is_conventional else "custom"


def _resolve_directions(direction: Any, names: Sequence[str]) -> dict[str, str]:
    """A single direction applies to all tests; a mapping gives the directions by name."""
    if direction is None:
        return {}
    by_name = direction if isinstance(direction, Mapping) else dict.fromkeys(names, direction)
    return {
        _find_test_name(name, names): checks.check_choice("direction", value, ("higher", "lower"))
        for name, value in by_name.items()
    }


def _resolve_thresholds(threshold: Any, names: Sequence[str]) -> dict[str, tuple[float, ...]]:
    """Cut-offs with no name belong to the first test."""
    if not isinstance(threshold, Mapping):
        if len(as_list(threshold)) > 1 and len(names) > 1:
            raise InputError(
                "With several scores, name the score of each cut-off: threshold={name: value} "
                "(--threshold NAME=VALUE)."
            )
        threshold = {names[0]: threshold}
    cuts = {
        _find_test_name(name, names): tuple(
            dict.fromkeys(checks.check_real("threshold", v) for v in as_list(values))
        )
        for name, values in threshold.items()
    }
    for values in cuts.values():
        checks.check_integer("The number of cut-offs", len(values), maximum=_MAX_THRESHOLD_COUNT)
    return {name: values for name, values in cuts.items() if values}


def _find_test_name(name: object, names: Sequence[str]) -> str:
    matches = [n for n in names if n == name] or [
        n for n in names if normalize_name(n) == normalize_name(name)
    ]
    if not matches:
        raise create_unknown_name_error("score", name, names)
    return matches[0]


def _read_calls(
    name: str, column: pd.Series, classes: Classes, direction: str, positive_call: Label | None
) -> IndexTest | None:
    """The column as calls, or None if it holds scores."""
    is_text = not pd.api.types.is_numeric_dtype(column)
    if column.nunique() > (10 if is_text else 2):
        return None
    labels = encode_labels(name, column)
    keys = {normalize_label(level) for level in labels.levels}
    # One positive_call serves all the tests, so it applies only to those that have that label.
    if positive_call is None or len(keys) > 2 or normalize_label(positive_call) not in keys:
        positive_call = None
        has_label_1 = "1" in keys or is_same_label(classes.negative, 1)
        # A column of numbers is also a score, whose direction must agree with its calls.
        if direction == "lower" and keys <= INDICATOR_KEYS:
            positive_call = 0
        elif direction == "lower" and not is_text:
            return None
        elif is_same_label(classes.positive, 0) and keys <= INDICATOR_KEYS and has_label_1:
            raise InputError(
                f"The positive class is {classes.positive!r}, so a 1 in {name} could be a positive "
                "call or the other class. Name the positive call with positive_call= "
                "(--positive-call)."
            )
    if decoded := decode_calls(labels, classes, positive_call=positive_call):
        return IndexTest(
            name, calls=decoded.calls, direction=direction, positive_call=decoded.positive_call
        )
    if _is_ordered(column):
        return None
    raise InputError(
        f"{name} holds neither numbers nor the two classes, but {labels.format_counts()}. For "
        "calls, name the positive one with positive_call= (--positive-call), and a third "
        "result with no_call= (--no-call)."
    )


def _is_ordered(column: pd.Series) -> bool:
    if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered:
        return True
    return bool(pd.to_numeric(column.astype(object), errors="coerce").notna().any())
