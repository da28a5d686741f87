"""How often resampling intervals cover the true performance of the final model.

python benchmarks/coverage_resampling.py [PART]... --data DIR
"""

import numpy as np
from resampling_runs import BATCH_SIZE, Subsample, restore_run, simulate_batch, subsample_batch
from simulated_studies import HEADING, ClusteredSetting, Setting, parse_arguments, print_table

import gxstats as gx
from gxstats.core.workers import limit_native_threads
from gxstats.measures.intervals import estimate_interval
from gxstats.measures.registry import MEASURES

TERMS = ("auc", "balanced_error", "error", "sensitivity", "specificity", "ppv", "npv", "mcc")
COLUMNS = "AUC | Balanced error | Error | Sensitivity | Specificity | PPV | NPV | MCC"
SINGLE_KFOLD = gx.kfold(repeats=1)

DEFAULT_SETTINGS = [
    Setting(30, 0.5, 0, 0.3, 300),
    Setting(30, 0.5, 1.0, 0.6, 300),
    Setting(40, 0.2, 0.8, 0.8, 300, 30, 30),
    Setting(40, 0.5, 1.5, 0, 300, 2),
    Setting(50, 0.5, 2.0, 0.3, 300),
    Setting(60, 0.8, 1.0, 0, 300, 5),
    Setting(60, 0.5, 0.4, 0.3, 400, 40, 20),
    Setting(100, 0.2, 0, 0.6, 300),
    Setting(100, 0.5, 0.7, 0, 300, 3),
]
#: Not used to choose any constant of the interval; run with the default scheme.
CONFIRMATION_SETTINGS = [
    Setting(34, 0.4, 0, 0.5, 200),
    Setting(44, 0.25, 1.1, 0.2, 200, 6),
    Setting(50, 0.5, 0.6, 0.4, 200, 20, 20),
    Setting(70, 0.6, 1.3, 0, 200, 4),
]
GENOME_SETTINGS = [
    Setting(40, 0.5, 1.0, 0.3, 20_000, 30, 20),
    Setting(60, 0.3, 0.8, 0.5, 20_000, 40, 50),
]
#: Each subsample with its number of runs.
SUBSAMPLES = {
    Subsample("breast_mammaprint", "poor", 60): 200,
    Subsample("breast_vdx_er", "ER+", 40): 200,
    Subsample("ovarian_four_cohorts", "residual >=1cm", 80): 50,
    Subsample("prostate_singh", "tumor", 30): 100,
}
SMALL_SETTINGS = [
    Setting(30, 0.5, 0),
    Setting(36, 0.5, 1.1, 0.4, 400, 8, 20),
    Setting(50, 0.2, 1.2, 0.6),
    Setting(60, 0.5, 0.7),
    Setting(70, 0.8, 1.6, 0.5, 200, 6),
]
CLUSTERED_SETTINGS = [
    ClusteredSetting(40, 0.5, 0),
    ClusteredSetting(40, 0.5, 0.8, 0.4),
    ClusteredSetting(80, 0.5, 0.5),
    ClusteredSetting(80, 0.3, 0.8, 0.4, is_paired=False),
]
#: Each scheme with its number of runs per setting.
SCHEMES = {
    "5 folds × 2": (gx.kfold(5, repeats=2), 200),
    "2 folds × 5": (gx.kfold(2, repeats=5), 150),
    "leave-one-out": (gx.leave_one_out(), 50),
    "Monte Carlo, 20 × 20%": (gx.monte_carlo(20), 50),
    "bootstrap .632+, 20": (gx.bootstrap(20), 100),
    "bootstrap out-of-bag, 20": (gx.bootstrap(20, estimator="out_of_bag"), 100),
}
SCHEME_SETTINGS = SMALL_SETTINGS[:3]


def compute_coverage(records, terms=TERMS, interval="arcsine"):
    """Each term's (rows) coverage in percent and mean width, over the runs that define it."""
    limits = np.empty((len(records), len(terms), 3))
    for run_limits, record in zip(limits, records, strict=True):
        summary, plan = restore_run(record)
        for index, term in enumerate(terms):
            value = record["estimates"][term]
            row = estimate_interval(MEASURES[term], value, summary, plan, interval, 0.95)
            run_limits[index] = row.conf_low, row.conf_high, record["truth"][term]
    low, high, truth = np.ma.masked_invalid(limits).T
    is_covered = (low <= truth + 1e-12) & (truth - 1e-12 <= high)
    return np.ma.stack([100 * is_covered.mean(axis=1), (high - low).mean(axis=1)]).T.filled(np.nan)


def format_cell(coverage, width):
    return "–" if np.isnan(coverage) else f"{coverage:.1f} ({width:.2f})"


def format_range(cells):
    """The range of the cells' coverage, and their mean width."""
    coverage, width = np.transpose(cells)
    if np.isnan(coverage).all():
        return "–"
    return f"{np.nanmin(coverage):.1f}–{np.nanmax(coverage):.1f} ({np.nanmean(width):.2f})"


def print_cells(heading, records_by_setting):
    rows = []
    for setting, records in records_by_setting.items():
        true_auc = np.mean([record["truth"]["auc"] for record in records])
        cells = " | ".join(format_cell(*cell) for cell in compute_coverage(records))
        rows.append(f"{setting.format_label()} | {len(records)} | {true_auc:.2f} | {cells}")
    print_table(f"{heading} | Runs | True AUC | {COLUMNS}", rows)


def print_ranges(heading, cells_by_label):
    rows = []
    for label, cells in cells_by_label.items():
        by_term = np.stack([compute_coverage(records) for records in cells], axis=1)
        rows.append(f"{label} | {len(cells[0])} | {' | '.join(map(format_range, by_term))}")
    print_table(f"{heading} | Runs per setting | {COLUMNS}", rows)


def print_alternative_intervals(cells):
    rows = [
        f"`{interval}` | {format_range([compute_coverage(c, ['auc'], interval)[0] for c in cells])}"
        for interval in ("arcsine", "corrected_t", "ledell")
    ]
    print_table("Interval | AUC", rows)


def main():
    parts = ("default", "confirmation", "genome", "cohorts", "methods", "schemes", "patients")
    arguments = parse_arguments(__doc__, parts)

    def run_cell(method, setting, run_count=200, scheme=SINGLE_KFOLD):
        is_real = isinstance(setting, Subsample)
        run_batch = arguments.cached(subsample_batch if is_real else simulate_batch)
        extra = (arguments.data,) if is_real else ()
        return [
            record
            for first_seed in range(0, run_count, BATCH_SIZE)
            for record in run_batch(method, setting, scheme, first_seed, *extra)
        ]

    if "default" in arguments.parts:
        print_cells(HEADING, cells := {s: run_cell(None, s) for s in DEFAULT_SETTINGS})
        print_alternative_intervals(cells.values())
    if "confirmation" in arguments.parts:
        print_cells(HEADING, {s: run_cell(None, s, 100, gx.kfold()) for s in CONFIRMATION_SETTINGS})
    if "genome" in arguments.parts:
        print_cells(HEADING, {s: run_cell(None, s, 100) for s in GENOME_SETTINGS})
    if "cohorts" in arguments.parts and arguments.data:
        print_cells("Data | n", {s: run_cell(None, s, count) for s, count in SUBSAMPLES.items()})
    if "methods" in arguments.parts:
        methods = ("t+dlda", "tsp")
        print_ranges(
            "Method", {f"`{m}`": [run_cell(m, s) for s in SMALL_SETTINGS] for m in methods}
        )
    if "schemes" in arguments.parts:
        cells = {
            label: [run_cell("t+dlda", setting, run_count, scheme) for setting in SCHEME_SETTINGS]
            for label, (scheme, run_count) in SCHEMES.items()
        }
        print_ranges("Scheme", cells)
    if "patients" in arguments.parts:
        print_cells(HEADING, {s: run_cell("t+dlda", s) for s in CLUSTERED_SETTINGS})


if __name__ == "__main__":
    with limit_native_threads():
        main()
