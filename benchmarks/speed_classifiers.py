"""SVM-RFE, top scoring pair, Liknon and lasso beside their peers, on equal answers.

python benchmarks/speed_classifiers.py
"""

import resource
import signal
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy import optimize, stats
from sklearn.feature_selection import RFE
from sklearn.svm import SVC
from timing import measure_min_time, print_header, print_row, run_r

import gxstats as gx
from gxstats.algorithms.lasso import PENALTY_FRACTIONS
from gxstats.algorithms.liknon import COSTS
from gxstats.core.splits import assign_stratified_folds


def simulate_study(n, n_genes=3571):
    """About as separable and as correlated as the leukaemia data that have this shape."""
    n_positive = round(0.35 * n)
    data = gx.datasets.simulate(
        n_positive,
        n - n_positive,
        n_genes=n_genes,
        n_informative=100,
        block_size=20,
        correlation=0.4,
    )
    return data.expression.to_numpy(), (data.samples["class"] == "case").to_numpy()


def time_fit(name, x, y, **options):
    method = gx.method(name, preprocess="none", **options)
    return measure_min_time(lambda: method.fit(x, y))


def time_svm_rfe():
    x, y = simulate_study(65)
    seconds, fit = time_fit("svm_rfe+svm", x, y, n_genes=20, prior="sample")
    # The order is sensitive to the solver's tolerance, so equal answers need a tight one.
    for label, tolerance in [("default tolerance", 1e-3), ("tolerance 1e-7", 1e-7)]:
        rfe = RFE(SVC(kernel="linear", C=100, tol=tolerance), n_features_to_select=20)
        peer, fitted_rfe = measure_min_time(
            lambda rfe=rfe: rfe.fit(x - x.mean(axis=0), y), runs=1, warm_up=False
        )
        common = len(set(np.flatnonzero(fitted_rfe.support_)) & set(fit.genes_))
        peer_name = f"scikit-learn `RFE`, {label} ({common} of our 20 genes)"
        print_row("SVM-RFE, 65 × 3,571", peer_name, peer, seconds, "50×")


def time_top_pair():
    x, y = simulate_study(72)

    def search_with_numpy():
        ranks = stats.rankdata(x, axis=1).astype(np.int16)
        positive, negative, best = ranks[y], ranks[~y], 0
        for g in range(x.shape[1] - 1):
            in_positive = (positive[:, g + 1 :] < positive[:, [g]]).sum(axis=0)
            in_negative = (negative[:, g + 1 :] < negative[:, [g]]).sum(axis=0)
            best = max(best, np.abs(in_positive / y.sum() - in_negative / (~y).sum()).max())
        return best

    (peer, score), (seconds, fit) = (
        measure_min_time(search_with_numpy, runs=3),
        time_fit("tsp", x, y),
    )
    assert np.isclose(score, fit.tidy()["pair_score"].item())
    print_row("Top scoring pair, 72 × 3,571", "NumPy on int16 ranks", peer, seconds, "10×")


def time_liknon(k=3):
    x, y = simulate_study(65)
    fold = assign_stratified_folds(y, k, np.random.default_rng(0))

    def solve(rows, cost):
        signs, n = np.where(y[rows], 1.0, -1.0)[:, None], rows.sum()
        margins = np.hstack([signs * x[rows], -signs * x[rows], np.eye(n), signs])
        costs = [*np.ones(2 * x.shape[1]), *np.full(n, cost), 0]
        bounds = [(0, None)] * (len(costs) - 1) + [(None, None)]
        solution = optimize.linprog(costs, -margins, -np.ones(n), bounds=bounds).x
        return np.subtract(*solution[: 2 * x.shape[1]].reshape(2, -1)), solution[-1]

    def tune_with_linprog():
        is_error = np.zeros((len(y), len(COSTS)))
        for f in range(k):
            for column, cost in enumerate(COSTS):
                weights, intercept = solve(fold != f, cost)
                is_error[fold == f, column] = (x[fold == f] @ weights + intercept >= 0) != y[
                    fold == f
                ]
        errors = (is_error[y].mean(axis=0) + is_error[~y].mean(axis=0)) / 2
        return errors, solve(fold >= 0, fit.lock().record.settings["cost"])[0]

    seconds, fit = time_fit("liknon", x, y, prior="sample", inner_folds=k)
    peer, (errors, weights) = measure_min_time(tune_with_linprog, runs=1, warm_up=False)
    assert np.allclose(errors, fit.tuning_["balanced_error"])
    assert np.allclose(weights[fit.genes_], fit.tidy()["estimate"], atol=1e-6)
    work = f"Liknon, 10 penalties on {k} folds and a refit, 65 × 3,571"
    print_row(work, "`scipy.optimize.linprog`", peer, seconds, "50×")


def time_lasso(n, n_genes):
    x, y = simulate_study(n, n_genes)
    seconds, fit = time_fit("lasso", x, y, prior="sample")
    fold = assign_stratified_folds(y, 10, np.random.default_rng(0))
    with tempfile.TemporaryDirectory() as directory:
        np.column_stack([y, fold + 1, x]).tofile(path := Path(directory) / "table")
        peer, *weights = run_r(f"""
            suppressMessages(library(glmnet))
            d <- matrix(readBin("{path}", "double", {n * (n_genes + 2)}), {n}, byrow = TRUE)
            y <- d[, 1]; x <- d[, -(1:2)]
            run <- function() cv.glmnet(x, y, family = "binomial", foldid = d[, 2],
                nlambda = {len(PENALTY_FRACTIONS) + 1}, type.measure = "class")
            times <- replicate(4, system.time(run())[["elapsed"]])
            exact <- glmnet(x, y, family = "binomial", thresh = 1e-14,
                lambda = {fit.lock().record.settings["penalty"]} * c(8, 4, 2, 1))
            cat(min(times), exact$beta[, 4])""")
    assert np.allclose(np.array(weights)[fit.genes_], fit.tidy()["estimate"], atol=1e-3)
    work = f"Tuned lasso, 50 penalties, 10 folds, {n} × {n_genes:,}"
    print_row(work, "`cv.glmnet`", peer, seconds, "1×")


def measure_large_pair_search():
    x, y = simulate_study(200, 20_000)
    gx.method("tsp").fit(x[:, :100], y)
    before, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.perf_counter()
    gx.method("tsp").fit(x, y)
    seconds = time.perf_counter() - start
    megabytes = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024

    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, seconds / 2)
    start = time.perf_counter()
    try:
        gx.method("tsp").fit(x, y)
    except KeyboardInterrupt:
        delay = time.perf_counter() - start - seconds / 2
    return (
        f"All pairs of 200 × 20,000: {seconds:.2f} s; peak memory rose by {megabytes:.0f} MB; "
        f"an interrupt was heard after {1000 * delay:.0f} ms."
    )


if __name__ == "__main__":
    scale = measure_large_pair_search()  # first, while the peak memory is still low
    print_header()
    time_svm_rfe()
    time_top_pair()
    time_liknon()
    time_lasso(72, 3571)
    time_lasso(250, 10_000)
    print(f"\n{scale}")
