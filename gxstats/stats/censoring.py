"""Inverse probability of censoring weights, and the weighted statistics at a horizon.

Censoring is assumed independent of the event time and of the score. An "influence" here is a
patient's first-order contribution to the error of an estimate; influences sum to 0.
"""

import math
from dataclasses import dataclass

import numpy as np

from gxstats.core.follow_up import FollowUp
from gxstats.core.types import Bools, Floats, Ints


def compute_censoring_survival(follow_up: FollowUp) -> Floats:
    """G just before each distinct time, and after the last. At one time, events leave first."""
    at_risk, events, censored = follow_up.count_by_time()
    return np.append(1.0, np.cumprod(1 - censored / np.maximum(at_risk - events, 1)))


@dataclass(frozen=True)
class HorizonWeights:
    """Each patient's status at a horizon, and their weight, which is 0 if the status is unknown.

    A case has an event at or before the horizon; a control is followed beyond it. Where follow-up
    ends exactly at the horizon, the patients censored then are the controls. ``exposure_stop`` is
    the number of distinct times at which censoring would have hidden a patient's status.
    """

    follow_up: FollowUp
    is_case: Bools
    is_control: Bools
    weights: Floats
    exposure_stop: Ints

    @classmethod
    def from_follow_up(cls, follow_up: FollowUp, horizon: float) -> HorizonWeights:
        time_index = follow_up.time_index
        stop = int(follow_up.times.searchsorted(horizon, "right"))
        is_case = follow_up.event & (time_index < stop)
        if follow_up.times[time_index.max()] == horizon:
            stop -= 1
        is_control = ~is_case & (time_index >= stop)
        exposure_stop = np.minimum(time_index, stop)
        uncensored = compute_censoring_survival(follow_up)[exposure_stop]
        return cls(
            follow_up, is_case, is_control, (is_case | is_control) / uncensored, exposure_stop
        )

    @property
    def is_known(self) -> Bools:
        return self.is_case | self.is_control

    @property
    def risk(self) -> float:
        """The risk of an event by the horizon, which equals the Kaplan-Meier estimate."""
        return float(self.weights @ self.is_case) / len(self.weights)

    def compute_influence(self, values: Floats) -> Floats:
        """The influences on ``mean(weights * values)``, allowing for the estimation of G."""
        follow_up, weighted = self.follow_up, self.weights * values
        at_risk, _, censored = follow_up.count_by_time()
        at_risk = np.maximum(at_risk, 1)
        totals = np.bincount(self.exposure_stop, weighted, len(at_risk) + 1)
        exposed_mean = np.cumsum(totals[::-1])[::-1][1:] / at_risk
        compensator = np.cumsum(exposed_mean * censored / at_risk)
        index = follow_up.time_index
        terms = weighted + ~follow_up.event * exposed_mean[index] - compensator[index]
        return (terms - terms.mean()) / len(terms)

    def estimate_mean(self, values: Floats) -> tuple[float, Floats]:
        """The weighted mean over all patients, and its influences."""
        return float(self.weights @ values) / len(values), self.compute_influence(values)

    def estimate_ratio(self, numerator: Bools, denominator: Bools) -> tuple[float, Floats]:
        """The weighted proportion of ``denominator`` in ``numerator``, and its influences."""
        total = float(self.weights @ denominator)
        if not total:
            return math.nan, np.full(len(self.weights), np.nan)
        ratio = min(float(self.weights @ numerator) / total, 1.0)
        residuals = numerator - ratio * denominator
        return ratio, self.compute_influence(residuals * len(self.weights) / total)

    def estimate_auc(self, scores: Floats) -> tuple[float, Floats]:
        """The AUC of cumulative cases against dynamic controls, and its influences."""
        if not (self.is_case.any() and self.is_control.any()):
            return math.nan, np.full(len(scores), np.nan)
        level = np.unique(scores, return_inverse=True)[1]
        case_mass, control_mass = (
            np.bincount(level, self.weights * members)
            for members in (self.is_case, self.is_control)
        )
        case_total, control_total = case_mass.sum(), control_mass.sum()
        case_placement = (np.cumsum(control_mass) - control_mass / 2) / control_total
        control_placement = 1 - (np.cumsum(case_mass) - case_mass / 2) / case_total
        auc = min(round(float(case_mass @ case_placement / case_total), 14), 1.0)
        values = np.where(
            self.is_case,
            (case_placement[level] - auc) / case_total,
            (control_placement[level] - auc) / control_total,
        )
        return auc, self.compute_influence(len(scores) * values)

    def estimate_brier(self, risk: Floats) -> tuple[float, Floats]:
        """The Brier score of predicted risks at the horizon, and its influences."""
        return self.estimate_mean((self.is_case - risk) ** 2)

    def estimate_imbalance(self, scores: Floats | Ints) -> tuple[float, Floats]:
        """How far the weights shift the mean fractional rank of ``scores``, and its influences.

        If censoring is independent of the score, the weighted patients represent the whole cohort,
        and the shift is 0 apart from sampling error.
        """
        _, level, counts = np.unique(scores, return_inverse=True, return_counts=True)
        centered_ranks = (np.cumsum(counts) - counts / 2)[level] / len(scores) - 0.5
        shift, influence = self.estimate_mean(centered_ranks)
        return shift, influence - centered_ranks / len(scores)

    def compute_variance_inflation(self, members: Bools) -> float:
        """The factor by which censoring multiplies the variance of a mean over ``members``."""
        weights = self.weights[members]
        return float(weights @ weights / weights.sum())


def compute_kish_size(weights: Floats) -> float:
    """The number of equally weighted observations whose mean is as precise."""
    return float(weights.sum() ** 2 / (weights @ weights))


def compute_influence_variance(influence: Floats, patients: Ints | None = None) -> float:
    """The variance of an estimate, from its influences summed within ``patients``."""
    totals = influence if patients is None else np.bincount(patients, influence)
    if len(totals) < 2:
        return math.nan
    variance = float(totals @ totals) * len(totals) / (len(totals) - 1)
    return 0.0 if variance < 1e-24 else variance  # smaller values are rounding error
