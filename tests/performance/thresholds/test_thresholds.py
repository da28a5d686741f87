import json
import math
import re

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import gxstats as gx
from gxstats.performance.bayes.rules import DENSITIES
from gxstats.performance.roc import bootstrap
from gxstats.performance.thresholds import criteria as cuts

Y, A = np.array([0, 0, 0, 0, 1, 1, 1, 1]), np.array([1.0, 2, 3, 6, 4, 5, 7, 8])
PRIORS = [0.001, 0.01, 0.125, 0.5, 0.75]


def get_note_codes(result):
    return [note.code for note in result.notes]


def simulate_classes(m, n, shift=1.5, spread=1.0, seed=0):
    truth = np.arange(m + n) < m
    noise = np.random.default_rng(seed).normal(size=m + n)
    return truth, np.where(truth, shift + spread * noise, noise)


def compute_rates(truth, called):
    return called[truth].mean(), 1 - called[~truth].mean()


def test_tied_optima_are_reported_and_never_averaged():
    best = gx.best_threshold([0, 0, 1, 1], [1, 3, 2, 4])
    assert best.threshold == 1.5
    assert best.optima()[["sensitivity", "specificity"]].to_numpy().tolist() == [[1, 0.5], [0.5, 1]]
    assert "tied_optima" in get_note_codes(best)


@pytest.mark.parametrize(
    ("truth", "score"), [([0, 1], [1, 1 + 2**-52]), ([0, 0, 1, 1], [0.1, 0.50001, 0.50003, 0.9])]
)
def test_a_returned_printed_or_saved_threshold_reproduces_its_rates(truth, score):
    for result in (gx.best_threshold(truth, score), gx.bayes_threshold(truth, score, prior=0.5)):
        printed = re.findall(r"(?:>= |^threshold +)([\d.]+)", str(result), flags=re.MULTILINE)
        saved = json.loads(json.dumps(result["threshold"].estimate))
        assert len(printed) == 2
        for threshold in (result.threshold, saved, *map(float, printed)):
            assert (np.array(score) >= threshold).tolist() == truth


def test_cuts_are_the_best_of_all_by_brute_force():
    for seed in range(30):
        truth, score = simulate_classes(9, 14, seed=seed)
        score = score.round(1)
        every = np.array([compute_rates(truth, score >= t) for t in [*score, np.inf]])
        for prior in PRIORS:
            weights = np.array([3 * prior, 1 - prior])
            chosen = compute_rates(
                truth, score >= cuts.find_bayes_threshold(truth, score, prior, cost_fn=3)
            )
            assert weights @ chosen == pytest.approx((every @ weights).max())
        for held, cut in enumerate(
            [cuts.find_threshold_for_sensitivity, cuts.find_threshold_for_specificity]
        ):
            allowed = every[every[:, held] >= 0.7]
            best = allowed[np.lexsort([allowed[:, held], allowed[:, 1 - held]])[-1]]
            assert compute_rates(truth, score >= cut(truth, score, 0.7)) == tuple(best)


@pytest.mark.parametrize(
    "criterion",
    [
        cuts.make_min_cost_criterion(1),
        cuts.make_min_cost_criterion(0.1),
        cuts.make_top_left_criterion(2),
        cuts.make_min_sensitivity_criterion(0.8),
        cuts.make_min_specificity_criterion(0.8),
    ],
)
def test_a_resample_chooses_the_cut_that_its_own_samples_would(criterion):
    truth, score = simulate_classes(8, 9, shift=0.8)
    units, curves = bootstrap.prepare_resampling(gx.roc(truth, score.round(1)).marker)
    [weights] = units.iter_resample_weights(60, np.random.default_rng(0))
    for copies, found in zip(
        weights[:, units.sample_to_unit],
        cuts.select_resample_thresholds(curves(weights), criterion),
        strict=True,
    ):
        alone = gx.roc(truth.repeat(copies), score.round(1).repeat(copies)).marker.curve
        assert found == pytest.approx(cuts.select_threshold(alone, criterion))


def test_out_of_bag_performance_of_noise_is_chance_and_apparent_is_not():
    results = [
        gx.best_threshold(*simulate_classes(20, 20, 0, seed=seed), n_boot=50) for seed in range(150)
    ]
    apparent, unseen = (
        np.mean([r[t].estimate for r in results]) for t in ("expected_cost", "expected_cost_oob")
    )
    assert apparent == pytest.approx(0.41, abs=0.015)
    assert unseen == pytest.approx(0.5, abs=0.015)
    assert "sensitivity, apparent" in str(results[0])


@pytest.mark.parametrize(
    ("density", "tolerance"),
    [
        ("normal", 0.02),
        ("normal_unequal", 0.04),
        ("logistic", 0.04),
        ("empirical", 0.2),
        ("kde", 0.2),
    ],
)
def test_thresholds_converge_to_the_closed_form(density, tolerance):
    truth, score = simulate_classes(60_000, 140_000, shift=3)
    table = gx.bayes_thresholds(truth, score, priors=PRIORS, density=density, n_boot=0).table()
    expected = 1.5 - special.logit(PRIORS) / 3
    np.testing.assert_allclose(table["threshold"], expected, atol=tolerance)


@pytest.mark.parametrize("prior", [0.01, 0.1, 0.5])
def test_the_interval_covers_the_true_threshold_even_beyond_the_data(prior):
    true = 0.5 - special.logit(prior)
    rows = [
        gx.bayes_threshold(*simulate_classes(25, 25, 1, seed=seed), prior=prior, n_boot=40)[
            "threshold"
        ]
        for seed in range(60)
    ]
    assert np.mean([row.conf_low <= true <= row.conf_high for row in rows]) > 0.92


def test_the_interval_narrows_with_the_sample():
    row = gx.bayes_threshold(*simulate_classes(3000, 3000, 2), prior=0.5, n_boot=50)["threshold"]
    assert 0.7 < row.conf_low < 1 < row.conf_high < 1.3


def test_normal_threshold_by_hand_with_costs():
    pooled = (14 + 10) / 6  # the means are 3 and 6
    result = gx.bayes_threshold(Y, A, prior=0.2, cost_fn=2, density="normal")
    assert result.threshold == pytest.approx(4.5 + pooled / 3 * math.log(2))
    assert result.posterior(result.threshold) == pytest.approx(1 / 3)


def test_logistic_posterior_is_the_glm_with_its_intercept_moved():
    import statsmodels.api as sm

    truth, score = simulate_classes(30, 70)
    fitted = sm.Logit(truth, sm.add_constant(np.exp(score))).fit(disp=0).fittedvalues
    result = gx.bayes_threshold(truth, np.exp(score), prior=0.05, density="logistic", n_boot=50)
    expected = special.expit(fitted + special.logit(0.05) - special.logit(0.3))
    np.testing.assert_allclose(result.posterior(np.exp(score)), expected, rtol=1e-6)


def test_separated_logistic_fit_adds_a_half_as_firth_does_for_a_binary_score():
    result = gx.bayes_threshold(Y, Y, prior=0.5, density="logistic")
    assert result.posterior([0, 1]) == pytest.approx([0.5 / 5, 4.5 / 5])
    assert "separation" in get_note_codes(result)


def test_kernel_posterior_agrees_with_scipy():
    truth, score = simulate_classes(30, 40)
    at, heights = np.linspace(-1, 2, 7), []
    for values in (score[truth], score[~truth]):
        width = 0.9 * min(values.std(ddof=1), stats.iqr(values) / 1.34) * len(values) ** -0.2
        heights.append(stats.gaussian_kde(values, width / values.std(ddof=1))(at))
    result = gx.bayes_threshold(truth, score, prior=0.2, density="kde", n_boot=0)
    np.testing.assert_allclose(result.posterior(at), heights[0] / (heights[0] + 4 * heights[1]))


@pytest.mark.parametrize("density", DENSITIES)
@pytest.mark.parametrize("prior", [0.05, 0.4, 0.9])
def test_region_posterior_and_rates_agree_and_mirror_with_the_direction(density, prior):
    truth, score = simulate_classes(40, 50, spread=2)
    options = {"prior": prior, "density": density, "cost_fp": 1.5, "n_boot": 40}
    result = gx.bayes_threshold(truth, score, **options)
    called = result.region.contains(score)
    assert (called == (result.posterior(score) >= 0.6 - 1e-12)).all()
    assert compute_rates(truth, called) == pytest.approx(
        [result[t].estimate for t in ("sensitivity", "specificity")]
    )
    lower = gx.bayes_threshold(truth, -score, direction="lower", **options)
    assert (lower.region.contains(-score) == called).all()
    assert -lower.confint().iloc[0].to_numpy()[::-1] == pytest.approx(
        result.confint().iloc[0].to_numpy(), nan_ok=True
    )
    pd.testing.assert_frame_equal(lower.tidy()[1:], result.tidy()[1:])


@pytest.mark.parametrize(
    ("shift", "spread", "prior", "density", "kind", "code"),
    [
        (0, 3, 0.5, "normal_unequal", "outside", "region_not_one_cut"),
        (0, 0.3, 0.5, "normal_unequal", "between", "region_not_one_cut"),
        (0, 0.3, 0.5, "kde", "between", "region_not_one_cut"),
        (0, 3, 0.9, "normal_unequal", "everything", "no_useful_threshold"),
        (0, 0.3, 0.05, "normal_unequal", "nothing", "no_useful_threshold"),
        (-2, 1, 0.5, "normal", "below", "region_reversed"),
    ],
)
def test_a_region_that_is_not_one_cut_has_no_threshold(shift, spread, prior, density, kind, code):
    result = gx.bayes_threshold(
        *simulate_classes(200, 200, shift, spread), prior=prior, density=density, n_boot=20
    )
    assert (result.region.kind, math.isnan(result.threshold)) == (kind, True)
    assert code in get_note_codes(result)


@pytest.mark.parametrize("density", ["normal", "normal_unequal", "kde", "logistic"])
def test_models_refuse_infinite_and_constant_scores(density):
    with pytest.raises(gx.InputError, match=r"sample 0.*empirical"):
        gx.bayes_threshold(Y, np.r_[-np.inf, A[1:]], prior=0.5, density=density)
    with pytest.raises(gx.InputError, match="vary"):
        gx.bayes_threshold(Y, np.ones(8), prior=0.5, density=density)


@pytest.mark.parametrize("density", DENSITIES)
def test_a_large_offset_loses_no_precision(density):
    truth, score = simulate_classes(30, 30)
    plain, shifted = (
        gx.bayes_threshold(truth, score + c, prior=0.5, density=density, n_boot=0) for c in (0, 1e8)
    )
    assert np.array(shifted.region.cuts) - 1e8 == pytest.approx(plain.region.cuts, abs=1e-5)


def test_each_prior_of_a_table_gets_its_own_result():
    truth, score = simulate_classes(30, 30)
    together = gx.bayes_thresholds(truth, score, priors=[0.001, 0.5])
    alone = gx.bayes_threshold(truth, score, prior=0.5)
    pd.testing.assert_frame_equal(together.results[1].tidy(), alone.tidy())
    assert "prior_beyond_data" in get_note_codes(together.results[0])


def test_samples_of_one_patient_are_out_of_bag_together():
    truth, score = simulate_classes(20, 20, shift=0)
    once = gx.best_threshold(truth, score)
    copies = gx.best_threshold(
        np.tile(truth, 4), np.tile(score, 4), patient=np.tile(np.arange(40), 4)
    )
    assert copies["expected_cost_oob"].estimate == pytest.approx(
        once["expected_cost_oob"].estimate, abs=0.015
    )


@pytest.mark.parametrize(
    "options",
    [{"prior": 12.5}, {"prior": 0}, {"cost_fn": 0}, {"density": "norm"}, {"n_boot": 10**9}],
)
def test_bad_options_are_refused(options):
    with pytest.raises(gx.InputError):
        gx.bayes_threshold(Y, A, **{"prior": 0.5} | options)


@pytest.mark.parametrize(("m", "n"), [(5, 1000), (20, 2000), (300, 10)])
def test_the_logistic_fit_finds_its_maximum_for_a_skewed_score_and_a_rare_class(m, n):
    for seed in range(5):
        truth, logged = simulate_classes(m, n, shift=2, seed=seed)
        score = np.exp(2 * logged)
        rule = gx.bayes_threshold(truth, score, prior=m / (m + n), density="logistic", n_boot=0)
        residuals = truth - rule.posterior(score)  # the likelihood equations
        assert [residuals.sum(), residuals @ score / score.std()] == pytest.approx([0, 0], abs=1e-6)


@pytest.mark.parametrize("direction", ["higher", "lower"])
@pytest.mark.parametrize(("prior", "kind"), [(0.01, "nothing"), (0.99, "everything")])
def test_a_constant_rule_has_no_threshold(prior, kind, direction):
    score = np.array([2, 3, 4, 8, 1, 5, 6, 7]) * (1 if direction == "higher" else -1)
    rule = gx.bayes_threshold(Y, score, prior=prior, direction=direction)
    assert rule.region.kind == kind
    assert np.isnan([rule.threshold, rule["threshold"].estimate]).all()
    assert np.isinf([rule["threshold"].conf_low, rule["threshold"].conf_high]).any()
    assert "no_useful_threshold" in get_note_codes(rule)


@pytest.mark.parametrize(("direction", "sign"), [("higher", 1), ("lower", -1)])
@pytest.mark.parametrize(
    ("gap", "expected"),
    [((1.2, 1.71097527750044), 1.46), ((0.50001, 0.500032), 0.50002), ((1.46, 1.4622), 1.461)],
)
def test_printed_cutoff_is_rounded_without_changing_a_call(gap, expected, direction, sign):
    truth, scores = [0, 0, 1, 1], sign * np.array([0, *gap, 9])
    options = {"direction": direction, "n_boot": 0}
    for result in (
        gx.best_threshold(truth, scores, **options),
        gx.bayes_threshold(truth, scores, prior=0.5, **options),
    ):
        printed = re.findall(r"(?:[<>]=|^threshold) +(\S+)", result.summary(), re.MULTILINE)
        assert [float(cutoff) for cutoff in printed] == [sign * expected] * 2
        assert result.threshold == pytest.approx(sign * np.mean(gap), rel=1e-12)
