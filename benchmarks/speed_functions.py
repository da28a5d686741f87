"""Every public function and command with its defaults, on a small and a large input.

python benchmarks/speed_functions.py [scores] [methods] [chain] [commands]
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit
from timing import measure_min_time

import gxstats as gx
from gxstats.training.registry import normalize_method_name


def build_score_tasks(n):
    rng = np.random.default_rng(n)
    y = rng.random(n) < 0.3
    a = rng.gamma(3, size=n).round(3) + 2 * y
    b, arm, age = a + rng.normal(size=n), rng.random(n) < 0.5, rng.normal(60, 9, n)
    time, event, risk = rng.exponential(1 / a), rng.random(n) < 0.6, expit(a - 5)
    curves, calls = [gx.roc(y, s) for s in (a, b)], [gx.accuracy(y, s > 4) for s in (a, b)]
    markers = pd.DataFrame(rng.normal(size=(n, 20)))
    return {
        "accuracy": lambda: gx.accuracy(y, a > 4).joint_region(),
        "agreement": lambda: gx.agreement(a > 4, b > 4),
        "risk_groups": lambda: gx.risk_groups(y, a, cuts=[3, 5]),
        "roc": lambda: gx.roc(y, a),
        "roc, band": lambda: gx.roc(y, a).band(),
        "roc, partial_auc": lambda: gx.roc(y, a).partial_auc(specificity=(0.8, 1)),
        "compare, curves": lambda: gx.compare(*curves, paired=True),
        "compare, calls": lambda: gx.compare(*calls, paired=True),
        "marker_table, 20 markers": lambda: gx.marker_table(y, markers),
        "bayes_threshold": lambda: gx.bayes_threshold(y, a, prior=0.1),
        "bayes_thresholds": lambda: gx.bayes_thresholds(y, a),
        "best_threshold": lambda: gx.best_threshold(y, a),
        "kaplan_meier": lambda: gx.kaplan_meier(time, event),
        "survival": lambda: gx.survival(time, event, a > 4),
        "cox": lambda: gx.cox(time, event, pd.DataFrame({"a": a, "age": age})),
        "concordance": lambda: gx.concordance(time, event, a),
        "treatment_interaction": lambda: gx.treatment_interaction(
            arm, a > 4, time=time, event=event
        ),
        "calibration": lambda: gx.calibration(y, risk),
        "decision_curve": lambda: gx.decision_curve(y, risk),
        "added_value": lambda: gx.added_value(y, a, base=pd.DataFrame({"age": age})),
        "reproducibility": lambda: gx.reproducibility(a, b, threshold=4),
        "validate": lambda: gx.validate(y, a, threshold=4),
    }


def simulate_study(n, n_genes):
    data = gx.datasets.simulate(
        n // 3, n - n // 3, n_genes=n_genes, effect=0.7, block_size=10, correlation=0.5
    )
    return data.expression, data.samples["class"] == "case"


def build_method_tasks(n, n_genes):
    X, y = simulate_study(n, n_genes)
    binary_methods = gx.methods().query("outcomes.str.contains('binary')")
    names = dict.fromkeys(map(normalize_method_name, binary_methods.index))
    return {name: lambda name=name: gx.method(name).fit(X, y) for name in names}


def build_workflow_tasks(n, n_genes):
    X, y = simulate_study(n, n_genes)
    model = gx.method().fit(X, y).lock()
    return {
        "gene_table": lambda: gx.gene_table(X, y),
        "predict": lambda: model.predict(X),
        "validate, a model": lambda: gx.validate(y, model=model, expression=X),
        "resample": lambda: gx.resample(None, X, y),
        "compare_methods, two": lambda: gx.compare_methods(["t+dlda", "t+nmc"], X, y),
        "permutation_test, 19": lambda: gx.permutation_test(None, X, y, n_permutations=19),
        "learning_curve": lambda: gx.learning_curve(None, X, y),
        "size_training": lambda: gx.size_training(X, y, tolerance=0.1),
    }


def build_command_tasks(n, n_genes):
    directory = tempfile.TemporaryDirectory()
    X, y = simulate_study(n, n_genes)
    X.T.round(3).to_csv(Path(directory.name, "x.csv"))
    y.to_csv(Path(directory.name, "y.csv"))

    def run(command):
        program = Path(sys.executable).with_name("gxstats")
        subprocess.run(
            [program, *command.split()], cwd=directory.name, check=True, capture_output=True
        )

    lines = [
        "inspect x.csv",
        "develop x.csv y.csv --outcome class -o a",
        "predict a/model.json x.csv -o scores.csv",
        "validate y.csv --outcome class --model a/model.json --expression x.csv -o b",
        "verify b",
    ]
    return {f"gxstats {line.split()[0]}": lambda line=line: run(line) for line in lines}


GROUPS = {
    "scores": (build_score_tasks, [(150,), (150_000,)]),
    "methods": (build_method_tasks, [(45, 900), (150, 5000)]),
    "chain": (build_workflow_tasks, [(45, 900), (330, 18_000)]),
    "commands": (build_command_tasks, [(45, 900), (330, 18_000)]),
}

if __name__ == "__main__":
    for group in sys.argv[1:] or GROUPS:
        make, sizes = GROUPS[group]
        small, large = (make(*size) for size in sizes)
        headings = [" × ".join(f"{number:,}" for number in size) for size in sizes]
        print(f"\n| {group.capitalize()} | {headings[0]} | {headings[1]} |\n|---|--:|--:|")
        for label in small:
            small_seconds = measure_min_time(small[label], runs=1, warm_up=group != "commands")[0]
            large_seconds = measure_min_time(large[label], runs=1, warm_up=False)[0]
            print(f"| `{label}` | {small_seconds:.2g} s | {large_seconds:.2g} s |", flush=True)
