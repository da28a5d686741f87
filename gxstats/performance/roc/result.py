"""The ROC curve of one score."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
lazy from matplotlib.axes import Axes

from gxstats.core import checks, text
from gxstats.core.alignment import LabelledSamples
from gxstats.core.formula import resolve_truth
from gxstats.core.notes import Note
from gxstats.core.result import Estimate
from gxstats.core.types import Floats, Label, Values
from gxstats.performance.inputs import ScoredSamples, check_number_list
from gxstats.performance.multiclass.inputs import is_multiclass, reject_binary_options
from gxstats.performance.multiclass.roc import (
    MulticlassRoc,
    align_class_scores,
    build_multiclass_roc,
)
from gxstats.performance.roc import bootstrap, curve_result
from gxstats.performance.roc.auc_estimates import AUC_METHODS, build_auc_rows
from gxstats.performance.roc.axes import SENSITIVITY_AXIS, SPECIFICITY_AXIS, RocAxis
from gxstats.performance.roc.band import Band, estimate_band
from gxstats.performance.roc.binormal import Binormal, fit_binormal
from gxstats.performance.roc.bootstrap import BootstrapConfig
from gxstats.performance.roc.coordinates import (
    CurvePoints,
    estimate_curve_points,
    tabulate_coordinates,
)
from gxstats.performance.roc.curve_result import CurveResult
from gxstats.performance.roc.partial_auc import AxisRange, PartialAuc, estimate_partial_auc
from gxstats.performance.roc.precision_recall import PrecisionRecall, estimate_precision_recall
from gxstats.performance.survival_inputs import align_scores_at_horizon
from gxstats.stats.intervals import ALTERNATIVES
from gxstats.stats.mann_whitney import MANN_WHITNEY_TESTS

FloatOrSequence = float | Sequence[float]
_ROW_LABELS = {
    "auc_delong": "AUC, plain interval",
    "auc_wald": "AUC, plain interval",
    "mann_whitney": "Mann-Whitney U",
    "auc_test": "test of AUC 0.5",
}


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Roc(CurveResult):
    """A ROC curve, with the terms ``auc``, ``auc_delong`` and ``mann_whitney``.

    Its methods use its confidence level and, where they resample, its ``n_boot`` and ``seed``.

    Attributes
    ----------
    auc
        The area under the curve.
    variance
        DeLong's variance of the area.
    """

    auc: float
    variance: float
    method: str
    conf_level: float
    draws: BootstrapConfig

    @property
    def name(self) -> str:
        return self.marker.name

    @property
    def direction(self) -> str:
        return self.marker.direction

    @property
    def samples(self) -> LabelledSamples:
        return self.marker.samples

    def format_row_label(self, estimate: Estimate) -> str:
        return _ROW_LABELS.get(estimate.term, "AUC")

    def coordinates(
        self,
        *,
        threshold: FloatOrSequence | None = None,
        sensitivity: FloatOrSequence | None = None,
        specificity: FloatOrSequence | None = None,
        interpolate: bool = False,
    ) -> pd.DataFrame:
        """Thresholds with their rates and counts: all of them, or those asked for.

        For a sensitivity or a specificity, the row is the best cut that has at least that value.
        With ``interpolate``, as in pROC's ``coords``, it is the point of the curve with exactly
        that value, which may have no threshold.
        """
        queries = {"threshold": threshold, "sensitivity": sensitivity, "specificity": specificity}
        if all(values is None for values in queries.values()):
            return tabulate_coordinates(self.marker, None, (), interpolate=False)
        query_axis, values = curve_result.require_one_option(**queries)
        return tabulate_coordinates(
            self.marker, query_axis, _check_axis_values(query_axis, values), interpolate=interpolate
        )

    def band(self, *, simultaneous: bool = True) -> Band:
        """A band that holds the whole true curve or, if not ``simultaneous``, each point of it.

        It is the union of the likelihood regions for (FPF, TPF) at all thresholds. It assumes no
        distribution, and keeps its width where the classes are perfectly separated.
        """
        return estimate_band(self.marker, simultaneous, self.conf_level)

    def sensitivity_at(
        self, specificity: FloatOrSequence, *, method: str = "likelihood"
    ) -> CurvePoints:
        """The sensitivity that a cut attains at this specificity or more, and the curve's height.

        The interval, which is for the height, allows for the error in the cut. ``method`` is
        ``likelihood`` (the pointwise band), ``bootstrap`` (as in pROC's ``ci.se``) or ``bca``.
        """
        return self._estimate_points(SPECIFICITY_AXIS, specificity, method)

    def specificity_at(
        self, sensitivity: FloatOrSequence, *, method: str = "likelihood"
    ) -> CurvePoints:
        """The counterpart of :meth:`sensitivity_at`."""
        return self._estimate_points(SENSITIVITY_AXIS, sensitivity, method)

    def partial_auc(
        self,
        *,
        specificity: tuple[float, float] | None = None,
        sensitivity: tuple[float, float] | None = None,
        method: str = "likelihood",
    ) -> PartialAuc:
        """The area over a range of one axis, raw and on McClish's standardised scale.

        ``method`` is ``likelihood`` (the areas under the edges of the pointwise band, which is
        conservative over a wide range), ``bootstrap`` (as in pROC) or ``bca``.

        Examples
        --------
        >>> curve = roc([0, 0, 0, 0, 1, 1, 1, 1], [1, 2, 3, 6, 4, 5, 7, 8])
        >>> curve.partial_auc(specificity=(0.8, 1)).tidy()["estimate"].round(4).tolist()
        [0.1, 0.7222]
        """
        checks.check_choice("method", method, curve_result.METHODS)
        span = AxisRange.from_arguments(specificity, sensitivity)
        return estimate_partial_auc(self.marker, span, method, self.conf_level, self.draws)

    def smooth(self) -> Binormal:
        r"""The binormal curve :math:`TPF = \Phi(a + b\,\Phi^{-1}(FPF))`, as pROC fits it."""
        return fit_binormal(self.marker, self.conf_level, self.draws)

    def precision_recall(self, prevalence: float | None = None) -> PrecisionRecall:
        """PPV against sensitivity, at a stated prevalence or else at the sample's own.

        Average precision is the mean, over the cases, of the PPV at each one's score. Its limits
        are the envelope of the logit delta-method interval and Wilson's interval.
        """
        return estimate_precision_recall(self.marker, prevalence, self.conf_level)

    def bootstrap(
        self, statistic: Callable[[Floats, Floats], float], *, method: str = "bootstrap"
    ) -> CurveResult:
        """A percentile or ``bca`` interval for any function of FPF and TPF, both ascending.

        Examples
        --------
        >>> curve = roc([0, 0, 0, 0, 1, 1, 1, 1], [1, 2, 3, 6, 4, 5, 7, 8])
        >>> curve.bootstrap(lambda fpf, tpf: (tpf - fpf).max())["statistic"].estimate
        0.75
        """
        checks.check_choice("method", method, bootstrap.METHODS)
        return curve_result.bootstrap_custom_statistic(
            self.marker, statistic, method, self.conf_level, self.draws
        )

    def plot(self, ax: Axes | None = None, *, band: bool = True, label: str | None = None) -> Axes:
        """The curve with its simultaneous band. Plot several on the same axes to compare them."""
        interval = self["auc"].interval_text(2)
        area = f"AUC {text.format_number(self.auc, 2)}" + (f" ({interval})" if interval else "")
        ax, color = self._draw_curve(ax, f"{self.name if label is None else label}: {area}")
        return self.band().draw(ax, color) if band and interval else ax

    def plot_scores(
        self, ax: Axes | None = None, *, threshold: FloatOrSequence | None = None
    ) -> Axes:
        """The scores of each class, with a line at each threshold."""
        return self.marker.plot(
            ax, () if threshold is None else _check_axis_values("threshold", threshold)
        )

    def _estimate_points(
        self, fixed_axis: RocAxis, values: FloatOrSequence, method: str
    ) -> CurvePoints:
        checks.check_choice("method", method, curve_result.METHODS)
        checked_values = _check_axis_values(fixed_axis.name, values)
        return estimate_curve_points(
            self.marker, fixed_axis, checked_values, method, self.conf_level, self.draws
        )


def roc(
    truth: Values,
    score: Values = None,
    *,
    horizon: float | None = None,
    data: pd.DataFrame | None = None,
    positive: Label | None = None,
    negative: Label | None = None,
    levels: Sequence[Label] | None = None,
    direction: str = "higher",
    method: str | None = None,
    test: str = "auto",
    alternative: str = "two.sided",
    patient: Values = None,
    conf_level: float = 0.95,
    n_boot: int = 2000,
    seed: int = 0,
) -> Roc | MulticlassRoc:
    r"""The ROC curve of a score, with the area under it.

    Parameters
    ----------
    truth, score
        Each sample's class and score, or ``"outcome ~ score"`` with ``data``. With three or more
        labels and no ``positive``, ``score`` is a DataFrame with a column named for each class.
        The terms are then ``auc`` (Hand and Till's), ``brier`` if the scores are probabilities,
        and ``auc_one_vs_rest`` for each ``class``.
    horizon
        With a :class:`SurvivalOutcome` as ``truth``: cases have an event by this time and controls
        are followed beyond it, weighted by the inverse probability of remaining uncensored. The
        terms are then ``auc``, ``auc_wald`` and ``auc_test``, as in ``riskRegression::Score``.
    data
        A table in which to look up column names.
    positive, negative
        The positive class; and the negative one, where there are more than two.
    levels
        With several classes: all of them. With a single score, they go from lowest to highest, and
        ``auc`` is the mean over pairs of classes, as in ``pROC::multiclass.roc``.
    direction
        Whether ``higher`` or ``lower`` scores mean positive. It is never taken from the data.
    method
        The interval for the area. The default takes, on each side, the wider of ``logit``
        (DeLong's variance on the logit scale) and ``newcombe`` (a score interval). ``delong`` is
        pROC's; ``bootstrap`` (percentile) and ``bca`` resample within each class.
    test
        The Mann-Whitney p-value: ``exact``, ``normal``, or ``normal_cc`` with a continuity
        correction. ``auto`` chooses as R's ``wilcox.test`` does.
    alternative
        Of that test: ``two.sided``, ``greater`` (an area above 0.5) or ``less``.
    patient
        Patient ids, where some gave several samples. The variance is then Obuchowski's, and the
        bootstrap draws patients.
    conf_level
        The confidence level.
    n_boot, seed
        The number of bootstrap resamples and their seed, also used by the result's methods.

    Notes
    -----
    The area is the Mann-Whitney statistic,
    :math:`\frac{1}{mn} \sum_{i,j} [\,x_i > y_j\,] + \frac{1}{2} [\,x_i = y_j\,]`, over :math:`m`
    cases and :math:`n` controls. It is below 0.5 if the declared direction is wrong. Infinite
    scores are ranked like any others. With one patient in a class there is no interval.

    The R counterparts are ``pROC::roc``, ``pROC::ci.auc`` and ``wilcox.test``.

    Examples
    --------
    >>> curve = roc([0, 0, 0, 0, 1, 1, 1, 1], [1, 2, 3, 6, 4, 5, 7, 8])
    >>> curve.auc, curve["auc"].interval_text(3), curve["auc_delong"].interval_text(3)
    (0.875, '0.345 to 0.989', '0.592 to 1.000')
    """
    method = checks.check_choice("method", "outer" if method is None else method, AUC_METHODS)
    checks.check_choice("test", test, MANN_WHITNEY_TESTS)
    checks.check_choice("alternative", alternative, ALTERNATIVES)
    conf_level, draws = (
        checks.check_fraction("conf_level", conf_level),
        BootstrapConfig.from_arguments(n_boot, seed),
    )
    if is_multiclass(resolve_truth(truth, score, data), positive, negative, levels=levels):
        samples, scores = align_class_scores(
            truth, score, data=data, levels=levels, direction=direction, patient=patient
        )
        reject_binary_options(
            horizon=horizon is not None,
            method=method != "outer",
            test=test != "auto",
            alternative=alternative != "two.sided",
        )
        return build_multiclass_roc(samples, scores, conf_level, direction)
    marker = align_scores_at_horizon(
        truth,
        score,
        horizon=horizon,
        data=data,
        positive=positive,
        negative=negative,
        direction=direction,
        patient=patient,
    )
    return build_roc(marker, method, conf_level, draws, test, alternative)


def build_roc(
    marker: ScoredSamples,
    method: str,
    conf_level: float,
    draws: BootstrapConfig,
    test: str = "auto",
    alternative: str = "two.sided",
) -> Roc:
    rows, variance = build_auc_rows(marker, method, test, alternative, conf_level, draws)
    details = [draws.describe()] if method in bootstrap.METHODS else []
    if alternative != "two.sided":
        details.append(f"one-sided test that the AUC is {alternative} than 0.5")
    fields = curve_result.build_curve_fields(marker, rows, *details)
    fields["notes"] += _build_auc_notes(rows)
    return Roc(
        title="ROC curve",
        auc=rows[0].estimate,
        variance=variance,
        method=method,
        conf_level=conf_level,
        draws=draws,
        **fields,
    )


def _build_auc_notes(rows: Sequence[Estimate]) -> tuple[Note, ...]:
    area, _, test = rows
    if math.isnan(test.p_value) and area.estimate == 0.5:
        return (Note("constant_score", "All the scores are equal, so there is no test."),)
    if area.conf_high < 0.5:
        message = "The AUC is below 0.5. Check the positive class and the direction of the score."
        return (Note("auc_below_half", message),)
    return ()


def _check_axis_values(name: str, values: Any) -> list[float]:
    if name == "threshold":
        return check_number_list(name, values, checks.check_real)
    return check_number_list(
        name, values, lambda name, value: checks.check_fraction(name, value, inclusive=True)
    )
