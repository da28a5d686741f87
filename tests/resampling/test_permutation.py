import numpy as np
import pytest
from matplotlib.figure import Figure

import gxstats as gx
from gxstats.core.labels import Classes
from gxstats.core.outcomes import BinaryOutcome
from gxstats.core.sample_metadata import SampleMetadata
from gxstats.resampling.permutation import Shuffler

FAST_OPTIONS = {"scheme": gx.kfold(2, repeats=1)}
FIXED_METHOD = gx.method("t+nmc", n_genes=3, preprocess="none")


def test_p_value_is_never_zero(simulate_study):
    result = gx.permutation_test(
        FIXED_METHOD, *simulate_study(effect=3), n_permutations=999, **FAST_OPTIONS
    )
    assert result.p_value == 0.001
    assert result.null.mean() == pytest.approx(0.5, abs=0.02)
    assert result.plot(Figure().subplots()).get_xlabel() == "AUC"


@pytest.mark.parametrize("measure", ["auc", "balanced_error"])
def test_observed_value_is_that_of_resample_and_ties_count_against_it(
    simulate_study, column_classifier, measure
):
    X, y = simulate_study()
    result = gx.permutation_test(
        FIXED_METHOD, X, y, n_permutations=9, measure=measure, **FAST_OPTIONS
    )
    assert (
        result[measure].estimate
        == gx.resample(FIXED_METHOD, X, y, **FAST_OPTIONS)[measure].estimate
    )
    assert result.p_value == 0.1
    constant = gx.permutation_test(
        column_classifier(), 0 * X, y, n_permutations=9, measure=measure, **FAST_OPTIONS
    )
    assert constant.p_value == 1


def test_p_values_on_noise_are_not_small(simulate_study):
    p = [
        gx.permutation_test(
            FIXED_METHOD, *simulate_study(8, 8, effect=0, seed=s), n_permutations=9, **FAST_OPTIONS
        ).p_value
        for s in range(50)
    ]
    assert np.mean(p) == pytest.approx(0.55, abs=0.12)


def test_site_effect_is_not_significant_when_permuting_within_sites(column_classifier):
    site = np.arange(60) < 30
    y = site ^ (np.arange(60) % 10 == 0)
    X = ((site - 0.5) * np.arange(1, 61))[:, None]
    options = {"n_permutations": 19, "measure": "error", **FAST_OPTIONS}
    assert gx.permutation_test(column_classifier(), X, y, **options).p_value == 0.05
    assert gx.permutation_test(column_classifier(), X, y, site=site, **options).p_value == 1
    with pytest.raises(gx.InputError, match="cannot tell the outcome from the sites"):
        gx.permutation_test(column_classifier(), X, site, site=site, **options)


def test_shuffles_move_whole_patients_and_stay_within_mixed_ones():
    patient, site = np.arange(24) // 2, np.arange(24) // 12
    y = patient % 2 == 0
    y[[1, 3]] = ~y[[1, 3]]
    shuffler = Shuffler.from_metadata(
        SampleMetadata(BinaryOutcome(y, Classes(True, False)), patient, site, ("a", "b"))
    )
    rng = np.random.default_rng(0)
    draws = np.array([y[shuffler.shuffle(rng)] for _ in range(400)])
    assert (draws[:, 4::2] == draws[:, 5::2]).all()
    assert (draws[:, [0, 2]] != draws[:, [1, 3]]).all()
    assert (draws[:, :12].sum(axis=1) == y[:12].sum()).all()
    assert draws.mean(axis=0) == pytest.approx(0.5, abs=0.1)


def test_undefined_measure_is_refused(simulate_study):
    with pytest.raises(gx.InputError, match="AUC is undefined"):
        gx.permutation_test(FIXED_METHOD, *simulate_study(5, 5), scheme=gx.leave_one_out())
