"""The validation of a model's probabilities."""

import json

import numpy as np
import pytest
import statsmodels.api as sm
from click.testing import CliRunner
from scipy.special import logit

import gxstats as gx
from gxstats.cli.main import main

DATA = gx.datasets.simulate(40, 40, n_genes=40, n_informative=6, effect=1, seed=1)
NEW_DATA = DATA.draw(40, 120, seed=2)
NEW = NEW_DATA.expression.rename(index="new_{}".format)
Y = NEW_DATA.samples["class"].set_axis(NEW.index)
IS_CASE = (Y == "case").to_numpy()


@pytest.fixture(scope="module")
def model():
    return gx.method(positive="case").fit(DATA.expression, DATA.samples["class"]).lock()


def get_risks(model, prevalence, expression=NEW):
    return model.predict(expression, prevalence=prevalence)["probability"].to_numpy()


def compute_net_benefit(is_treated, prevalence, threshold):
    harm = (1 - prevalence) * is_treated[~IS_CASE].mean() * threshold / (1 - threshold)
    return prevalence * is_treated[IS_CASE].mean() - harm


@pytest.mark.parametrize(
    ("options", "prevalence"),
    [
        ({}, None),
        ({"sampling": "case_control", "probability": True}, None),
        ({"sampling": "cohort"}, 0.25),
        ({"prevalence": [0.05, 0.5]}, 0.05),
    ],
)
def test_calibration_is_at_the_sample_mix_and_net_benefit_at_a_known_prevalence(
    model, options, prevalence
):
    result = gx.validate(Y, model=model, expression=NEW, **options)
    risks, calibration = get_risks(model, 0.25), result.analyses["calibration"]
    oracle = sm.Logit(1.0 * IS_CASE, sm.add_constant(logit(risks))).fit(disp=False)
    assert calibration["calibration_slope"].estimate == pytest.approx(oracle.params[1])
    assert calibration["brier"].estimate == pytest.approx(np.mean((risks - IS_CASE) ** 2))
    assert "these samples' 25.0%" in calibration.details[-1]

    codes = {note.code for note in result.notes}
    assert ("net_benefit_needs_prevalence" in codes) == (prevalence is None)
    assert ("decision_curve" in result.analyses) == (prevalence is not None)
    for row in result.analyses["decision_curve"].estimates if prevalence else ():
        threshold = row.extra["threshold"]
        is_treated = get_risks(model, prevalence) >= threshold
        assert row.estimate == pytest.approx(compute_net_benefit(is_treated, prevalence, threshold))


def test_invalid_samples_count_as_errors_in_net_benefit(model):
    expression = NEW.copy()
    expression.iloc[::8] = np.nan
    result = gx.validate(Y, model=model, expression=expression, sampling="cohort")
    risks, row = get_risks(model, 0.25, expression), result.analyses["decision_curve"].estimates[2]
    is_treated = np.where(np.isnan(risks), ~IS_CASE, risks >= 0.2)
    assert row.estimate == pytest.approx(compute_net_benefit(is_treated, 0.25, 0.2))
    assert result.analyses["calibration"]["brier"].extra["n"] == 140


def test_repeated_patients_count_once_in_any_row_order(model):
    patient = Y + Y.groupby(Y).cumcount().floordiv(2).astype(str)
    first, second = (
        gx.validate(Y[order], model=model, expression=NEW[order], patient=patient, prevalence=0.1)
        for order in (slice(None), slice(None, None, -1))
    )
    assert "one_sample_per_patient" in {note.code for note in first.notes}
    assert first.analyses["calibration"]["brier"].extra["n"] == 80
    for name in ("calibration", "decision_curve"):
        np.testing.assert_allclose(*(r.analyses[name].tidy()["estimate"] for r in (first, second)))


def test_separated_classes_leave_only_the_slope_undefined(model, tmp_path):
    truth = model.predict(NEW)["call"]
    result = gx.validate(truth, model=model, expression=NEW)
    assert np.isnan(result.analyses["calibration"]["calibration_slope"].estimate)
    assert result.analyses["calibration"]["brier"].estimate < 0.1
    assert "separate the classes" in result.report(tmp_path / "report.html").read_text()


def test_agreement_has_no_calibration(model):
    assert not gx.validate(Y, model=model, expression=NEW, agreement=True).analyses


def test_the_command_line_gives_bayes_rule_on_the_probabilities(model, tmp_path):
    NEW.T.to_csv(tmp_path / "new.csv")
    Y.rename_axis("sample").to_csv(tmp_path / "samples.csv")
    arguments = [
        *("validate", tmp_path / "samples.csv", "--outcome", "class", "-o", tmp_path / "out"),
        *("--model", model.save(tmp_path / "model.json"), "--expression", tmp_path / "new.csv"),
        *("--prior", 0.1, "--cost-fn", 3, "--sampling", "cohort"),
    ]
    result = CliRunner().invoke(main, list(map(str, arguments)))
    assert result.exit_code == 0, result.output
    tables = json.loads((tmp_path / "out/results.json").read_text())["tables"]
    assert {"calibration", "net_benefit", "bayes_thresholds"} <= set(tables)
    estimates = {row["term"]: row["estimate"] for row in tables["probability_thresholds"]}
    is_called = get_risks(model, 0.1) >= 1 / (1 + 3)
    assert estimates["sensitivity"] == pytest.approx(is_called[IS_CASE].mean())
    assert estimates["specificity"] == pytest.approx(1 - is_called[~IS_CASE].mean())
