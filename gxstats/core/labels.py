"""Class labels: which values are one label, and which label is positive."""

import numbers
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gxstats.core.columns import normalize_name, to_python_scalar
from gxstats.core.errors import InputError, format_truncated_list
from gxstats.core.notes import Note
from gxstats.core.types import Bools, Ints, Label

#: As ``negative``, this takes every class but the positive one.
REST = "rest"

_SYNONYMS = {"true": "1", "false": "0", "1.0": "1", "0.0": "0"}


@dataclass(frozen=True)
class Classes:
    positive: Label
    negative: Label


@dataclass(frozen=True)
class EncodedLabels:
    """A column of labels as codes into ``levels``; -1 is missing."""

    codes: Ints
    levels: tuple[Label, ...]
    notes: tuple[Note, ...]

    def find_code(self, label: Label) -> int | None:
        keys = [normalize_label(level) for level in self.levels]
        return keys.index(normalize_label(label)) if normalize_label(label) in keys else None

    def format_counts(self) -> str:
        counts = np.bincount(self.codes[self.codes >= 0], minlength=len(self.levels))
        entries = [f"{level!r} ({n:,})" for level, n in zip(self.levels[:8], counts, strict=False)]
        suffix = f" and {len(self.levels) - 8:,} more" if len(self.levels) > 8 else ""
        return ", ".join(entries) + suffix


@dataclass(frozen=True)
class BinaryCoding:
    """Two classes. A sample whose label is missing, or of another class, is in neither."""

    is_positive: Bools
    is_missing: Bools
    is_other_class: Bools
    classes: Classes
    notes: tuple[Note, ...]


def normalize_label(label: object) -> str:
    """Labels with the same key are one label: ``"R "`` and ``"r"``; ``1``, ``"1"`` and ``True``."""
    if isinstance(label, numbers.Real) and float(label).is_integer():
        return str(int(float(label)))
    key = normalize_name(label)
    return _SYNONYMS.get(key, key)


def encode_labels(name: str, values: pd.Series) -> EncodedLabels:
    """Merge labels that differ only in case or outer spaces, under the most frequent spelling."""
    codes, unique_values = pd.factorize(values)
    spellings = [to_python_scalar(value) for value in unique_values]
    by_key: dict[str, list[int]] = {}
    for index, spelling in enumerate(spellings):
        if key := normalize_label(spelling):
            by_key.setdefault(key, []).append(index)

    counts = (
        np.bincount(codes + 1)[1:]
        if len(by_key) < len(unique_values)
        else np.ones(len(unique_values))
    )
    recode = np.full(
        len(unique_values) + 1, -1, dtype=np.int8 if len(unique_values) < 127 else np.intp
    )
    levels, notes = [], []
    for code, indices in enumerate(by_key.values()):
        recode[indices] = code
        level = spellings[max(indices, key=lambda index: counts[index])]
        levels.append(level.strip() if isinstance(level, str) else level)
        if len(indices) > 1:
            merged = format_truncated_list(spellings[index] for index in indices)
            message = f"In {name}, {merged} were taken as one label, {levels[-1]!r}."
            notes.append(Note("labels_merged", message))
    return EncodedLabels(recode[codes], tuple(levels), tuple(notes))


def encode_outcome(
    values: pd.Series,
    positive: Label | None,
    negative: Label | None = None,
    *,
    name: str = "the outcome",
) -> BinaryCoding:
    """Split labels into a positive and a negative class; only 0/1 and booleans have a default."""
    labels = encode_labels(name, values)
    if len(labels.levels) < 2:
        counts_text = f"only {labels.format_counts()}" if labels.levels else "no labels"
        raise InputError(f"Two classes are needed, but {name} has {counts_text}.")
    if positive is None:
        if {normalize_label(level) for level in labels.levels} != {"0", "1"}:
            raise InputError(
                f"Say which class is positive, with positive= (--positive): {name} has "
                f"{labels.format_counts()}."
            )
        positive = 1

    positive_code = _require_label_code(labels, "positive", positive, name)
    others = [code for code in range(len(labels.levels)) if code != positive_code]
    if negative is None and len(others) > 1:
        raise InputError(
            f"Two classes are needed, but {name} has {len(labels.levels):,}: "
            f"{labels.format_counts()}. Name the other class with negative= (--negative), or take "
            f"all the others with negative={REST!r}."
        )
    if negative is not None and not (negative == REST and labels.find_code(REST) is None):
        others = [_require_label_code(labels, "negative", negative, name)]
        if others == [positive_code]:
            raise InputError(f"{positive!r} cannot be both the positive and the negative class.")

    positive = labels.levels[positive_code]
    negative = labels.levels[others[0]] if len(others) == 1 else f"not {positive}"
    is_positive, missing = labels.codes == positive_code, labels.codes < 0
    is_negative = labels.codes == others[0] if len(others) == 1 else ~(is_positive | missing)
    other = ~(is_positive | is_negative | missing)
    return BinaryCoding(is_positive, missing, other, Classes(positive, negative), labels.notes)


def _require_label_code(labels: EncodedLabels, role: str, label: Label, name: str) -> int:
    code = labels.find_code(label)
    if code is None:
        raise InputError(
            f"The {role} class {label!r} does not occur in {name}, which has "
            f"{labels.format_counts()}."
        )
    return code


def is_same_label(a: object, b: object) -> bool:
    return normalize_label(a) == normalize_label(b)
