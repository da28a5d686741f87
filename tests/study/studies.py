"""Small studies for the tests of validation, its reports and its commands."""

import hashlib
import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import gxstats as gx
from gxstats.cli.main import main

Y = [0, 0, 0, 0, 1, 1, 1, 1]
A = [1, 2, 3, 6, 4, 5, 7, 8]
B = [1, 5, 2, 7, 3, 4, 8, 6]


def simulate_patients(n=120, seed=1):
    rng = np.random.default_rng(seed)
    is_case = np.arange(n) % 3 == 0
    marker = (rng.normal(size=n) + 2 * is_case).round(3)
    columns = {
        "class": np.where(is_case, "case", "control"),
        "marker": marker,
        "old": (marker + rng.normal(size=n)).round(3),
        "risk": 1 / (1 + np.exp(2.7 - 2 * marker)),
        "sex": rng.choice(["female", "male"], n),
        "age": rng.integers(30, 80, n),
        "arm": rng.choice(["drug", "placebo"], n),
        "time": rng.exponential(5 / np.exp(marker / 2)).round(2) + 0.01,
        "event": (rng.random(n) < 0.7).astype(int),
    }
    return pd.DataFrame(columns, index=pd.Index([f"P{i:04}" for i in range(n)], name="sample"))


def expand_counts(tp, fn, fp, tn):
    """Classes and 0/1 calls with these counts."""
    sizes = [tp, fn, fp, tn]
    return np.repeat([1, 1, 0, 0], sizes), np.repeat([1.0, 0, 1, 0], sizes)


def get_note_codes(result):
    return [note.code for note in result.notes]


def run_cli(*arguments):
    return CliRunner().invoke(main, [str(word) for word in arguments], catch_exceptions=False)


def read_results(directory):
    def reject_constant(constant):
        raise AssertionError(f"{constant} is not strict JSON")

    return json.loads(
        (directory / "results.json").read_text("utf-8"), parse_constant=reject_constant
    )


def update_manifest_hashes(directory):
    """Update a dossier's manifest with the hashes of its edited files."""
    manifest = json.loads((directory / "manifest.json").read_text())
    for name in manifest["outputs"]:
        manifest["outputs"][name] = hashlib.sha256((directory / name).read_bytes()).hexdigest()
    (directory / "manifest.json").write_text(json.dumps(manifest))


def read_all_files(directory):
    return {path: path.read_bytes() for path in sorted(directory.rglob("*")) if path.is_file()}


def replace_text(path, old, new):
    text = path.read_text("utf-8")
    assert old in text
    path.write_text(text.replace(old, new, 1), "utf-8")


VALIDATE_COMMAND = ("validate", "scores.csv", "--outcome", "class", "--score", "marker")
VALIDATE_COMMAND += ("--plan", "plan.toml")


def write_validation_study(directory):
    """Write scores.csv, plan.toml, and the dossier ``out`` of ``VALIDATE_COMMAND``."""
    simulate_patients().to_csv(directory / "scores.csv")
    plan = {"score": "marker", "threshold": 1.0, "positive": "case", "sensitivity": 0.5}
    gx.write_plan(directory / "plan.toml", priors=[0.2], **plan)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(directory)
        assert run_cli(*VALIDATE_COMMAND, "-o", "out").exit_code == 0
