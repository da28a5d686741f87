"""Calibration slope of held-out probabilities on the public two-class contrasts.

python benchmarks/calibration_slope.py DATA_DIRECTORY [METHOD]...

A contrast has signal for a method if, in each repeat, the lower 95% limit of the AUC of the
held-out probabilities is above 0.5.
"""

import sys

import numpy as np
import pandas as pd
from compare_default_methods import FOLD_COUNT, HALVES, REPEAT_COUNT
from public_data import load_contrast

import gxstats as gx
from gxstats.core.splits import assign_stratified_folds
from gxstats.training.registry import DEFAULT_METHOD

METHODS = (DEFAULT_METHOD, "t+dlda", "pam", "t+knn", "ccp")


def predict_held_out(name, X, y, patients, fold):
    """Return each sample's held-out probability at the contrast's prevalence; NaN if invalid."""
    probabilities = np.empty(len(y))
    for index in range(FOLD_COUNT):
        is_training = fold != index
        groups = None if patients is None else patients[is_training]
        fit = gx.method(name, random_state=index).fit(X[is_training], y[is_training], groups)
        predicted = fit.lock().predict(X[~is_training], prevalence=y.mean())
        probabilities[~is_training] = predicted["probability"]
    return probabilities


def evaluate_method(name, X, y, patients):
    """Return the mean slope over the repeats: inf under separation, and NaN without signal."""
    slopes = []
    for repeat in range(REPEAT_COUNT):
        fold = assign_stratified_folds(y, FOLD_COUNT, np.random.default_rng(repeat), patients)
        probabilities = predict_held_out(name, X, y, patients, fold)
        if gx.roc(y, probabilities)["auc"].conf_low <= 0.5:
            return np.nan
        slope = gx.calibration(y, probabilities)["calibration_slope"].estimate
        slopes.append(np.inf if np.isnan(slope) else slope)
    return np.mean(slopes)


def print_row(label, values):
    cells = ("no signal" if np.isnan(value) else f"{value:.2f}" for value in values)
    print(f"| {label} | {' | '.join(cells).replace('inf', '∞')} |", flush=True)


def main(data_directory, *names):
    names, slopes = names or METHODS, {}
    print(f"| | {' | '.join(names)} |\n|---|{'--:|' * len(names)}")
    for dataset in (dataset for half in HALVES.values() for dataset in half):
        contrast = load_contrast(data_directory, dataset)
        slopes[dataset] = [evaluate_method(name, *contrast) for name in names]
        print_row(dataset, slopes[dataset])
    table = pd.DataFrame(slopes).T
    for half, datasets in HALVES.items():
        print_row(f"median, {half} half", table.loc[datasets].median())
    print_row("**median**", table.median())


if __name__ == "__main__":
    main(*sys.argv[1:])
