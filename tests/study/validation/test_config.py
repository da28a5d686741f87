import dataclasses
import inspect
import sys

import numpy as np
import pandas as pd
import pytest

import gxstats as gx
from gxstats.core import alignment
from gxstats.study.validation.config import ValidationConfig, ValidationInputs
from tests.study.studies import get_note_codes, simulate_patients


@pytest.fixture
def alignment_calls(monkeypatch):
    """The inputs of each call of `align_samples`, from whichever module imported it."""
    calls, original = [], alignment.align_samples

    def record_call(inputs, **options):
        calls.append(list(inputs))
        return original(inputs, **options)

    gx.validate(tp=1, fn=1, fp=1, tn=1)  # resolves the lazy imports
    for name, module in list(sys.modules.items()):
        if name.startswith("gxstats.") and "align_samples" in vars(module):
            monkeypatch.setattr(module, "align_samples", record_call)
    return calls


def test_the_configuration_has_the_arguments_and_defaults_of_validate():
    parameters = inspect.signature(gx.validate).parameters.values()
    fields = (*dataclasses.fields(ValidationInputs), *dataclasses.fields(ValidationConfig))
    assert {f.name: f.default for f in fields} == {p.name: p.default for p in parameters}


def test_a_validation_with_every_analysis_aligns_its_input_once(alignment_calls):
    table = simulate_patients()
    table.loc[table.index[0], "old"] = np.nan
    result = gx.validate(
        "class",
        ["risk", "old"],
        data=table,
        positive="case",
        threshold={"risk": [0.5, 0.2]},
        plan={"acceptance": {"sensitivity": 0.5, "auc": 0.6}},
        prior=0.2,
        probability=True,
        curve_details=True,
        by=table.sex.iloc[:0:-1],
        adjust="age",
        time="time",
        event="event",
        treatment="arm",
        treated="drug",
        repeat="marker",
    )
    result.document()
    expected = """calibration decision_curve added_value survival concordance treatment_interaction
        reproducibility subgroups curve_markers curve_closest_corner"""
    assert set(expected.split()) <= result.analyses.keys()
    first, second = result.findings
    assert all([first.bayes, first.risk_groups, second.exploratory, result.comparisons["old"]])
    assert len(alignment_calls) == 1


def test_a_validation_of_a_model_aligns_its_input_once(alignment_calls):
    training = gx.datasets.simulate(10, 10, n_genes=50, effect=2)
    groups = pd.Series(np.arange(20) // 2, training.samples.index, name="patient")
    method = gx.method("t+nmc", n_genes=5, positive="case")
    model = method.fit(training.expression, training.samples["class"], groups=groups).lock()
    cohort = training.draw(20, 20, seed=5)
    table = cohort.samples.assign(patient=np.arange(9, 49))
    alignment_calls.clear()
    result = gx.validate(
        "class", data=table, model=model, expression=cohort.expression[-2::-1], patient="patient"
    )
    assert {"shared_samples", "absent_as_no_calls"} <= set(get_note_codes(result))
    assert len(alignment_calls) == 1
