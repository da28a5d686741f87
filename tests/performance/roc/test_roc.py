import math
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import average_precision_score, roc_auc_score

import gxstats as gx
from gxstats.performance.roc import bootstrap
from gxstats.performance.roc import curve_statistics as statistics
from gxstats.stats import auc

Y = np.array([0, 0, 0, 0, 1, 1, 1, 1])
A = np.array([1.0, 2, 3, 6, 4, 5, 7, 8])
TIED = np.array([1, 1, 2, 3, 2, 3, 3, 3])


def get_note_codes(result):
    return [note.code for note in result.notes]


def get_limits(row):
    return row.conf_low, row.conf_high


def simulate_scores(n=60, decimals=1, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.permutation(n) < 0.4 * n
    return truth, (rng.normal(size=n) + truth).round(decimals)


def test_the_direction_is_never_flipped_and_always_printed():
    assert gx.roc(Y, -A).auc == 0.125
    lower = gx.roc(Y, -A, direction="lower")
    assert lower.auc == 0.875
    assert "lower values mean positive" in str(lower)
    assert "positive class: 1" in str(lower)
    assert get_note_codes(gx.roc(np.tile(Y, 5), -np.tile(A, 5))) == ["auc_below_half"]


def test_mean_auc_of_noise_is_one_half_also_in_resamples():
    truth, noise = np.arange(20) < 10, np.random.default_rng(0).normal(size=(20, 2000))
    assert gx.marker_table(truth, noise).tidy()["estimate"].mean() == pytest.approx(0.5, abs=0.01)
    assert gx.roc(Y, -A, method="bootstrap")["auc"].conf_low == 0


@pytest.mark.parametrize("labels", [("control", "case"), (1, 2)])
def test_only_boolean_and_0_1_outcomes_have_a_default_positive_class(labels):
    truth = np.array(labels)[Y]
    with pytest.raises(gx.InputError, match=f"{labels[0]}.*{labels[1]}"):
        gx.roc(truth, A)
    assert gx.roc(truth, A, positive=labels[1]).auc == 0.875


def test_labels_differing_in_case_or_spaces_are_one_but_a_third_is_refused():
    truth, score = ["R", "R", "R", "NR", "NR", "NR", "R ", "r"], [7, 8, 9, 4, 5, 6, 1, 2]
    result = gx.roc(truth, score, positive="R")
    assert (result.auc, get_note_codes(result)) == (0.6, ["labels_merged"])
    with pytest.raises(gx.InputError, match=r"'SD' \(1\).*negative="):
        gx.roc([*truth[:-1], "SD"], score, positive="R")


def test_series_match_by_id_and_arrays_by_position():
    ids = [f"S{i}" for i in range(8)]
    assert gx.roc(pd.Series(Y, ids), pd.Series(A, ids)[::-1]).auc == 0.875
    with pytest.raises(gx.InputError, match="equally long"):
        gx.roc(Y, A[:-1])


def test_unmatched_ids_are_counted_or_refused():
    truth = pd.Series([0, 1, 1], ["S1", "S2", "S4"])
    assert (
        get_note_codes(gx.roc(truth, pd.Series([1, 2, 3], ["S1", "S2", "S3"])))[:2]
        == ["samples_left_out"] * 2
    )
    with pytest.raises(gx.InputError, match="punctuation"):
        gx.roc(pd.Series([0, 1], ["1-A", "2-A"]), pd.Series([0, 1], ["X1.A", "X2.A"]))
    with pytest.raises(gx.InputError, match="S2"):
        gx.roc(truth, pd.Series([1, 2, 3], ["S1", "S2", "S2"]))


def test_a_missing_label_is_never_a_control():
    assert gx.roc([0, 0, 0, None, 1, 1, 1, 1], A).auc == 1


def test_formula_and_later_edits_of_the_input():
    table = pd.DataFrame({"y": Y, "a": A.copy()})
    result = gx.roc("y ~ a", data=table)
    table.loc[:, "a"] = 0.0
    table.loc[:, "y"] = 1 - Y
    assert (result.name, result.coordinates(threshold=4)["sensitivity"][0]) == ("a", 1)


def test_perfect_separation_has_an_interval_of_positive_width():
    truth, score = [0, 0, 0, 1, 1, 1], [1, 2, 3, 4, 5, 6]
    assert gx.roc(truth, score)["auc"].conf_low < 0.6
    assert gx.roc(truth, score).band()["tpf"].conf_low < 0.5
    for method in ("delong", "bootstrap", "bca"):
        result = gx.roc(truth, score, method=method)
        assert get_limits(result["auc"]) == (1, 1)
        assert "interval_collapsed" in get_note_codes(result)


@pytest.mark.parametrize("method", [None, "newcombe", "bca"])
def test_one_case_gives_an_area_but_no_interval(method):
    result = gx.roc([0, 0, 0, 1], [1, 2, 4, 3], method=method)
    assert (result.auc, get_note_codes(result)) == (2 / 3, ["undefined_interval"])
    assert np.isnan(get_limits(result["auc"])).all()
    with pytest.raises(gx.InputError, match="Two classes"):
        gx.roc([0, 0, 0], [1, 2, 3])


def test_ties_count_half_in_any_row_order():
    for order in np.random.default_rng(0).random((5, 8)).argsort():
        result = gx.roc(Y[order], TIED[order])
        assert (result.auc, result.variance) == (0.8125, pytest.approx(0.0260417, abs=1e-7))
    constant = gx.roc(Y, np.ones(8))
    assert constant.auc == 0.5
    assert "constant_score" in get_note_codes(constant)


def test_an_interpolated_sensitivity_is_labelled_and_has_no_threshold():
    attained, between = gx.roc(Y, TIED).sensitivity_at(0.9).estimates
    assert (attained.term, attained.estimate) == ("sensitivity", 0)
    assert (between.term, between.estimate) == ("sensitivity_interpolated", pytest.approx(0.3))
    assert math.isnan(between.extra["threshold"])


def test_infinite_scores_are_ranked():
    result = gx.roc(Y, np.r_[-np.inf, A[1:-1], np.inf])
    assert (result.auc, result.variance) == (0.875, pytest.approx(0.0208333, abs=1e-7))


@pytest.mark.parametrize("direction", ["higher", "lower"])
def test_every_threshold_reproduces_its_counts(direction):
    score = np.array([-np.inf, 1, 1 + 2**-52, 1.7e308, 1.6e308, 0, 5e-324, np.inf])
    for point in gx.roc(Y, score, direction=direction).coordinates().itertuples():
        called = score >= point.threshold if direction == "higher" else score <= point.threshold
        assert (called[Y == 1].sum(), called[Y == 0].sum()) == (point.tp, point.fp)


def test_partial_area_names_its_axis_and_scale():
    result = gx.roc(Y, A).partial_auc(specificity=(0.8, 1))
    assert result.tidy()["estimate"].tolist() == pytest.approx([0.1, 0.7222], abs=1e-4)
    assert "specificity from 0.8 to 1" in str(result)
    assert gx.roc(Y, A).partial_auc(specificity=(0, 0.2))["partial_auc"].estimate == pytest.approx(
        0.2
    )
    with pytest.raises(gx.InputError, match="exactly one"):
        gx.roc(Y, A).partial_auc()


def test_placements_are_the_means_over_pairs():
    truth, score = simulate_scores()
    wins = (np.sign(score[truth, None] - score[~truth]) + 1) / 2
    found = auc.compute_placements(truth, score)
    np.testing.assert_allclose(found[truth], wins.mean(axis=1))
    np.testing.assert_allclose(found[~truth], wins.mean(axis=0))
    assert auc.compute_auc(truth, score) == pytest.approx(roc_auc_score(truth, score))


def test_newcombe_limits_solve_the_score_equation():
    for t in auc.compute_newcombe_limits(0.8, 12.5, 30.0):
        variance = t * (1 - t) * (1 + 20.25 * ((1 - t) / (2 - t) + t / (1 + t))) / 375
        assert abs(0.8 - t) / variance**0.5 == pytest.approx(1.959964)


def test_default_interval_covers_in_a_small_near_perfect_study_where_delong_fails():
    truth = np.arange(20) < 10
    scores = np.random.default_rng(0).normal(size=(20, 3000)) + 2.66 * truth[:, None]
    true = stats.norm.cdf(2.66 / 2**0.5)
    default, plain = (gx.marker_table(truth, scores, method=m).confint() for m in (None, "delong"))
    assert ((default.conf_low <= true) & (true <= default.conf_high)).mean() > 0.93
    assert ((plain.conf_low <= true) & (true <= plain.conf_high)).mean() < 0.8


def test_only_the_simultaneous_band_covers_the_whole_curve():
    truth, rng, held = np.arange(160) < 80, np.random.default_rng(0), []
    for _ in range(80):
        curve = gx.roc(truth, rng.normal(size=160) + truth, method="delong")
        bands = curve.band(), curve.band(simultaneous=False)
        true = stats.norm.cdf(1 + stats.norm.ppf(bands[0].fpf))
        held.append([((band.low <= true) & (true <= band.high)).all() for band in bands])
    simultaneous, pointwise = np.mean(held, axis=0)
    assert pointwise < 0.85 < 0.92 < simultaneous
    assert "pointwise" in str(bands[1])


def test_pointwise_limits_approach_the_asymptotic_ones():
    truth = np.arange(40_000) < 10_000
    score = np.r_[
        stats.norm.ppf((np.arange(10_000) + 0.5) / 10_000) + 1,
        stats.norm.ppf((np.arange(30_000) + 0.5) / 30_000),
    ]
    row = gx.roc(truth, score).sensitivity_at(0.8)["sensitivity_interpolated"]
    cut = stats.norm.ppf(0.8)
    slope, tpf = np.exp(cut - 0.5), stats.norm.sf(cut - 1)
    error = math.sqrt(tpf * (1 - tpf) / 10_000 + slope**2 * 0.16 / 30_000)
    assert get_limits(row) == pytest.approx((tpf - 1.96 * error, tpf + 1.96 * error), abs=3e-4)


def test_copies_of_each_patient_change_neither_variance_nor_intervals():
    truth, score = simulate_scores()
    once = gx.roc(truth, score)
    options = {"patient": np.tile(np.arange(60), 4), "n_boot": 3000}
    copies = gx.roc(np.tile(truth, 4), np.tile(score, 4), **options)
    assert copies.variance == pytest.approx(once.variance)
    assert get_limits(copies["auc"]) == pytest.approx(get_limits(once["auc"]))
    assert copies["mann_whitney"].p_value > once["mann_whitney"].p_value / 2
    drawn = gx.roc(np.tile(truth, 4), np.tile(score, 4), method="bootstrap", **options)
    assert drawn["auc"].std_error == pytest.approx(once["auc"].std_error, rel=0.06)


def test_variance_by_patient_is_right_when_patients_have_both_classes():
    rng, patient, truth = (
        np.random.default_rng(0),
        np.repeat(np.arange(40), 4),
        np.arange(160) % 2 == 0,
    )
    scores = 2 * rng.normal(size=(600, 40))[:, patient] + rng.normal(size=(600, 160)) + truth
    variances = [
        auc.compute_delong_variance(truth, auc.compute_placements(truth, s), patient)
        for s in scores
    ]
    assert np.mean(variances) == pytest.approx(
        np.var([auc.compute_auc(truth, s) for s in scores]), rel=0.15
    )


@pytest.mark.parametrize("compiled", [True, False])
def test_bootstrap_areas_have_the_exact_mean_and_variance(compiled):
    truth, score = simulate_scores(21, decimals=0)
    wins = (np.sign(score[truth, None] - score[~truth]) + 1) / 2
    m, n = wins.shape
    variance = (wins.var() + (n - 1) * wins.mean(1).var() + (m - 1) * wins.mean(0).var()) / (m * n)
    statistic = (
        statistics.compute_area if compiled else lambda curves: statistics.compute_area(curves)
    )
    areas = bootstrap.compute_replicates(
        gx.roc(truth, score).marker, statistic, bootstrap.BootstrapConfig(100_000, 0)
    )
    assert areas.mean() == pytest.approx(wins.mean(), abs=1e-3)
    assert areas.var() == pytest.approx(variance, rel=0.02)


def test_bca_agrees_with_scipy():
    truth, score = simulate_scores(40, decimals=6, seed=3)

    def compute_area(x, y, axis):
        return (x[..., :, None] > y[..., None, :]).mean(axis=(-1, -2))

    theirs = stats.bootstrap(
        (score[truth], score[~truth]), compute_area, n_resamples=20_000, random_state=0
    )
    ours = gx.roc(truth, score, method="bca", n_boot=50_000)["auc"]
    assert get_limits(ours) == pytest.approx(tuple(theirs.confidence_interval), abs=0.008)
    assert (
        gx.roc(truth, score, method="bootstrap", n_boot=50_000)["auc"].conf_low
        > ours.conf_low + 0.01
    )


def test_resampling_depends_on_the_seed_and_not_on_the_row_order():
    truth, score = simulate_scores()

    def compute_interval(rows, seed):
        curve = gx.roc(truth[rows], score[rows], seed=seed, n_boot=100)
        return get_limits(curve.bootstrap(lambda fpf, tpf: np.trapezoid(tpf, fpf))["statistic"])

    assert (
        compute_interval(slice(None), 1)
        == compute_interval(slice(None, None, -1), 1)
        != compute_interval(slice(None), 2)
    )


def test_average_precision_agrees_with_scikit_learn_at_any_prevalence():
    truth, score = simulate_scores()
    curve, weights = gx.roc(truth, score, n_boot=50), np.where(truth, 0.01 / 24, 0.99 / 36)
    for prevalence, weight in ((None, None), (0.01, weights)):
        found = curve.precision_recall(prevalence)["average_precision"].estimate
        assert found == pytest.approx(average_precision_score(truth, score, sample_weight=weight))


def test_average_precision_has_the_standard_error_that_the_bootstrap_finds():
    curve = gx.roc(*simulate_scores(800), n_boot=1500)

    def average(fpf, tpf):
        return np.diff(tpf) @ (0.4 * tpf / (0.4 * tpf + 0.6 * fpf + 1e-300))[1:]

    drawn, direct = (
        curve.bootstrap(average)["statistic"],
        curve.precision_recall()["average_precision"],
    )
    assert direct.estimate == pytest.approx(drawn.estimate)
    assert direct.std_error == pytest.approx(drawn.std_error, rel=0.06)


def test_the_compiled_generator_is_numpys():
    from gxstats.performance.roc.bootstrap_kernels import draw_indices

    generator, positions = np.random.SFC64(1), np.empty(2000, dtype=np.uint32)
    draw_indices(generator.state["state"]["state"], 777, positions)
    words = generator.random_raw(1000)
    assert (positions == np.column_stack([words >> 32, words % 2**32]).ravel() * 777 >> 32).all()


def test_smoothing_separated_classes_is_refused():
    with pytest.raises(gx.InputError, match="overlap"):
        gx.roc(Y, np.arange(8)).smooth()


def test_marker_table_equals_one_curve_at_a_time():
    truth, rng = simulate_scores(30)[0], np.random.default_rng(0)
    scores = pd.DataFrame(rng.normal(size=(30, 5)), columns=list("abcde"))
    scores["b"], scores["c"] = scores["b"].round(), 7.1
    scores.loc[[2, 11], "d"] = np.nan
    scores.loc[3, "a"] = np.inf
    result = gx.marker_table(truth, scores, direction={"e": "lower"})
    for row in result.estimates:
        one = gx.roc(truth, scores[row.extra["marker"]], direction=row.extra["direction"])
        expected = (one.auc, *get_limits(one["auc"]), one["mann_whitney"].p_value)
        assert (row.estimate, *get_limits(row), row.p_value) == pytest.approx(expected, nan_ok=True)
    table = result.tidy().dropna(subset="p_value")
    np.testing.assert_allclose(table["p_adjusted"], stats.false_discovery_control(table["p_value"]))
    assert get_note_codes(result) == ["missing_values", "undefined_estimate", "best_of_many"]
    by_formula = gx.marker_table("y ~ a + d", data=scores.assign(y=truth)).confint()
    pd.testing.assert_frame_equal(
        by_formula, result.confint().loc[by_formula.index], check_index_type=False
    )


@pytest.mark.parametrize("alternative", ["two.sided", "greater", "less"])
@pytest.mark.parametrize(("test", "theirs"), [("exact", "exact"), ("normal_cc", "asymptotic")])
def test_mann_whitney_agrees_with_scipy(test, theirs, alternative):
    truth, score = simulate_scores(45, decimals=8)
    found = gx.roc(truth, score, test=test, alternative=alternative)["mann_whitney"]
    sided = alternative.replace(".", "-")
    expected = stats.mannwhitneyu(score[truth], score[~truth], alternative=sided, method=theirs)
    assert (found.statistic, found.p_value) == pytest.approx(tuple(expected))


@pytest.mark.parametrize("share", [0.01, 0.5, 0.99])
def test_the_area_needs_under_five_times_the_memory_of_the_data(share):
    rng = np.random.default_rng(0)
    truth, score = rng.random(300_000) < share, rng.normal(size=300_000).round(4)
    tracemalloc.start()
    result = gx.roc(truth, score)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * (truth.nbytes + score.nbytes)
    assert result.auc == pytest.approx(auc.compute_auc(truth, score))


def test_default_analyses_load_no_slow_library():
    code = """
import sys, gxstats as gx
y, s = [0, 0, 0, 0, 1, 1, 1, 1], [1, 2, 3, 6, 4, 5, 7, 8]
gx.roc(y, s).band(), gx.accuracy(y, s, threshold=4).joint_region(), gx.bayes_thresholds(y, s)
slow = {"numba", "statsmodels", "scipy.stats", "scipy.optimize", "matplotlib", "sklearn"}
print(sorted(slow & set(sys.modules)))"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
