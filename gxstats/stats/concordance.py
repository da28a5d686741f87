"""Harrell's and Uno's concordance on arrays, in O(n log n)."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from gxstats.core.follow_up import FollowUp
from gxstats.core.types import Bools, Floats, Ints
from gxstats.stats.censoring import compute_censoring_survival


@dataclass(frozen=True)
class PairTotals:
    """For each patient: the total weight of their concordant, tied and comparable pairs."""

    concordant: Floats
    tied: Floats
    comparable: Floats

    @property
    def concordance(self) -> float:
        """NaN if no pair is comparable."""
        total = float(self.comparable.sum())
        if not total:
            return math.nan
        return min(round(float(self.concordant.sum() + self.tied.sum() / 2) / total, 14), 1.0) + 0.0

    @property
    def influence(self) -> Floats:
        """Each patient's infinitesimal-jackknife influence, with the weights taken as known."""
        excess = self.concordant + self.tied / 2 - self.concordance * self.comparable
        return excess / (self.comparable.sum() / 2 or math.nan)


def compute_uno_weights(follow_up: FollowUp) -> Floats:
    """Each patient's weight as the earlier member of a pair: 1 / G(time-)^2."""
    return compute_censoring_survival(follow_up)[follow_up.time_index] ** -2.0


def count_pairs(
    follow_up: FollowUp,
    scores: Floats,
    weights: Floats | None = None,
    tau: float | None = None,
    later_weights: Floats | None = None,
) -> PairTotals:
    """Total the pairs whose earlier member has an event by ``tau``, with that member's weight.

    ``later_weights`` multiplies each pair's weight by that of its later member.
    """
    event: Bools = follow_up.event if tau is None else follow_up.event & (follow_up.time <= tau)
    # At one time, events come before censorings.
    position = 2 * follow_up.time_index + ~event
    order = np.argsort(position)
    rank = np.unique(scores, return_inverse=True)[1][order]
    position, event = position[order], event[order]
    event_weights = None if weights is None else weights[order[event]]

    n_earlier_events = np.searchsorted(position[event], position)
    lower, tied = _count_in_prefix(rank[event], n_earlier_events, rank, event_weights)
    comparable = (
        n_earlier_events if event_weights is None else _accumulate(event_weights)[n_earlier_events]
    )
    totals = np.array([comparable - lower - tied, tied, comparable], dtype=float)

    n_later_exits = len(rank) - np.searchsorted(position, position[event], side="right")
    exit_weights, later_total = None, n_later_exits.astype(float)
    if later_weights is not None:
        totals *= later_weights[order]
        exit_weights = later_weights[order[::-1]]
        later_total = _accumulate(exit_weights)[n_later_exits]
    counts = _count_in_prefix(rank[::-1], n_later_exits, rank[event], exit_weights)
    later = np.array([*counts, later_total])
    totals[:, event] += later if event_weights is None else later * event_weights
    totals[:, order] = totals.copy()
    return PairTotals(*totals)


def count_pairs_within_groups(
    follow_up: FollowUp, scores: Floats, group: Ints, weights: Floats
) -> PairTotals:
    """Total the pairs that share a ``group``, each with the product of its members' weights."""
    # With groups in the same order by time and by score, every pair across groups is discordant.
    ranks, time_index = (
        _rank_within_groups(group, values) for values in (scores, follow_up.time_index)
    )
    stacked = FollowUp(np.arange(float(len(group))), time_index, follow_up.event)
    totals = count_pairs(stacked, ranks.astype(float), weights, later_weights=weights)
    as_earlier, as_later = sum_comparable_weights(follow_up, group, weights)
    return PairTotals(totals.concordant, totals.tied, as_earlier + as_later)


def sum_comparable_weights(
    follow_up: FollowUp, group: Ints, weights: Floats
) -> tuple[Floats, Floats]:
    """Each patient's total pair weight in their ``group``: as the earlier member, and the later."""
    position = _rank_within_groups(group, 2 * follow_up.time_index + ~follow_up.event)
    group_at_position = np.empty(position.max(initial=-1) + 1, np.intp)
    group_at_position[position] = group
    start, stop = (group_at_position.searchsorted(group, side) for side in ("left", "right"))
    event_weights = weights * follow_up.event
    exits, events = (_accumulate(np.bincount(position, w)) for w in (weights, event_weights))
    return (
        event_weights * (exits[stop] - exits[position + 1]),
        weights * (events[position] - events[start]),
    )


def _rank_within_groups(group: Ints, values: np.ndarray) -> Ints:
    """Dense ranks by ``group`` and then by ``values``."""
    group_rank, rank = (np.unique(each, return_inverse=True)[1] for each in (group, values))
    return np.unique(group_rank * len(rank) + rank, return_inverse=True)[1]


def _accumulate(weights: Floats) -> Floats:
    return np.append(0.0, np.cumsum(weights))


def _count_in_prefix(
    values: Ints, lengths: Ints, targets: Ints, weights: Floats | None = None
) -> tuple[Any, Any]:
    """The count, or the total weight, of ``values[:length]`` below and equal to each target.

    A wavelet matrix: values are sorted stably by one bit at a time, from the highest, and each
    query follows the range of values that share its target's bits so far.
    """
    values, targets = values.astype(np.int32), targets.astype(np.int32)
    start, stop = np.zeros(len(targets), dtype=np.int32), lengths.astype(np.int32)
    below, size = np.zeros(len(targets)), len(values) + 1
    index_map, prefix_lengths = np.zeros(2 * size, dtype=np.int32), np.arange(size, dtype=np.int32)
    for bit in reversed(
        range(int(max(values.max(initial=0), targets.max(initial=0))).bit_length())
    ):
        is_zero, target_bit = values & (1 << bit) == 0, (targets >> bit) & 1
        np.cumsum(is_zero, out=index_map[1:size])
        index_map[size:] = index_map[size - 1] + prefix_lengths - index_map[:size]
        width = stop - start
        if weights is not None:
            zero_totals = _accumulate(weights * is_zero)
            below += (zero_totals[stop] - zero_totals[start]) * target_bit
            weights = np.concatenate([weights.compress(is_zero), weights.compress(~is_zero)])
        start, stop = (
            index_map.take(start + target_bit * size),
            index_map.take(stop + target_bit * size),
        )
        if weights is None:
            below += (width - (stop - start)) * target_bit
        values = np.concatenate([values.compress(is_zero), values.compress(~is_zero)])
    if weights is None:
        return below, stop - start
    totals = _accumulate(weights)
    return below, totals[stop] - totals[start]
