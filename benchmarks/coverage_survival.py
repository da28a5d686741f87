"""Coverage of the default 95% intervals for time to event, with light and heavy censoring.

    nice python benchmarks/coverage_survival.py [design | confirmation] [RUNS]

The intervals were chosen on the design grid; the confirmation grid had no part in that.
"""

import collections
import itertools
import sys

import numpy as np
import pandas as pd
from scipy.optimize import brentq

import gxstats as gx
from gxstats.clinical.calibration import build_horizon_calibration
from gxstats.clinical.survival import risk as risks
from gxstats.clinical.survival.absolute_risk import estimate_baseline_hazards
from gxstats.clinical.survival.cumulative_incidence import (
    compute_incidence_curve,
    estimate_incidence,
)
from gxstats.clinical.survival.partial_likelihood import PartialLikelihood
from gxstats.clinical.survival.predicted_risks import estimate_horizon_net_benefit
from gxstats.core.result import Estimate
from gxstats.core.survival_outcome import SurvivalSamples
from gxstats.performance.accuracy.horizon import build_horizon_accuracy
from gxstats.performance.concordance import build_concordance
from gxstats.performance.roc.auc_estimates import build_auc_rows
from gxstats.performance.survival_inputs import HorizonScores, SurvivalScores
from gxstats.stats.censoring import compute_influence_variance
from gxstats.stats.differences import compute_difference_limits

HORIZON, THRESHOLD, POPULATION_SIZE = 1.0, 0.3, 500_000
# Patients; the fraction that would be censored by the horizon; and (risk by the horizon, log hazard
# ratio per SD of the score, Weibull shape).
GRIDS = {
    "design": ((40, 200), (0.1, 0.6), ((0.15, 1.0, 1.0), (0.5, 0.5, 1.0), (0.4, 2.0, 1.0))),
    "confirmation": ((50, 120), (0.2, 0.7), ((0.2, 0.0, 2.0), (0.3, 1.5, 0.6), (0.6, 1.0, 1.5))),
}


def simulate_patients(rng, n, rate, effect, shape):
    score = rng.standard_normal(n)
    hazard = rate * np.exp(effect * score)
    return {
        "score": score,
        "weaker": score + rng.standard_normal(n),
        "event_time": (rng.exponential(size=n) / hazard) ** (1 / shape),
        "risk": (-np.expm1(-hazard)).clip(1e-9, 1 - 1e-9),
        "cause": 1 + (rng.random(n) < 0.4),
    }


def find_rate(risk, effect):
    scores = np.random.default_rng(0).standard_normal(20_000)
    return brentq(lambda rate: 1 - np.exp(-rate * np.exp(effect * scores)).mean() - risk, 1e-4, 50)


def compute_true_values(patients, rate, effect):
    """The targets, from a large uncensored population, by direct counting."""
    time, score, risk = (patients[name] for name in ("event_time", "score", "risk"))
    is_case, is_high = time <= HORIZON, score >= 0

    def compute_auc(values):
        controls = np.sort(values[~is_case])
        return controls.searchsorted(values[is_case]).mean() / len(controls)

    def compute_concordance(values):
        pairs = [(time < np.roll(time, k), values > np.roll(values, k)) for k in range(1, 9)]
        return np.mean([higher[earlier & is_case].mean() for earlier, higher in pairs])

    means = [np.minimum(time[members], HORIZON).mean() for members in (is_high, ~is_high)]
    odds = THRESHOLD / (1 - THRESHOLD)
    return {
        "auc": compute_auc(score),
        "auc_difference": compute_auc(score) - compute_auc(patients["weaker"]),
        "concordance": compute_concordance(score),
        "concordance_difference": compute_concordance(score)
        - compute_concordance(patients["weaker"]),
        "sensitivity": is_high[is_case].mean(),
        "specificity": 1 - is_high[~is_case].mean(),
        "ppv": is_case[is_high].mean(),
        "npv": 1 - is_case[~is_high].mean(),
        "brier": ((is_case - risk) ** 2).mean(),
        "observed_over_expected": 1.0,
        "calibration_slope": 1.0 if effect else np.nan,
        "net_benefit": ((risk >= THRESHOLD) * np.where(is_case, 1, -odds)).mean(),
        "risk": is_case[~is_high].mean(),
        "risk_difference": is_case[is_high].mean() - is_case[~is_high].mean(),
        "rmst": means[1],
        "rmst_difference": means[0] - means[1],
        "rmst_ratio": means[0] / means[1],
        "cumulative_incidence": (is_case & (patients["cause"] == 1)).mean(),
        "absolute_risk": -np.expm1(-rate * np.exp(effect)),
    }


def estimate_difference(first, second, std_error):
    """The row of ``gx.compare``, and the Wald interval that it replaces."""
    term, difference = f"{first.term}_difference", first.estimate - second.estimate
    wald_limits = difference - 1.96 * std_error, difference + 1.96 * std_error
    return [
        first,
        Estimate(term, difference, std_error, *compute_difference_limits(first, second, std_error)),
        Estimate(f"{term}_wald", difference, std_error, *wald_limits),
    ]


def estimate_rows(patients, censoring_time):
    """The rows of one study, from the functions on aligned arrays, which are faster."""
    time = np.minimum(patients["event_time"], censoring_time)
    event, score = patients["event_time"] <= censoring_time, patients["score"]
    y = gx.SurvivalOutcome.from_arrays(time, event)
    samples = SurvivalSamples(pd.RangeIndex(len(y)), False, {}, (), y, ())
    cohorts = [SurvivalScores(samples, n, "higher", patients[n]) for n in ("score", "weaker")]
    markers = [HorizonScores.from_cohort(cohort, HORIZON) for cohort in cohorts]
    aucs = [build_auc_rows(m, "outer", "auto", "two.sided", 0.95, None)[0][0] for m in markers]
    influences = [m.status.estimate_auc(m.cohort.scores)[1] for m in markers]
    a, b = (build_concordance(cohort, 0.95, method="uno", tau=HORIZON) for cohort in cohorts)
    curve = compute_incidence_curve(y.follow_up, event & (patients["cause"] == 1))
    rows = [
        estimate_difference(*aucs, compute_influence_variance(np.subtract(*influences)) ** 0.5),
        estimate_difference(*a.estimates, *b.estimates, np.linalg.norm(a.influence - b.influence)),
        build_horizon_accuracy(
            samples, (score >= 0) * 1, HORIZON, 0.95, lr_method="log", youden_method="sum"
        ).estimates,
        build_horizon_calibration(samples, patients["risk"], HORIZON, 0.95).estimates,
        [estimate_incidence(curve, y.follow_up, HORIZON, 0.95)],
    ]
    for estimate, contrast in (
        (risks.estimate_risk, risks.estimate_risk_contrasts),
        (risks.estimate_restricted_mean, risks.estimate_restricted_mean_contrasts),
    ):
        high, low = (estimate(y.follow_up[m], HORIZON, 0.95) for m in (score >= 0, score < 0))
        rows.append([low, *contrast(high, low)])
    [benefit], [low], [high] = estimate_horizon_net_benefit(
        y.follow_up, patients["risk"], np.array([THRESHOLD]), HORIZON, 0.95
    )
    rows.append([Estimate("net_benefit", benefit, np.nan, low, high)])
    model = PartialLikelihood(y.follow_up, score[:, None], "efron")
    if not (fit := model.fit()).infinite.any():
        [baseline] = estimate_baseline_hazards(model, fit)
        values = baseline.estimate_risk(HORIZON, np.ones((1, 1)), 0.95)
        rows.append([Estimate("absolute_risk", *values[:, 0])])
    return itertools.chain(*rows)


def measure_coverage(rng, n, censored_fraction, parameters, truth, run_count):
    """Each term's coverage, among the studies that give it an interval."""
    covered = collections.defaultdict(list)
    for _ in range(run_count):
        patients = simulate_patients(rng, n, *parameters)
        try:
            rows = estimate_rows(patients, rng.uniform(0, HORIZON / censored_fraction, n))
        except gx.InputError:  # no event by the horizon, or no patient followed to it
            continue
        for row in rows:
            value = truth.get(row.term.removesuffix("_wald"), np.nan)
            if not np.isnan(value + row.conf_low):
                covered[row.term].append(row.conf_low <= value <= row.conf_high)
    return {term: np.mean(values) for term, values in covered.items()}


if __name__ == "__main__":
    sizes, fractions, scenarios = GRIDS[sys.argv[1] if len(sys.argv) > 1 else "design"]
    run_count = int(sys.argv[2]) if len(sys.argv) > 2 else 400
    rng, cells = np.random.default_rng(1), {}
    for risk, effect, shape in scenarios:
        parameters = find_rate(risk, effect), effect, shape
        population = simulate_patients(rng, POPULATION_SIZE, *parameters)
        truth = compute_true_values(population, *parameters[:2])
        for n, fraction in itertools.product(sizes, fractions):
            cells[risk, n, fraction] = measure_coverage(
                rng, n, fraction, parameters, truth, run_count
            )
            print(f"{len(cells)} settings done", file=sys.stderr)
    table = 100 * pd.DataFrame(cells).rename_axis(columns=["risk", "n", "censored"])
    summary = table.agg(["min", "mean", "max"], axis=1)
    print(table.round(1).to_string(), summary.round(1).to_string(), sep="\n\n")
