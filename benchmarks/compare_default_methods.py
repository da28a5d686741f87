"""Nested balanced error of the default method, t+dlda and cv.glmnet, on identical folds.

python benchmarks/compare_default_methods.py DATA_DIRECTORY tuning|held-out [METHOD]...

The results of cv.glmnet are cached in the temporary directory, by the hash of its input.
"""

import hashlib
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from public_data import load_contrast
from timing import run_r

from gxstats.core.labels import Classes
from gxstats.core.outcomes import BinaryOutcome
from gxstats.core.splits import assign_stratified_folds
from gxstats.training.binding import bind_method
from gxstats.training.registry import DEFAULT_METHOD

FOLD_COUNT, REPEAT_COUNT = 5, 2
GLMNET_ALPHAS = {"cv.glmnet, α = 1": 1, "cv.glmnet, α = 0.5": 0.5}
CACHE_DIRECTORY = Path(tempfile.gettempdir()) / "gxstats-glmnet-cache"
CLASSES = Classes(True, False)
# The default method was designed on the first half, and fixed before it ran on the second.
HALVES = {
    "tuning": [
        *("leukemia_golub", "prostate_singh", "dlbcl_alizadeh", "breast_mammaprint"),
        *("breast_nki70", "rnaseq_pickrell", "breast_sorlie_subtypes", "leukemia_chiaretti"),
        *("ovarian_four_cohorts", "breast_two_platforms"),
    ],
    "held-out": [
        *("colon_alon", "cns_pomeroy", "breast_vantveer", "breast_vdx_er", "dlbcl_rosenwald"),
        *("srbct_khan", "lymphoma_alizadeh_3class", "dlbcl_lenz", "bladder_batches"),
        "dlbcl_rosenwald_240",
    ],
}

R_CODE = """
suppressMessages(library(glmnet)); set.seed(1)
for (path in sort(list.files("{directory}", full.names = TRUE))) {{
  d <- matrix(readBin(path, "double", file.size(path) / 8), nrow = {row_count}, byrow = TRUE)
  train <- d[, 2] == 1; y <- d[train, 1]; x <- d[, -(1:2)]
  w <- ifelse(y == 1, 1 / mean(y), 1 / mean(1 - y))
  fit <- cv.glmnet(x[train, ], y, family = "binomial", weights = w, alpha = {alpha})
  cat(sum(coef(fit, s = "lambda.min")[-1] != 0), predict(fit, x, s = "lambda.min"), "")
}}
"""


def run_glmnet(tables, alpha):
    """Return cv.glmnet's gene count and its scores at lambda.min, in one row per table.

    A table's columns are the outcome, the training mask and the genes.
    """
    digest = hashlib.sha256(R_CODE.encode())
    for table in tables:
        digest.update(table.astype(np.float32).tobytes())
    cache_path = CACHE_DIRECTORY / f"{digest.hexdigest()}-{alpha}.json"
    if not cache_path.exists():
        with tempfile.TemporaryDirectory() as directory:
            for index, table in enumerate(tables):
                table.tofile(Path(directory) / f"{index:02}")
            output = run_r(R_CODE.format(directory=directory, row_count=len(table), alpha=alpha))
        CACHE_DIRECTORY.mkdir(exist_ok=True)
        cache_path.write_text(json.dumps(output))
    return np.reshape(json.loads(cache_path.read_text()), (len(tables), -1))


def evaluate_method(name, X, y, patients, fold):
    """Return the balanced error and the mean gene count over one pass of the folds."""
    # A method without selection gives cv.glmnet the default preprocessing of each training set.
    learner = bind_method("all+dlda" if name in GLMNET_ALPHAS else name, X, CLASSES)
    outcome, rows = BinaryOutcome(y, CLASSES), np.arange(len(y))
    fits = [
        learner.train(rows[fold != index], outcome, patients, np.random.SeedSequence(index))
        for index in range(FOLD_COUNT)
    ]
    if name in GLMNET_ALPHAS:
        tables = [
            np.column_stack([y, fold != index, fit.preprocess_rows(rows)])
            for index, fit in enumerate(fits)
        ]
        output = run_glmnet(tables, GLMNET_ALPHAS[name])
        gene_counts, all_calls = output[:, 0], output[:, 1:] >= 0
    else:
        gene_counts = [len(fit.genes) for fit in fits]
        all_calls = np.array([fit.predict(rows)[1] == 1 for fit in fits])
    calls = all_calls[fold, rows]
    return (np.mean(calls[~y]) + np.mean(~calls[y])) / 2, np.mean(gene_counts)


def main(data_directory, half, *names):
    records = []
    for dataset in HALVES[half]:
        X, y, patients = load_contrast(data_directory, dataset)
        for repeat in range(REPEAT_COUNT):
            fold = assign_stratified_folds(y, FOLD_COUNT, np.random.default_rng(repeat), patients)
            for name in names or [DEFAULT_METHOD, "t+dlda", *GLMNET_ALPHAS]:
                error, gene_count = evaluate_method(name, X, y, patients, fold)
                records.append((dataset, name, 100 * error, gene_count))
    runs = pd.DataFrame(records, columns=["dataset", "method", "error", "gene_count"])
    means = runs.groupby(["method", "dataset"], sort=False).mean()
    table = means["error"].unstack("method", sort=False)
    table.loc["**mean**"] = table.mean()
    table.loc["median genes"] = means["gene_count"].groupby("method").median()
    print(f"| | {' | '.join(table.columns)} |\n|---|{'--:|' * table.shape[1]}")
    for label, row in table.iterrows():
        print(f"| {label} | {' | '.join(f'{value:.1f}' for value in row)} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
