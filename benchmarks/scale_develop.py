"""Time and memory of `develop` with its defaults, up to 1,000 samples x 60,000 genes.

python benchmarks/scale_develop.py
"""

import resource
import subprocess
import sys
import tempfile
import time

import numpy as np
import pandas as pd

import gxstats as gx


def measure_develop(n, n_genes, kind):
    """One size, in a process of its own so that the peak memory is its own."""
    rng = np.random.default_rng(0)
    y = np.arange(n) % 2
    values = rng.standard_normal((n, n_genes))
    values[:, :50] += 0.3 * y[:, None]
    if kind == "counts":
        levels = rng.normal(1, 3, n_genes)
        for row in values:
            row[:] = rng.poisson(2 ** (levels + row / 2))
    X = pd.DataFrame(values, columns=[f"g{g}" for g in rng.permutation(n_genes)], copy=False)
    start = time.perf_counter()
    with tempfile.TemporaryDirectory() as output_directory:
        gx.develop(X, y).save(output_directory)
    seconds = time.perf_counter() - start
    peak, size = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, values.nbytes / 2**20
    print(f"| {n:,} × {n_genes:,}, {kind} | {seconds:.0f} s | {size:,.0f} MB | {peak:,.0f} MB |")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        measure_develop(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3])
    else:
        print("| Matrix | Time | Data | Peak of the process |\n|---|--:|--:|--:|", flush=True)
        for size in (
            "1000 6000 logged",
            "100 60000 logged",
            "1000 60000 logged",
            "1000 60000 counts",
        ):
            subprocess.run([sys.executable, __file__, *size.split()], check=True)
