"""Lai's comparison of 13 methods on six data sets, and Golub's classifier on his two cohorts.

python benchmarks/reproduce_papers.py DATA_DIRECTORY
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from lai_methods import METHODS
from public_data import POSITIVE, load_dataset

import gxstats as gx

# Lai et al. (2006), Table 2: error in percent, and its deviation, in the order of METHODS.
PUBLISHED_DLBCL = [2.5, 15.8, 2.5, 15.8, 10.0, 10.8, 16.7, 15.8, 13.3, 27.5, 6.7, 14.2, 9.2]
PUBLISHED_DEVIATIONS = [2.5, 6.4, 2.5, 6.4, 4.3, 3.7, 5.3, 5.2, 5.3, 2.8, 3.5, 5.4, 3.8]


def filter_by_variation(X, floor, min_range):
    """Lai's sets came filtered. This filter looks at all the samples, but never at a class."""
    X = X.clip(floor, 16_000)
    return np.log10(X.loc[:, (X.max() > 5 * X.min()) & (X.max() - X.min() > min_range)])


def preprocess_colon(X, data_directory):
    genes = pd.read_csv(Path(data_directory) / "colon_alon" / "genes.csv", index_col=0)
    genes = genes[genes["control"] == 0].drop_duplicates("source_id")
    logged = np.log10(X[genes.index])
    return logged.sub(logged.mean(axis=1), axis=0)


STUDIES = {
    "Leukaemia": ("leukemia_golub", lambda X, _: filter_by_variation(X, 100, 500)),
    "Colon": ("colon_alon", preprocess_colon),
    "Prostate": ("prostate_singh", lambda X, _: filter_by_variation(X, 10, 50)),
    "CNS": ("cns_pomeroy", lambda X, _: filter_by_variation(X, 100, 500)),
    "Breast": ("breast_vantveer", lambda X, _: X),
    "DLBCL": ("dlbcl_alizadeh", lambda X, _: X),
}


def run_lai_comparison(data_directory):
    columns, sizes = {}, {}
    for label, (name, prepare) in STUDIES.items():
        X, samples = load_dataset(data_directory, name)
        X = prepare(X, data_directory)
        comparison = gx.compare_methods(
            METHODS,
            X,
            samples["class"],
            positive=POSITIVE[name],
            patient=samples.get("patient"),
            scheme=gx.kfold(10, repeats=1),
        )
        table = comparison.table().loc[list(METHODS)]
        columns[label] = [
            f"{100 * row.estimate:.1f} ± {100 * row.fold_se:.1f}{'*' * row.similar_to_best}"
            for row in table.itertuples()
        ]
        worse = int((table["p_adjusted"] < 0.05).sum())
        sizes[label] = (f"{len(X)} × {X.shape[1]:,}", str(worse))
    published = zip(PUBLISHED_DLBCL, PUBLISHED_DEVIATIONS, strict=True)
    columns["DLBCL, published"] = [f"{error} ± {deviation}" for error, deviation in published]
    sizes["DLBCL, published"] = ("47 × 4,026", "")

    print(f"| Method | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for method, *cells in zip(METHODS, *columns.values(), strict=True):
        print(f"| {method} | {' | '.join(cells)} |".replace("*", r"\*"))
    for label, row in zip(
        ("Samples × genes", "Worse than the best at p < 0.05"),
        zip(*sizes.values(), strict=True),
        strict=True,
    ):
        print(f"| {label} | {' | '.join(row)} |")


def run_golub_classifier(data_directory):
    X, samples = load_dataset(data_directory, "leukemia_golub")
    y, is_training = samples["class"], samples["cohort"] == "train"
    pipelines = {
        "floor at 20, log2": [gx.step("clip", floor=20), "log"],
        "100 to 16,000, variation filter, log10": [
            gx.step("clip", floor=100, ceiling=16_000),
            "variation_filter",
            gx.step("log", base=10),
        ],
    }
    print("| Preprocessing | Leave-one-out: called | wrong | Test cohort: called | wrong |")
    print("|---|--:|--:|--:|--:|\n| published | 36 of 38 | | 29 of 34 | |")
    for label, steps in pipelines.items():
        method = gx.method("golub", preprocess=steps, positive="AML")
        training = X[is_training], y[is_training]
        held_out = gx.resample(method, *training, scheme=gx.leave_one_out()).predictions()
        test = method.fit(*training).lock().predict(X[~is_training]).assign(**{"class": y})
        cells = [
            f"{calls['call'].count()} of {len(calls)} | "
            f"{(calls['call'].notna() & (calls['call'] != calls['class'])).sum()}"
            for calls in (held_out, test)
        ]
        print(f"| {label} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    run_golub_classifier(sys.argv[1])
    print()
    run_lai_comparison(sys.argv[1])
