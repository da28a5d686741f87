"""Training sets that share one matrix, so that work common to them is done once."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from gxstats.algorithms.moments import Moments, compute_fold_moments
from gxstats.core.jit import jit
from gxstats.core.outcomes import Outcome, require_binary
from gxstats.core.types import Bools, Floats, Ints
from gxstats.stats.risk_sets import RiskSets, compute_site_offsets, get_sites


class CachedMatrix:
    """Preprocessed values, samples by genes, with the genes in the order of their ids."""

    def __init__(self, values: Floats) -> None:
        self.values = np.require(values, np.float64, ["C", "W"])
        self._cache: dict[Callable[[Floats], Any], Any] = {}

    def compute_cached[T](self, function: Callable[[Floats], T]) -> T:
        """Memoize ``function(values)``: for sort orders and ranks, which cannot leak labels."""
        if function not in self._cache:
            self._cache[function] = function(self.values)
        return self._cache[function]


@dataclass(frozen=True)
class Folds:
    """``count`` training sets: set f is the ``rows`` whose ``fold`` is not f.

    ``outcome`` and ``fold`` have a value for each of ``rows``.
    Rows of fold -1 are in every set; the others are each held out once, and are ``tested``.
    ``eligible`` says which genes passed each set's filters, where there are any. Where the
    matrix has missing values, ``fills`` has each set's imputed value for each gene.
    """

    matrix: CachedMatrix
    rows: Ints
    outcome: Outcome
    fold: Ints
    count: int
    eligible: Bools | None = None
    fills: Floats | None = None
    #: Shared by the inner folds and the final fit of one training set, which have the same rows.
    cache: dict[Any, Any] = field(default_factory=dict)

    @property
    def n_genes(self) -> int:
        """The minimum number of eligible genes over the training sets."""
        if self.eligible is None:
            return self.matrix.values.shape[1]
        return int(self.eligible.sum(axis=1).min())

    @cached_property
    def is_positive(self) -> Bools:
        return require_binary(self.outcome).is_positive

    @cached_property
    def risk_sets(self) -> RiskSets:
        return RiskSets.from_outcome(self.outcome)

    @cached_property
    def moments(self) -> Moments:
        return compute_fold_moments(
            self.matrix.values, self.rows, self.is_positive, self.fold, self.count, self.fills
        )

    @cached_property
    def tested(self) -> Ints:
        return np.flatnonzero(self.fold >= 0)

    def __iter__(self) -> Iterator[TrainingSet]:
        return (TrainingSet(self, index) for index in range(self.count))

    def get_single_set(self) -> TrainingSet:
        [training_set] = self
        return training_set

    def get_held_out_values(self, genes: Ints) -> Floats:
        """Return each held-out row's values for its set's genes; ``genes`` has a row per set."""
        values, set_index = self.matrix.values, self.fold[self.tested]
        block = values.take(self.rows[self.tested, None] * values.shape[1] + genes[set_index])
        if self.fills is None:
            return block
        return np.where(np.isnan(block), self.fills[set_index[:, None], genes[set_index]], block)

    def collect_held_out_scores(self, score_set: Callable[[TrainingSet], Floats]) -> Floats:
        """Score the held-out rows set by set, keeping the columns that every set returns."""
        parts = [score_set(training_set) for training_set in self]
        width = min(part.shape[1] for part in parts)
        scores = np.empty((len(self.tested), width))
        for index, part in enumerate(parts):
            scores[self.fold[self.tested] == index] = part[:, :width]
        return scores


@dataclass(frozen=True)
class TrainingSet:
    folds: Folds
    index: int

    @cached_property
    def rows(self) -> Ints:
        return self.folds.rows[self.folds.fold != self.index]

    @cached_property
    def is_positive(self) -> Bools:
        return self.folds.is_positive[self.folds.fold != self.index]

    @cached_property
    def risk_sets(self) -> RiskSets:
        """Its ``order`` indexes the rows of the folds."""
        return self.folds.risk_sets.select_rows(self.folds.fold != self.index)

    @cached_property
    def genes(self) -> Ints:
        """The indices of the eligible genes."""
        if self.folds.eligible is None:
            return np.arange(self.folds.n_genes)
        return np.flatnonzero(self.folds.eligible[self.index])

    def get_training_values(self, genes: Ints) -> Floats:
        return self._get_values(self.rows, genes)

    def get_sorted_values(self, genes: Ints) -> Floats:
        """Return the training values in the order of ``risk_sets``."""
        return self._get_values(self.folds.rows[self.risk_sets.order], genes)

    def get_held_out_values(self, genes: Ints) -> Floats:
        """Where risk sets are formed within sites, each site's offset is removed.

        The weights differ between training sets, so a batch effect would add noise to the scores.
        """
        is_held_out, sites = self.folds.fold == self.index, get_sites(self.folds.outcome)
        values = self._get_values(self.folds.rows[is_held_out], genes)
        if sites is None:
            return values
        training = self.get_training_values(genes)
        return values - compute_site_offsets(training, sites[~is_held_out], sites[is_held_out])

    def _get_values(self, rows: Ints, genes: Ints) -> Floats:
        values, fills = self.folds.matrix.values, self.folds.fills
        if 8 * len(genes) < values.shape[1]:
            block = values.take(rows[:, None] * values.shape[1] + genes)
        else:
            block = take_block(values, rows, np.ascontiguousarray(genes))
        if fills is not None:
            np.copyto(block, fills[self.index, genes], where=np.isnan(block))
        return block


@jit
def take_block(values: Floats, rows: Ints, columns: Ints) -> Floats:
    """``values[np.ix_(rows, columns)]``, several times as fast."""
    block = np.empty((len(rows), len(columns)))
    for i in range(len(rows)):
        source, target = values[rows[i]], block[i]
        for j in range(len(columns)):
            target[j] = source[np.uint64(columns[j])]
    return block
