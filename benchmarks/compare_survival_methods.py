"""Nested concordance of the prognostic methods, on the same folds as cv.glmnet's lasso and ridge.

python benchmarks/compare_survival_methods.py DATA_DIRECTORY development|confirmation [METHOD]...

cv.glmnet's scores are cached in the temporary directory, under a hash of its code and input.
"""

import hashlib
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from public_data import load_dataset
from timing import run_r

import gxstats as gx
from gxstats.core.splits import assign_stratified_folds
from gxstats.training.binding import bind_method

FOLD_COUNT = 5
# (data set, cohort). The halves were fixed before any method was run, and share no cohort.
HALVES = {
    "development": [
        ("ovarian_gillet", None),
        ("breast_six_cohorts", "MAINZ"),
        ("breast_vdx_er", None),
        ("ovarian_four_cohorts", "study13"),
        ("dlbcl_lenz", "CHOP"),
        ("dlbcl_rosenwald_240", None),
    ],
    "confirmation": [
        ("breast_six_cohorts", "TRANSBIG"),
        ("breast_nki70", None),
        ("breast_two_platforms", "NKI"),
        ("ovarian_four_cohorts", "study16"),
        ("dlbcl_lenz", "R-CHOP"),
        ("ovarian_karlan", None),
    ],
}
GLMNET_ALPHAS = {"cv.glmnet lasso": 1, "cv.glmnet ridge": 0}
# Like cv.glmnet, all but the first only impute missing values.
METHODS = {
    "default, auto preprocessing": gx.method(),
    "default": gx.method(preprocess=["impute"]),
    "default, 200 genes": gx.method(preprocess=["impute"], max_genes=200),
    "default, 20 genes": gx.method(preprocess=["impute"], max_genes=20),
} | {
    name: gx.method(name, preprocess=["impute"])
    for name in ("all+ridge", "cox_score+ridge", "ccp", "superpc", "lasso")
}

# glmnet refuses a time of 0. Adding 1 to every time leaves the partial likelihood unchanged.
R_CODE = """
suppressMessages({{library(glmnet); library(survival)}}); set.seed(1)
d <- matrix(readBin("{path}", "double", {cells}), nrow = {rows}, byrow = TRUE)
y <- Surv(d[, 1] + 1, d[, 2]); fold <- d[, 3]; x <- d[, -(1:3)]; score <- numeric(nrow(x))
for (f in unique(fold)) {{
  z <- x; train <- fold != f
  for (g in which(colSums(is.na(x)) > 0)) z[is.na(x[, g]), g] <- median(x[train, g], na.rm = TRUE)
  z[is.na(z)] <- 0
  fit <- suppressWarnings(
    cv.glmnet(z[train, ], y[train], family = "cox", alpha = {alpha}, nfolds = 5))
  score[!train] <- predict(fit, z[!train, , drop = FALSE], s = "lambda.min")
}}
cat(format(score, digits = 17))
"""


def load_cohort(data_directory, name, cohort):
    """Return the expression matrix, the times and the event indicators."""
    X, samples = load_dataset(data_directory, name)
    is_included = samples["time"].notna() & samples["event"].notna()
    if cohort:
        is_included &= samples["study"] == cohort
    X, samples = X[is_included], samples[is_included]
    X = X.loc[:, X.max() > X.min()]
    return X, samples["time"].to_numpy(float), samples["event"].to_numpy(float) == 1


def score_with_glmnet(alpha, X, time, event, fold):
    table = np.column_stack([time, event, fold, X.to_numpy(float)])
    digest = hashlib.sha256(table.tobytes() + f"{alpha}{R_CODE}".encode()).hexdigest()[:16]
    cache_path = Path(tempfile.gettempdir()) / f"gxstats-glmnet-cox-{digest}.npy"
    if not cache_path.exists():
        with tempfile.TemporaryDirectory() as directory:
            table.tofile(path := Path(directory) / "table")
            code = R_CODE.format(path=path, cells=table.size, rows=len(table), alpha=alpha)
            np.save(cache_path, run_r(code))
    return np.load(cache_path)


def score_with_gxstats(name, X, time, event, fold):
    """Return the held-out scores and the mean gene count."""
    outcome, scores, gene_counts = gx.SurvivalOutcome(time, event), np.empty(len(X)), []
    learner = bind_method(METHODS[name], X, outcome)
    for index in range(FOLD_COUNT):
        seed = np.random.SeedSequence(index)
        trained = learner.train(np.flatnonzero(fold != index), outcome, None, seed)
        scores[fold == index], _ = trained.predict(np.flatnonzero(fold == index))
        gene_counts.append(len(trained.genes))
    return scores, np.mean(gene_counts)


def compute_mean_concordance(time, event, scores, fold):
    """Return Harrell's concordance, averaged over the folds."""
    is_earlier = (time[:, None] < time) | ((time[:, None] == time) & ~event)
    is_comparable = event[:, None] & is_earlier & (fold[:, None] == fold)
    agreement = (np.sign(scores[:, None] - scores) + 1) / 2
    totals = [np.bincount(fold, (is_comparable * a).sum(axis=1)) for a in (agreement, 1)]
    return np.mean(totals[0] / totals[1])


def main(data_directory, half, *names):
    concordances, gene_counts = {}, {}
    for dataset, cohort in HALVES[half]:
        X, time, event = load_cohort(data_directory, dataset, cohort)
        fold = assign_stratified_folds(event, FOLD_COUNT, np.random.default_rng(0))
        label = f"`{dataset}` {cohort or ''} ({len(X)} × {X.shape[1]:,})".replace("  ", " ")
        for name in names or [*GLMNET_ALPHAS, *METHODS]:
            if name in GLMNET_ALPHAS:
                scores = score_with_glmnet(GLMNET_ALPHAS[name], X, time, event, fold)
            else:
                scores, gene_counts[label, name] = score_with_gxstats(name, X, time, event, fold)
            concordances[label, name] = compute_mean_concordance(time, event, scores, fold)
    table = pd.Series(concordances).unstack(sort=False)
    table.loc["**mean**"] = table.mean()
    print(f"| | {' | '.join(table.columns)} |\n|---|{'--:|' * table.shape[1]}")
    for label, row in table.iterrows():
        print(f"| {label} | {' | '.join(f'{value:.3f}' for value in row)} |")
    counts = [[n for (_, m), n in gene_counts.items() if m == name] for name in table.columns]
    print(f"| median genes | {' | '.join(f'{np.median(c):,.0f}' if c else '' for c in counts)} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
