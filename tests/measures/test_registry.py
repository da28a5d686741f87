import math

import numpy as np
import pytest

import gxstats as gx
from gxstats.core.labels import Classes
from gxstats.core.outcomes import BinaryOutcome
from gxstats.core.predictions import FoldPredictions, OutOfFoldPredictions
from gxstats.core.sample_metadata import SampleMetadata
from gxstats.core.split_plan import Split
from gxstats.core.types import NO_CALL
from gxstats.measures import registry
from gxstats.measures.calls import CallMeasure
from gxstats.measures.tasks import get_task

OUTCOME = BinaryOutcome(np.arange(10) < 4, Classes(1, 0))


def summarize_calls(scores, calls):
    rows = np.arange(10)
    fold = FoldPredictions(np.array(scores, dtype=float), np.array(calls), None, "given")
    predictions = OutOfFoldPredictions.from_folds([Split("all", rows, rows)], [fold])
    return get_task(OUTCOME).aggregate_predictions(predictions, SampleMetadata(OUTCOME))


def test_values_equal_a_hand_calculation():
    # tp 2, fn 1 and one no-call; fp 1, tn 5. The cases outrank 6 + 6 + 5 + 4.5 controls.
    summary = summarize_calls([9, 8, 6, 4, 7, 4, 3, 2, 1, 0], [1, 1, NO_CALL, 0, 1, 0, 0, 0, 0, 0])
    expected = {
        "auc": 21.5 / 24,
        "balanced_error": (2 / 4 + 1 / 6) / 2,
        "error": 3 / 10,
        "sensitivity": 2 / 4,
        "specificity": 5 / 6,
        "ppv": 2 / 3,
        "npv": 5 / 6,
        "mcc": (2 * 5 - 1 * 1) / math.sqrt(3 * 3 * 6 * 6),
        "call_rate": 9 / 10,
        "balanced_error_of_calls": (1 / 3 + 1 / 6) / 2,
    }
    values = {name: registry.MEASURES[name].compute_value(summary) for name in expected}
    assert values == pytest.approx(expected)


@pytest.mark.parametrize("measure", get_task(OUTCOME).measures, ids=lambda measure: measure.name)
def test_perfect_predictions_reach_the_declared_best_bound(measure):
    calls = 1 * OUTCOME.is_positive
    value = measure.compute_value(summarize_calls(calls, calls))
    assert value == measure.bounds[not measure.minimize]
    assert measure.to_loss(value) == 0


def test_a_registered_measure_is_resampled_and_forecast_with_no_other_change(monkeypatch):
    false_positive_fraction = CallMeasure(
        name="fpf",
        formula=lambda c: c.fp / c.negatives,
        denominator=lambda c: c.negatives,
        minimize=True,
    )
    for measures in (registry.MEASURES, registry.MEASURES_BY_KIND["binary"]):
        monkeypatch.setitem(measures, "fpf", false_positive_fraction)
    data = gx.datasets.simulate(20, 20, n_genes=50, effect=1)
    arguments = (
        gx.method("t+nmc", n_genes=5, positive="case"),
        data.expression,
        data.samples["class"],
    )
    result = gx.resample(*arguments, scheme=gx.kfold(4, repeats=1))
    assert result["fpf"].estimate == pytest.approx(1 - result["specificity"].estimate)
    assert result["fpf"].conf_low < result["fpf"].estimate < result["fpf"].conf_high
    assert gx.learning_curve(*arguments, subsamples=10).required_n(fpf=0.9).status == "reached"
