"""Reading an expression matrix."""

import dataclasses
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from gxstats.core import checks
from gxstats.core.errors import InputError, format_truncated_list
from gxstats.core.non_detects import infer_last_cycle
from gxstats.core.notes import Note, deduplicate_notes
from gxstats.core.text import format_count
from gxstats.io import limits
from gxstats.io.attributes import attach_metadata
from gxstats.io.paths import PathLike, as_path, list_files
from gxstats.io.readers.duplicate_genes import (
    MERGE_METHODS,
    choose_merge_method,
    create_gene_id_notes,
    merge_duplicate_genes,
)
from gxstats.io.readers.formats import GENES_IN_ROWS, SAMPLES_IN_ROWS, STRANDS, Source, open_source
from gxstats.io.readers.matrix import Matrix, check_unique_sample_ids, derive_sample_id, read_matrix
from gxstats.io.readers.orientation import ExpectedIds


def read_expression(
    path: PathLike | Sequence[PathLike],
    *,
    duplicates: str | None = None,
    orientation: str | None = None,
    samples: Iterable[object] | None = None,
    genes: Iterable[object] | None = None,
    sheet: str | int | None = None,
    decimal: str | None = None,
    strand: str = "unstranded",
    last_cycle: float | None = None,
) -> pd.DataFrame:
    r"""Read an expression matrix, with samples in rows and genes in columns.

    The format is recognised from the content: delimited text, a workbook, a GEO series matrix,
    GCT, RES, featureCounts, HTSeq, STAR, cBioPortal or Xena. Ids stay text. Annotation columns
    are set aside. A cell that is neither a number nor missing is an error.

    Parameters
    ----------
    path
        A file; or a directory or a list of files that hold different samples of the same genes.
    duplicates
        What to do with a gene id that occurs more than once: take the ``"sum"`` or the ``"mean"``
        of its values, or ``"keep"`` each. By default counts are summed and other values averaged.
        Ids that a spreadsheet converted to dates are never merged: the second ``1-Mar`` is called
        ``1-Mar (2)``.
    orientation
        ``"genes_in_rows"`` or ``"samples_in_rows"``: the layout of the file. By default it is
        inferred from the format, the header or the ids, and never from the shape.
    samples, genes
        Ids to expect, such as a sample table's index or a model's genes. The axis that holds
        them determines the orientation. They do not filter the matrix.
    sheet
        The name of a workbook's sheet, or its number from 1.
    decimal
        ``"."`` or ``","``, for a file whose decimal mark is ambiguous.
    strand
        Which of STAR's counts to read: ``"unstranded"``, ``"forward"`` or ``"reverse"``.
    last_cycle
        The value of a non-detect, such as ``Undetermined``, among Ct values. By default it is 40,
        or 45 or 50 if a Ct value exceeds 40.

    Returns
    -------
    DataFrame
        Floats, with NaN for missing. Where they apply, ``attrs`` holds ``"notes"`` on the reading,
        gene ``"descriptions"``, the ``"scale"`` that the format declares, and ``"merged_genes"``,
        the row count of each repeated id.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import gxstats as gx
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     file = pathlib.Path(directory, "expression.csv")
    ...     _ = file.write_text("gene;001;002\nMARCH1;1,5;2\nNA;3;\n")
    ...     gx.read_expression(file)  # doctest: +NORMALIZE_WHITESPACE
    gene    MARCH1   NA
    sample
    001        1.5  3.0
    002        2.0  NaN
    """
    if duplicates is not None:
        checks.check_choice("duplicates", duplicates, MERGE_METHODS)
    matrix = read_matrices(
        (open_source(file, sheet) for file in list_expression_files(path)),
        orientation=orientation,
        expected_ids=ExpectedIds(_to_id_set(samples), _to_id_set(genes)),
        decimal=decimal,
        strand=strand,
        last_cycle=last_cycle,
    )
    method = duplicates or choose_merge_method(matrix.values, matrix.scale)
    notes = matrix.notes + create_gene_id_notes(matrix.values.columns, method)
    values, merged_genes = merge_duplicate_genes(matrix.values, method)
    return attach_metadata(
        values, notes, matrix.descriptions, scale=matrix.scale, merged_genes=merged_genes
    )


def list_expression_files(path: PathLike | Sequence[PathLike]) -> list[Path]:
    if isinstance(path, list | tuple):
        files = [as_path(file) for file in path]
    else:
        source = as_path(path)  # type: ignore[arg-type]
        files = list_files(source) if os.path.isdir(source) else [source]  # noqa: PTH112 - never raises
    if not files:
        raise InputError(f"There are no files in {path}.")
    return files


def read_matrices(
    sources: Iterable[Source],
    *,
    orientation: str | None,
    expected_ids: ExpectedIds,
    decimal: str | None,
    strand: str,
    last_cycle: float | None = None,
) -> Matrix:
    """The samples of all the files in one matrix, matched by gene id."""
    if orientation is not None:
        checks.check_choice("orientation", orientation, (GENES_IN_ROWS, SAMPLES_IN_ROWS))
    if decimal is not None:
        checks.check_choice("decimal", decimal, (".", ","))
    checks.check_choice("strand", strand, STRANDS)
    if last_cycle is not None:
        last_cycle = checks.check_positive("last_cycle", last_cycle)

    frames: list[pd.DataFrame] = []
    paths: list[Path] = []
    notes: list[Note] = []
    scales = set()
    for source in sources:
        matrix = read_matrix(
            source,
            orientation=orientation,
            expected_ids=expected_ids,
            decimal=decimal,
            strand=strand,
        )
        if not frames:
            first = matrix
        paths.append(source.table.body.path)
        frames.append(_align_genes(matrix.values, first.values.columns, paths[-1], paths[0]))
        notes += matrix.notes
        scales.add(matrix.scale)
        limits.check_cells("The set of files", first.values.shape[1], sum(map(len, frames)))
    values = pd.concat(frames) if len(frames) > 1 else frames[0]
    if len(values) == len(paths) > 1 and values.index.nunique() == 1:  # same header, e.g. "count"
        values.index = pd.Index(map(derive_sample_id, paths), name="sample")
    check_unique_sample_ids("The set of files", list(values.index))
    if len(declared := scales - {None}) > 1:
        raise InputError(
            "The files hold different kinds of values: "
            f"{format_truncated_list(sorted(map(str, declared)))}. Files that are read together "
            "must come from one quantification."
        )
    scale = next(iter(declared), None)
    if scale == "ct":
        values, note = _fill_non_detects(values, last_cycle)
        notes.append(note)
    return dataclasses.replace(
        first, values=values, notes=list(deduplicate_notes(notes)), scale=scale
    )


def _fill_non_detects(values: pd.DataFrame, last_cycle: float | None) -> tuple[pd.DataFrame, Note]:
    cycles = values.to_numpy()
    is_non_detect = np.isposinf(cycles)
    if last_cycle is None:
        last_cycle = infer_last_cycle(cycles)
    elif last_cycle < (highest := np.max(cycles, initial=0, where=np.isfinite(cycles))):
        raise InputError(
            f"last_cycle is {last_cycle:g}, but the matrix has a Ct value of {highest:g}, so a "
            "non-detect would rank above a detected gene. Give the protocol's number of cycles."
        )
    message = (
        f"The values are Ct values, with {format_count(int(is_non_detect.sum()), 'non-detect')}. "
        f"Each was read as the last cycle, {last_cycle:g}."
    )
    return values.mask(is_non_detect, last_cycle), Note("non_detects", message)


def _to_id_set(ids: Iterable[object] | None) -> frozenset[str]:
    if isinstance(ids, pd.DataFrame):
        ids = ids.index
    # Row numbers are not ids, and would match any numbered axis.
    return frozenset(() if ids is None or isinstance(ids, pd.RangeIndex) else map(str, ids))


def _align_genes(
    values: pd.DataFrame, genes: pd.Index, path: Path, first_path: Path
) -> pd.DataFrame:
    if values.columns.equals(genes):
        return values.set_axis(genes, axis=1)
    differing = genes.symmetric_difference(values.columns)
    if len(differing) or genes.has_duplicates or values.columns.has_duplicates:
        detail = (
            f": only one has {format_truncated_list(differing)}"
            if len(differing)
            else " equally often"
        )
        raise InputError(
            f"{path} and {first_path} do not list the same genes{detail}. Files that are read "
            "together must be complete, and come from one annotation."
        )
    return values[genes]
