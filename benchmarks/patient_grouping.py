"""False merges and planted copies caught by the search for near-identical profiles.

python benchmarks/patient_grouping.py DATA_DIRECTORY
"""

import argparse
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd

import gxstats as gx
from gxstats.core.replicates import find_replicate_pairs
from gxstats.training.gene_columns import select_gene_columns

NOISE_LEVELS = (0, 0.1, 0.2, 0.3, 0.5)
COPY_COUNT = 20


def add_noise(values, rows, level, rng):
    """Copies of `rows` with noise of `level` times each gene's SD, on a log scale."""
    if level == 0:
        return values[rows]
    is_unlogged = np.nanmax(values) >= 100
    logged = np.arcsinh(values / 50) if is_unlogged else values
    deviations = pd.DataFrame(logged).std().to_numpy()
    copies = logged[rows] + level * deviations * rng.normal(size=logged[rows].shape)
    return 50 * np.sinh(copies) if is_unlogged else copies


def count_caught(values, rows, copies):
    pairs = set(map(tuple, find_replicate_pairs(np.vstack([values, copies])).tolist()))
    return sum((row, len(values) + i) in pairs for i, row in enumerate(rows.tolist()))


def describe_pair(name, X, pair):
    """The pair's correlation, beside the highest of any sample with a third one."""
    values = X.dropna(axis=1).to_numpy()
    values = np.arcsinh(values / 50) if values.max() >= 100 else values
    correlations = np.corrcoef(values - values.mean(axis=0))
    third = np.delete(correlations[pair], pair, axis=1).max()
    first, second = X.index[pair]
    return (
        f"{name}: {first} and {second}: r = {correlations[tuple(pair)]:.3f} "
        f"(with a third sample at most {third:.3f})"
    )


def measure_cohorts(directory):
    results, evidence = [], []
    for position, path in enumerate(sorted(directory.glob("*/expression.csv.gz"))):
        name, X, rng = path.parent.name, gx.read_expression(path), np.random.default_rng(0)
        select_gene_columns(X, None, gx.read_samples(path.parent / "samples.csv"), "class")
        values = X.to_numpy()
        pairs = find_replicate_pairs(values)
        evidence += [describe_pair(name, X, pair) for pair in pairs]
        rows = rng.choice(np.setdiff1d(np.arange(len(X)), pairs), COPY_COUNT, replace=False)
        result = {"half": "held out" if position % 2 else "tuning", "cohort": name}
        result |= {"samples": len(X), "genes": X.shape[1], "pairs": len(pairs)}
        for level in NOISE_LEVELS:
            result[level] = count_caught(values, rows, add_noise(values, rows, level, rng))
        results.append(result)
        if name.startswith("rnaseq"):
            for depth in (0.5, 0.25, 0.1):
                caught = count_caught(values, rows, rng.binomial(values[rows].astype(int), depth))
                evidence.append(f"{name}: {caught} of {COPY_COUNT} caught at {depth:.0%} depth")
    table = pd.DataFrame(results).sort_values("half", ascending=False, kind="stable")
    print(table.to_string(index=False), *evidence, sep="\n")
    halves = table.groupby("half", sort=False)
    print(halves[["samples", "pairs"]].sum().join(halves[[*NOISE_LEVELS]].mean() / COPY_COUNT))


def measure_small_panels():
    rng, cohort_count, merged_count = np.random.default_rng(0), 0, 0
    for gene_count in (2, 3, 5, 10, 20):
        for step in (1e-9, 0.01, 0.1, 1, 2):
            for sample_count in (20, 60, 200) * 10:
                level = rng.normal(0, rng.choice([0, 1, 3]), (sample_count, 1))
                values = 8 + level + rng.normal(size=(sample_count, gene_count))
                merged_count += len(find_replicate_pairs(np.round(values / step) * step)) > 0
                cohort_count += 1
    print(f"small panels of independent samples: a pair in {merged_count} of {cohort_count}")


def measure_memory():
    values = np.random.default_rng(0).normal(8, 1, (1_000, 60_000))
    tracemalloc.start()
    find_replicate_pairs(values)
    peak = tracemalloc.get_traced_memory()[1]
    print(f"1,000 x 60,000: {peak / 1e6:.0f} MB beside {values.nbytes / 1e6:.0f} MB of data")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    measure_cohorts(parser.parse_args().directory)
    measure_small_panels()
    measure_memory()
