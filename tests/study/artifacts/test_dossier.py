import errno
import hashlib
import os
import shutil

import pandas as pd
import pytest

import gxstats as gx
from tests.study.studies import (
    VALIDATE_COMMAND,
    A,
    Y,
    read_all_files,
    read_results,
    replace_text,
    run_cli,
)


def test_the_results_have_the_documented_layout(original_directory):
    results = read_results(original_directory / "out")
    assert list(results) == ["format_version", "verdict", "tables", "notes", "provenance"]
    assert results["verdict"] == "met"
    digest = hashlib.sha256((original_directory / "scores.csv").read_bytes()).hexdigest()
    assert results["provenance"]["inputs"]["samples"] == {"file": "scores.csv", "sha256": digest}
    for name, rows in results["tables"].items():
        assert pd.read_csv(original_directory / f"out/tables/{name}.csv").shape == (
            len(rows),
            len(rows[0]),
        )


def test_undefined_is_null_and_infinite_is_text(tmp_path):
    gx.validate(tp=8, fn=2, fp=0, tn=10).save(tmp_path)
    rows = {row["term"]: row for row in read_results(tmp_path)["tables"]["performance"]}
    assert (rows["lr_pos"]["estimate"], rows["lr_pos"]["p_value"]) == ("Inf", None)


def test_results_depend_on_nothing_but_the_inputs_and_the_seed(study_directory):
    assert run_cli(*VALIDATE_COMMAND, "-o", "elsewhere/again").exit_code == 0
    first, second = (
        read_results(study_directory / "out"),
        read_results(study_directory / "elsewhere/again"),
    )
    for results in (first, second):
        del results["provenance"]["created"]
    assert first == second


def test_patients_rows_are_written_only_on_request(original_directory, tmp_path):
    assert not any(
        b"P0007" in content for content in read_all_files(original_directory / "out").values()
    )
    result = gx.validate(pd.Series(Y, index=list("abcdefgh")), A, threshold=4)
    result.save(tmp_path, patient_rows=True)
    assert pd.read_csv(tmp_path / "sample_rows.csv").iloc[3].tolist() == ["d", 0, 6, 1]


@pytest.mark.parametrize(
    ("function_name", "failure", "raised"),
    [
        ("fsync", OSError(errno.ENOSPC, "No space left on device"), gx.InputError),
        ("replace", KeyboardInterrupt(), KeyboardInterrupt),
    ],
)
def test_a_full_disk_or_an_interrupt_leaves_earlier_output_intact(
    study_directory, monkeypatch, function_name, failure, raised
):
    before, original_function, calls = (
        read_all_files(study_directory),
        getattr(os, function_name),
        [],
    )

    def raise_on_third_call(*arguments):
        calls.append(function_name)
        if len(calls) == 3:
            raise failure
        return original_function(*arguments)

    monkeypatch.setattr(os, function_name, raise_on_third_call)
    with pytest.raises(raised):
        gx.validate(tp=1, fn=2, fp=3, tn=4).save("out")
    assert read_all_files(study_directory) == before


def test_a_new_run_removes_its_own_stale_files_and_no_others(study_directory):
    (study_directory / "out/letter.txt").write_text("user content")
    replace_text(study_directory / "out/tables/auc.csv", "term", "annotated term")
    gx.validate(tp=1, fn=2, fp=3, tn=4).save("out")
    assert not (study_directory / "out/tables/criteria.csv").exists()
    assert (study_directory / "out/letter.txt").exists()
    assert (study_directory / "out/tables/auc.csv").exists()


def test_saving_never_replaces_an_input_or_another_kind_of_report(study_directory):
    shutil.copy("scores.csv", "out/sample_rows.csv")
    command = (
        "validate",
        "out/sample_rows.csv",
        *VALIDATE_COMMAND[2:],
        "--patient-rows",
        "-o",
        "out",
    )
    assert "is an input" in run_cli(*command).output
    replace_text(study_directory / "out/manifest.json", '"validate"', '"develop"')
    assert "gxstats develop" in run_cli(*VALIDATE_COMMAND, "-o", "out").output
