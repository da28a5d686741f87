"""Out-of-fold predictions, aggregated by split and by patient: in general, and for two classes."""

import abc
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gxstats.core.aggregation import compute_group_means, divide_or_nan
from gxstats.core.outcomes import require_binary
from gxstats.core.predictions import OutOfFoldPredictions
from gxstats.core.sample_metadata import SampleMetadata
from gxstats.core.types import NO_CALL, Bools, Floats, Ints


@dataclass(frozen=True)
class PredictionSummary(abc.ABC):
    """All that the measures of one kind of outcome are computed from."""

    predictions: OutOfFoldPredictions
    metadata: SampleMetadata

    @property
    def has_no_calls(self) -> bool:
        """Whether the task's ``no_call_measures`` are needed."""
        return False

    @property
    @abc.abstractmethod
    def is_split_comparable(self) -> Bools:
        """Whether each test set holds a pair of patients whose outcomes can be ordered."""


@dataclass(frozen=True)
class BinarySummary(PredictionSummary):
    """The summary for two classes. NaN marks what a split of one class leaves undefined.

    Attributes
    ----------
    is_positive
        The class of each unit.
    unit_calls
        Each unit's calls (negative, positive, none) as fractions of the times that it was held
        out, so that every unit that was ever held out counts once.
    split_counts
        The confusion matrix of each split: splits by classes by calls.
    placement, unit_placement, split_auc
        The placement of each prediction, its mean by unit, and the AUC of each split.
    """

    is_positive: Bools
    unit_calls: Floats
    unit_placement: Floats
    split_counts: Floats
    split_auc: Floats
    placement: Floats

    @cached_property
    def counts(self) -> Floats:
        """The confusion matrix of the units: classes by calls."""
        calls = self.unit_calls
        return np.stack([calls[~self.is_positive].sum(0), calls[self.is_positive].sum(0)])

    @property
    def has_no_calls(self) -> bool:
        return bool(self.counts[:, NO_CALL].any())

    @property
    def is_split_comparable(self) -> Bools:
        """Whether each test set holds both classes, from different patients."""
        return ~np.isnan(self.split_auc)

    @property
    def ranked_unit_counts(self) -> tuple[int, int]:
        """The numbers of negative and of positive units that have a placement."""
        n_negative, n_positive = np.bincount(
            self.is_positive[~np.isnan(self.unit_placement)], minlength=2
        )
        return int(n_negative), int(n_positive)

    def compute_influence(self, values: Floats, class_weights: tuple[float, float]) -> Floats:
        """Each unit's influence on a weighted sum of the two classes' means of ``values``."""
        influence = np.full(len(values), np.nan)
        for is_positive, weight in enumerate(class_weights):
            is_defined = (self.is_positive == is_positive) & ~np.isnan(values)
            if weight and (n := np.count_nonzero(is_defined)):
                deviations = values[is_defined] - values[is_defined].mean()
                influence[is_defined] = weight * deviations / (math.sqrt(n * (n - 1)) or math.nan)
        return influence


def summarize_predictions(
    predictions: OutOfFoldPredictions, metadata: SampleMetadata
) -> BinarySummary:
    outcome = require_binary(metadata.outcome)
    units, split, n_splits = metadata.units, predictions.split, predictions.n_splits
    unit, weight = units.of_sample[predictions.row], units.sample_weight[predictions.row]
    is_positive, call = outcome.is_positive[predictions.row], predictions.call % 3
    n_units, score = len(units.patient), predictions.score

    calls = np.bincount(3 * unit + call, weight, 3 * n_units).reshape(-1, 3)
    split_counts = np.bincount(6 * split + 3 * is_positive + call, weight, 6 * n_splits)
    placement, n_pairs = compute_placements(split, score, is_positive, weight), weight
    if metadata.is_paired:
        # A patient's own two classes are easier to separate than two patients, and in a small
        # test set they would be many of the pairs. So within-patient pairs are subtracted.
        patient = split * metadata.n_patients + units.patient[unit]
        patient = np.unique(patient, return_inverse=True)[1]
        in_split, in_patient = (
            _sum_opposite_weights(group, is_positive, weight) for group in (split, patient)
        )
        concordant_in_patient = in_patient * np.nan_to_num(
            compute_placements(patient, score, is_positive, weight)
        )
        between_patients = in_split - in_patient
        placement = divide_or_nan(in_split * placement - concordant_in_patient, between_patients)
        placement, n_pairs = placement.clip(0, 1), weight * between_patients
    return BinarySummary(
        predictions=predictions,
        metadata=metadata,
        is_positive=units.stratum == 1,
        unit_calls=np.nan_to_num(divide_or_nan(calls, calls.sum(axis=1, keepdims=True))),
        unit_placement=compute_group_means(unit, placement, weight, n_units),
        split_counts=split_counts.reshape(-1, 2, 3).astype(float),
        split_auc=compute_group_means(split, placement, n_pairs * is_positive, n_splits),
        placement=placement,
    )


def compute_placements(group: Ints, score: Floats, is_positive: Bools, weight: Floats) -> Floats:
    """The fraction of the opposite class, in its own group, that each score is concordant with.

    Ties count half. The result is NaN in a group that lacks the opposite class.
    """
    order = np.lexsort((score, group))
    group, score = group[order], score[order]
    starts_run = np.ones(len(order), dtype=bool)
    starts_run[1:] = (score[1:] != score[:-1]) | (group[1:] != group[:-1])
    run, run_group = np.cumsum(starts_run) - 1, group[starts_run]

    def compute_fraction_below(is_member: Bools) -> Floats:
        in_run = np.bincount(run, (weight * is_member)[order])
        in_group = np.bincount(run_group, in_run)
        below = np.cumsum(in_run) - in_run / 2 - (np.cumsum(in_group) - in_group)[run_group]
        return divide_or_nan(below, in_group[run_group])[run]

    result = np.empty(len(order))
    result[order] = np.where(
        is_positive[order],
        compute_fraction_below(~is_positive),
        1 - compute_fraction_below(is_positive),
    )
    return result.clip(0, 1)


def _sum_opposite_weights(group: Ints, is_positive: Bools, weight: Floats) -> Floats:
    """The total weight of the opposite class in each prediction's group."""
    negatives, positives = (np.bincount(group, weight * c) for c in (~is_positive, is_positive))
    return np.where(is_positive, negatives[group], positives[group])
