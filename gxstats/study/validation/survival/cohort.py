"""The follow-up of a validation's patients, with one index test's predictions for them."""

import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gxstats.clinical.survival.cox import fit_cox
from gxstats.clinical.survival.cumulative_incidence import (
    compute_incidence_curve,
    estimate_incidence,
)
from gxstats.clinical.survival.risk import estimate_risk
from gxstats.core.follow_up import FollowUp
from gxstats.core.labels import EncodedLabels
from gxstats.core.result import Estimate
from gxstats.core.survival_outcome import SurvivalOutcome, SurvivalSamples
from gxstats.core.types import NO_CALL, Bools, Floats, Ints
from gxstats.performance.inputs import DIRECTION_SIGNS
from gxstats.performance.survival_inputs import SurvivalScores
from gxstats.stats.design_matrix import DesignMatrix
from gxstats.study.validation.data import ValidationData
from gxstats.study.validation.index_tests import IndexTest

type SurvivalData = ValidationData[SurvivalSamples]

_GROUP_LABELS = {2: ("low risk", "high risk"), 3: ("low risk", "intermediate risk", "high risk")}


@dataclass(frozen=True, kw_only=True, eq=False)
class PredictedCohort:
    """A row for each patient. Higher ``scores`` and ``groups`` predict an earlier event.

    A patient without a result has a NaN score and risk, and ``NO_CALL`` as call and group.
    ``groups`` index ``labels``. A test that has only calls has them as its scores.
    """

    name: str
    direction: str
    labels: tuple[str, ...]
    horizon: float
    outcome: SurvivalOutcome
    ids: pd.Index
    is_competing: Bools
    scores: Floats
    calls: Ints
    groups: Ints
    risks: Floats | None

    @classmethod
    def from_test(cls, test: IndexTest, data: SurvivalData, horizon: float) -> PredictedCohort:
        assert test.calls is not None
        if test.scores is None:
            scores = np.where(test.calls == NO_CALL, np.nan, test.calls)
        else:
            scores = DIRECTION_SIGNS[test.direction] * test.scores
        count = max(len(test.cuts), 1) + 1
        numbered = tuple(f"risk group {number}" for number in range(1, count + 1))
        return cls(
            name=test.name,
            direction="higher" if test.scores is None else test.direction,
            labels=test.group_labels or _GROUP_LABELS.get(count, numbered),
            horizon=horizon,
            outcome=data.samples.outcome,
            ids=data.samples.ids,
            is_competing=data.columns["competing"].to_numpy()[:, 0],
            scores=scores,
            calls=test.calls,
            groups=test.count_cuts_reached(),
            risks=test.risks,
        )

    @property
    def has_score(self) -> Bools:
        return ~np.isnan(self.scores)

    @property
    def is_case(self) -> Bools:
        """Who had the event by the horizon."""
        return self.outcome.event & (self.outcome.time <= self.horizon)

    def take_rows(self, mask: Bools) -> PredictedCohort:
        return dataclasses.replace(
            self,
            outcome=self.outcome.take_rows(mask),
            ids=self.ids[mask],
            is_competing=self.is_competing[mask],
            scores=self.scores[mask],
            calls=self.calls[mask],
            groups=self.groups[mask],
            risks=None if self.risks is None else self.risks[mask],
        )

    def select_scored(self) -> PredictedCohort:
        return self if self.has_score.all() else self.take_rows(self.has_score)

    def build_samples(self, columns: Mapping[str, pd.Series] | None = None) -> SurvivalSamples:
        """These patients as the input of an analysis; ``columns`` have a row for each."""
        return SurvivalSamples(self.ids, True, columns or {}, (), self.outcome, ())

    def build_scores(self) -> SurvivalScores:
        return SurvivalScores(self.build_samples(), self.name, self.direction, self.scores)

    def build_group_column(self) -> pd.Series:
        groups = pd.Categorical.from_codes(self.groups, list(self.labels), ordered=True)
        return pd.Series(groups, self.ids, name="group")

    def build_any_event_follow_up(self) -> FollowUp:
        """The follow-up in which a competing event is an event too."""
        follow_up = self.outcome.follow_up
        return dataclasses.replace(follow_up, event=follow_up.event | self.is_competing)

    def count_patients(self, members: Bools | slice = slice(None)) -> dict[str, int]:
        event = self.outcome.event[members]
        return {"n": len(event), "events": int(event.sum())}

    def count_at_horizon(self) -> dict[str, int]:
        return {"n": len(self.ids), "events": int(self.is_case.sum())}

    def estimate_risk(self, members: Bools, conf_level: float) -> Estimate:
        """The risk at the horizon: Aalen-Johansen's with competing events, or Kaplan-Meier's."""
        if not members.any():
            return Estimate("risk", math.nan)
        if not self.is_competing.any():
            return estimate_risk(self.outcome.follow_up[members], self.horizon, conf_level)
        patients = self.build_any_event_follow_up()[members]
        curve = compute_incidence_curve(patients, self.outcome.event[members])
        row = estimate_incidence(curve, patients, self.horizon, conf_level)
        return dataclasses.replace(row, term="risk", extra={})

    def estimate_hazard_ratio(
        self, predictors: Floats, conf_level: float, strata: EncodedLabels | None = None
    ) -> Estimate:
        """Per unit of ``predictors``, or of its last column, from a Cox model."""
        row = Estimate("hazard_ratio", math.nan)
        if self.outcome.n_events:
            values = predictors.reshape(len(self.ids), -1).astype(float)
            names = tuple(map(str, range(values.shape[1])))
            design = DesignMatrix(values, names, names)
            model = fit_cox(self.outcome.follow_up, design, "efron", conf_level, (), strata)[0]
            row = model.hazard_ratios[-1]
        row = dataclasses.replace(row, extra=self.count_patients())
        return self.label_cause_specific(row, "Cox")

    def estimate_group_hazard_ratio(self, conf_level: float) -> Estimate:
        """The highest group against the lowest, from the model of all the groups."""
        indicators = self.groups[:, None] == np.arange(1, len(self.labels))
        return self.estimate_hazard_ratio(indicators, conf_level)

    def label_cause_specific(self, row: Estimate, prefix: str = "") -> Estimate:
        """``row`` with a method that says whether competing events ended its follow-up."""
        parts = ("cause-specific" * bool(self.is_competing.any()), prefix, row.method)
        return dataclasses.replace(row, method=row.method and ", ".join(filter(None, parts)))
