"""The one fold loop: train on some rows, predict the others, keep only the predictions."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gxstats.core.errors import InputError
from gxstats.core.predictions import FoldPredictions, OutOfFoldPredictions
from gxstats.core.sample_metadata import SampleMetadata
from gxstats.core.split_plan import Split, SplitPlan
from gxstats.core.types import Ints
from gxstats.core.workers import annotate_errors, limit_native_threads, run_tasks
from gxstats.resampling.schemes import Scheme
from gxstats.training.learner import Learner, TrainedLearner


class Seed(NamedTuple):
    """A node in the tree of random streams, so that no stream depends on the order of work."""

    entropy: int
    path: tuple[int, ...] = ()

    def spawn_child(self, *keys: int) -> Seed:
        return Seed(self.entropy, self.path + keys)

    def to_sequence(self) -> np.random.SeedSequence:
        return np.random.SeedSequence(self.entropy, spawn_key=self.path)

    def create_generator(self) -> np.random.Generator:
        return np.random.default_rng(self.to_sequence())


#: The first key of each path.
SPLITS, FOLD_FITS, FINAL_FIT, PERMUTATIONS, BAND = range(5)


def generate_splits(
    scheme: Scheme, learners: Sequence[Learner], metadata: SampleMetadata, seed: Seed
) -> SplitPlan:
    """Splits that all of the learners can be trained on."""
    min_per_class = max(learner.min_per_class for learner in learners)
    with metadata.explain_split_errors():
        return scheme.generate_splits(
            metadata, min_per_class, seed.spawn_child(SPLITS).create_generator()
        ).check_training_sizes(metadata, min_per_class)


def run_split(
    learner: Learner, metadata: SampleMetadata, split: Split, split_index: int, seed: Seed
) -> FoldPredictions:
    with annotate_errors(f"{split.name} ({learner.name})"):
        seed_sequence = seed.spawn_child(FOLD_FITS, split_index).to_sequence()
        trained = learner.train(split.train, metadata.outcome, metadata.patients, seed_sequence)
        return _predict_rows(trained, split.test)


def run_splits(
    learners: Sequence[Learner],
    metadata: SampleMetadata,
    splits: Sequence[Split],
    seed: Seed,
    *,
    n_jobs: int,
    label: str,
) -> list[OutOfFoldPredictions]:
    """Each learner's predictions on the same splits."""
    tasks = list(itertools.product(range(len(learners)), range(len(splits))))
    folds = run_tasks(
        _run_split_task, (learners, metadata, splits, seed), tasks, n_jobs=n_jobs, label=label
    )
    starts = range(0, len(folds), len(splits))
    return [
        OutOfFoldPredictions.from_folds(splits, folds[start : start + len(splits)])
        for start in starts
    ]


def train_on_all(learner: Learner, metadata: SampleMetadata, seed: Seed) -> TrainedLearner:
    rows = np.arange(metadata.n_samples)
    with limit_native_threads(), annotate_errors(f"the fit to all samples ({learner.name})"):
        seed_sequence = seed.spawn_child(FINAL_FIT).to_sequence()
        return learner.train(rows, metadata.outcome, metadata.patients, seed_sequence)


def predict_training_samples(
    final: TrainedLearner, metadata: SampleMetadata
) -> OutOfFoldPredictions:
    """The final model's predictions for its own training samples."""
    rows = np.arange(metadata.n_samples)
    with limit_native_threads(), annotate_errors(f"the fit to all samples ({final.name})"):
        return OutOfFoldPredictions.from_folds(
            [Split("all samples", rows, rows)], [_predict_rows(final, rows)]
        )


def _run_split_task(
    shared: tuple[Sequence[Learner], SampleMetadata, Sequence[Split], Seed], task: tuple[int, int]
) -> FoldPredictions:
    learners, metadata, splits, seed = shared
    learner_index, split_index = task
    return run_split(learners[learner_index], metadata, splits[split_index], split_index, seed)


def _predict_rows(trained: TrainedLearner, rows: Ints) -> FoldPredictions:
    score, call = trained.predict(rows)
    if np.isnan(score).any():
        raise InputError(
            f"The method gave no score to the sample in row {rows[np.isnan(score)][0] + 1}. "
            "Check that sample for missing or constant values."
        )
    panels = {size: _predict_rows(panel, rows) for size, panel in trained.panels.items()}
    calibration = trained.risk_calibration
    risk = calibration.compute_risks(score) if calibration else None
    return FoldPredictions(score, call, trained.genes, trained.name, panels, risk)
