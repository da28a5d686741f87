"""Absolute risk, strata and competing risks. The values from R are among the reference cases."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import gxstats as gx


@pytest.fixture
def data():
    index = np.arange(60)
    columns = {
        "time": index * 7 % 23 + 1,
        "event": index % 4 != 1,
        "x": index * 5 % 11,
        "grade": np.array(["low", "high", "mid"])[index % 3],
        "site": np.where(index % 5 < 2, "B", "A"),
    }
    return pd.DataFrame(columns)


def test_a_stratified_model_matches_r(data):
    # fit <- coxph(Surv(time, event) ~ x + grade + strata(site)); cox.zph(fit); survfit(fit, new)
    fit = gx.cox("time", "event", ["x", "grade"], strata="site", data=data)
    assert fit.estimates[-1].statistic == pytest.approx(0.87450859)
    new = pd.DataFrame({"x": [2, 7, 1], "grade": ["mid", "high", None], "site": ["A", "B", "A"]})
    risks = fit.predict_risk(new, horizon=10, strata="site")
    expected = [
        [0.37702687, 0.12441396, 0.18694900, 0.66114042],
        [0.33219653, 0.11681108, 0.15863445, 0.61085721],
    ]
    np.testing.assert_allclose(risks.iloc[:2], expected, rtol=1e-6)
    assert risks.iloc[2].isna().all()
    for changed, horizon, message in (({"grade": "x"}, 10, "level of grade"), ({}, 99, "beyond")):
        with pytest.raises(gx.InputError, match=message):
            fit.predict_risk(new.assign(**changed), horizon=horizon, strata="site")


def test_a_stratum_without_events_changes_no_estimate(data):
    extended = pd.concat([data, data.assign(site="C", event=False)], ignore_index=True)
    fits = [gx.cox("time", "event", "x", strata="site", data=d) for d in (data, extended)]
    pd.testing.assert_frame_equal(*(fit.tidy().iloc[:4] for fit in fits))


def test_risks_and_means_without_censoring_are_plain_averages():
    y = gx.SurvivalOutcome([1, 2, 3, 8, 6, 7, 8, 9], [1] * 8)
    result = gx.survival(y, [1, 1, 1, 1, 0, 0, 0, 0], horizon=5, tau=7)
    assert result["risk_difference"].estimate == pytest.approx(0.75)
    assert result["rmst_difference"].estimate == pytest.approx((13 - 27) / 4)
    expected = gx.proportion(0, 4).estimates[0]
    assert (result["risk"].estimate, result["risk"].conf_high) == pytest.approx(
        (0, expected.conf_high)
    )


def test_a_group_that_is_not_followed_to_the_horizon_has_no_risk():
    result = gx.survival([1, 2, 3, 9], [1, 0, 1, 0], [0, 0, 1, 1], horizon=5, tau=5)
    assert np.isnan([result[t].estimate for t in ("risk", "risk_difference", "rmst_ratio")]).all()
    assert "beyond_follow_up" in [note.code for note in result.notes]


def test_the_incidence_of_a_single_cause_is_one_minus_kaplan_meier(data):
    result = gx.estimate_cumulative_incidence("time", "event", times=[10], data=data)
    expected = gx.kaplan_meier("time", "event", times=[10], data=data)["survival"]
    actual = result["cumulative_incidence"]
    assert (1 - actual.estimate, actual.std_error) == pytest.approx(
        (expected.estimate, expected.std_error)
    )


def test_named_causes_need_the_censoring_label(data):
    arguments = data["time"], data["grade"], data["site"]
    with pytest.raises(gx.InputError, match="censored="):
        gx.estimate_cumulative_incidence(*arguments)
    result = gx.estimate_cumulative_incidence(*arguments, censored="low")
    assert result.causes == ("high", "mid")
    assert "high: Gray's test" in result.summary()
    assert len(result.plot(Figure().subplots(), cause="mid").lines) == 2
    totals = (
        result.table().groupby(["group", "time"]).agg({"incidence": "sum", "event_free": "first"})
    )
    np.testing.assert_allclose(totals.sum(axis=1), 1)
