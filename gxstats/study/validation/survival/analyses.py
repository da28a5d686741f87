"""The analyses of a validation with time to event."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gxstats.clinical.probabilities import to_probabilities
from gxstats.clinical.treatment_interaction import fit_treatment_interaction
from gxstats.core.columns import fill_non_detects
from gxstats.core.errors import InputError
from gxstats.core.notes import Note
from gxstats.core.result import Estimate, Result
from gxstats.core.types import Floats
from gxstats.performance.comparison.dispatch import Comparison
from gxstats.performance.inputs import DIRECTION_SIGNS
from gxstats.stats.design_matrix import collect_covariates
from gxstats.study.plan.schema import Plan
from gxstats.study.sections.survival.index_tests import describe_rule
from gxstats.study.validation.config import ValidationConfig
from gxstats.study.validation.index_tests import IndexTest
from gxstats.study.validation.measurements import CALL_LABELS, analyze_repeats, get_calls
from gxstats.study.validation.settings import Settings
from gxstats.study.validation.survival.cohort import SurvivalData
from gxstats.study.validation.survival.criteria import SurvivalCriteria
from gxstats.study.validation.survival.hazard_ratios import UNADJUSTED, analyze_hazard_ratios
from gxstats.study.validation.survival.index_test_results import (
    PrognosticResults,
    analyze_index_test,
    compare_tests,
)
from gxstats.study.validation.survival.notes import collect_notes_by_section
from gxstats.study.validation.survival.predicted_risks import (
    analyze_predicted_risks,
    estimate_risk_by_score,
)
from gxstats.study.validation.survival.result import SurvivalValidation
from gxstats.study.validation.survival.risk_groups import ALL_PATIENTS, analyze_risk_groups
from gxstats.study.validation.survival.subgroups import analyze_subgroups

_CALIBRATION_TERMS = ("brier", "observed_over_expected", "calibration_slope")


@dataclass(frozen=True)
class SurvivalAnalyses:
    """The results of each test, their paired comparisons, and the first test's other analyses."""

    result_type: ClassVar = SurvivalValidation

    tests: tuple[PrognosticResults, ...]
    comparisons: Mapping[str, Mapping[str, Comparison]]
    others: Mapping[str, Result]
    data: SurvivalData
    settings: Settings

    def create_evaluator(self, plan: Plan) -> SurvivalCriteria:
        return SurvivalCriteria(plan, self.tests[0], self.data, self.settings)

    def collect_notes(self) -> dict[str, tuple[Note, ...]]:
        return collect_notes_by_section(
            self.tests, self.comparisons, self.others, self.data, self.settings
        )

    def format_call_rules(self) -> list[str]:
        cohort = self.tests[0].cohort
        rules = (describe_rule(each).replace("≥", ">=").replace("≤", "<=") for each in self.tests)
        return [f"horizon: {cohort.outcome.format_time(cohort.horizon)}", *rules]

    def build_headline_rows(self) -> list[Estimate]:
        """The first test's claim, without exploratory groups; then each test's performance."""
        primary = self.tests[0]
        ratios = [
            r for r in self.others["hazard_ratios"].estimates if r.extra["model"] == UNADJUSTED
        ]
        claim = [*self.others["group_risks"].estimates, *ratios]
        if primary.is_exploratory:
            claim = [row for row in claim if row.extra["group"] in (None, ALL_PATIENTS)]
        rows = [(primary, row) for row in claim]
        for results in self.tests:
            own = [*results.list_discrimination_rows(), *results.list_accuracy_rows()]
            if results is primary and (calibration := self.others.get("calibration")):
                own += [calibration[term] for term in _CALIBRATION_TERMS]
            rows += [(results, row) for row in own]
        return [
            dataclasses.replace(
                row,
                extra={"test": results.test.name, "group": row.extra.get("group")}
                | {key: row.extra.get(key, np.nan) for key in ("n", "events")},
            )
            for results, row in rows
        ]


def run_survival_analyses(
    data: SurvivalData, settings: Settings, config: ValidationConfig
) -> SurvivalAnalyses:
    assert data.endpoint is not None
    horizon = data.samples.outcome.check_horizon(data.endpoint.horizon)
    _check_design(data, settings)
    first = data.tests[0]
    if settings.probability and first.risks is None:
        if first.scores is None or first.direction == "lower" or data.model is not None:
            raise InputError(
                f"With probability=True (--probability), {first.name} must hold risks of the event "
                "by the horizon, not calls, a model's scores or survival probabilities. Give one "
                "minus survival with direction='higher', or leave probability out."
            )
        known = ~np.isnan(first.scores)
        to_probabilities(first.name, data.to_series(first.scores, first.name)[known])
        first = dataclasses.replace(first, risks=first.scores)
    tests = tuple(analyze_index_test(t, data, horizon, settings) for t in (first, *data.tests[1:]))
    comparisons = {each.test.name: compare_tests(tests[0], each, settings) for each in tests[1:]}
    others = _analyze_primary_test(tests[0], data, settings, config)
    return SurvivalAnalyses(tests, comparisons, others, data, settings)


def _check_design(data: SurvivalData, settings: Settings) -> None:
    """Refuse what these data cannot support, before any work."""
    first = data.tests[0]
    if data.patients_repeat:
        evidence = " ".join(n.message for n in data.notes if n.code == "patients_inferred")
        raise InputError(
            "Some patients have several samples, but time to event needs one sample for each "
            "patient. Select one each with where= (--where); if all the samples are from different "
            f"patients, pass patient=False (--no-patient). {evidence}".rstrip()
        )
    if settings.agreement or settings.sampling == "case_control":
        raise InputError(
            "Risks and hazard ratios need the follow-up of a cohort. They are undefined against a "
            "comparator, and biased under case-control sampling."
        )
    if settings.margin is not None and len(data.tests) == 1:
        raise InputError("A margin of non-inferiority needs a second test to compare with.")
    if settings.prior and all(test.scores is None for test in data.tests):
        raise InputError("A Bayes threshold needs scores, not calls. Did you mean prevalence?")
    needs_cut = [role for role in ("treatment", "repeat") if role in data.columns]
    needs_cut += ["prevalence"] * bool(settings.prevalence)
    if first.calls is None and needs_cut:
        raise InputError(f"{needs_cut[0]} needs calls: give {first.name} a cut-off (--threshold).")
    biased = [name for name in ("prior", "prevalence", "probability") if getattr(settings, name)]
    biased += ["treatment"] * ("treatment" in data.columns)
    if biased and data.columns["competing"].any(axis=None):
        raise InputError(
            f"The analysis for {biased[0]} would treat competing events as censoring. Leave it "
            "out, or analyse the time to any of the events."
        )


def _analyze_primary_test(
    results: PrognosticResults, data: SurvivalData, settings: Settings, config: ValidationConfig
) -> dict[str, Result]:
    test, cohort, conf_level = results.test, results.cohort, settings.conf_level
    scored, scores = cohort.select_scored(), _get_finite_scores(test)
    standardized = None
    if scores is not None:
        standardized = DIRECTION_SIGNS[test.direction] * scores / np.nanstd(scores, ddof=1)
    analyses = analyze_risk_groups(scored, config.times, conf_level)
    analyses |= analyze_hazard_ratios(
        cohort, standardized, data, settings, is_exploratory=results.is_exploratory
    )
    if not cohort.is_competing.any():
        if scores is not None:
            cuts = () if results.is_exploratory else test.cuts
            analyses["risk_by_score"] = estimate_risk_by_score(
                scored, scores[cohort.has_score], cuts, conf_level
            )
        if cohort.risks is not None:
            analyses |= analyze_predicted_risks(scored, conf_level)
    subgroup_scores = standardized if results.is_exploratory else None
    if subgroups := analyze_subgroups(cohort, subgroup_scores, data, conf_level):
        analyses["subgroups"] = subgroups
    if "treatment" in data.columns:
        analyses["treatment_interaction"] = _analyze_interaction(test, data, config, conf_level)
    if "repeat" in data.columns:
        analyses["reproducibility"] = analyze_repeats(test, data, conf_level)
    return analyses


def _get_finite_scores(test: IndexTest) -> Floats | None:
    """The scores, with non-detects as the last cycle; None if they have no finite spread."""
    if (scores := test.scores) is None:
        return None
    if test.raw_scores is not None:
        filled, notes = fill_non_detects(test.name, test.raw_scores)
        scores = filled.to_numpy(dtype=float) if notes else scores
    known = scores[~np.isnan(scores)]
    return scores if np.isfinite(known).all() and np.ptp(known) > 0 else None


def _analyze_interaction(
    test: IndexTest, data: SurvivalData, config: ValidationConfig, conf_level: float
) -> Result:
    outcome, covariates = data.samples.outcome, collect_covariates(data.columns.get("adjust"), None)
    columns = {
        "call": get_calls(test, data).map(CALL_LABELS),
        "treatment": data.get_column("treatment"),
        "time": data.to_series(outcome.time, "time"),
        "event": data.to_series(outcome.event, "event"),
        **covariates,
    }
    return fit_treatment_interaction(
        data.build_samples(columns),
        covariates,
        treated=config.treated,
        positive=CALL_LABELS[1],
        event_value=None,
        responder=None,
        conf_level=conf_level,
    )
