"""A model's probabilities: the fit, the locked formula, and their use in prediction."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from click.testing import CliRunner
from scipy import optimize
from scipy.special import expit, logit
from sklearn.pipeline import make_pipeline

import gxstats as gx
from gxstats.cli.main import main
from gxstats.training import calibration
from gxstats.training.calibration import fit_calibration
from gxstats.training.tuning import Tuning

DATA = gx.datasets.simulate(70, 50, n_genes=40, n_informative=6, effect=0.9, seed=1)
X, Y = DATA.expression, DATA.samples["class"]
NEW_DATA = DATA.draw(600, 600, seed=2)
NEW, IS_CASE = NEW_DATA.expression, (NEW_DATA.samples["class"] == "case").to_numpy()
METHODS = ["averaged_lda", "t+dlda", "t+nmc", "t+knn", "ccp", "golub", "tsp", "pam", "all+dlda"]


def fit_method(name=None, **options):
    return gx.method(name, positive="case", **options).fit(X, Y)


@pytest.fixture(scope="module")
def model():
    return fit_method().lock()


@pytest.mark.parametrize(("tn", "fn", "fp", "tp"), [(9, 3, 2, 7), (2, 0, 0, 2), (40, 0, 0, 3)])
def test_the_slope_of_a_binary_score_adds_a_half_to_each_cell(tn, fn, fp, tp):
    scores = np.repeat([0.0, 0, 1, 1], [tn, fn, fp, tp])
    is_positive = np.repeat([False, True, False, True], [tn, fn, fp, tp])
    fit = fit_calibration(scores, is_positive, np.arange(len(scores)))
    odds_ratio = (tp + 0.5) * (tn + 0.5) / ((fp + 0.5) * (fn + 0.5))
    assert fit.slope == pytest.approx(np.log(odds_ratio), rel=1e-4)


def test_the_fit_maximizes_the_penalized_likelihood_of_statsmodels():
    is_positive = np.arange(40) < 12
    scores = 300 + 50 * (np.random.default_rng(0).normal(size=40) + 2 * is_positive)
    oracle = sm.Logit(1.0 * is_positive, sm.add_constant((scores - 300) / 50))
    _, slope = optimize.fmin(
        lambda b: -oracle.loglike(b) - np.log(np.linalg.det(-oracle.hessian(b))) / 2,
        [0, 0],
        xtol=1e-8,
        disp=False,
    )
    fit = fit_calibration(scores, is_positive, np.arange(40))
    assert fit.slope == pytest.approx(slope / 50, rel=1e-4)
    assert fit.prevalence == pytest.approx(0.3)
    assert fit.compute_probabilities(scores).mean() == pytest.approx(0.3)

    repeated = fit_calibration(*(np.tile(a, 3) for a in (scores, is_positive, np.arange(40))))
    assert repeated.slope == pytest.approx(fit.slope)


@pytest.mark.parametrize("scores", [np.arange(20.0), np.ones(20), 1 - 1e-15 * np.arange(20)])
def test_reversed_or_constant_scores_give_the_prevalence(scores):
    fit = fit_calibration(scores, np.arange(20) < 5, np.arange(20))
    assert fit.slope > 0
    assert fit.compute_probabilities(scores) == pytest.approx(0.25, abs=0.005)


@pytest.mark.parametrize("name", METHODS)
def test_probabilities_are_calibrated_on_new_samples(name):
    fit = fit_method(name)
    predicted = fit.lock().predict(NEW)
    design = sm.add_constant(logit(predicted["probability"].to_numpy()))
    intercept, slope = sm.Logit(1.0 * IS_CASE, design).fit(disp=False).params
    assert 0.6 < slope < 1.6
    assert abs(intercept) < 0.5

    probabilities, calls = fit.predict_proba(NEW), fit.predict(NEW)
    assert (fit.classes_[probabilities.argmax(axis=1)] == calls).all()
    agrees = (predicted["probability"] > 0.5).to_numpy() == (calls == "case")
    assert probabilities[agrees, 0] == pytest.approx(predicted["probability"][agrees].to_numpy())


def test_cross_fitting_removes_the_optimism_of_tuning_on_noise(monkeypatch):
    def compute_mean_spread():
        spreads = []
        for seed in range(8):
            noise = gx.datasets.simulate(20, 20, n_genes=40, n_informative=0, seed=seed)
            fit = gx.method("t+knn", positive="case").fit(noise.expression, noise.samples["class"])
            spreads.append(fit.predict_proba(noise.draw(50, 50, seed=1).expression)[:, 0].std())
        return np.mean(spreads)

    spread = compute_mean_spread()
    monkeypatch.setattr(Tuning, "cross_fitted_scores", Tuning.scores)
    assert spread < 0.75 * compute_mean_spread()


@pytest.mark.parametrize("name", [*METHODS, "lasso", "t+svm"])
def test_two_patients_per_class_suffice(name):
    rows = Y.groupby(Y).head(2).index
    fit = gx.method(name, positive="case").fit(X.loc[rows], Y[rows])
    assert fit.lock().predict(X.loc[rows])["probability"].between(0.01, 0.99).all()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, 0.5),
        ({"prior": 0.2}, 0.2),
        ({"prior": "sample"}, (Y == "case").mean()),
        ({"cutoff": gx.cutoff(prior=0.05)}, 0.05),
        ({"cutoff": gx.cutoff(sensitivity=0.9)}, 0.5),
    ],
)
def test_the_default_prevalence_is_the_prior(options, expected):
    fit = fit_method("t+dlda", n_genes=5, **options)
    assert fit.lock().predict(NEW[:3])["prevalence"].tolist() == pytest.approx([expected] * 3)
    assert hasattr(fit, "predict_proba") == ("cutoff" not in options)


def test_a_prevalence_multiplies_the_odds_and_changes_no_call(model):
    table = NEW[:20].copy()
    table.iloc[0] = np.nan
    default, rare = model.predict(table), model.predict(table, prevalence=0.1)
    odds = default["probability"] / (1 - default["probability"]) / 9
    np.testing.assert_allclose(rare["probability"], odds / (1 + odds))
    assert rare["probability"].isna().tolist() == [True] + [False] * 19
    pd.testing.assert_frame_equal(default[["score", "call"]], rare[["score", "call"]])
    for prevalence in (0, 1, 10, np.nan, "rare"):
        with pytest.raises(gx.InputError, match="prevalence"):
            model.predict(table, prevalence=prevalence)


def test_the_command_line_applies_the_formula_in_the_file(model, tmp_path):
    path, output = model.save(tmp_path / "model.json"), tmp_path / "out.csv"
    NEW[:20].T.to_csv(tmp_path / "new.csv")
    arguments = ["predict", str(path), str(tmp_path / "new.csv"), "-o", str(output)]
    result = CliRunner().invoke(main, [*arguments, "--prevalence", "0.2"])
    assert "at a prevalence of 20%" in result.output
    stored, written = json.loads(path.read_text())["model"]["calibration"], pd.read_csv(output)
    expected = expit(stored["intercept"] + stored["slope"] * written["score"] + np.log(0.25))
    np.testing.assert_allclose(written["probability"], expected)
    assert set(written["prevalence"]) == {0.2}
    assert CliRunner().invoke(main, [*arguments, "--prevalence", "20"]).exit_code == 2
    for text in (dict(model.describe())["Probability"], model.worked_example()[1]):
        assert f"{stored['slope']:.6g} × score" in text
        assert "prevalence of 50%" in text


def test_only_relocking_on_another_platform_drops_the_probabilities(model):
    assert model.relock(1.5).record.calibration == model.record.calibration
    bridged = model.bridge_platform(35 - DATA.draw(70, 50, seed=3).expression)
    differences = bridged.predict(35 - NEW)["probability"] - model.predict(NEW)["probability"]
    assert differences.abs().mean() < 0.06
    assert "probability" not in model.relock(1.5, expression=NEW + 1).predict(NEW + 1)


def test_older_models_and_signatures_refuse_a_prevalence():
    signature = gx.signature(weights={X.columns[0]: 1}, threshold=8, positive="a", negative="b")
    assert "probability" not in signature.predict(NEW)
    for model in (
        signature,
        gx.load_model(Path(__file__).parents[1] / "stored/v1/models/linear.json"),
    ):
        with pytest.raises(gx.InputError, match="this model has none"):
            model.predict(NEW, prevalence=0.1)


def test_resampling_does_not_calibrate(monkeypatch):
    calls = []
    monkeypatch.setattr(calibration, "fit_calibration", lambda *arguments: calls.append(arguments))
    for method in ("t+dlda", "tsp", make_pipeline(gx.method("tsp"))):
        gx.resample(method, X, Y, positive="case", scheme=gx.kfold(3, repeats=1))
    assert not calls


def test_deferred_calibration_uses_the_data_at_fit_and_is_not_pickled():
    expected = fit_method("all+dlda").lock().record.calibration
    values = X.to_numpy(copy=True, dtype=float).copy(order="C")
    fit = gx.method("all+dlda", positive="case").fit(values, Y.to_numpy())
    values[:] = 0
    assert fit.lock().record.calibration.slope == pytest.approx(expected.slope)

    fit = fit_method("tsp")
    pickled = pickle.dumps(fit)
    assert len(pickled) < values.nbytes
    assert pickle.loads(pickled).lock().hash == fit.lock().hash
