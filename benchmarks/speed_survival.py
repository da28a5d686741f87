"""Speed of the prognostic methods beside cv.glmnet, and their memory at 1,000 x 60,000.

python benchmarks/speed_survival.py [speed|memory]
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from timing import measure_min_time, print_header, print_row, run_r

import gxstats as gx

# It prints the time, and the coefficients at the selected penalty after that penalty.
R_CODE = """
suppressMessages({{library(glmnet); library(survival)}}); set.seed(1)
d <- matrix(readBin("{path}", "double", {cells}), nrow = {rows}, byrow = TRUE)
y <- Surv(d[, 1], d[, 2]); x <- d[, -(1:2)]
seconds <- system.time(fit <- suppressWarnings(cv.glmnet(x, y, family = "cox", nfolds = 10)))[3]
cat(seconds, format(c(fit$lambda.min, as.numeric(coef(fit, s = "lambda.min"))), digits = 17))
"""


def simulate_cohort(n, gene_count):
    """Ten prognostic genes, and about a third of the patients censored."""
    rng = np.random.default_rng(0)
    values = rng.standard_normal((n, gene_count))
    event_time = rng.exponential(np.exp(-0.4 * values[:, :10].sum(axis=1)))
    censoring_time = rng.exponential(2, n)
    X = pd.DataFrame(values, columns=[f"g{g}" for g in range(gene_count)], copy=False)
    return X, gx.SurvivalOutcome(np.fmin(event_time, censoring_time), event_time < censoring_time)


def measure_speed():
    X, outcome = simulate_cohort(200, 5000)
    table = np.column_stack([outcome.time, outcome.event, X])
    with tempfile.TemporaryDirectory() as directory:
        table.tofile(path := Path(directory) / "table")
        code = R_CODE.format(path=path, cells=table.size, rows=len(table))
        peer_seconds, penalty, *expected = run_r(code)
    weights = gx.method("lasso", penalty=penalty, preprocess="none").fit(X, outcome).tidy()
    weights = weights.set_index("term")["estimate"].reindex(X.columns, fill_value=0)
    np.testing.assert_allclose(weights, expected, atol=2e-3)

    print_header()
    lasso = gx.method("lasso", preprocess="none")
    seconds, _ = measure_min_time(lambda: lasso.fit(X, outcome), runs=3)
    print_row("Tuned Cox lasso, 200 × 5,000, 10 folds", "`cv.glmnet`", peer_seconds, seconds, "5×")
    for repeats, target in ((1, "10×"), (10, "")):
        scheme = gx.kfold(10, repeats=repeats)
        seconds, _ = measure_min_time(
            lambda scheme=scheme: gx.resample(None, X, outcome, scheme=scheme, n_jobs=1), runs=3
        )
        work = "Nested CV of the default prognostic method, 10 outer and 10 inner folds"
        work = work if repeats == 1 else f"{repeats} repeats of that"
        print_row(work, "one such `cv.glmnet` fit", peer_seconds, seconds, target)


def measure_memory(name):
    """One method, in a process of its own so that the peak memory is its own."""
    X, outcome = simulate_cohort(1000, 60_000)
    start = time.perf_counter()
    gx.method(name).fit(X, outcome)
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"| `{name}` | {seconds:.0f} s | {1024 * peak / (8 * X.size):.1f} |", flush=True)


if __name__ == "__main__":
    match sys.argv[1:]:
        case [] | ["speed"]:
            measure_speed()
        case ["memory"]:
            print("| Tuned fit | Time | Peak memory / data |\n|---|--:|--:|", flush=True)
            for method_name in ("averaged_ridge", "ccp", "all+ridge", "lasso"):
                subprocess.run([sys.executable, __file__, "memory", method_name], check=True)
        case ["memory", method_name]:
            measure_memory(method_name)
