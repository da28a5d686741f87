import json
import math

import numpy as np
import pandas as pd
import pytest

import gxstats as gx
from gxstats.models.model_file import hash_content
from tests.commands.test_develop import run_command

QUICK = {"scheme": gx.kfold(4, repeats=1), "permutations": 0, "learning_curve": False}
DEVELOP = "develop expression.csv samples.csv -o out --scheme kfold:k=3,repeats=1"
FOLLOW_UP = "--time years --event died"


def simulate_patients(count, seed, effect=0.6):
    """Exponential times. The column ``true_risk`` is the probability of an event by time 5."""
    rng = np.random.default_rng(seed)
    ids = pd.Index([f"case_{seed}_{i}" for i in range(count)], name="sample")
    X = pd.DataFrame(rng.normal(8, 1, (count, 20)), ids, [f"g{j}" for j in range(20)])
    age = rng.normal(60, 10, count).round()
    hazard = 0.12 * np.exp(effect * (X.iloc[:, :4] - 8).sum(axis=1) + 0.04 * (age - 60))
    time, censoring = rng.exponential(1 / hazard), rng.uniform(2, 15, count)
    columns = {"years": np.minimum(time, censoring).round(6), "died": 1 * (time <= censoring)}
    return X, pd.DataFrame(columns | {"age": age, "true_risk": 1 - np.exp(-5 * hazard)}, ids)


def build_outcome(samples):
    return gx.SurvivalOutcome(samples["years"], samples["died"], time_unit="years")


X, SAMPLES = simulate_patients(160, seed=1)
NEW_X, NEW_SAMPLES = simulate_patients(400, seed=2)
Y = build_outcome(SAMPLES)
UNNORMALIZED = gx.method(preprocess=["impute"], inner_folds=4)


@pytest.fixture(scope="module")
def study():
    table = SAMPLES.drop(columns="true_risk")
    options = QUICK | {"permutations": 19, "method": UNNORMALIZED}
    return gx.develop(X, Y, horizon=5, characteristics=table, **options)


@pytest.fixture
def files(tmp_path, monkeypatch):
    X[:60].to_csv(tmp_path / "expression.csv")
    samples = SAMPLES[:60].drop(columns="true_risk")
    samples.assign(
        status=samples["died"] + 1, shifted=samples["years"] - 1, rare=[1, 1] + [0] * 58
    ).to_csv(tmp_path / "samples.csv")
    monkeypatch.chdir(tmp_path)


def test_the_estimates_equal_those_of_resample(study):
    expected = gx.resample(UNNORMALIZED, X, Y, horizon=5, scheme=QUICK["scheme"])
    pd.testing.assert_frame_equal(study.tidy(), expected.tidy())


def test_a_fitted_method_gives_risk_groups_and_locks_its_risks():
    fit = gx.method(preprocess=["impute"], inner_folds=4).fit(X, Y, horizon=5)
    predicted = fit.lock().predict(NEW_X)
    assert fit.predict(NEW_X).tolist() == predicted["call"].tolist()
    assert predicted["risk"].corr(NEW_SAMPLES["true_risk"]) > 0.8
    with pytest.raises(gx.InputError, match="needs two classes"):
        fit.predict_proba(NEW_X)


def test_reference_genes_that_predict_survival_are_noted():
    fit = gx.method(inner_folds=4).fit(X.add(3 * SAMPLES["true_risk"], axis=0), Y)
    assert "predict the time to event" in fit.lock().record.notes["reference_genes_differ"]


def test_predictions_follow_from_the_numbers_in_the_file(study, tmp_path):
    path = study.model.save(tmp_path / "model.json")
    content = json.loads(path.read_text())["model"]
    rule, [cutoff], risk = content["rule"], *map(content["decision"].get, ("cutoffs", "risk"))
    scores = NEW_X[content["genes"]] @ rule["weights"] + rule["intercept"]
    relative_hazards = np.exp(risk["slope"] * (scores - risk["center"]))
    predicted = gx.load_model(path).predict(NEW_X)
    assert list(predicted) == ["score", "call", "no_call_reason", "risk"]
    np.testing.assert_allclose(predicted["score"], scores, atol=1e-12)
    np.testing.assert_allclose(predicted["risk"], 1 - risk["baseline_survival"] ** relative_hazards)
    assert predicted["call"].tolist() == np.where(scores >= cutoff, "high", "low").tolist()
    assert study.model.predict(NEW_X[7:8]).iloc[0].equals(predicted.iloc[7])


def test_each_group_has_its_predicted_risk_in_new_patients(study):
    predicted = study.model.predict(NEW_X).assign(true_risk=NEW_SAMPLES["true_risk"])
    means = predicted.groupby("call")[["risk", "true_risk"]].mean()
    np.testing.assert_allclose(means["risk"], means["true_risk"], atol=0.1)
    assert means["true_risk"]["high"] - means["true_risk"]["low"] > 0.3


def test_invalid_shifted_and_training_samples_are_recognized(study):
    corrupted = NEW_X[:3].copy()
    corrupted.iloc[0] = 2 ** corrupted.iloc[0]
    predicted = study.model.predict(corrupted)
    assert predicted[["score", "call", "risk"]].isna().sum(axis=1).tolist() == [3, 0, 0]
    assert "notes" not in study.model.predict(NEW_X).attrs
    shifted = NEW_X + 0.8 * (np.arange(20) < 4)
    assert "shifted_scores" in [note.code for note in study.model.predict(shifted).attrs["notes"]]
    assert (
        study.model.shared_samples(X[:4].rename(index="new {}".format))["same_profile"].sum() == 4
    )


def test_the_dossier_has_no_id_and_no_time_of_a_patient(study, tmp_path):
    tables = json.loads((study.save(tmp_path) / "results.json").read_text())["tables"]
    written = "".join(path.read_text() for path in tmp_path.rglob("*.*"))
    assert "case_1_" not in written
    # The median follow-up and the median time to event are observed times.
    assert sum(str(time) in written for time in SAMPLES["years"]) <= 2
    assert {row["characteristic"] for row in tables["characteristics"]} == {"age"}
    [follow_up] = tables["follow_up"]
    assert follow_up["events_by_horizon"] == ((SAMPLES["years"] <= 5) & SAMPLES["died"]).sum()
    low, high, log_rank = tables["survival_groups"]
    assert (low["n"] + high["n"], log_rank["p_value"]) == (160, 0.05)
    first_pass = study.permutation.risk_groups().groups
    expected = gx.survival(first_pass.outcome, first_pass.group)["hazard_ratio"].estimate
    assert tables["group_contrasts"][0]["estimate"] == pytest.approx(expected)
    for group in (low, high):
        assert group["predicted_risk"] == pytest.approx(group["estimate"], abs=0.1)
    assert f"risk by 5 years: {low['estimate']:.0%} in the low" in study.document().front[0].title


def test_without_a_horizon_the_model_has_groups_but_no_risk(tmp_path):
    study = gx.develop(X, Y, method=gx.method(risk_quantiles=(1 / 3, 2 / 3)), **QUICK)
    predicted = study.model.predict(NEW_X)
    assert list(predicted) == ["score", "call", "no_call_reason"]
    assert study.model.horizon is None
    expected = pd.cut(
        predicted["score"],
        [-math.inf, *study.model.thresholds, math.inf],
        labels=["low", "intermediate", "high"],
    )
    assert predicted["call"].tolist() == expected.tolist()
    assert "median time to event" in study.report(tmp_path / "report.html").read_text()


def test_on_noise_page_one_claims_no_prognostic_value():
    noise, samples = simulate_patients(60, seed=3, effect=0)
    study = gx.develop(noise, build_outcome(samples), horizon=5, **QUICK)
    assert study.document().front[0].title.startswith("No prognostic value is shown")


def test_a_site_that_predicts_survival_is_noted_unless_declared():
    table = pd.DataFrame({"site": np.where(SAMPLES["true_risk"] > 0.5, "north", "south")}, X.index)
    for site, is_expected in [(None, True), (table["site"], False)]:
        study = gx.develop(X, Y, characteristics=table, site=site, **QUICK)
        assert ("survival_confounded" in [note.code for note in study.notes]) == is_expected


def test_patient_ids_in_the_file_of_the_follow_up_group_the_samples(tmp_path):
    samples = SAMPLES.iloc[np.arange(80) // 2].set_axis(X.index[:80])
    samples.assign(patient_id=[f"P{i // 2}" for i in range(80)]).to_csv(tmp_path / "samples.csv")
    study = gx.develop(X[:80], build_outcome(gx.read_samples(tmp_path / "samples.csv")), **QUICK)
    assert study.cohort.metadata.n_patients == 40


def test_relock_changes_the_groups_and_drops_the_risk_on_another_platform(study):
    model, before = study.model, study.model.predict(NEW_X)
    after = model.relock([-1, 1]).predict(NEW_X)
    assert after["risk"].equals(before["risk"])
    assert (after["call"] == "intermediate").equals(before["score"].between(-1, 1))
    assert "risk" not in model.relock(0.5, expression=NEW_X + 3).predict(NEW_X + 3)
    with pytest.raises(gx.InputError, match="increasing"):
        model.relock([1, -1])
    with pytest.raises(gx.InputError, match="prognostic"):
        model.predict(NEW_X, prevalence=0.1)


def test_a_paired_bridge_keeps_the_risks(study):
    ct = 35 - 0.9 * NEW_X
    bridged = study.model.bridge_platform(ct[:30], paired_expression=NEW_X[:30], scale="logged")
    np.testing.assert_allclose(bridged.predict(ct)["risk"], study.model.predict(NEW_X)["risk"])
    unpaired = study.model.bridge_platform(NEW_X + 2, scale="logged")
    assert "similar mix of risk groups" in unpaired.record.notes["bridge_assumes_class_mix"]


@pytest.mark.parametrize("change", [{"cutoffs": [1, 0]}, {"cutoffs": []}, {"risk": {"slope": -1}}])
def test_an_inconsistent_decision_is_refused(study, tmp_path, change):
    document = json.loads(study.model.to_json())
    document["model"]["decision"] |= change
    document["sha256"] = hash_content(document["model"])
    (tmp_path / "model.json").write_text(json.dumps(document))
    with pytest.raises(gx.InputError, match="not a valid model"):
        gx.load_model(tmp_path / "model.json")


def test_develop_predict_relock_and_verify_with_a_covariate(files, tmp_path):
    options = "--time years --event status --event-value 2 --horizon 5 --time-unit years"
    options += " --risk-quantile 0.3 --risk-quantile 0.7"
    run_command(f"{DEVELOP} {options} --covariate age --permutations 0 --no-learning-curve")
    tables = json.loads((tmp_path / "out/results.json").read_text())["tables"]
    assert [row["term"] for row in tables["performance"]] == ["concordance", "auc", "brier"]
    names = {row["name"] for row in tables["covariate_comparison"]}
    assert names == {"covariates only", "genes only", "both"}
    output = run_command("predict out/model.json expression.csv --samples samples.csv -o risks.csv")
    assert "risk: of an event by 5 years" in output
    assert "intermediate" in output
    expected = gx.load_model("out/model.json").predict(X[:60], covariates=SAMPLES)
    np.testing.assert_allclose(pd.read_csv("risks.csv")["risk"], expected["risk"])
    run_command("relock out/model.json --threshold -0.5 --threshold 0.5 -o new.json")
    assert gx.load_model("new.json").thresholds == (-0.5, 0.5)
    run_command("verify out")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "Name the outcome"),
        ("--time years", "Name the outcome"),
        (f"{FOLLOW_UP} --outcome died", "--time is for time to event"),
        ("--outcome died --horizon 5", "--horizon is for time to event"),
        (f"{FOLLOW_UP} --min-sensitivity 0.9", "--min-sensitivity is for classes"),
        (f"{FOLLOW_UP} --horizon 50", "beyond follow-up"),
        (f"{FOLLOW_UP} --horizon -1", "horizon"),
        (f"{FOLLOW_UP} --method t+nmc", "t+nmc"),
        (f"{FOLLOW_UP} --covariate years", "follow-up time"),
        (f"{FOLLOW_UP} --covariate died", "died"),
        ("--time shifted --event died", "not negative"),
        ("--time years --event status", "Say which value is the event"),
        ("--time years --event rare", "event"),
    ],
)
def test_bad_input_is_refused_before_any_fit(files, tmp_path, monkeypatch, options, message):
    monkeypatch.delattr("gxstats.training.tuning.TunedLearner.train")
    assert message in run_command(f"{DEVELOP} {options}", code=2)
    assert not (tmp_path / "out").exists()
