"""Scoring new samples with a model's record, and the notes on the result."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gxstats.core.errors import InputError, format_truncated_list
from gxstats.core.notes import Note, create_id_note
from gxstats.core.text import format_count
from gxstats.core.types import Bools, Floats
from gxstats.models.cohort_shift import create_shift_notes
from gxstats.models.gene_lookup import GeneLookup
from gxstats.models.model_file import ModelRecord
from gxstats.models.validity import NoCallReason, ScoredSamples, check_validity
from gxstats.preprocessing.covariates import EncodedCovariates

BRIDGE_ADVICE = (
    "Give values on the scale that the model expects or, for another platform, make a new model "
    "with model.bridge_platform (`gxstats bridge`)."
)


@dataclass(frozen=True)
class ScoringResult:
    """An invalid sample has a ``NoCallReason``, and its score is meaningless; a valid one, None."""

    scores: Floats
    reasons: np.ndarray
    notes: list[Note]
    measured_values: Floats  # the model's genes after preprocessing; NaN where imputed


def score_samples(
    record: ModelRecord, data: GeneLookup, covariates: EncodedCovariates | None = None
) -> ScoringResult:
    """Score each sample of a table and check its validity.

    Without ``covariates``, the scores of a model that has some are those of its rule alone.
    """
    if record.training and record.training.merged_genes is not None:
        data.check_merged_genes(record.required_genes, record.training.merged_genes)
    raw, positions = data.read_values(record.required_genes), record.gene_positions
    is_undefined = np.zeros(len(raw), dtype=bool)
    try:
        values = record.preprocessing.apply(raw, positions)
    except InputError:  # one sample's negative count must not fail the others
        is_undefined = np.array([_is_undefined(record, sample) for sample in raw])
        raw[is_undefined] = np.nan
        values = record.preprocessing.apply(raw, positions)
    is_missing = np.isnan(raw.take(positions, axis=1))
    scores = record.rule.score(np.nan_to_num(values))
    design = covariates.design if covariates else None
    samples = ScoredSamples(data, raw, values, is_missing, is_undefined, scores, design)
    validity = check_validity(record, samples)
    reasons, ids = validity.reasons, data.table.index
    is_valid = pd.isna(reasons)

    notes = [
        create_id_note(
            "samples_not_scored",
            f"No score for {format_count(int(has_reason.sum()), 'sample')} with {reason}",
            ids[has_reason],
            BRIDGE_ADVICE if reason == NoCallReason.ANOTHER_SCALE else "",
        )
        for reason in NoCallReason
        if (has_reason := reasons == reason.value).any()
    ]
    notes += _create_missing_value_notes(record, samples, is_valid)
    if (is_rescaled := validity.is_another_scale & is_valid).any():
        message = (
            f"The values of {format_count(int(is_rescaled.sum()), 'sample')} are on another scale "
            "than the training data, which does not affect pair votes."
        )
        notes.append(Note("another_scale", message))
    elif record.summary and not record.is_scale_free:
        notes += create_shift_notes(record, record.summary, samples, is_valid)
    notes += [Note(*item) for item in record.notes.items() if item[0].startswith("bridge_")]
    if covariates:
        notes += _reject_invalid_covariates(covariates, reasons, ids)
        scores = record.compute_scores(np.nan_to_num(values), design)
    return ScoringResult(scores, reasons, notes, np.where(is_missing, np.nan, values))


def _reject_invalid_covariates(
    covariates: EncodedCovariates, reasons: np.ndarray, ids: pd.Index
) -> list[Note]:
    """Set ``reasons`` where a covariate cannot be encoded, and return a note for each reason."""
    notes = []
    for (reason, name), is_failed in covariates.failures.items():
        if (has_reason := is_failed & pd.isna(reasons)).any():
            reasons[has_reason] = reason.value
            count = format_count(int(has_reason.sum()), "sample")
            statement = f"No score for {count} with {reason}, in {name}"
            notes.append(create_id_note("samples_not_scored", statement, ids[has_reason]))
    return notes


def _is_undefined(record: ModelRecord, sample: Floats) -> bool:
    """Whether a step is undefined for one of the sample's values, as the log of -1 is."""
    try:
        record.preprocessing.apply(sample[None], record.gene_positions)
    except InputError:
        return True
    return False


def _create_missing_value_notes(
    record: ModelRecord, samples: ScoredSamples, is_valid: Bools
) -> list[Note]:
    notes, is_missing = [], samples.is_missing
    if (is_imputed := is_missing.any(axis=1) & is_valid).any():
        message = (
            f"{format_count(int(is_missing[is_imputed].sum()), 'missing value')} of the model's "
            f"genes, in {format_count(int(is_imputed.sum()), 'sample')}, took the training median."
        )
        if empty := [record.genes[j] for j in np.flatnonzero(is_missing.all(axis=0))]:
            message += f" No sample has a value for {format_truncated_list(empty)}."
        notes.append(Note("values_imputed", message))
    is_partial = np.isnan(samples.raw).any(axis=1) & is_valid
    if record.uses_library_size and is_partial.any():
        count = format_count(int(is_partial.sum()), "sample")
        notes.append(
            create_id_note(
                "library_incomplete",
                f"The library size excludes missing counts in {count}",
                samples.data.table.index[is_partial],
                "This raises the other genes' counts per million.",
            )
        )
    return notes
