"""The same data in each of Python's containers and types give the same answer."""

import numpy as np
import pandas as pd
import pytest

import gxstats as gx

TRUTH = [0, 0, 0, 0, 1, 1, 1, 1]
SCORE = [1, 2, 3, 6, 4, 5, 7, 8]
AUC = 14 / 16  # by hand: the control at 6 is above two of the cases


def create_series_factory(dtype):
    return lambda values: pd.Series(values).astype(dtype)


CONTAINERS = [list, tuple, np.array, pd.Series, pd.Index, pd.DataFrame, pd.Categorical, pd.array]
CONTAINERS += map(
    create_series_factory, ["Int64", "Float64", "uint8", "float32", "category", object, "string"]
)


@pytest.mark.parametrize(
    "convert", [*CONTAINERS, create_series_factory(bool), create_series_factory("boolean")]
)
def test_outcomes(convert):
    assert gx.roc(convert(TRUTH), SCORE).auc == AUC


@pytest.mark.parametrize("convert", CONTAINERS)
def test_scores(convert):
    assert gx.roc(TRUTH, convert(SCORE)).auc == AUC


@pytest.mark.parametrize("dtype", ["boolean", "Int64", "Float64", "category", object])
def test_missing_values_of_any_type_are_dropped_with_a_note(dtype):
    truth = pd.Series([*TRUTH, None, 1], dtype=dtype)
    result = gx.roc(truth, pd.Series([*SCORE, 9, None], dtype="Float64"))
    assert result.auc == AUC
    assert [note.code for note in result.notes].count("samples_left_out") == 2


def test_unused_and_ordered_categories():
    truth = pd.Categorical(["no", "no", "yes", "yes"], categories=["maybe", "yes", "no"])
    grade = pd.Categorical(["low", "mid", "mid", "high"], ["low", "mid", "high"], ordered=True)
    assert gx.roc(truth, grade, positive="yes").auc == 3.5 / 4


def test_two_of_several_classes_or_one_against_the_rest():
    truth, score = pd.Categorical(list("aabbcc")), [3, 4, 1, 2, 5, 3.5]
    assert gx.roc(truth, score, positive="a", negative="b").auc == 1
    assert gx.roc(truth, score, positive="a", negative="rest").auc == 5 / 8
    with pytest.raises(gx.InputError, match="negative="):
        gx.roc(truth, score, positive="a")


@pytest.mark.parametrize(
    "convert",
    [pd.DataFrame.to_numpy, lambda x: x.to_numpy().tolist(), lambda x: x.astype("Float64")],
)
def test_matrices(convert):
    study = gx.datasets.simulate(10, 10, n_genes=12, n_informative=3)
    truth = (study.samples["class"] == "case").astype("boolean")

    def compute_scores(matrix):
        return gx.method("t+nmc", n_genes=3).fit(matrix, truth).decision_function(matrix)

    np.testing.assert_allclose(
        compute_scores(convert(study.expression)), compute_scores(study.expression)
    )
