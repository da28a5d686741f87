"""An expression table as a checked matrix, with its genes in the order of their ids."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gxstats.core.columns import as_matrix
from gxstats.core.errors import InputError, format_truncated_list
from gxstats.core.notes import Note
from gxstats.core.scale import SampleRanges
from gxstats.core.text import format_count
from gxstats.core.types import Bools, Floats, Ints
from gxstats.io.attributes import get_declared_scale


@dataclass(frozen=True)
class Expression:
    """Sorting the genes makes every tie-break, and so every model, independent of their order."""

    values: Floats
    samples: pd.Index
    genes: pd.Index
    positions: Ints  # of the genes in the user's table
    ranges: SampleRanges
    has_missing: bool
    notes: tuple[Note, ...]

    @classmethod
    def from_table(cls, table: pd.DataFrame) -> Expression:
        ids = table.columns
        if ids.nlevels > 1:
            raise InputError(
                f"The genes have {ids.nlevels} levels of ids, such as {ids[0]}. Keep one level, "
                "as X.droplevel(0, axis=1) does."
            )
        is_repeated, notes = np.zeros(len(ids), dtype=bool), []
        if ids.has_duplicates:
            is_repeated = ids.duplicated(keep=False)
            repeated = ids[is_repeated].unique()
            message = (
                f"Left out {format_count(len(repeated), 'gene id')} standing on several rows "
                f"({format_truncated_list(repeated)}), since a model could not tell which row is "
                "meant."
            )
            notes.append(Note("repeated_genes_left_out", message))
        positions = _argsort_ids(ids)
        positions = positions[~is_repeated[positions]]
        if not len(positions):
            raise InputError("The expression matrix has no gene with an id of its own.")

        values = as_matrix(table)
        if len(positions) < len(ids) or (np.diff(positions) < 0).any():
            values = _take_columns(values, positions)
        values, genes = np.ascontiguousarray(values), ids[positions]
        ranges = SampleRanges(values, get_declared_scale(table))
        if np.isinf(ranges.minima).any() or np.isinf(ranges.maxima).any():
            reject_infinite_values(values, table.index, genes)
        has_missing = bool(np.isnan(values.sum()))
        return cls(values, table.index, genes, positions, ranges, has_missing, tuple(notes))


def describe_first_cell(mask: Bools, samples: pd.Index, genes: pd.Index) -> str:
    row, column = np.unravel_index(mask.argmax(), mask.shape)
    return f"gene {genes[column]} in sample {samples[row]}"


def reject_infinite_values(values: Floats, samples: pd.Index, genes: pd.Index) -> None:
    if (is_infinite := np.isinf(values)).any():
        raise InputError(
            f"The value of {describe_first_cell(is_infinite, samples, genes)} is infinite, as the "
            "log of zero is. Give unlogged values, or put a floor before the log."
        )


def _argsort_ids(ids: pd.Index) -> Ints:
    if ids.is_monotonic_increasing:
        return np.arange(len(ids))
    return np.argsort(ids if ids.dtype.kind in "iuf" else np.array(ids.tolist(), dtype=str))


def _take_columns(values: Floats, positions: Ints) -> Floats:
    """``values[:, positions]`` in C order, copied in blocks to limit peak memory."""
    result = np.empty((len(values), len(positions)))
    for start in range(0, len(positions), 256):
        result[:, start : start + 256] = values[:, positions[start : start + 256]]
    return result
