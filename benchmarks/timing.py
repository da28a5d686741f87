"""Side-by-side timing for the speed scripts: one core each, after a warm-up, best of a few runs."""

import os
import subprocess
import time

from threadpoolctl import threadpool_limits


def measure_min_time(work, *, runs=5, warm_up=True):
    """Return the minimum wall time of ``work()`` in seconds, and its result."""
    if warm_up:
        work()
    times = []
    with threadpool_limits(1):
        for _ in range(runs):
            start = time.perf_counter()
            result = work()
            times.append(time.perf_counter() - start)
    return min(times), result


def run_r(code):
    """Return the numbers that R ``code`` prints. It should time itself, to exclude start-up."""
    one_core = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    process = subprocess.run(
        ["Rscript", "-e", code], capture_output=True, text=True, check=True, env=one_core
    )
    return [float(word) for word in process.stdout.split()]


def print_header():
    print("| Work | Peer | Peer's time | gxstats | Ratio | Target |\n|---|---|--:|--:|--:|--:|")


def print_row(work, peer, peer_seconds, own_seconds, target):
    ratio = peer_seconds / own_seconds
    print(
        f"| {work} | {peer} | {peer_seconds:.3g} s | {own_seconds:.3g} s | "
        f"{ratio:,.{0 if ratio >= 20 else 1 if ratio >= 1 else 2}f}× | {target} |",
        flush=True,
    )
