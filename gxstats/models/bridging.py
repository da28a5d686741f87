"""Bridging a model to another platform: new preprocessing in front of the same rule."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gxstats.core import checks
from gxstats.core.aggregation import compute_row_medians
from gxstats.core.errors import InputError, format_truncated_list
from gxstats.core.record import Record
from gxstats.core.text import format_count, format_number, format_percent
from gxstats.core.types import Bools, Floats
from gxstats.models.decisions import Threshold
from gxstats.models.fingerprints import Fingerprints
from gxstats.models.gene_lookup import GeneLookup, select_merged_genes
from gxstats.models.model_file import Bridge, ModelRecord
from gxstats.models.platform import PlatformData, describe_scale, fit_normalization, select_panel
from gxstats.models.scorers import LinearScorer
from gxstats.models.scoring import score_samples
from gxstats.models.training_summary import (
    GeneMoments,
    TrainingSummary,
    compute_inflation,
    compute_row_means,
    raise_to_median,
    summarize_training,
)
from gxstats.preprocessing.combat import estimate_batch_effects
from gxstats.preprocessing.pipeline import Pipeline
from gxstats.preprocessing.platform_map import PlatformMap
from gxstats.preprocessing.steps import Impute

BRIDGE_METHODS = ("standardize", "combat")

_MIN_UNPAIRED_SAMPLES, _MIN_PAIRED_SAMPLES = 20, 10
_MIN_COMBAT_GENES = 3
_MIN_SD = 1e-9
_MAX_OMITTED_WEIGHT_SHARE = 0.1
# Robust z-scores beyond which a sample as a whole, or one of its values, is a technical failure.
_MAX_MEDIAN_Z, _MAX_Z = 4, 50
_MIN_PAIRED_CORRELATION = 0.3
_MIN_SCORE_SD_RATIO = 0.7
_MIN_DIRECTION_Z = 3
_FINGERPRINT_GENE_COUNT = 300


@dataclass(frozen=True)
class _BridgingSamples:
    """The usable bridging samples, normalised on the new platform."""

    is_used: Bools  # by row of the table
    inputs: list[str]  # the model's genes, then the other reference genes
    normalization: Pipeline
    values: Floats  # the model's genes, on a log scale
    paired_values: Floats | None  # the rule's input from the old platform


def bridge_record(
    record: ModelRecord,
    parent_hash: str,
    data: GeneLookup,
    paired: GeneLookup | None,
    *,
    method: str,
    scale: str | None,
    reference_genes: Sequence[str] | None,
) -> ModelRecord:
    """The record of the bridged model. ``paired`` has the same samples as ``data``, in order."""
    checks.check_choice("method", method, BRIDGE_METHODS)
    _check_bridgeable(record, is_paired=paired is not None)
    _check_sample_count(len(data.table), len(data.table), is_paired=paired is not None)
    paired_values = None if paired is None else _preprocess_paired_samples(record, paired)
    data.read_values([gene for gene in record.genes if gene in data.columns] or record.genes)
    platform = PlatformData.from_lookup(data, scale)
    if reference_genes is None:
        panel = select_panel(record, platform)
    else:
        panel = _check_reference_genes(reference_genes, platform)

    is_kept = _find_measured_genes(record, platform, panel)
    omitted = list(itertools.compress(record.genes, ~is_kept))
    notes = {code: text for code, text in record.notes.items() if not code.startswith("bridge_")}
    if omitted:
        record, notes["bridge_genes_omitted"] = _omit_genes(record, is_kept, omitted)
        paired_values = None if paired_values is None else paired_values[:, is_kept]

    samples = _normalize_samples(record, platform, panel, paired_values)
    platform_map = _fit_platform_map(record, platform, samples, method)
    pipeline = _build_pipeline(record, samples.normalization, platform_map)
    raw = platform.raw[samples.is_used]
    values = platform_map.apply(samples.values)
    values = np.where(np.isnan(values), compute_row_medians(values.T), values)
    summary = _summarize_platform(record, platform, samples, values)

    fingerprint_genes = samples.inputs[:_FINGERPRINT_GENE_COUNT]
    fingerprints = Fingerprints.from_samples(
        data.table.index, fingerprint_genes, platform.get_values(fingerprint_genes)[samples.is_used]
    )
    used_genes = {*samples.inputs, *(gene for p in summary.profiles for gene in p.genes)}
    bridge = Bridge(
        parent_hash=parent_hash,
        method=method,
        is_paired=paired is not None,
        sample_count=len(raw),
        gene_map=data.select_gene_map(used_genes),
        fingerprints=[*(record.bridge.fingerprints if record.bridge else []), fingerprints],
    )
    steps = "; ".join(step.describe() for step in pipeline.steps)
    changes: dict[str, object] = {
        "bridge": bridge,
        "relocked_from": None,
        "preprocessing": pipeline,
        "preprocessing_description": f"for {describe_scale(platform.scale)}: {steps}",
        "inputs": samples.inputs if pipeline.whole_sample else [],
        "summary": summary,
        "notes": notes | _create_notes(record, samples, values, panel),
    }
    if record.training:
        merged_genes = select_merged_genes(data.table, samples.inputs)
        changes["training"] = record.training.model_copy(update={"merged_genes": merged_genes})
    return record.model_copy(update=changes)


def _check_bridgeable(record: ModelRecord, *, is_paired: bool) -> None:
    if not record.genes:
        raise InputError("The model has no gene, so there is nothing to bridge.")
    if not (is_paired or (record.summary and record.summary.moments)):
        cause = "its version 1 file lacks them" if record.summary else "it has no training data"
        raise InputError(
            "Bridging with unpaired samples needs each gene's training mean and SD on a log "
            f"scale, but {cause}. Give the same samples on the model's own platform as "
            "paired_expression= (--paired-expression), or develop the model with this release."
        )


def _check_sample_count(usable_count: int, total_count: int, *, is_paired: bool) -> None:
    minimum = _MIN_PAIRED_SAMPLES if is_paired else _MIN_UNPAIRED_SAMPLES
    if usable_count < minimum:
        kind = "samples with the same id on both platforms" if is_paired else "samples"
        usable = f", of which {usable_count:,} are usable" * (usable_count < total_count)
        raise InputError(
            f"Bridging needs at least {minimum} {kind}, but there are {total_count:,}{usable}. "
            "Fewer would leave the cut-off too uncertain. Add bridging samples."
        )


def _preprocess_paired_samples(record: ModelRecord, paired: GeneLookup) -> Floats:
    """The rule's input; NaN for a missing value, and throughout an invalid sample."""
    scored = score_samples(record, paired)
    is_invalid = pd.notna(scored.reasons)
    if is_invalid.mean() > 0.5:
        raise InputError(
            f"paired_expression must be from the model's own platform, but {is_invalid.sum():,} "
            f"of its {len(is_invalid):,} samples are invalid ({scored.reasons[is_invalid][0]}). "
            "Check that it is not exchanged with expression."
        )
    return np.where(is_invalid[:, None], np.nan, scored.measured_values)


def _find_measured_genes(
    record: ModelRecord, platform: PlatformData, panel: Sequence[str]
) -> Bools:
    """The model's genes with values in half of the samples, that vary raw and normalised."""
    genes = [gene for gene in dict.fromkeys([*record.genes, *panel]) if gene in platform.genes]
    raw, columns = platform.get_values(genes), np.arange(len(genes))
    normalization = Pipeline.from_steps(fit_normalization(platform, genes, panel), columns)
    normalized = pd.DataFrame(normalization.apply(raw, columns), columns=genes)
    is_measured = 2 * normalized.count() >= normalized.count().max()
    is_measured &= (normalized.std() > _MIN_SD) & (pd.DataFrame(raw, columns=genes).nunique() > 1)
    return is_measured.reindex(record.genes, fill_value=False).to_numpy(dtype=bool)


def _omit_genes(
    record: ModelRecord, is_kept: Bools, omitted: Sequence[str]
) -> tuple[ModelRecord, str]:
    """Fix the omitted genes of a linear score midway between their class means; with a note."""
    rule, summary = record.rule, record.summary
    problem = (
        f"The new platform lacks {len(omitted):,} of the model's {len(record.genes):,} genes "
        f"(absent, mostly missing or constant): {format_truncated_list(omitted)}."
    )
    advice = "Correct gene_map= (--gene-map), or develop a model on the genes of both platforms."
    if not (isinstance(rule, LinearScorer) and summary):
        raise InputError(f"{problem} Only a trained linear score can omit genes. {advice}")
    weights = np.abs(rule.weights) * summary.deviations
    share = float(weights[~is_kept].sum() / weights.sum())
    problem += f" They carry {format_percent(share)} of the score, by weight × SD"
    if share > _MAX_OMITTED_WEIGHT_SHARE:
        raise InputError(f"{problem}; the limit is {_MAX_OMITTED_WEIGHT_SHARE:.0%}. {advice}")

    midpoints = (summary.low_means + summary.high_means) / 2
    intercept = rule.intercept + float(rule.weights[~is_kept] @ midpoints[~is_kept])
    genes = [gene for gene in record.genes if gene not in omitted]
    moments = summary.moments and _select_genes(summary.moments, is_kept)
    per_gene = [_select_genes(step, is_kept) for step in record.preprocessing.per_gene]
    changes = {
        "genes": genes,
        "gene_descriptions": {
            g: text for g, text in record.gene_descriptions.items() if g in genes
        },
        "rule": _select_genes(rule, is_kept, intercept=intercept),
        "figures": {name: column[is_kept] for name, column in record.figures.items()},
        "preprocessing": record.preprocessing.model_copy(update={"per_gene": per_gene}),
        "summary": _select_genes(summary, is_kept, moments=moments),
    }
    note = f"{problem}. Each was fixed midway between its class means, and is not required."
    return record.model_copy(update=changes), note


def _select_genes[R: Record](part: R, is_kept: Bools, **changes: Any) -> R:
    """A copy in which every vector, having one value per gene, is restricted to ``is_kept``."""
    vectors = {name: v[is_kept] for name, v in vars(part).items() if isinstance(v, np.ndarray)}
    return part.model_copy(update=vectors | changes)


def _check_reference_genes(reference_genes: Sequence[str], platform: PlatformData) -> list[str]:
    genes = [reference_genes] if isinstance(reference_genes, str) else reference_genes
    panel = list(dict.fromkeys(map(str, genes)))
    detected = platform.genes[np.isnan(platform.compute_logs()).mean(axis=0) < 0.5]
    if absent := [gene for gene in panel if gene not in detected]:
        raise InputError(
            f"These reference_genes are absent from expression, or mostly undetected: "
            f"{format_truncated_list(absent)}. Name expressed genes, by their ids after gene_map."
        )
    return panel


def _normalize_samples(
    record: ModelRecord, platform: PlatformData, panel: Sequence[str], paired_values: Floats | None
) -> _BridgingSamples:
    inputs, columns = list(dict.fromkeys([*record.genes, *panel])), np.arange(len(record.genes))
    raw = platform.get_values(inputs)
    normalization = Pipeline.from_steps(fit_normalization(platform, inputs, panel), columns)
    values = normalization.apply(raw, columns)
    is_used = ~normalization.is_panel_missing(raw) & ~_find_failed_samples(values)
    if paired_values is not None:
        is_used &= ~np.isnan(paired_values).all(axis=1)
        is_unmatched = np.isnan(values) | np.isnan(paired_values)
        values = np.where(is_unmatched, np.nan, values)
        paired_values = np.where(is_unmatched, np.nan, paired_values)[is_used]
    _check_sample_count(int(is_used.sum()), len(raw), is_paired=paired_values is not None)
    return _BridgingSamples(is_used, inputs, normalization, values[is_used], paired_values)


def _find_failed_samples(values: Floats) -> Bools:
    """Samples that are mostly missing, or so far from the others that they would distort an SD."""
    low, center, high = pd.DataFrame(values).quantile([0.1, 0.5, 0.9]).to_numpy()
    deviations = raise_to_median(np.nan_to_num(high - low) / 2.56)  # the SD of normal values
    z = np.abs(values - center) / deviations
    is_outlier = (compute_row_medians(z) > _MAX_MEDIAN_Z) | (z > _MAX_Z).any(axis=1)
    return is_outlier | (np.isnan(values).mean(axis=1) > 0.5)


def _fit_platform_map(
    record: ModelRecord, platform: PlatformData, samples: _BridgingSamples, method: str
) -> PlatformMap:
    summary, source = record.summary, GeneMoments.estimate(samples.values, may_be_unlogged=False)
    direction = _get_rule_direction(record) * platform.direction
    if samples.paired_values is None:
        assert summary is not None
        assert summary.moments is not None
        _check_inferred_direction(summary, platform)
        target = summary.moments
    else:
        may_be_unlogged = not (summary and summary.is_log_scale)
        target = GeneMoments.estimate(samples.paired_values, may_be_unlogged=may_be_unlogged)
        direction = _find_paired_direction(samples, direction)
    if not (is_varying := source.deviations > _MIN_SD).all():
        raise InputError(
            "These genes are constant after normalisation, in the usable bridging samples: "
            f"{format_truncated_list(np.array(record.genes)[~is_varying].tolist())}. Add samples, "
            "or choose other reference_genes."
        )
    centers, slopes = source.means, target.deviations / source.deviations
    if method == "combat":
        centers, slopes = fit_combat(direction * samples.values, target)
        centers = direction * centers
    slopes = direction * slopes
    return PlatformMap(
        offsets=target.means - slopes * centers, slopes=slopes, exponentiate=target.is_unlogged
    )


def fit_combat(values: Floats, target: GeneMoments) -> tuple[Floats, Floats]:
    """Each gene's center and slope, with ``target`` as ComBat's reference batch."""
    if values.shape[1] < _MIN_COMBAT_GENES or not target.deviations.all():
        raise InputError(
            f"method='combat' pools information over genes, so it needs at least "
            f"{_MIN_COMBAT_GENES}, none constant on the model's own platform. Use 'standardize'."
        )
    deviations = target.deviations * math.sqrt(1 - 1 / target.sample_count)  # sva's divisor is n
    effects = estimate_batch_effects((values - target.means) / deviations)
    return target.means + deviations * effects.locations, 1 / effects.scales


def _get_rule_direction(record: ModelRecord) -> int:
    """-1 if a higher input to the rule means less expression, otherwise 1."""
    is_reversed = bool(record.summary and record.summary.scale == "ct")
    for step in record.preprocessing.per_gene:  # an earlier bridge may have reversed the values
        is_reversed ^= isinstance(step, PlatformMap) and bool(step.slopes.sum() < 0)
    return -1 if is_reversed else 1


def _check_inferred_direction(summary: TrainingSummary, platform: PlatformData) -> None:
    """Refuse an inferred scale that reverses the order of the training gene means."""
    old_direction = -1 if summary.scale == "ct" else 1
    old_means = pd.Series(
        {g: mean for p in summary.profiles for g, mean in zip(p.genes, p.means, strict=True)},
        dtype=float,
    )
    new_means = pd.Series(compute_row_means(platform.compute_logs().T), platform.genes)
    means = pd.concat([old_direction * old_means, new_means], axis=1).dropna().rank()
    correlation = means.corr().iloc[0, 1]
    z = correlation * math.sqrt(max(len(means) - 1, 0))
    if platform.is_scale_inferred and correlation < -0.5 and z < -_MIN_DIRECTION_Z:
        raise InputError(
            f"expression looks like {describe_scale(platform.scale)}, but then its most expressed "
            f"genes are the least expressed in training (rank correlation {correlation:.2f}). "
            "State the direction with scale= (--scale): 'ct' if a higher value means less "
            "expression, otherwise 'logged'."
        )


def _compute_paired_correlations(samples: _BridgingSamples) -> Floats:
    """Each gene's rank correlation between the platforms; 0 if it is constant."""
    new, old = (pd.DataFrame(x).rank() for x in (samples.values, samples.paired_values))
    with np.errstate(invalid="ignore", divide="ignore"):
        return new.corrwith(old).fillna(0).to_numpy()


def _find_paired_direction(samples: _BridgingSamples, expected: int) -> int:
    """The direction that the scales imply, unless the pairs clearly show the opposite."""
    correlation = float(np.median(_compute_paired_correlations(samples)))
    if expected * correlation >= _MIN_PAIRED_CORRELATION:
        return expected
    limit = max(_MIN_PAIRED_CORRELATION, _MIN_DIRECTION_Z / math.sqrt(len(samples.values)))
    if -expected * correlation >= limit:
        return -expected
    raise InputError(
        "The paired samples do not agree between the platforms: the median correlation of a gene "
        f"is {correlation:.2f}, where {expected * _MIN_PAIRED_CORRELATION} or stronger is "
        "expected. Check the sample ids, gene_map= (--gene-map) and scale= (--scale)."
    )


def _build_pipeline(
    record: ModelRecord, normalization: Pipeline, platform_map: PlatformMap
) -> Pipeline:
    """A missing value gets the same input to the rule as before, if the model imputes."""
    imputed = np.full((1, len(record.genes)), np.nan)
    for step in record.preprocessing.per_gene:
        imputed = step.apply(imputed)
    imputation = [] if np.isnan(imputed).any() else [Impute(medians=imputed[0])]
    per_gene = [*normalization.per_gene, platform_map, *imputation]
    return normalization.model_copy(update={"per_gene": per_gene})


def _summarize_platform(
    record: ModelRecord, platform: PlatformData, samples: _BridgingSamples, values: Floats
) -> TrainingSummary:
    """Raw values are described by the bridging samples, and the classes still by training."""
    summary = summarize_training(
        platform.scale,
        platform.raw[samples.is_used],
        platform.genes,
        required=samples.inputs,
        model_genes=record.genes,
        values=values,
        scores=record.rule.score(values),
        groups=[np.ones(len(values), dtype=bool)],
    )
    if (training := record.summary) is None:
        return summary
    class_fields = ("low_means", "high_means", "deviations", "score", "moments")
    return summary.model_copy(
        update={name: getattr(training, name) for name in class_fields}
        | {
            "lower_limits": np.minimum(summary.lower_limits, training.lower_limits),
            "upper_limits": np.maximum(summary.upper_limits, training.upper_limits),
        }
    )


def _compute_training_rule_sd(record: ModelRecord) -> float:
    """The SD of the rule's training scores, without any covariates' part; 0 if it is unknown."""
    training, summary = record.training, record.summary
    if not (training and summary and record.covariates):
        return training.score_sd if training else 0.0
    sample_count = training.n_positive + training.n_negative
    label_sd = math.sqrt(training.n_positive * training.n_negative) / sample_count
    within_sd = summary.score.sd / compute_inflation(sample_count)
    return math.hypot(within_sd, label_sd * (summary.score.high - summary.score.low))


def _create_notes(
    record: ModelRecord, samples: _BridgingSamples, values: Floats, panel: Sequence[str]
) -> dict[str, str]:
    """Notes on this bridge. The prefix ``bridge_`` attaches them to every prediction."""
    notes, training = {}, record.training
    if samples.paired_values is None:
        decision, mix = record.decision, ""
        if training and isinstance(decision, Threshold):
            mix = f" ({training.n_positive:,} {decision.positive}, {training.n_negative:,} "
            mix += f"{decision.negative})"
        notes["bridge_assumes_class_mix"] = (
            f"The bridge assumes that its {len(values):,} samples have a similar mix of "
            f"{decision.plural_call_noun} to the training samples{mix}. Another mix displaces the "
            "cut-off; paired samples need no such assumption."
        )
        score_sd = float(record.rule.score(values).std(ddof=1))
        training_sd = _compute_training_rule_sd(record)
        if score_sd < _MIN_SCORE_SD_RATIO * training_sd:
            notes["bridge_scores_vary_little"] = (
                f"The bridging samples' scores have an SD of {format_number(score_sd, 2)}, against "
                f"{format_number(training_sd, 2)} in training. They may be mostly of one "
                f"{decision.call_noun}, or the model may carry less signal on this platform."
            )
    elif (is_weak := np.abs(_compute_paired_correlations(samples)) < _MIN_PAIRED_CORRELATION).any():
        notes["bridge_genes_disagree"] = (
            f"The platforms correlate below {_MIN_PAIRED_CORRELATION} in "
            f"{format_count(int(is_weak.sum()), 'gene')}: "
            f"{format_truncated_list(np.array(record.genes)[is_weak].tolist())}."
        )
    if excluded_count := int((~samples.is_used).sum()):
        notes["bridge_samples_excluded"] = (
            f"The bridge excludes {format_count(excluded_count, 'sample')} with invalid, mostly "
            "missing or extreme values."
        )
    if record.preprocessing.whole_sample and not panel:
        notes["bridge_not_normalised"] = (
            "The bridged model has no reference genes, so samples must be comparable as given."
        )
    return notes
