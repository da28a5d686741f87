"""The analyses of each test's accuracy, and of the tests against one another."""

import dataclasses
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from gxstats.core.alignment import LabelledSamples
from gxstats.core.result import Estimate
from gxstats.measures.registry import AUC, MEASURES, SENSITIVITY, SPECIFICITY
from gxstats.performance.accuracy.agreement import agreement
from gxstats.performance.accuracy.result import Accuracy, accuracy, build_accuracy
from gxstats.performance.accuracy.risk_groups import build_risk_groups
from gxstats.performance.bayes.result import fit_bayes_thresholds
from gxstats.performance.comparison.dispatch import Comparison, compare
from gxstats.performance.confusion_counts import ConfusionData
from gxstats.performance.inputs import ScoredSamples, format_input_name
from gxstats.performance.roc.bootstrap import BootstrapConfig
from gxstats.performance.roc.result import Roc, build_roc
from gxstats.performance.thresholds.best_threshold import fit_best_threshold
from gxstats.performance.thresholds.evaluation import Costs
from gxstats.study.validation.data import ValidationData
from gxstats.study.validation.index_tests import IndexTest
from gxstats.study.validation.settings import Settings

#: The terms for sensitivity and specificity where there is no reference standard.
AS_AGREEMENT = {SENSITIVITY.name: "ppa", SPECIFICITY.name: "npa"}
#: A prior of 0.5 and equal costs, as in :func:`best_threshold`.
EQUAL_COSTS = Costs(prior=0.5, cost_fn=1.0, cost_fp=1.0)

_PREDICTIVE_TERMS = tuple(m.name for m in MEASURES.values() if m.is_predictive_value)
# The rows that follow sensitivity, specificity and the predictive values in the headline.
_SECONDARY_TERMS = (
    "lr_pos",
    "lr_neg",
    "dor",
    "youden",
    "balanced_error",
    "accuracy",
    "error",
    "no_call_rate",
)
_BOOTSTRAP_COUNT = 2000


@dataclass(frozen=True)
class IndexTestResults:
    """The results for one index test. An analysis whose input is absent is None.

    Attributes
    ----------
    accuracy, region
        The two-by-two table and the joint region of sensitivity and specificity.
    rates
        The rows of ``accuracy`` that the design allows, under the names that it allows.
    predictive
        Predictive values at the stated prevalences.
    further_regions
        The likelihood region, then the regions of PPV and NPV that the design allows.
    exploratory
        The cut-off chosen on these data, where none was given. ``accuracy`` is then apparent.
    """

    test: IndexTest
    accuracy: Accuracy | None = None
    region: Any = None
    rates: tuple[Estimate, ...] = ()
    predictive: Any = None
    further_regions: tuple[Any, ...] = ()
    roc: Roc | None = None
    exploratory: Any = None
    bayes: Any = None
    risk_groups: Any = None

    @property
    def has_fixed_calls(self) -> bool:
        return self.accuracy is not None and self.exploratory is None

    def get_headline_estimates(self) -> list[Estimate]:
        """The estimates that do not depend on a cut-off chosen on these data."""
        rows = list(self.rates) if self.has_fixed_calls else []
        return rows + ([self.roc[AUC.name]] if self.roc else [])


def analyze_counts(counts: dict[str, Any], settings: Settings) -> IndexTestResults:
    table = accuracy(
        **counts,
        no_calls=settings.no_calls,
        method=settings.interval_method,
        conf_level=settings.conf_level,
    )
    assert isinstance(table, Accuracy)
    return _add_accuracy(IndexTestResults(IndexTest("test")), table, settings)


def analyze_index_test(
    test: IndexTest, data: ValidationData, settings: Settings
) -> IndexTestResults:
    results = IndexTestResults(test)
    if test.scores is not None and not settings.agreement:
        results = _analyze_scores(test, data, settings)
    if results.test.calls is None:
        return results
    table = compute_accuracy(
        results.test, data, settings.no_calls, settings.interval_method, settings.conf_level
    )
    return _add_accuracy(results, table, settings, is_independent=not data.patients_repeat)


def compute_accuracy(
    test: IndexTest, data: ValidationData, no_calls: str, method: str, conf_level: float
) -> Accuracy:
    assert test.calls is not None
    samples = data.build_labelled_samples({"patient": data.get_column("patient")})
    name = "test" if test.name == "score" else test.name
    observed = ConfusionData.from_calls(samples, test.calls, name)
    return build_accuracy(observed, no_calls, method, conf_level)


def compute_roc(test: IndexTest, data: ValidationData, conf_level: float, seed: int = 0) -> Roc:
    """The ROC curve of the samples that have a score, with the defaults of :func:`roc`."""
    samples, key = _select_scored_samples(test, data)
    marker = ScoredSamples.from_column(samples, key, test.name, test.direction)
    draws = BootstrapConfig.from_arguments(_BOOTSTRAP_COUNT, seed)
    return build_roc(marker, "outer", conf_level, draws)


def compare_tests(
    first: IndexTestResults, other: IndexTestResults, settings: Settings
) -> dict[str, Comparison]:
    """The paired comparisons that two tests allow: of their ``calls`` and of their ``curves``."""
    options: dict[str, Any] = {
        "paired": True,
        "names": (first.test.name, other.test.name),
        "margin": settings.margin,
        "conf_level": settings.conf_level,
    }
    comparisons = {}
    if first.accuracy and other.accuracy and first.has_fixed_calls and other.has_fixed_calls:
        calls = compare(first.accuracy, other.accuracy, **options)
        rows = [row for row in calls.estimates if _is_reportable_comparison(row.term, settings)]
        comparisons["calls"] = dataclasses.replace(
            calls, estimates=rename_for_agreement(rows, settings)
        )
    if first.roc and other.roc:
        comparisons["curves"] = compare(first.roc, other.roc, **options)
    return comparisons


def rename_for_agreement(rows: Collection[Estimate], settings: Settings) -> tuple[Estimate, ...]:
    """Rows under the names of agreement, where there is no reference standard."""
    names = AS_AGREEMENT if settings.agreement else {}
    terms = ["_".join(names.get(word, word) for word in row.term.split("_")) for row in rows]
    return tuple(dataclasses.replace(r, term=term) for r, term in zip(rows, terms, strict=True))


def _is_reportable_comparison(term: str, settings: Settings) -> bool:
    if not term.endswith(("_difference", "_ratio", "_non_inferiority")):
        return False  # each test's own estimates are in its IndexTestResults
    if settings.agreement:
        return term.startswith(tuple(AS_AGREEMENT))
    return settings.sampling == "cohort" or not term.startswith(_PREDICTIVE_TERMS)


def _select_scored_samples(test: IndexTest, data: ValidationData) -> tuple[LabelledSamples, str]:
    """The samples that have a score, and the key of its column."""
    key = format_input_name("score", test.name)
    columns = {key: data.to_series(test.scores, test.name), "patient": data.get_column("patient")}
    return data.build_labelled_samples(columns), key


def _analyze_scores(test: IndexTest, data: ValidationData, settings: Settings) -> IndexTestResults:
    assert test.scores is not None
    conf_level, seed = settings.conf_level, settings.seed
    curve = compute_roc(test, data, conf_level, seed)
    exploratory = bayes = groups = None
    if not test.cuts:
        exploratory = fit_best_threshold(curve.marker, EQUAL_COSTS, conf_level, seed=seed)
        test = test.apply_thresholds([curve.marker.round_cutoff(exploratory.threshold)])
    if settings.prior:
        costs = [Costs(prior, settings.cost_fn, settings.cost_fp) for prior in settings.prior]
        bayes = fit_bayes_thresholds(curve.marker, costs, settings.density, conf_level, seed=seed)
    if len(test.cuts) > 1:
        groups = build_risk_groups(
            *_select_scored_samples(test, data),
            test.name,
            cuts=sorted(test.cuts),
            direction=test.direction,
            prevalence=settings.first_prevalence,
            method=settings.interval_method,
            conf_level=conf_level,
        )
    return IndexTestResults(
        test, roc=curve, exploratory=exploratory, bayes=bayes, risk_groups=groups
    )


def _add_accuracy(
    results: IndexTestResults, table: Accuracy, settings: Settings, *, is_independent: bool = True
) -> IndexTestResults:
    def get_rows(*terms: str) -> list[Estimate]:
        return [row for term in terms for row in table.estimates if row.term == term]

    predictive = None
    if settings.agreement:
        rates = [
            *rename_for_agreement(get_rows(*AS_AGREEMENT), settings),
            *get_rows("no_call_rate"),
        ]
        rates += _estimate_overall_agreement(table, settings) if is_independent else []
    else:
        values = []
        if settings.prevalence:
            predictive = table.at_prevalence(list(settings.prevalence))
            values += [row for row in predictive.estimates if row.term in _PREDICTIVE_TERMS]
        if settings.sampling == "cohort":
            prevalence = table["prevalence"].estimate
            values += [
                row.with_extra(prevalence=prevalence) for row in get_rows(*_PREDICTIVE_TERMS)
            ]
        rates = [
            *get_rows(SENSITIVITY.name, SPECIFICITY.name),
            *values,
            *get_rows(*_SECONDARY_TERMS),
        ]
    region = table.joint_region(settings.conf_level)
    further = [table.joint_region(settings.conf_level, shape="likelihood")]
    further += [table.joint_region(settings.conf_level, prevalence=p) for p in settings.prevalence]
    if settings.sampling == "cohort" and not settings.agreement:
        further.append(table.joint_region(settings.conf_level, of="predictive_values"))
    return dataclasses.replace(
        results,
        accuracy=table,
        region=region,
        rates=tuple(rates),
        further_regions=tuple(further),
        predictive=predictive,
    )


def _estimate_overall_agreement(table: Accuracy, settings: Settings) -> list[Estimate]:
    counts = table.counts
    result = agreement(
        both_pos=counts.tp,
        new_pos_only=counts.fp,
        comparator_pos_only=counts.fn,
        both_neg=counts.tn,
        method=settings.interval_method,
        conf_level=settings.conf_level,
    )
    return [result["overall_agreement"], result["kappa"]]
