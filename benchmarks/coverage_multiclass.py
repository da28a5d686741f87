"""Coverage of the default 95% intervals with several classes.

python benchmarks/coverage_multiclass.py [RUNS]
"""

import itertools
import sys
import time
from collections import defaultdict

import numpy as np
import pandas as pd
from scipy import special

from gxstats.performance.multiclass.accuracy import build_multiclass_accuracy
from gxstats.performance.multiclass.inputs import MulticlassSamples
from gxstats.performance.multiclass.roc import build_multiclass_roc

RUNS = int(sys.argv[1]) if len(sys.argv) > 1 else 500
POPULATION_SIZE = 200_000
CLASS_SIZES = [(15, 8, 4), (120, 60, 20), (16, 10, 6, 4, 3), (100, 60, 40, 20, 10)]
# The separation of the classes, and the fraction of samples whose scores are those of any class.
SCENARIOS = [(0, 0), (1.5, 0), (3, 0), (4, 0), (5, 0.08)]


def simulate_rows(sizes, separation, mix_up_rate, rng):
    """Draw a cohort in which every class has two samples or more, and analyse it."""
    class_count, n = len(sizes), sum(sizes)
    codes = np.zeros(n, dtype=int)
    while np.bincount(codes, minlength=class_count).min() < 2:
        codes = rng.choice(class_count, n, p=np.divide(sizes, n))
    shifts = separation * np.diag(np.linspace(1.1, 0.9, class_count))
    sources = np.where(rng.random(n) < mix_up_rate, rng.integers(class_count, size=n), codes)
    scores = rng.standard_normal((n, class_count)) + shifts[sources]
    probabilities = special.softmax(max(separation, 1) * scores, axis=1)
    classes = tuple(range(class_count))
    samples = MulticlassSamples(pd.RangeIndex(n), False, {}, (), codes, classes, is_ordered=True)
    calls = build_multiclass_accuracy(samples, scores.argmax(axis=1), 0.95, weights="quadratic")
    return [*calls.estimates, *build_multiclass_roc(samples, probabilities, 0.95).estimates]


def main():
    rng, start = np.random.default_rng(0), time.process_time()
    coverages = defaultdict(list)
    for sizes, scenario in itertools.product(CLASS_SIZES, SCENARIOS):
        population_sizes = np.multiply(sizes, POPULATION_SIZE // sum(sizes))
        population = simulate_rows(population_sizes, *scenario, rng)
        studies = [simulate_rows(sizes, *scenario, rng) for _ in range(RUNS)]
        for true_row, *rows in zip(population, *studies, strict=True):
            low, high = np.array([(row.conf_low, row.conf_high) for row in rows]).T
            is_covered = (low <= true_row.estimate) & (true_row.estimate <= high)
            coverages[true_row.term].append(100 * is_covered[~np.isnan(low)].mean())
    print("| Term | Cells | Least coverage | Mean | Most |\n|---|--:|--:|--:|--:|")
    for term, values in coverages.items():
        summary = " | ".join(f"{f(values):.1f}%" for f in (min, np.mean, max))
        print(f"| `{term}` | {len(values)} | {summary} |")
    print(f"{time.process_time() - start:.0f} s")


if __name__ == "__main__":
    main()
