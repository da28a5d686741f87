import functools
import math

import numpy as np
import pytest
from scipy import stats

import gxstats as gx
from benchmarks.simulate_power import GOALS, VALIDATIONS, simulate_validation_power
from gxstats.design.exact_power import Criterion, average_over_binomial_split
from gxstats.design.validation_size import ValidationDesign
from gxstats.stats.intervals import METHODS, compute_proportion_limits

SENSITIVITY_ONLY = {"sensitivity": 0.9, "min_sensitivity": 0.75}


@functools.cache
def compute_brute_force_power(n, rate, goal, method="clopper_pearson", alpha=0.025):
    """Compute the power by enumerating every count."""
    counts = np.arange(n + 1)
    passes = compute_proportion_limits(counts, n, method, 1 - 2 * alpha)[0] > goal
    return stats.binom.pmf(counts[passes], n, rate).sum()


def test_the_size_is_the_minimum_from_which_power_stays_above_target():
    power_by_size = {
        n: gx.size_validation(**SENSITIVITY_ONLY, n_cases=n)["power"].estimate for n in (54, 58)
    }
    assert power_by_size == pytest.approx({54: 0.83, 58: 0.78}, abs=0.005)
    design = gx.size_validation(**SENSITIVITY_ONLY, power=0.8)
    meets_target = [compute_brute_force_power(n, 0.9, 0.75) >= 0.8 for n in range(200)]
    assert design["n_first"].estimate == meets_target.index(True)
    assert all(meets_target[design.n :])
    assert not meets_target[design.n - 1]
    assert design.notes[0].code == "saw_toothed_power"


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("rate", "goal", "alpha"), [(0.9, 0.75, 0.025), (0.99, 0.95, 0.001), (0.3, 0.05, 0.1)]
)
def test_every_interval_method_matches_brute_force(method, rate, goal, alpha):
    sizes = np.array([0, 1, 2, 13, 58, 400])
    expected = [compute_brute_force_power(n, rate, goal, method, alpha) for n in sizes]
    assert Criterion(rate, goal, alpha, method).compute_power(sizes) == pytest.approx(
        expected, abs=1e-12
    )


@pytest.mark.parametrize("share", [1e-4, 0.3, 0.999])
def test_random_split_is_the_binomial_sum(share):
    first, second = np.random.default_rng(0).random((2, 20_001))
    actual = average_over_binomial_split(first, second, share)
    for n in (0, 1, 15, 16, 17, 300, 7777, 20_000):
        m = np.arange(n + 1)
        expected = stats.binom.pmf(m, n, share) @ (first[m] * second[n - m])
        assert actual[n] == pytest.approx(expected, abs=1e-9)


def test_cohort_power_sums_over_the_number_of_cases():
    expected = sum(
        stats.binom.pmf(m, 120, 0.4)
        * compute_brute_force_power(m, 0.9 * 0.98, 0.75)
        * compute_brute_force_power(120 - m, 0.85 * 0.98, 0.7)
        for m in range(121)
    )
    design = gx.size_validation(**GOALS, n=120, prevalence=0.4, no_call_rate=0.02)
    assert design["power"].estimate == pytest.approx(expected)


@pytest.mark.parametrize("name", VALIDATIONS)
def test_simulated_studies_pass_at_the_stated_power(name):
    setting, runs = VALIDATIONS[name], 2000
    design = gx.size_validation(**setting)
    stated = design["power"].estimate
    actual = simulate_validation_power(
        setting, design.n_cases, design.n_controls, runs, np.random.default_rng(0)
    )
    assert stated >= setting["power"]
    assert actual == pytest.approx(stated, abs=3.5 * math.sqrt(stated * (1 - stated) / runs))


@pytest.mark.parametrize("name", GOALS)
def test_a_rate_or_goal_that_is_left_out_is_solved_for(name):
    study = {"n_cases": 90, "n_controls": 140}
    value = gx.size_validation(**GOALS | {name: None}, **study, power=0.8)[name].estimate
    stricter = value + (1e-4 if name.startswith("min_") else -1e-4)
    powers = [gx.size_validation(**GOALS | {name: v}, **study)["power"] for v in (stricter, value)]
    assert powers[0].estimate < 0.8 <= powers[1].estimate


def test_specificity_alone_needs_controls_only():
    design = gx.size_validation(specificity=0.9, min_specificity=0.75, power=0.8)
    assert (design.n_cases, design.n_controls) == (0, 59)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (SENSITIVITY_ONLY, "n and power are missing"),
        (SENSITIVITY_ONLY | {"power": 0.8, "n_cases": 50}, "all were given"),
        (SENSITIVITY_ONLY | {"power": 80}, "write 0.8"),
        (SENSITIVITY_ONLY | {"power": 0.8, "alpha": 0.95}, "error rate"),
        (SENSITIVITY_ONLY | {"power": 0.8, "no_call_rate": 0.2}, "0.72 with no-calls as errors"),
        (SENSITIVITY_ONLY | {"power": 0.8, "min_sensitivity": 0.9}, "No study can show"),
        (
            SENSITIVITY_ONLY | {"power": 0.8, "min_sensitivity": 0.8999},
            "limits of the exact calculation",
        ),
        (SENSITIVITY_ONLY | {"power": 0.8, "prevalence": 1e-6}, "limits of the exact calculation"),
        (SENSITIVITY_ONLY | {"n_cases": 10**9}, "limit is 500,000"),
        (SENSITIVITY_ONLY | {"n_cases": 50, "prevalence": 0.2}, "give n"),
        (GOALS | {"n": 100}, "n with prevalence"),
        (GOALS | {"sensitivity": None, "n_cases": 5, "power": 0.8}, "No value of sensitivity"),
        ({"power": 0.8}, "Give sensitivity"),
    ],
)
def test_impossible_requests_are_refused(options, message):
    with pytest.raises(gx.InputError, match=message):
        gx.size_validation(**options)


def test_joint_design_warns_when_exact_power_is_below_target():
    design = gx.size_joint(**GOALS, power=0.9)
    marginal_alpha = 1 - math.sqrt(0.95)

    def compute_exact_power(cases, controls):
        return compute_brute_force_power(
            cases, 0.9, 0.75, alpha=marginal_alpha
        ) * compute_brute_force_power(controls, 0.85, 0.7, alpha=marginal_alpha)

    assert design["exact_power"].estimate == pytest.approx(
        compute_exact_power(design.n_cases, design.n_controls)
    )
    assert design["exact_power"].estimate < 0.9 <= design["power"].estimate
    assert design.notes[0].code == "approximation_falls_short"
    assert (
        compute_exact_power(design["exact_n_cases"].estimate, design["exact_n_controls"].estimate)
        >= 0.9
    )


@pytest.mark.parametrize("prevalence", [None, 0.2])
@pytest.mark.parametrize("no_calls", ["errors", "excluded"])
def test_power_at_one_large_size_is_that_on_the_whole_curve(prevalence, no_calls):
    rates = dict(zip(GOALS, (0.9, 0.87, 0.85, 0.825), strict=True))
    study = ValidationDesign(
        rates, 0.025, "wilson", prevalence, no_call_rate=0.01, no_calls=no_calls
    )
    on_curve = study.compute_power_curves(0, 4000)["all"][3000]
    assert 0.05 < on_curve < 0.99
    assert study.compute_power(3000) == pytest.approx(on_curve, abs=1e-9)
