"""Measures of the calls of two classes. A no-call is an error, and is neither prediction."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from gxstats.core.aggregation import divide_or_nan
from gxstats.core.result import Estimate
from gxstats.core.types import Floats
from gxstats.measures.measure import Measure
from gxstats.measures.summary import BinarySummary
from gxstats.stats.intervals import compute_proportion_limits


class ConfusionCounts(NamedTuple):
    """The cells and margins of a confusion matrix, or of a stack of them."""

    tp: Floats
    fn: Floats
    fp: Floats
    tn: Floats
    positives: Floats
    negatives: Floats
    no_calls: Floats

    @classmethod
    def from_array(cls, counts: Floats) -> Self:
        """``counts[..., class, call]``: classes (negative, positive); calls those, then none."""
        (tn, fp, _), (fn, tp, _) = np.moveaxis(counts, (-2, -1), (0, 1))
        negatives, positives = np.moveaxis(counts.sum(axis=-1), -1, 0)
        return cls(tp, fn, fp, tn, positives, negatives, counts[..., 2].sum(axis=-1))

    @property
    def total(self) -> Floats:
        return self.positives + self.negatives


def compute_sensitivity(c: ConfusionCounts) -> Floats:
    return divide_or_nan(c.tp, c.positives)


def compute_specificity(c: ConfusionCounts) -> Floats:
    return divide_or_nan(c.tn, c.negatives)


def compute_balanced_error(c: ConfusionCounts) -> Floats:
    return 1 - (compute_sensitivity(c) + compute_specificity(c)) / 2


def compute_balanced_error_of_calls(c: ConfusionCounts) -> Floats:
    return (divide_or_nan(c.fn, c.tp + c.fn) + divide_or_nan(c.fp, c.tn + c.fp)) / 2


def compute_mcc(c: ConfusionCounts) -> Floats:
    margins = (c.tp + c.fp) * (c.tp + c.fn) * (c.tn + c.fp) * (c.tn + c.fn)
    return divide_or_nan(c.tp * c.tn - c.fp * c.fn, np.sqrt(margins))


def compute_balanced_size(n_negative: Floats, n_positive: Floats) -> Floats:
    """The size at which one proportion has the variance of the mean of two classes' proportions."""
    return divide_or_nan(4 * n_negative * n_positive, n_negative + n_positive)


@dataclass(frozen=True, kw_only=True)
class CallMeasure(Measure[BinarySummary]):
    """A function of the confusion matrix.

    Attributes
    ----------
    formula
        Its value.
    denominator
        The number of trials of the proportion whose interval it takes.
    class_weights
        From the prevalence, the weights in it of the specificity and of the sensitivity.
    """

    formula: Callable[[ConfusionCounts], Floats]
    denominator: Callable[[ConfusionCounts], Floats]
    class_weights: Callable[[float], tuple[float, float]] = lambda _: (0.5, 0.5)

    def compute_from_counts(self, counts: Floats) -> Floats:
        return self.formula(ConfusionCounts.from_array(counts))

    def compute_value(self, summary: BinarySummary) -> float:
        return float(self.compute_from_counts(summary.counts))

    def compute_split_values(self, summary: BinarySummary) -> Floats:
        return self.compute_from_counts(summary.split_counts)

    def compute_no_information_value(self, summary: BinarySummary) -> float:
        independent = np.outer(summary.counts.sum(axis=1), summary.counts.sum(axis=0))
        return float(self.compute_from_counts(independent))

    def compute_replicates(self, summaries: Sequence[BinarySummary], weights: Floats) -> Floats:
        calls = np.stack([summary.unit_calls for summary in summaries], axis=1)
        classes = (~summaries[0].is_positive, summaries[0].is_positive)
        counts = [np.tensordot(weights[:, members], calls[members], 1) for members in classes]
        return self.compute_from_counts(np.stack(counts, axis=-2))

    def compute_unit_influence(self, summary: BinarySummary) -> Floats:
        is_positive, calls = summary.is_positive, summary.unit_calls
        was_held_out = calls.any(axis=1)
        correct = np.where(was_held_out, np.where(is_positive, calls[:, 1], calls[:, 0]), np.nan)
        return summary.compute_influence(
            correct, self.class_weights(is_positive[was_held_out].mean())
        )

    def count_trials(self, summary: BinarySummary) -> float:
        return float(self.denominator(ConfusionCounts.from_array(summary.counts)))

    def compute_test_set_interval(
        self, value: float, summary: BinarySummary, conf_level: float
    ) -> Estimate:
        # Rescaled to a proportion; the MCC is nearly linear in the balanced accuracy.
        lowest, width, n = self.bounds[0], self.range_width, self.count_trials(summary)
        proportion = np.clip((value - lowest) / width, 0, 1)
        low, high = compute_proportion_limits(proportion * n, n, "wilson", conf_level)
        limits = width * low + lowest, width * high + lowest
        return self.build_estimate(value, limits, conf_level, "score", n_effective=n)
