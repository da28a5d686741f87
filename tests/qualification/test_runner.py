import json

import pytest
from click.testing import CliRunner

import gxstats as gx
from gxstats.cli.main import main
from gxstats.qualification import runner
from gxstats.qualification.cases import REFERENCE_DIRECTORY, Comparison
from gxstats.qualification.report import TOPICS


def run_qualify(directory):
    outcome = CliRunner().invoke(main, ["qualify", "-o", str(directory)], catch_exceptions=False)
    return outcome, (directory / "report.html").read_text(encoding="utf-8")


@pytest.fixture
def survival_cases_only(tmp_path, monkeypatch):
    path = tmp_path / "reference" / "survival.json"
    path.parent.mkdir()
    content = json.loads((REFERENCE_DIRECTORY / path.name).read_text())
    content["cases"] = [case for case in content["cases"] if case["kind"] in ("log_rank", "cox")]
    path.write_text(json.dumps(content))
    monkeypatch.setattr(runner, "REFERENCE_DIRECTORY", path.parent)
    return path


def test_this_installation_qualifies(tmp_path):
    outcome, page = run_qualify(tmp_path)
    assert outcome.exit_code == 0, outcome.output
    assert len(page.encode()) < 1_500_000
    assert "FAIL" not in page
    for text in ("R survival", "Tolerance", "numpy", gx.__version__, *TOPICS.values()):
        assert text in page
    tables = json.loads((tmp_path / "results.json").read_text())["tables"]
    assert {row["topic"] for row in tables["topics"]} == {
        p.stem for p in REFERENCE_DIRECTORY.glob("*.json")
    }
    assert sum(row["values"] for row in tables["topics"]) == len(tables["values"]) > 4000


def test_a_value_off_in_the_seventh_digit_fails(tmp_path, survival_cases_only):
    content = json.loads(survival_cases_only.read_text())
    content["cases"][0]["expected"]["p_value"] *= 1 + 1e-6
    survival_cases_only.write_text(json.dumps(content))
    outcome, page = run_qualify(tmp_path / "out")
    assert outcome.exit_code == 1
    assert f"failed: survival/{content['cases'][0]['id']}" in outcome.output
    assert f"1 of {len(content['cases'])} reference cases failed" in page
    assert "Values that failed" in page


@pytest.mark.usefixtures("survival_cases_only")
def test_a_computation_that_raises_fails_and_the_rest_still_run(tmp_path, monkeypatch):
    def raise_import_error(*_, **__):
        raise ImportError("no <b>library</b>")

    monkeypatch.setattr(gx, "cox", raise_import_error, raising=False)
    result = gx.qualify()
    assert not result
    assert {case.split("/")[1] for case in result.failed} == {"cox"}
    assert result.values().query("kind == 'log_rank'")["passed"].all()
    assert "ImportError: no &lt;b&gt;library" in result.report(tmp_path / "q.html").read_text(
        "utf-8"
    )


def test_no_cases_is_no_pass(tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "REFERENCE_DIRECTORY", tmp_path)
    with pytest.raises(FileNotFoundError, match="no reference cases"):
        gx.qualify()


@pytest.mark.usefixtures("survival_cases_only")
def test_the_report_can_be_verified(tmp_path):
    run_qualify(tmp_path / "out")
    assert gx.verify(tmp_path / "out").problems == ()


@pytest.mark.parametrize(
    ("expected", "obtained"),
    [(1.0, "nan"), ("nan", 1.0), ("inf", 1e300), ("inf", "-inf"), (1.0, 1.2), (1.0, "inf")],
)
def test_undefined_and_infinite_values_pass_only_as_themselves(expected, obtained):
    assert not Comparison("x", float(expected), float(obtained), 0.1).passed
    assert Comparison("x", float(expected), float(expected), 0.1).passed
