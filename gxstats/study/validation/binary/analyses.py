"""The analyses of a validation with two classes, from aligned samples or from four counts."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gxstats.core.errors import InputError
from gxstats.core.labels import encode_labels
from gxstats.core.notes import Note
from gxstats.core.result import Estimate, Result
from gxstats.performance.comparison.dispatch import Comparison
from gxstats.study.plan.schema import Plan
from gxstats.study.validation.binary.clinical_value import run_clinical_analyses
from gxstats.study.validation.binary.criteria import BinaryCriteria
from gxstats.study.validation.binary.curve_details import compute_curve_details
from gxstats.study.validation.binary.index_test_results import (
    IndexTestResults,
    analyze_counts,
    analyze_index_test,
    compare_tests,
)
from gxstats.study.validation.binary.notes import collect_notes_by_section
from gxstats.study.validation.binary.result import BinaryValidation
from gxstats.study.validation.binary.subgroups import analyze_subgroups
from gxstats.study.validation.config import ValidationConfig
from gxstats.study.validation.data import ValidationData
from gxstats.study.validation.settings import Settings


@dataclass(frozen=True)
class BinaryAnalyses:
    """The results of each test, their paired comparisons, and the first test's other analyses."""

    result_type: ClassVar = BinaryValidation

    tests: tuple[IndexTestResults, ...]
    comparisons: Mapping[str, Mapping[str, Comparison]]
    others: Mapping[str, Result]
    data: ValidationData | None
    settings: Settings

    def create_evaluator(self, plan: Plan) -> BinaryCriteria:
        return BinaryCriteria(plan, self.tests[0], self.data, self.settings)

    def collect_notes(self) -> dict[str, tuple[Note, ...]]:
        return collect_notes_by_section(
            self.tests, self.comparisons, self.others, self.data, self.settings
        )

    def build_headline_rows(self) -> list[Estimate]:
        return [
            dataclasses.replace(
                row,
                extra={"test": results.test.name}
                | {key: row.extra.get(key, np.nan) for key in ("count", "n", "prevalence")},
            )
            for results in self.tests
            for row in results.get_headline_estimates()
        ]

    def format_call_rules(self) -> list[str]:
        """How each test makes its calls, for the console."""
        lines = []
        for results in self.tests:
            test = results.test
            if results.exploratory:
                lines.append(f"{test.name}: {test.direction} scores are positive; no cut-off given")
            elif test.cuts:
                lines.append(
                    f"positive call: {test.full_rule}".replace("≥", ">=").replace("≤", "<=")
                )
            elif test.positive_call is not None:
                lines.append(f"positive call: {test.name} = {test.positive_call}")
        return lines


def run_binary_analyses(
    data: ValidationData | None, settings: Settings, config: ValidationConfig
) -> BinaryAnalyses:
    """Analyse ``data``; if it is None, the four counts of ``config``."""
    others: dict[str, Result] = {}
    tests: tuple[IndexTestResults, ...]
    if data is None:
        _check_counts(config, settings)
        tests = (analyze_counts(config.counts, settings),)
    else:
        _check_design(data, settings)
        tests = tuple(analyze_index_test(test, data, settings) for test in data.tests)
        others |= run_clinical_analyses(tests[0], data, settings, config)
        if settings.curve_details:
            others |= compute_curve_details(tests, data, settings)
        if subgroups := analyze_subgroups(tests[0], data, settings):
            others["subgroups"] = subgroups
    comparisons = {each.test.name: compare_tests(tests[0], each, settings) for each in tests[1:]}
    if settings.margin is not None and not any(comparisons.values()):
        raise InputError("A margin of non-inferiority needs a second test to compare with.")
    return BinaryAnalyses(tests, comparisons, others, data, settings)


def _check_counts(config: ValidationConfig, settings: Settings) -> None:
    if missing := [name for name, count in config.counts.items() if count is None]:
        raise InputError(f"All four counts are needed. Missing: {', '.join(missing)}.")
    if settings.prior or settings.probability:
        raise InputError("Bayes thresholds and calibration need scores, not counts.")


def _check_design(data: ValidationData, settings: Settings) -> None:
    """Refuse what these data cannot support, before any work."""
    tests = data.tests
    _check_outcome_is_not_event(data)
    if settings.agreement and (uncalled := [test.name for test in tests if test.calls is None]):
        raise InputError(f"Agreement needs calls: give a cut-off for {uncalled[0]} (--threshold).")
    if settings.agreement and any(len(test.cuts) > 1 for test in tests):
        raise InputError("Risk groups need a reference standard. For agreement, give one cut-off.")
    if settings.agreement and data.columns.keys() & {"adjust", "time", "treatment"} == {"adjust"}:
        raise InputError("Added value needs the true class. For agreement, leave adjust out.")
    if settings.prior and all(test.scores is None for test in tests):
        raise InputError("A Bayes threshold needs scores, not calls. Did you mean prevalence?")
    unclustered = [role for role in ("time", "adjust", "treatment") if role in data.columns]
    unclustered += ["probability"] * (settings.probability and not data.calibration)
    if data.patients_repeat and unclustered:
        raise InputError(
            f"Some patients have several samples, but the analyses of {' and '.join(unclustered)} "
            "need one sample for each patient. Run them separately, on one sample each (--where)."
        )


def _check_outcome_is_not_event(data: ValidationData) -> None:
    """Refuse an outcome that the event column determines, under any names or labels."""
    if (event := data.get_column("event")) is None:
        return
    codes = encode_labels(str(event.name), event).codes
    is_positive, is_known = data.samples.is_positive, codes >= 0
    case_codes, control_codes = (set(codes[is_known & m]) for m in (is_positive, ~is_positive))
    if case_codes and control_codes and case_codes.isdisjoint(control_codes):
        raise InputError(
            f"The outcome is the event indicator {event.name!r}, so a binary analysis would count "
            "censored patients as event-free, however short their follow-up. To validate for "
            "time to event, leave out the outcome and give time=, event= and horizon= (--time "
            "COL --event COL --horizon T, without --outcome)."
        )
