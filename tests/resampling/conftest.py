import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin

import gxstats as gx


@pytest.fixture(scope="session")
def simulate_study():
    """A function that simulates a matrix and a boolean outcome."""

    def simulate(cases=20, controls=20, *, effect=1.0, n_genes=60, seed=0):
        data = gx.datasets.simulate(
            cases, controls, n_genes=n_genes, n_informative=8, effect=effect, seed=seed
        )
        return data.expression, data.samples["class"] == "case"

    return simulate


class ColumnClassifier(ClassifierMixin, BaseEstimator):
    """Learns nothing: its score is one column, so its results can be worked out by hand."""

    def __init__(self, column=0):
        self.column = column

    def fit(self, X, y):
        self.classes_ = np.array([0, 1])
        return self

    def decision_function(self, X):
        return np.asarray(X, dtype=float)[:, self.column]

    def predict(self, X):
        return (self.decision_function(X) > 0).astype(int)


@pytest.fixture(scope="session")
def column_classifier():
    return ColumnClassifier
