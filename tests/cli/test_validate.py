import os
import subprocess
import sys

import pytest

import gxstats as gx
from tests.study.studies import read_all_files, read_results, run_cli, simulate_patients

DATA = simulate_patients()
USUAL = {"--outcome": "class", "--positive": "case", "--score": "marker", "-o": "out"}


def format_options(options):
    return [word for pair in options.items() if pair[1] is not None for word in pair]


def read_estimates(directory, term):
    rows = read_results(directory)["tables"]["performance"]
    return [row["estimate"] for row in rows if row["term"] == term]


@pytest.fixture
def directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    DATA.to_csv("scores.csv")
    return tmp_path


def test_help_imports_nothing_heavy():
    code = (
        "import sys; from gxstats.cli.main import main\n"
        "for command in main.commands: main([command, '--help'], standalone_mode=False)\n"
        "sys.exit(any(name in sys.modules for name in ('numpy', 'pandas', 'pydantic', 'jinja2')))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0


def test_the_command_gives_the_functions_numbers(directory):
    options = ("--score", "old", "--threshold", "marker=1", "--threshold", "old=-0.5")
    options += ("--direction", "old=lower", "--where", "sex=Female", "--where", "arm!=drug")
    assert run_cli("validate", "scores.csv", *format_options(USUAL), *options).exit_code == 0
    chosen = DATA.query("sex == 'female' and arm != 'drug'")
    cases = chosen[chosen["class"] == "case"]
    expected = [(cases.marker >= 1).mean(), (cases.old <= -0.5).mean()]
    assert read_estimates(directory / "out", "sensitivity") == expected
    flow = [row["n"] for row in read_results(directory / "out")["tables"]["flow"]]
    assert flow[:3] == [120, 120 - len(chosen), len(chosen)]
    assert gx.verify("out").passed


def test_where_takes_numbers_and_several_values(directory):
    ages = sorted(DATA.age.unique())[:20]
    options = [word for age in ages for word in ("--where", f"age={age}.0")]
    assert run_cli("validate", "scores.csv", *format_options(USUAL), *options).exit_code == 0
    assert read_results(directory / "out")["tables"]["flow"][2]["n"] == DATA.age.isin(ages).sum()


def test_four_counts_under_a_failed_plan_exit_with_0_and_verify(directory):
    run_cli("plan", "--sensitivity", 0.95)
    result = run_cli(
        "validate", "--tp", 45, "--fn", 5, "--fp", 0, "--tn", 9, "--plan", "plan.toml", "-o", "out"
    )
    assert (result.exit_code, read_results(directory / "out")["verdict"]) == (0, "not met")
    assert run_cli("verify", "out").exit_code == 0


@pytest.mark.parametrize(
    ("table", "change", "cause"),
    [
        ("absent.csv", {}, "absent.csv"),
        ("scores.csv", {"--score": "markr"}, "Did you mean 'marker'"),
        ("scores.csv", {"--outcome": "klass"}, "Did you mean 'class'"),
        ("scores.csv", {"--outcome": None}, "--outcome"),
        ("scores.csv", {"--positive": "sick"}, "'sick' does not occur"),
        ("scores.csv", {"--positive": None}, "--positive"),
        ("scores.csv", {"--where": "class=case"}, "Two classes are needed"),
        ("scores.csv", {"--where": "sex=other"}, "'female'"),
        ("scores.csv", {"--where": "sex"}, "COLUMN=VALUE"),
        ("scores.csv", {"--threshold": "high"}, "--threshold"),
        ("scores.csv", {"--threshold": "nan"}, "must be a number"),
        ("scores.csv", {"--id": "name"}, "'name'"),
        ("scores.csv", {"-o": "scores.csv/out"}, "is a file"),
    ],
)
def test_a_mistake_gives_its_cause_and_code_2_and_keeps_earlier_output(
    directory, table, change, cause
):
    (directory / "out").mkdir()
    (directory / "out/report.html").write_text("earlier")
    before = read_all_files(directory)
    result = run_cli("validate", table, *format_options(USUAL | change), "--overwrite")
    assert (result.exit_code, cause in result.stderr) == (2, True), result.output
    assert len(result.stderr.splitlines()) <= 4
    assert read_all_files(directory) == before


def test_text_survives_an_ascii_locale_with_no_display(directory):
    labels = {"case": "ER<1% & PR−", "control": "TGF-β"}
    DATA.assign(group=DATA["class"].map(labels), y=DATA["class"] == "case").to_csv("scores.csv")
    plan = '[test]\npositive = "ER<1% & PR−"\nthreshold = 1\n[acceptance]\nsensitivity = 0.5\n'
    (directory / "plan.toml").write_text(plan, "utf-8")
    plain = {
        "LC_ALL": "C",
        "PYTHONUTF8": "0",
        "PYTHONCOERCECLOCALE": "0",
        "PYTHONIOENCODING": "ascii",
    }
    environment = {
        k: v for k, v in os.environ.items() if k not in ("DISPLAY", "MPLBACKEND")
    } | plain
    options = format_options(
        USUAL | {"--outcome": "group", "--positive": None, "--plan": "plan.toml"}
    )
    code = (
        "import sys; from gxstats.cli.main import main; main(standalone_mode=False)\n"
        "slow = {'statsmodels', 'sklearn', 'scipy.stats', 'matplotlib.pyplot'} & set(sys.modules)\n"
        "assert not slow, slow"
    )
    command = [sys.executable, "-c", code, "validate", "scores.csv", *options]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    page = (directory / "out/report.html").read_text("utf-8")
    assert "ER&lt;1% &amp; PR−" in page
    assert "TGF-β" in page


@pytest.mark.shared
def test_s100b_has_its_published_auc_a_joint_region_and_a_threshold_for_each_prior(
    shared, directory
):
    options = {"--positive": "poor", "--score": "s100b", "--prior": 0.1}
    run_cli(
        "validate",
        shared / "data/asah/scores.csv",
        *format_options(USUAL | options),
        "--prior",
        0.5,
    )
    assert read_estimates(directory / "out", "auc") == pytest.approx([0.7314], abs=5e-5)
    tables = read_results(directory / "out")["tables"]
    assert [row["term"] for row in tables["joint_region"][:2]] == ["tpf", "fpf"]
    cuts = {
        r["prior"]: r["estimate"] for r in tables["bayes_thresholds"] if r["term"] == "threshold"
    }
    assert cuts[0.5] == pytest.approx(0.205)  # pROC 1.18.0: coords(roc, "best")
    assert cuts[0.1] > cuts[0.5]
