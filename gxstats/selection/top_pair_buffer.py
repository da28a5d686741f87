"""The best gene-disjoint pairs of a stream of pairs, in bounded memory."""

from collections.abc import Iterator

import numpy as np

from gxstats.core.jit import jit
from gxstats.core.types import Bools, Floats, Ints

# A tile takes milliseconds, so SIGINT is handled between tiles.
_PAIRS_PER_TILE = 2_000_000


class TopPairBuffer:
    """Buffers every pair that could be among the top k of a greedy selection of disjoint pairs.

    A pair is a row: score, tie-break, first gene, second gene, then anything else. Higher scores
    and tie-breaks come first, then lower genes.
    """

    def __init__(self, k: int, width: int = 4) -> None:
        self.k = k
        self.pairs = np.empty((0, width))
        #: No pair below this score and tie-break can be selected.
        self.min_key = (0.0, 0.0)

    def add_pairs(self, pairs: Floats) -> None:
        score, tie_break = self.min_key
        pairs = pairs[(pairs[:, 0] > score) | ((pairs[:, 0] == score) & (pairs[:, 1] >= tie_break))]
        if not len(pairs):
            return
        pairs = sort_pairs(np.vstack([self.pairs, pairs]))
        # The first k - 1 selected pairs use 2k - 2 genes, so they cannot block 2k - 1 disjoint
        # pairs, nor 2k - 1 partners of one gene. Lower-ranked pairs are never selected.
        limit = 2 * self.k - 1
        is_kept, is_disjoint = _mark_disjoint_pairs(pairs[:, 2:4].astype(np.intp), limit)
        self.pairs = pairs[is_kept]
        if is_disjoint.sum() == limit:
            self.min_key = (self.pairs[-1, 0], self.pairs[-1, 1])

    def select_disjoint(self) -> Floats:
        if not len(self.pairs):
            return self.pairs
        return self.pairs[_mark_disjoint_pairs(self.pairs[:, 2:4].astype(np.intp), 2 * self.k)[1]][
            : self.k
        ]


def sort_pairs(pairs: Floats) -> Floats:
    return pairs[np.lexsort((pairs[:, 3], pairs[:, 2], -pairs[:, 1], -pairs[:, 0]))]


def iter_tiles(n_genes: int, k: int) -> Iterator[tuple[int, int]]:
    """Yield gene ranges to pair with all earlier genes; small ones first, to raise the cut-off."""
    start, stop = 0, min(4 * k + 12, n_genes)
    while start < n_genes:
        yield start, stop
        start, stop = stop, min(n_genes, 2 * stop, stop + 1 + _PAIRS_PER_TILE // (2 * stop))


@jit
def _mark_disjoint_pairs(pairs: Ints, limit: int) -> tuple[Bools, Bools]:
    partner_counts = np.zeros(pairs.max() + 1, dtype=np.intp)
    is_used = np.zeros(len(partner_counts), dtype=np.bool_)
    is_kept, is_disjoint = np.zeros(len(pairs), np.bool_), np.zeros(len(pairs), np.bool_)
    n_disjoint = 0
    for row in range(len(pairs)):
        a, b = pairs[row]
        if partner_counts[a] >= limit or partner_counts[b] >= limit:
            continue
        is_kept[row] = True
        partner_counts[a] += 1
        partner_counts[b] += 1
        if not (is_used[a] or is_used[b]):
            is_used[a] = is_used[b] = is_disjoint[row] = True
            n_disjoint += 1
            if n_disjoint == limit:
                break
    return is_kept, is_disjoint
