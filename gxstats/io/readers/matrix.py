"""One file as a matrix of samples by genes."""

import dataclasses
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from gxstats.core.errors import InputError, format_truncated_list
from gxstats.core.notes import Note
from gxstats.core.text import format_count
from gxstats.core.types import Floats
from gxstats.io import column_names
from gxstats.io.attributes import DeclaredScale
from gxstats.io.clinical_names import is_gene_or_clinical_name
from gxstats.io.readers import column_roles
from gxstats.io.readers.cells import is_text, normalize_cell
from gxstats.io.readers.formats import GCT_MISSING_VALUE, GENES_IN_ROWS, STRANDS, Source
from gxstats.io.readers.orientation import ExpectedIds, infer_orientation
from gxstats.io.readers.table import Table
from gxstats.io.readers.values import read_values

_SUMMARY_ROWS = frozenset(
    {"N_unmapped", "N_multimapping", "N_noFeature", "N_ambiguous"}
    | {
        prefix + name
        for prefix in ("", "__")
        for name in ("no_feature", "ambiguous", "too_low_aQual", "not_aligned")
    }
    | {"alignment_not_unique", "__alignment_not_unique"}
)
_ANNOTATION_ROW_NAMES = column_names.SAMPLE_ANNOTATION_NAMES - {
    "y",
    "run",
}  # those two are genes of the fruit fly
_FILE_SUFFIXES = re.compile(
    r"([._-](gz|bz2|xz|txt|tsv|csv|tab|sf|out|xlsx?|results|genes|quant|abundance|htseq|counts?"
    r"|ReadsPerGene))+$",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Matrix:
    """Samples by genes, before merging: gene ids may repeat, and non-detects are infinite."""

    values: pd.DataFrame
    orientation: str
    descriptions: dict[str, str]
    excluded_columns: list[str]
    excluded_rows: list[str]
    notes: list[Note]
    scale: DeclaredScale | None


def read_matrix(
    source: Source,
    *,
    orientation: str | None,
    expected_ids: ExpectedIds,
    decimal: str | None,
    strand: str,
) -> Matrix:
    table = source.table
    _check_is_matrix(source)
    kinds = (
        column_roles.ColumnKinds()
        if source.value_columns
        else column_roles.classify_columns(table, expected_ids)
    )
    id_column = (
        column_roles.find_id_column(table, kinds) if source.id_column is None else source.id_column
    )
    ids = column_roles.read_row_ids(table, id_column)

    notes = [*table.body.notes, *table.notes]
    orientation = orientation or source.orientation
    if orientation is None:
        column_ids = [name for j, name in enumerate(table.header) if j != id_column]
        orientation, new_notes = infer_orientation(
            table.name, table.header[id_column], ids, column_ids, expected_ids
        )
        notes += new_notes
    genes_in_rows = orientation == GENES_IN_ROWS

    columns = source.value_columns or column_roles.find_value_columns(
        table, kinds, id_column, expected_ids, genes_in_rows=genes_in_rows
    )
    if source.is_single_sample and len(columns) > 1:
        notes.append(_create_strand_note(strand))
        columns = [columns[STRANDS.index(strand)]]
    column_ids = (
        [derive_sample_id(table.body.path)]
        if source.is_single_sample
        else column_roles.get_column_ids(table, columns)
    )
    kept_rows = (
        _select_gene_rows(table, ids, columns, expected_ids)
        if genes_in_rows
        else _select_sample_rows(table, ids)
    )
    body = table.body.take_rows(kept_rows)
    values, new_notes, is_ct = read_values(dataclasses.replace(table, body=body), columns, decimal)
    if source.format.startswith("gct"):
        new_notes += _mask_gct_missing(table.name, values)
    frame = _build_frame(
        table.name, values, [ids[row] for row in kept_rows], column_ids, genes_in_rows
    )

    other_columns = sorted(set(range(len(table.header))) - {id_column, *columns})
    excluded_columns = [
        table.header[j] or f"column {j + 1}"
        for j in other_columns
        if table.header[j] or j in kinds.text
    ]
    excluded_rows = [ids[row] for row in sorted(set(range(len(ids))) - set(kept_rows))]
    descriptions = (
        column_roles.read_descriptions(table, kinds, other_columns, ids) if genes_in_rows else {}
    )
    notes += new_notes + _create_exclusion_notes(source, excluded_columns, excluded_rows)
    if len(frame) == 1:  # the file is probably named after its sample
        notes = [_redact_file_name(note, table.name) for note in notes]
    return Matrix(
        frame,
        orientation,
        descriptions,
        excluded_columns,
        excluded_rows,
        notes,
        "ct" if is_ct else source.scale,
    )


def derive_sample_id(path: Path) -> str:
    """The file name without quantifier suffixes, or the directory name if that is generic."""
    stem = _FILE_SUFFIXES.sub("", path.name)
    is_generic = stem.lower() in ("", "quant", "abundance", "counts", "readspergene")
    return normalize_cell(path.absolute().parent.name if is_generic else stem)


def check_unique_sample_ids(name: str, ids: list[str], hint: str = "") -> None:
    if len(set(ids)) < len(ids):
        repeated = [i for i, count in Counter(ids).items() if count > 1]
        raise InputError(
            f"{name} has the same sample id more than once: {format_truncated_list(repeated)}. "
            f"Give each sample a unique id{hint}."
        )


def _check_is_matrix(source: Source) -> None:
    table = source.table
    if source.format == "cls":
        raise InputError(f"{table.name} holds class labels and no expression values.")
    if not table.body and source.format != "geo_series_matrix":
        raise InputError(f"{table.name} has a header but no rows of values.")
    if len(table.header) < 2:
        raise InputError(
            f"{table.name} has only one column. A matrix needs ids and values, separated by "
            "tabs, commas, semicolons or spaces."
        )
    if not source.is_single_sample:
        table.check_has_header()


def _mask_gct_missing(name: str, values: Floats) -> list[Note]:
    """Replace -666 with NaN in place, unless another value is below -333."""
    is_code = values == GCT_MISSING_VALUE
    if not is_code.any() or ((values < GCT_MISSING_VALUE / 2) & ~is_code).any():
        return []
    values[is_code] = np.nan
    return [Note("read_as_missing", f"In {name}, {GCT_MISSING_VALUE} was read as missing.")]


def _select_gene_rows(
    table: Table, ids: list[str], columns: list[int], expected_ids: ExpectedIds
) -> list[int]:
    def is_gene(row: int, name: str) -> bool:
        is_annotation = name.casefold() in _ANNOTATION_ROW_NAMES and name not in expected_ids.genes
        if is_annotation and is_gene_or_clinical_name(name):
            row_cells = table.body.get_cells(row)
            return column_roles.is_continuous(row_cells[j] for j in columns if j < len(row_cells))
        return bool(name) and name not in _SUMMARY_ROWS and not is_annotation

    def is_text_row(row: int) -> bool:
        """Whether ``row`` has text for every sample, like a second header or class labels."""
        fields = table.get_fields(row)
        return len(columns) > 1 and all(is_text(normalize_cell(fields[j])) for j in columns)

    first = next((row for row in range(len(ids)) if not is_text_row(row)), len(ids))
    kept_rows = [row for row in range(first, len(ids)) if is_gene(row, ids[row])]
    if ids and not kept_rows:
        raise InputError(f"{table.name} has no genes: its rows are {format_truncated_list(ids)}.")
    return kept_rows


def _select_sample_rows(table: Table, ids: list[str]) -> list[int]:
    if "" in ids:
        raise InputError(
            f"The sample in {table.body.format_location(ids.index(''))} has no id. Add one."
        )
    return list(range(len(ids)))


def _build_frame(
    name: str, values: Floats, row_ids: list[str], column_ids: list[str], genes_in_rows: bool
) -> pd.DataFrame:
    samples, genes = (column_ids, row_ids) if genes_in_rows else (row_ids, column_ids)
    check_unique_sample_ids(name, samples)
    return pd.DataFrame(
        values.T if genes_in_rows else values,
        pd.Index(samples, dtype=str, name="sample"),
        pd.Index(genes, dtype=str, name="gene"),
        copy=False,
    )


def _create_strand_note(strand: str) -> Note:
    message = (
        f"Of STAR's three counts for each gene, the {strand} one was read. "
        "Choose another with strand= (--strand)."
    )
    return Note("strand", message)


def _create_exclusion_notes(source: Source, columns: list[str], rows: list[str]) -> list[Note]:
    """Notes on excluded rows and columns, unless the format itself defines it as annotation."""
    if source.orientation:
        standard_names = {*column_names.GENE_ANNOTATION_NAMES, "samples"}
        columns = (
            []
            if source.value_columns
            else [c for c in columns if column_names.normalize_column_name(c) not in standard_names]
        )
    rows = [name for name in rows if name not in _SUMMARY_ROWS]
    notes = []
    for axis, names, reason in (
        ("column", columns, "of annotation"),
        ("row", rows, "with no gene's values"),
    ):
        statement = f"In {source.table.name}, set aside {format_count(len(names), axis)} {reason}"
        # Any other name could be a sample id.
        has_only_known_names = all(
            key in column_names.GENE_ANNOTATION_NAMES | column_names.SAMPLE_ANNOTATION_NAMES
            for key in map(column_names.normalize_column_name, names)
        )
        redacted = None if has_only_known_names else f"{statement}."
        if names:
            notes.append(
                Note(
                    f"{axis}s_set_aside", f"{statement}: {format_truncated_list(names)}.", redacted
                )
            )
    return notes


def _redact_file_name(note: Note, name: str) -> Note:
    redacted = note.redact().message.replace(name, "a sample's file")
    return Note(note.code, note.message, redacted) if name in note.message else note
