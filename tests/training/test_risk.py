"""Risk groups and the risk at the horizon."""

import numpy as np
import pytest

import gxstats as gx
from gxstats.models.risk import RiskCalibration
from gxstats.training.risk import fit_risk_calibration, fit_risk_groups


def test_calibration_recovers_the_true_risks_of_an_overconfident_score():
    rng = np.random.default_rng(0)
    log_hazard, censoring_time = rng.normal(size=5000), rng.uniform(0, 3, 5000)
    event_time, scores = rng.exponential(np.exp(-log_hazard)), 7 + 2 * log_hazard
    outcome = gx.SurvivalOutcome(
        np.minimum(event_time, censoring_time), event_time < censoring_time
    )
    calibration = fit_risk_calibration(scores, outcome.with_horizon(1), np.arange(5000))
    assert calibration.slope == pytest.approx(0.5, abs=0.03)
    assert calibration.compute_risks(scores) == pytest.approx(
        1 - np.exp(-np.exp(log_hazard)), abs=0.03
    )
    assert RiskCalibration.model_validate_json(calibration.model_dump_json()) == calibration


def test_baseline_counts_each_patient_once():
    # Nelson-Aalen for three patients with events at 1 and 2: 1/3 + 1/2.
    outcome = gx.SurvivalOutcome([1, 1, 2, 3], [1, 1, 1, 0]).with_horizon(2)
    calibration = fit_risk_calibration(np.zeros(4), outcome, np.array([0, 0, 1, 2]))
    assert calibration.baseline_survival == pytest.approx(np.exp(-5 / 6))
    assert calibration.compute_risks(np.array([-1e9, 1e9])).tolist() == [0, 1]


def test_cutoff_is_the_median_unless_that_leaves_the_low_group_empty():
    assert fit_risk_groups(np.array([1.0, 2, 4, 9])).cutoffs == [3]
    scores = np.array([0.0, 0, 0, 0, 1])
    assert fit_risk_groups(scores).assign_groups(scores).tolist() == [0, 0, 0, 0, 1]


@pytest.mark.parametrize("quantiles", [(0.6, 0.4), (), 50, "median"])
def test_invalid_risk_quantiles_are_refused(quantiles):
    with pytest.raises(gx.InputError, match="risk_quantiles"):
        gx.method("averaged_ridge", risk_quantiles=quantiles).build_spec()
