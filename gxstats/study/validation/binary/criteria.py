"""The acceptance criteria of a validation with two classes."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from gxstats.core.result import Estimate, Result
from gxstats.core.types import NO_CALL, Floats
from gxstats.measures.registry import MEASURES
from gxstats.performance.accuracy.result import accuracy
from gxstats.performance.inputs import DIRECTION_SIGNS
from gxstats.study.plan.schema import Acceptance, Plan
from gxstats.study.validation.binary.deviations import compare_classes
from gxstats.study.validation.binary.index_test_results import (
    IndexTestResults,
    compute_accuracy,
    compute_roc,
    rename_for_agreement,
)
from gxstats.study.validation.binary.site_effects import MIN_PAIR_COUNT, SiteTable
from gxstats.study.validation.data import ValidationData
from gxstats.study.validation.deviations import Deviation, find_deviations
from gxstats.study.validation.index_tests import IndexTest
from gxstats.study.validation.settings import Settings
from gxstats.study.validation.verdict import are_goals_met


@dataclass(frozen=True)
class BinaryCriteria:
    """The ``CriteriaEvaluator`` of two classes. ``data`` is None for four counts."""

    plan: Plan
    results: IndexTestResults
    data: ValidationData | None
    settings: Settings

    def estimate_goal_measures(self) -> Sequence[Estimate]:
        rows = [self._estimate_measure(*goal) for goal in self.plan.acceptance.goals().items()]
        return rename_for_agreement(rows, self.settings)

    def find_deviations(self, *, exclusions_matter: bool) -> tuple[Deviation, ...]:
        data, results = self.data, self.results
        if data:
            sizes = data.samples.n_positive, data.samples.n_negative
        else:
            assert results.accuracy is not None
            counts = results.accuracy.counts
            sizes = counts.tp + counts.fn, counts.fp + counts.tn
        return find_deviations(
            self.plan,
            results.test,
            data,
            self.settings,
            outcome_deviations=compare_classes(self.plan, data),
            sizes=dict(zip(("n_cases", "n_controls"), sizes, strict=True)),
            is_exploratory=bool(results.exploratory),
            exclusions_matter=exclusions_matter,
        )

    def can_exclusions_matter(self, is_met: bool) -> bool:
        test, data = self.results.test, self.data
        if data is None or not (exclusions := data.choices.select_exclusions(is_met)):
            return False
        counts = sum(e.case_count for e in exclusions), sum(e.control_count for e in exclusions)
        is_case = np.repeat([True, False], counts)
        is_positive = np.append(data.samples.is_positive, is_case)
        ids = pd.RangeIndex(len(is_positive))
        columns = {}
        if (patient := data.get_column("patient")) is not None:
            codes = np.append(pd.factorize(patient)[0], ids[len(patient) :])
            columns["patient"] = pd.DataFrame({"patient": codes})
        samples = dataclasses.replace(data.samples, ids=ids, is_positive=is_positive)
        added_calls = is_case != is_met
        added_scores = DIRECTION_SIGNS[test.direction] * np.where(added_calls, np.inf, -np.inf)
        extended = dataclasses.replace(
            test,
            calls=None if test.calls is None else np.append(test.calls, added_calls),
            scores=None if test.scores is None else np.append(_rank_scores(test), added_scores),
        )
        return self._is_met_by(extended, ValidationData(samples, (extended,), columns)) != is_met

    def find_site_confounding(self, is_met: bool) -> Iterator[str]:
        if (data := self.data) is None:
            return
        is_positive, calls = data.samples.is_positive, self.results.test.calls
        for name, column in data.get_site_columns(self.plan.design.site).items():
            table = SiteTable(column, is_positive)
            if not table.is_confounded:
                continue
            if table.pair_count < MIN_PAIR_COUNT:
                yield f"class is confounded with {name}"
            elif is_met and calls is not None:
                is_called_positive = np.where(calls == NO_CALL, ~is_positive, calls == 1)
                p_value = table.compute_stratified_p_value(is_called_positive)
                if p_value <= self.plan.acceptance.alpha:
                    continue
                scores = table.compute_site_scores()
                tests = (IndexTest(name, scores).apply_thresholds([c]) for c in np.unique(scores))
                if any(self._is_met_by(test, data) for test in tests):
                    yield (
                        f"{name} alone would meet the criteria, and the calls are not associated "
                        "with class within its levels"
                    )

    def _is_met_by(self, test: IndexTest, data: ValidationData) -> bool:
        """Whether the criteria would be met if the validated test had the results of ``test``."""
        results = dataclasses.replace(self.results, test=test)
        rows = dataclasses.replace(self, results=results, data=data).estimate_goal_measures()
        return are_goals_met(self.plan.acceptance, rows)

    def _estimate_measure(self, term: str, goal: float) -> Estimate:
        acceptance, results, data = self.plan.acceptance, self.results, self.data
        row, p_value, level = Estimate(term, math.nan), math.nan, acceptance.conf_level
        measure, fraction = MEASURES.get(term), dict.fromkeys(("count", "n"))
        # A case-control study's own predictive values follow from its design.
        is_cohort = self.plan.design.sampling == "cohort" and not self.settings.agreement
        if (
            measure is None
            or "binary" not in measure.outcome_kinds
            or (measure.is_predictive_value and not is_cohort)
        ):
            return row.with_extra(**fraction)
        if not measure.uses_calls and results.roc is not None and data is not None:
            has_errors = acceptance.no_calls == "errors"
            test = _impute_worst_scores(results.test, data) if has_errors else results.test
            row = compute_roc(test, data, level)[term]
        elif measure.uses_calls and results.has_fixed_calls:
            row = _compute_planned_accuracy(results, data, acceptance, level)[term]
            count, n = row.extra["count"], row.extra["n"]
            fraction = {"count": count, "n": n}
            if acceptance.method == "clopper_pearson" and n and row.extra["effective_n"] == n:
                p_value = float(special.bdtrc(count - 1, n, goal))  # P(X >= count)
        return dataclasses.replace(row, p_value=p_value, extra=fraction)


def _impute_worst_scores(test: IndexTest, data: ValidationData) -> IndexTest:
    """The test with each missing score ranked worse than all scores of the other class."""
    assert test.scores is not None
    worst = DIRECTION_SIGNS[test.direction] * np.where(data.samples.is_positive, -np.inf, np.inf)
    return dataclasses.replace(
        test, scores=np.where(np.isnan(test.scores), worst, _rank_scores(test))
    )


def _rank_scores(test: IndexTest) -> Floats:
    """Ranks have the same AUC and are finite, so that a non-detect cannot tie with an error."""
    return pd.Series(test.scores).rank().to_numpy()


def _compute_planned_accuracy(
    results: IndexTestResults, data: ValidationData | None, acceptance: Acceptance, level: float
) -> Result:
    if data is not None:
        return compute_accuracy(results.test, data, acceptance.no_calls, acceptance.method, level)
    assert results.accuracy is not None
    counts = results.accuracy.counts
    return accuracy(
        tp=counts.tp,
        fn=counts.fn,
        fp=counts.fp,
        tn=counts.tn,
        method=acceptance.method,
        conf_level=level,
    )
