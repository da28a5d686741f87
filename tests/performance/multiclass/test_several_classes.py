"""Accuracy, agreement, ROC curves and gene tests with three or more classes."""

import math

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import special, stats
from sklearn import metrics

import gxstats as gx
from gxstats.stats import contingency

pytestmark = pytest.mark.filterwarnings("error")

RNG = np.random.default_rng(0)
CLASSES = ["high", "low", "medium"]
ORDER = ["low", "medium", "high"]
CODES = np.repeat([0, 1, 2], [20, 12, 8])
TRUTH = pd.Series(np.take(CLASSES, CODES), index=[f"s{i}" for i in range(40)])
SCORES = pd.DataFrame(
    special.softmax(RNG.normal(size=(40, 3)) + 1.5 * np.eye(3)[CODES], axis=1), TRUTH.index, CLASSES
)
CALLS = SCORES.idxmax(axis=1)
EXPRESSION = pd.DataFrame(RNG.normal(8, size=(40, 6)), TRUTH.index, list("abcdef"))


def get_note(result, code):
    return next(note.message for note in result.notes if note.code == code)


def test_accuracy_matches_scikit_learn_and_aligns_by_id():
    result = gx.accuracy(TRUTH, CALLS[::-1].str.upper())
    assert (result.table().to_numpy() == metrics.confusion_matrix(TRUTH, CALLS).T).all()
    expected = {
        "accuracy": metrics.accuracy_score(TRUTH, CALLS),
        "balanced_error": 1 - metrics.balanced_accuracy_score(TRUTH, CALLS),
        "mcc": metrics.matthews_corrcoef(TRUTH, CALLS),
        "kappa": metrics.cohen_kappa_score(TRUTH, CALLS),
    }
    assert {term: result[term].estimate for term in expected} == pytest.approx(expected)
    from_formula = gx.accuracy("y ~ call", data=pd.DataFrame({"y": TRUTH, "call": CALLS}))
    pd.testing.assert_frame_equal(from_formula.tidy(), result.tidy())


@pytest.mark.parametrize("policy", ["errors", "excluded"])
def test_no_calls_count_as_they_do_for_each_class_against_the_rest(policy):
    calls = CALLS.mask(np.arange(40) % 10 == 0, "failed")
    options = {"no_call": "failed", "no_calls": policy}
    result = gx.accuracy(TRUTH, calls, **options)
    assert result.table().loc["no call"].tolist() == [2, 2, 0]
    kept = (calls != "failed") | (policy == "errors")
    assert result["accuracy"].estimate == (calls == TRUTH)[kept].mean()
    assert result["mcc"].estimate == pytest.approx(
        metrics.matthews_corrcoef(TRUTH[kept], calls[kept])
    )
    for row in result.estimates[5:]:
        binary = gx.accuracy(TRUTH, calls, positive=row.extra["class"], negative="rest", **options)
        assert (row.estimate, row.conf_low) == (
            binary[row.term].estimate,
            binary[row.term].conf_low,
        )


@pytest.mark.parametrize("name", ["compute_balanced_error", "compute_mcc", "compute_kappa"])
def test_gradients_match_finite_differences(name):
    compute, table = getattr(contingency, name), np.arange(1.0, 13).reshape(3, 4) % 7
    value, gradient = compute(table)
    steps = 1e-6 * np.eye(12).reshape(12, 3, 4)
    expected = [(compute(table + step)[0] - value) / 1e-6 for step in steps]
    assert gradient.ravel() == pytest.approx(expected, abs=1e-7)


def test_weighted_kappa_uses_the_given_order_and_never_the_alphabet():
    expected = metrics.cohen_kappa_score(TRUTH, CALLS, labels=ORDER, weights="quadratic")
    ordered = pd.CategoricalDtype(ORDER, ordered=True)
    for result in (
        gx.agreement(CALLS, TRUTH, levels=ORDER, weights="quadratic"),
        gx.agreement(CALLS.astype(ordered), TRUTH, weights="quadratic"),
        gx.accuracy(TRUTH.astype(ordered), CALLS, weights="quadratic"),
    ):
        assert result["weighted_kappa"].estimate == pytest.approx(expected)
    with pytest.raises(gx.InputError, match="needs the order"):
        gx.agreement(CALLS, TRUTH.astype("category"), weights="linear")
    with pytest.raises(gx.InputError, match="differently"):
        gx.agreement(CALLS.astype(ordered), TRUTH.astype("category").cat.as_ordered())


@pytest.mark.parametrize(
    ("label", "count"),
    [("tumor", 1), ("other", 2), ("tumor", 6), ("tumuor", 6), ("Unknown", 9), ("N/A", 9), (-9, 9)],
)
def test_an_invalid_label_does_not_become_a_third_class(label, count):
    calls = ["tumour", "normal"] * 20
    truth = [label] * count + calls[count:]
    for analyze in (
        lambda: gx.accuracy(truth, calls),
        lambda: gx.agreement(calls, truth),
        lambda: gx.gene_table(EXPRESSION, truth),
        lambda: gx.roc(truth, SCORES["low"]),
        lambda: gx.roc(truth, pd.DataFrame({"tumour": CODES, "normal": -CODES})),
        lambda: gx.accuracy(truth, calls, positive="tumour"),
    ):
        with pytest.raises(gx.InputError, match=str(label)):
            analyze()
    declared = gx.accuracy(truth, calls, levels=["tumour", "normal", label])
    assert declared["accuracy"].estimate == 1 - count / 40


@pytest.mark.parametrize(
    "labels", [["LumA", "LumB", "Basal"], ["stage I", "stage II", "stage III"], [1, 2, 10]]
)
def test_a_similar_class_that_is_never_called_is_kept_with_the_reason(labels):
    result = gx.accuracy(np.take(labels, CODES), np.take(labels, 2 * (CODES > 0)))
    ppv = result.tidy().query("term == 'ppv'").set_index("class")["estimate"]
    assert ppv[labels].tolist() == pytest.approx([1, math.nan, 0.4], nan_ok=True)
    assert f"no sample is called {labels[1]!r}" in get_note(result, "undefined_estimate")


@pytest.mark.parametrize(
    ("analyze", "message"),
    [
        (lambda: gx.accuracy(TRUTH, CALLS.replace("low", "lwo")), "'lwo' is not one of"),
        (lambda: gx.accuracy(TRUTH, CALLS, levels=["low", "high", "x"]), "'medium' is not one of"),
        (lambda: gx.accuracy(CODES, CODES > 0), "booleans"),
        (lambda: gx.accuracy(TRUTH, CALLS, no_call="low"), "also a label"),
        (lambda: gx.accuracy(TRUTH, CALLS, no_calls="negative"), "no_calls="),
        (lambda: gx.accuracy(TRUTH, SCORES["low"], threshold=0.5), "threshold="),
        (lambda: gx.accuracy(TRUTH, CALLS, positive="low", levels=ORDER), "levels="),
        (lambda: gx.roc(TRUTH, SCORES.assign(extra=0)), "one column for each class"),
        (lambda: gx.roc(TRUTH, SCORES.to_numpy()), "column names"),
        (lambda: gx.accuracy(TRUTH, CALLS, levels=set(ORDER)), "must be a list"),
        (lambda: gx.roc(TRUTH, SCORES, method="bca"), "method="),
        (lambda: gx.gene_table(EXPRESSION, TRUTH, method="t"), "method="),
        (lambda: gx.gene_table(EXPRESSION, TRUTH, covariates=SCORES[["low"]]), "covariates="),
    ],
)
def test_invalid_input_is_rejected(analyze, message):
    with pytest.raises(gx.InputError, match=message):
        analyze()


def test_a_declared_class_without_samples_leaves_the_means_over_classes_undefined():
    levels = [*CLASSES, "absent"]
    accuracy = gx.accuracy(TRUTH, CALLS, levels=levels)
    curves = gx.roc(TRUTH, SCORES.assign(absent=0.0), levels=levels)
    assert np.isnan([accuracy["balanced_error"].estimate, curves.auc]).all()
    assert curves["brier"].estimate == pytest.approx(gx.roc(TRUTH, SCORES)["brier"].estimate)
    for result in (accuracy, curves):
        assert "no sample is of class 'absent'" in get_note(result, "undefined_estimate")


def test_roc_matches_columns_by_label_and_needs_probabilities_for_the_brier_score():
    result = gx.roc(TRUTH, SCORES.iloc[::-1, ::-1].add_prefix("probability_"))
    assert result.auc == pytest.approx(metrics.roc_auc_score(TRUTH, SCORES, multi_class="ovo"))
    assert result["brier"].estimate == pytest.approx(metrics.brier_score_loss(TRUTH, SCORES))
    distances = gx.roc(TRUTH, 1 - SCORES, direction="lower")
    assert distances.auc == pytest.approx(result.auc)
    assert "brier" not in set(distances.tidy()["term"])
    assert gx.roc(TRUTH, -SCORES).auc == pytest.approx(1 - result.auc)


def test_perfect_results_have_an_interval():
    result = gx.accuracy(TRUTH, TRUTH)
    # One error in the smallest class costs 1/24, and three in eight are just plausible.
    assert result["balanced_error"].conf_low == 0
    assert result["balanced_error"].conf_high == pytest.approx(3 / 24, rel=0.15)
    curves = gx.roc(TRUTH, pd.get_dummies(TRUTH, dtype=float))
    for row in (result["kappa"], result["mcc"], curves["auc"]):
        assert 0.7 < row.conf_low < 0.95
        assert row.conf_high == pytest.approx(1)


def test_copies_of_a_patient_do_not_narrow_the_intervals():
    rows = np.tile(np.arange(40), 4)
    truth = TRUTH.to_numpy()[rows]
    for analyze, values in ((gx.accuracy, CALLS), (gx.roc, SCORES)):
        single = analyze(TRUTH, values).tidy()
        copied = analyze(truth, values.iloc[rows].reset_index(drop=True), patient=rows).tidy()
        assert copied["conf_low"].tolist() == pytest.approx(single["conf_low"].tolist(), abs=0.01)


@pytest.mark.parametrize(
    ("method", "oracle"),
    [
        ("f", stats.f_oneway),
        ("welch", lambda *groups: stats.f_oneway(*groups, equal_var=False)),
        ("kruskal", stats.kruskal),
    ],
)
def test_gene_tests_match_scipy_with_missing_values(method, oracle):
    expression = EXPRESSION.round(1).assign(constant=7.1)
    expression.iloc[::5, 0] = expression.iloc[32:, 1] = np.nan  # gene b lacks a whole class
    table = gx.gene_table(expression, TRUTH, method=method, preprocess=[]).tidy().set_index("term")
    for gene in EXPRESSION:
        groups = expression[gene].dropna().groupby(TRUTH)
        expected = oracle(*(values for _, values in groups))
        assert table.loc[gene, "p_value"] == pytest.approx(expected.pvalue)
        assert table.loc[gene, "estimate"] == pytest.approx(np.ptp(groups.mean()))
        assert table.loc[gene, "highest_class"] == groups.mean().idxmax()
    assert math.isnan(table.loc["constant", "p_value"])


@pytest.mark.parametrize("seed", range(12))
def test_tiny_studies_print_and_have_ordered_limits(seed):
    rng = np.random.default_rng(seed)
    truth = np.r_[0, 1, rng.integers(0, 3, seed % 5)]
    calls = np.r_[0, rng.choice([0, 1, 2, np.nan], len(truth) - 1)]
    scores = pd.DataFrame(rng.dirichlet([0.1] * 3, len(truth)).round(2))
    for result in (
        gx.accuracy(truth, calls, levels=[0, 1, 2], weights="linear"),
        gx.accuracy(truth, calls, levels=[0, 1, 2], no_calls="excluded"),
        gx.roc(truth, scores, levels=[0, 1, 2]),
    ):
        assert result.title in result.summary()
        for row in result.estimates:
            assert not row.conf_low > row.estimate + 1e-12
            assert not row.conf_high < row.estimate - 1e-12
            assert result.notes or not math.isnan(row.conf_low)


def test_plots_show_the_reported_counts_and_areas():
    heat_map, curves, volcano = Figure().subplots(3)
    result = gx.accuracy(TRUTH, CALLS)
    counts = [int(text.get_text()) for text in result.plot(heat_map).texts]
    assert counts == result.table().to_numpy().ravel().tolist()
    lines = gx.roc(TRUTH, SCORES).plot(curves).lines[1:]
    expected = [metrics.roc_auc_score(label == TRUTH, SCORES[label]) for label in CLASSES]
    assert [-np.trapezoid(*line.get_data()[::-1]) for line in lines] == pytest.approx(expected)
    assert "Highest" in gx.gene_table(EXPRESSION, TRUTH).plot(volcano).get_xlabel()
