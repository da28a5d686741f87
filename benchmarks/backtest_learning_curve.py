"""Learning-curve forecasts from small pilots, against the truth at two and three times the size.

python benchmarks/backtest_learning_curve.py [simulated public] --data DIR
"""

import dataclasses

import numpy as np
from public_data import POSITIVE, load_dataset
from simulated_studies import HEADING, Setting, parse_arguments, print_table

import gxstats as gx
from gxstats.core.labels import Classes
from gxstats.core.outcomes import BinaryOutcome
from gxstats.core.workers import limit_native_threads
from gxstats.design.forecast import Forecast
from gxstats.measures import registry
from gxstats.training.binding import bind_method

MULTIPLES = (1, 2, 3)
MEASURES = ("auc", "balanced_error", "sensitivity", "specificity")

PILOT_COUNT = 60

SETTINGS = [
    Setting(60, 0.5, 0.6, 0, 1000, 15),
    Setting(60, 0.3, 0.9, 0, 400, 5),
    Setting(60, 0.5, 0.9, 0.6, 200, 10),
    Setting(100, 0.5, 0.45, 0.2, 400, 25, 20),
    Setting(100, 0.5, 2.0, 0, 200, 1),
    Setting(100, 0.5, 0.6, 0, 10, 5),
    Setting(60, 0.5, 0),
]
#: The data set, and the size of a pilot: three times that must leave patients to test on.
PUBLIC = [("breast_mammaprint", 100), ("breast_vdx_er", 40)]


def compute_trace(X, y, seed):
    trace = gx.learning_curve("t+nmc", X, y, subsamples=10, seed=seed).forecast.trace
    summaries = [dataclasses.replace(each, placement=None) for each in trace.summaries]
    return dataclasses.replace(trace, summaries=summaries)


def simulate_pilots(setting):
    return [compute_trace(*setting.draw_study(seed), seed) for seed in range(PILOT_COUNT)]


def simulate_true_performance(setting, multiple, runs=100):
    """The mean true performance of models trained on fresh studies of that many times the size."""
    performances = []
    for seed in range(10_000, 10_000 + runs):
        X, y = setting.draw_study(seed, multiple * setting.n)
        learner = bind_method("t+nmc", X, Classes(True, False))
        outcome = BinaryOutcome(y.to_numpy(), Classes(True, False))
        trained = learner.train(np.arange(len(y)), outcome, None, np.random.SeedSequence(seed))
        performances.append(setting.compute_true_performance(trained))
    return {measure: np.mean([each[measure] for each in performances]) for measure in MEASURES}


def sample_public_pilots(data_directory, name, n):
    """Pilots drawn from a data set, and the held-out performance of larger draws from it."""
    X, samples = load_dataset(data_directory, name)
    y = samples["class"] == POSITIVE[name]
    traces = []
    for seed in range(PILOT_COUNT):
        rows = y.groupby(y).sample(frac=n / len(y), random_state=seed).index
        traces.append(compute_trace(X.loc[rows], y.loc[rows], seed))
    truths = []
    for multiple in MULTIPLES:
        scheme = gx.monte_carlo(200, test_share=1 - multiple * n / len(y))
        result = gx.resample("t+nmc", X, y, scheme=scheme)
        truths.append({measure: result[measure].estimate for measure in MEASURES})
    return traces, truths


def evaluate_forecasts(traces, truths, measure):
    """Coverage and width at 2n and 3n, coverage of the gain, and mean absolute errors at 3n."""
    n, truth = traces[0].current_size, np.array([each[measure] for each in truths])
    measure = registry.MEASURES[measure]
    forecasts = [Forecast(trace, measure, 0.95) for trace in traces]
    fitted, low, high = np.stack(
        [each.predict_values([2 * n, 3 * n]) for each in forecasts], axis=1
    )
    coverage = 100 * ((low <= truth[1:]) & (truth[1:] <= high)).mean(axis=0)
    _, gain_lower, gain_upper = np.transpose([each.estimate_gain(n, 2 * n) for each in forecasts])
    gain = measure.sign * (truth[1] - truth[0])
    unchanged = np.array([trace.get_observed_values(measure)[-1] for trace in traces])
    mean_errors = np.abs([fitted[:, 1] - truth[2], unchanged - truth[2]]).mean(axis=1)
    return (
        coverage,
        (high - low).mean(axis=0),
        100 * np.mean((gain_lower <= gain) & (gain <= gain_upper)),
        mean_errors,
    )


def print_report(heading, cases):
    rows, coverages = [], {name: [] for name in (*MEASURES[1:], "the AUC's gain from doubling")}
    for label, traces, truths in cases:
        coverage, width, gain_coverage, (forecast_error, naive) = evaluate_forecasts(
            traces, truths, "auc"
        )
        bands = " | ".join(f"{c:.0f} ({w:.2f})" for c, w in zip(coverage, width, strict=True))
        true_aucs = ", ".join(f"{truth['auc']:.2f}" for truth in truths)
        statuses = np.array([Forecast(trace, registry.AUC, 0.95).status for trace in traces])
        shares = " | ".join(f"{100 * np.mean(statuses == s):.0f}" for s in ("no signal", "flat"))
        rows.append(
            f"{label} | {true_aucs} | {shares} | {bands} | {forecast_error:.3f} | {naive:.3f}"
        )
        others = [evaluate_forecasts(traces, truths, measure)[0].min() for measure in MEASURES[1:]]
        for values, value in zip(coverages.values(), [*others, gain_coverage], strict=True):
            values.append(value)
    columns = "No signal | Flat | Band at 2n | Band at 3n | Error | No change"
    print_table(f"{heading} | True AUC at n, 2n, 3n | {columns}", rows)
    for name, values in coverages.items():
        print(
            f"Coverage of {name}: {min(values):.0f} to {max(values):.0f}, "
            f"mean {np.mean(values):.0f}"
        )


def main():
    arguments = parse_arguments(__doc__, ("simulated", "public"))
    get_pilots, get_truth, get_public_pilots = map(
        arguments.cached, (simulate_pilots, simulate_true_performance, sample_public_pilots)
    )
    if "simulated" in arguments.parts:
        cases = [
            (s.format_label(), get_pilots(s), [get_truth(s, multiple) for multiple in MULTIPLES])
            for s in SETTINGS
        ]
        print_report(HEADING, cases)
    if "public" in arguments.parts and arguments.data:
        cases = [
            (f"`{name}` | {n}", *get_public_pilots(arguments.data, name, n)) for name, n in PUBLIC
        ]
        print_report("Data | n", cases)


if __name__ == "__main__":
    with limit_native_threads():
        main()
