import math

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats

import gxstats as gx

# Shrout and Fleiss's six targets and four judges.
RATINGS = [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]]
FIRST = np.array([1.0, 2.2, 2.9, 4.1, 5.3, 5.8, 7.4, 8.0])
SECOND = np.array([1.4, 2.1, 3.6, 4.4, 5.2, 6.9, 7.9, 8.8])


def get_estimate_and_limits(row):
    return row.estimate, row.conf_low, row.conf_high


def test_intraclass_correlations_of_the_textbook_example():
    result = gx.reproducibility(RATINGS, threshold=2)
    assert get_estimate_and_limits(result["icc"]) == pytest.approx((0.29, 0.019, 0.76), abs=0.005)
    assert get_estimate_and_limits(result["icc_consistency"]) == pytest.approx(
        (0.71, 0.34, 0.95), abs=0.005
    )
    assert result["within_sd"].estimate ** 2 == pytest.approx(np.var(RATINGS, 1, ddof=1).mean())
    assert result["overall_agreement"].estimate == 4 / 6
    assert sum(len(line.get_xdata()) for line in result.plot(Figure().subplots()).lines[1:]) == 24


def test_bland_altman_rows_match_scipy():
    result, differences = gx.reproducibility(FIRST, SECOND), SECOND - FIRST
    interval = stats.ttest_rel(SECOND, FIRST).confidence_interval()
    assert get_estimate_and_limits(result["bias"]) == pytest.approx((differences.mean(), *interval))
    factors = stats.nct.ppf([0.025, 0.975], 7, stats.norm.ppf(0.975) * math.sqrt(8)) / math.sqrt(8)
    upper = differences.mean() + np.array([1.959964, *factors]) * differences.std(ddof=1)
    assert get_estimate_and_limits(result["upper_limit"]) == pytest.approx(upper)
    line = stats.linregress((FIRST + SECOND) / 2, differences)
    assert result["proportional_bias"].conf_high == pytest.approx(
        line.slope + stats.t.ppf(0.975, 6) * line.stderr
    )


def test_a_shifted_platform_agrees_only_after_its_cut_off_moves():
    same_cut = gx.reproducibility(FIRST, FIRST + 3, threshold=5)
    assert same_cut["icc_consistency"].estimate == pytest.approx(1)
    assert same_cut["icc"].estimate < 0.6
    assert (same_cut["ppa"].estimate, same_cut["npa"].estimate) == (1, 1 / 4)
    moved = gx.reproducibility(FIRST, FIRST + 3, threshold=(5, 8))
    assert moved["overall_agreement"].estimate == 1
    lower = gx.reproducibility(FIRST, FIRST + 3, threshold=5, direction="lower")
    assert (lower["ppa"].estimate, lower["npa"].estimate) == (1 / 4, 1)
    assert len(same_cut.plot_scatter(Figure().subplots()).lines[1].get_xdata()) == 3


def test_samples_are_matched_by_id():
    ids = list("abcdefgh")
    result = gx.reproducibility(pd.Series(FIRST, ids), pd.Series(SECOND, ids)[:0:-1])
    assert result["icc"].estimate == gx.reproducibility(FIRST[1:], SECOND[1:])["icc"].estimate
    assert result.notes[0].code == "samples_left_out"


@pytest.mark.parametrize("scores", [FIRST, np.full(8, 7.1)], ids=["identical", "constant"])
def test_no_variation_gives_no_interval_of_zero_width(scores):
    result = gx.reproducibility(scores, scores)
    assert result.tidy()["conf_low"].isna().all()
    assert result.notes[0].code == "undefined_estimate"
    assert result.plot(Figure().subplots()).get_ylabel() == "second minus first"


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ((FIRST,), "2 to 100"),
        (([1, 2], [1, 2]), "Three samples"),
        (([1, 2, 3], [1, 2, np.inf]), "infinite"),
    ],
)
def test_bad_input_is_refused(inputs, message):
    with pytest.raises(gx.InputError, match=message):
        gx.reproducibility(*inputs)


def test_samples_all_on_one_side_of_the_cut_off_are_noted():
    result = gx.reproducibility(FIRST, SECOND, threshold=8.5)
    assert result["overall_agreement"].estimate == 7 / 8
    assert result.notes[0].code == "one_call_only"
