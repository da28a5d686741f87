"""Resampling of time to event, against plain pair-by-pair computations."""

import itertools

import numpy as np
import pandas as pd
import pytest

import gxstats as gx
from gxstats.core.predictions import FoldPredictions, OutOfFoldPredictions
from gxstats.core.sample_metadata import SampleMetadata
from gxstats.core.split_plan import Split
from gxstats.measures import registry
from gxstats.measures.tasks import get_task
from gxstats.resampling.cohort import build_cohort
from gxstats.resampling.covariate_comparison import compare_with_covariates
from gxstats.training.binding import bind_method
from gxstats.training.covariates import CovariateLearner

METHOD = gx.method("ccp", n_genes=3, preprocess="none", inner_folds=3)
THREE_FOLDS = gx.kfold(3, repeats=1)


def simulate(n=60, effect=1.0, seed=0, max_follow_up=4.0):
    """Return expression, times and events. The first three genes raise the hazard."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 12)), columns=[f"G{i}" for i in range(12)])
    event_time = rng.exponential(np.exp(-effect * X.iloc[:, :3].sum(axis=1)))
    censoring_time = rng.uniform(0, max_follow_up, n)
    return X, np.minimum(event_time, censoring_time), event_time <= censoring_time


X, TIME, EVENT = simulate()
Y = gx.SurvivalOutcome(TIME, EVENT, time_unit="years")


def summarize(outcome, tests, scores, risks=None, patients=None, sites=None):
    splits = [Split("", rows, rows) for rows in tests]
    folds = [
        FoldPredictions(
            scores[rows], 0 * rows, None, "", risk=None if risks is None else risks[rows]
        )
        for rows in tests
    ]
    metadata = SampleMetadata(outcome, patients, sites)
    predictions = OutOfFoldPredictions.from_folds(splits, folds)
    return get_task(outcome).aggregate_predictions(predictions, metadata)


def test_concordance_counts_weighted_pairs_of_different_patients_in_one_fold_and_site():
    rng = np.random.default_rng(1)
    time, event = rng.integers(0, 6, 48).astype(float), rng.random(48) < 0.6
    scores, sites = rng.integers(0, 5, 48).astype(float), rng.integers(0, 2, 48)
    patients = np.unique(rng.integers(0, 30, 48), return_inverse=True)[1]
    tests = [np.flatnonzero(patients % 3 == fold) for fold in range(3)]
    weights = 1 / ((patients[:, None] == patients) & (event[:, None] == event)).sum(axis=1)
    expected = []
    for rows in tests:
        pairs = [
            ((np.sign(scores[i] - scores[j]) + 1) / 2, weights[i] * weights[j])
            for i, j in itertools.permutations(rows, 2)
            if event[i] and (time[i] < time[j] or (time[i] == time[j] and not event[j]))
            if sites[i] == sites[j] and patients[i] != patients[j]
        ]
        agreement, pair_weights = np.transpose(pairs)
        expected.append(np.average(agreement, weights=pair_weights))
    summary = summarize(gx.SurvivalOutcome(time, event), tests, scores, None, patients, sites)
    assert registry.CONCORDANCE.compute_split_values(summary) == pytest.approx(expected)
    assert registry.CONCORDANCE.compute_value(summary) == pytest.approx(np.mean(expected))


@pytest.mark.parametrize("copies", [1, 2])
def test_one_test_set_gives_the_standalone_statistics_whatever_its_replicates(copies):
    scores = X["G0"].to_numpy()
    risks, rows = 1 / (1 + np.exp(-scores)), np.r_[np.arange(60), np.arange(20 * (copies - 1))]
    outcome = Y.take_rows(rows).with_horizon(1)
    summary = summarize(outcome, [np.arange(len(rows))], scores[rows], risks[rows], rows)
    expected = {
        "concordance": gx.concordance(Y, scores)["concordance"].estimate,
        "auc": gx.roc(Y, scores, horizon=1)["auc"].estimate,
        "brier": gx.calibration(Y, risks, horizon=1)["brier"].estimate,
    }
    values = {m.name: m.compute_value(summary) for m in get_task(outcome).measures}
    assert values == pytest.approx(expected)


def test_trial_count_gives_the_exact_variance_of_concordance_under_random_scores():
    outcome = gx.SurvivalOutcome([1, 2, 2, 3, 4], [1, 1, 0, 1, 0])
    summaries = [
        summarize(outcome, [np.arange(5)], np.array(scores, dtype=float))
        for scores in itertools.permutations(range(5))
    ]
    variance = np.var([registry.CONCORDANCE.compute_value(summary) for summary in summaries])
    assert registry.CONCORDANCE.count_trials(summaries[0]) == pytest.approx(1 / (4 * variance))


def test_censoring_is_estimated_within_sites():
    # Site 0 has no censoring. In site 1, G(2) is 2/3, so its one control has a weight of 1.5.
    outcome = gx.SurvivalOutcome([1.5, 3, 3, 1, 1.5, 3], [1, 0, 0, 0, 1, 0]).with_horizon(2)
    summary = summarize(outcome, [np.arange(6)], np.zeros(6), sites=np.repeat([0, 1], 3))
    assert summary.censoring_weights == pytest.approx([1, 1, 1, 0, 1.5, 1.5])


def test_resample_reports_each_term_with_tables_and_plots():
    site = np.arange(60) % 2
    result = gx.resample(METHOD, X, Y, horizon=1, site=site, scheme=THREE_FOLDS)
    table, folds = result.predictions(), result.folds()
    assert result.tidy()["term"].tolist() == ["concordance", "auc", "brier"]
    assert 0.5 < result["concordance"].conf_low < result["concordance"].estimate
    assert result["auc"].estimate == pytest.approx(folds["auc"].mean())
    assert np.ptp(table.groupby("fold")["event"].sum()) <= 1
    assert table.groupby("call")["risk"].mean().sort_values().index.tolist() == ["low", "high"]
    assert "AUC at 1 year" in str(result)
    assert "of the same site" in result.methods_text
    assert len(result.by_site().tidy()) == 6
    assert len(result.samples()) == 60
    for plot in (result.plot, result.plot_folds, result.plot_samples, result.by_site().plot):
        assert plot().has_data()
    plain = gx.resample(METHOD, X, Y, site=site, scheme=THREE_FOLDS, n_jobs=2)
    assert plain.tidy()["term"].tolist() == ["concordance"]
    assert plain["concordance"].estimate == result["concordance"].estimate


def test_held_out_outcomes_change_no_score_risk_or_group():
    scheme, options = gx.holdout(), {"horizon": 1, "patient": False}
    before = gx.resample(METHOD, X, Y, scheme=scheme, **options).predictions()
    time = TIME.copy()
    time[before["sample"]] = time[before["sample"]][::-1]
    after = gx.resample(METHOD, X, gx.SurvivalOutcome(time, EVENT), scheme=scheme, **options)
    columns = ["sample", "score", "risk", "call"]
    pd.testing.assert_frame_equal(after.predictions()[columns], before[columns])


def test_a_site_effect_gives_no_concordance_within_sites():
    noise, time, event = simulate(120, effect=0)
    site = np.arange(120) % 2
    arguments = METHOD, noise.add(4 * site, axis=0), gx.SurvivalOutcome(time / 50**site, event)
    assert gx.resample(*arguments, scheme=THREE_FOLDS)["concordance"].estimate > 0.65
    assert gx.resample(*arguments, site=site, scheme=THREE_FOLDS)["concordance"].estimate < 0.6


def test_concordance_averages_one_half_on_noise():
    estimates = []
    for seed in range(40):
        noise, time, event = simulate(40, effect=0, seed=seed)
        outcome = gx.SurvivalOutcome(time, event)
        result = gx.resample(METHOD, noise, outcome, patient=False, scheme=THREE_FOLDS)
        estimates.append(result["concordance"].estimate)
    assert np.mean(estimates) == pytest.approx(0.5, abs=3 * np.std(estimates) / np.sqrt(40))


def test_permutation_tests_the_log_rank_statistic_of_the_held_out_groups():
    options = {"horizon": 1, "scheme": THREE_FOLDS}
    test = gx.permutation_test(METHOD, X, Y, n_permutations=19, **options)
    resampled = gx.resample(METHOD, X, Y, **options)
    curves, table = test.risk_groups(), resampled.predictions()
    assert test["concordance"].estimate == resampled["concordance"].estimate
    assert test.p_value == curves.p_value == 0.05
    ordinary = gx.survival(table["time"], table["event"], table["call"], reference="low")[
        "log_rank"
    ]
    assert curves["log_rank"].estimate == pytest.approx(np.sqrt(ordinary.statistic))
    high = table[table["call"] == "high"]
    survival = gx.kaplan_meier(high["time"], high["event"], times=1)["survival"].estimate
    assert curves.estimates[1].estimate == pytest.approx(1 - survival)
    assert "permutation p = 0.05" in curves.plot().get_legend().get_title().get_text()
    pd.testing.assert_frame_equal(resampled.risk_groups().table(), curves.table())
    assert np.isnan(resampled.risk_groups().p_value)


def test_risk_quantiles_set_the_number_of_groups():
    method = gx.method("ccp", n_genes=3, inner_folds=3, risk_quantiles=(1 / 3, 2 / 3))
    curves = gx.resample(method, X, Y, scheme=THREE_FOLDS).risk_groups()
    assert list(curves.curves) == ["low", "intermediate", "high"]


@pytest.mark.parametrize("measure", [None, "auc", "brier"])
@pytest.mark.parametrize("scheme", [THREE_FOLDS, gx.holdout()], ids=["kfold", "holdout"])
def test_comparison_has_a_paired_interval(measure, scheme):
    methods = {"three genes": METHOD, "one gene": gx.method("ccp", n_genes=1, inner_folds=3)}
    result = gx.compare_methods(methods, X, Y, horizon=1, measure=measure, scheme=scheme)
    difference = result[f"{measure or 'concordance'}_difference"]
    values = [result.results[name][result.measure].estimate for name in methods]
    assert result.best == list(methods)[(np.argmin if measure == "brier" else np.argmax)(values)]
    assert difference.conf_low < difference.estimate < difference.conf_high


def test_learning_curve_forecasts_every_measure():
    curve = gx.learning_curve(METHOD, X, Y, horizon=1, sizes=4, subsamples=10)
    assert curve.points().columns.tolist() == ["concordance", "auc", "brier"]
    assert curve.required_n(concordance=0.6).status == "reached"
    assert curve.required_n(brier=0.001).status == "not reachable"
    assert curve.plot(measure="auc").has_data()


def test_follow_up_without_censoring_is_resampled_with_covariates():
    outcome, sex = (
        gx.SurvivalOutcome(TIME, np.ones(60, bool)),
        pd.Series(["f", "m"] * 30, name="sex"),
    )
    options = {"horizon": 1, "covariates": sex}
    both = gx.resample(METHOD, X, outcome, scheme=THREE_FOLDS, **options)
    cohort = build_cohort(X, outcome, **options)
    learners = CovariateLearner(cohort.covariates), bind_method(METHOD, X, cohort.outcome)
    comparison = compare_with_covariates(both, *learners, cohort, 1)
    assert comparison.measure == "concordance"
    assert comparison.added_value.estimate > 0
    assert comparison.results["covariates only"]["brier"].estimate > both["brier"].estimate
    assert gx.learning_curve(METHOD, X, outcome, sizes=4, subsamples=10).points().index[-1] == 54


def test_cohort_matches_ids_groups_replicates_and_drops_empty_samples():
    rng, ids = np.random.default_rng(0), [f"s{i}" for i in range(60)]
    matrix = pd.DataFrame(rng.normal(size=(60, 300)), index=ids).add_prefix("G")
    matrix.iloc[0], matrix.iloc[1] = np.nan, matrix.iloc[2]
    time, event = pd.Series(TIME, ids), pd.Series(EVENT, ids)
    cohort = build_cohort(matrix, gx.SurvivalOutcome(time[::-1], event[::-1]))
    assert cohort.outcome.time.tolist() == TIME[1:].tolist()
    assert cohort.metadata.n_patients == 58
    assert {"samples_left_out", "patients_inferred"} <= {note.code for note in cohort.notes}


@pytest.mark.parametrize(
    "column",
    [365 * TIME, -np.log(TIME), TIME.round(1), np.where(EVENT, TIME, np.nan), EVENT * TIME],
    ids=["days", "negative log", "rounded", "missing if censored", "zero if censored"],
)
def test_follow_up_time_is_refused_as_a_gene(column):
    with pytest.raises(gx.InputError, match="holds the follow-up time: 'ABC1'"):
        build_cohort(X.assign(ABC1=column), Y)


def test_a_gene_that_orders_a_few_events_is_accepted_but_their_times_are_not():
    outcome = gx.SurvivalOutcome(TIME, np.arange(60) < 9)
    gene = X["G0"].copy()
    gene[np.argsort(TIME[:9])] = np.sort(gene[:9]).tolist()
    assert "ABC1" in build_cohort(X.assign(ABC1=gene), outcome).X
    with pytest.raises(gx.InputError, match="holds the follow-up time"):
        build_cohort(X.assign(ABC1=outcome.event * TIME), outcome)


def test_sparse_counts_are_not_taken_for_the_follow_up_time():
    counts = pd.DataFrame(np.random.default_rng(0).poisson(0.05, (60, 3000))).add_prefix("G")
    assert build_cohort(counts, Y, patient=False).X.shape == (60, 3000)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"horizon": 50}, "beyond follow-up"),
        ({"horizon": -1}, "horizon"),
        ({"y": gx.SurvivalOutcome(TIME, np.arange(60) < 3)}, "too few events.*occurs in 3"),
        ({"y": EVENT, "horizon": 1}, "horizon= applies to time to event"),
        ({"positive": 1}, "positive= applies to class labels"),
        ({"measure": "brier"}, "give horizon="),
        ({"measure": "error"}, "concordance"),
        ({"scheme": gx.leave_one_out()}, "concordance is undefined"),
        ({"X": X.assign(ABC1=EVENT + 0.5)}, "holds the outcome"),
        ({"covariates": pd.Series(12 * TIME, name="x")}, "is the follow-up time"),
    ],
)
def test_bad_input_is_refused_before_any_fit(changes, message, monkeypatch):
    monkeypatch.delattr("gxstats.training.tuning.TunedLearner.train")
    with pytest.raises(gx.InputError, match=message):
        gx.compare_methods([METHOD, None], **{"X": X, "y": Y} | changes)
