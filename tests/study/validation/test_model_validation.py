import json

import numpy as np
import pandas as pd
import pytest

import gxstats as gx
from tests.study.studies import get_note_codes, read_results, run_cli

TRAIN = gx.datasets.simulate(20, 20, n_genes=120, effect=1.5)
TEST = TRAIN.draw(30, 30, seed=1)
TRUTH, X = TEST.samples["class"], TEST.expression


@pytest.fixture(scope="module")
def model():
    method = gx.method("t+nmc", n_genes=10, positive="case")
    return method.fit(TRAIN.expression, TRAIN.samples["class"]).lock()


def create_plan(model):
    return {"test": {"model_hash": model.hash}, "acceptance": {"sensitivity": 0.5}}


def test_the_estimates_are_those_of_the_models_own_calls(model):
    result = gx.validate(TRUTH, model=model, expression=X[::-1], plan=create_plan(model))
    calls = model.predict(X)["call"]
    assert result["sensitivity"].estimate == (calls[TRUTH == "case"] == "case").mean()
    assert result["specificity"].estimate == (calls[TRUTH != "case"] == "control").mean()
    assert (result.verdict, result.judgement.deviations) == ("met", ())


def test_the_labels_of_the_test_set_change_no_call(model):
    shuffled = pd.Series(TRUTH.sample(frac=1, random_state=0).to_numpy(), index=TRUTH.index)
    first, second = (
        gx.validate(y, model=model, expression=X).sample_rows() for y in (TRUTH, shuffled)
    )
    pd.testing.assert_frame_equal(first.drop(columns="class"), second.drop(columns="class"))


@pytest.mark.parametrize("renamed", [False, True])
def test_one_sample_shared_with_development_voids_the_verdict(model, renamed):
    shared_row = TRAIN.expression.iloc[:1]
    shared_row = shared_row.set_axis(["new name"]) if renamed else shared_row
    truth = pd.concat([TRUTH, pd.Series(["case"], index=shared_row.index)])
    result = gx.validate(
        truth, model=model, expression=pd.concat([X, shared_row]), plan=create_plan(model)
    )
    assert result.verdict == "not evaluable"
    assert "shared_samples" in get_note_codes(result)


def test_only_the_model_that_the_plan_names_gets_a_verdict(model):
    moved = model.relock(model.threshold + 0.01)
    unnamed = {"test": {"threshold": model.threshold}, "acceptance": {"sensitivity": 0.5}}
    assert (
        gx.validate(TRUTH, model=moved, expression=X, plan=create_plan(model)).verdict
        == "not evaluable"
    )
    assert gx.validate(TRUTH, model=model, expression=X, plan=unnamed).verdict == "not evaluable"
    scores = model.predict(X)["score"]
    result = gx.validate(TRUTH, scores, positive="case", threshold=0, plan=create_plan(model))
    assert result.verdict == "not evaluable"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"positive": "control"}, "positive class is 'case'"),
        ({"threshold": 123.0}, "relock"),
        ({"direction": "lower"}, "Leave direction out"),
    ],
)
def test_a_locked_model_cannot_be_overridden(model, options, message):
    with pytest.raises(gx.InputError, match=message):
        gx.validate(TRUTH, model=model, expression=X, **options)


def test_a_cohort_on_another_scale_stops_the_run_and_is_named(model):
    cohort = pd.Series(np.where(np.arange(60) < 12, "Lyon", "Oslo"), index=X.index)
    mixed = X.mask(cohort == "Lyon", 2**X, axis=0)
    with pytest.raises(gx.InputError, match="Cohort Lyon"):
        gx.validate(TRUTH, model=model, expression=mixed, cohort=cohort)


def test_a_models_no_calls_keep_their_scores_and_count_as_errors():
    vote = gx.method("golub", positive="case").fit(TRAIN.expression, TRAIN.samples["class"]).lock()
    undecided = X.copy()
    undecided.iloc[:6] = (X.iloc[:6] + TRAIN.expression.mean() * 19) / 20
    calls = vote.predict(undecided)["call"]
    result = gx.validate(TRUTH, model=vote, expression=undecided)
    assert result["no_call_rate"].extra["count"] == calls.isna().sum() > 0
    assert result["accuracy"].estimate == (calls == TRUTH).mean()
    assert len(result.findings[0].roc.samples.ids) == 60
    assert "no-call zone" in result.details[1]


def test_a_second_matrix_gives_reproducibility(model):
    again = X + np.random.default_rng(0).normal(scale=0.2, size=X.shape)
    result = gx.validate(TRUTH, model=model, expression=X, repeat_expression=again[::-1])
    difference = model.predict(again)["score"] - model.predict(X)["score"]
    assert result.analyses["reproducibility"]["bias"].estimate == pytest.approx(difference.mean())


@pytest.fixture
def files(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("model.json")
    TEST.samples.to_csv("samples.csv")
    X.T.to_csv("x.csv")
    return tmp_path


VALIDATE = ("validate", "samples.csv", "--outcome", "class", "-o", "out")


def test_another_platform_takes_a_gene_map_and_a_relock(model, files):
    (100 * X).add_prefix("probe_").T.to_csv("new.csv")
    (files / "map.csv").write_text("".join(f"probe_{gene},{gene}\n" for gene in X.columns))
    new_data = ("--expression", "new.csv", "--gene-map", "map.csv")
    refused = run_cli(*VALIDATE, "--model", "model.json", *new_data)
    assert (refused.exit_code, "scale" in refused.output) == (2, True)

    scores = model.predict(X)["score"]
    weights = model.tidy().set_index("term").estimate
    panel = dict(model.describe())["Reference genes"].split(", ")
    normalised = X[weights.index].sub(X[panel].mean(axis=1), axis=0)
    intercept = (scores - normalised @ weights).mean()
    cut = intercept + 100 * (model.threshold - intercept)
    relock = ("relock", "model.json", "--threshold", cut, *new_data, "-o", "moved.json")
    assert run_cli(*relock).exit_code == 0
    assert gx.load_model("moved.json").hash != model.hash
    assert (
        run_cli(*relock, "--threshold", cut + 1).exit_code == 2
    )  # another model is not overwritten

    assert run_cli(*VALIDATE, "--model", "moved.json", *new_data).exit_code == 0
    expected = gx.validate(TRUTH, model=model, expression=X)["specificity"].estimate
    assert read_results(files / "out")["tables"]["performance"][1]["estimate"] == expected
    assert run_cli("verify", "out").exit_code == 0
    run_cli("relock", "model.json", "--threshold", cut + 1e-6, *new_data, "-o", "other.json")
    (files / "other.json").replace("moved.json")
    failed = run_cli("verify", "out")
    assert (failed.exit_code, "model file" in failed.output) == (1, True)


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda text: json.dumps(json.loads(text) | {"threshold": 9.5}), "hash"),
        (lambda text: text[: len(text) // 2], "truncated"),
        (lambda text: json.dumps(json.loads(text) | {"format_version": 99}), "newer"),
    ],
)
def test_a_damaged_model_file_is_refused_with_the_reason(files, damage, reason):
    path = files / "model.json"
    path.write_text(damage(path.read_text("utf-8")), "utf-8")
    result = run_cli(*VALIDATE, "--model", path, "--expression", "x.csv")
    assert (result.exit_code, reason in result.output) == (2, True)
    assert not (files / "out").exists()


def test_the_samples_that_moved_a_cut_off_cannot_validate_it(model):
    bridging, others = X.iloc[::2], X.iloc[1::2]
    moved = model.relock(model.threshold + 0.5, expression=bridging)
    plan = {"test": {"model_hash": moved.hash}, "acceptance": {"sensitivity": 0.1}}
    assert gx.validate(TRUTH, model=moved, expression=others, plan=plan).verdict == "met"
    assert gx.validate(TRUTH, model=moved, expression=X, plan=plan).verdict == "not evaluable"
    assert moved.shared_samples(X).index.tolist() == bridging.index.tolist()


@pytest.mark.parametrize("develops", [True, False])
def test_another_sample_from_a_development_patient_voids_the_verdict(develops):
    data = gx.datasets.simulate(10, 10, n_genes=50, effect=2)
    training_patients = pd.Series(np.arange(20) // 2, data.samples.index, name="patient")
    inputs = data.expression, data.samples["class"]
    if develops:
        fast_options = {"permutations": 0, "learning_curve": False, "scheme": gx.holdout()}
        model = gx.develop(
            *inputs, positive="case", patient=training_patients, **fast_options
        ).model
    else:
        model = gx.method(positive="case").fit(*inputs, groups=training_patients).lock()
    cohort = data.draw(20, 20, seed=5)
    truth, new = cohort.samples["class"], pd.Series(np.arange(8.0, 48), cohort.samples.index)
    plan = {"test": {"model_hash": model.hash}, "acceptance": {"sensitivity": 0.1}}
    options = {"model": model, "expression": cohort.expression, "plan": plan}

    matches = model.shared_samples(cohort.expression, patient=new[::-1])
    assert matches.index.tolist() == new.index[:2].tolist()
    assert gx.validate(truth, patient=new, **options).verdict == "not evaluable"
    assert gx.validate(truth, patient=new + 2, **options).verdict == "met"
    assert "shared_patients_not_checked" in get_note_codes(gx.validate(truth, **options))
    by_codes = gx.method(positive="case").fit(*inputs, groups=training_patients.to_numpy()).lock()
    assert by_codes.shared_samples(cohort.expression, patient=new).empty
