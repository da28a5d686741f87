"""What a training set determines about reference genes: the panel, the prior and the limits.

None of it uses the outcome. All computation is on log values that rise with expression, so Ct
values are negated.
"""

import math
from typing import Literal

import numpy as np

from gxstats.core.aggregation import compute_row_medians
from gxstats.core.errors import InputError
from gxstats.core.jit import jit
from gxstats.core.types import Bools, Floats, Ints
from gxstats.preprocessing.filters import Filter
from gxstats.preprocessing.reference import (
    PanelScale,
    ReferenceGenes,
    compute_levels,
    convert_to_logs,
)

PANEL_SIZE = 50
# A reference gene is detected in this fraction of the training samples.
_MIN_DETECTED_FRACTION = 0.9
# A gene that the classifier may use exceeds the noise count in this fraction of them.
_MIN_QUANTIFIED_FRACTION = 0.1
# The largest depth-dependent bias of a log count, in Poisson standard deviations.
_MAX_BIAS = 1 / 16
# A minimum is a censoring value if this fraction of the samples have it, or have theirs in
# _MIN_TIED_SHARE of their genes.
_MIN_CENSORED_FRACTION, _MIN_TIED_FRACTION = 0.25, 0.01
# A first estimate of each sample's level uses at most this many genes.
_MAX_PILOT_GENES = 256
# A grid is sought in a sample's _GRID_VALUES smallest distinct values. Continuous values pass with
# a probability of about _MAX_READS_IN_GAP * (2 * _GRID_TOLERANCE) ** (_MIN_GRID_GAPS - 1).
_GRID_VALUES, _MIN_GRID_GAPS, _MAX_READS_IN_GAP, _GRID_TOLERANCE = 12, 7, 32, 0.05


class PanelSelector:
    """Fits one ``ReferenceGenes`` step to any rows of one matrix."""

    def __init__(self, step: ReferenceGenes, x: Floats) -> None:
        self.step, self.sign = step, -1.0 if step.scale == "ct" else 1.0
        if step.scale == "unlogged":
            self.logs = convert_to_logs(x.astype(np.float32, order="C"), step.scale)
        else:
            self.logs = np.ascontiguousarray(x if self.sign > 0 else -x)
        source = x if step.scale == "unlogged" else self.logs
        summaries = np.reshape([_summarize_minimum(row, step.scale) for row in source], (-1, 3))
        self.minima, self.has_tied_minimum, self.read_sizes = summaries.T

    def fit_panel(
        self, rows: Ints, *, order_only: bool = False
    ) -> tuple[ReferenceGenes, Bools | None]:
        """The fitted step, and a mask of the genes above the noise limit (None if no limit).

        With ``order_only`` the step will not be applied, so the limit assumes no prior.
        """
        step, floors = self.step, self._find_floors(rows)
        columns, means, levels = self._measure_panel(rows, floors)

        prior, limit, threshold = 1.0, None, None
        if (is_censored := np.isfinite(floors - levels)).any():
            limit = _find_trimmed_range((floors - levels)[is_censored])[1]
        if step.scale == "unlogged":  # below the prior the transform is linear, so unbiased
            prior = self._find_noise_limit(rows, levels, None)
            threshold = prior if order_only else prior / 4
        elif step.scale != "ct" and limit is not None:
            threshold = self._find_noise_limit(rows, levels, limit)
        if limit is not None:
            limit = 2**limit if step.scale == "unlogged" else self.sign * limit

        in_panel, panel_means = np.zeros((2, self.logs.shape[1]))
        in_panel[columns], panel_means[columns] = 1, self.sign * means
        fields = {"in_panel": in_panel, "panel_means": panel_means, "limit": limit, "prior": prior}
        fitted = step.model_copy(update=fields | {"genes": None})
        if threshold is None:
            return fitted, None
        counts = _count_above(self.logs, rows, levels + math.log2(threshold))
        return fitted, counts >= _MIN_QUANTIFIED_FRACTION * len(rows) - 1e-9

    def estimate_depths(self, rows: Ints) -> tuple[Floats, Floats]:
        """Each sample's level, and the log2 of the reads at that level.

        Both are all NaN for Ct values, and for logged values that do not reveal a read's size.
        """
        read_sizes = self.read_sizes[rows]
        if np.isfinite(read_sizes).mean() >= _MIN_CENSORED_FRACTION and self.step.scale != "ct":
            # The samples without zeros are the deep ones, in which a read is smallest.
            read_sizes = np.nan_to_num(read_sizes, nan=_find_trimmed_range(read_sizes)[0])
        elif self.step.scale == "unlogged":
            read_sizes = np.zeros(len(rows))
        else:
            return np.full(len(rows), np.nan), np.full(len(rows), np.nan)
        _, _, levels = self._measure_panel(rows, self._find_floors(rows))
        levels = np.nan_to_num(levels, nan=np.nanmedian(levels))
        # Clipped, so that one failed library does not set the noise of its class.
        return levels, np.clip(levels - read_sizes, *_find_trimmed_range(levels - read_sizes))

    def _measure_panel(self, rows: Ints, floors: Floats) -> tuple[Ints, Floats, Floats]:
        """The panel's columns, their means relative to the level, and each sample's level."""
        columns = self._select_columns(rows, floors)
        panel = self.logs[np.ix_(rows, columns)].astype(np.float64)
        means, levels = _decompose_panel(panel)
        levels[np.isnan(panel).all(axis=1)] = np.nan
        return columns, means, levels

    def _find_floors(self, rows: Ints) -> Floats:
        """Each sample's censoring value, such as log(0 + 1) or the last cycle; else -inf.

        Subtracting the level from it would give a gene that measures nothing but depth.
        """
        if (limit := self.step.detection_limit) is not None:
            if self.step.scale == "unlogged":
                return np.full(len(rows), math.log2(limit) if limit > 0 else -np.inf)
            return np.full(len(rows), self.sign * limit)
        minima, min_count = self.minima[rows], max(3, _MIN_CENSORED_FRACTION * len(rows))
        if np.count_nonzero(minima == minima.min()) >= min_count:
            return np.full(len(rows), minima.min())
        if self.has_tied_minimum[rows].sum() >= min_count:  # a floor for each sample, as in voom
            return np.where(self.has_tied_minimum[rows], minima, -np.inf)
        return np.full(len(rows), -np.inf)

    def _find_noise_limit(self, rows: Ints, levels: Floats, log_floor: float | None) -> float:
        """The minimum unlogged value, relative to the level, that depth does not bias."""
        low_level, high_level = _find_trimmed_range(levels)
        noise_count = _compute_noise_count(low_level, high_level)
        if log_floor is not None and self.step.detection_limit is not None:
            # Background noise crosses the limit more often in a dim array.
            return min((1 + noise_count / 4) * 2**log_floor, 1)
        # In raw counts a read is 1. In CPM or TPM, only the smallest values reveal the depth.
        log_unit = -low_level if log_floor is None else min(log_floor, -low_level)
        noise_limit = (1 + noise_count) * 2 ** min(log_unit, 0)
        depths = levels - self.read_sizes[rows]
        if np.isfinite(depths).mean() >= 0.5:
            low_depth, high_depth = _find_trimmed_range(depths)
            read_limit = _compute_noise_count(low_depth, high_depth) * 2 ** min(-low_depth, 0)
            noise_limit = max(noise_limit, read_limit)
        return min(noise_limit, 1)

    def _select_columns(self, rows: Ints, floors: Floats) -> Ints:
        """Of the more expressed half of the detected genes, those that vary least."""
        if self.step.in_panel is not None:
            named_columns = self.step.panel_columns
            if np.isnan(self.logs[np.ix_(rows, named_columns)]).all(axis=0).any():
                raise InputError(
                    "A reference gene in genes= is zero or missing in every training sample. "
                    "Name only genes that are expressed."
                )
            return named_columns
        counts, sums = _sum_above(self.logs, rows, floors)
        if not counts.any():  # a constant matrix is all at its own minimum
            counts, sums = _sum_above(self.logs, rows, floors - np.inf)
        if not counts.any():
            raise InputError(
                "Every value of the training samples is zero or missing, so there are no "
                "reference genes. Check that the matrix holds expression values."
            )
        detected = np.flatnonzero(counts >= _MIN_DETECTED_FRACTION * counts.max())
        means = sums[detected] / counts[detected]
        size = min(PANEL_SIZE, (len(detected) + 1) // 2)
        rank = max(len(detected) - max(len(detected) // 2, 2 * size), 0)
        is_high = means >= np.partition(means, rank)[rank]
        candidates, means = detected[is_high], means[is_high]

        stride = 1 + len(candidates) // _MAX_PILOT_GENES
        levels = compute_row_medians(
            self.logs[np.ix_(rows, candidates[::stride])] - means[::stride]
        )
        variances = _compute_variances(self.logs, rows, levels, candidates, means)
        shortlist = np.flatnonzero(variances <= np.partition(variances, size - 1)[size - 1])
        return np.sort(candidates[shortlist[variances[shortlist].argsort(kind="stable")[:size]]])


class LowCountFilter(Filter):
    """The filter of ``ReferenceGenes`` by itself, for pair votes: ties at zero measure depth."""

    step: Literal["low_count"] = "low_count"
    scale: PanelScale

    def summarize_samples(self, x: Floats) -> PanelSelector:
        return PanelSelector(ReferenceGenes(scale=self.scale), x)

    def compute_masks(
        self, summaries: PanelSelector, rows: Ints, fold: Ints, fold_count: int
    ) -> Bools:
        masks = [
            summaries.fit_panel(rows[fold != index], order_only=True)[1]
            for index in range(fold_count)
        ]
        all_genes = np.ones(summaries.logs.shape[1], dtype=bool)
        return np.stack([all_genes if mask is None else mask for mask in masks])

    def describe(self) -> str:
        return "genes kept if their counts are high enough not to depend on depth"


def _summarize_minimum(sample: Floats, scale: PanelScale | None) -> tuple[float, bool, float]:
    """The log minimum, whether many genes have it, and the log2 of one read (else NaN).

    An unlogged zero is below every limit at any depth, so its log minimum is -inf.
    """
    minimum = np.fmin.reduce(sample, initial=np.inf)
    tie_count, others = np.count_nonzero(sample == minimum), sample[sample > minimum]
    is_tied = tie_count >= max(3, _MIN_TIED_FRACTION * len(sample))
    read_size = _find_grid_spacing(sample[:_MAX_PILOT_GENES].copy(), scale == "unlogged")
    if math.isnan(read_size) and is_tied and len(others):
        # About half as many genes have one read as have none, and seldom over a tenth of all.
        rank = min(int(tie_count) // 4, len(others) // 10)
        gap = np.partition(others, rank)[rank] - minimum
        read_size = math.log2(gap)
        if scale != "unlogged":  # log2(2**(minimum + gap) - 2**minimum)
            read_size = minimum + gap + math.log2(-math.expm1(-gap * math.log(2)))
    if scale == "unlogged":  # in the precision of the logs that it is compared with
        minimum = np.log2(np.float32(minimum)) if minimum > 0 else -np.inf
    return minimum, bool(is_tied), read_size


@jit
def _find_grid_spacing(sample: Floats, is_unlogged: bool) -> float:
    """The log2 of the step between the smallest unlogged values, if they lie on a grid; else NaN.

    Counts stay on a grid of one read when they are scaled to CPM or offset by a pseudocount.
    """
    values = np.unique(sample[~np.isnan(sample)])[:_GRID_VALUES]
    gaps = np.diff(values if is_unlogged else np.exp2(values))
    if len(gaps) >= _MIN_GRID_GAPS and gaps.min() > 0:
        for reads in range(1, _MAX_READS_IN_GAP + 1):
            steps = gaps * (reads / gaps.min())
            if np.abs(steps - np.rint(steps)).max() < _GRID_TOLERANCE:
                return math.log2(gaps.min() / reads)
    return math.nan


def _compute_noise_count(low_depth: float, high_depth: float) -> float:
    """The count above which the log's bias differs by less than ``_MAX_BIAS`` between depths.

    The log of a count m is biased by 1 / 2m, which is 1 / (2 sqrt(m)) standard deviations.
    """
    return ((1 - 2 ** (low_depth - high_depth)) / (2 * _MAX_BIAS)) ** 2


def _decompose_panel(panel: Floats) -> tuple[Floats, Floats]:
    """Each reference gene's mean relative to the level, and each sample's level."""
    means = compute_levels(panel.T, np.zeros(len(panel)))
    if np.isnan(panel).any():  # a gene's missing values may be those of the shallow samples
        means = compute_levels(panel.T, compute_levels(panel, means))
    means -= means.mean()
    return means, compute_levels(panel, means)


def _find_trimmed_range(values: Floats) -> tuple[float, float]:
    """The 5th and 95th percentiles, so that one failed library does not set the limits."""
    ordered = np.sort(values[~np.isnan(values)])
    trimmed_count = (len(ordered) + 10) // 20
    return float(ordered[trimmed_count]), float(ordered[-1 - trimmed_count])


@jit
def _sum_above(logs: Floats, rows: Ints, limits: Floats) -> tuple[Floats, Floats]:
    counts, sums = np.zeros(logs.shape[1]), np.zeros(logs.shape[1])
    for i in range(len(rows)):
        values, limit = logs[rows[i]], limits[i]
        for g in range(len(values)):
            counts[g] += 1.0 if values[g] > limit else 0.0
            sums[g] += values[g] if values[g] > limit else 0.0
    return counts, sums


@jit
def _count_above(logs: Floats, rows: Ints, limits: Floats) -> Floats:
    counts = np.zeros(logs.shape[1])
    for i in range(len(rows)):
        values, limit = logs[rows[i]], limits[i]
        for g in range(len(values)):
            counts[g] += 1.0 if values[g] >= limit else 0.0
    return counts


@jit
def _compute_variances(
    logs: Floats, rows: Ints, levels: Floats, columns: Ints, means: Floats
) -> Floats:
    """The mean squared residual of ``columns``. A missing value counts as a residual of 1."""
    centers, squares = np.zeros(logs.shape[1]), np.zeros(logs.shape[1])
    for j in range(len(columns)):
        centers[columns[j]] = means[j]
    for i in range(len(rows)):
        values, level = logs[rows[i]], levels[i]
        for g in range(len(values)):
            residual = values[g] - level - centers[g]
            squares[g] += 1.0 if np.isnan(residual) else residual * residual
    return squares[columns] / len(rows)
