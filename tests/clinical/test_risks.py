import math

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import special

import gxstats as gx


def simulate_cohort(n, slope=1.0, seed=0):
    rng = np.random.default_rng(seed)
    logit = rng.normal(-1.5, 1.5, n)
    return rng.random(n) < special.expit(slope * logit), special.expit(logit)


def test_overconfident_risks_have_a_slope_below_one():
    result = gx.calibration(*simulate_cohort(3000, slope=0.5))
    slope = result["calibration_slope"]
    assert slope.conf_low < 0.5 < slope.conf_high < 1
    assert slope.statistic == pytest.approx((slope.estimate - 1) / slope.std_error)


def test_prior_moves_risks_to_a_case_control_sample():
    y, risk = simulate_cohort(20_000)
    kept = y | (np.arange(len(y)) % 4 == 0)
    raw = gx.calibration(y[kept], risk[kept])["calibration_in_the_large"]
    moved = gx.calibration(y[kept], risk[kept], prior=y.mean())["calibration_in_the_large"]
    assert raw.conf_low < math.log(4) < raw.conf_high
    assert moved.conf_low < 0 < moved.conf_high


def test_smooth_errors_are_those_of_r_when_one_risk_is_common():
    risk = np.array([0.2] * 8 + [0.5, 0.7, 0.9])
    result = gx.calibration([0, 1, 0, 0, 0, 1, 0, 0, 1, 0, 1], risk)
    smooth = np.array([0.25] * 8 + [1, 0.621219540718, 0.720341045286])  # R: lowess(iter=0)
    assert result["calibration_error"].estimate == pytest.approx(np.abs(smooth - risk).mean())


@pytest.mark.parametrize(
    "risk", [[0, 0.6, 0.4, 0.9], [0.1, 0.2, 0.8, 0.9], [0.3] * 4], ids=["zero", "separated", "flat"]
)
def test_slope_without_an_estimate_is_undefined_with_a_reason(risk):
    result = gx.calibration([0, 0, 1, 1], risk)
    assert math.isnan(result["calibration_slope"].estimate)
    assert math.isnan(result["calibration_intercept"].estimate)
    assert result["brier"].estimate == pytest.approx(np.mean(np.subtract([0, 0, 1, 1], risk) ** 2))
    assert result.notes[0].code == "undefined_estimate"
    assert result.plot(Figure().subplots()).get_xlabel() == "Predicted risk"


def test_groups_keep_equal_risks_together():
    risk = np.repeat([0.1, 0.5, 0.9], [70, 10, 20])
    table = gx.calibration(np.arange(100) >= 75, risk).table()
    assert table[["n", "count"]].to_numpy().tolist() == [[70, 0], [10, 5], [20, 20]]


@pytest.mark.parametrize("function", [gx.calibration, gx.decision_curve])
def test_scores_that_are_not_probabilities_are_refused(function):
    with pytest.raises(gx.InputError, match=r"sample 1 has 35\. If they are percentages"):
        function([0, 1, 1], [0.5, 35, 80])


def test_net_benefit_by_hand_with_treatment_at_the_threshold():
    data = pd.DataFrame(
        {"y": [0, 0, 0, 1, 1], "a": [0.1, 0.2, 0.3, 0.2, 0.9], "b": [0, 0, 0, 0, 1]}
    )
    result = gx.decision_curve("y ~ a + b", data=data, thresholds=[0.2])
    assert result.tidy()["estimate"].tolist() == pytest.approx([2 / 5 - 2 / 5 / 4, 1 / 5])
    legend = result.plot(Figure().subplots()).get_legend()
    assert [each.get_text() for each in legend.get_texts()] == ["a", "b", "Treat all", "Treat none"]
    assert "treat all" in result.summary()


@pytest.mark.parametrize("prevalence", [None, 0.05])
def test_net_benefit_interval_nears_the_normal_one_in_large_samples(prevalence):
    y, risk = simulate_cohort(50_000)
    row = gx.decision_curve(y, risk, thresholds=[0.3], prevalence=prevalence)["net_benefit"]
    gain = (risk >= 0.3) * np.where(y, 1, -3 / 7)
    variance = gain.var() / len(y)
    if prevalence:
        parts = ((y, prevalence), (~y, 1 - prevalence))
        variance = sum(weight**2 * gain[rows].var() / rows.sum() for rows, weight in parts)
    assert row.conf_high - row.conf_low == pytest.approx(2 * 1.96 * math.sqrt(variance), rel=0.01)


@pytest.mark.parametrize("thresholds", [[0], [1], [20], []])
def test_impossible_thresholds_are_refused(thresholds):
    with pytest.raises(gx.InputError, match="threshold"):
        gx.decision_curve([0, 1], [0.1, 0.9], thresholds=thresholds)


def test_added_value_equals_nested_fits_by_statsmodels():
    from statsmodels.discrete.discrete_model import Logit

    y, risk = simulate_cohort(150)
    rng = np.random.default_rng(1)
    base = pd.DataFrame({"age": rng.normal(60, 9, 150), "stage": rng.choice(list("abc"), 150)})
    columns = pd.get_dummies(base, drop_first=True, dtype=float).assign(one=1)
    reduced, full = (Logit(y, x).fit(disp=0) for x in (columns, columns.assign(score=risk)))
    result = gx.added_value(y, risk, base=base)
    assert result["likelihood_ratio"].statistic == pytest.approx(2 * (full.llf - reduced.llf))
    assert math.log(result["odds_ratio"].estimate) == pytest.approx(full.params["score"])
    assert result["odds_ratio"].std_error == pytest.approx(full.bse["score"])
    assert result["auc_gain"].estimate > 0.15
    assert len(result.plot(Figure().subplots()).get_yticklabels()) == 4


def test_noise_does_not_increase_the_cross_validated_auc():
    """The apparent AUC would increase by about 0.1 with ten more noise columns."""
    gains = []
    for seed in range(5):
        y, risk = simulate_cohort(80, seed=seed)
        noise = pd.DataFrame(np.random.default_rng(100 + seed).normal(size=(80, 10)))
        gains.append(gx.added_value(y, noise, base=risk)["auc_gain"].estimate)
    assert np.mean(gains) < 0


def test_separating_marker_has_a_test_but_no_odds_ratio():
    result = gx.added_value([0] * 6 + [1] * 6, np.arange(12))
    assert result["likelihood_ratio"].statistic == pytest.approx(24 * math.log(2))
    assert math.isnan(result["odds_ratio"].estimate)
    assert result.notes[0].code == "no_finite_estimate"


def test_score_that_repeats_a_factor_adds_no_test():
    y, risk = simulate_cohort(60)
    result = gx.added_value(y, 2 * risk, base=risk)
    assert math.isnan(result["likelihood_ratio"].p_value)
    assert result.notes[0].code == "aliased_covariate"


def test_marker_that_separates_but_for_a_tie_has_no_odds_ratio():
    marker = [0.01, 0.02, 0.03, 0.03, 0.03, 0.04, 5, 90]
    result = gx.added_value([0, 0, 0, 1, 1, 1, 1, 1], marker)
    assert math.isnan(result["odds_ratio"].estimate)
    assert result.loglik_full == pytest.approx(math.log(4 / 27), abs=1e-6)  # the tied three
