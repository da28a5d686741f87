"""Lost data, identifiers and integrity."""

import base64
import dataclasses
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gxstats as gx
from gxstats.study.characteristics import select_describable_columns
from tests.study.studies import read_all_files, read_results, run_cli, update_manifest_hashes

DEVELOP = ("develop", "x.csv", "samples.csv", "--outcome", "class", "--positive", "case")
DEVELOP += ("--scheme", "kfold:k=3,repeats=1", "--permutations", "0", "--no-learning-curve")
COUNTS = ("validate", "--tp", "45", "--fn", "5", "--fp", "10", "--tn", "90")
SCORES = ("validate", "samples.csv", "--outcome", "class", "--positive", "case")
SCORES += ("--score", "marker", "--threshold", "1")
PREDICT = ("predict", "dev/model.json", "x.csv")
RELOCK = ("relock", "dev/model.json", "--threshold")
SIZE = ("size", "auc", "--auc", "0.8", "--power", "0.9")


def simulate_study(seed=0):
    """A matrix and a sample table, with an identifier in every column that can hold one."""
    rng = np.random.default_rng(seed)
    ids = pd.Index([f"Smith_MRN{i}" for i in range(40)], name="sample")
    is_case = np.arange(40) // 2 % 2 == 1
    X = pd.DataFrame(rng.normal(8, 1, (40, 60)), ids, [f"g{i}" for i in range(60)]).round(3)
    X.loc[is_case, X.columns[:5]] += 1.5
    columns = {
        "class": np.where(is_case, "case", "control"),
        "marker": (rng.normal(size=40) + 2 * is_case).round(2),
        "patient": [f"Jane Doe {i // 2}" for i in range(40)],
        "nhs_number": 9434765000 + rng.choice(999, 40, replace=False),
        "age": rng.integers(30, 80, 40),
    }
    return X, pd.DataFrame(columns, ids)


def develop_in_python(**options):
    X, samples = simulate_study()
    quick = {"scheme": gx.kfold(k=3, repeats=1), "permutations": 0, "learning_curve": False}
    return gx.develop(X, samples["class"], positive="case", **quick, **options)


def assert_success(*arguments):
    result = run_cli(*arguments)
    assert result.exit_code == 0, result.output
    return result.output


def assert_refused(*arguments, message="--overwrite"):
    before = read_all_files(Path())
    result = run_cli(*arguments)
    assert (result.exit_code, message in result.output) == (2, True), result.output
    assert read_all_files(Path()) == before


def replace_text(path, old, new):
    text = Path(path).read_text("utf-8")
    assert old in text
    Path(path).write_text(text.replace(old, new), "utf-8")


@pytest.fixture(scope="module")
def original_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("original")
    X, samples = simulate_study()
    X.T.to_csv(directory / "x.csv")
    samples.to_csv(directory / "samples.csv")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(directory)
        assert_success(*DEVELOP, "-o", "dev")
        assert_success(*COUNTS, "-o", "val")
    return directory


@pytest.fixture(autouse=True)
def _enter_copy(original_directory, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(original_directory, tmp_path / "copy"))


@pytest.fixture
def forbid_analysis(monkeypatch):
    def raise_error(*arguments, **options):
        raise AssertionError("The analysis started before the output was checked.")

    for name in (
        "cli.develop.develop_files",
        "cli.validate.validate_files",
        "cli.size.size_files",
        "cli.qualify.run_qualification",
        "commands.demo.develop_files",
        "commands.predict.read_model_input",
    ):
        monkeypatch.setattr(f"gxstats.{name}", raise_error)


def test_12_1_another_model_is_refused_before_the_analysis(forbid_analysis):
    assert_refused(*DEVELOP, "--method", "t+nmc", "-o", "dev")
    assert_refused(*COUNTS, "-o", "dev")
    replace_text("samples.csv", "Smith_MRN0,control", "Smith_MRN0,case")
    assert_refused(*DEVELOP, "-o", "dev")


def test_12_1_an_identical_run_or_overwrite_replaces_the_model():
    model_hash = gx.load_model("dev/model.json").hash
    assert_success(*DEVELOP, "-o", "dev")
    assert gx.load_model("dev/model.json").hash == model_hash
    assert_success(*DEVELOP, "--method", "t+nmc", "-o", "dev", "--overwrite")
    assert gx.load_model("dev/model.json").name == "t+nmc"
    assert "overwrite" not in read_results(Path("dev"))["provenance"]["command"]


def test_12_1_another_model_is_refused_in_python():
    study, before = develop_in_python(method="t+nmc"), read_all_files(Path())
    for save in (lambda: study.save("dev"), lambda: study.model.save("dev/model.json")):
        with pytest.raises(gx.InputError, match="overwrite=True"):
            save()
    assert read_all_files(Path()) == before
    study.model.save("dev/model.json", overwrite=True)
    study.save("dev")
    assert read_results(Path("dev"))["provenance"]["model_hash"] == study.model.hash


@pytest.mark.parametrize("name", ["report.html", "results.json", "manifest.json"])
def test_12_1_a_users_file_is_refused(name, forbid_analysis):
    Path("out").mkdir()
    Path("out", name).write_text("user content")
    for command in (DEVELOP, COUNTS, SIZE, ("qualify",)):
        assert_refused(*command, "-o", "out")
    result = gx.validate(tp=1, fn=2, fp=3, tn=4)
    with pytest.raises(gx.InputError, match=name):
        result.save("out")
    result.save("out", overwrite=True)
    assert gx.verify("out", against=result).passed


@pytest.mark.parametrize("name", ["report.html", "tables/accuracy.csv"])
def test_12_1_only_an_unedited_validation_is_replaced(name):
    assert_success(*COUNTS[:-1], "91", "-o", "val")
    replace_text(f"val/{name}", "sensitivity", "annotated")
    assert_refused(*COUNTS, "-o", "val")
    with pytest.raises(gx.InputError, match="was edited"):
        gx.validate(tp=1, fn=2, fp=3, tn=4).save("val")


@pytest.mark.parametrize("name", ["report.html", "report.pdf"])
def test_12_1_only_an_unedited_report_is_replaced(name):
    result = gx.Result(title="Empty result")
    gx.report(result, path=name)
    path = gx.report(gx.Result(title="Another result"), path=name)
    path.write_bytes(path.read_bytes() + b"annotation")
    with pytest.raises(gx.InputError, match="overwrite=True"):
        gx.report(result, path=name)
    with pytest.raises(gx.InputError, match="overwrite=True"):
        gx.validate(tp=1, fn=2, fp=3, tn=4).report(name)
    assert b"annotation" not in gx.report(result, path=name, overwrite=True).read_bytes()


def test_12_1_only_unedited_predictions_are_replaced():
    assert_refused(*PREDICT, "-o", "samples.csv")
    assert_success(*PREDICT, "-o", "scores.csv")
    assert_success(*RELOCK, "2", "-o", "new.json")
    assert_success("predict", "new.json", "x.csv", "-o", "scores.csv")
    replace_text("scores.csv", "control", "case")
    assert_refused(*PREDICT, "-o", "scores.csv")
    assert_success(*PREDICT, "-o", "scores.csv", "--overwrite")


def test_12_1_only_an_identical_plan_or_relocked_model_is_replaced():
    for command in (RELOCK, ("plan", "--sensitivity")):
        assert_success(*command, "0.7", "-o", command[0])
        assert_success(*command, "0.7", "-o", command[0])
        assert_refused(*command, "0.6", "-o", command[0])
        assert_success(*command, "0.6", "-o", command[0], "--overwrite")
    with pytest.raises(gx.InputError, match="overwrite=True"):
        gx.write_plan("plan", sensitivity=0.7)


def test_12_1_the_demo_refuses_a_users_file(forbid_analysis, monkeypatch):
    data = gx.datasets.chiaretti()
    data = dataclasses.replace(data, expression=data.expression.iloc[:, :10])
    monkeypatch.setattr(gx.datasets, "chiaretti", lambda: data)
    for name in ("plan.toml", "data/samples.csv", "development/model.json"):
        Path("demo", name).parent.mkdir(parents=True)
        Path("demo", name).write_text("user content")
        assert_refused("demo", "-o", "demo")
        shutil.rmtree("demo")


def test_12_1_an_input_is_never_an_output():
    Path("symlink.csv").symlink_to("x.csv")
    Path("hardlink.csv").hardlink_to("x.csv")
    for name in ("x.csv", "symlink.csv", "hardlink.csv", "dev/../dev/model.json"):
        assert_refused(*PREDICT, "-o", name, "--overwrite", message="is an input")
    for command in ((*RELOCK, "1"), ("plan", "--model", "dev/model.json")):
        assert_refused(*command, "-o", "dev/model.json", "--overwrite", message="is an input")
    assert_refused(*PREDICT[:2], "val", "-o", "val/a.csv", "--overwrite", message="is an input")
    with pytest.raises(gx.InputError, match="is an input"):
        gx.write_plan("dev/model.json", model="dev/model.json", overwrite=True)
    with pytest.raises(gx.InputError, match="is an input"):
        gx.validate(tp=1, fn=2, fp=3, tn=4).save("val", templates="val", overwrite=True)


def find_identifiers(directory):
    """Each planted identifier in the files of ``directory``, including their embedded figures."""
    matches = []
    for path, content in read_all_files(Path(directory)).items():
        text = content.decode()
        figures = re.findall(r"svg\+xml;base64,([\w+/=]+)", text)
        text += "".join(base64.b64decode(figure).decode() for figure in figures)
        pattern = r".{0,70}(?:Smith_MRN|Jane Doe|9,?434,?765,?\d{3}|9\.43\d*e\+?0?9).{0,30}"
        matches += [(path.name, match) for match in re.findall(pattern, text)]
    return matches


def test_12_2_a_default_dossier_holds_no_identifier():
    X, samples = simulate_study()
    samples.loc["Smith_MRN3", "class"] = None
    X.loc["Smith_MRN39"] = X.loc["Smith_MRN35"]
    X.drop("Smith_MRN5").rename({"Smith_MRN6": "Smith_MRN66"}).T.to_csv("x.csv")
    samples.to_csv("samples.csv")
    exclusion = ("--where", "patient!=Jane Doe 7", "--where", f"nhs_number!={samples.iat[0, 3]}")
    assert "Smith_MRN" in assert_success(*DEVELOP, *exclusion, "-o", "out/dev")
    assert_success(*DEVELOP, *exclusion, "-o", "out/dev")

    X.loc["Smith_MRN8"] = np.nan
    X.loc["Smith_MRN9"] = 2 ** X.loc["Smith_MRN9"]
    X.drop("Smith_MRN5").T.to_csv("new.csv")
    gx.write_plan(
        "plan.toml", model="out/dev/model.json", sensitivity=0.5, where="patient!=Jane Doe 9"
    )
    model = ("--model", "out/dev/model.json", "--expression", "new.csv", "--plan", "plan.toml")
    assert_success(*SCORES[:8], *model, *exclusion, "-o", "out/val")
    assert find_identifiers("out") == []
    assert "age" in Path("out/val/tables/characteristics.csv").read_text()
    assert gx.verify("out/val").problems == ()


def test_12_2_python_dossiers_hold_identifiers_only_with_patient_rows():
    _, samples = simulate_study()
    samples.loc["Smith_MRN3", "class"] = None
    options = {"data": samples, "positive": "case", "threshold": 1}
    result = gx.validate("class", "marker", by="age", **options)
    result.save("out")
    gx.report(gx.roc(samples["class"], samples["marker"], positive="case"), path="out/roc.html")
    assert find_identifiers("out") == []
    for role in ("describe", "by"):
        with pytest.raises(gx.InputError, match="ids"):
            gx.validate("class", "marker", **options, **{role: "nhs_number"})
        assert_refused(*SCORES, f"--{role}", "nhs_number", "-o", "out", message="ids")
    result.save("out", patient_rows=True)
    assert {name for name, _ in find_identifiers("out")} == {"sample_rows.csv"}


def test_12_2_identifier_columns_are_recognised_by_name_or_by_value():
    rng = np.random.default_rng(0)
    names = ["NHSNumber", "hospital_no", "patientid", "Last name", "USUBJID", "postcode", "DOB"]
    measurements = ["age", "node_number", "sample_purity", "lipid", "drug_name"]
    table = pd.DataFrame(rng.integers(20, 90, (40, 12)), columns=names + measurements)
    table["ref"], table["row"] = rng.integers(10**6, 10**7, 40), np.arange(101, 141)
    table["platelets"] = rng.integers(150, 400, 40) * 1000
    assert select_describable_columns(table) == [*measurements, "platelets"]


def edit_manifest(directory, *, add=(), remove=()):
    path = Path(directory, "manifest.json")
    manifest = json.loads(path.read_text())
    manifest["outputs"] = dict.fromkeys(manifest["outputs"].keys() - {*remove} | {*add}, "")
    path.write_text(json.dumps(manifest))
    update_manifest_hashes(Path(directory))


def assert_verification_fails(directory, *names):
    result = run_cli("verify", directory)
    assert result.exit_code == 1, result.output
    assert [name for name in names if name not in result.output] == [], result.output


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("val/report.html", "90.0%", "99.0%"),
        ("val/report.html", "<footer>", "<footer>Approved. "),
        ("val/tables/performance.csv", "sensitivity,0.9,", "sensitivity,0.99,"),
        ("val/results.json", '"estimate": 0.9,', '"estimate": 0.99,'),
    ],
)
def test_12_3_an_edited_output_fails_with_its_hash_updated(name, old, new):
    replace_text(name, old, new)
    update_manifest_hashes(Path("val"))
    assert_verification_fails("val", Path(name).name)


def test_12_3_an_edited_figure_fails():
    page = Path("dev/report.html").read_text("utf-8")
    figure = re.search(r"svg\+xml;base64,([\w+/=]+)", page)[1]
    edited = re.sub(rb"\nL (\d)", rb"\nL 1\1", base64.b64decode(figure), count=1)
    replace_text("dev/report.html", figure, base64.b64encode(edited).decode())
    update_manifest_hashes(Path("dev"))
    [problem] = gx.verify("dev").problems
    assert "report.html differs" in problem


def test_12_3_a_table_removed_from_the_manifest_fails_deleted_or_not():
    Path("val/tables/accuracy.csv").unlink()
    edit_manifest("val", remove=["tables/accuracy.csv", "tables/performance.csv"])
    assert_verification_fails("val", "accuracy.csv", "performance.csv")


def test_12_3_an_added_file_fails_listed_or_not():
    names = ["sample_rows.csv", "tables/extra.csv", "report.pdf"]
    for name in names:
        Path("val", name).write_text("sample,score\n")
    assert_verification_fails("val", *names)
    edit_manifest("val", add=names)
    assert_verification_fails("val", *names)


def test_12_3_custom_templates_are_compared_when_passed():
    Path("templates").mkdir()
    Path("templates/footer.html").write_text("<p>Signed</p>")
    assert_success(*COUNTS, "--templates", "templates", "-o", "val")
    assert [note.code for note in gx.verify("val").notes] == ["not_regenerated"]
    assert_success("verify", "val", "--templates", "templates")
    replace_text("val/report.html", "Signed", "Approved")
    update_manifest_hashes(Path("val"))
    assert not gx.verify("val", templates="templates").passed
    replace_text("val/report.html", "90.0%", "99.0%")
    update_manifest_hashes(Path("val"))
    assert_verification_fails("val", "report.html")


@pytest.mark.parametrize("release", ["0.1.0", "0.0.1", "99.0", "0.2.0.dev", "unknown"])
def test_12_3_claiming_another_release_does_not_hide_an_edited_report(release):
    results = read_results(Path("val"))
    results["provenance"]["versions"]["gxstats"] = release
    del results["provenance"]["output"]
    Path("val/results.json").write_text(json.dumps(results))
    replace_text("val/report.html", "90.0%", "99.0%")
    update_manifest_hashes(Path("val"))
    assert_verification_fails("val", release)


WRITE_WITH_SIGNAL = """
import os, signal, sys
from gxstats.io.writing import write_files
original, calls = getattr(os, sys.argv[1]), []
def call_with_signal(*arguments):
    calls.append(arguments)
    if len(calls) == 2:
        os.kill(os.getpid(), signal.SIGTERM)
    return original(*arguments)
setattr(os, sys.argv[1], call_with_signal)
write_files("out", dict.fromkeys("abc", "new"), remove=["stale"])
"""


@pytest.mark.parametrize("system_call", ["fsync", "replace"])
def test_12_4_sigterm_leaves_a_complete_set_of_files(system_call):
    Path("out").mkdir()
    for name in ("a", "b", "c", "stale", "user_file"):
        Path("out", name).write_text("old")
    process = subprocess.run([sys.executable, "-c", WRITE_WITH_SIGNAL, system_call])
    assert process.returncode == -signal.SIGTERM
    written = {path.name: path.read_text() for path in Path("out").iterdir()}
    assert written == {"a": "new", "b": "new", "c": "new", "user_file": "old"}


# Each run is a fork, so numba starts once, but gxstats and its kernels are always loaded anew.
CALL_KERNELS = """
import errno, os, pathlib, numba
from numba.core.caching import IndexDataCacheFile
numba.njit(lambda: 0)()
def raise_disk_full(*arguments):
    raise OSError(errno.ENOSPC, "No space left on device")
def call_kernel(is_disk_full=False):
    if os.fork() == 0:
        if is_disk_full:
            IndexDataCacheFile._save_data = raise_disk_full
        from gxstats.caller import call_callee
        print(call_callee(), sum(call_callee.stats.cache_hits.values()), flush=True)
        os._exit(0)
    os.wait()
call_kernel()
call_kernel()
callee = pathlib.Path("gxstats/callee.py")
callee.write_text(callee.read_text().replace("return 1", "return 2"))
call_kernel(is_disk_full=True)
call_kernel()
"""


def test_12_5_the_cache_follows_a_called_kernel_and_survives_a_full_disk():
    Path("gxstats/core").mkdir(parents=True)
    Path("gxstats/__init__.py").touch()
    shutil.copy(Path(gx.__file__).parent / "core/jit.py", "gxstats/core")
    header = "from gxstats.core.jit import jit\n"
    Path("gxstats/callee.py").write_text(header + "@jit\ndef get_value():\n    return 1\n")
    Path("gxstats/caller.py").write_text(
        header + "from gxstats.callee import get_value\n"
        "@jit\ndef call_callee():\n    return get_value()\n"
    )
    environment = os.environ | {"PYTHONPATH": "", "NUMBA_CACHE_DIR": "cache"}
    command = [sys.executable, "-B", "-c", CALL_KERNELS]
    values_and_cache_hits = subprocess.check_output(command, env=environment, text=True)
    assert values_and_cache_hits.splitlines() == ["1 0", "1 1", "2 0", "2 0"]
