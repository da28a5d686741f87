"""On pure noise, estimates should average chance and tests should keep their level.

python benchmarks/noise_resampling.py [methods choice replicates permutation comparison]
"""

import time

import numpy as np
from scipy import stats
from simulated_studies import Setting, parse_arguments, print_table

import gxstats as gx
from gxstats.core.workers import limit_native_threads

NOISE = Setting(30, 0.4, 0, 0.3, n_genes=100)
SINGLE_KFOLD = gx.kfold(5, repeats=1)
TEN_METHODS = [
    *(gx.method("t+nmc", n_genes=n) for n in (1, 5, 50)),
    *("snr+dlda", "wilcoxon+nmc", "t+naive_bayes", "all+nmc", "ccp", "tsp", "pam"),
]


def format_mean_and_error(values):
    return f"{np.mean(values):.3f} ± {stats.sem(values):.3f}"


def format_performance(results):
    """Mean AUC and balanced error. For a method that abstains, the error is that of its calls."""
    tables = [result.tidy().set_index("term")["estimate"] for result in results]
    errors = [table.get("balanced_error_of_calls", table["balanced_error"]) for table in tables]
    areas = [table["auc"] for table in tables]
    defined_errors = np.array(errors)[~np.isnan(errors)]
    return f"{format_mean_and_error(areas)} | {format_mean_and_error(defined_errors)}"


def run_all_methods(runs=200):
    """Every selector with nmc, every rule with t, and every whole method; each on its own data."""
    spelling = {"selector": "{}+nmc", "rule": "t+{}", "whole method": "{}"}
    names = dict.fromkeys(
        spelling[kind].format(name)
        for name, kind in gx.methods().query("outcomes.str.contains('binary')")["kind"].items()
    )

    def build_row(index, name):
        seeds = range(index * runs, (index + 1) * runs)
        results = [
            gx.resample(name, *NOISE.draw_study(s), scheme=SINGLE_KFOLD, seed=s) for s in seeds
        ]
        return f"`{name}` | {format_performance(results)}"

    print_table("Method | AUC | Balanced error", (build_row(*pair) for pair in enumerate(names)))


def run_method_selection(runs=400):
    inside, picked = [], []
    for seed in range(runs):
        X, y = NOISE.draw_study(seed)
        inside.append(gx.resample(TEN_METHODS, X, y, scheme=SINGLE_KFOLD, seed=seed))
        compared = gx.compare_methods(TEN_METHODS, X, y, scheme=SINGLE_KFOLD, seed=seed)
        picked.append(compared.results[compared.best])
    rows = [
        f"chosen inside each fold | {format_performance(inside)}",
        f"picked afterwards | {format_performance(picked)}",
    ]
    print_table("Best of ten methods | AUC | Balanced error", rows)


def run_replicate_samples(runs=400):
    patient = np.arange(2 * NOISE.n) // 2

    def iter_results(method, scheme, ids):
        for seed in range(runs):
            X, y = (each.to_numpy()[patient] for each in NOISE.draw_study(seed))
            X = X + np.random.default_rng(seed).normal(0, 0.05, X.shape)
            yield gx.resample(method, X, y, scheme=scheme, patient=ids, seed=seed)

    bootstrap = gx.bootstrap(10, estimator="out_of_bag")
    cases = [
        ("t+nmc", "5 folds", SINGLE_KFOLD),
        ("t+knn", "5 folds", SINGLE_KFOLD),
        ("t+nmc", "bootstrap", bootstrap),
    ]
    rows = (
        f"`{method}` | {name} | {'no' if ids is False else 'yes'} | "
        f"{format_performance(iter_results(method, scheme, ids))}"
        for method, name, scheme in cases
        for ids in (patient, False)
    )
    print_table("Method | Scheme | Patient ids | AUC | Balanced error", rows)


def run_permutation_test(runs=1000):
    """With 19 permutations, an exact p-value is uniform on 0.05, 0.10, ..., 1."""
    test_options = {"n_permutations": 19, "scheme": gx.kfold(3, repeats=1)}

    def simulate_p_value(seed, confounded, within_sites):
        X, y = NOISE.draw_study(seed)
        site = y ^ (np.random.default_rng(seed).random(len(y)) < 0.2)
        X = X.add(1.0 * site * confounded, axis=0)
        strata = site if within_sites else None
        return gx.permutation_test("t+nmc", X, y, site=strata, seed=seed, **test_options).p_value

    def build_row(label, count, *design):
        p = np.array([simulate_p_value(seed, *design) for seed in range(count)])
        shares = " | ".join(
            f"{100 * np.mean(p <= level + 1e-9):.1f}" for level in (0.05, 0.25, 0.5)
        )
        fit = stats.chisquare(np.bincount((p * 20 - 0.5).astype(int) // 2, minlength=10)).pvalue
        return f"{label} | {count} | {shares} | {fit:.2g}"

    cases = [
        ("noise", runs, False, False),
        ("site effect only, permuted within sites", runs, True, True),
        ("site effect only, sites ignored", runs // 10, True, False),
    ]
    heading = "Data | Runs | p ≤ 0.05 (%) | p ≤ 0.25 (%) | p ≤ 0.5 (%) | Test of uniformity"
    print_table(heading, (build_row(*case) for case in cases))


def run_method_comparison(runs=1000):
    """Two methods that are equally good, as all are on noise."""
    pair = [gx.method("t+nmc", n_genes=2), gx.method("t+nmc", n_genes=50)]

    def build_row(label, scheme):
        tests = [
            gx.compare_methods(pair, *NOISE.draw_study(seed), scheme=scheme, seed=seed).estimates[
                -1
            ]
            for seed in range(runs)
        ]
        return f"{label} | {100 * np.mean([test.p_value <= 0.05 for test in tests]):.1f}"

    schemes = {
        "5 folds × 4": gx.kfold(5, repeats=4),
        "5 folds, once": SINGLE_KFOLD,
        "hold-out": gx.holdout(),
    }
    print_table("Scheme | p ≤ 0.05 (%)", (build_row(*each) for each in schemes.items()))


if __name__ == "__main__":
    parts = {
        "methods": run_all_methods,
        "choice": run_method_selection,
        "replicates": run_replicate_samples,
        "permutation": run_permutation_test,
        "comparison": run_method_comparison,
    }
    for name in parse_arguments(__doc__, parts).parts:
        start = time.process_time()
        with limit_native_threads():
            parts[name]()
        print(f"{name}: {time.process_time() - start:.0f} s\n")
