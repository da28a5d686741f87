"""The risk at the horizon against the score; calibration and net benefit of predicted risks."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from gxstats.clinical.calibration import build_horizon_calibration
from gxstats.clinical.decision_curve import build_decision_curve
from gxstats.clinical.survival.predicted_risks import smooth_risk
from gxstats.core.result import Estimate, Result
from gxstats.core.types import Floats
from gxstats.plots.risks import plot_risk_by_score
from gxstats.study.validation.survival.cohort import PredictedCohort

_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
_MAX_BIN_COUNT, _MIN_BIN_SIZE = 5, 20


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class RiskByScore(Result):
    """The smoothed risk at quantiles of the score.

    ``curve`` has columns of scores and risks; ``bins`` has Kaplan-Meier risks by ranges of score.
    """

    name: str
    curve: Floats
    bins: pd.DataFrame
    cuts: tuple[float, ...]

    def format_row_label(self, estimate: Estimate) -> str:
        return f"risk at the {estimate.extra['quantile']:.0%} quantile"

    def plot(self, ax: Axes | None = None) -> Axes:
        return plot_risk_by_score(ax, self.curve, self.bins, self.cuts, self.name, self.title)


def estimate_risk_by_score(
    cohort: PredictedCohort, scores: Floats, cuts: tuple[float, ...], conf_level: float
) -> RiskByScore:
    """``scores`` are finite and on the user's scale, one for each patient of ``cohort``."""
    risks = smooth_risk(cohort.outcome.follow_up, scores, cohort.horizon)
    curve = np.column_stack([scores, risks])[np.argsort(scores)]
    rows = [
        Estimate(
            "smoothed_risk",
            float(np.interp(score, *curve.T)),
            method="Cox spline",
            extra={"quantile": quantile, "score": float(score)},
        )
        for quantile, score in zip(_QUANTILES, np.quantile(scores, _QUANTILES), strict=True)
    ]
    bin_count = min(_MAX_BIN_COUNT, max(len(scores) // _MIN_BIN_SIZE, 1))
    codes = np.quantile(scores, np.arange(1, bin_count) / bin_count).searchsorted(scores)
    records = []
    for members in codes == np.unique(codes)[:, None]:
        row = cohort.estimate_risk(members, conf_level)
        records.append(
            (members.sum(), scores[members].mean(), row.estimate, row.conf_low, row.conf_high)
        )
    return RiskByScore(
        title=f"Risk by {cohort.outcome.format_time(cohort.horizon)}",
        estimates=rows,
        name=cohort.name,
        curve=curve,
        bins=pd.DataFrame(records, columns=["n", "mean_score", "risk", "conf_low", "conf_high"]),
        cuts=cuts,
    )


def analyze_predicted_risks(cohort: PredictedCohort, conf_level: float) -> dict[str, Result]:
    """Calibration and net benefit, for patients who all have a predicted risk."""
    assert cohort.risks is not None
    samples = cohort.build_samples({"risk": pd.Series(cohort.risks, cohort.ids)})
    return {
        "calibration": build_horizon_calibration(samples, cohort.risks, cohort.horizon, conf_level),
        "decision_curve": build_decision_curve(
            samples, {cohort.name: "risk"}, None, conf_level, horizon=cohort.horizon
        ),
    }
