import math

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import optimize
from sklearn.linear_model import RidgeClassifier

import gxstats as gx
from gxstats.core.labels import Classes
from gxstats.core.outcomes import BinaryOutcome
from gxstats.core.sample_metadata import SampleMetadata
from gxstats.design.power_law import fit_power_law
from gxstats.design.subsamples import draw_subsamples
from gxstats.measures.tasks import BinaryTask

MEASURES = [measure.name for measure in BinaryTask().measures]
SIZES = np.array([10.0, 20, 30, 45, 60, 80])
FAST_OPTIONS = {"sizes": 4, "subsamples": 10}


def simulate_study(n, seed=0, **population):
    data = gx.datasets.simulate(n // 2, n // 2, seed=seed, **({"n_genes": 100} | population))
    return data.expression, data.samples["class"] == "case"


@pytest.fixture(scope="module")
def rising_curve():
    return gx.learning_curve("t+nmc", *simulate_study(80, n_informative=25, effect=0.45))


def test_power_law_recovers_an_exact_curve():
    law = fit_power_law(SIZES, (0.1 + 1.5 * SIZES**-0.6)[None], SIZES)
    assert law(np.array([240.0]))[0] == pytest.approx(0.1 + 1.5 * 240**-0.6, abs=0.002)


def test_power_law_fits_as_well_as_bounded_least_squares():
    rng = np.random.default_rng(0)
    shapes = [0.1 + 1.5 * SIZES**-0.6, 0.45 - 0.004 * SIZES, 0.2 + 0.001 * SIZES]
    losses = np.repeat(shapes, 3, axis=0) + rng.normal(0, 0.01, (9, 6))
    law = fit_power_law(SIZES, losses, SIZES)
    assert min(law.plateau.min(), law.scale.min()) >= 0
    for observed, fitted in zip(losses, law(SIZES), strict=True):
        best = optimize.least_squares(
            lambda p, y=observed: np.sqrt(SIZES) * (p[0] + p[1] * SIZES ** -p[2] - y),
            [0.1, 1, 0.5],
            bounds=([0, 0, 0.1], [np.inf, np.inf, 2]),
        )
        assert SIZES @ (fitted - observed) ** 2 <= 2 * best.cost * 1.03


def test_subsamples_are_stratified_nested_and_hold_every_patient_out():
    patient = np.arange(100) // 2
    y = patient < 10
    metadata = SampleMetadata(BinaryOutcome(y, Classes(True, False)), patient)
    drawn = draw_subsamples(metadata, 2, [15, 25, 35, 45], 10, np.random.default_rng(0))
    by_size = np.reshape(drawn.splits, (4, 10))
    for size, splits in zip(drawn.sizes, by_size, strict=True):
        assert {(len(s.train), y[s.train].sum()) for s in splits} == {(2 * size, 0.4 * size)}
        assert not any(set(patient[s.train]) & set(patient[s.test]) for s in splits)
        assert len(np.unique(np.concatenate([s.test for s in splits]))) == 100
    assert all(set(a.train) < set(b.train) for a, b in zip(by_size[0], by_size[1], strict=True))


def test_sorted_classes_give_a_proper_curve_at_small_sizes():
    y = np.arange(40) >= 20
    X = np.random.default_rng(0).normal(size=(40, 30))
    X[y, 0] += 3
    curve = gx.learning_curve("t+nmc", X, y)
    assert (curve.points()["auc"] > 0.7).all()
    assert curve.required_n(auc=0.9).status == "reached"


def test_largest_size_is_ten_fold_cross_validation():
    X, y = simulate_study(40, effect=0.6)
    points = gx.learning_curve(RidgeClassifier(), X, y, **FAST_OPTIONS).points()
    resampled = gx.resample(RidgeClassifier(), X, y, scheme=gx.kfold(repeats=1))
    assert points.loc[36].to_dict() == pytest.approx({m: resampled[m].estimate for m in MEASURES})


def test_required_n_is_where_the_forecast_crosses_the_target(rising_curve):
    target = rising_curve.predict(120)["auc"].estimate - 1e-9
    result = rising_curve.required_n(auc=target)
    assert (result["n"].estimate, result.status) == (120, "reachable")
    before, at = rising_curve.predict([result["n"].conf_low - 1, result["n"].conf_low]).estimates
    assert before.conf_high < target <= at.conf_high
    assert "120 training samples" in result.sentence


def test_forecast_beyond_twice_n_has_an_extrapolation_note(rising_curve):
    extrapolated = rising_curve.predict(400)
    assert [note.code for note in extrapolated.notes] == ["extrapolated"]
    assert rising_curve.required_n(auc=extrapolated["auc"].estimate).status == "extrapolated"
    assert not rising_curve.predict(160).notes


@pytest.mark.parametrize("measure", MEASURES)
def test_band_contains_the_forecast_and_is_monotone_in_n(rising_curve, measure):
    table = rising_curve.predict([20, 50, 72, 80, 160, 800], measure=measure).tidy()
    assert (table["conf_low"] <= table["estimate"] + 1e-12).all()
    assert (table["estimate"] <= table["conf_high"] + 1e-12).all()
    assert table["conf_high"].max() <= 1
    sign = -1 if "error" in measure else 1
    assert (sign * table[["estimate", "conf_low", "conf_high"]].diff()[1:] >= -1e-12).all().all()


def test_gain_from_doubling_is_the_difference_of_two_forecasts(rising_curve):
    now, doubled, gain, plateau = rising_curve.estimates
    assert gain.estimate == pytest.approx(doubled.estimate - now.estimate)
    assert gain.conf_low <= gain.estimate <= gain.conf_high
    assert plateau.estimate >= doubled.estimate


def test_copies_of_samples_do_not_narrow_the_band():
    X, y = simulate_study(40, effect=0.8)
    patient, method = np.arange(120) // 3, gx.method("t+nmc", n_genes=10, preprocess="none")
    copied = X.to_numpy()[patient], y.to_numpy()[patient]
    tables = (
        gx.learning_curve(method, X, y, **FAST_OPTIONS).tidy(),
        gx.learning_curve(method, *copied, patient=patient, **FAST_OPTIONS).tidy(),
    )
    assert tables[1]["conf_low"].to_numpy() == pytest.approx(tables[0]["conf_low"].to_numpy())


def test_required_n_is_undefined_on_noise():
    curves = [
        gx.learning_curve("t+nmc", *simulate_study(40, s, effect=0), **FAST_OPTIONS)
        for s in range(20)
    ]
    no_signal_curves = [curve for curve in curves if curve.status == "no signal"]
    assert len(no_signal_curves) >= 17
    result = no_signal_curves[0].required_n(auc=0.8)
    assert result.status == "no signal"
    assert math.isnan(result["n"].estimate)
    forecast = no_signal_curves[0].predict(80)
    assert forecast["auc"].conf_low < 0.5
    assert [note.code for note in forecast.notes] == ["no_signal"]
    assert math.isnan(no_signal_curves[0]["gain_from_doubling"].estimate)


def test_target_above_the_best_possible_is_not_reachable():
    X, y = simulate_study(200, n_genes=2, n_informative=1, effect=1.2)  # the best AUC is 0.80
    result = gx.learning_curve("all+nmc", X, y).required_n(auc=0.95)
    assert (result.status, result["n"].estimate) == ("not reachable", math.inf)


@pytest.fixture(scope="module")
def flat_curve():
    # One strong gene of two, which a few samples suffice to find. The best AUC is 0.92.
    study = simulate_study(200, n_genes=2, n_informative=1, effect=2)
    return gx.learning_curve("all+nmc", *study, **FAST_OPTIONS)


def test_flat_curve_has_its_status_and_note(flat_curve, rising_curve):
    assert (flat_curve.status, rising_curve.status) == ("flat", "signal")
    [note] = flat_curve.notes
    assert note.code == "flat_curve"
    assert note.message.startswith("The curve is flat: more samples are unlikely to help.")
    assert flat_curve.predict(300).notes == (note,)
    assert note not in flat_curve.predict(300, measure="balanced_error").notes


def test_required_n_of_a_flat_curve_does_not_extrapolate(flat_curve):
    current, doubled = (row.estimate for row in flat_curve.estimates[:2])
    assert current < doubled  # so the fitted curve alone would give a finite size
    result = flat_curve.required_n(auc=(current + doubled) / 2)
    assert (result.status, result.n) == ("not reachable", math.inf)
    assert "does not meet" in result.sentence
    result = flat_curve.required_n(auc=0.8)
    assert result.status == "reached"
    assert result.sentence.startswith("The curve is flat")
    assert "or fewer" not in result.sentence


def test_band_at_the_largest_size_is_the_resampling_interval():
    # The AUC is 1 at every size, so the fitted curve is exact.
    X, y = simulate_study(40, n_genes=5, n_informative=5, effect=5)
    band = gx.learning_curve("all+nmc", X, y, **FAST_OPTIONS).predict(36)["auc"]
    expected = gx.resample("all+nmc", X, y, scheme=gx.kfold(repeats=1))["auc"]
    assert (band.conf_low, band.conf_high) == pytest.approx((expected.conf_low, 1))


def test_several_methods_share_one_plot():
    X, y = simulate_study(40)
    both = gx.learning_curve({"a": "t+nmc", "b": "all+nmc"}, X, y, measure="error", **FAST_OPTIONS)
    separate = gx.learning_curve("all+nmc", X, y, measure="error", **FAST_OPTIONS)
    assert both.curves["b"].tidy().equals(separate.tidy())
    legend = both.plot(Figure().subplots()).get_legend()
    assert [each.get_text() for each in legend.get_texts()] == ["a", "b"]
    assert len({line.get_color() for line in legend.get_lines()}) == 2


@pytest.mark.parametrize(
    ("n", "options", "message"),
    [
        (8, {}, "too few cases"),
        (40, {"sizes": [10, 20, 30, 40]}, "between 6 and 36"),
        (40, {"sizes": 2}, "sizes"),
        (40, {"subsamples": 3}, "subsamples"),
        (40, {"measure": "auroc"}, "'auc'"),
    ],
)
def test_bad_input(n, options, message):
    with pytest.raises(gx.InputError, match=message):
        gx.learning_curve("t+nmc", *simulate_study(n), **options)


@pytest.mark.parametrize("targets", [{}, {"auc": 0.9, "error": 0.1}, {"auc": 90}])
def test_bad_target(rising_curve, targets):
    with pytest.raises(gx.InputError):
        rising_curve.required_n(**targets)
