"""Simulated expression data with known population parameters."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtr

from gxstats.core import checks
from gxstats.core.errors import InputError, format_truncated_list
from gxstats.core.types import Floats
from gxstats.datasets.dataset import Dataset
from gxstats.io.limits import check_cells

_POSITIVE, _NEGATIVE = "case", "control"


@dataclass(frozen=True, eq=False)
class Population:
    """Normal genes of variance 1, equally correlated within blocks of neighbours."""

    genes: pd.Index
    baseline: Floats
    shift: Floats
    block_size: int
    correlation: float
    seed: int

    @property
    def blocks(self) -> np.ndarray:
        return np.arange(len(self.genes)) // self.block_size

    def draw_values(self, is_positive: np.ndarray, rng: np.random.Generator) -> Floats:
        draw_values = rng.standard_normal((len(is_positive), len(self.genes)))
        if self.correlation:
            common = rng.standard_normal((len(is_positive), self.blocks[-1] + 1))
            draw_values *= math.sqrt(1 - self.correlation)
            draw_values += (math.sqrt(self.correlation) * common)[:, self.blocks]
        draw_values += self.baseline
        draw_values[is_positive] += self.shift
        return draw_values

    def compute_optimal_weights(self) -> Floats:
        """The inverse covariance times the shift, by the Sherman-Morrison formula in each block."""
        rho, sizes = self.correlation, np.bincount(self.blocks)
        shared = rho * np.bincount(self.blocks, self.shift) / (1 + (sizes - 1) * rho)
        return (self.shift - shared[self.blocks]) / (1 - rho)

    def compute_separation(self, weights: Floats) -> float:
        """Return the difference in class means of a linear score, in its standard deviations."""
        block_sums = np.bincount(self.blocks, weights)
        rho = self.correlation
        variance = (1 - rho) * weights @ weights + rho * block_sums @ block_sums
        return float(weights @ self.shift / math.sqrt(variance)) if variance else 0.0


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Simulation(Dataset):
    """A simulated data set, with the truth about the population that it came from.

    Attributes
    ----------
    informative
        The genes whose mean differs between the classes.
    best_auc, best_balanced_error
        What the best possible classifier attains.
    best_error
        The Bayes error, at this data set's class proportions.
    """

    population: Population
    informative: tuple[str, ...]
    best_auc: float
    best_error: float
    best_balanced_error: float

    def draw(self, n_positive: int, n_negative: int, *, seed: int) -> Simulation:
        """Fresh samples from the same population. Each seed gives others, with ids of their own."""
        seed = checks.check_integer("seed", seed)
        return _draw_simulation(self.population, n_positive, n_negative, (2, seed), f"D{seed}_")

    def best_score(self, expression: pd.DataFrame) -> pd.Series:
        """The true log likelihood ratio of each sample: the score that attains ``best_auc``."""
        population = self.population
        centred = expression[population.genes] - (population.baseline + population.shift / 2)
        return (centred @ population.compute_optimal_weights()).rename("score")

    def true_auc(self, weights: Mapping[str, float] | pd.Series) -> float:
        """The exact AUC, in the population, of a weighted sum of genes."""
        weight_series, genes = pd.Series(weights, dtype=float), self.population.genes
        if len(unknown := weight_series.index.difference(genes)):
            raise InputError(f"The simulation has no gene {format_truncated_list(unknown)}.")
        return _compute_auc(
            self.population.compute_separation(
                weight_series.reindex(genes, fill_value=0.0).to_numpy()
            )
        )


def simulate(
    n_positive: int = 50,
    n_negative: int = 50,
    *,
    n_genes: int = 1000,
    n_informative: int = 20,
    effect: float = 1.0,
    block_size: int = 1,
    correlation: float = 0.0,
    seed: int = 0,
) -> Simulation:
    r"""Simulate two classes of samples, with known informative genes and best possible AUC.

    Parameters
    ----------
    n_positive, n_negative
        Samples of the classes ``"case"`` and ``"control"``. They come in random order.
    n_genes
        All the genes. Each is normal with variance 1, about a baseline between 6 and 10, like
        log2 expression.
    n_informative
        Genes whose mean differs between the classes, at random indices; 0 gives pure noise.
    effect
        The size of that difference, in standard deviations. It is up in the cases for half of
        the informative genes, and down for the others.
    block_size, correlation
        Genes come in blocks of this many neighbours, with this correlation between any two genes
        of a block and none between blocks.
    seed
        Fixes the population and the samples. The population does not depend on the class sizes.

    Notes
    -----
    With mean difference :math:`\delta` and covariance :math:`\Sigma`, the classes lie
    :math:`\Delta = (\delta^T \Sigma^{-1} \delta)^{1/2}` apart. The best AUC is
    :math:`\Phi(\Delta / \sqrt 2)` and the best balanced error :math:`\Phi(-\Delta / 2)`. With
    correlation the best score also uses genes that are not informative by themselves, to cancel
    the noise that they share with an informative one.

    Examples
    --------
    >>> import gxstats as gx
    >>> study = gx.datasets.simulate(30, 30, n_genes=500, n_informative=4, effect=1.0)
    >>> study.expression.shape, round(study.best_auc, 3), round(study.best_error, 3)
    ((60, 500), 0.921, 0.159)
    >>> study.draw(100, 100, seed=1).informative == study.informative
    True
    """
    n_genes = checks.check_integer("n_genes", n_genes, minimum=1)
    check_cells("The simulation", 1, n_genes)
    n_informative = checks.check_integer("n_informative", n_informative)
    if n_informative > n_genes:
        raise InputError(
            f"n_informative is {n_informative:,}, but there are only {n_genes:,} genes. Lower it."
        )
    block_size = checks.check_integer("block_size", block_size, minimum=1)
    effect = checks.check_positive("effect", effect) if effect else 0.0
    correlation = checks.check_fraction("correlation", correlation) if correlation else 0.0
    if correlation and block_size == 1:
        raise InputError("correlation holds within blocks of genes: give a block_size above 1.")

    seed = checks.check_integer("seed", seed)
    rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(0,)))
    shift = np.zeros(n_genes)
    signs = np.resize([1, -1], n_informative)
    shift[rng.choice(n_genes, n_informative, replace=False)] = effect * signs
    genes, baseline = _build_numbered_index("g", n_genes, "gene"), rng.uniform(6, 10, n_genes)
    population = Population(genes, baseline, shift, block_size, correlation, seed)
    return _draw_simulation(population, n_positive, n_negative, (1,), "S")


def _draw_simulation(
    population: Population, n_positive: int, n_negative: int, stream: tuple[int, ...], prefix: str
) -> Simulation:
    n_positive = checks.check_integer("n_positive", n_positive, minimum=1)
    n = n_positive + checks.check_integer("n_negative", n_negative, minimum=1)
    check_cells("The simulation", n, len(population.genes))
    rng = np.random.default_rng(np.random.SeedSequence(population.seed, spawn_key=stream))
    is_positive = rng.permutation(n) < n_positive
    ids = _build_numbered_index(prefix, n, "sample")
    distance = population.compute_separation(population.compute_optimal_weights())
    return Simulation(
        name="Simulated data",
        credit=f"Simulated by gxstats with seed {population.seed}.",
        expression=pd.DataFrame(
            population.draw_values(is_positive, rng), ids, population.genes, copy=False
        ),
        samples=pd.DataFrame({"class": np.where(is_positive, _POSITIVE, _NEGATIVE)}, ids),
        positive=_POSITIVE,
        population=population,
        informative=tuple(population.genes[population.shift != 0]),
        best_auc=_compute_auc(distance),
        best_error=_compute_bayes_error(distance, n_positive / n),
        best_balanced_error=_compute_bayes_error(distance, 0.5),
    )


def _build_numbered_index(prefix: str, count: int, name: str) -> pd.Index:
    width = len(str(count))
    return pd.Index([f"{prefix}{i:0{width}}" for i in range(1, count + 1)], name=name)


def _compute_auc(distance: float) -> float:
    return float(ndtr(distance / math.sqrt(2)))


def _compute_bayes_error(distance: float, prior: float) -> float:
    if distance == 0:
        return min(prior, 1 - prior)
    threshold = math.log((1 - prior) / prior) / distance
    return float(
        prior * ndtr(threshold - distance / 2) + (1 - prior) * ndtr(-threshold - distance / 2)
    )
