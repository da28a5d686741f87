"""Accuracy at a horizon. The values from R are among the reference cases."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import gxstats as gx


def simulate_cohort(n=150, seed=0):
    rng = np.random.default_rng(seed)
    score = rng.standard_normal(n).round(1)
    event_time, censoring = np.ceil([rng.exponential(8 * np.exp(-score)), rng.uniform(0, 12, n)])
    columns = {
        "time": np.minimum(event_time, censoring),
        "event": event_time <= censoring,
        "score": score,
        "weaker": score + rng.standard_normal(n),
        "risk": -np.expm1(-5 / 8 * np.exp(score)),
    }
    data = pd.DataFrame(columns, index=[f"P{i}" for i in range(n)])
    return gx.SurvivalOutcome(data["time"], data["event"]), data


def test_weights_match_a_hand_calculation():
    # The censoring at 2 leaves G = 3/4, so the case at 3 has weight 4/3 against 1 for the first.
    y, score = gx.SurvivalOutcome([1, 2, 3, 6, 7], [1, 0, 1, 0, 0]), [9, 5, 2, 3, 1]
    assert gx.roc(y, score, horizon=5).auc == pytest.approx((1 + 4 / 3 / 2) / (7 / 3))
    result = gx.accuracy(y, score, threshold=3, horizon=5)
    assert [row.estimate for row in result.estimates[:5]] == pytest.approx(
        [3 / 7, 1 / 2, 3 / 7, 1 / 2, 7 / 15]
    )


def test_complete_follow_up_to_the_horizon_equals_two_classes():
    _, data = simulate_cohort()
    is_case, score, risk = data["time"] <= 4, data["score"], data["risk"]
    y = gx.SurvivalOutcome(data["time"].where(is_case, 5), is_case)
    for function, values, options, terms in (
        (gx.accuracy, score, {"threshold": 0}, ["sensitivity", "ppv", "npv", "lr_pos"]),
        (gx.calibration, risk, {}, ["brier", "observed_over_expected"]),
        (gx.bayes_threshold, score, {"prior": 0.3, "n_boot": 0}, ["threshold", "sensitivity"]),
    ):
        actual = function(y, values, horizon=5, **options).tidy().set_index("term")
        expected = function(is_case, values, **options).tidy().set_index("term")
        cells = terms, ["estimate", "conf_low", "conf_high"]
        np.testing.assert_allclose(actual.loc[cells], expected.loc[cells])
    assert gx.roc(y, score, horizon=5).auc == pytest.approx(gx.roc(is_case, score).auc)


def test_the_curve_and_the_bayes_threshold_use_the_weights():
    y, data = simulate_cohort()
    curve = gx.roc(y, -data["score"], horizon=5, direction="lower")
    points = curve.coordinates()
    assert np.trapezoid(points["sensitivity"], points["specificity"]) == pytest.approx(curve.auc)
    rule = gx.bayes_threshold(y, data["score"], horizon=5, prior=0.3, n_boot=50)
    expected = gx.accuracy(y, data["score"], threshold=rule.threshold, horizon=5)
    assert rule["sensitivity"].estimate == pytest.approx(expected["sensitivity"].estimate)
    costs = 0.3 * (1 - points["sensitivity"]) + 0.7 * (1 - points["specificity"])
    assert rule["expected_cost"].estimate == pytest.approx(costs.min())
    assert curve.precision_recall().prevalence == pytest.approx(expected["prevalence"].estimate)


def test_duplicated_samples_of_a_patient_add_no_precision():
    y, data = simulate_cohort()
    twice = pd.concat([data, data]).reset_index(names="patient")
    doubled = gx.SurvivalOutcome(twice["time"], twice["event"])
    actual = gx.roc(doubled, "score", horizon=5, patient="patient", data=twice)["auc"]
    assert actual.std_error == pytest.approx(gx.roc(y, data["score"], horizon=5)["auc"].std_error)


def test_no_calls_count_as_errors():
    y = gx.SurvivalOutcome([1, 2, 6, 7], [1, 1, 0, 0])
    result = gx.accuracy(y, ["high", None, "low", "low"], positive_call="high", horizon=5)
    assert (result["sensitivity"].estimate, result["no_call_rate"].estimate) == (0.5, 0.25)


@pytest.mark.parametrize(
    ("function", "options"),
    [(gx.roc, {"horizon": 5}), (gx.concordance, {"method": "uno", "tau": 5})],
)
def test_paired_comparison_matches_samples_by_id(function, options):
    y, data = simulate_cohort()
    shared = data.iloc[:9:-1]
    second = function(
        gx.SurvivalOutcome(shared["time"], shared["event"]), shared["weaker"], **options
    )
    actual = gx.compare(function(y, data["score"], **options), second, paired=True)
    expected = gx.compare(function(y, shared["score"], **options), second, paired=True)
    pd.testing.assert_frame_equal(actual.tidy(), expected.tidy())
    assert "140 samples" in actual.notes[0].message
    other, other_data = simulate_cohort(seed=1)
    with pytest.raises(gx.InputError, match="same follow-up"):
        gx.compare(function(other, other_data["score"], **options), second, paired=True)


def test_uno_concordance_equals_a_sum_over_pairs():
    y, data = simulate_cohort()
    time, event, score = y.time, y.event, data["score"].to_numpy()
    factors = {
        u: 1 - ((time == u) & ~event).sum() / ((time > u) | (time == u) & ~event).sum()
        for u in range(1, 7)
    }
    weights = np.array([np.prod([f for u, f in factors.items() if u < t]) ** -2 for t in time])
    is_later = (time > time[:, None]) | (time == time[:, None]) & ~event
    pair_weights = is_later * (weights * event * (time <= 6))[:, None]
    expected = np.average((np.sign(score[:, None] - score) + 1) / 2, weights=pair_weights)
    actual = gx.concordance(y, score, method="uno", tau=6)["concordance"].estimate
    assert actual == pytest.approx(expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda y, d: gx.roc(y, d["score"]), "needs horizon="),
        (lambda y, d: gx.calibration(y, d["risk"], horizon=99), "beyond follow-up"),
        (lambda y, d: gx.concordance(y, d["score"], tau=99), "beyond follow-up"),
        (lambda y, d: gx.roc(d["event"], d["score"], horizon=5), "SurvivalOutcome"),
        (lambda y, d: gx.decision_curve(y, d["risk"], horizon=5, prevalence=0.1), "prevalence="),
        (lambda y, d: gx.accuracy(y, d["score"], horizon=5), "threshold="),
        (
            lambda y, d: gx.compare(
                *(gx.roc(y, d["score"], horizon=t) for t in (3, 5)), paired=True
            ),
            "different horizons",
        ),
    ],
)
def test_invalid_arguments_are_refused(call, message):
    with pytest.raises(gx.InputError, match=message):
        call(*simulate_cohort(40))


@pytest.mark.parametrize("risk", [[0.9, 0.8, 0.5, 0.2, 0.1], [0.5] * 5, [1, 1, 0, 0, 0]])
def test_degenerate_scores_print_and_plot(risk):
    y = gx.SurvivalOutcome([0, 2, 3, 6, 7], [1, 1, 0, 0, 1])
    for result in (
        gx.roc(y, risk, horizon=5),
        gx.accuracy(y, risk, threshold=0.5, horizon=5),
        gx.calibration(y, risk, horizon=5),
        gx.decision_curve(y, risk, horizon=5),
        gx.concordance(y, risk, method="uno", tau=5),
    ):
        assert "5 patients, 3 events" in result.summary()
        assert result.plot(Figure().subplots()).lines
        assert result.estimates[0].conf_low < result.estimates[0].conf_high or result.notes
