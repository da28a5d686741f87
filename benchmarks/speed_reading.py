"""Reading a matrix: against bare pandas.read_csv, and how time and memory grow with its size."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from timing import measure_min_time, print_header, print_row

import gxstats as gx

N_SAMPLES = 1000

# In a process of its own, so that the peak is that of the reading alone. Linux only.
MEASURE = """
import re, sys, time
from pathlib import Path
from gxstats import read_expression

def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1]) * 1024

before, times = peak(), []
for _ in range(3):
    start = time.process_time()
    read_expression(sys.argv[1])
    times.append(time.process_time() - start)
print(min(times), peak() - before)
"""


def write_matrix(path, n_genes, *, counts=False):
    """Genes in rows. A block of 1,000 random rows repeats, as formatting them all is slow."""
    rng = np.random.default_rng(0)
    shape = (1000, N_SAMPLES)
    block = rng.negative_binomial(1, 0.005, shape) if counts else rng.normal(8, 2, shape).round(3)
    rows = pd.DataFrame(block).to_csv(header=False, index=False).splitlines()
    with path.open("w") as stream:
        stream.write(",".join(["gene", *(f"S{i}" for i in range(N_SAMPLES))]) + "\n")
        stream.writelines(f"g{i},{rows[i % len(rows)]}\n" for i in range(n_genes))


def compare_with_pandas(path):
    print_header()
    for work, counts in (("log values", False), ("counts", True)):
        write_matrix(path, 20_000, counts=counts)
        readers = (lambda: pd.read_csv(path, index_col=0), lambda: gx.read_expression(path))
        expected, actual = (read() for read in readers)
        # Interleaved, because drift in the machine's speed can exceed the difference.
        timings = [
            [measure_min_time(r, runs=1, warm_up=False)[0] for r in readers] for _ in range(15)
        ]
        peer_seconds, own_seconds = np.min(timings, axis=0)
        assert np.array_equal(actual.T, expected)
        assert actual.columns.equals(expected.index)
        work = f"Reading 20,000 × 1,000 {work}"
        print_row(work, "`pandas.read_csv`", peer_seconds, own_seconds, "0.77× (1.3 times as long)")


def measure_scaling(path):
    print("\n| Genes × samples | File | Time | Peak memory | Peak / matrix |")
    print("|---|--:|--:|--:|--:|")
    for n_genes in (15_000, 30_000, 60_000):
        write_matrix(path, n_genes)
        printed = subprocess.check_output([sys.executable, "-c", MEASURE, path], text=True)
        seconds, peak = map(float, printed.split())
        print(
            f"| {n_genes:,} × {N_SAMPLES:,} | {path.stat().st_size / 1e6:.0f} MB | {seconds:.2f} s "
            f"| {peak / 1e6:.0f} MB | {peak / (8 * n_genes * N_SAMPLES):.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        compare_with_pandas(Path(directory, "matrix.csv"))
        measure_scaling(Path(directory, "matrix.csv"))
