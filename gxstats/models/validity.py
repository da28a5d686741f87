"""The validity check: whether each sample, by itself, is like those the model was trained on.

Every function here works row by row, so a result never depends on the batch.
"""

import math
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from gxstats.core.aggregation import compute_row_medians
from gxstats.core.types import Bools, Floats, Ints
from gxstats.models.gene_lookup import GeneLookup
from gxstats.models.model_file import ModelRecord
from gxstats.models.scale_detection import (
    FREE_SHIFT,
    MAX_TYPICAL_COST,
    compute_spread_z,
    find_converted_samples,
    has_fractions,
    read_profiles,
)
from gxstats.models.scorers import PairVoteScorer
from gxstats.models.training_summary import (
    TrainingSummary,
    convert_to_log_scale,
)
from gxstats.preprocessing.reference import ReferenceGenes
from gxstats.preprocessing.steps import Impute

_MIN_MEASURED_SHARE = 0.5
_MAX_MISSING_LIBRARY_SHARE = 0.1
_MIN_GENES_FOR_MAJORITY = 3
_PLAUSIBLE_SDS = 2  # an out-of-range value may really lie this far beyond either class mean
_MIN_SCORE_ERROR_SDS, _MAX_SCORE_ERROR_SDS = 0.1, 10
_MAX_PROFILE_SDS, _MAX_SPREAD_RATIO = 6, 2


class NoCallReason(StrEnum):
    """The values of ``no_call_reason``. An invalid sample gets the first that applies."""

    NO_VALUES = "no value for any of the model's genes"
    TOO_FEW_VALUES = "too few of the model's genes measured"
    NOT_IMPUTED = "missing values (NaN), which this model does not impute"
    ANOTHER_SCALE = "values on another scale than the model's"
    TOO_FEW_READS = "too few reads"
    TOO_FEW_REFERENCE_GENES = "too few of the model's reference genes"
    OUT_OF_RANGE = "a value outside the training range that decides the result"
    ATYPICAL = "an expression profile unlike the training data"
    NO_CALL_RANGE = "a score in the no-call range"


@dataclass(frozen=True)
class ScoredSamples:
    """New samples at each stage of scoring."""

    data: GeneLookup
    raw: Floats  # the required genes
    values: Floats  # the model's genes, after preprocessing
    is_missing: Bools  # the model's genes, before imputation
    is_undefined: Bools  # samples outside a step's domain, whose values are all NaN here
    scores: Floats  # of the rule alone
    design: Floats | None = None  # the encoded covariates


@dataclass(frozen=True)
class Validity:
    reasons: np.ndarray  # a NoCallReason for each invalid sample, otherwise None
    is_another_scale: Bools  # also true of valid samples, if the model is scale-free


def check_validity(record: ModelRecord, samples: ScoredSamples) -> Validity:
    """Find the invalid samples, each with its reason."""
    summary, is_missing = record.summary, samples.is_missing
    failures = {
        NoCallReason.NO_VALUES: is_missing.all(axis=1) & bool(record.genes),
        NoCallReason.TOO_FEW_VALUES: _find_sparse_samples(record, samples),
        NoCallReason.NOT_IMPUTED: _find_unimputed_samples(record, samples),
        NoCallReason.TOO_FEW_REFERENCE_GENES: record.preprocessing.is_panel_missing(samples.raw),
    }
    is_another_scale = np.zeros(len(is_missing), dtype=bool)
    if summary and record.genes:
        measured = np.where(is_missing, np.nan, samples.values)
        is_outlier = (measured < summary.lower_limits) | (measured > summary.upper_limits)
        has_outlier_majority = 2 * is_outlier.sum(axis=1) > np.maximum(
            (~is_missing).sum(axis=1), _MIN_GENES_FOR_MAJORITY
        )
        is_converted = find_converted_samples(record, summary, samples.data, samples.raw)
        is_shallow = _find_shallow_samples(record, summary, samples)
        is_atypical = _find_atypical_samples(record, summary, samples)
        is_another_scale = is_converted | (has_outlier_majority & ~is_shallow)
        needs_scale = np.ones_like(is_another_scale)
        if record.is_scale_free:  # only an imputed median ties a pair vote to a scale
            is_another_scale |= _find_displaced_samples(summary, samples, measured)
            is_another_scale &= ~is_shallow
            needs_scale, is_atypical = is_missing.any(axis=1), np.zeros_like(is_atypical)
        if summary.is_zero_failure:
            is_outlier |= samples.raw.take(record.gene_positions, axis=1) == 0
        is_outlier &= ~is_another_scale[:, None]
        is_decided = _find_decisive_outliers(record, summary, samples, is_outlier)
        failures |= {
            NoCallReason.ANOTHER_SCALE: is_another_scale & needs_scale,
            NoCallReason.TOO_FEW_READS: is_shallow,
            NoCallReason.OUT_OF_RANGE: is_decided | _find_failed_normalizers(record, samples),
            NoCallReason.ATYPICAL: is_atypical,
        }
    reasons = np.full(len(is_missing), None, dtype=object)
    for reason in reversed(NoCallReason):
        if reason in failures:
            reasons[failures[reason]] = reason.value
    reasons[samples.is_undefined] = NoCallReason.ANOTHER_SCALE.value
    return Validity(reasons, is_another_scale)


def _find_sparse_samples(record: ModelRecord, samples: ScoredSamples) -> Bools:
    """Samples in which less than half of the score, or of the normalisation, was measured."""
    rule, is_measured = record.rule, ~samples.is_missing
    if isinstance(rule, PairVoteScorer):
        is_measured, weights = (
            is_measured[:, rule.lower] & is_measured[:, rule.higher],
            rule.weights,
        )
    else:
        deviations = record.summary.deviations if record.summary else 1.0
        weights = np.abs(rule.compute_gene_effects() * deviations)
    is_sparse = (is_measured * weights).sum(axis=1) < _MIN_MEASURED_SHARE * weights.sum() - 1e-12
    if record.preprocessing.whole_sample:
        is_sparse |= np.isnan(samples.raw).mean(axis=1) > 1 - _MIN_MEASURED_SHARE
    if record.uses_library_size:  # missing counts raise every other gene's counts per million
        is_sparse |= np.isnan(samples.raw).mean(axis=1) > _MAX_MISSING_LIBRARY_SHARE
    return is_sparse


def _find_unimputed_samples(record: ModelRecord, samples: ScoredSamples) -> Bools:
    """A step that was fitted on whole samples needs them whole, unless imputation precedes it."""
    fitted = [step for step in record.preprocessing.whole_sample if step.requires_fit]
    needs_raw = fitted and not isinstance(fitted[0], Impute | ReferenceGenes)
    return np.isnan(samples.raw if needs_raw else samples.values).any(axis=1)


def _find_atypical_samples(
    record: ModelRecord, summary: TrainingSummary, samples: ScoredSamples
) -> Bools:
    """Samples whose required genes have a spread, or an uncorrected level, far from training."""
    is_atypical = np.zeros(len(samples.raw), dtype=bool)
    for profile, raw in read_profiles(summary, samples.data)[:1]:
        logged = convert_to_log_scale(raw, summary.scale)
        if profile.spread:
            limit = max(_MAX_PROFILE_SDS, math.log(_MAX_SPREAD_RATIO) / profile.spread.sd)
            is_atypical |= np.abs(compute_spread_z(summary, profile, raw)) > limit
        if len(profile.genes) >= _MIN_GENES_FOR_MAJORITY and not record.preprocessing.whole_sample:
            excess = np.abs(profile.level.compute_excess(profile.compute_level(logged)))
            is_atypical |= excess > max(_MAX_PROFILE_SDS * profile.level.sd, FREE_SHIFT)
    return is_atypical


def _find_displaced_samples(
    summary: TrainingSummary, samples: ScoredSamples, measured: Floats
) -> Bools:
    """Samples of another platform, to which the training limits of a pair vote do not apply."""
    excess = np.abs(measured - np.clip(measured, summary.low_means, summary.high_means))
    is_far = excess > _PLAUSIBLE_SDS * summary.deviations
    is_displaced = is_far.sum(axis=1) > measured.shape[1] // 2
    for profile, raw in read_profiles(summary, samples.data)[1:]:
        level = profile.compute_level(convert_to_log_scale(raw, summary.scale))
        is_displaced |= (profile.level.compute_excess(level) / profile.level.sd) ** 2 > (
            MAX_TYPICAL_COST
        )
    return is_displaced


def _find_shallow_samples(
    record: ModelRecord, summary: TrainingSummary, samples: ScoredSamples
) -> Bools:
    """Libraries with too few reads, including those in which most genes are zero."""
    if summary.scale != "counts" and not record.uses_library_size:
        return np.zeros(len(samples.raw), dtype=bool)
    is_shallow = (np.nansum(samples.raw, axis=1) == 0) & bool(record.preprocessing.whole_sample)
    if summary.profiles and (minimum := summary.profiles[0].min_median_count):
        is_shallow |= (
            compute_row_medians(samples.data.read_optional(summary.profiles[0].genes)) < minimum
        )
    return is_shallow & ~(record.is_scale_free & has_fractions(samples.raw))


def _find_decisive_outliers(
    record: ModelRecord, summary: TrainingSummary, samples: ScoredSamples, is_outlier: Bools
) -> Bools:
    """Samples whose result would change if their out-of-range values were plausible ones."""
    rows = np.flatnonzero(is_outlier.any(axis=1))
    is_decided = np.zeros(len(is_outlier), dtype=bool)
    if not len(rows):
        return is_decided
    low = summary.low_means - _PLAUSIBLE_SDS * summary.deviations
    high = summary.high_means + _PLAUSIBLE_SDS * summary.deviations
    raises_score = record.rule.compute_gene_effects() > 0
    for substitutes in (np.where(raises_score, high, low), np.where(raises_score, low, high)):
        values = np.where(is_outlier[rows], substitutes, np.nan_to_num(samples.values[rows]))
        is_decided[rows] |= _is_result_changed(record, summary, samples, rows, values)
    return is_decided


def _find_failed_normalizers(record: ModelRecord, samples: ScoredSamples) -> Bools:
    """Samples whose result depends on an out-of-range value of a gene that only normalises."""
    summary, is_decided = record.summary, np.zeros(len(samples.raw), dtype=bool)
    if not (summary and summary.profiles and record.preprocessing.whole_sample):
        return is_decided
    if (profile := summary.profiles[0]).residual_limits is None:
        return is_decided
    column_of = {gene: column for column, gene in enumerate(record.required_genes)}
    columns = [column_of[gene] for gene in profile.genes]
    logged = convert_to_log_scale(samples.raw[:, columns], summary.scale)
    residuals = profile.compute_residuals(logged)
    is_outlier = (np.abs(residuals) > profile.residual_limits) & ~np.isin(
        columns, record.gene_positions
    )
    if len(rows := np.flatnonzero(is_outlier.any(axis=1))):
        expected = (logged - residuals)[rows]
        expected = expected if summary.is_log_scale else np.maximum(2**expected - 1, 0)
        raw = samples.raw[rows]
        raw[:, columns] = np.where(is_outlier[rows], expected, raw[:, columns])
        values = np.nan_to_num(record.preprocessing.apply(raw, record.gene_positions))
        scores = samples.scores[rows]
        # A score that is at the cut-off anyway crosses it for any reason.
        is_moved = (
            np.abs(record.rule.score(values) - scores) > _MIN_SCORE_ERROR_SDS * summary.score.sd
        )
        is_decided[rows] = is_moved & _is_result_changed(record, summary, samples, rows, values)
    return is_decided


def _is_result_changed(
    record: ModelRecord,
    summary: TrainingSummary,
    samples: ScoredSamples,
    rows: Ints,
    values: Floats,
) -> Bools:
    """Whether ``values`` give ``rows`` another call, or a far different score."""
    alternative, scores = record.rule.score(values), samples.scores[rows]
    design = None if samples.design is None else samples.design[rows]
    calls, alternative_calls = (
        record.decision.assign_calls(record.compute_scores(x, design))
        for x in (np.nan_to_num(samples.values[rows]), values)
    )
    max_error = summary.score.high - summary.score.low + _MAX_SCORE_ERROR_SDS * summary.score.sd
    return (
        (alternative_calls != calls)
        | (record.rule.is_no_call(alternative) & ~record.rule.is_no_call(scores))
        | (np.abs(alternative - scores) > max_error)
    )
