"""Per-training-set medians of the genes with missing values, from one sort of the matrix."""

import numpy as np

from gxstats.algorithms.folds import CachedMatrix
from gxstats.core.jit import jit
from gxstats.core.types import Floats, Ints

_BLOCK_SIZE = 256


def compute_fold_medians(matrix: CachedMatrix, rows: Ints, fold: Ints, count: int) -> Floats:
    """Return a row per training set: NaN for an all-missing gene, 0 for a complete gene."""
    genes, order, value_counts = matrix.compute_cached(_sort_incomplete_genes)
    fold_of_row = np.zeros(len(matrix.values), dtype=np.intp)
    fold_of_row[rows] = fold
    multiplicity = np.bincount(rows, minlength=len(matrix.values))
    medians = np.zeros((count, matrix.values.shape[1]))
    medians[:, genes] = _compute_medians(
        matrix.values, genes, order, value_counts, multiplicity, fold_of_row, count
    ).T
    return medians


def _sort_incomplete_genes(values: Floats) -> tuple[Ints, Ints, Ints]:
    """Return the genes with missing values, each one's sample order and its count of values."""
    genes = np.flatnonzero(np.isnan(values.sum(axis=0)))
    order = np.empty((len(genes), len(values)), dtype=np.uint32)
    value_counts = np.empty(len(genes), dtype=np.intp)
    for start in range(0, len(genes), _BLOCK_SIZE):
        block = values.T[genes[start : start + _BLOCK_SIZE]]
        is_missing = np.isnan(block)
        block[is_missing] = np.inf  # NaN disables NumPy's vectorised argsort
        order[start : start + _BLOCK_SIZE] = np.argsort(block, axis=1)
        value_counts[start : start + _BLOCK_SIZE] = len(values) - is_missing.sum(axis=1)
    return genes, order, value_counts


@jit
def _compute_medians(
    x: Floats,
    genes: Ints,
    order: Ints,
    value_counts: Ints,
    multiplicity: Ints,
    fold_of_row: Ints,
    count: int,
) -> Floats:
    medians = np.full((len(order), count), np.nan)
    rows, folds = np.empty(multiplicity.sum(), np.intp), np.empty(multiplicity.sum(), np.intp)
    held_out_counts, held_out_below = (
        np.empty(count + 1, np.intp),
        np.empty(count + 1, np.intp),
    )  # -1 is last
    for g in range(len(order)):
        n, held_out_counts[:], held_out_below[:] = 0, 0, 0
        for i in range(value_counts[g]):
            for _ in range(multiplicity[order[g, i]]):
                rows[n], folds[n] = order[g, i], fold_of_row[order[g, i]]
                held_out_counts[folds[n]] += 1
                n += 1
        # No set's median precedes this index, so each set's scan starts there.
        start = max((n - int(held_out_counts[:count].max()) - 1) // 2, 0)
        for i in range(start):
            held_out_below[folds[i]] += 1
        for s in range(count):
            size, rank, lower = n - held_out_counts[s], start - held_out_below[s], np.nan
            for i in range(start, n):
                if folds[i] != s:
                    if rank == (size - 1) // 2:
                        lower = x[rows[i], genes[g]]
                    if rank == size // 2:
                        medians[g, s] = (lower + x[rows[i], genes[g]]) / 2
                        break
                    rank += 1
    return medians
