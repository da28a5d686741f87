"""The analyses of a model's locked probabilities: calibration, net benefit and Bayes' rule."""

import dataclasses

import numpy as np
import pandas as pd

from gxstats.clinical.calibration import build_calibration
from gxstats.clinical.decision_curve import build_decision_curve
from gxstats.core.alignment import LabelledSamples
from gxstats.core.notes import Note
from gxstats.core.result import Estimate, Result
from gxstats.core.text import format_count
from gxstats.core.types import Bools, Floats
from gxstats.measures.registry import SENSITIVITY, SPECIFICITY
from gxstats.models.calibration import ScoreCalibration
from gxstats.study.validation.binary.index_test_results import compute_accuracy
from gxstats.study.validation.data import ValidationData
from gxstats.study.validation.index_tests import IndexTest
from gxstats.study.validation.settings import Settings

_RISK_KEY = "probability"
_NO_NET_BENEFIT = Note(
    "net_benefit_needs_prevalence",
    "Net benefit is not given, because it depends on the prevalence. State one with prevalence= "
    '(--prevalence), or declare sampling="cohort" (--sampling cohort).',
)


def analyze_model_probabilities(
    calibration: ScoreCalibration, test: IndexTest, data: ValidationData, settings: Settings
) -> dict[str, Result]:
    """Calibration; net benefit if the prevalence is known; and Bayes' rule at any priors."""
    assert test.scores is not None
    has_score = ~np.isnan(test.scores)
    is_selected, notes = _select_independent_samples(data, has_score)
    prevalence = float(data.samples.is_positive[is_selected & has_score].mean())
    risks = calibration.with_prevalence(prevalence).compute_probabilities(test.scores)
    samples = _build_samples(data, risks, is_selected)
    result = build_calibration(samples, _RISK_KEY, test.name, settings.conf_level)
    restatement = (
        f"the probabilities are restated from the model's prevalence of "
        f"{calibration.format_prevalence()} to these samples' {prevalence:.1%} by Bayes' rule, so "
        "calibration in the large tests for a shift of the scores, not the prevalence"
    )
    has_prevalence = bool(settings.prevalence) or settings.sampling == "cohort"
    analyses: dict[str, Result] = {
        "calibration": dataclasses.replace(
            result,
            details=(*result.details, restatement),
            notes=(*result.notes, *notes, *([] if has_prevalence else [_NO_NET_BENEFIT])),
        )
    }
    if has_prevalence:
        analyses["decision_curve"] = _analyze_net_benefit(
            calibration, test, data, is_selected, settings
        )
    if settings.prior:
        analyses["probability_thresholds"] = _analyze_bayes_rule(calibration, test, data, settings)
    return analyses


def _select_independent_samples(data: ValidationData, has_score: Bools) -> tuple[Bools, list[Note]]:
    """One sample per patient and class: the first by id, preferring those that have a score."""
    if not data.patients_repeat:
        return np.ones(len(has_score), dtype=bool), []
    order = np.lexsort((data.samples.ids.astype(str), ~has_score))
    keys = pd.DataFrame({"patient": data.get_column("patient"), "class": data.truth})
    is_selected = np.zeros(len(order), dtype=bool)
    is_selected[order] = ~keys.iloc[order].duplicated().to_numpy()
    message = (
        "The intervals assume independent samples, so calibration and net benefit use one sample "
        f"per patient and class, the first by id: {format_count(int(is_selected.sum()), 'sample')} "
        f"of {len(order):,}."
    )
    return is_selected, [Note("one_sample_per_patient", message)]


def _build_samples(data: ValidationData, risks: Floats, is_selected: Bools) -> LabelledSamples:
    """The selected samples that have a risk. The flow of samples already reports the others."""
    column = data.to_series(np.where(is_selected, risks, np.nan), _RISK_KEY)
    return dataclasses.replace(data.build_labelled_samples({_RISK_KEY: column}), left_out=())


def _analyze_net_benefit(
    calibration: ScoreCalibration,
    test: IndexTest,
    data: ValidationData,
    is_selected: Bools,
    settings: Settings,
) -> Result:
    assert test.scores is not None
    is_positive, is_invalid = data.samples.is_positive, np.isnan(test.scores)
    counts_as_error = is_invalid & is_selected & (settings.no_calls == "errors")
    is_analyzed = (is_selected & ~is_invalid) | counts_as_error
    prevalence = settings.first_prevalence or float(is_positive[is_analyzed].mean())
    risks = calibration.with_prevalence(prevalence).compute_probabilities(test.scores)
    samples = _build_samples(data, np.where(counts_as_error, ~is_positive, risks), is_selected)
    result = build_decision_curve(
        samples, {"model": _RISK_KEY}, settings.first_prevalence, settings.conf_level
    )
    details = [*result.details, "the model's probabilities are stated at that prevalence"]
    if error_count := int(counts_as_error.sum()):
        details.append(f"errors include {format_count(error_count, 'sample')} without a score")
    return dataclasses.replace(result, details=tuple(details))


def _analyze_bayes_rule(
    calibration: ScoreCalibration, test: IndexTest, data: ValidationData, settings: Settings
) -> Result:
    """The accuracy of Bayes' rule on the locked probabilities, which these data do not affect."""
    probability = settings.cost_fp / (settings.cost_fp + settings.cost_fn)
    rows = []
    for prior in settings.prior:
        threshold = calibration.with_prevalence(prior).compute_threshold(probability)
        threshold = float(f"{threshold:.6g}")  # the calls must use the value that is printed
        table = compute_accuracy(
            test.apply_thresholds([threshold]),
            data,
            settings.no_calls,
            settings.interval_method,
            settings.conf_level,
        )
        estimates = [
            Estimate("threshold", threshold, method="from the locked probabilities"),
            *(table[measure.name] for measure in (SENSITIVITY, SPECIFICITY)),
        ]
        rows += [row.with_extra(prior=prior) for row in estimates]
    return Result(
        title="Bayes' rule on the model's probabilities",
        details=(f"positive if the probability at the prior is at least {probability:.3g}",),
        estimates=rows,
    )
