"""Bayes thresholds against the closed form, on normal classes three standard deviations apart."""

import time

import numpy as np
import pandas as pd
from coverage_roc import print_table
from scipy import special

import gxstats as gx

PRIORS = [0.001, 0.01, 0.125, 0.5, 0.75]
DENSITIES = ["empirical", "normal", "normal_unequal", "kde", "logistic"]
SIZES = [100, 1000, 10_000, 100_000]  # in each class
SHIFT, RUNS = 3.0, 15
CLOSED_FORM = SHIFT / 2 - special.logit(PRIORS) / SHIFT


def compute_threshold_errors(density, size, seed):
    """The distance from the closed form; infinite where the rule is not one cut."""
    truth = np.arange(2 * size) < size
    score = np.random.default_rng([size, seed]).normal(size=2 * size) + SHIFT * truth
    results = gx.bayes_thresholds(truth, score, priors=PRIORS, density=density, n_boot=0).results
    return np.nan_to_num(
        np.abs([r.threshold for r in results] - CLOSED_FORM), nan=np.inf, posinf=np.inf
    )


if __name__ == "__main__":
    rows = []
    for density in DENSITIES:
        medians = [
            np.median([compute_threshold_errors(density, n, seed) for seed in range(RUNS)], axis=0)
            for n in SIZES
        ]
        cells = [" / ".join(f"{value:.3f}" for value in column) for column in np.transpose(medians)]
        rows.append([f"`{density}`", *cells])
    print(f"Median absolute error with {' / '.join(f'{n:,}' for n in SIZES)} samples a class.\n")
    headings = [f"Prior {p:g}: {t:.3f}" for p, t in zip(PRIORS, CLOSED_FORM, strict=True)]
    print_table(pd.DataFrame(rows, columns=["Density", *headings]))
    print(f"\nCPU time: {time.process_time():.0f} s")
