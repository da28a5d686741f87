"""scikit-learn classifiers inside the fold loop."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.utils.validation import has_fit_parameter

from gxstats.core.errors import InputError
from gxstats.core.outcomes import Outcome
from gxstats.core.splits import assign_stratified_folds, count_patients_per_stratum
from gxstats.core.types import Floats, Ints
from gxstats.training.estimator import Method
from gxstats.training.learner import TrainedLearner


@dataclass(frozen=True)
class TrainedSklearnClassifier:
    name: str
    classifier: Any
    table: pd.DataFrame
    genes: Ints | None = None
    panels: Mapping[int, TrainedLearner] = field(default_factory=dict)
    risk_groups: None = None
    risk_calibration: None = None

    def predict(self, rows: Ints) -> tuple[Floats, Ints]:
        test_table = self.table.iloc[rows]
        calls = np.asarray(self.classifier.predict(test_table), dtype=int)
        if hasattr(self.classifier, "decision_function"):
            return np.asarray(self.classifier.decision_function(test_table), dtype=float), calls
        if hasattr(self.classifier, "predict_proba"):
            return np.asarray(self.classifier.predict_proba(test_table), dtype=float)[:, 1], calls
        return calls.astype(float), calls


class SklearnLearner:
    """The classifier sees the positive class as 1 and the negative as 0."""

    min_per_class = 2

    def __init__(self, classifier: Any, table: pd.DataFrame) -> None:
        if isinstance(classifier, type) or not (
            hasattr(classifier, "__sklearn_tags__") and is_classifier(classifier)
        ):
            raise InputError(
                "A method is a name, a gx.method(...) or a scikit-learn classifier, "
                f"not {classifier!r:.80}."
            )
        self.classifier, self.table, self.name = (
            classifier,
            table,
            format_classifier_name(classifier),
        )

    def train(
        self, rows: Ints, outcome: Outcome, patients: Ints | None, seed: np.random.SeedSequence
    ) -> TrainedSklearnClassifier:
        classifier = clone(self.classifier)
        state = int(seed.generate_state(1)[0])
        for name, value in classifier.get_params().items():
            if name.rpartition("__")[2] == "random_state" and value is None:
                classifier.set_params(**{name: state})
        for method in find_nested_methods(classifier):
            method.set_params(positive=1, negative=None)

        groups = rows if patients is None else patients[rows]
        has_repeats = len(np.unique(groups)) < len(groups)
        y, fit_params = outcome.get_strata()[rows], {}
        step, final_estimator = getattr(classifier, "steps", [("", classifier)])[-1]
        if has_repeats and has_fit_parameter(final_estimator, "groups"):
            fit_params[f"{step}__groups" if step else "groups"] = groups
        elif has_repeats:
            _set_grouped_splits(classifier, y, groups, seed)
        classifier.fit(self.table.iloc[rows], y, **fit_params)
        return TrainedSklearnClassifier(self.name, classifier, self.table)


def format_classifier_name(classifier: Any) -> str:
    steps = getattr(classifier, "steps", [(None, classifier)])
    return "+".join(type(step).__name__ for _, step in steps)


def find_nested_methods(classifier: Any) -> list[Method]:
    """Return the gxstats methods inside a pipeline or a search."""
    return [part for part in classifier.get_params().values() if isinstance(part, Method)]


def _set_grouped_splits(
    classifier: Any, y: Ints, groups: Ints, seed: np.random.SeedSequence
) -> None:
    """Set the classifier's ``cv`` to splits that keep each group's rows in one fold."""
    for name, value in classifier.get_params().items():
        # A splitter nested in another search sees other rows, so only the outermost is set.
        is_outermost = name == "cv" or (name.count("__") == 1 and hasattr(classifier, "steps"))
        if name.rpartition("__")[2] == "cv" and is_outermost and value != "prefit":
            requested_count = value if isinstance(value, int) else getattr(value, "n_splits", 5)
            count = min(requested_count, *count_patients_per_stratum(y, groups))
            fold = assign_stratified_folds(y, count, np.random.default_rng(seed), groups)
            splits = [(np.flatnonzero(fold != f), np.flatnonzero(fold == f)) for f in range(count)]
            classifier.set_params(**{name: splits})
