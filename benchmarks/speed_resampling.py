"""Nested cross-validation, permutations, Lai's comparison, learning curves and two workers.

python benchmarks/speed_resampling.py [nested lai learning workers]
"""

import sys
import warnings

import numpy as np
from lai_methods import METHODS
from sklearn import model_selection as sk
from sklearn.feature_selection import RFE, SelectKBest
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from timing import measure_min_time, print_header, print_row

import gxstats as gx

SINGLE_KFOLD = gx.kfold(10, repeats=1)
TUNED = gx.method("t+nmc", preprocess="none")
SIZES = [1, 2, 5, 10, 20, 30, 50, 100, 150, 200]


def simulate_study(cases, controls, n_genes, seed=0):
    data = gx.datasets.simulate(
        cases,
        controls,
        n_genes=n_genes,
        n_informative=40,
        block_size=20,
        correlation=0.4,
        seed=seed,
    )
    return data.expression.to_numpy(), (data.samples["class"] == "case").to_numpy()


def build_pipeline(k=10):
    return make_pipeline(SelectKBest(k=k), NearestCentroid())


def build_grid_search():
    grid = {"selectkbest__k": SIZES}
    return sk.GridSearchCV(build_pipeline(), grid, cv=10, scoring="balanced_accuracy")


def check_same_calls(X, y):
    """The two sides tune over different sizes, so their calls are compared at each fixed size."""
    folds = sk.StratifiedKFold(10)
    for k in SIZES:
        method = gx.method("t+nmc", n_genes=k, preprocess="none")
        calls = gx.resample(method, X, y, scheme=folds).predictions().sort_values("sample")["call"]
        assert calls.tolist() == sk.cross_val_predict(build_pipeline(k), X, y, cv=folds).tolist()


def time_nested_cv():
    X, y = simulate_study(25, 47, 3571)
    check_same_calls(X, y)
    peer, _ = measure_min_time(
        lambda: sk.cross_val_score(build_grid_search(), X, y, cv=10), runs=1, warm_up=False
    )
    own_seconds, _ = measure_min_time(
        lambda: gx.resample(TUNED, X, y, scheme=SINGLE_KFOLD), runs=20
    )
    work = "Nested CV of `t+nmc`, 10 outer and 10 inner folds, 72 × 3,571"
    print_row(work, "scikit-learn `GridSearchCV`, only 10 sizes", peer, own_seconds, "100×")
    own_seconds, _ = measure_min_time(
        lambda: gx.permutation_test(TUNED, X, y, n_permutations=1000), runs=1, warm_up=False
    )
    print_row(
        "1,000 permutations of that",
        "ten runs of `GridSearchCV` (one timed)",
        10 * peer,
        own_seconds,
        "1×",
    )


def time_lai_comparison():
    X, y = simulate_study(25, 47, 3571)
    gx.compare_methods(METHODS, X[:, :100], y, scheme=gx.holdout())
    own_seconds, result = measure_min_time(
        lambda: gx.compare_methods(METHODS, X, y, scheme=SINGLE_KFOLD), runs=1, warm_up=False
    )
    splits = result.results[result.best].split_plan.splits

    def eliminate():
        for split in splits:
            RFE(SVC(kernel="linear", C=100), n_features_to_select=1).fit(
                X[split.train], y[split.train]
            )

    peer, _ = measure_min_time(eliminate, runs=1, warm_up=False)
    work = "Lai's 13 methods, 10 outer and 10 inner folds, 72 × 3,571"
    print_row(work, "scikit-learn `RFE` on the ten outer folds alone", peer, own_seconds, "1×")


def time_learning_curve():
    X, y = simulate_study(50, 50, 10_000)
    check_same_calls(X, y)
    sizes = np.linspace(27, 90, 10).round().astype(int)
    own_seconds, _ = measure_min_time(
        lambda: gx.learning_curve(TUNED, X, y, sizes=sizes, subsamples=50), runs=2
    )
    two = sk.StratifiedShuffleSplit(2, test_size=10, random_state=0)
    peer, _ = measure_min_time(
        lambda: sk.learning_curve(
            build_grid_search(), X, y, train_sizes=sizes, cv=two, scoring="roc_auc"
        ),
        runs=1,
        warm_up=False,
    )
    name = "scikit-learn `learning_curve` (2 subsamples timed, × 25)"
    print_row(
        "Learning curve, 10 sizes × 50 subsamples, 100 × 10,000",
        name,
        25 * peer,
        own_seconds,
        "20×",
    )


def time_two_workers():
    X, y = simulate_study(100, 100, 20_000)
    scheme = gx.kfold(repeats=30)
    (one, serial), (two, parallel) = (
        measure_min_time(lambda n=n: gx.resample(TUNED, X, y, scheme=scheme, n_jobs=n), runs=2)
        for n in (1, 2)
    )
    assert serial.predictions().equals(parallel.predictions())
    print_row("Two workers: nested CV × 30 repeats, 200 × 20,000", "one worker", one, two, "1.6×")


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "The least populated class")
    parts = {
        "nested": time_nested_cv,
        "lai": time_lai_comparison,
        "learning": time_learning_curve,
        "workers": time_two_workers,
    }
    print_header()
    for name in sys.argv[1:] or parts:
        parts[name]()
