"""Confusion counts of calls against an outcome, with no-calls as a third result."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gxstats.core import checks, text
from gxstats.core.alignment import LabelledSamples, align_with_outcome
from gxstats.core.columns import parse_scores
from gxstats.core.errors import InputError
from gxstats.core.formula import resolve_column, resolve_truth_and_score
from gxstats.core.labels import encode_labels
from gxstats.core.notes import Note
from gxstats.core.result import Estimate
from gxstats.core.types import NO_CALL, Bools, Ints, Label, Values
from gxstats.performance.calls import decode_calls, mask_no_calls, threshold_scores
from gxstats.performance.inputs import (
    DIRECTION_SIGNS,
    encode_patients,
    format_input_name,
    format_patient_details,
)
from gxstats.performance.proportions import estimate_effective_size, estimate_proportion
from gxstats.stats.two_proportions import TwoProportions, divide

#: For each policy: its description, and the call imputed for a case and for a control.
NO_CALL_POLICIES = {
    "errors": ("counted as errors", 0, 1),
    "positive": ("counted as positive", 1, 1),
    "negative": ("counted as negative", 0, 0),
    "excluded": ("excluded", NO_CALL, NO_CALL),
}

_ALL_CELLS = ("tp", "fn", "fp", "tn")
#: For each proportion: the cells of its numerator and of its denominator.
PROPORTION_CELLS = {
    "sensitivity": (("tp",), ("tp", "fn")),
    "specificity": (("tn",), ("tn", "fp")),
    "ppv": (("tp",), ("tp", "fp")),
    "npv": (("tn",), ("tn", "fn")),
    "accuracy": (("tp", "tn"), _ALL_CELLS),
    "error": (("fn", "fp"), _ALL_CELLS),
    "prevalence": (("tp", "fn"), _ALL_CELLS),
    "no_call_rate": (
        ("no_call_positive", "no_call_negative"),
        (*_ALL_CELLS, "no_call_positive", "no_call_negative"),
    ),
}


@dataclass(frozen=True)
class Counts:
    """A table of calls by class. The last two are no-calls in the positive and negative class."""

    tp: int
    fn: int
    fp: int
    tn: int
    no_call_positive: int = 0
    no_call_negative: int = 0

    @property
    def no_calls(self) -> int:
        return self.no_call_positive + self.no_call_negative

    def sum_cells(self, cells: tuple[str, ...]) -> int:
        return sum(getattr(self, cell) for cell in cells)

    def table(self, calls: tuple[str, str], classes: tuple[object, object]) -> pd.DataFrame:
        rows = {calls[0]: (self.tp, self.fp), calls[1]: (self.fn, self.tn)}
        if self.no_calls:
            rows["no call"] = (self.no_call_positive, self.no_call_negative)
        return pd.DataFrame(list(rows.values()), index=list(rows), columns=list(classes))


@dataclass(frozen=True, eq=False)
class ConfusionData:
    """Confusion counts and, unless only counts were given, the per-sample calls."""

    counts: Counts
    name: str = "test"
    samples: LabelledSamples | None = None
    calls: Ints | None = None
    patients: Ints | None = None
    notes: tuple[Note, ...] = ()

    @classmethod
    def from_calls(
        cls, samples: LabelledSamples, calls: Ints, name: str, notes: tuple[Note, ...] = ()
    ) -> ConfusionData:
        cells = _build_cell_masks(samples.is_positive, calls)
        counts = Counts(
            **{cell: int(np.count_nonzero(in_cells)) for cell, in_cells in cells.items()}
        )
        return cls(counts, name, samples, calls, encode_patients(samples), (*samples.notes, *notes))

    def format_details(self) -> tuple[str, ...]:
        if self.samples is None:
            c = self.counts
            cases, controls = c.tp + c.fn + c.no_call_positive, c.fp + c.tn + c.no_call_negative
            return (f"positive class: n = {cases:,}; negative class: n = {controls:,}",)
        return (self.samples.describe(), *format_patient_details(self.patients))

    def resolve_no_calls(self, policy: str) -> ConfusionData:
        """Return a copy with the no-calls imputed or excluded according to ``policy``."""
        c, (_, in_case, in_control) = self.counts, NO_CALL_POLICIES[policy]
        counts = Counts(
            tp=c.tp + c.no_call_positive * (in_case == 1),
            fn=c.fn + c.no_call_positive * (in_case == 0),
            fp=c.fp + c.no_call_negative * (in_control == 1),
            tn=c.tn + c.no_call_negative * (in_control == 0),
        )
        calls = self.calls
        if c.no_calls and self.samples is not None and calls is not None:
            imputed_calls = np.where(self.samples.is_positive, in_case, in_control)
            calls = np.where(calls == NO_CALL, imputed_calls, calls)
        return ConfusionData(counts, self.name, self.samples, calls, self.patients, self.notes)

    def build_no_call_notes(self, policy: str) -> tuple[Note, ...]:
        c = self.counts
        if not c.no_calls:
            return ()
        message = (
            f"{text.format_count(c.no_calls, 'sample')} had no call ({c.no_call_positive:,} of the "
            f"positive class, {c.no_call_negative:,} of the negative): "
            f"{NO_CALL_POLICIES[policy][0]}."
        )
        if policy == "excluded":
            message += " The figures describe only the samples that were called."
        return (Note("no_calls", message),)

    def compute_effective_n(self, term: str) -> float:
        numerator_cells, denominator_cells = PROPORTION_CELLS[term]
        if self.samples is None or self.calls is None or self.patients is None:
            return self.counts.sum_cells(denominator_cells)
        cells = _build_cell_masks(self.samples.is_positive, self.calls)
        in_numerator, in_cells = (
            np.any([cells[c] for c in names], axis=0)
            for names in (numerator_cells, denominator_cells)
        )
        return estimate_effective_size(
            in_numerator[in_cells].astype(float), self.patients[in_cells]
        )

    def estimate_proportion(self, term: str, method: str, conf_level: float) -> Estimate:
        x, n = (self.counts.sum_cells(cells) for cells in PROPORTION_CELLS[term])
        size = self.compute_effective_n(term)
        return estimate_proportion(term, x, n, method, conf_level, size).with_extra(
            effective_n=size
        )

    def compute_effective_counts(self, first: str, second: str) -> TwoProportions:
        """Return the counts of two proportions, scaled to their effective sample sizes."""
        effective_counts = []
        for term in (first, second):
            x, n = (self.counts.sum_cells(cells) for cells in PROPORTION_CELLS[term])
            size = self.compute_effective_n(term)
            effective_counts += [x if size == n else divide(x, n) * size, size]
        return TwoProportions(*effective_counts)

    def compute_positive_rates(self) -> TwoProportions:
        """The true and the false positive fraction."""
        tp, cases, tn, controls = self.compute_effective_counts("sensitivity", "specificity")
        return TwoProportions(tp, cases, controls - tn, controls)


def build_from_counts(
    named_counts: dict[str, int | None], no_calls: tuple[int, int] = (0, 0)
) -> ConfusionData:
    """Validate four counts, keyed by argument name, in the order tp, fn, fp, tn."""
    if missing := [name for name, count in named_counts.items() if count is None]:
        raise InputError(
            f"Give two columns of results, or all four counts by name ({', '.join(named_counts)}). "
            f"Missing: {', '.join(missing)}."
        )
    cells = [checks.check_integer(name, count or 0) for name, count in named_counts.items()]
    counts = Counts(*cells, *(checks.check_integer("A number of no-calls", n) for n in no_calls))
    names = list(named_counts)
    for pair, size in (
        (names[:2], counts.tp + counts.fn + counts.no_call_positive),
        (names[2:], counts.fp + counts.tn + counts.no_call_negative),
    ):
        if not size:
            raise InputError(f"Two classes are needed, but {' and '.join(pair)} are both 0.")
    return ConfusionData(counts)


def build_from_calls(
    truth: Values,
    calls: Values,
    *,
    data: pd.DataFrame | None,
    positive: Label | None,
    negative: Label | None,
    positive_call: Label | None,
    no_call: Label | None,
    patient: Values,
) -> ConfusionData:
    truth, calls, name = resolve_truth_and_score(truth, calls, data)
    inputs = {"calls": calls, "patient": resolve_column(patient, data)}
    samples = align_with_outcome(
        truth, inputs, positive=positive, negative=negative, may_be_missing=["calls"]
    )
    labels = encode_labels("the calls", samples.columns["calls"])
    decoded = decode_calls(
        labels, samples.classes, positive_call=positive_call, no_call=no_call, truth=truth
    )
    if decoded is None:
        raise InputError(
            f"The calls are {labels.format_counts()}, and it is not clear which of them mean "
            f"{samples.classes.positive!r}. Name the positive call with positive_call=, and a "
            "third result with no_call=. If these are scores, give threshold= (--threshold)."
        )
    name = "test" if name == "score" else name
    return ConfusionData.from_calls(samples, decoded.calls, name, decoded.notes)


def apply_threshold(
    truth: Values,
    score: Values,
    threshold: float,
    *,
    direction: str,
    data: pd.DataFrame | None,
    positive: Label | None,
    negative: Label | None,
    no_call: Label | None,
    patient: Values,
) -> ConfusionData:
    """Calls from scores. A score that is missing, or equals ``no_call``, is a no-call."""
    checks.check_choice("direction", direction, DIRECTION_SIGNS)
    truth, score, name = resolve_truth_and_score(truth, score, data)
    key = format_input_name("score", name)
    inputs = {key: score, "patient": resolve_column(patient, data)}
    samples = align_with_outcome(
        truth, inputs, positive=positive, negative=negative, may_be_missing=[key]
    )
    column = mask_no_calls(name, samples.columns[key], no_call)
    scores, notes = parse_scores(name, column, direction)
    calls = threshold_scores(scores, threshold, direction)
    return ConfusionData.from_calls(samples, calls, name, notes)


def reject_mixed_inputs(counts: dict[str, int | None], **columns: object) -> None:
    """Raise if both counts and per-sample arguments are given, since one would be ignored."""
    provided = [name for name, value in columns.items() if value is not None]
    if provided and any(count is not None for count in counts.values()):
        raise InputError(f"Give either the four counts or {', '.join(provided)}, not both.")


def _build_cell_masks(is_positive: Bools, calls: Ints) -> dict[str, Bools]:
    is_positive_call, is_negative_call, is_no_call = calls == 1, calls == 0, calls == NO_CALL
    return {
        "tp": is_positive & is_positive_call,
        "fn": is_positive & is_negative_call,
        "fp": ~is_positive & is_positive_call,
        "tn": ~is_positive & is_negative_call,
        "no_call_positive": is_positive & is_no_call,
        "no_call_negative": ~is_positive & is_no_call,
    }
