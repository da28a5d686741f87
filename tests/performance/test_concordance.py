import math

import numpy as np
import pytest

import gxstats as gx


def test_higher_risk_means_an_earlier_event_and_is_never_flipped():
    time, event = [1, 2, 3, 4], [1, 1, 1, 1]
    row = gx.concordance(time, event, [4, 3, 2, 1])["concordance"]
    assert (row.estimate, row.conf_high) == (1, 1)
    assert row.conf_low < 0.8
    assert gx.concordance(time, event, [1, 2, 3, 4])["concordance"].estimate == 0
    assert gx.concordance(time, event, [1, 2, 3, 4], direction="lower")["concordance"].estimate == 1


@pytest.mark.parametrize("seed", range(8))
def test_counts_and_error_equal_those_from_all_pairs(seed):
    rng = np.random.default_rng(seed)
    time, event = rng.integers(0, 12, 70), rng.random(70) < 0.6
    score = rng.integers(0, 1 + 9 * seed, 70)
    outlasts = (time[:, None] < time) | ((time[:, None] == time) & ~event)
    comparable = event[:, None] & outlasts
    credit = comparable * (1 + np.sign(score[:, None] - score)) / 2
    c = credit.sum() / comparable.sum()
    influence = (credit - c * comparable) / comparable.sum()

    result = gx.concordance(time, event, score)
    assert (result.concordant, result.tied_score) == ((credit == 1).sum(), (credit == 0.5).sum())
    assert result["concordance"].estimate == pytest.approx(c)
    error = np.linalg.norm(influence.sum(axis=0) + influence.sum(axis=1))
    assert result["concordance"].std_error == pytest.approx(error)


def test_no_comparable_pair_is_undefined_with_a_reason():
    result = gx.concordance([1, 2, 3], [0, 0, 0], [1, 2, 3])
    assert math.isnan(result["concordance"].estimate)
    assert result.notes[0].code == "undefined_estimate"
