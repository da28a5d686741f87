import dataclasses
from pathlib import Path

import pytest
from scipy import stats

import gxstats as gx


def test_chiaretti_agrees_with_the_r_package():
    study = gx.datasets.chiaretti()
    x, samples = study.expression, study.samples
    assert x.index.equals(samples.index)
    assert samples["class"].value_counts().to_dict() == {"NEG": 42, "BCR/ABL": 37}
    # R 4.2.2, on exprs(ALL) of these samples: mean(), one value, and t.test() of an ABL1 probe
    assert x.to_numpy().mean() == pytest.approx(5.6241455, abs=1e-5)
    assert x.loc["01005", "1636_g_at"] == pytest.approx(10.48154772, abs=5e-4)
    probe, is_positive = x["1636_g_at"], samples["class"] == study.positive
    t = stats.ttest_ind(probe[is_positive], probe[~is_positive], equal_var=False).statistic
    assert t == pytest.approx(9.13038598, abs=2e-3)
    # By hand: remission on 27 June 2000, relapsed, last seen on 28 August 2000
    assert list(samples.loc["01010", ["time", "event"]]) == [62, 1]
    assert samples["time"].isna().equals(samples["event"].isna())


def test_golub_agrees_with_the_r_package():
    study = gx.datasets.golub()
    x = study.expression
    assert (x.shape, study.positive) == ((38, 3051), "AML")
    # R 4.2.2: sum(abs(golub)), golub[829, 38] and golub.gnames[829, ]
    assert x.abs().to_numpy().sum() == pytest.approx(93377.12533)
    assert x.loc["G38", "M27891_at"] == 1.2227
    assert x.attrs["descriptions"]["M27891_at"].startswith("CST3 Cystatin C")


def test_a_data_set_is_frozen_and_each_call_returns_a_new_copy():
    study = gx.datasets.golub()
    with pytest.raises(dataclasses.FrozenInstanceError):
        study.positive = "ALL"
    study.expression.iloc[0, 0] = 99
    assert gx.datasets.golub().expression.iloc[0, 0] != 99
    assert "38 samples x 3,051 genes" in repr(study)


def test_the_data_are_under_four_megabytes():
    data_directory = Path(gx.datasets.__file__).parent / "data"
    assert 0 < sum(file.stat().st_size for file in data_directory.iterdir()) < 4e6
