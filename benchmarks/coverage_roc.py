"""Coverage of the 95% intervals, regions and bands for a diagnostic test, by simulation.

python benchmarks/coverage_roc.py          the AUC, the joint region and the band
python benchmarks/coverage_roc.py others   the remaining default intervals
"""

import itertools
import sys
import time
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import optimize, stats

import gxstats as gx

SIZES = [(10, 10), (30, 30), (200, 200), (10, 100), (100, 10)]  # cases, controls
AREAS = [0.5, 0.8, 0.97]
CASE_SDS = {"normal": 1, "cases wider": 2, "cases narrower": 0.5}
SHAPES = [*CASE_SDS, "tied", "skewed"]
AUC_RUNS, BAND_RUNS, OTHER_RUNS = 10_000, 600, 250


@dataclass
class Population:
    """Two distributions. With ``edges``, scores are grades, and the curve is piecewise linear."""

    cases: object
    controls: object
    edges: np.ndarray | None = None

    @classmethod
    def from_shape(cls, shape, area):
        if shape == "skewed":
            return cls(stats.expon(scale=area / (1 - area)), stats.expon())
        if shape in CASE_SDS:
            case_sd = CASE_SDS[shape]
            return cls(
                stats.norm(stats.norm.ppf(area) * np.hypot(1, case_sd), case_sd), stats.norm()
            )

        def build_ordinal(shift):
            return cls(
                stats.norm(shift), stats.norm(), shift / 2 + np.array([-1.2, -0.4, 0.4, 1.2])
            )

        return build_ordinal(
            optimize.brentq(lambda shift: build_ordinal(shift).compute_auc() - area, -1, 6)
        )

    def draw(self, m, n, runs, rng):
        """The outcome, and a column of scores for each run."""
        classes = ((self.cases, m), (self.controls, n))
        scores = np.vstack([d.rvs((size, runs), random_state=rng) for d, size in classes])
        return np.arange(m + n) < m, scores if self.edges is None else self.edges.searchsorted(
            scores
        )

    def compute_tpf(self, fpf):
        if self.edges is None:
            return self.cases.sf(self.controls.isf(fpf))
        cuts = np.r_[np.inf, self.edges[::-1], -np.inf]
        return np.interp(fpf, self.controls.sf(cuts), self.cases.sf(cuts))

    def compute_auc(self, up_to=1):
        fpf = np.linspace(0, up_to, 20_001)
        return np.trapezoid(self.compute_tpf(fpf), fpf)

    def compute_rates(self, threshold):
        """Sensitivity and specificity."""
        return self.cases.sf(threshold), self.controls.cdf(threshold)

    def find_equal_error_point(self):
        """The TPF and FPF of the cut at which both errors are equally likely."""
        cut = optimize.brentq(lambda t: self.cases.cdf(t) - self.controls.sf(t), -20, 200)
        return self.cases.sf(cut), self.controls.sf(cut)


def is_covered(row, value):
    return row.conf_low <= value <= row.conf_high


def simulate_auc_coverage(population, area, m, n, method, rng):
    table = gx.marker_table(
        *population.draw(m, n, AUC_RUNS, rng), method=method, test="normal"
    ).tidy()
    return ((table.conf_low <= area) & (area <= table.conf_high)).mean()


def iter_likely_tables(m, n, tpf, fpf):
    """Every 2x2 table that is not vanishingly rare, with its probability."""
    cases, controls = stats.binom.pmf(range(m + 1), m, tpf), stats.binom.pmf(range(n + 1), n, fpf)
    probabilities = np.outer(cases, controls)
    for tp, fp in np.argwhere(probabilities > 1e-5):
        yield gx.accuracy(tp=tp, fn=m - tp, fp=fp, tn=n - fp), probabilities[tp, fp]


def compute_region_coverage(m, n, tpf, fpf):
    """Exact: the sides are independent, so each is enumerated with the other at its mean."""

    def compute_marginal_coverage(size, rate, table):
        counts = np.arange(size + 1)
        probabilities = stats.binom.pmf(counts, size, rate)
        likely = counts[probabilities > 1e-7]
        return sum(probabilities[x] for x in likely if table(x).joint_region().contains(tpf, fpf))

    tp, fp = round(m * tpf), round(n * fpf)
    return compute_marginal_coverage(
        m, tpf, lambda x: gx.accuracy(tp=x, fn=m - x, fp=fp, tn=n - fp)
    ) * compute_marginal_coverage(n, fpf, lambda x: gx.accuracy(tp=tp, fn=m - tp, fp=x, tn=n - x))


def simulate_band_coverage(population, m, n, rng):
    truth, scores = population.draw(m, n, BAND_RUNS, rng)
    bands = [gx.roc(truth, column, method="delong", test="normal").band() for column in scores.T]
    heights = population.compute_tpf(bands[0].fpf)
    return np.mean(
        [((b.low <= heights + 1e-12) & (heights <= b.high + 1e-12)).all() for b in bands]
    )


def print_main_coverage():
    rows = []
    for cell, ((m, n), shape, area) in enumerate(itertools.product(SIZES, SHAPES, AREAS)):
        population, rng = Population.from_shape(shape, area), np.random.default_rng(cell)
        rows.append(
            {
                "Cases + controls": f"{m} + {n}",
                "Scores": shape,
                "Default AUC interval": simulate_auc_coverage(population, area, m, n, None, rng),
                "Plain DeLong": simulate_auc_coverage(population, area, m, n, "delong", rng),
                "Joint region": compute_region_coverage(m, n, *population.find_equal_error_point()),
                "Band": simulate_band_coverage(population, m, n, rng),
            }
        )
    print(f"Each entry has the coverage in % at AUC {' / '.join(map(str, AREAS))}.\n")
    groups = pd.DataFrame(rows).groupby(["Cases + controls", "Scores"], sort=False)
    print_table(
        groups.agg(lambda values: " / ".join(f"{100 * v:.1f}" for v in values)).reset_index()
    )
    print("\nLeast:", (100 * pd.DataFrame(rows).min(numeric_only=True)).round(1).to_dict())


def compute_table_coverage(m, n, tpf, fpf):
    share = m / (m + n)
    called = share * tpf + (1 - share) * fpf
    chance = share * called + (1 - share) * (1 - called)
    true = {
        "lr_pos": tpf / fpf,
        "dor": tpf * (1 - fpf) / (fpf * (1 - tpf)),
        "youden": tpf - fpf,
        "mcc": (tpf - fpf) * np.sqrt(share * (1 - share) / (called * (1 - called))),
    }
    kappa = (share * tpf + (1 - share) * (1 - fpf) - chance) / (1 - chance)
    names = {"lr_pos": "LR+", "dor": "odds ratio", "youden": "Youden index", "mcc": "MCC"}
    ppv = 0.05 * tpf / (0.05 * tpf + 0.95 * fpf)
    rows, probabilities = [], []
    for result, probability in iter_likely_tables(m, n, tpf, fpf):
        c = result.counts
        agreed = gx.agreement(
            both_pos=c.tp, comparator_pos_only=c.fn, new_pos_only=c.fp, both_neg=c.tn
        )
        rows.append(
            {names[term]: is_covered(result[term], value) for term, value in true.items()}
            | {
                "kappa": is_covered(agreed["kappa"], kappa),
                "PPV at a prevalence of 5%": is_covered(result.at_prevalence(0.05)["ppv"], ppv),
                "likelihood region": result.joint_region(shape="likelihood").contains(tpf, fpf),
            }
        )
        probabilities.append(probability)
    return dict(pd.DataFrame(rows).T.astype(float) @ probabilities / sum(probabilities))


def simulate_curve_coverage(population, area, m, n, rng):
    fpf = np.linspace(1e-9, 1, 20_001)
    tpf = population.compute_tpf(fpf)
    precision = np.trapezoid(m * tpf / (m * tpf + n * fpf), tpf) + tpf[0]
    partial, height, shift = (
        population.compute_auc(0.2),
        population.compute_tpf(0.1),
        population.cases.mean(),
    )
    truth, scores = population.draw(m, n, OTHER_RUNS, rng)
    # Three samples a patient, correlated 0.6; and a second marker as good, correlated 0.5.
    signal = shift * truth[:, None]
    noise = rng.normal(size=(4, *scores.shape))
    repeated = np.vstack(signal + 0.6**0.5 * (scores - signal) + 0.4**0.5 * noise[:3])
    second = signal + 0.5 * (scores - signal) + 0.75**0.5 * noise[3]
    rows = []
    for run, column in enumerate(scores.T):
        curve = gx.roc(truth, column, n_boot=200, seed=run)
        by_patient = gx.roc(np.tile(truth, 3), repeated[:, run], patient=np.tile(range(m + n), 3))
        difference = gx.compare(curve, gx.roc(truth, second[:, run]), paired=True)
        rules = gx.bayes_thresholds(truth, column, priors=[0.5, 0.1], n_boot=200, seed=run).results
        bootstrap_options = {"n_boot": 200, "seed": run}
        normal = gx.bayes_threshold(truth, column, prior=0.1, density="normal", **bootstrap_options)
        corner = gx.best_threshold(truth, column, method="closest_topleft", **bootstrap_options)
        constrained = gx.best_threshold(truth, column, min_sensitivity=0.9, **bootstrap_options)
        rows.append(
            {
                "sensitivity at specificity 0.9": is_covered(
                    curve.sensitivity_at(0.9).estimates[1], height
                ),
                "partial AUC": is_covered(
                    curve.partial_auc(specificity=(0.8, 1))["partial_auc"], partial
                ),
                "average precision": is_covered(
                    curve.precision_recall()["average_precision"], precision
                ),
                "AUC, 3 samples a patient": is_covered(by_patient["auc"], area),
                "paired AUC difference": not difference["auc_difference"].p_value < 0.05,
                "sensitivity of a chosen cut": is_covered(
                    rules[0]["sensitivity"], population.compute_rates(rules[0].threshold)[0]
                ),
            }
            | {
                f"Bayes threshold, prior {rule.prior}": is_covered(
                    rule["threshold"], shift / 2 + np.log(1 / rule.prior - 1) / shift
                )
                for rule in rules
            }
            | {
                "the same, normal densities": is_covered(
                    normal["threshold"], shift / 2 + np.log(9) / shift
                ),
                "threshold closest to the corner": is_covered(corner["threshold"], shift / 2),
                "threshold for sensitivity 0.9": is_covered(
                    constrained["threshold"], population.cases.ppf(0.1)
                ),
            }
        )
    return dict(pd.DataFrame(rows).mean())


def print_other_coverage():
    columns = {}
    for cell, ((m, n), area) in enumerate(
        itertools.product([(10, 10), (50, 50), (10, 100)], [0.7, 0.97])
    ):
        population, rng = Population.from_shape("normal", area), np.random.default_rng(cell)
        coverage = compute_table_coverage(m, n, *population.find_equal_error_point())
        coverage |= simulate_curve_coverage(population, area, m, n, rng)
        columns[f"{m} + {n}, AUC {area}"] = {name: f"{100 * v:.1f}" for name, v in coverage.items()}
    print_table(pd.DataFrame(columns).rename_axis("Interval").reset_index())


def print_table(table):
    for cells in (table.columns, ["---"] * table.shape[1], *table.to_numpy()):
        print("| " + " | ".join(map(str, cells)) + " |")


if __name__ == "__main__":
    print_other_coverage() if sys.argv[1:] == ["others"] else print_main_coverage()
    print(f"\nCPU time: {time.process_time():.0f} s")
