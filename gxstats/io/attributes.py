"""Metadata from a reader, stored in ``DataFrame.attrs``."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, Self

import pandas as pd

from gxstats.core.notes import Note, deduplicate_notes

#: The scale that a file format declares. "counts" includes estimated, fractional counts.
type DeclaredScale = Literal["counts", "unlogged", "logged", "ct"]


class _SharedOnCopy:
    """Skips the deep copy of ``attrs`` in every pandas operation: the values never change."""

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


class _Notes(_SharedOnCopy, tuple[Note, ...]):
    pass


class _Descriptions(_SharedOnCopy, dict[str, str]):
    pass


class _RowCounts(_SharedOnCopy, dict[str, int]):
    pass


class _PatientColumns(_SharedOnCopy, dict[str, dict[str, object]]):
    pass


def attach_metadata(
    table: pd.DataFrame,
    notes: Iterable[Note] = (),
    descriptions: Mapping[str, str] | None = None,
    *,
    scale: DeclaredScale | None = None,
    merged_genes: Mapping[str, int] | None = None,
) -> pd.DataFrame:
    """Store the non-empty metadata in ``table.attrs``, and return ``table``."""
    if notes := _Notes(notes):
        table.attrs["notes"] = notes
    if descriptions:
        table.attrs["descriptions"] = _Descriptions(descriptions)
    if scale:
        table.attrs["scale"] = scale
    if merged_genes:
        table.attrs["merged_genes"] = _RowCounts(merged_genes)
    return table


def attach_patient_columns(table: pd.DataFrame, columns: pd.DataFrame) -> None:
    """Store ``columns`` in ``attrs``, which every column taken from ``table`` inherits."""
    if columns.shape[1]:
        table.attrs["patient_columns"] = _PatientColumns(columns.to_dict())


def get_patient_columns(values: object) -> pd.DataFrame | None:
    """The patient columns, by sample id, of the file that a table or column was read from."""
    columns = getattr(values, "attrs", {}).get("patient_columns")
    return pd.DataFrame(dict(columns)) if columns else None


def get_notes(*tables: object) -> tuple[Note, ...]:
    """The reader's notes in the ``attrs`` of ``tables``. Objects without ``attrs`` have none."""
    note_lists = (getattr(table, "attrs", {}).get("notes", ()) for table in tables)
    return deduplicate_notes(
        note for notes in note_lists for note in notes if isinstance(note, Note)
    )


def get_gene_descriptions(table: object) -> Mapping[str, str]:
    """The description of each gene in the source file, by gene id."""
    return getattr(table, "attrs", {}).get("descriptions", {})


def get_declared_scale(table: object) -> DeclaredScale | None:
    """The scale that the reader recorded in ``attrs["scale"]``; None if the format has none."""
    return getattr(table, "attrs", {}).get("scale")


def get_merged_genes(table: object) -> Mapping[str, int]:
    """The number of rows in the file, for each gene id whose rows the reader merged."""
    return getattr(table, "attrs", {}).get("merged_genes", {})
