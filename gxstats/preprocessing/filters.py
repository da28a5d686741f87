"""Filters, which change no value but determine which genes are eligible in a training set."""

from typing import Any, Literal

import numpy as np
from pydantic import Field

from gxstats.core.record import Record
from gxstats.core.text import format_percent
from gxstats.core.types import Bools, Floats, Ints


class Filter(Record):
    def summarize_samples(self, x: Floats) -> Any:
        """The per-sample input of ``compute_masks``, computed once for all training sets."""
        return x

    def compute_masks(self, summaries: Any, rows: Ints, fold: Ints, fold_count: int) -> Bools:
        """The eligible genes of each training set; set f is the ``rows`` whose fold is not f."""
        raise NotImplementedError

    def describe(self) -> str:
        raise NotImplementedError


class VariationFilter(Filter):
    step: Literal["variation_filter"] = "variation_filter"
    ratio: float = 5
    range: float = 500

    def compute_masks(self, summaries: Any, rows: Ints, fold: Ints, fold_count: int) -> Bools:
        folds = np.unique(fold)
        fold_maxima = np.stack([np.fmax.reduce(summaries[rows[fold == f]]) for f in folds])
        fold_minima = np.stack([np.fmin.reduce(summaries[rows[fold == f]]) for f in folds])
        training_maxima = np.stack(
            [np.fmax.reduce(fold_maxima[folds != f]) for f in range(fold_count)]
        )
        training_minima = np.stack(
            [np.fmin.reduce(fold_minima[folds != f]) for f in range(fold_count)]
        )
        return (training_maxima > self.ratio * training_minima) & (
            training_maxima - training_minima > self.range
        )

    def describe(self) -> str:
        return f"genes kept if max/min > {self.ratio:g} and max − min > {self.range:g} in training"


class Expressed(Filter):
    step: Literal["expressed"] = "expressed"
    share: float = Field(default=0.1, gt=0, le=1)

    def summarize_samples(self, x: Floats) -> Bools:
        return x > 0

    def compute_masks(self, summaries: Any, rows: Ints, fold: Ints, fold_count: int) -> Bools:
        detected_counts = np.stack(
            [summaries[rows[fold == f]].sum(0, np.int32) for f in range(-1, fold_count)]
        )
        sizes = len(rows) - np.bincount(fold + 1, minlength=fold_count + 1)[1:, None]
        return detected_counts.sum(axis=0) - detected_counts[1:] >= self.share * sizes - 1e-9

    def describe(self) -> str:
        return f"genes kept if above zero in {format_percent(self.share)} of the training samples"
