"""Bootstrap and cross-validation estimates from given predictions.

The cases supply the predictions, so they bypass the fold loop and are aggregated by the same
code as its output.
"""

from typing import Any

import numpy as np

from gxstats.core.labels import Classes
from gxstats.core.outcomes import BinaryOutcome
from gxstats.core.predictions import FoldPredictions, OutOfFoldPredictions
from gxstats.core.sample_metadata import SampleMetadata
from gxstats.core.split_plan import Split, SplitPlan
from gxstats.core.types import Floats, Ints
from gxstats.measures import optimism
from gxstats.measures.registry import AUC, ERROR
from gxstats.measures.summary import summarize_predictions
from gxstats.qualification.cases import Case


def compute_bootstrap_632_formula(case: Case) -> dict[str, Any]:
    names = ("apparent_error", "loo_bootstrap_error", "no_information_rate")
    apparent, out_of_bag, no_information = (case.inputs[name] for name in names)
    return {
        "err_632": optimism.compute_error_632(apparent, out_of_bag),
        "relative_overfitting": optimism.compute_relative_overfitting(
            apparent, out_of_bag, no_information
        ),
        "err_632_plus": optimism.compute_error_632_plus(apparent, out_of_bag, no_information),
    }


def compute_bootstrap_632_predictions(case: Case) -> dict[str, Any]:
    metadata = _build_sample_metadata(case)
    apparent = summarize_predictions(
        _wrap_predictions([case.inputs["apparent_prediction"]])[1], metadata
    )
    out_of_bag = summarize_predictions(
        _wrap_predictions(case.inputs["out_of_bag_prediction"])[1], metadata
    )
    apparent_error = ERROR.compute_value(apparent)
    mean_of_resamples = float(ERROR.compute_split_values(out_of_bag).mean())
    return {
        "apparent_error": apparent_error,
        "loo_bootstrap_error": ERROR.compute_value(out_of_bag),
        "no_information_rate": ERROR.compute_no_information_value(apparent),
        "err_632": optimism.compute_corrected_value(ERROR, ".632", out_of_bag, apparent),
        "err_632_plus": optimism.compute_corrected_value(ERROR, ".632+", out_of_bag, apparent),
        "err_632_mean_of_resamples": optimism.compute_error_632(apparent_error, mean_of_resamples),
    }


def compute_cv_auc(case: Case) -> dict[str, Any]:
    metadata, fold = _build_sample_metadata(case), np.array(case.inputs["fold"])
    splits, held_out = _wrap_predictions(
        [np.where(fold == each, case.inputs["score"], np.nan) for each in np.unique(fold)]
    )
    summary, level = summarize_predictions(held_out, metadata), case.options["conf_level"]
    row = AUC.compute_ledell_interval(
        AUC.compute_value(summary), summary, SplitPlan("", splits), level
    )
    return {"auc": row.estimate, "se": row.std_error, "lower": row.conf_low, "upper": row.conf_high}


def _build_sample_metadata(case: Case) -> SampleMetadata:
    return SampleMetadata(BinaryOutcome(np.array(case.inputs["y"]) == 1, Classes(1, 0)))


def _wrap_predictions(predictions: list[Any]) -> tuple[list[Split], OutOfFoldPredictions]:
    """A row for each split, missing where the sample was trained on."""
    table: Floats = np.array(predictions, dtype=float)
    splits = [Split.from_test_mask(~np.isnan(row), "given") for row in table]
    folds = []
    for row, split in zip(table, splits, strict=True):
        calls: Ints = (row[split.test] > 0.5).astype(np.intp)
        folds.append(FoldPredictions(row[split.test], calls, None, "given"))
    return splits, OutOfFoldPredictions.from_folds(splits, folds)
