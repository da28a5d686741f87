"""Comparison of two binary tests."""

import dataclasses
import math
from dataclasses import dataclass

import numpy as np

from gxstats.core.errors import InputError
from gxstats.core.notes import Note, deduplicate_notes
from gxstats.core.result import Estimate
from gxstats.core.types import NO_CALL, Bools, Ints
from gxstats.performance.accuracy.paired_counts import PairedCounts, build_log_ratio_row
from gxstats.performance.accuracy.result import Accuracy
from gxstats.performance.comparison.result import (
    Comparison,
    ComparisonOptions,
    build_overlap_notes,
    match_patients,
    match_sample_indices,
)
from gxstats.performance.estimate_rows import (
    ROW_NOTE_CODES,
    build_interval_row,
    build_undefined_notes,
)
from gxstats.performance.inputs import format_patient_details
from gxstats.performance.proportions import estimate_effective_size, estimate_proportion
from gxstats.stats.intervals import compute_normal_p_value
from gxstats.stats.two_proportions import TwoProportions, compute_z_statistic, divide

PREDICTIVE_TESTS = {
    "weighted_generalized_score": "weighted generalised score",
    "generalized_score": "generalised score",
}
_MEASURES = ("sensitivity", "specificity")


@dataclass(frozen=True)
class InferenceMethods:
    interval: str
    mcnemar: str
    predictive: str


def compare_tests(
    a: Accuracy, b: Accuracy, options: ComparisonOptions, methods: InferenceMethods
) -> Comparison:
    notes = [note for r in (a, b) for note in r.notes if note.code not in ROW_NOTE_CODES]
    rows, details, comparison_notes = (_compare_paired if options.paired else _compare_unpaired)(
        a, b, options, methods
    )
    defaults = {"test": "", "count": math.nan, "n": math.nan}
    return Comparison(
        title=f"Comparison of two binary tests, {'paired' if options.paired else 'unpaired'}",
        details=(
            *details,
            *options.format_details(),
            "ratios are {} over {}".format(*options.names),
        ),
        estimates=[
            dataclasses.replace(e, extra={key: e.extra.get(key, v) for key, v in defaults.items()})
            for e in rows
        ],
        notes=deduplicate_notes(notes, comparison_notes, build_undefined_notes(rows)),
        options=options,
    )


def _compare_unpaired(
    a: Accuracy, b: Accuracy, options: ComparisonOptions, methods: InferenceMethods
) -> tuple[list[Estimate], list[str], tuple[Note, ...]]:
    level, named_results = options.conf_level, list(zip(options.names, (a, b), strict=True))
    first, second = (r.resolved_data.compute_effective_counts(*_MEASURES) for r in (a, b))
    sensitivities = TwoProportions(first.x1, first.n1, second.x1, second.n1)
    specificities = TwoProportions(first.x2, first.n2, second.x2, second.n2)
    if not all((*sensitivities[1::2], *specificities[1::2])):
        raise InputError(
            "One of the tests made no call in a class, so there is nothing to compare."
        )
    rows = []
    for measure, rates in zip(_MEASURES, (sensitivities, specificities), strict=True):
        rows += [
            r.resolved_data.estimate_proportion(measure, r.method, level).with_extra(test=name)
            for name, r in named_results
        ]
        if methods.interval == "newcombe":
            limits, name = rates.compute_difference_hybrid_limits(level), "Newcombe; score test"
        else:
            limits, name = rates.compute_difference_score_limits(level), "score"
        row = build_interval_row(f"{measure}_difference", rates.difference, limits, level, name)
        rows.append(_add_z_test(row, rates.compute_difference_z(0), options))
        if options.margin is not None:
            z = rates.compute_difference_z(-options.margin)
            rows.append(options.build_non_inferiority_row(measure, row, z, "Farrington-Manning"))
    for term, rates in (("tpf_ratio", sensitivities), ("fpf_ratio", specificities.to_complement())):
        rows.append(
            build_interval_row(
                term, rates.ratio, rates.compute_ratio_score_limits(level), level, "Koopman score"
            )
        )
    details = [f"{name}: {line}" for name, r in named_results for line in r.details[:-1]]
    return rows, details, build_overlap_notes(a.samples, b.samples)


def _compare_paired(
    a: Accuracy, b: Accuracy, options: ComparisonOptions, methods: InferenceMethods
) -> tuple[list[Estimate], list[str], tuple[Note, ...]]:
    is_positive, first, second, patients, notes = _match_calls(a, b)
    level, rows, tables = options.conf_level, [], []
    # Exact tests need integer counts, but effective counts of clustered samples are fractional.
    mcnemar = methods.mcnemar if patients is None or "chisq" in methods.mcnemar else "chisq_cc"
    for measure, members, correct_call in zip(
        _MEASURES, (is_positive, ~is_positive), (True, False), strict=True
    ):
        class_patients = None if patients is None else patients[members]
        correct = [calls[members] == correct_call for calls in (first, second)]
        for name, result, is_correct in zip(options.names, (a, b), correct, strict=True):
            size = estimate_effective_size(1.0 * is_correct, class_patients)
            row = estimate_proportion(
                measure, int(is_correct.sum()), len(is_correct), result.method, level, size
            )
            rows.append(row.with_extra(test=name))
        pairs = PairedCounts.from_calls(correct[0], correct[1], class_patients)
        row = pairs.estimate_difference(
            f"{measure}_difference", methods.interval, mcnemar, level, options.alternative
        )
        rows.append(row)
        if options.margin is not None:
            z = pairs.compute_difference_z(-options.margin)
            rows.append(options.build_non_inferiority_row(measure, row, z, "Tango score"))
        tables.append(PairedCounts.from_calls(first[members], second[members], class_patients))
    rows += [
        t.estimate_ratio(f"{m}_ratio", level, options.alternative)
        for m, t in zip(("tpf", "fpf"), tables, strict=True)
    ]

    # Assume perfect within-patient correlation, which is conservative.
    effective_fraction = estimate_effective_size(np.zeros(len(first)), patients) / len(first)
    for term, call, is_correct_class in (("ppv", True, is_positive), ("npv", False, ~is_positive)):
        correct_pairs, incorrect_pairs = (
            PairedCounts(
                *(
                    effective_fraction * cell
                    for cell in PairedCounts.from_calls(first[m] == call, second[m] == call)
                )
            )
            for m in (is_correct_class, ~is_correct_class)
        )
        rows += _compare_predictive_values(
            term, correct_pairs, incorrect_pairs, options, methods.predictive
        )

    assert a.samples is not None
    classes = a.samples.classes
    details = [
        f"positive class: {classes.positive} (n = {is_positive.sum():,}); "
        f"negative class: {classes.negative} (n = {(~is_positive).sum():,})",
        *format_patient_details(patients),
        *(line for result in (a, b) for line in result.details if line.startswith("positive call")),
        "predictive values hold at this sample's prevalence",
    ]
    return rows, details, notes


def _match_calls(
    a: Accuracy, b: Accuracy
) -> tuple[Bools, Bools, Bools, Ints | None, tuple[Note, ...]]:
    if (
        a.samples is None
        or b.samples is None
        or a.resolved_data.calls is None
        or b.resolved_data.calls is None
    ):
        raise InputError(
            "A paired comparison needs each sample's two calls, which four counts do not give. "
            "Make both results with accuracy(truth, calls)."
        )
    indices_a, indices_b, notes = match_sample_indices(a.samples, b.samples)
    has_both_calls = (a.resolved_data.calls[indices_a] != NO_CALL) & (
        b.resolved_data.calls[indices_b] != NO_CALL
    )
    indices_a, indices_b = indices_a[has_both_calls], indices_b[has_both_calls]
    is_positive = a.samples.is_positive[indices_a]
    if len(np.unique(is_positive)) < 2:
        raise InputError("In one class no sample has a call from both tests. Count the no-calls.")
    patients = match_patients(
        a.resolved_data.patients, b.resolved_data.patients, indices_a, indices_b
    )
    return (
        is_positive,
        a.resolved_data.calls[indices_a] == 1,
        b.resolved_data.calls[indices_b] == 1,
        patients,
        notes,
    )


def _compare_predictive_values(
    term: str,
    correct_pairs: PairedCounts,
    incorrect_pairs: PairedCounts,
    options: ComparisonOptions,
    test: str,
) -> list[Estimate]:
    """Compare PPV or NPV, from paired counts of that call where it is correct and incorrect."""
    correct, incorrect = correct_pairs.margins, incorrect_pairs.margins
    rates = TwoProportions(
        correct.x1, correct.x1 + incorrect.x1, correct.x2, correct.x2 + incorrect.x2
    )
    (p1, p2), n1, n2 = rates.rates, rates.n1, rates.n2

    def compute_cross_product(first: float, second: float) -> float:
        return (
            correct_pairs.both * (1 - first) * (1 - second) + incorrect_pairs.both * first * second
        )

    pooled = divide(rates.x1 + rates.x2, n1 + n2)
    variance_term = pooled * (1 - pooled) - 2 * divide(
        compute_cross_product(pooled, pooled), n1 + n2
    )
    if test == "generalized_score":
        variance_term += (2 * pooled - p1 - p2) * (2 * pooled - 1)
    z = compute_z_statistic(rates.difference, variance_term * divide(n1 + n2, n1 * n2))
    correlation = compute_z_statistic(
        compute_cross_product(p1, p2), n1 * p1 * (1 - p1) * n2 * p2 * (1 - p2)
    )
    limits = rates.compute_difference_hybrid_limits(options.conf_level, correlation)
    name = f"Newcombe; {PREDICTIVE_TESTS[test]}"
    difference = build_interval_row(
        f"{term}_difference", rates.difference, limits, options.conf_level, name
    )

    log_variance = divide(1 - p1, rates.x1) + divide(1 - p2, rates.x2)
    log_variance -= 2 * divide(compute_cross_product(p1, p2), rates.x1 * rates.x2)
    ratio = build_log_ratio_row(
        f"{term}_ratio",
        rates.ratio,
        round(log_variance, 15),
        options.conf_level,
        options.alternative,
    )
    return [_add_z_test(difference, z, options), ratio]


def _add_z_test(row: Estimate, z: float, options: ComparisonOptions) -> Estimate:
    return dataclasses.replace(
        row, statistic=z, p_value=float(compute_normal_p_value(z, options.alternative))
    )
