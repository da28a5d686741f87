"""Held-out AUC and accuracy on counts without signal, where cases are sequenced 5 times as deep.

Each cell is the mean over 3 cohorts, of 60 training and 400 test samples, that were not refused.
The last two rows have signal, and show what the guard against depth costs.
"""

import numpy as np
import pandas as pd

import gxstats as gx

METHODS = ["t+dlda", "t+naive_bayes", "t+knn", "ktsp"]
TRAINING_SIZE, SAMPLE_COUNT, DEPTH_RATIO = 60, 460, 5
INFORMATIVE_COUNT = 20
IS_CASE = np.arange(SAMPLE_COUNT) % 2 == 1
COHORTS = {
    "counts": {},
    "Poisson counts": {"dispersion": 0},
    "CPM, 30 genes": {"gene_count": 30, "log_mean": 4, "unit": "cpm"},
    "TPM": {"unit": "tpm"},
    "TPM, 30 genes": {"gene_count": 30, "log_mean": 4, "unit": "tpm"},
    "signal": {"fold_change": 2},
    "signal, equal depths": {"fold_change": 2, "depth_ratio": 1},
}


def simulate_cohort(
    seed,
    gene_count=1000,
    log_mean=2.5,
    dispersion=0.1,
    unit="counts",
    fold_change=1,
    depth_ratio=DEPTH_RATIO,
):
    rng = np.random.default_rng(seed)
    depths = np.where(IS_CASE, depth_ratio, 1) * rng.lognormal(0, 0.15, SAMPLE_COUNT)
    means = depths[:, None] * rng.lognormal(log_mean, 2.2, gene_count)
    means[IS_CASE, :INFORMATIVE_COUNT] *= fold_change
    if dispersion:
        means *= rng.gamma(1 / dispersion, dispersion, means.shape)
    values = rng.poisson(means).astype(float)
    if unit == "tpm":
        values /= rng.lognormal(0, 0.6, gene_count)
    if unit != "counts":
        values *= 1e6 / values.sum(axis=1, keepdims=True)
    return pd.DataFrame(values).rename(columns=str)


def evaluate_method(name, X):
    """AUC and accuracy on the test samples, valid or not; None if the method is refused."""
    try:
        record = gx.method(name).fit(X[:TRAINING_SIZE], IS_CASE[:TRAINING_SIZE]).lock().record
    except gx.InputError:
        return None
    raw, is_case = X[TRAINING_SIZE:][record.required_genes].to_numpy(), IS_CASE[TRAINING_SIZE:]
    scores = record.rule.score(record.preprocessing.apply(raw, record.gene_positions))
    return gx.roc(is_case, scores).auc, np.mean(
        (record.decision.assign_calls(scores) == 1) == is_case
    )


def format_cell(results):
    fitted = [result for result in results if result is not None]
    if not fitted:
        return "refused"
    auc, accuracy = np.mean(fitted, axis=0)
    refusals = f" ({len(results) - len(fitted)} refused)" if len(fitted) < len(results) else ""
    return f"{auc:.2f} / {accuracy:.2f}{refusals}"


def main():
    print("Cohort", *METHODS, sep=" | ")
    for label, options in COHORTS.items():
        cohorts = [simulate_cohort(seed, **options) for seed in range(3)]
        cells = [format_cell([evaluate_method(name, X) for X in cohorts]) for name in METHODS]
        print(label, *cells, sep=" | ", flush=True)


if __name__ == "__main__":
    main()
