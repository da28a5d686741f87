import json
import shutil

import pandas as pd
import pytest
from click.testing import CliRunner

import gxstats as gx
from gxstats.cli.main import main
from gxstats.models.model_file import hash_content
from tests.oracles import BINARY_METHODS
from tests.study.studies import read_results, update_manifest_hashes

QUICK = "--scheme kfold:k=3,repeats=1 --permutations 0 --no-learning-curve"
DEVELOP = "develop expression.csv samples.csv --outcome class --positive case -o out"


def run_command(command, code=0):
    result = CliRunner().invoke(main, command.split(), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


def read_performance(directory):
    rows = json.loads((directory / "results.json").read_text())["tables"]["performance"]
    return {row["term"]: row for row in rows}


@pytest.fixture
def data(tmp_path, monkeypatch):
    study = gx.datasets.simulate(20, 20, n_genes=30, n_informative=6, effect=2.5)
    study.expression.T.to_csv(tmp_path / "expression.csv")
    study.samples.assign(cohort=["train"] * 30 + ["test"] * 10).to_csv(tmp_path / "samples.csv")
    monkeypatch.chdir(tmp_path)
    return study


def test_develop_predict_and_verify(data, tmp_path):
    method = "--method t+nmc:n_genes=5,centre=median --min-sensitivity 0.9"
    run_command(f"{DEVELOP} {QUICK} --where cohort=train {method}")
    model = gx.load_model("out/model.json")
    assert model.name == "t+nmc (n_genes=5, centre=median, cutoff=sensitivity at least 0.9)"
    assert model.training.n_positive + model.training.n_negative == 30

    run_command("predict out/model.json expression.csv -o scores.csv")
    scores = pd.read_csv("scores.csv")
    assert scores.columns.tolist() == [
        "sample",
        "score",
        "call",
        "no_call_reason",
        "probability",
        "prevalence",
    ]
    assert scores["score"].to_numpy() == pytest.approx(model.predict(data.expression)["score"])

    run_command("verify out")
    (tmp_path / "samples.csv").write_text(
        (tmp_path / "samples.csv").read_text().replace("case", "control", 1)
    )
    run_command("verify out", code=1)


def test_max_genes_limits_the_model_and_the_panel_table(data, tmp_path):
    run_command(f"{DEVELOP} {QUICK} --max-genes 4")
    assert len(gx.load_model("out/model.json").genes) <= 4
    panels = pd.DataFrame(read_results(tmp_path / "out")["tables"]["panel_sizes"])
    auc = panels.query("term == 'auc'").set_index("max_genes")["estimate"]
    assert auc.index.tolist() == [1, 2, 4]
    assert auc[4] == read_performance(tmp_path / "out")["auc"]["estimate"]
    run_command("verify out")
    assert "max_genes must be" in run_command(f"{DEVELOP}2 --max-genes 0", code=2)


def test_files_and_python_give_the_same_tables_and_notes(data, tmp_path):
    groups, ages = [f"g{index % 10}" for index in range(40)], ["?", *[40, 55, 70] * 13]
    data.samples[["class"]].assign(group=groups, age=ages).to_csv("samples.csv")
    options = "--scheme kfold:k=3,repeats=1 --permutations 0 --subsamples 10 --method t+nmc"
    run_command(f"{DEVELOP} {options} --patient group")

    table = gx.read_samples("samples.csv")
    gx.develop(
        gx.read_expression("expression.csv", samples=table.index),
        table["class"],
        positive="case",
        method="t+nmc",
        patient=table["group"],
        characteristics=table,
        scheme=gx.kfold(3, repeats=1),
        permutations=0,
        subsamples=10,
    ).save("python")
    from_files, from_python = read_results(tmp_path / "out"), read_results(tmp_path / "python")
    assert from_python["tables"] == from_files["tables"]
    assert from_python["notes"] == from_files["notes"]
    assert "read_as_missing" in {note["code"] for note in from_python["notes"]}
    assert {row["characteristic"] for row in from_python["tables"]["characteristics"]} == {"age"}
    assert from_python["provenance"]["options"]["subsamples"] == 10


@pytest.mark.parametrize(("change", "passes"), [(1e-13, True), (1e-6, False)])
def test_verify_allows_rounding_error_in_a_model(data, tmp_path, change, passes):
    run_command(f"{DEVELOP} {QUICK}")
    out = tmp_path / "out"
    before, stored = gx.load_model(out / "model.json"), json.loads((out / "model.json").read_text())
    stored["model"]["rule"]["weights"][0] *= 1 + change
    stored["sha256"] = hash_content(stored["model"])
    (out / "model.json").write_text(json.dumps(stored))
    update_manifest_hashes(out)
    assert gx.verify(out).problems[0] == "model.json is not the model that results.json records."

    for path in (out / "results.json", out / "report.html"):
        content = path.read_text().replace(before.hash, stored["sha256"])
        path.write_text(content.replace(before.hash[:16], stored["sha256"][:16]))
    update_manifest_hashes(out)
    assert gx.verify(out).passed == passes


def test_every_listed_name_works_in_develop(data, tmp_path):
    listed = [
        line.split()[0] for line in run_command("methods").splitlines() if line.startswith("  ")
    ]
    assert listed == gx.methods().index.tolist()
    names = dict.fromkeys(gx.method(name).build_spec().name for name in BINARY_METHODS)
    run_command(
        f"{DEVELOP} {QUICK} " + " ".join(f"--method {name}:inner_folds=2" for name in names)
    )
    compared = json.loads((tmp_path / "out/results.json").read_text())["tables"]["comparison"]
    errors = {row["name"]: row["estimate"] for row in compared if row["term"] == "balanced_error"}
    assert set(errors) == set(names)
    assert max(errors.values()) < 0.35


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (DEVELOP.replace("expression.csv", "nothing.csv"), "nothing.csv"),
        (DEVELOP.replace("class", "clas"), "Did you mean 'class'"),
        (DEVELOP.replace("case", "ill"), "'ill' does not occur"),
        (DEVELOP.replace("--positive case", ""), "Say which class is positive"),
        (f"{DEVELOP} --where class=case", "Two classes are needed"),
        (f"{DEVELOP} --method lassso", "Did you mean 'lasso'"),
        (f"{DEVELOP} --method t+nmc:metrik=cosine", "Did you mean 'metric'"),
        (f"{DEVELOP} --scheme kfold:5", "NAME:OPTION=VALUE"),
        (f"{DEVELOP} --cost-fn 5", "exactly one of"),
        (f"{DEVELOP} --permutations 99999999", "the limit is"),
        (f"{DEVELOP} --subsamples 3", "10 or more"),
        ("predict samples.csv expression.csv -o out/scores.csv", "not JSON"),
        ("predict samples.csv expression.csv -o expression.csv", "is an input"),
        ("predict samples.csv expression.csv -o scores.xlsx", "plain CSV"),
    ],
)
def test_invalid_input_gets_a_short_message_and_keeps_earlier_output(
    data, tmp_path, command, cause
):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/report.html").write_text("earlier")
    message = run_command(f"{command} --overwrite", code=2)
    assert cause in message
    assert len(message) < 600
    assert [path.read_text() for path in (tmp_path / "out").iterdir()] == ["earlier"]


def test_the_demo_develops_validates_and_reports_a_hold_out(tmp_path):
    run_command(f"demo -o {tmp_path}")
    validation = json.loads((tmp_path / "validation/results.json").read_text())
    assert validation["verdict"] in ("met", "not met")
    assert "not an independent cohort" in (tmp_path / "validation/report.html").read_text()
    assert read_performance(tmp_path / "development")["auc"]["conf_low"] > 0.5
    run_command(f"verify {tmp_path / 'validation'}")


@pytest.mark.shared
def test_a_model_of_the_golub_training_cohort_validates_on_the_test_cohort(
    shared, tmp_path, monkeypatch
):
    shutil.copytree(
        shared / "data/leukemia_golub", tmp_path / "data", copy_function=shutil.copyfile
    )
    monkeypatch.chdir(tmp_path)
    files = "data/expression.csv.gz data/samples.csv"
    printed = run_command(
        f"develop {files} --outcome class --positive AML --where cohort=train {QUICK} -o a"
    )
    assert "hospital alone determines the class" in " ".join(printed.split())
    model = "--model a/model.json --expression data/expression.csv.gz"
    run_command(f"validate data/samples.csv {model} --outcome class --where cohort=test -o b")
    performance = read_performance(tmp_path / "b")
    assert (performance["sensitivity"]["n"], performance["specificity"]["n"]) == (14, 20)
    assert performance["auc"]["estimate"] > 0.9
