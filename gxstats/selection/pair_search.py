"""The search of all gene pairs for those whose order within a sample separates the classes.

Scores are integers, 2 n0 n1 times the difference between the classes in the share of samples
with the order, so that ties are exact. One scan of all the rows finds the few pairs that could
rank first in some training set; only those are then scored set by set.
"""

import math
from dataclasses import dataclass

import numpy as np

from gxstats.algorithms.folds import Folds
from gxstats.core.errors import InputError
from gxstats.core.jit import jit
from gxstats.core.types import Bools, Floats, Ints
from gxstats.selection.pair_scan import PairScan, compute_twice_midranks
from gxstats.selection.top_pair_buffer import TopPairBuffer, iter_tiles, sort_pairs

_CANDIDATE_BATCH_SIZE = 50_000
_MAX_LISTED_TIES = 100
_MAX_SAMPLES = 30_000  # the counters have 16 bits


@dataclass(frozen=True)
class Pairs:
    """Pairs, best first. Each votes positive where gene ``lower`` lies below gene ``higher``."""

    lower: Ints
    higher: Ints
    vote_if_equal: Floats
    score: Floats
    rank_score: Floats

    @classmethod
    def from_rows(cls, rows: Floats, unit: float) -> Pairs:
        score, rank_score, first, second, first_is_lower, vote_if_equal = rows.T
        lower = np.where(first_is_lower, first, second).astype(int)
        higher = np.where(first_is_lower, second, first).astype(int)
        return cls(lower, higher, vote_if_equal, score / unit, rank_score / unit)


@dataclass(frozen=True)
class PairSearchResult:
    """One training set's best disjoint pairs, and the pairs that share the top score."""

    selected: Pairs
    tied: Pairs
    n_tied: int


class _TieTrackingBuffer(TopPairBuffer):
    def __init__(self, k: int) -> None:
        super().__init__(k, width=6)
        self.tied, self.n_tied = self.pairs, 0

    def add_pairs(self, pairs: Floats) -> None:
        if not len(pairs):
            return
        super().add_pairs(pairs)
        top = self.pairs[0, 0]
        if self.n_tied and self.tied[0, 0] < top:
            self.tied, self.n_tied = self.tied[:0], 0
        if len(tied := pairs[pairs[:, 0] == top]):
            self.tied = sort_pairs(np.vstack([self.tied, tied]))[:_MAX_LISTED_TIES]
            self.n_tied += len(tied)


def search_pairs(folds: Folds, k: int, *, strict: bool) -> list[PairSearchResult]:
    """The k best disjoint pairs of each training set.

    With ``strict``, either strict order of two genes may be the rule, and equal values violate it.
    Otherwise equal values count a half.
    """
    if folds.n_genes < 2:
        raise InputError("A pair needs two genes, but there is only one (n_features = 1).")
    if len(folds.rows) > _MAX_SAMPLES:
        raise InputError(f"A pair search takes {_MAX_SAMPLES:,} training samples at most.")
    by_class = np.argsort(folds.is_positive, kind="stable")
    is_positive, fold = folds.is_positive[by_class], folds.fold[by_class]
    twice_ranks = folds.matrix.compute_cached(compute_twice_midranks)[folds.rows[by_class]]
    n1 = int(is_positive.sum())
    n0 = len(fold) - n1

    in_set = fold != np.arange(folds.count)[:, None]
    sizes = np.column_stack([(in_set & ~is_positive).sum(1), (in_set & is_positive).sum(1)])
    units = 2.0 * sizes.prod(axis=1)
    rank_shift = (in_set * np.where(is_positive, sizes[:, :1], -sizes[:, 1:])).astype(
        float
    ) @ twice_ranks
    # Holding out h of a class's samples and keeping m moves its share by at most h / (h + m).
    slack = 2 - sizes[:, 0] / n0 - sizes[:, 1] / n1

    eligible = np.ones(rank_shift.shape, bool) if folds.eligible is None else folds.eligible
    genes = np.flatnonzero(eligible.any(axis=0))
    genes = genes[np.argsort(-np.abs(rank_shift[0, genes]), kind="stable")]
    scan = PairScan(twice_ranks.take(genes, axis=1), n0)

    buffers = [_TieTrackingBuffer(k) for _ in range(folds.count)]

    def get_min_scores() -> Floats:
        return np.array([s.min_key[0] for s in buffers])

    for start, stop in iter_tiles(len(genes), k):
        min_score = math.floor((get_min_scores() / units - slack).min() * 2 * n0 * n1 - 1e-6)
        candidates = scan.find_candidates(start, stop, min_score, strict)
        for first in range(0, len(candidates), _CANDIDATE_BATCH_SIZE):
            batch = candidates[first : first + _CANDIDATE_BATCH_SIZE]
            rows, counts = _score_candidates(
                scan.by_gene,
                batch,
                genes,
                fold,
                sizes,
                n0,
                rank_shift,
                eligible,
                get_min_scores(),
                strict,
            )
            for buffer, set_rows, count in zip(buffers, rows, counts, strict=True):
                buffer.add_pairs(set_rows[:count])
    return [
        PairSearchResult(
            Pairs.from_rows(s.select_disjoint(), unit), Pairs.from_rows(s.tied, unit), s.n_tied
        )
        for s, unit in zip(buffers, units, strict=True)
    ]


@jit
def _score_candidates(
    by_gene: Ints,
    candidates: Ints,
    genes: Ints,
    fold: Ints,
    sizes: Ints,
    n0: int,
    rank_shift: Floats,
    eligible: Bools,
    min_scores: Floats,
    strict: bool,
) -> tuple[Floats, Ints]:
    """Return, per training set, the buffer rows of the candidates that reach its minimum score."""
    n_sets = len(sizes)
    rows, counts = np.empty((n_sets, len(candidates), 6)), np.zeros(n_sets, np.intp)
    held_out_counts = np.empty(
        (n_sets + 1, 2, 2), np.intp
    )  # fold (-1 is last), class, below or above
    for a, b in candidates:
        if genes[a] > genes[b]:
            a, b = b, a
        held_out_counts[:] = 0
        for i in range(len(fold)):
            held_out_counts[fold[i], int(i >= n0), 0] += by_gene[a, i] < by_gene[b, i]
            held_out_counts[fold[i], int(i >= n0), 1] += by_gene[a, i] > by_gene[b, i]
        below0 = below1 = above0 = above1 = 0
        for s in range(n_sets + 1):
            below0, above0 = below0 + held_out_counts[s, 0, 0], above0 + held_out_counts[s, 0, 1]
            below1, above1 = below1 + held_out_counts[s, 1, 0], above1 + held_out_counts[s, 1, 1]
        for s in range(n_sets):
            below = (below1 - held_out_counts[s, 1, 0]) * sizes[s, 0] - (
                below0 - held_out_counts[s, 0, 0]
            ) * sizes[s, 1]
            above = (above1 - held_out_counts[s, 1, 1]) * sizes[s, 0] - (
                above0 - held_out_counts[s, 0, 1]
            ) * sizes[s, 1]
            score, first_is_lower, vote_if_equal = _choose_pair_rule(below, above, strict)
            if score >= min_scores[s] and eligible[s, genes[a]] and eligible[s, genes[b]]:
                row = rows[s, counts[s]]
                row[0], row[1] = score, abs(rank_shift[s, genes[a]] - rank_shift[s, genes[b]])
                row[2], row[3], row[4], row[5] = genes[a], genes[b], first_is_lower, vote_if_equal
                counts[s] += 1
    return rows, counts


@jit
def _choose_pair_rule(below: int, above: int, strict: bool) -> tuple[int, bool, float]:
    """Return (score, a is lower, tie vote) from the class differences in a < b and a > b."""
    if not strict:
        return abs(below - above), below >= above, 0.5
    if max(below, above) >= -min(below, above):
        return 2 * max(below, above), below >= above, 0.0
    # A strict order marks the negatives, so its opposite votes positive, and so do equal values.
    return -2 * min(below, above), above <= below, 1.0
