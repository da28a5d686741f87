import numpy as np
import pandas as pd
import pytest

import gxstats as gx
from gxstats.core.alignment import align_samples, align_with_outcome
from gxstats.core.formula import resolve_truth_and_scores
from gxstats.core.splits import assign_stratified_folds


def make_series(ids, values=None):
    return pd.Series(range(len(ids)) if values is None else values, index=list(ids))


def test_common_ids_are_used_and_unmatched_ids_are_counted():
    samples = align_samples({"a": make_series("pqrs"), "b": make_series("trqx")})
    assert samples.ids.tolist() == ["q", "r"]
    assert samples.columns["b"].tolist() == [2, 1]
    assert [(group.reason, group.count) for group in samples.left_out] == [
        ("not found in a", 2),
        ("not found in b", 2),
    ]


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (
            {"a": make_series(["X1.A", "X2.A"]), "b": make_series(["1-A", "2-A"])},
            "'X1.A'.*'1-A'.*punctuation",
        ),
        ({"a": make_series("pq"), "b": pd.Series([1, 2])}, "row numbers only"),
        ({"a": make_series("pqr"), "b": make_series("pqq")}, "more than once: 'q'"),
        ({"a": [1, 2, 3], "b": [1, 2]}, "equally long"),
        ({"a": make_series("pq"), "b": make_series("qp"), "c": [1, 2]}, "c has no sample ids"),
        ({"a": [[1, 2], [3, 4]]}, "one value per sample"),
        ({"a": "class"}, "pass data="),
    ],
)
def test_unmatchable_inputs_raise_with_the_cause(inputs, message):
    with pytest.raises(gx.InputError, match=message):
        align_samples(inputs)


def test_columns_of_one_table_may_share_repeated_row_numbers():
    table = pd.concat([pd.DataFrame({"a": [1, 2], "b": [3, 4]})] * 2)
    assert len(align_samples({"a": table["a"], "b": table["b"]}).ids) == 4


@pytest.mark.parametrize(
    ("negative", "sizes", "name"), [("b", (2, 1), "b"), ("rest", (2, 3), "not a")]
)
def test_two_of_several_classes_or_one_against_the_rest(negative, sizes, name):
    samples = align_with_outcome(
        ["a", "b", "c", None, " A", "c", ""], {}, positive="a", negative=negative
    )
    assert (samples.n_positive, samples.n_negative) == sizes
    assert samples.classes.negative == name


def test_class_with_only_missing_scores_raises():
    with pytest.raises(gx.InputError, match="no sample of 1 is left"):
        align_with_outcome([0, 0, 1], {"score": [1, 2, np.nan]}, positive=None)


def test_a_formula_keeps_missing_rows_and_resolves_quoted_names():
    table = pd.DataFrame({"class": [0, 1, 1], "CA 19": [1, np.nan, 100]}, index=list("xyz"))
    truth, scores = resolve_truth_and_scores("class ~ `CA 19` + log10(`CA 19`)", None, table)
    assert truth.tolist() == [0, 1, 1]
    pd.testing.assert_series_equal(
        list(scores.values())[1], make_series("xyz", [0, np.nan, 2]), check_names=False
    )


@pytest.mark.parametrize("seed", range(20))
def test_every_fold_has_both_classes_and_whole_patients(seed):
    rng = np.random.default_rng(seed)
    patients, is_positive = rng.integers(15, size=40), rng.random(40) < 0.25
    k = min(len(set(patients[is_positive])), len(set(patients[~is_positive])))
    table = pd.DataFrame(
        {"fold": assign_stratified_folds(is_positive, k, rng, patients), "y": is_positive}
    )
    assert table.groupby("fold")["y"].nunique().tolist() == [2] * k
    assert (table.groupby(patients)["fold"].nunique() == 1).all()
