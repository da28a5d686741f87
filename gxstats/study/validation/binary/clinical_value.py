"""The clinical analyses of an index test: calibration, added value, survival, reproducibility."""

import pandas as pd

from gxstats.clinical.added_value import collect_predictors, fit_added_value
from gxstats.clinical.calibration import build_calibration
from gxstats.clinical.decision_curve import build_decision_curve
from gxstats.clinical.survival.result import build_survival
from gxstats.clinical.treatment_interaction import fit_treatment_interaction
from gxstats.core.errors import InputError
from gxstats.core.follow_up import select_complete_follow_up
from gxstats.core.result import Result
from gxstats.core.survival_outcome import SurvivalSamples
from gxstats.performance.concordance import build_concordance
from gxstats.performance.inputs import format_input_name
from gxstats.performance.survival_inputs import SurvivalScores
from gxstats.stats.design_matrix import collect_covariates
from gxstats.study.validation.binary.index_test_results import IndexTestResults
from gxstats.study.validation.binary.model_probabilities import analyze_model_probabilities
from gxstats.study.validation.config import ValidationConfig
from gxstats.study.validation.data import ValidationData
from gxstats.study.validation.index_tests import IndexTest
from gxstats.study.validation.measurements import (
    CALL_LABELS,
    analyze_repeats,
    get_calls,
    get_measurements,
)
from gxstats.study.validation.settings import Settings


def run_clinical_analyses(
    results: IndexTestResults, data: ValidationData, settings: Settings, config: ValidationConfig
) -> dict[str, Result]:
    """Each analysis whose input was given, by the name of its public function."""
    test, conf_level = results.test, settings.conf_level
    analyses: dict[str, Result] = {}
    if data.calibration and not settings.agreement:
        analyses |= analyze_model_probabilities(data.calibration, test, data, settings)
    elif settings.probability:
        analyses |= _analyze_probabilities(test, data, settings)
    if "adjust" in data.columns and not settings.agreement:
        analyses["added_value"] = _analyze_added_value(test, data, settings)
    if "time" in data.columns:
        analyses["survival"] = _analyze_survival(results, data, config, conf_level)
        if test.scores is not None:
            analyses["concordance"] = _analyze_concordance(test, data, config, conf_level)
    if "treatment" in data.columns:
        analyses["treatment_interaction"] = _analyze_interaction(test, data, config, conf_level)
    if "repeat" in data.columns:
        analyses["reproducibility"] = analyze_repeats(test, data, conf_level)
    return analyses


def assign_predicted_groups(results: IndexTestResults, data: ValidationData) -> pd.Series:
    """Each sample's call, or its risk group where there are several cut-offs; the lowest first."""
    test = results.test
    classes, codes = data.samples.classes, test.count_cuts_reached()
    labels = [f"called {classes.negative}", f"called {classes.positive}"]
    if test.scores is not None and len(test.cuts) > 1:
        labels = list(results.risk_groups.groups)
    return data.to_series(pd.Categorical.from_codes(codes, labels, ordered=True), "group")


def _analyze_probabilities(
    test: IndexTest, data: ValidationData, settings: Settings
) -> dict[str, Result]:
    if test.scores is None or test.direction == "lower":
        raise InputError(f"{test.name} must hold probabilities of the positive class.")
    key, conf_level = format_input_name("risk", test.name), settings.conf_level
    samples = data.build_labelled_samples({key: data.to_series(test.scores, test.name)})
    return {
        "calibration": build_calibration(samples, key, test.name, conf_level),
        "decision_curve": build_decision_curve(
            samples, {test.name: key}, settings.first_prevalence, conf_level
        ),
    }


def _analyze_added_value(test: IndexTest, data: ValidationData, settings: Settings) -> Result:
    scores = {test.name: get_measurements(test, data)}
    base_inputs, score_inputs = collect_predictors(scores, data.columns["adjust"])
    samples = data.build_labelled_samples(base_inputs | score_inputs)
    return fit_added_value(samples, base_inputs, score_inputs, settings.conf_level, settings.seed)


def _analyze_survival(
    results: IndexTestResults, data: ValidationData, config: ValidationConfig, conf_level: float
) -> Result:
    groups = assign_predicted_groups(results, data)
    covariates = collect_covariates(data.columns.get("adjust"), None)
    samples = data.build_samples({**_get_follow_up_columns(data), "group": groups, **covariates})
    complete = select_complete_follow_up(samples, config.event_value, may_be_missing=covariates)
    return build_survival(
        SurvivalSamples.from_follow_up(*complete),
        "group",
        "group",
        covariates,
        reference=groups.cat.remove_unused_categories().cat.categories[0],
        times=config.times,
        conf_level=conf_level,
    )


def _analyze_concordance(
    test: IndexTest, data: ValidationData, config: ValidationConfig, conf_level: float
) -> Result:
    key, scores = format_input_name("score", test.name), data.to_series(test.scores, test.name)
    samples = data.build_samples({**_get_follow_up_columns(data), key: scores})
    samples = SurvivalSamples.from_follow_up(
        *select_complete_follow_up(samples, config.event_value)
    )
    cohort = SurvivalScores.from_column(samples, key, test.name, test.direction)
    return build_concordance(cohort, conf_level)


def _analyze_interaction(
    test: IndexTest, data: ValidationData, config: ValidationConfig, conf_level: float
) -> Result:
    """The interaction on survival if there is follow-up, and otherwise on the class."""
    has_follow_up = "time" in data.columns
    covariates = collect_covariates(data.columns.get("adjust"), None)
    columns = {
        "call": get_calls(test, data).map(CALL_LABELS),
        "treatment": data.get_column("treatment"),
        **(_get_follow_up_columns(data) if has_follow_up else {"response": data.truth}),
        **covariates,
    }
    return fit_treatment_interaction(
        data.build_samples(columns),
        covariates,
        treated=config.treated,
        positive=CALL_LABELS[1],
        event_value=config.event_value,
        responder=data.samples.classes.positive,
        conf_level=conf_level,
    )


def _get_follow_up_columns(data: ValidationData) -> dict[str, pd.Series | None]:
    return {role: data.get_column(role) for role in ("time", "event")}
