"""The AUC and its intervals beside pROC and scikit-learn, and memory at scale."""

import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from timing import measure_min_time, print_header, print_row, run_r

import gxstats as gx

PROC = """
suppressMessages(library(pROC)); set.seed(1)
d <- matrix(readBin("{path}", "double", {n} * 2), ncol = 2); y <- d[, 1]; s <- d[, 2]
work <- function() ci.auc(roc(y, s, levels = c(0, 1), direction = "<", quiet = TRUE), {options})
seconds <- Inf
for (i in 1:{runs}) seconds <- min(seconds, system.time(limits <- work())[["elapsed"]])
cat(sprintf("%.15g", c(seconds, limits[1], limits[3])))
"""


def simulate_scores(n):
    rng = np.random.default_rng(n)
    truth = rng.integers(0, 2, n)
    return truth, rng.normal(size=n) + truth


def time_proc(truth, score, options, runs):
    """pROC's minimum time, and its two limits."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "scores.bin")
        np.concatenate([truth, score]).tofile(path)
        seconds, *limits = run_r(
            PROC.format(path=path.as_posix(), n=len(truth), options=options, runs=runs)
        )
    return seconds, limits


def time_bootstrap(n, target, runs):
    truth, score = simulate_scores(n)
    seconds, curve = measure_min_time(
        lambda: gx.roc(truth, score, method="bootstrap", n_boot=2000), runs=15
    )
    peer, limits = time_proc(
        truth, score, 'method = "bootstrap", boot.n = 2000, progress = "none"', runs
    )
    row = curve["auc"]  # two sets of 2,000 resamples differ by about 0.085 standard errors
    np.testing.assert_allclose([row.conf_low, row.conf_high], limits, atol=0.3 * row.std_error)
    print_row(f"Bootstrap AUC, 2,000 resamples, n = {n:,}", "pROC", peer, seconds, target)


def time_million_scores():
    truth, score = simulate_scores(1_000_000)
    seconds, curve = measure_min_time(lambda: gx.roc(truth, score))
    peer, limits = time_proc(truth, score, 'method = "delong"', 3)
    np.testing.assert_allclose(curve.confint().loc["auc_delong"], limits, rtol=1e-9)
    work = "AUC with interval, n = 1,000,000"
    print_row(work, "pROC", peer, seconds, "10×")
    peer, area = measure_min_time(lambda: roc_auc_score(truth, score), runs=3)
    np.testing.assert_allclose(curve.auc, area, rtol=1e-12)
    print_row(work, "scikit-learn, AUC alone", peer, seconds, "2×")


def measure_memory(work, run, *inputs):
    """Print the peak memory, the inputs included, as a multiple of the inputs."""
    size = sum(np.asarray(values).nbytes for values in inputs)
    seconds = measure_min_time(lambda: run(*inputs), runs=1)[0]
    tracemalloc.start()
    run(*inputs)
    peak = size + tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    print(
        f"| {work} | {size / 1e6:,.0f} MB | {peak / 1e6:,.0f} MB | {peak / size:.1f}× | 5× | "
        f"{seconds:.2g} s |"
    )


def print_memory_table():
    print(
        "\n| Work | Data | Peak, with the data | Ratio | Limit | Time |\n|---|--:|--:|--:|--:|--:|"
    )
    truth, score = simulate_scores(10_000_000)
    measure_memory("`roc`, 10 million scores", gx.roc, truth == 1, score)
    measure_memory("`roc`, 10 million tied scores", gx.roc, truth == 1, score.round(3))
    for n in (100, 1000):
        table = pd.DataFrame(np.random.default_rng(0).normal(size=(n, 20_000)))
        measure_memory(f"`marker_table`, {n:,} × 20,000", gx.marker_table, truth[:n], table)


if __name__ == "__main__":
    print_header()
    time_bootstrap(500, "150×", runs=3)
    time_bootstrap(10_000, "80×", runs=1)
    time_million_scores()
    print_memory_table()
