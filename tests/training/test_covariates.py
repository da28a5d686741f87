import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import special
from sklearn.linear_model import LogisticRegression

import gxstats as gx
from gxstats.cli.main import main

SCHEME = gx.kfold(4, repeats=1)
QUICK = {"scheme": SCHEME, "permutations": 0, "learning_curve": False}
NAMES = ["age", "grade", "node"]


def simulate_study(sample_count=100, effect=1.5, seed=0):
    """G0 to G9 only mirror age; G10 to G12 add to it."""
    rng = np.random.default_rng(seed)
    ids = [f"S{seed}_{index}" for index in range(sample_count)]
    age, grade = rng.normal(size=sample_count), rng.integers(3, size=sample_count)
    y = rng.random(sample_count) < special.expit(2 * age + 0.7 * (grade - 1))
    values = rng.normal(8, size=(sample_count, 40))
    values[:, :10] += 3 * age[:, None]
    values[:, 10:13] += effect * y[:, None]
    table = {
        "y": y.astype(int),
        "age": 60 + 10 * age,
        "grade": np.array(["I", "II", "III"])[grade],
        "node": rng.random(sample_count) < 0.4,
    }
    return pd.DataFrame(values, ids).add_prefix("G"), pd.DataFrame(table, ids)


X, TABLE = simulate_study()
NEW_X, NEW_TABLE = simulate_study(400, seed=1)


def develop_model(method=None, X=X, table=TABLE, **options):
    return gx.develop(X, table["y"], covariates=table[NAMES], method=method, **QUICK | options)


@pytest.fixture(scope="module")
def study():
    return develop_model()


def test_genes_are_ranked_by_what_they_add():
    method = gx.method("t+dlda", n_genes=3, preprocess="none")
    X, table = simulate_study(200, effect=1)
    unadjusted = gx.develop(X, table["y"], method=method, **QUICK).model
    assert set(unadjusted.genes) <= set(X.columns[:10])
    assert set(develop_model(method, X, table).model.genes) == {"G10", "G11", "G12"}


@pytest.mark.parametrize("method", [None, "t+knn", "golub", "ktsp", "lasso", ["t+qda", "tsp"]])
def test_a_saved_model_scores_as_the_trained_method_and_beats_the_covariates(method, tmp_path):
    result = develop_model(method, scheme=gx.holdout())
    model = gx.load_model(result.model.save(tmp_path / "model.json"))
    scores, _ = result.resampling.final.predict(np.arange(len(X)))
    assert model.predict(X, covariates=TABLE)["score"].to_numpy() == pytest.approx(scores)
    predicted = model.predict(NEW_X, covariates=NEW_TABLE).dropna(subset="score")
    age_auc = gx.roc(NEW_TABLE["y"], NEW_TABLE["age"])["auc"].estimate
    assert gx.roc(NEW_TABLE["y"], predicted["score"])["auc"].estimate > age_auc
    assert "[age]" in model.worked_example()[1]


def test_a_linear_score_is_one_weighted_sum():
    model = develop_model(gx.method("t+dlda", preprocess="none")).model
    genes, terms = model.table().set_index("gene"), model.covariate_table().set_index("term")
    design = {
        "age": NEW_TABLE["age"],
        "grade: II vs I": NEW_TABLE["grade"] == "II",
        "grade: III vs I": NEW_TABLE["grade"] == "III",
        "node: True vs False": NEW_TABLE["node"],
    }
    expected = NEW_X[genes.index] @ genes["weight"] + model.record.rule.intercept
    expected += pd.DataFrame(design).astype(float) @ terms["weight"]
    scores = model.predict(NEW_X, covariates=NEW_TABLE)["score"].dropna()
    assert scores.to_numpy() == pytest.approx(expected[scores.index].to_numpy())


def test_pair_votes_stay_invariant_to_a_monotone_transform():
    model = develop_model(gx.method("ktsp", preprocess="none")).model
    original, squared = (
        model.predict(x, covariates=NEW_TABLE) for x in (NEW_X, 1.01 * NEW_X + 0.1)
    )
    assert squared["score"].equals(original["score"])
    assert "pairs_not_adjusted" in [note.code for note in model.notes]


def test_a_cutoff_rule_applies_to_the_combined_score():
    X, table = simulate_study(400)
    method = gx.method("t+dlda", n_genes=3, cutoff=gx.cutoff(sensitivity=0.6))
    calls = develop_model(method, X, table).model.predict(NEW_X, covariates=NEW_TABLE)["call"]
    assert (calls[NEW_TABLE["y"] == 1] == 1).mean() == pytest.approx(0.6, abs=0.12)  # 2.4 SE


def test_results_depend_on_ids_and_not_on_row_order_units_or_batch(study):
    covariates = TABLE[NAMES].iloc[::-1].assign(age=lambda table: 365 * table["age"])
    other = gx.resample(None, X, TABLE["y"], covariates=covariates, scheme=SCHEME)
    assert other.out_of_fold.score == pytest.approx(study.resampling.out_of_fold.score, abs=1e-5)
    batch = study.model.predict(NEW_X, covariates=NEW_TABLE.iloc[::-1])
    single = study.model.predict(NEW_X.iloc[[7]], covariates=NEW_TABLE)
    assert single["score"].iloc[0] == batch["score"].iloc[7]


def test_a_held_out_covariate_does_not_affect_its_fold(study):
    predictions, table = study.resampling.out_of_fold, TABLE.copy()
    first, *others = np.flatnonzero(predictions.split == 0)
    table.loc[table.index[predictions.row[first]], ["age", "grade"]] = [20.0, "IV"]
    changed = gx.resample(None, X, table["y"], covariates=table[NAMES], scheme=SCHEME)
    assert (changed.out_of_fold.score[others] == predictions.score[others]).all()
    assert changed.out_of_fold.call[first] == -1  # its level did not occur in training


def test_an_invalid_covariate_gives_no_call_with_its_reason(study):
    table = NEW_TABLE.iloc[:6].astype({"node": str}).rename(columns=str.upper)
    table["GRADE"] = ["IV", " ", "I", "I", f" {table['GRADE'].iloc[4].lower()}", "I"]
    table.iloc[2:4, 1] = [np.nan, 21_900]
    predicted = study.model.predict(NEW_X.iloc[:6], covariates=table.iloc[:5])
    assert predicted["no_call_reason"].fillna("").tolist() == [
        "a covariate level that did not occur in training",
        "a missing covariate",
        "a missing covariate",
        "a covariate far outside the training range",
        "",
        "a missing covariate",
    ]
    assert predicted["score"].notna().sum() == predicted["call"].notna().sum() == 1
    expected = study.model.predict(NEW_X, covariates=NEW_TABLE)["score"].iloc[4]
    assert predicted["score"].iloc[4] == expected


def test_absent_and_unexpected_covariates_are_errors(study):
    with pytest.raises(gx.InputError, match="needs the covariates age, grade, node"):
        study.model.predict(NEW_X)
    with pytest.raises(gx.InputError, match="no column 'grade'"):
        study.model.predict(NEW_X, covariates=NEW_TABLE.drop(columns="grade"))
    with pytest.raises(gx.InputError, match="no sample id in common"):
        study.model.predict(NEW_X, covariates=TABLE)
    with pytest.raises(gx.InputError, match="without covariates"):
        gx.method().fit(X, TABLE["y"]).lock().predict(X, covariates=TABLE)
    with pytest.raises(gx.InputError, match="adjust="):
        gx.validate(TABLE["y"], X["G0"], covariates=TABLE[NAMES])
    with pytest.raises(gx.InputError, match="not a gxstats method"):
        gx.resample(LogisticRegression(), X, TABLE["y"], covariates=TABLE[NAMES])
    with pytest.raises(gx.InputError, match="covariates= "):
        gx.resample(None, X.join(TABLE["age"]), TABLE["y"])


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (TABLE["y"], "is the outcome"),
        ((5 - TABLE["y"]).rename("code"), "is the outcome"),
        ((TABLE["y"].astype(str) + TABLE["grade"]).rename("subtype"), "is the outcome"),
        (TABLE["age"].rename("rfs_months"), "follow-up time or event"),
        (TABLE["age"].rename("days_to_last_follow_up"), "follow-up time or event"),
        ((TABLE["grade"] == "I").rename("OS"), "follow-up time or event"),
        (TABLE.index.to_series(name="label"), "looks like an id"),
        (pd.Series(range(100), TABLE.index, name="lab_id"), "looks like an id"),
        (pd.Series("F", TABLE.index, name="sex"), "same value"),
        (TABLE["age"].astype(str).mask(TABLE.index == "S0_3", ">89"), "must hold numbers"),
        (TABLE[["age", "age"]], "more than once"),
        (["age"], "must hold values"),
    ],
)
def test_unusable_covariates_are_refused(column, message):
    with pytest.raises(gx.InputError, match=message):
        gx.resample(None, X, TABLE["y"], covariates=column)


def test_incomplete_samples_are_excluded_and_ordered_levels_keep_their_order():
    table = TABLE.astype({"grade": pd.CategoricalDtype(["III", "II", "I", "0"], ordered=True)})
    table.iloc[:3, 1] = np.nan
    result = develop_model("t+nmc", X.mask(np.eye(*X.shape, dtype=bool)), table)
    assert len(result.cohort.ids) == 97
    assert any("3 samples with no value for covariate age" in n.message for n in result.notes)
    assert result.model.covariate_table()["term"][1] == "grade: II vs III"


def test_a_separating_covariate_gives_a_finite_model():
    table = TABLE.assign(age=TABLE["age"] + 200 * TABLE["y"])
    result = develop_model("t+dlda", table=table)
    assert result["auc"].estimate == 1
    assert np.isfinite(result.model.covariate_table()["weight"]).all()
    assert not result.covariate_comparison.has_added_value


def test_added_value_is_declared_for_signal_and_not_for_mirror_genes():
    X, table = simulate_study(200, effect=2)
    assert develop_model(
        None, X, table, scheme=gx.kfold(repeats=1)
    ).covariate_comparison.has_added_value
    X, table = simulate_study(200, effect=0)
    comparison = develop_model(None, X, table).covariate_comparison
    assert comparison.results["genes only"]["auc"].conf_low > 0.7
    assert not comparison.has_added_value
    assert len({tuple(r.out_of_fold.row) for r in comparison.results.values()}) == 1


def test_permutations_keep_the_association_with_the_covariates():
    method = gx.method("t+dlda", n_genes=3, inner_folds=3)
    options = {"covariates": TABLE[NAMES], "n_permutations": 19, "scheme": gx.kfold(3, repeats=1)}
    assert gx.permutation_test(method, X, TABLE["y"], **options).p_value == 0.05
    mirror = gx.permutation_test(method, X.iloc[:, :10], TABLE["y"], **options)
    assert mirror.null.mean() > 0.75
    assert mirror.p_value > 0.05


def test_comparisons_and_learning_curves_use_the_covariates():
    noise, options = X.iloc[:, 20:], {"covariates": TABLE[NAMES], "measure": "auc"}
    methods = [gx.method(name, n_genes=2, inner_folds=2) for name in ("t+nmc", "t+dlda")]
    comparison = gx.compare_methods(methods, noise, TABLE["y"], scheme=SCHEME, **options)
    assert comparison.table()["estimate"].min() > 0.75
    curve = gx.learning_curve(methods[0], noise, TABLE["y"], sizes=4, subsamples=10, **options)
    assert curve.estimates[0].estimate > 0.75


def test_validation_counts_a_missing_covariate_as_a_no_call(study):
    table = NEW_TABLE.assign(age=NEW_TABLE["age"].mask(np.arange(400) < 5))
    calls = study.model.predict(NEW_X, covariates=table)["call"]
    options = {"model": study.model, "expression": NEW_X}
    for result in (
        gx.validate("y", data=table, **options),
        gx.validate(table["y"], covariates=table.iloc[:4:-1], **options),
    ):
        assert result["no_call_rate"].estimate == pytest.approx(calls.isna().mean())
    assert calls.iloc[:5].isna().all()


def test_validation_without_a_valid_sample_gives_the_reason(study):
    table = NEW_TABLE.assign(age=365 * NEW_TABLE["age"])
    with pytest.raises(gx.InputError, match=r"scores no sample.*covariate far outside"):
        gx.validate("y", data=table, model=study.model, expression=NEW_X)


def test_the_command_line_develops_verifies_predicts_and_validates(study, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, frame in {"x": X, "s": TABLE, "new_x": NEW_X[:60], "new_s": NEW_TABLE[:60]}.items():
        frame.rename_axis("sample").to_csv(f"{name}.csv")

    def run_command(command, exit_code=0):
        result = CliRunner().invoke(main, command.split())
        assert result.exit_code == exit_code, result.output
        return result.output

    run_command(
        "develop x.csv s.csv --outcome y --covariate age --covariate grade --covariate node "
        "--scheme kfold:k=4,repeats=1 --permutations 0 --no-learning-curve -o dev"
    )
    run_command("verify dev")
    report = (tmp_path / "dev/report.html").read_text()
    assert study.covariate_comparison.verdict in report
    assert (
        "covariate_comparison" in json.loads((tmp_path / "dev/results.json").read_text())["tables"]
    )
    stored = "".join(path.read_text() for path in (tmp_path / "dev").rglob("*.json"))
    assert not [age for age in TABLE["age"] if f"{age:.12f}"[:10] in stored]

    assert "--samples" in run_command("predict dev/model.json new_x.csv -o p.csv", exit_code=2)
    run_command("predict dev/model.json new_x.csv --samples new_s.csv -o p.csv")
    expected = study.model.predict(NEW_X[:60], covariates=NEW_TABLE)["score"].to_numpy()
    assert pd.read_csv("p.csv")["score"].to_numpy() == pytest.approx(expected, nan_ok=True)
    run_command("validate new_s.csv --outcome y --model dev/model.json --expression new_x.csv -o v")


def test_leave_one_out_judges_added_value_by_balanced_error():
    method = gx.method("t+nmc", n_genes=3, inner_folds=2)
    result = develop_model(method, X[:30], TABLE[:30], scheme=gx.leave_one_out())
    assert result.covariate_comparison.measure == "balanced_error"


def test_probabilities_include_the_covariates():
    model = develop_model("t+dlda", *simulate_study(400), scheme=gx.holdout()).model
    predicted = model.predict(NEW_X, covariates=NEW_TABLE, prevalence=NEW_TABLE["y"].mean())
    assert predicted["probability"].mean() == pytest.approx(NEW_TABLE["y"].mean(), abs=0.06)
    log_odds = special.logit(predicted["probability"])
    assert np.corrcoef(log_odds, predicted["score"])[0, 1] == pytest.approx(1)
    slope = gx.calibration(NEW_TABLE["y"], predicted["probability"])["calibration_slope"]
    assert 0.5 < slope.estimate < 2
