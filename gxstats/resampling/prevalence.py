"""Predictive values at a stated prevalence, from resampled sensitivity and specificity."""

import dataclasses
from dataclasses import dataclass

import numpy as np
lazy from matplotlib.axes import Axes

from gxstats.core.result import Estimate
from gxstats.core.types import Floats
from gxstats.performance.predictive_values import PredictiveValues, compute_ppv_npv
from gxstats.plots.predictive_values import plot_against_prevalence


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class ResampledPredictiveValues(PredictiveValues):
    """``tpf`` and ``fpf`` each hold the estimate, then the worse and the better limit."""

    tpf: Floats
    fpf: Floats

    def plot(self, ax: Axes | None = None) -> Axes:
        """PPV and NPV against prevalence, with pointwise bands."""
        tpf, fpf = self.tpf[:, None], self.fpf[:, None]
        return plot_against_prevalence(
            lambda prevalence: compute_ppv_npv(tpf, fpf, prevalence)[0],
            lambda prevalence: compute_ppv_npv(tpf, fpf, prevalence)[1],
            self.prevalences,
            self.conf_level,
            ax,
        )


def apply_resampled_limits(
    result: PredictiveValues, sensitivity: Estimate, specificity: Estimate
) -> ResampledPredictiveValues:
    """``result`` with each term's values at both worse limits and at both better limits.

    Every term is monotone in the sensitivity and in the specificity.
    """
    tpf, tnf = (np.array([r.estimate, r.conf_low, r.conf_high]) for r in (sensitivity, specificity))
    fpf, rows = 1 - tnf, []
    for row in result.estimates:
        prevalence = row.extra["prevalence"]
        ppv, npv = compute_ppv_npv(tpf, fpf, prevalence)
        error = prevalence * (1 - tpf) + (1 - prevalence) * fpf
        low, high = np.sort({"ppv": ppv, "npv": npv, "error": error}[row.term][1:]).tolist()
        mapped = dataclasses.replace(row, conf_low=low, conf_high=high, method="mapped arcsine")
        rows.append(row if np.isnan(row.estimate) else mapped)
    fields = {field.name: getattr(result, field.name) for field in dataclasses.fields(result)}
    fields["estimates"] = rows
    return ResampledPredictiveValues(**fields, tpf=tpf, fpf=fpf)
