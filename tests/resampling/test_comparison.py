import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

import gxstats as gx

SCHEME = gx.kfold(5, repeats=2)
METHODS = {f"{n} genes": gx.method("t+nmc", n_genes=n) for n in (1, 8, 40)}


@pytest.mark.parametrize(
    "scheme", [SCHEME, gx.kfold(repeats=1), gx.monte_carlo(3), gx.bootstrap(4)]
)
def test_each_method_has_the_folds_and_numbers_of_resample(simulate_study, scheme):
    result = gx.compare_methods(METHODS, *simulate_study(), scheme=scheme, seed=3)
    for label, method in METHODS.items():
        separate = gx.resample(method, *simulate_study(), scheme=scheme, seed=3)
        assert result.results[label].tidy().equals(separate.tidy())
    assert result.table().index[0] == result.best
    assert result.table()["estimate"].is_monotonic_increasing
    assert len(result.plot(Figure().subplots()).get_yticks()) == 3


def test_difference_by_nadeau_and_bengios_formula(simulate_study):
    result = gx.compare_methods(METHODS, *simulate_study(), scheme=SCHEME, reference="1 genes")
    folds = {label: r.folds()["balanced_error"] for label, r in result.results.items()}
    differences, row = folds["8 genes"] - folds["1 genes"], result.table().loc["8 genes"]
    error = differences.std() * np.sqrt(1 / 5 + 1 / 4)
    assert row.difference == pytest.approx(differences.mean())
    assert row.difference_high == pytest.approx(row.difference + stats.t.ppf(0.975, 9) * error)
    assert row.p_value == pytest.approx(2 * stats.t.sf(abs(row.difference) / error, 9))
    assert row.fold_se == pytest.approx(folds["8 genes"].std() / np.sqrt(5))
    assert result.table()["p_adjusted"].min() == pytest.approx(2 * result.table()["p_value"].min())


def test_p_values_are_adjusted_over_all_pairs_without_a_reference(simulate_study):
    result = gx.compare_methods(METHODS, *simulate_study(), scheme=SCHEME, measure="auc")
    pairs = result.differences()
    assert len(pairs) == 3
    assert pairs["p_adjusted"].min() == pytest.approx(3 * pairs["p_value"].min())
    assert (result.table()["difference"].dropna() <= 0).all()
    assert "best_of_several" in [note.code for note in result.notes]


def test_hold_out_pairs_the_patients(column_classifier):
    rng, y = np.random.default_rng(0), np.arange(90) < 45
    X = rng.normal(size=(90, 2)) + np.outer(y - 0.5, [3, 1])
    methods = {"a": column_classifier(0), "b": column_classifier(1)}
    result = gx.compare_methods(methods, X, y, scheme=gx.holdout(), measure="auc", reference="b")
    rows = result.results["a"].split_plan.splits[0].test
    delong = gx.compare(*(gx.roc(y[rows], X[rows, j]) for j in (0, 1)), paired=True)
    actual, expected = result["auc_difference"], delong["auc_difference"]
    assert (actual.estimate, actual.std_error) == pytest.approx(
        (expected.estimate, expected.std_error)
    )


def test_leave_one_out_doubles_the_paired_variance(column_classifier):
    y = np.arange(20) < 10
    X = np.c_[y - 0.5, (y ^ (np.arange(20) < 3)) - 0.5] * np.linspace(1, 2, 20)[:, None]
    methods, scheme = {"a": column_classifier(0), "b": column_classifier(1)}, gx.leave_one_out()
    row = gx.compare_methods(methods, X, y, scheme=scheme, measure="sensitivity").estimates[-1]
    assert row.std_error == pytest.approx(np.sqrt(0.3 * 0.7 / 9 * (2 + 1 / 19)))
    with pytest.raises(gx.InputError, match="AUC is undefined"):
        gx.compare_methods(methods, X, y, scheme=scheme, measure="auc")


def test_constant_difference_has_no_p_value(column_classifier):
    y = np.arange(20) < 10
    methods = {
        "right": column_classifier(0),
        "again": column_classifier(0),
        "blind": column_classifier(1),
    }
    result = gx.compare_methods(methods, np.c_[9.5 - np.arange(20), 0 * y], y, scheme=SCHEME)
    table = result.table()
    assert table.loc["again", "p_value"] == 1
    assert np.isnan(table.loc["blind", "p_value"])
    assert table["similar_to_best"].tolist() == [True, True, False]
    assert "undefined_estimate" in [note.code for note in result.notes]


def test_methods_with_the_same_name_are_numbered(simulate_study, column_classifier):
    result = gx.compare_methods(
        [column_classifier(0), column_classifier(1)], *simulate_study(), scheme=SCHEME
    )
    assert set(result.results) == {"ColumnClassifier (1)", "ColumnClassifier (2)"}


@pytest.mark.parametrize("methods", ["t+nmc", ["t+nmc"], None])
def test_one_method_is_not_a_comparison(simulate_study, methods):
    with pytest.raises(gx.InputError, match="at least two methods"):
        gx.compare_methods(methods, *simulate_study())
