"""Gene ids that occur more than once in a matrix."""

import re

import numpy as np
import pandas as pd

from gxstats.core.errors import format_truncated_list
from gxstats.core.notes import Note
from gxstats.core.text import format_count
from gxstats.io.attributes import DeclaredScale

#: The values of ``duplicates``, and how a note describes each.
MERGE_METHODS = {"sum": "summed", "mean": "averaged", "keep": "kept apart"}

_MONTH = (
    r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
    r"|mrz|mär|mrt|mars|sept|set|okt|ott|out|dez|déc|dic|des)\.?"  # in other European languages
)
_DATE = re.compile(
    rf"\d\d?[-./ ]+{_MONTH}(?:-\d+)?|{_MONTH}[-/ ]\d\d|\d{{4}}-\d\d-\d\d(?: 00:00:00)?"
    r"|\d\d?([/.])\d\d?\1\d{2,4}",
    re.IGNORECASE,
)
# No logarithm or Ct value is larger than this.
_MAX_LOG_VALUE = 60


def choose_merge_method(values: pd.DataFrame, scale: DeclaredScale | None) -> str:
    """``"sum"`` for read counts, which are divided among a gene's rows; otherwise ``"mean"``."""
    if scale is not None or not values.columns.has_duplicates:
        return "sum" if scale in ("counts", "unlogged") else "mean"
    matrix = values.to_numpy()
    if (matrix < 0).any():
        return "mean"
    has_zeros, is_unlogged = (matrix == 0).any(), (matrix > _MAX_LOG_VALUE).any()
    is_integral = not any((row > np.floor(row)).any() for row in matrix)
    # Estimated counts are fractional, but unlike array intensities they include exact zeros.
    is_counts = (is_integral and is_unlogged) or (has_zeros and (is_integral or is_unlogged))
    return "sum" if is_counts else "mean"


def merge_duplicate_genes(values: pd.DataFrame, method: str) -> tuple[pd.DataFrame, dict[str, int]]:
    """One column per gene id, and the row count of each merged id.

    A mean ignores missing values. A sum is missing if a term is, unless that whole row is empty.
    """
    if method == "keep" or not values.columns.has_duplicates:
        return values, {}
    ids = values.columns.to_series(index=range(values.shape[1]))
    occurrence = ids.groupby(ids).cumcount()
    is_repeated_date = (occurrence > 0) & ids.map(lambda name: bool(_DATE.fullmatch(name)))
    ids[is_repeated_date] += " (" + (occurrence[is_repeated_date] + 1).astype(str) + ")"
    rows = values.set_axis(pd.Index(ids, name="gene"), axis=1).T
    groups = rows.groupby(level=0, sort=False)
    if method == "sum":
        term_counts = rows.notna().any(axis=1).groupby(level=0, sort=False).sum().clip(lower=1)
        merged = groups.sum().where(groups.count().ge(term_counts, axis=0))
    else:
        merged = groups.mean()
    row_counts = groups.size()
    return merged.T, row_counts[row_counts > 1].to_dict()


def create_gene_id_notes(genes: pd.Index, method: str) -> list[Note]:
    """Notes on ids that are repeated or look like dates, or on an empty list of genes."""
    notes = []
    if genes.empty:
        message = (
            "The series matrix has no expression values. GEO keeps those of sequencing studies "
            "among the supplementary files: read them from there, and the samples from this file."
        )
        notes.append(Note("no_genes", message))
    if dates := list(dict.fromkeys(filter(_DATE.fullmatch, genes.tolist()))):
        message = (
            "A spreadsheet has probably made dates of some gene names: "
            f"{format_truncated_list(dates)}. They were neither repaired nor merged, since 1-Mar "
            "may be MARCH1 or MARC1."
        )
        notes.append(Note("genes_like_dates", message))
    if len(repeated := genes[genes.duplicated()].unique().difference(dates, sort=False)):
        message = (
            f"{format_count(len(repeated), 'gene id')} occurred more than once "
            f"({format_truncated_list(repeated)}). The values of each were "
            f"{MERGE_METHODS[method]}."
        )
        notes.append(Note("genes_repeated", message))
    return notes
