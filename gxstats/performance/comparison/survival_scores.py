"""Comparison of two concordances, or of two ROC curves at a horizon, by their influences."""

import dataclasses
import math

import numpy as np

from gxstats.core import text
from gxstats.core.errors import InputError, format_truncated_list
from gxstats.core.notes import Note, deduplicate_notes
from gxstats.core.result import Estimate
from gxstats.performance.comparison.result import (
    Comparison,
    ComparisonOptions,
    build_overlap_notes,
    build_unmatched_notes,
    find_shared_indices,
    match_patients,
)
from gxstats.performance.comparison.roc_curves import (
    ZERO_VARIANCE_NOTE,
    CurveComparison,
    Difference,
)
from gxstats.performance.concordance import Concordance, build_concordance
from gxstats.performance.roc.result import Roc, build_roc
from gxstats.performance.survival_inputs import HorizonScores, SurvivalScores
from gxstats.stats.censoring import compute_influence_variance
from gxstats.stats.differences import compute_difference_limits
from gxstats.stats.intervals import compute_z_critical


def compare_concordances(a: Concordance, b: Concordance, options: ComparisonOptions) -> Comparison:
    if (a.method, a.tau) != (b.method, b.tau):
        raise InputError(
            f"The two concordances measure different quantities: method={a.method!r}, tau={a.tau} "
            f"and method={b.method!r}, tau={b.tau}. Compute both with the same arguments."
        )
    cohorts, notes = _match_cohorts(a.cohort, b.cohort, options)
    a, b = (build_concordance(c, options.conf_level, method=a.method, tau=a.tau) for c in cohorts)
    first, second = a["concordance"], b["concordance"]
    std_error = (
        round(float(np.linalg.norm(a.influence - b.influence)), 15)
        if options.paired
        else math.hypot(first.std_error, second.std_error)
    )
    rows, row_notes = _build_rows(first, second, std_error, options)
    return Comparison(
        title=f"Comparison of two concordances, {'paired' if options.paired else 'unpaired'}",
        details=_format_details(a.details[:1], b.details[:1], cohorts, options),
        estimates=rows,
        notes=deduplicate_notes(notes, a.notes, b.notes, row_notes),
        options=options,
    )


def compare_horizon_curves(a: Roc, b: Roc, options: ComparisonOptions) -> CurveComparison:
    if not (isinstance(a.marker, HorizonScores) and isinstance(b.marker, HorizonScores)):
        raise InputError("One ROC curve is for time to event and the other for two classes.")
    if a.marker.horizon != b.marker.horizon:
        raise InputError(
            f"The two ROC curves have different horizons, {a.marker.horizon:g} and "
            f"{b.marker.horizon:g}. Compute both at one horizon."
        )
    cohorts, notes = _match_cohorts(a.marker.cohort, b.marker.cohort, options)
    markers = [HorizonScores.from_cohort(cohort, a.marker.horizon) for cohort in cohorts]
    a, b = (
        build_roc(marker, curve.method, options.conf_level, curve.draws)
        for marker, curve in zip(markers, (a, b), strict=True)
    )
    variance = a.variance + b.variance
    if options.paired and not math.isnan(variance):
        rows = np.arange(len(cohorts[0].scores))
        patients = match_patients(cohorts[0].patients, cohorts[1].patients, rows, rows)
        first, second = (m.status.estimate_auc(m.cohort.scores)[1] for m in markers)
        variance = compute_influence_variance(first - second, patients)
    estimates, row_notes = _build_rows(a["auc"], b["auc"], math.sqrt(variance), options)
    return CurveComparison(
        title=f"Comparison of two ROC curves, {'paired' if options.paired else 'unpaired'}",
        details=_format_details(a.details[:2], b.details[:2], cohorts, options),
        estimates=estimates,
        notes=deduplicate_notes(notes, a.notes, b.notes, row_notes),
        options=options,
        curves=(a, b),
    )


def _match_cohorts(
    a: SurvivalScores, b: SurvivalScores, options: ComparisonOptions
) -> tuple[tuple[SurvivalScores, SurvivalScores], tuple[Note, ...]]:
    """Restrict paired cohorts to their shared samples, which must have the same follow-up."""
    units = [cohort.samples.outcome.time_unit for cohort in (a, b)]
    if all(units) and units[0] != units[1]:
        raise InputError(f"One result is in {units[0]} and the other in {units[1]}. Use one unit.")
    if not options.paired:
        return (a, b), build_overlap_notes(a.samples, b.samples)
    indices_a, indices_b = find_shared_indices(a.samples, b.samples)
    if len(indices_a) < 2:
        raise InputError(
            f"The two results share {text.format_count(len(indices_a), 'sample')}. If they are "
            "from different patients, pass paired=False."
        )
    notes = build_unmatched_notes(a.samples, b.samples, indices_a, indices_b)
    a, b = a.take_rows(indices_a), b.take_rows(indices_b)
    first, second = a.samples.outcome, b.samples.outcome
    differs = (first.event != second.event) | ~np.isclose(first.time, second.time, 1e-9, 0)
    if differs.any():
        raise InputError(
            "Paired results need the same follow-up, but it differs for "
            f"{format_truncated_list(a.samples.ids[differs])}. If the samples are from different "
            "patients, pass paired=False."
        )
    return (a, b), notes


def _build_rows(
    first: Estimate, second: Estimate, std_error: float, options: ComparisonOptions
) -> tuple[list[Estimate], tuple[Note, ...]]:
    measure, estimate = first.term, round(first.estimate - second.estimate, 14)
    limits = compute_difference_limits(first, second, std_error)
    difference = Difference(estimate, std_error, math.inf, "MOVER; z test", limits)
    row = difference.to_estimate(f"{measure}_difference", options)
    rows = [first, second, row]
    if options.margin is not None:
        # This standard error makes the test agree with the lower confidence limit.
        lower_error = (estimate - row.conf_low) / compute_z_critical(options.conf_level)
        one_sided = dataclasses.replace(difference, std_error=lower_error, method="MOVER")
        rows.append(one_sided.run_non_inferiority_test(measure, row, options, options.margin))
    names = (*options.names, "", "")
    rows = [dataclasses.replace(r, extra={"test": n}) for r, n in zip(rows, names, strict=False)]
    return rows, (ZERO_VARIANCE_NOTE,) if math.isnan(row.p_value) else ()


def _format_details(
    first: tuple[str, ...],
    second: tuple[str, ...],
    cohorts: tuple[SurvivalScores, SurvivalScores],
    options: ComparisonOptions,
) -> tuple[str, ...]:
    if not options.paired:
        first = tuple(
            f"{name}: {'; '.join(lines)}"
            for name, lines in zip(options.names, (first, second), strict=True)
        )
    directions = "; ".join(
        f"{name}: {cohort.direction} values mean an earlier event"
        for name, cohort in zip(options.names, cohorts, strict=True)
    )
    return (*first, directions, *options.format_details())
