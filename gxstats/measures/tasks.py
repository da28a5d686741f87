"""What the shared engine needs to know about each kind of outcome."""

import abc
from collections.abc import Callable, Iterable
from typing import ClassVar

import numpy as np

from gxstats.core import checks
from gxstats.core.errors import InputError
from gxstats.core.outcomes import Outcome, OutcomeKind, require_binary
from gxstats.core.predictions import FoldPredictions, OutOfFoldPredictions
from gxstats.core.sample_metadata import SampleMetadata
from gxstats.core.split_plan import SplitPlan
from gxstats.core.survival_outcome import SurvivalOutcome
from gxstats.core.types import Floats
from gxstats.measures import registry
from gxstats.measures.measure import Measure
from gxstats.measures.summary import PredictionSummary, summarize_predictions
from gxstats.measures.survival_summary import SurvivalSummary
from gxstats.stats.risk_sets import RiskSets


class TaskSpec(abc.ABC):
    """The measures, the default method and the tuning loss of one kind of outcome.

    Attributes
    ----------
    no_call_measures
        Measures that are reported only if some sample had no call.
    discrimination
        The measure that decides whether there is any signal.
    comparison_measure
        The default of :func:`compare_methods`.
    headline_measures, plotted_measures, site_measures
        Those on page one of a report, in a resampling's plots, and reported for each site.
        Pass them through ``select_available``.
    """

    kind: ClassVar[OutcomeKind]
    default_method: ClassVar[str]
    no_call_measures: ClassVar[tuple[Measure, ...]]
    discrimination: ClassVar[Measure]
    comparison_measure: ClassVar[Measure]
    headline_measures: ClassVar[tuple[Measure, ...]]
    plotted_measures: ClassVar[tuple[Measure, ...]]
    site_measures: ClassVar[tuple[Measure, ...]]

    def __init__(self, has_horizon: bool = False) -> None:
        self.has_horizon = has_horizon

    def select_available(self, measures: Iterable[Measure]) -> tuple[Measure, ...]:
        """``measures`` without those that need a horizon, if the outcome has none."""
        return tuple(m for m in measures if self.has_horizon or not m.needs_horizon)

    @property
    def plotted_bounds(self) -> tuple[float, float]:
        """The range of an axis that all ``plotted_measures`` share."""
        lower, upper = zip(*(measure.bounds for measure in self.plotted_measures), strict=True)
        return min(lower), max(upper)

    @property
    def measures(self) -> tuple[Measure, ...]:
        """The measures that every resampling reports, in the order of the registry."""
        registered = registry.MEASURES_BY_KIND[self.kind].values()
        return self.select_available(m for m in registered if m not in self.no_call_measures)

    def get_measure(
        self, name: str, is_supported: Callable[[Measure], bool] = lambda _: True
    ) -> Measure:
        """The measure that the user named; the error lists those that ``is_supported`` accepts."""
        for measure in registry.MEASURES_BY_KIND[self.kind].values():
            if measure.name == name and not self.select_available([measure]):
                raise InputError(
                    f"The {measure.label} of a time-to-event outcome is defined at a horizon: "
                    f"give horizon= (--horizon), or use the {self.discrimination.label}."
                )
        supported = {measure.name: measure for measure in self.measures if is_supported(measure)}
        return supported[checks.check_choice("measure", name, supported)]

    def check_is_estimable(
        self, measure: Measure, plan: SplitPlan, metadata: SampleMetadata
    ) -> None:
        """Refuse, before any fit, splits that leave a measure of pairs undefined."""
        if not measure.uses_pairs:
            return
        sizes = (len(split.test) for split in plan.splits)
        folds = [FoldPredictions(np.zeros(n), np.zeros(n, np.intp), None, "") for n in sizes]
        constant = OutOfFoldPredictions.from_folds(plan.splits, folds)
        if np.isnan(measure.compute_value(self.aggregate_predictions(constant, metadata))):
            raise InputError(
                f"The {measure.label} is undefined under {plan.description}, because no test set "
                f"holds {metadata.outcome.pair_requirement}. Use gx.kfold(), or another measure."
            )

    @abc.abstractmethod
    def compute_path_loss(self, outcome: Outcome, scores: Floats, threshold: float) -> Floats:
        """The loss of each column of out-of-fold ``scores``: one per hyperparameter setting."""

    @abc.abstractmethod
    def aggregate_predictions(
        self, predictions: OutOfFoldPredictions, metadata: SampleMetadata
    ) -> PredictionSummary:
        """The summary that this task's measures are computed from."""


class BinaryTask(TaskSpec):
    kind = "binary"
    default_method = "averaged_lda"
    no_call_measures = (registry.BALANCED_ERROR_OF_CALLS,)
    discrimination = registry.AUC
    comparison_measure = registry.BALANCED_ERROR
    headline_measures = (registry.SENSITIVITY, registry.SPECIFICITY, registry.AUC)
    plotted_measures = (
        registry.AUC,
        registry.SENSITIVITY,
        registry.SPECIFICITY,
        registry.BALANCED_ERROR,
        registry.ERROR,
    )
    site_measures = (
        registry.AUC,
        registry.BALANCED_ERROR,
        registry.SENSITIVITY,
        registry.SPECIFICITY,
    )

    def compute_path_loss(self, outcome: Outcome, scores: Floats, threshold: float) -> Floats:
        """The balanced error, summed in integers so that equal errors are exactly equal."""
        is_positive = require_binary(outcome).is_positive
        n_negative, n_positive = np.bincount(is_positive, minlength=2)
        is_error = (scores >= threshold) != is_positive[:, None]
        weighted_errors = np.where(is_positive, n_negative, n_positive) @ is_error
        return weighted_errors / (2 * n_negative * n_positive)

    def aggregate_predictions(
        self, predictions: OutOfFoldPredictions, metadata: SampleMetadata
    ) -> PredictionSummary:
        return summarize_predictions(predictions, metadata)


class SurvivalTask(TaskSpec):
    kind = "survival"
    default_method = "averaged_ridge"
    no_call_measures = ()
    discrimination = comparison_measure = registry.CONCORDANCE
    headline_measures = (registry.CONCORDANCE, registry.HORIZON_AUC, registry.BRIER)
    plotted_measures = site_measures = headline_measures

    def compute_path_loss(self, outcome: Outcome, scores: Floats, threshold: float) -> Floats:
        """The partial-likelihood deviance per event of the pooled scores, less that of no effect.

        Pooling keeps the risk sets large, where a single fold may hold one event.
        """
        risk_sets, with_null = RiskSets.from_outcome(outcome), np.pad(scores, ((0, 0), (1, 0)))
        log_likelihoods = risk_sets.compute_log_likelihoods(with_null)
        return -2 * (log_likelihoods[1:] - log_likelihoods[0]) / risk_sets.event.sum()

    def aggregate_predictions(
        self, predictions: OutOfFoldPredictions, metadata: SampleMetadata
    ) -> PredictionSummary:
        return SurvivalSummary(predictions, metadata)


TASKS: dict[OutcomeKind, TaskSpec] = {"binary": BinaryTask(), "survival": SurvivalTask()}


def get_task(outcome: Outcome) -> TaskSpec:
    if isinstance(outcome, SurvivalOutcome) and outcome.horizon is not None:
        return SurvivalTask(has_horizon=True)
    return TASKS[outcome.kind]
