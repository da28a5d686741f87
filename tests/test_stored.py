"""Files that a release wrote, from simulated data. They are never rewritten: add a directory."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pandas as pd
import pytest

import gxstats as gx
from gxstats.models.scorers import Scorer
from tests.study.studies import update_manifest_hashes

V1 = Path(__file__).parent / "stored/v1"
MODELS = sorted((V1 / "models").glob("*.json"))


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)
def test_a_stored_model_keeps_its_hash_and_its_scores(path):
    model = gx.load_model(path)
    assert model.hash == json.loads(path.read_text("utf-8"))["sha256"]
    recorded = pd.read_csv(V1 / "scores.csv", index_col=["model", "sample"]).loc[path.stem]
    X = gx.read_expression(V1 / ("counts.csv" if "counts" in path.stem else "logged.csv"))
    predicted = model.predict(X.loc[recorded.index])
    assert predicted["score"].tolist() == pytest.approx(recorded["score"].tolist(), rel=1e-9)
    assert predicted["call"].dropna().to_dict() == recorded["call"].dropna().to_dict()


def test_a_stored_model_recognises_its_samples_and_patients():
    X = gx.read_expression(V1 / "logged.csv")
    is_training = gx.read_samples(V1 / "samples.csv")["cohort"] == "train"
    model = gx.load_model(V1 / "models/with_patients.json")
    matches = model.shared_samples(X, patient=X.index.to_series().radd("patient "))
    assert matches.index.tolist() == X.index[is_training].tolist()
    assert matches[["same_id", "same_patient"]].all(axis=None)


def test_every_scorer_type_is_stored():
    stored = {type(gx.load_model(path).record.rule) for path in MODELS}
    assert stored == set(get_args(get_args(Scorer)[0]))


def test_a_stored_plan_opens_with_all_its_fields():
    plan = gx.read_plan(V1 / "plan.toml")
    assert (plan.acceptance.sensitivity, list(plan.analysis.priors)) == (0.3, [0.2])
    assert plan.test.model_hash == gx.load_model(V1 / "development/model.json").hash


@pytest.mark.parametrize("name", ["development", "validation"])
def test_a_later_release_verifies_a_stored_dossier(name):
    script = "import sys, gxstats as gx; gx.core.version.__version__ = '99.0'\n"
    script += "print(gx.verify(sys.argv[1]))"
    printed = subprocess.check_output([sys.executable, "-c", script, V1 / name], text=True)
    assert "Verification passed" in printed
    assert "to 99.0" in printed


def edit_stored_dossier(tmp_path, name, file_names, old, new):
    """A copy of a dossier with ``old`` replaced in these files, and its manifest updated."""
    directory = shutil.copytree(V1, tmp_path / "v1") / name
    for path in (directory / file_name for file_name in file_names):
        assert old in path.read_text("utf-8")
        path.write_text(path.read_text("utf-8").replace(old, new, 1), "utf-8")
    update_manifest_hashes(directory)
    return directory


PERFORMANCE_FILES = ["results.json", "tables/performance.csv"]


@pytest.mark.parametrize(
    ("name", "file_names", "old", "new"),
    [
        ("development", PERFORMANCE_FILES, "0.9259259259259259", "0.99"),
        ("validation", PERFORMANCE_FILES, "0.3755346297625253", "0.5"),
        ("validation", ["tables/performance.csv"], "0.3755346297625253", "0.5"),
        ("validation", ["results.json"], '"verdict": "not met"', '"verdict": "met"'),
    ],
)
def test_12_3_an_edit_of_a_stored_dossier_fails(tmp_path, name, file_names, old, new):
    [problem] = gx.verify(edit_stored_dossier(tmp_path, name, file_names, old, new)).problems
    assert file_names[0] in problem


def test_a_stored_development_on_counts_verifies_with_its_permutations_and_learning_curve():
    result = gx.verify(V1 / "counts_development")
    assert result.problems == ()
    paths = [line.partition(": recorded ")[0] for line in result.changed_values]
    assert {path.partition("[")[0] for path in paths} == {
        "tables.performance",
        "tables.learning_curve",
    }
    columns = {path.rpartition(".")[2] for path in paths}
    assert columns == {"conf_low", "conf_high", "method", "n_effective"}


def test_a_changed_band_does_not_hide_an_edited_forecast(tmp_path):
    edit = ["results.json", "tables/learning_curve.csv"], "0.9972095746783965", "0.999"
    [problem] = gx.verify(edit_stored_dossier(tmp_path, "counts_development", *edit)).problems
    assert "tables.learning_curve[2 auc].estimate" in problem


def test_a_deliberate_change_is_listed_with_the_release_that_can_check_it():
    result = gx.verify(V1 / "filtered_validation")
    assert result.problems == ()
    assert result.changed_values[0] == "verdict: recorded 'met', obtained 'not evaluable'."
    [note] = [note for note in result.notes if note.code == "computed_differently"]
    assert "gxstats 0.1.0 can check" in note.message


def test_a_deliberate_change_does_not_hide_an_edited_verdict(tmp_path):
    edit = ["results.json"], '"verdict": "met"', '"verdict": "not met"'
    assert not gx.verify(edit_stored_dossier(tmp_path, "filtered_validation", *edit)).passed
