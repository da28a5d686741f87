import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

import gxstats as gx
from gxstats.performance.proportions import estimate_effective_size
from gxstats.stats.intervals import METHODS, compute_deviance, compute_proportion_limits
from gxstats.stats.multiplicity import adjust_p


def compute_limits(*args, **options):
    row = gx.proportion(*args, **options)["proportion"]
    return row.conf_low, row.conf_high


def test_zero_or_all_successes_have_an_interval():
    assert compute_limits(0, 10) == (0, pytest.approx(0.27753, abs=1e-5))
    assert compute_limits(10, 10) == (pytest.approx(0.72247, abs=1e-5), 1)
    assert compute_limits(0, 10, method="clopper_pearson") == (0, pytest.approx(1 - 0.025**0.1))


def test_an_interval_without_width_carries_a_note():
    assert [n.code for n in gx.proportion(0, 10, method="wald").notes] == ["interval_collapsed"]


@pytest.mark.parametrize(
    ("x", "n", "level", "message"),
    [
        (12, 10, 0.95, "12"),
        (0.8, 10, 0.95, "whole"),
        (8, 10, 95, "write 0.95"),
        (0, 0, 0.95, "n must"),
    ],
)
def test_impossible_counts_and_levels_are_refused(x, n, level, message):
    with pytest.raises(gx.InputError, match=message):
        gx.proportion(x, n, conf_level=level)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("wilson", "wilson"),
        ("clopper_pearson", "beta"),
        ("jeffreys", "jeffreys"),
        ("agresti_coull", "agresti_coull"),
    ],
)
def test_fractional_counts_agree_with_statsmodels(ours, theirs):
    x, n = np.array([0.4, 7.3, 19.1]), np.array([12.5, 20.2, 19.9])
    np.testing.assert_allclose(
        compute_proportion_limits(x, n, ours), proportion_confint(x, n, method=theirs)
    )


@pytest.mark.parametrize("method", METHODS)
def test_limits_contain_the_estimate_and_are_monotone(method):
    x = np.arange(24)
    low, high = compute_proportion_limits(x, 23, method)
    assert ((low <= x / 23) & (x / 23 <= high)).all()
    assert (np.diff([low, high]) >= 0).all()
    assert np.isnan(compute_proportion_limits(0, 0, method)).all()


def test_likelihood_limits_reach_the_critical_deviance():
    x, n = np.array([0.05, 1, 500, 9_999_999]), np.array([10, 1e7, 1000, 1e7])
    for limit in compute_proportion_limits(x, n, "likelihood"):
        np.testing.assert_allclose(
            compute_deviance(x, n, limit), stats.chi2.ppf(0.95, 1), rtol=1e-5
        )


def test_null_gives_the_exact_tail():
    row = gx.proportion(9, 10, null=0.5, alternative="greater")["proportion"]
    assert (row.p_value, row.conf_high) == (pytest.approx(11 / 1024), 1)


def test_copies_of_a_sample_add_nothing_to_the_effective_size():
    values = np.random.default_rng(0).integers(0, 2, 600).astype(float)
    assert estimate_effective_size(np.repeat(values[:50], 3), np.repeat(np.arange(50), 3)) == 50
    assert estimate_effective_size(values, np.repeat(np.arange(200), 3)) > 500


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [("bh", "fdr_bh"), ("by", "fdr_by"), ("holm", "holm"), ("bonferroni", "bonferroni")],
)
def test_adjustment_agrees_with_statsmodels_and_skips_missing(ours, theirs):
    p = np.random.default_rng(1).random(40).round(2) ** 3
    adjusted = adjust_p(np.r_[np.nan, p], ours)
    np.testing.assert_allclose(adjusted, np.r_[np.nan, multipletests(p, method=theirs)[1]])
