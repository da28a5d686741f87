"""Simulated power of studies of the recommended size, against the stated power.

    python benchmarks/simulate_power.py

Each study is simulated patient by patient, and analysed with the package's intervals and tests.
"""

import functools
import math
import time

import numpy as np
from scipy import special

import gxstats as gx
from gxstats.stats.auc import compute_delong_variance, compute_envelope_limits, compute_placements
from gxstats.stats.mann_whitney import compute_column_aucs

GOALS = {"sensitivity": 0.9, "min_sensitivity": 0.75, "specificity": 0.85, "min_specificity": 0.7}
VALIDATIONS = {
    "sensitivity alone": {"sensitivity": 0.9, "min_sensitivity": 0.75, "power": 0.8},
    "1:1 case-control": GOALS | {"power": 0.9},
    "3 controls a case, Wilson": GOALS | {"power": 0.8, "controls_per_case": 3, "method": "wilson"},
    "cohort, prevalence 30%": GOALS | {"power": 0.9, "prevalence": 0.3},
    "cohort, prevalence 2%": GOALS | {"power": 0.8, "prevalence": 0.02},
    "cohort, 5% no-calls as errors": GOALS
    | {"power": 0.8, "prevalence": 0.3, "no_call_rate": 0.05},
    "cohort, 20% no-calls left out": GOALS
    | {"power": 0.8, "prevalence": 0.3, "no_call_rate": 0.2, "no_calls": "excluded"},
    "near-perfect test": dict(zip(GOALS, (0.99, 0.95, 0.995, 0.98), strict=True)) | {"power": 0.9},
}


@functools.cache
def compute_lower_limit(correct, n, method, alpha):
    options = {"method": method, "conf_level": 1 - alpha, "alternative": "greater"}
    return gx.proportion(correct, n, **options)["proportion"].conf_low if n else 0


def simulate_validation(setting, n_cases, n_controls, rng):
    n = n_cases + n_controls
    is_case = np.arange(n) < n_cases
    if "prevalence" in setting:
        is_case = rng.random(n) < setting["prevalence"]
    called = rng.random(n) >= setting.get("no_call_rate", 0)
    counted = called if setting.get("no_calls") == "excluded" else np.ones(n, dtype=bool)
    interval = setting.get("method", "clopper_pearson"), setting.get("alpha", 0.025)
    for measure, members in (("sensitivity", is_case), ("specificity", ~is_case)):
        if measure in setting:
            correct = members & called & (rng.random(n) < setting[measure])
            limit = compute_lower_limit(
                int(correct.sum()), int((members & counted).sum()), *interval
            )
            if limit <= setting[f"min_{measure}"]:
                return False
    return True


def simulate_validation_power(setting, n_cases, n_controls, runs, rng):
    return np.mean([simulate_validation(setting, n_cases, n_controls, rng) for _ in range(runs)])


def simulate_binormal_scores(design, aucs, correlation, rng):
    """The classes, and a column of scores for each true AUC."""
    y = np.arange(design.n) < design.n_cases
    noise = math.sqrt(correlation) * rng.standard_normal((design.n, 1))
    noise = noise + math.sqrt(1 - correlation) * rng.standard_normal((design.n, len(aucs)))
    return y, noise + y[:, None] * math.sqrt(2) * special.ndtri(aucs)


def simulate_auc_power(design, auc, null_auc, runs, rng):
    """By the Mann-Whitney test against chance; by the default interval against another goal."""
    areas = compute_column_aucs(*simulate_binormal_scores(design, [auc] * runs, 0, rng))
    if null_auc == 0.5:
        return np.mean(areas.compute_p_values() < 0.05)
    lower = compute_envelope_limits(areas.auc, areas.variance, design.n_cases, design.n_controls)[0]
    return np.mean(lower > null_auc)


def simulate_two_auc_power(design, aucs, correlation, runs, rng):
    """By DeLong's paired test."""
    # For normal scores, this correlation of the scores gives about that one of the ranks.
    score_correlation, passed = 2 * math.sin(math.pi * correlation / 6), 0
    for _ in range(runs):
        y, scores = simulate_binormal_scores(design, aucs, score_correlation, rng)
        differences = compute_placements(y, scores[:, 1]) - compute_placements(y, scores[:, 0])
        passed += differences[y].mean() > 1.96 * math.sqrt(compute_delong_variance(y, differences))
    return passed / runs


def simulate_training_shortfall(n, effect, n_genes, informative, runs, rng):
    """The mean shortfall of a compound covariate on the best number of top genes."""
    shift = np.where(np.arange(n_genes) < informative, effect, 0.0)
    accuracy = 0
    for _ in range(runs):
        difference = shift + rng.standard_normal(n_genes) * math.sqrt(4 / n)
        midpoint_error = rng.standard_normal(n_genes) / math.sqrt(n)
        t = difference / np.sqrt(rng.chisquare(n - 2, n_genes) / (n - 2))
        top = np.argsort(-np.abs(t))[:200]
        score_sd = np.sqrt(np.cumsum(t[top] ** 2))
        gap, bias = np.cumsum(t[top] * shift[top]) / 2, np.cumsum(t[top] * midpoint_error[top])
        accuracy += (
            special.ndtr((gap - bias) / score_sd) + special.ndtr((gap + bias) / score_sd)
        ) / 2
    return special.ndtr(effect / 2 * math.sqrt(informative)) - accuracy.max() / runs


def print_header(*header):
    print(f"\n| {' | '.join(header)} |\n|---|{'--:|' * (len(header) - 1)}")


def print_row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_power_table(rng):
    print_header("Design", "Patients", "Asked", "Stated", "Simulated")

    def print_design(name, n, target, stated, simulated):
        print_row(name, f"{n:,}", f"{target:.0%}", f"{stated:.1%}", f"{simulated:.1%}")

    for name, setting in VALIDATIONS.items():
        design = gx.size_validation(**setting)
        simulated = simulate_validation_power(
            setting, design.n_cases, design.n_controls, 10_000, rng
        )
        print_design(
            f"`size_validation`: {name}",
            design.n,
            setting["power"],
            design["power"].estimate,
            simulated,
        )
    design = gx.size_joint(**GOALS, power=0.9)
    setting = GOALS | {"alpha": 1 - math.sqrt(0.95)}
    simulated = simulate_validation_power(setting, design.n_cases, design.n_controls, 10_000, rng)
    print_design(
        "`size_joint`: Pepe's sizes", design.n, 0.9, design["exact_power"].estimate, simulated
    )
    sizes = design["exact_n_cases"].estimate, design["exact_n_controls"].estimate
    stated = gx.size_joint(**GOALS, n_cases=sizes[0], n_controls=sizes[1])["exact_power"].estimate
    simulated = simulate_validation_power(setting, *sizes, 10_000, rng)
    print_design("`size_joint`: sizes for exact limits", sum(sizes), 0.9, stated, simulated)
    for auc, null_auc, ratio in [
        (0.6, 0.5, 1), (0.7, 0.5, 4), (0.85, 0.5, 1), (0.8, 0.7, 1), (0.8, 0.7, 4), (0.95, 0.85, 1),
    ]:  # fmt: skip
        design = gx.size_auc(auc=auc, null_auc=null_auc, controls_per_case=ratio, power=0.8)
        simulated = simulate_auc_power(design, auc, null_auc, 10_000, rng)
        name = f"`size_auc`: {auc} against {null_auc}, 1:{ratio}"
        print_design(name, design.n, 0.8, design["power"].estimate, simulated)
    design = gx.size_auc(auc=0.6, power=0.8, method="obuchowski")
    simulated = simulate_auc_power(design, 0.6, 0.5, 10_000, rng)
    name = '`size_auc`: 0.6 against 0.5, `method="obuchowski"`'
    print_design(name, design.n, 0.8, design["power"].estimate, simulated)
    for old, new, correlation in [(0.6, 0.7, 0), (0.75, 0.85, 0.5), (0.85, 0.92, 0.7)]:
        design = gx.size_two_aucs(auc=new, reference_auc=old, correlation=correlation, power=0.8)
        simulated = simulate_two_auc_power(design, [old, new], correlation, 10_000, rng)
        name = f"`size_two_aucs`: {new} against {old}, correlation {correlation}"
        print_design(name, design.n, 0.8, design["power"].estimate, simulated)


def print_precision_table(rng):
    print_header("Design", "Patients", "Stated width", "Median simulated width")

    def print_design(name, design, stated, estimates):
        simulated = np.median([each.conf_high - each.conf_low for each in estimates])
        print_row(name, f"{design.n:,}", f"{stated:.3f}", f"{simulated:.3f}")

    design = gx.size_precision(sensitivity=0.9, prevalence=0.2, half_width=0.05)
    cases = rng.binomial(design.n, 0.2, 1000)
    rates = [gx.proportion(rng.binomial(m, 0.9), m)["proportion"] for m in cases]
    print_design("`size_precision`: sensitivity 0.9", design, 0.1, rates)
    design = gx.size_auc_precision(auc=0.75, prevalence=0.3, half_width=0.05)
    studies = (simulate_binormal_scores(design, [0.75], 0, rng) for _ in range(300))
    print_design(
        "`size_auc_precision`: AUC 0.75",
        design,
        0.1,
        [gx.roc(y, s[:, 0])["auc"] for y, s in studies],
    )
    design = gx.size_riley(prevalence=0.43, c_statistic=0.77, beta=(1.33, 1.75))
    risks = rng.beta(1.33, 1.75, (100, design.n))
    studies = list(zip(rng.random(risks.shape) < risks, risks, strict=True))
    fits = [gx.calibration(*study) for study in studies]
    for name, term, estimates in (
        ("slope", "width_slope", [fit["calibration_slope"] for fit in fits]),
        ("observed/expected", "width_oe", [fit["observed_over_expected"] for fit in fits]),
        ("C statistic", "width_c_statistic", [gx.roc(*study)["auc"] for study in studies]),
    ):
        print_design(f"`size_riley`: {name}", design, design[term].estimate, estimates)


def print_training_table(rng):
    print_header(
        "Effect, genes", "Patients", "Tolerance", "Shortfall: 1 gene informative", "5", "20"
    )
    for effect, n_genes, tolerance in [(1.6, 22_000, 0.1), (1.1, 22_000, 0.05), (0.8, 5000, 0.1)]:
        n = gx.size_training(effect=effect, n_genes=n_genes, tolerance=tolerance).n
        simulated = [
            simulate_training_shortfall(n, effect, n_genes, m, 1000, rng) for m in (1, 5, 20)
        ]
        print_row(f"{effect}, {n_genes:,}", n, tolerance, *(f"{value:.3f}" for value in simulated))


def print_pilot_table(runs=100):
    print_header("Pilot, informative genes", "True effect", "Given a size", "Largest", "Shrunk")
    for per_class, informative, effect in [
        (15, 0, 0.0), (15, 20, 1.0), (15, 20, 1.5), (30, 20, 1.0), (30, 1, 1.5), (30, 20, 1.5),
    ]:  # fmt: skip
        simulated = []
        for seed in range(runs):
            data = gx.datasets.simulate(
                per_class,
                per_class,
                n_genes=3000,
                n_informative=informative,
                effect=effect,
                seed=seed,
            )
            y = data.samples["class"]
            design = gx.size_training(data.expression, y, positive="case", tolerance=0.1)
            if not math.isnan(design.n):
                simulated.append([design["pilot_effect"].estimate, design["effect"].estimate])
        medians = (
            [f"{value:.2f}" for value in np.median(simulated, axis=0)] if simulated else ["", ""]
        )
        print_row(
            f"{per_class} + {per_class}, {informative}",
            effect,
            f"{len(simulated) / runs:.0%}",
            *medians,
        )


if __name__ == "__main__":
    generator = np.random.default_rng(0)
    for section in (print_power_table, print_precision_table, print_training_table):
        section(generator)
    print_pilot_table()
    print(f"\n{time.process_time():.0f} s of CPU time")
