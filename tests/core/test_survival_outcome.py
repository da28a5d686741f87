import pickle

import numpy as np
import pandas as pd
import pytest

import gxstats as gx
from gxstats.core.survival_outcome import align_with_survival


def test_samples_are_matched_by_id_and_incomplete_ones_are_counted():
    time = pd.Series([0, 2, 3, np.nan, 5], index=list("abcde"))
    event = pd.Series([1, 1, 0, 1, 0], index=list("edcba"))
    score = pd.Series([50, 40, np.nan, 20, 10, 60], index=list("edcbaf"))
    samples = align_with_survival(gx.SurvivalOutcome(time, event), {"score": score})
    assert samples.ids.tolist() == ["a", "b", "e"]
    assert samples.outcome.time.tolist() == [0, 2, 5]
    assert samples.outcome.get_strata().tolist() == [0, 1, 1]
    assert samples.get_numbers("score").tolist() == [10, 20, 50]
    assert [group.count for group in samples.left_out] == [1, 1, 1]


def test_a_matrix_sets_the_sample_order():
    outcome = gx.SurvivalOutcome(pd.Series([1, 2, 3], index=list("abc")), [1, 0, 1])
    matrix = pd.DataFrame({"gene": [3, 1, 2]}, index=list("cab"))
    aligned = align_with_survival(outcome, {"X": matrix}, tables=["X"]).outcome
    assert pickle.loads(pickle.dumps(aligned)).time.tolist() == [3, 1, 2]


@pytest.mark.parametrize(
    ("time", "event", "message"),
    [
        ([1, -2], [1, 0], "not negative"),
        ([1, 2], [1, 2], "event_value="),
        ([1, 2], pd.Series([1, 0], name="CNSR"), "censoring flag"),
        ([1, 2, 3], [1, 0], "equally long"),
    ],
)
def test_invalid_follow_up_is_refused(time, event, message):
    with pytest.raises(gx.InputError, match=message):
        gx.SurvivalOutcome(time, event)


@pytest.mark.parametrize(
    ("horizon", "message"),
    [(None, "needs horizon="), (60, "ends at 5 years"), (0.5, "first is at 1 year\\.")],
)
def test_an_invalid_horizon_is_refused(horizon, message):
    outcome = gx.SurvivalOutcome([1, 2, 5], [1, 1, 0], time_unit="years")
    assert outcome.check_horizon(5) == 5
    with pytest.raises(gx.InputError, match=message):
        outcome.check_horizon(horizon)


def test_only_events_limit_the_training_size():
    outcome = gx.SurvivalOutcome([1, 2, 3], [1, 1, 1])
    outcome.check_training_size(np.arange(3), None, 3)
    with pytest.raises(gx.InputError, match="3 patients with an event"):
        outcome.check_training_size(np.arange(3), np.array([0, 0, 1]), 3)


def test_two_class_functions_refuse_it_by_name():
    with pytest.raises(gx.InputError, match="SurvivalOutcome"):
        gx.best_threshold(gx.SurvivalOutcome([1, 2, 3], [1, 0, 1]), [3, 2, 1])
