"""Treatment-by-call interaction: whether a test predicts benefit from a treatment."""

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from gxstats.clinical.survival.cox import NO_EVENTS_NOTE
from gxstats.clinical.survival.kaplan_meier import (
    KaplanMeier,
    estimate_curve,
    format_unreached_median,
)
from gxstats.clinical.survival.partial_likelihood import PartialLikelihood
from gxstats.core import checks, text
from gxstats.core.alignment import AlignedSamples, align_samples
from gxstats.core.errors import InputError
from gxstats.core.follow_up import check_missing_times, read_follow_up
from gxstats.core.formula import resolve_column
from gxstats.core.labels import BinaryCoding, encode_labels, encode_outcome, normalize_label
from gxstats.core.notes import Note
from gxstats.core.result import Estimate, Result
from gxstats.core.types import Bools, Floats, Label, Values
from gxstats.performance.estimate_rows import add_missing_columns, plot_ratios
from gxstats.performance.proportions import estimate_proportion
from gxstats.plots.survival import plot_survival_curves
from gxstats.stats.design_matrix import (
    build_design_matrix,
    build_fit_notes,
    build_single_column,
    collect_covariates,
)
from gxstats.stats.likelihood import LikelihoodFit, run_likelihood_ratio_test
from gxstats.stats.logistic import fit_logistic

#: The four groups, by (call, arm).
_GroupMasks = Mapping[tuple[Label, Label], Bools]


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class TreatmentInteraction(Result):
    """The treatment's effect in each call, and their ratio.

    ``curves`` has the Kaplan-Meier estimate of each (call, arm); it is empty for a response.
    """

    effect: str
    contrast: str
    curves: Mapping[tuple[Label, Label], KaplanMeier]

    def format_row_label(self, estimate: Estimate) -> str:
        if estimate.term == "interaction":
            return f"ratio of {text.format_term(self.effect)}s"
        name = "median survival" if estimate.term == "median" else text.format_term(estimate.term)
        parts = (name, estimate.extra["call"], estimate.extra["arm"])
        return ", ".join(str(part) for part in parts if part is not None)

    def format_row_value(self, estimate: Estimate, digits: int = 4) -> str:
        return format_unreached_median(estimate) or super().format_row_value(estimate, digits)

    def plot(self, ax: Axes | None = None) -> Axes:
        """The treatment's effect in each call, as a forest plot."""
        rows = [row for row in self.estimates if row.term == self.effect]
        labels = [f"{row.extra['call']} (n = {row.extra['n']:,})" for row in rows]
        name = text.format_term(self.effect).capitalize()
        return plot_ratios(ax, labels, rows, f"{name}, {self.contrast}")

    def plot_curves(self, ax: Axes | None = None, *, time_label: str = "Time") -> Axes:
        """Kaplan-Meier curves of the four groups, with numbers at risk."""
        if not self.curves:
            raise InputError("Survival curves need time= and event=, not a response.")
        tables = {f"{call}, {arm}": curve.table() for (call, arm), curve in self.curves.items()}
        return plot_survival_curves(ax, tables, time_label)


@dataclass(frozen=True)
class _Endpoint:
    """The model and summaries specific to a time-to-event or a binary endpoint."""

    effect: str
    fit: Callable[[Floats], LikelihoodFit]
    n_events: int
    description: str
    rows: list[Estimate]
    curves: Mapping[tuple[Label, Label], KaplanMeier]
    notes: tuple[Note, ...]


def treatment_interaction(
    treatment: Values,
    call: Values,
    *,
    treated: Label | None = None,
    positive: Label | None = None,
    negative: Label | None = None,
    time: Values = None,
    event: Values = None,
    event_value: Label | None = None,
    response: Values = None,
    responder: Label | None = None,
    adjust: Values = None,
    conf_level: float = 0.95,
    data: pd.DataFrame | None = None,
) -> TreatmentInteraction:
    r"""Test whether a call predicts benefit from a treatment, and not merely prognosis.

    Parameters
    ----------
    treatment, treated
        Each patient's arm, of two, and the label of the treated arm (unless 0/1 or boolean).
    call, positive, negative
        Each patient's call, and its classes.
    time, event, event_value
        A time-to-event endpoint, as for :func:`kaplan_meier`.
    response, responder
        Or a binary endpoint, and the label of a response (unless 0/1 or boolean).
    adjust, conf_level, data
        As for :func:`survival`.

    Returns
    -------
    TreatmentInteraction
        Terms ``interaction`` (the effect in positives over that in negatives),
        ``interaction_test`` (likelihood ratio), ``hazard_ratio`` or ``odds_ratio`` in each call,
        and ``median`` or ``response_rate`` in each of the four groups.

    Notes
    -----
    One Cox or logistic model, ``~ call * treatment`` in R, gives all the ratios. A significant
    effect in one call and not in the other is no evidence of interaction. The ratios are causal
    only if treatment was randomised.

    Examples
    --------
    >>> arm, call = [1, 1, 1, 0, 0, 0] * 2, [1] * 6 + [0] * 6
    >>> response = [1, 1, 0, 1, 0, 0, 1, 0, 0, 1, 0, 0]
    >>> round(treatment_interaction(arm, call, response=response)["interaction"].estimate, 6)
    4.0
    """
    conf_level = checks.check_fraction("conf_level", conf_level)
    endpoint_arguments = {"time": time, "event": event, "response": response}
    endpoint_inputs = {
        name: resolve_column(v, data) for name, v in endpoint_arguments.items() if v is not None
    }
    if set(endpoint_inputs) not in ({"time", "event"}, {"response"}):
        raise InputError("Give one endpoint: time= with event=, or response=.")
    covariate_inputs = collect_covariates(adjust, data)
    inputs = {"call": resolve_column(call, data), "treatment": resolve_column(treatment, data)}
    for name, values in inputs.items():
        if values is None:
            raise InputError(f"{name} is missing: give a value for each patient.")
    samples = align_samples(inputs | endpoint_inputs | covariate_inputs)
    return fit_treatment_interaction(
        samples,
        covariate_inputs,
        treated=treated,
        positive=positive,
        negative=negative,
        event_value=event_value,
        responder=responder,
        conf_level=conf_level,
    )


def fit_treatment_interaction(
    samples: AlignedSamples,
    covariate_inputs: dict[str, Values],
    *,
    treated: Label | None,
    positive: Label | None,
    negative: Label | None = None,
    event_value: Label | None,
    responder: Label | None,
    conf_level: float,
) -> TreatmentInteraction:
    """:func:`treatment_interaction` of aligned samples, with columns named as its arguments."""
    samples, call_outcome = _select_complete_calls(samples, positive, negative)
    arms = _encode_binary_column(samples, "treatment", "treated", treated)
    groups = _build_group_masks(call_outcome, arms)
    endpoint_model = (
        _build_response_endpoint(samples, groups, responder, conf_level)
        if "response" in samples.columns
        else _build_survival_endpoint(samples, groups, event_value, conf_level)
    )

    calls, is_treated = call_outcome.classes, arms.is_positive
    main = build_design_matrix(samples, covariate_inputs) + build_single_column(
        "the call", call_outcome.is_positive
    )
    in_positives = build_single_column(
        f"treatment in {calls.positive}", is_treated & call_outcome.is_positive
    )
    by_call = main + in_positives
    by_call += build_single_column(
        f"treatment in {calls.negative}", is_treated & ~call_outcome.is_positive
    )
    additive = main + build_single_column("treatment", is_treated)
    interaction_fit, by_call_fit = (
        endpoint_model.fit((additive + in_positives).values),
        endpoint_model.fit(by_call.values),
    )
    last = len(by_call_fit.parameters) - 1
    rows = [
        interaction_fit.estimate_ratio(last, "interaction", conf_level).with_extra(
            n=len(is_treated)
        ),
        run_likelihood_ratio_test(
            "interaction_test",
            interaction_fit,
            endpoint_model.fit(additive.values),
            n=len(is_treated),
        ),
        by_call_fit.estimate_ratio(last - 1, endpoint_model.effect, conf_level).with_extra(
            call=calls.positive, n=int(call_outcome.is_positive.sum())
        ),
        by_call_fit.estimate_ratio(last, endpoint_model.effect, conf_level).with_extra(
            call=calls.negative, n=int((~call_outcome.is_positive).sum())
        ),
    ]
    input_notes = call_outcome.notes + arms.notes + endpoint_model.notes + samples.notes
    notes = build_fit_notes(
        by_call_fit, by_call, text.format_term(endpoint_model.effect), endpoint_model.n_events
    )
    contrast = f"{arms.classes.positive} vs {arms.classes.negative}"
    adjusted = f"; adjusted for {', '.join(main.names[:-1])}" if covariate_inputs else ""
    return TreatmentInteraction(
        title="Interaction of treatment and call",
        details=(
            endpoint_model.description + adjusted,
            f"treatment effect: {contrast}; ratio: {calls.positive} over {calls.negative} calls",
        ),
        estimates=add_missing_columns(
            rows + endpoint_model.rows,
            labels=["call", "arm"],
            numbers=["count", "n", "events", "df"],
        ),
        notes=input_notes + (notes if endpoint_model.n_events else (NO_EVENTS_NOTE,)),
        effect=endpoint_model.effect,
        contrast=contrast,
        curves=endpoint_model.curves,
    )


def _select_complete_calls(
    samples: AlignedSamples, positive: Label | None, negative: Label | None
) -> tuple[AlignedSamples, BinaryCoding]:
    """Return the complete cases that have a positive or negative call, and their coded calls."""
    if "time" in samples.columns:
        check_missing_times(samples)
    samples = samples.exclude_incomplete(samples.columns)
    calls = encode_outcome(samples.columns["call"], positive, negative, name="the call")
    has_other_call = calls.is_missing | calls.is_other_class
    samples = samples.exclude_rows(has_other_call, "with another call")
    return samples, dataclasses.replace(calls, is_positive=calls.is_positive[~has_other_call])


def _encode_binary_column(
    samples: AlignedSamples, name: str, option: str, label: Label | None
) -> BinaryCoding:
    column = samples.columns[name]
    labels = encode_labels(name, column)
    if len(labels.levels) != 2 or (labels.codes < 0).any():
        raise InputError(
            f"{name} must have two values and no blanks: it has {labels.format_counts()}."
        )
    if label is None and {normalize_label(level) for level in labels.levels} != {"0", "1"}:
        raise InputError(
            f"Name one value of {name} with {option}=: it has {labels.format_counts()}."
        )
    if label is not None and labels.find_code(label) is None:
        raise InputError(
            f"{option}={label!r} is not in {name}, which has {labels.format_counts()}."
        )
    return encode_outcome(column, label, name=name)


def _build_group_masks(call_outcome: BinaryCoding, arms: BinaryCoding) -> _GroupMasks:
    groups = {
        (call, arm): (call_outcome.is_positive == is_positive) & (arms.is_positive == is_treated)
        for is_positive, call in (
            (True, call_outcome.classes.positive),
            (False, call_outcome.classes.negative),
        )
        for is_treated, arm in ((True, arms.classes.positive), (False, arms.classes.negative))
    }
    for (call, arm), members in groups.items():
        if not members.any():
            raise InputError(
                f"No patient called {call!r} is in the arm {arm!r}. An interaction needs both "
                "arms in both calls."
            )
    return groups


def _build_survival_endpoint(
    samples: AlignedSamples, groups: _GroupMasks, event_value: Label | None, conf_level: float
) -> _Endpoint:
    follow_up = read_follow_up(samples, event_value)
    curves = {
        group: estimate_curve(follow_up[members], np.empty(0), "log", conf_level)
        for group, members in groups.items()
    }
    medians = {group: curve["median"] for group, curve in curves.items()}
    rows = [
        dataclasses.replace(
            row,
            extra={"call": call, "arm": arm, "n": row.extra["n"], "events": row.extra["events"]},
        )
        for (call, arm), row in medians.items()
    ]
    return _Endpoint(
        "hazard_ratio",
        lambda columns: PartialLikelihood(follow_up, columns, "efron").fit(),
        follow_up.n_events,
        f"Cox model: {follow_up.describe()}",
        rows,
        curves,
        follow_up.notes,
    )


def _build_response_endpoint(
    samples: AlignedSamples, groups: _GroupMasks, responder: Label | None, conf_level: float
) -> _Endpoint:
    outcome = _encode_binary_column(samples, "response", "responder", responder)
    y = outcome.is_positive
    rows = [
        estimate_proportion(
            "response_rate", int(y[members].sum()), int(members.sum()), conf_level=conf_level
        ).with_extra(call=call, arm=arm)
        for (call, arm), members in groups.items()
    ]
    return _Endpoint(
        "odds_ratio",
        lambda columns: fit_logistic(y, columns),
        int(min(y.sum(), (~y).sum())),
        f"logistic model: {len(y):,} patients, {y.sum():,} responses ({outcome.classes.positive})",
        rows,
        {},
        outcome.notes,
    )
