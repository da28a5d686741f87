"""How often a development study declares that the genes add to its covariates.

Run: python benchmarks/added_value.py [--studies N] [--repeats N] [--permutation-studies N]
"""

import argparse
import functools
import math

import numpy as np
import pandas as pd
from scipy import special

import gxstats as gx
from gxstats.resampling.cohort import build_cohort
from gxstats.resampling.covariate_comparison import compare_with_covariates
from gxstats.resampling.estimate import resample_learner
from gxstats.training.binding import bind_method
from gxstats.training.covariates import CovariateLearner

SAMPLE_COUNT, GENE_COUNT, AFFECTED_GENE_COUNT = 100, 200, 20
NULL_SCENARIOS = ("noise", "mirror", "nonlinear mirror")
#: The class difference, in SDs, of five genes that do add to the covariates.
EFFECTS = {"weak signal": 0.6, "strong signal": 1.0}


def simulate_study(scenario: str, seed: int) -> tuple[pd.DataFrame, pd.Series, pd.DataFrame]:
    """Draw genes, an outcome and covariates. The covariates alone have an AUC of about 0.77."""
    rng = np.random.default_rng([seed, [*NULL_SCENARIOS, *EFFECTS].index(scenario)])
    age, grade = rng.normal(size=SAMPLE_COUNT), rng.integers(3, size=SAMPLE_COUNT)
    log_odds = age + 0.7 * (grade - 1)
    y = rng.random(SAMPLE_COUNT) < special.expit(log_odds)
    values = rng.normal(8, size=(SAMPLE_COUNT, GENE_COUNT))
    if scenario == "nonlinear mirror":
        values[:, :AFFECTED_GENE_COUNT] += 2 * (log_odds > 0)[:, None]
    elif scenario != "noise":
        values[:, :AFFECTED_GENE_COUNT] += log_odds[:, None]
    values[:, -5:] += EFFECTS.get(scenario, 0) * y[:, None]
    covariates = pd.DataFrame({"age": 60 + 10 * age, "grade": np.array(["I", "II", "III"])[grade]})
    return pd.DataFrame(values).add_prefix("G"), pd.Series(y), covariates


def format_rate(flags: list[bool]) -> str:
    rate, count = float(np.mean(flags)), len(flags)
    return f"{sum(flags)}/{count} = {rate:.1%} (SE {math.sqrt(rate * (1 - rate) / count):.1%})"


def report_declarations(scenario: str, study_count: int, repeats: int) -> None:
    declarations, aucs = [], []
    for seed in range(study_count):
        X, y, covariates = simulate_study(scenario, seed)
        # The steps of gx.develop that decide added value, without its panels and locking.
        cohort = build_cohort(X, y, covariates=covariates)
        learner = bind_method(None, cohort.X, cohort.classes, cohort.covariates)
        both = resample_learner(learner, cohort, scheme=gx.kfold(repeats=repeats), seed=seed)
        comparison = compare_with_covariates(
            both, CovariateLearner(cohort.covariates), learner.without_covariates(), cohort, 1
        )
        declarations.append(comparison.has_added_value)
        aucs.append({name: result["auc"].estimate for name, result in comparison.results.items()})
    means = ", ".join(f"{name} {auc:.3f}" for name, auc in pd.DataFrame(aucs).mean().items())
    print(f"{scenario}: declared in {format_rate(declarations)}; mean AUC: {means}", flush=True)


def report_permutation_tests(scenario: str, study_count: int) -> None:
    method, p_values = gx.method("t+dlda", n_genes=10, inner_folds=3, preprocess="none"), []
    for seed in range(study_count):
        X, y, covariates = simulate_study(scenario, seed)
        scheme = gx.kfold(3, repeats=1)
        test = gx.permutation_test(
            method, X, y, covariates=covariates, n_permutations=19, scheme=scheme, seed=seed
        )
        p_values.append(test.p_value)
    rate = format_rate([p_value <= 0.05 for p_value in p_values])
    print(
        f"{scenario}: permutation p <= 0.05 in {rate}; mean p {np.mean(p_values):.2f}", flush=True
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=60, help="for each null scenario")
    parser.add_argument("--permutation-studies", type=int, default=60)
    parser.add_argument("--repeats", type=int, default=1, help="of 10-fold cross-validation")
    arguments = parser.parse_args()
    for report, count in (
        (functools.partial(report_declarations, repeats=arguments.repeats), arguments.studies),
        (report_permutation_tests, arguments.permutation_studies),
    ):
        for scenario in (*NULL_SCENARIOS, *EFFECTS) if count else ():
            report(scenario, count if scenario in NULL_SCENARIOS else max(count // 4, 1))


if __name__ == "__main__":
    main()
