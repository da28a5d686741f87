"""Floating and genetic searches among the top-ranked genes, on the score of ``subset_search``.

Their best subset of one size need not contain that of a smaller size.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gxstats.algorithms.folds import TrainingSet
from gxstats.core.jit import jit
from gxstats.core.types import Floats, Ints
from gxstats.selection.selector import Selector
from gxstats.selection.subset_search import GeneStatistics, compute_squared_score

_CANDIDATE_COUNT = 100
_POPULATION_SIZE = 50
_GENERATION_COUNT = 50


@dataclass(frozen=True, kw_only=True)
class _CandidateSearch(Selector):
    is_nested: ClassVar[bool] = False
    max_tuned_genes: ClassVar[int | None] = 30

    def search_subsets(self, signal: Floats, gram: Floats, sizes: Sequence[int]) -> list[Ints]:
        """Return the best subset found of each size, as indices into ``signal``."""
        raise NotImplementedError

    def select_subsets(self, training_set: TrainingSet, sizes: Sequence[int]) -> list[Ints]:
        genes = GeneStatistics.from_training_set(training_set)
        count = min(max(_CANDIDATE_COUNT, 2 * max(sizes)), len(genes.ids))
        noise = genes.noise[:count]
        subsets = self.search_subsets(
            genes.signal[:count], noise @ noise.T, [min(size, count) for size in sizes]
        )
        return [
            genes.extend_ranking(np.sort(subset), size)
            for subset, size in zip(subsets, sizes, strict=True)
        ]

    def rank_genes(self, training_set: TrainingSet, max_genes: int) -> Ints:
        return self.select_subsets(training_set, [max_genes])[0]


@dataclass(frozen=True, kw_only=True)
class Floating(_CandidateSearch):
    label: ClassVar[str] = "floating forward search"

    def search_subsets(self, signal: Floats, gram: Floats, sizes: Sequence[int]) -> list[Ints]:
        # Backtracking from larger sizes improves smaller ones, so a refit must search as far as
        # the tuning did.
        max_size = min(max(self.max_tuned_genes or 0, *sizes), len(signal))
        is_member = _search_floating(signal, gram, max_size)
        return [np.flatnonzero(is_member[size]) for size in sizes]


@dataclass(frozen=True, kw_only=True)
class Genetic(_CandidateSearch):
    label: ClassVar[str] = "genetic search"

    def search_subsets(self, signal: Floats, gram: Floats, sizes: Sequence[int]) -> list[Ints]:
        # Seeded by the size alone, so that the subset is a function of the training set.
        return [
            _search_genetic(signal, gram, size, np.random.default_rng(size))
            if 0 < size < len(signal)
            else np.arange(size)
            for size in sizes
        ]


@jit
def _score_subset(signal: Floats, gram: Floats, subset: Ints) -> float:
    total, noise = 0.0, 0.0
    for i, a in enumerate(subset):
        total += signal[a]
        noise += gram[a, a]
        for j in range(i):
            noise += 2 * gram[a, subset[j]]
    return compute_squared_score(total, noise)


@jit
def _find_best_flip(signal: Floats, gram: Floats, is_member: np.ndarray, sign: int) -> int:
    """The gene whose addition (``sign`` 1) or removal (-1) leaves the highest score."""
    members = np.flatnonzero(is_member)
    products = np.zeros(len(signal))
    for a in members:
        products += gram[a]
    total, noise = signal[members].sum(), products[members].sum()
    best, best_score = -1, -1.0
    for g in range(len(signal)):
        if is_member[g] == (sign < 0):
            flipped_noise = noise + 2 * sign * products[g] + gram[g, g]
            score = compute_squared_score(total + sign * signal[g], flipped_noise)
            if score > best_score:
                best, best_score = g, score
    return best


@jit
def _search_floating(signal: Floats, gram: Floats, max_size: int) -> np.ndarray:
    """Row k marks the best subset of size k. Each addition is followed by every removal that
    beats the best score of the smaller size."""
    best_subsets = np.zeros((max_size + 1, len(signal)), dtype=np.bool_)
    best_scores = np.full(max_size + 1, -1.0)
    size = 0
    while size < max_size:
        is_member = best_subsets[size].copy()
        is_member[_find_best_flip(signal, gram, is_member, 1)] = True
        size += 1
        score = _score_subset(signal, gram, np.flatnonzero(is_member))
        if score > best_scores[size]:
            best_subsets[size], best_scores[size] = is_member, score
        while size > 2:
            is_member = best_subsets[size].copy()
            is_member[_find_best_flip(signal, gram, is_member, -1)] = False
            score = _score_subset(signal, gram, np.flatnonzero(is_member))
            if score <= best_scores[size - 1]:
                break
            size -= 1
            best_subsets[size], best_scores[size] = is_member, score
    return best_subsets


@jit
def _search_genetic(signal: Floats, gram: Floats, size: int, rng: np.random.Generator) -> Ints:
    """A steady-state search: each child of two tournament winners, with one gene mutated half
    of the time, replaces the worst member if it scores higher and is no duplicate."""
    n = len(signal)
    population = np.empty((_POPULATION_SIZE, size), dtype=np.intp)
    scores = np.empty(_POPULATION_SIZE)
    for member in range(_POPULATION_SIZE):
        # The top-ranked genes are one member, so the search never does worse than they do.
        population[member] = np.argsort(rng.random(n))[:size] if member else np.arange(size)
        population[member].sort()
        scores[member] = _score_subset(signal, gram, population[member])

    copies, optional = np.zeros(n, dtype=np.intp), np.empty(2 * size, dtype=np.intp)
    for _ in range(_POPULATION_SIZE * _GENERATION_COUNT):
        copies[:] = 0
        for _parent in range(2):
            a, b = int(rng.random() * _POPULATION_SIZE), int(rng.random() * _POPULATION_SIZE)
            for gene in population[a if scores[a] >= scores[b] else b]:
                copies[gene] += 1
        # The child has the genes of both parents (2 copies), and a random half of the others.
        n_optional = 0
        for gene in range(n):
            if copies[gene] == 1:
                optional[n_optional] = gene
                n_optional += 1
        for taken in range(n_optional // 2):
            index = taken + int(rng.random() * (n_optional - taken))
            copies[optional[index]], optional[index] = 2, optional[taken]
        child = np.flatnonzero(copies == 2)
        mutation = int(rng.random() * 2 * n)
        if mutation < n and copies[mutation] < 2:
            child[int(rng.random() * size)] = mutation
            child.sort()
        score, worst = _score_subset(signal, gram, child), scores.argmin()
        if score > scores[worst] and score not in scores:
            population[worst], scores[worst] = child, score
    return population[scores.argmax()]
