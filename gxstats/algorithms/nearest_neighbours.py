"""k nearest neighbours."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gxstats.algorithms.decision_rule import Rule, Setting, compute_sample_weights
from gxstats.algorithms.prefix_distances import compute_prefix_distances
from gxstats.core.types import Bools, Floats, Ints
from gxstats.models.scorers import Metric, NeighbourScorer, compute_neighbour_votes

_K_CANDIDATES = (9, 7, 5, 3, 1)  # smoothest first
_MAX_BATCH_CELLS = 1_000_000


@dataclass(frozen=True, kw_only=True)
class NearestNeighbours(Rule):
    label: ClassVar[str] = "nearest neighbours"
    threshold: ClassVar[float] = NeighbourScorer.threshold

    metric: Metric = "euclidean"
    k: int | None = None

    def list_variants(self) -> list[Setting]:
        return [{"k": k} for k in self._list_k_candidates()]

    @property
    def is_linear(self) -> bool:
        return False

    def fit(self, x: Floats, is_positive: Bools) -> NeighbourScorer:
        [k] = self._list_k_candidates()
        return NeighbourScorer(
            metric=self.metric,
            k=k,
            positive_weight=self._compute_positive_weight(is_positive),
            negative=x[~is_positive],
            positive=x[is_positive],
        )

    def score_prefixes(self, x: Floats, is_positive: Bools, x_test: Floats, sizes: Ints) -> Floats:
        weight = self._compute_positive_weight(is_positive)

        def score_batch(batch: Floats) -> Floats:
            distances = compute_prefix_distances(batch, x, self.metric)[:, sizes - 1]
            return compute_neighbour_votes(
                distances, is_positive, self._list_k_candidates(), weight
            )

        batches = np.array_split(
            x_test, min(len(x_test), 1 + len(x_test) * x.size // _MAX_BATCH_CELLS)
        )
        return np.vstack([score_batch(batch) for batch in batches]).reshape(len(x_test), -1)

    def _list_k_candidates(self) -> list[int]:
        return list(_K_CANDIDATES) if self.k is None else [self.k]

    def _compute_positive_weight(self, is_positive: Bools) -> float:
        weights = compute_sample_weights(self.prior, is_positive)
        return float(weights[is_positive][0] / weights[~is_positive][0])
