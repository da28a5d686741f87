"""The empirical ROC curve as counts, for one data set or a batch of resamples of it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gxstats.core.types import Bools, Floats, Ints
from gxstats.stats.auc import sort_scores_by_class

#: Rates that differ by less than this tolerance are treated as equal.
RATE_TOLERANCE = 1e-12


@dataclass(frozen=True)
class RocCounts:
    """The counts at every cut. Cut ``k`` calls ``levels[k:]`` positive.

    ``levels`` are the distinct scores, ascending, and higher means positive. ``fn`` and ``tn``
    count the cases and the controls below each cut, along their last axis; a first axis, if there
    is one, runs over resamples. With case weights, ``fn`` holds sums of weights.
    """

    levels: Floats
    fn: Ints
    tn: Ints

    @classmethod
    def from_scores(
        cls, is_positive: Bools, scores: Floats, weights: Floats | None = None
    ) -> RocCounts:
        ordered = np.sort(scores)
        starts = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1], [True]]))
        levels = ordered[starts[:-1]]
        del ordered
        cases = sort_scores_by_class(is_positive, scores)[0]
        fn: Any = np.bincount(levels.searchsorted(cases, "right"), minlength=len(starts))
        np.cumsum(fn, out=fn)
        tn = np.subtract(starts, fn, out=starts)
        if weights is not None:
            cuts = levels.searchsorted(scores[is_positive], "right")
            fn = np.cumsum(np.bincount(cuts, weights[is_positive], len(tn)))
        return cls(levels, fn, tn)

    def to_batch(self) -> RocCounts:
        """Return this curve as a batch of size 1."""
        return RocCounts(self.levels, self.fn[None], self.tn[None])

    def swap_classes(self) -> RocCounts:
        """With the classes exchanged and the score negated: sensitivity becomes specificity."""
        fp, tp = (below[..., -1:] - below[..., ::-1] for below in (self.tn, self.fn))
        return RocCounts(-self.levels[::-1], fp, tp)

    @property
    def n_positive(self) -> Any:
        return self.fn[..., -1]

    @property
    def n_negative(self) -> Any:
        return self.tn[..., -1]

    @cached_property
    def sensitivity(self) -> Floats:
        return (self.fn[..., -1:] - self.fn) / self.fn[..., -1:]

    @cached_property
    def specificity(self) -> Floats:
        return self.tn / self.tn[..., -1:]

    @cached_property
    def cases(self) -> Ints:
        """The number of cases at each level."""
        return np.diff(self.fn)

    @cached_property
    def controls(self) -> Ints:
        return np.diff(self.tn)

    @property
    def thresholds(self) -> Floats:
        return self.get_threshold(np.arange(len(self.levels) + 1))

    def get_threshold(self, cut: Any) -> Any:
        return self.compute_midpoint_threshold(cut - 1, cut)

    def compute_midpoint_threshold(self, below: Any, above: Any) -> Any:
        """Return the midpoint of two levels, or the upper one if it rounds to the lower.

        Outside the levels it is infinite. Above a score of infinity it is NaN, which likewise calls
        no sample positive.
        """
        last = len(self.levels) - 1
        low, high = self.levels[np.maximum(below, 0)], self.levels[np.minimum(above, last)]
        with np.errstate(invalid="ignore"):
            midpoint = low / 2 + high / 2
        inner = np.where(midpoint > low, midpoint, high)
        above_all = np.inf if self.levels[-1] < np.inf else np.nan
        return np.where(below < 0, -np.inf, np.where(above > last, above_all, inner))[()]

    def find_cut_index(self, threshold: Any) -> Any:
        return self.levels.searchsorted(threshold, "left")

    def round_threshold(self, threshold: float) -> float:
        """Round to 15 digits (0.205, not 0.20500000000000002) unless that changes a call."""
        rounded = float(f"{threshold:.15g}")
        return (
            rounded
            if self.find_cut_index(rounded) == self.find_cut_index(threshold)
            else float(threshold)
        )


def take_at_cut(values: Any, cut: Any) -> Any:
    """Return ``values[..., cut]`` with a separate index ``cut`` for each curve."""
    return np.take_along_axis(values, np.asarray(cut)[..., None], axis=-1)[..., 0]
