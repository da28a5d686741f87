"""What every performance measure declares and computes."""

import abc
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gxstats.core.outcomes import OutcomeKind
from gxstats.core.result import Estimate
from gxstats.core.split_plan import SplitPlan
from gxstats.core.text import format_term
from gxstats.core.types import Floats
from gxstats.measures.arcsine import ARCSINE, BETTER_LIMIT_INFLATION, compute_arcsine_limits
from gxstats.measures.summary import PredictionSummary

_TRAINING_FRACTION_OF_TEN_FOLDS = 0.9


@dataclass(frozen=True, kw_only=True)
class Measure[S: PredictionSummary = Any](abc.ABC):
    """A performance measure. Other code asks these fields, and never branches on ``name``.

    Attributes
    ----------
    name
        Its term in results.
    minimize
        Whether lower values are better.
    bounds, chance_value
        Its range, and its value for uninformative predictions; NaN if that depends on the calls.
    uses_calls
        Whether it is computed from the calls at a cut-off.
    uses_pairs
        Whether it compares the scores of pairs of samples, and so is undefined in a test set
        without such a pair.
    needs_horizon
        Whether it is of time to event, and defined only at a horizon.
    is_predictive_value
        Whether it is conditional on the call, and so holds only at the sample's prevalence.
    supports_permutation
        Whether any calls define it, and no constant call makes it perfect.
    supports_comparison
        Whether it is a mean over patients, so that two methods have paired differences.
    """

    name: str
    outcome_kinds: frozenset[OutcomeKind] = frozenset({"binary"})
    minimize: bool = False
    bounds: tuple[float, float] = (0, 1)
    chance_value: float = math.nan
    uses_calls: bool = True
    uses_pairs: bool = False
    needs_horizon: bool = False
    is_predictive_value: bool = False
    supports_permutation: bool = False
    supports_comparison: bool = False

    @property
    def label(self) -> str:
        return format_term(self.name)

    @property
    def is_proportion(self) -> bool:
        """Whether it is a proportion of calls, or a mean of such, and prints as a percentage."""
        return self.uses_calls and self.bounds == (0, 1)

    @property
    def sign(self) -> int:
        """The direction of improvement: 1 or -1."""
        return -1 if self.minimize else 1

    @property
    def range_width(self) -> float:
        return self.bounds[1] - self.bounds[0]

    def to_loss(self, value: Floats | float) -> Floats:
        """The distance from the best possible value, scaled to lie between 0 and 1."""
        lowest, highest = self.bounds
        value = np.asarray(value)
        return (value - lowest if self.minimize else highest - value) / self.range_width

    def from_loss(self, loss: Floats) -> Floats:
        lowest, highest = self.bounds
        distance = loss * self.range_width
        return lowest + distance if self.minimize else highest - distance

    @abc.abstractmethod
    def compute_value(self, summary: S) -> float:
        """The estimate; NaN if the predictions leave it undefined."""

    @abc.abstractmethod
    def compute_split_values(self, summary: S) -> Floats:
        """The value in each split's test set."""

    @abc.abstractmethod
    def compute_replicates(self, summaries: Sequence[S], weights: Floats) -> Floats:
        """Each summary's value (columns) under each row of unit ``weights``, without refitting."""

    @abc.abstractmethod
    def compute_unit_influence(self, summary: S) -> Floats:
        """Each unit's contribution to the error of the estimate, up to sign; NaN if unused."""

    @abc.abstractmethod
    def count_trials(self, summary: S) -> float:
        """The denominator of a proportion that has this measure's variance on a test set."""

    @abc.abstractmethod
    def compute_test_set_interval(self, value: float, summary: S, conf_level: float) -> Estimate:
        """``value`` with its ordinary interval, for predictions on one independent test set."""

    def compute_effective_size(self, summary: S, inflation: float) -> float:
        """The number of patients in an independent test set that would give the same variance."""
        return self.count_trials(summary) / inflation

    def compute_partition_variance(self, summary: S) -> float:
        """The variance that dividing a test set into splits adds, relative to that test set's."""
        return 0.0

    def compute_no_information_value(self, summary: S) -> float:
        """The value if the same predictions were made independently of the outcome."""
        return self.chance_value

    def compute_loss_limits(
        self, loss: Floats, summary: S, inflation: float, conf_level: float
    ) -> tuple[Floats, Floats]:
        """Arcsine limits about a resampled ``loss``, or about an array of them."""
        trial_count, excess = self.count_trials(summary), self.compute_partition_variance(summary)
        better, worse = (
            compute_arcsine_limits(loss, trial_count, factor * inflation + excess, conf_level)
            for factor in (BETTER_LIMIT_INFLATION, 1)
        )
        return better[0], worse[1]

    def compute_interval(
        self, value: float, summary: S, plan: SplitPlan, conf_level: float
    ) -> Estimate:
        """``value`` with the default interval, if one is known to cover under ``plan``."""
        if plan.interval is None:
            return self.build_estimate(value)
        if plan.interval == "test_set":
            return self.compute_test_set_interval(value, summary, conf_level)
        inflation = plan.compute_interval_inflation(summary.metadata)
        low, high = self.compute_loss_limits(self.to_loss(value), summary, inflation, conf_level)
        low = low * _compute_retained_loss(plan, summary)
        return self.build_estimate(
            value,
            tuple(np.sort(self.from_loss(np.array([low, high])))),
            conf_level,
            ARCSINE,
            n_effective=self.compute_effective_size(summary, inflation),
        )

    def compute_ledell_interval(
        self, value: float, summary: S, plan: SplitPlan, conf_level: float
    ) -> Estimate:
        """The influence-curve interval where the measure has one, and otherwise the default."""
        return self.compute_interval(value, summary, plan, conf_level)

    def build_estimate(
        self,
        value: float,
        limits: tuple[Any, Any] = (math.nan, math.nan),
        conf_level: float = math.nan,
        method: str = "",
        *,
        std_error: float = math.nan,
        n_effective: float = math.nan,
    ) -> Estimate:
        return Estimate(
            self.name,
            value,
            std_error=std_error,
            conf_low=float(limits[0]),
            conf_high=float(limits[1]),
            conf_level=conf_level,
            method=method,
            extra={"n_effective": n_effective},
        )


def _compute_retained_loss(plan: SplitPlan, summary: PredictionSummary) -> float:
    """A factor on the loss at the better limit, for models trained on far fewer patients."""
    training_fraction = 1 / (1 + plan.compute_test_train_ratio(summary.metadata))
    return min(training_fraction / _TRAINING_FRACTION_OF_TEN_FOLDS, 1.0) ** 2
