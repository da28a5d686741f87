"""Another platform's scale and normalisation, determined from unlabelled bridging samples."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gxstats.core import checks
from gxstats.core.aggregation import compute_row_medians
from gxstats.core.errors import InputError
from gxstats.core.scale import SampleRanges, ValueScale
from gxstats.core.types import Bools, Floats, Ints
from gxstats.io.attributes import get_declared_scale
from gxstats.models.gene_lookup import GeneLookup
from gxstats.models.model_file import ModelRecord
from gxstats.models.training_summary import compute_row_means
from gxstats.preprocessing.reference import (
    PanelScale,
    ReferenceGenes,
    compute_levels,
    convert_to_logs,
)
from gxstats.preprocessing.steps import Clip, Log, Transform

SCALE_CHOICES = ("logged", "unlogged", "counts", "ct")

_MIN_PANEL_SIZE, _MAX_PANEL_SIZE = 5, 50
_MIN_DETECTED_SHARE = 0.9
_MIN_CENSORED_COUNT = 3
_MAX_PRIOR = 1 / 32  # relative to the panel's level
_ARRAY_FLOOR = 20


@dataclass(frozen=True)
class PlatformData:
    """All genes that the bridging samples have a value for, sorted by the model's ids."""

    genes: pd.Index
    raw: Floats
    scale: ValueScale
    is_scale_inferred: bool

    @classmethod
    def from_lookup(cls, data: GeneLookup, scale: str | None) -> PlatformData:
        genes = pd.Index(sorted(data.columns))
        raw = data.read_optional(genes.tolist())
        is_measured = ~np.isnan(raw).all(axis=0)
        genes, raw = genes[is_measured], raw[:, is_measured]
        if not len(genes):
            raise InputError("expression has no numeric value. Give samples by genes.")
        if scale is None:
            ranges = SampleRanges(raw[~np.isnan(raw).all(axis=1)], get_declared_scale(data.table))
            return cls(genes, raw, ranges.infer_scale(), is_scale_inferred=True)
        scales: dict[str, ValueScale] = {
            "logged": "logged",
            "unlogged": "intensities with negatives" if (raw < 0).any() else "intensities",
            "counts": "counts",
            "ct": "ct",
        }
        checks.check_choice("scale", scale, SCALE_CHOICES)
        return cls(genes, raw, scales[scale], is_scale_inferred=False)

    @property
    def panel_scale(self) -> PanelScale:
        return self.scale if self.scale in ("logged", "ct") else "unlogged"

    @property
    def direction(self) -> int:
        """-1 if a higher value means less expression, otherwise 1."""
        return -1 if self.scale == "ct" else 1

    def get_values(self, genes: Sequence[str]) -> Floats:
        return self.raw[:, self.genes.get_indexer(pd.Index(genes))]

    def compute_logs(self) -> Floats:
        """Log values that rise with expression; NaN where a gene is missing or undetected."""
        logs = self.direction * convert_to_logs(self.raw, self.panel_scale)
        if (limit := self.find_censoring_value()) is None:
            return logs
        return np.where(self.raw == limit, np.nan, logs)

    def find_censoring_value(self) -> float | None:
        """The value of a non-detect on a log scale, such as log(0 + 1) or the last cycle."""
        if self.panel_scale == "unlogged":
            return None
        extreme = float(self.direction * np.nanmin(self.direction * self.raw))
        return extreme if (self.raw == extreme).sum() >= _MIN_CENSORED_COUNT else None


def select_panel(record: ModelRecord, platform: PlatformData) -> list[str]:
    """The model's reference genes, if most are detected; otherwise the platform's most stable.

    Logged values get no panel if the model had no normalisation, or if there are too few genes.
    """
    if platform.scale == "logged" and not record.preprocessing.whole_sample:
        return []
    logs = platform.compute_logs()
    counts = (~np.isnan(logs)).sum(axis=0)
    is_detected = counts >= max(_MIN_DETECTED_SHARE * counts.max(), 1)
    detected = set(platform.genes[is_detected])
    panel = [gene for gene in record.reference_genes if gene in detected]
    if 2 * len(panel) >= len(record.reference_genes) > 0:
        return panel
    columns = np.flatnonzero(is_detected & ~platform.genes.isin(record.genes))
    carries_input_amount = platform.scale in ("counts", "ct")
    if len(columns) >= (1 if carries_input_amount else _MIN_PANEL_SIZE):
        return platform.genes[_select_stable_columns(logs, columns)].tolist()
    if carries_input_amount and platform.is_scale_inferred:
        raise InputError(
            f"expression has {describe_scale(platform.scale)}, which depend on the amount of "
            "input, but no reference gene to normalise them by. Add reference genes or, if the "
            f"values are normalised already, give scale={platform.scale!r} (--scale)."
        )
    return []


def fit_normalization(
    platform: PlatformData, genes: Sequence[str], panel: Sequence[str]
) -> list[Transform]:
    """Steps that turn the values of ``genes``, which include ``panel``, into log values."""
    scale, has_negatives = platform.panel_scale, platform.scale == "intensities with negatives"
    if not panel:
        floor = _ARRAY_FLOOR if has_negatives else 0
        return [Clip(floor=floor), Log(offset=1)] if scale == "unlogged" else []
    in_panel = np.isin(genes, panel)
    logs = convert_to_logs(platform.get_values(genes)[:, in_panel], scale)
    means = np.nan_to_num(compute_row_means(logs.T))
    panel_means = np.zeros(len(genes))
    panel_means[in_panel] = means - means.mean()
    levels = compute_levels(logs, panel_means[in_panel])[~np.isnan(logs).all(axis=1)]
    # The limit is relative to the level, so it must cover the samples with the least input.
    low_level = platform.direction * float(np.quantile(platform.direction * levels, 0.05))
    prior, limit = 1.0, platform.find_censoring_value()
    if scale == "unlogged":
        prior = min(math.exp2(-low_level), _MAX_PRIOR)
        limit = min(_ARRAY_FLOOR * math.exp2(-low_level), _MAX_PRIOR) if has_negatives else None
    elif limit is not None:
        limit -= low_level
    step = ReferenceGenes(
        scale=scale,
        in_panel=in_panel.astype(float),
        panel_means=panel_means,
        prior=prior,
        limit=limit,
    )
    return [step]


def describe_scale(scale: ValueScale) -> str:
    return {"logged": "logged values", "ct": "Ct values", "counts": "counts"}.get(
        scale, "unlogged values"
    )


def _select_stable_columns(logs: Floats, columns: Ints) -> Ints:
    """The columns that vary least about the sample's median; of many, the more expressed."""
    means = compute_row_means(logs[:, columns].T)
    if len(columns) > 4 * _MAX_PANEL_SIZE:
        is_high: Bools = means >= np.median(means)
        columns, means = columns[is_high], means[is_high]
    differences = logs[:, columns] - means
    variances = compute_row_means((differences - compute_row_medians(differences)[:, None]).T ** 2)
    size = min(max(len(columns) // 2, _MIN_PANEL_SIZE), _MAX_PANEL_SIZE)
    return np.sort(columns[variances.argsort(kind="stable")[:size]])
