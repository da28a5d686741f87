"""Every measure, declared once."""

from collections import defaultdict
from operator import attrgetter

from gxstats.core.aggregation import divide_or_nan
from gxstats.core.outcomes import OutcomeKind
from gxstats.measures import calls
from gxstats.measures.auc import Auc
from gxstats.measures.calls import CallMeasure
from gxstats.measures.measure import Measure
from gxstats.measures.survival import BrierScore, PairMeasure

#: The measures of each kind of outcome. Computations look a name up here, through the task.
MEASURES_BY_KIND: dict[OutcomeKind, dict[str, Measure]] = defaultdict(dict)
#: The first measure of each name, for what all of that name share: label, range and direction.
MEASURES: dict[str, Measure] = {}


def register_measure[M: Measure](measure: M) -> M:
    MEASURES.setdefault(measure.name, measure)
    for kind in measure.outcome_kinds:
        MEASURES_BY_KIND[kind][measure.name] = measure
    return measure


AUC = register_measure(
    Auc(
        name="auc",
        chance_value=0.5,
        uses_calls=False,
        uses_pairs=True,
        supports_permutation=True,
        supports_comparison=True,
    )
)
BALANCED_ERROR = register_measure(
    CallMeasure(
        name="balanced_error",
        formula=calls.compute_balanced_error,
        denominator=lambda c: calls.compute_balanced_size(c.negatives, c.positives),
        minimize=True,
        chance_value=0.5,
        supports_permutation=True,
        supports_comparison=True,
    )
)
ERROR = register_measure(
    CallMeasure(
        name="error",
        formula=lambda c: 1 - divide_or_nan(c.tp + c.tn, c.total),
        denominator=lambda c: c.total,
        class_weights=lambda prevalence: (1 - prevalence, prevalence),
        minimize=True,
        supports_permutation=True,
        supports_comparison=True,
    )
)
SENSITIVITY = register_measure(
    CallMeasure(
        name="sensitivity",
        formula=calls.compute_sensitivity,
        denominator=lambda c: c.positives,
        class_weights=lambda _: (0, 1),
        supports_comparison=True,
    )
)
SPECIFICITY = register_measure(
    CallMeasure(
        name="specificity",
        formula=calls.compute_specificity,
        denominator=lambda c: c.negatives,
        class_weights=lambda _: (1, 0),
        supports_comparison=True,
    )
)
PPV = register_measure(
    CallMeasure(
        name="ppv",
        formula=lambda c: divide_or_nan(c.tp, c.tp + c.fp),
        denominator=lambda c: c.tp + c.fp,
        is_predictive_value=True,
    )
)
NPV = register_measure(
    CallMeasure(
        name="npv",
        formula=lambda c: divide_or_nan(c.tn, c.tn + c.fn),
        denominator=lambda c: c.tn + c.fn,
        is_predictive_value=True,
    )
)
MCC = register_measure(
    CallMeasure(
        name="mcc",
        formula=calls.compute_mcc,
        denominator=lambda c: calls.compute_balanced_size(c.negatives, c.positives),
        bounds=(-1, 1),
        chance_value=0,
    )
)
CALL_RATE = register_measure(
    CallMeasure(
        name="call_rate",
        formula=lambda c: 1 - divide_or_nan(c.no_calls, c.total),
        denominator=lambda c: c.total,
    )
)
BALANCED_ERROR_OF_CALLS = register_measure(
    CallMeasure(
        name="balanced_error_of_calls",
        formula=calls.compute_balanced_error_of_calls,
        denominator=lambda c: calls.compute_balanced_size(c.tn + c.fp, c.fn + c.tp),
        minimize=True,
        chance_value=0.5,
    )
)
CONCORDANCE = register_measure(
    PairMeasure(name="concordance", get_pairs=attrgetter("ordered_pairs"))
)
HORIZON_AUC = register_measure(
    PairMeasure(name="auc", get_pairs=attrgetter("horizon_pairs"), needs_horizon=True)
)
BRIER = register_measure(BrierScore(name="brier"))
