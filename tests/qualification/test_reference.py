"""Every binding reference case, through the code that ``gxstats qualify`` runs."""

import pytest

from conftest import SHARED
from gxstats.qualification.cases import NOT_IMPLEMENTED, REFERENCE_DIRECTORY, read_cases, run_case
from tests.qualification.package_cases import format_packaged_cases, list_implemented_topics


def read_binding_cases(directory):
    return {
        f"{case.topic}/{case.id}": case
        for path in list_implemented_topics(directory)
        for case in read_cases(path)
        if case.status == "binding" and (case.topic, case.kind) not in NOT_IMPLEMENTED
    }


PACKAGED_CASES = read_binding_cases(REFERENCE_DIRECTORY)
EXTERNAL_CASES = {
    name: case
    for name, case in read_binding_cases(SHARED / "reference").items()
    if name not in PACKAGED_CASES
}


@pytest.mark.parametrize(
    "case",
    [pytest.param(case, id=name) for name, case in PACKAGED_CASES.items()]
    + [pytest.param(c, id=name, marks=pytest.mark.shared) for name, c in EXTERNAL_CASES.items()],
)
def test_binding_case(case):
    comparisons = run_case(case)
    assert comparisons
    assert [c for c in comparisons if not c.passed] == []


@pytest.mark.shared
def test_packaged_cases_are_what_the_script_makes_of_their_source(shared):
    expected = {
        p.name: format_packaged_cases(p) for p in list_implemented_topics(shared / "reference")
    }
    assert {
        p.name: p.read_text(encoding="utf-8") for p in REFERENCE_DIRECTORY.glob("*.json")
    } == expected


def test_no_packaged_case_holds_values_of_real_patients():
    assert len(PACKAGED_CASES) > 400
    for case in PACKAGED_CASES.values():
        for dataset in case.datasets.values():
            assert dataset["origin"].startswith("synthetic")
            assert "file" not in dataset
        if "dataset" not in case.inputs:  # inline inputs are counts and parameters, not outcomes
            assert not {"y", "score", "label"} & set(case.inputs)
