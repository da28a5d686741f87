"""Further, exploratory summaries of a validated score's ROC curve."""

from collections.abc import Sequence

import pandas as pd

from gxstats.core.errors import InputError
from gxstats.core.notes import Note
from gxstats.core.result import Result
from gxstats.performance.roc.marker_table import build_marker_table
from gxstats.performance.roc.result import Roc
from gxstats.performance.thresholds.best_threshold import fit_best_threshold
from gxstats.study.validation.binary.index_test_results import EQUAL_COSTS, IndexTestResults
from gxstats.study.validation.data import ValidationData
from gxstats.study.validation.settings import Settings


def compute_curve_details(
    results_by_test: Sequence[IndexTestResults], data: ValidationData, settings: Settings
) -> dict[str, Result]:
    """Further summaries of the first test's ROC curve, and the AUCs of all scores together."""
    first, level = results_by_test[0], settings.conf_level
    if first.roc is None:
        raise InputError("Details of a ROC curve need a score and a reference standard.")
    details: dict[str, Result] = {
        "curve_partial_auc": first.roc.partial_auc(specificity=(0.8, 1)),
        "curve_sensitivity": first.roc.sensitivity_at(0.9),
        "curve_specificity": first.roc.specificity_at(0.9),
        "curve_binormal": _fit_binormal(first.roc),
        "curve_closest_corner": fit_best_threshold(
            first.roc.marker, EQUAL_COSTS, level, method="closest_topleft", seed=settings.seed
        ),
    }
    if settings.prevalence or settings.sampling == "cohort":
        details["curve_precision_recall"] = first.roc.precision_recall(settings.first_prevalence)
    tests = [results.test for results in results_by_test if results.roc]
    if len(tests) > 1 and not data.patients_repeat:
        details["curve_markers"] = build_marker_table(
            data.build_labelled_samples({}),
            pd.DataFrame({test.name: test.scores for test in tests}, data.samples.ids),
            {test.name: test.direction for test in tests},
            level,
        )
    return details


def _fit_binormal(curve: Roc) -> Result:
    """The binormal curve; or a note, not an error, if the classes overlap too little to fit it."""
    try:
        return curve.smooth()
    except InputError as error:
        return Result(title="Binormal ROC curve", notes=(Note("undefined_estimate", str(error)),))
