import json

import pytest
from click.testing import CliRunner

import gxstats as gx
from gxstats.cli.main import main

GOALS = "--sensitivity 0.9 --min-sensitivity 0.75 --specificity 0.95 --min-specificity 0.8"


def run_size(command, *paths):
    arguments = ["size", *command.split(), *map(str, paths)]
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def read_estimates(directory):
    table = json.loads((directory / "results.json").read_text())["tables"]["performance"]
    return {row["term"]: row["estimate"] for row in table}


@pytest.fixture(scope="module")
def pilot(tmp_path_factory):
    directory = tmp_path_factory.mktemp("pilot")
    data = gx.datasets.simulate(25, 25, n_genes=100, n_informative=5, effect=1.5)
    data.expression.T.to_csv(directory / "genes.csv")
    best = data.best_score(data.expression)
    samples = data.samples.assign(old=-data.expression[data.informative[0]], new=best)
    samples.to_csv(directory / "samples.csv")
    return data.expression, samples, (directory / "genes.csv", directory / "samples.csv")


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("training --effect 1.6 --n-genes 22000 --tolerance 0.1", "21 cases and 21 controls"),
        ("validation --sensitivity 0.9 --min-sensitivity 0.75 --n-cases 58", "78% power"),
        (f"joint {GOALS} --power 0.9 --alpha 0.1", "64 cases and 46 controls"),
        ("precision --sensitivity 0.9 --prevalence 0.2 --half-width 0.05", "692 patients"),
        ("auc-precision --auc 0.75 --prevalence 0.3 --half-width 0.05", "495 patients"),
        ("auc --auc 0.73 --n-cases 41 --n-controls 72 --method obuchowski", "99% power"),
        ("two-aucs --auc 0.85 --reference-auc 0.75 --correlation 0.5 --power 0.8", "107 cases"),
        ("riley --prevalence 0.2 --c-statistic 0.7 --normal -1.55,0.8", "4,995 patients"),
    ],
)
def test_each_calculation_prints_its_sentence(command, expected):
    result = run_size(command)
    assert result.exit_code == 0
    assert expected in " ".join(result.output.split())


def test_report_holds_the_sentence_and_can_be_verified(tmp_path):
    assert run_size(f"validation {GOALS} --prevalence 0.3 --power 0.9 -o", tmp_path).exit_code == 0
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert f"A cohort of {read_estimates(tmp_path)['n']:.0f} patients" in page
    command = json.loads((tmp_path / "results.json").read_text())["provenance"]["command"]
    assert command.startswith(f"gxstats size validation {GOALS}")
    assert gx.verify(tmp_path).problems == ()


def test_training_size_from_pilot_files(pilot, tmp_path):
    X, samples, files = pilot
    run_size("training --outcome class --positive case --tolerance 0.05 -o", tmp_path, *files)
    assert (
        read_estimates(tmp_path)["n"]
        == gx.size_training(X, samples["class"], positive="case", tolerance=0.05).n
    )


def test_two_aucs_from_a_pilot_table_with_a_reversed_score(pilot):
    _, samples, files = pilot
    command = "two-aucs --outcome class --positive case --score old --score new --power 0.9"
    result = run_size(f"{command} --direction lower --direction higher", files[1])
    curves = [
        gx.roc(samples["class"], s, positive="case") for s in (-samples["old"], samples["new"])
    ]
    assert gx.size_two_aucs(pilot=curves, power=0.9).sentence in " ".join(result.output.split())


def test_learning_curve_from_files(pilot, tmp_path):
    X, samples, files = pilot
    command = (
        "learning-curve --outcome class --positive case --method t+nmc --subsamples 10 --sizes 4"
    )
    run_size(f"{command} --target 0.9 -o", tmp_path, *files)
    curve = gx.learning_curve("t+nmc", X, samples["class"], positive="case", subsamples=10, sizes=4)
    assert read_estimates(tmp_path)["n"] == curve.required_n(auc=0.9).n
    assert (tmp_path / "tables" / "learning_curve.csv").exists()
    assert gx.verify(tmp_path).problems == ()


def test_learning_curve_for_time_to_event(pilot, tmp_path):
    X, samples, (genes, _) = pilot
    samples = samples.assign(years=samples["new"].rank(ascending=False) // 5 + 1)
    samples = samples.assign(status=["dead", "alive"] * 25)
    samples[::-1].to_csv(tmp_path / "samples.csv")
    files, output_directory = (genes, tmp_path / "samples.csv"), tmp_path / "size"
    command = "learning-curve --time years --method ccp --subsamples 10 --sizes 4 --horizon 5"
    assert "--event COL" in run_size(command, *files).output
    run_size(f"{command} --event status --event-value dead -o", output_directory, *files)
    outcome = gx.SurvivalOutcome(samples["years"], samples["status"], event_value="dead")
    curve = gx.learning_curve("ccp", X, outcome, subsamples=10, sizes=4, horizon=5)
    assert read_estimates(output_directory)["plateau"] == pytest.approx(curve["plateau"].estimate)
    assert gx.verify(output_directory).problems == ()


def test_learning_curves_of_several_methods_with_options(pilot, tmp_path):
    X, samples, files = pilot
    command = (
        "learning-curve --outcome class --positive case --subsamples 10 --sizes 4 --target 0.9"
    )
    run_size(f"{command} --method t+nmc:n_genes=2 --method ccp -o", tmp_path, *files)
    table = json.loads((tmp_path / "results.json").read_text())["tables"]["performance"]
    for row, method in zip(table, [gx.method("t+nmc", n_genes=2), "ccp"], strict=True):
        single_curve = gx.learning_curve(
            method, X, samples["class"] == "case", subsamples=10, sizes=4
        )
        assert float(row["estimate"]) == single_curve.required_n(auc=0.9).n
    assert gx.verify(tmp_path).problems == ()


@pytest.mark.parametrize("linked", [False, True])
def test_repeated_patients_get_a_note_unless_they_are_linked(pilot, tmp_path, linked):
    _, samples, (genes, _) = pilot
    samples.assign(patient=[i // 2 for i in range(50)]).to_csv(tmp_path / "samples.csv")
    command = "learning-curve --outcome class --positive case --subsamples 10 --sizes 4"
    result = run_size(command + " --no-patient" * (not linked), genes, tmp_path / "samples.csv")
    assert ("'patient' repeats" in result.output) != linked
    assert ("50 samples from 25 patients" in result.output) == linked


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("auc --auc 0.7", "Leave out exactly one"),
        ("auc --auc 0.7 --power 0.8 --pdf", "need -o"),
        ("training --effect 1 --n-genes 100 --tolerance 0.1 --outcome class", "pilot's files"),
        ("riley --prevalence 0.2 --c-statistic 0.7 --beta 1,x", "not a valid float"),
        ("riley --prevalence 0.2 --c-statistic 0.7 --beta 1", "is a pair"),
    ],
)
def test_invalid_input_exits_with_code_2(command, message):
    result = run_size(command)
    assert result.exit_code == 2
    assert message in result.output


def test_another_commands_report_is_not_overwritten(tmp_path):
    gx.validate(tp=45, fn=5, fp=10, tn=90).save(tmp_path)
    before = (tmp_path / "report.html").read_bytes()
    assert run_size("auc --auc 0.7 --power 0.8 -o", tmp_path).exit_code == 2
    assert (tmp_path / "report.html").read_bytes() == before
