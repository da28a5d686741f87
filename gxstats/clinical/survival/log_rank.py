"""The log-rank test."""

import numpy as np

from gxstats.core.follow_up import FollowUp
from gxstats.core.result import Estimate
from gxstats.core.types import Floats, Ints
from gxstats.stats.likelihood import build_chi_square_row, find_independent_columns


def run_log_rank_test(
    follow_up: FollowUp, group: Ints, strata: Ints | None = None
) -> tuple[Estimate, Floats]:
    """The unweighted test with the hypergeometric variance, and each group's expected events.

    ``group`` counts from 0. Expectations and variances are summed over ``strata``.
    """
    group_count = group.max() + 1
    moments = [
        _compute_moments([patients[group[rows] == code] for code in range(group_count)])
        for rows, patients in follow_up.split_strata(strata)
    ]
    expected, variance = (np.sum(values, axis=0) for values in zip(*moments, strict=True))
    observed = np.bincount(group[follow_up.event], minlength=group_count)

    # One group is linearly dependent, as is any group with no patient at risk at an event time.
    is_independent = find_independent_columns(variance)
    excess = (observed - expected)[is_independent]
    statistic = excess @ np.linalg.solve(variance[np.ix_(is_independent, is_independent)], excess)
    method = "log-rank" if strata is None else "stratified log-rank"
    return build_chi_square_row("log_rank", statistic, int(is_independent.sum()), method), expected


def _compute_moments(groups: list[FollowUp]) -> tuple[Floats, Floats]:
    counts = [group.count_by_time()[:2] for group in groups]
    at_risk, events = (np.array(column) for column in zip(*counts, strict=True))
    has_events = events.any(axis=0)
    at_risk, events = at_risk[:, has_events], events[:, has_events]
    n, d = at_risk.sum(axis=0), events.sum(axis=0)
    risk_fraction = at_risk / n
    weight = d * ((n - d) / np.maximum(n - 1, 1))
    variance = np.diag(risk_fraction @ weight) - (risk_fraction * weight) @ risk_fraction.T
    return risk_fraction @ d, variance
