"""The argument ``patient``, and the grouping of a cohort's samples that follows from it."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gxstats.core.alignment import LabelledSamples
from gxstats.core.errors import InputError
from gxstats.core.labels import encode_labels
from gxstats.core.notes import Note
from gxstats.core.patients import find_patient_ids, infer_patients
from gxstats.core.survival_outcome import SurvivalSamples
from gxstats.core.types import Ints, Values
from gxstats.models.fingerprints import select_patient_ids


@dataclass(frozen=True)
class PatientGrouping:
    """Each sample's patient code (None if samples are independent), and the ids to record."""

    codes: Ints | None
    recorded_ids: Iterable[object]
    notes: tuple[Note, ...]


@dataclass(frozen=True)
class ExactPatients:
    """As ``patient``: use these ids as they are, and link no further samples by profile."""

    values: Values


def choose_patient_argument(column: pd.Series | None, no_patient: bool) -> Values:
    """The value of ``patient`` for the options ``--patient`` and ``--no-patient``."""
    if not no_patient:
        return column
    return False if column is None else ExactPatients(column)


def get_declared_patients(patient: Values) -> Values:
    """The patient ids in the argument ``patient``; None if it has none."""
    if patient is True:
        raise InputError("patient must be each sample's patient, None to infer it, or False.")
    if isinstance(patient, ExactPatients):
        return patient.values
    return None if patient is False else patient


def group_by_patient(
    samples: LabelledSamples | SurvivalSamples, patient: Values, tables: list[pd.DataFrame | None]
) -> PatientGrouping:
    """Combine declared and inferred patients. ``tables`` are searched for patient columns."""
    declared, aligned_ids = get_declared_patients(patient), samples.columns.get("patient")
    recorded_ids = select_patient_ids(declared, aligned_ids)
    codes = None
    notes: tuple[Note, ...] = ()
    if patient is not False and not isinstance(patient, ExactPatients):
        table = _join_tables(tables, samples.ids)
        inferred, notes = infer_patients(
            table,
            samples.ids,
            samples.columns["X"],
            patient=aligned_ids,
            classes=samples.outcome.get_strata(),
        )
        if inferred is not None:
            codes = pd.factorize(inferred)[0]
        if declared is None and (table_ids := find_patient_ids(table, samples.ids)) is not None:
            recorded_ids = table_ids
    if aligned_ids is not None:
        labels = encode_labels("patient", aligned_ids)
        notes += tuple(_redact_merged_ids(note) for note in labels.notes)
        if codes is None:
            codes = _assign_unique_codes_to_blanks(labels.codes)
    return PatientGrouping(codes, recorded_ids, notes)


def _join_tables(tables: list[pd.DataFrame | None], ids: pd.Index) -> pd.DataFrame | None:
    """The tables side by side, for ``ids``. Of columns with one name, the first is kept."""
    nonempty = [table for table in tables if table is not None and table.shape[1]]
    # With repeated row numbers, as pd.concat leaves them, only an equal index can be matched.
    aligned = [
        table if table.index.equals(ids) else table.reindex(ids).rename_axis(table.index.name)
        for table in nonempty
        if table.index.equals(ids) or table.index.is_unique
    ]
    if not aligned:
        return None
    joined = pd.concat([table.reset_index(drop=True) for table in aligned], axis=1)
    return joined.loc[:, ~joined.columns.duplicated()].set_axis(aligned[0].index)


def _redact_merged_ids(note: Note) -> Note:
    redacted = "Patient ids that differ only in letter case or outer spaces were taken as one."
    return Note(note.code, note.message, redacted)


def _assign_unique_codes_to_blanks(codes: Ints) -> Ints:
    """A blank id links a sample to no other."""
    is_blank = codes < 0
    return np.where(is_blank, int(codes.max()) + np.cumsum(is_blank), codes).astype(np.intp)
