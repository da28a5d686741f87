import math

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import gxstats as gx

TIME, EVENT = [2, 4, 5, 7, 3, 6, 8, 9], [1, 1, 1, 0, 1, 0, 1, 0]
GROUP = ["high"] * 4 + ["low"] * 4


def get_note_codes(result):
    return {note.code for note in result.notes}


def test_two_groups_match_r_and_both_are_named():
    result = gx.survival(TIME, EVENT, GROUP, reference="low")
    test, ratio = result["log_rank"], result["hazard_ratio"]
    assert (test.statistic, test.p_value) == pytest.approx((1.3933, 0.23785), abs=5e-5)
    assert (ratio.estimate, ratio.conf_low, ratio.conf_high) == pytest.approx(
        (3.596, 0.372, 34.81), rel=2e-3
    )
    assert "hazard ratio, high vs low" in result.summary()
    turned = gx.survival(TIME, EVENT, GROUP, reference="high")["hazard_ratio"]
    assert turned.estimate == pytest.approx(1 / ratio.estimate)


def test_reference_group_is_never_guessed():
    with pytest.raises(gx.InputError, match=r"reference=.*'high' \(4\), 'low' \(4\)"):
        gx.survival(TIME, EVENT, GROUP)
    with pytest.raises(gx.InputError, match="'medium' does not occur"):
        gx.survival(TIME, EVENT, GROUP, reference="medium")
    assert gx.survival(TIME, EVENT, np.array(GROUP) == "high").reference is False


def test_events_coded_two_and_one_need_their_value_named():
    coded = np.add(EVENT, 1)
    with pytest.raises(gx.InputError, match="event_value"):
        gx.survival(TIME, coded, GROUP, reference="low")
    with pytest.raises(gx.InputError, match="does not occur"):
        gx.survival(TIME, coded, GROUP, reference="low", event_value="dead")
    result = gx.survival(TIME, coded, GROUP, reference="low", event_value=2)
    assert result["log_rank"].p_value == pytest.approx(0.23785, abs=1e-5)


def test_a_third_event_value_is_not_taken_for_censoring():
    with pytest.raises(gx.InputError, match="'daed'"):
        gx.kaplan_meier([1, 2, 3], ["dead", "alive", "daed"], event_value="dead")


def test_median_not_reached_and_survival_after_follow_up_undefined():
    result = gx.kaplan_meier([1, 2, 3, 4], [1, 0, 0, 0], times=[4, 60])
    assert math.isnan(result.median)
    assert "not reached" in result.summary()
    np.testing.assert_array_equal(result.tidy()["estimate"][1:], [0.75, np.nan])
    assert "beyond_follow_up" in get_note_codes(result)


def test_survival_stays_zero_once_everyone_has_had_the_event():
    assert gx.kaplan_meier([1, 2], [1, 1]).at(60)["survival"].item() == 0


def test_interval_is_undefined_before_the_first_event():
    row = gx.kaplan_meier([1, 5, 6], [0, 1, 0], times=[2])["survival"]
    assert row.estimate == 1
    assert math.isnan(row.conf_low)


@pytest.mark.parametrize("wrong", [-1, math.inf])
def test_impossible_time_is_an_error_naming_the_patient(wrong):
    with pytest.raises(gx.InputError, match="sample P2"):
        gx.kaplan_meier(pd.Series([1, wrong], ["P1", "P2"]), [1, 1])


def test_median_is_the_midpoint_where_the_curve_is_one_half():
    assert gx.kaplan_meier([1, 2, 3, 4], [1, 1, 1, 1]).median == 2.5


@pytest.mark.parametrize(
    ("conf_type", "limits"), [("log", (0.4259, 1)), ("log-log", (0.1279, 0.9605))]
)
def test_patient_censored_at_an_event_time_is_still_at_risk(conf_type, limits):
    result = gx.kaplan_meier([2, 2, 3, 5], [1, 0, 1, 0], times=[2, 3], conf_type=conf_type)
    assert result.at([2, 3])["survival"].tolist() == [0.75, 0.375]
    row = result["survival"]
    assert (row.conf_low, row.conf_high) == pytest.approx(limits, abs=5e-5)
    assert f"{conf_type} limits" in row.method


def test_times_that_differ_by_rounding_are_tied():
    assert gx.kaplan_meier([0.1 + 0.2, 0.3, 1], [1, 0, 1]).survival[0] == pytest.approx(2 / 3)


@pytest.mark.parametrize("reference", [0, 1])
def test_group_without_events_has_no_finite_hazard_ratio(reference):
    events = [1, 1, 1, 0, 0, 0]
    result = gx.survival([1, 2, 3, 4, 5, 6], events, events, reference=reference)
    ratio = result["hazard_ratio"]
    assert result["log_rank"].p_value == pytest.approx(0.02460, abs=1e-5)
    assert math.isnan(ratio.estimate)
    assert math.isnan(ratio.p_value)
    assert "no_finite_estimate" in get_note_codes(result)
    # By hand: at the limit h, the first group's three all fail first one time in forty.
    h, open_end = (
        (1 / ratio.conf_high, ratio.conf_low) if reference else (ratio.conf_low, ratio.conf_high)
    )
    assert open_end == (0 if reference else math.inf)
    assert math.prod(k * h / (k * h + 3) for k in (3, 2, 1)) == pytest.approx(0.025, rel=1e-4)


@pytest.mark.parametrize(
    ("event", "group", "code"),
    [([0] * 8, GROUP, "no_events"), (EVENT, ["high"] * 8, "one_group")],
)
def test_no_events_or_one_group_gives_no_test_and_a_reason(event, group, code):
    result = gx.survival(TIME, event, group, reference="low")
    assert math.isnan(result["log_rank"].p_value)
    assert math.isnan(result["hazard_ratio"].estimate)
    assert code in get_note_codes(result)
    assert list(result.tidy()) == list(gx.survival(TIME, EVENT, GROUP, reference="low").tidy())
    assert result.plot(Figure().subplots()).lines


def test_group_censored_before_any_event_adds_no_degree_of_freedom():
    result = gx.survival([1, *TIME], [0, *EVENT], ["early", *GROUP], reference="low")
    assert result["log_rank"].extra["df"] == 1
    assert result["log_rank"].statistic == pytest.approx(1.3933, abs=5e-5)


def test_patients_are_matched_by_id_and_incomplete_ones_counted():
    ids = list("abcdefgh")
    time = pd.Series([*TIME, np.nan], [*ids, "x"])
    event = pd.Series([*EVENT, 1], [*ids, "x"])[::-1]
    group = pd.Series([*GROUP, "low"], [*ids, "x"]).sample(frac=1, random_state=1)
    result = gx.survival(time, event, group, reference="low")
    assert result["log_rank"].p_value == pytest.approx(0.23785, abs=1e-5)
    assert "1 sample with no value for time ('x')" in result.notes[0].message


def test_missing_covariate_excludes_a_patient_from_the_adjusted_model_only():
    age = [50, 61, np.nan, 70, 66, 52, 58, 55]
    result = gx.survival(TIME, EVENT, GROUP, reference="low", adjust={"age": age})
    assert (result.cox.n, result.adjusted.n) == (8, 7)
    alone = gx.cox(TIME, EVENT, {"high": np.array(GROUP) == "high", "age": age})
    assert result["adjusted_hazard_ratio"].estimate == pytest.approx(alone["hazard_ratio"].estimate)
    assert "samples_left_out" in get_note_codes(result)


def test_group_that_a_covariate_determines_gets_no_adjusted_ratio():
    result = gx.survival(TIME, EVENT, GROUP, reference="low", adjust={"site": list("aaaabbbb")})
    assert math.isnan(result["adjusted_hazard_ratio"].estimate)
    assert math.isnan(result["adjusted_likelihood_ratio"].p_value)
    assert "aliased_covariate" in get_note_codes(result)


def test_plot_counts_those_at_risk_and_keeps_labels_as_text():
    figure = Figure(layout="constrained")
    group = ["$5_$10"] * 4 + ["_low"] * 4
    ax = gx.survival(TIME, EVENT, group, reference="_low").plot(figure.subplots())
    figure.draw_without_rendering()
    words = [each.get_text() for each in ax.texts]
    at_risk = [str(sum(t >= tick for t in TIME[:4])) for tick in ax.get_xticks()]
    assert words[words.index(r"\$5_\$10") + 1 :] == at_risk
    assert len(ax.get_legend().get_texts()) == 2


def test_a_score_given_as_the_group_is_refused():
    with pytest.raises(gx.InputError, match="a score or an id"):
        gx.survival(np.arange(60), np.ones(60), np.arange(60) / 7, reference=0)
