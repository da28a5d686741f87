"""Accuracy and agreement of calls with several classes."""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from gxstats.core import checks, text
from gxstats.core.errors import InputError, format_truncated_list
from gxstats.core.formula import resolve_column, resolve_truth_and_score
from gxstats.core.labels import is_same_label
from gxstats.core.notes import Note, deduplicate_notes
from gxstats.core.result import Estimate
from gxstats.core.types import NO_CALL, Bools, Floats, Ints, Label, Values
from gxstats.performance.calls import mask_no_calls
from gxstats.performance.confusion_counts import NO_CALL_POLICIES, ConfusionData
from gxstats.performance.estimate_rows import add_missing_columns
from gxstats.performance.inputs import encode_patients, format_patient_details
from gxstats.performance.multiclass.inputs import (
    MulticlassSamples,
    align_with_classes,
    check_class_labels,
    encode_as_classes,
    get_ordered_categories,
    reject_binary_options,
)
from gxstats.performance.multiclass.rows import (
    MulticlassResult,
    build_beta_row,
    build_undefined_row_notes,
)
from gxstats.performance.proportions import (
    build_zero_width_notes,
    estimate_effective_size,
    estimate_proportion,
)
from gxstats.plots.confusion import plot_confusion_table
from gxstats.stats import contingency

_CLASS_TERMS = {term: term for term in ("sensitivity", "specificity", "ppv", "npv")}
_CLASS_AGREEMENT_TERMS = {"ppa": "sensitivity", "npa": "specificity"}


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class MulticlassAccuracy(MulticlassResult):
    """The measures of a K x K table, against a reference standard or a comparator.

    ``counts`` has a row for each class, a column for each call, and a last column of no-calls.
    """

    counts: Ints
    is_agreement: bool

    def table(self) -> pd.DataFrame:
        """The calls, in rows, against the classes. Any no-calls are the last row."""
        names = ("new test", "comparator") if self.is_agreement else ("call", "class")
        table = pd.DataFrame(
            self.counts.T,
            index=pd.Index([*self.classes, "no call"], name=names[0]),
            columns=pd.Index(self.classes, name=names[1]),
        )
        return table if self.counts[:, -1].any() else table.iloc[:-1]

    def plot(self, ax: Axes | None = None) -> Axes:
        """The table as a heat map, shaded by each cell's share of its class."""
        return plot_confusion_table(self.table(), ax)


def align_class_calls(
    truth: Values,
    calls: Values,
    *,
    data: pd.DataFrame | None,
    levels: Sequence[Label] | None,
    no_call: Label | None,
    patient: Values,
) -> tuple[MulticlassSamples, Ints]:
    """Return the aligned samples, and each call as an index of their classes or ``NO_CALL``."""
    truth, calls, _ = resolve_truth_and_score(truth, calls, data)
    orders = [order for values in (truth, calls) if (order := get_ordered_categories(values))]
    inputs = {"calls": calls, "patient": resolve_column(patient, data)}
    class_order = orders[0] if levels is None and orders else levels
    samples = align_with_classes(truth, inputs, class_order, may_be_missing=["calls"])
    if levels is None and len(orders) == 2:
        _reject_conflicting_order(samples.classes, orders[1])
    if no_call is not None and any(is_same_label(no_call, label) for label in samples.classes):
        raise InputError(
            f"no_call={no_call!r} is also a label of the outcome. Leave the outcome empty where "
            "the class is unknown."
        )
    column = mask_no_calls("calls", samples.columns["calls"], no_call)
    if pd.api.types.infer_dtype(column) == "boolean":
        raise InputError(
            f"The calls are booleans, but the outcome has {len(samples.classes):,} labels "
            f"({format_truncated_list(samples.classes)}). Choose two classes with positive= and "
            "negative=, or give each call as a class label."
        )
    codes, notes = encode_as_classes(
        "the calls",
        column,
        samples.classes,
        "Correct it, name it with no_call=, or list all the classes in levels=. For a binary "
        "test, choose two classes with positive= and negative=.",
    )
    if levels is None:
        check_class_labels(samples, np.unique(codes).tolist())
    return samples.add_notes(notes), np.where(codes < 0, NO_CALL, codes)


def build_multiclass_accuracy(
    samples: MulticlassSamples,
    calls: Ints,
    conf_level: float,
    *,
    no_calls: str = "errors",
    method: str = "wilson",
    weights: str | None = None,
    is_agreement: bool = False,
) -> MulticlassAccuracy:
    """:func:`accuracy` or :func:`agreement` of aligned calls: class indices or ``NO_CALL``."""
    reject_binary_options(no_calls=no_calls not in ("errors", "excluded"))
    if weights is not None:
        checks.check_choice("weights", weights, contingency.KAPPA_WEIGHT_POWERS)
        if not samples.is_ordered:
            raise InputError(
                f"weights={weights!r} needs the order of the classes "
                f"({format_truncated_list(samples.classes)}). List them from lowest to highest "
                "in levels=, or pass an ordered categorical."
            )
    class_count, patients = len(samples.classes), encode_patients(samples)
    is_no_call = calls == NO_CALL
    cells = samples.codes * (class_count + 1) + np.where(is_no_call, class_count, calls)
    shape = (class_count, class_count + 1)
    counts = np.bincount(cells, minlength=math.prod(shape)).reshape(shape)
    included = ~is_no_call | (no_calls == "errors")
    included_patients = None if patients is None else patients[included]

    statistics = {
        "balanced_error": (contingency.compute_balanced_error, (0, 1)),
        "mcc": (contingency.compute_mcc, (-1, 1)),
    }
    statistics = {} if is_agreement else statistics
    statistics["kappa"] = (contingency.compute_kappa, (-1, 1))
    if weights is not None:
        compute_weighted = functools.partial(contingency.compute_kappa, weights=weights)
        statistics["weighted_kappa"] = (compute_weighted, (-1, 1))
    term = "overall_agreement" if is_agreement else "accuracy"
    is_correct = (calls == samples.codes)[included]
    rows = [_estimate_rate(term, is_correct, included_patients, method, conf_level)]
    rows += [
        _estimate_statistic(term, *spec, cells[included], shape, included_patients, conf_level)
        for term, spec in statistics.items()
    ]
    if is_no_call.any():
        rows.append(_estimate_rate("no_call_rate", is_no_call, patients, method, conf_level))
    class_terms = _CLASS_AGREEMENT_TERMS if is_agreement else _CLASS_TERMS
    rows += _estimate_class_rows(samples, calls, class_terms, no_calls, method, conf_level)
    rows = add_missing_columns(rows, labels=["class"], numbers=["count", "n", "effective_n"])

    details = [
        ("the comparator's " if is_agreement else "") + samples.describe(),
        *format_patient_details(patients),
    ]
    if weights is not None:
        details.append(f"{weights} weights, in the order {' < '.join(map(str, samples.classes))}")
    if not is_agreement:
        details.append("PPV, NPV, accuracy, MCC and kappa hold at this sample's class proportions")
    notes, reasons = [], []
    if uncalled := [c for c, n in zip(samples.classes, counts.sum(axis=0), strict=False) if not n]:
        reasons.append(f"no sample is called {format_truncated_list(uncalled)}")
        message = f"{reasons[0].replace('no', 'No', 1)}. Check that each label is a class."
        notes.append(Note("class_never_called", message))
    if is_no_call.any():
        count = text.format_count(int(is_no_call.sum()), "sample")
        scope = "in every class's rows" if no_calls == "errors" else "from all other rows"
        message = f"{count} had no call: {NO_CALL_POLICIES[no_calls][0]} {scope}."
        notes.append(Note("no_calls", message))
    return MulticlassAccuracy(
        title=f"{'Agreement' if is_agreement else 'Accuracy'} with {class_count:,} classes",
        details=tuple(details),
        estimates=rows,
        notes=deduplicate_notes(
            samples.notes,
            notes,
            build_undefined_row_notes(rows, samples, reasons),
            build_zero_width_notes(rows),
        ),
        classes=samples.classes,
        counts=counts,
        is_agreement=is_agreement,
    )


def _reject_conflicting_order(classes: Sequence[Label], order: Sequence[Label]) -> None:
    indices = [i for label in order for i, c in enumerate(classes) if is_same_label(label, c)]
    if indices != sorted(indices):
        raise InputError(
            f"The two inputs order their categories differently: {format_truncated_list(classes)} "
            f"and {format_truncated_list(order)}. Give the order in levels=."
        )


def _estimate_rate(
    term: str, is_success: Bools, patients: Ints | None, method: str, conf_level: float
) -> Estimate:
    size = estimate_effective_size(is_success.astype(float), patients)
    row = estimate_proportion(
        term, int(is_success.sum()), len(is_success), method, conf_level, size
    )
    return row.with_extra(effective_n=size)


def _estimate_statistic(
    term: str,
    compute_statistic: Callable[[Floats], tuple[float, Floats]],
    bounds: tuple[float, float],
    cells: Ints,
    shape: tuple[int, int],
    patients: Ints | None,
    conf_level: float,
) -> Estimate:
    """``cells`` holds each sample's flat index in a table of ``shape``."""
    table = np.bincount(cells, minlength=math.prod(shape)).reshape(shape).astype(float)
    with np.errstate(divide="ignore", invalid="ignore"):
        estimate, gradient = compute_statistic(table)
    if math.isnan(estimate):
        return Estimate(term, math.nan, conf_level=conf_level)
    fraction = estimate_effective_size(gradient.ravel()[cells], patients) / len(cells)
    variance = float((table * gradient**2).sum()) / fraction

    def compute_with_added_sample(call_cell: np.intp) -> float:
        padded = table * fraction
        padded[divmod(call_cell, len(table))] += 1
        return compute_statistic(padded)[0]

    call_gradient = gradient[:, :-1]
    low, high = map(compute_with_added_sample, (call_gradient.argmin(), call_gradient.argmax()))
    return build_beta_row(term, estimate, variance, (low, high), bounds, conf_level)


def _estimate_class_rows(
    samples: MulticlassSamples,
    calls: Ints,
    terms: dict[str, str],
    no_calls: str,
    method: str,
    conf_level: float,
) -> list[Estimate]:
    """Each class as a binary test against the rest. ``terms`` maps row terms to proportions."""
    tests = [
        ConfusionData.from_calls(
            samples.to_one_vs_rest(code), np.where(calls == NO_CALL, NO_CALL, calls == code), "test"
        ).resolve_no_calls(no_calls)
        for code in range(len(samples.classes))
    ]
    return [
        dataclasses.replace(
            test.estimate_proportion(proportion, method, conf_level), term=term
        ).with_extra(**{"class": label})
        for term, proportion in terms.items()
        for label, test in zip(samples.classes, tests, strict=True)
    ]
