import json
from pathlib import Path

import pytest

import gxstats as gx
from tests.study.studies import (
    A,
    B,
    Y,
    read_all_files,
    read_results,
    replace_text,
    run_cli,
    update_manifest_hashes,
)


def modify_results(directory, change):
    """Apply ``change`` to the results, and update the manifest."""
    results = read_results(directory)
    change(results)
    (directory / "results.json").write_text(json.dumps(results))
    update_manifest_hashes(directory)


def test_an_intact_dossier_verifies_from_anywhere_and_is_not_written_to(
    study_directory, monkeypatch
):
    before = read_all_files(study_directory)
    monkeypatch.chdir(study_directory.parent)
    result = gx.verify(study_directory / "out")
    assert result.passed
    assert result["values_compared"].estimate > 300
    assert read_all_files(study_directory) == before


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("scores.csv", "P0001,control", "P0001,case"),
        ("plan.toml", "# A validation plan", "# An edited plan"),
        ("out/results.json", '"verdict": "met"', '"verdict": "not met"'),
        ("out/report.html", "Acceptance criteria met", "All is well"),
        ("out/tables/performance.csv", "sensitivity,0.", "sensitivity,1."),
    ],
)
def test_any_edited_file_fails_verification(study_directory, name, old, new):
    replace_text(study_directory / name, old, new)
    result = run_cli("verify", "out")
    assert result.exit_code == 1
    assert f"{Path(name).name} has changed" in gx.verify("out").problems[0]


def test_a_number_edited_together_with_its_hash_is_found_by_the_new_run(study_directory):
    modify_results(
        study_directory / "out",
        lambda results: results["tables"]["performance"][0].update(conf_low=0.99),
    )
    [problem] = gx.verify("out").problems
    assert problem.startswith("tables.performance[1 sensitivity].conf_low: recorded 0.99, obtained")


@pytest.mark.parametrize(
    "change",
    [
        {"analysis": "print"},
        {"options": {"outcome": "class ~ np.log(marker)"}},
        {"options": {"outcome": "class", "score": ["np.abs(marker)"]}},
        {"options": {"outcome": "class", "model": "other.json"}},
        {"options": {"outcome": "class", "where": 5}},
        {"options": 5},
    ],
)
def test_a_damaged_record_fails_and_is_not_evaluated(study_directory, change):
    modify_results(study_directory / "out", lambda results: results["provenance"].update(change))
    [problem] = gx.verify("out").problems
    assert "could not be run again" in problem


def test_inputs_that_have_moved_may_keep_their_subdirectories(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "old/data").mkdir(parents=True)
    (tmp_path / "old/data/scores.csv").write_text("y,s\n0,1\n0,3\n1,2\n1,4\n")
    run_cli("validate", "old/data/scores.csv", "--outcome", "y", "--score", "s", "-o", "out")
    (tmp_path / "old").rename("new")
    assert not gx.verify("out").passed
    assert gx.verify("out", inputs="new").passed


def test_inputs_that_have_moved_are_found_in_the_given_directory_or_reported(
    study_directory, original_directory
):
    (study_directory / "data").mkdir()
    for name in ("scores.csv", "plan.toml"):
        (study_directory / name).replace(study_directory / "data" / name)
    assert run_cli("verify", "out", "--inputs", "data").exit_code == 0
    (study_directory / "data/plan.toml").unlink()
    assert "plan.toml is missing" in gx.verify("out", inputs="data").problems[0]
    assert run_cli("verify", "data").exit_code == 2


def test_a_dossier_of_values_in_memory_passes_only_against_a_new_run(tmp_path):
    gx.validate(Y, A, threshold=4).save(tmp_path)
    assert "against=" in gx.verify(tmp_path).problems[0]
    assert gx.verify(tmp_path, against=gx.validate(Y, A, threshold=4))
    assert not gx.verify(tmp_path, against=gx.validate(Y, B, threshold=4))
    same_ranks = [*A[:-1], 9]
    [problem] = gx.verify(tmp_path, against=gx.validate(Y, same_ranks, threshold=4)).problems
    assert problem.startswith("provenance.inputs.samples")
