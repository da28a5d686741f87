"""Out-of-fold predictions of time to event, aggregated by split and by patient."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gxstats.core.aggregation import compute_group_means, divide_or_nan
from gxstats.core.follow_up import FollowUp
from gxstats.core.survival_outcome import SurvivalOutcome, require_survival
from gxstats.core.types import Bools, Floats, Ints
from gxstats.measures.summary import PredictionSummary
from gxstats.stats.censoring import HorizonWeights, compute_kish_size
from gxstats.stats.concordance import count_pairs_within_groups, sum_comparable_weights

# A total of pair weights below this is the rounding error of a difference of sums.
_MIN_PAIR_WEIGHT = 1e-7


@dataclass(frozen=True)
class PairSummary:
    """The comparable pairs that share a test set and a site, and are of different patients.

    Attributes
    ----------
    split_values
        The weighted fraction of concordant pairs in each split; NaN where there is no pair.
    unit_influence
        Each unit's first-order contribution to the error of their mean; NaN if it is in no pair.
    trial_count
        The denominator of a proportion that has that mean's variance, for uninformative scores.
    """

    split_values: Floats
    unit_influence: Floats
    trial_count: float


@dataclass(frozen=True)
class SurvivalSummary(PredictionSummary):
    """Each part is computed on first use, so a permutation pays for its own measure only."""

    @property
    def outcome(self) -> SurvivalOutcome:
        return require_survival(self.metadata.outcome)

    @property
    def is_split_comparable(self) -> Bools:
        return ~np.isnan(self.ordered_pairs.split_values)

    @cached_property
    def ordered_pairs(self) -> PairSummary:
        """Harrell's pairs: one patient has the event while the other is still followed."""
        return self._summarize_pairs(self.outcome.follow_up, np.ones(len(self.outcome)))

    @cached_property
    def horizon_pairs(self) -> PairSummary:
        """Pairs of a patient with the event by the horizon and one who is event-free then."""
        status = FollowUp(np.arange(2.0), (~self.is_case).astype(np.intp), self.is_case)
        return self._summarize_pairs(status, self.censoring_weights)

    @cached_property
    def is_case(self) -> Bools:
        """Whether each sample has the event by the horizon."""
        assert self.outcome.horizon is not None
        return HorizonWeights.from_follow_up(self.outcome.follow_up, self.outcome.horizon).is_case

    @cached_property
    def censoring_weights(self) -> Floats:
        """Each sample's inverse probability of censoring weight; 0 if its status is unknown.

        Censoring is estimated from all patients, which involves no score: in each site, if each
        has a patient who is event-free at the horizon, and otherwise in the pooled sites.
        """
        outcome, units, sites = self.outcome, self.metadata.units, self.metadata.sites
        assert outcome.horizon is not None
        is_event_free = ~self.is_case & (outcome.time >= outcome.horizon)
        if sites is None or not np.bincount(sites, is_event_free).all():
            sites = np.zeros(len(outcome), np.intp)
        # Replicates count once.
        key = (units.of_sample * len(outcome) + outcome.follow_up.time_index) * len(outcome) + sites
        _, distinct_rows, distinct_index = np.unique(key, return_index=True, return_inverse=True)
        weights = np.empty(len(distinct_rows))
        for rows, follow_up in outcome.follow_up[distinct_rows].split_strata(sites[distinct_rows]):
            weights[rows] = HorizonWeights.from_follow_up(follow_up, outcome.horizon).weights
        return weights[distinct_index]

    @cached_property
    def squared_errors(self) -> Floats:
        """The squared difference between each predicted risk and the status at the horizon."""
        assert self.predictions.risk is not None
        return (self.is_case[self.predictions.row] - self.predictions.risk) ** 2

    @cached_property
    def prediction_weights(self) -> Floats:
        """The weight of each prediction at the horizon, within its test set."""
        return (self.censoring_weights * self.metadata.units.sample_weight)[self.predictions.row]

    @cached_property
    def _pooled_weights(self) -> Floats:
        """Weights of the predictions that sum to 1, in which each held-out sample counts once."""
        row = self.predictions.row
        weights = self.prediction_weights / np.bincount(row)[row]
        return weights / (weights.sum() or np.nan)

    @property
    def kish_size(self) -> float:
        """The number of uncensored patients whose mean at the horizon would be as precise."""
        unit = self.metadata.units.of_sample[self.predictions.row]
        return compute_kish_size(np.bincount(unit, self._pooled_weights))

    def estimate_mean(self, values: Floats) -> tuple[float, Floats]:
        """The weighted mean over patients of a value per prediction, and each unit's influence."""
        weights = self._pooled_weights
        mean = float(weights @ values) if len(values) else np.nan
        return mean, self._sum_by_unit(weights * (values - mean), weights > 0)

    def compute_split_means(self, values: Floats) -> Floats:
        """The censoring-weighted mean in each split of a value per prediction."""
        predictions = self.predictions
        return compute_group_means(
            predictions.split, values, self.prediction_weights, predictions.n_splits
        )

    def _sum_by_unit(self, values: Floats, is_included: Bools) -> Floats:
        units = self.metadata.units
        unit, unit_count = units.of_sample[self.predictions.row[is_included]], len(units.patient)
        totals = np.bincount(unit, values[is_included], unit_count)
        return np.where(np.bincount(unit, minlength=unit_count) > 0, totals, np.nan)

    def _summarize_pairs(self, follow_up: FollowUp, censoring_weights: Floats) -> PairSummary:
        predictions, metadata = self.predictions, self.metadata
        row, split, units = predictions.row, predictions.split, metadata.units
        follow_up, weights = follow_up[row], (censoring_weights * units.sample_weight)[row]
        squared_weights = weights * censoring_weights[row]

        def sum_pair_weights(group: Ints) -> Floats:
            pairs = count_pairs_within_groups(follow_up, predictions.score, group, weights)
            as_earlier, as_later = sum_comparable_weights(follow_up, group, weights)
            squares = sum_comparable_weights(follow_up, group, squared_weights)[0]
            agreement = pairs.concordant + pairs.tied / 2
            return np.array([agreement, as_earlier + as_later, as_earlier - as_later, squares])

        group = (
            split if metadata.sites is None else split * metadata.n_samples + metadata.sites[row]
        )
        totals = sum_pair_weights(group)
        if metadata.n_patients < metadata.n_samples:
            totals -= sum_pair_weights(
                group * metadata.n_patients + units.patient[units.of_sample[row]]
            )
        agreement, comparable, net_earlier, squares = totals
        is_paired = comparable > _MIN_PAIR_WEIGHT

        # Each pair is in the totals of both of its members.
        pair_weights = np.bincount(split, comparable * is_paired, predictions.n_splits) / 2
        concordant_weights = np.bincount(split, agreement * is_paired, predictions.n_splits) / 2
        split_values = divide_or_nan(concordant_weights, pair_weights).clip(0, 1)
        # The weight in the mean over splits of a pair of weight 1.
        scale = divide_or_nan(1.0, pair_weights * np.count_nonzero(pair_weights))[split]
        excess = agreement - split_values[split] * comparable
        # Kendall's null variance of the signed pair total is a third of these two sums.
        null_variance = (
            np.nansum(self._sum_by_unit(scale * net_earlier, is_paired) ** 2)
            + (scale**2 * squares)[is_paired].sum()
        ) / 3
        return PairSummary(
            split_values,
            self._sum_by_unit(scale * excess, is_paired),
            float(divide_or_nan(1.0, null_variance)),
        )
