"""Detection of samples whose values are on another scale than the training data, row by row."""

import itertools
import math

import numpy as np

from gxstats.core.types import Bools, Floats
from gxstats.models.gene_lookup import GeneLookup
from gxstats.models.model_file import ModelRecord
from gxstats.models.training_summary import (
    MAX_LOGGED_VALUE,
    ScaleProfile,
    TrainingSummary,
    compute_row_means,
    convert_to_log_scale,
)

_TYPICAL_SPREAD_SDS = 2
# Costs are sums of squared z-scores, so a difference of 12 is a likelihood ratio of 400.
_CONVERSION_GAIN = 12
MAX_TYPICAL_COST, _MIN_ATYPICAL_COST, _MAX_CONVERTED_COST = 16, 25, 100
FREE_SHIFT, _SHIFT_COST = 2, 6
_MIN_UNLOGGED_EVIDENCE = 6  # twice the log of a Bayes factor of 20
_BASES = (2, math.e, 10)
_BASE_FACTORS = tuple(itertools.starmap(math.log, itertools.permutations(_BASES, 2)))


def read_profiles(summary: TrainingSummary, data: GeneLookup) -> list[tuple[ScaleProfile, Floats]]:
    """Each scale profile with the raw values of its genes. Absent control genes are NaN."""
    return [(profile, data.read_optional(profile.genes)) for profile in summary.profiles]


def find_converted_samples(
    record: ModelRecord, summary: TrainingSummary, data: GeneLookup, required: Floats
) -> Bools:
    """Samples that fit the training data far better after a logarithm, a power or a base change.

    ``required`` has the raw values of the required genes.
    """
    is_converted = np.zeros(len(required), dtype=bool)
    if summary.has_high_values:
        peaks = np.fmax.reduce(np.abs(required), axis=1)
        is_converted = (peaks > 0) & (peaks < MAX_LOGGED_VALUE) & has_fractions(required)
    has_controls, has_typical_controls = np.zeros((2, len(is_converted)), dtype=bool)
    is_transformed, is_rebased = np.zeros((2, len(is_converted)), dtype=bool)
    removes_shift = summary.is_log_scale and bool(record.reference_genes)
    # Control genes come last. They were not selected on the training data, so where they are
    # typical they overrule the required genes, whose training variance is understated.
    for profile, raw in reversed(read_profiles(summary, data)):
        # A shift is no change of base. Only many genes tell the two apart, by their spread.
        allows_shift = bool(record.preprocessing.whole_sample) or profile.has_many_genes
        spread_z = compute_spread_z(summary, profile, raw)
        is_overruled = has_typical_controls | (has_controls & (spread_z > 0))
        is_shifted = removes_shift and _is_typical_after_shift(summary, profile, raw)
        is_overruled |= is_shifted
        is_transformed |= ~has_controls & _is_typical_after_transform(summary, profile, raw)
        is_rebased |= ~is_overruled & _is_explained_by_base_change(
            summary, profile, raw, allows_shift
        )
        if profile.has_many_genes:
            has_controls = np.isnan(raw).mean(axis=1) < 0.5
            is_typical = _compute_cost(summary, profile, raw) < MAX_TYPICAL_COST
            if not record.preprocessing.whole_sample:  # a mere shift is reported for the cohort
                is_typical |= np.abs(spread_z) < _TYPICAL_SPREAD_SDS
            has_typical_controls = has_controls & (is_typical | is_shifted)
    if removes_shift and is_transformed.any():
        is_transformed &= _has_unlogged_shape(summary, data, required)
    return is_converted | is_transformed | is_rebased


def _is_typical_after_shift(summary: TrainingSummary, profile: ScaleProfile, raw: Floats) -> Bools:
    """Whether a shift explains the sample, and no change of base explains it without a shift."""
    costs = [_compute_cost(summary, profile, raw * factor) for factor in _BASE_FACTORS]
    return (_compute_shifted_cost(summary, profile, raw) <= _MIN_ATYPICAL_COST) & (
        np.min(costs, axis=0) > _SHIFT_COST
    )


def _has_unlogged_shape(summary: TrainingSummary, data: GeneLookup, required: Floats) -> Bools:
    """Whether a sample is likelier to be unlogged than to be logged and shifted.

    Log ratios raised by 1 or 2 have much the level and spread of ratios, but are not skewed.
    The evidence is twice the log Bayes factor, with the shift uniform within ``FREE_SHIFT``.
    """
    level_sd = min(profile.level.sd for profile in summary.profiles)
    evidence = np.full(
        len(required), 2 * math.log(2 * FREE_SHIFT / (math.sqrt(math.tau) * level_sd))
    )
    has_negatives = (required < 0).any(axis=1)
    for profile, raw in read_profiles(summary, data):
        has_negatives |= (raw < 0).any(axis=1)
        logged = np.log(np.where(raw > 0, raw, np.nan))
        log_evidence = [
            2 * _compute_shape_log_likelihood(profile, logged / math.log(base))
            - 2 * np.nansum(logged + math.log(math.log(base)), axis=1)  # the Jacobian
            - _compute_cost(summary, profile, logged / math.log(base))
            for base in _BASES
        ]
        shift_evidence = 2 * _compute_shape_log_likelihood(profile, raw)
        shift_evidence -= _compute_shifted_cost(summary, profile, raw)
        evidence += np.nan_to_num(np.max(log_evidence, axis=0) - shift_evidence)
    return (evidence > _MIN_UNLOGGED_EVIDENCE) & ~has_negatives


def _compute_shape_log_likelihood(profile: ScaleProfile, logged: Floats) -> Floats:
    """Of Laplace residuals about the gene means, at the sample's best level and dispersion."""
    distances = np.abs(profile.compute_residuals(logged)) / profile.deviations
    dispersions = np.maximum(compute_row_means(distances), 1e-12)
    return -(~np.isnan(logged)).sum(axis=1) * np.log(dispersions)


def _compute_shifted_cost(summary: TrainingSummary, profile: ScaleProfile, raw: Floats) -> Floats:
    """``_compute_cost`` after the best shift of up to ``FREE_SHIFT``."""
    excess = profile.level.compute_excess(profile.compute_level(raw))
    return _compute_cost(summary, profile, raw - np.clip(excess, -FREE_SHIFT, FREE_SHIFT)[:, None])


def _is_typical_after_transform(
    summary: TrainingSummary, profile: ScaleProfile, raw: Floats
) -> Bools:
    """Whether a logarithm, or a power, turns an atypical sample into a typical one."""
    is_atypical = _compute_cost(summary, profile, raw) > _MIN_ATYPICAL_COST
    if summary.is_log_scale:
        logged = np.log(np.where((raw <= 0).any(axis=1)[:, None], np.nan, raw))
        candidates = [logged / math.log(base) for base in _BASES]
        # Many log ratios are never all positive, as the logarithm requires.
        if profile.has_many_genes and np.median(profile.means - profile.deviations / 2) < 0:
            is_atypical |= (~np.isnan(raw)).mean(axis=1) >= 0.5
    else:
        is_small = ~(np.abs(raw) >= MAX_LOGGED_VALUE).any(axis=1) & has_fractions(raw)
        candidates = [base ** np.where(is_small[:, None], raw, np.nan) for base in _BASES]
    fits = [
        (_compute_cost(summary, profile, converted) < MAX_TYPICAL_COST)
        & ~_has_worse_spread(summary, profile, converted, raw)
        for converted in candidates
    ]
    return is_atypical & np.any(fits, axis=0)


def _is_explained_by_base_change(
    summary: TrainingSummary, profile: ScaleProfile, raw: Floats, allows_shift: bool
) -> Bools:
    """Whether another base of the logarithm explains an atypical sample far better."""
    fits = np.zeros(len(raw), dtype=bool)
    if not summary.is_log_scale:
        return fits
    cost = _compute_cost(summary, profile, raw, allows_shift=allows_shift)
    for factor in _BASE_FACTORS:
        converted = raw * factor
        converted_cost = _compute_cost(summary, profile, converted, allows_shift=allows_shift)
        fits |= (
            (cost - converted_cost > np.maximum(_CONVERSION_GAIN, converted_cost))
            & (cost >= MAX_TYPICAL_COST)  # otherwise a shift explains the sample
            & (converted_cost < _MAX_CONVERTED_COST)
            & ~_has_worse_spread(summary, profile, converted, raw)
        )
    return fits & (_compute_cost(summary, profile, raw) > _MIN_ATYPICAL_COST)


def _has_worse_spread(
    summary: TrainingSummary, profile: ScaleProfile, converted: Floats, raw: Floats
) -> Bools:
    before, after = (np.abs(compute_spread_z(summary, profile, x)) for x in (raw, converted))
    return after > before + _TYPICAL_SPREAD_SDS


def _compute_cost(
    summary: TrainingSummary, profile: ScaleProfile, raw: Floats, *, allows_shift: bool = False
) -> Floats:
    """The squared z-scores of each sample's level and spread, added; NaN without values."""
    level = profile.compute_level(convert_to_log_scale(raw, summary.scale))
    excess = np.abs(profile.level.compute_excess(level))
    cost = (excess / profile.level.sd) ** 2
    if allows_shift:
        beyond = np.maximum(excess - FREE_SHIFT, 0) / profile.level.sd
        cost = np.minimum(cost, _SHIFT_COST + beyond**2)
    return cost + np.nan_to_num(compute_spread_z(summary, profile, raw)) ** 2


def has_fractions(raw: Floats) -> Bools:
    return (raw % 1 > 0).any(axis=1)


def compute_spread_z(summary: TrainingSummary, profile: ScaleProfile, raw: Floats) -> Floats:
    if profile.spread is None:
        return np.full(len(raw), np.nan)
    logged = convert_to_log_scale(raw, summary.scale)
    return profile.spread.compute_excess(profile.compute_spread(logged)) / profile.spread.sd
