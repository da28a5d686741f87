"""Conversion of a version 1 model's content to version 2. Its scores are unchanged."""

import math
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from gxstats.core.record import Record, Vector
from gxstats.core.scale import UNLOGGED_PEAK, ValueScale
from gxstats.models.scorers import (
    CentroidScorer,
    LinearScorer,
    PairVoteScorer,
    QuadraticScorer,
    Scorer,
    divide_or_zero,
)
from gxstats.models.training_summary import (
    MAX_LOGGED_VALUE,
    Distribution,
    GeneMoments,
    ScaleProfile,
    TrainingSummary,
    compute_default_margins,
    raise_to_median,
)

# Version 1 stored no covariances. Co-expressed genes of one model correlate about this much.
_ASSUMED_CORRELATION = 0.2


class _Reference(Record):
    """The training summary of version 1. Its deviations are over both classes together."""

    scale: ValueScale
    least_peak: float
    small_share: float
    negative_share: float
    low_means: Vector
    high_means: Vector
    deviations: Vector
    low_score: float
    high_score: float
    score_deviation: float


def migrate_version_1(content: dict[str, Any]) -> dict[str, Any]:
    migrated = dict(content)
    migrated["decision"] = {
        "kind": "threshold",
        **{key: migrated.pop(key) for key in ("positive", "negative", "threshold")},
        "source": migrated.pop("threshold_source"),
    }
    if (reference := migrated.pop("reference", None)) is not None:
        migrated["summary"] = _convert_reference(_Reference.model_validate(reference), content)
    return migrated


def _convert_reference(reference: _Reference, content: dict[str, Any]) -> TrainingSummary:
    sizes = content.get("training") or {"n_positive": 10, "n_negative": 10}
    sample_count = sizes["n_positive"] + sizes["n_negative"]
    class_variance = sizes["n_positive"] * sizes["n_negative"] / sample_count**2

    def compute_within_sd(total_sd: Any, difference: Any) -> Any:
        return np.sqrt(np.maximum(total_sd**2 - class_variance * difference**2, total_sd**2 / 4))

    low, high = reference.low_means, reference.high_means
    deviations = raise_to_median(compute_within_sd(reference.deviations, high - low))
    margins = compute_default_margins(deviations, sample_count)
    score_sd = compute_within_sd(
        reference.score_deviation, reference.high_score - reference.low_score
    )
    profiles = []
    if len(low) and _preserves_log_values(content["preprocessing"], reference.scale):
        effects = TypeAdapter(Scorer).validate_python(content["rule"]).compute_gene_effects()
        half_range = abs(float((np.sign(effects) * (high - low)).mean())) / 2
        variance_ratio = _ASSUMED_CORRELATION + (1 - _ASSUMED_CORRELATION) / len(low)
        level_sd = math.sqrt((deviations**2).mean() * variance_ratio)
        level = Distribution(low=-half_range, high=half_range, sd=level_sd)
        profiles.append(
            ScaleProfile(
                genes=content["genes"], means=(low + high) / 2, deviations=deviations, level=level
            )
        )
    return TrainingSummary(
        scale=reference.scale,
        low_means=low,
        high_means=high,
        deviations=deviations,
        lower_limits=low - margins,
        upper_limits=high + margins,
        score=Distribution(low=reference.low_score, high=reference.high_score, sd=float(score_sd)),
        has_high_values=reference.scale != "logged" and reference.least_peak >= UNLOGGED_PEAK,
        profiles=profiles,
        moments=_recover_moments(reference, content),
    )


def _recover_moments(reference: _Reference, content: dict[str, Any]) -> GeneMoments | None:
    """The overall gene means, if the file shows which class has each gene's higher mean."""
    low, high, training = reference.low_means, reference.high_means, content.get("training")
    is_unlogged = reference.scale != "logged" and (high > MAX_LOGGED_VALUE).any()
    if is_unlogged or not (training and len(low)):
        return None
    sample_count = training["n_positive"] + training["n_negative"]
    imbalance = training["n_positive"] / sample_count - 0.5
    means, ranges = (low + high) / 2, high - low
    match rule := TypeAdapter(Scorer).validate_python(content["rule"]):
        case _ if not (imbalance and ranges.any()):
            pass
        case LinearScorer():  # only the weighted sum of the means matters, and that is stored
            differences = np.sign(rule.weights) * ranges
            excess = training["score_mean"] - rule.score(means[None])[0]
            means += divide_or_zero(excess, differences @ rule.weights) * differences
        case CentroidScorer():
            means += imbalance * np.sign(rule.positive - rule.negative) * ranges
        case QuadraticScorer():
            means += imbalance * (rule.means[1] - rule.means[0])
        case PairVoteScorer():
            return None
        case _:
            means += imbalance * np.sign(rule.compute_gene_effects()) * ranges
    return GeneMoments(means=means, deviations=reference.deviations, sample_count=sample_count)


def _preserves_log_values(pipeline: dict[str, Any], scale: ValueScale) -> bool:
    """Whether the processed means are also the means of the raw values on a log scale."""
    steps = [
        (step["step"], step.get("base"))
        for step in [*pipeline["whole_sample"], *pipeline["per_gene"]]
        if step["step"] not in ("clip", "impute")
    ]
    return steps == ([] if scale == "logged" else [("log", 2)])
