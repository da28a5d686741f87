"""Risk sets within sites, and Breslow's partial likelihood of many score columns at once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gxstats.core.outcomes import Outcome
from gxstats.core.survival_outcome import SurvivalOutcome, require_survival
from gxstats.core.types import Bools, Floats, Ints

# Scores are floored this far below their maximum, so that no risk set's total underflows to 0.
_MAX_SCORE_RANGE = 600.0


@dataclass(frozen=True)
class RiskSets:
    """Rows sorted by site and then by descending time, so a risk set is a prefix of its site.

    ``order`` holds the sorted row indices, and every other array is in that order. Rows of one
    site with equal times share a ``tie_group``.
    """

    order: Ints
    event: Bools
    tie_group: Ints
    site: Ints

    @classmethod
    def from_outcome(cls, outcome: Outcome) -> RiskSets:
        outcome = require_survival(outcome)
        time_index = outcome.follow_up.time_index
        site = np.zeros(len(outcome), np.intp) if outcome.sites is None else outcome.sites
        key = site.astype(np.intp) * len(outcome) - time_index
        order = np.argsort(key, kind="stable")
        return cls(order, outcome.event[order], key[order], site[order].astype(np.intp))

    def select_rows(self, is_included: Bools) -> RiskSets:
        """Return the risk sets of a subset. The mask and the new ``order`` use the old indices."""
        mask = is_included[self.order]
        return RiskSets(self.order[mask], self.event[mask], self.tie_group[mask], self.site[mask])

    @cached_property
    def event_counts(self) -> Floats:
        """Each tie group's number of events at its last row, and 0 at all other rows."""
        last_rows = self.tie_group.searchsorted(self.tie_group[self.event], side="right") - 1
        return np.bincount(last_rows, minlength=len(self.event)).astype(float)

    @cached_property
    def site_bounds(self) -> Ints:
        """The first row of each site, followed by the row count."""
        if self.site[0] == self.site[-1]:
            return np.array([0, len(self.site)])
        starts = np.flatnonzero(self.site[1:] != self.site[:-1]) + 1
        return np.concatenate(([0], starts, [len(self.site)]))

    def center_within_sites(self, x: Floats) -> Floats:
        """Subtract each site's means from sorted rows. A constant column becomes exactly 0."""
        centered = x.copy()
        for block in np.split(centered, self.site_bounds[1:-1]):
            block -= block[0].copy()
            block -= block.mean(axis=0)
        return centered

    def compute_log_likelihoods(self, scores: Floats) -> Floats:
        """Return the log partial likelihood of each column. The rows are not yet sorted."""
        total = np.zeros(scores.shape[1])
        for start, stop in zip(self.site_bounds[:-1], self.site_bounds[1:], strict=True):
            values = scores[self.order[start:stop]]
            values = np.maximum(values - values.max(axis=0), -_MAX_SCORE_RANGE)
            log_totals = np.log(np.cumsum(np.exp(values), axis=0))
            total += self.event[start:stop] @ values - self.event_counts[start:stop] @ log_totals
        return total


def get_sites(outcome: Outcome) -> Ints | None:
    """Return each sample's site, if training forms the outcome's risk sets within sites."""
    return outcome.sites if isinstance(outcome, SurvivalOutcome) else None


def compute_site_offsets(values: Floats, sites: Ints, query_sites: Ints) -> Floats:
    """Return the mean of each queried site less the overall mean; 0 for a site without rows."""
    distinct, inverse = np.unique(query_sites, return_inverse=True)
    is_member = distinct[:, None] == sites
    weights = is_member / np.maximum(is_member.sum(axis=1, keepdims=True), 1)
    return (weights @ (values - values.mean(axis=0)))[inverse]
