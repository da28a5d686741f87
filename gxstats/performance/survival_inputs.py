"""A score aligned with time to event, and its weighted cases and controls at a horizon."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from gxstats.core import checks, text
from gxstats.core.alignment import AlignedSamples, label_samples
from gxstats.core.columns import parse_scores
from gxstats.core.formula import resolve_column, resolve_truth_and_score
from gxstats.core.labels import Classes
from gxstats.core.notes import Note
from gxstats.core.survival_outcome import (
    SurvivalOutcome,
    SurvivalSamples,
    align_with_survival,
    is_horizon_analysis,
)
from gxstats.core.types import Floats, Ints, Label, Values
from gxstats.performance.inputs import (
    DIRECTION_SIGNS,
    ScoredSamples,
    align_scores,
    encode_patients,
    format_input_name,
    format_patient_details,
)
from gxstats.stats.censoring import HorizonWeights, compute_influence_variance, compute_kish_size

DEPENDENT_CENSORING = "censoring_depends_on_score"
# A shift in mean fractional rank of 0.02 biases the AUC by about 0.01.
_MIN_IMBALANCE = 0.02
_MIN_IMBALANCE_Z = 3.29  # two-sided p = 0.001


@dataclass(frozen=True, eq=False)
class SurvivalScores:
    """Follow-up with one score, oriented so that higher ``scores`` mean an earlier event."""

    samples: SurvivalSamples
    name: str
    direction: str
    scores: Floats

    @classmethod
    def from_column(
        cls, samples: SurvivalSamples, key: str, name: str, direction: str
    ) -> SurvivalScores:
        """Parse the column ``key`` of complete samples as the score ``name``."""
        scores, notes = parse_scores(name, samples.columns[key], direction)
        return cls(samples.add_notes(notes), name, direction, DIRECTION_SIGNS[direction] * scores)

    @cached_property
    def patients(self) -> Ints | None:
        return encode_patients(self.samples)

    def take_rows(self, rows: Ints) -> SurvivalScores:
        samples = self.samples.take_rows(rows)
        return SurvivalScores(samples, self.name, self.direction, self.scores[rows])


@dataclass(frozen=True, eq=False, kw_only=True)
class HorizonScores(ScoredSamples):
    """The patients of ``cohort`` whose status at the horizon is known, as two weighted classes."""

    cohort: SurvivalScores
    horizon: float
    status: HorizonWeights

    @classmethod
    def from_cohort(cls, cohort: SurvivalScores, horizon: float | None) -> HorizonScores:
        source = cohort.samples
        horizon = source.outcome.check_horizon(horizon)
        status = HorizonWeights.from_follow_up(source.outcome.follow_up, horizon)
        is_known = status.is_known
        ids, is_case = source.ids[is_known], status.is_case[is_known]
        columns = {"outcome": pd.Series(is_case, ids)}
        if cohort.patients is not None:
            columns["patient"] = pd.Series(cohort.patients[is_known], ids)
        samples = label_samples(
            AlignedSamples(ids, source.has_ids, columns, ()),
            Classes(f"event by {source.outcome.format_time(horizon)}", "event-free"),
            (
                *source.notes,
                *build_horizon_notes(status),
                *build_censoring_notes(status, cohort.scores, cohort.patients),
            ),
        )
        # A mean weight of 1 in each class keeps the curve's totals at the observed class sizes.
        weights = status.weights[is_known]
        return cls(
            samples,
            cohort.name,
            cohort.direction,
            cohort.scores[is_known],
            encode_patients(samples),
            np.where(is_case, weights / weights[is_case].mean(), 1.0),
            cohort=cohort,
            horizon=horizon,
            status=status,
        )

    @property
    def prevalence(self) -> float:
        return self.status.risk

    @cached_property
    def effective_sizes(self) -> tuple[float, float]:
        """The effective numbers of cases and controls, allowing for unequal weights too."""
        cases, controls = super().effective_sizes
        case_weights = self.status.weights[self.status.is_case]
        return cases * compute_kish_size(case_weights) / len(case_weights), controls

    def format_details(self) -> tuple[str, ...]:
        return (
            *format_horizon_details(self.cohort.samples.outcome, self.horizon, self.status),
            f"score: {self.name}; {self.direction} values mean an earlier event",
            *format_patient_details(self.cohort.patients),
        )


def align_scores_at_horizon(
    truth: Values,
    score: Values,
    *,
    horizon: float | None,
    data: pd.DataFrame | None,
    positive: Label | None,
    negative: Label | None,
    direction: str,
    patient: Values,
) -> ScoredSamples:
    """Align a score with two classes or, at a ``horizon``, with a ``SurvivalOutcome``."""
    if not is_horizon_analysis(truth, horizon, positive=positive, negative=negative):
        return align_scores(
            truth,
            score,
            data=data,
            positive=positive,
            negative=negative,
            direction=direction,
            patient=patient,
        )
    checks.check_choice("direction", direction, DIRECTION_SIGNS)
    truth, score, name = resolve_truth_and_score(truth, score, data)
    key = format_input_name("score", name)
    samples = align_with_survival(truth, {key: score, "patient": resolve_column(patient, data)})
    cohort = SurvivalScores.from_column(samples, key, name, direction)
    return HorizonScores.from_cohort(cohort, horizon)


def format_horizon_details(
    outcome: SurvivalOutcome, horizon: float, status: HorizonWeights
) -> tuple[str, ...]:
    cases, controls = int(status.is_case.sum()), int(status.is_control.sum())
    counts = f"{cases:,} with the event, {controls:,} event-free"
    if censored := len(outcome) - cases - controls:
        counts += f", {censored:,} censored earlier"
    return outcome.describe(), f"at {outcome.format_time(horizon)}: {counts}"


def build_horizon_notes(status: HorizonWeights) -> tuple[Note, ...]:
    """A note if a few event-free patients represent many censored ones."""
    controls = int(status.is_control.sum())
    if controls >= 10 or status.weights.max() < 2:
        return ()
    message = (
        f"Follow-up reaches the horizon for only {text.format_count(controls, 'patient')}, so the "
        "estimates are unstable. An earlier horizon is more precise."
    )
    return (Note("few_at_risk", message),)


def build_censoring_notes(
    status: HorizonWeights, scores: Floats | Ints, patients: Ints | None = None
) -> tuple[Note, ...]:
    """A note if the data contradict the weights' assumption that censoring ignores ``scores``."""
    shift, influence = status.estimate_imbalance(scores)
    std_error = math.sqrt(compute_influence_variance(influence, patients))
    if not (abs(shift) > _MIN_IMBALANCE and abs(shift) > _MIN_IMBALANCE_Z * std_error):
        return ()
    message = (
        f"Patients with a {'higher' if shift < 0 else 'lower'} predicted risk are censored "
        "earlier, so the AUC, accuracy and Brier score at this horizon are biased: a score with no "
        "prognostic value can appear accurate. This does not bias each group's Kaplan-Meier risk "
        "or the hazard ratio. Use those, or an earlier horizon."
    )
    return (Note(DEPENDENT_CENSORING, message),)
