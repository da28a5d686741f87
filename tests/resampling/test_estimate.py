import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn import metrics
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, StratifiedKFold, cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from statsmodels.stats.proportion import proportion_confint

import gxstats as gx
from gxstats.measures.summary import compute_placements
from gxstats.resampling.stability import compute_selection_frequency, compute_stability_index

SINGLE_KFOLD = gx.kfold(5, repeats=1)


def get_note_codes(result):
    return [note.code for note in result.notes]


def create_known_calls():
    """15 of 20 cases and 24 of 30 controls are called correctly."""
    y = np.arange(50) < 20
    return np.r_[[1.0] * 15, [-1] * 5, [1] * 6, [-1] * 24][:, None], y


def test_agrees_with_scikit_learn_on_the_same_folds(simulate_study):
    X, y = simulate_study(20, 30, effect=0.6)
    pipeline, folds = make_pipeline(SelectKBest(k=5), LogisticRegression()), StratifiedKFold(5)
    names = ["roc_auc", "accuracy", "balanced_accuracy", "recall"]
    expected = cross_validate(pipeline, X, y, cv=folds, scoring=names)
    result = gx.resample(pipeline, X, y, scheme=folds)

    assert result.folds()["auc"].to_numpy() == pytest.approx(expected["test_roc_auc"])
    assert result["auc"].estimate == pytest.approx(expected["test_roc_auc"].mean())
    assert 1 - result["error"].estimate == pytest.approx(expected["test_accuracy"].mean())
    assert result["sensitivity"].estimate == pytest.approx(expected["test_recall"].mean())
    truth, calls = (result.predictions()[c].astype(bool) for c in ("class", "call"))
    assert result["mcc"].estimate == pytest.approx(metrics.matthews_corrcoef(truth, calls))
    fitted = pipeline.fit(X, y).decision_function(X)
    assert result["auc"].extra["apparent"] == pytest.approx(metrics.roc_auc_score(y, fitted))


def test_rates_by_hand(column_classifier):
    actual = (
        gx.resample(column_classifier(), *create_known_calls()).tidy().set_index("term")["estimate"]
    )
    expected = {"sensitivity": 0.75, "specificity": 0.8, "ppv": 15 / 21, "npv": 24 / 29}
    expected |= {"error": 0.22, "balanced_error": 0.225, "call_rate": 1}
    assert actual[list(expected)].to_dict() == pytest.approx(expected)


def test_duplicate_samples_of_a_patient_change_no_estimate(column_classifier):
    X, y = create_known_calls()
    patient = np.r_[0:50, [3] * 9, [17] * 4]
    single = gx.resample(column_classifier(), X, y).tidy()
    copied = gx.resample(column_classifier(), X[patient], y[patient], patient=patient).tidy()
    columns = ["estimate", "conf_low", "conf_high", "apparent"]
    assert copied[columns].to_numpy() == pytest.approx(single[columns].to_numpy())


def test_hold_out_has_the_intervals_of_a_test_set(simulate_study):
    result = gx.resample("t+nmc", *simulate_study(30, 30, effect=0.6), scheme=gx.holdout())
    table = result.predictions()
    truth = table["class"].astype(bool)
    expected_rows = (
        gx.roc(truth, table["score"])["auc"],
        gx.accuracy(truth, table["call"].astype(bool))["npv"],
    )
    for row in expected_rows:
        actual = result[row.term]
        assert (actual.conf_low, actual.conf_high) == pytest.approx((row.conf_low, row.conf_high))


def test_corrected_t_and_quantiles_by_their_formulas(simulate_study):
    X, y = simulate_study(effect=0.6)
    scheme = gx.kfold(5, repeats=2)
    result = gx.resample("t+nmc", X, y, scheme=scheme, interval="corrected_t")
    errors, row = result.folds()["error"], result["error"]
    margin = 2.262157 * errors.std() * np.sqrt(1 / 10 + 1 / 4)  # qt(0.975, 9)
    assert row.conf_high == pytest.approx(errors.mean() + margin)
    assert "interval_not_calibrated" in get_note_codes(result)
    row = gx.resample("t+nmc", X, y, scheme=scheme, interval="quantile")["error"]
    assert row.conf_high == pytest.approx(errors.quantile(0.975))


def test_placements_match_a_count_of_weighted_pairs():
    rng = np.random.default_rng(1)
    group, y, weight = rng.integers(4, size=80), rng.random(80) < 0.4, rng.uniform(0.2, 1, 80)
    score = rng.choice([-np.inf, 0, 1, 2, 3, np.inf], 80)
    y[group == 3] = True
    for i, actual in enumerate(compute_placements(group, score, y, weight)):
        others = (group == group[i]) & (y != y[i])
        if not others.any():
            assert np.isnan(actual)
            continue
        right = (score[others] < score[i]) if y[i] else (score[others] > score[i])
        wins = right + 0.5 * (score[others] == score[i])
        assert actual == pytest.approx(np.average(wins, weights=weight[others]))


@pytest.mark.parametrize("n_genes", [20, "auto"])
def test_selection_does_not_leak_on_noise(simulate_study, n_genes):
    method = gx.method("t+nmc", n_genes=n_genes)
    results = [
        gx.resample(
            method, *simulate_study(effect=0, n_genes=2000, seed=seed), scheme=SINGLE_KFOLD
        )["auc"]
        for seed in range(30)
    ]
    assert np.mean([row.estimate for row in results]) == pytest.approx(0.5, abs=0.07)
    assert np.mean([row.extra["apparent"] for row in results]) > 0.9
    assert np.mean([row.conf_low <= 0.5 <= row.conf_high for row in results]) >= 0.9


def test_replicates_bias_the_error_only_without_patient_ids(simulate_study):
    errors, patient = [], np.arange(40) // 2
    for seed in range(8):
        X, y = simulate_study(10, 10, effect=0, seed=seed)
        replicates = X.to_numpy()[patient] + np.random.default_rng(seed).normal(0, 0.01, (40, 60))
        errors.append(
            [
                gx.resample(
                    KNeighborsClassifier(1),
                    replicates,
                    y.to_numpy()[patient],
                    scheme=SINGLE_KFOLD,
                    patient=ids,
                )["error"].estimate
                for ids in (patient, False)
            ]
        )
    with_ids, without = np.mean(errors, axis=0)
    assert with_ids == pytest.approx(0.5, abs=0.12)
    assert without < 0.15


def test_leave_one_out_auc_is_not_pooled():
    y = np.arange(10) < 5
    result = gx.resample(LogisticRegression(), np.zeros((10, 2)), y, scheme=gx.leave_one_out())
    assert np.isnan(result["auc"].estimate)
    assert "not estimable" in result.summary()


def test_fold_of_one_class_is_declared_and_not_counted_as_zero(column_classifier):
    y = np.arange(12) % 2 == 0
    scheme = PredefinedSplit([0, 1, 0, 1, 1, 1, 2, 2, 2, 2, 3, 3])
    result = gx.resample(
        column_classifier(), ((y - 0.5) * np.arange(1, 13))[:, None], y, scheme=scheme
    )
    assert result["auc"].estimate == 1
    assert "folds_without_auc" in get_note_codes(result)


def test_never_calling_positive_leaves_ppv_undefined(column_classifier):
    result = gx.resample(
        column_classifier(), -np.ones((20, 1)), np.arange(20) < 10, scheme=SINGLE_KFOLD
    )
    assert np.isnan(result["ppv"].estimate)
    assert result["auc"].estimate == 0.5
    assert "undefined_estimate" in get_note_codes(result)


def test_no_calls_count_as_errors(simulate_study):
    result = gx.resample("golub", *simulate_study(effect=2, n_genes=200), scheme=SINGLE_KFOLD)
    table = result.predictions()
    assert 0 < table["call"].notna().mean() == pytest.approx(result["call_rate"].estimate)
    assert result["error"].estimate == pytest.approx((table["call"] != table["class"]).mean())
    assert result["balanced_error_of_calls"].estimate < result["balanced_error"].estimate
    assert "no_calls" in get_note_codes(result)


def test_632_is_biased_for_nearest_neighbor_and_632_plus_is_not(simulate_study):
    def compute_mean_error(estimator):
        scheme = gx.bootstrap(8, estimator=estimator)
        results = (
            gx.resample(KNeighborsClassifier(1), *simulate_study(effect=0, seed=s), scheme=scheme)
            for s in range(4)
        )
        return np.mean([result["error"].estimate for result in results])

    assert compute_mean_error(".632") == pytest.approx(0.632 * compute_mean_error("out_of_bag"))
    assert compute_mean_error(".632+") == pytest.approx(0.5, abs=0.1)


def test_gene_frequencies_and_the_final_model(simulate_study):
    X, y = simulate_study(effect=0.8)
    method = gx.method("t+nmc", n_genes=5, preprocess="none")
    genes = gx.resample(method, X, y, scheme=StratifiedKFold(4)).genes()
    folds = StratifiedKFold(4).split(X, y)
    chosen = [SelectKBest(k=5).fit(X.iloc[rows], y.iloc[rows]).get_support() for rows, _ in folds]
    expected = pd.Series(np.mean(chosen, axis=0), X.columns)
    assert genes["frequency"].to_dict() == expected[genes.index].to_dict()
    assert genes["frequency"].sum() == 5
    assert set(genes.index[genes["in_final_model"]]) == set(method.fit(X, y).genes_)


def test_stability_by_hand():
    def compute_index(*selections):
        return compute_stability_index(
            compute_selection_frequency([np.array(s) for s in selections], 4)[0], 2
        )

    # With two sets of two among four genes, this is Kuncheva's (shared - 1) / (2 - 1).
    assert [compute_index([0, 1], other) for other in ([1, 0], [0, 2], [2, 3])] == [1, 0, -1]
    assert np.isnan(compute_index([0, 1, 2, 3], [0, 1, 2, 3]))


def test_classes_are_matched_by_id_and_oriented_by_positive(simulate_study):
    X, y = simulate_study()
    labels = y.map({True: "a", False: "b"})
    original = gx.resample("t+nmc", X, y, scheme=SINGLE_KFOLD)
    shuffled = gx.resample(gx.method("t+nmc", positive="a"), X, labels[::-1], scheme=SINGLE_KFOLD)
    assert shuffled.tidy().equals(original.tidy())
    assert set(shuffled.samples()["class"]) == {"a", "b"}
    with pytest.raises(gx.InputError, match="which class is positive"):
        gx.resample("t+nmc", X, labels)


def test_predictive_values_at_a_stated_prevalence(column_classifier):
    row = gx.resample(column_classifier(), *create_known_calls()).at_prevalence(0.01)["ppv"]
    assert row.estimate == pytest.approx(0.0075 / (0.0075 + 0.99 * 0.2))
    assert row.conf_low < gx.accuracy(tp=15, fn=5, fp=6, tn=24).at_prevalence(0.01)["ppv"].conf_low


def test_each_left_out_site_is_an_ordinary_test_set(column_classifier):
    X, y = create_known_calls()
    site = np.array(["north", "south"])[np.arange(50) % 2]
    result = gx.resample(column_classifier(), X, y, site=site, scheme=gx.leave_one_site_out())
    row = result.by_site().tidy().set_index(["site", "term"]).loc["north", "sensitivity"]
    assert (row.conf_low, row.conf_high) == pytest.approx(proportion_confint(8, 10, 0.05, "wilson"))
    assert "class_confounded" not in get_note_codes(result)


def test_site_that_predicts_the_class_is_noted(column_classifier):
    X, y = create_known_calls()
    assert "class_confounded" in get_note_codes(
        gx.resample(column_classifier(), X, y, site=np.arange(50) < 24)
    )


def test_choice_among_methods_is_tabulated(simulate_study):
    shares = gx.resample(["t+nmc", "snr+dlda"], *simulate_study(), scheme=SINGLE_KFOLD).choices()
    assert set(shares.index) <= {"t+nmc", "snr+dlda"}
    assert shares.sum() == pytest.approx(1)


def test_plots_draw_on_bare_axes(simulate_study):
    X, y = simulate_study()
    X.columns = [f"${name}^" for name in X.columns]
    result = gx.resample("t+nmc", X, y, scheme=SINGLE_KFOLD, site=np.arange(40) % 2)
    plots = (result.plot, result.plot_folds, result.plot_genes, result.plot_samples)
    for plot in (*plots, result.by_site().plot):
        ax = Figure().subplots()
        assert plot(ax) is ax
        ax.figure.draw_without_rendering()


def test_a_site_that_is_never_held_out_has_undefined_performance(column_classifier):
    X, y = create_known_calls()
    site = np.where(np.arange(50) == 0, "small", "large")
    split = PredefinedSplit(np.where(np.arange(50) % 2, 0, -1))
    sites = gx.resample(column_classifier(), X, y, site=site, scheme=split).by_site()
    table = sites.tidy().set_index(["site", "term"])["estimate"]
    assert table["small"].isna().all()
    assert table["large", "sensitivity"] == pytest.approx(7 / 10)  # the odd rows below 15
    assert get_note_codes(sites) == ["undefined_estimate"]


def test_predictive_values_at_a_prevalence_say_how_they_count_no_calls(simulate_study):
    result = gx.resample("golub", *simulate_study(), scheme=SINGLE_KFOLD)
    calls = result.predictions()
    hits = (calls["call"] == calls["class"]).groupby(calls["class"]).sum()
    actual = result.at_prevalence(0.5)
    assert actual["ppv"].estimate == pytest.approx(hits[True] / (hits[True] + 20 - hits[False]))
    [note] = actual.notes
    assert "counts here as a wrong call" in note.message


@pytest.mark.parametrize("positive", [True, False])
def test_auc_of_paired_samples_compares_different_patients_only(column_classifier, positive):
    # Each patient's case is just above that patient's control, so of two patients, one case wins
    # against the other's control and one loses. With their own pairs the AUC would be 3/4.
    patient, y = np.repeat(np.arange(12), 2), np.tile([False, True], 12)
    X = (patient + 0.5 * (y == positive))[:, None]
    result = gx.resample(column_classifier(), X, y, positive=positive, patient=patient)
    assert result["auc"].estimate == pytest.approx(0.5)
    assert "Used 6 folds" in result.notes[0].message
    alone = gx.resample(column_classifier(), X, y, patient=patient, scheme=gx.leave_one_out())
    assert np.isnan(alone["auc"].estimate)


def test_auc_with_some_paired_and_repeated_samples_is_a_count_of_weighted_pairs(column_classifier):
    rng = np.random.default_rng(0)
    patient, y, score = rng.integers(25, size=70), rng.random(70) < 0.4, rng.integers(6, size=70)
    result = gx.resample(
        column_classifier(), score[:, None], y, patient=patient, scheme=SINGLE_KFOLD
    )
    weight = 1 / pd.Series(y).groupby([patient, y]).transform("size").to_numpy()
    wins = (score[:, None] > score) + 0.5 * (score[:, None] == score)
    pairs = np.outer(weight * y, weight * ~y) * (patient[:, None] != patient)
    folds = [np.ix_(rows, rows) for _, rows in result.predictions().groupby("fold")["sample"]]
    expected = [np.average(wins[fold], weights=pairs[fold]) for fold in folds]
    assert result.folds()["auc"].tolist() == pytest.approx(expected)
