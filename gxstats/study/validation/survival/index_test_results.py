"""Each index test's concordance, and its accuracy at the horizon."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gxstats.core.result import Estimate
from gxstats.performance.accuracy.horizon import HorizonAccuracy, build_horizon_accuracy
from gxstats.performance.bayes.result import BayesThresholds, fit_bayes_thresholds
from gxstats.performance.comparison.dispatch import Comparison, compare
from gxstats.performance.concordance import Concordance, build_concordance
from gxstats.performance.predictive_values import PredictiveValues
from gxstats.performance.roc.bootstrap import BootstrapConfig
from gxstats.performance.roc.result import Roc, build_roc
from gxstats.performance.survival_inputs import DEPENDENT_CENSORING, HorizonScores
from gxstats.performance.thresholds.evaluation import Costs
from gxstats.study.validation.index_tests import IndexTest
from gxstats.study.validation.settings import Settings
from gxstats.study.validation.survival.cohort import PredictedCohort, SurvivalData

_BOOTSTRAP_COUNT = 2000
_ACCURACY_TERMS = ("sensitivity", "specificity", "ppv", "npv")


@dataclass(frozen=True, eq=False)
class PrognosticResults:
    """One test's results. Those that competing events would bias are then None.

    A score without a cut-off ``is_exploratory``: its groups are split at its median.
    """

    test: IndexTest
    cohort: PredictedCohort
    is_exploratory: bool
    concordance: Concordance
    uno: Concordance | None = None
    roc: Roc | None = None
    accuracy: HorizonAccuracy | None = None
    predictive: PredictiveValues | None = None
    bayes: BayesThresholds | None = None
    #: The patients behind ``accuracy``, and their events by the horizon.
    accuracy_counts: Mapping[str, int] = field(default_factory=dict)

    @property
    def has_dependent_censoring(self) -> bool:
        results = filter(None, (self.roc, self.accuracy))
        return any(note.code == DEPENDENT_CENSORING for each in results for note in each.notes)

    def list_discrimination_rows(self) -> list[Estimate]:
        rows = [self.uno["concordance"]] if self.uno else []
        rows = [dataclasses.replace(row, term="uno_concordance") for row in rows]
        rows += [self.roc["auc"]] if self.roc else []
        counts = self.cohort.select_scored().count_at_horizon()
        return [
            self.cohort.label_cause_specific(self.concordance["concordance"]),
            *(dataclasses.replace(row, extra=counts) for row in rows),
        ]

    def list_accuracy_rows(self) -> list[Estimate]:
        rows = [self.accuracy[term] for term in _ACCURACY_TERMS] if self.accuracy else []
        return [row.with_extra(**self.accuracy_counts) for row in rows]


def analyze_index_test(
    test: IndexTest, data: SurvivalData, horizon: float, settings: Settings
) -> PrognosticResults:
    conf_level, is_exploratory = settings.conf_level, test.calls is None
    if is_exploratory:
        test = _split_at_median(test)
    cohort = PredictedCohort.from_test(test, data, horizon)
    scores = cohort.select_scored().build_scores()
    results = PrognosticResults(test, cohort, is_exploratory, build_concordance(scores, conf_level))
    scores.samples.outcome.check_horizon(horizon)
    if cohort.is_competing.any():
        return results
    roc = accuracy = predictive = bayes = None
    if test.scores is not None:
        roc = compute_horizon_roc(cohort.select_scored(), conf_level, settings.seed)
        if costs := [Costs(prior, settings.cost_fn, settings.cost_fp) for prior in settings.prior]:
            bayes = fit_bayes_thresholds(
                roc.marker, costs, settings.density, conf_level, seed=settings.seed
            )
    if not is_exploratory:
        accuracy = compute_horizon_accuracy(
            cohort, settings.no_calls, settings.interval_method, conf_level
        )
        predictive = accuracy.at_prevalence(settings.prevalence) if settings.prevalence else None
    counts = (
        cohort.select_scored() if settings.no_calls == "excluded" else cohort
    ).count_at_horizon()
    uno = build_concordance(scores, conf_level, method="uno", tau=horizon)
    return dataclasses.replace(
        results,
        uno=uno,
        roc=roc,
        accuracy=accuracy,
        predictive=predictive,
        bayes=bayes,
        accuracy_counts=counts,
    )


def compute_horizon_roc(cohort: PredictedCohort, conf_level: float, seed: int = 0) -> Roc:
    marker = HorizonScores.from_cohort(cohort.build_scores(), cohort.horizon)
    draws = BootstrapConfig.from_arguments(_BOOTSTRAP_COUNT, seed)
    return build_roc(marker, "outer", conf_level, draws)


def compute_horizon_accuracy(
    cohort: PredictedCohort, no_calls: str, method: str, conf_level: float
) -> HorizonAccuracy:
    return build_horizon_accuracy(
        cohort.build_samples(),
        cohort.calls,
        cohort.horizon,
        conf_level,
        no_calls=no_calls,
        method=method,
    )


def compare_tests(
    first: PrognosticResults, other: PrognosticResults, settings: Settings
) -> dict[str, Comparison]:
    """The paired comparisons of two tests' ``concordance`` and ``curves``."""
    options: dict[str, Any] = {
        "paired": True,
        "names": (first.test.name, other.test.name),
        "margin": settings.margin,
        "conf_level": settings.conf_level,
    }
    comparisons = {"concordance": compare(first.concordance, other.concordance, **options)}
    if first.roc and other.roc:
        comparisons["curves"] = compare(first.roc, other.roc, **options)
    return comparisons


def _split_at_median(test: IndexTest) -> IndexTest:
    """Two groups of sizes as equal as ties allow. The split does not depend on the outcome."""
    assert test.scores is not None
    values, counts = np.unique(test.scores[~np.isnan(test.scores)], return_counts=True)
    step = 1 if test.direction == "lower" else -1
    high_risk_counts = np.cumsum(counts[::step])
    cut = values[::step][np.argmin(np.abs(high_risk_counts - counts.sum() / 2))]
    labels = ("lower-risk half", "higher-risk half")
    return dataclasses.replace(test.apply_thresholds([float(cut)]), group_labels=labels)
