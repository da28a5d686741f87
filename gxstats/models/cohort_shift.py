"""Detection of a shift in a whole cohort's scores. It adds a note, and never changes a call."""

import math

import numpy as np

from gxstats.core.notes import Note
from gxstats.core.text import format_number
from gxstats.core.types import Bools, Floats
from gxstats.models.model_file import ModelRecord
from gxstats.models.scale_detection import read_profiles
from gxstats.models.training_summary import TrainingSummary, convert_to_log_scale
from gxstats.models.validity import ScoredSamples

_MIN_SAMPLE_COUNT = 10
_STANDARD_ERRORS = 3
_MIN_SCORE_SHIFT_SDS = 0.25


def create_shift_notes(
    record: ModelRecord, summary: TrainingSummary, samples: ScoredSamples, is_valid: Bools
) -> list[Note]:
    """A note if no mix of the classes or risk groups would give the valid samples' means."""
    values, scores = samples.values[is_valid], samples.scores[is_valid]
    if len(scores) < _MIN_SAMPLE_COUNT or not record.genes:
        return []
    class_size = _get_summary_group_size(record)
    bridge_size = record.bridge.sample_count if record.bridge else math.inf
    tolerance = _STANDARD_ERRORS * math.sqrt(1 / len(scores) + 1 / class_size + 1 / bridge_size)
    findings, score = [], summary.score

    if abs(score.compute_excess(scores.mean())) > tolerance * score.sd:
        expected = " to ".join(
            dict.fromkeys(format_number(mean, 2) for mean in (score.low, score.high))
        )
        findings.append(
            f"the mean score is {format_number(scores.mean(), 2)}, against {expected} in training"
        )
    means = values.mean(axis=0)
    excess = np.abs(means - np.clip(means, summary.low_means, summary.high_means))
    shifted_count = int((excess > (0.25 + tolerance) * summary.deviations).sum())
    if 4 * shifted_count >= len(means):
        findings.append(f"the means of {shifted_count:,} of {len(means):,} genes have moved")
    level, score_shift = _estimate_common_shift(record, summary, samples, is_valid, tolerance)
    if abs(score_shift) > _MIN_SCORE_SHIFT_SDS * score.sd:
        findings.append(
            f"all genes are about {format_number(abs(level), 2)} log units "
            f"{'higher' if level > 0 else 'lower'} than in training, which moves the mean score "
            f"by {format_number(score_shift, 2)}"
        )
    if not findings:
        return []
    message = (
        f"The scores are shifted by more than any mix of the {record.decision.plural_call_noun} "
        "explains: "
        f"{'; '.join(findings)}. A batch or platform effect may have displaced the cut-off. "
        "Nothing was corrected; model.bridge_platform (`gxstats bridge`) makes a model for "
        "another platform or laboratory."
    )
    return [Note("shifted_scores", message)]


def _get_summary_group_size(record: ModelRecord) -> float:
    """The size of the smaller group of the training summary: a class, or half of the samples."""
    if (training := record.training) is None:
        return math.inf
    if record.outcome_kind == "survival":
        return training.sample_count // 2
    return min(training.n_positive, training.n_negative)


def _estimate_common_shift(
    record: ModelRecord,
    summary: TrainingSummary,
    samples: ScoredSamples,
    is_valid: Bools,
    tolerance: float,
) -> tuple[float, float]:
    """The cohort's shift in all genes, if significant, and its effect on the mean score."""
    # Control genes come last, and estimate the shift best.
    for profile, raw in reversed(read_profiles(summary, samples.data)):
        levels = profile.compute_level(convert_to_log_scale(raw[is_valid], summary.scale))
        if np.isnan(levels).any():
            continue
        level = float(profile.level.compute_excess(levels.mean()))
        if abs(level) <= tolerance * profile.level.sd:
            break
        raw = samples.raw[is_valid]
        corrected: Floats = raw - level if summary.is_log_scale else raw * 2**-level
        values = np.nan_to_num(record.preprocessing.apply(corrected, record.gene_positions))
        return level, float((samples.scores[is_valid] - record.rule.score(values)).mean())
    return 0.0, 0.0
