"""Any scikit-learn splitter as a scheme."""

import copy
import itertools
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from gxstats.core.errors import InputError
from gxstats.core.notes import Note
from gxstats.core.sample_metadata import SampleMetadata
from gxstats.core.split_plan import MAX_SPLITS, Split, SplitPlan
from gxstats.resampling.schemes import Scheme

_NO_INTERVAL_NOTE = Note(
    "no_interval",
    "No interval is known to cover under these splits, so none is given. Stratified k-fold "
    "splitters and the schemes of gxstats have one.",
)


def as_scheme(scheme: object, default: Scheme) -> Scheme:
    if scheme is None:
        return default
    if isinstance(scheme, Scheme):
        return scheme
    if hasattr(scheme, "get_n_splits") and not isinstance(scheme, type):
        return Splitter(scheme)
    raise InputError(
        f"scheme must be a scheme such as gx.kfold(5) or gx.bootstrap(), or a scikit-learn "
        f"splitter such as StratifiedKFold(5), not {scheme!r}."
    )


@dataclass(frozen=True)
class Splitter(Scheme):
    """The splitter's ``groups`` are the declared patients, or else the sites or inferred ones."""

    splitter: Any

    @property
    def name(self) -> str:
        return type(self.splitter).__name__

    def generate_splits(
        self, metadata: SampleMetadata, min_per_class: int, rng: np.random.Generator
    ) -> SplitPlan:
        splits = [
            Split(f"split {fold}", np.asarray(train), np.asarray(test), fold=fold)
            for fold, (train, test) in enumerate(self._run_splitter(metadata, rng), 1)
        ]
        if not 0 < len(splits) <= MAX_SPLITS:
            raise InputError(f"{self.name} must give between 1 and {MAX_SPLITS:,} splits.")
        for split in splits:
            self._check_split(split, metadata)
        description = f"the {len(splits):,} splits of {self.name}"
        if len(splits) == 1:
            return SplitPlan(f"one split by {self.name}", splits, "test_set")
        if _is_stratified_kfold(splits, metadata):
            return SplitPlan(description, splits)
        return SplitPlan(description, splits, None, notes=(_NO_INTERVAL_NOTE,))

    def _run_splitter(self, metadata: SampleMetadata, rng: np.random.Generator) -> list[Any]:
        splitter = copy.deepcopy(self.splitter)
        if getattr(splitter, "random_state", 0) is None:  # it would use the global random state
            splitter.random_state = int(rng.integers(2**32))
        use_patients = metadata.patients is not None and metadata.are_patients_declared
        groups = metadata.patients if use_patients or metadata.sites is None else metadata.sites
        y = metadata.outcome.get_strata()
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "The groups parameter is ignored")
                rows = splitter.split(np.zeros((len(y), 1)), y, groups)
                return list(itertools.islice(rows, MAX_SPLITS + 1))
        except (ValueError, IndexError) as error:
            raise InputError(
                f"{self.name} cannot split these {len(y):,} samples: {error} "
                "Its groups are the patients (patient=), or else the sites (site=)."
            ) from error

    def _check_split(self, split: Split, metadata: SampleMetadata) -> None:
        n, rows = metadata.n_samples, np.concatenate([split.train, split.test])
        if not len(split.test) or rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= n:
            raise InputError(
                f"In {self.name}, {split.name} must hold out at least one of the {n:,} samples, "
                "and name rows by their positions."
            )
        patient = metadata.units.patient[metadata.units.of_sample]
        if overlap_count := len(np.intersect1d(patient[split.train], patient[split.test])):
            raise InputError(
                f"In {self.name}, {split.name} has {overlap_count:,} of the {metadata.unit_name}s "
                "on both sides, which would bias the estimate. Use gx.kfold(), or a splitter "
                "that keeps groups together, such as StratifiedGroupKFold."
            )


def _is_stratified_kfold(splits: list[Split], metadata: SampleMetadata) -> bool:
    """Whether the splits are whole passes of equal folds, each with the classes in proportion."""
    n, units = metadata.n_samples, metadata.units
    times_held_out = np.bincount(np.concatenate([split.test for split in splits]), minlength=n)
    if np.ptp(times_held_out) or any(len(s.train) + len(s.test) != n for s in splits):
        return False
    sites, first = metadata.sites, splits[0]
    if sites is not None and not np.isin(sites[first.test], sites[first.train]).any():
        return False  # whole sites are held out
    strata, n_strata = metadata.outcome.get_strata(), len(metadata.outcome.stratum_labels)
    counts = [np.bincount(strata[s.test], units.sample_weight[s.test], n_strata) for s in splits]
    return bool(np.ptp(counts, axis=0).max() <= 2)
