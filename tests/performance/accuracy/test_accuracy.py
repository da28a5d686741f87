import itertools
import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import cohen_kappa_score, matthews_corrcoef

import gxstats as gx
from gxstats.performance.confusion_counts import Counts

TRUTH = np.array([1, 1, 1, 1, 0, 0, 0, 0, 0, 0])
CALLS = np.array([1, 1, 1, 0, 0, 0, 0, 0, 1, 1])
Y, A = [0, 0, 0, 0, 1, 1, 1, 1], np.array([1, 2, 3, 6, 4, 5, 7, 8])


def get_estimates(result, *terms):
    return [result[term].estimate for term in terms]


def get_note_codes(result):
    return [note.code for note in result.notes]


def test_measures_are_not_swapped():
    result = gx.accuracy(TRUTH, CALLS)
    assert get_estimates(result, "sensitivity", "specificity", "ppv", "npv") == [
        3 / 4,
        4 / 6,
        3 / 5,
        4 / 5,
    ]
    assert result["mcc"].estimate == pytest.approx(matthews_corrcoef(TRUTH, CALLS))
    assert result["balanced_error"].estimate == pytest.approx((1 / 4 + 2 / 6) / 2)
    assert result.table().to_numpy().tolist() == [[3, 2], [1, 4]]


def test_counts_are_keyword_only():
    with pytest.raises(TypeError):
        gx.accuracy(3, 1, 2, 4)
    with pytest.raises(gx.InputError):
        gx.accuracy([[3, 1], [2, 4]])
    with pytest.raises(gx.InputError, match="Missing: tn"):
        gx.accuracy(tp=3, fn=1, fp=2)
    with pytest.raises(gx.InputError, match="not both"):
        gx.accuracy(TRUTH, CALLS, tp=3)


@pytest.mark.parametrize(
    ("calls", "options"),
    [
        (np.where(CALLS, "Ill ", "well"), {}),
        (CALLS, {}),
        (CALLS == 1, {}),
        (np.where(CALLS, "high", "low"), {"positive_call": "high"}),
    ],
)
def test_calls_may_be_class_labels_booleans_or_declared_labels(calls, options):
    truth = np.where(TRUTH, "ill", "well")
    assert gx.accuracy(truth, calls, positive="ill", **options).counts == Counts(3, 1, 2, 4)


def test_calls_follow_the_labels_when_zero_is_positive():
    assert gx.accuracy(TRUTH, CALLS, positive=0).counts == Counts(4, 2, 1, 3)
    with pytest.raises(gx.InputError, match="positive_call"):
        gx.accuracy(TRUTH, CALLS == 0, positive=0)


@pytest.mark.parametrize("calls", [np.where(CALLS, "high", "low"), np.linspace(0, 1, 10)])
def test_ambiguous_call_labels_are_refused(calls):
    with pytest.raises(gx.InputError, match="threshold="):
        gx.accuracy(TRUTH, calls)


def test_a_score_at_the_threshold_is_positive_and_the_rule_is_printed():
    result = gx.accuracy(Y, A, threshold=4)
    assert get_estimates(result, "sensitivity", "specificity") == [1, 0.75]
    assert "score >= 4" in str(result)
    assert gx.accuracy(Y, -A, threshold=-4, direction="lower").counts == result.counts


def test_undefined_stays_undefined_and_no_cell_is_padded():
    silent = gx.accuracy(tp=0, fp=0, fn=5, tn=15)
    assert math.isnan(silent["ppv"].estimate)
    assert (silent["npv"].estimate, get_note_codes(silent)) == (0.75, ["undefined_estimate"])
    perfect = gx.accuracy(tp=8, fp=0, fn=2, tn=10)
    assert get_estimates(perfect, "lr_pos", "lr_neg", "dor") == [
        math.inf,
        pytest.approx(0.2),
        math.inf,
    ]
    assert 1 < perfect["lr_pos"].conf_low < perfect["lr_pos"].conf_high == math.inf


def test_cornfield_limit_is_where_pearsons_statistic_is_critical():
    ratio = gx.accuracy(tp=8, fp=0, fn=2, tn=10)["dor"].conf_low
    fitted = np.roots([1 - ratio, 2 + 18 * ratio, -80 * ratio]).min()  # a(2 + a) = r(10 - a)(8 - a)
    expected = [fitted, 10 - fitted, 8 - fitted, 2 + fitted]
    assert stats.chisquare([8, 2, 0, 10], expected).statistic == pytest.approx(3.841459)


def test_predictive_values_follow_the_stated_prevalence():
    result = gx.accuracy(tp=45, fn=5, fp=5, tn=45)
    rare = result.at_prevalence(0.01)
    assert get_estimates(rare, "ppv", "npv", "error") == pytest.approx(
        [0.08333, 0.99888, 0.1], abs=1e-5
    )
    assert "prevalence 1%" in str(rare)
    assert "prevalence, 0.5" in str(result)


def test_no_calls_count_as_errors_by_default():
    calls = np.r_[np.nan, CALLS[1:4], np.nan, np.nan, CALLS[6:]]
    result = gx.accuracy(TRUTH, calls)
    assert (result.counts, result.observed) == (Counts(2, 2, 4, 2), Counts(2, 1, 2, 2, 1, 2))
    assert (result["no_call_rate"].estimate, get_note_codes(result)) == (0.3, ["no_calls"])
    table = result.no_call_analysis().tidy().set_index(["term", "no_calls"])["estimate"]
    assert table["sensitivity"].tolist() == [2 / 4, 3 / 4, 2 / 4, 2 / 3]
    assert table["specificity"].tolist() == [2 / 6, 2 / 6, 4 / 6, 2 / 4]
    labelled = gx.accuracy(TRUTH, pd.Series(calls, dtype=object).fillna("?"), no_call="?")
    assert labelled.observed == result.observed


def test_repeating_each_patients_sample_does_not_narrow_the_intervals():
    once = gx.accuracy(TRUTH, CALLS)
    thrice = gx.accuracy(np.tile(TRUTH, 3), np.tile(CALLS, 3), patient=np.tile(np.arange(10), 3))
    pd.testing.assert_frame_equal(thrice.confint(), once.confint())
    pd.testing.assert_frame_equal(thrice.joint_region().confint(), once.joint_region().confint())


def test_likelihood_region_is_bounded_by_the_summed_deviances():
    region = gx.accuracy(tp=45, fn=5, fp=10, tn=40).joint_region(shape="likelihood")

    def compute_deviance(tpf, fpf):
        fitted = stats.binom.logpmf([45, 10], 50, [0.9, 0.2]).sum()
        return 2 * (fitted - stats.binom.logpmf(45, 50, tpf) - stats.binom.logpmf(10, 50, fpf))

    np.testing.assert_allclose(
        compute_deviance(*region.outline().to_numpy().T), 5.991465, rtol=1e-5
    )
    for point in np.random.default_rng(0).uniform([0.7, 0.05], [1, 0.4], (50, 2)):
        assert region.contains(*point) == (compute_deviance(*point) <= 5.991465)


@pytest.mark.parametrize("shape", ["rectangle", "likelihood"])
def test_region_at_a_prevalence_is_the_image_of_the_region_for_rates(shape):
    result = gx.accuracy(tp=45, fn=5, fp=10, tn=40)
    rates, mapped = (result.joint_region(shape=shape, prevalence=p) for p in (None, 0.1))
    for tpf, fpf in np.random.default_rng(0).uniform([0.7, 0.05], [1, 0.4], (50, 2)):
        ppv, npv = tpf / (tpf + 9 * fpf), 9 * (1 - fpf) / (9 * (1 - fpf) + 1 - tpf)
        assert mapped.contains(ppv=ppv, npv=npv) == rates.contains(tpf, fpf)
    with pytest.raises(gx.InputError, match="ppv="):
        mapped.contains(0.5, 0.5)


def test_cohort_rectangle_has_exact_sides_and_a_sampling_note():
    region = gx.accuracy(tp=45, fn=5, fp=10, tn=40).joint_region(0.9025, of="predictive_values")
    assert region.confint().loc["ppv"].tolist() == pytest.approx(
        stats.binomtest(45, 55).proportion_ci()
    )
    assert get_note_codes(region) == ["cohort_sampling"]


def test_limits_contain_the_estimates_in_every_small_table():
    for tp, fn, fp, tn in itertools.product([0, 1, 7], repeat=4):
        if not (tp + fn and fp + tn):
            continue
        result = gx.accuracy(tp=tp, fn=fn, fp=fp, tn=tn)
        agreed = gx.agreement(both_pos=tp, comparator_pos_only=fn, new_pos_only=fp, both_neg=tn)
        derived = (
            result.at_prevalence(0.1),
            result.joint_region(shape="likelihood", prevalence=0.1),
        )
        for row in (row for r in (result, agreed, *derived) for row in r.estimates):
            is_held = row.conf_low - 1e-12 <= row.estimate <= row.conf_high + 1e-12
            assert is_held or math.isnan(row.estimate), (tp, fn, fp, tn, row)


def test_agreement_has_the_comparators_denominators_and_no_predictive_values():
    result = gx.agreement(CALLS, TRUTH)
    assert get_estimates(result, "ppa", "npa", "overall_agreement") == [3 / 4, 4 / 6, 0.7]
    assert result["kappa"].estimate == pytest.approx(cohen_kappa_score(TRUTH, CALLS))
    assert result["positive_rate_difference"].estimate == pytest.approx(0.1)
    assert not {"sensitivity", "ppv"} & set(result.tidy()["term"])
    by_formula = gx.agreement("old ~ new", data=pd.DataFrame({"old": TRUTH, "new": CALLS}))
    assert by_formula.observed == result.observed


def test_kappa_limits_approach_the_large_sample_ones():
    from statsmodels.stats.inter_rater import cohens_kappa

    row = gx.agreement(both_pos=4000, new_pos_only=2500, comparator_pos_only=400, both_neg=9000)[
        "kappa"
    ]
    theirs = cohens_kappa([[4000, 400], [2500, 9000]])
    assert (row.conf_low, row.conf_high) == pytest.approx(
        (theirs.kappa_low, theirs.kappa_upp), abs=3e-4
    )


class TestRiskGroups:
    counts = (2, 8, 10, 30, 15, 5)
    truth = np.repeat([1, 1, 1, 0, 0, 0], counts)
    group = np.repeat(["low", "medium", "high"] * 2, counts)
    order = ("low", "medium", "high")

    def test_ratios_risks_and_trend(self):
        result = gx.risk_groups(self.truth, self.group, order=self.order)
        expected = [1 / 6, 4 / 3, 5, 2 / 32, 8 / 23, 10 / 15]
        assert result.tidy()["estimate"][:6].tolist() == pytest.approx(expected)
        rank = np.repeat([0, 1, 2] * 2, self.counts)
        assert result["trend"].statistic == pytest.approx(
            np.corrcoef(rank, self.truth)[0, 1] * 70**0.5
        )

    def test_risk_at_a_prevalence(self):
        result = gx.risk_groups(self.truth, self.group, order=self.order, prevalence=0.1)
        assert result.estimates[5].estimate == pytest.approx(5 / (5 + 9))

    def test_the_order_is_never_guessed(self):
        with pytest.raises(gx.InputError, match="order="):
            gx.risk_groups(self.truth, self.group)
        with pytest.raises(gx.InputError, match="lacks 'medium'"):
            gx.risk_groups(self.truth, self.group, order=["low", "high"])

    def test_a_score_at_a_cut_is_in_the_riskier_group(self):
        expected = [[0, 3], [2, 1], [2, 0]]
        assert gx.risk_groups(Y, A, cuts=[4, 7]).table().to_numpy().tolist() == expected
        lower = gx.risk_groups(Y, -A, cuts=[-4, -7], direction="lower")
        assert lower.table().to_numpy().tolist() == expected
        assert lower.groups == ("score > -4", "-4 >= score > -7", "score <= -7")


def test_calls_of_0_and_1_are_refused_where_they_could_also_be_classes():
    grade, calls = [0, 0, 1, 1, 2, 2], [0, 0, 0, 1, 1, 1]
    with pytest.raises(gx.InputError, match="positive_call="):
        gx.accuracy(grade, calls, positive=2, negative="rest")
    named = gx.accuracy(grade, calls, positive=2, negative="rest", positive_call=1)
    assert get_estimates(named, "sensitivity", "specificity") == [1, 0.75]


@pytest.mark.parametrize(
    "analyse",
    [
        lambda data: gx.roc("y ~ mine", data=data),
        lambda data: gx.best_threshold("y", "mine", data=data, n_boot=20),
        lambda data: gx.risk_groups("y", "mine", cuts=[0.4], data=data),
        lambda data: gx.calibration("y", "mine", data=data),
        lambda data: gx.concordance("time", "y", "mine", data=data),
        lambda data: gx.survival("time", "y", "mine", reference=0.1, data=data),
    ],
)
def test_the_note_on_samples_left_out_names_the_column(analyse):
    data = pd.DataFrame({"y": Y, "mine": np.r_[A[:-1] / 10, np.nan], "time": A})
    assert "no value for" in analyse(data).notes[0].message
    assert "'mine'" in analyse(data).notes[0].message


@pytest.mark.parametrize("last", [False, None])
def test_boolean_calls_are_refused_where_0_is_the_positive_class(last):
    with pytest.raises(gx.InputError, match="positive_call="):
        gx.accuracy([0, 0, 1, 1], [True, True, False, last], positive=0)
