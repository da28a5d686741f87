"""The fold loop's interface to gxstats methods and scikit-learn classifiers."""

from collections.abc import Mapping
from typing import Protocol

import numpy as np

from gxstats.core.outcomes import Outcome
from gxstats.core.types import Floats, Ints
from gxstats.models.risk import RiskCalibration, RiskGroups


class TrainedLearner(Protocol):
    """A method after training on some rows of a matrix."""

    @property
    def name(self) -> str:
        """The method's name; for a list of methods, the selected one's."""

    @property
    def genes(self) -> Ints | None:
        """The columns in use, best first; None if the method does not report them."""

    @property
    def panels(self) -> Mapping[int, TrainedLearner]:
        """The same method under each smaller ``max_genes``; empty unless those were requested."""

    @property
    def risk_groups(self) -> RiskGroups | None:
        """The cut-offs that make the calls, for time to event."""

    @property
    def risk_calibration(self) -> RiskCalibration | None:
        """The map from scores to risks, for time to event with a horizon."""

    def predict(self, rows: Ints) -> tuple[Floats, Ints]:
        """Scores (higher is positive) and calls (1, 0, a risk group or ``NO_CALL``) for rows."""


class Learner(Protocol):
    """A method bound to one matrix. It can be pickled, and shared between threads."""

    @property
    def name(self) -> str: ...

    @property
    def min_per_class(self) -> int:
        """The minimum number of training patients per class."""

    def train(
        self, rows: Ints, outcome: Outcome, patients: Ints | None, seed: np.random.SeedSequence
    ) -> TrainedLearner:
        """Learn everything, preprocessing and tuning included, from ``rows`` alone.

        ``outcome`` and ``patients`` cover all rows of the matrix. A row may be repeated, as
        in a bootstrap; its copies stay in one inner fold.
        """
