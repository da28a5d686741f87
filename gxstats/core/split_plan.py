"""Splits of the samples, generated and checked before anything is fitted."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from gxstats.core.errors import InputError
from gxstats.core.notes import Note
from gxstats.core.sample_metadata import SampleMetadata
from gxstats.core.text import format_count
from gxstats.core.types import Bools, Ints, Label

MAX_SPLITS = 100_000


@dataclass(frozen=True)
class Split:
    """Rows to train on and rows to test on. ``name`` is how an error refers to it."""

    name: str
    train: Ints
    test: Ints
    repeat: int = 1
    fold: Label = 1

    @classmethod
    def from_test_mask(cls, is_test: Bools, name: str, repeat: int = 1, fold: Label = 1) -> Split:
        return cls(name, np.flatnonzero(~is_test), np.flatnonzero(is_test), repeat, fold)


@dataclass(frozen=True)
class SplitPlan:
    """The splits that a scheme gives one cohort.

    ``interval`` is the kind of interval that is known to cover under these splits, if any is.
    ``correction`` names the bootstrap estimator that mixes in the apparent performance.
    ``selection_inflation`` is a further factor on the variance, for the resampled method.
    """

    description: str
    splits: list[Split]
    interval: Literal["resampled", "test_set"] | None = "resampled"
    correction: str | None = None
    notes: tuple[Note, ...] = ()
    selection_inflation: float = 1.0

    def compute_test_train_ratio(self, metadata: SampleMetadata) -> float:
        """Samples held out for each distinct sample trained on: 1/(k - 1) for k folds."""
        mean_test_size = sum(len(split.test) for split in self.splits) / len(self.splits)
        return mean_test_size / (metadata.n_samples - mean_test_size)

    def compute_inflation(self, metadata: SampleMetadata) -> float:
        """Nadeau and Bengio's factor for one pass over the samples: (2k - 1)/(k - 1)."""
        return 1.0 if self.interval == "test_set" else 2 + self.compute_test_train_ratio(metadata)

    def compute_interval_inflation(self, metadata: SampleMetadata) -> float:
        """The divisor of the patient count that gives the effective sample size of an interval."""
        return (
            1.0
            if self.interval == "test_set"
            else self.selection_inflation * self.compute_inflation(metadata)
        )

    def check_training_sizes(self, metadata: SampleMetadata, min_per_class: int) -> SplitPlan:
        """Refuse splits that leave a method too few patients of a class to train on."""
        for split in self.splits:
            label, count = metadata.find_smallest_stratum(split.train)
            if count < min_per_class:
                raise InputError(
                    f"There are too few {metadata.outcome.limiting_noun} for {self.description}: "
                    f"{split.name} would train on "
                    f"{format_count(count, metadata.unit_name)} of {label!r}, and the method needs "
                    f"{min_per_class}. Hold out fewer at a time, or add {metadata.unit_name}s."
                )
        return self
