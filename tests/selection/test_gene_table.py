import numpy as np
import pandas as pd
import pytest
from scipy import stats

import gxstats as gx
from tests import oracles


def test_single_precision_input_gives_the_double_precision_statistic():
    X = pd.DataFrame({"g": np.arange(10001, 10007, dtype=np.float32)})
    table = gx.gene_table(X, [0, 0, 0, 1, 1, 1], method="t", preprocess="none")
    assert table["g"].statistic ** 2 == pytest.approx(13.5)


@pytest.mark.parametrize("method", ["t", "welch"])
def test_missing_values_are_left_out_gene_by_gene(method):
    x, y = oracles.simulate_study(0)
    x[np.random.default_rng(0).random(x.shape) < 0.1] = np.nan
    table = gx.gene_table(x, y, method=method).tidy().set_index("term").loc[map(str, range(30))]
    test = stats.ttest_ind(x[y], x[~y], equal_var=method == "t", nan_policy="omit")
    assert table["p_value"].to_numpy() == pytest.approx(test.pvalue)
    assert table["conf_low"].to_numpy() == pytest.approx(test.confidence_interval().low)
    assert table["p_adjusted"].to_numpy() == pytest.approx(
        stats.false_discovery_control(test.pvalue)
    )
    assert table["n"].tolist() == (~np.isnan(x)).sum(axis=0).tolist()


def test_intensities_are_logged_so_that_the_fold_change_is_a_ratio():
    X = pd.DataFrame({"up": [99.0, 199.0, 399.0, 799.0], "flat": [500.5] * 4})
    result = gx.gene_table(X, ["a", "a", "b", "b"], positive="b", method="t")
    assert result["up"].extra["fold_change"] == pytest.approx(4)
    assert result["up"].extra["auc"] == 1
    assert np.isnan(result["flat"].p_value)
    assert [note.code for note in result.notes] == ["undefined_estimate"]
    assert result.plot().get_ylabel() == "−log10 p"


def test_adjusted_statistics_match_limma():
    rng, y = np.random.default_rng(3), np.arange(24) % 2
    grade = np.array(["a", "b", "c"])[np.arange(24) % 3]
    covariates = pd.DataFrame({"age": rng.normal(60 + 5 * y, 8), "grade": grade})
    values = rng.normal(8, rng.uniform(0.3, 2, 30), (24, 30))
    X = pd.DataFrame(values + 0.05 * covariates[["age"]].to_numpy()).add_prefix("G")
    X["G0"] += y
    X.iloc[:3, 1] = np.nan
    X.loc[grade == "c", "G2"] = np.nan
    table = gx.gene_table(X, y, covariates=covariates, preprocess="none").tidy().set_index("term")
    expected = [  # limma 3.54.1: eBayes(lmFit(t(X), model.matrix(~ y + age + grade)))
        [0.035414657341, 0.046753934239, 0.96313026376],
        [-0.395821411176, -0.564719355746, 0.57885531489],
        [-0.062047841907, -0.094793374783, 0.92572974405],
    ]
    actual = table.loc[["G0", "G1", "G2"], ["estimate", "statistic", "p_value"]].to_numpy()
    assert actual == pytest.approx(np.array(expected), rel=1e-7)
    with pytest.raises(gx.InputError, match="cannot adjust"):
        gx.gene_table(X, y, covariates=covariates, method="wilcoxon")
