"""An ER model from one platform of breast_two_platforms, bridged to the other.

    python benchmarks/platform_bridging.py DATA_DIRECTORY

The default method is trained on all samples of one study. Each seed splits the other study into
bridging samples, whose labels are not used, and test samples. No call counts as an error.
"""

import argparse
from pathlib import Path

import numpy as np
from public_data import load_dataset

import gxstats as gx

SEED_COUNT = 20
TARGET = 0.85
SETTINGS = [("standardize", 50), ("combat", 50), ("standardize", 20)]


def measure_split(model, X, truth, seed, method, bridging_count):
    """Sensitivity and specificity on the samples that were not used to bridge."""
    bridging, test = np.split(np.random.default_rng(seed).permutation(len(X)), [bridging_count])
    bridged = model.bridge_platform(X.iloc[bridging], method=method)
    is_correct = bridged.predict(X.iloc[test])["call"] == truth.iloc[test]
    return is_correct.groupby(truth.iloc[test]).mean()[["ER+", "ER-"]]


def report_direction(X, samples, source, target):
    is_source, truth = samples["study"] == source, samples["class"]
    model = gx.method(positive="ER+").fit(X[is_source], truth[is_source]).lock()
    for method, count in SETTINGS:
        rates = np.array(
            [
                measure_split(model, X[~is_source], truth[~is_source], seed, method, count)
                for seed in range(SEED_COUNT)
            ]
        )
        spreads = " | ".join(
            f"{np.median(r):.2f} ({r.min():.2f} to {r.max():.2f})" for r in rates.T
        )
        print(
            f"| {source} to {target} | `{method}` | {count} | {rates[0, 0]:.2f}, {rates[0, 1]:.2f} "
            f"| {spreads} | {(rates >= TARGET).all(axis=1).sum()} |"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    expression, sample_table = load_dataset(parser.parse_args().directory, "breast_two_platforms")
    print(
        "| Direction | Method | Bridging samples | Seed 0 | Sensitivity | Specificity "
        f"| Both ≥ {TARGET}, of {SEED_COUNT} |\n|---|---|--:|---|---|---|--:|"
    )
    report_direction(expression, sample_table, "VDX", "NKI")
    report_direction(expression, sample_table, "NKI", "VDX")
