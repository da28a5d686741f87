"""The choice of interval for resampled performance, and those that serve any measure."""

import math

import numpy as np
from scipy import special

from gxstats.core.notes import Note
from gxstats.core.predictions import OutOfFoldPredictions
from gxstats.core.result import Estimate
from gxstats.core.split_plan import SplitPlan
from gxstats.measures.arcsine import ARCSINE
from gxstats.measures.measure import Measure
from gxstats.measures.summary import PredictionSummary

DEFAULT_METHODS = (ARCSINE, "score")
INTERVAL_METHODS = (*DEFAULT_METHODS, "corrected_t", "ledell", "quantile")

_CAVEATS = {
    "corrected_t": "The corrected t interval covers less often than it claims in small studies.",
    "ledell": "LeDell's interval ignores that the folds' models were trained on the same patients, "
    "and covers the final model's AUC less often than it claims.",
    "quantile": "Quantiles show how the splits' values spread; they are not a confidence interval.",
}


def get_interval_notes(method: str) -> tuple[Note, ...]:
    return (Note("interval_not_calibrated", _CAVEATS[method]),) if method in _CAVEATS else ()


def compute_selection_inflation(predictions: OutOfFoldPredictions, n_candidates: int) -> float:
    """A factor on the variance, from 1 to 1.5, for models of a few genes selected out of many.

    A gene that ranks first by chance does so in every fold, and dominates a small model.
    """
    sizes = [n_candidates if genes is None else len(genes) for genes in predictions.genes]
    return 1 + float(np.mean([(size < n_candidates) / max(size, 2) for size in sizes]))


def estimate_interval(
    measure: Measure,
    value: float,
    summary: PredictionSummary,
    plan: SplitPlan,
    method: str,
    conf_level: float,
) -> Estimate:
    """``value`` with its interval by ``method``, and its effective number of patients."""
    if math.isnan(value):
        return measure.build_estimate(value)
    if method in DEFAULT_METHODS:
        return measure.compute_interval(value, summary, plan, conf_level)
    if method == "ledell":
        return measure.compute_ledell_interval(value, summary, plan, conf_level)

    values = measure.compute_split_values(summary)
    values = values[~np.isnan(values)]
    if len(values) < 2:
        return measure.build_estimate(value)
    if method == "quantile":
        low, high = np.quantile(values, [(1 - conf_level) / 2, (1 + conf_level) / 2])
        return measure.build_estimate(value, (low, high), conf_level, "quantiles of the splits")
    correction = 1 / len(values) + plan.compute_test_train_ratio(summary.metadata)
    std_error = math.sqrt(values.var(ddof=1) * correction)
    margin = std_error * special.stdtrit(len(values) - 1, (1 + conf_level) / 2)
    limits = max(value - margin, measure.bounds[0]), min(value + margin, measure.bounds[1])
    return measure.build_estimate(value, limits, conf_level, "corrected t", std_error=std_error)
