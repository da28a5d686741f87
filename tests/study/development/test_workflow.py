import json
import re

import numpy as np
import pandas as pd
import pytest

import gxstats as gx

DATA = gx.datasets.simulate(14, 16, n_genes=60, n_informative=6, effect=1.5, seed=4)
X, y = (part.rename(index="patient {}".format) for part in (DATA.expression, DATA.samples["class"]))
QUICK = {
    "positive": "case",
    "scheme": gx.kfold(5, repeats=2),
    "permutations": 0,
    "learning_curve": False,
}


def save_and_read_tables(study, directory):
    return json.loads((study.save(directory) / "results.json").read_text())["tables"]


def test_by_default_the_report_has_every_analysis(tmp_path):
    study = gx.develop(X, y, positive="case")
    saved_tables = save_and_read_tables(study, tmp_path)
    assert {"performance", "model", "tuning", "genes", "permutation", "learning_curve"} <= set(
        saved_tables
    )
    assert saved_tables["permutation"][0]["p_value"] == 0.01
    assert gx.load_model(tmp_path / "model.json").hash == study.model.hash
    written = "".join(path.read_text() for path in tmp_path.rglob("*.*"))
    assert not any(sample in written for sample in X.index)


def test_the_estimate_equals_that_of_resample_and_the_model_is_fitted_to_all_samples():
    method = gx.method("t+nmc", n_genes=4, positive="case")
    study = gx.develop(X, y, method=method, seed=3, **QUICK)
    expected = gx.resample(method, X, y, scheme=QUICK["scheme"], seed=3)
    pd.testing.assert_frame_equal(study.tidy(), expected.tidy())
    assert study.model.hash == method.fit(X, y).lock().hash


def test_with_several_methods_the_estimate_is_that_of_the_whole_procedure(tmp_path):
    names = ["t+nmc", "tsp", "pam"]
    study = gx.develop(X, y, method=names, **QUICK)
    expected = gx.resample(names, X, y, positive="case", scheme=QUICK["scheme"])
    pd.testing.assert_frame_equal(study.tidy(), expected.tidy())
    assert study.model.name in names
    saved_tables = save_and_read_tables(study, tmp_path)
    assert {row["name"] for row in saved_tables["comparison"]} == set(names)
    assert sum(row["share"] for row in saved_tables["choices"]) == pytest.approx(1)


def test_one_or_two_workers_lock_the_same_model():
    one, two = (gx.develop(X, y, n_jobs=n, **QUICK) for n in (1, 2))
    assert one.model.hash == two.model.hash
    pd.testing.assert_frame_equal(one.tidy(), two.tidy())


@pytest.mark.parametrize("as_site", [True, False])
def test_a_site_confounded_with_the_class_is_flagged_even_if_undeclared(as_site):
    hospital = y.map({"case": "north", "control": "south"}).rename("hospital")
    options = {"site": hospital} if as_site else {"characteristics": hospital.to_frame()}
    study = gx.develop(X, y, **QUICK | options | {"permutations": 9})
    codes = [note.code for note in study.notes]
    assert codes.count("class_confounded") == 1
    assert ("no_permutation_test" in codes) == as_site


@pytest.mark.parametrize(
    "options",
    [
        {"method": "golub", "scheme": gx.leave_one_out()},
        {"method": "ktsp", "scheme": gx.holdout()},
        {"method": gx.method("lasso", penalty=9), "scheme": gx.bootstrap(10)},
        {"method": "all+knn", "scheme": gx.leave_one_site_out(), "site": np.arange(30) % 3},
    ],
    ids=lambda options: str(options["method"])[:20],
)
def test_unusual_methods_and_schemes_get_a_complete_report(options, tmp_path):
    page = gx.develop(X, y, **QUICK | options).report(tmp_path / "report.html").read_text()
    assert "Resampled performance" in page
    assert "nan%" not in page


def test_three_cases_get_a_model_and_a_note_for_each_skipped_analysis():
    rows = np.r_[np.flatnonzero(y == "case")[:3], np.flatnonzero(y == "control")[:4]]
    study = gx.develop(X.iloc[rows], y.iloc[rows], positive="case", permutations=0)
    assert study.learning_curve is None
    assert {"no_learning_curve", "fewer_inner_folds"} <= {note.code for note in study.notes}


def test_the_report_states_patients_pairing_and_the_no_calls_of_a_compared_method(tmp_path):
    patient = pd.Series(np.arange(30), index=y.sort_values().index) % 20
    options = QUICK | {"permutations": 3, "method": ["t+nmc", "golub"], "patient": patient}
    page = gx.develop(X, y, **options).report(tmp_path / "report.html").read_text("utf-8")
    assert "16 control, from 20 patients" in page
    assert "within the patient, for one who has both classes" in page
    assert re.search(r"golub: [\d.]+% of the held-out samples had no call", page)


def test_an_unused_patient_column_gets_a_note():
    table = pd.DataFrame({"patient": np.arange(30) // 2}, index=y.index)
    [note] = gx.develop(X, y, characteristics=table, patient=False, **QUICK).notes
    assert note.code == "ids_repeated"


def test_an_unused_patient_column_in_the_file_of_the_outcome_gets_a_note(tmp_path):
    y.to_frame().assign(patient=np.arange(30) // 2).to_csv(tmp_path / "samples.csv")
    outcome = gx.read_samples(tmp_path / "samples.csv")["class"]
    notes = gx.develop(X, outcome, patient=False, **QUICK).notes
    assert "ids_repeated" in [note.code for note in notes]


@pytest.mark.parametrize(
    "options", [{"characteristics": y}, {"learning_curve": "no"}, {"seed": -1}, {"subsamples": 3}]
)
def test_an_invalid_option_is_named_before_the_data_are_checked(options):
    with pytest.raises(gx.InputError, match=f"^{next(iter(options))} must be"):
        gx.develop(None, None, **options)
