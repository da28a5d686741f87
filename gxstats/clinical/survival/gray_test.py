"""Gray's test that a cause has the same cumulative incidence in every group."""

import numpy as np

from gxstats.core.follow_up import FollowUp
from gxstats.core.result import Estimate
from gxstats.core.types import Bools, Floats, Ints
from gxstats.stats.likelihood import build_chi_square_row, find_independent_columns


def run_gray_test(follow_up: FollowUp, is_cause: Bools, group: Ints) -> Estimate:
    """The unweighted test, as in R's ``cmprsk::cuminc``. ``follow_up.event`` is any cause."""
    members = [group == code for code in range(group.max() + 1)]
    has_events = follow_up.count_by_time()[1] > 0
    # Arrays are event times x groups.
    at_risk, events, _ = (
        np.array([follow_up[m].count_by_time() for m in members]).T[has_events].swapaxes(0, 1)
    )
    cause_events = np.column_stack(
        [
            np.bincount(follow_up.time_index[m & is_cause], minlength=len(has_events))
            for m in members
        ]
    )[has_events]
    competing, cause_total = events - cause_events, cause_events.sum(axis=1)
    survival = np.cumprod(1 - _divide_or_zero(events, at_risk), axis=0)
    survival_before = np.vstack([np.ones(len(members)), survival])[:-1]
    jumps = survival_before * _divide_or_zero(cause_events, at_risk)

    sizes = _divide_or_zero(at_risk, survival_before)
    total_size = sizes.sum(axis=1)
    risk_sets = sizes * (1 - (np.cumsum(jumps, axis=0) - jumps))
    expected = cause_total @ _divide_or_zero(risk_sets, risk_sets.sum(axis=1, keepdims=True))
    score = cause_events.sum(axis=0) - expected
    pooled_jumps = cause_total / total_size
    pooled_free = 1 - np.cumsum(pooled_jumps)
    pooled_hazard = _divide_or_zero(pooled_jumps, pooled_free + pooled_jumps)

    variance = np.zeros((len(members), len(members)))
    for k in range(len(members)):
        n, before = at_risk[:, k], survival_before[:, k]
        contrast = sizes[:, [k]] * (np.eye(len(members))[k] - sizes / total_size[:, None])
        accumulated = np.cumsum(contrast * pooled_hazard[:, None], axis=0)
        remaining = accumulated[-1:] - accumulated
        ratio = _divide_or_zero(pooled_free, survival[:, k])[:, None]
        cause_ties = 1 - _divide_or_zero(np.maximum(cause_total - 1, 0), total_size * before - 1)
        competing_ties = 1 - _divide_or_zero(np.maximum(competing[:, k] - 1, 0), n - 1)
        for vectors, weights in (
            (
                contrast + (1 - ratio) * remaining,
                _divide_or_zero(before * pooled_jumps, n) * cause_ties,
            ),
            (ratio * remaining, _divide_or_zero(before, n) ** 2 * competing[:, k] * competing_ties),
        ):
            variance += (vectors.T * weights) @ vectors

    used = find_independent_columns(variance)
    statistic = score[used] @ np.linalg.solve(variance[np.ix_(used, used)], score[used])
    return build_chi_square_row("gray_test", float(statistic), int(used.sum()), "Gray")


def _divide_or_zero(numerator: Floats | Ints, denominator: Floats) -> Floats:
    """The quotient, or 0 where ``denominator`` is 0, as for an empty risk set."""
    return np.divide(
        numerator, denominator, out=np.zeros(numerator.shape), where=np.abs(denominator) > 1e-12
    )
