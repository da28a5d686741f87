"""Time whole commands, from start-up to the saved dossier, on 1,000 simulated patients."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from timing import measure_min_time

import gxstats as gx

SCORE = "validate samples.csv --outcome class --positive case --score marker --threshold 0 -o out"
COMMANDS = {
    "One score at a cut-off": SCORE,
    "A locked model under a plan, 2,000 genes": (
        "validate samples.csv --outcome class --model model.json --expression x.csv "
        "--plan plan.toml -o out"
    ),
    "Two scores, priors, subgroups and adjusted survival": (
        f"{SCORE} --score old --prior 0.1 --prior 0.5 --prevalence 0.1 --by sex --by age "
        "--time time --event event --adjust age --adjust sex"
    ),
}


def write_study(directory):
    """Write the input files, and return the AUC that each command must find."""
    rng = np.random.default_rng(0)
    train = gx.datasets.simulate(40, 40, n_genes=2000, effect=0.8)
    test = train.draw(300, 700, seed=1)
    model = gx.method(positive="case").fit(train.expression, train.samples["class"]).lock()
    model.save(directory / "model.json")
    gx.write_plan(directory / "plan.toml", model=model, sensitivity=0.7, specificity=0.7)
    expression = test.expression.round(3)
    expression.T.to_csv(directory / "x.csv")
    marker = model.predict(expression)["score"]
    samples = test.samples.assign(
        marker=marker,
        old=marker + rng.normal(scale=marker.std(), size=1000),
        sex=rng.choice(["female", "male"], 1000),
        age=rng.integers(30, 80, 1000),
        time=rng.exponential(np.exp(-marker / marker.std() / 2)),
        event=rng.random(1000) < 0.7,
    )
    samples.to_csv(directory / "samples.csv")
    return gx.roc(samples["class"], marker, positive="case").auc


def time_command(command, directory):
    program = Path(sys.executable).with_name("gxstats")
    arguments = [program, *command.split()]
    return measure_min_time(
        lambda: subprocess.run(arguments, cwd=directory, check=True, capture_output=True), runs=3
    )[0]


def main():
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        auc = write_study(directory)
        print("| Command | Time | Report | Target |\n|---|--:|--:|--:|")
        print(
            f"| `gxstats --help` | {time_command('--help', directory):.2f} s | | 0.3 s |",
            flush=True,
        )
        for label, command in COMMANDS.items():
            elapsed = time_command(command, directory)
            rows = json.loads((directory / "out/results.json").read_bytes())["tables"][
                "performance"
            ]
            assert np.isclose(next(row["estimate"] for row in rows if row["term"] == "auc"), auc)
            size = (directory / "out/report.html").stat().st_size / 1e6
            print(f"| {label} | {elapsed:.1f} s | {size:.2f} MB | 5 s |", flush=True)


if __name__ == "__main__":
    main()
