"""The arcsine interval, against limits that were calculated outside gxstats."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import gxstats as gx

# 15 of 20 cases and 24 of 30 controls are called correctly, whatever the training set.
Y = np.arange(50) < 20
X = np.r_[[1.0] * 15, [-1] * 5, [1] * 6, [-1] * 24][:, None]


# R 4.2: limits <- function(p, m, phi)
#   sin(asin(sqrt((m * p + 3/8) / (m + 3/4))) + c(-1, 1) * qnorm(0.975) * sqrt(phi / (4 * m)))^2
# low <- 19/9 * c(1.5, 1); high <- rev(low); mcc <- 330 / sqrt(21 * 20 * 30 * 29)
@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("balanced_error", (0.060042, 0.419735)),  # limits(0.225, 48, low)
        ("error", (0.059570, 0.409651)),  # limits(0.22, 50, low)
        ("sensitivity", (0.433237, 0.979400)),  # limits(0.75, 20, high)
        ("specificity", (0.552604, 0.976367)),  # limits(0.8, 30, high)
        ("ppv", (0.403207, 0.963758)),  # limits(15/21, 21, high)
        ("npv", (0.581600, 0.986790)),  # limits(24/29, 29, high)
        ("mcc", (0.155819, 0.877639)),  # 2 * limits((1 + mcc)/2, 48, high) - 1
    ],
)
@pytest.mark.parametrize("repeats", [1, 3])
def test_limits_match_the_formula_for_any_number_of_repeats(
    column_classifier, term, expected, repeats
):
    row = gx.resample(column_classifier(), X, Y, scheme=gx.kfold(repeats=repeats))[term]
    assert (row.conf_low, row.conf_high) == pytest.approx(expected, abs=1e-6)
    assert row.method == "arcsine"


@pytest.mark.parametrize(
    ("repeats", "expected"),
    [
        (1, (0.534842, 0.960753)),  # limits(0.775, 1800/51, high + 9/51)
        (10, (0.544627, 0.957560)),  # limits(0.775, 1800/51, high)
    ],
)
def test_auc_limits_match_the_formula(column_classifier, repeats, expected):
    result = gx.resample(column_classifier(), X, Y, scheme=gx.kfold(repeats=repeats))
    row = result["auc"]
    assert row.estimate == pytest.approx(0.775)  # the balanced accuracy, as scores are binary
    assert (row.conf_low, row.conf_high) == pytest.approx(expected, abs=1e-6)
    assert row.extra["n_effective"] == pytest.approx(50 * 9 / 19)


def test_small_training_sets_extend_only_the_better_limit(column_classifier):
    row = gx.resample(column_classifier(), X, Y, scheme=gx.kfold(2))["error"]
    angle, margin = np.arcsin(np.sqrt(11.375 / 50.75)), 1.959964 * np.sqrt(3 / 200)
    expected = np.sin(angle + margin * np.array([-np.sqrt(1.5), 1])) ** 2 * [(0.5 / 0.9) ** 2, 1]
    assert (row.conf_low, row.conf_high) == pytest.approx(expected)


def test_limits_at_a_prevalence_follow_from_those_of_sensitivity_and_specificity(column_classifier):
    result = gx.resample(column_classifier(), X, Y, scheme=gx.kfold(repeats=1))
    sensitivity, specificity = (
        np.array([result[term].conf_low, result[term].conf_high])
        for term in ("sensitivity", "specificity")
    )
    tp, tn = 0.1 * sensitivity, 0.9 * specificity
    fn, fp = 0.1 - tp, 0.9 - tn
    expected = {"ppv": tp / (tp + fp), "npv": tn / (tn + fn), "error": (fn + fp)[::-1]}
    actual = result.at_prevalence(0.1)
    for term, limits in expected.items():
        assert (actual[term].conf_low, actual[term].conf_high) == pytest.approx(limits)
    assert len(actual.plot(Figure().subplots()).collections) >= 2


def test_score_is_a_name_for_the_default_interval(column_classifier):
    for scheme in (gx.kfold(repeats=1), gx.holdout()):
        default = gx.resample(column_classifier(), X, Y, scheme=scheme)
        named = gx.resample(column_classifier(), X, Y, scheme=scheme, interval="score")
        assert named.tidy().equals(default.tidy())
        assert named.notes == default.notes


@pytest.mark.parametrize("conf_level", [0.1, 0.95, 0.999999])
@pytest.mark.parametrize("sign", [1, -1])
def test_limits_contain_an_extreme_estimate_and_stay_in_range(column_classifier, conf_level, sign):
    scores, scheme = sign * (Y - 0.5)[:, None] * np.arange(1, 51)[:, None], gx.kfold(repeats=1)
    result = gx.resample(column_classifier(), scores, Y, scheme=scheme, conf_level=conf_level)
    for row in result.estimates:
        lowest = -1 if row.term == "mcc" else 0
        assert lowest <= row.conf_low <= row.estimate <= row.conf_high <= 1
        assert row.conf_low < row.conf_high


@pytest.mark.parametrize(
    ("name", "n_genes", "inflation"),
    [("t+nmc", 1, 1.5), ("tsp", "auto", 1.5), ("t+nmc", 5, 1.2), ("t+nmc", 30, 1.0)],
)
def test_models_of_few_genes_have_a_smaller_effective_size(
    simulate_study, name, n_genes, inflation
):
    method, study = gx.method(name, n_genes=n_genes), simulate_study(20, 20, n_genes=30)
    result = gx.resample(method, *study, scheme=gx.kfold(repeats=1))
    assert result["error"].extra["n_effective"] == pytest.approx(40 * 9 / 19 / inflation)
    assert f"by {inflation:.2f} for gene selection" in result.methods_text
    holdout = gx.resample(method, *study, scheme=gx.holdout(0.25))
    assert holdout["error"].extra["n_effective"] == 10
    assert "arcsine" not in holdout.methods_text
