"""The gene selector interface: rank the genes of each training set."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gxstats.algorithms.folds import Folds, TrainingSet
from gxstats.core.jit import jit
from gxstats.core.types import Floats, Ints


@dataclass(frozen=True, kw_only=True)
class Selector:
    """A selector's fields are its options. It ranks genes for one training set or for all."""

    label: ClassVar[str]
    #: The number of genes that are added at a time.
    step: ClassVar[int] = 1
    uses_ranks: ClassVar[bool] = False
    #: Whether its subset of each size is a prefix of one ranking. If not, see ``select_subsets``.
    is_nested: ClassVar[bool] = True
    #: The largest subset that tuning tries, if the selector limits it.
    max_tuned_genes: ClassVar[int | None] = None

    def rank_genes(self, training_set: TrainingSet, max_genes: int) -> Ints:
        """Return up to ``max_genes`` genes, best first."""
        raise NotImplementedError

    def select_subsets(self, training_set: TrainingSet, sizes: Sequence[int]) -> list[Ints]:
        """Return the genes for each of ``sizes``, where they are not nested."""
        raise NotImplementedError

    def rank_genes_per_set(self, folds: Folds, max_genes: int) -> Ints:
        """Return a row of up to ``max_genes`` genes for each training set."""
        orders = [self.rank_genes(training_set, max_genes) for training_set in folds]
        length = min(max_genes, *map(len, orders))
        return np.stack([order[:length] for order in orders])


def select_top_k(values: Floats, k: int) -> Ints:
    """Return the columns of each row's top ``k`` values, descending; ties by column index."""
    kth_value = np.partition(values, -k, axis=1)[:, -k].copy()
    return _sort_top_k(values, kth_value, k)


@jit
def _sort_top_k(values: Floats, kth_value: Floats, k: int) -> Ints:
    orders = np.empty((len(values), k), dtype=np.intp)
    found = np.empty(values.shape[1] + 1, dtype=np.intp)
    for s in range(len(values)):
        row, count = values[s], 0
        for g in range(len(row)):
            found[count] = g
            count += row[g] >= kth_value[s]
        order = np.argsort(-row[found[:count]], kind="mergesort")
        orders[s] = found[order[:k]]
    return orders
