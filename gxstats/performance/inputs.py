"""Alignment and validation of an outcome with scores or calls."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from gxstats.core import checks, text
from gxstats.core.alignment import AlignedSamples, LabelledSamples, align_with_outcome
from gxstats.core.columns import parse_scores
from gxstats.core.errors import InputError
from gxstats.core.formula import resolve_column, resolve_truth_and_score
from gxstats.core.splits import count_patients_per_stratum
from gxstats.core.types import Floats, Ints, Label, Values
from gxstats.performance.proportions import estimate_effective_size
from gxstats.performance.roc_counts import RocCounts
from gxstats.plots.roc import plot_scores_by_class
from gxstats.stats.auc import compute_placements

#: Scores are multiplied by this sign, so that internally higher always means positive.
DIRECTION_SIGNS = {"higher": 1.0, "lower": -1.0}
# With fewer digits, a cut-off in a wide gap could be rounded out of its confidence interval.
_MIN_CUTOFF_DIGITS = 3


@dataclass(frozen=True, eq=False)
class ScoredSamples:
    """Samples with one score, oriented so that higher ``scores`` mean positive."""

    samples: LabelledSamples
    name: str
    direction: str
    scores: Floats
    patients: Ints | None
    #: Sample weights with a mean of 1 among the cases, and 1 for each control.
    weights: Floats | None = None

    @classmethod
    def from_column(
        cls, samples: LabelledSamples, key: str, name: str, direction: str
    ) -> ScoredSamples:
        """Parse the column ``key`` of complete samples as the score ``name``."""
        scores, notes = parse_scores(name, samples.columns[key], direction)
        # The product is a copy, so later edits of the input cannot reach the result.
        oriented = DIRECTION_SIGNS[direction] * scores
        return cls(samples.add_notes(notes), name, direction, oriented, encode_patients(samples))

    @property
    def sign(self) -> float:
        return DIRECTION_SIGNS[self.direction]

    @cached_property
    def curve(self) -> RocCounts:
        return RocCounts.from_scores(self.samples.is_positive, self.scores, self.weights)

    @property
    def prevalence(self) -> float:
        return self.samples.n_positive / len(self.scores)

    @property
    def min_class_patients(self) -> int:
        """The number of patients in the smaller class."""
        return min(count_patients_per_stratum(self.samples.is_positive, self.patients))

    @cached_property
    def placements(self) -> Floats:
        return compute_placements(self.samples.is_positive, self.scores)

    @cached_property
    def effective_sizes(self) -> tuple[float, float]:
        """The effective numbers of cases and controls, allowing for clustering by patient."""
        if self.patients is None:
            return self.samples.n_positive, self.samples.n_negative
        cases, controls = (
            estimate_effective_size(self.placements[members], self.patients[members])
            for members in (self.samples.is_positive, ~self.samples.is_positive)
        )
        return cases, controls

    def plot(self, ax: Axes | None, thresholds: Sequence[float] = ()) -> Axes:
        """The scores by class."""
        user_scores, classes = self.to_user_scale(self.scores), self.samples.classes
        is_positive = self.samples.is_positive
        groups = [
            (classes.negative, user_scores[~is_positive]),
            (classes.positive, user_scores[is_positive]),
        ]
        return plot_scores_by_class(ax, groups, self.name, thresholds)

    def to_user_scale(self, scores: Values) -> Values:
        """Scores or thresholds back on the user's scale."""
        return self.sign * scores + 0.0

    def round_cutoff(self, cutoff: float) -> float:
        """Round a user-scale ``cutoff`` to the fewest significant digits that change no call."""
        levels, oriented = self.curve.levels, self.sign * cutoff
        for digits in range(_MIN_CUTOFF_DIGITS, 17):
            rounded = float(f"{cutoff:.{digits}g}")
            lower, upper = sorted((oriented, self.sign * rounded))
            if levels.searchsorted(lower, "left") == levels.searchsorted(upper, "right"):
                return rounded  # no score is in [lower, upper]
        return cutoff

    def format_cutoff(self, cutoff: float) -> str:
        return text.format_exact(self.round_cutoff(cutoff))

    def format_details(self) -> tuple[str, ...]:
        return (
            self.samples.describe(),
            f"score: {self.name}; {self.direction} values mean positive",
            *format_patient_details(self.patients),
        )


def align_scores(
    truth: Values,
    score: Values,
    *,
    data: pd.DataFrame | None,
    positive: Label | None,
    negative: Label | None,
    direction: str,
    patient: Values,
) -> ScoredSamples:
    checks.check_choice("direction", direction, DIRECTION_SIGNS)
    truth, score, name = resolve_truth_and_score(truth, score, data)
    key = format_input_name("score", name)
    inputs = {key: score, "patient": resolve_column(patient, data)}
    samples = align_with_outcome(truth, inputs, positive=positive, negative=negative)
    return ScoredSamples.from_column(samples, key, name, direction)


def format_input_name(role: str, name: object) -> str:
    """Return an input's name for messages: its ``role``, then its column name if it has one."""
    return f"{role} {name!r}" if isinstance(name, str) and name not in (role, "score") else role


def check_number_list(
    name: str, values: Values, check: Callable[[str, float], float]
) -> list[float]:
    """Return a scalar or a sequence as a list, with ``check`` applied to each value."""
    numbers = np.ravel(np.asarray(values, dtype=object)).tolist()
    if not numbers:
        raise InputError(f"Give at least one {name}.")
    return [check(name, value) for value in numbers]


def encode_patients(samples: AlignedSamples) -> Ints | None:
    """Patients numbered from 0, or None where each has one sample."""
    if "patient" not in samples.columns:
        return None
    codes, unique_patients = pd.factorize(samples.columns["patient"])
    return codes if len(unique_patients) < len(codes) else None


def format_patient_details(patients: Ints | None) -> tuple[str, ...]:
    if patients is None:
        return ()
    counts = (
        f"{len(patients):,} samples from {text.format_count(len(np.unique(patients)), 'patient')}"
    )
    return (f"{counts}; intervals and tests allow for this",)


def format_rule(name: str, direction: str, threshold: float) -> str:
    return f"{name} {'>=' if direction == 'higher' else '<='} {text.format_exact(threshold)}"
