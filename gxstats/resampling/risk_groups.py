"""Cross-validated Kaplan-Meier curves: survival by each patient's held-out risk group."""

import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from gxstats.clinical.survival.kaplan_meier import (
    KaplanMeier,
    estimate_curve,
    format_unreached_median,
)
from gxstats.clinical.survival.log_rank import run_log_rank_test
from gxstats.core.notes import Note
from gxstats.core.predictions import OutOfFoldPredictions
from gxstats.core.result import Estimate, Result
from gxstats.core.sample_metadata import SampleMetadata
from gxstats.core.survival_outcome import SurvivalOutcome, require_survival
from gxstats.core.text import format_count, format_p_value
from gxstats.core.types import NO_CALL, Floats, Ints
from gxstats.plots.survival import plot_survival_curves
from gxstats.training.learner import TrainedLearner

_NO_P_VALUE_NOTE = Note(
    "needs_permutation",
    "Each patient's outcome helped to assign the others' groups, so the ordinary log-rank p-value "
    "and Greenwood's intervals are invalid here. gx.permutation_test gives a valid p-value.",
)


@dataclass(frozen=True)
class HeldOutGroups:
    """One row per patient, with the risk group from the first split that held the patient out.

    A vote over repeats would describe an ensemble of models, and not the one that is locked.
    """

    outcome: SurvivalOutcome
    group: Ints
    risk: Floats | None  # predicted by the same models, if there is a horizon
    no_call_count: int

    @classmethod
    def from_predictions(
        cls, predictions: OutOfFoldPredictions, metadata: SampleMetadata
    ) -> HeldOutGroups:
        outcome, patient = require_survival(metadata.outcome), metadata.patient_of_sample
        called = predictions.select_rows(predictions.call != NO_CALL)
        first = np.unique(patient[called.row], return_index=True)[1]
        no_call_count = len(np.unique(patient[predictions.row])) - len(first)
        risk = None if called.risk is None else called.risk[first]
        return cls(outcome.take_rows(called.row[first]), called.call[first], risk, no_call_count)

    def compute_log_rank(self) -> float:
        """The root of the log-rank statistic within sites; negative if the groups are reversed.

        On noise, held-out groups are often reversed, which an unsigned statistic would reward.
        """
        outcome, (levels, group) = self.outcome, np.unique(self.group, return_inverse=True)
        if len(levels) < 2 or not outcome.n_events:
            return 0.0
        row, expected = run_log_rank_test(outcome.follow_up, group, outcome.sites)
        trend = levels @ (np.bincount(group, outcome.event) - expected)
        return math.copysign(math.sqrt(row.statistic), trend) if row.statistic > 0 else 0.0


def build_log_rank_row(statistic: float) -> Estimate:
    return Estimate("log_rank", statistic)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class CrossValidatedCurves(Result):
    """Survival by held-out risk group.

    The rows are each group's ``risk`` at the horizon, or without one its ``median`` survival, with
    the columns ``group``, ``n`` and ``events``; then ``log_rank``, the signed root of that
    statistic. Only a permutation test gives it a p-value.
    """

    curves: Mapping[str, KaplanMeier]
    outcome: SurvivalOutcome
    groups: HeldOutGroups

    @classmethod
    def from_groups(
        cls,
        groups: HeldOutGroups,
        final: TrainedLearner,
        details: tuple[str, ...],
        permutation_row: Estimate | None = None,
    ) -> CrossValidatedCurves:
        assert final.risk_groups is not None
        outcome, labels = groups.outcome, final.risk_groups.labels
        curves = {
            labels[code]: estimate_curve(
                outcome.follow_up[groups.group == code], np.empty(0), "log", 0.95
            )
            for code in np.unique(groups.group)
        }
        rows = [_build_group_row(label, curve, outcome.horizon) for label, curve in curves.items()]
        log_rank = permutation_row or build_log_rank_row(groups.compute_log_rank())
        extra = {"group": None, "n": len(outcome), "events": outcome.n_events}
        notes = [] if permutation_row else [_NO_P_VALUE_NOTE]
        if groups.no_call_count:
            count = format_count(groups.no_call_count, "patient")
            notes.append(Note("no_calls", f"The curves omit {count} with no risk group."))
        if outcome.horizon is not None and any(math.isnan(row.estimate) for row in rows):
            message = "The risk is undefined in a group whose follow-up ends before the horizon."
            notes.append(Note("beyond_follow_up", message))
        return cls(
            title=f"Cross-validated risk groups of {final.name}",
            details=details,
            estimates=[*rows, dataclasses.replace(log_rank, extra=extra)],
            notes=tuple(notes),
            curves=curves,
            outcome=outcome,
            groups=groups,
        )

    @property
    def p_value(self) -> float:
        """The permutation p-value of the log-rank statistic; NaN without a permutation test."""
        return self["log_rank"].p_value

    @property
    def methods_text(self) -> str:
        """What was done, for a methods section."""
        text = (
            "For the cross-validated Kaplan-Meier curves, each patient's risk group came from a "
            "model and cut-offs that were trained without that patient."
        )
        if math.isnan(self.p_value):
            return text
        statistic = "log-rank" if self.outcome.sites is None else "site-stratified log-rank"
        return f"{text} Their signed {statistic} statistic was tested by the same permutations."

    def format_row_label(self, estimate: Estimate) -> str:
        group, n, events = (estimate.extra[name] for name in ("group", "n", "events"))
        if group is None:
            return "log-rank z"
        horizon = self.outcome.horizon
        quantity = f"risk by {self.outcome.format_time(horizon)}" if horizon else "median survival"
        return (
            f"{group} ({format_count(n, 'patient')}, {format_count(events, 'event')}): {quantity}"
        )

    def format_row_value(self, estimate: Estimate, digits: int = 4) -> str:
        return format_unreached_median(estimate) or super().format_row_value(estimate, digits)

    def table(self) -> pd.DataFrame:
        """The curves, with a row for each group and distinct time."""
        tables = {label: curve.table().iloc[:, :5] for label, curve in self.curves.items()}
        return pd.concat(tables, names=["group"]).reset_index("group").reset_index(drop=True)

    def plot(self, ax: Axes | None = None) -> Axes:
        """The curves, with censoring marks and numbers at risk."""
        tables = {
            label: curve.table().assign(conf_low=math.nan, conf_high=math.nan)
            for label, curve in self.curves.items()
        }
        unit, caption = self.outcome.time_unit, "Held-out risk group"
        if not math.isnan(self.p_value):
            caption += f"\npermutation p = {format_p_value(self.p_value)}"
        return plot_survival_curves(ax, tables, f"Time ({unit})" if unit else "Time", caption)


def _build_group_row(label: str, curve: KaplanMeier, horizon: float | None) -> Estimate:
    extra = {"group": label, "n": int(curve.n_risk[0]), "events": int(curve.n_event.sum())}
    if horizon is None:
        return Estimate("median", curve.median, method="Kaplan-Meier", extra=extra)
    risk = 1 - float(curve.at(horizon)["survival"].item())
    return Estimate("risk", risk, method="Kaplan-Meier", extra=extra)
