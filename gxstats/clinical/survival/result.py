"""Survival by predicted group: curves, the log-rank test and hazard ratios, in one result."""

import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from gxstats.clinical.survival import risk
from gxstats.clinical.survival.cox import Cox, encode_strata, fit_cox
from gxstats.clinical.survival.kaplan_meier import (
    KaplanMeier,
    check_times,
    estimate_curve,
    format_curve_label,
    format_unreached_median,
)
from gxstats.clinical.survival.log_rank import run_log_rank_test
from gxstats.clinical.survival.partial_likelihood import TIES, PartialLikelihood
from gxstats.core import checks
from gxstats.core.alignment import AlignedSamples
from gxstats.core.errors import InputError
from gxstats.core.follow_up import FollowUp
from gxstats.core.formula import resolve_column
from gxstats.core.labels import EncodedLabels, normalize_label
from gxstats.core.notes import Note, deduplicate_notes
from gxstats.core.result import Estimate, Result
from gxstats.core.survival_outcome import (
    SurvivalOutcome,
    SurvivalSamples,
    align_follow_up,
    resolve_event_and_predictor,
)
from gxstats.core.types import Floats, Label, Values
from gxstats.performance.estimate_rows import add_missing_columns
from gxstats.performance.inputs import format_input_name
from gxstats.plots.survival import plot_survival_curves
from gxstats.stats import design_matrix
from gxstats.stats.likelihood import run_likelihood_ratio_test

_LABELS = {
    "log_rank": "log-rank test",
    "adjusted_likelihood_ratio": "group, beyond the covariates",
    "proportional_hazards": "proportional-hazards check",
    "follow_up": "median follow-up",
    "rmst": "restricted mean",
    "rmst_difference": "restricted mean difference",
    "rmst_ratio": "restricted mean ratio",
}


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Survival(Result):
    """Survival in each group, and the comparison between groups.

    Attributes
    ----------
    curves
        The Kaplan-Meier estimate of each group.
    expected
        Each group's events if survival were the same in all.
    cox, adjusted
        The models behind the hazard ratios; None if there is one group, or nothing to adjust for.
    """

    reference: Label
    group_name: str
    curves: Mapping[Label, KaplanMeier]
    expected: Floats
    cox: Cox | None
    adjusted: Cox | None

    def table(self) -> pd.DataFrame:
        """A row for each group: patients, events, expected events and median survival."""
        medians = [curve["median"] for curve in self.curves.values()]
        return pd.DataFrame(
            {
                "group": list(self.curves),
                "n": [row.extra["n"] for row in medians],
                "events": [row.extra["events"] for row in medians],
                "expected": self.expected,
                "median": [row.estimate for row in medians],
                "median_low": [row.conf_low for row in medians],
                "median_high": [row.conf_high for row in medians],
            }
        )

    def format_row_label(self, estimate: Estimate) -> str:
        label, group = (
            _LABELS.get(estimate.term) or format_curve_label(estimate),
            estimate.extra["group"],
        )
        if group is None:
            return label
        if estimate.term.startswith(("risk", "rmst")):
            preposition = "by" if estimate.term.startswith("risk") else "to"
            label += f" {preposition} {estimate.extra['time']:g}"
        is_contrast = estimate.term.endswith(("_ratio", "_difference"))
        suffix = f" vs {self.reference}" if is_contrast else ""
        return f"{label}, {group}{suffix}"

    def format_row_value(self, estimate: Estimate, digits: int = 4) -> str:
        return format_unreached_median(estimate) or super().format_row_value(estimate, digits)

    def plot(self, ax: Axes | None = None, *, time_label: str = "Time") -> Axes:
        """Kaplan-Meier curves with pointwise bands, censoring marks and numbers at risk."""
        tables = {str(self.reference): self.curves[self.reference].table()}
        tables |= {str(level): curve.table() for level, curve in self.curves.items()}
        caption = "" if self.group_name == "group" else self.group_name
        return plot_survival_curves(ax, tables, time_label, caption)


def survival(
    time: Values,
    event: Values = None,
    group: Values = None,
    *,
    reference: Label | None = None,
    event_value: Label | None = None,
    adjust: Values = None,
    strata: Values = None,
    times: Values = None,
    horizon: float | None = None,
    tau: float | None = None,
    conf_type: str = "log",
    ties: str = "efron",
    conf_level: float = 0.95,
    data: pd.DataFrame | None = None,
) -> Survival:
    r"""Compare survival between groups, such as a classifier's calls.

    Parameters
    ----------
    time, event, event_value, times, conf_type
        As for :func:`kaplan_meier`.
    group
        Each patient's group.
    reference
        The group that hazard ratios are relative to. Needed unless groups are 0/1 or boolean.
    adjust
        Covariates for a second, adjusted model, as for :func:`cox`. A patient with a missing
        covariate is excluded from that model only.
    strata
        Each patient's stratum. The log-rank test and the hazard ratios compare groups within
        strata; the curves, risks and restricted means pool them.
    horizon
        Adds each group's ``risk`` of an event by this time, and its ``risk_difference`` from the
        reference group.
    tau
        Adds each group's mean survival time restricted to ``tau`` (``rmst``), with
        ``rmst_difference`` and ``rmst_ratio`` against the reference group.
    ties, conf_level, data
        As for :func:`cox`.

    Returns
    -------
    Survival
        Terms ``log_rank``, ``hazard_ratio``, ``proportional_hazards``, ``median``, ``survival``
        (at ``times``) and ``follow_up`` (its median, by reverse Kaplan-Meier). With ``adjust``,
        also ``adjusted_hazard_ratio`` and ``adjusted_likelihood_ratio``.

    Notes
    -----
    The log-rank statistic is :math:`(O - E)' V^{-1} (O - E)`. This is R's ``survfit``,
    ``survdiff``, ``coxph`` and ``cox.zph`` in one call. With no events, or with one group, the
    test and the hazard ratio are undefined, and a note says why.

    Examples
    --------
    >>> time, event = [2, 4, 5, 7, 3, 6, 8, 9], [1, 1, 1, 0, 1, 0, 1, 0]
    >>> result = survival(time, event, ["high"] * 4 + ["low"] * 4, reference="low")
    >>> round(result["log_rank"].p_value, 5), round(result["hazard_ratio"].estimate, 3)
    (0.23785, 3.596)
    """
    checks.check_choice("ties", ties, TIES)
    covariate_inputs = design_matrix.collect_covariates(adjust, data)
    event, group = resolve_event_and_predictor(time, event, group)
    group = resolve_column(group, data)
    name = getattr(group, "name", None)
    name = name if isinstance(name, str) else "group"
    key = format_input_name("group", name)
    inputs = {key: group, **covariate_inputs} | ({} if strata is None else {"strata": strata})
    samples = align_follow_up(
        time, event, inputs, event_value=event_value, data=data, may_be_missing=covariate_inputs
    )
    return build_survival(
        samples,
        key,
        name,
        covariate_inputs,
        reference=reference,
        times=times,
        horizon=horizon,
        tau=tau,
        conf_type=conf_type,
        ties=ties,
        conf_level=conf_level,
    )


def build_survival(
    samples: SurvivalSamples,
    key: str,
    name: str,
    covariate_inputs: dict[str, Values],
    *,
    reference: Label | None,
    times: Values = None,
    horizon: float | None = None,
    tau: float | None = None,
    conf_type: str = "log",
    ties: str = "efron",
    conf_level: float,
) -> Survival:
    """:func:`survival` by the column ``key`` of aligned samples, within their column ``strata``."""
    follow_up, strata = samples.outcome.follow_up, encode_strata(samples)
    labels = design_matrix.encode_sorted_labels(name, samples.columns[key])
    baseline = _find_reference_code(labels, reference, name)
    groups = [follow_up[labels.codes == code] for code in range(len(labels.levels))]
    curves = {
        level: estimate_curve(patients, check_times(times), conf_type, conf_level)
        for level, patients in zip(labels.levels, groups, strict=True)
    }
    test, expected = run_log_rank_test(follow_up, labels.codes, strata.codes if strata else None)
    rows, notes = [test], [*labels.notes, *samples.notes, *(strata.notes if strata else ())]
    details = [
        "; ".join(f"{g}: {p.describe()}" for g, p in zip(labels.levels, groups, strict=True))
    ]

    unadjusted = adjusted = None
    if len(groups) == 1:
        rows.append(Estimate("hazard_ratio", math.nan))
        message = f"All patients are in one group, {labels.levels[0]}: there is nothing to compare."
        notes.append(Note("one_group", message))
    else:
        other_levels = [level for code, level in enumerate(labels.levels) if code != baseline]
        contrasts = design_matrix.build_indicators(name, labels, baseline)
        unadjusted = fit_cox(follow_up, contrasts, ties, conf_level, strata=strata)[0]
        rows += _build_group_rows("hazard_ratio", unadjusted, other_levels)
        notes += unadjusted.notes
        details.append(f"reference group: {labels.levels[baseline]}")
        if strata:
            details.append(
                f"the tests and hazard ratios are stratified ({len(strata.levels):,} strata)"
            )
        if covariate_inputs:
            adjusted, adjusted_test = _fit_adjusted_model(
                samples, covariate_inputs, contrasts, ties, conf_level
            )
            rows += [
                *_build_group_rows("adjusted_hazard_ratio", adjusted, other_levels),
                adjusted_test,
            ]
            notes += [Note(n.code, f"Adjusted model: {n}") for n in adjusted.notes]
            details.append(f"{adjusted.title}: {adjusted.details[0]}")
        rows.append(
            dataclasses.replace(unadjusted["proportional_hazards"], extra={"df": len(other_levels)})
        )

    time_rows, time_notes = _estimate_at_times(
        samples.outcome,
        dict(zip(labels.levels, groups, strict=True)),
        labels.levels[baseline],
        horizon,
        tau,
        conf_level,
    )
    rows += time_rows
    notes += time_notes
    curve_rows = [r.with_extra(group=g) for g, curve in curves.items() for r in curve.estimates]
    rows += [*sorted(curve_rows, key=lambda row: row.term), estimate_median_follow_up(follow_up)]
    notes += [Note(n.code, f"{g}: {n}") for g, curve in curves.items() for n in curve.notes]
    return Survival(
        title="Survival by group",
        details=tuple(details),
        estimates=add_missing_columns(
            rows, labels=["group"], numbers=["n", "events", "time", "df"]
        ),
        notes=deduplicate_notes(notes),
        reference=labels.levels[baseline],
        group_name=name,
        curves=curves,
        expected=expected,
        cox=unadjusted,
        adjusted=adjusted,
    )


def _find_reference_code(labels: EncodedLabels, reference: Label | None, name: str) -> int:
    if len(labels.levels) == 1:
        return 0
    if reference is None:
        if {normalize_label(level) for level in labels.levels} != {"0", "1"}:
            raise InputError(
                f"Say which group the others are compared with, with reference=: {name} has "
                f"{labels.format_counts()}."
            )
        reference = 0
    return design_matrix.find_level(labels, reference, name)


def _estimate_at_times(
    outcome: SurvivalOutcome,
    groups: Mapping[Label, FollowUp],
    reference: Label,
    horizon: float | None,
    tau: float | None,
    conf_level: float,
) -> tuple[list[Estimate], list[Note]]:
    """Each group's risk by ``horizon`` and restricted mean to ``tau``, and their contrasts."""
    rows, notes = [], []
    for name, time, estimate, contrast in (
        ("horizon", horizon, risk.estimate_risk, risk.estimate_risk_contrasts),
        ("tau", tau, risk.estimate_restricted_mean, risk.estimate_restricted_mean_contrasts),
    ):
        if time is None:
            continue
        time = outcome.check_time_limit(name, time)
        by_group = {g: estimate(patients, time, conf_level) for g, patients in groups.items()}
        for group, row in by_group.items():
            patients = groups[group]
            event_count = int(np.count_nonzero(patients.event & (patients.time <= time)))
            rows.append(row.with_extra(group=group, time=time, n=len(patients), events=event_count))
            if math.isnan(row.estimate):
                message = (
                    f"{group}: follow-up ends at {outcome.format_time(patients.time.max())}, so "
                    f"the estimate at {outcome.format_time(time)} is undefined."
                )
                notes.append(Note("beyond_follow_up", message))
        rows += [
            contrast_row.with_extra(group=group, time=time)
            for group, row in by_group.items()
            if group != reference
            for contrast_row in contrast(row, by_group[reference])
        ]
    return rows, notes


def _build_group_rows(term: str, model: Cox, groups: list[Label]) -> list[Estimate]:
    """The model's last coefficients, which are the groups'."""
    sizes = {"n": model.n, "events": model.n_events}
    return [
        dataclasses.replace(
            row, term=term, method=row.method and f"Cox, {row.method}", extra={"group": g, **sizes}
        )
        for g, row in zip(groups, model.hazard_ratios[-len(groups) :], strict=True)
    ]


def _fit_adjusted_model(
    samples: SurvivalSamples,
    covariate_inputs: Mapping[str, Values],
    contrasts: design_matrix.DesignMatrix,
    ties: str,
    conf_level: float,
) -> tuple[Cox, Estimate]:
    """The adjusted model, and the test of what the group adds to the covariates."""
    is_complete = np.all([samples.columns[key].notna() for key in covariate_inputs], axis=0)
    complete = AlignedSamples(samples.ids, samples.has_ids, samples.columns, ())
    complete = complete.exclude_incomplete(covariate_inputs)
    if complete.ids.empty:
        reasons = " ".join(note.message for note in complete.notes)
        raise InputError(f"No patient has all the covariates to adjust for. {reasons}")
    follow_up, strata = samples.outcome.follow_up[is_complete], encode_strata(complete)
    base = design_matrix.build_design_matrix(complete, covariate_inputs)
    # The group is last, so that it is the aliased column if the covariates determine it.
    columns = base + dataclasses.replace(contrasts, values=contrasts.values[is_complete], notes=())
    model, fit = fit_cox(follow_up, columns, ties, conf_level, complete.notes, strata)
    reduced = PartialLikelihood(
        follow_up, base.values, ties, strata.codes if strata else None
    ).fit()
    test = run_likelihood_ratio_test(
        "adjusted_likelihood_ratio", fit, reduced, n=model.n, events=model.n_events
    )
    return dataclasses.replace(model, title=f"Adjusted for {', '.join(base.names)}"), test


def estimate_median_follow_up(follow_up: FollowUp) -> Estimate:
    censoring = dataclasses.replace(follow_up, event=~follow_up.event)
    median = estimate_curve(censoring, np.empty(0), "log", 0.95).median
    return Estimate("follow_up", median, method="reverse Kaplan-Meier", extra={"n": len(follow_up)})
