"""Alignment of an expression matrix with its outcome, excluding samples without measurements."""

import dataclasses

import numpy as np
import pandas as pd

from gxstats.core.alignment import LabelledSamples, align_with_outcome
from gxstats.core.columns import as_matrix
from gxstats.core.errors import InputError
from gxstats.core.labels import encode_labels
from gxstats.core.survival_outcome import (
    SurvivalOutcome,
    SurvivalSamples,
    align_with_survival,
)
from gxstats.core.types import Bools, Label, Values
from gxstats.training.gene_columns import check_outcome_is_not_a_column, check_time_is_not_a_column

_EMPTY_SAMPLE_REASON = "with no usable measurement"
_MIN_DETECTED_GENES = 5
_MIN_DETECTED_FRACTION = 0.05


def align_measured_survival(
    y: SurvivalOutcome, inputs: dict[str, Values], horizon: float | None
) -> SurvivalSamples:
    """The followed samples that have measurements; an error if ``X`` holds a time or status."""
    samples = align_with_survival(y, inputs, tables=("X",))
    is_empty = _find_empty_samples(samples.columns["X"])
    measured = samples.exclude_rows(is_empty, _EMPTY_SAMPLE_REASON)
    outcome = samples.outcome.take_rows(~is_empty)
    if not outcome.n_events:
        reasons = "".join(f" {note.message}" for note in measured.notes)
        raise InputError(
            f"There are too few events: none of the {len(outcome):,} samples has one. Check "
            f"event_value= (--event-value).{reasons}"
        )
    check_outcome_is_not_a_column(measured.columns["X"], outcome.event, outcome.get_strata())
    check_time_is_not_a_column(measured.columns["X"], outcome.follow_up)
    return dataclasses.replace(
        samples,
        ids=measured.ids,
        columns=measured.columns,
        left_out=measured.left_out,
        outcome=outcome.with_horizon(horizon),
    )


def align_measured_samples(
    y: Values, inputs: dict[str, Values], positive: Label | None, negative: Label | None
) -> LabelledSamples:
    """The labelled samples that have measurements; an error if ``X`` holds their outcome."""
    samples = align_with_outcome(
        y,
        inputs | {"label": y},
        positive=positive,
        negative=negative,
        tables=("X",),
    )
    columns = dict(samples.columns)
    levels = encode_labels("the outcome", columns.pop("label")).codes
    check_outcome_is_not_a_column(columns["X"], samples.is_positive, levels)

    samples = dataclasses.replace(samples, columns=columns)
    is_empty = _find_empty_samples(columns["X"])
    is_positive = samples.is_positive[~is_empty]
    measured = samples.exclude_rows(is_empty, _EMPTY_SAMPLE_REASON)
    for label, count in (
        (samples.classes.positive, is_positive.sum()),
        (samples.classes.negative, (~is_positive).sum()),
    ):
        if not count:
            raise InputError(
                f"Two classes are needed, but no sample of {label!r} is left. "
                f"{measured.left_out[-1].create_note()} Check that the matrix has their values."
            )
    return dataclasses.replace(
        samples,
        ids=measured.ids,
        columns=measured.columns,
        left_out=measured.left_out,
        is_positive=is_positive,
    )


def _find_empty_samples(X: pd.DataFrame) -> Bools:
    """Samples that are all missing, or that detect almost none of the genes that others do."""
    if not all(dtype.kind in "fiub" for dtype in X.dtypes.unique()):
        return X.isna().all(axis=1).to_numpy()
    values = as_matrix(X)
    lowest = np.fmin.reduce(values, axis=1, initial=np.inf)
    detected_counts = np.count_nonzero(values > lowest[:, None], axis=1)
    typical_count = np.quantile(detected_counts, 0.75)
    if typical_count < _MIN_DETECTED_GENES:  # in a very small panel, all zeros is a result
        return (lowest == np.inf) & (X.shape[1] > 0)
    return detected_counts < _MIN_DETECTED_FRACTION * typical_count
