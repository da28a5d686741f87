"""Counts per million, with TMM normalisation if asked for, by edgeR's formulas."""

import math
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from gxstats.core.errors import InputError
from gxstats.core.record import Vector
from gxstats.core.types import Floats
from gxstats.preprocessing.steps import Transform, compute_midranks

_LOG_RATIO_TRIM, _ABUNDANCE_TRIM = 0.3, 0.05
_MIN_UPPER_QUARTILE = 1e-20


class Cpm(Transform):
    """``prior_count`` is added to a library of ``library_size`` reads, by default the mean one.

    The TMM reference is the mean of the training libraries. ``reference="sample"`` takes one
    of them, as edgeR does, and so puts that patient's counts in the model.
    """

    needs_whole_sample: ClassVar[bool] = True

    step: Literal["cpm"] = "cpm"
    log: bool = True
    prior_count: float = Field(default=2, gt=0)
    library_size: float | None = Field(default=None, gt=0)
    tmm: bool = False
    reference: Literal["mean", "sample"] = "mean"
    reference_counts: Vector | None = None
    mean_factor: float = 1

    @property
    def requires_fit(self) -> bool:
        return self.tmm or (self.log and self.library_size is None)

    def fit(self, x: Floats) -> Self:
        fitted = self
        if self.tmm:
            fitted = fitted.model_copy(
                update={"reference_counts": self._select_reference_counts(x)}
            )
            mean_factor = math.exp(np.log(fitted.compute_normalization_factors(x)).mean())
            fitted = fitted.model_copy(update={"mean_factor": mean_factor})
        library_size = self.library_size or float(fitted.compute_library_sizes(x).mean())
        return fitted.model_copy(update={"library_size": library_size})

    def compute_normalization_factors(self, x: Floats) -> Floats:
        if self.reference_counts is None:
            return np.ones(len(x))
        return (
            np.array([_compute_tmm_factor(sample, self.reference_counts) for sample in x])
            / self.mean_factor
        )

    def compute_library_sizes(self, x: Floats) -> Floats:
        totals = np.array([np.nansum(np.ascontiguousarray(sample)) for sample in x])
        return np.where(totals > 0, totals, 1) * self.compute_normalization_factors(x)

    def apply(self, x: Floats) -> Floats:
        if (x < 0).any():
            raise InputError(
                f"Counts per million need counts, but the data hold {np.nanmin(x):g}. "
                "They may have been logged or centred already."
            )
        cpm = np.divide(x, self.compute_library_sizes(x)[:, None] / 1e6, order="C")
        if self.log:
            assert self.library_size is not None
            prior = self.prior_count / self.library_size
            cpm += 1e6 * prior
            cpm /= 1 + 2 * prior
            np.log2(cpm, out=cpm)
        return cpm

    def describe(self) -> str:
        text = f"{'log2 ' if self.log else ''}counts per million"
        if self.log:
            library = f"{self.library_size:,.0f} reads" if self.library_size else "mean library"
            text += f" with a prior count of {self.prior_count:g} per {library}"
        return text + (" and TMM normalisation" if self.tmm else "")

    def _select_reference_counts(self, x: Floats) -> Floats:
        if self.reference == "mean":
            return x.mean(axis=0)
        quartiles = np.quantile(x[:, x.any(axis=0)], 0.75, axis=1) / np.maximum(x.sum(axis=1), 1)
        if np.median(quartiles) < _MIN_UPPER_QUARTILE:  # sparse counts: the quartiles tie at zero
            return x[np.sqrt(x).sum(axis=1).argmax()].copy()
        return x[np.abs(quartiles - quartiles.mean()).argmin()].copy()


def _compute_tmm_factor(sample: Floats, reference: Floats) -> float:
    """The precision-weighted, doubly trimmed mean of the log ratios to the reference."""
    size, reference_size = sample.sum(), reference.sum()
    is_in_both = (sample > 0) & (reference > 0)
    sample_fractions, reference_fractions = (
        sample[is_in_both] / size,
        reference[is_in_both] / reference_size,
    )
    log_ratio, abundance = (
        np.log2(sample_fractions / reference_fractions),
        (np.log2(sample_fractions) + np.log2(reference_fractions)) / 2,
    )
    is_kept = _select_untrimmed(log_ratio, _LOG_RATIO_TRIM) & _select_untrimmed(
        abundance, _ABUNDANCE_TRIM
    )
    variance = (1 - sample_fractions) / (size * sample_fractions) + (1 - reference_fractions) / (
        reference_size * reference_fractions
    )
    is_kept &= variance > 0
    return (
        2 ** np.average(log_ratio[is_kept], weights=1 / variance[is_kept]) if is_kept.any() else 1.0
    )


def _select_untrimmed(values: Floats, trim: float) -> np.ndarray:
    ranks, trimmed_count = compute_midranks(values), math.floor(trim * len(values))
    return (ranks >= trimmed_count + 1) & (ranks <= len(values) - trimmed_count)
