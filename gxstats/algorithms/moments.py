"""Class means and variances of every gene in many training sets, from one pass over the data."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gxstats.core.jit import jit
from gxstats.core.types import Bools, Floats, Ints

_BLOCK_SIZE = 512
# A centred sum of squares below this fraction of the raw one is rounding error.
_ROUNDING_TOLERANCE = 1e-13
# The effect size of a gene that separates the classes with zero within-class variance.
_MAX_EFFECT_SIZE = 1e6


@dataclass(frozen=True)
class Moments:
    """Arrays with a row for each training set and a column for each gene (one, for the sizes)."""

    n_negative: Floats
    n_positive: Floats
    midpoint: Floats
    difference: Floats
    var_negative: Floats
    var_positive: Floats
    var_pooled: Floats

    @property
    def n(self) -> Floats:
        return self.n_negative + self.n_positive

    @property
    def means(self) -> Floats:
        """The negative and the positive means, stacked."""
        return np.stack([self.midpoint - self.difference / 2, self.midpoint + self.difference / 2])

    @property
    def is_constant(self) -> Bools:
        return (self.var_pooled == 0) & (self.difference == 0)

    @cached_property
    def floored_variance(self) -> Floats:
        """The pooled variance, floored above zero for use as a divisor."""
        return clip_variance(self.var_pooled, self.difference)

    @property
    def t(self) -> Floats:
        size = np.sqrt(self.n_negative * self.n_positive / self.n)
        return self.difference * size / np.sqrt(self.floored_variance)

    @property
    def snr(self) -> Floats:
        noise = np.sqrt(self.var_negative) + np.sqrt(self.var_positive)
        return self.difference / np.sqrt(clip_variance(noise**2, self.difference))

    def select_genes(self, genes: Ints) -> Moments:
        """Select the moments of ``genes``, which has a row of indices per training set."""
        flat = genes + self.midpoint.shape[1] * np.arange(len(genes))[:, None]
        per_gene = (
            self.midpoint,
            self.difference,
            self.var_negative,
            self.var_positive,
            self.var_pooled,
        )
        return Moments(self.n_negative, self.n_positive, *(a.take(flat) for a in per_gene))


def compute_class_moments(x: Floats, is_positive: Bools) -> Moments:
    """The moments of one training set: all the rows of ``x``."""
    all_rows = np.arange(len(x))
    return compute_fold_moments(
        np.ascontiguousarray(x), all_rows, is_positive, np.full(len(x), -1), 1
    )


def compute_fold_moments(
    x: Floats, rows: Ints, is_positive: Bools, fold: Ints, count: int, fills: Floats | None = None
) -> Moments:
    """The moments of ``count`` training sets; set f is the ``rows`` whose ``fold`` is not f.

    ``fills`` has, for each set and gene, the imputed value.
    """
    fills = np.empty((0, 0)) if fills is None else fills
    sizes, per_gene = _compute_moments(x, rows, 2 * (fold + 1) + is_positive, count, fills)
    return Moments(sizes[:, :1], sizes[:, 1:], *per_gene)


@jit
def clip_variance(variance: Floats, difference: Floats) -> Floats:
    result = np.empty_like(variance)
    for s in range(variance.shape[0]):
        for g in range(variance.shape[1]):
            value = max(variance[s, g], (difference[s, g] * (1 / _MAX_EFFECT_SIZE)) ** 2)
            result[s, g] = value if value > 0 else 1.0
    return result


@jit
def _compute_moments(
    x: Floats, rows: Ints, cell: Ints, count: int, fills: Floats
) -> tuple[Floats, Floats]:
    """``cell`` is 2 (fold + 1) + class, so cells 0 and 1 hold the rows that every set has."""
    cell_counts = np.bincount(cell, minlength=2 * count + 2).reshape(count + 1, 2)
    sizes = (cell_counts.sum(axis=0) - cell_counts[1:]).astype(np.float64)
    out = np.empty((5, count, x.shape[1]))
    # A single set needs so little scratch space that whole rows stream faster than blocks.
    block = _BLOCK_SIZE if count > 1 else 8 * _BLOCK_SIZE
    cells = np.empty((count + 1, 4, block))
    training_sums = np.empty((count, 4, block))
    for start in range(0, x.shape[1], block):
        stop = min(start + block, x.shape[1])
        origin = x[rows[0], start:stop].copy()
        for g in range(stop - start):
            if np.isnan(origin[g]):
                origin[g] = fills[0, start + g]
        cells[:] = 0
        for i in range(len(rows)):
            values = x[rows[i], start:stop]
            sums, squares = cells[cell[i] // 2, cell[i] % 2], cells[cell[i] // 2, 2 + cell[i] % 2]
            for g in range(stop - start):
                centred = 0.0 if np.isnan(values[g]) else values[g] - origin[g]
                sums[g] += centred
                squares[g] += centred * centred
        _sum_other_folds(cells.reshape(count + 1, -1), training_sums.reshape(count, -1))
        if fills.size:
            _add_imputed_values(x, rows, cell, fills, origin, start, training_sums)
        for s in range(count):
            _convert_sums_to_moments(
                training_sums[s], sizes[s, 0], sizes[s, 1], origin, out, s, start
            )
    return sizes, out


@jit
def _sum_other_folds(cells: Floats, training_sums: Floats) -> None:
    """Adds the folds before and after each; subtracting from a total would lose digits."""
    running = cells[0].copy()
    for s in range(len(training_sums)):
        target, own = training_sums[s], cells[s + 1]
        for g in range(len(running)):
            target[g] = running[g]
            running[g] += own[g]
    running[:] = 0
    for s in range(len(training_sums) - 1, -1, -1):
        target, own = training_sums[s], cells[s + 1]
        for g in range(len(running)):
            target[g] += running[g]
            running[g] += own[g]


@jit
def _add_imputed_values(
    x: Floats,
    rows: Ints,
    cell: Ints,
    fills: Floats,
    origin: Floats,
    start: int,
    training_sums: Floats,
) -> None:
    for i in range(len(rows)):
        values, fold, class_index = x[rows[i], start:], cell[i] // 2 - 1, cell[i] % 2
        for g in range(len(origin)):
            if np.isnan(values[g]):
                for s in range(len(training_sums)):
                    centred = 0.0 if s == fold else fills[s, start + g] - origin[g]
                    training_sums[s, class_index, g] += centred
                    training_sums[s, 2 + class_index, g] += centred * centred


@jit
def _convert_sums_to_moments(
    sums: Floats, n0: float, n1: float, origin: Floats, out: Floats, s: int, start: int
) -> None:
    stop = start + len(origin)
    midpoint, difference = out[0, s, start:stop], out[1, s, start:stop]
    var0, var1, pooled = out[2, s, start:stop], out[3, s, start:stop], out[4, s, start:stop]
    sum0, sum1, squares0, squares1 = sums[0], sums[1], sums[2], sums[3]
    inverse_n0, inverse_n1 = 1 / n0, 1 / n1
    df0, df1, df = max(n0 - 1, 1), max(n1 - 1, 1), max(n0 + n1 - 2, 1)
    for g in range(len(origin)):
        mean0, mean1 = sum0[g] * inverse_n0, sum1[g] * inverse_n1
        is_rounding = abs(mean1 - mean0) <= _ROUNDING_TOLERANCE * abs(mean0)
        difference[g] = 0.0 if is_rounding else mean1 - mean0
        midpoint[g] = origin[g] + (mean0 + mean1) / 2
    _compute_variance(sum0, squares0, inverse_n0, 1 / df0, var0)
    _compute_variance(sum1, squares1, inverse_n1, 1 / df1, var1)
    weight0, weight1 = df0 / df, df1 / df
    for g in range(len(origin)):
        pooled[g] = var0[g] * weight0 + var1[g] * weight1


@jit
def _compute_variance(
    sums: Floats, squares: Floats, inverse_n: float, inverse_df: float, out: Floats
) -> None:
    for g in range(len(out)):
        within = squares[g] - sums[g] * sums[g] * inverse_n
        out[g] = within * inverse_df if within > _ROUNDING_TOLERANCE * squares[g] else 0.0
