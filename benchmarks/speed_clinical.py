"""Speed of the clinical and sample-size functions, beside R where it does the same.

python benchmarks/speed_clinical.py [N ...]

R needs survival and riskRegression (Debian: r-cran-riskregression).
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special
from timing import measure_min_time, print_header, print_row, run_r

import gxstats as gx

# Each is: our call, giving one number; and R code that does the same work and gives that number.
WITH_R_PEER = {
    "`kaplan_meier`": (
        lambda d: gx.kaplan_meier("time", "event", data=d).median,
        "survfit",
        "quantile(survfit(Surv(time, event) ~ 1, d), 0.5)$quantile",
    ),
    "`cox`, 3 covariates, with its check": (
        lambda d: gx.cox("time", "event", ["score", "age", "call"], data=d).estimates[-1].statistic,
        "coxph, cox.zph",
        "cox.zph(coxph(Surv(time, event) ~ score + age + call, d, x = TRUE))$table[4, 1]",
    ),
    "`survival`": (
        lambda d: gx.survival("time", "event", "call", data=d)["log_rank"].statistic,
        "survfit, survdiff, coxph, cox.zph",
        "{f <- Surv(time, event) ~ call; survfit(f, d); cox.zph(coxph(f, d, x = TRUE));"
        " survdiff(f, d)$chisq}",
    ),
    "`concordance`": (
        lambda d: gx.concordance("time", "event", "score", data=d)["concordance"].std_error,
        "concordance",
        "sqrt(concordance(Surv(time, event) ~ score, d, reverse = TRUE)$var)",
    ),
    "`treatment_interaction`": (
        lambda d: (
            gx.treatment_interaction("arm", "call", time="time", event="event", data=d)[
                "interaction_test"
            ].statistic
        ),
        "coxph twice",
        "2 * (coxph(Surv(time, event) ~ arm * call, d)$loglik[2]"
        " - coxph(Surv(time, event) ~ arm + call, d)$loglik[2])",
    ),
    "`calibration`": (
        lambda d: gx.calibration("y", "risk", data=d)["calibration_slope"].estimate,
        "glm twice, lowess",
        "{lowess(d$risk, d$y, iter = 0); glm(y ~ offset(qlogis(risk)), binomial, d);"
        " coef(glm(y ~ qlogis(risk), binomial, d))[2]}",
    ),
}
# Timed beside R at 2,000 patients, and alone at larger sizes to show n log n growth.
HORIZON_AUC = {
    "`roc` at a horizon, with standard error": (
        lambda d: (
            gx.roc(gx.SurvivalOutcome(d["time"], d["event"]), d["score"], horizon=3000.5)[
                "auc"
            ].std_error
        ),
        "riskRegression::Score",
        "{library(prodlim); riskRegression::Score(list(d$score), Hist(time, event) ~ 1, d,"
        " times = 3000.5, metrics = 'auc', null.model = FALSE, cens.model = 'km')$AUC$score$se}",
    ),
}
WITHOUT_PEER = {
    "`decision_curve`": lambda d: gx.decision_curve("y", "risk", data=d),
    "`added_value`": lambda d: gx.added_value("y", "score", base=["age", "arm"], data=d),
    "`reproducibility`": lambda d: gx.reproducibility("score", "again", threshold=0, data=d),
}
GOALS = {"sensitivity": 0.9, "min_sensitivity": 0.75, "specificity": 0.85, "min_specificity": 0.7}
NARROW_MARGIN_GOALS = {
    "sensitivity": 0.9,
    "min_sensitivity": 0.89,
    "specificity": 0.85,
    "min_specificity": 0.84,
}
SIZES = [
    (gx.size_validation, GOALS | {"prevalence": 0.3, "power": 0.9}),
    (gx.size_validation, GOALS | {"prevalence": 0.0005, "power": 0.9}),
    (gx.size_validation, NARROW_MARGIN_GOALS | {"prevalence": 0.3, "power": 0.9}),
    (gx.size_joint, NARROW_MARGIN_GOALS | {"power": 0.9}),
    (gx.size_precision, {"sensitivity": 0.9, "prevalence": 0.01, "half_width": 0.01}),
    (gx.size_auc_precision, {"auc": 0.8, "half_width": 0.01}),
    (gx.size_auc, {"n_cases": 500, "power": 0.9}),
    (gx.size_two_aucs, {"auc": 0.8, "reference_auc": 0.79, "power": 0.9}),
    (gx.size_riley, {"prevalence": 0.02, "c_statistic": 0.8, "threshold": 0.05}),
    (gx.size_training, {"effect": 0.5, "n_genes": 60_000, "tolerance": 0.02}),
]


def simulate_cohort(n):
    rng = np.random.default_rng(n)
    score = rng.standard_normal(n)
    event_time, censored = rng.exponential(np.exp(-score / 2)), rng.uniform(0, 3, n)
    risk = special.expit(score - 1)
    columns = {
        "time": np.ceil(np.minimum(event_time, censored) * 3650),
        "event": event_time < censored,
        "score": score,
        "again": score + rng.normal(0, 0.2, n),
        "call": score > 0,
        "age": rng.normal(60, 10, n),
        "arm": rng.random(n) < 0.5,
        "risk": risk,
        "y": rng.random(n) < risk,
    }
    return pd.DataFrame(columns).astype(dict.fromkeys(["event", "call", "arm", "y"], int))


def time_r_peers(data, peers):
    """For each piece of R code, its result and its minimum time."""
    repeats = max(1, 20_000 // len(data))
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "cohort.csv"
        data.to_csv(path, index=False)
        lines = [f"library(survival); d <- read.csv('{path.as_posix()}')"] + [
            f"work <- function() {code}; cat(format(work(), digits = 15), min(replicate(2, "
            f"system.time(for (i in 1:{repeats}) work())[[3]])) / {repeats}, '')"
            for _, _, code in peers.values()
        ]
        return np.reshape(run_r("; ".join(lines)), (-1, 2))


def print_row_without_peer(work, seconds):
    print(f"| {work} | | | {seconds:.3g} s | | |", flush=True)


def print_rows_with_peer(data, peers, target=""):
    for (name, (ours, peer, _)), (expected, r_seconds) in zip(
        peers.items(), time_r_peers(data, peers), strict=True
    ):
        seconds, answer = measure_min_time(lambda ours=ours: ours(data), runs=3)
        np.testing.assert_allclose(answer, expected, rtol=1e-4, err_msg=name)
        print_row(f"{name}, n = {len(data):,}", f"R {peer}", r_seconds, seconds, target)


if __name__ == "__main__":
    print_header()
    for n in map(int, sys.argv[1:] or (300, 200_000)):
        data = simulate_cohort(n)
        print_rows_with_peer(data, WITH_R_PEER)
        for name, ours in WITHOUT_PEER.items():
            seconds = measure_min_time(lambda ours=ours, data=data: ours(data), runs=3)[0]
            print_row_without_peer(f"{name}, n = {n:,}", seconds)
    for function, options in SIZES:
        seconds, design = measure_min_time(lambda f=function, options=options: f(**options), runs=2)
        print_row_without_peer(f"`{function.__name__}`, answer {design.n:,} patients", seconds)
    [(name, (ours, _, _))] = HORIZON_AUC.items()
    for n in (100_000, 1_000_000):
        data = simulate_cohort(n)
        seconds = measure_min_time(lambda data=data: ours(data), runs=3)[0]
        print_row_without_peer(f"{name}, n = {n:,}", seconds)
    print_rows_with_peer(simulate_cohort(2000), HORIZON_AUC, "2×")
