"""Nested stratified subsamples: the training sets of a learning curve."""

import numbers
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gxstats.core import checks
from gxstats.core.errors import InputError
from gxstats.core.sample_metadata import SampleMetadata
from gxstats.core.split_plan import MAX_SPLITS, Split
from gxstats.core.splits import stratify_patients
from gxstats.core.types import Ints
from gxstats.resampling.schemes import kfold, require_patients

MIN_SIZE_COUNT, MAX_SIZE_COUNT = 4, 100
_FOLD_COUNT = 10
_MIN_PER_CLASS = 3
_MIN_SIZE_FRACTION = 0.2


@dataclass(frozen=True)
class Subsamples:
    """``splits`` has all the subsamples of the first size, then those of the next, and so on."""

    sizes: Ints
    splits: list[Split]

    @property
    def per_size(self) -> int:
        return len(self.splits) // len(self.sizes)


def draw_subsamples(
    metadata: SampleMetadata,
    min_per_class: int,
    sizes: int | Sequence[int],
    subsamples: int,
    rng: np.random.Generator,
) -> Subsamples:
    """Training sets of each size, in patients, each tested on all the patients outside it.

    They grow towards the training sets of 10-fold cross-validation, so that every patient is held
    out at every size, and neighbouring sizes differ by the added patients alone.
    """
    subsamples = checks.check_integer(
        "subsamples", subsamples, minimum=_FOLD_COUNT, maximum=MAX_SPLITS // 10
    )
    class_minimum = max(min_per_class, _MIN_PER_CLASS)
    require_patients(metadata, class_minimum + 2, "a learning curve")
    k = min(_FOLD_COUNT, metadata.max_folds)
    folds = (
        kfold(k, repeats=-(-subsamples // k))
        .generate_splits(metadata, class_minimum, rng)
        .splits[:subsamples]
    )
    patient, stratum = stratify_patients(metadata.outcome.get_strata(), metadata.patients)
    permutations = [
        _shuffle_stratified(np.unique(patient[fold.train]), stratum, rng) for fold in folds
    ]

    smallest = max(
        _find_min_prefix_length(permutation, metadata, class_minimum)
        for permutation in permutations
    )
    training_sizes = _resolve_sizes(sizes, smallest, min(map(len, permutations)), metadata)
    splits = [
        Split.from_test_mask(
            ~np.isin(patient, permutation[:size]), f"subsample {number} of size {size}"
        )
        for size in training_sizes
        for number, permutation in enumerate(permutations, 1)
    ]
    return Subsamples(training_sizes, splits)


def _shuffle_stratified(patients: Ints, stratum: Ints, rng: np.random.Generator) -> Ints:
    """Shuffle ``patients`` so that every prefix has about the same class proportions."""
    shuffled = rng.permutation(patients)
    position = np.empty(len(shuffled))
    for level in np.unique(stratum[shuffled]):
        members = stratum[shuffled] == level
        position[members] = (np.arange(members.sum()) + 0.5) / members.sum()
    return shuffled[np.argsort(position, kind="stable")]


def _find_min_prefix_length(patients: Ints, metadata: SampleMetadata, min_per_class: int) -> int:
    has_stratum = np.zeros((metadata.n_patients, len(metadata.outcome.stratum_labels)), dtype=bool)
    has_stratum[metadata.units.patient, metadata.units.stratum] = True
    minority_counts = (
        has_stratum[np.ix_(patients, metadata.outcome.limiting_strata)].cumsum(axis=0).min(axis=1)
    )
    return int(np.searchsorted(minority_counts, min_per_class)) + 1


def _resolve_sizes(
    sizes: int | Sequence[int], smallest: int, largest: int, metadata: SampleMetadata
) -> Ints:
    noun = metadata.unit_name
    if largest - smallest + 1 < MIN_SIZE_COUNT:
        raise InputError(
            f"There are too few {metadata.outcome.limiting_noun} for a learning curve: it needs "
            f"{MIN_SIZE_COUNT} sizes, but this method needs {smallest} {noun}s to train on "
            f"and at most {largest} are available."
        )
    if isinstance(sizes, numbers.Real) or np.ndim(sizes) != 1:
        count = checks.check_integer("sizes", sizes, minimum=MIN_SIZE_COUNT, maximum=MAX_SIZE_COUNT)  # type: ignore[arg-type]
        start = max(smallest, _MIN_SIZE_FRACTION * largest)
        return np.unique(np.linspace(start, largest, count).round().astype(np.intp))
    training_sizes = np.unique(
        [checks.check_integer("Each of sizes", size, minimum=1) for size in sizes]  # type: ignore[union-attr]
    )
    if (
        not MIN_SIZE_COUNT <= len(training_sizes) <= MAX_SIZE_COUNT
        or training_sizes[0] < smallest
        or training_sizes[-1] > largest
    ):
        raise InputError(
            f"sizes must list {MIN_SIZE_COUNT} to {MAX_SIZE_COUNT} different numbers of {noun}s, "
            f"each between {smallest} and {largest}; the rest are needed for testing."
        )
    return training_sizes
