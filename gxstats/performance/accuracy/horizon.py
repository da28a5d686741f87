"""The accuracy of a binary test for an event by a horizon."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from gxstats.core import checks, text
from gxstats.core.columns import parse_scores
from gxstats.core.errors import InputError
from gxstats.core.formula import resolve_column, resolve_truth_and_score
from gxstats.core.labels import Classes, encode_labels
from gxstats.core.notes import Note, deduplicate_notes
from gxstats.core.result import Estimate, Result
from gxstats.core.survival_outcome import SurvivalOutcome, SurvivalSamples, align_with_survival
from gxstats.core.types import NO_CALL, Bools, Ints, Label, Values
from gxstats.performance.accuracy import derived_measures
from gxstats.performance.calls import decode_calls, mask_no_calls, threshold_scores
from gxstats.performance.confusion_counts import NO_CALL_POLICIES
from gxstats.performance.estimate_rows import (
    ROW_NOTE_CODES,
    add_missing_columns,
    build_undefined_notes,
)
from gxstats.performance.inputs import (
    DIRECTION_SIGNS,
    encode_patients,
    format_input_name,
    format_patient_details,
    format_rule,
)
from gxstats.performance.predictive_values import PredictiveValues, estimate_predictive_values
from gxstats.performance.proportions import estimate_effective_size, estimate_proportion
from gxstats.performance.survival_inputs import (
    build_censoring_notes,
    build_horizon_notes,
    format_horizon_details,
)
from gxstats.plots.forest import plot_forest
from gxstats.stats.censoring import HorizonWeights, compute_influence_variance
from gxstats.stats.intervals import METHODS, compute_proportion_limits
from gxstats.stats.two_proportions import TwoProportions


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class HorizonAccuracy(Result):
    """The measures of a 2x2 table of calls against the status at ``horizon``.

    ``rates`` holds the true and false positive fractions as counts of effective sample sizes.
    """

    horizon: float
    rates: TwoProportions
    conf_level: float

    def format_row_label(self, estimate: Estimate) -> str:
        is_risk = estimate.term == "prevalence"
        return "risk, all patients" if is_risk else super().format_row_label(estimate)

    def at_prevalence(
        self, prevalence: float | Sequence[float], *, method: str | None = None
    ) -> PredictiveValues:
        """Predictive values in a population with this risk of an event by the horizon."""
        notes = tuple(note for note in self.notes if note.code not in ROW_NOTE_CODES)
        context = Result(title=self.title, details=self.details, notes=notes)
        return estimate_predictive_values(self.rates, prevalence, method, self.conf_level, context)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Sensitivity, specificity and predictive values, with their intervals."""
        rows = self.estimates[:4]
        xlabel = f"Proportion at the horizon, with {text.format_percent(self.conf_level)} interval"
        labels = [self.format_row_label(row) for row in rows]
        return plot_forest(labels, rows, ax=ax, xlabel=xlabel, limits=(0, 1))


def align_survival_calls(
    truth: SurvivalOutcome,
    calls: Values,
    *,
    data: pd.DataFrame | None,
    threshold: float | None,
    direction: str,
    positive_call: Label | None,
    no_call: Label | None,
    patient: Values,
) -> tuple[SurvivalSamples, Ints, tuple[str, ...]]:
    """Return the aligned samples, their calls (1, 0 or ``NO_CALL``) and the rule's description."""
    checks.check_choice("direction", direction, DIRECTION_SIGNS)
    truth, calls, name = resolve_truth_and_score(truth, calls, data)
    key = "calls" if threshold is None else format_input_name("score", name)
    inputs = {key: calls, "patient": resolve_column(patient, data)}
    samples = align_with_survival(truth, inputs, may_be_missing=[key])
    column = mask_no_calls(name, samples.columns[key], no_call)
    if threshold is not None:
        scores, notes = parse_scores(name, column, direction)
        rule = f"positive call: {format_rule(name, direction, threshold)}"
        return samples.add_notes(notes), threshold_scores(scores, threshold, direction), (rule,)
    labels = encode_labels("the calls", column)
    decoded = decode_calls(labels, Classes(1, 0), positive_call=positive_call)
    if decoded is None:
        raise InputError(
            f"The calls are {labels.format_counts()}, and it is not clear which of them predicts "
            "the event. Name it with positive_call=, and a third result with no_call=. If these "
            "are scores, give threshold= (--threshold)."
        )
    rule = f"positive call: {decoded.positive_call}"
    return samples.add_notes(decoded.notes), decoded.calls, (rule,)


def build_horizon_accuracy(
    samples: SurvivalSamples,
    calls: Ints,
    horizon: float | None,
    conf_level: float,
    *,
    no_calls: str = "errors",
    method: str = "wilson",
    lr_method: str = "score",
    dor_method: str | None = None,
    youden_method: str = "score",
    rule: tuple[str, ...] = (),
) -> HorizonAccuracy:
    """:func:`accuracy` of aligned calls, coded as 1, 0 or ``NO_CALL``."""
    horizon = samples.outcome.check_horizon(horizon)
    status = HorizonWeights.from_follow_up(samples.outcome.follow_up, horizon)
    policy, case_call, control_call = NO_CALL_POLICIES[no_calls]
    is_no_call, patients = calls == NO_CALL, encode_patients(samples)
    censoring_notes = build_censoring_notes(status, calls, patients)
    calls = np.where(is_no_call, np.where(status.is_case, case_call, control_call), calls)
    tp, fn = (status.is_case & (calls == call) for call in (1, 0))
    fp, tn = (status.is_control & (calls == call) for call in (1, 0))
    case, control = (
        status.compute_variance_inflation(m) for m in (status.is_case, status.is_control)
    )
    cells = {
        "sensitivity": (tp, fn, (case, case)),
        "specificity": (tn, fp, (control, control)),
        "ppv": (tp, fp, (case, control)),
        "npv": (tn, fn, (control, case)),
        "prevalence": (tp | fn, fp | tn, (case, control)),
    }
    rows = [
        _estimate_weighted_proportion(term, status, *cell, patients, method, conf_level)
        for term, cell in cells.items()
    ]
    cases, controls = (row.extra["effective_n"] for row in rows[:2])
    rates = TwoProportions(
        np.nan_to_num(rows[0].estimate * cases),
        cases,
        np.nan_to_num((1 - rows[1].estimate) * controls),
        controls,
    )
    rows += derived_measures.estimate_rate_measures(
        rates, method, lr_method, dor_method, youden_method, conf_level
    )
    notes = [*samples.notes, *build_horizon_notes(status), *censoring_notes]
    if no_call_count := int(is_no_call.sum()):
        size = estimate_effective_size(is_no_call.astype(float), patients)
        row = estimate_proportion(
            "no_call_rate", no_call_count, len(calls), method, conf_level, size
        )
        rows.append(dataclasses.replace(row, extra={"effective_n": size}))
        message = f"{text.format_count(no_call_count, 'sample')} had no call: {policy}."
        notes.append(Note("no_calls", message))
    return HorizonAccuracy(
        title=f"Accuracy for an event by {samples.outcome.format_time(horizon)}",
        details=(
            *format_horizon_details(samples.outcome, horizon, status),
            *format_patient_details(patients),
            *rule,
        ),
        estimates=add_missing_columns(rows, numbers=["effective_n"]),
        notes=deduplicate_notes(notes, build_undefined_notes(rows)),
        horizon=horizon,
        rates=rates,
        conf_level=conf_level,
    )


def _estimate_weighted_proportion(
    term: str,
    status: HorizonWeights,
    successes: Bools,
    failures: Bools,
    inflations: tuple[float, float],
    patients: Ints | None,
    method: str,
    conf_level: float,
) -> Estimate:
    """The interval is a binomial one, at the effective size that the weights imply.

    Unlike the influence-based variance, that size is defined when a cell is empty.
    """
    members = successes | failures
    rate, influence = status.estimate_ratio(successes, members)
    if math.isnan(rate):
        return Estimate(term, rate, extra={"effective_n": 0.0})
    size = float(status.weights @ members) / ((1 - rate) * inflations[0] + rate * inflations[1])
    if patients is not None:
        values = successes[members].astype(float)
        size *= estimate_effective_size(values, patients[members]) / len(values)
    low, high = compute_proportion_limits(rate * size, size, method, conf_level)
    return Estimate(
        term,
        rate,
        math.sqrt(compute_influence_variance(influence, patients)),
        float(low),
        float(high),
        conf_level,
        method=f"IPCW, {METHODS[method]}",
        extra={"effective_n": size},
    )
