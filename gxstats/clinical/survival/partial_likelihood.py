"""Cox's partial likelihood, and the score test of proportional hazards that shares its sums."""

import math
from dataclasses import dataclass

import numpy as np

from gxstats.core.follow_up import FollowUp
from gxstats.core.types import Bools, Floats, Ints
from gxstats.stats.likelihood import (
    LikelihoodFit,
    find_independent_columns,
    invert_information,
    maximize_likelihood,
    scale_to_unit_range,
)

TIES = ("efron", "breslow")

# Relative risks within e^600 of each other can be summed without underflow.
_MAX_PREDICTOR_RANGE = 600


@dataclass(frozen=True)
class RiskSets:
    """For each event: the log of its risk set's total risk, and that set's mean covariates."""

    predictor: Floats
    log_total: Floats
    means: Floats


class PartialLikelihood:
    """The sum of the strata's partial likelihoods, on columns scaled to unit range."""

    def __init__(
        self, follow_up: FollowUp, columns: Floats, ties: str, strata: Ints | None = None
    ) -> None:
        scaled, self.scale = scale_to_unit_range(np.asfortranarray(columns))
        self.center = columns[0] - scaled[0] * self.scale
        self.follow_up = follow_up
        self.strata = [
            Stratum(patients, scaled, rows, ties)
            for rows, patients in follow_up.split_strata(strata)
        ]

    def fit(self) -> LikelihoodFit:
        return maximize_likelihood(self, self.scale)

    def __call__(self, parameters: Floats) -> tuple[float, Floats, Floats]:
        terms = [stratum.evaluate(parameters) for stratum in self.strata]
        loglik, score, information = (np.sum(values, axis=0) for values in zip(*terms, strict=True))
        return float(loglik), score, information

    def run_proportional_hazards_tests(
        self, fit: LikelihoodFit, terms: list[Bools]
    ) -> list[tuple[float, int]]:
        """Return the score statistic and degrees of freedom for each column mask in ``terms``.

        The alternative is that the coefficients vary linearly with the Kaplan-Meier transform of
        time, which pools the strata.
        """
        at_risk, n_events, _ = self.follow_up.count_by_time()
        failed_before = 1 - np.append(1.0, np.cumprod(1 - n_events / np.maximum(at_risk, 1)))
        free = ~fit.aliased
        cross, time_block = np.zeros((2, len(free), len(free)))
        score = np.zeros(2 * len(free))
        for stratum in self.strata:
            risk_sets = stratum.compute_risk_sets(fit.parameters)
            time_transform = failed_before[self.follow_up.time_index[stratum.event_rows]]
            cross += stratum.compute_information(risk_sets, time_transform)
            time_block += stratum.compute_information(risk_sets, time_transform**2)
            score[len(free) :] += (stratum.x_events - risk_sets.means) @ time_transform
        information = np.block([[fit.information, cross], [cross, time_block]])
        tests = []
        for term in terms:
            used = np.flatnonzero(np.append(free, free & term))
            block = information[np.ix_(used, used)]
            can_test = find_independent_columns(block).all()
            statistic = (
                score[used] @ invert_information(block) @ score[used] if can_test else math.nan
            )
            tests.append((float(statistic), len(used) - fit.rank))
        return tests

    def compute_scaled_residuals(self, fit: LikelihoodFit) -> tuple[Floats, Floats]:
        """The event times, ascending, and the scaled Schoenfeld residuals plus the coefficients.

        Each row is a noisy estimate of the coefficients at that event's time.
        """
        free = ~fit.aliased
        residuals = np.hstack([s.compute_residuals(fit.parameters)[:, ::-1] for s in self.strata])
        times = np.concatenate([stratum.event_times[::-1] for stratum in self.strata])
        scaled, order = np.full(residuals.shape, np.nan), np.argsort(times, kind="stable")
        scaled[free] = invert_information(fit.information[np.ix_(free, free)]) @ residuals[free]
        return times[order], fit.coef + len(times) * scaled.T[order] / self.scale


class Stratum:
    """Patients are sorted by descending time, so risk-set totals are cumulative sums."""

    def __init__(self, follow_up: FollowUp, columns: Floats, rows: Ints, ties: str) -> None:
        order = np.argsort(-follow_up.time_index)
        time_index = follow_up.time_index[order]
        self.x = np.take(columns.T, rows[order], axis=1)
        self.events = np.flatnonzero(follow_up.event[order])
        self.x_events = np.take(self.x, self.events, axis=1)

        at_risk, n_events, _ = follow_up.count_by_time()
        event_time_index = time_index[self.events]
        self.last_at_risk = at_risk[event_time_index] - 1
        is_first = np.diff(event_time_index, prepend=-1) != 0
        self.tie_starts, self.tie = np.flatnonzero(is_first), np.cumsum(is_first) - 1
        # Efron: for the k-th of d tied events, each tied patient's weight is reduced by k/d.
        rank_in_tie = np.arange(len(self.events)) - self.tie_starts[self.tie]
        self.removed = rank_in_tie / n_events[event_time_index] * (ties == "efron")
        self.has_ties = bool(self.removed.any())

        self.event_rows = rows[order[self.events]]
        self.event_times = follow_up.times[event_time_index]
        self.last_time = float(follow_up.times[time_index[0]])

    def evaluate(self, parameters: Floats) -> tuple[float, Floats, Floats]:
        """The log partial likelihood, its score and its information."""
        risk_sets = self.compute_risk_sets(parameters)
        loglik = float((risk_sets.predictor[self.events] - risk_sets.log_total).sum())
        score = (self.x_events - risk_sets.means).sum(axis=1)
        return loglik, score, self.compute_information(risk_sets, np.ones(len(self.events)))

    def compute_residuals(self, parameters: Floats) -> Floats:
        """Schoenfeld residuals, a column per event."""
        means = self.compute_risk_sets(parameters).means
        tie_sizes = self._sum_over_ties(np.ones(means.shape[1]))
        return self.x_events - self._sum_over_ties(means) / tie_sizes

    def _sum_over_ties(self, values: Floats) -> Floats:
        return np.take(np.add.reduceat(values, self.tie_starts, axis=-1), self.tie, axis=-1)

    def compute_risk_sets(self, parameters: Floats) -> RiskSets:
        predictor = parameters @ self.x
        predictor -= predictor.max()
        if predictor[0] > -_MAX_PREDICTOR_RANGE:
            risk = np.exp(predictor)
            total = np.cumsum(risk)[self.last_at_risk]
            log_total = np.log(total)
            means = np.take(np.cumsum(self.x * risk, axis=1), self.last_at_risk, axis=1) / total
        else:  # slower, in logarithms; x + 1 is positive
            log_total = np.logaddexp.accumulate(predictor)[self.last_at_risk]
            log_sums = np.logaddexp.accumulate(np.log1p(self.x) + predictor, axis=1)
            means = np.expm1(log_sums[:, self.last_at_risk] - log_total)
        if self.has_ties:
            risk_fraction = np.exp(predictor[self.events] - log_total)
            remaining_fraction = 1 - self.removed * self._sum_over_ties(risk_fraction)
            means = (
                means - self.removed * self._sum_over_ties(risk_fraction * self.x_events)
            ) / remaining_fraction
            log_total = log_total + np.log(remaining_fraction)
        return RiskSets(predictor, log_total, means)

    def compute_information(self, risk_sets: RiskSets, weights: Floats) -> Floats:
        """The risk sets' covariance matrices, summed over events with weights of 0 or more."""
        n = len(risk_sets.predictor)
        if risk_sets.predictor[0] > -_MAX_PREDICTOR_RANGE:
            hazard = np.bincount(self.last_at_risk, weights * np.exp(-risk_sets.log_total), n)
            exposure = np.exp(risk_sets.predictor) * np.cumsum(hazard[::-1])[::-1]
        else:
            log_hazard = np.full(n, -np.inf)
            with np.errstate(divide="ignore"):
                np.logaddexp.at(
                    log_hazard, self.last_at_risk, np.log(weights) - risk_sets.log_total
                )
            exposure = np.exp(risk_sets.predictor + np.logaddexp.accumulate(log_hazard[::-1])[::-1])
        if self.has_ties:
            first = risk_sets.log_total[self.tie_starts][self.tie]
            removed = self._sum_over_ties(
                weights * self.removed * np.exp(first - risk_sets.log_total)
            )
            exposure[self.events] -= np.exp(risk_sets.predictor[self.events] - first) * removed
        return (self.x * exposure) @ self.x.T - (risk_sets.means * weights) @ risk_sets.means.T
