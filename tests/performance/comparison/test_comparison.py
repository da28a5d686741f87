import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats import proportion

import gxstats as gx

Y = np.array([0, 0, 0, 0, 1, 1, 1, 1])
A, B = np.array([[1.0, 2, 3, 6, 4, 5, 7, 8], [1, 5, 2, 7, 3, 4, 8, 6]])


def get_note_codes(result):
    return [note.code for note in result.notes]


def estimate_auc_difference(a, b, **options):
    return gx.compare(a, b, **{"paired": True} | options)["auc_difference"]


def simulate_two_markers(n=120):
    rng = np.random.default_rng(0)
    truth, common = np.arange(n) % 2, rng.normal(size=n)
    return truth, *(common + rng.normal(size=n) + shift * truth for shift in (2, 1.5))


def make_binary_tests(only_first, only_second, both=10):
    counts = [both, only_first, only_second, 3, 2, 9]
    truth, first, second = np.repeat(
        [[1, 1, 1, 1, 0, 0], [1, 1, 0, 0, 1, 0], [1, 0, 1, 0, 1, 0]], counts, axis=1
    )
    return gx.accuracy(truth, first), gx.accuracy(truth, second)


@pytest.mark.parametrize(("sign", "direction"), [(1, "higher"), (-1, "lower")])
def test_paired_test_is_a_minus_b_in_either_direction(sign, direction):
    a, b = (gx.roc(Y, sign * score, direction=direction) for score in (A, B))
    row = estimate_auc_difference(a, b)
    found = (row.estimate, row.conf_low, row.conf_high, row.statistic, row.p_value)
    assert found == pytest.approx((0.1875, -0.0771, 0.4521, 1.3887, 0.16491), abs=1e-4)
    assert estimate_auc_difference(a, b, alternative="greater").p_value == pytest.approx(
        0.08246, abs=1e-5
    )


def test_a_sample_missing_from_one_curve_is_dropped_from_both():
    result = gx.compare(
        gx.roc(Y, A), gx.roc(Y, np.where(np.arange(8) == 3, np.nan, B)), paired=True
    )
    assert [row.estimate for row in result.estimates[:2]] == pytest.approx([1, 0.8333], abs=1e-4)
    assert result["auc_difference"].p_value == pytest.approx(0.3865, abs=1e-4)
    assert "samples_left_out" in get_note_codes(result)
    assert "(n = 3)" in str(result)


def test_paired_is_required_even_with_equal_labels():
    a, b = gx.roc(Y, A), gx.roc(Y, B)
    assert estimate_auc_difference(a, b, paired=False).statistic == pytest.approx(0.7071, abs=1e-4)
    with pytest.raises(TypeError):
        gx.compare(a, b)


def test_pairs_are_matched_by_id():
    ids = list("stuvwxyz")
    a, b = (
        gx.roc(pd.Series(Y, ids), pd.Series(A, ids)),
        gx.roc(pd.Series(Y, ids)[::-1], pd.Series(B, ids)),
    )
    assert estimate_auc_difference(a, b).statistic == pytest.approx(1.3887, abs=1e-4)
    assert get_note_codes(gx.compare(a, b, paired=False)) == ["samples_shared"]


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (gx.roc(np.roll(Y, 1), B), "same outcomes"),
        (gx.roc(Y[:-1], B[:-1]), "equally long"),
        (gx.roc(pd.Series(Y, list("stuvwxyz")), B), "sample ids"),
        (gx.roc(Y, B, positive=0), "negative in the other"),
        (gx.accuracy(Y, Y), "two results of roc"),
    ],
)
def test_results_that_cannot_be_paired_are_refused(other, message):
    with pytest.raises(gx.InputError, match=message):
        gx.compare(gx.roc(Y, A), other, paired=True)


@pytest.mark.parametrize("paired", [True, False])
@pytest.mark.parametrize("method", ["delong", "bootstrap"])
def test_a_difference_without_variance_has_no_p_value(method, paired):
    a, b = gx.roc([0, 0, 1, 1], [1, 2, 3, 4]), gx.roc([0, 0, 1, 1], [1, 1, 1, 1])
    result = gx.compare(a, b, paired=paired, method=method, margin=0.1)
    assert result["auc_difference"].estimate == 0.5
    assert math.isnan(result["auc_difference"].p_value)
    assert "zero_variance" in get_note_codes(result)
    assert result.non_inferior is False


def test_a_monotone_transform_makes_no_difference():
    result = gx.compare(gx.roc(Y, A), gx.roc(Y, np.exp(A)), paired=True, method="venkatraman")
    assert (result["auc_difference"].estimate, result["auc_difference"].p_value) == (0, 1)
    assert result["venkatraman"].p_value == 1


@pytest.mark.parametrize("paired", [True, False])
def test_bootstrap_agrees_with_delong(paired):
    truth, *scores = simulate_two_markers()
    curves = [gx.roc(truth, score) for score in scores]
    drawn, exact = (
        estimate_auc_difference(*curves, paired=paired, method=m) for m in ("bootstrap", "delong")
    )
    assert drawn.std_error == pytest.approx(exact.std_error, rel=0.06)
    whole = gx.compare(*curves, paired=paired, specificity=(0, 1))["partial_auc_difference"]
    assert whole.estimate == pytest.approx(exact.estimate)
    assert whole.std_error == pytest.approx(exact.std_error, rel=0.06)


def test_copies_of_each_patient_do_not_strengthen_a_comparison():
    truth, *scores = simulate_two_markers()
    patient = np.tile(np.arange(len(truth)), 3)
    once = estimate_auc_difference(*(gx.roc(truth, score) for score in scores))
    copies = [gx.roc(np.tile(truth, 3), np.tile(s, 3), patient=patient) for s in scores]
    assert estimate_auc_difference(*copies).p_value == pytest.approx(once.p_value)
    once = gx.compare(*(gx.accuracy(truth, s > 1) for s in scores), paired=True)
    copies = [gx.accuracy(np.tile(truth, 3), np.tile(s > 1, 3), patient=patient) for s in scores]
    pd.testing.assert_frame_equal(gx.compare(*copies, paired=True).confint(), once.confint())


@pytest.mark.parametrize("paired", [True, False])
def test_venkatraman_detects_crossing_curves_with_equal_areas(paired):
    rng, truth = np.random.default_rng(0), np.arange(300) % 2
    wide, narrow = (gx.roc(truth, rng.normal(size=300) * spread**truth) for spread in (3, 1 / 3))
    result = gx.compare(wide, narrow, paired=paired, method="venkatraman", n_boot=199)
    assert result["venkatraman"].p_value == 1 / 200
    assert result["auc_difference"].p_value > 0.05


def test_unpaired_venkatraman_keeps_its_level_across_scales_and_class_shares():
    rng, first, second = np.random.default_rng(0), np.arange(60) < 15, np.arange(50) < 35
    p_values = []
    for _ in range(60):
        a, b = (
            gx.roc(first, rng.normal(size=60) + first),
            gx.roc(second, np.exp(rng.normal(size=50) + second)),
        )
        p_values.append(
            gx.compare(a, b, paired=False, method="venkatraman", n_boot=39)["venkatraman"].p_value
        )
    assert 0.4 < np.mean(p_values) < 0.62


def test_mcnemar_is_exact_by_default():
    assert (
        gx.compare(*make_binary_tests(5, 0), paired=True)["sensitivity_difference"].p_value
        == 0.0625
    )
    assert gx.compare(*make_binary_tests(0, 0), paired=True)["sensitivity_difference"].p_value == 1
    one_sided = gx.compare(*make_binary_tests(5, 0), paired=True, alternative="greater")
    assert one_sided["sensitivity_difference"].p_value == 1 / 32


def test_counts_alone_cannot_be_paired():
    counts = gx.accuracy(tp=3, fn=1, fp=2, tn=4)
    with pytest.raises(gx.InputError, match="four counts"):
        gx.compare(counts, counts, paired=True)


@pytest.mark.parametrize("paired", [True, False])
@pytest.mark.parametrize("measure", ["auc", "sensitivity"])
def test_non_inferiority_changes_at_the_lower_limit(measure, paired):
    results = (gx.roc(Y, A), gx.roc(Y, B)) if measure == "auc" else make_binary_tests(2, 4)
    margin = -gx.compare(*results, paired=paired)[f"{measure}_difference"].conf_low
    tested = gx.compare(*results, paired=paired, margin=margin)
    assert tested[f"{measure}_non_inferiority"].p_value == pytest.approx(0.025)
    assert gx.compare(*results, paired=paired, margin=margin - 0.01).non_inferior is False
    assert gx.compare(*results, paired=paired, margin=0.9).non_inferior is True


def test_unpaired_differences_match_reference_values():
    a, b = gx.accuracy(tp=56, fn=14, fp=5, tn=45), gx.accuracy(tp=48, fn=32, fp=9, tn=51)
    row = gx.compare(a, b, paired=False)["sensitivity_difference"]
    # By direct maximisation of the restricted likelihood at each limit.
    for limit in (row.conf_low, row.conf_high):
        p = np.linspace(0.3, 0.99 - limit, 200_001)
        p = p[np.argmax(stats.binom.logpmf(56, 70, p + limit) + stats.binom.logpmf(48, 80, p))]
        variance = (p + limit) * (1 - p - limit) / 70 + p * (1 - p) / 80
        assert abs(0.2 - limit) / variance**0.5 == pytest.approx(1.959964, abs=1e-4)
    assert row.p_value == pytest.approx(proportion.proportions_ztest([56, 48], [70, 80])[1])
    hybrid = gx.compare(a, b, paired=False, method="newcombe")["sensitivity_difference"]
    theirs = proportion.confint_proportions_2indep(56, 70, 48, 80, method="newcomb")
    assert (hybrid.conf_low, hybrid.conf_high) == pytest.approx(theirs)


def test_options_for_the_other_kind_of_result_are_refused():
    with pytest.raises(gx.InputError, match="test= applies"):
        gx.compare(gx.roc(Y, A), gx.roc(Y, B), paired=True, test="exact")
    with pytest.raises(gx.InputError, match="specificity= applies"):
        gx.compare(*make_binary_tests(1, 1), paired=True, specificity=(0.8, 1))
