"""The baseline hazard of a Cox model, and the absolute risks that follow from it."""

from dataclasses import dataclass

import numpy as np

from gxstats.clinical.survival.partial_likelihood import PartialLikelihood
from gxstats.core.types import Floats
from gxstats.stats.intervals import compute_z_critical
from gxstats.stats.likelihood import LikelihoodFit, invert_information


@dataclass(frozen=True)
class BaselineHazard:
    """One stratum's hazard increments, an entry per event, for the covariate values ``center``.

    ``means`` are the risk sets' mean covariates minus ``center``. ``coef`` and ``covariance`` are 0
    for an aliased covariate.
    """

    event_times: Floats
    increments: Floats
    means: Floats
    last_time: float
    center: Floats
    coef: Floats
    covariance: Floats

    def compute_cumulative_hazard(self, times: Floats, covariates: Floats) -> Floats:
        """The cumulative hazard of one row of ``covariates`` at each of ``times``."""
        totals = np.append(0.0, np.cumsum(self.increments))
        relative_hazard = np.exp((covariates - self.center) @ self.coef)
        return totals[self.event_times.searchsorted(times, "right")] * relative_hazard

    def estimate_risk(self, time: float, covariates: Floats, conf_level: float) -> Floats:
        """Rows of the risk by ``time``, its standard error and its log-log limits.

        There is a column for each row of ``covariates``. Before the first event the risk is 0,
        without an interval.
        """
        is_included = self.event_times <= time
        increments, centered = self.increments[is_included], covariates - self.center
        gradient = centered * increments.sum() - increments @ self.means[is_included]
        variance = increments @ increments + ((gradient @ self.covariance) * gradient).sum(axis=1)
        relative_hazard = np.exp(np.minimum(centered @ self.coef, 300))
        hazard = relative_hazard * increments.sum()
        with np.errstate(over="ignore", invalid="ignore"):
            log_error = np.sqrt(variance) / increments.sum()
            factor = np.exp(compute_z_critical(conf_level) * log_error)
            risk, low, high = -np.expm1(-np.array([hazard, hazard / factor, hazard * factor]))
        return np.array([risk, (1 - risk) * hazard * log_error, low, high])


def estimate_baseline_hazards(model: PartialLikelihood, fit: LikelihoodFit) -> list[BaselineHazard]:
    """A baseline hazard for each stratum of a fit that has no infinite coefficient."""
    free, scale = ~fit.aliased, model.scale
    covariance = np.zeros(fit.information.shape)
    covariance[np.ix_(free, free)] = invert_information(fit.information[np.ix_(free, free)])
    hazards = []
    for stratum in model.strata:
        # The risk sets' totals are relative to the patient with the highest predictor.
        center = stratum.x[:, np.argmax(fit.parameters @ stratum.x)]
        risk_sets = stratum.compute_risk_sets(fit.parameters)
        hazards.append(
            BaselineHazard(
                stratum.event_times[::-1],
                np.exp(np.minimum(-risk_sets.log_total[::-1], 300)),
                (risk_sets.means.T[::-1] - center) * scale,
                stratum.last_time,
                center * scale + model.center,
                fit.parameters / scale,
                covariance / np.outer(scale, scale),
            )
        )
    return hazards
