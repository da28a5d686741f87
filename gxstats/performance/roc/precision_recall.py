"""The precision-recall curve."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from gxstats.core import checks, text
from gxstats.core.result import Estimate
from gxstats.core.types import Floats
from gxstats.performance.inputs import ScoredSamples
from gxstats.performance.predictive_values import compute_ppv_npv
from gxstats.performance.roc.curve_result import CurveResult, build_curve_fields
from gxstats.performance.roc_counts import RocCounts
from gxstats.plots import roc as plots
from gxstats.plots import style
from gxstats.stats.auc import compute_delong_variance, compute_logit_limits
from gxstats.stats.intervals import compute_proportion_limits


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class PrecisionRecall(CurveResult):
    """The term ``average_precision``."""

    prevalence: float

    def table(self) -> pd.DataFrame:
        """Recall and precision at each threshold that calls somebody positive."""
        curve = self.marker.curve
        return pd.DataFrame(
            {
                "threshold": self.marker.to_user_scale(curve.thresholds[:-1]),
                "recall": curve.sensitivity[:-1],
                "precision": _compute_precision(curve, self.prevalence),
            }
        )

    def plot(self, ax: Axes | None = None) -> Axes:
        """The steps whose area is the average precision, above the prevalence."""
        ax = plots.prepare_unit_square_axes(ax, "Recall (sensitivity)", "Precision (PPV)")
        ax.axhline(self.prevalence, color=style.GUIDE, linewidth=0.9, linestyle=":")
        curve = self.marker.curve
        precisions = np.repeat(_compute_precision(curve, self.prevalence), 2)
        label = (
            f"{self.marker.name}: average precision "
            f"{text.format_number(self.estimates[0].estimate, 3)}"
        )
        plots.draw_curve(ax, np.repeat(curve.sensitivity, 2)[1:-1], precisions, label, "lower left")
        return ax


def estimate_precision_recall(
    marker: ScoredSamples, prevalence: float | None, conf_level: float
) -> PrecisionRecall:
    source = "this sample's" if prevalence is None else "the stated"
    if prevalence is None:
        prevalence = marker.prevalence
    prevalence = checks.check_fraction("prevalence", prevalence)
    curve = marker.curve
    estimate = float(curve.cases @ _compute_precision(curve, prevalence) / curve.n_positive)
    variance = compute_delong_variance(
        marker.samples.is_positive, _compute_influence(marker, prevalence), marker.patients
    )
    # The delta-method interval alone is too narrow when the classes barely overlap.
    size = min(marker.effective_sizes)
    lows, highs = zip(
        compute_logit_limits(estimate, variance, conf_level),
        compute_proportion_limits(estimate * size, size, "wilson", conf_level),
        strict=True,
    )
    limits = float(np.min(lows)), float(np.max(highs))
    row = Estimate(
        "average_precision",
        estimate,
        math.sqrt(variance),
        *limits,
        conf_level,
        method="logit + Wilson",
    )
    fields = build_curve_fields(
        marker, [row], f"at {source} prevalence, {text.format_number(prevalence)}"
    )
    return PrecisionRecall(title="Precision-recall curve", prevalence=prevalence, **fields)


def _compute_precision(curve: RocCounts, prevalence: float) -> Floats:
    """The PPV of each cut but the last, which calls nobody positive."""
    return compute_ppv_npv(curve.sensitivity[:-1], 1 - curve.specificity[:-1], prevalence)[0]


def _compute_influence(marker: ScoredSamples, prevalence: float) -> Floats:
    """Return each sample's influence on average precision, via its own cut and all lower cuts."""
    curve, precision = marker.curve, _compute_precision(marker.curve, prevalence)
    positive_rate = prevalence * curve.sensitivity + (1 - prevalence) * (1 - curve.specificity)
    weight = curve.cases / curve.n_positive / positive_rate[:-1]
    case_influence = precision + prevalence * np.cumsum(weight * (1 - precision))
    control_influence = -(1 - prevalence) * np.cumsum(weight * precision)
    level = np.unique(marker.scores, return_inverse=True)[1]
    is_positive, case_values = marker.samples.is_positive, case_influence[level]
    if marker.weights is not None:
        mean = np.average(case_values[is_positive], weights=marker.weights[is_positive])
        case_values = marker.weights * (case_values - mean)
    return np.where(is_positive, case_values, control_influence[level])
