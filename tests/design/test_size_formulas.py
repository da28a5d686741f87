import math

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import special

import gxstats as gx
from benchmarks.simulate_power import (
    GOALS,
    simulate_auc_power,
    simulate_training_shortfall,
    simulate_two_auc_power,
)

DESIGNS = {
    "size_validation": GOALS | {"prevalence": 0.3, "power": 0.9},
    "size_joint": GOALS | {"power": 0.9},
    "size_precision": {"sensitivity": 0.9, "prevalence": 0.2, "half_width": 0.05},
    "size_auc_precision": {"auc": 0.8, "half_width": 0.05},
    "size_auc": {"auc": 0.7, "power": 0.9},
    "size_two_aucs": {"auc": 0.85, "reference_auc": 0.75, "power": 0.8},
    "size_riley": {"prevalence": 0.2, "c_statistic": 0.75, "threshold": 0.2},
    "size_training": {"effect": 1.2, "n_genes": 5000, "tolerance": 0.1},
}


@pytest.mark.parametrize("name", DESIGNS)
def test_every_design_prints_its_sentence_and_plots_against_n(name):
    design = getattr(gx, name)(**DESIGNS[name])
    assert design.n == design.n_cases + design.n_controls
    assert design.solved_for == "n"
    assert f"{design.n_cases:,} " in design.sentence
    assert design.sentence in " ".join(design.summary().split())
    assert list(design.tidy())[-1] == "unrounded"
    curve = design.curve()
    assert curve["n"].min() < design.n < curve["n"].max()
    drawn = design.plot(Figure().subplots()).lines[0].get_ydata()
    np.testing.assert_array_equal(drawn, curve.iloc[:, 1])


@pytest.mark.parametrize(
    ("name", "size", "goal", "sign"),
    [
        ("size_precision", "n", "half_width", -1),
        ("size_auc_precision", "n", "half_width", -1),
        ("size_training", "n", "tolerance", -1),
        ("size_auc", "n_cases", "power", 1),
        ("size_two_aucs", "n_cases", "power", 1),
    ],
)
def test_the_size_is_the_minimum_that_meets_the_goal(name, size, goal, sign):
    function, arguments = getattr(gx, name), DESIGNS[name]
    n = function(**arguments)[size].estimate
    fewer = n - (2 if name == "size_training" else 1)  # one from each class
    below_target, at_target = (
        function(**arguments | {goal: None, size: k})[goal].estimate for k in (fewer, n)
    )
    assert sign * below_target < sign * arguments[goal] <= sign * at_target


@pytest.mark.parametrize(
    ("name", "unknown", "size", "goal"),
    [
        ("size_auc", "auc", {"n_cases": 40}, "power"),
        ("size_two_aucs", "auc", {"n_cases": 150}, "power"),
        ("size_training", "effect", {"n": 60}, "tolerance"),
    ],
)
def test_the_effect_that_is_solved_for_just_meets_the_goal(name, unknown, size, goal):
    function, arguments = getattr(gx, name), DESIGNS[name] | size
    effect = function(**arguments | {unknown: None})[unknown].estimate
    recomputed = function(**arguments | {unknown: effect, goal: None})
    assert recomputed[goal].estimate == pytest.approx(arguments[goal], abs=1e-6)


def test_simulated_auc_studies_reach_the_stated_power():
    rng = np.random.default_rng(0)
    assert 0.785 < simulate_auc_power(gx.size_auc(auc=0.65, power=0.8), 0.65, 0.5, 5000, rng) < 0.85
    design = gx.size_two_aucs(auc=0.85, reference_auc=0.75, correlation=0.5, power=0.8)
    assert simulate_two_auc_power(design, [0.75, 0.85], 0.5, 1000, rng) > 0.8


def test_pilot_size_is_never_below_what_delongs_test_needs():
    rng = np.random.default_rng(0)
    y = np.arange(120) < 40
    strong, weak = (gx.roc(y, rng.normal(size=120) + shift * y) for shift in (2, 0.8))
    difference = gx.compare(strong, weak, paired=True)["auc_difference"]
    min_cases = 40 * (difference.std_error * (1.959964 + 0.841621) / difference.estimate) ** 2
    design = gx.size_two_aucs(pilot=(strong, weak), power=0.8)
    assert design["n_cases"].extra["unrounded"] == pytest.approx(min_cases, rel=1e-5)
    assert design["n_controls"].extra["unrounded"] == pytest.approx(2 * min_cases, rel=1e-5)
    assert gx.size_two_aucs(pilot=(weak, strong), power=0.8).n > design.n


def test_rileys_default_distribution_is_that_of_a_binormal_score():
    design = gx.size_riley(prevalence=0.2, c_statistic=0.75, threshold=0.3)
    rng, sd = np.random.default_rng(0), math.sqrt(2) * special.ndtri(0.75)
    y = rng.random(100_000) < 0.2
    risk = special.expit(special.logit(0.2) + sd * rng.normal(size=len(y)) + sd**2 * (y - 0.5))
    error = gx.calibration(y, risk)["calibration_slope"].std_error
    assert design["n_slope"].estimate == pytest.approx(len(y) * (3.92 * error / 0.2) ** 2, rel=0.03)
    rates = {"sensitivity": (risk[y] >= 0.3).mean(), "specificity": (risk[~y] < 0.3).mean()}
    stated = gx.size_riley(prevalence=0.2, c_statistic=0.75, threshold=0.3, **rates)
    assert design["n_net_benefit"].estimate == pytest.approx(
        stated["n_net_benefit"].estimate, rel=0.03
    )
    assert design.notes == ()


def test_riley_notes_a_distribution_inconsistent_with_the_prevalence():
    design = gx.size_riley(prevalence=0.02, c_statistic=0.8, normal=(0, 1), n=500)
    assert design.notes[0].code == "assumptions_disagree"
    assert design["width_oe"].estimate == pytest.approx(2 * math.sinh(1.96 * math.sqrt(0.098)))


def test_riley_notes_a_distribution_inconsistent_with_the_c_statistic():
    # Uniform risks give cases the density 2r and controls 2(1 - r), so the C statistic is 5/6.
    uniform = {"prevalence": 0.5, "beta": (1, 1)}
    [note] = gx.size_riley(c_statistic=0.65, **uniform).notes
    assert "a C statistic of 0.83, but c_statistic is 0.65" in note.message
    assert gx.size_riley(c_statistic=0.82, **uniform).notes == ()


def test_simulated_training_comes_within_the_tolerance():
    n = gx.size_training(effect=1.6, n_genes=2000, tolerance=0.1).n
    rng = np.random.default_rng(0)
    assert 0.03 < simulate_training_shortfall(n, 1.6, 2000, 1, 500, rng) < 0.12
    assert simulate_training_shortfall(n, 1.6, 2000, 20, 100, rng) < 0.1


def test_fold_change_and_its_reciprocal_give_the_same_size():
    common = {"n_genes": 22_000, "tolerance": 0.1}
    assert {gx.size_training(fold_change=f, sd=0.625, **common).n for f in (2, 0.5)} == {42}


def estimate_size_from_pilot(seed, **options):
    data = gx.datasets.simulate(20, 20, n_genes=1000, seed=seed, **options)
    return gx.size_training(data.expression, data.samples["class"], positive="case", tolerance=0.1)


def test_a_pilots_largest_effect_is_shrunk_towards_the_truth():
    designs = [estimate_size_from_pilot(seed, effect=1.5) for seed in range(6)]
    assert np.mean([design["pilot_effect"].estimate for design in designs]) > 2
    assert np.mean([design["effect"].estimate for design in designs]) == pytest.approx(1.5, abs=0.3)


def test_a_pilot_without_signal_returns_no_size():
    designs = [estimate_size_from_pilot(seed, n_informative=0) for seed in range(20)]
    without_signal = [design for design in designs if math.isnan(design.n)]
    assert len(without_signal) >= 17
    assert without_signal[0].notes[-1].code == "no_signal"
    assert without_signal[0].plot(Figure().subplots()).texts[0].get_text() == "No size can be given"


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("size_auc", {"auc": 0.4}, "chance"),
        ("size_auc", {"auc": 0.5000001}, "more than 1,000,000,000"),
        ("size_auc", {"power": 0.01}, "above alpha"),
        ("size_auc", {"auc": None, "n_cases": 1}, "No AUC gives"),
        ("size_two_aucs", {"auc": 0.75}, "No study can show"),
        ("size_two_aucs", {"correlation": 1}, "correlation"),
        ("size_joint", {"sensitivity": 0.7}, "No study can show"),
        ("size_precision", {"half_width": 1e-200}, "more than 1,000,000,000"),
        ("size_auc_precision", {"half_width": 1e-200}, "more than 1,000,000,000"),
        ("size_precision", {"sensitivity": None}, "Give the expected"),
        ("size_riley", {"normal": (0, 1), "beta": (1, 1)}, "not both"),
        ("size_riley", {"threshold": None, "sensitivity": 0.9}, "need the threshold"),
        ("size_training", {"fold_change": 2, "sd": 1}, "in one way"),
        ("size_riley", {"sensitivity": 0.9}, "go together"),
        ("size_joint", {"power": None, "n_cases": 50}, "go together"),
        ("size_training", {"effect": None, "fold_change": 2}, "go together"),
        ("size_training", {"effect": None, "fold_change": 1, "sd": 1}, "no difference"),
        ("size_training", {"n_genes": None}, "n_genes"),
    ],
)
def test_impossible_requests_are_refused(name, change, message):
    with pytest.raises(gx.InputError, match=message):
        getattr(gx, name)(**DESIGNS[name] | change)


def test_a_training_size_requires_the_number_of_genes():
    with pytest.raises(gx.InputError, match="Give n_genes"):
        gx.size_training(effect=1.0, tolerance=0.1)
