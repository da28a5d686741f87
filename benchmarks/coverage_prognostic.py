"""Coverage of the resampled intervals for time to event, and the behavior of resampling on noise.

python benchmarks/coverage_prognostic.py [calibration confirmation schemes noise] --cache DIR
"""

import functools
import zlib
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import optimize, stats
from simulated_studies import parse_arguments, print_table

import gxstats as gx
from gxstats.core.follow_up import FollowUp
from gxstats.measures.arcsine import ARCSINE
from gxstats.measures.intervals import estimate_interval
from gxstats.measures.tasks import get_task
from gxstats.resampling import loop
from gxstats.stats.auc import compute_auc
from gxstats.stats.concordance import count_pairs
from gxstats.training.binding import bind_method

TEST_SIZE = 10_000
HEADING = "n | Censored | Signal | Design"
TERMS = ("concordance", "auc", "brier")
COLUMNS = "True concordance | Concordance | AUC | Brier score"


@dataclass(frozen=True)
class Setting:
    """Exponential times with a log hazard ratio of ``effect`` per SD of ``informative`` genes.

    Censoring is uniform. The horizon is ``horizon_fraction`` of the longest follow-up, but not
    later than the time by which 70% have the event.
    """

    n: int
    censored: float
    informative: int
    effect: float
    n_genes: int = 60
    correlation: float = 0.0
    horizon_fraction: float = 0.5
    site_count: int = 1
    copies: int = 1
    method: str | None = None
    gene_count: int | str = "auto"

    def format_label(self):
        signal = f"{self.informative} × {self.effect:g}" if self.effect else "none"
        remarks = {
            f"{self.n_genes} genes": True,
            f"correlation {self.correlation:g}": self.correlation,
            f"{self.site_count} sites": self.site_count > 1,
            "in duplicate": self.copies > 1,
            f"`{self.method}`": self.method,
            f"`n_genes={self.gene_count}`": self.gene_count != "auto",
        }
        design = ", ".join(remark for remark, applies in remarks.items() if applies)
        return f"{self.n} | {self.censored:.0%} | {signal} | {design}"

    def draw_patients(self, n, rng):
        """Expression, uncensored event times and sites. Genes are correlated in blocks of 10."""
        shared = rng.normal(size=(n, self.n_genes // 10)).repeat(10, axis=1)
        X = np.sqrt(1 - self.correlation) * rng.normal(size=shared.shape)
        X += np.sqrt(self.correlation) * shared
        site = np.arange(n) % self.site_count
        log_hazard = self.effect * X[:, : self.informative].sum(axis=1) + 0.5 * site
        return X, rng.exponential(np.exp(-log_hazard)), site

    def add_noise(self, X, rng):
        """Duplicates differ by measurement error, which single samples here do not have."""
        return X + (self.copies > 1) * 0.5 * rng.normal(size=X.shape)

    def draw_study(self, seed):
        """The arguments of ``gx.resample`` for one study."""
        rng = np.random.default_rng([zlib.crc32(repr(self).encode()), seed])
        population = build_population(self)
        X, event_time, site = self.draw_patients(self.n, rng)
        censoring_time = rng.uniform(0, population.max_follow_up, self.n)
        time, event = np.minimum(event_time, censoring_time), event_time <= censoring_time
        rows = np.arange(self.n).repeat(self.copies)
        method = gx.method(self.method, n_genes=self.gene_count, preprocess="none", inner_folds=5)
        return {
            "method": method,
            "X": self.add_noise(X[rows], rng),
            "y": gx.SurvivalOutcome(time[rows], event[rows]),
            "patient": rows if self.copies > 1 else False,
            "site": site[rows] if self.site_count > 1 else None,
            "horizon": population.horizon,
            "seed": seed,
        }


@dataclass(frozen=True)
class Population:
    X: np.ndarray
    site: np.ndarray
    follow_up: FollowUp
    is_case: np.ndarray
    max_follow_up: float
    horizon: float

    def compute_true_performance(self, trained):
        """Harrell's concordance under the study's censoring; the others without censoring."""
        scores = trained.fit.scorer.score(self.X[:, trained.genes])
        sites = [self.site == site for site in np.unique(self.site)]
        pairs = [count_pairs(self.follow_up[rows], scores[rows]) for rows in sites]
        aucs = [compute_auc(self.is_case[rows], scores[rows]) for rows in sites]
        return {
            "concordance": np.average(
                [each.concordance for each in pairs],
                weights=[each.comparable.sum() for each in pairs],
            ),
            "auc": np.average(aucs, weights=[self.is_case[rows].var() for rows in sites]),
            "brier": np.mean((self.is_case - trained.risk_calibration.compute_risks(scores)) ** 2),
        }


@functools.cache
def build_population(setting):
    rng = np.random.default_rng(0)
    X, event_time, site = setting.draw_patients(TEST_SIZE, rng)
    max_follow_up = optimize.brentq(
        lambda end: np.minimum(event_time / end, 1).mean() - setting.censored, 1e-9, 1e9
    )
    horizon = min(setting.horizon_fraction * max_follow_up, np.quantile(event_time, 0.7))
    censoring_time = rng.uniform(0, max_follow_up, TEST_SIZE)
    follow_up = FollowUp.from_times(
        np.minimum(event_time, censoring_time), event_time <= censoring_time
    )
    X = setting.add_noise(X, rng)
    return Population(X, site, follow_up, event_time <= horizon, max_follow_up, horizon)


CALIBRATION = [
    Setting(50, 0.2, 0, 0),
    Setting(80, 0.75, 0, 0, method="ccp", gene_count=1),
    Setting(50, 0.2, 5, 0.5),
    Setting(80, 0.75, 5, 0.5),
    Setting(50, 0.2, 1, 4, n_genes=20),
    Setting(80, 0.8, 10, 0.5, correlation=0.6),
    Setting(120, 0.3, 2, 0.45, method="ccp", gene_count=1),
    Setting(200, 0.7, 20, 0.25),
]
CONFIRMATION = [
    Setting(100, 0.7, 0, 0, n_genes=100, correlation=0.5),
    Setting(40, 0.1, 3, 0.9, n_genes=40),
    Setting(60, 0.8, 2, 1.2, n_genes=30, horizon_fraction=0.7),
    Setting(100, 0.15, 10, 0.3, n_genes=100, horizon_fraction=0.1),
    Setting(150, 0.85, 10, 0.2, n_genes=50, correlation=0.4),
    Setting(60, 0.25, 10, 0.6, n_genes=1000, correlation=0.5),
    Setting(120, 0.6, 4, 0.6, n_genes=40, site_count=3),
    Setting(60, 0.4, 4, 0.7, n_genes=40, copies=2),
    Setting(80, 0.65, 3, 0.5, n_genes=100, method="superpc", gene_count=2),
]
SCHEME_SETTINGS = [Setting(60, 0.2, 3, 0.8, n_genes=30), Setting(120, 0.75, 5, 0.6, n_genes=30)]
SCHEMES = {
    "`kfold(5, repeats=1)`": gx.kfold(5, repeats=1),
    "`holdout()`": gx.holdout(),
    "`monte_carlo(20)`": gx.monte_carlo(20),
    "`bootstrap(20)`": gx.bootstrap(20),
}
NOISE = [Setting(60, 0.2, 0, 0, n_genes=30), Setting(80, 0.7, 0, 0, n_genes=30, site_count=2)]


def simulate_studies(setting, scheme, study_count):
    """The truth and the inputs of the intervals, so that a cache serves any interval formula."""
    records = []
    for seed in range(study_count):
        study = setting.draw_study(seed)
        result = gx.resample(**study, scheme=scheme)
        trained = result.final
        if result.split_plan.interval == "test_set":  # it describes the model of its one split
            trained = train_split_model(study, result)
        truth = build_population(setting).compute_true_performance(trained)
        estimates = {term: result[term].estimate for term in TERMS}
        records.append((truth, estimates, result.out_of_fold, result.metadata, result.split_plan))
    return records


def train_split_model(study, result):
    metadata, [split] = result.metadata, result.split_plan.splits
    learner = bind_method(study["method"], pd.DataFrame(study["X"]), metadata.outcome)
    seed = loop.Seed(result.seed).spawn_child(loop.FOLD_FITS, 0).to_sequence()
    return learner.train(split.train, metadata.outcome, metadata.patients, seed)


def compute_limits(record):
    """A row for each term: the truth, and the lower and upper limits."""
    truth, estimates, predictions, metadata, plan = record
    task = get_task(metadata.outcome)
    summary = task.aggregate_predictions(predictions, metadata)
    rows = [
        estimate_interval(task.get_measure(term), estimates[term], summary, plan, ARCSINE, 0.95)
        for term in TERMS
    ]
    return [(truth[row.term], row.conf_low, row.conf_high) for row in rows]


def format_coverage(records):
    """Coverage in percent and mean width, over the studies in which the term is defined."""
    truth, low, high = np.array([compute_limits(record) for record in records]).T
    coverage = ((low <= truth) & (truth <= high)).sum(axis=1) / (~np.isnan(low)).sum(axis=1)
    cells = zip(coverage, np.nanmean(high - low, axis=1), strict=True)
    return f"{truth[0].mean():.2f} | " + " | ".join(f"{100 * c:.0f} ({w:.2f})" for c, w in cells)


def permute_noise(setting, study_count):
    """For each study: the concordance, its p-value, and the log-rank statistic and its p-value."""
    rows = []
    for seed in range(study_count):
        study = setting.draw_study(seed) | {"horizon": None}
        test = gx.permutation_test(**study, n_permutations=19, scheme=gx.kfold(3, repeats=1))
        rows.append([value for row in test.estimates for value in (row.estimate, row.p_value)])
    return np.array(rows)


def format_noise(results):
    concordance, concordance_p, log_rank, log_rank_p = results.T
    cells = [f"{concordance.mean():.3f} ± {stats.sem(concordance):.3f}"]
    for p in (concordance_p, log_rank_p):
        quartile_counts = np.bincount((np.rint(20 * p).astype(int) - 1) // 5, minlength=4)
        shares = ", ".join(f"{100 * count / len(p):.0f}" for count in quartile_counts)
        cells.append(f"{100 * np.mean(p <= 0.05):.1f} ({shares})")
    return " | ".join([*cells, f"{100 * np.mean(np.abs(log_rank) > 1.96):.1f}"])


def main():
    arguments = parse_arguments(__doc__, ("calibration", "confirmation", "schemes", "noise"))
    simulate, permute = map(arguments.cached, (simulate_studies, permute_noise))
    for part, settings, scheme, study_count in (
        ("calibration", CALIBRATION, gx.kfold(repeats=3), 120),
        ("confirmation", CONFIRMATION, gx.kfold(), 100),
    ):
        if part in arguments.parts:
            rows = (
                f"{s.format_label()} | {format_coverage(simulate(s, scheme, study_count))}"
                for s in settings
            )
            print_table(f"{HEADING} | {COLUMNS}", rows)
    if "schemes" in arguments.parts:
        rows = (
            f"{label} | {s.format_label()} | {format_coverage(simulate(s, scheme, 150))}"
            for label, scheme in SCHEMES.items()
            for s in SCHEME_SETTINGS
        )
        print_table(f"Scheme | {HEADING} | {COLUMNS}", rows)
    if "noise" in arguments.parts:
        columns = "Mean concordance | Concordance p | Log-rank p | Ordinary log-rank test"
        rows = (f"{s.format_label()} | {format_noise(permute(s, 250))}" for s in NOISE)
        print_table(f"{HEADING} | {columns}", rows)


if __name__ == "__main__":
    main()
