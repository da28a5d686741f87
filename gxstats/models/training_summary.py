"""The aggregates of its training data that a locked model stores for the validity check."""

from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from gxstats.core.aggregation import compute_row_medians
from gxstats.core.record import Record, Vector
from gxstats.core.scale import ValueScale
from gxstats.core.types import Bools, Floats, Ints

#: No logged value is this large, whatever the base.
MAX_LOGGED_VALUE = 30
_LOG_SCALES = ("logged", "ct")
_LIMIT_SDS = 5  # a normal value exceeds this about once in two million
_EXTREME_FACTOR = 1.5  # extends the limits of a gene with heavy tails
_MIN_PROFILE_GENES, _MAX_PROFILE_GENES = 30, 200
_MIN_GENES_FOR_SPREAD = 5
# Within one cohort these can be zero, as after per-array standardisation.
_MIN_LEVEL_SD_FRACTION, _MIN_SPREAD_SD = 0.1, 0.03
_MAX_ZERO_SHARE, _MAX_NEGATIVE_SHARE = 1e-4, 0.01
_SUFFICIENT_COUNT, _SHALLOW_FRACTION = 30, 1 / 8


class Distribution(Record):
    """A per-sample statistic: its lower and higher class mean, and its within-class SD."""

    low: float
    high: float
    sd: float

    @classmethod
    def estimate(cls, values: Floats, groups: Sequence[Bools], min_sd: float) -> Distribution:
        means, sds = _compute_class_moments(values[:, None], groups)
        sd = max(float(sds.max()), min_sd) * compute_inflation(len(values))
        return cls(low=float(means.min()), high=float(means.max()), sd=sd)

    def compute_excess(self, values: Floats | float) -> Floats:
        """The signed distance from the interval between the class means."""
        return values - np.clip(values, self.low, self.high)


class GeneMoments(Record):
    """Each gene's mean and SD over all classes, after preprocessing: the target of a bridge."""

    means: Vector
    deviations: Vector
    sample_count: int = Field(ge=2)
    is_unlogged: bool = False  # the rule takes unlogged values, so these describe log2(1 + value)

    @classmethod
    def estimate(cls, values: Floats, *, may_be_unlogged: bool) -> GeneMoments:
        is_unlogged = may_be_unlogged and bool((values > MAX_LOGGED_VALUE).any())
        logged = convert_to_log_scale(values, "intensities") if is_unlogged else values
        counts = np.maximum((~np.isnan(logged)).sum(axis=0), 2)
        variances = np.nan_to_num(_compute_row_variances(logged.T)) * counts / (counts - 1)
        return cls(
            means=np.nan_to_num(compute_row_means(logged.T)),
            deviations=np.sqrt(variances),
            sample_count=len(values),
            is_unlogged=is_unlogged,
        )


class ScaleProfile(Record):
    """The level and spread of a sample's raw values over a set of genes, on a log scale."""

    genes: list[str]
    means: Vector
    deviations: Vector
    level: Distribution
    spread: Distribution | None = None
    residual_limits: Vector | None = None  # of a gene's distance from the sample's own level
    min_median_count: float | None = None

    @model_validator(mode="after")
    def _check_lengths(self) -> Self:
        vectors = (self.means, self.deviations, self.residual_limits)
        if any(vector is not None and len(vector) != len(self.genes) for vector in vectors):
            raise ValueError("a scale profile needs one value per gene")
        if self.level.sd <= 0 or (self.spread and self.spread.sd <= 0):
            raise ValueError("a scale profile needs standard deviations above 0")
        return self

    @property
    def has_many_genes(self) -> bool:
        return self.spread is not None and len(self.genes) >= _MIN_PROFILE_GENES

    def compute_level(self, logged: Floats) -> Floats:
        return compute_row_means(logged - self.means)

    def compute_spread(self, logged: Floats) -> Floats:
        """The log ratio of a sample's SD across its measured genes to the expected SD."""
        is_missing = np.isnan(logged)
        expected = _compute_row_variances(np.where(is_missing, np.nan, self.means))
        expected += compute_row_means(np.where(is_missing, np.nan, self.deviations**2))
        spread = np.log(np.maximum(_compute_row_variances(logged) / expected, 1e-12)) / 2
        return np.where((~is_missing).sum(axis=1) >= _MIN_GENES_FOR_SPREAD, spread, np.nan)

    def compute_residuals(self, logged: Floats) -> Floats:
        differences = logged - self.means
        return differences - compute_row_medians(differences)[:, None]


class TrainingSummary(Record):
    """The vectors describe the model's genes after preprocessing.

    Limits lie a whole number of deviations from a class mean, so they are no patient's value.
    """

    scale: ValueScale
    low_means: Vector
    high_means: Vector
    deviations: Vector  # within classes
    lower_limits: Vector
    upper_limits: Vector
    score: Distribution
    has_high_values: bool  # every sample had a raw value far above any logged one
    is_zero_failure: bool = False  # training values were positive, so 0 is a failed measurement
    #: The first covers required genes. Any other covers control genes, which new data may omit.
    profiles: list[ScaleProfile] = []  # noqa: RUF012
    moments: GeneMoments | None = None

    @property
    def is_log_scale(self) -> bool:
        return self.scale in _LOG_SCALES


def summarize_training(
    scale: ValueScale,
    raw: Floats,
    genes: Iterable[object],
    *,
    required: Sequence[str],
    model_genes: Sequence[str],
    values: Floats,
    scores: Floats,
    groups: Sequence[Bools],
) -> TrainingSummary:
    """Summarize ``raw``, whose columns are ``genes``, and the model genes' processed ``values``.

    ``groups`` are the masks of the two classes; for time to event, of the lower and the upper half
    of the scores; and without labels, one mask of all samples.
    """
    ids = np.array([str(gene) for gene in genes], dtype=object)
    column_of = {gene: column for column, gene in enumerate(ids)}
    required_columns = np.array([column_of[gene] for gene in required], dtype=np.intp)
    model_columns = np.array([column_of[gene] for gene in model_genes], dtype=np.intp)

    controls = np.setdiff1d(np.arange(len(ids)), required_columns)
    profiles: list[ScaleProfile] = []
    for columns in (_select_required_columns(required_columns, model_columns), controls):
        selected = _select_profile_columns(raw, columns, scale)
        if len(selected) >= (_MIN_GENES_FOR_SPREAD if profiles else 1):
            profiles.append(_fit_profile(scale, raw[:, selected], ids[selected].tolist(), groups))
        if not profiles:
            break
    if scale == "counts" and profiles and len(model_columns):
        count = _compute_min_median_count(
            raw[:, [column_of[gene] for gene in profiles[0].genes]], raw[:, model_columns]
        )
        profiles[0] = profiles[0].model_copy(update={"min_median_count": count})

    means, sds = _compute_class_moments(values, groups)
    order = np.argsort(means, axis=0, kind="stable")
    means, sds = np.take_along_axis(means, order, 0), np.take_along_axis(sds, order, 0)
    deviations = raise_to_median(np.sqrt((sds**2).mean(axis=0)))
    minimum = _LIMIT_SDS * compute_inflation(len(values)) * np.maximum(sds[[0, -1]], deviations)
    extremes = np.stack([means[0] - values.min(axis=0), values.max(axis=0) - means[-1]])
    below, above = _compute_margins(minimum, extremes, deviations)
    peaks = np.fmax.reduce(raw.take(required_columns, axis=1), axis=1, initial=0.0)
    return TrainingSummary(
        scale=scale,
        low_means=means[0],
        high_means=means[-1],
        deviations=deviations,
        lower_limits=means[0] - below,
        upper_limits=means[-1] + above,
        score=Distribution.estimate(scores, groups, min_sd=float(scores.std()) / 2),
        has_high_values=scale not in _LOG_SCALES and bool(peaks.min() >= 10 * MAX_LOGGED_VALUE),
        is_zero_failure=scale != "counts" and _is_strictly_positive_scale(raw),
        profiles=profiles,
        moments=GeneMoments.estimate(values, may_be_unlogged=scale not in _LOG_SCALES),
    )


def compute_default_margins(deviations: Floats, sample_count: int) -> Floats:
    """The distance from a class mean to a limit, where the training extremes are unknown."""
    return _LIMIT_SDS * compute_inflation(sample_count) * deviations


def compute_inflation(sample_count: int) -> float:
    """The ratio of Student's quantile to the normal one at 5 SDs, to first order."""
    return 1 + (_LIMIT_SDS**2 + 1) / (4 * max(sample_count - 2, 1))


def raise_to_median(deviations: Floats) -> Floats:
    """A gene that was almost constant in training takes the typical deviation."""
    varying = deviations[deviations > 1e-9]
    return np.maximum(deviations, np.median(varying) if len(varying) else 1.0)


def convert_to_log_scale(raw: Floats, scale: ValueScale) -> Floats:
    return raw if scale in _LOG_SCALES else np.log2(1 + np.maximum(raw, 0))


def compute_row_means(x: Floats) -> Floats:
    """Means of the measured values; NaN, without a warning, for an empty row."""
    counts = (~np.isnan(x)).sum(axis=1)
    return np.nansum(np.ascontiguousarray(x), axis=1) / np.where(counts > 0, counts, np.nan)


def _is_strictly_positive_scale(raw: Floats) -> bool:
    """Whether 0 practically never occurs, and lies below almost all values."""
    return bool((raw == 0).mean() < _MAX_ZERO_SHARE and (raw < 0).mean() < _MAX_NEGATIVE_SHARE)


def _compute_row_variances(x: Floats) -> Floats:
    return compute_row_means((x - compute_row_means(x)[:, None]) ** 2)


def _compute_class_moments(values: Floats, groups: Sequence[Bools]) -> tuple[Floats, Floats]:
    """Means and SDs with one row per class. A class without values takes the overall ones."""
    overall = np.nan_to_num(compute_row_means(values.T))
    means = np.stack([compute_row_means(values[group].T) for group in groups])
    variances = np.stack([_compute_row_variances(values[group].T) for group in groups])
    sizes = np.array([[max(group.sum(), 2)] for group in groups])
    sds = np.sqrt(np.nan_to_num(variances) * sizes / (sizes - 1))
    return np.where(np.isnan(means), overall, means), sds


def _compute_margins(minimum: Floats, extremes: Floats, deviations: Floats) -> Floats:
    return np.maximum(minimum, np.ceil(_EXTREME_FACTOR * extremes / deviations) * deviations)


def _select_required_columns(required_columns: Ints, model_columns: Ints) -> Ints:
    """Genes that only normalise are unaffected by the class, so they show the scale best.

    If they are too few to show the spread, the model's genes join them, the weakest first.
    """
    normalizers = np.setdiff1d(required_columns, model_columns)
    has_many_genes = len(required_columns) >= _MIN_PROFILE_GENES
    if len(normalizers) >= (_MIN_PROFILE_GENES if has_many_genes else _MIN_GENES_FOR_SPREAD):
        return normalizers
    columns = np.concatenate([normalizers, model_columns[::-1]])[:_MAX_PROFILE_GENES]
    return required_columns[np.isin(required_columns, columns)]


def _select_profile_columns(raw: Floats, columns: Ints, scale: ValueScale) -> Ints:
    """Evenly spaced genes that were measured, and detected if there are many to choose from."""
    has_surplus = len(columns) > _MAX_PROFILE_GENES
    columns = columns[:: 1 + len(columns) // (10 * _MAX_PROFILE_GENES)]
    candidates = raw.take(columns, axis=1)
    is_usable = np.isnan(candidates).mean(axis=0) < 0.5
    if has_surplus and scale not in _LOG_SCALES:
        is_detected = is_usable & ((candidates > 0).mean(axis=0) > 0.9)
        is_usable = is_detected if is_detected.sum() >= _MIN_PROFILE_GENES else is_usable
    columns = columns[is_usable]
    return columns[:: 1 + max(len(columns) - 1, 0) // _MAX_PROFILE_GENES]


def _fit_profile(
    scale: ValueScale, raw: Floats, genes: list[str], groups: Sequence[Bools]
) -> ScaleProfile:
    logged = convert_to_log_scale(raw, scale)
    means = compute_row_means(logged.T)
    deviations = np.sqrt(_compute_row_variances(logged.T))
    deviations = np.where(deviations > 1e-9, deviations, raise_to_median(deviations))
    min_level_sd = _MIN_LEVEL_SD_FRACTION * float(np.median(deviations))
    level = Distribution.estimate(compute_row_means(logged - means), groups, min_level_sd)
    profile = ScaleProfile(genes=genes, means=means, deviations=deviations, level=level)
    if len(genes) < _MIN_GENES_FOR_SPREAD:
        return profile
    residuals = np.abs(profile.compute_residuals(logged)).T
    units = raise_to_median(np.sqrt(compute_row_means(residuals**2)))
    minimum = compute_default_margins(units, len(raw))
    # The spread of n normal values has this sampling SD, which selected genes understate.
    sampling_sd = (deviations**2).mean() / (means.var() + (deviations**2).mean())
    min_spread_sd = max(_MIN_SPREAD_SD, float(np.sqrt(sampling_sd / (2 * len(genes)))))
    return profile.model_copy(
        update={
            "spread": Distribution.estimate(profile.compute_spread(logged), groups, min_spread_sd),
            "residual_limits": _compute_margins(minimum, np.fmax.reduce(residuals, axis=1), units),
        }
    )


def _compute_min_median_count(profile_counts: Floats, model_counts: Floats) -> float | None:
    """A library is too shallow if it is far below the usual depth and its model genes are low."""
    medians = compute_row_medians(profile_counts)
    typical_count = max(float(np.nanmedian(compute_row_means(model_counts.T))), 1)
    fraction = min(_SHALLOW_FRACTION, _SUFFICIENT_COUNT / typical_count)
    limit = min(fraction * np.nanmedian(medians), np.nanquantile(medians, 0.05) / 4)
    return float(f"{limit:.2g}") if limit > 0 else None
