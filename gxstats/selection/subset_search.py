"""Bø and Jonassen's searches, which score a set of genes along its diagonal discriminant.

With e the genes' standardised differences and R their correlations within classes, the t statistic
of the projected samples is proportional to e'e / sqrt(e'Re). Its square is used here.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gxstats.algorithms.folds import TrainingSet
from gxstats.algorithms.linalg import dot
from gxstats.algorithms.linear_discriminant import compute_residuals
from gxstats.algorithms.moments import compute_class_moments
from gxstats.core.jit import jit
from gxstats.core.types import Bools, Floats, Ints
from gxstats.selection.selector import Selector
from gxstats.selection.top_pair_buffer import TopPairBuffer, iter_tiles


@dataclass(frozen=True)
class GeneStatistics:
    """A training set's varying genes, by descending effect size, and its constant ones."""

    ids: Ints
    signal: Floats  # e^2
    noise: Floats  # rows whose dot products are e R e
    noise_norm2: Floats
    constant: Ints

    @classmethod
    def from_training_set(cls, training_set: TrainingSet) -> GeneStatistics:
        genes, is_positive = training_set.genes, training_set.is_positive
        x = training_set.get_training_values(genes)
        moments = compute_class_moments(x, is_positive)
        weights, is_constant = (
            (moments.difference / moments.floored_variance)[0],
            moments.is_constant[0],
        )
        signal = weights * moments.difference[0]
        order = np.argsort(-signal, kind="stable")
        order = order[~is_constant[order]]
        noise = compute_residuals(x, is_positive, moments)[order] * weights[order, None]
        return cls(genes[order], signal[order], noise, (noise**2).sum(axis=1), genes[is_constant])

    def extend_ranking(self, chosen: Ints, max_genes: int) -> Ints:
        """The chosen genes, then the unpaired and the constant ones."""
        return np.concatenate([self.ids[chosen], np.delete(self.ids, chosen), self.constant])[
            :max_genes
        ]


@dataclass(frozen=True, kw_only=True)
class Forward(Selector):
    label: ClassVar[str] = "forward search"

    def rank_genes(self, training_set: TrainingSet, max_genes: int) -> Ints:
        genes, max_genes = (
            GeneStatistics.from_training_set(training_set),
            min(max_genes, len(training_set.rows)),
        )
        is_available = np.ones(len(genes.ids), dtype=bool)
        chosen: list[int] = []
        for _ in range(min(max_genes, len(is_available))):
            chosen.append(_pop_best_addition(genes, chosen, is_available))
        return genes.extend_ranking(np.array(chosen, dtype=int), max_genes)


@dataclass(frozen=True, kw_only=True)
class GreedyPairs(Selector):
    label: ClassVar[str] = "greedy pair search"
    step: ClassVar[int] = 2

    def rank_genes(self, training_set: TrainingSet, max_genes: int) -> Ints:
        genes = GeneStatistics.from_training_set(training_set)
        is_available = np.ones(len(genes.ids), dtype=bool)
        chosen: list[int] = []
        while len(chosen) < min(max_genes, len(is_available) - 1):
            best = int(is_available.argmax())
            is_available[best] = False
            chosen += [best, _pop_best_addition(genes, [best], is_available)]
        return genes.extend_ranking(np.array(chosen, dtype=int), max_genes)


@dataclass(frozen=True, kw_only=True)
class AllPairs(Selector):
    label: ClassVar[str] = "full pair search"
    step: ClassVar[int] = 2

    def rank_genes(self, training_set: TrainingSet, max_genes: int) -> Ints:
        genes = GeneStatistics.from_training_set(training_set)
        buffer = TopPairBuffer((min(max_genes, len(training_set.genes)) + 1) // 2)
        for start, stop in iter_tiles(len(genes.ids), buffer.k):
            products = genes.noise[start:stop] @ genes.noise[:stop].T
            buffer.add_pairs(
                _score_tile(buffer.min_key[0], genes.signal, genes.noise_norm2, products)
            )
        return genes.extend_ranking(buffer.select_disjoint()[:, 2:].astype(int).ravel(), max_genes)


def _pop_best_addition(genes: GeneStatistics, chosen: list[int], is_available: Bools) -> int:
    signal, noise = genes.signal[chosen].sum(), genes.noise[chosen].sum(axis=0)
    best = _find_best_addition(
        genes.signal, genes.noise, genes.noise_norm2, signal, noise, is_available
    )
    is_available[best] = False
    return best


@jit
def compute_squared_score(signal: float, noise: float) -> float:
    return signal * signal / max(noise, 1e-12 * signal, 1e-300)


@jit
def _find_best_addition(
    signals: Floats,
    noises: Floats,
    noise_norms2: Floats,
    signal: float,
    noise: Floats,
    is_available: Bools,
) -> int:
    n = len(noise)
    current_norm2, best, best_score = dot(noise, noise, n), 0, -1.0
    for g in range(len(signals)):
        if is_available[g]:
            total = current_norm2 + noise_norms2[g] + 2 * dot(noises[g], noise, n)
            score = compute_squared_score(signal + signals[g], total)
            if score > best_score:
                best, best_score = g, score
    return best


@jit
def _score_tile(min_score: float, signal: Floats, noise_norm2: Floats, products: Floats) -> Floats:
    """The pairs of a tile that score ``min_score`` or more, as rows for ``TopPairBuffer``."""
    start = products.shape[1] - len(products)
    pairs, count = np.empty((products.size, 4)), 0
    scores = np.empty(products.shape[1])
    for b in range(start, products.shape[1]):
        row = products[b - start]
        for a in range(b):
            noise = noise_norm2[a] + noise_norm2[b] + 2 * row[a]
            scores[a] = compute_squared_score(signal[a] + signal[b], noise)
        for a in range(b):
            if scores[a] >= min_score:
                pairs[count, 0], pairs[count, 1] = scores[a], 0
                pairs[count, 2], pairs[count, 3] = a, b
                count += 1
    return pairs[:count]
