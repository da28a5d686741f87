"""A summary of how a file is parsed, before any analysis."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from gxstats.core import checks, text
from gxstats.core.errors import format_truncated_list
from gxstats.core.labels import encode_labels
from gxstats.core.result import Estimate, Result
from gxstats.core.scale import SampleRanges
from gxstats.io import column_names
from gxstats.io.attributes import get_notes
from gxstats.io.paths import PathLike
from gxstats.io.readers import cells
from gxstats.io.readers.duplicate_genes import choose_merge_method, create_gene_id_notes
from gxstats.io.readers.expression import list_expression_files, read_matrices
from gxstats.io.readers.formats import FORMAT_TITLES, Source, open_source
from gxstats.io.readers.matrix import Matrix
from gxstats.io.readers.orientation import ExpectedIds
from gxstats.io.readers.samples import build_sample_table

_SCALE_LABELS = {
    "counts": "counts (whole numbers, none negative)",
    "intensities with negatives": "not logged, with negative values",
    "intensities": "not logged",
    "ct": "Ct values",
    "logged": "logged",
}
_MAX_DESCRIBED_COLUMNS = 60


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Inspection(Result):
    """What was read from a file. The terms are counts: ``samples``, ``missing_values`` and so on.

    Attributes
    ----------
    kind
        ``"expression"`` or ``"samples"``: how the file was read.
    format
        A short name for the format, such as ``"gct_1.2"``.
    orientation, scale
        Those of a matrix; None for a sample table.
    columns_set_aside, rows_set_aside
        The columns and rows of a matrix that were excluded as annotation.
    sample_columns
        A summary of each column of sample annotation, by name.
    """

    kind: str
    format: str
    orientation: str | None = None
    scale: str | None = None
    columns_set_aside: tuple[str, ...] = ()
    rows_set_aside: tuple[str, ...] = ()
    sample_columns: Mapping[str, str] = field(default_factory=dict)

    def display(self, digits: int = 4, most: int | None = None) -> pd.DataFrame:
        return super().display(digits, most).rename(columns={"estimate": "count"})


def inspect(
    path: PathLike,
    *,
    kind: str | None = None,
    id: str | None = None,
    orientation: str | None = None,
    sheet: str | int | None = None,
    decimal: str | None = None,
    strand: str = "unstranded",
    last_cycle: float | None = None,
) -> Inspection:
    r"""Summarize a file: format, size, scale, missing values, and excluded rows and columns.

    Parameters
    ----------
    path
        A file, or a directory with a file for each sample.
    kind
        ``"expression"`` or ``"samples"``. By default the format and the column names decide.
    id, orientation, sheet, decimal, strand, last_cycle
        As in :func:`read_samples` and :func:`read_expression`.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import gxstats as gx
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     file = pathlib.Path(directory, "expression.csv")
    ...     _ = file.write_text("gene,description,S1,S2\nTP53,tumour protein,7.1,\n")
    ...     result = gx.inspect(file)
    >>> result.scale, result["missing_values"].estimate, result.columns_set_aside
    ('logged', 1, ('description',))
    """
    first_path, *other_paths = list_expression_files(path)
    source = open_source(first_path, sheet)
    if kind is None:
        is_matrix = other_paths or orientation or (id is None and _is_matrix(source))
        kind = "expression" if is_matrix else "samples"
    format_line = f"format: {FORMAT_TITLES[source.format]}; {source.table.body.description}"
    if checks.check_choice("kind", kind, ("expression", "samples")) == "samples":
        table = build_sample_table(source, id=id, decimal=decimal)
        return _inspect_sample_table(f"Sample table {first_path.name}", format_line, source, table)

    sources = itertools.chain([source], (open_source(file, sheet) for file in other_paths))
    matrix = read_matrices(
        sources,
        orientation=orientation,
        expected_ids=ExpectedIds(),
        decimal=decimal,
        strand=strand,
        last_cycle=last_cycle,
    )
    if other_paths:
        format_line += f"; {len(other_paths) + 1:,} files"
    return _inspect_matrix(
        f"Expression matrix {(first_path.parent if other_paths else first_path).name}",
        format_line,
        source,
        matrix,
    )


def _is_matrix(source: Source) -> bool:
    if source.orientation:
        return True
    table = source.table
    if source.format in ("cls", "cbioportal_clinical") or not (table.body and table.header):
        return False
    keys = [column_names.normalize_column_name(name) for name in table.header]
    if (
        any(key in column_names.GENE_ID_NAMES for key in keys)
        or column_names.count_gene_ids(table.header) > 5
    ):
        return True
    if any(key in column_names.SAMPLE_ANNOTATION_NAMES for key in keys[1:]):
        return False
    values = [
        c
        for c, key in zip(table.body.get_cells(0), keys, strict=False)
        if key not in column_names.GENE_ANNOTATION_NAMES
    ]
    is_score_table = keys[
        0
    ] in column_names.SAMPLE_ANNOTATION_NAMES and not column_names.is_id_name(table.header[0])
    return len(keys) > 1 and not is_score_table and not any(map(cells.is_text, values[1:]))


def _inspect_matrix(title: str, format_line: str, source: Source, matrix: Matrix) -> Inspection:
    values, genes = matrix.values.to_numpy(), matrix.values.columns
    missing = np.isnan(values)
    scale = None if missing.all() else SampleRanges(values, matrix.scale).infer_scale()
    details = [
        f"{format_line}; {matrix.orientation.replace('_', ' ')}",
        f"samples: {format_truncated_list(matrix.values.index, 3)}",
        f"genes: {format_truncated_list(genes, 3) or 'none'}",
    ]
    if scale:
        value_range = f"{np.nanmin(values):.6g} to {np.nanmax(values):.6g}"
        details.append(f"scale: {_SCALE_LABELS[scale]}; values from {value_range}")
    for axis, excluded in (("columns", matrix.excluded_columns), ("rows", matrix.excluded_rows)):
        if excluded:
            details.append(f"{axis} set aside: {format_truncated_list(excluded, 12)}")
    merge_method = choose_merge_method(matrix.values, matrix.scale)
    column_summaries = {}
    if len(source.sample_columns) > 1:
        column_summaries = _summarize_columns(build_sample_table(source, id=None, decimal=None))
        details += _format_column_summaries("sample annotation", column_summaries)
    return Inspection(
        title=title,
        details=tuple(details),
        estimates=_create_count_estimates(
            samples=len(values),
            genes=len(genes),
            missing_values=missing.sum(),
            infinite_values=np.isinf(values).sum(),
            samples_without_values=missing.all(axis=1).sum(),
            repeated_gene_ids=genes.duplicated().sum(),
            gene_descriptions=len(matrix.descriptions),
        ),
        notes=(*matrix.notes, *create_gene_id_notes(genes, merge_method)),
        kind="expression",
        format=source.format,
        orientation=matrix.orientation,
        scale=scale,
        columns_set_aside=tuple(matrix.excluded_columns),
        rows_set_aside=tuple(matrix.excluded_rows),
        sample_columns=column_summaries,
    )


def _inspect_sample_table(
    title: str, format_line: str, source: Source, table: pd.DataFrame
) -> Inspection:
    ids = "none, so the rows are numbered"
    if table.index.name is not None:
        ids = f"column {table.index.name!r} ({format_truncated_list(table.index, 3)})"
    column_summaries = _summarize_columns(table)
    return Inspection(
        title=title,
        details=(
            format_line,
            f"sample ids: {ids}",
            *_format_column_summaries("columns", column_summaries),
        ),
        estimates=_create_count_estimates(
            samples=len(table), columns=table.shape[1], missing_values=table.isna().to_numpy().sum()
        ),
        notes=get_notes(table),
        kind="samples",
        format=source.format,
        sample_columns=column_summaries,
    )


def _create_count_estimates(**counts: Any) -> list[Estimate]:
    return [Estimate(term, int(count)) for term, count in counts.items()]


def _summarize_columns(table: pd.DataFrame) -> dict[str, str]:
    return {str(name): _summarize_column(column) for name, column in table.items()}


def _summarize_column(column: pd.Series) -> str:
    present = column.dropna()
    missing = f"; {len(column) - len(present):,} missing" if len(present) < len(column) else ""
    counts = present.value_counts(sort=False)
    if present.empty:
        return "empty"
    if column.dtype.kind in "if" and len(counts) > 2:
        return f"numbers from {present.min():.6g} to {present.max():.6g}{missing}"
    if len(counts) <= 6:
        return encode_labels("", column).format_counts() + missing
    texts = [value for value in counts.index if not cells.is_number(value)]
    if 0 < 2 * len(texts) < len(counts):
        return f"text, because of {format_truncated_list(texts, 3)} among numbers{missing}"
    return (
        f"text, {len(counts):,} different values ({format_truncated_list(counts.index[:3])}, "
        f"...){missing}"
    )


def _format_column_summaries(heading: str, column_summaries: Mapping[str, str]) -> list[str]:
    lines = [f"- {name}: {summary}" for name, summary in column_summaries.items()]
    if (omitted_count := len(lines) - _MAX_DESCRIBED_COLUMNS) > 0:
        lines[_MAX_DESCRIBED_COLUMNS:] = [
            f"... and {text.format_count(omitted_count, 'more column')}"
        ]
    return [f"{heading}:", *lines] if lines else []
