"""The scan of all gene pairs: how often one gene ranks below another within a sample."""

import numpy as np

from gxstats.core.jit import jit
from gxstats.core.types import Bools, Floats, Ints

# A block of this many genes, in all samples, fits in the L1 cache.
_BLOCK_SIZE = 256


def compute_twice_midranks(values: Floats) -> Ints:
    """Twice each gene's midrank within its sample."""
    result = np.empty(values.shape, dtype=np.int32)
    for sample, ranks in zip(values, result, strict=True):
        _fill_ranks(sample, np.argsort(sample), ranks)
    return result


class PairScan:
    """Ranks laid out for the scan. The first ``n0`` rows are the negative class."""

    def __init__(self, twice_ranks: Ints, n0: int) -> None:
        self.n0, self.is_tied = n0, _flag_ties(twice_ranks)
        # Halving keeps distinct ranks apart, and fits up to 65,534 of them in 16 bits.
        rank_dtype = np.int16 if twice_ranks.max() // 2 < 2**16 - 1 else np.int32
        ranks = (twice_ranks // 2 - 2**15).astype(rank_dtype)
        self.by_gene = ranks.T.copy()
        padded = np.pad(ranks, ((0, 0), (0, -ranks.shape[1] % _BLOCK_SIZE)))
        self.blocks = padded.reshape(len(ranks), -1, _BLOCK_SIZE).transpose(1, 0, 2).copy()

    def find_candidates(self, start: int, stop: int, min_score: int, strict: bool) -> Ints:
        """Return pairs a < b, b in ``start:stop``, that score >= ``min_score`` on all the rows."""
        return _scan(
            self.blocks, self.by_gene, self.is_tied, self.n0, start, stop, min_score, strict
        )


@jit
def _fill_ranks(sample: Floats, order: Ints, twice_ranks: Ints) -> None:
    start = 0
    for stop in range(1, len(order) + 1):
        if stop == len(order) or sample[order[stop]] != sample[order[start]]:
            for position in range(start, stop):
                twice_ranks[order[position]] = start + stop + 1
            start = stop


@jit
def _flag_ties(twice_ranks: Ints) -> Bools:
    """Whether each gene (row) equals another in each sample (column)."""
    is_tied = np.empty(twice_ranks.shape[::-1], dtype=np.bool_)
    for i in range(len(twice_ranks)):
        rank_counts = np.bincount(twice_ranks[i])
        for g in range(twice_ranks.shape[1]):
            is_tied[g, i] = rank_counts[twice_ranks[i, g]] > 1
    return is_tied


@jit
def _scan(
    blocks: Ints,
    by_gene: Ints,
    is_tied: Bools,
    n0: int,
    start: int,
    stop: int,
    min_score: int,
    strict: bool,
) -> Ints:
    n = by_gene.shape[1]
    found, count = np.empty(((stop - start) * stop, 2), dtype=np.int32), 0
    rows, ends = _partition_rows_by_tie(is_tied[start:stop], n0)
    counts, scores = np.empty((4, _BLOCK_SIZE), np.int16), np.empty(_BLOCK_SIZE, np.int32)
    weight0, weight1 = np.int32(n - n0), np.int32(n0)
    for first in range(0, stop, _BLOCK_SIZE):
        block = blocks[first // _BLOCK_SIZE]
        for b in range(max(start, first + 1), stop):
            tile_index = b - start
            # For each class, how often each gene is below b and how often it is at most b. A row
            # in which b has no equal adds the same to both counts, so it is read once.
            for class_index in range(2):
                below, below_or_equal = 2 * class_index, 2 * class_index + 1
                untied, tied, end = (
                    ends[tile_index, below],
                    ends[tile_index, below + 1],
                    ends[tile_index, below + 2],
                )
                for a in range(_BLOCK_SIZE):
                    counts[below, a] = 0
                _count_below(counts, below, block, by_gene, b, 0, rows, tile_index, untied, tied)
                for a in range(_BLOCK_SIZE):
                    counts[below_or_equal, a] = counts[below, a]
                if tied < end:
                    _count_below(counts, below, block, by_gene, b, 0, rows, tile_index, tied, end)
                    _count_below(
                        counts, below_or_equal, block, by_gene, b, 1, rows, tile_index, tied, end
                    )

            best = np.int32(0)
            for a in range(_BLOCK_SIZE):
                strictly = np.int32(counts[2, a] * weight1 - counts[0, a] * weight0)
                weakly = np.int32(counts[3, a] * weight1 - counts[1, a] * weight0)
                scores[a] = _score_pair(strictly, weakly, strict)
                best = max(best, scores[a])
            if best >= min_score:
                for a in range(min(_BLOCK_SIZE, b - first)):
                    if scores[a] >= min_score:
                        found[count, 0], found[count, 1] = first + a, b
                        count += 1
    return found[:count]


@jit
def _score_pair(strictly: np.int32, weakly: np.int32, strict: bool) -> np.int32:
    """Score a pair from the class differences in a < b and a <= b; int32, to vectorize well."""
    if strict:
        return np.int32(2 * max(np.int32(abs(strictly)), np.int32(abs(weakly))))
    return np.int32(abs(np.int32(strictly + weakly)))


@jit
def _partition_rows_by_tie(is_tied: Bools, n0: int) -> tuple[Ints, Ints]:
    """For each gene, the rows by class and then by whether it ties, and where those runs start."""
    n = is_tied.shape[1]
    rows, ends = np.empty(is_tied.shape, np.uint32), np.zeros((len(is_tied), 5), np.intp)
    for g in range(len(is_tied)):
        for class_index, (low, high) in enumerate(((0, n0), (n0, n))):
            untied, tied = low, high
            for i in range(low, high):
                if is_tied[g, i]:
                    tied -= 1
                    rows[g, tied] = i
                else:
                    rows[g, untied] = i
                    untied += 1
            ends[g, 2 * class_index + 1], ends[g, 2 * class_index + 2] = tied, high
    return rows, ends


@jit(inline=True)
def _count_below(
    counts: Ints,
    counter: int,
    block: Ints,
    by_gene: Ints,
    gene: int,
    offset: int,
    rows: Ints,
    tile_index: int,
    start: int,
    stop: int,
) -> None:
    """Count the rows ``rows[own, start:stop]`` in which a gene is below ``gene``'s rank + plus."""
    rank_dtype = by_gene.dtype.type
    # Four rows at a time, so that the counters are read and written a quarter as often.
    unrolled_stop = stop - (stop - start) % 4
    for row in range(start, unrolled_stop, 4):
        i, j, k, m = (
            rows[tile_index, row],
            rows[tile_index, row + 1],
            rows[tile_index, row + 2],
            rows[tile_index, row + 3],
        )
        w, x = rank_dtype(by_gene[gene, i] + offset), rank_dtype(by_gene[gene, j] + offset)
        y, z = rank_dtype(by_gene[gene, k] + offset), rank_dtype(by_gene[gene, m] + offset)
        for a in range(_BLOCK_SIZE):
            counts[counter, a] += (
                (block[i, a] < w) + (block[j, a] < x) + (block[k, a] < y) + (block[m, a] < z)
            )
    for row in range(unrolled_stop, stop):
        i = rows[tile_index, row]
        w = rank_dtype(by_gene[gene, i] + offset)
        for a in range(_BLOCK_SIZE):
            counts[counter, a] += block[i, a] < w
