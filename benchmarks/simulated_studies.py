"""Simulated studies whose truth is known, for the resampling and learning-curve benchmarks."""

import argparse
import functools
import zlib
from dataclasses import dataclass

import joblib
import numpy as np
from scipy.special import ndtr

import gxstats as gx
from gxstats.measures.registry import MEASURES
from gxstats.models.scorers import LinearScorer
from gxstats.stats.auc import compute_auc

TEST_SIZE = 20_000


@dataclass(frozen=True)
class Setting:
    """``n`` patients, a ``share`` of them positive; ``informative`` genes differ by ``effect``."""

    n: int
    share: float
    effect: float
    correlation: float = 0.0
    n_genes: int = 200
    informative: int = 10
    block_size: int = 10

    def draw_study(self, seed, n=None):
        """An expression matrix, and which of its rows are positive."""
        n = n or self.n
        cases = round(self.share * n)
        drawn = _build_simulation(self).draw(cases, n - cases, seed=seed)
        return drawn.expression, drawn.samples["class"] == drawn.positive

    def format_label(self):
        mix = ":".join(
            f"{s / min(self.share, 1 - self.share):.2g}" for s in (self.share, 1 - self.share)
        )
        signal = f"{self.informative} × {self.effect:g}" if self.effect else "none"
        return f"{self.n} | {mix} | {self.n_genes} | {signal} | {self.correlation:g}"

    def get_patients(self):
        return False

    def compute_true_performance(self, trained):
        """A trained method's performance in the population: exact for a linear score."""
        population = _build_simulation(self).population
        genes = trained.expression.positions[trained.prepared.columns[trained.input_columns]]
        model_columns = np.searchsorted(trained.input_columns, trained.fit.genes)
        assert not trained.prepared.fixed_steps  # the simulated values are logged

        def compute_scores(values):
            return trained.fit.scorer.score(trained.learnt.apply(values, model_columns))

        if isinstance(trained.fit.scorer, LinearScorer) and np.any(trained.fit.scorer.weights):
            # Normalisation is linear too, so unit changes of the inputs give the overall weights.
            scores = compute_scores(
                population.baseline[genes] + np.eye(len(genes) + 1, len(genes), -1)
            )
            weights, rho = scores[1:] - scores[0], self.correlation
            block_sums = np.bincount(population.blocks[genes], weights)
            score_sd = np.sqrt((1 - rho) * weights @ weights + rho * block_sums @ block_sums)
            control_mean = (scores[0] - trained.threshold) / score_sd
            separation = weights @ population.shift[genes] / score_sd
            auc = ndtr(separation / np.sqrt(2))
            positive_rates = ndtr([control_mean, control_mean + separation])
        else:
            values, is_positive = _draw_test_set(self)
            scores = compute_scores(values[:, genes])
            calls = scores >= trained.threshold
            auc = compute_auc(is_positive, scores)
            positive_rates = np.array([calls[~is_positive].mean(), calls[is_positive].mean()])
        return compute_measures(auc, positive_rates, round(self.share * self.n) / self.n)


@dataclass(frozen=True)
class ClusteredSetting(Setting):
    """Two samples per patient, correlated by 0.5: one of each class if ``is_paired``."""

    is_paired: bool = True

    def get_patients(self):
        rows = np.arange(self.n)
        return rows % (self.n // 2) if self.is_paired else rows // 2

    def draw_study(self, seed):
        population, rng = _build_simulation(self).population, np.random.default_rng(seed)
        is_positive = np.arange(self.n) < round(self.share * self.n)
        noise = population.draw_values(np.zeros(2 * self.n, dtype=bool), rng) - population.baseline
        values = (noise[: self.n] + noise[self.n + self.get_patients()]) / np.sqrt(2)
        return values + population.baseline + np.outer(is_positive, population.shift), is_positive

    def format_label(self):
        label = "paired" if self.is_paired else "in duplicate"
        return super().format_label().replace(" |", f", {label} |", 1)


def compute_measures(auc, positive_rates, prevalence):
    """Every measure, from the AUC and the rates of positive calls in controls and in cases."""
    counts = np.c_[1 - positive_rates, positive_rates, [0, 0]] * [[1 - prevalence], [prevalence]]
    return {"auc": float(auc)} | {
        m.name: float(m.compute_from_counts(counts)) for m in MEASURES.values() if m.uses_calls
    }


HEADING = "n | Cases:controls | Genes | Signal | Correlation"


@functools.cache
def _build_simulation(setting):
    return gx.datasets.simulate(
        1,
        1,
        n_genes=setting.n_genes,
        n_informative=setting.informative,
        effect=setting.effect,
        block_size=setting.block_size,
        correlation=setting.correlation,
        seed=zlib.crc32(repr(setting).encode()),  # renaming Setting or a field changes the seed
    )


@functools.lru_cache(maxsize=1)
def _draw_test_set(setting):
    is_positive = np.arange(2 * TEST_SIZE) < TEST_SIZE
    values = _build_simulation(setting).population.draw_values(
        is_positive, np.random.default_rng(0)
    )
    return np.asfortranarray(values), is_positive


def parse_arguments(description, parts):
    """The parts to run, and a decorator that caches the fits of a part if --cache is given."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    parser.add_argument("--cache", help="a directory that caches the fits between runs")
    parser.add_argument("--data", help="the directory of public data sets")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"there is no part {unknown.pop()!r}")
    arguments.parts = arguments.parts or list(parts)
    arguments.cached = joblib.Memory(arguments.cache, verbose=0).cache
    return arguments


def print_table(heading, rows):
    print(f"| {heading} |\n|{'---|' * (heading.count('|') + 1)}")
    for row in rows:
        print(f"| {row} |", flush=True)
    print()
