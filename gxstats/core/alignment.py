"""Samples matched across inputs: by id for pandas objects, by position for the rest."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from gxstats.core.columns import as_column, as_numbers, as_table, fill_non_detects
from gxstats.core.errors import InputError, format_truncated_list
from gxstats.core.labels import Classes, encode_outcome
from gxstats.core.notes import Note, deduplicate_notes
from gxstats.core.outcomes import BinaryOutcome
from gxstats.core.text import format_count
from gxstats.core.types import Bools, Floats, Label, Values


@dataclass(frozen=True)
class Exclusion:
    """Samples that an analysis could not use, for one reason."""

    reason: str
    count: int
    examples: str

    def create_note(self) -> Note:
        statement = f"Left out {format_count(self.count, 'sample')} {self.reason}"
        return Note("samples_left_out", f"{statement} ({self.examples}).", f"{statement}.")


@dataclass(frozen=True)
class AlignedSamples:
    """Inputs whose rows are the same samples in the same order.

    ``columns`` holds a Series or a DataFrame for each input that was given. Without ``has_ids``,
    ``ids`` are positions in the input.
    """

    ids: pd.Index
    has_ids: bool
    columns: Mapping[str, Any]
    left_out: tuple[Exclusion, ...]

    @property
    def notes(self) -> tuple[Note, ...]:
        return tuple(group.create_note() for group in self.left_out)

    def get_numbers(self, name: str) -> Floats:
        return as_numbers(name, self.columns[name])

    def fill_non_detects(self, names: Collection[str]) -> tuple[Self, tuple[Note, ...]]:
        """Replace each non-detect in the Ct columns ``names`` with the last cycle."""
        filled = {name: fill_non_detects(name, self.columns[name]) for name in names}
        columns = {**self.columns, **{name: column for name, (column, _) in filled.items()}}
        return replace(self, columns=columns), deduplicate_notes(
            *(notes for _, notes in filled.values())
        )

    def exclude_rows(self, is_excluded: Bools, reason: str) -> AlignedSamples:
        if not is_excluded.any():
            return self
        columns = {name: values[~is_excluded] for name, values in self.columns.items()}
        exclusions = (
            *self.left_out,
            _create_exclusion(reason, self.ids[is_excluded], self.has_ids),
        )
        return AlignedSamples(self.ids[~is_excluded], self.has_ids, columns, exclusions)

    def exclude_incomplete(self, names: Collection[str]) -> AlignedSamples:
        """Exclude the samples that have a missing value in any of the columns ``names``."""
        samples = self
        for name in names:
            is_missing = samples.columns[name].isna().to_numpy()
            samples = samples.exclude_rows(is_missing, f"with no value for {name}")
        return samples


@dataclass(frozen=True)
class LabelledSamples(AlignedSamples):
    """Aligned samples of two classes."""

    is_positive: Bools
    classes: Classes
    label_notes: tuple[Note, ...]

    @property
    def notes(self) -> tuple[Note, ...]:
        return (*self.label_notes, *super().notes)

    def add_notes(self, notes: tuple[Note, ...]) -> LabelledSamples:
        return replace(self, label_notes=(*self.label_notes, *notes))

    @property
    def outcome(self) -> BinaryOutcome:
        return BinaryOutcome(self.is_positive, self.classes)

    @property
    def n_positive(self) -> int:
        return int(np.count_nonzero(self.is_positive))

    @property
    def n_negative(self) -> int:
        return len(self.is_positive) - self.n_positive

    def describe(self) -> str:
        return self.outcome.describe()


def align_samples(inputs: Mapping[str, Values], *, tables: Collection[str] = ()) -> AlignedSamples:
    """Match the inputs that are not None. Those named in ``tables`` have samples in rows.

    Samples keep the order of the first input that has ids.
    """
    provided = {name: values for name, values in inputs.items() if values is not None}
    columns = {
        name: as_table(name, values) if name in tables else as_column(name, values)
        for name, values in provided.items()
    }
    indexes = {
        name: values.index
        for name, values in provided.items()
        if isinstance(values, pd.Series | pd.DataFrame)
    }
    first_name = next(iter(indexes or columns))
    ids = columns[first_name].index
    have_equal_indexes = all(index.equals(ids) for index in indexes.values())
    for name, index in indexes.items():
        # Columns of one table may share repeated row numbers, as pd.concat leaves them.
        if not (have_equal_indexes and index.dtype.kind in "iu"):
            _reject_duplicate_ids(name, index)

    if have_equal_indexes:
        for name, values in columns.items():
            if len(values) != len(ids):
                raise InputError(
                    f"{first_name} has {format_count(len(ids), 'sample')} but {name} has "
                    f"{len(values):,}. Inputs without ids are matched by position, so they must "
                    "be equally long." + (" A matrix needs its samples in rows." if tables else "")
                )
        columns = {n: v if n in indexes else v.set_axis(ids) for n, v in columns.items()}
        return AlignedSamples(ids, bool(indexes), columns, ())

    if inputs_without_ids := [name for name in columns if name not in indexes]:
        raise InputError(
            f"{inputs_without_ids[0]} has no sample ids, and the other inputs list different "
            "samples or list them in different orders. Pass it as a Series indexed by sample."
        )
    return _match_ids(columns, first_name)


def align_with_outcome(
    truth: Values,
    inputs: Mapping[str, Values],
    *,
    positive: Label | None,
    negative: Label | None = None,
    tables: Collection[str] = (),
    may_be_missing: Collection[str] = (),
    may_lack_ids: Collection[str] = (),
) -> LabelledSamples:
    """Align an outcome with other inputs, encode its classes and drop incomplete samples.

    A sample is excluded if it lacks its outcome, or a value in any column that is not listed in
    ``tables`` or ``may_be_missing``. The outcome is the column ``"outcome"`` of the result.
    In a column of ``may_lack_ids``, an absent sample id counts as a missing value.
    """
    if truth is None:
        raise InputError("The outcome is missing: give the class of each sample.")
    inputs = {
        n: left_join_column(truth, n, v) if n in may_lack_ids else v for n, v in inputs.items()
    }
    # A matrix goes first, so that the order of a table of labels cannot change the folds.
    ordered = {name: inputs[name] for name in tables} | {"outcome": truth} | dict(inputs)
    samples = align_samples(ordered, tables=tables)
    outcome = encode_outcome(samples.columns["outcome"], positive, negative)

    is_positive = pd.Series(outcome.is_positive, index=samples.ids, copy=False)
    samples = AlignedSamples(
        samples.ids, samples.has_ids, {**samples.columns, "outcome": is_positive}, samples.left_out
    )
    samples = samples.exclude_rows(outcome.is_missing, "with no outcome")
    samples = samples.exclude_rows(outcome.is_other_class[~outcome.is_missing], "of other classes")
    exempt = {"outcome", *tables, *may_be_missing}
    samples = samples.exclude_incomplete([name for name in samples.columns if name not in exempt])
    return label_samples(samples, outcome.classes, outcome.notes)


def label_samples(
    samples: AlignedSamples, classes: Classes, notes: tuple[Note, ...] = ()
) -> LabelledSamples:
    """Attach ``classes`` to samples whose ``"outcome"`` column is Boolean. Both must occur."""
    result = LabelledSamples(
        **vars(samples),
        is_positive=samples.columns["outcome"].to_numpy(),
        classes=classes,
        label_notes=notes,
    )
    if not (result.n_positive and result.n_negative):
        empty_class = classes.negative if result.n_positive else classes.positive
        reasons = " ".join(note.message for note in samples.notes)
        raise InputError(
            f"Two classes are needed, but no sample of {empty_class!r} is left. {reasons}"
        )
    return result


def left_join_column(truth: Values, name: str, values: Values) -> Values:
    """``values`` with a row for each id of ``truth``, if both have ids."""
    has_ids = isinstance(truth, pd.Series) and isinstance(values, pd.Series)
    if not has_ids or values.index.equals(truth.index):
        return values
    _reject_duplicate_ids("outcome", truth.index)
    _reject_duplicate_ids(name, values.index)
    matched = _match_ids({"outcome": truth, name: values}, "outcome")
    return matched.columns[name].reindex(truth.index)


def _match_ids(columns: dict[str, Any], first_name: str) -> AlignedSamples:
    ids = all_ids = columns[first_name].index
    for name, values in columns.items():
        common_ids = ids[ids.isin(values.index)]
        if common_ids.empty:
            raise InputError(
                f"{first_name} and {name} have no sample id in common: {first_name} has "
                f"{format_truncated_list(ids, 3)}; {name} has "
                f"{format_truncated_list(values.index, 3)}. "
                f"{_diagnose_id_mismatch(columns[first_name], values)}"
            )
        ids, all_ids = common_ids, all_ids.union(values.index, sort=False)

    exclusions, unmatched_ids = [], all_ids.difference(ids, sort=False)
    for name, values in columns.items():
        is_absent = ~unmatched_ids.isin(values.index)
        if is_absent.any():
            exclusions.append(
                _create_exclusion(f"not found in {name}", unmatched_ids[is_absent], has_ids=True)
            )
        unmatched_ids = unmatched_ids[~is_absent]
    matched = {n: v if v.index.equals(ids) else v.loc[ids] for n, v in columns.items()}
    return AlignedSamples(ids, True, matched, tuple(exclusions))


def _diagnose_id_mismatch(a: Any, b: Any) -> str:
    def normalize_ids(index: pd.Index) -> set[str]:
        return {re.sub(r"^x(?=\d)|[\W_]", "", str(i).casefold()).lstrip("0") for i in index}

    for table, other in ((a, b), (b, a)):
        if isinstance(table, pd.DataFrame) and table.columns.isin(other.index).any():
            return "The ids are in the matrix's columns: transpose it, so that samples are rows."
    if isinstance(a.index, pd.RangeIndex) or isinstance(b.index, pd.RangeIndex):
        return "One of them has row numbers only: index it by sample id."
    if normalize_ids(a.index) & normalize_ids(b.index):
        return (
            "They differ only in punctuation, letter case, type or a leading X or 0, as when R's "
            "read.csv or a spreadsheet rewrites names. Spell the ids alike in both."
        )
    return "Check that both use the same kind of id, from the right column."


def _reject_duplicate_ids(name: str, index: pd.Index) -> None:
    if index.has_duplicates:
        raise InputError(
            f"{name} has the same sample id more than once: "
            f"{format_truncated_list(index[index.duplicated()].unique())}. Give each sample an id "
            "of its own; samples from one person are linked with patient= (--patient)."
        )


def _create_exclusion(reason: str, ids: pd.Index, has_ids: bool) -> Exclusion:
    examples = format_truncated_list(ids[:3]) + (", ..." if len(ids) > 3 else "")
    return Exclusion(reason, len(ids), examples if has_ids else f"position {examples}")
