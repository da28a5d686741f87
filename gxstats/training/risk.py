"""Risk groups and the risk at the horizon, learnt from a training set's inner held-out scores."""

import math
from collections.abc import Sequence

import numpy as np

from gxstats.algorithms.cox_solver import fit_cox_slopes
from gxstats.core import checks
from gxstats.core.aggregation import compute_patient_weights
from gxstats.core.errors import InputError
from gxstats.core.outcomes import Outcome, OutcomeKind
from gxstats.core.survival_outcome import require_survival
from gxstats.core.types import Floats, Ints
from gxstats.models.risk import RiskCalibration, RiskGroups
from gxstats.stats.risk_sets import RiskSets

DEFAULT_RISK_QUANTILES = (0.5,)
# Bounds on logarithms, so that no risk set's total and no baseline survival underflows to 0.
_MAX_LOG_HAZARD_RATIO = 300.0
_MAX_CUMULATIVE_HAZARD = 700.0


def resolve_risk_quantiles(quantiles: object, kind: OutcomeKind) -> tuple[float, ...]:
    """Check the parameter ``risk_quantiles``. It is empty for an outcome without risk groups."""
    if quantiles is None:
        return DEFAULT_RISK_QUANTILES if kind == "survival" else ()
    if kind != "survival":
        raise InputError("risk_quantiles= is for time to event. For two classes, use cutoff=.")
    listed = np.ravel(np.asarray(quantiles, dtype=object))
    values = tuple(checks.check_fraction("Each of risk_quantiles", value) for value in listed)
    if not values or (np.diff(values) <= 0).any():
        raise InputError(
            f"risk_quantiles must be one or more increasing fractions, not {quantiles!r}."
        )
    return values


def fit_risk_groups(
    scores: Floats, quantiles: Sequence[float] = DEFAULT_RISK_QUANTILES
) -> RiskGroups:
    """Cut at ``quantiles`` of ``scores``, but above a tied minimum, which would leave no group."""
    levels = np.unique(scores)
    lowest_cutoff = levels[:2].mean()
    return RiskGroups(cutoffs=np.maximum(np.quantile(scores, quantiles), lowest_cutoff).tolist())


def fit_risk_calibration(
    scores: Floats, outcome: Outcome, patients: Ints
) -> RiskCalibration | None:
    """Cox's slope within sites, and Breslow's baseline at the horizon; None without a horizon.

    The baseline pools the sites, because a new patient may come from another. In it, each patient
    has a total weight of 1.
    """
    outcome = require_survival(outcome)
    if outcome.horizon is None:
        return None
    [slope] = fit_cox_slopes(scores[:, None], RiskSets.from_outcome(outcome))
    weights, follow_up = compute_patient_weights(patients), outcome.follow_up
    center = float(np.average(scores, weights=weights))
    log_ratios = np.clip(slope * (scores - center), -_MAX_LOG_HAZARD_RATIO, _MAX_LOG_HAZARD_RATIO)
    exits = np.bincount(follow_up.time_index, weights * np.exp(log_ratios))
    hazards = (
        np.bincount(follow_up.time_index, weights * outcome.event) / exits[::-1].cumsum()[::-1]
    )
    cumulative_hazard = hazards[follow_up.times <= outcome.horizon].sum()
    return RiskCalibration(
        horizon=outcome.horizon,
        slope=float(slope),
        center=center,
        baseline_survival=math.exp(-min(cumulative_hazard, _MAX_CUMULATIVE_HAZARD)),
    )
