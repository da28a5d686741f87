"""Coverage of the default 95% intervals of the clinical functions.

python benchmarks/coverage_clinical.py
"""

import math
import time
from collections import defaultdict

import numpy as np
from scipy import special

import gxstats as gx

RUNS = 500
POPULATION = 400_000
covered = defaultdict(lambda: defaultdict(list))


def record_coverage(name, cell, row, truth):
    if not (math.isnan(row.conf_low) and math.isnan(row.conf_high)):
        covered[name][cell].append(row.conf_low <= truth <= row.conf_high)


def simulate_follow_up(log_hazard, horizon, rng):
    event_time = rng.exponential(size=len(log_hazard)) * np.exp(-log_hazard)
    censored = rng.uniform(0, horizon, len(log_hazard))
    return np.minimum(event_time, censored), event_time <= censored


def simulate_survival_coverage(rng):
    for effect in (0.5, 1.5, 3):
        for horizon in (0.2, 4):

            def simulate_concordance(n, effect=effect, horizon=horizon):
                score = rng.standard_normal(n)
                return gx.concordance(*simulate_follow_up(effect * score, horizon, rng), score)[
                    "concordance"
                ]

            truth = simulate_concordance(POPULATION).estimate
            for n in (30, 200):
                cell, group = (effect, horizon, n), np.arange(n) % 3 == 0
                for _ in range(RUNS):
                    record_coverage("Concordance", cell, simulate_concordance(n), truth)
                    fit = gx.cox(*simulate_follow_up(effect * group, horizon, rng), group)
                    record_coverage("Hazard ratio", cell, fit["hazard_ratio"], math.exp(effect))


def simulate_risk_coverage(rng):
    for mean, sd, slope in ((0, 1, 1), (-2.5, 1, 0.7), (0, 5, 1), (-1, 3, 0.6)):

        def simulate_cohort(n, mean=mean, sd=sd, slope=slope):
            logit = rng.normal(mean, sd, n)
            return rng.random(n) < special.expit(slope * logit), special.expit(logit)

        y, risk = simulate_cohort(10 * POPULATION)
        truths = {
            ("Brier score", "brier"): np.mean((y - risk) ** 2),
            ("Observed over expected", "observed_over_expected"): y.mean() / risk.mean(),
            ("Calibration slope", "calibration_slope"): slope,
        }
        benefit = np.mean((risk >= 0.2) * np.where(y, 1, -0.25))
        for n in (40, 300):
            for _ in range(RUNS):
                cell, (y, risk) = (mean, sd, n), simulate_cohort(n)
                if y.any():
                    result = gx.calibration(y, risk)
                    for (name, term), truth in truths.items():
                        record_coverage(name, cell, result[term], truth)
                    row = gx.decision_curve(y, risk, thresholds=[0.2])["net_benefit"]
                    record_coverage("Net benefit", cell, row, benefit)


def simulate_replicate_coverage(rng):
    for noise, shift in ((0.1, 0), (0.3, 0.3), (1, 0.3)):
        truth = 1 / (1 + noise**2 + shift**2 / 2)
        for n in (10, 60):
            for _ in range(RUNS):
                scores = rng.standard_normal((n, 1)) + rng.normal([0, shift], noise, (n, 2))
                result, cell = gx.reproducibility(scores), (noise, n)
                record_coverage("ICC, absolute agreement", cell, result["icc"], truth)
                limit = shift + 1.96 * math.sqrt(2) * noise
                record_coverage("Limit of agreement", cell, result["upper_limit"], limit)


if __name__ == "__main__":
    generator = np.random.default_rng(0)
    for simulate in (
        simulate_survival_coverage,
        simulate_risk_coverage,
        simulate_replicate_coverage,
    ):
        simulate(generator)
    print("| Interval | Settings | Least coverage | Mean | Most |\n|---|--:|--:|--:|--:|")
    for name, cells in covered.items():
        rates = [np.mean(hits) for hits in cells.values()]
        print(f"| {name} | {len(rates)} |", *(f"{f(rates):.1%} |" for f in (min, np.mean, max)))
    print(f"\n{time.process_time():.0f} s of CPU time")
