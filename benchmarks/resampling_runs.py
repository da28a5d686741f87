"""Resample simulated studies and subsamples of real cohorts, and record the true performance.

A record holds plain arrays, so that intervals can be recomputed from a cache without refitting.
"""

import functools
from dataclasses import dataclass

import numpy as np
from public_data import load_dataset
from simulated_studies import compute_measures

import gxstats as gx
from gxstats.core.labels import Classes
from gxstats.core.outcomes import BinaryOutcome
from gxstats.core.predictions import OutOfFoldPredictions
from gxstats.core.sample_metadata import SampleMetadata
from gxstats.core.split_plan import Split, SplitPlan
from gxstats.measures.summary import summarize_predictions
from gxstats.stats.auc import compute_auc
from gxstats.training.binding import bind_method

BATCH_SIZE = 50
CLASSES = Classes(True, False)


@dataclass(frozen=True)
class Subsample:
    """``n`` patients of a public data set. The truth is the performance on all of its others."""

    dataset: str
    positive: str
    n: int

    def format_label(self):
        return f"`{self.dataset}` | {self.n}"


def simulate_batch(method, setting, scheme, first_seed):
    records = []
    for seed in range(first_seed, first_seed + BATCH_SIZE):
        X, y = setting.draw_study(seed)
        result = gx.resample(method, X, y, scheme=scheme, patient=setting.get_patients(), seed=seed)
        records.append(build_record(result, setting.compute_true_performance(result.final)))
    return records


def subsample_batch(method, subsample, scheme, first_seed, data_directory):
    X, y = _load_cohort(data_directory, subsample.dataset, subsample.positive)
    learner, outcome, records = bind_method(method, X, CLASSES), BinaryOutcome(y, CLASSES), []
    case_count = round(subsample.n * y.mean())
    for seed in range(first_seed, first_seed + BATCH_SIZE):
        rng = np.random.default_rng(seed)
        cases = rng.choice(np.flatnonzero(y), case_count, replace=False)
        controls = rng.choice(np.flatnonzero(~y), subsample.n - case_count, replace=False)
        rows = np.r_[cases, controls]
        result = gx.resample(method, X.iloc[rows], y[rows], scheme=scheme, patient=False, seed=seed)
        others = np.setdiff1d(np.arange(len(y)), rows)
        final = learner.train(rows, outcome, None, np.random.SeedSequence(seed))
        scores, calls = final.predict(others)[:2]
        positive_rates = np.array([np.mean(calls[y[others] == c] == 1) for c in (False, True)])
        auc = compute_auc(y[others], scores)
        records.append(build_record(result, compute_measures(auc, positive_rates, y[rows].mean())))
    return records


def build_record(result, truth):
    predictions = result.out_of_fold
    return {
        "truth": truth,
        "estimates": {row.term: row.estimate for row in result.estimates},
        "is_positive": result.metadata.outcome.is_positive,
        "patients": result.metadata.patients,
        "selection_inflation": result.split_plan.selection_inflation,
        "predictions": (predictions.split, predictions.row, predictions.score, predictions.call),
    }


def restore_run(record):
    """The prediction summary and the split plan of a record: all that an interval depends on."""
    split, row, *_ = record["predictions"]
    splits = [Split("", None, row[split == index]) for index in range(split.max() + 1)]
    predictions = OutOfFoldPredictions(*record["predictions"], (), ("",) * len(splits))
    metadata = SampleMetadata(BinaryOutcome(record["is_positive"], CLASSES), record["patients"])
    plan = SplitPlan("", splits, selection_inflation=record["selection_inflation"])
    return summarize_predictions(predictions, metadata), plan


@functools.cache
def _load_cohort(data_directory, dataset, positive):
    X, samples = load_dataset(data_directory, dataset)
    return X, (samples["class"] == positive).to_numpy()
