"""Labels of three or more classes: alignment, encoding, and the rejection of invalid labels."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from gxstats.core.alignment import AlignedSamples, LabelledSamples, align_samples
from gxstats.core.columns import as_column, to_python_scalar
from gxstats.core.errors import InputError, format_truncated_list
from gxstats.core.labels import Classes, encode_labels, normalize_label
from gxstats.core.notes import Note
from gxstats.core.survival_outcome import SurvivalOutcome
from gxstats.core.text import format_count
from gxstats.core.types import Ints, Label, Values

_MIN_UNCONFIRMED_CLASS_SIZE = 3
_MIN_MISSPELLING_LENGTH = 4
_PLACEHOLDER_PATTERN = re.compile(  # matches a label without its punctuation
    r"na|nan|nd|null|unk|unknown|missing|no(data|call)|invalid|pending|tbd|equivocal|inconclusive"
    r"|not(known|available|applicable|reported|done|evaluable|assessed|determined)"
    r"|indeterminate|un(determined|certain|clear|classified|assigned)|[?.]+"
)
_MISSING_VALUE_CODES = frozenset({"-", "-1", "-9", "-99", "-999", "9", "99", "999"})


@dataclass(frozen=True)
class MulticlassSamples(AlignedSamples):
    """Aligned samples. ``codes`` index ``classes``, whose order is the user's if ``is_ordered``."""

    codes: Ints
    classes: tuple[Label, ...]
    is_ordered: bool = False
    label_notes: tuple[Note, ...] = ()

    @property
    def notes(self) -> tuple[Note, ...]:
        return (*self.label_notes, *super().notes)

    @property
    def class_sizes(self) -> Ints:
        return np.bincount(self.codes, minlength=len(self.classes))

    def add_notes(self, notes: tuple[Note, ...]) -> MulticlassSamples:
        return replace(self, label_notes=(*self.label_notes, *notes))

    def describe(self) -> str:
        sizes = zip(self.classes, self.class_sizes, strict=True)
        return "classes: " + ", ".join(f"{label} (n = {size:,})" for label, size in sizes)

    def to_one_vs_rest(self, code: int) -> LabelledSamples:
        classes = Classes(self.classes[code], f"not {self.classes[code]}")
        return LabelledSamples(
            self.ids, self.has_ids, self.columns, self.left_out, self.codes == code, classes, ()
        )


def is_multiclass(
    truth: Values, positive: Label | None, negative: Label | None, **multiclass_options: object
) -> bool:
    """Whether ``truth`` has several classes, or one of ``multiclass_options`` declares that."""
    provided = [name for name, value in multiclass_options.items() if value is not None]
    if truth is None or isinstance(truth, SurvivalOutcome) or (positive, negative) != (None, None):
        if provided:
            raise InputError(
                f"{provided[0]}= applies to labels of three or more classes, without positive= "
                "or negative=."
            )
        return False
    if provided:
        return True
    column = as_column("outcome", truth)
    if column.dtype.kind in "biu" and column.count() and int(column.max()) - int(column.min()) < 2:
        return False  # avoids hashing millions of 0/1 labels
    return len(encode_labels("outcome", column).levels) > 2


def reject_binary_options(**is_provided: bool) -> None:
    """Raise for an argument that an analysis of several classes would ignore."""
    if names := [name for name, provided in is_provided.items() if provided]:
        raise InputError(
            f"The value of {names[0]}= needs two classes, but the outcome has more. Leave "
            "it out, or choose two classes with positive= and negative=."
        )


def get_ordered_categories(values: Values) -> list[Label] | None:
    dtype = getattr(values, "dtype", None)
    is_ordered = isinstance(dtype, pd.CategoricalDtype) and dtype.ordered
    return dtype.categories.tolist() if is_ordered else None  # type: ignore[union-attr]


def align_with_classes(
    truth: Values,
    inputs: Mapping[str, Values],
    levels: Sequence[Label] | None,
    *,
    tables: Collection[str] = (),
    may_be_missing: Collection[str] = (),
) -> MulticlassSamples:
    """:func:`align_with_outcome` for several classes. Follow it with `check_class_labels`."""
    samples = align_samples(
        {name: inputs[name] for name in tables} | {"outcome": truth} | dict(inputs), tables=tables
    )
    labels = encode_labels("the outcome", samples.columns["outcome"])
    if levels is not None and (np.ndim(levels) != 1 or pd.isna(np.array(levels, object)).any()):
        raise InputError(f"levels= must be a list of class labels, not {levels!r}.")
    order = get_ordered_categories(truth) if levels is None else map(to_python_scalar, levels)
    classes = tuple(sorted(labels.levels, key=_get_sort_key) if order is None else order)
    keys = {normalize_label(label) for label in classes}
    if len(keys) < max(len(classes), 3):
        raise InputError(
            "Three or more distinct classes are needed, but they are "
            f"{format_truncated_list(classes)}. For two classes, give positive= instead."
        )
    samples = samples.exclude_rows(labels.codes < 0, "with no outcome")
    exempt = {"outcome", *tables, *may_be_missing}
    samples = samples.exclude_incomplete([name for name in samples.columns if name not in exempt])
    codes, _ = encode_as_classes(
        "the outcome",
        samples.columns["outcome"],
        classes,
        "Correct it, leave it empty if the class is unknown, or add it to levels=.",
    )
    if len(np.unique(codes)) < 2:
        reasons = " ".join(note.message for note in samples.notes)
        raise InputError(f"Samples of at least two classes are needed. {reasons}".strip())
    return MulticlassSamples(
        **vars(samples),
        codes=codes,
        classes=classes,
        is_ordered=order is not None,
        label_notes=labels.notes,
    )


def encode_as_classes(
    name: str, values: pd.Series, classes: Sequence[Label], advice: str
) -> tuple[Ints, tuple[Note, ...]]:
    """Return each value's index in ``classes``, or -1 if it is missing. Other labels raise."""
    labels = encode_labels(name, values)
    indices = {normalize_label(label): index for index, label in enumerate(classes)}
    if unknown := [v for v in labels.levels if normalize_label(v) not in indices]:
        raise InputError(
            f"In {name}, {format_truncated_list(unknown)} is not one of the classes "
            f"({format_truncated_list(classes, 12)}). {advice}"
        )
    level_codes = [indices[normalize_label(level)] for level in labels.levels]
    return np.array([*level_codes, -1], dtype=np.intp)[labels.codes], labels.notes


def check_class_labels(samples: MulticlassSamples, confirmed_codes: Collection[int] = ()) -> None:
    """Raise if a class that ``levels=`` did not declare looks like a typo or a missing value.

    ``confirmed_codes`` are the classes that a second input, such as the calls, also names.
    """
    keys, sizes = [normalize_label(label) for label in samples.classes], samples.class_sizes
    for code in np.argsort(sizes, kind="stable")[np.count_nonzero(sizes == 0) :]:
        key, is_confirmed = keys[code], samples.is_ordered or code in confirmed_codes
        if _PLACEHOLDER_PATTERN.fullmatch("".join(filter(str.isalnum, key)) or key):
            reason = "looks like a missing value"
        elif is_confirmed:
            continue
        elif len(keys) == 3 and key in _MISSING_VALUE_CODES:
            reason = "looks like a code for a missing value"
        elif sizes[code] < _MIN_UNCONFIRMED_CLASS_SIZE:
            reason = "is too rare to be taken for a class"
        elif similar := [i for i, other in enumerate(keys) if _is_misspelling(key, other)]:
            reason = f"looks like a misspelling of {samples.classes[similar[0]]!r}"
        else:
            continue
        raise InputError(
            f"The outcome has {len(keys):,} labels, and {samples.classes[code]!r} "
            f"({format_count(int(sizes[code]), 'sample')}) {reason}. Correct it, leave it empty "
            "if the class is unknown, or choose two classes with positive= and negative=. If it "
            "is a class, list all the classes in levels=."
        )


def _is_misspelling(first: str, second: str) -> bool:
    """Whether one inner character was inserted, or two were swapped, or a separator differs.

    Substitutions and suffixes do not count: they distinguish LumA from LumB, and II from III.
    """
    short, long = sorted((first, second), key=len)
    if short == long or len(short) < _MIN_MISSPELLING_LENGTH or long.startswith(short):
        return False
    if first.replace("_", " ").replace("-", " ") == second.replace("_", " ").replace("-", " "):
        return True
    return any(
        short in (long[:i] + long[i + 1 :], long[:i] + long[i + 1] + long[i] + long[i + 2 :])
        for i in range(1, len(long) - 1)
        if not long[i].isdigit()
    )


def _get_sort_key(label: Label) -> tuple[float, str]:
    return (label if isinstance(label, int | float) else np.inf), normalize_label(label)
