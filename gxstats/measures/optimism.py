"""The .632 and .632+ bootstrap estimators."""

import math

from gxstats.measures.measure import Measure
from gxstats.measures.summary import PredictionSummary


def compute_relative_overfitting(
    apparent: float, out_of_bag: float, no_information: float
) -> float:
    """0 if the out-of-bag error is the apparent error, and 1 if it is the no-information rate."""
    if out_of_bag <= apparent or no_information <= apparent:
        return 0.0
    return (min(out_of_bag, no_information) - apparent) / (no_information - apparent)


def compute_error_632(apparent: float, out_of_bag: float) -> float:
    return 0.368 * apparent + 0.632 * out_of_bag


def compute_error_632_plus(apparent: float, out_of_bag: float, no_information: float) -> float:
    overfitting = compute_relative_overfitting(apparent, out_of_bag, no_information)
    gap = min(out_of_bag, no_information) - apparent
    correction = gap * 0.368 * 0.632 * overfitting / (1 - 0.368 * overfitting)
    return compute_error_632(apparent, out_of_bag) + correction


def compute_corrected_value(
    measure: Measure,
    estimator: str | None,
    out_of_fold: PredictionSummary,
    apparent: PredictionSummary,
) -> float:
    """The estimate of ``measure``. An ``estimator`` corrects it as if it were an error rate."""
    value = measure.compute_value(out_of_fold)
    if estimator is None:
        return value
    sign = -measure.sign
    fitted, out_of_bag = sign * measure.compute_value(apparent), sign * value
    no_information = sign * measure.compute_no_information_value(apparent)
    if math.isnan(fitted + out_of_bag + no_information):
        return math.nan
    if estimator == ".632":
        return sign * compute_error_632(fitted, out_of_bag)
    return sign * compute_error_632_plus(fitted, out_of_bag, no_information)
