"""The parts of a resampling result that differ for time to event."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from gxstats.core.aggregation import compute_group_means
from gxstats.core.errors import InputError
from gxstats.core.result import Estimate, Result
from gxstats.core.survival_outcome import SurvivalOutcome, require_survival
from gxstats.core.types import NO_CALL
from gxstats.measures.arcsine import ARCSINE
from gxstats.resampling.results import Resampling


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class SurvivalResampling(Resampling):
    """The result of :func:`resample` for a :class:`SurvivalOutcome`."""

    @property
    def outcome(self) -> SurvivalOutcome:
        return require_survival(self.metadata.outcome)

    @property
    def methods_text(self) -> str:
        """What was done, for a methods section."""
        outcome = self.outcome
        scope = "" if outcome.sites is None else " of the same site"
        sentences = [
            f"Performance was estimated by {self.scheme}, with every step of the method repeated "
            "in each training set.",
            f"Harrell's concordance is the mean over test sets, from pairs of patients{scope}.",
        ]
        if outcome.horizon is not None:
            sentences.append(
                f"The AUC, from such pairs, and the Brier score at "
                f"{outcome.format_time(outcome.horizon)} use inverse probability of censoring "
                "weights. Risks were calibrated on held-out scores within each training set."
            )
        if self.metadata.n_patients < len(self.sample_ids):
            sentences.append("Each patient's samples were kept together and shared one weight.")
        if any(row.method == ARCSINE for row in self.estimates):
            sentences.append(self._describe_interval())
        return " ".join(sentences)

    def _describe_interval(self) -> str:
        if self.split_plan.interval == "test_set":
            return "Confidence intervals are normal on the arcsine scale (Anscombe 1948)."
        return self._describe_inflation()

    def format_row_label(self, estimate: Estimate) -> str:
        measure, horizon = self.task.get_measure(estimate.term), self.outcome.horizon
        if horizon is None or not measure.needs_horizon:
            return measure.label
        return f"{measure.label} at {self.outcome.format_time(horizon)}"

    def at_prevalence(self, prevalence: float | Sequence[float]) -> Result:
        raise InputError("at_prevalence() needs two classes. For time to event, use risk_groups().")

    def predictions(self) -> pd.DataFrame:
        """Every held-out score, risk group and, with a horizon, risk."""
        out_of_fold, groups = self.out_of_fold, self.final.risk_groups
        assert groups is not None
        table = self.folds().iloc[out_of_fold.split, :2].reset_index(drop=True)
        table = table.assign(
            sample=self.sample_ids[out_of_fold.row],
            time=self.outcome.time[out_of_fold.row],
            event=self.outcome.event[out_of_fold.row],
            score=out_of_fold.score,
            call=np.array([*groups.labels, None], dtype=object)[out_of_fold.call],
        )
        return table if out_of_fold.risk is None else table.assign(risk=out_of_fold.risk)

    def samples(self) -> pd.DataFrame:
        """A row for each sample: its mean score and risk, and how often its group was the top."""
        out_of_fold, n, groups = self.out_of_fold, len(self.sample_ids), self.final.risk_groups
        assert groups is not None
        values = {
            "mean_score": out_of_fold.score,
            "mean_risk": out_of_fold.risk,
            "high_risk_rate": out_of_fold.call == len(groups.cutoffs),
            "no_call_rate": out_of_fold.call == NO_CALL,
        }
        columns = {
            "time": self.outcome.time,
            "event": self.outcome.event,
            "times_held_out": np.bincount(out_of_fold.row, minlength=n),
        } | {
            name: compute_group_means(out_of_fold.row, 1.0 * column, np.ones(len(column)), n)
            for name, column in values.items()
            if column is not None
        }
        return pd.DataFrame(columns, index=self.sample_ids)

    def plot_samples(self, ax: Axes | None = None) -> Axes:
        """How often each sample was in the highest risk group when held out, by event status."""
        ax = self._plot_sample_rates(ax, "high_risk_rate")
        ax.set_ylabel("Share of times in the highest risk group")
        return ax
